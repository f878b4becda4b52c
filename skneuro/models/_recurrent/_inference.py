"""Predictions, activations and scores of a fitted recurrent network."""

import copy
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray

from skneuro._device import map_on, resolve_device, serial_torch
from skneuro._types import Floats, Singles, SoundsLike, TrialsLike
from skneuro._validation import Trials, check_same_times
from skneuro.models._recurrent._sequences import (
    check_features,
    check_responses,
    find_distinct,
    scale_inputs,
)

_BATCH_VALUES = 2**19  # in one layer's activations


class ResponsePredictionMixin:
    """The half of `RecurrentRegressor` that uses its weights."""

    device: Any
    module_: Any
    input_gain_: float
    n_features_in_: int
    target_mean_: Floats
    target_sd_: Floats
    has_channel_axis_: bool
    info_: Any
    times_: Any
    check_is_fitted: Any

    def predict(self, X: SoundsLike, silence: ArrayLike | None = None) -> Floats:
        """Predict responses, in the unit and the layout of the training targets.

        Parameters
        ----------
        X : array of shape (n, n_features, n_times)
            Of any length in time.
        silence : boolean array of shape (n_layers, n_units), or None, default=None
            Hidden units to cut off from the rest of the network.

        Returns
        -------
        responses : array of shape (n, n_times) or (n, n_channels, n_times)
        """
        outputs = self._run(self._check_input(X), silence, hidden=False)
        return self._as_given(outputs * self.target_sd_ + self.target_mean_)

    def activations(self, X: SoundsLike) -> Singles:
        """Record the hidden units: shape (n, n_layers, n_units, n_times).

        Parameters
        ----------
        X : array of shape (n, n_features, n_times)
            The inputs, such as an encoder's cochleagrams.
        """
        return self._run(self._check_input(X), None, hidden=True)

    def score(self, X: SoundsLike, y: TrialsLike) -> float:
        """Return R^2, pooled over trials and times, and averaged over the channels that vary.

        Single trials are mostly noise, so even a perfect model scores far below 1. See
        `metrics.normalized_correlation`.

        Parameters
        ----------
        X : array of shape (n, n_features, n_times)
            The inputs, such as an encoder's cochleagrams.
        y : Epochs, or array of shape (n, [n_channels,] n_times)
            The responses.
        """
        responses, X, _ = check_responses(y, self._check_input(X))
        data = self._matched(responses)
        errors = np.square(self.predict(X).reshape(data.shape) - data).mean(axis=(0, 2))
        varies = np.ptp(data, axis=(0, 2)) > 0
        if not varies.any():
            raise ValueError("y is constant, so R^2 is undefined.")
        return float(np.mean(1 - errors[varies] / data.var(axis=(0, 2))[varies]))

    def to_evoked(self, predictions: ArrayLike) -> Any:
        """Wrap predictions as `mne.Evoked`, for a model that was fitted on Epochs.

        Parameters
        ----------
        predictions : array of shape (n_channels, n_times) or (n, n_channels, n_times)
            From `predict`.

        Returns
        -------
        evoked : mne.Evoked, or a list of n
        """
        import mne

        self.check_is_fitted()
        if self.info_ is None:
            raise ValueError("An Evoked needs channel information: fit on Epochs, not an array.")
        data = np.array(predictions, dtype=np.float64)
        if data.ndim == 3:
            return [self.to_evoked(one) for one in data]
        evoked = mne.EvokedArray(data, self.info_, comment="Predicted", verbose="error")
        return evoked.shift_time(self.times_[0], relative=False)

    def _check_input(self, X: SoundsLike) -> NDArray[Any]:
        self.check_is_fitted()
        features = check_features(X)
        if features.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {features.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
        return features

    def _matched(self, responses: Trials) -> NDArray[Any]:
        """Return responses with the channels, and the start and rate, that `fit` saw."""
        if self.info_ is not None and responses.info is not None:
            n_shared = min(len(self.times_), len(responses.times))
            check_same_times(self.times_[:n_shared], responses.times[:n_shared], "The fit and y")
        names = None if self.info_ is None else self.info_.ch_names
        return responses.with_channels(names, len(self.target_sd_), "y").data

    def _as_given(self, responses: NDArray[Any]) -> NDArray[Any]:
        return responses if self.has_channel_axis_ else responses[:, 0]

    def _run(self, X: NDArray[Any], silence: ArrayLike | None, hidden: bool) -> NDArray[Any]:
        module, device = self.module_, resolve_device(self.device)
        if silence is not None:
            shape = (len(module.layers), module.n_units)
            if np.shape(silence) != shape or np.asarray(silence).dtype != bool:
                raise ValueError(
                    f"silence must be a mask of shape {shape}; got {np.shape(silence)}."
                )
            module = module.silenced(np.asarray(silence))
        if module.output_bias.device.type != device.type:
            module = copy.deepcopy(module).to(device)
        firsts, rows = find_distinct(X)
        step = max(1, _BATCH_VALUES // (X.shape[2] * module.n_units))

        def run(start: int) -> Singles:
            batch = scale_inputs(X[firsts[start : start + step]], self.input_gain_)
            with torch.no_grad(), serial_torch():
                outputs, activations = module(torch.from_numpy(batch).to(device))
                return (torch.stack(activations, 1) if hidden else outputs).cpu().numpy()

        result = np.concatenate(list(map_on(device, run, range(0, len(firsts), step))))
        finite = np.isfinite(result).reshape(len(result), -1).all(axis=1)
        if not finite.all():
            raise ValueError(
                f"The network's activity overflows on X[{firsts[finite.argmin()]}]. That input is "
                "far louder or longer than the training inputs."
            )
        return result[rows]
