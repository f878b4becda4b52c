"""The arithmetic of the paper's similarity, for many draws of the units at once."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skneuro._types import Floats, Mask
from skneuro.brain._reference import MEASURES, Reference
from skneuro.probes import ModulationTuning


@dataclass(frozen=True)
class Population:
    """What a comparison needs to know of some units.

    Attributes
    ----------
    in_layer : list of n_layers boolean arrays of shape (n_units,)
    frequencies : callable
        Given a curve and a criterion, each unit's frequency in Hz; NaN where undefined.
    """

    in_layer: list[Mask]
    frequencies: Callable[[str, str], Floats]

    @classmethod
    def of(cls, tuning: ModulationTuning) -> Population:
        """Read the frequencies off measured curves."""
        if not isinstance(tuning, ModulationTuning):
            raise TypeError(
                "tuning must be a ModulationTuning, such as ModulationProbe(model).fit().tuning_; "
                f"got {type(tuning).__name__}."
            )

        @cache
        def frequencies(curve: str, criterion: str) -> Floats:
            if criterion == "peak":
                return tuning.best_frequency(curve)
            return tuning.cutoff_frequency(curve, criterion)

        return cls([tuning.layers == layer for layer in tuning.layer_order], frequencies)

    @property
    def widths(self) -> NDArray[np.int64]:
        """The number of units in each layer."""
        return np.sum(self.in_layer, axis=1)

    def redraw(
        self, widths: NDArray[np.int64], n_draws: int, rng: np.random.Generator, replace: bool
    ) -> NDArray[np.int32]:
        """Count how often each unit is among `widths` random ones a layer: (n_draws, n_units)."""
        counts = np.empty((n_draws, len(self.in_layer[0])), dtype=np.int32)
        for units, width in zip(self.in_layer, widths, strict=True):
            n = np.sum(units)
            if replace:
                counts[:, units] = rng.multinomial(width, np.full(n, 1 / n), n_draws)
            else:
                counts[:, units] = rng.permuted(np.tile(np.arange(n) < width, (n_draws, 1)), axis=1)
        return counts


def similarities(population: Population, reference: Reference, counts: NDArray[Any]) -> Floats:
    """Return shape (n_draws, n_measures, n_regions, n_layers), for `counts` of each unit."""
    in_layer = population.in_layer
    counts_by_layer = [counts.compress(units, axis=1) for units in in_layer]

    @cache
    def samples(curve: str, criterion: str) -> list[tuple[Any, Any]]:
        values = population.frequencies(curve, criterion)
        return list(zip((values[units] for units in in_layer), counts_by_layer, strict=True))

    def by_layer(region: str, measure: str) -> Any:
        rows = reference.select(region, measure)
        if not rows:
            return [drawn @ ~np.isnan(hz) == 0 for hz, drawn in samples(*MEASURES[measure])]
        each = [[d.similarity(*layer) for layer in samples(d.curve, d.criterion)] for d in rows]
        return np.average(each, axis=0, weights=[d.weight for d in rows])

    nested = [[by_layer(region, m) for region in reference.regions] for m in reference.measures]
    return np.moveaxis(np.array(nested, dtype=np.float64), -1, 0)


def cascade_similarity(matrices: Floats) -> Any:
    """Weight matrices of shape (..., n_regions, n_layers) toward their diagonal."""
    if min(matrices.shape[-2:]) < 2:
        return np.nan
    regions, layers = (np.linspace(0, 1, n) for n in matrices.shape[-2:])
    weights = 1 - 2 * np.abs(regions[:, None] - layers)
    return np.mean(weights * matrices, axis=(-2, -1)) / np.sqrt(np.mean(weights**2))


def match_similarity(scores: Floats, reported: Mask) -> Any:
    """Weight scores (..., n_measures, n_regions, n_layers) as a cascade, where `reported`."""
    return cascade_similarity(np.mean(scores * reported.T[:, :, None], axis=-3))
