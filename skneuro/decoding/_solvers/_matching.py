"""Which scikit-learn estimators the batched solvers reproduce, and with what arguments."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from skneuro._seeds import draw_seed
from skneuro._threads import workers
from skneuro._types import Estimator, Floats, Indices, Mask
from skneuro.decoding._cells._features import Block
from skneuro.decoding._cells._table import equal_sizes
from skneuro.decoding._solvers import _iterative, _lda, _losses
from skneuro.decoding._solvers import _least_squares as closed_form
from skneuro.decoding._solvers._reduction import Reduction

# Outside this RMS, scikit-learn's iterations stop far from the optimum that ours find.
_CONVERGENT_RMS = (0.05, 200)
_FREE = {"random_state", "verbose", "n_jobs", "copy_X", "warm_start", "store_covariance"}
# Parameters that a solver reads. Any other must be at its default, so none can be ignored.
_UNDERSTOOD = {
    LinearSVC: {"C", "class_weight", "fit_intercept", "intercept_scaling", "loss", "dual"},
    LogisticRegression: {"C", "class_weight", "fit_intercept", "intercept_scaling", "solver"},
    LinearDiscriminantAnalysis: {"solver", "shrinkage", "priors", "n_components"},
    RidgeClassifier: {"alpha", "class_weight", "fit_intercept"},
    Ridge: {"alpha", "fit_intercept"},
}
_DEFAULTS = {kind: kind().get_params(deep=False) for kind in _UNDERSTOOD}
_EQUIVALENT = {"penalty": ("l2",), "solver": ("cholesky", "svd")}
_accepted: deque[str] = deque(maxlen=64)


def count_outputs(classes: NDArray[Any] | None) -> int:
    """Count the decision values per trial: one, or one per class if there are more than two."""
    return 1 if classes is None or len(classes) == 2 else len(classes)


def split_steps(estimator: Estimator) -> tuple[Any, Any, Any]:
    """Return ``(StandardScaler or None, PCA or None, final)``.

    Any other Pipeline counts as one final step.
    """
    if type(estimator) is Pipeline:
        *front, final = (step for _, step in estimator.steps if step not in (None, "passthrough"))
        kinds = list(map(type, front))
        if kinds in ([], [StandardScaler], [PCA], [StandardScaler, PCA]):
            steps = dict(zip(kinds, front, strict=True))
            return steps.get(StandardScaler), steps.get(PCA), final
    return None, None, estimator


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
                return self._bind_fold(targets)(block)[None]
            return np.stack(
                [
                    self._bind_fold(targets[subset])(
                        replace(block, series=block.series.take(subset, 1))
                    )
                    for subset in subsets
                ]
            )

        return solve_folds

    def _starts_from_all_trials(self, is_used: Mask) -> bool:
        """Tell whether `Margins.solve_folds` applies, and is worth its one more fit."""
        if not self._has_margins or not self.final.fit_intercept or not all(self.scaling):
            return False
        return len(is_used) > 2 and bool(is_used.mean() > 0.6)

    def _solve_margins(
        self, block: Block, targets: NDArray[Any], subsets: list[Indices]
    ) -> Floats | None:
        margins, series = self._margins(targets), block.series.copy()
        costs = np.zeros((len(subsets), *margins.costs.shape))
        for fold, subset in enumerate(subsets):
            costs[fold][:, subset] = self._margins(targets[subset]).costs
        means, scales = closed_form.standardize(series[None], True, True)
        weights = np.zeros(
            (len(subsets), len(block.index), self.n_outputs, block.index.shape[1] + 1)
        )
        for size, cells in equal_sizes(block.sizes):
            found = margins.solve_folds(replace(block, series=series).stack(size, cells), costs)
            if found is None:
                return None
            weights[:, cells, :, :size], weights[..., -1][:, cells] = (
                found[..., :-1],
                found[..., -1],
            )
        return closed_form.undo_scaling(weights, means[0, block.index], scales[0, block.index])

    def _bind_fold(self, targets: NDArray[Any]) -> Callable[[Block], Floats]:
        solve = partial(self._solve_if_convergent, self._bind_final(targets))
        if self.reduction is not None:
            solve = partial(self.reduction.solve, solve, n_outputs=self.n_outputs)

        def solve_block(block: Block) -> Floats:
            n_cells, n_features = block.index.shape
            means, scales = closed_form.standardize(block.series[None], *self.scaling)
            weights = np.zeros((n_cells, self.n_outputs, n_features + 1))
            for size, cells in equal_sizes(block.sizes):
                found = solve(block.stack(size, cells))
                weights[cells, :, :size], weights[cells, :, -1] = found[..., :-1], found[..., -1]
            return closed_form.undo_scaling(weights, means[0, block.index], scales[0, block.index])

        return solve_block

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


def find_solver(
    estimator: Estimator, classes: NDArray[Any] | None, as_given: Estimator | None = None
) -> Solver | None:
    """Return the batched solver that reproduces `estimator`, or None if there is none.

    `as_given` is the same estimator before its parts were seeded.
    """
    scaler, pca, final = split_steps(estimator)
    if type(final) not in _UNDERSTOOD:
        return None
    reduction = None
    if pca is not None:
        # Without a seed of the user's, no one approximation is asked for, so none is made.
        is_unseeded = as_given is not None and split_steps(as_given)[1].random_state is None
        exact = pca.svd_solver in ("full", "covariance_eigh") or (
            pca.svd_solver == "auto" and is_unseeded
        )
        reduction = Reduction(pca, exact, rescaled=isinstance(final, LinearDiscriminantAnalysis))
    solver = Solver(scaler, final, classes, reduction)
    defaults, params = _DEFAULTS[type(final)], final.get_params(deep=False)
    for name, value in params.items():
        if name in _FREE | _UNDERSTOOD[type(final)]:
            continue
        same = np.ndim(value) == 0 and value in (defaults[name], *_EQUIVALENT.get(name, ()))
        closer = solver.is_iterative and (
            (name == "tol" and value < defaults[name])
            or (name == "max_iter" and value > defaults[name])
        )
        if not (same or closer):
            return None
    return solver if _is_regular(params) else None


def _is_regular(params: dict[str, Any]) -> bool:
    """Exclude the values that make the solution undefined or dependent on the algorithm."""
    strength = params.get("C", params.get("alpha", 1))
    if np.ndim(strength) or not 0 < strength < np.inf or params.get("solver") in ("sag", "saga"):
        return False
    priors, weights = params.get("priors"), params.get("class_weight")
    if priors is not None and not (np.min(priors) > 0 and np.isclose(np.sum(priors), 1)):
        return False
    return not isinstance(weights, dict) or min(weights.values(), default=1) > 0


def check_estimator(estimator: Estimator, classes: NDArray[Any] | None) -> None:
    """Have scikit-learn refuse the settings that it would, by fitting a few made-up trials."""
    _, pca, final = split_steps(estimator)
    labels = np.arange(3.0) if classes is None else classes
    if pca is not None:
        pca._validate_params()  # how many components are too many depends on the data
    settings = repr((type(final), final.get_params(deep=False), labels.tolist()))
    if settings not in _accepted:  # the fit takes as long as several small folds
        y = np.repeat(labels, 3)
        X = np.random.default_rng(0).standard_normal((len(y), max(1, len(labels) - 1)))
        with workers(1):  # once woken, BLAS's threads would spin on the cores that the folds need
            seeded(clone(final), np.random.default_rng(0)).fit(X, y)
        _accepted.append(settings)


def seeded(estimator: Estimator, rng: np.random.Generator) -> Any:
    """Seed the parts that have no seed, or they would draw on the global generator."""
    seed = draw_seed(rng, 31)
    params = estimator.get_params()
    unseeded = [k for k, v in params.items() if k.split("__")[-1] == "random_state" and v is None]
    return estimator.set_params(**dict.fromkeys(unseeded, seed))
