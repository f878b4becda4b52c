"""Measure each unit's tuning to acoustic frequency."""

import math
from dataclasses import replace
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from skneuro._types import Device, Floats, Layers, RandomState
from skneuro._validation import check_below_nyquist, check_choice, check_positive
from skneuro.probes._base import BaseProbe, Selection
from skneuro.probes._frequency._tuning import COLUMNS, CRITERION, FrequencyTuning
from skneuro.probes._limits import check_experiment
from skneuro.probes._modulation._tuning import check_rates
from skneuro.probes._recording._foreign_model import Model
from skneuro.probes._recording._noise import noise_limit
from skneuro.probes._recording._preparation import Preparation
from skneuro.stimuli import tone

# name: (frequencies, amplitudes)
_GRIDS = {"quick": (32, 10), "paper": (256, 256)}
_QUIETEST_LEVEL = 2.0**-24  # 144 dB below the model's usual level


class FrequencyProbe(BaseProbe):
    """Play pure tones of many frequencies and amplitudes, and measure each unit's mean activity.

    Parameters
    ----------
    model : estimator, torch.nn.Module, function or ForeignModel
        The model to measure; see `ModulationProbe`.
    protocol : {"quick", "paper"}, default="quick"
        32 frequencies by at least 10 amplitudes, or 256 by 256.
    frequencies : array or None, default=None
        In Hz, rising. None means the protocol's, log-spaced from 100 to 5000 Hz.
    levels : array or None, default=None
        Peak amplitudes as multiples of `rms`, rising. None means the protocol's, log-spaced from
        1/512 to 1. "quick" then halves the level until no unit responds, so as to find every
        threshold.
    duration : float, default=0.02
        The least time analysed, in seconds and whole cycles, once the response is steady.
    layers, select, sfreq, rms, random_state, n_jobs, device, verbose
        As in `ModulationProbe`.

    Attributes
    ----------
    tuning_ : FrequencyTuning
        What was measured, with its tables and plots.
    model_ : estimator, module or function
        The model that was measured, after any training.
    units_ : DataFrame
        ``tuning_.to_frame()``.

    References
    ----------
    - Koumura, Terashima and Furukawa (2019). J Neurosci 39:5517.

    Examples
    --------
    >>> from skneuro.models import load_pretrained
    >>> net = load_pretrained("esc10-small")
    >>> probe = FrequencyProbe(net, frequencies=[500, 2000], levels=[0.1, 1]).fit()
    >>> probe.tuning_.responses.shape  # units, amplitudes, frequencies
    (320, 2, 2)
    """

    _columns = COLUMNS

    def __init__(
        self,
        model: Model,
        protocol: str = "quick",
        frequencies: ArrayLike | None = None,
        levels: ArrayLike | None = None,
        *,
        duration: float = 0.02,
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
        self.protocol = protocol
        self.frequencies = frequencies
        self.levels = levels
        self.duration = duration
        self.verbose = verbose

    def below_nyquist(self, sfreq: float) -> Self:
        """Drop the frequencies that a model at `sfreq` cannot hear.

        Parameters
        ----------
        sfreq : float
            The model's rate in Hz.
        """
        frequencies = self._grid()[0]
        return self.set_params(frequencies=frequencies[frequencies < sfreq / 2])

    def _grid(self) -> tuple[Floats, Floats]:
        n_frequencies, n_levels = _GRIDS[check_choice("protocol", self.protocol, _GRIDS)]
        frequencies = (
            np.geomspace(100, 5000, n_frequencies) if self.frequencies is None else self.frequencies
        )
        levels = np.geomspace(1 / 512, 1, n_levels) if self.levels is None else self.levels
        return check_rates(frequencies, "frequencies"), check_rates(levels, "levels")

    def check_params(self, sfreq: float | None) -> None:
        frequencies, levels = self._grid()
        longest = max(check_positive("duration", self.duration), 1 / frequencies[0])
        check_experiment(
            len(frequencies) * len(levels), longest, "duration, frequencies and levels"
        )
        if sfreq is not None:
            check_below_nyquist("frequencies", frequencies, sfreq)

    def measure(self, preparation: Preparation) -> pd.DataFrame:
        frequencies, levels = self._grid()
        amplitudes = levels * preparation.stimulus_rms()
        # Tones last whole cycles. Over each length, a model's own rhythm has another mean.
        silent_tones = frequencies[:1] if preparation.only_follows_sound else frequencies
        silences = self._play(preparation, silent_tones, np.zeros(1), stage=0)
        silence = silences[:, 0, 0]

        def play(amplitudes: Floats, stage: int) -> Floats:
            activity = self._play(preparation, frequencies, amplitudes, stage)
            return np.maximum(activity - (silences - silence[:, None, None]), 0)

        responses, noise = play(amplitudes, stage=1), None
        if preparation.is_noisy:
            repeats = self._repeat(preparation, _mean_activity, frequencies[-1], 0.0, self.duration)
            # A response is the difference of two trials.
            noise = math.sqrt(2) * noise_limit(repeats - repeats.mean(axis=0), responses.size)
        tuning = FrequencyTuning(
            frequencies,
            amplitudes,
            responses,
            silence,
            preparation.layers,
            preparation.activity_scale(
                np.column_stack([silence, responses.reshape(len(silence), -1)])
            ),
            {
                "protocol": self.protocol,
                "duration": self.duration,
                "sfreq": preparation.sfreq,
                "rms": preparation.rms,
            },
            noise,
        )
        goes_lower = self.levels is None and self.protocol == "quick"
        while (
            goes_lower
            and tuning.amplitudes[0] > 1.5 * _QUIETEST_LEVEL * preparation.rms
            and (tuning.thresholds(CRITERION) == tuning.amplitudes[0]).any()
        ):
            lower = tuning.amplitudes[:1] / 2
            tuning = replace(
                tuning,
                amplitudes=np.concatenate([lower, tuning.amplitudes]),
                responses=np.hstack([play(lower, len(tuning.amplitudes)), tuning.responses]),
            )
        self.tuning_ = tuning
        return tuning.to_frame()

    def _play(
        self, preparation: Preparation, frequencies: Floats, amplitudes: Floats, stage: int
    ) -> Floats:
        """Average each unit under each tone: shape (n_units, n_amplitudes, n_frequencies)."""
        trials = [(_mean_activity, (f, a, self.duration)) for a in amplitudes for f in frequencies]
        activity = np.empty((len(preparation.layers), len(trials)))
        verbose = self.verbose if len(amplitudes) > 1 else 0
        for index, result in enumerate(self.run_trials(preparation, trials, verbose, stage)):
            activity[:, index] = result
        return activity.reshape(-1, len(amplitudes), len(frequencies))


def _mean_activity(
    preparation: Preparation, frequency: float, amplitude: float, duration: float
) -> Floats:
    # A noisy model is averaged for longer, so that its means are roughly Gaussian.
    n_frames, least = (25, 0.25) if preparation.is_noisy else (2, 0)
    duration = max(duration, least, n_frames * preparation.hops.max() / preparation.sfreq)
    n_steady = round(math.ceil(frequency * duration) / frequency * preparation.sfreq)
    seconds = (preparation.warmup + n_steady) / preparation.sfreq
    sound = tone(frequency, seconds, sfreq=preparation.sfreq, amplitude=amplitude).astype(
        np.float32
    )
    return preparation.weighted_means([sound], preparation.warmup)[0][0]
