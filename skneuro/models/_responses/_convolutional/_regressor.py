"""A causal convolutional network from sound features to neural responses."""

import copy
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from skneuro._device import full_precision, map_on, resolve_device, serial_torch
from skneuro._types import Device, Indices, RandomState, Singles, Splitter
from skneuro._validation import check_count, check_memory, check_positive, rows_by_place
from skneuro.models._responses._convolutional._module import CausalConvNet, count_values
from skneuro.models._responses._network import ResponseNet, ResponseRecipe

_STRETCH = 4096  # steps that are predicted at a time
_BATCH_VALUES = 2**19  # in one layer's activations
_MEMORY = {"poisson": 0.25, "mse": 0.55}  # s; evoked potentials outlast spikes
_DEFAULT_REACH = 50.0  # steps


class DilatedConvRegressor(ResponseNet):
    """Predict neural responses from the recent past of a cochleagram.

    It is causal, and the best of our models on new sounds. It trains on random windows, so a batch
    takes the same memory for sounds of any length. `make_response_model` puts it behind an encoder.

    Parameters
    ----------
    architecture : sequence of (kernel, dilation), or "auto", default="auto"
        One pair for each layer. An output depends on ``1 + sum((kernel - 1) * dilation)`` steps.
        "auto" is ``(6, 1), (3, 2), (3, 6), ...``, with as many layers as it takes to reach 0.25 s
        back for spikes and 0.55 s for signed signals; or with four, if `sfreq` is None.
    n_units : int, default=64
        Per layer and member.
    n_members : int, default=1
        Networks that train side by side, and whose predictions are averaged.
    sfreq : float or None, default=None
        The rate of the features and of the responses, in Hz.
    loss : {"auto", "poisson", "mse"}, default="auto"
        "auto" is "poisson" for spike counts and rates, and "mse" for signed signals such as EEG.
    max_steps : int, default=1000
        Batches per call of `fit` or `partial_fit`. An epoch of `history` is 25 of them.
    batch_size : int, default=16
        Windows per step.
    window_steps : int, default=100
        The time steps that are scored in each window.
    input_noise : float, default=0.3
        The SD of the noise that training adds to the standardised inputs. Their gain also varies,
        overall and by feature, with an SD of a fifth of this.
    dropout : float, default=0.1
        The share of hidden units that are silenced at each step of training.
    optimizer : torch optimiser class, default=torch.optim.AdamW
        With AdamW, ``optimizer__weight_decay`` is 0.5 unless you set it.
    lr : float, default=7e-3
        The learning rate, or its peak under a schedule.
    lr_schedule : {"one_cycle", None}, default="one_cycle"
        A skorch ``LRScheduler`` callback replaces it.
    max_grad_norm : float or None, default=1.0
        Clip the gradient to this norm.
    train_split, callbacks, warm_start, random_state, device, verbose
        As in `RecurrentRegressor`.
    **prefixed
        skorch's ``optimizer__*`` and ``callbacks__*``.

    Attributes
    ----------
    module_ : torch.nn.Module
        The fitted weights of all members.
    loss_ : {"poisson", "mse"}
        The loss that was used.
    info_, times_, n_steps_, history
        As in `RecurrentRegressor`.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> X = rng.random((4, 5, 300))  # sounds, features, times
    >>> counts = rng.poisson(X[:, None, :2], (4, 10, 2, 300))  # 10 repeats of 2 simulated neurons
    >>> net = DilatedConvRegressor(n_units=8, max_steps=5, random_state=0).fit(X, counts)
    >>> net.loss_, net.predict(X).shape
    ('poisson', (4, 2, 300))
    """

    def __init__(
        self,
        architecture: Sequence[tuple[int, int]] | str = "auto",
        n_units: int = 64,
        n_members: int = 1,
        *,
        sfreq: float | None = None,
        loss: str = "auto",
        max_steps: int = 1000,
        batch_size: int = 16,
        window_steps: int = 100,
        input_noise: float = 0.3,
        dropout: float = 0.1,
        optimizer: Any = torch.optim.AdamW,
        lr: float = 7e-3,
        lr_schedule: str | None = "one_cycle",
        max_grad_norm: float | None = 1.0,
        train_split: float | Splitter | None = None,
        callbacks: Sequence[Any] | None = None,
        warm_start: bool = False,
        random_state: RandomState = None,
        device: Device = "auto",
        verbose: int = 0,
        **prefixed: Any,
    ) -> None:
        self.architecture = architecture
        self.n_units = n_units
        self.n_members = n_members
        self.sfreq = sfreq
        self.loss = loss
        self.max_steps = max_steps
        self.batch_size = batch_size
        self.window_steps = window_steps
        self.input_noise = input_noise
        self.dropout = dropout
        self.optimizer = optimizer
        self.lr = lr
        self.lr_schedule = lr_schedule
        self.max_grad_norm = max_grad_norm
        self.train_split = train_split
        self.callbacks = callbacks
        self.warm_start = warm_start
        self.random_state = random_state
        self.device = device
        self.verbose = verbose
        self._store_prefixed(prefixed)

    def resolve_recipe(self) -> ResponseRecipe:
        """Return the training settings."""
        return ResponseRecipe(
            optimizer=self.optimizer,
            lr=self.lr,
            lr_schedule=self.lr_schedule,
            max_grad_norm=self.max_grad_norm,
            max_steps=self.max_steps,
            max_epochs=None,
            batch_size=self.batch_size,
            average_repeats=True,
            window_steps=check_count("window_steps", self.window_steps),
            loss=None if self.loss == "auto" else self.loss,
            standardize=True,
            input_noise=self.input_noise,
            dropout=self.dropout,
        )

    def _adam_params(self) -> dict[str, Any]:
        return {"weight_decay": 0.5} if self.optimizer is torch.optim.AdamW else {}

    def _layers(self) -> list[tuple[int, int]]:
        if not isinstance(self.architecture, str) or self.architecture != "auto":
            return _check_layers(self.architecture)
        reach = _DEFAULT_REACH
        if self.sfreq is not None:
            reach = _MEMORY[self.loss_] * check_positive("sfreq", self.sfreq)
        layers = [(6, 1), (3, 2)]
        while sum((kernel - 1) * dilation for kernel, dilation in layers) < reach:
            layers.append((3, 3 * layers[-1][1]))
        return layers

    def _context(self) -> int:
        context = sum((k - 1) * dilation for k, dilation in self._layers())
        return check_count("The receptive field", context, 0, maximum=100_000)

    def _memory(self) -> int:
        return self.context_ + 1

    def _hidden_widths(self) -> list[int]:
        return [self.module_.n_members * self.module_.n_units] * len(self.module_.layers)

    def _build_module(self) -> CausalConvNet:
        if not hasattr(self, "input_gain_"):
            raise ValueError("The network's shape and scales come from the data: call fit(X, y).")
        shape = _check_shape(
            self.n_features_in_, self.n_channels_, self._layers(), self.n_units, self.n_members
        )
        # Each weight has its gradient and Adam's two moments, at 4 bytes each.
        check_memory(16 * count_values(*shape), "This network", "Give it fewer units or members.")
        return CausalConvNet(*shape, self.rng_)

    def _run_each(self, module: Any, inputs: list[NDArray[Any]], hidden: bool) -> list[Singles]:
        """Run the inputs in batches of one length."""
        device = resolve_device(self.device)
        if next(module.parameters()).device != device:
            module = copy.deepcopy(module).to(device)

        def batches() -> Iterator[Indices]:
            lengths = [x.shape[1] for x in inputs]
            for same in rows_by_place(np.unique(lengths, return_inverse=True)[1]):
                step = max(1, _BATCH_VALUES // (lengths[same[0]] * self._hidden_widths()[0]))
                yield from np.split(same, range(step, len(same), step))

        def run(rows: Indices) -> Any:
            batch = torch.from_numpy(np.stack([inputs[row] for row in rows], dtype=np.float32))
            with torch.no_grad(), serial_torch(), full_precision(device):
                features = self._scaled(functional.pad(batch.to(device), (self.context_, 0)))
                values = self._forward(module, features, hidden)
                return zip(rows, values.cpu().numpy(), strict=True)

        results = {row: y for batch in map_on(device, run, batches()) for row, y in batch}
        return [results[row] for row in range(len(inputs))]

    def _forward(self, module: Any, features: Tensor, hidden: bool) -> Tensor:
        parts = []
        for start in range(0, features.shape[2] - self.context_, _STRETCH):
            outputs, layers = module(features[..., start : start + self.context_ + _STRETCH])
            if hidden:  # the members' units, side by side
                parts.append(torch.stack(layers).permute(2, 0, 1, 3, 4).flatten(2, 3))
            else:
                parts.append(self._link(outputs).mean(dim=0))
        return torch.cat(parts, dim=-1)

    def _call_parts(self, module: torch.nn.Module, x: Singles) -> None:
        module(self._scaled(torch.tensor(np.pad(x, [(0, 0), (self.context_, 0)]))[None]))

    def _fitted_state(self) -> dict[str, Any]:
        """Describe everything that was fitted except the weights, in JSON's types."""
        names = ("n_features", "n_channels", "architecture", "n_units", "n_members")
        module = {name: getattr(self.module_, name) for name in names}
        return self._scales_state() | {"module": module, "held": list(self.module_.held.items())}

    @staticmethod
    def _count_values(state: dict[str, Any]) -> int:
        """Count the weights of the network that `_fitted_state` describes."""
        return count_values(*_check_shape(**state["module"]))

    def _restore(self, state: dict[str, Any]) -> None:
        """Become the network that `_fitted_state` describes, with fresh weights."""
        self._restore_scales(state)
        self._adopt(CausalConvNet(*_check_shape(**state["module"]), self.rng_))
        self.module_.held = {index: np.float32(values) for index, values in state.get("held", [])}


def _check_layers(architecture: Any) -> list[tuple[int, int]]:
    if np.ndim(architecture) != 2 or np.shape(architecture)[1] != 2:
        raise ValueError(f"architecture must list (kernel, dilation) pairs; got {architecture!r}.")
    return [(check_count("kernel", k), check_count("dilation", d)) for k, d in architecture]


def _check_shape(
    n_features: int,
    n_channels: int,
    architecture: Sequence[tuple[int, int]],
    n_units: int,
    n_members: int,
) -> tuple[int, int, list[tuple[int, int]], int, int]:
    return (
        check_count("n_features", n_features),
        check_count("n_channels", n_channels),
        _check_layers(architecture),
        check_count("n_units", n_units),
        check_count("n_members", n_members, maximum=1000),
    )
