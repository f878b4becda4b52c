"""Judge a model of evoked responses against each condition's average."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from joblib import delayed
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from skneuro import viz
from skneuro._results import Result
from skneuro._seeds import draw_seed
from skneuro._types import (
    Axes,
    Estimator,
    Figure,
    Floats,
    RandomState,
    SoundsLike,
    TrialsLike,
)
from skneuro._validation import MAX_SEEDS, check_count
from skneuro.cluster import parallel
from skneuro.models._responses._recordings import Responses, check_responses, cut_to_responses, pair
from skneuro.models._responses._scores import score_table


def score_conditions(
    model: Estimator, X: SoundsLike, y: TrialsLike, labels: ArrayLike
) -> pd.DataFrame:
    """Compare a fitted model's predictions with each condition's trials.

    Parameters
    ----------
    model : fitted model of responses, or Pipeline that ends in one
        It predicts the responses.
    X : the model's inputs, one per trial
        Sounds for a Pipeline, and features for a bare regressor.
    y : Epochs, or array of shape (n_trials, [[n_repeats,] n_channels,] n_times), or a list
        The recorded responses, as in `DilatedConvRegressor.fit`.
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
    responses = check_responses(y)
    guesses = predict_responses(model, pair(X, responses), responses)
    return score_table(guesses, responses, responses.align(labels, "labels"), "condition")


def predict_responses(model: Estimator, inputs: list[Any], responses: Responses) -> list[Floats]:
    """Predict each row, in the shape (n_channels, n_times) of its responses."""
    n_channels = responses.counts.shape[1]
    guesses = [np.atleast_2d(guess) for guess in model.predict(inputs)]
    if len(guesses[0]) != n_channels:
        raise ValueError(f"The model predicts {len(guesses[0])} channels, but y has {n_channels}.")
    # A model cuts the steps that all its training inputs had to spare, which these may not have.
    return cut_to_responses(
        [
            np.pad(g, [(0, 0), (0, max(0, min(2, y.shape[2] - g.shape[1])))], "edge")
            for g, y in zip(guesses, responses.repeats, strict=True)
        ],
        responses,
    )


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
    check_responses(y).align(labels, "labels")  # before any training
    rng = np.random.default_rng(random_state)
    seeds = [draw_seed(rng, 31) for _ in range(check_count("n_seeds", n_seeds, maximum=MAX_SEEDS))]
    names = [name for name in model.get_params() if name.split("__")[-1] == "random_state"]
    models = parallel(n_jobs)(
        delayed(clone(model).set_params(**dict.fromkeys(names, seed)).fit)(X, y) for seed in seeds
    )
    tables = {n: score_conditions(fitted, X, y, labels) for n, fitted in enumerate(models, start=1)}
    return SeedSelection(models, pd.concat(tables, names=["model"]))
