"""Train on one set of trials and test on another: `decode` with ``test=``."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skneuro._validation import Trials, check_count, check_same_times, is_epochs
from skneuro.decoding._analysis import Analysis, read_trials
from skneuro.decoding._cross_validation import CrossValidation
from skneuro.decoding._design import ORDERED_ADVICE, Design, examine_design
from skneuro.decoding._drift import DriftModel
from skneuro.decoding._duplicates import refuse_duplicates, refuse_shared
from skneuro.decoding._folds import MAX_REPEATS
from skneuro.decoding._labels import Labels, read_labels
from skneuro.decoding._permutations import PermutationTest, Shuffler
from skneuro.decoding._plan import Fold, Plan
from skneuro.decoding._splits import read_runs

_MAY_INTERLEAVE = (
    "the labels come in blocks or change slowly in both X and test, which may be interleaved parts "
    "of one recording, so their drift could pass for an effect. Join them in recording order and "
    f"use cross_decode. {ORDERED_ADVICE}"
)


def read_test_set(
    test: Any, y: Any, trials: Trials, generalize: bool, **options: Any
) -> tuple[Trials, Labels]:
    """Read `test`, with its channels in the order of `trials` and its labels chosen as `y` is."""
    if is_epochs(test) and not (isinstance(test, tuple) and not is_epochs(test[-1])):
        test = (test, None)
    if not isinstance(test, tuple) or len(test) != 2:
        raise TypeError("test must be Epochs, or a tuple (X, y).")
    tested = read_trials(test[0], name="test", **options)
    if not generalize:
        check_same_times(trials.times, tested.times, "X and test")
    elif not np.isclose(trials.sfreq or 0, tested.sfreq or 0):
        raise ValueError(f"X is at {trials.sfreq} Hz, but test is at {tested.sfreq} Hz.")
    names = None if trials.info is None else trials.info.ch_names
    tested = tested.with_channels(names, trials.data.shape[1], "test")
    refuse_shared(trials, tested)
    return tested, read_labels(tested, _same_kind_as(y, trials) if test[1] is None else test[1])


def plan_transfer(
    plan: Plan,
    sets: tuple[Trials, Trials],
    targets: tuple[NDArray[Any], NDArray[Any]],
    *,
    n_repeats: int | None,
    ordered: bool,
    permute: bool,
    rng: np.random.Generator,
) -> Analysis:
    """Prepare to train on the first of `sets`, and to test on the second."""
    n_repeats = check_count("n_repeats", 1 if n_repeats is None else n_repeats, maximum=MAX_REPEATS)
    runs = [read_runs(trials, None) for trials in sets]
    designs = [
        examine_design(values, groups) if ordered else None
        for values, groups in zip(targets, runs, strict=True)
    ]
    # Drift can only carry over if the labels change slowly in both sets.
    both_slow = all(design and (design.is_slow or design.confound) for design in designs)

    def direction(source: int, goal: int) -> CrossValidation:
        train, test = np.arange(len(targets[source])), np.arange(len(targets[goal]))
        names = ["X", "test"]
        folds = [
            Fold(
                plan.training_rows(train, targets[source], rng, lambda: names[source]),
                plan.test_rows(test, targets[goal], rng, lambda: names[goal]),
                test,
            )
            for _ in range(n_repeats)
        ]
        design = designs[source]
        if both_slow and design is not None:
            folds = _without_trends(folds, sets[source], design)
        return CrossValidation(
            plan, sets[source].data, targets[source], sets[goal].data, targets[goal], folds
        )

    validation, test = direction(0, 1), None
    untestable = _MAY_INTERLEAVE if both_slow and not _are_apart(*sets) else None
    if permute:
        if untestable is not None:
            raise ValueError(f"These scores cannot be tested: {untestable}")
        if plan.classes is not None and len(np.unique(targets[1])) < len(plan.classes):
            raise ValueError(
                "A permutation test also trains on test, so test needs every class of X. Drop "
                "the other classes from X."
            )
        for trials, values in zip(sets, targets, strict=True):
            refuse_duplicates(trials, values, None)
        first, second = (Shuffler.make(targets[i], designs[i], [runs[i]]) for i in (0, 1))
        test = PermutationTest(first, second, reverse=direction(1, 0))
    settings = {
        "cv": None,
        "folds": "test set",
        "n_repeats": n_repeats,
        "grouped": False,
        "ordered": ordered,
    }
    return Analysis(
        validation, *sets, np.arange(len(targets[0])), designs[0], test, untestable, settings
    )


def _same_kind_as(y: Any, trials: Trials) -> str | None:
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


def _without_trends(folds: list[Fold], trials: Trials, design: Design) -> list[Fold]:
    design.require_separable("The labels of X")
    everything = np.arange(len(trials.data))
    nuisance = DriftModel.make(trials, design).regressors_without_test(everything)
    return [replace(fold, nuisance=nuisance) for fold in folds]
