"""Read trials as features, a cache-sized block of time points at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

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
class Detrender:
    """Subtracts the part of the data that nuisance regressors explain, with the labels held fixed.

    This is an analysis of covariance. It keeps the data's mean and the size of a real effect.

    Attributes
    ----------
    basis, fit : arrays of shape (n_single_trials, n_regressors)
        The centred regressors, and the weights on the trials that give their coefficients.
    """

    basis: Floats
    fit: Floats

    @classmethod
    def make(cls, nuisance: Floats, rows: Indices, targets: NDArray[Any]) -> Self:
        """Fit on `rows` of `nuisance`, whose class codes or float targets are `targets`."""
        regressors, labels = nuisance[rows.T.ravel()], np.tile(targets, rows.shape[1])
        basis = orth(regressors - regressors.mean(axis=0), rcond=1e-8)
        if labels.dtype.kind == "f":
            effects = (labels - labels.mean())[:, None]
        else:
            effects = np.equal.outer(labels, np.unique(labels)).astype(np.float64)
        beside_effects = basis - effects @ np.linalg.lstsq(effects, basis)[0]
        return cls(basis, np.linalg.pinv(beside_effects, rcond=1e-6).T)

    def apply(self, series: Floats) -> None:
        """Detrend, in place, each row of an array of shape (n_series, n_single_trials)."""
        step = 1 + _CACHED_VALUES // series.shape[1]
        for start in range(0, len(series), step):
            part = series[start : start + step]
            # A flat channel must stay exactly flat, or scaling would magnify its rounding errors.
            part -= ((part - part[:, :1]) @ self.fit) @ self.basis.T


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
    detrender : Detrender or None
        Removes drift from the single trials, before they are averaged.
    """

    data: NDArray[Any]
    rows: NDArray[np.intp]
    width: int = 1
    detrender: Detrender | None = None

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
        if self.detrender is None:
            block = samples[self.rows[:, 0]].astype(np.float64, copy=False)
            for column in self.rows.T[1:]:
                block += samples[column]
        else:
            singles = np.ascontiguousarray(samples[self.rows.T.ravel()], dtype=np.float64)
            self.detrender.apply(singles.reshape(len(singles), -1).T)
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
        rows = self.rows if self.detrender is None else self.rows.T.reshape(-1, 1)
        block = np.empty((span.stop - span.start, self.n_features, len(rows)))
        _gather(self.data, rows, span.start, self.width, block)
        if self.detrender is not None:
            self.detrender.apply(block.reshape(-1, len(rows)))
        if len(rows) > len(self.rows):
            return block.reshape(*block.shape[:2], *self.rows.T.shape).mean(axis=2)
        return block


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
