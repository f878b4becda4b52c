"""Regress confounds out of the data, by a fit that sees a fold's training trials alone.

Fitting on all trials would make the two sides' residuals mirror each other, and drive scores below
chance (Snoek, Miletic and Scholte, 2019).

Under slow drift that is not enough. The errors of the slopes then go with those of the decoder, and
reach the test trials in step with their labels. So where drift is removed, the test trials also
lose whatever still goes with the confounds among themselves, which takes none of their labels.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import orth

from skneuro._types import Floats, Indices
from skneuro._validation import Trials
from skneuro.decoding._cells._table import Cells
from skneuro.decoding._folds._folded import Folded

_REDUNDANT = 1e-8  # a singular value of the standardised confounds
_SLOW = 0.1  # the share of a confound's SD that drift regressors leave, below which it is drift
_MIN_SPARE_TRIALS = 3
_ROUNDING = 1e-10  # of a feature's size


@dataclass(frozen=True)
class Deconfounder:
    """Subtracts from each value its linear regression on the confounds.

    Attributes
    ----------
    centre : array of shape (n_confounds,)
        The training trials' mean.
    coef : array of shape (n_rows, n_samples, 1 + n_confounds)
        The intercept and the slopes, for those values of a trial that the cells use.
    confounds : array of shape (n_trials, n_confounds)
        Those of the trials that are to be read.
    to_refit : array of shape (n_confounds, n_combinations) or None
        The combinations of confounds to fit again among the test trials; None without drift.
    """

    centre: Floats
    coef: Floats
    confounds: Floats
    to_refit: Floats | None = None

    @classmethod
    def fit(
        cls,
        data: NDArray[Any],
        confounds: Floats,
        rows: Indices,
        cells: Cells,
        drift: Floats | None,
    ) -> tuple[Self, Floats | None]:
        """Fit on the single trials `rows`, and return the drift regressors to use afterwards.

        The slopes are fitted beside the `drift` regressors. A confound that those nearly equal,
        such as the trial's number, has no reliable slope of its own. It joins them instead.
        """
        origin = confounds[rows[0]]  # subtracted first, so that a constant becomes exactly 0
        centre = origin + (confounds[rows] - origin).mean(axis=0)
        to_basis = _orthonormalizer(confounds[rows] - centre)
        basis = (confounds[rows] - centre) @ to_basis
        _require_room(basis, "training")
        if drift is not None:
            trends = orth(drift[rows] - drift[rows].mean(axis=0), rcond=_REDUNDANT)
            basis -= trends @ (trends.T @ basis)
        left, remaining, right = np.linalg.svd(basis, full_matrices=False)
        directions, is_slow = to_basis @ right.T, remaining < _SLOW
        if drift is not None:
            drift = np.column_stack([drift, (confounds - centre) @ directions[:, is_slow]])
        slopes = (left[:, ~is_slow] / remaining[~is_slow]) @ directions[:, ~is_slow].T
        weights = np.column_stack([np.full(len(rows), 1 / len(rows)), slopes])
        to_refit = None if drift is None else directions[:, ~is_slow]
        return cls(centre, _regress(data, rows, weights, cells), confounds, to_refit), drift

    def for_trials(self, confounds: Floats | None) -> Self:
        """Use the same fit on other trials."""
        return self if confounds is None else replace(self, confounds=confounds)

    def test_basis(self, rows: Indices) -> Floats | None:
        """Make the centred, orthonormal regressors to fit among the test trials `rows`, if any."""
        if self.to_refit is None or not self.to_refit.size:
            return None
        regressors = (self.confounds[rows] - self.confounds[rows[0]]) @ self.to_refit
        basis = orth(regressors - regressors.mean(axis=0), rcond=_REDUNDANT)
        _require_room(basis, "test")
        return np.asarray(basis)

    def apply(self, series: Floats, channels: Indices, samples: Indices, rows: Indices) -> None:
        """Turn `series` (n_series, n_rows) into residuals, in place.

        Each series is one of `channels` at one of `samples`, over the trials `rows`.
        """
        design = np.column_stack([np.ones(len(rows)), self.confounds[rows] - self.centre])
        before = np.vecdot(series, series)
        series -= self.coef[channels, samples] @ design.T
        # What rounding leaves of a fully explained feature still follows the confounds, and a
        # scaler would magnify it.
        series[np.vecdot(series, series) <= _ROUNDING**2 * before] = 0


def without_confounds(trials: Trials) -> Trials:
    """Copy the trials, without their regression on the confounds over all of them.

    This is for a null distribution, which needs no folds.
    """
    if trials.confounds is None:
        return trials
    shifted = trials.confounds - trials.confounds[0]
    centred = shifted - shifted.mean(axis=0)
    basis, data = centred @ _orthonormalizer(centred), trials.data.copy()
    for channel in data.swapaxes(0, 1):
        channel -= basis @ (basis.T @ (channel - channel[0]))
    return replace(trials, data=data)


def on_residuals(folded: Folded) -> Folded:
    """Keep only what the confounds leave of the trials, which is what a permutation moves."""
    train, test = folded.train, folded.test
    if train.trials.confounds is None:
        return folded
    training = without_confounds(train.trials)
    testing = training if test.trials is train.trials else without_confounds(test.trials)
    train, test = train._replace(trials=training), test._replace(trials=testing)
    return replace(folded, train=train, test=test)


def with_confounds_in_place(trials: Trials, order: Indices) -> Trials:
    """Give each moved trial the confounds of the place that it moves to."""
    if trials.confounds is None:
        return trials
    return replace(trials, confounds=trials.confounds[np.argsort(order)])


def _require_room(basis: Floats, side: str) -> None:
    n_trials, n_regressors = basis.shape
    if n_regressors and n_trials < n_regressors + _MIN_SPARE_TRIALS:
        raise ValueError(
            f"The confounds take {n_regressors} regressors, which leaves nothing of a fold's "
            f"{n_trials} {side} trials. Use fewer confounds or categories, or other folds."
        )


def _orthonormalizer(centred: Floats) -> Floats:
    """Find the matrix that makes the columns orthonormal, without redundant ones, in any units."""
    lengths = np.linalg.norm(centred, axis=0)
    lengths[lengths == 0] = np.inf
    _, values, right = np.linalg.svd(centred / lengths, full_matrices=False)
    kept = values > _REDUNDANT
    return np.asarray(right[kept].T / values[kept] / lengths[:, None])


def _regress(data: NDArray[Any], rows: Indices, weights: Floats, cells: Cells) -> Floats:
    """Sum the trials `rows` with each column of `weights`, wherever the cells reach."""
    coef = np.zeros((*data.shape[1:], weights.shape[1]))
    samples = slice(cells.samples.min(), cells.samples.max() + 1)
    for channel in np.flatnonzero(np.bincount(cells.channels.ravel())):
        coef[channel, samples] = data[rows, channel, samples].T @ weights
    return coef
