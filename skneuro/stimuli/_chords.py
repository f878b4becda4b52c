"""Dynamic random chords."""

import numpy as np

from skneuro._types import Floats, RandomState
from skneuro._validation import check_number, check_positive, check_sound_length
from skneuro.stimuli._levels import set_rms

_TONES_PER_OCTAVE, _OCTAVES = 4, 7


def random_chords(
    duration: float,
    contrast: float = 10.0,
    *,
    sfreq: float,
    chord_duration: float = 0.02,
    rms: float = 0.1,
    random_state: RandomState = None,
) -> Floats:
    """Make a stream of chords, in which each tone's level is drawn anew for each chord.

    The tones are a quarter of an octave apart, in the seven octaves below ``0.45 * sfreq``.

    Parameters
    ----------
    duration : float
        In seconds.
    contrast : float, default=10.0
        The SD of the levels in dB. They are uniformly distributed.
    sfreq : float
        Sampling rate in Hz.
    chord_duration : float, default=0.02
        In seconds. A level moves to its next value in a quarter of that.
    rms : float, default=0.1
        The level of the whole sound.
    random_state : int, Generator or None, default=None
        Draws the levels and the phases.

    Returns
    -------
    sound : array of shape (n_times,)

    Examples
    --------
    >>> random_chords(0.5, sfreq=8000, random_state=0).shape
    (4000,)
    """
    rng, half_range = (
        np.random.default_rng(random_state),
        3**0.5 * check_number("contrast", contrast, 0, 40),
    )
    n_times = check_sound_length(
        check_positive("duration", duration), check_positive("sfreq", sfreq), 48
    )
    times = np.arange(n_times) / sfreq
    starts = np.arange(0, duration, check_number("chord_duration", chord_duration, 2 / sfreq))
    corners = np.column_stack([starts, starts + 0.75 * chord_duration]).ravel()
    sound = np.zeros(n_times)
    for step in range(_TONES_PER_OCTAVE * _OCTAVES + 1):
        frequency = 0.45 * sfreq * 2 ** (-step / _TONES_PER_OCTAVE)
        gains = 10 ** (rng.uniform(-half_range, half_range, len(starts)) / 20)
        phases = 2 * np.pi * ((frequency * times + rng.random()) % 1).astype(np.float32)
        sound += np.interp(times, corners, np.repeat(gains, 2)) * np.sin(phases)
    return set_rms(sound, rms)
