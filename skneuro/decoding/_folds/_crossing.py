"""Folds from some trials of a recording to others, which may overlap: `cross_decode`."""

from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skneuro._types import Indices, Mask
from skneuro.decoding._folds._drift import labels_follow_slow_confound
from skneuro.decoding._folds._folded import Folded, Labelled, fold_recording, require_testable
from skneuro.decoding._folds._recording_folds import RecordingFolds, Split
from skneuro.decoding._folds._sampling import Sampler
from skneuro.decoding._folds._shuffling import Shuffler
from skneuro.decoding._folds._splits import Scheme, make_scheme, read_runs
from skneuro.decoding._folds._timing import Timing, examine_timing, find_runs


@dataclass(frozen=True)
class Crossing:
    """Makes the folds from one set of trials to another. The fields are `cross_decode`'s."""

    data: Labelled
    sampler: Sampler
    cautious: bool
    cv: Any
    n_repeats: int | None
    groups: Any
    ordered: bool

    def fold(self, in_train: Mask, in_test: Mask, permute: bool = False) -> Folded:
        """Fold the test set, and train each fold on what is left of the training set."""
        trials, targets = self.data
        is_splitter = not (self.cv is None or isinstance(self.cv, str | Integral | RecordingFolds))
        to_split = np.arange(len(targets)) if is_splitter else np.flatnonzero(in_test)
        runs = read_runs(trials, self.groups)
        groups = self.groups[to_split] if isinstance(self.groups, np.ndarray) else self.groups
        # One group on its own needs no folds of whole groups, if it holds no training trial.
        is_apart = runs is not None and not np.isin(runs[in_train], runs[in_test]).any()
        if is_apart and runs is not None and len(np.unique(runs[to_split])) == 1:
            groups = False
        scheme = make_scheme(
            trials.take(to_split),
            targets[to_split],
            self.sampler,
            cv=self.cv,
            n_repeats=self.n_repeats,
            groups=groups,
            ordered=self.ordered,
        )
        whole = None if scheme.groups is None else runs
        if is_splitter:
            outer = scheme.splits
        else:
            outer = [self._widen(to_split[test], scheme, whole) for _, test in scheme.splits]
        splits = [(train[in_train[train]], test[in_test[test]]) for train, test in outer]
        if scheme.is_ours and self.sampler.task.classes is not None:
            self._require_classes(splits)
        timing = self._timing(scheme, runs, in_train)
        scheme = replace(scheme, splits=splits, timing=timing, groups=whole)
        result = replace(
            fold_recording(self.data, scheme, self.sampler, cautious=self.cautious),
            settings={
                **scheme.settings,
                "n_train": int(in_train.sum()),
                "n_test": int(in_test.sum()),
            },
            training_rows=np.flatnonzero(in_train),
        )
        if not permute:
            return result
        require_testable(result.untestable)
        # Sets that share no trial may differ as a whole, so trials then stay in their own set.
        sides = None if (in_train & in_test).any() else in_train
        shuffler = Shuffler.make(
            targets, timing, [whole, sides], labels_follow_slow_confound(trials, targets, timing)
        )
        return replace(result, shufflers=(shuffler,), reverse=self.fold(in_test, in_train))

    def _require_classes(self, splits: list[Split]) -> None:
        if any(
            len(np.unique(self.data.targets[train])) <= self.data.targets.max()
            for train, _ in splits
        ):
            raise ValueError(
                "One fold of the test trials spans all training trials of a class. That happens if "
                "a test class is missing from much of the recording, where it could not be told "
                "from time. Select each set only from the stretch in which its classes are mixed."
            )

    def _widen(self, test: Indices, scheme: Scheme, groups: NDArray[Any] | None) -> Split:
        """Keep from training every trial in the test trials' groups, or in their stretch."""
        rows = np.arange(len(self.data.targets))
        if groups is not None:
            held_out = np.isin(groups, groups[test])
        elif scheme.kind in ("contiguous", "cycles"):
            held_out = (rows >= test[0]) & (rows <= test[-1])
        else:
            held_out = np.isin(rows, test)
        return rows[~held_out], rows[held_out]

    def _timing(self, scheme: Scheme, runs: NDArray[Any] | None, in_train: Mask) -> Timing | None:
        """Describe all trials by the slower of the two sets."""
        of_test = scheme.timing
        if of_test is None:
            return None
        of_train = examine_timing(
            self.data.targets[in_train], None if runs is None else runs[in_train]
        )
        if scheme.is_ours and of_test.is_slow:
            of_train.require_separable("The training labels")
        return replace(
            of_test,
            runs=find_runs(self.data.targets, runs),
            may_be_slow=of_test.may_be_slow or of_train.may_be_slow,
            in_blocks=of_test.in_blocks or of_train.in_blocks,
            is_sticky=of_test.is_sticky or of_train.is_sticky,
            cycles=None,
        )
