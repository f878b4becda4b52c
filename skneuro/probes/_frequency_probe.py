"""Measure each unit's tuning to acoustic frequency."""

import math
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from skneuro._validation import check_below_nyquist, check_choice, check_positive
from skneuro.probes._base import BaseProbe
from skneuro.probes._frequency_tuning import COLUMNS, FrequencyTuning
from skneuro.probes._limits import check_experiment
from skneuro.probes._modulation_tuning import check_rates
from skneuro.probes._subject import Subject
from skneuro.stimuli import tone

# name: (frequencies, amplitudes)
_GRIDS = {"quick": (32, 10), "paper": (256, 256)}


class FrequencyProbe(BaseProbe):
    """Play pure tones of many frequencies and amplitudes, and measure each unit's mean activity.

    Parameters
    ----------
    model : as in `ModulationProbe`
    protocol : {"quick", "paper"}, default="quick"
        32 frequencies by 10 amplitudes, or 256 by 256.
    frequencies : array or None, default=None
        In Hz, rising. None means the protocol's, log-spaced from 100 to 5000 Hz.
    levels : array or None, default=None
        Peak amplitudes as multiples of `rms`, rising. None means the protocol's, log-spaced from
        1/512 to 1.
    duration : float, default=0.02
        The least time analysed, in seconds and whole cycles, once the response is steady.
    layers, select, sfreq, rms, n_jobs, device, verbose
        As in `ModulationProbe`.

    Attributes
    ----------
    tuning_ : FrequencyTuning
    model_ : the model that was measured
    units_ : DataFrame
        ``tuning_.to_frame()``.
    """

    _columns = COLUMNS

    def __init__(
        self,
        model: Any,
        protocol: str = "quick",
        frequencies: ArrayLike | None = None,
        levels: ArrayLike | None = None,
        *,
        duration: float = 0.02,
        layers: Any = None,
        select: Any = None,
        sfreq: float | None = None,
        rms: float | None = None,
        n_jobs: int | None = None,
        device: Any = "auto",
        verbose: int = 0,
    ) -> None:
        super().__init__(model, layers, select, sfreq, rms, n_jobs, device)
        self.protocol = protocol
        self.frequencies = frequencies
        self.levels = levels
        self.duration = duration
        self.verbose = verbose

    def below_nyquist(self, sfreq: float) -> Self:
        """Drop the frequencies that a model at `sfreq` cannot hear."""
        frequencies = self._grid()[0]
        return self.set_params(frequencies=frequencies[frequencies < sfreq / 2])

    def _grid(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        n_frequencies, n_levels = _GRIDS[check_choice("protocol", self.protocol, _GRIDS)]
        frequencies = (
            np.geomspace(100, 5000, n_frequencies) if self.frequencies is None else self.frequencies
        )
        levels = np.geomspace(1 / 512, 1, n_levels) if self.levels is None else self.levels
        return check_rates(frequencies, "frequencies"), check_rates(levels, "levels")

    def _check_params(self, sfreq: float | None) -> None:
        frequencies, levels = self._grid()
        longest = max(check_positive("duration", self.duration), 1 / frequencies[0])
        check_experiment(
            len(frequencies) * len(levels), longest, "duration, frequencies and levels"
        )
        if sfreq is not None:
            check_below_nyquist("frequencies", frequencies, sfreq)

    def _measure(self, subject: Subject) -> pd.DataFrame:
        frequencies, levels = self._grid()
        amplitudes = levels * subject.stimulus_rms()
        tones = [(frequencies[0], 0.0), *((f, a) for a in amplitudes for f in frequencies)]
        trials = [
            (_mean_activity, (frequency, amplitude, self.duration))
            for frequency, amplitude in tones
        ]
        activity = np.empty((len(subject.layers), len(tones)))
        for index, result in enumerate(self._run_trials(subject, trials, self.verbose)):
            activity[:, index] = result
        self.tuning_ = FrequencyTuning(
            frequencies,
            amplitudes,
            activity[:, 1:].reshape(-1, len(amplitudes), len(frequencies)),
            activity[:, 0],
            subject.layers,
            subject.activity_scale(activity),
            {
                "protocol": self.protocol,
                "duration": self.duration,
                "sfreq": subject.sfreq,
                "rms": subject.rms,
            },
        )
        return self.tuning_.to_frame()


def _mean_activity(
    subject: Subject, frequency: float, amplitude: float, duration: float
) -> NDArray[np.float64]:
    duration = max(duration, 2 * subject.hops.max() / subject.sfreq)  # at least two frames
    n_steady = round(math.ceil(frequency * duration) / frequency * subject.sfreq)
    seconds = (subject.warmup + n_steady) / subject.sfreq
    sound = tone(frequency, seconds, sfreq=subject.sfreq, amplitude=amplitude).astype(np.float32)
    return subject.weighted_means([sound], subject.warmup)[0][0]
