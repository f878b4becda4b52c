"""Cross-validated decoding over time, in one call."""

from typing import Any

import numpy as np

from skneuro._validation import (
    RandomState,
    Trials,
    check_count,
    check_memory,
    check_same_times,
    check_trials,
    is_epochs,
)
from skneuro.decoding._cross_validation import (
    CrossValidation,
    check_exchangeable,
    excess,
    warn_if_out_of_reach,
)
from skneuro.decoding._features import Features
from skneuro.decoding._fitted import haufe_patterns
from skneuro.decoding._plan import Fold, Plan, check_groups, check_targets
from skneuro.decoding._result import DecodingResult
from skneuro.decoding._splits import make_splits


def decode(
    X: Any,
    y: Any = None,
    *,
    estimator: Any = "lda",
    cv: Any = None,
    n_repeats: int | None = None,
    groups: Any = None,
    scoring: Any = None,
    generalize: bool = False,
    balance: str | None = None,
    pseudo_trials: int | None = None,
    window: float | None = None,
    test: Any = None,
    n_permutations: int | None = 0,
    return_decisions: bool = False,
    return_patterns: bool = False,
    picks: Any = None,
    sfreq: float | None = None,
    tmin: float = 0.0,
    random_state: RandomState = None,
    n_jobs: int | None = None,
    verbose: int = 0,
) -> DecodingResult:
    """Score a decoder at every time point by cross-validation.

    Scaling, balancing and averaging all happen inside the folds.

    Parameters
    ----------
    X : Epochs, or array of shape (n_trials, n_channels, n_times)
        In recording order.
    y : array of shape (n_trials,), str or None, default=None
        Classes or continuous targets. For Epochs, also a metadata column, or None for event codes.
    estimator : {"lda", "svm", "logistic", "ridge"} or scikit-learn estimator, default="lda"
        A name is standardised and class-balanced; "ridge" regresses if `y` is continuous or
        `scoring` is a regression score. An estimator is used exactly as given.
    cv : int, "paper", splitter or None, default=None
        A number gives stratified folds that are contiguous in recording order, and that never cut
        a group or a block of equal labels. None means 5 of those; fewer if a class has fewer
        blocks; and one per group for up to 10 groups. "paper" is the scheme of O'Reilly et al.
        (2022): 10 shuffled folds, 5 repeats and under-sampling. A splitter, or a list of
        (train, test), is used as given, once.
    n_repeats : int or None, default=None
        Each repeat moves the folds' boundaries and draws fresh samples. None means 1, or 5 for
        ``cv="paper"``.
    groups : array of shape (n_trials,), str or None, default=None
        Runs or sessions, or their metadata column. Permutations stay within them.
    scoring : str, scorer or None, default=None
        None means "roc_auc" for classes and "r2" otherwise. Those, "accuracy" and
        "balanced_accuracy" are fast; any scikit-learn scorer works. With several classes AUC is the
        mean of one against the rest, on probabilities if the estimator has them.
    generalize : bool, default=False
        Test each time point's decoder at all time points.
    balance : {None, "undersample"}, default=None
        Draw equal classes afresh in each fold: for training, and for testing unless the score
        ignores class sizes.
    pseudo_trials : int or None, default=None
        Average this many trials of a class, drawn within each side of each fold.
    window : float or None, default=None
        Use all samples in this many seconds as features. Times are the windows' centres.
    test : Epochs, (X, y) or None, default=None
        Train on all of `X` and test on these, in place of cross-validation.
    n_permutations : int, default=0
        Test this one subject by refitting under permuted labels, corrected over time by the
        maximum score.
    return_decisions : bool, default=False
        Keep each trial's out-of-fold decision values.
    return_patterns : bool, default=False
        Keep the weights and Haufe patterns of a fit on all trials.
    picks : list of str or None, default=None
        Channel names or types to take from Epochs. None means the good data channels.
    sfreq, tmin : float, default=None and 0.0
        The time axis of an array. Without `sfreq`, times and `window` are in samples.
    random_state : int, Generator or None, default=None
    n_jobs : int or None, default=None
        Folds to run at once. None means every core that BLAS may use for the fast estimators, and
        one for any other.
    verbose : int, default=0
        1 shows a progress bar.

    Returns
    -------
    result : DecodingResult
    """
    rng = np.random.default_rng(random_state)
    n_permutations = check_count("n_permutations", n_permutations or 0, minimum=0)
    trials = check_trials(X, sfreq=sfreq, tmin=tmin, picks=picks)
    y, groups = check_targets(trials, y), check_groups(trials, groups)
    if isinstance(cv, str) and cv == "paper":
        balance = balance or "undersample"
    plan = Plan.make(
        trials, y, estimator=estimator, scoring=scoring, balance=balance,
        pseudo_trials=pseudo_trials, window=window, rng=rng,
    )  # fmt: skip
    targets, everything = plan.encode(y), np.arange(len(y))
    if test is None:
        tested, test_targets = trials, targets
        folds = plan.folds(
            make_splits(cv, n_repeats, y, plan.classes, groups, rng), targets, groups, rng
        )
    else:
        if cv is not None:
            raise ValueError("test replaces cross-validation, so cv must be None.")
        tested, test_y = _check_test(test, trials, generalize, sfreq=sfreq, tmin=tmin, picks=picks)
        test_targets, rows = plan.encode(test_y), np.arange(len(test_y))
        folds = [
            Fold(
                plan.training_rows(everything, targets, rng, lambda: "X"),
                plan.test_rows(rows, test_targets, rng, lambda: "test"),
                rows,
            )
            for _ in range(check_count("n_repeats", 1 if n_repeats is None else n_repeats))
        ]
    n_cells = len(plan.times(tested)) * (len(plan.times(trials)) if generalize else 1)
    n_maps = 2 * len(folds) + 2 * return_decisions * len(test_targets)
    check_memory(
        8 * n_cells * n_maps,
        "This decoding",
        "Resample or crop the trials, or turn off generalize or return_decisions.",
    )
    if n_permutations:
        check_exchangeable(plan, targets, groups)
        warn_if_out_of_reach(n_permutations)

    # Among unequal classes, the accuracy of guessing depends on what the decoder tends to guess.
    unequal = plan.scoring.name == "accuracy" and not plan.undersample
    unequal = unequal and bool(np.ptp(np.bincount(test_targets, minlength=targets.max() + 1)))
    validation = CrossValidation(
        plan, trials.data, targets, tested.data, test_targets, folds, generalize, n_jobs, unequal
    )
    fold_scores, decisions = validation.run(True, return_decisions, verbose)
    means = fold_scores.mean(axis=0)
    extras: dict[str, Any] = {"chance_scores": means[1]} if unequal else {}
    if n_permutations:
        maxima = np.sort(validation.null_maxima(n_permutations, groups, rng, verbose))
        n_as_high = n_permutations - np.searchsorted(maxima, excess(means) - 1e-12)
        extras["p_values"] = (1 + n_as_high) / (1 + n_permutations)
    if return_patterns:
        extras |= _weights_and_patterns(plan, trials, targets, rng)
    return DecodingResult(
        scores=means[0],
        fold_scores=fold_scores[:, 0],
        times=plan.times(trials),
        test_times=plan.times(tested),
        chance=float(means[1].mean()) if unequal else plan.scoring.chance(plan.classes),
        scoring=plan.scoring.name,
        classes=plan.classes,
        decision_values=decisions,
        info=trials.info,
        settings={
            "estimator": plan.estimator,
            "path": "general" if plan.solver is None else "fast",
            "cv": cv if cv is None or isinstance(cv, int | str) else type(cv).__name__,
            "n_folds": len(folds),
            "grouped": groups is not None,
            "n_trials": len(y),
            "balance": balance,
            "pseudo_trials": pseudo_trials,
            "window": window,
            "n_permutations": n_permutations,
            "sfreq": trials.sfreq,
            "random_state": random_state,
        },
        **extras,
    )


def _check_test(test: Any, trials: Trials, generalize: bool, **options: Any) -> tuple[Trials, Any]:
    if is_epochs(test) and not isinstance(test, tuple):
        test = (test, None)
    if not isinstance(test, tuple) or len(test) != 2:
        raise TypeError("test must be Epochs, or a tuple (X, y).")
    tested = check_trials(test[0], name="test", **options)
    if not generalize:
        check_same_times(trials.times, tested.times, "X and test")
    elif not np.isclose(trials.sfreq or 0, tested.sfreq or 0):
        raise ValueError(f"X is at {trials.sfreq} Hz, but test is at {tested.sfreq} Hz.")
    names = None if trials.info is None else trials.info.ch_names
    return tested.with_channels(names, trials.data.shape[1]), check_targets(tested, test[1])


def _weights_and_patterns(
    plan: Plan, trials: Trials, targets: Any, rng: np.random.Generator
) -> dict[str, Any]:
    rows = plan.training_rows(np.arange(len(targets)), targets, rng, lambda: "X")
    models = plan.fit(trials.data, rows, targets[rows[:, 0]])
    patterns = haufe_patterns(models, Features(trials.data, rows, plan.width))
    return {"coef": plan.coef(models), "patterns": plan.as_channels(patterns)}
