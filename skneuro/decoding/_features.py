"""Read trials as features, a cache-sized block of time points at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.linalg import orth

from skneuro._kernels import kernel

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
_BLOCK_VALUES = 2**20
_CACHED_VALUES = 2**15
_MIN_BLOCK_TIMES = 8  # one cache line of the input


@dataclass(frozen=True)
class Features:
    """A view of some trials. Nothing is copied until a block is read.

    Attributes
    ----------
    data : array of shape (n_trials, n_channels, n_samples)
    rows : array of shape (n, n_averaged)
        Each (pseudo-)trial is the mean of these rows of `data`.
    width : int
        Samples in the window that makes one time point's features.
    nuisance : array of shape (n_trials, n_regressors) or None
        Regressed out of every feature, by a fit on `rows` alone. It must span the constant.
    """

    data: NDArray[Any]
    rows: NDArray[np.intp]
    width: int = 1
    nuisance: Floats | None = None

    @property
    def n_features(self) -> int:
        """Channels times window samples."""
        return self.data.shape[1] * self.width

    @property
    def n_times(self) -> int:
        """The windows that fit in a trial."""
        return self.data.shape[2] - self.width + 1

    def spans(self, n_values: int = _BLOCK_VALUES) -> Iterator[slice]:
        """Divide the time points into blocks of about `n_values` values."""
        step = max(_MIN_BLOCK_TIMES, n_values // (len(self.rows) * self.n_features))
        return (slice(t, min(t + step, self.n_times)) for t in range(0, self.n_times, step))

    def read(self, span: slice) -> Floats:
        """Give a new array of shape (n, n_features, n_span), as MNE lays trials out."""
        samples = self.data[:, :, span.start : span.stop + self.width - 1]
        if self.nuisance is None:
            block = samples[self.rows[:, 0]].astype(np.float64, copy=False)
            for column in self.rows.T[1:]:
                block += samples[column]
        else:
            singles = np.ascontiguousarray(samples[self.rows.T.ravel()], dtype=np.float64)
            self._remove_nuisance(singles.reshape(len(singles), -1).T)
            block = singles.reshape(*self.rows.T.shape, *singles.shape[1:]).sum(axis=0)
        if self.rows.shape[1] > 1:
            block /= self.rows.shape[1]
        if self.width == 1:
            return block
        windows = sliding_window_view(block, span.stop - span.start, axis=2)
        return windows.reshape(len(block), self.n_features, -1, copy=True)

    def read_by_time(self, span: slice) -> Floats:
        """Give a new array of shape (n_span, n_features, n): trials last, for the solvers."""
        # Regressors are fitted to single trials, so those are averaged afterwards.
        rows = self.rows if self.nuisance is None else self.rows.T.reshape(-1, 1)
        block = np.empty((span.stop - span.start, self.n_features, len(rows)))
        _gather(self.data, rows, span.start, self.width, block)
        if self.nuisance is not None:
            self._remove_nuisance(block.reshape(-1, len(rows)))
        if len(rows) > len(self.rows):
            return block.reshape(*block.shape[:2], *self.rows.T.shape).mean(axis=2)
        return block

    @cached_property
    def _nuisance_basis(self) -> Floats:
        """Orthonormal columns that span the regressors, on the single trials in use."""
        assert self.nuisance is not None
        return orth(self.nuisance[self.rows.T.ravel()], rcond=1e-8)

    def _remove_nuisance(self, series: Floats) -> None:
        """Replace each row of `series`, of shape (n_series, n_single_trials), by its residuals."""
        basis, step = self._nuisance_basis, 1 + _CACHED_VALUES // series.shape[1]
        for start in range(0, len(series), step):
            part = series[start : start + step]
            # A flat channel must come out as exact zeros, or scaling would magnify its rounding.
            part -= part[:, :1].copy()
            part -= (part @ basis) @ basis.T


@kernel()
def _gather(
    data: NDArray[Any], rows: NDArray[np.intp], start: int, width: int, block: Floats
) -> None:
    """Average and transpose, eight trials at a time so that writes fill whole cache lines."""
    n, n_averaged = rows.shape
    for low in range(0, n, 8):
        for feature in range(block.shape[1]):
            channel, first = np.uintp(feature // width), start + feature % width
            for t in range(len(block)):
                sample = np.uintp(first + t)
                for i in range(np.uintp(low), np.uintp(min(low + 8, n))):
                    total = np.float64(data[np.uintp(rows[i, 0]), channel, sample])
                    if n_averaged > 1:
                        for k in range(1, n_averaged):
                            total += data[rows[i, k], channel, sample]
                        total /= n_averaged
                    block[t, feature, i] = total
