"""Sample entropy (Richman and Moorman, 2000)."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from skneuro._kernels import kernel
from skneuro._types import Floats, Indices
from skneuro._validation import check_count, check_number


def sample_entropy(x: ArrayLike, m: int = 2, r: float = 0.15, *, relative: bool = True) -> Any:
    """Measure irregularity as ``-ln(A / B)``, along the last axis.

    ``B`` counts the pairs of templates of `m` samples within a Chebyshev distance of `r`
    (inclusive), and ``A`` those that still match at ``m + 1``. Both use the first ``N - m``
    templates, and no template is paired with itself.

    Parameters
    ----------
    x : array of shape (..., n_times)
        The series.
    m : int, default=2
        The length of a template, in samples.
    r : float, default=0.15
        The largest distance at which two templates match.
    relative : bool, default=True
        Whether `r` is in standard deviations of each series, or in the unit of `x`.

    Returns
    -------
    entropy : float or array of shape (...)
        0 for a constant series, and NaN where no pair matches.

    References
    ----------
    - O'Reilly, Angsuwatanakul and Wehrman (2022). Eur J Neurosci.

    Examples
    --------
    >>> float(sample_entropy([0, 1] * 20))  # perfectly regular
    0.0
    """
    values = np.atleast_1d(np.asarray(x, dtype=np.float64))
    if values.shape[-1] < check_count("m", m) + 2:
        raise ValueError(f"x has {values.shape[-1]} samples, but m={m} needs at least {m + 2}.")
    if not np.isfinite(values).all():
        raise ValueError("x has NaN or infinite values.")
    series = np.ascontiguousarray(values.reshape(-1, values.shape[-1]))
    radii = check_number("r", r, 0) * (series.std(axis=1) if relative else np.ones(len(series)))
    longer, shorter = _count_matches(series, np.argsort(series[:, :-m], axis=1), radii)
    entropy = np.log(np.where(longer > 0, shorter, np.nan) / np.maximum(longer, 1))
    return entropy.reshape(values.shape[:-1])[()]


@kernel()
def _count_matches(series: Floats, orders: Indices, radii: Floats) -> NDArray[np.int64]:
    """Sort templates by their first sample, so that only a window of neighbours can match."""
    n = orders.shape[1]
    m = series.shape[1] - n
    counts = np.zeros((2, len(series)), dtype=np.int64)
    templates, distance = np.empty((m + 1, n)), np.zeros(n)
    for row in range(len(series)):
        for k in range(m + 1):
            for i in range(n):
                templates[k, i] = series[row, orders[row, i] + k]
        radius, stop, n_longer, n_shorter = radii[row], 0, 0, 0
        for i in range(n):
            while stop < n and templates[0, stop] - templates[0, i] <= radius:
                stop += 1
            low, high = np.uintp(i + 1), np.uintp(stop)  # unsigned indices let the loops vectorise
            for k in range(1, m - 1):
                for j in range(low, high):
                    gap = abs(templates[k, j] - templates[k, i])
                    distance[j] = gap if k == 1 else max(distance[j], gap)
            last, following = templates[m - 1, i], templates[m, i]
            for j in range(low, high):
                match = (distance[j] <= radius) & (abs(templates[m - 1, j] - last) <= radius)
                n_shorter += match
                n_longer += match & (abs(templates[m, j] - following) <= radius)
        counts[0, row], counts[1, row] = n_longer, n_shorter
    return counts
