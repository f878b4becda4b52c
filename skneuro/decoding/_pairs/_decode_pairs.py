"""Decode every pair of conditions over time, in one call."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skneuro._types import (
    Column,
    Confounds,
    Estimator,
    Folding,
    Groups,
    Picks,
    RandomState,
    TrialsLike,
)
from skneuro._validation import check_choice, check_memory
from skneuro.decoding._cells._table import Cells, window_width
from skneuro.decoding._folds._folded import Folded, Labelled
from skneuro.decoding._folds._sampling import Sampler
from skneuro.decoding._folds._splits import resolve_balance
from skneuro.decoding._pairs._classifiers import PairClassifier
from skneuro.decoding._pairs._conditions import SCORES, read_conditions
from skneuro.decoding._pairs._crossnobis import Crossnobis
from skneuro.decoding._pairs._folds import fold_pairs, make_pair_scheme
from skneuro.decoding._pairs._result import PairwiseResult
from skneuro.decoding._pairs._validation import PairValidation
from skneuro.decoding._scores._permutations import check_permutations
from skneuro.decoding._solvers._decoder import Decoder
from skneuro.decoding._trials._confounds import ConfoundTable, with_confounds
from skneuro.decoding._trials._duplicates import refuse_duplicates
from skneuro.decoding._trials._labels import read_labels
from skneuro.decoding._trials._reading import read_trials

_MANY_SLOW_FITS = 20_000  # scikit-learn takes about a minute for these


def decode_pairs(
    X: TrialsLike,
    y: Column = None,
    *,
    measure: str = "roc_auc",
    estimator: str | Estimator = "lda",
    noise: str | ArrayLike | None = "shrinkage",
    cv: Folding = None,
    n_repeats: int | None = None,
    groups: Groups = None,
    ordered: bool = True,
    pool: bool = False,
    confounds: Confounds = None,
    balance: str | None = None,
    pseudo_trials: int | None = None,
    window: float | None = None,
    n_permutations: int | None = 0,
    return_confusion: bool = False,
    picks: Picks = None,
    sfreq: float | None = None,
    tmin: float = 0.0,
    random_state: RandomState = None,
    n_jobs: int | None = None,
    verbose: int = 0,
) -> PairwiseResult:
    """Measure how well each pair of conditions can be told apart, at every time point.

    The trials are cut into folds once, and all pairs share those folds.
    Drift, duplicate trials and labels that cannot be told from time are treated as in `decode`.

    Parameters
    ----------
    X : Epochs, or array of shape (n_trials, n_channels, n_times)
        In recording order.
    y : array of shape (n_trials,), str or None, default=None
        Each trial's condition, of at most 200. For Epochs, also a metadata column, or None for
        the events.
    measure : {"roc_auc", "accuracy", "balanced_accuracy", "crossnobis"}, default="roc_auc"
        The score of each pair's classifier, or the cross-validated squared Mahalanobis distance
        per feature, which needs no classifier, has no ceiling, and is 0 on average by chance.
    estimator : {"lda", "svm", "logistic", "ridge"} or scikit-learn classifier, default="lda"
        A name is standardised and class-balanced. An estimator is used as given. LDA with
        ``shrinkage="auto"``, which "lda" is, is much the fastest.
    noise : {"shrinkage", "diagonal"}, array or None, default="shrinkage"
        For "crossnobis". The noise covariance is estimated at each time from the residuals of each
        fold's training trials, and shrunk towards its diagonal or reduced to it. An array of shape
        (n_features, n_features) is a precision matrix. None gives squared Euclidean distances.
    cv : int, "paper", splitter or None, default=None
        As in `decode`. Every fold needs every condition on both sides.
    n_repeats : int or None, default=None
        How often to cross-validate, with the folds moved each time. None means 1, or 5 for "paper".
    groups : array of shape (n_trials,), str, False or None, default=None
        Runs to keep whole, or their metadata column. None takes the column "run"; False does not.
    ordered : bool, default=True
        Whether the rows are in recording order. Say False if they were sorted afterwards.
    pool : bool, default=False
        Accept a list of Epochs as the runs of one person.
    confounds : array of shape (n_trials,[ n_confounds]), str, list of str or None, default=None
        Values, or metadata columns, to regress out inside each fold, as in `decode`.
    balance : {None, "undersample"}, default=None
        Draw equally many trials of every condition in each fold.
    pseudo_trials : int or None, default=None
        Average this many trials of a condition, within each side of each fold. Not for
        "crossnobis", which averages them all.
    window : float or None, default=None
        Use all samples in this many seconds as features.
    n_permutations : int, default=0
        Test this one subject by refitting under permuted labels: each pair, corrected over pairs
        and times, and the mean over pairs, corrected over times.
    return_confusion : bool, default=False
        Also fit `estimator` to all conditions at once, in the same folds, and count its choices.
    picks : str, list, slice or None, default=None
        The channels to take from Epochs, as in MNE. None means the good data channels.
    sfreq, tmin : float, default=None and 0.0
        An array's sampling rate in Hz, and its first time in seconds. Without `sfreq`, times and
        `window` are in samples.
    random_state : int, Generator or None, default=None
        Seeds under-sampling, pseudo-trials, permutations and ``cv="paper"``.
    n_jobs : int or None, default=None
        Blocks of times to run at once. None means every core for the fast estimators, and one for
        others.
    verbose : int, default=0
        1 shows a progress bar.

    Returns
    -------
    result : PairwiseResult
        Its `scores` have shape (n_pairs, n_times), with the pairs in the order of SciPy's `pdist`.

    See Also
    --------
    PairDecoder : The same classifiers as a transformer.

    References
    ----------
    - Walther et al. (2016), for crossnobis distances.
    - Schäfer and Strimmer (2005), for the shrinkage of their noise covariance.

    Examples
    --------
    >>> from skneuro.datasets import make_oddball
    >>> epochs = make_oddball(1, random_state=0).epochs[0]["frequency"]  # simulated
    >>> result = decode_pairs(epochs, measure="crossnobis")
    >>> result.scores.shape, result.matrices.shape
    ((3, 111), (111, 3, 3))
    """
    rng = np.random.default_rng(random_state)
    n_permutations = check_permutations(n_permutations)
    is_distance = check_choice("measure", measure, (*SCORES, "crossnobis")) == "crossnobis"
    _refuse_unused(is_distance, estimator, noise, pseudo_trials, return_confusion)
    trials = read_trials(X, sfreq=sfreq, tmin=tmin, picks=picks, pool=pool)
    labels = read_labels(trials, y)
    trials = with_confounds(trials, ConfoundTable.read(trials, confounds))
    task = read_conditions(labels, estimator, measure)
    data, n_conditions = Labelled(trials, task.encode(labels.values)), len(np.asarray(task.classes))
    balance = resolve_balance(balance, cv)
    sampler = Sampler.make(task, balance, pseudo_trials, rng)
    cells = Cells.over_time(trials, window_width(window, trials))
    scorer = (
        Crossnobis.make(noise, n_conditions, cells.channels.shape[1])
        if is_distance
        else PairClassifier.make(estimator, task, rng)
    )
    among_all = Decoder.make(estimator, task, rng) if return_confusion else None

    scheme = make_pair_scheme(
        data, sampler, cv=cv, n_repeats=n_repeats, groups=groups, ordered=ordered
    )
    refuse_duplicates(*data, None if groups is None else scheme.groups)
    cautious = isinstance(estimator, str)
    folded = fold_pairs(data, scheme, sampler, cautious=cautious, permute=n_permutations > 0)
    _check_folds(folded, task.class_names, scorer, cells)

    validation = PairValidation(folded, cells, scorer, n_jobs, verbose)
    fold_scores, scores = validation.run()
    if is_distance and isinstance(noise, str) and not fold_scores.any():
        raise ValueError(
            "The trials of each condition are all alike, so there is no noise to measure distances "
            "in. Pass noise=None."
        )
    p_values = mean_p_values = None
    if n_permutations:
        p_values, mean_p_values = validation.p_values(scores, n_permutations, rng)
    if scores.chance is not None and np.allclose(scores.chance, 0.5, rtol=0, atol=1e-12):
        scores = scores._replace(chance=None)  # the conditions were equal in every fold
    chance = 0.0 if is_distance else 0.5

    return PairwiseResult(
        scores=scores.values,
        fold_scores=fold_scores,
        times=cells.axes["time"],
        chance=chance if scores.chance is None else float(scores.chance.mean()),
        scoring=measure,
        classes=np.asarray(task.class_names),
        chance_scores=scores.chance,
        p_values=p_values,
        mean_p_values=mean_p_values,
        confusion=None if among_all is None else validation.confusion(among_all),
        untestable=folded.untestable,
        settings={
            **_describe(scorer),
            "balance": balance,
            "pseudo_trials": sampler.n_averaged if sampler.n_averaged > 1 else None,
            "window": window,
            **folded.settings,
            "n_folds": len(folded.folds),
            "detrended": any(fold.nuisance is not None for fold in folded.folds),
            "n_confounds": 0 if trials.confounds is None else trials.confounds.shape[1],
            "n_trials": len(trials.data),
            "n_permutations": n_permutations,
            "sfreq": trials.sfreq,
            "random_state": random_state,
        },
    )


def _refuse_unused(
    is_distance: bool,
    estimator: str | Estimator,
    noise: str | ArrayLike | None,
    pseudo_trials: int | None,
    return_confusion: bool,
) -> None:
    """Refuse options that the measure would silently ignore."""
    if not is_distance and not (isinstance(noise, str) and noise == "shrinkage"):
        raise ValueError("noise is only for measure='crossnobis'. A classifier finds its own.")
    if is_distance and estimator != "lda" and not return_confusion:
        raise ValueError("measure='crossnobis' uses no classifier. Drop estimator.")
    if is_distance and pseudo_trials not in (None, 1):
        raise ValueError("measure='crossnobis' averages all trials of a fold. Drop pseudo_trials.")


def _check_folds(
    folded: Folded, names: Any, scorer: PairClassifier | Crossnobis, cells: Cells
) -> None:
    """Require every condition in every test set, and foresee what cannot fit or finish."""
    targets, n_singular = folded.train.targets, 0
    for number, fold in enumerate(folded.folds, start=1):
        n_train, n_test = (
            np.bincount(targets[rows[:, 0]], minlength=len(names))
            for rows in (fold.train, fold.test)
        )
        if n_test.min() == 0:
            raise ValueError(
                f"Class {names.tolist()[n_test.argmin()]!r} has 0 trials in the test set of fold "
                f"{number}, but its pairs are scored in every fold. Use fewer folds or other "
                "groups."
            )
        n_singular += int((n_train[scorer.pairs].max(axis=1) <= 2).sum()) * len(cells)
    check_memory(
        8 * len(scorer.pairs) * len(cells) * (len(folded.folds) + 2),
        f"Decoding {len(scorer.pairs):,} pairs",
        "Resample or crop the trials, or use fewer repeats.",
    )
    is_lda = isinstance(scorer, PairClassifier) and scorer.lda is not None
    if is_lda and n_singular > _MANY_SLOW_FITS and cells.channels.shape[1] > 2:
        warnings.warn(
            "Many conditions have at most two training trials, which LDA cannot shrink, so "
            f"scikit-learn makes {n_singular:,} fits one by one. measure='crossnobis' suits such "
            "data better, and is fast.",
            stacklevel=3,
        )


def _describe(scorer: PairClassifier | Crossnobis) -> dict[str, Any]:
    """Make the part of the settings that describes the measure."""
    if isinstance(scorer, Crossnobis):
        noise = "given" if isinstance(scorer.noise, np.ndarray) else scorer.noise
        return {"estimator": None, "estimator_name": None, "path": "fast", "noise": noise}
    return {
        "estimator": scorer.decoder.estimator,
        "estimator_name": scorer.decoder.name,
        "path": "general" if scorer.holds_gil else "fast",
    }
