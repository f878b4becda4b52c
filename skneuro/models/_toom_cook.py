"""A dilated convolution and its ELU on the CPU, with fewer multiplications than the direct sum.

Samples `dilation` apart form an ordinary convolution, so Toom-Cook (Winograd) filtering applies:
``m`` outputs of a kernel of ``k`` taps take ``m + k - 1`` matrix products in place of ``m * k``.
A tile is those ``m`` outputs: ``out = A ((G taps) * (B inputs))``.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from skneuro._threads import Workers

Singles = NDArray[np.float32]

# Points of small magnitude, in reciprocal pairs, keep float32's relative error under 1e-5.
_POINTS = (0, 1, -1, 2, -2, 1 / 2, -1 / 2, 4 / 3, -3 / 4, 3 / 4)
_OUTPUTS_PER_TILE = {2: 5, 3: 6, 4: 5, 5: 4, 6: 5, 7: 4, 8: 4}
_GROUP_VALUES = 2**15  # in one product's operand, so that a group of tiles stays in the cache
_RUN_VALUES = 2**9  # in a run of tiles, so that its rows stay in the first-level cache

kernel: Any = njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract"})


class Transform(NamedTuple):
    """A matrix as its non-zero entries, each row padded with zeros to a multiple of four."""

    columns: NDArray[np.intp]
    values: Singles
    lengths: NDArray[np.intp]


class ToomCookLayer:
    """One layer, with `taps` of shape (kernel, n_in, n_out) transformed in advance."""

    def __init__(self, taps: Singles, bias: Singles, dilation: int) -> None:
        self.outputs, filters, self.inputs = _transforms(len(taps))
        self.weights = np.tensordot(filters, taps, 1).astype(np.float32)
        self.group = max(16, _GROUP_VALUES // max(taps.shape[1:]) - 4)  # 2^k rows would alias
        self.bias, self.dilation = np.tile(bias, self.group), dilation

    def __call__(self, inputs: Singles, elu: Singles, rates: Singles, threads: Workers) -> None:
        """Fill `elu` (n_times, n_out), and `rates` with ELU + 1 unless it is empty."""
        n_blocks, n_left = divmod(len(elu), len(self.outputs.lengths) * self.dilation)
        n_tiles = n_blocks * self.dilation + min(n_left, self.dilation)
        n_parts = min(threads.n_threads, -(-n_tiles // self.group))

        def run(part: int) -> None:
            _convolve(
                inputs, self.inputs, self.weights, self.outputs, self.bias, self.dilation,
                part * n_tiles // n_parts, (part + 1) * n_tiles // n_parts, self.group, elu, rates,
            )  # fmt: skip

        list(threads.map(run, range(n_parts)))


@cache
def _transforms(k: int) -> tuple[Transform, NDArray[np.float64], Transform]:
    """Give A, G and B. Other kernel sizes get the direct sum, written in the same form."""
    if k not in _OUTPUTS_PER_TILE:
        return _sparse(np.ones((1, k))), np.eye(k), _sparse(np.eye(k))
    m = _OUTPUTS_PER_TILE[k]

    def evaluate(degree: int) -> NDArray[np.float64]:
        """Map a polynomial's coefficients to its values at the points and at infinity."""
        return np.vstack([np.vander(_POINTS[: m + k - 2], degree, True), np.eye(degree)[-1]])

    return _sparse(evaluate(m).T), evaluate(k), _sparse(np.linalg.inv(evaluate(m + k - 1)).T)


