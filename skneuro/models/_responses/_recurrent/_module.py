"""The hierarchical RNN of O'Reilly et al. (2022), in torch."""

import copy
from collections.abc import Callable
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from skneuro._types import Floats, Mask, RandomState
from skneuro._validation import check_count
from skneuro.models._responses._recurrent._gru_scan import GruScan
from skneuro.models._responses._recurrent._scan import Scan

CELLS = {"rnn": nn.RNN, "gru": nn.GRU, "lstm": nn.LSTM}
N_GATES = {"rnn": 1, "gru": 3, "lstm": 4}
# torch's own LSTM is compiled already.
_CPU_SCANS: dict[str, Any] = {"rnn": lambda *args: Scan.apply(*args, True), "gru": GruScan.apply}


class RecurrentNet(nn.Module):
    """Recurrent hidden layers, then one linear recurrent unit per output channel.

    Input weights are Glorot-uniform, recurrent ones orthogonal, and each layer has one bias.

    Parameters
    ----------
    n_features, n_channels, n_layers, n_units : int
        The numbers of inputs, outputs, hidden layers, and units in each of those.
    cell : {"rnn", "gru", "lstm"}, default="rnn"
        "rnn" is a simple cell with ReLU.
    warmup_steps : int, default=0
        Steps of silence that precede every input, and are cut from every output.
    random_state : int, Generator or None, default=None
        Draws the initial weights.
    feedback : bool, default=True
        Whether the outputs feed back on each other. Otherwise they are a plain linear read-out.

    Examples
    --------
    >>> import torch
    >>> module = RecurrentNet(n_features=5, n_channels=2, n_layers=3, n_units=8)
    >>> outputs, activations = module(torch.zeros(1, 5, 40))
    >>> outputs.shape, len(activations)
    (torch.Size([1, 2, 40]), 3)
    """

    def __init__(
        self,
        n_features: int,
        n_channels: int,
        n_layers: int,
        n_units: int,
        cell: str = "rnn",
        warmup_steps: int = 0,
        random_state: RandomState = None,
        feedback: bool = True,
    ) -> None:
        super().__init__()
        rng = np.random.default_rng(random_state)
        self.n_features, self.n_channels, self.n_units = n_features, n_channels, n_units
        self.cell, self.feedback, self.member_shape = cell, feedback, ()
        self.warmup_steps = check_count("warmup_steps", warmup_steps, 0, maximum=100_000)
        self.layers: Any = nn.ModuleList(
            _hidden_layer(cell, n_units if index else n_features, n_units, rng)
            for index in range(n_layers)
        )
        self.output_weight = _parameter(_glorot(n_channels, n_units, rng))
        self.output_bias = _parameter(np.zeros(n_channels))
        if feedback:
            self.output_feedback = _parameter(_orthogonal(n_channels, rng))

    def forward(
        self, features: Tensor, drop: Callable[[Tensor], Tensor] = lambda hidden: hidden
    ) -> tuple[Tensor, list[Tensor]]:
        """Run a batch of shape (n, n_features, n_times).

        Parameters
        ----------
        features : tensor of shape (n, n_features, n_times)
            The inputs.
        drop : callable, optional
            Applies dropout to what a hidden layer passes on.

        Returns
        -------
        outputs : tensor of shape (n, n_channels, n_times)
        activations : list of n_layers tensors of shape (n, n_units, n_times)
        """
        hidden, states = features.permute(2, 0, 1), []
        if self.warmup_steps:
            hidden = functional.pad(hidden, (0, 0, 0, 0, self.warmup_steps, 0))
        for layer in self.layers:
            if self.cell in _CPU_SCANS and hidden.is_cpu:
                drive = functional.linear(hidden, layer.weight_ih_l0, layer.bias_ih_l0)
                hidden = _CPU_SCANS[self.cell](drive, layer.weight_hh_l0)
            else:
                hidden = layer(hidden)[0]
            states.append(hidden)
            hidden = drop(hidden)
        drive = functional.linear(hidden, self.output_weight, self.output_bias)
        if self.feedback:  # torch has no linear cell, and so few units are quickest on the CPU
            drive = Scan.apply(drive.cpu(), self.output_feedback.cpu(), False).to(drive.device)
        states.append(drive)
        *activations, outputs = (state[self.warmup_steps :].permute(1, 2, 0) for state in states)
        return outputs, activations

    def silenced(self, units: Mask) -> Self:
        """Return a copy in which the marked units, shape (n_layers, n_units), reach nothing.

        Parameters
        ----------
        units : boolean array of shape (n_layers, n_units)
            The units to cut off.
        """
        twin = copy.deepcopy(self)
        readers = [*(layer.weight_ih_l0 for layer in twin.layers[1:]), twin.output_weight]
        for layer, reader, marked in zip(twin.layers, readers, torch.tensor(units), strict=True):
            layer.weight_hh_l0.data[:, marked] = 0
            reader.data[:, marked] = 0
        return twin


def count_values(
    n_features: int, n_channels: int, n_layers: int, n_units: int, cell: str, feedback: bool = True
) -> int:
    """Count the values in a `RecurrentNet`'s ``state_dict``, without building it."""
    n_inputs = n_features + (n_layers - 1) * n_units
    hidden = N_GATES[cell] * n_units * (n_inputs + n_layers * (n_units + 2))  # torch has 2 biases
    return hidden + n_channels * (n_units + 1 + feedback * n_channels)


def _hidden_layer(cell: str, n_in: int, n_units: int, rng: np.random.Generator) -> nn.Module:
    # On the meta device, torch's own initialisation draws nothing from the global generator.
    options = {"nonlinearity": "relu"} if cell == "rnn" else {}
    layer: Any = CELLS[cell](n_in, n_units, device="meta", **options)
    n_gates = len(layer.bias_ih_l0) // n_units
    bias = np.zeros((n_gates, n_units))
    if cell == "lstm":
        bias[1] = 1  # the forget gate starts open
    layer.weight_ih_l0 = _parameter(_glorot(n_gates * n_units, n_in, rng))
    layer.weight_hh_l0 = _parameter(np.vstack([_orthogonal(n_units, rng) for _ in range(n_gates)]))
    layer.bias_ih_l0 = _parameter(bias.ravel())
    layer.bias_hh_l0 = _parameter(0 * bias.ravel()).requires_grad_(False)
    return layer


def _glorot(n_out: int, n_in: int, rng: np.random.Generator) -> Floats:
    return np.sqrt(6 / (n_in + n_out)) * rng.uniform(-1, 1, (n_out, n_in))


def _orthogonal(n: int, rng: np.random.Generator) -> Floats:
    q, r = np.linalg.qr(rng.standard_normal((n, n)))
    return q * np.sign(r.diagonal())


def _parameter(values: Floats) -> nn.Parameter:
    return nn.Parameter(torch.tensor(values, dtype=torch.float32))
