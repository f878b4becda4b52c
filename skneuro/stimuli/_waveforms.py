"""Tones, noise, their amplitude-modulated versions, and clicks."""

import numpy as np
from numpy.typing import ArrayLike

from skneuro._types import Floats, RandomState
from skneuro._validation import (
    check_below_nyquist,
    check_number,
    check_positive,
    check_sound_length,
)
from skneuro.stimuli._levels import set_rms


def tone(
    frequency: float,
    duration: float,
    *,
    sfreq: float,
    amplitude: float = 1.0,
    phase: float = 0.0,
    ramp: float = 0.0,
) -> Floats:
    """Make a pure tone, ``amplitude * sin(2 pi frequency t + phase)``.

    Parameters
    ----------
    frequency : float
        In Hz, below ``sfreq / 2``.
    duration : float
        In seconds.
    sfreq : float
        Sampling rate in Hz.
    amplitude : float, default=1.0
        Peak amplitude. `db_to_amplitude` converts from dB SPL.
    phase : float, default=0.0
        In radians.
    ramp : float, default=0.0
        Length in seconds of the raised-cosine onset and offset.

    Returns
    -------
    sound : array of shape (n_times,)

    Examples
    --------
    >>> tone(2000, 0.0005, sfreq=8000).round(6).tolist()
    [0.0, 1.0, 0.0, -1.0]
    """
    times = _times(duration, sfreq)
    check_below_nyquist("frequency", check_positive("frequency", frequency), sfreq)
    angles = 2 * np.pi * frequency * times + check_number("phase", phase)
    return _ramped(check_number("amplitude", amplitude, 0) * np.sin(angles), times, ramp)


def noise(
    duration: float, *, sfreq: float, rms: float = 0.1, random_state: RandomState = None
) -> Floats:
    """Make Gaussian white noise.

    Parameters
    ----------
    duration : float
        In seconds.
    sfreq : float
        Sampling rate in Hz.
    rms : float, default=0.1
        The exact RMS of the result.
    random_state : int, Generator or None, default=None
        Seeds the random draws.

    Returns
    -------
    sound : array of shape (n_times,)

    Examples
    --------
    >>> noise(0.5, sfreq=8000, random_state=0).shape
    (4000,)
    """
    n_times = len(_times(duration, sfreq))
    return set_rms(np.random.default_rng(random_state).standard_normal(n_times), rms)


def am_envelope(rate: float, times: ArrayLike, *, depth: float = 1.0) -> Floats:
    """Compute the sinusoidal envelope ``1 - depth * cos(2 pi rate t)``, which starts at a trough.

    Parameters
    ----------
    rate : float
        Modulation rate in Hz.
    times : array of shape (n_times,)
        In seconds.
    depth : float, default=1.0
        From 0 (unmodulated) to 1.

    Returns
    -------
    envelope : array of shape (n_times,)

    Examples
    --------
    >>> am_envelope(1, [0, 0.5]).tolist()
    [0.0, 2.0]
    """
    angles = 2 * np.pi * check_positive("rate", rate) * np.asarray(times)
    return 1 - check_number("depth", depth, 0, 1) * np.cos(angles)


def am_noise(
    rate: float,
    duration: float,
    *,
    sfreq: float,
    depth: float = 1.0,
    rms: float = 0.1,
    random_state: RandomState = None,
) -> Floats:
    """Make white noise times `am_envelope`, scaled to an RMS after modulation.

    Parameters
    ----------
    rate : float
        Modulation rate in Hz, below ``sfreq / 2``.
    duration : float
        In seconds.
    sfreq : float
        Sampling rate in Hz.
    depth : float, default=1.0
        From 0 (unmodulated) to 1.
    rms : float, default=0.1
        The sound's root mean square.
    random_state : int, Generator or None, default=None
        Seeds the random draws.

    Returns
    -------
    sound : array of shape (n_times,)

    Examples
    --------
    >>> round(float(am_noise(8, 1.0, sfreq=8000, rms=0.2, random_state=0).std()), 2)
    0.2
    """
    envelope = am_envelope(rate, _times(duration, sfreq), depth=depth)
    check_below_nyquist("rate", rate, sfreq)
    return set_rms(envelope * noise(duration, sfreq=sfreq, random_state=random_state), rms)


def am_tone(
    frequency: float,
    rate: float,
    duration: float,
    *,
    sfreq: float,
    depth: float = 1.0,
    rms: float = 0.1,
    ramp: float = 0.0,
) -> Floats:
    """Make a tone times `am_envelope`, scaled to an RMS after modulation.

    Parameters
    ----------
    frequency, rate : float
        Carrier frequency and modulation rate in Hz. Their sum must be below ``sfreq / 2``.
    duration : float
        In seconds.
    sfreq : float
        Sampling rate in Hz.
    depth : float, default=1.0
        From 0 (unmodulated) to 1.
    rms : float, default=0.1
        The sound's root mean square.
    ramp : float, default=0.0
        Length in seconds of the raised-cosine onset and offset.

    Returns
    -------
    sound : array of shape (n_times,)

    Examples
    --------
    >>> am_tone(1000, 8, 0.5, sfreq=8000).shape
    (4000,)
    """
    carrier = tone(frequency, duration, sfreq=sfreq, ramp=ramp)
    envelope = am_envelope(rate, _times(duration, sfreq), depth=depth)
    check_below_nyquist("frequency + rate", frequency + rate, sfreq)  # the upper sideband
    return set_rms(envelope * carrier, rms)


