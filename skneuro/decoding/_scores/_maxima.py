"""P-values that are corrected by the highest value of each permutation."""

import numpy as np

from skneuro._types import Floats


def rank_among_maxima(observed: Floats, maxima: Floats) -> Floats:
    """Find the share of `maxima` that reach each observed value, which itself counts as one."""
    rounding = 1e-10 * np.abs(maxima).max()
    n_as_high = len(maxima) - np.searchsorted(np.sort(maxima), observed - rounding)
    return np.where(np.isnan(observed), 1, (1 + n_as_high) / (1 + len(maxima)))
