"""One fitted model per cell: as a block of weights, or as scikit-learn estimators."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone
from sklearn.utils.metaestimators import available_if

from skneuro._threads import workers
from skneuro._types import Estimator, Floats, Indices
from skneuro.decoding._cells._features import Features
from skneuro.decoding._cells._table import Cells, equal_sizes
from skneuro.decoding._solvers._matching import split_steps
from skneuro.decoding._solvers._reduction import projection
from skneuro.decoding._solvers._solver import Solver, count_outputs

_TILE_VALUES = 2**17  # responses that are scored while still in the cache
_TEST_BLOCK_VALUES = 2**22
_TRAINING_BLOCK_VALUES = 2**20
_MIN_TASK_VALUES = 2**18  # over all folds; fewer are not worth another thread

# The training cells of a line that it covers, its test cells, and responses of shape
# (n_train_cells, n_outputs, n_trials, n_test_cells). Without generalisation the first axis is 1.
# The next tile may overwrite them: fresh memory costs more than the product with a few channels.
Tile = tuple[slice, slice, NDArray[Any]]
# Is shown some cells, their features (n_cells, n_features, n_trials) and their weights in the first
# fold. Cells whose weights are NaN are shown again, once scikit-learn has fitted them.
Observer = Callable[[slice, Floats, Floats], None]


@dataclass(frozen=True)
class LinearModels:
    """Weights of shape (n_cells, n_outputs, n_features + 1), the last being the intercept."""

    weights: Floats
    classes: NDArray[Any] | None
    has_proba: bool

    @classmethod
    def fit_folds(
        cls,
        estimator: Estimator,
        solver: Solver,
        features: Features,
        targets: NDArray[Any],
        subsets: list[Indices],
        n_jobs: int | None,
        observe: Observer | None = None,
    ) -> list["LinearModels"]:
        """Fit on each of the `subsets` of the trials, reading each block of cells once for all.

        scikit-learn fits the cells that the solver gives up on.
        """
        solve, classes = solver.bind(targets, subsets), solver.classes
        n_cells, n_features = len(features.cells), features.n_features
        weights = np.empty((len(subsets), n_cells, solver.n_outputs, n_features + 1))

        def fit_span(span: slice) -> None:
            block = features.read_block(span)
            unchanged = None if observe is None else block.series[block.index]
            weights[:, span] = solve(block)
            if observe is not None and unchanged is not None:
                observe(span, unchanged, weights[0, span])

        with workers(n_jobs) as threads:
            n_values = n_cells * n_features * len(targets)
            share = max(n_values // (2 * threads.n_threads), _MIN_TASK_VALUES // len(subsets))
            threads.share(fit_span, list(features.spans(min(share, _TRAINING_BLOCK_VALUES))))
        y = targets if classes is None else classes[targets]
        for fold, cell in np.argwhere(~np.isfinite(weights).all(axis=(2, 3))).tolist():
            subset = subsets[fold]
            fitted = clone(estimator).fit(features.read_cell(cell)[subset], y[subset])
            weights[fold, cell] = linear_weights(fitted, n_features)
            if observe is not None:
                span = slice(cell, cell + 1)
                observe(span, features.read_by_cell(span), weights[0, span])
        return [cls(each, classes, hasattr(solver.final, "predict_proba")) for each in weights]

    def __len__(self) -> int:
        return len(self.weights)

    def respond(self, features: Features, method: str, generalize: bool) -> Iterator[Tile]:
        """Yield "decision" values, "proba" (or decisions if there is none), or "predict" codes."""
        if generalize:
            for trained, tested in _lines(len(self), features.cells):
                yield from self._generalize(self.weights[trained], features, tested, method)
            return
        for span in features.spans():
            coef = np.ascontiguousarray(self.weights[span].transpose(1, 2, 0))
            values = np.einsum("nft,kft->knt", features.read(span), coef[:, :-1]) + coef[:, -1:]
            yield slice(1), span, self._convert(values[None], method)

    def _generalize(
        self, line: Floats, features: Features, tested: slice, method: str
    ) -> Iterator[Tile]:
        """Apply each cell's weights in `line` to all the `tested` cells."""
        n_cells, n_outputs, _ = line.shape
        for span in features.spans(_TEST_BLOCK_VALUES, tested):
            block = features.read(span)
            columns = np.ones((features.n_features + 1, *block.shape[::2]))
            columns[:-1] = block.transpose(1, 0, 2)
            columns = columns.reshape(len(columns), -1)
            # With many features the product dominates, and it needs tall tiles to be fast.
            step = max(min(len(columns), 64), _TILE_VALUES // (n_outputs * columns.shape[1]))
            tile = np.empty((min(step, n_cells) * n_outputs, columns.shape[1]))
            for cell in range(0, n_cells, step):
                weights = line[cell : cell + step].reshape(-1, len(columns))
                values = np.matmul(weights, columns, out=tile[: len(weights)])
                values = values.reshape(-1, n_outputs, *block.shape[::2])
                yield slice(cell, cell + step), span, self._convert(values, method)

    def _convert(self, values: Floats, method: str) -> NDArray[Any]:
        if method == "predict" and self.classes is not None:
            return values > 0 if values.shape[1] == 1 else values.argmax(axis=1, keepdims=True)
        if method == "proba" and self.has_proba and values.shape[1] > 1:
            return softmax(values, axis=1)
        return values

    def estimator_at(self, cell: int, size: int) -> Any:
        """Wrap the weights of a cell of `size` features, for a scikit-learn scorer."""
        weights = self.weights[cell][:, np.r_[:size, -1]]
        if self.classes is None:
            return _FixedRegressor(weights)
        return _FixedClassifier(weights, self.classes, self.has_proba)


@dataclass(frozen=True)
class GeneralModels:
    """Any estimator, fitted at each cell by `mne.decoding.SlidingEstimator`."""

    estimators: list[Any]
    classes: NDArray[Any] | None
    n_features: int  # with a searchlight's padding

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
        estimators = np.empty(len(features.cells), dtype=object)
        for span in features.spans(_TEST_BLOCK_VALUES):
            block = features.read(span)
            for size, cells in equal_sizes(features.cells.sizes_in(span)):
                estimators[span][cells] = sliding.fit(block[:, :size, cells], y).estimators_
        return cls(list(estimators), classes, features.n_features)

    def __len__(self) -> int:
        return len(self.estimators)

    @property
    def weights(self) -> Floats:
        """As in `LinearModels`; an AttributeError if the estimators are not linear."""
        return np.stack([linear_weights(fitted, self.n_features) for fitted in self.estimators])

    def respond(self, features: Features, method: str, generalize: bool) -> Iterator[Tile]:
        """As in `LinearModels`."""
        if generalize:
            for trained, tested in _lines(len(self), features.cells):
                yield from self._generalize(self.estimators[trained], features, tested, method)
            return
        for span in features.spans(_TEST_BLOCK_VALUES):
            block, sizes = features.read(span), features.cells.sizes_in(span)
            outputs = [
                self._output(estimator, block[:, : sizes[cell], cell].copy(), method)
                for cell, estimator in enumerate(self.estimators[span])
            ]
            yield slice(1), span, np.stack(outputs, axis=2)[None]

    def _generalize(
        self, line: list[Any], features: Features, tested: slice, method: str
    ) -> Iterator[Tile]:
        """Apply each estimator in `line` to all the `tested` cells, which have one size."""
        n, size = len(features.rows), features.cells.sizes_in(tested)[0]
        for span in features.spans(_TEST_BLOCK_VALUES, tested):
            stacked = features.read(span)[:, :size].transpose(0, 2, 1).reshape(-1, size)
            for cell, estimator in enumerate(line):
                values = self._output(estimator, stacked, method)
                yield slice(cell, cell + 1), span, values.reshape(1, len(values), n, -1)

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

    def estimator_at(self, cell: int, size: int) -> Any:
        """As in `LinearModels`."""
        return self.estimators[cell]


Models = LinearModels | GeneralModels


def training_line_length(n_models: int, test_cells: Cells) -> int:
    """Count the decoders that generalise to each test cell. Both sides have equally many lines."""
    return n_models * test_cells.line_length // len(test_cells)


def _lines(n_models: int, test_cells: Cells) -> Iterator[tuple[slice, slice]]:
    """Pair each line of decoders with the line of test cells that it generalises to."""
    n_trained, n_tested = training_line_length(n_models, test_cells), test_cells.line_length
    for line in range(n_models // n_trained):
        trained = slice(line * n_trained, (line + 1) * n_trained)
        yield trained, slice(line * n_tested, (line + 1) * n_tested)


def decision_values(models: Models, features: Features, generalize: bool) -> Floats:
    """Return shape (n_trials, [n_cells_in_a_training_line,] n_cells[, n_classes])."""
    n_outputs = count_outputs(models.classes)
    n_trained = training_line_length(len(models), features.cells) if generalize else 1
    shape = (len(features.rows), n_trained, len(features.cells), n_outputs)
    result = np.empty(shape)
    for train, test, values in models.respond(features, "decision", generalize):
        result[:, train, test] = values.transpose(2, 0, 3, 1)
    result = result if generalize else result[:, 0]
    return result if n_outputs > 1 else result[..., 0]


def predicted_classes(values: Floats, classes: NDArray[Any]) -> NDArray[Any]:
    """Choose a class from decision values of shape (n_trials,) or (n_trials, n_classes)."""
    return classes[(values > 0).astype(int) if values.ndim == 1 else values.argmax(axis=1)]


def linear_weights(estimator: Estimator, n_features: int) -> Floats:
    """Read a fitted estimator's weights on the raw features: (n_outputs, n_features + 1)."""
    scaler, pca, final = split_steps(estimator)
    coef, intercept = np.atleast_2d(final.coef_).astype(np.float64), final.intercept_
    if pca is not None:
        coef = coef @ projection(pca)
        intercept = intercept - coef @ pca.mean_
    if scaler is not None and scaler.with_std:
        coef /= scaler.scale_
    offset = coef @ scaler.mean_ if scaler is not None and scaler.with_mean else np.zeros(len(coef))
    padding = np.zeros((len(coef), n_features - coef.shape[1]))
    return np.column_stack([coef, padding, intercept - offset])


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
