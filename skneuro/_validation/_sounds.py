"""Turn any container of waveforms into a list of finite, mono, float32 arrays."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skneuro._types import Sound
from skneuro._validation._arguments import check_positive

# (zero, full scale) of integer PCM, as `scipy.io.wavfile` and soundfile return it.
_PCM = {"uint8": (128, 2**7), "int16": (0, 2**15), "int32": (0, 2**31)}
_MAX_SFREQ = 2_000_000  # Hz; above any recorder, ultrasound included
# A sound file has up to this many channels. Above this rate in Hz, no sound has so few samples.
_MAX_CHANNELS, _AUDIO_SFREQ = 16, 1000


def check_sounds(X: Any, sfreq: float = math.nan) -> list[Sound]:
    """Validate a batch of sounds, without copying those that are float32 already.

    Parameters
    ----------
    X : array of shape (n_sounds, n_times) or (n_sounds, 1, n_times), or list of 1-D arrays
    sfreq : float, default=NaN
        The sounds' rate in Hz, if it is known. It tells one sound of shape (n_times, n_channels),
        as audio libraries return it, from a batch.

    Returns
    -------
    sounds : list of arrays of shape (n_times,)
    """
    expected = "X must be an array of shape (n_sounds, n_times) or a list of 1-D arrays"
    if hasattr(X, "toarray"):
        raise TypeError(f"{expected}, not a sparse matrix. Pass X.toarray().")
    if hasattr(X, "__array__"):
        X = np.asarray(X)
    if not isinstance(X, list | tuple | np.ndarray) or getattr(X, "ndim", 1) == 0:
        raise TypeError(f"{expected}; got {type(X).__name__}.")
    if len(X) == 0:
        raise ValueError(f"{expected}; got no sounds.")
    if np.isscalar(X[0]) and not isinstance(X[0], str):
        raise ValueError(
            f"{expected}; got {len(X)} bare samples. Reshape your data: pass one sound as [sound]."
        )
    if sfreq > _AUDIO_SFREQ and _is_time_by_channel(X):
        raise ValueError(
            f"X has shape ({len(X)}, {len(X[0])}), which would be {len(X)} sounds of {len(X[0])} "
            "sample(s) each. If it is one sound with a column per channel, pass [X.mean(axis=1)]."
        )
    given = list(X)
    checked: dict[int, Sound] = {}  # a list may refer to one array hundreds of times
    for index, sound in enumerate(given):
        if id(sound) not in checked:
            checked[id(sound)] = check_sound(sound, f"X[{index}]")
    return [checked[id(sound)] for sound in given]


def check_sound(sound: Any, name: str) -> Sound:
    """Validate one waveform, called `name` in errors. Integer PCM is scaled to [-1, 1)."""
    samples = np.asarray(sound)
    if samples.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {name} must hold real samples.")
    if samples.dtype.kind in "US":
        raise TypeError(f"{name} is text, not samples. Read files with datasets.load_sounds.")
    if samples.size == 0:
        raise ValueError(f"{name} is empty: it has 0 samples. Remove it.")
    if samples.ndim not in (1, 2) or samples.size != max(samples.shape):
        raise ValueError(
            f"{name} has shape {samples.shape}, but a sound has one channel, (n_times,). "
            "Average its channels or choose one."
        )
    with np.errstate(over="ignore"):  # an overflow becomes inf, which is reported below
        mono = np.ascontiguousarray(samples.reshape(-1), dtype=np.float32)
    if samples.dtype.name in _PCM:
        zero, full_scale = _PCM[samples.dtype.name]
        mono = (mono - np.float32(zero)) / np.float32(full_scale)
    finite = np.isfinite(mono)
    if not finite.all():
        raise ValueError(
            f"{name} has NaN or infinity at sample {finite.argmin()}. Repair or remove that sound."
        )
    return mono


def check_sfreq(sfreq: Any) -> float:
    """Require a model's sampling rate, at which probes will make sounds, to be a plausible one."""
    if check_positive("sfreq", sfreq) > _MAX_SFREQ:
        raise ValueError(f"sfreq must be at most {_MAX_SFREQ:,} Hz; got {sfreq:,.0f}.")
    return float(sfreq)


def stack_if_even(arrays: list[NDArray[Any]]) -> Any:
    """Make one array of arrays that have one shape, and leave others in their list."""
    return np.stack(arrays) if len({array.shape for array in arrays}) == 1 else arrays


def _is_time_by_channel(X: Any) -> bool:
    if isinstance(X, np.ndarray):
        shape = X.shape
    else:  # a list of arrays is a batch, however short they are
        shape = (len(X), *np.shape(X[0])) if isinstance(X[0], list | tuple) else ()
    return len(shape) == 2 and 0 < shape[1] <= _MAX_CHANNELS < shape[0]
