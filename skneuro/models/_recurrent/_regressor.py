"""An RNN from sound features to evoked responses."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import Tags
from skorch import NeuralNetRegressor
from torch import Tensor

from skneuro._types import Device, RandomState, SoundsLike, Splitter, TrialsLike
from skneuro._validation import Trials, check_choice, check_count, check_memory, check_number
from skneuro.models._electrodes import Electrodes
from skneuro.models._recurrent._electrodes import RecurrentElectrodes
from skneuro.models._recurrent._inference import ResponsePredictionMixin
from skneuro.models._recurrent._module import CELLS, RecurrentNet, count_values
from skneuro.models._recurrent._recipes import RECURRENT_RECIPES, RecurrentRecipe
from skneuro.models._recurrent._sequences import Inputs, Sequences, check_features, check_responses
from skneuro.models._skorch._inner_split import split_for_validation
from skneuro.models._skorch._training import BaseNet, fill_recipe


class RecurrentRegressor(ResponsePredictionMixin, BaseNet, NeuralNetRegressor):
    """Predict an evoked response, step by step, from a cochleagram.

    The defaults build the network of O'Reilly et al. (2022). Trials with equal inputs share one
    pass per batch, with the same gradients. Inputs get one fixed gain and each channel of the
    targets is standardised, so any units fit equally well. Parameters left at "auto" take the value
    of `recipe`, shown below as (fast, paper).

    Parameters
    ----------
    n_layers : int, default=4
        The number of hidden layers.
    n_units : int, default=64
        Per hidden layer.
    cell : {"rnn", "gru", "lstm"}, default="rnn"
        "rnn" is a simple cell with ReLU, and on the CPU by far the quickest.
    recipe : {"fast", "paper"}, default="fast"
        The named set of values for the parameters that are left at "auto".
    max_steps : int, None or "auto", default="auto"
        Batches per call of `fit` or `partial_fit` (2000, None).
    max_epochs : int, None or "auto", default="auto"
        Passes over the trials (None, 500). Setting only one of the two lifts the other's limit.
    batch_size : int, default=32
        Trials per step.
    average_repeats : bool or "auto", default="auto"
        Train each trial toward the mean response of all trials with its input (True, False). The
        loss has the same minimum, but its gradient is free of their noise.
    optimizer : torch optimiser class or "auto", default="auto"
        Adam, with betas of (0.9, 0.99).
    lr : float or "auto", default="auto"
        Learning rate, or its peak under a schedule (1.5e-3, 1e-3).
    lr_schedule : {"one_cycle", None, "auto"}, default="auto"
        ("one_cycle", None). A skorch ``LRScheduler`` callback replaces it.
    max_grad_norm : float, None or "auto", default="auto"
        Clip the gradient to this norm (1, None).
    activity_l1 : float, default=0.0
        Adds this times the hidden units' mean absolute activation to the standardised MSE.
    warmup_steps : int, default=0
        Steps of silence before each input, in training and prediction. They let the start-up
        transient from the zero state die away.
    train_split : float, splitter or None, default=None
        The share of trials to hold out, in whole groups, for ``valid_loss`` in `history` and for
        skorch's ``EarlyStopping``; or a splitter, whose first split is used.
    callbacks, warm_start, random_state, device, verbose
        As in `DilatedConvClassifier`.
    **prefixed
        skorch's ``optimizer__*``, ``criterion__*`` (of ``MSELoss``) and ``callbacks__*``.

    Attributes
    ----------
    module_ : RecurrentNet
        The torch module with the fitted weights.
    info_ : mne.Info or None
        The channels, from targets that were Epochs.
    times_ : array of shape (n_times,) or None
        With `info_`, from targets that were Epochs.
    n_steps_ : int
        Steps behind the fitted weights.
    history : skorch History
        Losses are in standardised units.

    References
    ----------
    - O'Reilly, Angsuwatanakul and Wehrman (2022). Eur J Neurosci.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).random((8, 5, 40))  # trials, features, times
    >>> net = RecurrentRegressor(n_layers=1, n_units=8, max_steps=5, random_state=0)
    >>> net.fit(X, X.sum(axis=1)).predict(X).shape
    (8, 40)
    """

    __metadata_request__fit: ClassVar = {"groups": True}
    __metadata_request__partial_fit: ClassVar = {"groups": True}

    def __init__(
        self,
        n_layers: int = 4,
        n_units: int = 64,
        cell: str = "rnn",
        *,
        recipe: str = "fast",
        max_steps: int | str | None = "auto",
        max_epochs: int | str | None = "auto",
        batch_size: int = 32,
        average_repeats: bool | str = "auto",
        optimizer: Any = "auto",
        lr: float | str = "auto",
        lr_schedule: str | None = "auto",
        max_grad_norm: float | str | None = "auto",
        activity_l1: float = 0.0,
        warmup_steps: int = 0,
        train_split: float | Splitter | None = None,
        callbacks: Sequence[Any] | None = None,
        warm_start: bool = False,
        random_state: RandomState = None,
        device: Device = "auto",
        verbose: int = 0,
        **prefixed: Any,
    ) -> None:
        self.n_layers = n_layers
        self.n_units = n_units
        self.cell = cell
        self.recipe = recipe
        self.max_steps = max_steps
        self.max_epochs = max_epochs
        self.batch_size = batch_size
        self.average_repeats = average_repeats
        self.optimizer = optimizer
        self.lr = lr
        self.lr_schedule = lr_schedule
        self.max_grad_norm = max_grad_norm
        self.activity_l1 = activity_l1
        self.warmup_steps = warmup_steps
        self.train_split = train_split
        self.callbacks = callbacks
        self.warm_start = warm_start
        self.random_state = random_state
        self.device = device
        self.verbose = verbose
        self._store_prefixed(prefixed)

    def fit(self, X: SoundsLike, y: TrialsLike, groups: ArrayLike | None = None) -> Self:
        """Train from fresh weights.

        Parameters
        ----------
        X : array of shape (n_trials, n_features, n_times)
            Silence should be 0, as it is from our encoders.
        y : Epochs, or array of shape (n_trials, n_times) or (n_trials, n_channels, n_times)
            Of Epochs, the good data channels are used.
        groups : array of shape (n_trials,) or None, default=None
            Trials of one group stay on one side of `train_split`.

        Returns
        -------
        self
        """
        return self._fit(X, y, groups, resume=self.warm_start and self.initialized_)

    def partial_fit(self, X: SoundsLike, y: TrialsLike, groups: ArrayLike | None = None) -> Self:
        """Train on from the fitted weights. The first call fixes the scales; see `fit`.

        Parameters
        ----------
        X : array of shape (n, n_features, n_times)
            The inputs, such as an encoder's cochleagrams.
        y : Epochs, or array of shape (n, [n_channels,] n_times)
            The responses.
        groups : array of shape (n,) or None, default=None
            Rows of one group stay on one side of the model's inner split.
        """
        return self._fit(X, y, groups, resume=self.initialized_)

    def electrodes(self, device: Device = "auto") -> Electrodes:
        """Wire up a copy of the fitted network for probes.

        Parameters
        ----------
        device : str, default="auto"
            Where the copy is to run.
        """
        self.check_is_fitted()
        return RecurrentElectrodes(self, device)

    def _fit(self, X: SoundsLike, y: TrialsLike, groups: ArrayLike | None, resume: bool) -> Self:
        recipe, batch_size = self.resolve_recipe(), check_count("batch_size", self.batch_size)
        check_number("activity_l1", self.activity_l1, 0)
        responses, X, n_dimensions = check_responses(
            y, self._check_input(X) if resume else check_features(X)
        )
        groups = None if groups is None else responses.align(groups, "groups")
        train, valid = split_for_validation(
            self.train_split, np.ones((len(X), 1), dtype=bool), groups, self.random_state
        )
        data = self._matched(responses) if resume else responses.data
        with self._kept_on_error(resume):
            if not resume:
                self._forget()
                self._fit_scales(X[train], data[train], responses, n_dimensions)
                self.initialize()

            def dataset(rows: Any) -> Sequences:
                targets = (data[rows] - self.target_mean_) / np.where(
                    self.target_sd_, self.target_sd_, 1
                )
                return Sequences(X[rows], self._as_given(data[rows]), self.input_gain_, targets)

            training = dataset(train)
            if recipe.average_repeats:
                training.average_repeats()
            n_steps = recipe.n_steps(-(-len(training) // batch_size))
            epochs = training.epochs(n_steps, batch_size, self.rng_)
            self._train(training, epochs, n_steps, None if valid is None else dataset(valid))
        return self

    def _fit_scales(
        self, X: NDArray[Any], data: NDArray[Any], responses: Trials, n_dimensions: int
    ) -> None:
        # The strongest input step gets a length of 2: near that of the paper's cochleagrams.
        strongest = np.sqrt(np.einsum("nft,nft->nt", X, X, dtype=np.float64).max())
        if strongest == 0:
            raise ValueError("X is all zeros, so there is no sound to respond to.")
        self.input_gain_, self.n_features_in_ = float(2 / strongest), X.shape[1]
        self.target_mean_ = data.mean(axis=(0, 2), dtype=np.float64)[:, None]
        self.target_sd_ = data.std(axis=(0, 2), dtype=np.float64)[:, None]
        self.has_channel_axis_, self.info_ = n_dimensions == 3, responses.info
        self.times_ = None if responses.info is None else responses.times

    def _validate_epoch(self, dataset_valid: Sequences) -> None:
        batches = dataset_valid.batches(np.arange(len(dataset_valid)), self.batch_size)
        self.run_single_epoch(batches, False, "valid", self.validation_step)

    def infer(self, x: Inputs, **kwargs: Any) -> Any:
        """Return a batch's standardised predictions, and the penalty on its activity."""
        outputs, activations = super().infer(x.distinct, **kwargs)
        rows, penalty = x.rows.to(outputs.device), None
        if self.activity_l1:
            each = torch.stack([layer.abs().mean(dim=(1, 2)) for layer in activations]).mean(0)
            penalty = self.activity_l1 * each.index_select(0, rows).mean()
        return outputs.index_select(0, rows), penalty

    def get_loss(
        self, y_pred: Any, y_true: Tensor, X: SoundsLike | None = None, training: bool = False
    ) -> Any:
        """Return the MSE, plus the penalty while training."""
        outputs, penalty = y_pred
        loss = self.criterion_(outputs, y_true.to(outputs.device))
        return loss + penalty if training and self.activity_l1 else loss

    @property
    def predict_proba(self) -> Any:
        """Not available, although skorch gives every net one."""
        raise AttributeError("A regressor has no predict_proba.")

    def resolve_recipe(self) -> RecurrentRecipe:
        """Return the training settings, with those left at "auto" taken from the recipe."""
        params = dict(self.__dict__)
        if (self.max_steps, self.max_epochs).count("auto") == 1:
            params["max_steps" if self.max_steps == "auto" else "max_epochs"] = None
        return fill_recipe(RECURRENT_RECIPES, params)

    def _adam_params(self) -> dict[str, Any]:
        return {"betas": (0.9, 0.99)}

    def _build_module(self) -> RecurrentNet:
        if not hasattr(self, "input_gain_"):
            raise ValueError("The network's shape and scales come from the data: call fit(X, y).")
        shape = (
            self.n_features_in_,
            len(self.target_sd_),
            check_count("n_layers", self.n_layers, maximum=1000),
            check_count("n_units", self.n_units),
            check_choice("cell", self.cell, CELLS),
        )
        # Each weight has its gradient and Adam's two moments, at 4 bytes each.
        check_memory(16 * count_values(*shape), "This network", "Give it fewer units.")
        return RecurrentNet(*shape, self.warmup_steps, self.rng_)

    def _build_criterion(self, **params: Any) -> torch.nn.Module:
        return torch.nn.MSELoss(**params)

    def _fitted_state(self) -> dict[str, Any]:
        """Describe everything that was fitted except the weights, in JSON's types."""
        names = ("n_features", "n_channels", "n_units", "cell", "warmup_steps")
        return {
            "module": {name: getattr(self.module_, name) for name in names}
            | {"n_layers": len(self.module_.layers)},
            "input_gain": self.input_gain_,
            "target_mean": self.target_mean_,
            "target_sd": self.target_sd_,
            "has_channel_axis": self.has_channel_axis_,
            "info": None if self.info_ is None else self.info_.to_json_dict(),
            "times": self.times_,
        }

    @staticmethod
    def _count_values(state: dict[str, Any]) -> int:
        """Count the weights of the network that `_fitted_state` describes."""
        module, names = state["module"], ("n_features", "n_channels", "n_layers", "n_units")
        sizes = {name: check_count(name, module[name]) for name in names}
        return count_values(**sizes, cell=module["cell"])

    def _restore(self, state: dict[str, Any]) -> None:
        """Become the network that `_fitted_state` describes, with fresh weights."""
        self.input_gain_, self.n_features_in_ = state["input_gain"], state["module"]["n_features"]
        self.target_mean_, self.target_sd_ = np.array([state["target_mean"], state["target_sd"]])
        self.has_channel_axis_, self.info_, self.times_ = state["has_channel_axis"], None, None
        if state["info"] is not None:
            import mne

            self.info_, self.times_ = (
                mne.Info.from_json_dict(state["info"]),
                np.array(state["times"]),
            )
        self._seed()
        self._adopt(RecurrentNet(**state["module"], random_state=self.rng_))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        tags.target_tags.single_output, tags.target_tags.multi_output = False, True
        tags.regressor_tags.poor_score = True
        return tags
