"""Simulated sounds, for examples and tests."""

import numpy as np

from skneuro._types import RandomState
from skneuro._validation import check_count, check_memory, check_positive, check_sound_length
from skneuro.datasets._sounds import Sounds
from skneuro.stimuli import am_tone, noise


def make_sounds(
    n_sounds: int = 40,
    n_classes: int = 4,
    *,
    sfreq: float = 16_000,
    duration: float | tuple[float, float] = (0.5, 1.0),
    random_state: RandomState = None,
) -> Sounds:
    """Simulate calls in noise, whose classes differ in pitch and in modulation rate.

    The classes' carriers are spread evenly in log frequency from ``sfreq / 40`` to ``sfreq / 4``,
    and their rates from 4 to 64 Hz. Each sound varies about those, and by 6 dB about an RMS of 0.1.

    Parameters
    ----------
    n_sounds : int, default=40
        The classes take turns.
    n_classes : int, default=4
        The number of kinds of call.
    sfreq : float, default=16000
        Sampling rate in Hz.
    duration : float or (float, float), default=(0.5, 1.0)
        In seconds, or a range to draw each sound's from.
    random_state : int, Generator or None, default=None
        Seeds the random draws.

    Returns
    -------
    sounds : Sounds
        With five `folds` that are balanced over the classes, and each sound in its own group.

    Examples
    --------
    >>> sounds = make_sounds(12, n_classes=3, random_state=0)
    >>> len(sounds), len(set(sounds.target))
    (12, 3)
    """
    check_count(
        "n_sounds", n_sounds, minimum=check_count("n_classes", n_classes), maximum=1_000_000
    )
    check_positive("sfreq", sfreq)
    shortest, longest = (check_positive("duration", d) for d in np.broadcast_to(duration, 2))
    n_times = check_sound_length(longest, sfreq, bytes_per_sample=4)
    check_memory(4 * n_sounds * n_times, "This set of sounds", "Make fewer, or shorter ones.")
    rng = np.random.default_rng(random_state)
    carriers = np.geomspace(sfreq / 40, sfreq / 4, n_classes)
    rates = np.geomspace(4, 64, n_classes)
    turns, codes = np.divmod(np.arange(n_sounds), n_classes)
    data = []
    for code in codes:
        seconds, level = rng.uniform(shortest, longest), 0.1 * 2 ** rng.uniform(-1, 1)
        carrier, rate = np.array([carriers[code], rates[code]]) * 2 ** rng.uniform(-0.1, 0.1, 2)
        call = am_tone(carrier, rate, seconds, sfreq=sfreq, rms=level)
        background = noise(seconds, sfreq=sfreq, rms=level / 4, random_state=rng)
        data.append((call + background).astype(np.float32))
    names = np.array([f"call {code + 1:0{len(str(n_classes))}}" for code in range(n_classes)])
    return Sounds(data, names[codes], sfreq, groups=np.arange(n_sounds), folds=turns % 5 + 1)
