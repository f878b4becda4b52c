"""Training and prediction for both networks from features to responses."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from skorch import NeuralNetRegressor
from torch import Tensor
from torch.nn import functional

from skneuro._threads import workers
from skneuro._types import Floats, Indices, Singles, SoundsLike, Splitter, TrialsLike
from skneuro._validation import (
    check_choice,
    check_count,
    check_number,
    find_distinct,
    stack_if_even,
)
from skneuro.models._responses._batches import Inputs, WholeTrials, Windows
from skneuro.models._responses._model import ResponseModel
from skneuro.models._responses._noise import TrainingNoise
from skneuro.models._responses._recordings import (
    Responses,
    check_features,
    check_responses,
    cut_to_responses,
    pair,
)
from skneuro.models._skorch._inner_split import split_for_validation
from skneuro.models._skorch._training import BaseNet, Optimization


@dataclass(frozen=True)
class ResponseRecipe(Optimization):
    """How a network of responses trains. The regressors describe these settings."""

    max_steps: int | None
    max_epochs: int | None
    batch_size: int
    average_repeats: bool
    window_steps: int | None
    loss: str | None
    standardize: bool
    input_noise: float
    dropout: float

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("batch_size", self.batch_size)
        if self.window_steps is not None:
            check_count("window_steps", self.window_steps)
        check_choice("loss", self.loss, ("mse", "poisson", None))
        check_number("input_noise", self.input_noise, 0)
        check_number("dropout", self.dropout, 0, 0.99)

    def n_steps(self, steps_per_epoch: int) -> int:
        """Return the nearer of the two limits."""
        limits = [
            check_count(name, limit, minimum=0) * steps
            for name, steps in [("max_steps", 1), ("max_epochs", steps_per_epoch)]
            if (limit := getattr(self, name)) is not None
        ]
        if not limits:
            raise ValueError("max_steps and max_epochs are both None. Set one of them.")
        return min(limits)


class ResponseNet(ResponseModel, BaseNet, NeuralNetRegressor):
    """A skorch regressor whose module maps (n, n_features, n_times) to outputs and activations.

    Outputs have shape ([n_members,] n, n_channels, n_times), and their last steps line up with the
    input's. A subclass supplies the recipe, the module, `_context` and `_run_each`.
    """

    __metadata_request__fit: ClassVar = {"groups": True}
    __metadata_request__partial_fit: ClassVar = {"groups": True}

    train_split: float | Splitter | None
    warm_start: bool

    def resolve_recipe(self) -> ResponseRecipe:
        """Return the training settings, with those left at "auto" taken from the recipe."""
        raise NotImplementedError

    def _context(self) -> int:
        """Count the steps that precede each window and each prediction, and are not scored."""
        raise NotImplementedError

    def fit(self, X: SoundsLike, y: TrialsLike, groups: ArrayLike | None = None) -> Self:
        """Train from fresh weights.

        Parameters
        ----------
        X : array of shape (n, n_features, n_times), or a list of inputs of any lengths
            Silence should be 0, as it is from our encoders.
        y : Epochs, or array of shape (n, [[n_repeats,] n_channels,] n_times), or a list of entries
            A trace that is NaN throughout was not recorded. Responses may end a step before their
            inputs, or two from 100 steps on. Of Epochs, the good data channels are used.
        groups : array of shape (n,) or None, default=None
            Rows of one group stay on one side of `train_split`.

        Returns
        -------
        self
        """
        return self._fit(X, y, groups, resume=self.warm_start and self.initialized_)

    def partial_fit(self, X: SoundsLike, y: TrialsLike, groups: ArrayLike | None = None) -> Self:
        """Train on from the fitted weights. The first call fixes the scales.

        Parameters
        ----------
        X, y, groups
            As in `fit`.
        """
        return self._fit(X, y, groups, resume=self.initialized_)

    def activations(self, X: SoundsLike) -> Any:
        """Record the hidden units: shape (n, n_layers, n_units, n_times), or a list of n.

        Parameters
        ----------
        X : array of shape (n, n_features, n_times), or a list of inputs of any lengths
            Such as an encoder's cochleagrams.
        """
        return stack_if_even(self._run(self.module_, self._check_input(X), hidden=True))

    @property
    def predict_proba(self) -> Any:
        """Not available, although skorch gives every net one."""
        raise AttributeError("A regressor has no predict_proba.")

    # Training

    def _fit(self, X: SoundsLike, y: TrialsLike, groups: ArrayLike | None, resume: bool) -> Self:
        recipe = self.resolve_recipe()
        features = self._check_input(X) if resume else check_features(X)
        responses = self._matched(check_responses(y)) if resume else check_responses(y)
        features = pair(features, responses)
        inputs = cut_to_responses(features, responses)
        groups = None if groups is None else responses.align(groups, "groups")
        train, valid = split_for_validation(
            self.train_split, np.ones((len(inputs), 1), dtype=bool), groups, self.random_state
        )
        train = np.arange(len(inputs))[train]

        def part(rows: Indices) -> tuple[list[NDArray[Any]], Responses]:
            return [inputs[row] for row in rows], responses.take(rows)

        with self._kept_on_error(resume):
            if not resume:
                self._forget()
                self._fit_layout(features, responses)
                self._fit_scales(*part(train), recipe)
                self.context_ = self._context()
                self.initialize()
            if self.loss_ == "poisson" and any((one < 0).any() for one in responses.repeats):
                raise ValueError('y has negative values, which need loss="mse".')
            training = self._dataset(*part(train), recipe, recipe.average_repeats)
            held_out = None if valid is None else self._dataset(*part(valid), recipe, False)
            n_steps = recipe.n_steps(training.steps_per_epoch(recipe.batch_size))
            epochs = training.epochs(n_steps, recipe.batch_size, self.rng_)
            self.noise_ = TrainingNoise(self.rng_, recipe.input_noise, recipe.dropout)
            try:
                with workers():  # holds BLAS to one thread, or its threads would fight torch's
                    self._train(training, epochs, n_steps, held_out)
            finally:
                del self.noise_
        return self

    def _fit_scales(
        self, inputs: list[NDArray[Any]], responses: Responses, recipe: ResponseRecipe
    ) -> None:
        # The strongest input step gets a length of 2: near that of the paper's cochleagrams.
        distinct = [inputs[first] for first in find_distinct(inputs)[0]]
        strongest = max(np.einsum("ft,ft->t", x, x, dtype=np.float64).max() for x in distinct)
        if strongest == 0:
            raise ValueError("X is all zeros, so there is no sound to respond to.")
        self.input_mean_: Any = 0.0
        self.input_gain_: Any = float(2 / np.sqrt(strongest))
        if recipe.standardize:
            self.input_mean_, sd = Responses([x[None] for x in distinct], True).mean_and_sd()
            # A band that the training sounds hardly reach must not be blown up.
            self.input_gain_ = 1 / np.maximum(sd, sd.max() / 4 or np.sqrt(strongest))
        self.target_mean_, self.target_sd_ = responses.mean_and_sd()
        self.loss_ = recipe.loss or ("poisson" if responses.are_rates() else "mse")

    def _target_scale(self) -> tuple[Any, Floats]:
        """Return the offset and the unit of the network's outputs."""
        if self.loss_ == "poisson":
            return 0.0, self.target_mean_
        return self.target_mean_, self.target_sd_

    def _dataset(
        self, inputs: list[Any], responses: Responses, recipe: ResponseRecipe, average: bool
    ) -> WholeTrials | Windows:
        offset, unit = self._target_scale()

        def scale(values: NDArray[Any]) -> Singles:
            return ((values - offset) / np.where(unit, unit, 1)).astype(np.float32)

        if recipe.window_steps is None and responses.is_array and not self.context_:
            return WholeTrials(inputs, responses, scale, average)
        width = recipe.window_steps or max(x.shape[1] for x in inputs)
        return Windows(inputs, responses, scale, width, self.context_)

    def _validate_epoch(self, dataset_valid: WholeTrials | Windows) -> None:
        batches = dataset_valid.in_order(self.resolve_recipe().batch_size)
        self.run_single_epoch(batches, False, "valid", self.validation_step)

    def _scaled(self, features: Tensor) -> Tensor:
        mean, gain = map(features.new_tensor, (self.input_mean_, self.input_gain_))
        return (features - mean) * gain

    def infer(self, x: Inputs, **kwargs: Any) -> Any:
        """Return a batch's scaled outputs, and the activations under its distinct inputs."""
        features = x.distinct.to(next(self.module_.parameters()))
        if not self.module_.training:
            outputs, activations = self.module_(self._scaled(features))
        else:
            # Each member of an ensemble hears its own noise.
            features = features.expand(*self.module_.member_shape, *features.shape)
            features = self.noise_.add(self._scaled(self.noise_.vary_gains(features)).mT).mT
            outputs, activations = self.module_(features, self.noise_.drop)
        outputs = outputs[..., self.context_ - features.shape[-1] :]
        if x.weights is None:
            outputs = outputs.index_select(-3, x.rows.to(outputs.device))
        return outputs, activations

    def get_loss(self, y_pred: Any, y_true: Tensor, X: Any = None, training: bool = False) -> Any:
        """Return the mean squared error or Poisson loss, over the targets that were recorded."""
        outputs = y_pred[0]
        targets = y_true.to(outputs.device)
        if self.loss_ == "mse" and X.weights is None:
            return self.criterion_(outputs, targets)
        if self.loss_ == "poisson":
            rates = self._link(outputs)
            losses = rates - targets * torch.log(rates + 1e-6)
        else:
            losses = (outputs - targets).square()
        return (losses if X.weights is None else losses * X.weights.to(outputs.device)).mean()

    def _link(self, outputs: Tensor) -> Tensor:
        """Make rates positive, so that an output of 0 is the mean rate."""
        return functional.softplus(outputs, math.log(2)) if self.loss_ == "poisson" else outputs

    def _build_criterion(self, **params: Any) -> torch.nn.Module:
        return torch.nn.MSELoss(**params)

    # Prediction

    def _respond(self, inputs: list[NDArray[Any]], module: Any = None) -> list[Floats]:
        offset, unit = self._target_scale()
        return [y * unit + offset for y in self._run(module or self.module_, inputs, hidden=False)]

    def _hidden(self, x: Singles) -> NDArray[Any]:
        return self._run(self.module_, [x], hidden=True)[0]

    def _run(self, module: Any, inputs: list[NDArray[Any]], hidden: bool) -> list[Singles]:
        """Run each distinct input once."""
        # Inputs that differ in their middle step need no further reading.
        firsts, places = find_distinct([x[:, x.shape[1] // 2] for x in inputs])
        if len(firsts) < len(inputs):
            firsts, places = find_distinct(inputs)
        results = self._run_each(module, [inputs[first] for first in firsts], hidden)
        for row, values in zip(firsts, results, strict=True):
            if not np.isfinite(values).all():
                raise ValueError(
                    f"The network's activity overflows on X[{row}]. That input is far louder or "
                    "longer than the training inputs."
                )
        return [results[place] for place in places]

    def _run_each(self, module: Any, inputs: list[NDArray[Any]], hidden: bool) -> list[Singles]:
        """Return (n_layers, n_units, n_times) if `hidden`, else (n_channels, n_times), for each."""
        raise NotImplementedError

    # Files

    def _scales_state(self) -> dict[str, Any]:
        return self._layout_state() | {
            "input_mean": self.input_mean_,
            "input_gain": self.input_gain_,
            "target_mean": self.target_mean_,
            "target_sd": self.target_sd_,
            "loss": self.loss_,
            "context": self.context_,
        }

    def _restore_scales(self, state: dict[str, Any]) -> None:
        self._restore_layout(state, state["module"]["n_features"], state["module"]["n_channels"])
        # The first files had one gain, the MSE and no context, and so do not name them.
        self.input_mean_, self.input_gain_ = state.get("input_mean", 0.0), state["input_gain"]
        self.loss_ = check_choice("loss", state.get("loss", "mse"), ("mse", "poisson"))
        self.context_ = check_count("context", state.get("context", 0), 0, maximum=10**6)
        self.target_mean_, self.target_sd_ = np.array([state["target_mean"], state["target_sd"]])
        self._seed()
