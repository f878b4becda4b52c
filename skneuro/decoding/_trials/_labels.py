"""Read labels and groups, tell classes from continuous targets, and match classes by name."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import is_classifier, is_regressor
from sklearn.metrics import get_scorer
from sklearn.utils.validation import column_or_1d

from skneuro._types import Column, Estimator, Scoring
from skneuro._validation import Trials

_REGRESSION_WORDS = ("r2", "pearson", "spearman", "correlation", "error", "variance", "deviance")
_CLASS_WORDS = ("auc", "accuracy", "f1", "precision", "recall", "jaccard", "matthews", "kappa")
_MISSING_AS_TEXT = ("nan", "NaN", "<NA>", "")  # what a gap becomes in an array of strings
_MIN_SCALE_POINTS = 5  # whole numbers with this many values are a rating scale, for "ridge"


@dataclass(frozen=True)
class Labels:
    """One label per trial.

    Attributes
    ----------
    values : array of shape (n_trials,)
    names : mapping of value to str
        The events' names, if the values are the event codes of Epochs.
    are_events : bool
        Whether the user left `y` out, so that the values are event codes and not quantities.
    """

    values: NDArray[Any]
    names: Mapping[Any, str]
    are_events: bool = False

    def name(self, classes: NDArray[Any]) -> NDArray[Any]:
        """Look up the classes' names. Events that are only named by their number keep it."""
        names = [self.names.get(label, str(label)) for label in classes.tolist()]
        return classes if names == list(map(str, classes.tolist())) else np.array(names)


def read_labels(trials: Trials, y: Column) -> Labels:
    """Read `y`: an array, a metadata column, or None for the event codes of Epochs."""
    if y is None and trials.events is None:
        raise ValueError("Decoding an array requires y to be passed, but the target y is None.")
    values = read_column(trials, trials.events if y is None else y, "y")
    is_named = (
        not isinstance(y, str)
        and trials.events is not None
        and np.array_equal(values, trials.events)
    )
    return Labels(values, trials.event_names if is_named else {}, y is None)


def read_column(trials: Trials, column: Any, name: str) -> NDArray[Any]:
    """Read one value per trial, all of one type and none missing."""
    return check_column(trials.align(column, name), name)


def check_column(column: Any, name: str) -> NDArray[Any]:
    """Require values of one type with none missing, and undo an object dtype around numbers."""
    is_flat = isinstance(column, np.ndarray) and column.ndim == 1 and column.dtype.kind != "c"
    values = column if is_flat else column_or_1d(column, warn=True)  # the check is slow
    if values.dtype.kind == "O":
        values = pd.Series(values, dtype=object).infer_objects().to_numpy()
    missing = pd.isna(values)
    if values.dtype.kind == "f":
        missing |= np.isinf(values)
    elif values.dtype.kind in "OU":
        missing |= pd.Series(values, dtype=object).isin(_MISSING_AS_TEXT).to_numpy()
    if missing.any():
        raise ValueError(
            f"{name} is NaN, None, empty, masked or infinite at trial {missing.argmax()}. Drop it."
        )
    if values.dtype.kind == "O" and not all(isinstance(value, str) for value in values):
        kinds = sorted({type(value).__name__ for value in values})
        if name == "y" or len(kinds) > 1:
            raise ValueError(
                f"Unknown label type: {name} holds {' and '.join(kinds)} values. Make them all "
                "numbers or all strings."
            )
    return values


def is_continuous(y: NDArray[Any]) -> bool:
    """Tell whether `y` holds fractions, which no class label does."""
    return y.dtype.kind == "f" and bool((y % 1).any())


def find_classes(
    labels: Labels, estimator: str | Estimator, scoring: Scoring
) -> NDArray[Any] | None:
    """List the sorted classes, or return None for a regression."""
    y = labels.values
    if isinstance(estimator, str):
        regress = is_continuous(y) or (estimator == "ridge" and _ridge_regresses(labels, scoring))
    elif not hasattr(estimator, "__sklearn_tags__") or isinstance(estimator, type):
        raise TypeError(f"estimator must be a name or a scikit-learn estimator; got {estimator!r}.")
    elif is_regressor(estimator) or is_classifier(estimator):
        regress = is_regressor(estimator)
    else:
        raise TypeError(f"estimator must be a classifier or a regressor; got {estimator!r}.")
    if regress:
        if y.dtype.kind not in "biuf":
            raise ValueError(f"A regression needs numbers, but y holds {y.tolist()[0]!r}.")
        return None
    if is_continuous(y):
        raise ValueError("Unknown label type: y is continuous, but the estimator is a classifier.")
    classes = np.unique(y)
    if len(classes) < 2:
        raise ValueError(f"y has only one class, {classes.tolist()}. Decoding needs at least 2.")
    return classes


