"""The result of an amplitude-modulation experiment, on units or on neurons."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from skneuro import viz
from skneuro._types import Axes, Figure, Floats, LayerName, Mask
from skneuro._validation import check_choice, check_number
from skneuro.probes._modulation import _curve_features as features
from skneuro.probes._unit_index import UnitIndex

CURVES = ("synchrony", "activity", "product")
COLUMNS = ("layer", "unit", "temporal_type", "rate_type", "tbmf", "tucf", "rbmf", "rucf", "q")
_SIGNIFICANT = 0.01
_CODES = {"Temporal": "synchrony", "Rate": "activity"}


@dataclass(frozen=True, eq=False, repr=False)
class ModulationTuning(UnitIndex):
    """Modulation transfer functions, and the features that physiologists read from them.

    Synchrony counts as significant from 0.01, and activity from 0.01 above the baseline. Points
    that are not significant take no part in any feature.

    Parameters
    ----------
    rates : array of shape (n_rates,)
        Modulation rates in Hz, rising.
    synchrony : array of shape (n_units, n_rates)
        Vector strength, from 0 to 1.
    activity : array of shape (n_units, n_rates)
        Mean activity, never negative.
    baseline : array of shape (n_units,)
        Mean activity under unmodulated noise.
    layers : array of shape (n_units,)
        Each unit's layer: numbers, or names in the order of the pathway.
    activity_scale : float or array of shape (n_units,), default=1.0
        The activity that counts as 1. The thresholds suit ELU + 1, which rests at 1.
    nyquist : float or array of shape (n_units,), default=inf
        Half of each unit's frame rate. Its synchrony is NaN from there on.
    significant : boolean array of shape (2, n_units, n_rates), optional
        Which points of synchrony and of activity passed a test, in place of the fixed thresholds.
    varies : boolean array of shape (2, n_units), optional
        Test results for synchrony and for activity, in place of the fixed thresholds: which points
        count, and which curves are not flat. `from_spikes` sets them.
    settings : mapping, optional
        How the curves were measured.
    aliased : boolean array of shape (n_units, n_rates), optional
        Rates that a unit's sampling folds onto slow ones. They are never significant.
    noise : array of shape (2, n_units, n_rates), optional
        The synchrony, and the rise in activity, that a model's own noise could produce. A point
        must exceed it, and so must the range of a curve that is not flat.

    References
    ----------
    - Koumura, Terashima and Furukawa (2019). J Neurosci 39:5517.

    Examples
    --------
    >>> tuning = ModulationTuning(
    ...     rates=[4, 16, 64], synchrony=[[0.2, 0.6, 0.1]], activity=[[1, 1, 1]], baseline=[1],
    ...     layers=["IC"],
    ... )
    >>> tuning.best_frequency().tolist()
    [16.0]
    """

    CUTOFF_CRITERIA: ClassVar = features.CUTOFF_CRITERIA

    rates: Floats
    synchrony: Floats
    activity: Floats
    baseline: Floats
    layers: NDArray[Any]
    activity_scale: Any = 1.0
    nyquist: Any = np.inf
    significant: Any = None
    varies: Any = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    aliased: Mask | None = None
    noise: Floats | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        layers = np.array(self.layers)
        if layers.ndim != 1 or len(layers) == 0:
            raise ValueError(f"layers must have shape (n_units,); got {layers.shape}.")
        rates = check_rates(self.rates)
        curve_shape = (len(layers), len(rates))
        scale = self.activity_scale
        scale = np.full(len(layers), scale) if np.ndim(scale) == 0 else scale
        nyquist = np.broadcast_to(self.nyquist, layers.shape).astype(float)
        too_fast = rates >= nyquist[:, None]
        arrays = {
            "nyquist": nyquist,
            "rates": rates,
            "layers": layers,
            "synchrony": _check_values("synchrony", self.synchrony, curve_shape, 1, too_fast),
            "activity": _check_values("activity", self.activity, curve_shape),
            "baseline": _check_values("baseline", self.baseline, layers.shape),
            "activity_scale": _check_values("activity_scale", scale, layers.shape),
        }
        if not arrays["activity_scale"].all():
            raise ValueError("activity_scale must be above 0.")
        for name, array in arrays.items():
            array.flags.writeable = False
            object.__setattr__(self, name, array)

    def significant_curves(self, curve: str = "synchrony") -> Floats:
        """Return the curves with NaN where they are not significant.

        Parameters
        ----------
        curve : {"synchrony", "activity", "product"}, default="synchrony"
            Activity is divided by `activity_scale`.

        Returns
        -------
        curves : array of shape (n_units, n_rates)
        """
        if check_choice("curve", curve, CURVES) == "product":
            return self.significant_curves("synchrony") * self.significant_curves("activity")
        if curve == "synchrony":
            values, floor = self.synchrony, 0 * self.baseline
        else:
            values = self.activity / self.activity_scale[:, None]
            floor = self.baseline / self.activity_scale
        if self.significant is not None:
            counts = self.significant[CURVES.index(curve)]
        else:
            counts = values >= floor[:, None] + np.maximum(_SIGNIFICANT, self._noise(curve))
        if self.aliased is not None:
            counts = counts & ~self.aliased
        return np.where(counts, values, np.nan)

    def _noise(self, curve: str) -> Floats:
        """Return `noise` in the unit of `significant_curves`."""
        if self.noise is None or curve == "product":
            return np.zeros_like(self.activity)
        if curve == "synchrony":
            return self.noise[0]
        return self.noise[1] / self.activity_scale[:, None]

    def _curves(self, curve: str) -> tuple[Floats, features.Mask]:
        values = self.significant_curves(curve)
        if self.varies is None:
            return values, features.has_range(values, self._noise(curve))
        return values, np.array([*self.varies, np.any(self.varies, axis=0)])[CURVES.index(curve)]

    @classmethod
    def from_spikes(
        cls,
        rates: ArrayLike,
        spikes: Sequence[Any],
        baseline: Sequence[Any],
        window: tuple[float, float],
        layers: ArrayLike | None = None,
        *,
        alpha: float = 0.05,
    ) -> ModulationTuning:
        """Analyse recorded neurons, with significance tests in place of the fixed thresholds.

        A point's synchrony counts if it passes a Rayleigh test, and its firing rate if that exceeds
        the baseline's, both corrected over rates. A curve that does not differ significantly
        between rates is flat. The tests assume Poisson firing, so bursts make them liberal.

        Parameters
        ----------
        rates : array of shape (n_rates,)
            Modulation rates in Hz.
        spikes : nested sequence
            ``spikes[neuron][rate]`` is a list with an array of spike times per trial, or one such
            array. Times are in seconds from the stimulus's onset.
        baseline : sequence
            ``baseline[neuron]`` is the same for unmodulated noise.
        window : (float, float)
            The seconds to analyse. Each rate uses the whole cycles that fit.
        layers : array of shape (n_neurons,) or None, default=None
            Each neuron's region or layer. None puts all in one.
        alpha : float, default=0.05
            The most that an untuned neuron may be called tuned, in either code.

        Returns
        -------
        tuning : ModulationTuning
            With activity in spikes per second.
        """
        from skneuro.probes._modulation._spikes import spike_curves  # scipy.stats is slow to import

        hertz = check_rates(rates)
        curves = spike_curves(hertz, spikes, baseline, window, check_number("alpha", alpha, 0, 1))
        names = np.ones(len(spikes), dtype=int) if layers is None else np.asarray(layers)
        return cls(hertz, **curves, layers=names, settings={"window": window, "alpha": alpha})

    def types(self, curve: str = "synchrony") -> NDArray[np.str_]:
        """Classify each curve as "low-pass", "band-pass", "high-pass" or "flat".

        Parameters
        ----------
        curve : {"synchrony", "activity", "product"}, default="synchrony"
            The curve to read: phase locking, mean activity, or the two multiplied.

        Returns
        -------
        types : array of shape (n_units,)
        """
        return features.curve_types(*self._curves(curve))

    def best_frequency(self, curve: str = "synchrony") -> Floats:
        """Find the best modulation frequency of band-pass curves.

        Parameters
        ----------
        curve : {"synchrony", "activity", "product"}, default="synchrony"
            The curve to read: phase locking, mean activity, or the two multiplied.

        Returns
        -------
        frequencies : array of shape (n_units,)
            In Hz; NaN for other types.
        """
        return features.best_frequencies(*self._curves(curve), self.rates)

    def cutoff_frequency(self, curve: str = "synchrony", criterion: str = "peak_80") -> Floats:
        """Find the upper cutoff frequency of low-pass and band-pass curves.

        Parameters
        ----------
        curve : {"synchrony", "activity", "product"}, default="synchrony"
            The curve to read: phase locking, mean activity, or the two multiplied.
        criterion : str, default="peak_80"
            The level to cross: "peak_80", "peak_50" or "peak_3db" relative to the peak;
            "range_10", a tenth of the way from minimum to peak; or "absolute_0.1".
            "last_significant" is the highest significant rate, for a curve of any type.

        Returns
        -------
        frequencies : array of shape (n_units,)
            In Hz; NaN where undefined.
        """
        check_choice("criterion", criterion, features.CUTOFF_CRITERIA)
        return features.upper_cutoffs(*self._curves(curve), self.rates, criterion)

    @property
    def q(self) -> Floats:
        """The sharpness of each band-pass synchrony curve; NaN for other types."""
        return features.q_factors(*self._curves("synchrony"), self.rates)

    def to_frame(self) -> pd.DataFrame:
        """Tabulate the features, one row per unit. Cutoffs are at 80% of the peak, in Hz."""
        values = (
            self.layers,
            self.units,
            self.types("synchrony"),
            self.types("activity"),
            self.best_frequency("synchrony"),
            self.cutoff_frequency("synchrony"),
            self.best_frequency("activity"),
            self.cutoff_frequency("activity"),
            self.q,
        )
        return pd.DataFrame(dict(zip(COLUMNS, values, strict=True)))

    def plot(self, ax: Axes | None = None, **style: Any) -> Figure:
        """Draw every unit's best and cutoff frequency against its layer, with the medians.

        Parameters
        ----------
        ax : Axes or None, default=None
            Where to draw. None makes a new figure.
        **style
            Colours for the plot: ``color`` for lines and bars; ``cmap``, ``vmin`` and ``vmax`` for
            images.
        """
        frame = self.to_frame()
        measures = {name: self._by_layer(frame[name]) for name in ("tbmf", "tucf", "rbmf", "rucf")}
        return viz.plot_frequencies_by_layer(measures, self.rates, ax=ax, **style)

    def plot_unit(
        self, layer: LayerName, unit: int, ax: Axes | None = None, **style: Any
    ) -> Figure:
        """Draw one unit's synchrony and activity against the modulation rate.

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
        hidden = False if self.aliased is None else self.aliased[row]
        return viz.plot_unit_curves(
            self.rates,
            np.where(hidden, np.nan, self.synchrony[row]),
            np.where(hidden, np.nan, self.activity[row]),
            self.baseline[row],
            types=(self.types("synchrony")[row], self.types("activity")[row]),
            title=f"Layer {layer}, unit {unit}",
            ax=ax,
            **style,
        )

    def plot_heatmaps(
        self, layers: Sequence[Any] | None = None, ax: Axes | None = None, **style: Any
    ) -> Figure:
        """Draw all curves of some layers (by default four, evenly spaced), each over its peak.

        Parameters
        ----------
        layers : sequence or None, default=None
            The layers to draw. None means four, evenly spaced.
        ax : Axes or None, default=None
            Where to draw. None makes a new figure.
        **style
            Colours for the plot: ``color`` for lines and bars; ``cmap``, ``vmin`` and ``vmax`` for
            images.
        """
        curves = {
            code: self._by_layer(self.significant_curves(curve), self._some(layers))
            for code, curve in _CODES.items()
        }
        return viz.plot_tuning_heatmaps(curves, self.rates, ax=ax, **style)

    def plot_types(self, ax: Axes | None = None, **style: Any) -> Figure:
        """Draw the number of units of each type against the layer.

        Parameters
        ----------
        ax : Axes or None, default=None
            Where to draw. None makes a new figure.
        **style
            Colours for the plot: ``color`` for lines and bars; ``cmap``, ``vmin`` and ``vmax`` for
            images.
        """
        types = {code: self._by_layer(self.types(curve)) for code, curve in _CODES.items()}
        return viz.plot_type_counts(types, features.TYPES, ax=ax, **style)

    def plot_histograms(self, ax: Axes | None = None, **style: Any) -> Figure:
        """Draw histograms of the best and cutoff frequencies in each layer.

        Parameters
        ----------
        ax : Axes or None, default=None
            Where to draw. None makes a new figure.
        **style
            Colours for the plot: ``color`` for lines and bars; ``cmap``, ``vmin`` and ``vmax`` for
            images.
        """
        frequencies = {
            code: {
                "Best": self._by_layer(self.best_frequency(curve)),
                "Upper cutoff": self._by_layer(self.cutoff_frequency(curve)),
            }
            for code, curve in _CODES.items()
        }
        return viz.plot_frequency_histograms(frequencies, self.rates, ax=ax, **style)

    def plot_q(
        self, layers: Sequence[Any] | None = None, ax: Axes | None = None, **style: Any
    ) -> Figure:
        """Draw histograms of Q in some layers; by default, in all.

        Parameters
        ----------
        layers : sequence or None, default=None
            The layers to draw. None means all.
        ax : Axes or None, default=None
            Where to draw. None makes a new figure.
        **style
            Colours for the plot: ``color`` for lines and bars; ``cmap``, ``vmin`` and ``vmax`` for
            images.
        """
        chosen = self._by_layer(self.q, None if layers is None else self._some(layers))
        return viz.plot_distribution(
            {f"Layer {key}": q for key, q in chosen.items()}, "Q", ax=ax, **style
        )

    def __repr__(self) -> str:
        temporal, rate = ((self.types(curve) != "flat").sum() for curve in _CODES.values())
        return (
            f"<ModulationTuning | {len(self.layers)} units in {len(self.layer_order)} layers, "
            f"{len(self.rates)} rates from {self.rates[0]:g} to {self.rates[-1]:g} Hz; "
            f"{temporal} tuned in synchrony, {rate} in activity>"
        )


def check_rates(rates: ArrayLike, name: str = "rates") -> Floats:
    """Require values that are positive and rising."""
    values = np.array(rates, dtype=np.float64)
    if values.ndim != 1 or len(values) == 0:
        raise ValueError(f"{name} must be a 1-D array; got {values.shape}.")
    if not (np.isfinite(values).all() and (np.diff(values, prepend=0) > 0).all()):
        raise ValueError(f"{name} must be positive, finite and rising; got {values}.")
    return values


def _check_values(
    name: str,
    array: ArrayLike,
    shape: tuple[int, ...],
    highest: float = np.inf,
    masked: Any = False,
) -> Floats:
    values = np.array(array, dtype=np.float64)
    if values.shape != shape:
        raise ValueError(f"{name} has shape {values.shape}, but layers and rates call for {shape}.")
    wrong = ~(np.isfinite(values) & (values >= 0) & (values <= highest) | masked)
    if wrong.any():
        raise ValueError(
            f"{name} must be finite (not NaN) and from 0 to {highest:g}, but row "
            f"{np.argwhere(wrong)[0, 0]} holds {values[wrong][0]:g}. Correct or drop that unit."
        )
    return np.where(masked, np.nan, values)
