"""What every design supplies, and the arithmetic that they share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skneuro._kernels import kernel
from skneuro._types import Floats

# A cell where all subjects agree has an infinite t, which would make every p-value meaningless.
MAX_T = 100.0


@dataclass(frozen=True)
class Null:
    """One way to draw the statistic under the null hypothesis.

    Attributes
    ----------
    name : str
    draws : array of shape (n_draws, ...)
        Such as signs or group labels. The data as observed are not among them.
    statistic : callable
        Turns some rows of `draws` into the statistic, of shape (n_rows, n_cells).
    is_lopsided : bool
        Whether the statistic strays further on one side, so that each tail is ranked on its own.
    """

    name: str
    draws: NDArray[Any]
    statistic: Callable[[NDArray[Any]], Floats]
    is_lopsided: bool = False


@dataclass(frozen=True)
class Design:
    """A statistic with its nulls.

    Attributes
    ----------
    observed : array of shape (n_cells,)
    degrees_of_freedom : tuple of int
        One for a t, and two for an F. They set the default threshold.
    nulls : list of Null
    n_distinct : int
        The draws that can differ, with the data as one. Its inverse is the lowest p-value.
    is_exact : bool
        Whether the first null holds every permutation.
    """

    observed: Floats
    degrees_of_freedom: tuple[int, ...]
    nulls: list[Null]
    n_distinct: int
    is_exact: bool


def centred(values: Floats, axis: int = 0) -> Floats:
    """Subtract the mean, in a way that leaves exactly 0 where all values agree."""
    shifted = values - values.take([0], axis=axis)
    return shifted - shifted.mean(axis=axis, keepdims=True)


def unit_length(values: Floats) -> Floats:
    """Scale each column to a sum of squares of 1. Zeros stay zeros."""
    lengths = np.linalg.norm(values, axis=0)
    return values / np.where(lengths > 0, lengths, 1)


def capped_f(explained: Floats, unexplained: Floats) -> Floats:
    """Divide two mean squares, but keep the result within the largest t, squared. 0 / 0 is 0."""
    return explained / np.maximum(unexplained, explained / MAX_T**2 + np.finfo(float).tiny)


@kernel(error_model="numpy")
def t_of_correlations(r: Floats, n_free: int) -> Floats:
    """Overwrite `r`, of shape (n_rows, n_cells), with ``r * sqrt(n_free / (1 - r^2))``, capped."""
    for row in range(r.shape[0]):
        for cell in range(r.shape[1]):
            value = r[row, cell]
            t = value * np.sqrt(n_free / max(1 - value * value, 1e-30))
            r[row, cell] = min(max(t, -MAX_T), MAX_T)
    return r
