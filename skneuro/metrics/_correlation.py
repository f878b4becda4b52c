"""Pearson's correlation for many pairs at once."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

_ROUNDING = 1e-5  # a range below this share of the values may be float32's doing


def correlate(a: ArrayLike, b: ArrayLike) -> Any:
    """Correlate two arrays along their last axis.

    Parameters
    ----------
    a, b : arrays of shape (..., n)
        Their other axes broadcast.

    Returns
    -------
    r : float or array of shape (...)
        NaN where either is constant, but for rounding.

    Examples
    --------
    >>> correlate([[0, 1, 2], [1, 1, 1]], [4, 2, 0]).round(6).tolist()
    [-1.0, nan]
    """
    deviations = []
    for values in map(np.asarray, (a, b)):
        varies = np.ptp(values, axis=-1) > _ROUNDING * np.abs(values).max(axis=-1)
        centred = values - values.mean(axis=-1, keepdims=True, dtype=float)
        deviations.append((centred, np.where(varies, np.vecdot(centred, centred), np.nan)))
    (x, x_squares), (y, y_squares) = deviations
    return np.vecdot(x, y) / np.sqrt(x_squares * y_squares)
