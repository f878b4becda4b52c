"""The area under the ROC curve, for many cells at once. Ties count as half."""

from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from skneuro._kernels import kernel
from skneuro._types import Floats, Mask

_PAIRS_PER_TRIAL = 30  # with more, sorting beats comparing every pair


def roc_auc(values: Floats, positive: Mask) -> Floats:
    """Reduce `values` of shape (n_rows, n_trials, n_columns) over their trials."""
    above, below = np.flatnonzero(positive), np.flatnonzero(~positive)
    n_pairs = len(above) * len(below)
    if n_pairs <= _PAIRS_PER_TRIAL * len(positive):
        return _count_pairs(np.ascontiguousarray(values, np.float64), above, below) / (2 * n_pairs)
    sides = [
        np.take(values.mT, side, axis=2).astype(np.float64, copy=False) for side in (above, below)
    ]
    for side in sides:
        side.sort(axis=2)
    halves = _count_sorted(*(side.reshape(-1, side.shape[2]) for side in sides))
    return halves.reshape(len(values), -1) / (2 * n_pairs)


@kernel()
def _count_pairs(values: Floats, above: NDArray[Any], below: NDArray[Any]) -> NDArray[np.int64]:
    """Count 2 for each pair in the right order and 1 for a tie, vectorised along the columns."""
    halves = np.zeros((values.shape[0], values.shape[2]), dtype=np.int64)
    n_fours = len(above) // 4 * 4
    for row in range(len(values)):
        block, total = values[row], halves[row]
        for j in below:
            low = block[j]
            # Four trials a pass, or the loop would only wait on loading and storing the total.
            for i in range(0, n_fours, 4):
                a, b = block[above[i]], block[above[i + 1]]
                c, d = block[above[i + 2]], block[above[i + 3]]
                for t in range(len(total)):
                    x = low[t]
                    total[t] += (
                        _order(a[t], x) + _order(b[t], x) + _order(c[t], x) + _order(d[t], x)
                    )
            for i in range(n_fours, len(above)):
                a = block[above[i]]
                for t in range(len(total)):
                    total[t] += _order(a[t], low[t])
    return halves


@njit(inline="always")
def _order(high: float, low: float) -> int:
    return int(high > low) + int(high >= low)


@kernel()
def _count_sorted(above: Floats, below: Floats) -> NDArray[np.int64]:
    """Count as `_count_pairs` does, by merging sorted rows."""
    halves = np.zeros(len(above), dtype=np.int64)
    for row in range(len(above)):
        high, low = above[row], below[row]
        n_less = n_up_to = 0
        for value in high:
            while n_less < len(low) and low[n_less] < value:
                n_less += 1
            n_up_to = max(n_up_to, n_less)
            while n_up_to < len(low) and low[n_up_to] <= value:
                n_up_to += 1
            halves[row] += n_less + n_up_to
    return halves
