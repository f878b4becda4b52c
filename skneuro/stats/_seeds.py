"""Compare two recipes by the scores of their seeds."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from skneuro._types import Floats
from skneuro._validation import check_number


def difference_interval(
    first: ArrayLike, second: ArrayLike, confidence: float = 0.95
) -> tuple[Floats, Floats]:
    """Compute Welch's interval for the mean of `first` minus that of `second`.

    Parameters
    ----------
    first, second : arrays of shape (n_seeds, ...)
        Independent scores, such as those of several seeds. If one side has a single score, it is
        taken to vary as the other side does. If both have, the interval is NaN.
    confidence : float, default=0.95
        The interval's coverage.

    Returns
    -------
    low, high : floats, or arrays of shape (...)
        The interval's ends.

    Examples
    --------
    >>> low, high = difference_interval([0.27, 0.28, 0.26], [0.22, 0.24, 0.23])
    >>> print(f"{low:.3f} to {high:.3f}")
    0.017 to 0.063
    """
    sides = [np.asarray(values, dtype=np.float64) for values in (first, second)]
    estimate = sides[0].mean(axis=0) - sides[1].mean(axis=0)
    fewer, more = sorted(sides, key=len)
    if len(more) == 1:
        return estimate * np.nan, estimate * np.nan
    if len(fewer) == 1:
        variance, n_free = more.var(axis=0, ddof=1) * (1 + 1 / len(more)), len(more) - 1
    else:
        a, b = (values.var(axis=0, ddof=1) / len(values) for values in sides)
        spread = a**2 / (len(sides[0]) - 1) + b**2 / (len(sides[1]) - 1)
        variance = a + b
        n_free = np.divide(variance**2, spread, out=np.ones_like(variance), where=spread > 0)
    margin = stdtrit(n_free, (1 + check_number("confidence", confidence, 0, 1)) / 2) * np.sqrt(
        variance
    )
    return estimate - margin, estimate + margin
