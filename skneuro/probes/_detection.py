"""Measure each layer's behavioural threshold for amplitude modulation."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import least_squares
from scipy.special import expit, logit, ndtri
from sklearn import config_context
from sklearn.linear_model import RidgeCV

from skneuro import stimuli, viz
from skneuro._results import Result
from skneuro._types import Axes, Device, Figure, Floats, Layers, RandomState
from skneuro._validation import check_below_nyquist, check_count, check_positive
from skneuro.probes._base import BaseProbe, Selection
from skneuro.probes._limits import check_experiment
from skneuro.probes._modulation._tuning import check_rates
from skneuro.probes._recording._foreign_model import Model
from skneuro.probes._recording._noise import ALPHA
from skneuro.probes._recording._preparation import Preparation

_CORRECT = 0.707  # where a two-down, one-up staircase settles
_PENALTIES = np.geomspace(0.1, 1e4, 6)
_N_FOLDS = 4


@dataclass(frozen=True, eq=False, repr=False)
class DetectionTuning(Result):
    """Psychometric functions of an observer who listens to one layer.

    Attributes
    ----------
    rates : array of shape (n_rates,)
        In Hz.
    depths : array of shape (n_depths,)
        In dB, ``20 log10(m)``.
    correct : array of shape (n_layers, n_rates, n_depths)
        The share of trials in which the modulated interval is picked.
    layers : array of shape (n_layers,)
        The layers that were listened to.
    settings : mapping
        What made the result, as plain values.
    """

    rates: Floats
    depths: Floats
    correct: Floats
    layers: NDArray[Any]
    settings: Mapping[str, Any]

    @cached_property
    def thresholds(self) -> pd.DataFrame:
        """The depth in dB at 70.7% correct, layers by rates; NaN outside the depths played."""
        is_within = (self._crossings >= self.depths[0]) & (self._crossings <= self.depths[-1])
        return self._crossings.where(is_within)

    @cached_property
    def _crossings(self) -> pd.DataFrame:
        """Where each fitted curve passes 70.7%; infinite if the observer may only be guessing."""
        chance = 1 / self.settings["n_intervals"]
        guessing_sd = np.sqrt(chance * (1 - chance) / self.settings["n_trials"])
        beyond_luck = chance - ndtri(ALPHA / self.correct.size) * guessing_sd
        hears = self.correct.max(axis=2) >= np.clip(beyond_luck, _CORRECT, 1)
        depths = np.full(hears.shape, np.inf)
        depths[hears] = [_threshold(curve, self.depths, chance) for curve in self.correct[hears]]
        return pd.DataFrame(
            depths, pd.Index(self.layers, name="layer"), pd.Index(self.rates, name="rate")
        )

    def to_frame(self) -> pd.DataFrame:
        """Tabulate the thresholds, one row per layer and rate.

        "range" says whether a threshold lies "below", "within" or "above" the depths played.
        """
        depths = self._crossings.stack()
        outside = [depths < self.depths[0], depths > self.depths[-1]]
        ranges = np.select(outside, ["below", "above"], "within")
        return pd.DataFrame({"threshold": self.thresholds.stack(), "range": ranges}).reset_index()

    def plot(self, ax: Axes | None = None, **style: Any) -> Figure:
        """Draw each layer's threshold against the rate. People reach about -25 dB below 50 Hz.

        Parameters
        ----------
        ax : Axes or None, default=None
            Where to draw. None makes a new figure.
        **style
            Colours for the plot: ``color`` for lines and bars; ``cmap``, ``vmin`` and ``vmax`` for
            images.
        """
        table = self.thresholds.T.rename(index="{:g}".format).rename_axis(
            index="rate (Hz)", columns="Layer"
        )
        return viz.plot_lines(table, "Threshold depth (dB)", ordered=True, ax=ax, **style)

    def __repr__(self) -> str:
        lowest = self.thresholds.min().min()
        return f"<DetectionTuning | {len(self.layers)} layers; lowest threshold {lowest:.1f} dB>"


class DetectionProbe(BaseProbe):
    """Find the modulation depth at which a linear observer of each layer can hear it.

    The observer is a cross-validated ridge classifier on the units' time-averaged rates. It picks
    the modulated one of several intervals of noise, all of equal RMS.

    Parameters
    ----------
    model : estimator, torch.nn.Module, function or ForeignModel
        The model to measure; see `ModulationProbe`.
    rates : array, default=(4, 16, 64, 256)
        In Hz, rising. A time average is not limited by a layer's frame rate.
    depths : array, default=(-30, -24, -18, -12, -6, 0)
        In dB, rising, up to 0.
    n_intervals : int, default=2
        The noises in a trial, of which one is modulated.
    n_trials : int, default=32
        Fresh noises per rate and depth.
    duration : float, default=0.5
        Seconds analysed, after the warm-up.
    layers, select, sfreq, rms, random_state, n_jobs, device, verbose
        As in `ModulationProbe`. For `select`, a unit's "threshold" is its layer's lowest.

    Attributes
    ----------
    tuning_ : DetectionTuning
        What was measured, with its tables and plots.

    Examples
    --------
    >>> import numpy as np
    >>> probe = DetectionProbe(np.abs, rates=[8], sfreq=8000, rms=0.1).fit()
    >>> probe.tuning_.to_frame()["range"].tolist()
    ['within']
    """

    _columns = ("layer", "unit", "threshold")

    def __init__(
        self,
        model: Model,
        rates: ArrayLike = (4, 16, 64, 256),
        depths: ArrayLike = (-30, -24, -18, -12, -6, 0),
        *,
        n_intervals: int = 2,
        n_trials: int = 32,
        duration: float = 0.5,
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
        self.depths = depths
        self.n_intervals = n_intervals
        self.n_trials = n_trials
        self.duration = duration
        self.verbose = verbose

    def check_params(self, sfreq: float | None) -> None:
        depths = np.array(self.depths, dtype=float)
        if depths.ndim != 1 or len(depths) < 2 or not (np.diff(depths) > 0).all() or depths[-1] > 0:
            raise ValueError(
                f"depths must be at least 2 rising values in dB, up to 0; got {depths}."
            )
        check_count("n_intervals", self.n_intervals, minimum=2, maximum=100)
        n_trials = check_count("n_trials", self.n_trials, minimum=2 * _N_FOLDS, maximum=10_000)
        rates, duration = check_rates(self.rates), check_positive("duration", self.duration)
        n_stimuli = n_trials * (len(rates) * len(depths) + 1)
        check_experiment(n_stimuli, duration, "duration, n_trials, rates and depths")
        check_below_nyquist("rates", rates, sfreq or np.inf)

    def measure(self, preparation: Preparation) -> pd.DataFrame:
        rates, depths = check_rates(self.rates), np.array(self.depths, dtype=float)
        cells = [(rates[0], 0.0), *((rate, 10 ** (db / 20)) for rate in rates for db in depths)]
        trials = [
            (_listen, (*cell, self.n_trials, self.duration, [self.seed_, i]))
            for i, cell in enumerate(cells)
        ]
        results = iter(self.run_trials(preparation, trials, self.verbose))
        standards, layers = next(results), np.array(list(preparation.labels.values()))
        masks = [preparation.layers == layer for layer in layers]
        correct = [
            [_share_correct(targets[:, m], standards[:, m], self.n_intervals) for m in masks]
            for targets in results
        ]
        self.tuning_ = DetectionTuning(
            rates,
            depths,
            np.transpose(correct).reshape(len(layers), len(rates), len(depths)),
            layers,
            {
                key: getattr(self, key)
                for key in ("n_intervals", "n_trials", "duration", "random_state")
            },
        )
        lowest = preparation.per_unit(self.tuning_.thresholds.min(axis=1))
        return pd.DataFrame(
            {"layer": preparation.layers, "unit": preparation.units, "threshold": lowest}
        )


def _listen(
    preparation: Preparation,
    rate: float,
    depth: float,
    n_trials: int,
    duration: float,
    seed: list[int],
) -> Floats:
    """Return the units' mean rates, shape (n_trials, n_units)."""
    rng, rows = np.random.default_rng(seed), []
    times = np.arange(preparation.warmup + round(duration * preparation.sfreq)) / preparation.sfreq
    for _ in range(n_trials):
        # With a random phase and the RMS set over the analysed part, level is no cue.
        sound = stimuli.am_envelope(
            rate, times + rng.random() / rate, depth=depth
        ) * rng.standard_normal(len(times))
        sound *= preparation.stimulus_rms() / stimuli.rms(sound[preparation.warmup :])
        rows.append(
            preparation.weighted_means([sound.astype(np.float32)], preparation.warmup)[0][0]
        )
    return np.array(rows)


