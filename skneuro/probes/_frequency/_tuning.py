"""Responses to pure tones."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from skneuro import viz
from skneuro._types import Axes, Figure, Floats, LayerName, Layers
from skneuro._validation import check_positive
from skneuro.probes._unit_index import UnitIndex

COLUMNS = ("layer", "unit", "best_frequency", "threshold", "n_troughs", "monotonic", "range")
CRITERION = 0.01  # for the table
CRITERIA = (0.001, CRITERION, 0.1)


@dataclass(frozen=True, eq=False, repr=False)
class FrequencyTuning(UnitIndex):
    """Response areas, and threshold tuning curves.

    Attributes
    ----------
    frequencies : array of shape (n_frequencies,)
        In Hz.
    amplitudes : array of shape (n_amplitudes,)
        Peak amplitudes, rising.
    responses : array of shape (n_units, n_amplitudes, n_frequencies)
        Mean activity.
    silence : array of shape (n_units,)
        Activity in silence.
    layers : array of shape (n_units,)
        Each unit's layer.
    activity_scale : array of shape (n_units,)
        The activity that counts as 1; see `ModulationTuning`.
    settings : mapping
        What made the result, as plain values.
    noise : array of shape (n_units,) or None
        The rise above silence that a model's own noise could produce. A response must exceed it.
    """

    frequencies: Floats
    amplitudes: Floats
    responses: Floats
    silence: Floats
    layers: NDArray[Any]
    activity_scale: Floats
    settings: Mapping[str, Any]
    noise: Floats | None = None

    @property
    def response_areas(self) -> Floats:
        """The responses less that to silence, over `activity_scale`."""
        return (self.responses - self.silence[:, None, None]) / self.activity_scale[:, None, None]

    def thresholds(self, criterion: float = CRITERION) -> Floats:
        """Find the smallest amplitude that raises a unit by more than `criterion` above silence.

        Parameters
        ----------
        criterion : float, default=0.01
            The rise in activity that counts as a response, in units of `activity_scale`.

        Returns
        -------
        amplitudes : array of shape (n_units, n_frequencies)
            NaN where no amplitude does. A value of ``amplitudes[0]`` is only an upper bound.
        """
        above = self.response_areas > check_positive("criterion", criterion)
        if self.noise is not None:
            above &= self.response_areas > (self.noise / self.activity_scale)[:, None, None]
        return np.where(above.any(axis=1), self.amplitudes[above.argmax(axis=1)], np.nan)

    def to_frame(self) -> pd.DataFrame:
        """Tabulate the tuning curves at a criterion of 0.01.

        "threshold" is a curve's lowest amplitude, and "best_frequency" where it lies; of tied
        frequencies, that with the largest response. "n_troughs" counts the curve's local minima.
        A unit is "monotonic" if, at its best frequency, the loudest tone drives it most.
        "range" says where the true threshold lies: "within" the amplitudes played; "below" them, so
        that "threshold" is an upper bound; or "above" them, so that it is NaN.
        """
        curves, areas = np.nan_to_num(self.thresholds(), nan=np.inf), self.response_areas
        lowest, rows = curves.min(axis=1), np.arange(len(curves))
        driven = np.isfinite(lowest)
        level = np.searchsorted(self.amplitudes, np.where(driven, lowest, 0))
        best = np.where(curves == lowest[:, None], areas[rows, level], -np.inf).argmax(axis=1)
        slopes = np.sign(np.diff(np.minimum(curves, 1e300), axis=1, prepend=1e300, append=1e300))
        values = (
            self.layers,
            self.units,
            np.where(driven, self.frequencies[best], np.nan),
            np.where(driven, lowest, np.nan),
            [np.sum(np.diff(row[row != 0]) > 0) for row in slopes],
            driven & (areas[rows, :, best].argmax(axis=1) == len(self.amplitudes) - 1),
            np.select([~driven, level == 0], ["above", "below"], "within"),
        )
        return pd.DataFrame(dict(zip(COLUMNS, values, strict=True)))

    def plot(self, ax: Axes | None = None, *, layers: Layers = None, **style: Any) -> Figure:
        """Draw all tuning curves of some layers (by default four), at three criteria.

        Parameters
        ----------
        ax : Axes or None, default=None
            Where to draw. None makes a new figure.
        layers : sequence or None, default=None
            The layers to draw. None means four, evenly spaced.
        **style
            Colours for the plot: ``color`` for lines and bars; ``cmap``, ``vmin`` and ``vmax`` for
            images.
        """
        curves = {
            f"Criterion {criterion:g}": self._by_layer(
                self.thresholds(criterion), self._some(layers)
            )
            for criterion in CRITERIA
        }
        return viz.plot_threshold_heatmaps(
            curves, self.frequencies, self.amplitudes, ax=ax, **style
        )

    def plot_unit(
        self, layer: LayerName, unit: int, ax: Axes | None = None, **style: Any
    ) -> Figure:
        """Draw one unit's response area, with its tuning curves.

        Parameters
        ----------
        layer : int or str
            The unit's layer, as in `layers`.
        unit : int
            The unit's index within its layer, from 0.
        ax : Axes or None, default=None
            Where to draw. None makes a new figure.
        **style
            Colours for the plot: ``color`` for lines and bars; ``cmap``, ``vmin`` and ``vmax`` for
            images.
        """
        row = self.row(layer, unit)
        return viz.plot_response_area(
            self.frequencies,
            self.amplitudes,
            self.response_areas[row],
            {f"{criterion:g}": self.thresholds(criterion)[row] for criterion in CRITERIA},
            title=f"Layer {layer}, unit {unit}",
            ax=ax,
            **style,
        )

    def __repr__(self) -> str:
        driven = np.isfinite(self.thresholds()).any(axis=1).sum()
        return (
            f"<FrequencyTuning | {len(self.layers)} units, {len(self.frequencies)} frequencies x "
            f"{len(self.amplitudes)} amplitudes; {driven} driven>"
        )
