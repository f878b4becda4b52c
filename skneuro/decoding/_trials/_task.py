"""What is to be predicted from the trials, and by which score it is judged."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import get_scorer

from skneuro._types import Scoring
from skneuro.decoding._trials._labels import Labels, match_classes

_REGRESSION_SCORES = ("r2", "pearson", "spearman")
_SKLEARN_SCORES = ("roc_auc", "accuracy", "balanced_accuracy", "r2")  # that we also batch


@dataclass(frozen=True)
class Task:
    """Classes or a continuous target, and a score.

    Attributes
    ----------
    classes, class_names : arrays of shape (n_classes,), or None for regression
    event_names : mapping of code to str
        Empty unless the classes are event codes.
    scoring : str
        The name of the score.
    scorer : callable or None
        A scikit-learn scorer, to be called cell by cell. None means one of our batched measures.
    """

    classes: NDArray[Any] | None
    class_names: NDArray[Any] | None
    event_names: Mapping[Any, str]
    scoring: str
    scorer: Any = None

    @classmethod
    def make(cls, labels: Labels, classes: NDArray[Any] | None, scoring: Scoring) -> Self:
        """Recognise a score by its name or its scorer, and check that it suits the targets."""
        targets = classes, None if classes is None else labels.name(classes), labels.names
        if scoring is None:
            return cls(*targets, "r2" if classes is None else "roc_auc")
        if not (isinstance(scoring, str) or callable(scoring)):
            raise TypeError(f"scoring must be one name or one scorer; got {scoring!r}.")
        if callable(scoring):
            same = (name for name in _SKLEARN_SCORES if repr(get_scorer(name)) == repr(scoring))
            scoring = next(same, scoring)
        if scoring == "correlation":
            scoring = "pearson"
        name = scoring if isinstance(scoring, str) else getattr(scoring, "__name__", "score")
        if scoring not in _SKLEARN_SCORES + _REGRESSION_SCORES:
            return cls(*targets, name, get_scorer(scoring))
        if (scoring in _REGRESSION_SCORES) != (classes is None):
            kind = "a regressor" if classes is None else "a classifier"
            raise ValueError(f"scoring={scoring!r} does not suit {kind}. Change one of them.")
        return cls(*targets, name)

    @property
    def needs_estimators(self) -> bool:
        """Whether the score is the user's own function, which may look inside the estimator."""
        return self.scorer is not None and not isinstance(self.scorer, type(get_scorer("r2")))

    @property
    def ignores_class_sizes(self) -> bool:
        """Whether the chance level is the same however unequal the classes are."""
        return self.scoring.startswith("roc_auc") or self.scoring == "balanced_accuracy"

    @property
    def needs_spread(self) -> bool:
        """Whether the score is relative to how the test targets vary, so that guessing gives 0."""
        return self.scoring in _REGRESSION_SCORES

    @property
    def chance(self) -> float:
        """The score of guessing among equal classes; NaN if it is not known."""
        if self.scoring.startswith("roc_auc"):
            return 0.5
        if self.scoring in ("accuracy", "balanced_accuracy") and self.classes is not None:
            return 1 / len(self.classes)
        return 0.0 if self.needs_spread else np.nan

    def encode(self, y: NDArray[Any]) -> NDArray[Any]:
        """Turn the training labels into indices of `classes`, or targets into floats."""
        return y.astype(np.float64) if self.classes is None else np.searchsorted(self.classes, y)

    def encode_test(self, labels: Labels, pair_last: bool = False) -> NDArray[Any]:
        """Encode the labels of other trials; see `match_classes`."""
        if self.classes is None:
            return self.encode(labels.values)
        return self.encode(match_classes(self.classes, self.event_names, labels, pair_last))
