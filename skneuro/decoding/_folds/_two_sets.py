"""Train on one set of trials and test on another: `decode` with ``test=``."""

from dataclasses import replace
from typing import Any

import numpy as np

from skneuro._types import Column
from skneuro._validation import Trials, check_count, check_same_times, is_epochs
from skneuro.decoding._folds._drift import DriftModel, labels_follow_slow_confound
from skneuro.decoding._folds._folded import Folded, Labelled, require_testable
from skneuro.decoding._folds._recording_folds import MAX_REPEATS
from skneuro.decoding._folds._sampling import Fold, Sampler
from skneuro.decoding._folds._shuffling import Shuffler
from skneuro.decoding._folds._splits import read_runs
from skneuro.decoding._folds._timing import ORDERED_ADVICE, examine_timing
from skneuro.decoding._trials._duplicates import refuse_duplicates, refuse_shared
from skneuro.decoding._trials._labels import Labels, read_labels
from skneuro.decoding._trials._reading import read_trials

_MAY_INTERLEAVE = (
    "the labels come in blocks or change slowly in both X and test, which may be interleaved parts "
    "of one recording, so their drift could pass for an effect. Join them in recording order and "
    f"use cross_decode. {ORDERED_ADVICE}"
)


def read_test_set(
    test: Any, y: Column, trials: Trials, generalize: bool | str, **options: Any
) -> tuple[Trials, Labels]:
    """Read `test`, with its channels in the order of `trials` and its labels chosen as `y` is."""
    if is_epochs(test) and not (isinstance(test, tuple) and not is_epochs(test[-1])):
        test = (test, None)
    if not isinstance(test, tuple) or len(test) != 2:
        raise TypeError("test must be Epochs, or a tuple (X, y).")
    tested = read_trials(test[0], name="test", **options)
    tested.require_freqs(trials.freqs, "test")
    if not generalize or generalize == "frequency":
        check_same_times(trials.times, tested.times, "X and test")
    elif not np.isclose(trials.sfreq or 0, tested.sfreq or 0):
        raise ValueError(f"X is at {trials.sfreq} Hz, but test is at {tested.sfreq} Hz.")
    names = None if trials.info is None else trials.info.ch_names
    tested = tested.with_channels(names, trials.n_channels, "test")
    refuse_shared(trials, tested)
    return tested, read_labels(tested, _same_kind_as(y, trials) if test[1] is None else test[1])


def fold_two_sets(
    train: Labelled,
    test: Labelled,
    sampler: Sampler,
    *,
    n_repeats: int | None,
    ordered: bool,
    permute: bool,
) -> Folded:
    """Make one fold for each repeat, which trains on all of one set and tests on the other."""
    n_repeats = check_count("n_repeats", 1 if n_repeats is None else n_repeats, maximum=MAX_REPEATS)
    sets = {"X": train, "test": test}
    runs = {name: read_runs(data.trials, None) for name, data in sets.items()}
    timings = {
        name: examine_timing(data.targets, runs[name]) if ordered else None
        for name, data in sets.items()
    }
    # Drift can only carry over if the labels change slowly in both sets.
    both_slow = all(timing and (timing.is_slow or timing.confound) for timing in timings.values())
    untestable = (
        _MAY_INTERLEAVE if both_slow and not _are_apart(train.trials, test.trials) else None
    )
    settings = {
        "cv": None,
        "folds": "test set",
        "n_repeats": n_repeats,
        "grouped": False,
        "ordered": ordered,
    }

    def direction(source: str, goal: str) -> Folded:
        rows, held_out = (np.arange(len(sets[name].targets)) for name in (source, goal))
        timing, trends = timings[source], None
        if both_slow and timing is not None:
            timing.require_separable("The labels of X")
            trends = DriftModel.make(sets[source].trials, timing).regressors_without_test(rows)
        folds = [
            Fold(
                sampler.training_rows(rows, sets[source].targets, source),
                sampler.test_rows(held_out, sets[goal].targets, goal),
                held_out,
                trends,
            )
            for _ in range(n_repeats)
        ]
        return Folded(sets[source], sets[goal], folds, settings, timing, untestable)

    folded, classes = direction("X", "test"), sampler.task.classes
    if not permute:
        return folded
    require_testable(untestable)
    if classes is not None and len(np.unique(test.targets)) < len(classes):
        raise ValueError(
            "A permutation test also trains on test, so test needs every class of X. Drop the "
            "other classes from X."
        )
    for data in sets.values():
        refuse_duplicates(*data, None)
    shufflers = (
        Shuffler.make(
            targets,
            timings[name],
            [runs[name]],
            labels_follow_slow_confound(trials, targets, timings[name]),
        )
        for name, (trials, targets) in sets.items()
    )
    return replace(folded, shufflers=tuple(shufflers), reverse=direction("test", "X"))


def _same_kind_as(y: Column, trials: Trials) -> str | None:
    """Choose the test set's labels: the same metadata column, or else its events."""
    if y is None or isinstance(y, str):
        return y
    if trials.events is None or read_labels(trials, y).names:
        return None
    raise ValueError(
        "y is an array of your own labels, so the event codes of test may mean something else. "
        "Pass test=(epochs, labels), or name a metadata column as y."
    )


def _are_apart(trials: Trials, tested: Trials) -> bool:
    """Tell whether two sets are known to come from different recordings, or different stretches."""
    if trials.samples is None or tested.samples is None:
        return False
    dates = [part.info["meas_date"] for part in (trials, tested)]
    if None not in dates and dates[0] != dates[1]:
        return True
    return bool(
        trials.samples.max() < tested.samples.min() or tested.samples.max() < trials.samples.min()
    )
