"""Compare predictions with repeated, noisy responses."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from skneuro._types import Floats
from skneuro.models._responses._recordings import Responses


def score_table(
    guesses: Sequence[Floats], responses: Responses, labels: NDArray[Any], by: str
) -> pd.DataFrame:
    """Score each row's guess of shape (n_channels, n_times), by "condition" or by "channel"."""
    conditions = {}
    for label in pd.unique(labels).tolist():
        rows = np.flatnonzero(labels == label)
        if len({responses.repeats[row].shape[2] for row in rows}) > 1:
            raise ValueError(f"The responses of condition {label!r} differ in length.")
        conditions[label] = _summarise(
            [guesses[row] for row in rows.tolist()], responses.take(rows)
        )
    if by == "condition":
        rows_by_name = {name: _scores(parts, axis=None) for name, parts in conditions.items()}
        table = pd.DataFrame.from_dict(rows_by_name, orient="index")
    else:
        table = pd.DataFrame(_scores(np.concatenate(list(conditions.values()), axis=2), axis=1))
        if responses.epochs is not None:
            table.index = pd.Index(responses.epochs.info.ch_names)
    return table.astype({"n_trials": int}).rename_axis(by)


def _summarise(guesses: list[Floats], responses: Responses) -> Floats:
    """Describe one condition by five arrays of shape (n_channels, n_times); see `_scores`."""
    counts = responses.counts.sum(axis=0)[:, None]
    n = np.where(counts > 0, counts, np.nan)
    mean = responses.average(np.arange(len(guesses))) + 0 * n
    guess = np.einsum("rc,rct->ct", responses.counts, guesses) / n
    errors, noise = np.zeros((2, *mean.shape))
    for own_guess, traces in zip(guesses, responses.repeats, strict=True):
        errors += np.nansum(np.square(traces - own_guess), axis=0)
        residuals = traces - mean
        noise += np.nansum(np.square(residuals - residuals.mean(axis=2, keepdims=True)), axis=0)
    return np.array(
        [mean, guess, errors / n, noise / np.where(n > 1, n * (n - 1), np.nan), n + 0 * mean]
    )


def _scores(parts: Floats, axis: int | None) -> dict[str, Any]:
    """Reduce over time, and with ``axis=None`` over channels too.

    `parts` holds the mean response, the guess, its squared error on single trials, the variance
    that noise gives the mean response, and the number of repeats. All are NaN where not recorded.
    """
    mean, guess, trial_error, noise, n_repeats = parts
    is_recorded = ~np.isnan(mean)

    def average(values: Floats, along: int | None = axis) -> Any:
        n_values = is_recorded.sum(axis=along)
        return np.sum(values, axis=along, where=is_recorded) / np.where(n_values, n_values, np.nan)

    y, x = (values - average(values, 1)[:, None] for values in (mean, guess))
    # Rounding must not give a constant a correlation.
    x_power, y_power = (
        np.where(average(own**2) > 1e-20 * average(whole**2), average(own**2), np.nan)
        for own, whole in [(x, guess), (y, mean)]
    )
    r = average(x * y) / np.sqrt(x_power * y_power)
    signal = y_power - average(noise)  # Schoppe et al.'s signal power
    ceiling = np.sqrt(np.where(signal > 0, signal, np.nan) / y_power)
    return {
        "n_trials": np.max(n_repeats, axis=axis, where=is_recorded, initial=0),
        "mse": average(np.square(guess - mean)),
        "trial_mse": average(trial_error),
        "r": r,
        "r2": r**2,
        "ceiling": ceiling[()],
        "cc_norm": r / ceiling,
    }
