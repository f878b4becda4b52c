"""An RNN from sound features to evoked responses."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from skneuro._device import resolve_device
from skneuro._types import Device, RandomState, Singles, SoundsLike, Splitter
from skneuro._validation import check_choice, check_count, check_memory, check_number
from skneuro.models._electrodes import Electrodes
from skneuro.models._responses._network import ResponseNet, ResponseRecipe
from skneuro.models._responses._recurrent._module import CELLS, RecurrentNet, count_values
from skneuro.models._responses._recurrent._recipes import RECURRENT_RECIPES
from skneuro.models._responses._recurrent._stream import RecurrentStream
from skneuro.models._skorch._training import fill_recipe


class RecurrentRegressor(ResponseNet):
    """Predict an evoked response, step by step, from a cochleagram.

    The defaults build the network of O'Reilly et al. (2022). Trials with equal inputs share one
    pass per batch, with the same gradients. Inputs and targets are scaled, so any units fit equally
    well. Parameters left at "auto" take the value of `recipe`, shown below as (fast, paper,
    regularized).

    Parameters
    ----------
    n_layers : int, default=4
        The number of hidden layers.
    n_units : int, default=64
        Per hidden layer.
    cell : {"rnn", "gru", "lstm"}, default="rnn"
        "rnn" is a simple cell with ReLU, and on the CPU by far the quickest.
    recipe : {"fast", "paper", "regularized"}, default="fast"
        The first two fit a few evoked responses closely. "regularized" is for predicting the
        responses to new sounds; it also standardises each feature, and has no output feedback.
    max_steps : int, None or "auto", default="auto"
        Batches per call of `fit` or `partial_fit` (2000, None, 1000).
    max_epochs : int, None or "auto", default="auto"
        Passes over the trials (None, 500, None), or 25 batches of windows. Setting only one of the
        two lifts the other's limit.
    batch_size : int, default=32
        Trials, or windows, per step.
    average_repeats : bool or "auto", default="auto"
        Train each trial toward the mean response of all trials with its input (True, False, True).
        The loss has the same minimum, but its gradient is free of their noise. Windows, repeats
        along an axis and responses of different lengths are always averaged.
    window_steps : int, None or "auto", default="auto"
        Train on random windows of this many steps (None, None, 128), so that long recordings take
        no more memory than short ones. Half as many steps before each let the state settle.
    loss : {"auto", "mse", "poisson"}, default="auto"
        ("mse", "mse", by the data as in `DilatedConvRegressor`).
    input_noise, dropout : float or "auto", default="auto"
        As in `DilatedConvRegressor`; (0, 0, 0.3) and (0, 0, 0.2).
    optimizer : torch optimiser class or "auto", default="auto"
        Adam, with betas of (0.9, 0.99); for "regularized", AdamW with a decay of 0.3.
    lr : float or "auto", default="auto"
        Learning rate, or its peak under a schedule (1.5e-3, 1e-3, 1e-2).
    lr_schedule : {"one_cycle", None, "auto"}, default="auto"
        ("one_cycle", None, "one_cycle"). A skorch ``LRScheduler`` callback replaces it.
    max_grad_norm : float, None or "auto", default="auto"
        Clip the gradient to this norm (1, None, 1).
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
        window_steps: int | str | None = "auto",
        loss: str = "auto",
        input_noise: float | str = "auto",
        dropout: float | str = "auto",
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
        self.window_steps = window_steps
        self.loss = loss
        self.input_noise = input_noise
        self.dropout = dropout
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

    def predict(self, X: SoundsLike, silence: ArrayLike | None = None) -> Any:
        """Predict responses, in the unit and the layout of the training targets.

        Parameters
        ----------
        X : array of shape (n, n_features, n_times), or a list of inputs of any lengths
            Such as an encoder's cochleagrams.
        silence : boolean array of shape (n_layers, n_units), or None, default=None
            Hidden units to cut off from the rest of the network.

        Returns
        -------
        responses : array of shape (n, [n_channels,] n_times)
            A list if the lengths differ.
        """
        inputs, module = self._check_input(X), self.module_
        if silence is not None:
            shape = (len(module.layers), module.n_units)
            if np.shape(silence) != shape or np.asarray(silence).dtype != bool:
                raise ValueError(
                    f"silence must be a mask of shape {shape}; got {np.shape(silence)}."
                )
            module = module.silenced(np.asarray(silence))
        return self._as_given(self._respond(inputs, module))

    def electrodes(self, device: Device = "auto") -> Electrodes:
        """Wire up a copy for probes. They record the hidden layers, unless asked for "output".

        Parameters
        ----------
        device : str, default="auto"
            Where the copy is to run.
        """
        electrodes = super().electrodes(device)
        electrodes.default_layers = range(1, len(electrodes.widths))
        return electrodes

    def get_loss(self, y_pred: Any, y_true: Tensor, X: Any = None, training: bool = False) -> Any:
        """Return the loss, plus the penalty on activity while training."""
        loss = super().get_loss(y_pred, y_true, X)
        if not (training and self.activity_l1):
            return loss
        each = torch.stack([layer.abs().mean(dim=(1, 2)) for layer in y_pred[1]]).mean(0)
        return loss + self.activity_l1 * each.index_select(0, X.rows.to(each.device)).mean()

    def resolve_recipe(self) -> ResponseRecipe:
        """Return the training settings, with those left at "auto" taken from the recipe."""
        check_number("activity_l1", self.activity_l1, 0)
        params = self.__dict__ | {"standardize": "auto"}
        if (self.max_steps, self.max_epochs).count("auto") == 1:
            params["max_steps" if self.max_steps == "auto" else "max_epochs"] = None
        return fill_recipe(RECURRENT_RECIPES, params)

    def _adam_params(self) -> dict[str, Any]:
        decays = self.recipe == "regularized" and self.optimizer == "auto"
        return {"betas": (0.9, 0.99)} | ({"weight_decay": 0.3} if decays else {})

    def _context(self) -> int:
        return (self.resolve_recipe().window_steps or 0) // 2

    def _hidden_widths(self) -> list[int]:
        return [self.module_.n_units] * len(self.module_.layers)

    def _run_each(self, module: Any, inputs: list[NDArray[Any]], hidden: bool) -> list[Singles]:
        scales = self.input_mean_, self.input_gain_
        stream = RecurrentStream(module, resolve_device(self.device), *scales, self.context_)
        results = stream.run(inputs, hidden)
        if self.loss_ == "poisson" and not hidden:
            results = [self._link(torch.from_numpy(values)).numpy() for values in results]
        return results

    def _call_parts(self, module: torch.nn.Module, x: Singles) -> None:
        hidden = self._scaled(torch.tensor(x)).T
        for layer in module.get_submodule("layers").children():  # the compiled cells call no hooks
            hidden = layer(hidden)[0]

    def _build_module(self) -> RecurrentNet:
        if not hasattr(self, "input_gain_"):
            raise ValueError("The network's shape and scales come from the data: call fit(X, y).")
        shape = (
            self.n_features_in_,
            self.n_channels_,
            check_count("n_layers", self.n_layers, maximum=1000),
            check_count("n_units", self.n_units),
            check_choice("cell", self.cell, CELLS),
        )
        feedback = self.recipe != "regularized"
        # Each weight has its gradient and Adam's two moments, at 4 bytes each.
        check_memory(16 * count_values(*shape, feedback), "This network", "Give it fewer units.")
        return RecurrentNet(*shape, self.warmup_steps, self.rng_, feedback)

    def _fitted_state(self) -> dict[str, Any]:
        """Describe everything that was fitted except the weights, in JSON's types."""
        names = ("n_features", "n_channels", "n_units", "cell", "warmup_steps", "feedback")
        module = {name: getattr(self.module_, name) for name in names}
        return self._scales_state() | {"module": module | {"n_layers": len(self.module_.layers)}}

    @staticmethod
    def _count_values(state: dict[str, Any]) -> int:
        """Count the weights of the network that `_fitted_state` describes."""
        module, names = state["module"], ("n_features", "n_channels", "n_layers", "n_units")
        sizes = {name: check_count(name, module[name]) for name in names}
        return count_values(**sizes, cell=module["cell"], feedback=module.get("feedback", True))

    def _restore(self, state: dict[str, Any]) -> None:
        """Become the network that `_fitted_state` describes, with fresh weights."""
        self._restore_scales(state)
        self._adopt(RecurrentNet(**state["module"], random_state=self.rng_))
