"""The similarity of each layer to each region, and of the whole cascade."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from skneuro import viz
from skneuro.brain._reference import MEASURES, Reference, default_reference
from skneuro.probes import ModulationTuning

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class PathwaySimilarity:
    """How much each layer of a network resembles each region of the auditory pathway.

    Attributes
    ----------
    by_measure : mapping of str to DataFrame of shape (n_regions, n_layers)
        Similarities from 0 to 1 in "tbmf", "tucf", "rbmf" and "rucf".
    settings : mapping
        The reference's name, and how the tuning was measured.
    """

    by_measure: Mapping[str, pd.DataFrame]
    settings: Mapping[str, Any]

    @property
    def matrix(self) -> pd.DataFrame:
        """The mean of the measures, regions by layers."""
        first, *others = self.by_measure.values()
        return sum(others, first) / len(self.by_measure)

    @property
    def layerwise(self) -> pd.Series:
        """Each layer's mean similarity over the regions."""
        return self.matrix.mean(axis=0)

    @property
    def best_layers(self) -> pd.Series:
        """The layer most like each region; the lowest, if several tie."""
        return self.matrix.idxmax(axis=1)

    @property
    def cascade(self) -> float:
        """How far similarity gathers on the matrix's diagonal. NaN for a single layer."""
        return float(cascade_similarity(self.matrix.to_numpy()))

    def to_frame(self) -> pd.DataFrame:
        """Tabulate the similarity and its four parts, one row per region and layer."""
        matrices = {"similarity": self.matrix, **self.by_measure}
        return pd.DataFrame({name: m.stack() for name, m in matrices.items()}).reset_index()

    def plot(self, ax: Axes | None = None, *, normalize: bool = False) -> Figure:
        """Draw the matrix; with `normalize`, each region is divided by its best layer's value."""
        title = f"Cascade similarity {self.cascade:.2f}"
        return viz.plot_similarity({title: self.matrix}, normalize=normalize, ax=ax)

    def plot_by_measure(self, ax: Axes | None = None, *, normalize: bool = False) -> Figure:
        """Draw the four matrices behind `matrix`."""
        matrices = {viz.MEASURE_NAMES[name]: matrix for name, matrix in self.by_measure.items()}
        return viz.plot_similarity(matrices, normalize=normalize, ax=ax)

    def __repr__(self) -> str:
        best = ", ".join(f"{region} {layer}" for region, layer in self.best_layers.items())
        return f"<PathwaySimilarity | cascade {self.cascade:.3f}; best layers: {best}>"


def compare(tuning: ModulationTuning, reference: Reference | None = None) -> PathwaySimilarity:
    """Compare each layer's best and cutoff frequencies with those of each auditory region.

    A layer and a published distribution have a similarity of 1 minus their Kolmogorov-Smirnov
    distance, with the units measured by that study's own criterion. Where no neuron of a region has
    been reported with a measure, a layer scores 1 if no unit has it either, and otherwise 0.

    Parameters
    ----------
    tuning : ModulationTuning
        For example ``ModulationProbe(net).fit().tuning_``.
    reference : Reference or None, default=None
        None means `default_reference`.

    Returns
    -------
    similarity : PathwaySimilarity
    """
    if not isinstance(tuning, ModulationTuning):
        raise TypeError(
            f"tuning must be a ModulationTuning, such as ModulationProbe(model).fit().tuning_; "
            f"got {type(tuning).__name__}."
        )
    reference = check_reference(reference)
    (matrices,) = similarities(tuning, reference, np.ones((1, len(tuning.layers))))
    axes = pd.Index(reference.regions, name="region"), pd.Index(tuning.layer_order, name="layer")
    return PathwaySimilarity(
        {
            name: pd.DataFrame(m, *axes)
            for name, m in zip(reference.measures, matrices, strict=True)
        },
        {**tuning.settings, "reference": reference.name},
    )


def similarities(tuning: ModulationTuning, reference: Reference, counts: NDArray[Any]) -> Any:
    """Give shape (n_draws, n_measures, n_regions, n_layers), for `counts` of each unit."""
    in_layer = [tuning.layers == layer for layer in tuning.layer_order]
    counts_by_layer = [counts.compress(units, axis=1) for units in in_layer]

    @cache
    def samples(curve: str, criterion: str) -> list[tuple[Any, Any]]:
        if criterion == "peak":
            values = tuning.best_frequency(curve)
        else:
            values = tuning.cutoff_frequency(curve, criterion)
        return list(zip((values[units] for units in in_layer), counts_by_layer, strict=True))

    def by_layer(region: str, measure: str) -> Any:
        rows = reference.select(region, measure)
        if not rows:
            return [drawn @ ~np.isnan(hz) == 0 for hz, drawn in samples(*MEASURES[measure])]
        each = [[d.similarity(*layer) for layer in samples(d.curve, d.criterion)] for d in rows]
        return np.average(each, axis=0, weights=[d.weight for d in rows])

    nested = [[by_layer(region, m) for region in reference.regions] for m in reference.measures]
    return np.moveaxis(np.array(nested, dtype=np.float64), -1, 0)


def cascade_similarity(matrices: NDArray[np.float64]) -> Any:
    """Weight matrices of shape (..., n_regions, n_layers) toward their diagonal."""
    if min(matrices.shape[-2:]) < 2:
        return np.nan
    regions, layers = (np.linspace(0, 1, n) for n in matrices.shape[-2:])
    weights = 1 - 2 * np.abs(regions[:, None] - layers)
    return np.mean(weights * matrices, axis=(-2, -1)) / np.sqrt(np.mean(weights**2))


def plot_distributions(
    tuning: ModulationTuning, reference: Reference | None = None, ax: Axes | None = None
) -> Figure:
    """Draw a network's best and cutoff frequencies by layer, beside the reference's by region.

    Parameters
    ----------
    tuning, reference
        As in `compare`.
    ax : Axes or None, default=None
    """
    pathway = check_reference(reference)

    def pooled(measure: str) -> dict[str, NDArray[np.float64]]:
        return {
            region: np.concatenate(
                [[], *(d.quantiles(round(500 * d.weight)) for d in pathway.select(region, measure))]
            )
            for region in pathway.regions
        }

    frequencies = {
        code: {"Best": pooled(f"{letter}bmf"), "Upper cutoff": pooled(f"{letter}ucf")}
        for code, letter in [("Temporal", "t"), ("Rate", "r")]
    }
    figure, ((left, right),) = viz.panels(ax, 1, 2, (14, 6))
    tuning.plot_histograms(left)
    viz.plot_frequency_histograms(frequencies, tuning.rates, ylabel="Region", ax=right)
    return figure


def check_reference(reference: Reference | None) -> Reference:
    """Resolve None to the built-in reference."""
    if not isinstance(reference, Reference | None):
        raise TypeError(f"reference must be a Reference or None; got {type(reference).__name__}.")
    return reference or default_reference()
