"""Causal dilated convolutions from features to responses, as an ensemble that runs in one pass."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from skneuro._types import RandomState


class MemberLinear(nn.Module):
    """A linear layer with its own weights for each member: (n_members, ..., n_in) to n_out."""

    unit_axis = -1  # by which a gain-matched twin knows it for a weighted sum

    def __init__(self, n_members: int, n_in: int, n_out: int, rng: np.random.Generator) -> None:
        super().__init__()
        values = rng.uniform(-1, 1, (n_members, n_in, n_out)) / np.sqrt(n_in)
        self.weight = nn.Parameter(torch.tensor(values, dtype=torch.float32))
        self.bias = nn.Parameter(torch.zeros(n_members, 1, n_out))

    def forward(self, x: Tensor) -> Tensor:
        return torch.baddbmm(self.bias, x.flatten(1, -2), self.weight).unflatten(1, x.shape[1:-1])


class CausalConvNet(nn.Module):
    """A convolution, residual ones after it, and a read-out from the first and the last.

    Nothing is padded, so the output is ``receptive_field - 1`` steps shorter than the input.
    """

    def __init__(
        self,
        n_features: int,
        n_channels: int,
        architecture: Sequence[tuple[int, int]],
        n_units: int,
        n_members: int,
        random_state: RandomState = None,
    ) -> None:
        super().__init__()
        rng = np.random.default_rng(random_state)
        self.n_features, self.n_channels, self.n_units = n_features, n_channels, n_units
        self.architecture, self.n_members, self.member_shape = architecture, n_members, (n_members,)
        self.layers = nn.ModuleList(
            MemberLinear(n_members, kernel * (n_units if index else n_features), n_units, rng)
            for index, (kernel, _) in enumerate(architecture)
        )
        self.read_out = MemberLinear(n_members, 2 * n_units, n_channels, rng)
        # A lesion: for a layer's index, each unit's fixed value, or NaN for a unit that is free.
        self.held: dict[int, NDArray[np.float32]] = {}

    def forward(
        self, features: Tensor, drop: Callable[[Tensor], Tensor] = lambda hidden: hidden
    ) -> tuple[Tensor, list[Tensor]]:
        """Run ([n_members,] n, n_features, n_times). All results have the members' axis first."""
        hidden = features.mT.expand(self.n_members, *features.mT.shape[-3:])
        states: list[Tensor] = []
        for layer, (kernel, dilation) in zip(self.layers, self.architecture, strict=True):
            n_times = hidden.shape[2] - (kernel - 1) * dilation
            taps = [hidden.narrow(2, tap * dilation, n_times) for tap in range(kernel)]
            change = drop(functional.gelu(layer(torch.cat(taps, dim=3))))
            hidden = taps[-1] + change if states else change
            if len(states) in self.held:
                values = hidden.new_tensor(self.held[len(states)]).view(self.n_members, 1, 1, -1)
                hidden = torch.where(values.isnan(), hidden, values)
            states.append(hidden)
        states = [state[:, :, -n_times:] for state in states]
        outputs = self.read_out(torch.cat([states[0], hidden], dim=3))
        return outputs.mT, [state.mT for state in states]


def count_values(
    n_features: int,
    n_channels: int,
    architecture: Sequence[tuple[int, int]],
    n_units: int,
    n_members: int,
) -> int:
    """Count the values in a `CausalConvNet`'s ``state_dict``, without building it."""
    first, *others = (kernel for kernel, _ in architecture)
    hidden = n_units * (first * n_features + sum(others) * n_units + len(architecture))
    return n_members * (hidden + n_channels * (2 * n_units + 1))
