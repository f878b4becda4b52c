"""Vector strength, whole or from sums that a stream can accumulate."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skneuro._types import Floats
from skneuro._validation import check_below_nyquist, check_positive


def vector_strength(activity: ArrayLike, rate: float, sfreq: float) -> Any:
    """Measure synchrony to a modulation rate: ``|sum a(t) exp(2 pi i rate t)| / sum a(t)``.

    Pass a whole number of cycles: over a fraction of one, even a constant scores above 0.

    Parameters
    ----------
    activity : array of shape (..., n_times)
        Firing rates or spike counts, never negative.
    rate : float
        Modulation rate in Hz.
    sfreq : float
        Sampling rate of `activity` in Hz.

    Returns
    -------
    strength : float or array of shape (...)
        From 0 to 1, and 0 for a silent unit.

    Examples
    --------
    >>> import numpy as np
    >>> activity = 1 - np.cos(2 * np.pi * 5 * np.arange(1000) / 1000)
    >>> round(float(vector_strength(activity, rate=5, sfreq=1000)), 6)
    0.5
    """
    check_below_nyquist("rate", check_positive("rate", rate), check_positive("sfreq", sfreq))
    values = np.atleast_1d(np.asarray(activity))
    if values.dtype != np.float32:
        values = values.astype(np.float64, copy=False)
    lowest, highest = values.min(initial=0), values.max(initial=0)
    if not np.isfinite([lowest, highest]).all():
        raise ValueError("activity has NaN or infinite values.")
    if lowest < 0:
        raise ValueError(
            "activity has negative values, for which vector strength has no meaning. "
            "Rectify it, or add 1 to an ELU's output."
        )
    basis = phase_basis(rate, np.arange(values.shape[-1]) / sfreq)
    return synchrony_from_sums(np.einsum("...t,bt->...b", values, basis))  # with no float64 copy


def phase_basis(rate: float, times: ArrayLike) -> Floats:
    """Return the rows 1, cos and sin, whose products with activity feed `synchrony_from_sums`.

    Parameters
    ----------
    rate : float
        Modulation rate in Hz.
    times : array of shape (n_times,)
        In seconds.

    Returns
    -------
    basis : array of shape (3, n_times)

    Examples
    --------
    >>> phase_basis(1, [0, 0.25]).round(6).tolist()
    [[1.0, 1.0], [1.0, 0.0], [0.0, 1.0]]
    """
    angles = 2 * np.pi * rate * np.asarray(times)
    return np.stack([np.ones_like(angles), np.cos(angles), np.sin(angles)])


def synchrony_from_sums(sums: Floats) -> Any:
    """Finish a vector strength that was accumulated piece by piece.

    Parameters
    ----------
    sums : array of shape (..., 3)
        Activity times each row of `phase_basis`, summed over time.

    Returns
    -------
    strength : float or array of shape (...)

    Examples
    --------
    >>> import numpy as np
    >>> float(synchrony_from_sums(np.array([10.0, 3.0, 4.0])))
    0.5
    """
    total, length = sums[..., 0], np.hypot(sums[..., 1], sums[..., 2])
    # Rounding can carry a perfectly locked unit just past 1.
    return np.minimum(length / np.where(total > 0, total, np.inf), 1.0)
