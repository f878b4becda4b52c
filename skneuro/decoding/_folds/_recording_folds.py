"""The default folds: whole stretches of the recording."""

import warnings
from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.model_selection import BaseCrossValidator, StratifiedGroupKFold

from skneuro._types import Indices, RandomState, TrialsLike
from skneuro._validation import check_count
from skneuro.decoding._folds._timing import (
    ORDERED_ADVICE,
    Timing,
    complete_ends,
    edges,
    examine_timing,
    pack_stretches,
)
from skneuro.decoding._trials._labels import check_column, is_continuous

Split = tuple[Indices, Indices]
N_FOLDS, MAX_REPEATS = 5, 1000
_MAX_GROUP_FOLDS = 10


class RecordingFolds(BaseCrossValidator):
    """Cut a recording into folds that slow drift cannot exploit. `decode` uses it by default.

    With labels in random order, the folds are stretches of equal length, cut at the same trials
    for every class. Cutting each class on its own, as `StratifiedKFold` does, lets drift raise the
    score. A cut moves only if a fold would otherwise lack a class. With labels in blocks, a fold
    holds whole cycles of blocks. Groups are never split.

    Folds alone do not make a design with blocks unbiased. `decode` also regresses drift out of the
    training trials, which scikit-learn's `cross_val_score` does not.

    Parameters
    ----------
    n_splits : int or None, default=None
        The number of folds. None means 5, or fewer if 5 stretches cannot each hold every class.
        With up to 10 groups, None means one fold per group.
    n_repeats : int, default=1
        How often to split, with the cuts moved each time. At most 1000.
    ordered : bool, default=True
        Whether the rows are in recording order. If not, each class is dealt to the folds at
        random. So are classes in random order that are too rare for every stretch to hold them all.
    random_state : int, Generator or None, default=0
        Seeds that dealing.

    Examples
    --------
    >>> labels = [0, 1, 1, 0, 1, 0]
    >>> [test.tolist() for _, test in RecordingFolds(3).split(labels, labels)]
    [[0, 1], [2, 3], [4, 5]]
    """

    __metadata_request__split: ClassVar = {"groups": True}

    def __init__(
        self,
        n_splits: int | None = None,
        *,
        n_repeats: int = 1,
        ordered: bool = True,
        random_state: RandomState = 0,
    ) -> None:
        self.n_splits = n_splits
        self.n_repeats = n_repeats
        self.ordered = ordered
        self.random_state = random_state

    def split(
        self, X: TrialsLike, y: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> Iterator[Split]:
        """Yield the indices of each fold's training and test trials.

        Parameters
        ----------
        X : Epochs, or array of shape (n_trials, ...)
            Only its length matters.
        y : array of shape (n_trials,) or None, default=None
            Classes or continuous targets. Labels that cannot be told from time are refused.
        groups : array of shape (n_trials,) or None, default=None
            Runs or sessions.

        Yields
        ------
        train, test : arrays of indices
        """
        n_trials = len(getattr(X, "events", X))  # lazy Epochs have no length yet
        if y is None:  # any stretch will do, as for a target that changes on every trial
            targets: NDArray[Any] = np.arange(n_trials) % 2.0
        else:
            values = check_column(y, "y")
            _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
            is_quantity = values.dtype.kind in "iuf" and np.median(counts) < 2
            targets = values.astype(np.float64) if is_continuous(values) or is_quantity else codes
        runs = None if groups is None else check_column(groups, "groups")
        for name, column in [("y", targets), ("groups", runs)]:
            if column is not None and len(column) != n_trials:
                raise ValueError(
                    f"There are {n_trials} trials, but {name} has {len(column)} values."
                )
        timing = examine_timing(targets, runs) if self.ordered else None
        if timing is not None:
            timing.require_separable()
        rng = np.random.default_rng(self.random_state)
        assignments, _ = assign_folds(targets, runs, timing, self.n_splits, self.n_repeats, rng)
        yield from as_splits(assignments)

    def get_n_splits(
        self,
        X: TrialsLike | None = None,
        y: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> int:
        """Count the splits. Without `n_splits`, the count depends on the arguments of `split`.

        Parameters
        ----------
        X : array or None, default=None
            As in `split`.
        y : array or None, default=None
            As in `split`.
        groups : array or None, default=None
            As in `split`.
        """
        if self.n_splits is not None or (X is None and y is None):
            return (self.n_splits or N_FOLDS) * self.n_repeats
        return sum(1 for _ in self.split(y if X is None else X, y, groups))


def assign_folds(
    targets: NDArray[Any],
    groups: NDArray[Any] | None,
    timing: Timing | None,
    n_folds: int | None,
    n_repeats: int,
    rng: np.random.Generator,
    n_each: int = 1,
) -> tuple[list[Indices], str]:
    """Find each trial's fold, once per repeat, and say which kind of folds they are.

    `timing` is None if the rows are not in recording order. Every fold should hold `n_each` trials
    of every class. The kind is "contiguous", "cycles", "groups" or "shuffled".
    """
    check_count("n_repeats", n_repeats, maximum=MAX_REPEATS)
    if n_folds is not None:
        check_count("cv", n_folds, minimum=2, maximum=max(2, len(targets)))
    if groups is not None:
        return _assign_groups(targets, groups, timing, n_folds, n_repeats, rng, n_each), "groups"
    if timing is not None and timing.cycles is not None:
        ends = complete_ends(targets, n_each)
        n_folds = _count_slow_folds(timing.cycles, ends, n_folds, N_FOLDS)
        return _cut(timing.cycles, ends, n_folds, n_repeats), "cycles"
    if timing is not None:
        anywhere, ends = np.arange(len(targets) + 1), complete_ends(targets, n_each)
        if assignments := _cut(anywhere, ends, n_folds or N_FOLDS, n_repeats):
            return assignments, "contiguous"
        # Fewer stretches are safer than shuffled folds, as the labels may lean on time unnoticed.
        if timing.may_be_slow or (n_folds is None and len(pack_stretches(anywhere, ends)) > 2):
            n_folds = _count_slow_folds(anywhere, ends, n_folds, N_FOLDS)
            return _cut(anywhere, ends, n_folds, n_repeats), "contiguous"
    return [_deal(targets, n_folds or N_FOLDS, rng) for _ in range(n_repeats)], "shuffled"


def as_splits(assignments: list[Indices]) -> list[Split]:
    """Turn fold numbers into (train, test) indices."""
    return [
        (np.flatnonzero(folds != fold), np.flatnonzero(folds == fold))
        for folds in assignments
        for fold in np.unique(folds)
    ]


def _cut(boundaries: Indices, ends: Indices, n_folds: int, n_repeats: int) -> list[Indices]:
    """Cut at the `boundaries` nearest to equal lengths that leave every fold complete.

    `ends` is from `complete_ends`. The list is empty if there are no such cuts.
    """
    n_trials = len(ends)
    # Positions are indices of `boundaries`. A fold that starts at i may end at reach[i] or later.
    reach = np.searchsorted(boundaries, ends[boundaries[:-1]])
    latest = [len(boundaries) - 1]  # the last start that leaves room for the folds after it
    for _ in range(n_folds):
        latest.insert(0, int(np.searchsorted(reach, latest[0], side="right")) - 1)
    if latest[0] < 0:
        return []
    assignments = []
    for repeat in range(n_repeats):
        shift = ((repeat / n_repeats + 0.5) % 1 - 0.5) * n_trials / n_folds  # within half a fold
        cuts = [0]
        for fold in range(1, n_folds):
            even = fold * (n_trials // n_folds) + min(fold, n_trials % n_folds)  # as in KFold
            nearest = np.abs(boundaries - (even + shift)).argmin()
            cuts.append(min(max(nearest, reach[cuts[-1]]), latest[fold]))
        lengths = np.diff(boundaries[cuts], append=n_trials)
        assignments.append(np.repeat(np.arange(n_folds), lengths))
    return assignments


def _count_slow_folds(boundaries: Indices, ends: Indices, n_folds: int | None, usual: int) -> int:
    """Settle the number of folds where only `boundaries` may be cut."""
    n_possible = len(pack_stretches(boundaries, ends)) - 1
    if n_possible < (n_folds or 2):
        remedy = f"Use cv={n_possible} or less. " if n_possible > 1 else ""
        raise ValueError(
            f"The labels come in blocks or lean on time, and only {n_possible} stretch(es) of the "
            "recording hold enough of every class, in whole blocks and groups. More folds would "
            f"mistake slow drift for an effect. {remedy}{ORDERED_ADVICE}"
        )
    return n_folds or min(usual, n_possible)


def _deal(targets: NDArray[Any], n_folds: int, rng: np.random.Generator) -> Indices:
    """Shuffle each class, and deal its trials to the folds in turn."""
    folds = np.empty(len(targets), dtype=np.intp)
    order = np.lexsort([rng.random(len(targets)), _strata(targets)])
    folds[order] = np.arange(len(targets)) % n_folds
    return folds


def _assign_groups(
    targets: NDArray[Any],
    groups: NDArray[Any],
    timing: Timing | None,
    n_folds: int | None,
    n_repeats: int,
    rng: np.random.Generator,
    n_each: int,
) -> list[Indices]:
    """Cut between groups if they follow each other in time, and else balance their classes."""
    codes, names = pd.factorize(groups)
    if len(names) < (n_folds or 2):
        raise ValueError(f"{n_folds or 2} folds need as many groups, but there are {len(names)}.")
    usual = len(names) if len(names) <= _MAX_GROUP_FOLDS else N_FOLDS
    boundaries, strata = edges(codes), _strata(targets)
    if timing is not None and len(boundaries) - 1 == len(names):
        ends = complete_ends(targets, n_each)
        if timing.cycles is not None or len(pack_stretches(boundaries, ends)) > (n_folds or 2):
            n_folds = _count_slow_folds(boundaries, ends, n_folds, usual)
            return _cut(boundaries, ends, n_folds, n_repeats)
    elif timing is not None and timing.is_slow and not timing.runs.any():
        raise ValueError(
            "The labels come in blocks, but the groups are interleaved in time, so folds of whole "
            f"groups would mistake slow drift for an effect. Group by runs. {ORDERED_ADVICE}"
        )
    present = np.zeros((len(names), strata.max() + 1), dtype=bool)
    present[codes, strata] = True
    if n_folds is None and not present.all(axis=1).any():  # as when a group is of one class
        n_folds = int(np.clip(present.sum(axis=0).min(), 2, N_FOLDS))
    n_folds = n_folds or usual
    if n_folds == len(names):
        return [codes] * n_repeats
    assignments = []
    for repeat in range(n_repeats):
        folds = np.empty(len(strata), dtype=np.intp)
        # The splitter is deterministic, so a repeat renumbers the groups to break ties otherwise.
        numbers = rng.permutation(len(names))[codes] if repeat else codes
        with warnings.catch_warnings(action="ignore"):  # a small class is named by the caller
            splits = list(StratifiedGroupKFold(n_folds).split(strata, strata, numbers))
        for fold, (_, test) in enumerate(splits):
            folds[test] = fold
        assignments.append(folds)
    return assignments


def _strata(targets: NDArray[Any]) -> Indices:
    """Use the classes as strata; continuous targets make a single one."""
    return np.zeros(len(targets), dtype=np.intp) if targets.dtype.kind == "f" else targets
