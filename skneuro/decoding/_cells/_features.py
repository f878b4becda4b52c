"""Read trials as features, a cache-sized block of cells at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import orth

from skneuro._kernels import kernel
from skneuro._types import Floats, Indices
from skneuro._validation import Trials
from skneuro.decoding._cells._deconfounder import Deconfounder
from skneuro.decoding._cells._table import Cells

_BLOCK_VALUES = 2**20
_CACHED_VALUES = 2**15
_GATHERED_TRIALS = 32
_MIN_BLOCK_CELLS = 8  # one cache line of the input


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
    def make(cls, nuisance: Floats | None, rows: Indices, targets: NDArray[Any]) -> Self | None:
        """Fit on `rows` of `nuisance`, whose class codes or float targets are `targets`."""
        if nuisance is None:
            return None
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
class Block:
    """The features of some cells, for the solvers, which may overwrite them.

    Attributes
    ----------
    series : array of shape (n_series, n_trials)
        Each holds one channel at one sample, over the trials.
    index : array of shape (n_cells, n_features)
        Each cell's features, as rows of `series`.
    sizes : array of shape (n_cells,)
        How many of those are no padding.
    """

    series: Floats
    index: Indices
    sizes: Indices

    @classmethod
    def of(cls, Z: Floats) -> Self:
        """Wrap cells that share nothing, of shape (n_cells, n_features, n_trials)."""
        index = np.arange(Z.shape[0] * Z.shape[1]).reshape(Z.shape[:2])
        series = np.ascontiguousarray(Z).reshape(-1, Z.shape[2])
        return cls(series, index, np.full(len(Z), Z.shape[1], dtype=np.intp))

    def stack(self, size: int, cells: Indices | slice) -> Floats:
        """Lay out cells of one size as (n_cells, size, n_trials)."""
        index = self.index[cells, :size]
        if np.array_equal(index.ravel(), np.arange(len(self.series))):
            return self.series.reshape(*index.shape, -1)
        return self.series[index]


@dataclass(frozen=True)
class Features:
    """A view of some trials. Nothing is copied until a block is read.

    Attributes
    ----------
    data : array of shape (n_trials, n_channels, n_samples)
    rows : array of shape (n, n_averaged)
        Each (pseudo-)trial is the mean of these rows of `data`.
    cells : Cells
    detrender : Detrender or None
        Removes drift from the single trials, before they are averaged.
    deconfounder : Deconfounder or None
        Removes confounds from them, before that.
    """

    data: NDArray[Any]
    rows: Indices
    cells: Cells
    detrender: Detrender | None = None
    deconfounder: Deconfounder | None = None

    @classmethod
    def for_training(
        cls,
        trials: Trials,
        rows: Indices,
        targets: NDArray[Any],
        cells: Cells,
        drift: Floats | None,
    ) -> Self:
        """View training trials without their confounds, and without the `drift` regressors."""
        deconfounder = None
        if trials.confounds is not None:
            deconfounder, drift = Deconfounder.fit(
                trials.data, trials.confounds, rows.ravel(), cells, drift
            )
        return cls(trials.data, rows, cells, Detrender.make(drift, rows, targets), deconfounder)

    @classmethod
    def for_testing(
        cls, trials: Trials, rows: Indices, cells: Cells, deconfounder: Deconfounder | None
    ) -> Self:
        """View other trials, with the training trials' fit of the confounds subtracted."""
        if deconfounder is None:
            return cls(trials.data, rows, cells)
        deconfounder = deconfounder.for_trials(trials.confounds)
        basis = deconfounder.test_basis(rows.T.ravel())
        refit = None if basis is None else Detrender(basis, fit=basis)
        return cls(trials.data, rows, cells, refit, deconfounder)

    @property
    def is_raw(self) -> bool:
        """Whether nothing is regressed out."""
        return self.detrender is None and self.deconfounder is None

    @property
    def n_features(self) -> int:
        """Per cell, with any padding."""
        return self.cells.channels.shape[1]

    def spans(self, n_values: int = _BLOCK_VALUES, within: slice = slice(None)) -> Iterator[slice]:
        """Divide the cells, or those `within` a span, into blocks of about `n_values` values."""
        step = max(_MIN_BLOCK_CELLS, n_values // (len(self.rows) * self.n_features))
        first, end, _ = within.indices(len(self.cells))
        return (slice(start, min(start + step, end)) for start in range(first, end, step))

    def read_cell(self, cell: int) -> Floats:
        """Return one cell as scikit-learn takes it: shape (n, its own number of features)."""
        span = slice(cell, cell + 1)
        return np.ascontiguousarray(self.read(span)[:, : self.cells.sizes_in(span)[0], 0])

    def read(self, span: slice) -> Floats:
        """Return a new array of shape (n, n_features, n_span), as MNE lays trials out."""
        if not self.is_raw:
            return np.ascontiguousarray(self.read_by_cell(span).T)
        channels, samples = self.cells.channels[span].T.copy(), self.cells.samples[span].T.copy()
        block = np.empty((len(self.rows), *channels.shape))
        _gather_by_trial(self.data, self.rows, channels, samples, block)
        return block

    def read_by_cell(self, span: slice) -> Floats:
        """Return a new array of shape (n_span, n_features, n): trials last, for the solvers."""
        if not self.cells.overlap:
            return self._read_clean(self.cells.channels[span], self.cells.samples[span])
        block = self.read_block(span)
        return block.series[block.index]

    def read_block(self, span: slice) -> Block:
        """Read each value that these cells use once, however many of them share it."""
        channels, samples = self.cells.channels[span], self.cells.samples[span]
        index, n_samples = np.arange(channels.size), self.data.shape[2]
        if self.cells.overlap:
            distinct, index = np.unique(channels * n_samples + samples, return_inverse=True)
            channels, samples = np.divmod(distinct[:, None], n_samples)
        series = self._read_clean(channels, samples).reshape(-1, len(self.rows))
        return Block(series, index.reshape(-1, self.n_features), self.cells.sizes_in(span))

    def _read_clean(self, channels: Indices, samples: Indices) -> Floats:
        # Regressors are fitted to single trials, so those are averaged afterwards.
        rows = self.rows if self.is_raw else self.rows.T.reshape(-1, 1)
        block = np.empty((*channels.shape, len(rows)))
        _gather_by_cell(self.data, rows, channels, samples, block)
        series = block.reshape(-1, len(rows))
        if self.deconfounder is not None:
            self.deconfounder.apply(series, channels.ravel(), samples.ravel(), rows.ravel())
        if self.detrender is not None:
            self.detrender.apply(series)
        if len(rows) > len(self.rows):
            return block.reshape(*block.shape[:2], *self.rows.T.shape).mean(axis=2)
        return block


# Unsigned indices spare numba its check for negative ones.
@kernel(inline="always")
def _average(data: NDArray[Any], rows: Indices, row: int, channel: int, sample: int) -> float:
    total = np.float64(data[np.uintp(rows[row, 0]), np.uintp(channel), np.uintp(sample)])
    if rows.shape[1] > 1:
        for other in range(1, rows.shape[1]):
            total += data[rows[row, other], channel, sample]
        total /= rows.shape[1]
    return total


@kernel()
def _gather_by_trial(
    data: NDArray[Any], rows: Indices, channels: Indices, samples: Indices, block: Floats
) -> None:
    for row in range(len(rows)):
        for feature in range(block.shape[1]):
            for cell in range(block.shape[2]):
                channel, sample = channels[feature, cell], samples[feature, cell]
                block[row, feature, cell] = _average(data, rows, row, channel, sample)


@kernel()
def _gather_by_cell(
    data: NDArray[Any], rows: Indices, channels: Indices, samples: Indices, block: Floats
) -> None:
    """Take a few trials at a time, so that their cache lines last from one cell to the next."""
    for feature in range(block.shape[1]):
        for low in range(0, len(rows), _GATHERED_TRIALS):
            high = min(low + _GATHERED_TRIALS, len(rows))
            for cell in range(len(block)):
                values = data[:, channels[cell, feature], samples[cell, feature]]
                series = block[cell, feature]
                for row in range(np.uintp(low), np.uintp(high)):
                    series[row] = values[np.uintp(rows[row, 0])]
                if rows.shape[1] > 1:
                    for row in range(low, high):
                        for other in range(1, rows.shape[1]):
                            series[row] += values[rows[row, other]]
                        series[row] /= rows.shape[1]
