"""Correlation relative to the noise ceiling (Schoppe et al., 2016)."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike


def normalized_correlation(responses: ArrayLike, prediction: ArrayLike) -> Any:
    """Estimate a prediction's correlation with the noiseless response.

    It is ``Cov(mean R, prediction) / sqrt(Var(prediction) SP)``, where the signal power is
    ``SP = (Var(sum R) - sum Var(R)) / (N (N - 1))``. As an estimate, it can exceed 1.

    Parameters
    ----------
    responses : array of shape (n_repeats, ..., n_times)
        At least two repeats of one stimulus, which the model was not trained on.
    prediction : array of shape (..., n_times)
        The model's response to that stimulus.

    Returns
    -------
    correlation : float or array of shape (...)
        NaN if the signal power is not positive, or the prediction is constant.

    References
    ----------
    - Schoppe et al. (2016).

    Examples
    --------
    >>> repeats = [[0, 1, 0, 2], [0, 1, 0, 2]]
    >>> round(float(normalized_correlation(repeats, [0, 3, 0, 6])), 6)
    1.0
    """
    mean, power = _mean_and_signal_power(responses)
    predicted = np.asarray(prediction, dtype=np.float64)
    if predicted.shape != mean.shape:
        raise ValueError(
            f"prediction has shape {predicted.shape}, but one repeat has shape {mean.shape}."
        )
    if not np.isfinite(predicted).all():
        raise ValueError("prediction has NaN or infinite values.")
    variance = np.where(np.ptp(predicted, axis=-1) > 0, predicted.var(axis=-1), np.nan)
    covariance = np.mean((mean - mean.mean(axis=-1, keepdims=True)) * predicted, axis=-1)
    return covariance / np.sqrt(variance * power)


def noise_ceiling(responses: ArrayLike) -> Any:
    """Estimate the correlation that a perfect model would reach with the mean of the repeats.

    Parameters
    ----------
    responses : array of shape (n_repeats, ..., n_times)
        At least two repeats of one stimulus.

    Returns
    -------
    correlation : float or array of shape (...)
        NaN if the signal power is not positive.

    References
    ----------
    - Schoppe et al. (2016).

    Examples
    --------
    >>> float(noise_ceiling([[0, 1, 0, 2], [0, 1, 0, 2]]))  # repeats without noise
    1.0
    """
    mean, power = _mean_and_signal_power(responses)
    return np.sqrt(power / mean.var(axis=-1))


def _mean_and_signal_power(responses: ArrayLike) -> tuple[Any, Any]:
    repeats = np.asarray(responses, dtype=np.float64)
    if repeats.ndim < 2 or len(repeats) < 2:
        raise ValueError(
            "responses must have shape (n_repeats, ..., n_times), with at least 2 repeats; got "
            f"{repeats.shape}."
        )
    if not np.isfinite(repeats).all():
        raise ValueError("responses has NaN or infinite values.")
    n, total = len(repeats), repeats.sum(axis=0)
    power = (total.var(axis=-1) - repeats.var(axis=-1).sum(axis=0)) / (n * (n - 1))
    return total / n, np.where(power > 0, power, np.nan)
