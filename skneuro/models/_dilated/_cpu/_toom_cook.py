"""Toom-Cook (Winograd) filtering: a convolution with fewer multiplications than the direct sum.

``m`` outputs of a kernel of ``k`` taps take ``n = m + k - 1`` matrix products in place of
``m * k``. A tile is those ``m`` outputs: ``out = A ((G taps) * (B inputs))``. The kernels here
apply A and B, fused with ELU, and their transposes for the gradient.

Matrices are time-major float32, and their width is a multiple of `LANES`. A table of shape
(n_tiles, n) or (n_tiles, m) lists the rows that each tile reads or writes.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numba.np.unsafe.ndarray import to_fixed_tuple
from numpy.typing import NDArray
from scipy.linalg import block_diag

from skneuro._kernels import kernel
from skneuro._types import Singles
from skneuro.models._dilated._cpu._tiles import LANES, combine, if_below, load, store, to_exponent

Doubles = NDArray[np.floating]
Table = NDArray[np.int32]

OUTPUTS_PER_TILE = {1: 1, 2: 7, 3: 6, 4: 7, 5: 6, 6: 7, 7: 6, 8: 7}
# For n products, the points are 0, infinity, and these with their reciprocals and negatives. They
# minimise the gain on rounding errors, sum(|A[:, j]|^2 |G[j]|^2 |B[j]|^2): 1e-5 is left at n = 14.
_POINTS = {8: (1, 2), 10: (1.25, 2.4), 12: (1, 1.45, 2.8), 14: (1.15, 1.65, 3.2)}
_ROUNDER = 1.5 * 2**23 + 127  # a sum with this is a whole number, with float32's exponent bias


class Scheme(NamedTuple):
    """The matrices and compiled steps for one kernel size."""

    filters: Doubles  # G
    constant: Singles  # products that A turns into ones, as a bias is
    spread: Any
    finish: Any
    unfinish: Any
    unspread: Any


@cache
def scheme(k: int) -> Scheme:
    """Build the steps for `k` taps, with their matrices as constants of the machine code."""
    outputs, filters, inputs = _matrices(k)
    m, n = outputs.shape
    # The rows for p and -p are the sum and the difference of the same two halves, so A and B each
    # factor into H, which adds and subtracts, and a matrix that is half zeros.
    pairs = block_diag(*[[[1, 1], [1, -1]]] * ((n - 1) // 2), np.eye(min(n, 2)))
    halves = outputs @ np.linalg.inv(pairs), np.linalg.inv(pairs) @ inputs
    H, A, B, A_T, B_T = map(_constant, [pairs, *halves, *(half.T for half in halves)])
    bias_rows = (0,) * m

    def spread(inputs: Singles, sources: Table, slots: Table, out: Singles) -> None:
        """Write ``B inputs``."""
        for tile in range(len(sources)):
            read, write = to_fixed_tuple(sources[tile], n), to_fixed_tuple(slots[tile], n)
            for column in range(0, out.shape[1], LANES):
                store(out, write, column, combine(H, combine(B, load(inputs, read, column))))

    def finish(
        products: Singles, slots: Table, targets: Table, bias: Singles, elu: Singles, rates: Singles
    ) -> None:
        """Write ``ELU(A products + bias)``, and that plus 1 unless `rates` is empty."""
        for tile in range(len(targets)):
            read, write = to_fixed_tuple(slots[tile], n), to_fixed_tuple(targets[tile], m)
            for column in range(0, elu.shape[1], LANES):
                drive = combine(A, combine(H, load(products, read, column)))
                values = _activate(drive + load(bias, bias_rows, column))
                store(elu, write, column, values[0])
                if len(rates):
                    store(rates, write, column, values[1])

    def unfinish(
        gradient: Singles, elu: Singles, targets: Table, slots: Table, out: Singles
    ) -> None:
        """Write the gradient of the products, from that of `elu`."""
        for tile in range(len(targets)):
            read, write = to_fixed_tuple(targets[tile], m), to_fixed_tuple(slots[tile], n)
            for column in range(0, out.shape[1], LANES):
                values = load(elu, read, column)
                of_drive = load(gradient, read, column) * if_below(values, 0, values + 1, 1)
                store(out, write, column, combine(H, combine(A_T, of_drive)))

    def unspread(gradient: Singles, slots: Table, sources: Table, out: Singles) -> None:
        """Add to the gradient of the inputs, from that of their spread."""
        for tile in range(len(sources)):
            read, write = to_fixed_tuple(slots[tile], n), to_fixed_tuple(sources[tile], n)
            for column in range(0, out.shape[1], LANES):
                part = combine(B_T, combine(H, load(gradient, read, column)))
                store(out, write, column, load(out, write, column) + part)

    steps = [spread, finish, unfinish, unspread]
    for step in steps:  # a cache file each: processes that share one can swap its entries
        step.__qualname__ = f"{step.__name__}_{k}"
    constant = np.linalg.pinv(outputs) @ np.ones(m)
    return Scheme(filters, constant.astype(np.float32), *map(kernel(), steps))


def _matrices(k: int) -> tuple[Doubles, Doubles, Doubles]:
    """Return A (m, n), G (n, k) and B (n, n)."""
    m = OUTPUTS_PER_TILE[k]
    n = m + k - 1
    magnitudes = sorted({p for point in _POINTS.get(n, ()) for p in (point, 1 / point)})
    points = [*(sign * p for p in magnitudes for sign in (1, -1)), 0][: n - 1]

    def evaluate(degree: int) -> Doubles:
        """Map a polynomial's coefficients to its values at the points and at infinity."""
        return np.vstack([np.vander(points, degree, True), np.eye(degree)[-1]])

    return evaluate(m).T, evaluate(k), np.linalg.inv(evaluate(n)).T


def _constant(matrix: Doubles) -> tuple[tuple[np.float32, ...], ...]:
    return tuple(map(tuple, matrix.round(12).astype(np.float32)))


@njit(inline="always")
def _activate(x: Any) -> Any:
    """Return ELU and ELU + 1. Each keeps its precision near its own zero."""
    positive, negative = if_below(x, 0, 0, x), if_below(x, 0, if_below(x, -70, -70, x), 0)
    # exp(x) = 2^k (1 + expm1(r)), with |r| <= ln(2) / 2. The polynomial is expm1(r) / r to 5e-7.
    rounded = negative * 1.442695041 + _ROUNDER
    power, r = to_exponent(rounded), negative - (rounded - _ROUNDER) * 0.6931471806
    series = (r * r * 0.00836916 + (r * 0.04187571 + 0.16666505)) * (r * r) + (r * 0.49999372 + 1)
    rest = power * r * series + positive
    return rest + (power - 1), if_below(x, -70, 0, rest + power)
