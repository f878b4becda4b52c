"""Products of small matrices inside a kernel, where they stay in the cache."""

import math

import numpy as np

from skneuro._kernels import kernel
from skneuro._types import Singles
from skneuro.models._tiles._type import LANES, product, store

# A product fills two tiles of six rows: with their factors, 15 of AVX2's 16 registers.
PRODUCT_ROWS, PANEL = 6, 2 * LANES
_CACHE_LINE = 16  # float32 values


def padded_width(n_units: int) -> int:
    """Return the width of the matrix that holds `n_units` units. The others stay at 0."""
    return -(-n_units // LANES) * LANES


def aligned(*shape: int) -> Singles:
    """Make an empty array that starts on a cache line, so that no row of a tile lies across two."""
    size = math.prod(shape)
    memory = np.empty(size + _CACHE_LINE, np.float32)
    start = -(memory.ctypes.data // memory.itemsize) % _CACHE_LINE
    return memory[start : start + size].reshape(shape)


def as_panels(weights: Singles) -> Singles:
    """Cut (..., n_in, n_out) into (..., n_panels, n_in, PANEL), and fill the last with zeros."""
    *stack, n_in, n_out = weights.shape
    panels = aligned(*stack, -(-n_out // PANEL), n_in, PANEL)
    panels[..., -1, :, :] = 0
    for index, start in enumerate(range(0, n_out, PANEL)):
        panels[..., index, :, : n_out - start] = weights[..., start : start + PANEL]
    return panels


@kernel()
def multiply(matrix: Singles, panels: Singles, out: Singles) -> None:
    """Write ``matrix @ weights`` to the first rows of `out`, which has room for whole panels.

    `matrix` may have any strides, and columns beyond the weights' rows.
    """
    out = out[: len(matrix)]  # if the rows run out, the last is computed and stored again
    for index in range(len(panels)):
        for row in range(0, len(matrix), PRODUCT_ROWS):
            rows = (row, row + 1, row + 2, row + 3, row + 4, row + 5)
            left, right = product(matrix, rows, panels[index])
            store(out, rows, index * PANEL, left)
            store(out, rows, index * PANEL + LANES, right)
