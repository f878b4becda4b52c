"""One fitted model per cell: as a block of weights, or as scikit-learn estimators."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone
from sklearn.utils.metaestimators import available_if

from skneuro._types import Estimator, Floats
from skneuro.decoding._cells._features import Features
from skneuro.decoding._solvers._matching import Solver, split_scaler

_TILE_VALUES = 2**17  # responses that are scored while still in the cache
_TEST_BLOCK_VALUES = 2**22

# The training cells that it covers, its test cells, and responses of shape
# (n_train_cells, n_outputs, n_trials, n_test_cells). Without generalisation the first axis is 1.
# The next tile may overwrite them: fresh memory costs more than the product with a few channels.
Tile = tuple[slice, slice, NDArray[Any]]


@dataclass(frozen=True)
class LinearModels:
    """Weights of shape (n_cells, n_outputs, n_features + 1), the last being the intercept."""

    weights: Floats
    classes: NDArray[Any] | None
    has_proba: bool

    @classmethod
    def fit(
        cls, estimator: Estimator, solver: Solver, features: Features, targets: NDArray[Any]
    ) -> "LinearModels":
        """Solve in blocks. scikit-learn fits the cells that the solver gives up on."""
        solve, classes = solver.bind(targets), solver.classes
        weights = np.concatenate([solve(features.read_by_cell(span)) for span in features.spans()])
        for cell in np.flatnonzero(~np.isfinite(weights).all(axis=(1, 2))):
            X = features.read(slice(cell, cell + 1))[..., 0]
            y = targets if classes is None else classes[targets]
            weights[cell] = linear_weights(clone(estimator).fit(X, y))
        return cls(weights, classes, hasattr(solver.final, "predict_proba"))

    def __len__(self) -> int:
        return len(self.weights)

    def respond(self, features: Features, method: str, generalize: bool) -> Iterator[Tile]:
        """Yield "decision" values, "proba" (or decisions if there is none), or "predict" codes."""
        n_cells, n_outputs, _ = self.weights.shape
        n = len(features.rows)
        for span in features.spans(_TEST_BLOCK_VALUES):
            block = features.read(span)
            if not generalize:
                coef = np.ascontiguousarray(self.weights[span].transpose(1, 2, 0))
                values = np.einsum("nft,kft->knt", block, coef[:, :-1]) + coef[:, -1:]
                yield slice(1), span, self._convert(values[None], method)
                continue
            columns = np.ones((features.n_features + 1, *block.shape[::2]))
            columns[:-1] = block.transpose(1, 0, 2)
            columns = columns.reshape(len(columns), -1)
            # With many features the product dominates, and it needs tall tiles to be fast.
            step = max(min(len(columns), 64), _TILE_VALUES // (n_outputs * columns.shape[1]))
            tile = np.empty((min(step, n_cells) * n_outputs, columns.shape[1]))
            for cell in range(0, n_cells, step):
                weights = self.weights[cell : cell + step].reshape(-1, len(columns))
                values = np.matmul(weights, columns, out=tile[: len(weights)])
                values = values.reshape(-1, n_outputs, n, block.shape[2])
                yield slice(cell, cell + step), span, self._convert(values, method)

    def _convert(self, values: Floats, method: str) -> NDArray[Any]:
        if method == "predict" and self.classes is not None:
            return values > 0 if values.shape[1] == 1 else values.argmax(axis=1, keepdims=True)
        if method == "proba" and self.has_proba and values.shape[1] > 1:
            return softmax(values, axis=1)
        return values

    def estimator_at(self, cell: int) -> Any:
        """Wrap one cell's weights for a scikit-learn scorer."""
        if self.classes is None:
            return _FixedRegressor(self.weights[cell])
        return _FixedClassifier(self.weights[cell], self.classes, self.has_proba)


