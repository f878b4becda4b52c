"""Score a model on held-out data, beside the training mean and a linear model."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from joblib import delayed
from numpy.typing import ArrayLike, NDArray
from scipy.special import stdtrit
from sklearn.base import clone
from sklearn.model_selection import LeaveOneGroupOut, StratifiedKFold
from sklearn.pipeline import Pipeline

from skneuro._seeds import draw_seed
from skneuro._types import Estimator, Floats, Indices, RandomState, SoundsLike, Splitter, TrialsLike
from skneuro._validation import check_choice, check_count, find_distinct
from skneuro.cluster import parallel
from skneuro.models._responses._evaluation import predict_responses
from skneuro.models._responses._linear._regressor import TRFRegressor
from skneuro.models._responses._pipeline import make_response_model
from skneuro.models._responses._recordings import Responses, check_responses, pair
from skneuro.models._responses._scores import score_table

BASELINES = ("training mean", "linear")
_ENOUGH_SOUNDS, _SOUND_FOLDS, _TRIAL_FOLDS = 8, 4, 10

Folds = list[tuple[Indices, Indices]]


def cross_validate_responses(
    model: Estimator,
    X: SoundsLike,
    y: TrialsLike,
    labels: ArrayLike | None = None,
    *,
    cv: int | str | Splitter = "auto",
    groups: ArrayLike | None = None,
    by: str = "condition",
    random_state: RandomState = None,
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """Score a model on held-out sounds or trials, beside two baselines and the ceiling.

    With few distinct sounds, held-out trials only show that the model fits their averages. Only
    held-out sounds say anything about new ones.

    The baselines are fitted in the same folds. "training mean" predicts the mean training response,
    whatever the sound. "linear" is ``make_response_model(kind="linear")``, or for a model without
    an encoder, `TRFRegressor` on its features.

    Parameters
    ----------
    model, X, y
        As in `score_conditions`. The model is cloned.
    labels : array of shape (n,) or None, default=None
        Each row's condition. None numbers the distinct inputs.
    cv : "auto", "stimulus", int or splitter, default="auto"
        "stimulus" holds out one condition at a time. A number gives shuffled folds of trials,
        stratified by condition. "auto" holds out every fourth condition in turn if there are at
        least 8, and otherwise means 10 folds of trials, or as many as there are repeats.
    groups : array of shape (n,) or None, default=None
        For a splitter.
    by : {"condition", "channel"}, default="condition"
        What gets a row in each fold. For a channel, the held-out sounds are laid end to end, as is
        usual for neurons.
    random_state : int, Generator or None, default=None
        Shuffles folds of trials.
    n_jobs : int or None, default=None
        How many folds to run at once. -1 means one for each core.

    Returns
    -------
    scores : DataFrame
        Its column "model" is "model" in one row per fold and condition or channel, which has the
        columns of `score_conditions` and the fold's "train_mse". Two last rows hold the baselines'
        mean scores, and "difference": the model's r minus theirs, with a 95% interval from "low" to
        "high". A constant prediction counts as r = 0 there.

    References
    ----------
    - Nadeau and Bengio (2003). Mach Learn 52:239. The interval is their corrected t over folds.

    Examples
    --------
    >>> from skneuro import datasets, models
    >>> oddball = datasets.make_oddball(1, n_deviants=10, random_state=0)  # simulated
    >>> model = models.make_response_model(oddball.sfreq, 100, quick=True, max_steps=5)
    >>> data = oddball.sounds, oddball.responses, oddball.labels
    >>> scores = cross_validate_responses(model, *data, cv=2)
    >>> scores["model"].unique().tolist()
    ['model', 'training mean', 'linear']
    """
    check_choice("by", by, ("condition", "channel"))
    responses = check_responses(y)
    inputs = pair(X, responses)
    if labels is None:
        names = find_distinct([np.asarray(x) for x in inputs])[1]
    else:
        names = responses.align(labels, "labels")
    if groups is not None and not _is_splitter(cv):
        raise ValueError("groups need a splitter as cv, such as LeaveOneGroupOut().")
    codes = pd.factorize(names)[0]
    folds: Folds
    splitter: Splitter = cv
    if _is_splitter(cv):
        groups = None if groups is None else responses.align(groups, "groups")
        folds = list(splitter.split(names, names, groups))
    elif cv == "auto" and codes.max() + 1 >= _ENOUGH_SOUNDS:
        folds = _leave_out(codes % _SOUND_FOLDS)
    elif cv == "stimulus" or (cv == "auto" and _fewest_repeats(responses, codes) < 2):
        folds = _leave_out(names)
    else:
        n_folds = min(_TRIAL_FOLDS, _fewest_repeats(responses, codes)) if cv == "auto" else cv
        rows = np.repeat(np.arange(len(inputs)), list(map(len, responses.repeats)))
        single_trials = [trial[None] for repeats in responses.repeats for trial in repeats]
        inputs, names = [inputs[row] for row in rows], names[rows]
        responses = replace(responses, repeats=single_trials)
        seed = draw_seed(random_state, 32)
        splitter = StratifiedKFold(check_count("cv", n_folds, 2), shuffle=True, random_state=seed)
        folds = list(splitter.split(names, codes[rows]))

    linear = _linear_baseline(model, responses)
    tables = parallel(n_jobs)(
        delayed(_score_fold)(model, linear, inputs, responses, names, fold, by) for fold in folds
    )
    own, *baselines = (
        pd.concat(dict(enumerate(per_fold, start=1)), names=["fold"])
        for per_fold in zip(*tables, strict=True)
    )
    overlap = float(np.mean([len(test) / len(train) for train, test in folds]))
    last_rows = [
        {"model": name, **table.drop(columns="n_trials").mean(), **_difference(own, table, overlap)}
        for name, table in zip(BASELINES, baselines, strict=True)
    ]
    first_rows = own.reset_index()
    if pd.api.types.is_numeric_dtype(first_rows[by]):  # or the gaps below would make them floats
        first_rows[by] = first_rows[by].astype(object)
    first_rows.insert(0, "model", "model")
    return pd.concat([first_rows, pd.DataFrame(last_rows)], ignore_index=True)


def _is_splitter(cv: Any) -> bool:
    return hasattr(cv, "split") and not isinstance(cv, str)


def _fewest_repeats(responses: Responses, codes: Indices) -> int:
    return int(np.bincount(codes, list(map(len, responses.repeats))).min())


def _leave_out(groups: NDArray[Any]) -> Folds:
    if len(set(groups)) < 2:
        raise ValueError("There is one sound, so none can be held out. Cut it into several.")
    return list(LeaveOneGroupOut().split(groups, groups=groups))


def _linear_baseline(model: Estimator, responses: Responses) -> Estimator:
    steps = list(model) if isinstance(model, Pipeline) else [model]
    if all(getattr(steps[0], rate, None) for rate in ("sfreq", "out_sfreq")):
        return make_response_model(steps[0].sfreq, steps[0].out_sfreq, "linear")
    sfreq = responses.epochs.sfreq if responses.epochs else None
    linear = TRFRegressor(sfreq or getattr(steps[-1], "sfreq", 100), padding="silence")
    return Pipeline([*getattr(model, "steps", [])[:-1], ("linear baseline", linear)])


def _score_fold(
    model: Estimator,
    linear: Estimator,
    inputs: list[Any],
    responses: Responses,
    labels: NDArray[Any],
    fold: tuple[Indices, Indices],
    by: str,
) -> list[pd.DataFrame]:
    """Return the tables of the model and of each of `BASELINES`."""
    (train_x, train_y), (test_x, test_y) = (
        ([inputs[row] for row in rows], responses.take(rows)) for rows in fold
    )
    model, linear = (clone(one).fit(train_x, train_y.as_given()) for one in (model, linear))
    guesses = [
        predict_responses(model, test_x, test_y),
        _training_mean(train_y, test_y),
        predict_responses(linear, test_x, test_y),
    ]
    own, *others = (score_table(one, test_y, labels[fold[1]], by) for one in guesses)
    pairs = zip(predict_responses(model, train_x, train_y), train_y.repeats, strict=True)
    squares = np.sum([(np.nansum((y - x) ** 2), np.sum(~np.isnan(y))) for x, y in pairs], axis=0)
    return [own.assign(train_mse=squares[0] / squares[1]), *others]


def _training_mean(train: Responses, test: Responses) -> Sequence[Floats]:
    """Average the training responses at each time; where none lasts that long, over all times."""
    lengths = [one.shape[2] for one in test.repeats]
    total, count = np.zeros((2, train.counts.shape[1], max(lengths)))
    for traces, n_recorded in zip(train.repeats, train.counts, strict=True):
        total[:, : traces.shape[2]] += np.nansum(traces[..., : max(lengths)], axis=0)
        count[:, : traces.shape[2]] += n_recorded[:, None]
    mean = np.where(count > 0, total / np.maximum(count, 1), train.mean_and_sd()[0])
    return [mean[:, :n_times] for n_times in lengths]


def _difference(own: pd.DataFrame, baseline: pd.DataFrame, overlap: float) -> dict[str, float]:
    is_scored = own["r"].notna() | baseline["r"].notna()
    by_fold = (own["r"].fillna(0) - baseline["r"].fillna(0))[is_scored].groupby("fold").mean()
    # Folds share training data, so their differences vary less than independent ones would.
    variance = by_fold.var() * (1 / max(len(by_fold), 1) + overlap)
    mean, margin = by_fold.mean(), stdtrit(len(by_fold) - 1, 0.975) * np.sqrt(variance)
    return {"difference": mean, "low": mean - margin, "high": mean + margin}


def describe_scores(scores: pd.DataFrame) -> list[str]:
    """Put the table of `cross_validate_responses` into words, with the verdict last.

    Parameters
    ----------
    scores : DataFrame
        From `cross_validate_responses` or `score_conditions`.

    Returns
    -------
    lines : list of str
    """
    is_own = scores.get("model", pd.Series("model", scores.index)) == "model"
    own = scores[is_own][["r", "ceiling", "cc_norm"]].mean()
    lines = ["r = {r:.2f}, noise ceiling {ceiling:.2f}, normalised {cc_norm:.2f}".format(**own)]
    if is_own.all():  # as in score_conditions
        return lines
    baselines = scores[~is_own]
    lines += [
        f"  {row.model}: r = {np.nan_to_num(row.r):.2f}; the model differs by "
        f"{row.difference:+.2f} (95% interval {row.low:+.2f} to {row.high:+.2f})"
        for row in baselines.itertuples()
    ]
    names = {"training mean": "the training mean", "linear": "the linear model"}
    unbeaten = " or ".join(names[name] for name in baselines["model"][~(baselines["low"] > 0)])
    verdict = f"The model is not shown to beat {unbeaten}, so read its units with caution."
    return [*lines, "  " + (verdict if unbeaten else "The model beats both baselines.")]
