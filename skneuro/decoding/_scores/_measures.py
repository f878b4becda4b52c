"""Score every cell, or every pair of cells, of one fold."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata

from skneuro._threads import Workers
from skneuro._types import Floats
from skneuro.decoding._cells._features import Features
from skneuro.decoding._cells._table import Cells
from skneuro.decoding._scores._auc import roc_auc
from skneuro.decoding._solvers._fitted import Models, training_line_length
from skneuro.decoding._trials._task import Task

_SHARED_VALUES = 2**17  # fewer responses are not worth another thread


class Scores(NamedTuple):
    """A score for each cell, as rows of the table or laid out as its grid.

    `chance` is the accuracy of guessing in each cell, where that has to be estimated.
    """

    values: Floats
    chance: Floats | None

    @classmethod
    def mean(cls, folds: Sequence["Scores"]) -> "Scores":
        """Average over folds."""
        values, chance = zip(*folds, strict=True)
        return cls(np.mean(values, axis=0), None if chance[0] is None else np.mean(chance, axis=0))

    @classmethod
    def join(cls, parts: Sequence["Scores"], cells: Cells, generalize: bool) -> "Scores":
        """Put the scores of consecutive parts of the test `cells` together, as the grid."""

        def as_grid(arrays: Sequence[Any]) -> Floats:
            return cells.as_grid(np.concatenate(arrays, axis=-1), generalize)

        values, chance = zip(*parts, strict=True)
        return cls(as_grid(values), None if chance[0] is None else as_grid(chance))


def _auc(values: Floats, codes: NDArray[Any]) -> Floats:
    if values.shape[1] == 1:
        return roc_auc(values[:, 0], codes == 1)
    return np.mean([roc_auc(values[:, k], codes == k) for k in range(values.shape[1])], axis=0)


def _accuracy(predicted: NDArray[Any], codes: NDArray[Any]) -> Floats:
    return _n_right(predicted, codes) / len(codes)


def _balanced_accuracy(predicted: NDArray[Any], codes: NDArray[Any]) -> Floats:
    recalls = [_accuracy(predicted[:, :, codes == k], codes[codes == k]) for k in np.unique(codes)]
    return np.mean(recalls, axis=0)


def _guessing_accuracy(predicted: NDArray[Any], shares: Floats) -> Floats:
    """Compute the accuracy that the same predictions would reach on labels drawn by `shares`."""
    codes = np.zeros(predicted.shape[2], dtype=np.intp)
    each = [share * _accuracy(predicted, np.full_like(codes, k)) for k, share in enumerate(shares)]
    return np.sum(each, axis=0)


def _n_right(predicted: NDArray[Any], codes: NDArray[Any]) -> NDArray[Any]:
    right = predicted[:, 0] == codes.astype(predicted.dtype)[:, None]
    return right.view(np.uint8).sum(axis=1, dtype=np.min_scalar_type(len(codes)))


def _r2(predicted: Floats, y: Floats) -> Floats:
    errors = predicted[:, 0] - y[:, None]
    return 1 - np.einsum("ant,ant->at", errors, errors) / (len(y) * y.var())


def _pearson(predicted: Floats, y: Floats) -> Floats:
    """Correlate predictions with targets. A constant prediction knows nothing, and scores 0."""
    centred, targets = predicted[:, 0] - predicted[:, 0, :1], y - y.mean()
    centred -= centred.mean(axis=1, keepdims=True)
    norms = np.sqrt(np.einsum("ant,ant->at", centred, centred) * (targets @ targets))
    return np.asarray(targets @ centred / np.where(norms > 0, norms, np.inf))


def _spearman(predicted: Floats, y: Floats) -> Floats:
    return _pearson(rankdata(predicted, axis=2), rankdata(y))


# name: (what it reads from the models, measure)
_MEASURES: dict[str, tuple[str, Callable[[Any, Any], Floats]]] = {
    "roc_auc": ("proba", _auc),
    "accuracy": ("predict", _accuracy),
    "balanced_accuracy": ("predict", _balanced_accuracy),
    "r2": ("predict", _r2),
    "pearson": ("predict", _pearson),
    "spearman": ("predict", _spearman),
}


def score_cells(
    task: Task,
    models: Models,
    features: Features,
    targets: NDArray[Any],
    generalize: bool,
    shares: Floats | None = None,
    threads: Workers | None = None,
) -> Scores:
    """Score the models: shape ([n_cells_in_a_training_line,] n_cells).

    With the classes' `shares`, also find the accuracy of guessing. `threads` share large tiles.
    """
    cells = features.cells
    n_trained = training_line_length(len(models), cells) if generalize else 1
    shape = n_trained, len(cells)
    scores, chance = np.empty(shape), None if shares is None else np.empty(shape)
    if task.scorer is None:
        method, measure = _MEASURES[task.scoring]
        for train, test, values in models.respond(features, method, generalize):
            if threads is None or values.size < _SHARED_VALUES:
                scores[train, test] = measure(values, targets)
            else:
                pieces = np.array_split(values, min(len(values), 2 * threads.n_threads))
                found = threads.map(lambda piece: measure(piece, targets), pieces)
                scores[train, test] = np.concatenate(list(found))
            if chance is not None and shares is not None:
                chance[train, test] = _guessing_accuracy(values, shares)
    else:
        y = targets if models.classes is None else models.classes[targets]
        for cell in range(len(cells)):
            X = features.read_cell(cell)
            first = cell // cells.line_length * n_trained if generalize else cell
            for row in range(n_trained):
                estimator = models.estimator_at(first + row, X.shape[1])
                scores[row, cell] = task.scorer(estimator, X.copy(), y)
    rows = slice(None) if generalize else 0
    return Scores(scores[rows], None if chance is None else chance[rows])