def ripple(
    rate: float,
    scale: float,
    duration: float,
    *,
    sfreq: float,
    band: tuple[float, float] | None = None,
    depth: float = 0.9,
    phase: float = 0.0,
    rms: float = 0.1,
    random_state: RandomState = None,
) -> Floats:
    """Make a moving ripple: tones with the envelope ``1 + depth * sin(2 pi (rate t + scale x))``.

    ``x`` is in octaves above the lowest tone. There are 20 tones per octave, in random phases.

    Parameters
    ----------
    rate : float
        In Hz. A positive rate moves down in frequency.
    scale : float
        In cycles per octave, below 10.
    duration : float
        In seconds.
    sfreq : float
        Sampling rate in Hz.
    band : (float, float) or None, default=None
        The lowest and highest tone in Hz. None means the five octaves below ``0.45 * sfreq``.
    depth : float, default=0.9
        Of the modulation, from 0 to 1.
    phase : float, default=0.0
        Added inside the envelope's sine, in radians.
    rms : float, default=0.1
        The long-term RMS.
    random_state : int, Generator or None, default=None
        Seeds the random draws.

    Returns
    -------
    sound : array of shape (n_times,)

    Examples
    --------
    >>> ripple(4, 1.0, 0.5, sfreq=16_000, random_state=0).shape
    (8000,)
    """
    times = _times(duration, sfreq, n_arrays=12)
    low, high = (0.45 * sfreq / 32, 0.45 * sfreq) if band is None else band
    check_below_nyquist("band + rate", high + abs(check_number("rate", rate)), sfreq)
    octaves = (
        np.arange(
            int(
                20 * np.log2(check_number("band[1]", high, check_positive("band[0]", low)) / low)
                + 1e-9
            )
            + 1
        )
        / 20
    )
    phases = np.random.default_rng(random_state).uniform(0, 2 * np.pi, len(octaves))
    across = 2 * np.pi * check_number("scale", scale, 0, 9.99) * octaves
    # sin(a + b) = sin a cos b + cos a sin b, so three fixed mixtures of the tones are enough.
    mixtures = np.stack([np.ones_like(across), np.cos(across), np.sin(across)])
    # Likewise each block of time is the first one, advanced in phase.
    speeds, block = 2 * np.pi * low * 2**octaves, times[:256]
    starts = np.exp(1j * (phases + speeds * times[:: len(block), None]))
    sums = ((mixtures[:, None] * starts) @ np.exp(1j * speeds[:, None] * block)).imag
    steady, cosine, sine = sums.reshape(3, -1)[:, : len(times)]
    along = 2 * np.pi * rate * times + check_number("phase", phase)
    sound = steady + check_number("depth", depth, 0, 1) * (
        np.sin(along) * cosine + np.cos(along) * sine
    )
    return sound * check_positive("rms", rms) / np.sqrt(len(octaves) * (1 + depth**2 / 2) / 2)


def click_train(
    rate: float,
    duration: float,
    *,
    sfreq: float,
    amplitude: float = 1.0,
    width: float | None = None,
) -> Floats:
    """Make rectangular clicks, each starting at the sample nearest a multiple of ``1 / rate``.

    Parameters
    ----------
    rate : float
        Clicks per second, below ``sfreq / 2``.
    duration : float
        In seconds.
    sfreq : float
        Sampling rate in Hz.
    amplitude : float, default=1.0
        Height of a click; negative for rarefaction.
    width : float or None, default=None
        Length of a click in seconds. None means one sample.

    Returns
    -------
    sound : array of shape (n_times,)

    Examples
    --------
    >>> int(click_train(10, 1.0, sfreq=1000).sum())
    10
    """
    sound = np.zeros_like(_times(duration, sfreq))
    check_below_nyquist("rate", check_positive("rate", rate), sfreq)
    n_wide = 1 if width is None else max(1, round(check_positive("width", width) * sfreq))
    if n_wide >= int(sfreq / rate):
        raise ValueError(f"Clicks of width={width} s at rate={rate:g} Hz would merge. Lower one.")
    onsets = np.round(np.arange(0, len(sound), sfreq / rate)).astype(int)
    samples = (onsets[:, None] + np.arange(n_wide)).ravel()
    sound[samples[samples < len(sound)]] = check_number("amplitude", amplitude)
    return sound


def _times(duration: float, sfreq: float, n_arrays: int = 5) -> Floats:
    """Make the samples' times, if there is room for `n_arrays` of their size."""
    duration, sfreq = check_positive("duration", duration), check_positive("sfreq", sfreq)
    n_times = check_sound_length(duration, sfreq, bytes_per_sample=8 * n_arrays)
    if n_times == 0:
        raise ValueError(f"duration={duration:g} s is less than one sample at {sfreq:g} Hz.")
    return np.arange(n_times) / sfreq


def _ramped(sound: Floats, times: Floats, ramp: float) -> Floats:
    if check_number("ramp", ramp, 0) == 0:
        return sound
    if 2 * ramp > times[-1] + times[min(1, len(times) - 1)]:
        raise ValueError(f"ramp={ramp:g} s is more than half of the duration. Shorten it.")
    rise = np.sin(np.pi / 2 * np.minimum(times / ramp, 1)) ** 2
    return sound * rise * rise[::-1]
