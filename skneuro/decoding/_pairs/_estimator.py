"""Decoding of pairs as a scikit-learn transformer."""

from typing import ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skneuro._threads import workers
from skneuro._types import (
    Column,
    Estimator,
    Floats,
    Folding,
    Groups,
    Indices,
    Picks,
    RandomState,
    TrialsLike,
)
from skneuro._validation import Trials, check_choice, check_memory, check_same_times
from skneuro.decoding._cells._features import Features
from skneuro.decoding._cells._table import Cells, window_width
from skneuro.decoding._folds._sampling import Sampler
from skneuro.decoding._folds._splits import make_scheme, read_runs
from skneuro.decoding._folds._timing import examine_timing
from skneuro.decoding._pairs._classifiers import PairClassifier
from skneuro.decoding._pairs._conditions import SCORES, read_conditions
from skneuro.decoding._pairs._sides import Side
from skneuro.decoding._scores._measures import score_cells
from skneuro.decoding._solvers._fitted import LinearModels, Models, decision_values
from skneuro.decoding._trials._labels import Labels, read_labels
from skneuro.decoding._trials._reading import read_trials


class PairDecoder(TransformerMixin, BaseEstimator):
    """Fit one classifier for each pair of conditions at each time point.

    Parameters
    ----------
    estimator : {"lda", "svm", "logistic", "ridge"} or scikit-learn classifier, default="lda"
        A name is standardised and class-balanced. An estimator is used as given.
    measure : {"roc_auc", "accuracy", "balanced_accuracy"}, default="roc_auc"
        For `score` and `score_times`.
    cv : int, splitter or None, default=None
        The folds of `fit_transform`; by default those of `RecordingFolds`.
    ordered : bool, default=True
        Whether the rows are in recording order. If not, or if the conditions are sorted, the folds
        of `fit_transform` are shuffled.
    window : float or None, default=None
        Use all samples in this many seconds as features.
    picks : str, list, slice or None, default=None
        The channels to take from Epochs, as in MNE. None means the good data channels.
    sfreq, tmin : float, default=None and 0.0
        An array's sampling rate in Hz, and its first time in seconds.
    random_state : int, Generator or None, default=None
        Seeds an estimator that has no seed.

    Attributes
    ----------
    classes_ : array of shape (n_classes,)
        The sorted labels. For the events of Epochs, their codes.
    pairs_ : array of shape (n_pairs, 2)
        The conditions of each pair by name, in the order of SciPy's `pdist`.
    times_ : array of shape (n_times,)
        In seconds; in samples for an array without `sfreq`.

    Examples
    --------
    >>> from skneuro.datasets import make_oddball
    >>> epochs = make_oddball(1, random_state=0).epochs[0]["frequency"]  # simulated
    >>> PairDecoder().fit(epochs[::2]).transform(epochs[1:10:2]).shape
    (5, 3, 111)
    """

    __metadata_request__fit: ClassVar = {"groups": True}

    def __init__(
        self,
        estimator: str | Estimator = "lda",
        measure: str = "roc_auc",
        *,
        cv: Folding = None,
        ordered: bool = True,
        window: float | None = None,
        picks: Picks = None,
        sfreq: float | None = None,
        tmin: float = 0.0,
        random_state: RandomState = None,
    ) -> None:
        self.estimator = estimator
        self.measure = measure
        self.cv = cv
        self.ordered = ordered
        self.window = window
        self.picks = picks
        self.sfreq = sfreq
        self.tmin = tmin
        self.random_state = random_state

    def fit(self, X: TrialsLike, y: Column = None, groups: Groups = None) -> Self:
        """Fit every pair on all of its trials.

        Parameters
        ----------
        X : Epochs, or array of shape (n_trials, n_channels, n_times)
            The trials.
        y : array of shape (n_trials,), str or None, default=None
            The conditions. For Epochs, also a metadata column, or None for the events.
        groups : array of shape (n_trials,), str or None, default=None
            Only `fit_transform` uses them.
        """
        trials = self._read(X)
        self._fit(trials, read_labels(trials, y))
        return self

    def fit_transform(self, X: TrialsLike, y: Column = None, groups: Groups = None) -> Floats:
        """Fit, and give each trial the decision values of classifiers that never saw it.

        Parameters
        ----------
        X : Epochs, or array of shape (n_trials, n_channels, n_times)
            The trials.
        y : array of shape (n_trials,), str or None, default=None
            The conditions. For Epochs, also a metadata column, or None for the events.
        groups : array of shape (n_trials,), str or None, default=None
            Runs that the folds keep whole, or their metadata column.
        """
        trials = self._read(X)
        codes = self._fit(trials, read_labels(trials, y))
        sampler = Sampler.make(self.task_, None, None, np.random.default_rng(self.random_state))
        # These values are features and no finding, so sorted conditions are not refused.
        ordered = self.ordered and not examine_timing(codes, read_runs(trials, groups)).confound
        scheme = make_scheme(
            trials, codes, sampler, cv=self.cv, n_repeats=None, groups=groups, ordered=ordered
        )
        counts = np.bincount(
            np.concatenate([test for _, test in scheme.splits]), minlength=len(codes)
        )
        if not counts.all():
            raise ValueError("cv must test every trial, or fit_transform has no value for some.")
        values = self._allocate(len(codes))
        for train, test in scheme.splits:
            rows = sampler.training_rows(train, codes, "a training fold")
            values[test] += self._decide(self._fit_rows(trials, rows, codes), trials, test)
        values /= counts[:, None, None]
        return values

    def transform(self, X: TrialsLike) -> Floats:
        """Return decision values of shape (n_trials, n_pairs, n_times); positive means the second.

        Parameters
        ----------
        X : Epochs, or array of shape (n_trials, n_channels, n_times)
            The trials. Every pair's classifier sees all of them, whatever their condition.
        """
        trials = self._read_new(X)
        return self._decide(self.models_, trials, np.arange(len(trials.data)))

    def score_times(self, X: TrialsLike, y: Column = None) -> Floats:
        """Score each pair on its own trials: shape (n_pairs, n_times).

        Parameters
        ----------
        X : Epochs, or array of shape (n_trials, n_channels, n_times)
            Trials of every condition.
        y : array of shape (n_trials,), str or None, default=None
            The conditions. For Epochs, also a metadata column, or None for the events.
        """
        trials = self._read_new(X)
        codes = self.task_.encode_test(read_labels(trials, y))
        if len(missing := np.setdiff1d(np.arange(len(self.classes_)), codes)):
            names = np.asarray(self.task_.class_names)[missing].tolist()
            raise ValueError(f"X has no trial of {names}, so their pairs cannot be scored.")
        test = Side.for_testing(trials, np.arange(len(codes))[:, None], codes, self.cells_)
        task, pairs = self.classifier_.task, self.classifier_.pairs
        test = test.loaded()
        return np.array(
            [
                score_cells(task, models, *test.of_pair(pair), False).values
                for pair, models in zip(pairs, self.models_, strict=True)
            ]
        )

    def score(self, X: TrialsLike, y: Column = None) -> float:
        """Average the scores over pairs and times.

        Parameters
        ----------
        X : Epochs, or array of shape (n_trials, n_channels, n_times)
            Trials of every condition.
        y : array of shape (n_trials,), str or None, default=None
            The conditions. For Epochs, also a metadata column, or None for the events.
        """
        return float(self.score_times(X, y).mean())

    def _read(self, X: TrialsLike) -> Trials:
        return read_trials(X, sfreq=self.sfreq, tmin=self.tmin, picks=self.picks)

    def _read_new(self, X: TrialsLike) -> Trials:
        check_is_fitted(self)
        trials = self._read(X).with_channels(self.channel_names_, self.n_channels_)
        if len(trials.times) != self.n_features_in_:
            raise ValueError(
                f"X has {len(trials.times)} features, but PairDecoder is expecting "
                f"{self.n_features_in_} features as input. Features here are time samples."
            )
        if trials.sfreq and self.sample_times_ is not None:
            check_same_times(self.sample_times_, trials.times, "The training data and X")
        return trials

    def _fit(self, trials: Trials, labels: Labels) -> Indices:
        """Fit on all trials, and return their encoded conditions."""
        task = read_conditions(
            labels, self.estimator, check_choice("measure", self.measure, SCORES)
        )
        classifier = PairClassifier.make(
            self.estimator, task, np.random.default_rng(self.random_state)
        )
        cells = Cells.over_time(trials, window_width(self.window, trials))
        size = 8 * len(classifier.pairs) * cells.channels.size
        check_memory(size, "Keeping every pair's weights", "Use decode_pairs, which keeps none.")
        self.task_, self.classifier_, self.cells_ = task, classifier, cells
        self.classes_, self.pairs_ = (
            np.asarray(task.classes),
            np.asarray(task.class_names)[classifier.pairs],
        )
        self.times_, self.sample_times_ = cells.axes["time"], trials.times if trials.sfreq else None
        self.channel_names_ = None if trials.info is None else trials.info.ch_names
        self.n_channels_, self.n_features_in_ = trials.data.shape[1:]
        codes = task.encode(labels.values)
        self.models_ = self._fit_rows(trials, np.arange(len(codes))[:, None], codes)
        return codes

    def _fit_rows(self, trials: Trials, rows: Indices, codes: Indices) -> list[Models]:
        with workers(1):  # the products are too small for BLAS's threads
            return self.classifier_.fit(
                Side.for_training(trials, rows, codes[rows[:, 0]], self.cells_)
            )

    def _allocate(self, n_trials: int) -> Floats:
        shape = n_trials, len(self.pairs_), len(self.cells_)
        check_memory(8 * np.prod(shape, dtype=float), "These decision values", "Pass fewer trials.")
        return np.zeros(shape)

    def _decide(self, models: list[Models], trials: Trials, rows: Indices) -> Floats:
        features, values = (
            Features(trials.data, rows[:, None], self.cells_),
            self._allocate(len(rows)),
        )
        if not all(isinstance(one, LinearModels) for one in models):
            for index, one in enumerate(models):
                values[:, index] = decision_values(one, features, generalize=False)
            return values
        for span in features.spans():  # one product for all pairs
            weights = np.stack([one.weights[span, 0] for one in models], axis=1)
            values[..., span] = (
                weights[..., :-1] @ features.read_by_cell(span) + weights[..., -1:]
            ).T
        return values

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        tags.target_tags.required = True
        return tags
