"""Linear algebra inside kernels, for matrices so small that calling LAPACK would cost more."""

import numpy as np

from skneuro._kernels import kernel
from skneuro._types import Floats

_MAX_TILED_ROWS = 96  # beyond this, BLAS is the faster way to a Gram matrix
_PANEL_ROWS = 32
MIN_BLAS_ROWS = 12  # below this, calling BLAS costs more than the product
_SHORT_ROW = 64  # too short for vectorised sums, and for skipping the lower triangle to pay

# Sums may be reordered, which lets them vectorise; NaN keeps its meaning.
compiled = kernel(error_model="numpy", fastmath={"reassoc", "contract", "nsz"})


@compiled
def upper_gram(rows: Floats, gram: Floats) -> None:
    """Fill the upper triangle of ``rows @ rows.T``. Some entries below it are written too."""
    p = len(rows)
    if p >= MIN_BLAS_ROWS and rows.shape[1] <= _SHORT_ROW:
        np.dot(rows, rows.T, gram)
        return
    if p <= _MAX_TILED_ROWS:
        for j in range(0, p, 4):
            for k in range(j, p, 2):
                _gram_tile(rows, j, k, gram)
        return
    for low in range(0, p, _PANEL_ROWS):
        product = np.dot(rows[low : low + _PANEL_ROWS], rows[low:].T)
        for j in range(len(product)):
            row = gram[low + j, low:]
            for k in range(len(row)):
                row[k] = product[j, k]


@kernel(inline="always")
def _gram_tile(rows: Floats, top: int, left: int, gram: Floats) -> None:
    """Multiply four rows by two, with the eight sums in registers. At an edge, the last repeats."""
    last = len(rows) - 1
    a, b, c, d = top, min(top + 1, last), min(top + 2, last), min(top + 3, last)
    x, y = left, min(left + 1, last)
    ax = bx = cx = dx = ay = by = cy = dy = 0.0
    for i in range(rows.shape[1]):
        ax += rows[a, i] * rows[x, i]
        bx += rows[b, i] * rows[x, i]
        cx += rows[c, i] * rows[x, i]
        dx += rows[d, i] * rows[x, i]
        ay += rows[a, i] * rows[y, i]
        by += rows[b, i] * rows[y, i]
        cy += rows[c, i] * rows[y, i]
        dy += rows[d, i] * rows[y, i]
    gram[a, x], gram[b, x], gram[c, x], gram[d, x] = ax, bx, cx, dx
    gram[a, y], gram[b, y], gram[c, y], gram[d, y] = ay, by, cy, dy


@compiled
def cholesky(matrix: Floats, upper: Floats) -> None:
    """Factor the upper triangle as ``U' U``. The diagonal of `upper` holds reciprocals."""
    p = len(matrix)
    if p <= _MAX_TILED_ROWS:
        _factor_rows(matrix, upper, 0, p)
        return
    # One product takes all finished rows out of the next few.
    left, right = np.empty(p * _PANEL_ROWS), np.empty(p * p // 4 + p)
    product = np.empty(p * _PANEL_ROWS)
    _factor_rows(matrix, upper, 0, _PANEL_ROWS)
    for low in range(_PANEL_ROWS, p, _PANEL_ROWS):
        height, width = min(_PANEL_ROWS, p - low), p - low
        above = left[: low * height].reshape(low, height)
        beside = right[: low * width].reshape(low, width)
        for k in range(low):
            row = upper[k, low:]
            for i in range(width):
                beside[k, i] = row[i]
            for i in range(height):
                above[k, i] = row[i]
        taken = np.dot(above.T, beside, product[: height * width].reshape(height, width))
        for j in range(height):
            for i in range(width):
                column = np.uintp(low + i)
                upper[low + j, column] = matrix[low + j, column] - taken[j, i]
        _factor_rows(matrix, upper, low, low + height)


@compiled
def _factor_rows(matrix: Floats, upper: Floats, low: int, high: int) -> None:
    """Factor some rows. Later ones start in `upper`, with the rows before `low` taken out."""
    p = np.uintp(len(matrix))  # unsigned, or a test for negative indices stops SIMD
    for j in range(low, high):
        first = np.uintp(j // 4 * 4)  # from a whole vector on; entries before j are never read
        if low == 0:
            for i in range(first, p):
                upper[j, i] = matrix[j, i]
        for k in range(low, j - 3, 4):  # four rows a pass, to load and store this one less often
            q, r, s, t = upper[k, j], upper[k + 1, j], upper[k + 2, j], upper[k + 3, j]
            for i in range(first, p):
                upper[j, i] -= (
                    q * upper[k, i]
                    + r * upper[k + 1, i]
                    + s * upper[k + 2, i]
                    + t * upper[k + 3, i]
                )
        for k in range(j // 4 * 4, j):
            q = upper[k, j]
            for i in range(first, p):
                upper[j, i] -= q * upper[k, i]
        reciprocal = 1 / np.sqrt(upper[j, j])
        for i in range(first, p):
            upper[j, i] *= reciprocal
        upper[j, j] = reciprocal


@compiled
def solve_cholesky(upper: Floats, right: Floats, solution: Floats) -> float:
    """Solve the factored system, and return ``right @ solution``."""
    p = np.uintp(len(right))
    for j in range(p):
        solution[j] = right[j]
    for j in range(len(right)):
        value = solution[j] * upper[j, j]
        solution[j] = value
        for k in range(np.uintp(j + 1), p):
            solution[k] -= value * upper[j, k]
    gain = dot(solution, solution)
    for j in range(len(right) - 1, -1, -1):
        value = solution[j]
        for k in range(np.uintp(j + 1), p):
            value -= upper[j, k] * solution[k]
        solution[j] = value * upper[j, j]
    return gain


@compiled
def dot(first: Floats, second: Floats) -> float:
    """Sum the products of two vectors."""
    total = 0.0
    for i in range(len(first)):
        total += first[i] * second[i]
    return total
