"""Read labels as conditions to compare in pairs."""

import numpy as np

from skneuro._types import Estimator
from skneuro.decoding._trials._labels import Labels, find_classes, is_continuous
from skneuro.decoding._trials._task import Task

MAX_CONDITIONS = 200
SCORES = ("roc_auc", "accuracy", "balanced_accuracy")


def read_conditions(labels: Labels, estimator: str | Estimator, measure: str) -> Task:
    """Take each distinct label as a condition. Fractions count too, such as levels of contrast."""
    stand_in = Labels(np.unique(labels.values, return_inverse=True)[1], {})
    if find_classes(stand_in, estimator, "accuracy") is None:
        raise ValueError("Pairs of conditions need a classifier, but estimator is a regressor.")
    classes = np.unique(labels.values)
    if is_continuous(classes) and 2 * len(classes) > len(labels.values):
        raise ValueError("Unknown label type: y is continuous, but pairs need conditions.")
    if len(classes) > MAX_CONDITIONS:
        raise ValueError(
            f"y has {len(classes):,} conditions, but the limit is {MAX_CONDITIONS}. Merge some, "
            "or choose among them."
        )
    return Task(classes, labels.name(classes), labels.names, measure)
