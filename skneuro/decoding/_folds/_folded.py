"""What this step hands on: trials, their folds, and how their labels may be permuted."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from skneuro._types import Indices
from skneuro._validation import Trials
from skneuro.decoding._folds._drift import (
    DriftModel,
    confounds_drift,
    data_drift,
    labels_follow_slow_confound,
)
from skneuro.decoding._folds._sampling import Fold, Sampler
from skneuro.decoding._folds._shuffling import Shuffler
from skneuro.decoding._folds._splits import Scheme
from skneuro.decoding._folds._timing import MIN_RUN_TRIALS, Timing


class Labelled(NamedTuple):
    """Trials, with a class index or a float for each."""

    trials: Trials
    targets: NDArray[Any]


@dataclass(frozen=True)
class Folded:
    """Folds over a training set and a test set, which are usually the same trials.

    Attributes
    ----------
    train, test : Labelled
    folds : list of Fold
    settings : dict
        How the folds were made.
    timing : Timing or None
        Of the training set; None if its rows are not in recording order.
    untestable : str or None
        Why the scores must not be tested.
    training_rows : array of indices or None
        The trials that patterns are fitted on; None means all.
    shufflers : tuple of Shuffler
        Empty unless a permutation test is due. A second one is for a test set of other trials.
    reverse : Folded or None
        For that test, if training and test are different conditions: their roles swapped.
    """

    train: Labelled
    test: Labelled
    folds: list[Fold]
    settings: dict[str, Any] = field(default_factory=dict)
    timing: Timing | None = None
    untestable: str | None = None
    training_rows: Indices | None = None
    shufflers: tuple[Shuffler, ...] = ()
    reverse: "Folded | None" = None


def fold_recording(
    data: Labelled, scheme: Scheme, sampler: Sampler, *, cautious: bool, permute: bool = False
) -> Folded:
    """Turn one recording's splits into folds, with drift removed where it could bias them.

    That is so if the labels or the confounds change slowly. In a random order, drift is unbiased
    over all orders but not for any one, which matters when subjects hear similar sequences. So if
    `cautious`, it is also removed if it shows in the data, or if the classes are spread so unevenly
    that a fold had to be stretched.
    """
    folds, timing = sampler.folds(scheme.splits, data.targets, scheme.groups), scheme.timing
    if timing is not None and scheme.is_ours:
        is_at_risk = (
            timing.may_be_slow
            or confounds_drift(data.trials, timing)
            or (cautious and (scheme.is_uneven or data_drift(data.trials, timing)))
        )
        if is_at_risk and not any(_is_interleaved(*split) for split in scheme.splits):
            model = DriftModel.make(data.trials, timing)
            folds = [
                replace(fold, nuisance=model.regressors(*split))
                for fold, split in zip(folds, scheme.splits, strict=True)
            ]
    folded = Folded(data, data, folds, scheme.settings, timing, scheme.untestable)
    if not permute:
        return folded
    require_testable(folded.untestable)
    shuffler = Shuffler.make(
        data.targets, timing, [scheme.groups], labels_follow_slow_confound(*data, timing)
    )
    return replace(folded, shufflers=(shuffler,))


def require_testable(untestable: str | None) -> None:
    """Refuse a test of scores that drift could explain."""
    if untestable is not None:
        raise ValueError(f"These scores cannot be tested: {untestable}")


def _is_interleaved(train: Indices, test: Indices) -> bool:
    """Tell whether training and test trials are so mixed that there is no far side."""
    return len(np.unique(np.searchsorted(train, test))) > max(1, len(test) // MIN_RUN_TRIALS)
