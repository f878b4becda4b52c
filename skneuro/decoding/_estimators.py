"""Decoding over time as a scikit-learn transformer."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, TransformerMixin, is_regressor
from sklearn.utils import ClassifierTags, RegressorTags, Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from skneuro._seeds import draw_seed
from skneuro._threads import workers
from skneuro._types import (
    Column,
    Estimator,
    EventName,
    Floats,
    Folding,
    Groups,
    Indices,
    Picks,
    RandomState,
    Scoring,
    Searchlight,
    TrialsLike,
)
from skneuro._validation import Trials, check_same_times
from skneuro.decoding._cells._features import Features
from skneuro.decoding._cells._table import Cells
from skneuro.decoding._folds._folded import Folded, Labelled
from skneuro.decoding._folds._sampling import Fold
from skneuro.decoding._folds._splits import make_scheme, read_runs
from skneuro.decoding._folds._timing import examine_timing
from skneuro.decoding._plan import Plan
from skneuro.decoding._scores._cross_validation import CrossValidation
from skneuro.decoding._scores._measures import score_cells
from skneuro.decoding._scores._patterns import (
    all_training_features,
    coefficients,
    fit_with_patterns,
    patterns_to_evoked,
)
from skneuro.decoding._solvers._fitted import LinearModels, decision_values, predicted_classes
from skneuro.decoding._solvers._named import Named
from skneuro.decoding._trials._confounds import ConfoundCoding, ConfoundTable, names_columns
from skneuro.decoding._trials._labels import implies_classes, read_labels
from skneuro.decoding._trials._reading import read_trials

_NESTED = "estimator__"


class TimeDecoder(TransformerMixin, BaseEstimator):
    """Fit one decoder per time point, and apply each at its own time.

    With frequencies or a searchlight, each frequency and each neighbourhood gets its own too.

    Parameters
    ----------
    estimator : {"lda", "svm", "logistic", "ridge"} or scikit-learn estimator, default="lda"
        A name's model can be tuned too, as in ``estimator__C`` for "logistic" and "svm",
        ``estimator__shrinkage`` for "lda" and ``estimator__alpha`` for "ridge".
    scoring : str, scorer or None, default=None
        For `score` and `score_times`.
    cv : int, splitter or None, default=None
        The folds of `fit_transform`; by default those of `RecordingFolds`.
    ordered : bool, default=True
        Whether the rows are in recording order. If not, or if the classes are sorted so that no
        stretch holds them all, the folds of `fit_transform` are shuffled.
    balance : {None, "undersample"}, default=None
        Draw equally many trials of each class.
    pseudo_trials : int or None, default=None
        Applies to training and scoring. `transform` keeps single trials.
    window : float or None, default=None
        Use all samples in this many seconds as features.
    searchlight : bool, float or adjacency matrix, default=False
        Decode from each channel and its neighbours: those of the montage, those within a radius in
        metres, or those marked in its row of a matrix of shape (n_channels, n_channels).
    confounds : str, list of str or None, default=None
        Metadata columns to regress out of the data, with the slopes that `fit` finds. Arrays go to
        each method's own ``confounds``, which scikit-learn's metadata routing supplies.
    picks : str, list, slice or None, default=None
        The channels to take from Epochs, as in MNE. None means the good data channels.
    sfreq, tmin : float, default=None and 0.0
        An array's sampling rate in Hz, and its first time in seconds.
    freqs : array of shape (n_freqs,) or None, default=None
        The frequencies of a 4-D array, in Hz.
    random_state : int, Generator or None, default=None
        Seeds under-sampling and pseudo-trials.
    n_jobs : int or None, default=None
        Threads. None means every core for the fast estimators, and one for others.

    Attributes
    ----------
    classes_ : array of shape (n_classes,)
        Only for classification. For the events of Epochs, their codes.
    class_names_ : array of shape (n_classes,) or None
        The events' names, or else `classes_`.
    times_ : array of shape (n_times,)
        In seconds; in samples for an array without `sfreq`.
    freqs_ : array of shape (n_freqs,) or None
        In Hz; the integers from 0 for an array without `freqs`.
    adjacency_ : sparse array of shape (n_channels, n_channels) or None
        The searchlight's neighbourhoods.
    coef_ : array of shape ([n_classes,] n_channels, [n_window,] [n_freqs,] n_times)
        Weights on the unscaled data; only for linear estimators. The class axis appears with three
        classes or more, and the window axis with a `window`. In a searchlight, a channel's weight
        is that in the decoder which is centred on it.
    patterns_ : array like `coef_`
        Haufe patterns, in the data's unit. Unlike weights, they show where the effect is: the
        second class minus the first, each of several classes minus the mean of the others, or the
        change per unit of a continuous target.

    References
    ----------
    - Haufe et al. (2014), for the patterns.

    Examples
    --------
    >>> from skneuro.datasets import make_oddball
    >>> epochs = make_oddball(1, random_state=0).contrast("fSD")[0]  # simulated
    >>> decoder = TimeDecoder().fit(epochs[::2])
    >>> decoder.score_times(epochs[1::2]).shape
    (111,)
    """

    __metadata_request__fit: ClassVar = {"groups": True, "confounds": True}
    __metadata_request__transform: ClassVar = {"confounds": True}
    __metadata_request__predict: ClassVar = {"confounds": True}
    __metadata_request__decision_function: ClassVar = {"confounds": True}
    __metadata_request__score: ClassVar = {"confounds": True}

    def __init__(
        self,
        estimator: str | Estimator = "lda",
        scoring: Scoring = None,
        *,
        cv: Folding = None,
        ordered: bool = True,
        balance: str | None = None,
        pseudo_trials: int | None = None,
        window: float | None = None,
        searchlight: Searchlight = False,
        confounds: str | Sequence[str] | None = None,
        picks: Picks = None,
        sfreq: float | None = None,
        tmin: float = 0.0,
        freqs: ArrayLike | None = None,
        random_state: RandomState = None,
        n_jobs: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.scoring = scoring
        self.cv = cv
        self.ordered = ordered
        self.balance = balance
        self.pseudo_trials = pseudo_trials
        self.window = window
        self.searchlight = searchlight
        self.confounds = confounds
        self.picks = picks
        self.sfreq = sfreq
        self.tmin = tmin
        self.freqs = freqs
        self.random_state = random_state
        self.n_jobs = n_jobs

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """List the parameters; with `deep`, also those that were set on a named estimator."""
        params: dict[str, Any] = super().get_params(deep)
        if deep and isinstance(self.estimator, Named):
            params |= {_NESTED + key: value for key, value in self.estimator.params.items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Set parameters. Those that start with ``estimator__`` reach a named estimator too."""
        named = Named.of(params.get("estimator", self.estimator))
        nested = [key for key in params if key.startswith(_NESTED)]
        if named is not None and nested:
            changes = {key.removeprefix(_NESTED): params.pop(key) for key in nested}
            params["estimator"] = named.with_params(changes)
        super().set_params(**params)
        return self

    def fit(
        self,
        X: TrialsLike,
        y: Column = None,
        groups: Groups = None,
        confounds: ArrayLike | None = None,
    ) -> Self:
        """Fit every time point on all trials.

        Parameters
        ----------
        X : Epochs, EpochsTFR, or array of shape (n_trials, n_channels, [n_freqs,] n_times)
            The trials.
        y : array of shape (n_trials,), str or None, default=None
            As in `decode`.
        groups : array of shape (n_trials,), str or None, default=None
            Only `fit_transform` uses them. None takes the metadata column "run" of Epochs.
        confounds : array of shape (n_trials,[ n_confounds]) or None, default=None
            These trials' confounds, if they are not in the metadata.

        Returns
        -------
        self
        """
        self._fit(X, y, confounds)
        return self

    def fit_transform(
        self,
        X: TrialsLike,
        y: Column = None,
        groups: Groups = None,
        confounds: ArrayLike | None = None,
    ) -> Floats:
        """Fit, and return each trial the decision values of a decoder that never saw it.

        This differs from ``fit(X, y).transform(X)``, whose values would leak the labels to the next
        step of a Pipeline. The arguments are those of `fit`, and the shape is that of `transform`.

        Parameters
        ----------
        X : Epochs, EpochsTFR, or array of shape (n_trials, n_channels, [n_freqs,] n_times)
            The trials.
        y : array of shape (n_trials,), str or None, default=None
            Classes or targets. For Epochs, also a metadata column, or None for the event codes.
        groups : array of shape (n_trials,), str or None, default=None
            Runs that the folds keep whole, or their metadata column.
        confounds : array of shape (n_trials,[ n_confounds]) or None, default=None
            These trials' confounds, if they are not in the metadata.
        """
        data, plan = self._fit(X, y, confounds), self.plan_
        trials, targets = data
        # These values are features and no finding, so sorted classes are not refused.
        ordered = self.ordered and not examine_timing(targets, read_runs(trials, groups)).confound
        splits = make_scheme(
            trials,
            targets,
            plan.sampler,
            cv=self.cv,
            n_repeats=None,
            groups=groups,
            ordered=ordered,
        ).splits
        if len(np.unique(np.concatenate([test for _, test in splits]))) < len(targets):
            raise ValueError("cv must test every trial, or fit_transform has no value for some.")
        folds = [
            Fold(plan.sampler.training_rows(train, targets, "a training fold"), test, test)
            for train, test in splits
        ]
        validation = CrossValidation(
            plan.task,
            Folded(data, data, folds),
            self.cells_,
            self.cells_,
            plan.decoder,
            bool(self._generalize),
            self.n_jobs,
        )
        return np.asarray(validation.run(score=False, decide=True)[1])

    def transform(self, X: TrialsLike, confounds: ArrayLike | None = None) -> Floats:
        """Return decision values, or predictions for a regressor.

        Parameters
        ----------
        X : Epochs, EpochsTFR, or array of shape (n_trials, n_channels, [n_freqs,] n_times)
            The trials.
        confounds : array of shape (n_trials,[ n_confounds]) or None, default=None
            These trials' confounds, if they are not in the metadata.

        Returns
        -------
        values : array of shape (n_trials, [n_channels,] [n_freqs,] n_times)
            From `TimeGeneralizer`, its axis is there twice, with training first. Three classes or
            more add a last axis of classes. With two, a positive value means ``classes_[1]``.
        """
        features = self._features(self._read_new(X, confounds, self._generalize == "time"))
        values = decision_values(self.models_, features, bool(self._generalize))
        return features.cells.as_grid(values, bool(self._generalize), axis=1)

    @available_if(lambda self: not is_regressor(self))
    def decision_function(self, X: TrialsLike, confounds: ArrayLike | None = None) -> Floats:
        """Average each trial's decision values over all cells: shape (n_trials,[ n_classes]).

        Parameters
        ----------
        X : Epochs, EpochsTFR, or array of shape (n_trials, n_channels, [n_freqs,] n_times)
            The trials.
        confounds : array of shape (n_trials,[ n_confounds]) or None, default=None
            These trials' confounds, if they are not in the metadata.
        """
        return self._mean_decisions(X, confounds)

    def predict(self, X: TrialsLike, confounds: ArrayLike | None = None) -> NDArray[Any]:
        """Predict one label or target per trial, from its mean decision value over all cells.

        Parameters
        ----------
        X : Epochs, EpochsTFR, or array of shape (n_trials, n_channels, [n_freqs,] n_times)
            The trials.
        confounds : array of shape (n_trials,[ n_confounds]) or None, default=None
            These trials' confounds, if they are not in the metadata.
        """
        values = self._mean_decisions(X, confounds)
        return (
            values if self.plan_.task.classes is None else predicted_classes(values, self.classes_)
        )

    def score_times(
        self, X: TrialsLike, y: Column = None, confounds: ArrayLike | None = None
    ) -> Floats:
        """Score each cell. The shape is that of `transform`, without the trials and classes.

        Parameters
        ----------
        X : Epochs, EpochsTFR, or array of shape (n_trials, n_channels, [n_freqs,] n_times)
            The trials.
        y : array of shape (n_trials,), str or None, default=None
            Classes or targets. For Epochs, also a metadata column, or None for the event codes.
        confounds : array of shape (n_trials,[ n_confounds]) or None, default=None
            These trials' confounds, if they are not in the metadata.
        """
        trials = self._read_new(X, confounds, self._generalize == "time")
        return self._score(trials, y, bool(self._generalize))

    def score(self, X: TrialsLike, y: Column = None, confounds: ArrayLike | None = None) -> float:
        """Average the scores over the cells at which training and test match.

        Parameters
        ----------
        X : Epochs, EpochsTFR, or array of shape (n_trials, n_channels, [n_freqs,] n_times)
            The trials.
        y : array of shape (n_trials,), str or None, default=None
            Classes or targets. For Epochs, also a metadata column, or None for the event codes.
        confounds : array of shape (n_trials,[ n_confounds]) or None, default=None
            These trials' confounds, if they are not in the metadata.
        """
        trials = self._read_new(X, confounds, self._generalize == "time")
        matching = np.abs(self.times_[:, None] - self._cells(trials).axes["time"]) < 1e-6
        if self._generalize != "time" or np.array_equal(matching, np.eye(len(matching))):
            return float(self._score(trials, y, False).mean())
        if not matching.any():
            raise ValueError("No test time matches a training time. Use score_times.")
        return float(self._score(trials, y, True)[..., matching].mean())

    def to_evoked(self, label: EventName | None = None) -> Any:
        """Return the patterns as an `mne.Evoked`; with several classes, those of class `label`.

        Parameters
        ----------
        label : class or None, default=None
            With three classes or more, the one to show, by its name or code.
        """
        check_is_fitted(self)
        if self.freqs_ is not None:
            raise ValueError("An Evoked has no frequencies. Take one from patterns_ instead.")
        return patterns_to_evoked(
            self.patterns_,
            self.info_,
            self.times_,
            self.class_names_,
            self.plan_.task.classes,
            label,
        )

    @property
    def classes_(self) -> NDArray[Any]:
        """The labels, sorted."""
        if self.plan_.task.classes is None:
            raise AttributeError("A regression has no classes_.")
        return self.plan_.task.classes

    @property
    def coef_(self) -> Floats:
        """The weights on the unscaled data."""
        coef = coefficients(self.models_, self.cells_)
        if coef is None:
            raise AttributeError("coef_ needs a linear estimator, alone or after a scaler or PCA.")
        return coef

    @property
    def _generalize(self) -> bool | str:
        """The axis to generalise along, as `decode` takes it."""
        return False

    def _read(self, X: TrialsLike) -> Trials:
        axes: dict[str, Any] = {"sfreq": self.sfreq, "tmin": self.tmin, "freqs": self.freqs}
        return read_trials(X, picks=self.picks, allow_freqs=True, **axes)

    def _read_confounds(self, trials: Trials, confounds: ArrayLike | None) -> ConfoundTable:
        if self.confounds is not None and not names_columns(self.confounds):
            raise ValueError(
                "The parameter confounds names metadata columns. Values differ from one set of "
                "trials to the next, so pass them to fit and to the other methods."
            )
        return ConfoundTable.read(trials, self.confounds if confounds is None else confounds)

    def _fit(self, X: TrialsLike, y: Column, confounds: ArrayLike | None) -> Labelled:
        trials = self._read(X)
        labels, table = read_labels(trials, y), self._read_confounds(trials, confounds)
        coding = ConfoundCoding.of(table)
        trials = coding.attach(trials, table)
        rng = np.random.default_rng(self.random_state)
        plan = Plan.make(
            trials,
            labels,
            estimator=self.estimator,
            scoring=self.scoring,
            balance=self.balance,
            pseudo_trials=self.pseudo_trials,
            window=self.window,
            rng=rng,
            searchlight=self.searchlight,
        )
        data = Labelled(trials, plan.task.encode(labels.values))
        cells = plan.cells(trials, self._generalize)
        features, targets = all_training_features(Folded(data, data, []), plan.sampler, cells)
        self.models_, self.patterns_ = fit_with_patterns(
            plan.decoder, features, targets, self.n_jobs
        )
        self.plan_, self.cells_, self.class_names_ = plan, cells, plan.task.class_names
        self.times_, self.sfreq_, self.info_ = cells.axes["time"], trials.sfreq, trials.info
        self.n_features_in_ = trials.data.shape[2]
        self.n_channels_, self.freqs_, self.adjacency_ = (
            trials.n_channels,
            trials.freqs,
            plan.adjacency,
        )
        self.confound_coding_, self.deconfounder_ = coding, features.deconfounder
        self.seed_ = draw_seed(rng)  # so that scoring twice gives one answer
        return data

    def _cells(self, trials: Trials) -> Cells:
        return self.plan_.cells(trials, self._generalize)

    def _read_new(self, X: TrialsLike, confounds: ArrayLike | None, any_times: bool) -> Trials:
        check_is_fitted(self)
        trials = self._read(X)
        trials.require_freqs(self.freqs_)
        trials = self.confound_coding_.attach(trials, self._read_confounds(trials, confounds))
        any_times &= trials.confounds is None  # each time point has slopes of its own
        names = None if self.info_ is None else self.info_.ch_names
        trials = trials.with_channels(names, self.n_channels_)
        n_samples, timed = trials.data.shape[2], trials.sfreq and self.sfreq_
        if n_samples < self.plan_.width or (not any_times and n_samples != self.n_features_in_):
            raise ValueError(
                f"X has {n_samples} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input. Features here are time samples."
            )
        if timed and not any_times:
            check_same_times(
                self.times_, self._cells(trials).axes["time"], "The training data and X"
            )
        elif timed and not np.isclose(trials.sfreq or 0, self.sfreq_ or 0):
            raise ValueError(f"X is at {trials.sfreq} Hz, but fit saw {self.sfreq_} Hz.")
        return trials

    def _features(self, trials: Trials, rows: Indices | None = None) -> Features:
        rows = np.arange(len(trials.data))[:, None] if rows is None else rows
        return Features.for_testing(trials, rows, self._cells(trials), self.deconfounder_)

    def _mean_decisions(self, X: TrialsLike, confounds: ArrayLike | None) -> Floats:
        features = self._features(self._read_new(X, confounds, any_times=False))
        return decision_values(self.models_, features, generalize=False).mean(axis=1)

    def _score(self, trials: Trials, y: Column, generalize: bool) -> Floats:
        task = self.plan_.task
        sampler = replace(self.plan_.sampler, rng=np.random.default_rng(self.seed_))
        targets = task.encode_test(read_labels(trials, y))
        rows = sampler.test_rows(np.arange(len(targets)), targets, "X")
        features = self._features(trials, rows)
        targets = targets[rows[:, 0]]
        if generalize and isinstance(self.models_, LinearModels):
            with workers(self.n_jobs) as threads:
                scores = score_cells(task, self.models_, features, targets, True, threads=threads)
        else:
            scores = score_cells(task, self.models_, features, targets, generalize)
        return features.cells.as_grid(scores.values, generalize)

    def _regresses(self) -> bool:
        """Tell whether this is a regression. For "ridge", only the targets settle it."""
        named = Named.of(self.estimator)
        if named is None:
            return hasattr(self.estimator, "__sklearn_tags__") and is_regressor(self.estimator)
        if named.name != "ridge":
            return False
        if hasattr(self, "plan_") and self.plan_.decoder.name == "ridge":
            return self.plan_.task.classes is None
        return not implies_classes(self.scoring)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        tags.target_tags.required = True
        # As a classifier it gets stratified folds from cross_val_score and GridSearchCV.
        if self._regresses():
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags(poor_score=True)
        else:
            tags.estimator_type, tags.classifier_tags = (
                "classifier",
                ClassifierTags(poor_score=True),
            )
        return tags