def _share_correct(targets: Floats, standards: Floats, n_intervals: int) -> float:
    """Average over every way to pair a held-out target with held-out standards."""
    X, y = np.vstack([targets, standards]), np.repeat([1.0, -1.0], len(targets))
    folds, shares = np.tile(np.arange(len(targets)) % _N_FOLDS, 2), []
    for test in folds == np.arange(_N_FOLDS)[:, None]:
        mean, spread = X[~test].mean(axis=0), X[~test].std(axis=0)
        Z = (X - mean) / np.where(spread > 1e-6 * np.abs(mean), spread, np.inf)  # else rounding
        with config_context(assume_finite=True, skip_parameter_validation=True):
            scores = Z[test] @ RidgeCV(_PENALTIES).fit(Z[~test], y[~test]).coef_
        target, standard = scores[y[test] > 0, None], scores[y[test] < 0]
        below, up_to = (target > standard).mean(axis=1), (target >= standard).mean(axis=1)
        # The chance of beating n - 1 standards, with ties broken at random.
        wins = [below**k * up_to ** (n_intervals - 1 - k) for k in range(n_intervals)]
        shares.append(np.mean(wins))
    return float(np.mean(shares))


def _threshold(correct: Floats, depths: Floats, chance: float) -> float:
    """Fit a logistic curve that rises from chance to 1."""
    start = [depths[np.argmax(correct >= _CORRECT)], 2.0]
    middle, width = least_squares(
        lambda p: chance + (1 - chance) * expit((depths - p[0]) / p[1]) - correct,
        start,
        bounds=([-np.inf, 0.5], [np.inf, 50]),
    ).x
    return middle + width * logit((_CORRECT - chance) / (1 - chance))