def _ridge_regresses(labels: Labels, scoring: Scoring) -> bool:
    """Decide whether labels without fractions are quantities, for the one name that does both."""
    if implies_regression(scoring) or implies_classes(scoring):
        return implies_regression(scoring)
    if labels.are_events or labels.names or labels.values.dtype.kind not in "iuf":
        return False
    distinct = np.unique(labels.values)
    if len(distinct) >= _MIN_SCALE_POINTS:
        return True
    if len(distinct) <= 2 or np.array_equal(distinct, np.arange(len(distinct))):
        return False
    raise ValueError(
        f"y holds the numbers {distinct.tolist()}, which may be classes or ratings, and "
        "estimator='ridge' takes both. Pass scoring='roc_auc' for classes, or scoring='r2' to "
        "regress."
    )


def match_classes(
    classes: NDArray[Any], names: Mapping[Any, str], test: Labels, pair_last: bool = False
) -> NDArray[Any]:
    """Translate a test set's labels into the training classes.

    Event codes mean nothing outside their own file, so named events match by name. Letter case is
    ignored, and so are tags that all of a set's names share: "audio/left" matches "visual/left".

    Parameters
    ----------
    classes : array of shape (n_classes,)
        The training classes.
    names : mapping of class to str
        Their event names; empty if they have none.
    test : Labels
        The test set's labels.
    pair_last : bool, default=False
        If one class is left over on each side, pair the two whatever their codes.

    Returns
    -------
    values : array of shape (n_test_trials,)
    """
    known, found = classes.tolist(), np.unique(test.values).tolist()
    ours = {label: names.get(label, str(label)) for label in known}
    theirs = {label: test.names.get(label, str(label)) for label in found}
    pairs = {}
    if names and test.names:
        pairs = _pair_equal(ours, theirs) or _pair_equal(_own_tags(ours), _own_tags(theirs))
    # Failing that the values count, unless they are the codes of two sets with names of their own.
    if not pairs and not (test.are_events and _are_real(ours) and _are_real(theirs)):
        pairs = {label: label for label in found if label in known}
    unmatched = [label for label in found if label not in pairs]
    unused = [label for label in known if label not in pairs.values()]
    if pairs and len(unmatched) == len(unused) == 1 and (pair_last or unmatched == unused):
        pairs[unmatched.pop()] = unused[0]
    if unmatched:
        raise ValueError(
            f"The test set has the class {test.names.get(unmatched[0], unmatched[0])!r}, but the "
            f"training classes are {[names.get(label, label) for label in known]}. Name them "
            "alike, or pass labels that say which belong together."
        )
    return np.array([pairs[label] for label in found])[np.searchsorted(found, test.values)]


def _are_real(names: dict[Any, str]) -> bool:
    """Tell names from the codes spelled out, which is how MNE names events by default."""
    return any(name != str(label) for label, name in names.items())


def _pair_equal(ours: dict[Any, str], theirs: dict[Any, str]) -> dict[Any, Any]:
    """Map each of their labels to the one label of ours that has its name."""
    pairs = {}
    for label, name in theirs.items():
        same = [known for known in ours if ours[known] == name]
        same = same or [known for known in ours if _tags(ours[known]) == _tags(name)]
        if len(same) == 1:
            pairs[label] = same[0]
    return pairs


def _own_tags(names: dict[Any, str]) -> dict[Any, str]:
    """Drop the tags that every name has."""
    common = set.intersection(*map(_tags, names.values()))
    return {label: "/".join(sorted(_tags(name) - common)) for label, name in names.items()}


def _tags(name: str) -> set[str]:
    return {tag.strip() for tag in name.casefold().split("/")}


def implies_regression(scoring: Scoring) -> bool:
    """Tell whether `scoring` is one of scikit-learn's regression scores, by name or as a scorer."""
    return any(word in _name_of(scoring) for word in _REGRESSION_WORDS)


def implies_classes(scoring: Scoring) -> bool:
    """Tell whether `scoring` is one of scikit-learn's scores for classes."""
    return any(word in _name_of(scoring) for word in _CLASS_WORDS)


def _name_of(scoring: Scoring) -> str:
    """Find the text that names a score. A scorer's repr holds the name of its metric."""
    if isinstance(scoring, str):
        return scoring
    return repr(scoring) if isinstance(scoring, type(get_scorer("r2"))) else ""
