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
from skneuro.brain._reference import Reference, default_reference
from skneuro.probes import ModulationTuning

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# The curve and criterion that define each measure where no study does.
_MEASURES = {
    "tbmf": ("synchrony", "peak"),
    "tucf": ("synchrony", "peak_80"),
    "rbmf": ("activity", "peak"),
    "rucf": ("activity", "peak_80"),
}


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
        """The mean of the four measures, regions by layers."""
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
        matrix = self.matrix.to_numpy()
        if min(matrix.shape) < 2:
            return float("nan")
        regions, layers = (np.linspace(0, 1, n) for n in matrix.shape)
        weights = 1 - 2 * np.abs(regions[:, None] - layers)
        return float(np.mean(weights * matrix) / np.sqrt(np.mean(weights**2)))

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
    in_layer = [tuning.layers == layer for layer in tuning.layer_order]

    @cache
    def frequencies(curve: str, criterion: str) -> list[NDArray[np.float64]]:
        if criterion == "peak":
            values = tuning.best_frequency(curve)
        else:
            values = tuning.cutoff_frequency(curve, criterion)
        return [values[units] for units in in_layer]

    def similarities(region: str, measure: str) -> Any:
        rows = [d for d in reference.distributions if (d.region, d.measure) == (region, measure)]
        if not rows:
            return [float(np.isnan(layer).all()) for layer in frequencies(*_MEASURES[measure])]
        each = [[d.similarity(layer) for layer in frequencies(d.curve, d.criterion)] for d in rows]
        return np.average(each, axis=0, weights=[d.weight for d in rows])

    by_measure = {
        measure: pd.DataFrame(
            [similarities(region, measure) for region in reference.regions],
            index=pd.Index(reference.regions, name="region"),
            columns=pd.Index(tuning.layer_order, name="layer"),
        )
        for measure in _MEASURES
    }
    return PathwaySimilarity(by_measure, {**tuning.settings, "reference": reference.name})


def check_reference(reference: Reference | None) -> Reference:
    """Resolve None to the built-in reference."""
    if not isinstance(reference, Reference | None):
        raise TypeError(f"reference must be a Reference or None; got {type(reference).__name__}.")
    return reference or default_reference()
