"""What every model of responses does once it is fitted."""

import copy
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skneuro._types import Device, Floats, Singles, SoundsLike, TrialsLike
from skneuro._validation import check_same_times, stack_if_even
from skneuro.models._electrodes import Electrodes
from skneuro.models._responses._recordings import (
    Responses,
    check_features,
    check_responses,
    cut_to_responses,
    pair,
)


class ResponseModel:
    """The inputs, layout and scores that the three models share. Each supplies `_respond`."""

    device: Any
    n_features_in_: int
    n_channels_: int
    n_spare_steps_: int
    has_channel_axis_: bool
    info_: Any
    times_: Any

    def _respond(self, inputs: list[NDArray[Any]]) -> list[Floats]:
        """Predict each input's response, of shape (n_channels, n_times)."""
        raise NotImplementedError

    def predict(self, X: SoundsLike) -> Any:
        """Predict responses, in the unit and the layout of the training targets.

        Parameters
        ----------
        X : array of shape (n, n_features, n_times), or a list of inputs of any lengths
            Such as an encoder's cochleagrams.

        Returns
        -------
        responses : array of shape (n, [n_channels,] n_times)
            A list if the lengths differ. If the training responses all ended a step or two before
            their inputs, so do these.
        """
        return self._as_given(self._respond(self._check_input(X)))

    def score(self, X: SoundsLike, y: TrialsLike) -> float:
        """Return R^2, pooled over trials and times, and averaged over the channels that vary.

        Single trials are mostly noise, so even a perfect model scores far below 1. See
        `cross_validate_responses` for a score with its ceiling and baselines.

        Parameters
        ----------
        X, y
            As in ``fit``.
        """
        responses = self._matched(check_responses(y))
        inputs = cut_to_responses(pair(self._check_input(X), responses), responses)
        errors, totals, n_values = np.zeros((3, self.n_channels_))
        for guess, traces in zip(self._respond(inputs), responses.repeats, strict=True):
            errors += np.nansum(np.square(traces - guess), axis=(0, 2))
            totals += np.nansum(traces, axis=(0, 2), dtype=np.float64)
            n_values += np.sum(~np.isnan(traces), axis=(0, 2))
        mean = (totals / np.maximum(n_values, 1))[:, None]
        spread = sum(np.nansum(np.square(one - mean), axis=(0, 2)) for one in responses.repeats)
        varies = spread > n_values * (1e-12 * mean[:, 0]) ** 2
        if not np.any(varies):
            raise ValueError("y is constant, so R^2 is undefined.")
        return float(np.mean(1 - errors[varies] / np.asarray(spread)[varies]))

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

        check_is_fitted(self)
        if self.info_ is None:
            raise ValueError("An Evoked needs channel information: fit on Epochs, not an array.")
        data = np.array(predictions, dtype=np.float64)
        if data.ndim == 3:
            return [self.to_evoked(one) for one in data]
        evoked = mne.EvokedArray(data, self.info_, comment="Predicted", verbose="error")
        return evoked.shift_time(self.times_[0], relative=False)

    def electrodes(self, device: Device = "auto") -> Electrodes:
        """Wire up a copy of the fitted model for probes. Its last layer is called "output".

        Parameters
        ----------
        device : str, default="auto"
            Where the copy is to run.
        """
        check_is_fitted(self)
        return ResponseElectrodes(self, device)

    def _hidden_widths(self) -> list[int]:
        return []

    def _hidden(self, x: Singles) -> NDArray[Any]:
        """Record the hidden layers: (n_layers, n_units, n_times)."""
        return np.empty((0, 0, 0))

    def _memory(self) -> int | None:
        """Count the input steps behind one output, if that is known."""
        return None

    def _call_parts(self, module: torch.nn.Module, x: Singles) -> None:
        raise NotImplementedError

    def _check_input(self, X: SoundsLike) -> list[NDArray[Any]]:
        check_is_fitted(self)
        inputs = check_features(X)
        if len(inputs[0]) != self.n_features_in_:
            raise ValueError(
                f"X has {len(inputs[0])} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
        return inputs

    def _fit_layout(self, inputs: list[NDArray[Any]], responses: Responses) -> None:
        """Remember the shape of the data, from inputs that are not yet cut to the responses."""
        self.n_features_in_, self.n_channels_ = len(inputs[0]), responses.repeats[0].shape[1]
        self.has_channel_axis_ = responses.has_channel_axis
        self.n_spare_steps_ = min(
            x.shape[1] - one.shape[2] for x, one in zip(inputs, responses.repeats, strict=True)
        )
        epochs = responses.epochs
        self.info_, self.times_ = (None, None) if epochs is None else (epochs.info, epochs.times)

    def _matched(self, responses: Responses) -> Responses:
        """Return responses with the channels, and the start and rate, that `fit` saw."""
        check_is_fitted(self)
        epochs = responses.epochs
        if self.info_ is not None and epochs is not None:
            n_shared = min(len(self.times_), len(epochs.times))
            check_same_times(self.times_[:n_shared], epochs.times[:n_shared], "The fit and y")
            data = epochs.with_channels(self.info_.ch_names, self.n_channels_, "y").data
            return replace(responses, repeats=list(data[:, None]))
        if (n_channels := responses.repeats[0].shape[1]) != self.n_channels_:
            raise ValueError(f"y has {n_channels} channels, but fit saw {self.n_channels_}.")
        return responses

    def _as_given(self, responses: list[Floats]) -> Any:
        rows = slice(None) if self.has_channel_axis_ else 0
        return stack_if_even([r[rows, : r.shape[1] - self.n_spare_steps_] for r in responses])

    def _layout_state(self) -> dict[str, Any]:
        return {
            "has_channel_axis": self.has_channel_axis_,
            "n_spare_steps": self.n_spare_steps_,
            "info": None if self.info_ is None else self.info_.to_json_dict(),
            "times": self.times_,
        }

    def _restore_layout(self, state: dict[str, Any], n_features: int, n_channels: int) -> None:
        self.n_features_in_, self.n_channels_ = n_features, n_channels
        self.has_channel_axis_, self.info_, self.times_ = state["has_channel_axis"], None, None
        self.n_spare_steps_ = state.get("n_spare_steps", 0)
        if state["info"] is not None:
            import mne

            self.info_ = mne.Info.from_json_dict(state["info"])
            self.times_ = np.array(state["times"])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.input_tags.three_d_array = True
        tags.target_tags.single_output, tags.target_tags.multi_output = False, True
        tags.regressor_tags.poor_score = True
        return tags


class ResponseElectrodes(Electrodes):
    """The hidden layers, then the fitted channels. See `Electrodes`."""

    def __init__(self, model: ResponseModel, device: Device) -> None:
        self.model: Any = copy.deepcopy(model)
        self.model.device = device
        self.widths = [*model._hidden_widths(), model.n_channels_]
        self.names, self.default_layers = {len(self.widths): "output"}, ["output"]
        self.receptive_field = model._memory()

    def activations(self, x: Singles) -> Iterator[NDArray[Any]]:
        yield from self.model._hidden(x)
        yield self.model._respond([x])[0].astype(np.float32)

    def check_input(self, X: SoundsLike) -> list[NDArray[Any]]:
        return self.model._check_input(X)

    def call_parts(self, module: torch.nn.Module, x: Singles) -> None:
        self.model._call_parts(module, x)