@dataclass(frozen=True)
class GeneralModels:
    """Any estimator, fitted at each cell by `mne.decoding.SlidingEstimator`."""

    estimators: list[Any]
    classes: NDArray[Any] | None

    @classmethod
    def fit(
        cls,
        estimator: Estimator,
        classes: NDArray[Any] | None,
        features: Features,
        targets: NDArray[Any],
        n_jobs: int | None,
    ) -> "GeneralModels":
        """Fit in blocks, so that the training trials are never copied whole."""
        from mne.decoding import SlidingEstimator

        y = targets if classes is None else classes[targets]
        sliding = SlidingEstimator(estimator, n_jobs=n_jobs, verbose=False)
        estimators = []
        for span in features.spans(_TEST_BLOCK_VALUES):
            estimators += list(sliding.fit(features.read(span), y).estimators_)
        return cls(estimators, classes)

    def __len__(self) -> int:
        return len(self.estimators)

    @property
    def weights(self) -> Floats:
        """As in `LinearModels`; an AttributeError if the estimators are not linear."""
        return np.stack([linear_weights(estimator) for estimator in self.estimators])

    def respond(self, features: Features, method: str, generalize: bool) -> Iterator[Tile]:
        """As in `LinearModels`."""
        n = len(features.rows)
        for span in features.spans(_TEST_BLOCK_VALUES):
            block = features.read(span)
            if generalize:
                stacked = block.transpose(0, 2, 1).reshape(-1, features.n_features)
                for cell, estimator in enumerate(self.estimators):
                    values = self._output(estimator, stacked, method)
                    yield slice(cell, cell + 1), span, values.reshape(1, len(values), n, -1)
            else:
                pairs = zip(self.estimators[span], block.transpose(2, 0, 1), strict=True)
                values = np.stack([self._output(e, X.copy(), method) for e, X in pairs], axis=2)
                yield slice(1), span, values[None]

    def _output(self, estimator: Estimator, X: Floats, method: str) -> NDArray[Any]:
        """Return shape (n_outputs, n_trials)."""
        if self.classes is None:
            return np.reshape(estimator.predict(X), (1, -1))
        if method == "predict":
            return np.searchsorted(self.classes, estimator.predict(X))[None]
        binary = len(self.classes) == 2
        wants_proba = method == "proba" and not binary and hasattr(estimator, "predict_proba")
        if hasattr(estimator, "decision_function") and not wants_proba:
            values = np.reshape(estimator.decision_function(X), (len(X), -1)).T
            if len(values) != (1 if binary else len(self.classes)):
                raise ValueError("The estimator must give one decision value per class.")
            return values
        if hasattr(estimator, "predict_proba"):
            values = estimator.predict_proba(X).T
        else:
            values = (estimator.predict(X) == self.classes[:, None]).astype(float)
        return values[1:] - values[:1] if binary else values

    def estimator_at(self, cell: int) -> Any:
        """As in `LinearModels`."""
        return self.estimators[cell]


Models = LinearModels | GeneralModels


def decision_values(models: Models, features: Features, generalize: bool) -> Floats:
    """Return shape (n_trials, [n_train_cells,] n_cells[, n_classes])."""
    n_outputs = 1 if models.classes is None or len(models.classes) == 2 else len(models.classes)
    shape = (len(features.rows), len(models) if generalize else 1, len(features.cells), n_outputs)
    result = np.empty(shape)
    for train, test, values in models.respond(features, "decision", generalize):
        result[:, train, test] = values.transpose(2, 0, 3, 1)
    result = result if generalize else result[:, 0]
    return result if n_outputs > 1 else result[..., 0]


def predicted_classes(values: Floats, classes: NDArray[Any]) -> NDArray[Any]:
    """Choose a class from decision values of shape (n_trials,) or (n_trials, n_classes)."""
    return classes[(values > 0).astype(int) if values.ndim == 1 else values.argmax(axis=1)]


def linear_weights(estimator: Estimator) -> Floats:
    """Read a fitted estimator's weights on the raw features: (n_outputs, n_features + 1)."""
    scaler, final = split_scaler(estimator)
    coef = np.atleast_2d(final.coef_).astype(np.float64)
    if scaler is not None and scaler.with_std:
        coef /= scaler.scale_
    offset = coef @ scaler.mean_ if scaler is not None and scaler.with_mean else np.zeros(len(coef))
    return np.column_stack([coef, final.intercept_ - offset])


class _FixedRegressor(RegressorMixin, BaseEstimator):
    def __init__(self, weights: Floats) -> None:
        self.weights = weights

    def predict(self, X: Floats) -> Floats:
        return X @ self.weights[0, :-1] + self.weights[0, -1]


class _FixedClassifier(ClassifierMixin, BaseEstimator):
    def __init__(self, weights: Floats, classes: NDArray[Any], has_proba: bool) -> None:
        self.weights, self.classes_, self.has_proba = weights, classes, has_proba

    def decision_function(self, X: Floats) -> Floats:
        values = X @ self.weights[:, :-1].T + self.weights[:, -1]
        return values[:, 0] if len(self.weights) == 1 else values

    def predict(self, X: Floats) -> NDArray[Any]:
        return predicted_classes(self.decision_function(X), self.classes_)

    @available_if(lambda self: self.has_proba)
    def predict_proba(self, X: Floats) -> Floats:
        values = self.decision_function(X)
        return expit(np.outer(values, [-1, 1])) if values.ndim == 1 else softmax(values, axis=1)
