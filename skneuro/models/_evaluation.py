"""Judge a model of evoked responses against each condition's average."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from joblib import delayed
from numpy.typing import ArrayLike, NDArray
from sklearn.base import clone
from sklearn.model_selection import LeaveOneGroupOut, StratifiedKFold
from sklearn.pipeline import Pipeline

from skneuro import metrics, viz
from skneuro._results import Result
from skneuro._seeds import draw_seed
from skneuro._types import (
    Axes,
    Estimator,
    Figure,
    Floats,
    Indices,
    RandomState,
    SoundsLike,
    Splitter,
    TrialsLike,
)
from skneuro._validation import MAX_SEEDS, check_count, check_trials
from skneuro.cluster import parallel


def score_conditions(
    model: Estimator, X: SoundsLike, y: TrialsLike, labels: ArrayLike
) -> pd.DataFrame:
    """Compare a fitted model's predictions with each condition's trials.

    Parameters
    ----------
    model : fitted RecurrentRegressor, or Pipeline that ends in one
        It predicts the responses.
    X : the model's inputs, one per trial
        Sounds for a Pipeline, and features for a bare regressor.
    y : Epochs, or array of shape (n_trials, [n_channels,] n_times)
        The recorded responses.
    labels : array of shape (n_trials,)
        Each trial's condition.

    Returns
    -------
    scores : DataFrame, one row per condition
        "mse" and "r2" (squared Pearson correlation, with "r" for its sign) against the condition's
        average; "trial_mse" against its single trials; "ceiling", the r of a perfect model; and
        "cc_norm", r over that. Channels are laid end to end, each less its mean. The last two mean
        little for trials that the model was trained on.

    Examples
    --------
    >>> from skneuro import datasets, encoders, models
    >>> from sklearn.pipeline import make_pipeline
    >>> oddball = datasets.make_oddball(1, n_deviants=10, random_state=0)  # simulated
    >>> net = models.RecurrentRegressor(n_layers=1, n_units=8, max_steps=5, random_state=0)
    >>> model = make_pipeline(encoders.STFTCochleagram(oddball.sfreq), net)
    >>> data = oddball.sounds, oddball.responses, oddball.labels
    >>> model = model.fit(oddball.sounds, oddball.responses)
    >>> score_conditions(model, *data).index.tolist()
    ['S', 'fD1', 'fD2', 'iD1', 'iD2']
    """
    X, data, labels = _aligned(X, y, labels)
    return _score_table(model.predict(X), data, labels)


def cross_validate_responses(
    model: Estimator,
    X: SoundsLike,
    y: TrialsLike,
    labels: ArrayLike,
    *,
    cv: int | str | Splitter = 10,
    groups: ArrayLike | None = None,
    random_state: RandomState = None,
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """Score a model on held-out trials, or on held-out stimuli.

    With few distinct sounds, held-out trials only show that the model fits their averages. Only
    ``cv="stimulus"`` says anything about new sounds, so report both.

    Parameters
    ----------
    model, X, y, labels
        As in `score_conditions`. The model is cloned.
    cv : int, "stimulus" or splitter, default=10
        A number gives shuffled folds, stratified by condition, as in the paper. "stimulus" holds
        out one condition at a time.
    groups : array of shape (n_trials,) or None, default=None
        For a splitter.
    random_state : int, Generator or None, default=None
        Shuffles the folds.
    n_jobs : int or None, default=None
        How many to run at once. -1 means one for each core.

    Returns
    -------
    scores : DataFrame
        One row per fold and held-out condition, with the columns of `score_conditions`, and the
        fold's "train_mse".

    Examples
    --------
    >>> from skneuro import datasets, encoders, models
    >>> from sklearn.pipeline import make_pipeline
    >>> oddball = datasets.make_oddball(1, n_deviants=10, random_state=0)  # simulated
    >>> net = models.RecurrentRegressor(n_layers=1, n_units=8, max_steps=5, random_state=0)
    >>> model = make_pipeline(encoders.STFTCochleagram(oddball.sfreq), net)
    >>> data = oddball.sounds, oddball.responses, oddball.labels
    >>> scores = cross_validate_responses(model, *data, cv="stimulus")
    >>> scores["fold"].nunique()
    5
    """
    groups = None if groups is None else check_trials(y, name="y").align(groups, "groups")
    X, data, labels = _aligned(X, y, labels)
    if groups is not None and isinstance(cv, int | np.integer | str):
        raise ValueError("groups need a splitter as cv, such as LeaveOneGroupOut().")
    splitter: Splitter = cv
    if cv == "stimulus":
        splitter, groups = LeaveOneGroupOut(), labels
    elif isinstance(cv, str) or not hasattr(cv, "split"):
        seed = draw_seed(random_state, 32)
        splitter = StratifiedKFold(check_count("cv", cv, 2), shuffle=True, random_state=seed)
    tables = parallel(n_jobs)(
        delayed(_score_fold)(clone(model), X, data, labels, train, test)
        for train, test in splitter.split(labels, labels, groups)
    )
    return pd.concat(dict(enumerate(tables, start=1)), names=["fold"]).reset_index()


@dataclass(frozen=True, eq=False, repr=False)
class SeedSelection(Result):
    """Models that differ only in their seed.

    Attributes
    ----------
    models : list of fitted models
        One for each seed.
    scores : DataFrame
        Those of `score_conditions` on the training trials, by model (from 1) and condition.
    """

    models: list[Any]
    scores: pd.DataFrame

    @property
    def best_number(self) -> int:
        """The number, from 1, of the model with the lowest MSE as a mean over conditions."""
        return int(self.scores.groupby("model")["mse"].mean().argmin()) + 1

    @property
    def best(self) -> Any:
        """That model."""
        return self.models[self.best_number - 1]

    def to_frame(self) -> pd.DataFrame:
        """Tabulate the scores."""
        return self.scores.reset_index()

    def plot(self, ax: Axes | None = None, **style: Any) -> Figure:
        """Draw the learning curves, and each model's r^2 and MSE in each condition.

        Parameters
        ----------
        ax : Axes or None, default=None
            Where to draw. None makes a new figure.
        **style
            Colours for the plot: ``color`` for lines and bars; ``cmap``, ``vmin`` and ``vmax`` for
            images.
        """
        nets = [model[-1] if isinstance(model, Pipeline) else model for model in self.models]
        return viz.plot_seed_scores(
            [net.history[:, "train_loss"] for net in nets],
            {name: self.scores[key].unstack() for key, name in [("r2", "r²"), ("mse", "MSE")]},
            ax=ax,
            **style,
        )

    def __repr__(self) -> str:
        number = self.best_number
        r2 = self.scores["r2"].groupby("model").mean()[number]
        return f"<SeedSelection | best of {len(self.models)} is model {number}, mean r² {r2:.3f}>"


def best_of_seeds(
    model: Estimator,
    X: SoundsLike,
    y: TrialsLike,
    labels: ArrayLike,
    *,
    n_seeds: int = 5,
    random_state: RandomState = None,
    n_jobs: int | None = None,
) -> SeedSelection:
    """Train on all trials from several seeds, and rank the fits to the conditions' averages.

    Parameters
    ----------
    model, X, y, labels
        As in `score_conditions`. The model is cloned.
    n_seeds : int, default=5
        The number of networks to train.
    random_state : int, Generator or None, default=None
        Draws the seeds.
    n_jobs : int or None, default=None
        How many to run at once. -1 means one for each core.

    Returns
    -------
    selection : SeedSelection

    Examples
    --------
    >>> from skneuro import datasets, encoders, models
    >>> from sklearn.pipeline import make_pipeline
    >>> oddball = datasets.make_oddball(1, n_deviants=10, random_state=0)  # simulated
    >>> net = models.RecurrentRegressor(n_layers=1, n_units=8, max_steps=5, random_state=0)
    >>> model = make_pipeline(encoders.STFTCochleagram(oddball.sfreq), net)
    >>> data = oddball.sounds, oddball.responses, oddball.labels
    >>> len(best_of_seeds(model, *data, n_seeds=2, random_state=0).models)
    2
    """
    _aligned(X, y, labels)
    rng = np.random.default_rng(random_state)
    seeds = [draw_seed(rng, 31) for _ in range(check_count("n_seeds", n_seeds, maximum=MAX_SEEDS))]
    names = [name for name in model.get_params() if name.split("__")[-1] == "random_state"]
    models = parallel(n_jobs)(
        delayed(clone(model).set_params(**dict.fromkeys(names, seed)).fit)(X, y) for seed in seeds
    )
    tables = {n: score_conditions(fitted, X, y, labels) for n, fitted in enumerate(models, start=1)}
    return SeedSelection(models, pd.concat(tables, names=["model"]))


def _aligned(
    X: SoundsLike, y: TrialsLike, labels: ArrayLike
) -> tuple[Any, NDArray[Any], NDArray[Any]]:
    responses = check_trials(y, name="y")
    return (
        _take(X, responses.align(np.arange(len(X)), "X")),
        responses.data,
        responses.align(labels, "labels"),
    )


def _take(X: SoundsLike, rows: Indices) -> Any:
    """Index a list without copying its sounds."""
    return [X[row] for row in rows] if isinstance(X, list | tuple) else np.asarray(X)[rows]


def _score_fold(
    model: Estimator,
    X: SoundsLike,
    data: Floats,
    labels: NDArray[Any],
    train: Indices,
    test: Indices,
) -> pd.DataFrame:
    predicted = model.fit(_take(X, train), data[train]).predict(X)
    table = _score_table(predicted[test], data[test], labels[test])
    return table.assign(train_mse=np.mean(np.square(predicted[train] - data[train])))


def _score_table(predicted: NDArray[Any], data: NDArray[Any], labels: NDArray[Any]) -> pd.DataFrame:
    if predicted.size != data.size:
        raise ValueError(f"The model predicts shape {predicted.shape}, but y has {data.shape}.")
    predicted, rows = predicted.reshape(data.shape), {}
    for label in pd.unique(labels).tolist():
        trials, guesses = data[labels == label], predicted[labels == label]
        repeats, (guess,) = _end_to_end(trials), _end_to_end(guesses.mean(axis=0, keepdims=True))
        average = repeats.mean(axis=0)
        r = guess @ average / (np.linalg.norm(guess) * np.linalg.norm(average) or np.nan)
        repeated = len(trials) > 1
        rows[label] = {
            "n_trials": len(trials),
            "mse": np.mean(np.square(np.mean(guesses - trials, axis=0))),
            "trial_mse": np.mean(np.square(guesses - trials)),
            "r": r,
            "r2": r**2,
            "ceiling": metrics.noise_ceiling(repeats) if repeated else np.nan,
            "cc_norm": metrics.normalized_correlation(repeats, guess) if repeated else np.nan,
        }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("condition")


def _end_to_end(trials: NDArray[Any]) -> NDArray[Any]:
    return (trials - trials.mean(axis=2, keepdims=True)).reshape(len(trials), -1)
