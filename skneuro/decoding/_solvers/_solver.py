"""Hand a block of cells to the batched solver that equals an estimator."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.svm import LinearSVC

from skneuro._types import Floats, Indices, Mask
from skneuro.decoding._cells._features import Block
from skneuro.decoding._cells._table import equal_sizes
from skneuro.decoding._solvers import _iterative, _lda, _losses
from skneuro.decoding._solvers import _least_squares as closed_form
from skneuro.decoding._solvers._reduction import Reduction

# Outside this RMS, scikit-learn's iterations stop far from the optimum that ours find.
_CONVERGENT_RMS = (0.05, 200)


def count_outputs(classes: NDArray[Any] | None) -> int:
    """Count the decision values per trial: one, or one per class if there are more than two."""
    return 1 if classes is None or len(classes) == 2 else len(classes)


@dataclass(frozen=True)
class Solver:
    """Fits a block of cells as `final` would, after `scaler` and `reduction`."""

    scaler: Any
    final: Any
    classes: NDArray[Any] | None
    reduction: Reduction | None = None

    @property
    def is_iterative(self) -> bool:
        """Whether scikit-learn only approaches the solution."""
        return isinstance(self.final, LinearSVC | LogisticRegression)

    @property
    def n_outputs(self) -> int:
        """The number of decision values per trial."""
        return count_outputs(self.classes)

    @property
    def _has_margins(self) -> bool:
        """Whether each output is a two-class problem of its own, with an iterative solver."""
        return self.is_iterative and (isinstance(self.final, LinearSVC) or self.n_outputs == 1)

    @property
    def scaling(self) -> tuple[bool, bool]:
        """The scaler's ``with_mean`` and ``with_std``."""
        scaler = self.scaler
        return (False, False) if scaler is None else (bool(scaler.with_mean), bool(scaler.with_std))

    def bind(self, targets: NDArray[Any], subsets: list[Indices]) -> Callable[[Block], Floats]:
        """Return a function from a block to each fold's weights on the raw features.

        `subsets` lists each fold's training trials, with none twice. The weights are as in
        `_least_squares`, after a first axis of folds.
        """
        final = self.final
        is_used = np.zeros((len(subsets), len(targets)), dtype=bool)
        for fold, subset in enumerate(subsets):
            is_used[fold, subset] = True
        is_shrunken_lda = isinstance(final, LinearDiscriminantAnalysis) and final.solver != "svd"

        def solve_folds(block: Block) -> Floats:
            is_tall = self.reduction is None and block.index.shape[1] <= min(map(len, subsets))
            if is_tall and is_shrunken_lda:
                priors = np.array([self._priors(targets[subset]) for subset in subsets])
                return _lda.solve_lda_folds(
                    block, targets, is_used, priors, final.shrinkage, self.scaling
                )
            if is_tall and self._starts_from_all_trials(is_used):
                weights = self._solve_margins(block, targets, subsets)
                if weights is not None:
                    return weights
            if len(subsets) == 1 and np.array_equal(subsets[0], np.arange(len(targets))):
                return self._solve_fold(block, targets)[None]
            blocks = (replace(block, series=block.series.take(rows, axis=1)) for rows in subsets)
            labels = (targets[rows] for rows in subsets)
            return np.stack(list(map(self._solve_fold, blocks, labels)))

        return solve_folds

    def _starts_from_all_trials(self, is_used: Mask) -> bool:
        """Tell whether `Margins.solve_folds` applies, and is worth its one more fit."""
        if not self._has_margins or not self.final.fit_intercept or not all(self.scaling):
            return False
        return len(is_used) > 2 and bool(is_used.mean() > 0.6)

    def _solve_margins(
        self, block: Block, codes: NDArray[Any], subsets: list[Indices]
    ) -> Floats | None:
        """Fit all folds by `Margins.solve_folds`, and leave `block` as it is."""
        margins, (n_cells, n_features) = self._margins(codes), block.index.shape
        costs = np.zeros((len(subsets), *margins.costs.shape))
        for fold, subset in enumerate(subsets):
            costs[fold][:, subset] = self._margins(codes[subset]).costs
        block = replace(block, series=block.series.copy())
        means, scales = closed_form.standardize(block.series[None], True, True)
        weights = np.zeros((len(subsets), n_cells, self.n_outputs, n_features + 1))
        for size, cells in equal_sizes(block.sizes):
            found = margins.solve_folds(block.stack(size, cells), costs)
            if found is None:
                return None
            weights[:, cells, :, :size] = found[..., :-1]
            weights[:, cells, :, -1:] = found[..., -1:]
        return closed_form.undo_scaling(weights, means[0, block.index], scales[0, block.index])

    def _solve_fold(self, block: Block, targets: NDArray[Any]) -> Floats:
        """Fit on all the trials of `block`."""
        solve = partial(self._solve_if_convergent, self._bind_final(targets))
        if self.reduction is not None:
            solve = partial(self.reduction.solve, solve, n_outputs=self.n_outputs)
        n_cells, n_features = block.index.shape
        means, scales = closed_form.standardize(block.series[None], *self.scaling)
        weights = np.zeros((n_cells, self.n_outputs, n_features + 1))
        for size, cells in equal_sizes(block.sizes):
            found = solve(block.stack(size, cells))
            weights[cells, :, :size], weights[cells, :, -1] = found[..., :-1], found[..., -1]
        return closed_form.undo_scaling(weights, means[0, block.index], scales[0, block.index])

    def _priors(self, targets: NDArray[Any]) -> Floats:
        if self.final.priors is None:
            return np.bincount(targets) / len(targets)
        return np.asarray(self.final.priors, dtype=float)

    def _solve_if_convergent(self, solve: Callable[[Floats], Floats], Z: Floats) -> Floats:
        """Solve, but leave to scikit-learn the unscaled cells on which its iterations stall."""
        if not self.is_iterative or (self.scaler is not None and self.scaler.with_std):
            return solve(Z)
        level = np.sqrt(np.median(np.vecdot(Z, Z), axis=1) / Z.shape[2])
        stalls = (level < _CONVERGENT_RMS[0]) | (level > _CONVERGENT_RMS[1])
        Z[stalls] = 0
        weights = solve(Z)
        weights[stalls] = np.nan
        return weights

    def _bind_final(self, targets: NDArray[Any]) -> Callable[[Floats], Floats]:
        final, n = self.final, len(targets)
        ridge = partial(closed_form.solve_ridge, alpha=getattr(final, "alpha", 0))
        if self.classes is None:
            return lambda Z: ridge(Z, targets[None], np.ones(n), fit_intercept=final.fit_intercept)
        if isinstance(final, LinearDiscriminantAnalysis):
            priors = self._priors(targets)
            if final.solver == "svd":
                return lambda Z: _lda.solve_lda_svd(Z, targets, priors, final.tol)
            return lambda Z: _lda.solve_lda(Z, targets, priors, final.shrinkage)
        if self._has_margins:
            return self._margins(targets).solve
        signs, weights = self._signs_and_weights(targets)
        if isinstance(final, RidgeClassifier):
            return lambda Z: ridge(Z, signs, weights, fit_intercept=final.fit_intercept)
        bias = float(final.fit_intercept)
        return lambda Z: _iterative.solve_multinomial(Z, targets, final.C * weights, bias)

    def _signs_and_weights(self, codes: NDArray[Any]) -> tuple[Floats, Floats]:
        """Return each output's side of each trial, and the weight of the trial's class."""
        assert self.classes is not None
        counts, given = np.bincount(codes), self.final.class_weight or {}
        if given == "balanced":
            weights = len(codes) / len(counts) / counts
        else:
            weights = np.array([given.get(label, 1.0) for label in self.classes], float)
        positives = np.arange(len(counts)) if len(counts) > 2 else np.array([1])
        return np.where(codes == positives[:, None], 1.0, -1.0), weights[codes]

    def _margins(self, codes: NDArray[Any]) -> _iterative.Margins:
        final, (signs, weights) = self.final, self._signs_and_weights(codes)
        is_svm = isinstance(final, LinearSVC)
        liblinear = is_svm or final.solver == "liblinear"  # which penalises the intercept
        bias = float(final.fit_intercept * (final.intercept_scaling if liblinear else 1))
        # One against the rest, liblinear weights the one class and not the rest.
        costs = final.C * np.where((signs > 0) | (len(signs) == 1), weights, 1.0)
        loss = _losses.LOGISTIC
        if is_svm:
            loss = _losses.HINGE if final.loss == "hinge" else _losses.SQUARED_HINGE
        return _iterative.Margins(signs, costs, loss, bias, liblinear)