def _sparse(matrix: NDArray[Any]) -> Transform:
    matrix = np.pad(np.where(np.abs(matrix) > 1e-12, matrix, 0), [(0, 0), (0, 3)])
    columns = np.argsort(matrix == 0, axis=1, kind="stable")
    values = np.take_along_axis(matrix, columns, axis=1)
    lengths = -(-np.count_nonzero(values, axis=1) // 4) * 4
    return Transform(np.where(values, columns, columns[:, :1]), values.astype(np.float32), lengths)


@kernel
def _convolve(
    inputs: Singles,
    before: Transform,
    weights: Singles,
    after: Transform,
    bias: Singles,
    dilation: int,
    first_tile: int,
    last_tile: int,
    group: int,
    elu: Singles,
    rates: Singles,
) -> None:
    n, n_in, n_out = weights.shape
    m, edge = len(after.lengths), len(elu) % dilation
    longest = max(1, _RUN_VALUES // n_out)
    spread = np.empty((n, group, n_in), np.float32)
    products = np.empty((n, group, n_out), np.float32)
    runs = np.empty((group, 3), np.intp)
    for first in range(first_tile, last_tile, group):
        # Neighbouring tiles lie side by side in memory, so a run of them is transformed as one
        # long vector. A run stops at `edge`: each of its rows is wholly inside the data or outside.
        size, n_runs, place = min(group, last_tile - first), 0, 0
        while place < size:
            block, phase = divmod(first + place, dilation)
            length = min(size - place, longest, (edge if phase < edge else dilation) - phase)
            runs[n_runs, 0], runs[n_runs, 1] = block * m * dilation + phase, place
            runs[n_runs, 2] = length
            n_runs, place = n_runs + 1, place + length
        _transform(before, runs[:n_runs], 0, inputs, dilation, spread.reshape(-1, n_in), group)
        for i in range(n):
            np.dot(spread[i, :size], weights[i], products[i, :size])
        _transform(after, runs[:n_runs], 1, products.reshape(-1, n_out), group, elu, dilation)
        _activate(runs[:n_runs], m, dilation, bias, elu, rates)


@kernel
def _transform(
    transform: Transform,
    runs: NDArray[np.intp],
    side: int,
    source: Singles,
    source_stride: int,
    target: Singles,
    target_stride: int,
) -> None:
    """Apply a matrix to strided rows. Column `side` of `runs` has the starts in `source`."""
    columns, values, lengths = transform
    x, y, width = source.reshape(-1), target.reshape(-1), source.shape[1]
    for run in range(len(runs)):
        start, n_rows = runs[run, side], runs[run, 2]
        last = len(source) - n_rows  # rows past the end feed only outputs past the end
        for i in range(len(lengths)):
            row = runs[run, 1 - side] + i * target_stride
            if row >= len(target):
                break
            out = np.uintp(row * width)  # unsigned, or a test for negative indices stops SIMD
            for j in range(0, lengths[i], 4):
                a = np.uintp(min(start + columns[i, j] * source_stride, last) * width)
                b = np.uintp(min(start + columns[i, j + 1] * source_stride, last) * width)
                c = np.uintp(min(start + columns[i, j + 2] * source_stride, last) * width)
                d = np.uintp(min(start + columns[i, j + 3] * source_stride, last) * width)
                p, q, r, s = values[i, j], values[i, j + 1], values[i, j + 2], values[i, j + 3]
                for u in range(np.uintp(n_rows * width)):
                    term = p * x[a + u] + q * x[b + u] + r * x[c + u] + s * x[d + u]
                    y[out + u] = y[out + u] + term if j else term


@kernel
def _activate(
    runs: NDArray[np.intp], m: int, dilation: int, bias: Singles, elu: Singles, rates: Singles
) -> None:
    """Add the bias, which is tiled to a group's length, and apply ELU to the runs' outputs."""
    x, y, width = elu.reshape(-1), rates.reshape(-1), elu.shape[1]
    for run in range(len(runs)):
        for row in range(runs[run, 0], min(runs[run, 0] + m * dilation, len(elu)), dilation):
            start = np.uintp(row * width)
            for u in range(np.uintp(runs[run, 2] * width)):
                rate = _elu_plus_one(x[start + u] + bias[u])
                x[start + u] = rate - np.float32(1)
                if len(y):
                    y[start + u] = rate


@njit(inline="always")
def _elu_plus_one(x: Any) -> Any:
    """Give ``exp(x)`` below 0 and ``1 + x`` above, in arithmetic that vectorises as libm cannot."""
    single = np.float32
    negative = min(max(x, single(-70)), single(0))
    # exp(x) = 2^k exp(r), with |r| <= ln(2) / 2 and ln(2) in two parts to keep r exact.
    k = np.floor(negative * single(1.442695041) + single(0.5))
    r = negative - k * single(0.693359375) + k * single(2.12194440e-4)
    series = single(1 / 120) + r * single(1 / 720)
    series = single(1 / 2) + r * (single(1 / 6) + r * (single(1 / 24) + r * series))
    power = np.int32((np.int32(k) + 127) << 23).view(single)
    below = (single(1) + r * (single(1) + r * series)) * power * single(x > single(-70))
    return below if x < 0 else single(1) + x
