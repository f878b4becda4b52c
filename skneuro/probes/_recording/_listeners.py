"""Reduce the response to one sound while it is played: to one value, or to steps of one rate."""

from collections.abc import Mapping

import numpy as np

from skneuro._types import Floats, Mask, Singles
from skneuro.encoders import count_steps
from skneuro.models import Block
from skneuro.probes._recording._preparation import Preparation


class Pooled:
    """Each kept unit's "mean" or "max" activation."""

    def __init__(self, preparation: Preparation, keep: Mask, pooling: str) -> None:
        self.keep, self.pooling = keep, pooling
        self.parts: dict[int, list[tuple[Floats, int]]] = {k: [] for k in preparation.n_units}

    def __call__(self, block: Block) -> None:
        n_frames = len(block.values)
        if self.pooling == "max":
            value = block.numpy().max(axis=0)
        else:
            value = block.weighted_sums(np.ones((1, n_frames), np.float32))[0] / n_frames
        self.parts[block.layer].append((value, n_frames))

    def result(self) -> Floats:
        """Return an array of shape (n_kept,)."""
        layers = [zip(*part, strict=True) for part in self.parts.values()]
        if self.pooling == "max":
            pooled = [np.max(values, axis=0) for values, _ in layers]
        else:
            pooled = [np.average(values, axis=0, weights=counts) for values, counts in layers]
        return np.concatenate(pooled)[self.keep]


class Steps:
    """Each kept unit's mean activation in steps that are centred on ``j / out_sfreq``.

    A frame counts at the last sample that it needs. A step with no frame holds the one before it,
    and the steps before a layer's first frame hold its `resting` values.
    """

    def __init__(
        self,
        preparation: Preparation,
        keep: Mask,
        n_samples: int,
        out_sfreq: float,
        resting: Mapping[int, Singles],
    ) -> None:
        self.clocks, self.steps_per_sample = preparation.clocks, out_sfreq / preparation.sfreq
        self.n_steps = count_steps(n_samples, preparation.sfreq, out_sfreq)
        self.kept = {k: keep[preparation.numbers == k] for k in preparation.n_units}
        self.kept = {layer: units for layer, units in self.kept.items() if units.any()}
        # Row 0 is for the time before the sound.
        self.sums = {
            layer: np.zeros((1 + self.n_steps, units.sum()), np.float32)
            for layer, units in self.kept.items()
        }
        self.counts = {layer: np.r_[1, np.zeros(self.n_steps, np.float32)] for layer in self.kept}
        for layer in self.kept.keys() & resting.keys():
            self.sums[layer][0] = resting[layer][self.kept[layer]]

    def __call__(self, block: Block) -> None:
        if block.layer not in self.kept:
            return
        samples = self.clocks[block.layer].samples(block)
        steps = np.floor(samples * self.steps_per_sample + 0.5 + 1e-9).astype(np.intp)
        n_inside = np.searchsorted(steps, self.n_steps)  # a very short sound was padded
        steps, starts, counts = np.unique(steps[:n_inside], return_index=True, return_counts=True)
        if n_inside:
            sums = np.add.reduceat(block.numpy()[:n_inside], starts, axis=0)
            self.sums[block.layer][1 + steps] += sums[:, self.kept[block.layer]]
            self.counts[block.layer][1 + steps] += counts

    def result(self) -> Singles:
        """Return an array of shape (n_kept, n_steps)."""
        courses = []
        for layer, counts in self.counts.items():
            latest = np.maximum.accumulate(np.where(counts > 0, np.arange(len(counts)), 0))[1:]
            courses.append((self.sums[layer][latest] / counts[latest, None]).T)
        return np.concatenate(courses, dtype=np.float32)
