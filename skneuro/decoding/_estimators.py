"""Decoding over time as scikit-learn transformers."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin, is_regressor
from sklearn.utils import ClassifierTags, RegressorTags, Tags
from sklearn.utils.validation import check_is_fitted

from skneuro._validation import RandomState, Trials, check_same_times, check_trials
from skneuro.decoding._cross_validation import CrossValidation
from skneuro.decoding._features import Features, Floats
from skneuro.decoding._fitted import decision_values, haufe_patterns, predicted_classes
from skneuro.decoding._plan import Fold, Plan, check_groups, check_targets
from skneuro.decoding._result import patterns_to_evoked
from skneuro.decoding._scoring import implies_regression
from skneuro.decoding._splits import make_splits


class TimeDecoder(TransformerMixin, BaseEstimator):
    """Fit one decoder per time point, and apply each at its own time.

    Parameters
    ----------
    estimator : {"lda", "svm", "logistic", "ridge"} or scikit-learn estimator, default="lda"
    scoring : str, scorer or None, default=None
    cv : int, splitter or None, default=None
        The folds of `fit_transform`.
    balance : {None, "undersample"}, default=None
    pseudo_trials : int or None, default=None
        Applies to training and scoring. `transform` keeps single trials.
    window : float or None, default=None
    picks : list of str or None, default=None
    sfreq, tmin : float, default=None and 0.0
    random_state : int, Generator or None, default=None
    n_jobs : int or None, default=None
        All as in `decode`.

    Attributes
    ----------
    classes_ : array of shape (n_classes,)
        Only for classification.
    times_ : array of shape (n_times,)
    coef_ : array of shape ([n_classes,] n_channels, [n_window,] n_times)
        Weights on the unscaled data; only for linear estimators. The class axis appears with three
        classes or more, and the window axis with a `window`.
    patterns_ : array like `coef_`
        Haufe patterns: the covariance of the data with the decision value. Unlike weights, they
        show where the effect is.
    """

    _generalize = False
    __metadata_request__fit: ClassVar = {"groups": True}

    def __init__(
        self,
        estimator: Any = "lda",
        scoring: Any = None,
        *,
        cv: Any = None,
        balance: str | None = None,
        pseudo_trials: int | None = None,
        window: float | None = None,
        picks: Any = None,
        sfreq: float | None = None,
        tmin: float = 0.0,
        random_state: RandomState = None,
        n_jobs: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.scoring = scoring
        self.cv = cv
        self.balance = balance
        self.pseudo_trials = pseudo_trials
        self.window = window
        self.picks = picks
        self.sfreq = sfreq
        self.tmin = tmin
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        """Fit every time point on all trials.

        Parameters
        ----------
        X : Epochs, or array of shape (n_trials, n_channels, n_times)
        y : array of shape (n_trials,), str or None, default=None
            As in `decode`.
        groups : array of shape (n_trials,), str or None, default=None
            Only `fit_transform` uses them.

        Returns
        -------
        self
        """
        trials = self._read(X)
        self._fit(trials, check_targets(trials, y))
        return self

    def fit_transform(self, X: Any, y: Any = None, groups: Any = None) -> Floats:
        """Fit, and give each trial the decision values of a decoder that never saw it.

        This differs from ``fit(X, y).transform(X)``, whose values would leak the labels to the next
        step of a Pipeline. The arguments are those of `fit`, and the shape is that of `transform`.
        """
        trials = self._read(X)
        y, groups = check_targets(trials, y), check_groups(trials, groups)
        rng = self._fit(trials, y)
        plan, targets = self.plan_, self.plan_.encode(y)
        splits = make_splits(self.cv, None, y, plan.classes, groups, rng)
        if len(np.unique(np.concatenate([test for _, test in splits]))) < len(y):
            raise ValueError("cv must test every trial, or fit_transform has no value for some.")
        folds = [
            Fold(plan.training_rows(train, targets, rng, lambda: "a training fold"), test, test)
            for train, test in splits
        ]
        data = trials.data
        validation = CrossValidation(
            plan, data, targets, data, targets, folds, self._generalize, self.n_jobs
        )
        return validation.run(score=False, decide=True)[1]

    def transform(self, X: Any) -> Floats:
        """Give decision values, or predictions for a regressor.

        Parameters
        ----------
        X : Epochs, or array of shape (n_trials, n_channels, n_times)

        Returns
        -------
        values : array of shape (n_trials, n_times)
            From `TimeGeneralizer`, (n_trials, n_train_times, n_test_times). Three classes or more
            add a last axis of classes. With two, a positive value means ``classes_[1]``.
        """
        return self._decide(self._read_new(X, self._generalize), self._generalize)

    def predict(self, X: Any) -> NDArray[Any]:
        """Give one prediction per trial, from its decision values averaged over time."""
        values = self._decide(self._read_new(X, False), False).mean(axis=1)
        if self.plan_.classes is None:
            return values
        return predicted_classes(values, self.classes_)

    def score_times(self, X: Any, y: Any = None) -> Floats:
        """Score each time point: shape (n_times,), or (n_train_times, n_test_times)."""
        return self._score(self._read_new(X, self._generalize), y, self._generalize)

    def score(self, X: Any, y: Any = None) -> float:
        """Average the scores over the times at which training and test match."""
        trials = self._read_new(X, self._generalize)
        matching = np.abs(self.times_[:, None] - self.plan_.times(trials)) < 1e-6
        if not self._generalize or np.array_equal(matching, np.eye(len(matching))):
            return float(self._score(trials, y, False).mean())
        if not matching.any():
            raise ValueError("No test time matches a training time. Use score_times.")
        return float(self._score(trials, y, True)[matching].mean())

    def to_evoked(self, label: Any = None) -> Any:
        """Give the patterns as an `mne.Evoked`; with several classes, those of class `label`."""
        check_is_fitted(self)
        return patterns_to_evoked(
            self.patterns_, self.info_, self.times_, self.plan_.classes, label
        )

    @property
    def classes_(self) -> NDArray[Any]:
        """The labels, sorted."""
        if self.plan_.classes is None:
            raise AttributeError("A regression has no classes_.")
        return self.plan_.classes

    @property
    def coef_(self) -> Floats:
        """The weights on the unscaled data."""
        coef = self.plan_.coef(self.models_)
        if coef is None:
            raise AttributeError("coef_ needs a linear estimator, alone or after StandardScaler.")
        return coef

    def _read(self, X: Any) -> Trials:
        return check_trials(X, sfreq=self.sfreq, tmin=self.tmin, picks=self.picks)

    def _fit(self, trials: Trials, y: NDArray[Any]) -> np.random.Generator:
        rng = np.random.default_rng(self.random_state)
        plan = Plan.make(
            trials, y, estimator=self.estimator, scoring=self.scoring, balance=self.balance,
            pseudo_trials=self.pseudo_trials, window=self.window, rng=rng,
        )  # fmt: skip
        targets = plan.encode(y)
        rows = plan.training_rows(np.arange(len(y)), targets, rng, lambda: "X")
        models = plan.fit(trials.data, rows, targets[rows[:, 0]], self.n_jobs)
        patterns = haufe_patterns(models, Features(trials.data, rows, plan.width))
        self.plan_, self.models_, self.patterns_ = plan, models, plan.as_channels(patterns)
        self.times_, self.sfreq_, self.info_ = plan.times(trials), trials.sfreq, trials.info
        self.n_features_in_ = trials.data.shape[2]
        self.n_channels_ = trials.data.shape[1]
        self.seed_ = int(rng.integers(2**63))  # so that scoring twice gives one answer
        return rng

    def _read_new(self, X: Any, any_times: bool) -> Trials:
        check_is_fitted(self)
        trials = self._read(X)
        names = None if self.info_ is None else self.info_.ch_names
        trials = trials.with_channels(names, self.n_channels_)
        n_samples, timed = trials.data.shape[2], trials.sfreq and self.sfreq_
        if n_samples < self.plan_.width or (not any_times and n_samples != self.n_features_in_):
            raise ValueError(
                f"X has {n_samples} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input. Features here are time samples."
            )
        if timed and not any_times:
            check_same_times(self.times_, self.plan_.times(trials), "The training data and X")
        elif timed and not np.isclose(trials.sfreq or 0, self.sfreq_ or 0):
            raise ValueError(f"X is at {trials.sfreq} Hz, but fit saw {self.sfreq_} Hz.")
        return trials

    def _decide(self, trials: Trials, generalize: bool) -> Floats:
        features = Features(trials.data, np.arange(len(trials.data))[:, None], self.plan_.width)
        return decision_values(self.models_, features, generalize, len(self.times_))

    def _score(self, trials: Trials, y: Any, generalize: bool) -> Floats:
        plan, rng = self.plan_, np.random.default_rng(self.seed_)
        targets = plan.encode(check_targets(trials, y))
        rows = plan.test_rows(np.arange(len(targets)), targets, rng, lambda: "X")
        features = Features(trials.data, rows, plan.width)
        n_train_times = len(self.times_) if generalize else None
        return plan.scoring.score(self.models_, features, targets[rows[:, 0]], n_train_times)[0]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        tags.target_tags.required = True
        # As a classifier it gets stratified folds from cross_val_score and GridSearchCV.
        given = hasattr(self.estimator, "__sklearn_tags__")
        if is_regressor(self.estimator) if given else implies_regression(self.scoring):
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags(poor_score=True)
        else:
            tags.estimator_type, tags.classifier_tags = (
                "classifier",
                ClassifierTags(poor_score=True),
            )
        return tags


class TimeGeneralizer(TimeDecoder):
    """Fit one decoder per time point, and apply each at all times.

    It has the parameters and attributes of `TimeDecoder`. New data may have other times than the
    training data.
    """

    _generalize = True

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.no_validation = True  # `transform` takes any number of times
        return tags
