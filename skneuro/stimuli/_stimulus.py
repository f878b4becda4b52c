"""A sound together with its timing."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from skneuro._results import Storable
from skneuro._types import Sound
from skneuro._validation import check_number, check_positive, check_sound, check_sound_length
from skneuro.stimuli._levels import db_to_amplitude
from skneuro.stimuli._waveforms import tone


@dataclass(frozen=True, eq=False, repr=False)
class Stimulus(Storable):
    """One trial's sound, and when its tones play.

    Parameters
    ----------
    waveform : array of shape (n_times,)
        The samples; full scale is 1.
    sfreq : float
        Sampling rate in Hz.
    tmin : float, default=0.0
        Time of the first sample, in seconds.
    intervals : sequence of (onset, offset), default=()
        The tones, in seconds and in order.

    Examples
    --------
    >>> beep = Stimulus.from_tones([(0, 0.1, 1000, 70)], sfreq=8000, tmin=-0.1, tmax=0.5)
    >>> beep.intervals
    ((0, 0.1),)
    """

    waveform: Sound
    sfreq: float
    tmin: float = 0.0
    intervals: Sequence[tuple[float, float]] = ()

    def __post_init__(self) -> None:
        check_positive("sfreq", self.sfreq)
        object.__setattr__(self, "waveform", check_sound(self.waveform, "waveform"))
        object.__setattr__(self, "intervals", tuple((on, off) for on, off in self.intervals))
        _check_intervals(self.intervals, check_number("tmin", self.tmin), self.tmax)

    @property
    def tmax(self) -> float:
        """The time at which the waveform ends, in seconds."""
        return self.tmin + len(self.waveform) / self.sfreq

    @classmethod
    def from_tones(
        cls,
        tones: Sequence[tuple[float, float, float, float]],
        *,
        sfreq: float,
        tmin: float,
        tmax: float,
        ramp: float = 0.0,
    ) -> Self:
        """Place pure tones in silence.

        Parameters
        ----------
        tones : sequence of (onset, duration, frequency, level)
            In seconds, Hz and dB SPL, where 80 dB is a peak amplitude of 1.
        sfreq : float
            Sampling rate in Hz.
        tmin, tmax : float
            The epoch, in seconds.
        ramp : float, default=0.0
            As in `tone`.

        Returns
        -------
        stimulus : Stimulus
        """
        intervals = [(onset, onset + duration) for onset, duration, _, _ in tones]
        _check_intervals(intervals, tmin, tmax)
        n_times = check_sound_length(
            tmax - tmin, check_positive("sfreq", sfreq), bytes_per_sample=5
        )
        waveform = np.zeros(n_times, np.float32)
        for onset, duration, frequency, level in tones:
            amplitude = db_to_amplitude(level)
            burst = tone(frequency, duration, sfreq=sfreq, amplitude=amplitude, ramp=ramp)
            place = waveform[round((onset - tmin) * sfreq) :][: len(burst)]
            place += burst[: len(place)]
        return cls(waveform, sfreq, tmin, intervals)

    def __repr__(self) -> str:
        tones = ", ".join(f"{onset:g} to {offset:g}" for onset, offset in self.intervals)
        return f"<Stimulus | {self.tmin:g} to {self.tmax:g} s at {self.sfreq:g} Hz; tones: {tones}>"


def _check_intervals(intervals: Sequence[tuple[float, float]], tmin: float, tmax: float) -> None:
    if not (np.diff([tmin, *np.ravel(intervals), tmax]) > -1e-9).all():
        raise ValueError(
            f"The tones must be in order, without overlap, from {tmin:g} to {tmax:g} s; got "
            f"{list(intervals)}."
        )
