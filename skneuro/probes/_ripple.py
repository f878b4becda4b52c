"""Measure spectrotemporal tuning with moving ripples."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from skneuro import stimuli, viz
from skneuro._types import Axes, Device, Figure, Floats, LayerName, Layers, RandomState
from skneuro._validation import check_positive
from skneuro.metrics import phase_basis
from skneuro.probes._base import BaseProbe, Selection
from skneuro.probes._limits import check_experiment
from skneuro.probes._modulation._tuning import check_rates
from skneuro.probes._recording._foreign_model import Model
from skneuro.probes._recording._noise import noise_limit
from skneuro.probes._recording._preparation import ROUNDING, Preparation
from skneuro.probes._unit_index import UnitIndex

_COLUMNS = ("layer", "unit", "best_rate", "best_scale", "direction", "amplitude")


@dataclass(frozen=True, eq=False, repr=False)
class RippleTuning(UnitIndex):
    """Ripple transfer functions.

    Attributes
    ----------
    rates : array of shape (n_rates,)
        In Hz, from negative (ripples that move up in frequency) to positive (down).
    scales : array of shape (n_scales,)
        In cycles per octave.
    amplitudes : array of shape (n_units, n_scales, n_rates)
        Of each unit's rate at the ripple's own rate; NaN from its layer's Nyquist frequency on.
        It is 0 where a model's own noise could have produced it.
    layers : array of shape (n_units,)
        Each unit's layer.
    settings : mapping
        What made the result, as plain values.
    """

    rates: Floats
    scales: Floats
    amplitudes: Floats
    layers: NDArray[Any]
    settings: Mapping[str, Any]

    def to_frame(self) -> pd.DataFrame:
        """Tabulate each unit's best ripple, its amplitude there, and its direction index.

        The index is ``(P1 - P2) / (P1 + P2)`` of the summed power for downward and upward ripples.
        """
        power = np.nan_to_num(self.amplitudes) ** 2
        flat = power.reshape(len(power), -1)
        scale, rate = np.unravel_index(flat.argmax(axis=1), power.shape[1:])
        moving = power[:, self.scales > 0].sum(axis=1)
        responds = np.where(flat.any(axis=1), 1, np.nan)
        values = (
            self.layers,
            self.units,
            self.rates[rate] * responds,
            self.scales[scale] * responds,
            moving @ np.sign(self.rates) / np.where(moving.any(axis=1), moving.sum(axis=1), np.nan),
            np.sqrt(flat.max(axis=1)),
        )
        return pd.DataFrame(dict(zip(_COLUMNS, values, strict=True)))

    def plot(self, ax: Axes | None = None, *, layers: Layers = None, **style: Any) -> Figure:
        """Draw the mean transfer function of some layers (by default four), each over its peak.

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
        means = self._by_layer(self.amplitudes, self._some(layers))
        return self._draw(
            {f"Layer {layer}": units.mean(axis=0) for layer, units in means.items()}, ax, **style
        )

    def plot_unit(
        self, layer: LayerName, unit: int, ax: Axes | None = None, **style: Any
    ) -> Figure:
        """Draw one unit's transfer function.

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
        return self._draw(
            {f"Layer {layer}, unit {unit}": self.amplitudes[self.row(layer, unit)]}, ax, **style
        )

    def _draw(self, maps: dict[str, Floats], ax: Axes | None, **style: Any) -> Figure:
        rows = pd.Index([f"{scale:g}" for scale in self.scales], name="Scale (cycles per octave)")
        columns = pd.Index(
            [f"{rate:g}" for rate in self.rates], name="Rate (Hz; positive moves down)"
        )
        tables = {
            title: pd.DataFrame(values / (np.nan_to_num(values).max() or 1), rows, columns)
            for title, values in maps.items()
        }
        return viz.plot_matrices(tables, "Share of peak", ax=ax, **style)

    def __repr__(self) -> str:
        n_units, n_scales, n_rates = self.amplitudes.shape
        return f"<RippleTuning | {n_units} units, {n_scales} scales x {n_rates} rates>"


class RippleProbe(BaseProbe):
    """Play ripples that move up and down in frequency, and measure how each unit follows them.

    Parameters
    ----------
    model : estimator, torch.nn.Module, function or ForeignModel
        The model to measure; see `ModulationProbe`.
    rates : array, default=(2, 4, 8, 16, 32)
        In Hz, rising. Each is played in both directions.
    scales : array, default=(0, 0.25, 0.5, 1, 2, 4)
        In cycles per octave.
    duration : float, default=1.0
        The least time analysed, in seconds and whole cycles.
    band : (float, float) or None, default=None
        The carrier's lowest and highest frequency in Hz. None means the five octaves below
        ``0.45 * sfreq``.
    layers, select, sfreq, rms, random_state, n_jobs, device, verbose
        As in `ModulationProbe`.

    Attributes
    ----------
    tuning_ : RippleTuning
        What was measured, with its tables and plots.

    Examples
    --------
    >>> from skneuro.models import load_pretrained
    >>> net = load_pretrained("esc10-small")
    >>> probe = RippleProbe(net, rates=[4, 16], scales=[0.5], layers=[8]).fit()
    >>> probe.tuning_.rates.tolist()
    [-16.0, -4.0, 4.0, 16.0]
    """

    _columns = _COLUMNS

    def __init__(
        self,
        model: Model,
        rates: ArrayLike = (2, 4, 8, 16, 32),
        scales: ArrayLike = (0, 0.25, 0.5, 1, 2, 4),
        *,
        duration: float = 1.0,
        band: tuple[float, float] | None = None,
        layers: Layers = None,
        select: Selection = None,
        sfreq: float | None = None,
        rms: float | None = None,
        random_state: RandomState = 0,
        n_jobs: int | None = None,
        device: Device = "auto",
        verbose: int = 0,
    ) -> None:
        super().__init__(model, layers, select, sfreq, rms, random_state, n_jobs, device)
        self.rates = rates
        self.scales = scales
        self.duration = duration
        self.band = band
        self.verbose = verbose

    def check_params(self, sfreq: float | None) -> None:
        rates = check_rates(self.rates)
        longest = max(check_positive("duration", self.duration), 1 / rates[0])
        n_stimuli = 2 * len(rates) * np.size(self.scales)
        check_experiment(n_stimuli, longest, "duration, rates and scales")

    def measure(self, preparation: Preparation) -> pd.DataFrame:
        speeds, scales = check_rates(self.rates), np.atleast_1d(np.array(self.scales, dtype=float))
        rates = np.r_[-speeds[::-1], speeds]
        options = {
            "sfreq": preparation.sfreq,
            "band": self.band,
            "rms": preparation.stimulus_rms(),
            "random_state": self.seed_,
        }
        trials = [
            (_amplitude, (rate, scale, self.duration, options))
            for scale in scales
            for rate in rates
        ]
        amplitudes = np.column_stack(list(self.run_trials(preparation, trials, self.verbose)))
        amplitudes = amplitudes.reshape(-1, len(scales), len(rates))
        if preparation.is_noisy:
            repeats = self._repeat(preparation, _without_ripple, rates, self.duration, options)
            limits = noise_limit(np.abs(repeats - repeats.mean(axis=0)), amplitudes.size)
            amplitudes *= amplitudes > limits.T[:, None] * math.sqrt(0.5)  # a mean of two phases
        aliased = np.abs(rates) >= preparation.sfreq / preparation.hops[:, None, None] / 2
        settings = {**options, "duration": self.duration, "random_state": self.random_state}
        self.tuning_ = RippleTuning(
            rates, scales, np.where(aliased, np.nan, amplitudes), preparation.layers, settings
        )
        return self.tuning_.to_frame()


def _amplitude(
    preparation: Preparation, rate: float, scale: float, duration: float, options: dict[str, Any]
) -> Floats:
    """Return the amplitude with which each unit follows one ripple."""
    seconds = preparation.warmup / preparation.sfreq + math.ceil(abs(rate) * duration - 1e-9) / abs(
        rate
    )
    # A response turns over with the ripple. The model's own rhythm does not, so it cancels.
    signs = [1] if preparation.only_follows_sound else [1, -1]
    component, mean = np.zeros((2, len(preparation.layers))), np.zeros(len(preparation.layers))
    for sign in signs:
        sound = stimuli.ripple(rate, scale, seconds, phase=np.arccos(sign), **options)
        means, own = preparation.weighted_means(
            [sound.astype(np.float32)], preparation.warmup, partial(phase_basis, rate)
        )
        component += sign * (means[1:] - means[0] * own[1:]) / len(signs)
        mean += means[0] / len(signs)
    amplitude = 2 * np.hypot(*component)
    return amplitude * (amplitude > ROUNDING * mean)


def _without_ripple(
    preparation: Preparation, rates: Floats, duration: float, options: dict[str, Any]
) -> Any:
    """Return each unit's complex amplitudes under the bare carrier, shape (n_rates, n_units)."""
    sound = stimuli.ripple(
        0, 0, preparation.warmup / preparation.sfreq + duration, depth=0, **options
    )
    return 2 * preparation.spectrum([sound.astype(np.float32)], preparation.warmup, rates)
