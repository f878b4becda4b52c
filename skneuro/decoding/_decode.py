"""Cross-validated decoding over time, in one call."""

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
    Scoring,
    Searchlight,
    TrialsLike,
)
from skneuro.decoding._evaluate import evaluate
from skneuro.decoding._folds._folded import Labelled, fold_recording
from skneuro.decoding._folds._splits import make_scheme, resolve_balance
from skneuro.decoding._folds._two_sets import fold_two_sets, read_test_set
from skneuro.decoding._plan import Plan
from skneuro.decoding._result import DecodingResult
from skneuro.decoding._scores._permutations import check_permutations
from skneuro.decoding._trials._confounds import (
    ConfoundTable,
    with_confounds,
    with_confounds_of_two_sets,
)
from skneuro.decoding._trials._duplicates import refuse_duplicates
from skneuro.decoding._trials._labels import read_labels
from skneuro.decoding._trials._reading import read_trials


def decode(
    X: TrialsLike,
    y: Column = None,
    *,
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
    test: Any = None,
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
    """Score a decoder at every time point by cross-validation.

    Scaling, balancing and averaging all happen inside the folds. Where slow drift could bias the
    score, it is regressed out of each fold's training trials. Labels that cannot be told from time
    are refused, and so are duplicate trials.

    Parameters
    ----------
    X : Epochs, EpochsTFR, or array of shape (n_trials, n_channels, [n_freqs,] n_times)
        In recording order. With frequencies, each gets decoders of its own.
    y : array of shape (n_trials,), str or None, default=None
        Classes or continuous targets. For Epochs, also a metadata column, or None for event codes.
    estimator : {"lda", "svm", "logistic", "ridge"} or scikit-learn estimator, default="lda"
        A name is standardised and class-balanced. An estimator is used as given. "ridge" regresses
        if `y` holds fractions or at least five different numbers, unless `scoring` says otherwise.
    cv : int, "paper", splitter or None, default=None
        A number, or None, means the folds of `RecordingFolds`. "paper" is the scheme of O'Reilly
        et al. (2022): 10 shuffled folds, 5 repeats and under-sampling. A splitter, or a list of
        (train, test), is used as given, once. With those two, drift is not removed, so if the
        labels come in blocks the scores cannot be tested.
    n_repeats : int or None, default=None
        Each repeat moves the folds' boundaries and draws fresh samples. None means 1, or 5 for
        ``cv="paper"``. At most 1000.
    groups : array of shape (n_trials,), str, False or None, default=None
        Runs or sessions, or their metadata column. They are never split, and permutations stay
        within them. None takes the column "run" if there is one and it has enough runs for the
        folds. False ignores that column.
    ordered : bool, default=True
        Whether the rows are in recording order. Say False for trials that were interleaved when
        recorded and sorted afterwards. The folds are then shuffled, and nothing guards against
        drift.
    pool : bool, default=False
        Accept a list of Epochs as one set of trials, with each entry as a group.
    scoring : str, scorer or None, default=None
        None means "roc_auc" for classes and "r2" otherwise. Those, "accuracy",
        "balanced_accuracy" and the correlations "pearson" and "spearman" are fast; any scikit-learn
        scorer works. With several classes AUC is the mean of one against the rest, on probabilities
        if the estimator has them.
    generalize : bool, "time" or "frequency", default=False
        Test each time point's decoder at all time points, or each frequency's at all frequencies.
        True means "time".
    searchlight : bool, float or adjacency matrix, default=False
        Decode from each channel and its neighbours, which adds a first axis of channels. True takes
        the neighbours from the montage, and a float is a radius in metres. Row i of a dense or
        sparse matrix of shape (n_channels, n_channels) marks those of channel or source i.
    confounds : array of shape (n_trials,[ n_confounds]), str, list of str or None, default=None
        Values, or metadata columns, to regress out of the data. Each fold fits the regression on
        its training trials and subtracts it from both sides. Text counts as categories. With
        `test`, name columns of both sets, or give a tuple of two arrays.
    balance : {None, "undersample"}, default=None
        Draw equal classes afresh in each fold: for training, and for testing unless the score
        ignores class sizes.
    pseudo_trials : int or None, default=None
        Average this many trials of a class, drawn within each side of each fold.
    window : float or None, default=None
        Use all samples in this many seconds as features. Times are the windows' centres.
    test : Epochs, (X, y) or None, default=None
        Train on all of `X` and test on these, in place of cross-validation. Events match by name,
        and a metadata column given as `y` is read from both. If the sets share trials, use
        `cross_decode`.
    n_permutations : int, default=0
        Test this one subject by refitting under permuted labels, corrected over all cells by the
        maximum score. At most 100,000.
    return_decisions : bool, default=False
        Keep each trial's out-of-fold decision values.
    return_patterns : bool, default=False
        Keep the weights and Haufe patterns of a fit on all trials.
    picks : str, list, slice or None, default=None
        The channels to take from Epochs, as in MNE: names, indices, types, "meg" or "data". None
        means the good data channels.
    sfreq, tmin : float, default=None and 0.0
        The time axis of an array. Without `sfreq`, times and `window` are in samples.
    freqs : array of shape (n_freqs,) or None, default=None
        The frequencies of a 4-D array, in Hz. None numbers them from 0.
    random_state : int, Generator or None, default=None
        Seeds under-sampling, pseudo-trials, permutations and ``cv="paper"``.
    n_jobs : int or None, default=None
        Folds to run at once. None means every core that BLAS may use for the fast estimators, and
        one for any other.
    verbose : int, default=0
        1 shows a progress bar.

    Returns
    -------
    result : DecodingResult
        The scores, of shape ([n_channels,] [n_freqs,] n_times), with their chance level. The axis
        that is generalised along is there twice: for training, then for testing.

    See Also
    --------
    cross_decode : Train on some conditions and test on others, from one recording.
    decode_subjects : Decode several people.

    References
    ----------
    - O'Reilly, Angsuwatanakul and Wehrman (2022). Eur J Neurosci.
    - Haufe et al. (2014), for the patterns.
    - Snoek, Miletic and Scholte (2019), for the confounds.

    Examples
    --------
    >>> from skneuro.datasets import make_oddball
    >>> epochs = make_oddball(1, random_state=0).contrast("fSD")[0]  # simulated
    >>> result = decode(epochs, generalize=True)
    >>> result.dims, result.scores.shape
    (('train_time', 'test_time'), (111, 111))
    """
    rng = np.random.default_rng(random_state)
    n_permutations = check_permutations(n_permutations)
    reading: dict[str, Any] = {"sfreq": sfreq, "tmin": tmin, "picks": picks, "pool": pool}
    reading |= {"allow_freqs": True, "freqs": freqs}
    trials = read_trials(X, **reading)
    labels = read_labels(trials, y)
    plan = Plan.make(
        trials,
        labels,
        estimator=estimator,
        scoring=scoring,
        balance=resolve_balance(balance, cv),
        pseudo_trials=pseudo_trials,
        window=window,
        rng=rng,
        searchlight=searchlight,
    )
    targets, permute = plan.task.encode(labels.values), n_permutations > 0

    if test is None:
        data = Labelled(with_confounds(trials, ConfoundTable.read(trials, confounds)), targets)
        scheme = make_scheme(
            *data, plan.sampler, cv=cv, n_repeats=n_repeats, groups=groups, ordered=ordered
        )
        refuse_duplicates(*data, None if groups is None else scheme.groups)
        cautious = plan.is_named_classifier
        folded = fold_recording(data, scheme, plan.sampler, cautious=cautious, permute=permute)
    elif cv is None and (groups is None or groups is False):
        tested, test_labels = read_test_set(test, y, trials, generalize, **reading)
        trials, tested = with_confounds_of_two_sets(trials, tested, confounds)
        data, other = (
            Labelled(trials, targets),
            Labelled(tested, plan.task.encode_test(test_labels)),
        )
        folded = fold_two_sets(
            data, other, plan.sampler, n_repeats=n_repeats, ordered=ordered, permute=permute
        )
    else:
        raise ValueError(
            "test replaces cross-validation, so there are no folds for cv or groups to shape. "
            "Drop them, or use cross_decode, which keeps groups whole."
        )

    return evaluate(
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
