"""Refuse work that cannot fit in memory, before any of it is done."""

from functools import cache

import psutil

MAX_SAMPLES = 500_000_000  # of one generated sound: nearly 3 hours at 48 kHz


def check_memory(n_bytes: float, what: str, remedy: str) -> None:
    """Raise a MemoryError that gives the size and the `remedy`."""
    total = _total_memory()
    if n_bytes > total:
        raise MemoryError(
            f"{what} needs about {n_bytes / 1e9:,.1f} GB, but this machine has {total / 1e9:.1f} "
            f"GB. {remedy}"
        )


def check_sound_length(seconds: float, sfreq: float, bytes_per_sample: float) -> int:
    """Count the samples of a sound that is yet to be made, and refuse too many."""
    n_samples = float(seconds) * float(sfreq)
    sound = f"A sound of {seconds:g} s at {sfreq:g} Hz"
    if not n_samples <= MAX_SAMPLES:
        raise ValueError(
            f"{sound} has {n_samples:,.0f} samples, but the limit is {MAX_SAMPLES:,}. Check its "
            "duration, in seconds, and sfreq."
        )
    check_memory(bytes_per_sample * n_samples, sound, "Shorten it, or lower sfreq.")
    return round(n_samples)


@cache  # probes check each of thousands of short tones
def _total_memory() -> int:
    return psutil.virtual_memory().total
