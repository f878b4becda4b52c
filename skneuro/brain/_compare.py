"""The similarity of each layer to each region, and of the whole cascade."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from skneuro import viz
from skneuro._results import Result
from skneuro._types import Axes, Figure, Floats
from skneuro.brain._reference import Reference, default_reference
from skneuro.brain._similarity import Population, cascade_similarity, match_similarity, similarities
from skneuro.probes import ModulationTuning

_TEMPORAL = ("tbmf", "tucf")


@dataclass(frozen=True, eq=False, repr=False)
class PathwaySimilarity(Result):
    """How much each layer of a network resembles each region of the auditory pathway.

    Attributes
    ----------
    scores : mapping of str to DataFrame of shape (n_regions, n_layers)
        Similarities from 0 to 1 in "tbmf", "tucf", "rbmf" and "rucf", as the paper defines them.
    measurable : boolean DataFrame of shape (n_regions, n_layers)
        False where a layer's frames are too slow to show a region's synchrony: most of the region's
        best frequencies, and most of its cutoffs, lie above the layer's Nyquist frequency.
    reported : boolean DataFrame of shape (n_regions, n_measures)
        Whether the reference has any neuron with that measure.
    settings : mapping
        The reference's name, and how the tuning was measured.
    """

    scores: Mapping[str, pd.DataFrame]
    measurable: pd.DataFrame
    reported: pd.DataFrame
    settings: Mapping[str, Any]

    @property
    def by_measure(self) -> dict[str, pd.DataFrame]:
        """`scores`, with NaN for the temporal measures where they are not measurable."""
        return {
            name: table.where(self.measurable) if name in _TEMPORAL else table
            for name, table in self.scores.items()
        }

    @property
    def scored_matrix(self) -> pd.DataFrame:
        """The mean of the measures, regions by layers, whether measurable or not."""
        first, *others = self.scores.values()
        return sum(others, first) / len(self.scores)

    @property
    def matrix(self) -> pd.DataFrame:
        """The mean of the measures, regions by layers; NaN where it is not measurable."""
        return self.scored_matrix.where(self.measurable)

    @property
    def layerwise(self) -> pd.Series:
        """Each layer's mean similarity over all regions."""
        return self.scored_matrix.mean(axis=0)

    @property
    def diagonal(self) -> pd.Series:
        """Each layer's similarity to the region at its own depth, interpolated between regions."""
        matrix = self.scored_matrix
        regions, depths = (np.linspace(0, 1, n) for n in matrix.shape)
        columns = zip(depths, matrix.to_numpy().T, strict=True)
        return pd.Series([np.interp(d, regions, column) for d, column in columns], matrix.columns)

    @property
    def best_layers(self) -> pd.Series:
        """The measurable layer most like each region; the lowest, if several tie.

        It is missing if no layer is measurable, or if none has any similarity.
        """
        matrix = self.matrix.fillna(0)
        best, exists = matrix.idxmax(axis=1), matrix.max(axis=1) > 0
        return best if exists.all() else best.astype(object).where(exists)

    @property
    def cascade(self) -> float:
        """How far similarity gathers on the matrix's diagonal. NaN for a single layer.

        As the paper defines it, over all cells. So slow layers hold it down.
        """
        return float(cascade_similarity(self.scored_matrix.to_numpy()))

    @property
    def presence(self) -> float:
        """The part of `cascade` that layers earn by lacking a kind of tuning that a region lacks.

        It depends only on which kinds of tuning exist where, and even silent units earn some.
        """
        return self.cascade - self.match

    @property
    def match(self) -> float:
        """The part of `cascade` that tuned units earn by matching a region's frequencies."""
        scores = np.array(list(self.scores.values()))
        return float(match_similarity(scores, self.reported.to_numpy()))

    def to_frame(self) -> pd.DataFrame:
        """Tabulate the similarity and its four parts, one row per region and layer."""
        matrices = {"similarity": self.matrix, **self.by_measure, "measurable": self.measurable}
        index = pd.MultiIndex.from_product([self.matrix.index, self.matrix.columns])
        columns = {name: matrix.to_numpy().ravel() for name, matrix in matrices.items()}
        return pd.DataFrame(columns, index).reset_index()

    def plot(self, ax: Axes | None = None, *, normalize: bool = False, **style: Any) -> Figure:
        """Draw the matrix; with `normalize`, each region is divided by its best layer's value.

        Parameters
        ----------
        ax : Axes or None, default=None
            Where to draw. None makes a new figure.
        normalize : bool, default=False
            Divide each region by its best layer's value.
        **style
            Colours for the plot: ``color`` for lines and bars; ``cmap``, ``vmin`` and ``vmax`` for
            images.
        """
        title = f"Cascade similarity {self.cascade:.2f}"
        return viz.plot_similarity({title: self.matrix}, normalize=normalize, ax=ax, **style)

    def plot_by_measure(
        self, ax: Axes | None = None, *, normalize: bool = False, **style: Any
    ) -> Figure:
        """Draw the four matrices behind `matrix`.

        Parameters
        ----------
        ax : Axes or None, default=None
            Where to draw. None makes a new figure.
        normalize : bool, default=False
            Divide each region by its best layer's value.
        **style
            Colours for the plot: ``color`` for lines and bars; ``cmap``, ``vmin`` and ``vmax`` for
            images.
        """
        matrices = {viz.MEASURE_NAMES[name]: matrix for name, matrix in self.by_measure.items()}
        return viz.plot_similarity(matrices, normalize=normalize, ax=ax, **style)

    def describe_best_layers(self) -> str:
        """List each region's best layer in one line."""
        missing = self.measurable.any(axis=1).map({True: "none", False: "not measurable"})
        layers = self.best_layers.astype(object).where(self.best_layers.notna(), missing)
        return ", ".join(f"{region} {layer}" for region, layer in layers.items())

    def __repr__(self) -> str:
        return (
            f"<PathwaySimilarity | cascade {self.cascade:.3f}; best layers: "
            f"{self.describe_best_layers()}>"
        )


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

    References
    ----------
    - Koumura, Terashima and Furukawa (2019). J Neurosci 39:5517.

    Examples
    --------
    >>> from skneuro import models, probes
    >>> tuning = probes.ModulationProbe(models.load_pretrained("esc10-small")).fit().tuning_
    >>> similarity = compare(tuning)
    >>> similarity.matrix.shape  # regions by layers
    (7, 10)
    """
    population, reference = Population.of(tuning), check_reference(reference)
    (matrices,) = similarities(population, reference, np.ones((1, len(tuning.layers))))
    axes = pd.Index(reference.regions, name="region"), pd.Index(tuning.layer_order, name="layer")
    nyquists = [tuning.nyquist[units].max() for units in population.in_layer]
    measurable = [[_can_show(hz, reference, region) for hz in nyquists] for region in axes[0]]
    return PathwaySimilarity(
        {
            name: pd.DataFrame(matrix, *axes)
            for name, matrix in zip(reference.measures, matrices, strict=True)
        },
        pd.DataFrame(measurable, *axes),
        pd.DataFrame(reference.reported, axes[0], reference.measures),
        {**tuning.settings, "reference": reference.name},
    )


def _can_show(nyquist: float, reference: Reference, region: str) -> bool:
    shares = [
        np.average([d.share_below(nyquist) for d in rows], weights=[d.weight for d in rows])
        for measure in _TEMPORAL
        if (rows := reference.select(region, measure))
    ]
    return bool(max(shares, default=1) >= 0.5)


def plot_distributions(
    tuning: ModulationTuning,
    reference: Reference | None = None,
    ax: Axes | None = None,
    **style: Any,
) -> Figure:
    """Draw a network's best and cutoff frequencies by layer, beside the reference's by region.

    Parameters
    ----------
    tuning, reference
        As in `compare`.
    ax : Axes or None, default=None
        Where to draw. None makes a new figure.
    **style
        ``color``, as one colour or a list.
    """
    pathway = check_reference(reference)

    def pooled(measure: str) -> dict[str, Floats]:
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
    tuning.plot_histograms(left, **style)
    viz.plot_frequency_histograms(frequencies, tuning.rates, ylabel="Region", ax=right, **style)
    return figure


def check_reference(reference: Reference | None) -> Reference:
    """Resolve None to the built-in reference."""
    if not isinstance(reference, Reference | None):
        raise TypeError(f"reference must be a Reference or None; got {type(reference).__name__}.")
    return reference or default_reference()
