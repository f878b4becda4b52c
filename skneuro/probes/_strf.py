"""Measure spectrotemporal receptive fields, and how they change with the sound."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import stdtrit

from skneuro import stimuli, viz
from skneuro._types import (
    Axes,
    Device,
    Figure,
    Floats,
    LayerName,
    Layers,
    RandomState,
    Sound,
    SoundsLike,
)
from skneuro._validation import check_count, check_positive, check_sounds
from skneuro.encoders import GammatoneCochleagram, ear_bandwidth
from skneuro.metrics import correlate
from skneuro.models import TRFRegressor
from skneuro.probes._base import BaseProbe, Selection
from skneuro.probes._limits import check_experiment
from skneuro.probes._recording._foreign_model import Model
from skneuro.probes._recording._noise import ALPHA
from skneuro.probes._recording._preparation import Preparation
from skneuro.probes._unit_index import UnitIndex

_COLUMNS = ("layer", "unit", "best_frequency", "latency", "linear_r", "reliability", "similarity")
_CONTRASTS = {"high contrast": 10.0, "low contrast": 3.0}  # dB; the SD of the chords' levels
_N_PIECES = 20  # per kind of sound
_FRAME_RATE = 200  # Hz
_N_PLOTTED = 6


@dataclass(frozen=True, eq=False, repr=False)
class STRFTuning(UnitIndex):
    """Each unit's linear receptive field, under each kind of sound.

    Attributes
    ----------
    kinds : list of str
        The names of the kinds of sound.
    frequencies : array of shape (n_frequencies,)
        In Hz.
    lags : array of shape (n_lags,)
        In seconds.
    halves : array of shape (n_kinds, 2, n_units, n_frequencies, n_lags)
        Two independent estimates, each from half of the sounds.
    linear_r : array of shape (n_kinds, n_units)
        How well one half's field predicts the response to the other half, as a correlation. NaN
        where that is no better than chance.
    layers : array of shape (n_units,)
        Each unit's layer.
    settings : mapping
        What made the result, as plain values.
    """

    kinds: list[str]
    frequencies: Floats
    lags: Floats
    halves: NDArray[np.float32]
    linear_r: Floats
    layers: NDArray[Any]
    settings: Mapping[str, Any]

    @property
    def fields(self) -> NDArray[np.float32]:
        """The receptive fields, of shape (n_kinds, n_units, n_frequencies, n_lags)."""
        return self.halves.mean(axis=1)

    def to_frame(self) -> pd.DataFrame:
        """Tabulate the fields. All values are NaN for a unit that has none.

        "best_frequency" and "latency" are those of the largest weight under the first kind of
        sound, and "linear_r" is the prediction there. Latency counts from the sound, so it includes
        the lag of the cochleagram's filter. "similarity" correlates fields of different kinds. Its
        ceiling is "reliability", the same for two fields of one kind: a field changes with the
        sound as far as its similarity falls short of that.
        """
        first = np.abs(self.fields[0])
        peaks = first.reshape(len(first), -1).argmax(axis=1)
        row, column = np.unravel_index(peaks, first.shape[1:])
        flat = self.halves.reshape(*self.halves.shape[:3], -1)
        across = [correlate(a, b[::-1]).mean(axis=0) for a, b in combinations(flat, 2)]
        measures = (
            self.frequencies[row],
            self.lags[column] + _filter_lag(self.frequencies[row]),
            self.linear_r[0],
            correlate(flat[:, 0], flat[:, 1]).mean(axis=0),
            np.mean(across, axis=0) if across else np.nan,
        )
        masked = [np.where(np.isnan(self.linear_r[0]), np.nan, values) for values in measures]
        return pd.DataFrame(dict(zip(_COLUMNS, (self.layers, self.units, *masked), strict=True)))

    def plot(
        self,
        ax: Axes | None = None,
        *,
        units: Sequence[tuple[LayerName, int]] | None = None,
        **style: Any,
    ) -> Figure:
        """Draw some units' fields, a row for each unit and a column for each kind of sound.

        Parameters
        ----------
        ax : Axes or None, default=None
            Where to draw. None makes a new figure.
        units : sequence of (layer, unit) or None, default=None
            None means six, evenly spaced.
        **style
            ``cmap``, ``vmin`` and ``vmax``.
        """
        rows: Any = np.unique(np.linspace(0, len(self.layers) - 1, _N_PLOTTED).astype(int))
        rows = rows if units is None else [self.row(*unit) for unit in units]
        fields = {
            f"Layer {self.layers[row]}, unit {self.units[row]}: {kind}": own[row]
            for row in rows
            for kind, own in zip(self.kinds, self.fields, strict=True)
        }
        options = {"n_columns": len(self.kinds), "ax": ax, **style}
        return viz.plot_receptive_fields(fields, self.lags, self.frequencies, **options)

    def __repr__(self) -> str:
        n_fields = np.sum(~np.isnan(self.linear_r[0]))
        return f"<STRFTuning | {n_fields} of {len(self.layers)} units have a receptive field>"


class STRFProbe(BaseProbe):
    """Regress each unit's activation on the recent cochleagram, as one would a neuron's.

    Parameters
    ----------
    model : estimator, torch.nn.Module, function or ForeignModel
        The model to measure; see `ModulationProbe`.
    sounds : mapping of str to a list of sounds, or None, default=None
        The kinds of sound to compare, each with at least 6 sounds at the model's rate. None means
        random chords of high and of low contrast.
    duration : float, default=40.0
        Seconds of each kind of chords.
    tmax : float, default=0.15
        The longest delay, in seconds.
    n_filters : int, default=24
        The cochleagram's bands, from 50 Hz to 0.45 times the rate.
    layers, select, sfreq, rms, random_state, n_jobs, device, verbose
        As in `ModulationProbe`.

    Attributes
    ----------
    tuning_ : STRFTuning
        What was measured, with its tables and plots.

    References
    ----------
    - Theunissen, Sen and Doupe (2000). J Neurosci 20:2315.
    - Rabinowitz, Willmore, Schnupp and King (2011). Neuron 70:1178.

    Examples
    --------
    >>> import numpy as np
    >>> def late(sounds):  # a unit that follows the sound's fast changes, 20 ms late
    ...     return np.roll(np.abs(np.diff(sounds, 2, prepend=[[0, 0]])), 80, axis=1)
    >>> probe = STRFProbe(late, duration=10, tmax=0.04, n_filters=12, sfreq=4000, rms=0.1).fit()
    >>> probe.units_["latency"].round(2).tolist()
    [0.02]
    """

    _columns = _COLUMNS

    def __init__(
        self,
        model: Model,
        sounds: Mapping[str, SoundsLike] | None = None,
        *,
        duration: float = 40.0,
        tmax: float = 0.15,
        n_filters: int = 24,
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
        self.sounds = sounds
        self.duration = duration
        self.tmax = tmax
        self.n_filters = n_filters
        self.verbose = verbose

    def check_params(self, sfreq: float | None) -> None:
        check_positive("tmax", self.tmax)
        check_count("n_filters", self.n_filters, maximum=200)
        seconds = check_positive("duration", self.duration) / _N_PIECES
        check_experiment(len(_CONTRASTS) * _N_PIECES, seconds, "duration")
        if self.sounds is None:
            return
        if (
            not isinstance(self.sounds, Mapping)
            or min(map(len, self.sounds.values()), default=0) < 6
        ):
            raise ValueError("sounds must map each kind's name to a list of at least 6 sounds.")

    def measure(self, preparation: Preparation) -> pd.DataFrame:
        # Steps that hold whole frames of the slowest layer.
        slowest = preparation.hops.max()
        hop = slowest * max(1, round(preparation.sfreq / _FRAME_RATE / slowest))
        encoder = GammatoneCochleagram(
            preparation.sfreq,
            n_filters=self.n_filters,
            fmin=min(50, preparation.sfreq / 10),
            out_sfreq=preparation.sfreq / hop,
            scale="power",
        ).fit()
        linear = TRFRegressor(encoder.out_sfreq, 0, self.tmax)
        kinds = self._kinds(preparation)
        halves, scores = [], []
        for stage, sounds in enumerate(kinds.values()):
            trials = [(_steps, (sound, hop)) for sound in sounds]
            y = list(self.run_trials(preparation, trials, self.verbose, stage=stage))
            X = [x[:, : one.shape[1]] for x, one in zip(encoder.transform(sounds), y, strict=True)]
            both, r = _fit_halves(linear, X, y, round(self.tmax * encoder.out_sfreq))
            halves.append(both)
            scores.append(r)
        self.tuning_ = STRFTuning(
            list(map(str, kinds)),
            encoder.frequencies_,
            linear.lags_,
            np.array(halves, dtype=np.float32),
            np.array(scores),
            preparation.layers,
            {"duration": self.duration, "rms": preparation.rms, "random_state": self.random_state},
        )
        return self.tuning_.to_frame()

    def _kinds(self, preparation: Preparation) -> dict[str, list[Sound]]:
        if self.sounds is not None:
            return {name: check_sounds(own, preparation.sfreq) for name, own in self.sounds.items()}
        rng = np.random.default_rng(self.seed_)
        options: dict[str, Any] = {"sfreq": preparation.sfreq, "rms": preparation.stimulus_rms()}
        return {
            name: [
                stimuli.random_chords(
                    self.duration / _N_PIECES, contrast, random_state=rng, **options
                ).astype(np.float32)
                for _ in range(_N_PIECES)
            ]
            for name, contrast in _CONTRASTS.items()
        }


def _filter_lag(frequencies: Floats) -> Floats:
    """Return the peak of a fourth-order gammatone's envelope in seconds: 3 / (2 pi b ERB)."""
    return 3 / (2 * np.pi * 1.019 * ear_bandwidth(frequencies))


