"""Which weightings of the layers are tried, and how their predictions become one."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skneuro._types import Floats

_CONCENTRATIONS = (0.1, 1.0)  # of the random mixtures: some lean on few layers, and some on many


def list_mixtures(
    layers: Sequence[int], n_layers: int, n_random: int, combine: str, seed: int
) -> Floats:
    """List weights that sum to 1 over `layers`: (n_mixtures, n_layers).

    First comes each layer alone. With ``combine="average"``, all equally and at random follow.
    """
    weights = [*np.eye(len(layers))]
    if combine == "average" and len(layers) > 1:
        rng = np.random.default_rng(seed)
        weights.append(np.full(len(layers), 1 / len(layers)))
        for index in range(n_random):
            weights.append(rng.dirichlet(np.full(len(layers), _CONCENTRATIONS[index % 2])))
    mixtures = np.zeros((len(weights), n_layers))
    mixtures[:, layers] = weights
    return mixtures


class Average:
    """A running mean of arrays of shape (n, n_targets), each weighted by exp(its target's merit).

    A likelihood trusts its model too much, so merits are divided by a `temperature`. With
    ``combine="best"``, only the highest merit counts.
    """

    def __init__(self, combine: str, temperature: float) -> None:
        self.temperature = temperature if combine == "average" else 1e-9
        self.best: Any = -np.inf
        self.weight: Any = 0.0
        self.mean: Any = 0.0

    def add(self, merit: Floats, values: NDArray[Any]) -> None:
        """Take in one fit's values."""
        best = np.maximum(self.best, merit)  # weights are relative to it, so that none overflows
        own = np.exp((merit - best) / self.temperature)
        self.weight = self.weight * np.exp((self.best - best) / self.temperature) + own
        change = values - self.mean
        change *= own / self.weight
        change += self.mean
        self.best, self.mean = best, change
