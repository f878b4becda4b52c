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
from numba.np.unsafe.ndarray import to_fixed_tuple
from numpy.typing import NDArray
from scipy.linalg import block_diag

from skneuro._kernels import kernel
from skneuro._types import Singles
from skneuro.models._tiles import LANES, combine, elu_and_rate, if_below, load, multiply, store

Doubles = NDArray[np.floating]
Table = NDArray[np.int32]

OUTPUTS_PER_TILE = {1: 1, 2: 7, 3: 6, 4: 7, 5: 6, 6: 7, 7: 6, 8: 7}
# For n products, the points are 0, infinity, and these with their reciprocals and negatives. They
# minimise the gain on rounding errors, sum(|A[:, j]|^2 |G[j]|^2 |B[j]|^2): 1e-5 is left at n = 14.
_POINTS = {8: (1, 2), 10: (1.25, 2.4), 12: (1, 1.45, 2.8), 14: (1.15, 1.65, 3.2)}


class Scheme(NamedTuple):
    """The matrices and compiled steps for one kernel size."""

    filters: Doubles  # G
    constant: Singles  # products that A turns into ones, as a bias is
    spread: Any
    forward: Any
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
    bias_rows, all_rows = (0,) * m, tuple(range(n))

    def spread(inputs: Singles, sources: Table, slots: Table, out: Singles) -> None:
        """Write ``B inputs``."""
        for tile in range(len(sources)):
            read, write = to_fixed_tuple(sources[tile], n), to_fixed_tuple(slots[tile], n)
            for column in range(0, out.shape[1], LANES):
                store(out, write, column, combine(H, combine(B, load(inputs, read, column))))

    def forward(
        inputs: Singles,
        sources: Table,
        targets: Table,
        panels: Singles,
        bias: Singles,
        elu: Singles,
        rates: Singles,
        factors: Singles,
        products: Singles,
    ) -> None:
        """Write ``ELU(A ((G taps) * (B inputs)) + bias)``, and that plus 1 unless `rates` is empty.

        It takes a batch of tiles at a time through `factors` and `products`, of shape
        (n_batch, n, width), which stay in the cache. `sources` has shape (n_tiles, n_parts, n).
        """
        width, last = inputs.shape[1], np.uint32(len(inputs) - 1)
        for first in range(0, len(targets), len(factors)):
            n_tiles = min(len(factors), len(targets) - first)
            for tile in range(n_tiles):
                if n == 1 and width == 1:  # the sound; unsigned indices need no test for a sign
                    for part in range(sources.shape[1]):
                        sample = min(np.uint32(sources[np.uintp(first + tile), part, 0]), last)
                        factors[tile, 0, part] = inputs[sample, 0]
                    continue
                for part in range(sources.shape[1]):
                    read = to_fixed_tuple(sources[first + tile, part], n)
                    for column in range(0, width, LANES):
                        values = combine(H, combine(B, load(inputs, read, column)))
                        store(factors[tile], all_rows, part * width + column, values)
            for j in range(n):
                multiply(factors[:n_tiles, j], panels[j], products[:, j])
            for tile in range(n_tiles):
                write = to_fixed_tuple(targets[first + tile], m)
                for column in range(0, elu.shape[1], LANES):
                    drive = combine(A, combine(H, load(products[tile], all_rows, column)))
                    activations, as_rates = elu_and_rate(drive + load(bias, bias_rows, column))
                    store(elu, write, column, activations)
                    if len(rates):
                        store(rates, write, column, as_rates)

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

    steps = [spread, forward, unfinish, unspread]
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
