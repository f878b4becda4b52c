"""Score every time point, or every pair of time points, of a fold."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import get_scorer

from skneuro.decoding._auc import roc_auc
from skneuro.decoding._features import Features, Floats
from skneuro.decoding._fitted import Models

_REGRESSION_WORDS = ("r2", "error", "variance", "deviance")
_CLASS_WORDS = ("auc", "accuracy", "f1", "precision", "recall", "jaccard", "matthews", "kappa")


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


# name: (what it reads from the models, measure)
_MEASURES: dict[str, tuple[str, Callable[[Any, Any], Floats]]] = {
    "roc_auc": ("proba", _auc),
    "accuracy": ("predict", _accuracy),
    "balanced_accuracy": ("predict", _balanced_accuracy),
    "r2": ("predict", _r2),
}


@dataclass(frozen=True)
class Scoring:
    """One of our batched measures, or else any scikit-learn `scorer`, called cell by cell."""

    name: str
    scorer: Any = None

    @classmethod
    def resolve(cls, scoring: Any, classes: NDArray[Any] | None) -> "Scoring":
        """Recognise a name or a scorer, and check that it suits the targets."""
        if scoring is None:
            return cls("r2" if classes is None else "roc_auc")
        if not (isinstance(scoring, str) or callable(scoring)):
            raise TypeError(f"scoring must be one name or one scorer; got {scoring!r}.")
        if callable(scoring):
            names = [name for name in _MEASURES if repr(get_scorer(name)) == repr(scoring)]
            scoring = names[0] if names else scoring
        if scoring not in _MEASURES:
            name = scoring if isinstance(scoring, str) else getattr(scoring, "__name__", "score")
            return cls(name, get_scorer(scoring))
        if (scoring == "r2") != (classes is None):
            kind = "a regressor" if classes is None else "a classifier"
            raise ValueError(f"scoring={scoring!r} does not suit {kind}. Change one of them.")
        return cls(scoring)

    @property
    def needs_estimators(self) -> bool:
        """Whether it is the user's own function, which may look inside the estimator."""
        return self.scorer is not None and not isinstance(self.scorer, type(get_scorer("r2")))

    @property
    def is_auc(self) -> bool:
        """Whether it ranks the test trials, and so needs every class among them."""
        return self.name.startswith("roc_auc")

    @property
    def ignores_class_sizes(self) -> bool:
        """Whether its chance level is the same however unequal the classes are."""
        return self.is_auc or self.name == "balanced_accuracy"

    def chance(self, classes: NDArray[Any] | None) -> float:
        """Give the score of guessing among equal classes; NaN if it is not known."""
        if self.is_auc:
            return 0.5
        if self.name in ("accuracy", "balanced_accuracy") and classes is not None:
            return 1 / len(classes)
        return 0.0 if self.name == "r2" else np.nan

    def score(
        self,
        models: Models,
        features: Features,
        targets: NDArray[Any],
        n_train_times: int | None,
        shares: Floats | None = None,
    ) -> Floats:
        """Score the models, in shape (1, [n_train_times,] n_times); None for matching times.

        With the classes' `shares`, a second row holds the accuracy of guessing.
        """
        generalize = n_train_times is not None
        scores = np.empty((1 if shares is None else 2, n_train_times or 1, features.n_times))
        if self.scorer is None:
            method, measure = _MEASURES[self.name]
            for train, test, values in models.respond(features, method, generalize):
                scores[0, train, test] = measure(values, targets)
                if shares is not None:
                    scores[1, train, test] = _guessing_accuracy(values, shares)
        else:
            y = targets if models.classes is None else models.classes[targets]
            for t in range(features.n_times):
                X = features.read(slice(t, t + 1))[..., 0]
                for row, train_time in enumerate(range(n_train_times) if n_train_times else [t]):
                    scores[0, row, t] = self.scorer(models.estimator_at(train_time), X.copy(), y)
        return scores if generalize else scores[:, 0]


def implies_regression(scoring: Any) -> bool:
    """Tell whether `scoring` is one of scikit-learn's regression scores, by name or as a scorer."""
    return any(word in _name_of(scoring) for word in _REGRESSION_WORDS)


def implies_classes(scoring: Any) -> bool:
    """Tell whether `scoring` is one of scikit-learn's scores for classes."""
    return any(word in _name_of(scoring) for word in _CLASS_WORDS)


def _name_of(scoring: Any) -> str:
    """Find the text that names a score. A scorer's repr holds the name of its metric."""
    if isinstance(scoring, str):
        return scoring
    return repr(scoring) if isinstance(scoring, type(get_scorer("r2"))) else ""
