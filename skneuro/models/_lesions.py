"""Hold some of a network's hidden units at fixed values."""

from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from skneuro.models._dilated._module import DilatedConvNet
from skneuro.models._responses._convolutional._module import CausalConvNet
from skneuro.models._responses._recurrent._module import RecurrentNet

_SHUT, _OPEN = -30.0, 30.0  # inputs at which a gate is 0 and 1 in float32


@torch.no_grad()
def hold_units(module: nn.Module, layer: int, units: ArrayLike, values: ArrayLike) -> None:
    """Change a network in place, so that some units no longer vary. `probes.lesion` calls it.

    Parameters
    ----------
    module : torch.nn.Module
        The ``module_`` of one of our networks.
    layer : int
        A hidden layer, from 1.
    units : array of shape (n_held,)
        The units' indices within that layer.
    values : array of shape (n_held,)
        Their activations from now on.

    Examples
    --------
    >>> import torch
    >>> from skneuro.models import DilatedConvNet
    >>> module = DilatedConvNet([(4, 1)], n_units=3, n_classes=2)
    >>> hold_units(module, 1, [2], [0.5])
    >>> module.layers[0](torch.rand(1, 5))[2].tolist()
    [0.5, 0.5]
    """
    if not isinstance(module, DilatedConvNet | RecurrentNet | CausalConvNet):
        raise TypeError(f"The units of a {type(module).__name__} cannot be held.")
    if not 1 <= layer <= len(module.layers):
        raise ValueError(f"Only the hidden layers, 1 to {len(module.layers)}, can be lesioned.")
    part: Any = module.layers[layer - 1]
    units = np.asarray(units)
    if isinstance(module, CausalConvNet):  # no weight can cut a residual connection
        free = np.full(module.n_members * module.n_units, np.nan, np.float32)
        module.held.setdefault(layer - 1, free)[units] = values
        return
    held = next(module.parameters()).new_tensor(np.asarray(values))
    if isinstance(module, DilatedConvNet):
        part.weight[units] = 0
        part.bias[units] = torch.where(held > 0, held, held.log1p().clamp(min=_SHUT))  # ELU undone
        return
    for gate, bias in enumerate(_gate_biases(module.cell, held)):
        rows = gate * module.n_units + units
        part.weight_ih_l0[rows], part.weight_hh_l0[rows], part.bias_ih_l0[rows] = 0, 0, bias


def _gate_biases(cell: str, held: Tensor) -> list[Tensor | float]:
    """Return the inputs, in torch's order of gates, under which a cell gives `held`."""
    if cell == "rnn":
        return [held]
    if cell == "gru":  # with the update gate shut, h = tanh(candidate)
        return [0.0, _SHUT, held.atanh().clamp(_SHUT, _OPEN)]
    candidate = held.atanh().atanh()  # with only the forget gate shut, h = tanh(tanh(candidate))
    if not candidate.isfinite().all():
        raise ValueError("An LSTM unit that rests beyond +-0.76 cannot be held there.")
    return [_OPEN, _SHUT, candidate, _OPEN]
