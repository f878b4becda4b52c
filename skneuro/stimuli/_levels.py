"""Measure and set the level of a sound."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.ndimage import uniform_filter1d

from skneuro._types import Floats, Mask
from skneuro._validation import check_number, check_positive, check_sound

_SILENCE_WINDOW = 0.05  # s


def rms(sounds: ArrayLike) -> Any:
    """Root mean square over the last axis.

    Parameters
    ----------
    sounds : array of shape (..., n_times)
        Waveforms, with time on the last axis.

    Returns
    -------
    rms : float or array of shape (...)

    Examples
    --------
    >>> float(rms([3, -3, 3, -3]))
    3.0
    """
    return np.sqrt(np.mean(np.square(sounds, dtype=np.float64), axis=-1))


def mean_rms(sounds: Iterable[ArrayLike]) -> float:
    """Mean of the sounds' RMS values: the level at which probes play their stimuli.

    Parameters
    ----------
    sounds : iterable of arrays of shape (n_times,)
        Waveforms, with time on the last axis.

    Returns
    -------
    rms : float

    Examples
    --------
    >>> mean_rms([[1, -1], [3, -3, 3]])
    2.0
    """
    return float(np.mean([rms(sound) for sound in sounds]))


def set_rms(sounds: ArrayLike, target: float) -> Floats:
    """Scale each sound to an RMS of `target`. This erases differences in level between them.

    Parameters
    ----------
    sounds : array of shape (..., n_times)
        Waveforms, with time on the last axis.
    target : float
        The RMS to reach.

    Returns
    -------
    scaled : array of shape (..., n_times)

    Examples
    --------
    >>> set_rms([2, -2], 0.5).tolist()
    [0.5, -0.5]
    """
    current = rms(sounds)
    if not np.all(np.isfinite(current) & (current > 0)):
        raise ValueError("A silent, NaN or infinite sound cannot be scaled to a given RMS.")
    return np.asarray(sounds) * (check_positive("rms", target) / current)[..., None]


def db_to_amplitude(level: ArrayLike, *, full_scale: float = 80.0) -> Any:
    """Convert a level to a peak amplitude.

    Parameters
    ----------
    level : float or array
        Level in dB SPL.
    full_scale : float, default=80.0
        The level, in dB SPL, of a peak amplitude of 1.

    Returns
    -------
    amplitude : float or array

    Examples
    --------
    >>> db_to_amplitude([80, 60]).round(6).tolist()
    [1.0, 0.1]
    """
    return 10 ** ((np.asarray(level, dtype=float) - full_scale) / 20)


def amplitude_to_db(amplitude: ArrayLike, *, full_scale: float = 80.0) -> Any:
    """Convert a peak amplitude to a level: the inverse of `db_to_amplitude`.

    Parameters
    ----------
    amplitude : float or array
        Peak amplitudes, above 0.
    full_scale : float, default=80.0
        The level, in dB SPL, of a peak amplitude of 1.

    Returns
    -------
    level : float or array
        Level in dB SPL.

    Examples
    --------
    >>> amplitude_to_db([1, 0.1]).round(6).tolist()
    [80.0, 60.0]
    """
    return full_scale + 20 * np.log10(amplitude)


def sounding_frames(sound: ArrayLike, *, sfreq: float, silence_db: float = 40.0) -> Mask:
    """Mark the samples that are not silent.

    Parameters
    ----------
    sound : array of shape (n_times,)
        One waveform.
    sfreq : float
        Sampling rate in Hz.
    silence_db : float, default=40.0
        A sample is silent if the 50 ms around it are this far below the sound's loudest 50 ms.
        A sound of 50 ms or less has nothing to compare, and counts whole.

    Returns
    -------
    sounding : boolean array of shape (n_times,)

    Examples
    --------
    >>> import numpy as np
    >>> sound = np.r_[np.ones(4000), np.zeros(4000)]
    >>> sounding_frames(sound, sfreq=8000)[[0, -1]].tolist()
    [True, False]
    """
    width = max(1, round(_SILENCE_WINDOW * check_positive("sfreq", sfreq)))
    squares = np.square(check_sound(sound, "sound"), dtype=np.float64)
    if len(squares) <= width:
        return np.ones(len(squares), dtype=bool)
    power = uniform_filter1d(squares, width, mode="constant")
    return power > power.max() * 10 ** (-check_number("silence_db", silence_db, 1, 120) / 10)
