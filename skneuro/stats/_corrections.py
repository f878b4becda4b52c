"""Correct for many cells by cluster mass, TFCE or the maximum, as `mne.stats` defines them.

With two tails, a permutation counts with its largest mass of either sign. MNE does that for one
sample, but between groups it takes the highest signed mass, which gives too many false positives.
"""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.special import fdtri, stdtrit

from skneuro._threads import Workers
from skneuro._types import Floats, Indices
from skneuro._validation import check_choice, check_number, check_positive
from skneuro.stats._scoring import Cells, cluster_masses, enhanced

_BLOCK_VALUES = 2**16
_FEWEST_ROWS = 8  # in a block; with fewer, a large map's products wait for memory
_MAX_LEVELS = 10_000_000

Graph = tuple[Cells, Cells]  # where each cell's neighbours start, and those neighbours


@dataclass(frozen=True)
class ClusterMass:
    """Score each cell that passes `threshold` by the sum of the statistic over its cluster."""

    threshold: float

    def score(self, maps: Floats, tail: int, graph: Graph) -> Floats:
        """Score `maps` (n_maps, n_cells) with each cell's sign, or 0 where it does not count."""
        low = -self.threshold if tail <= 0 else -np.inf
        high = self.threshold if tail >= 0 else np.inf
        return cluster_masses(maps, low, high, *graph)


@dataclass(frozen=True)
class TFCE:
    """Score each cell by the sum of ``extent^e_power * level^h_power`` over the levels below it."""

    start: float = 0.0
    step: float = 0.2
    h_power: float = 2
    e_power: float = 0.5

    def score(self, maps: Floats, tail: int, graph: Graph) -> Floats:
        """As in `ClusterMass`."""
        maps = _tested_side(maps, tail)
        n_levels = int(max(maps.max() - self.start, -maps.min() - self.start, 0) / self.step) + 2
        if n_levels > _MAX_LEVELS:
            raise ValueError(f"A step of {self.step:g} gives TFCE {n_levels:,} levels. Raise it.")
        levels = self.start + self.step * np.arange(n_levels, dtype=float)
        totals = np.r_[0, np.cumsum(levels**self.h_power * np.diff(levels, prepend=0))]
        gains = np.arange(maps.shape[1] + 1, dtype=float) ** self.e_power
        return enhanced(maps, levels, totals, gains, *graph)


class MaxT:
    """Score each cell by its own statistic."""

    def score(self, maps: Floats, tail: int, graph: Graph) -> Floats:
        """As in `ClusterMass`."""
        return _tested_side(maps, tail)


Correction = ClusterMass | TFCE | MaxT


def make_correction(
    method: str, threshold: float | dict[str, float] | None, tail: int, n_free: tuple[int, ...]
) -> Correction:
    """Interpret the arguments of `cluster_test`. A threshold's sign does not matter.

    `n_free` holds the degrees of freedom: one number for a t, and two for an F.
    """
    if threshold is not None and (
        method == "max" or isinstance(threshold, dict) != (method == "tfce")
    ):
        raise ValueError(f"threshold={threshold!r} does not suit method={method!r}.")
    if method == "max":
        return MaxT()
    if method == "tfce":
        settings = {}
        for key, value in (threshold if isinstance(threshold, dict) else {}).items():
            check_choice("A key of threshold", key, asdict(TFCE()))
            settings[key] = abs(check_number(f"threshold[{key!r}]", value))
        check_positive("threshold['step']", settings.get("step", TFCE.step))
        return TFCE(**settings)
    if threshold is not None:
        return ClusterMass(abs(check_number("threshold", threshold)))
    if len(n_free) == 2:
        return ClusterMass(float(fdtri(*n_free, 0.95)))
    return ClusterMass(float(stdtrit(*n_free, 0.95 if tail else 0.975)))


@dataclass(frozen=True)
class Ranking:
    """Ranks the cells of a map among the highest scores of maps that were drawn under a null."""

    correction: Correction
    tail: int
    graph: Graph
    threads: Workers

    def score(self, maps: Floats) -> Floats:
        """Score `maps`, of shape (n_maps, n_cells)."""
        return self.correction.score(maps, self.tail, self.graph)

    def p_values(
        self,
        scores: Floats,
        statistic: Callable[[NDArray[Any]], Floats],
        draws: NDArray[Any],
        is_lopsided: bool,
    ) -> Floats:
        """Find each cell's corrected p-value. The data count as one more draw.

        Parameters
        ----------
        scores : array of shape (n_cells,)
            Of the data. A cell that scores 0 gets a p-value of 1.
        statistic : callable
            Turns some rows of `draws` into maps of shape (n_rows, n_cells).
        draws : array of shape (n_draws, ...)
        is_lopsided : bool
            Whether two tails are ranked apart, each with half of alpha.
        """
        if not scores.any() or len(draws) == 0:
            return np.ones(len(scores))

        def extremes(block: NDArray[Any]) -> Floats:
            drawn = self.score(statistic(block))
            return np.array([drawn.max(axis=1), -drawn.min(axis=1)])

        n_rows = max(_FEWEST_ROWS, _BLOCK_VALUES // len(scores))
        n_rows = min(n_rows, -(-len(draws) // self.threads.n_threads))
        blocks = (draws[start : start + n_rows] for start in range(0, len(draws), n_rows))
        highest, lowest = np.hstack(list(self.threads.map(extremes, blocks)))
        if is_lopsided and self.tail == 0:
            one_sided = np.where(scores > 0, _ranks(scores, highest), _ranks(scores, lowest))
            p_values = np.minimum(2 * one_sided, 1)
        else:
            p_values = _ranks(scores, np.maximum(highest, lowest))
        return np.where(scores != 0, p_values, 1)


def label_regions(signs: Floats, neighbours: sparse.csr_array) -> Indices:
    """Label the connected regions of one sign from 1, and leave 0 where `signs` is 0."""
    labels = np.zeros(len(signs), np.intp)
    for cells in (np.flatnonzero(signs > 0), np.flatnonzero(signs < 0)):
        if len(cells):
            regions = connected_components(neighbours[cells][:, cells], directed=False)[1]
            labels[cells] = labels.max() + 1 + regions
    return labels


def _ranks(scores: Floats, null: Floats) -> Floats:
    n_lower = np.searchsorted(np.sort(null), np.abs(scores) * (1 - 1e-10))  # ties, despite rounding
    return (len(null) + 1 - n_lower) / (len(null) + 1)


def _tested_side(maps: Floats, tail: int) -> Floats:
    if tail == 0:
        return maps
    return np.maximum(maps, 0) if tail > 0 else np.minimum(maps, 0)
