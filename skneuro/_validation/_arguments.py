"""Checks of scalar arguments. Each returns the value and names the argument when it fails."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

MAX_PERMUTATIONS = 100_000  # of one subject's labels
MAX_SEEDS = 1000


def check_number(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> float:
    """Require a finite number from `low` to `high`."""
    if not (_is_finite(value) and low <= value <= high):
        bounds = "" if low == -math.inf else f" of at least {low:g}"
        bounds += "" if high == math.inf else f" and at most {high:g}"
        raise ValueError(f"{name} must be a finite number{bounds}; got {value!r}.")
    return float(value)


def check_positive(name: str, value: Any) -> float:
    """Require a finite number above 0."""
    if not (_is_finite(value) and value > 0):
        raise ValueError(f"{name} must be a positive number; got {value!r}.")
    return float(value)


def check_count(name: str, value: Any, minimum: int = 1, *, maximum: int | None = None) -> int:
    """Require a whole number of at least `minimum`, and of at most `maximum` if there is one."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise ValueError(f"{name} must be a whole number of at least {minimum}; got {value!r}.")
    if maximum is not None and int(value) > maximum:
        raise ValueError(f"{name} must be at most {maximum:,}; got {int(value):,}.")
    return int(value)


def check_choice(name: str, value: Any, choices: Collection[str | None]) -> Any:
    """Require one of `choices`."""
    if not isinstance(value, str | None) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.")
    return value


def check_below_nyquist(name: str, frequencies: ArrayLike, sfreq: float) -> None:
    """Refuse frequencies, in Hz, that a signal sampled at `sfreq` cannot carry."""
    highest = float(np.max(frequencies))
    if highest >= sfreq / 2:
        raise ValueError(
            f"{name} reaches {highest:g} Hz, but sfreq={sfreq:g} Hz only carries frequencies "
            f"below its Nyquist limit of {sfreq / 2:g} Hz. Lower {name}, or work at an sfreq "
            f"above {2 * highest:g} Hz."
        )


def _is_finite(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
