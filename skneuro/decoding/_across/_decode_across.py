"""Hold out each person in turn, and train on the others."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from skneuro._types import Estimator, Indices, Picks, RandomState, Scoring, Searchlight
from skneuro._validation import check_choice, check_memory
from skneuro.decoding._across._people import People, naming, read_people
from skneuro.decoding._across._result import AcrossSubjects
from skneuro.decoding._across._scaling import shared_courses, standardise
from skneuro.decoding._across._test import GroupTest
from skneuro.decoding._folds._folded import Folded, Labelled
from skneuro.decoding._folds._sampling import Fold, Sampler
from skneuro.decoding._plan import Plan
from skneuro.decoding._result import DecodingResult
from skneuro.decoding._scores._cross_validation import CrossValidation
from skneuro.decoding._scores._measures import Scores
from skneuro.decoding._scores._permutations import check_permutations
from skneuro.decoding._trials._duplicates import refuse_duplicates


def decode_across_subjects(
    subjects: Iterable[Any],
    y: str | None = None,
    *,
    estimator: str | Estimator = "lda",
    scoring: Scoring = None,
    generalize: bool | str = False,
    searchlight: Searchlight = False,
    ordered: bool = True,
    balance: str | None = None,
    pseudo_trials: int | None = None,
    window: float | None = None,
    n_permutations: int | None = 0,
    permute: str | None = None,
    return_decisions: bool = False,
    picks: Picks = None,
    sfreq: float | None = None,
    tmin: float = 0.0,
    freqs: ArrayLike | None = None,
    random_state: RandomState = None,
    n_jobs: int | None = None,
    verbose: int = 0,
) -> AcrossSubjects:
    """Test each person with a decoder that was trained on all the others.

    Each person's trials are z-scored on their own, at each channel and time, without their labels.
    For regression, so are their targets.
    Channels and events are matched by name. If everyone's labels take a like course in time, that
    course is regressed out of the training trials, so that drift which people share is no effect.

    The people's scores depend on each other, so they must not go into a test that takes them as
    independent. `n_permutations` tests the group.

    Parameters
    ----------
    subjects : iterable of Epochs, or of tuples (X, y) or (X, y, runs)
        One entry per person, with the trials in recording order; or a mapping from names to them.
        Only the channels that are good in everyone are used. `EpochsTFR` and 4-D arrays work too.
    y : str or None, default=None
        The metadata column of Epochs that holds the classes or targets. None means the events.
    estimator : {"lda", "svm", "logistic", "ridge"} or scikit-learn estimator, default="lda"
        The decoder. A name is standardised and class-balanced; an estimator is used as given.
    scoring : str, scorer or None, default=None
        Any scikit-learn score. None means the AUC for classes, and R^2 otherwise.
    generalize : bool, "time" or "frequency", default=False
        Test each time point's decoder at all time points, or each frequency's at all frequencies.
    searchlight : bool, float or matrix, default=False
        Decode from each channel and its neighbours, as in `decode`.
    ordered : bool, default=True
        Whether the rows are in recording order. Say False if they were sorted afterwards.
    balance : {None, "undersample"}, default=None
        Draw equally many trials of each class from each person.
    pseudo_trials : int or None, default=None
        Average this many trials of a class, within each person.
    window : float or None, default=None
        Use all samples in this many seconds as features.
    n_permutations : int, default=0
        Test the group by refitting with labels permuted within people, corrected over all cells by
        the maximum. If there are no more ways to permute than this, each is taken once.
    permute : {"classes", "trials"} or None, default=None
        "classes" exchanges whole classes within each person. It tests whether people share a code,
        and allows labels in blocks. "trials" shuffles single trials, and tests only whether anyone
        has an effect. None means "classes" if p can reach 0.05, which takes 6 people for two
        classes.
    return_decisions : bool, default=False
        Keep each trial's decision values.
    picks : str, list, slice or None, default=None
        The channels to take from Epochs, as in MNE. None means the good data channels.
    sfreq, tmin : float, default=None and 0.0
        An array's sampling rate in Hz, and its first time in seconds.
    freqs : array of shape (n_freqs,) or None, default=None
        The frequencies of a 4-D array, in Hz.
    random_state : int, Generator or None, default=None
        Seeds under-sampling, pseudo-trials and permutations.
    n_jobs : int or None, default=None
        Fits to run at once. None means every core for the fast estimators, and one for others.
    verbose : int, default=0
        1 shows a progress bar.

    Returns
    -------
    results : AcrossSubjects
        A sequence of one `DecodingResult` per held-out person. It also has their `mean`, and the
        group's `p_values`.

    See Also
    --------
    decode_subjects : Decode each person on their own.
    AcrossSubjectsDecoder : The same decoder as a transformer.

    Examples
    --------
    >>> from skneuro.datasets import make_oddball
    >>> subjects = make_oddball(6, random_state=0).contrast("fSD")  # simulated
    >>> across = decode_across_subjects(subjects, n_permutations=31)
    >>> len(across), bool(across.significant.any())
    (6, True)
    """
    rng = np.random.default_rng(random_state)
    n_permutations = check_permutations(n_permutations)
    if check_choice("permute", permute, (None, "classes", "trials")) and not n_permutations:
        raise ValueError("permute says how to test, so it needs n_permutations.")
    people = read_people(subjects, y, sfreq=sfreq, tmin=tmin, picks=picks, freqs=freqs)
    trials = people.trials
    plan = Plan.make(
        trials,
        people.labels,
        estimator=estimator,
        scoring=scoring,
        balance=balance,
        pseudo_trials=pseudo_trials,
        window=window,
        rng=rng,
        searchlight=searchlight,
    )
    task, cells = plan.task, plan.cells(trials, generalize)
    n_maps = 2 * len(people.names) + (len(trials.data) if return_decisions else 0)
    check_memory(
        16 * len(cells) * (cells.line_length if generalize else 1) * n_maps,
        "This decoding",
        "Resample or crop the trials, or turn off generalize or return_decisions.",
    )
    targets = task.encode(people.labels.values)
    targets = targets.astype(float) if task.classes is None else targets
    folds = _hold_out_each(people, targets, plan.sampler)
    _refuse_shared_trials(people, targets)
    courses = shared_courses(people, targets) if ordered else None
    test = None
    if n_permutations:
        test = GroupTest.make(people, targets, task, n_permutations, permute, ordered)
    for span in people.spans:
        standardise(trials.data[span])
        if task.classes is None:  # no decoder could tell a person's level from data without it
            targets[span] = (targets[span] - targets[span].mean()) / targets[span].std()

    data, guarded = Labelled(trials, targets), [replace(fold, nuisance=courses) for fold in folds]
    validation = CrossValidation(
        task,
        Folded(data, data, guarded),
        cells,
        cells,
        plan.decoder,
        bool(generalize),
        n_jobs,
        verbose,
    )
    scores, decisions = validation.run(score=True, decide=return_decisions)
    settings = {
        **plan.settings,
        "across_subjects": True,
        "folds": "people",
        "ordered": ordered,
        "detrended": courses is not None,
        "n_subjects": len(people.names),
        "n_permutations": 0,
        "sfreq": trials.sfreq,
        "random_state": random_state,
    }

    def as_result(folds: list[Scores], **own_settings: Any) -> DecodingResult:
        values, chance = Scores.mean(folds)
        return DecodingResult(
            scores=values,
            fold_scores=np.array([fold.values for fold in folds]),
            dims=cells.dims(bool(generalize)),
            times=cells.axes["time"],
            test_times=cells.axes["time"],
            chance=float(task.chance if chance is None else chance.mean()),
            scoring=task.scoring,
            classes=task.class_names,
            class_codes=task.classes,
            chance_scores=chance,
            info=trials.info,
            freqs=trials.freqs,
            adjacency=plan.adjacency,
            settings={**settings, "n_folds": len(folds), **own_settings},
        )

    results = [
        as_result([own], subject=name, n_trials=span.stop - span.start)
        for name, own, span in zip(people.names, scores, people.spans, strict=True)
    ]
    if decisions is not None:
        results = [
            replace(result, decision_values=decisions[span])
            for result, span in zip(results, people.spans, strict=True)
        ]
    mean = as_result(scores, n_trials=len(targets), **({} if test is None else test.settings))
    if test is not None:
        # Drift in the test trials biases no score, but it moves everyone's alike, which no
        # permutation would. So for the test, each person loses the course, blind to their labels.
        if courses is not None:
            for span in people.spans:
                standardise(trials.data[span], courses[span])
        rescore = partial(_rescore, replace(validation, folded=Folded(data, data, folds)))
        mean = replace(mean, p_values=test.p_values(rescore, rng, verbose))
    return AcrossSubjects(results, [result.settings["subject"] for result in results], mean)


def _hold_out_each(people: People, targets: NDArray[Any], sampler: Sampler) -> list[Fold]:
    """Balance and average within each person, and then make a fold of each."""
    names, trained, tested = sampler.task.class_names, [], []
    everyone = [np.arange(len(targets))[span] for span in people.spans]
    for name, rows in zip(people.names, everyone, strict=True):
        with naming(name):
            if np.ptp(targets[rows]) == 0:
                raise ValueError(
                    "All its trials have one label. Each person is scaled on their own, which "
                    "removes whatever tells people apart. To compare groups of people, use "
                    "stats.cluster_test(between=...)."
                )
            counts = None if names is None else np.bincount(targets[rows], minlength=len(names))
            if names is not None and counts is not None and counts.min() < sampler.n_averaged:
                raise ValueError(
                    f"It has {counts.min()} trials of class {names.tolist()[counts.argmin()]!r}, "
                    f"but everyone needs at least {sampler.n_averaged} of every class."
                )
            trained.append(sampler.training_rows(rows, targets, "this person"))
            tested.append(sampler.test_rows(rows, targets, "this person"))
    return [
        Fold(np.concatenate(trained[:index] + trained[index + 1 :]), tested[index], rows)
        for index, rows in enumerate(everyone)
    ]


def _refuse_shared_trials(people: People, targets: NDArray[Any]) -> None:
    try:
        refuse_duplicates(people.trials, targets, people.person)
    except ValueError as error:
        raise ValueError(
            f"Two of the subjects share trials: was a person given twice? With everyone's trials "
            f"counted in turn, {error}"
        ) from error


def _rescore(
    validation: CrossValidation, targets: NDArray[Any], order: Indices | None
) -> list[Scores]:
    """Score each person again, under other targets or with the trials moved under theirs."""
    data, folds = Labelled(validation.folded.train.trials, targets), validation.folded.folds
    if order is not None:
        moved = np.empty_like(targets)
        moved[order] = targets
        data = data._replace(targets=moved)
        folds = [replace(fold, train=order[fold.train], test=order[fold.test]) for fold in folds]
    return replace(validation, folded=Folded(data, data, folds), verbose=0).run(
        score=True, decide=False
    )[0]