def _steps(preparation: Preparation, sound: Sound, hop: float) -> Floats:
    """Average each unit's activation in the encoder's steps: (n_units, n_steps)."""
    edges = (np.arange(max(1, int(len(sound) / hop)) + 1) - 0.5) * hop
    means = pd.DataFrame(preparation.window_means(sound, edges, as_rates=False).T)
    return means.bfill().ffill().to_numpy().T  # a model may need some sound for its first frame


def _fit_halves(
    linear: TRFRegressor, X: list[Any], y: list[Floats], n_lags: int
) -> tuple[list[Floats], Floats]:
    """Fit the even and the odd sounds, and test each fit on the others."""
    # Onsets are left out, since a model's own start-up lies there too. Before what is left lies
    # more sound, so the features are centred to make the padding their mean.
    onset = min(n_lags, min(x.shape[1] for x in X) // 4)
    mean = np.hstack(X).mean(axis=1, keepdims=True)
    X, y = [x[:, onset:] - mean for x in X], [one[:, onset:] for one in y]
    fields, matched, mismatched = [], [], []
    for first in (0, 1):
        fields.append(linear.fit(X[first::2], y[first::2]).coef_)
        responses = y[1 - first :: 2]
        for index, guess in enumerate(linear.predict(X[1 - first :: 2])):
            other = responses[index - 1]  # whatever all sounds share is no receptive field
            n_shared = min(guess.shape[1], other.shape[1])
            matched.append(correlate(guess, responses[index]))
            mismatched.append(correlate(guess[:, :n_shared], other[:, :n_shared]))
    gains = np.nan_to_num(matched) - np.nan_to_num(mismatched)
    n, n_units = gains.shape
    # The two directions test nearly the same thing, so only half of the sounds count.
    margin = -stdtrit(n - 1, ALPHA / n_units) * gains.std(axis=0, ddof=1) / np.sqrt(n / 2)
    return fields, np.where(
        gains.mean(axis=0) > margin, np.nan_to_num(matched).mean(axis=0), np.nan
    )
