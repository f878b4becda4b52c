"""Cross-validated decoding from some conditions of a recording to others."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from skneuro._types import (
    Column,
    Confounds,
    Estimator,
    Folding,
    Groups,
    Indices,
    Mask,
    Picks,
    RandomState,
    Scoring,
    Searchlight,
    TrialsLike,
)
from skneuro._validation import Trials
from skneuro.decoding._evaluate import evaluate
from skneuro.decoding._folds._crossing import Crossing
from skneuro.decoding._folds._folded import Labelled
from skneuro.decoding._folds._splits import resolve_balance
from skneuro.decoding._plan import Plan
from skneuro.decoding._result import DecodingResult
from skneuro.decoding._scores._permutations import check_permutations
from skneuro.decoding._trials._confounds import ConfoundTable, with_confounds
from skneuro.decoding._trials._duplicates import refuse_duplicates
from skneuro.decoding._trials._labels import Labels, read_labels
from skneuro.decoding._trials._reading import read_trials
from skneuro.decoding._trials._task import Task


def cross_decode(
    X: TrialsLike,
    y: Column = None,
    *,
    train: ArrayLike | str,
    test: Any,
    estimator: str | Estimator = "lda",
    cv: Folding = None,
    n_repeats: int | None = None,
    groups: Groups = None,
    ordered: bool = True,
    pool: bool = False,
    scoring: Scoring = None,
    generalize: bool | str = False,
    searchlight: Searchlight = False,
    confounds: Confounds = None,
    balance: str | None = None,
    pseudo_trials: int | None = None,
    window: float | None = None,
    n_permutations: int | None = 0,
    return_decisions: bool = False,
    return_patterns: bool = False,
    picks: Picks = None,
    sfreq: float | None = None,
    tmin: float = 0.0,
    freqs: ArrayLike | None = None,
    random_state: RandomState = None,
    n_jobs: int | None = None,
    verbose: int = 0,
) -> DecodingResult:
    """Train on some trials and test on others, by cross-validation, so that the sets may overlap.

    This asks whether two contrasts share a code: does a decoder for standard against one deviant
    also tell standard from another? Each fold tests on the `test` trials of one stretch of the
    recording, and trains on the `train` trials outside it.

    Parameters
    ----------
    X : Epochs, EpochsTFR, or array of shape (n_trials, n_channels, [n_freqs,] n_times)
        All trials, in recording order.
    y : array of shape (n_trials,), str or None, default=None
        Each trial's class or target. For Epochs, also a metadata column, or None for the events.
        If the two sets differ in one class each, as with two kinds of deviant, those two are
        matched. Trials in neither set need no valid label.
    train, test : boolean array of shape (n_trials,), or str
        Which trials to train and to test on. A string is a query of the metadata, such as
        ``"condition != 'low'"``.
    estimator : {"lda", "svm", "logistic", "ridge"} or scikit-learn estimator, default="lda"
        The decoder. A name is standardised and class-balanced; an estimator is used as given.
    cv : int, "paper", splitter or None, default=None
        The number of folds of the test trials; None means usually 5. "paper" shuffles them as
        O'Reilly et al. (2022) do. A splitter sees the trials of both sets together.
    n_repeats : int or None, default=None
        How often to cross-validate, with the folds moved each time. None means 1, or 5 for "paper".
    groups : array of shape (n_trials,), str, False or None, default=None
        Runs to keep whole, or their metadata column. None takes the column "run"; False does not.
    ordered : bool, default=True
        Whether the rows are in recording order. Say False if they were sorted afterwards.
    pool : bool, default=False
        Accept a list of Epochs as the runs of one person.
    scoring : str, scorer or None, default=None
        Any scikit-learn score, "pearson" or "spearman". None means AUC for classes, and else R^2.
    generalize : bool, "time" or "frequency", default=False
        Test each time point's decoder at all time points, or each frequency's at all frequencies.
        True means "time".
    searchlight : bool, float or adjacency matrix, default=False
        Decode from each channel and its neighbours, which adds a first axis of channels. True takes
        the neighbours from the montage, and a float is a radius in metres. Row i of a dense or
        sparse matrix of shape (n_channels, n_channels) marks those of channel or source i.
    confounds : array of shape (n_trials,[ n_confounds]), str, list of str or None, default=None
        Values, or metadata columns, to regress out of the data. Each fold fits the regression on
        its training trials and subtracts it from both sides. Text counts as categories.
    balance : {None, "undersample"}, default=None
        Draw equally many trials of each class in each fold.
    pseudo_trials : int or None, default=None
        Average this many trials of a class, within each side of each fold.
    window : float or None, default=None
        Use all samples in this many seconds as features.
    n_permutations : int, default=0
        Test this one subject. A time is significant only if the transfer holds in both directions.
    return_decisions : bool, default=False
        Keep the out-of-fold decision values, one row per trial of `X`; NaN outside `test`.
    return_patterns : bool, default=False
        Keep the weights and patterns of a fit on all `train` trials.
    picks : str, list, slice or None, default=None
        The channels to take from Epochs, as in MNE. None means the good data channels.
    sfreq, tmin : float, default=None and 0.0
        An array's sampling rate in Hz, and its first time in seconds. Without `sfreq`, times and
        `window` are in samples.
    freqs : array of shape (n_freqs,) or None, default=None
        The frequencies of a 4-D array, in Hz. None numbers them from 0.
    random_state : int, Generator or None, default=None
        Seeds under-sampling, pseudo-trials, permutations and ``cv="paper"``.
    n_jobs : int or None, default=None
        Folds to run at once. None means every core for the fast estimators, and one for others.
    verbose : int, default=0
        1 shows a progress bar.

    Returns
    -------
    result : DecodingResult
        Its classes are those of the training set.

    Examples
    --------
    >>> from skneuro.datasets import make_oddball
    >>> epochs = make_oddball(1, random_state=0).epochs[0]["frequency"]  # simulated
    >>> result = cross_decode(epochs, train="condition != 'fD2'", test="condition != 'fD1'")
    >>> result.scores.shape
    (111,)
    """
    rng = np.random.default_rng(random_state)
    n_permutations = check_permutations(n_permutations)
    everything = read_trials(
        X, sfreq=sfreq, tmin=tmin, picks=picks, pool=pool, allow_freqs=True, freqs=freqs
    )
    in_train, in_test = _select(everything, train, "train"), _select(everything, test, "test")
    used = np.flatnonzero(in_train | in_test)
    if not (groups is None or groups is False):
        groups = everything.align(groups, "groups")[used]
    trials, in_train, in_test = everything.take(used), in_train[used], in_test[used]
    trials = with_confounds(trials, ConfoundTable.read(everything, confounds).take(used))
    is_array = not (y is None or isinstance(y, str))
    labels = read_labels(trials, everything.align(y, "y")[used] if is_array else y)
    plan = Plan.make(
        trials,
        _subset(labels, in_train),
        estimator=estimator,
        scoring=scoring,
        balance=resolve_balance(balance, cv),
        pseudo_trials=pseudo_trials,
        window=window,
        rng=rng,
        searchlight=searchlight,
    )
    targets = _encode(plan.task, labels, in_train, in_test)
    refuse_duplicates(trials, targets, None)

    if isinstance(cv, Iterable) and not isinstance(cv, str):
        cv = [tuple(_among(used, side, len(everything.data)) for side in split) for split in cv]
    data, cautious = Labelled(trials, targets), plan.is_named_classifier
    crossing = Crossing(data, plan.sampler, cautious, cv, n_repeats, groups, ordered)
    folded = crossing.fold(in_train, in_test, permute=n_permutations > 0)

    result = evaluate(
        plan,
        folded,
        generalize=generalize,
        n_permutations=n_permutations,
        return_decisions=return_decisions,
        return_patterns=return_patterns,
        random_state=random_state,
        n_jobs=n_jobs,
        verbose=verbose,
    )
    if result.decision_values is None:
        return result
    decisions = np.full((len(everything.data), *result.decision_values.shape[1:]), np.nan)
    decisions[used] = result.decision_values
    return replace(result, decision_values=decisions)


def _select(trials: Trials, selection: Any, name: str) -> Mask:
    """Turn a mask or a query of the metadata into a mask."""
    if isinstance(selection, str):
        if trials.metadata is None:
            raise ValueError(f"{name} is a query, but X has no metadata. Pass a boolean mask.")
        try:
            selection = trials.metadata.eval(selection, local_dict={}, global_dict={})
        except (NameError, SyntaxError, TypeError, ValueError) as error:
            raise ValueError(
                f"{name}={selection!r} is no query of the metadata columns "
                f"{list(trials.metadata.columns)}: {error}"
            ) from error
    mask = trials.align(selection, name)
    if mask.dtype != bool or mask.ndim != 1:
        raise ValueError(f"{name} must be True or False for each trial; got {mask.dtype} values.")
    if not mask.any():
        raise ValueError(f"{name} selects no trial.")
    return mask


def _among(used: Indices, side: Any, n_trials: int) -> Indices:
    """Translate indices of all trials into indices of those in use, dropping the others."""
    return np.flatnonzero(np.isin(used, np.arange(n_trials)[np.asarray(side)]))


def _subset(labels: Labels, mask: Mask) -> Labels:
    return replace(labels, values=labels.values[mask])


def _encode(task: Task, labels: Labels, in_train: Mask, in_test: Mask) -> NDArray[Any]:
    """Encode both sets as the training classes. A trial in both has one class."""
    of_test = task.encode_test(_subset(labels, in_test), pair_last=True)
    targets = np.empty(len(in_train), dtype=of_test.dtype)
    targets[in_test] = of_test
    targets[in_train] = task.encode(labels.values[in_train])
    return targets
