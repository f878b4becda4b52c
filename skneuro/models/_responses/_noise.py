"""The noise that keeps a network from learning its few training sounds by heart."""

import numpy as np
import torch
from torch import Tensor

_SLACK = 2**16  # values beyond a tensor's own size, and so the number of different draws


class TrainingNoise:
    """Input noise and dropout, from the network's own generator.

    Drawing a number for every activation would cost more than the network. So each draw is a slice,
    at a random place, of one long table.
    """

    def __init__(self, rng: np.random.Generator, input_noise: float, dropout: float) -> None:
        self.rng, self.input_noise, self.dropout = rng, input_noise, dropout
        self.tables: dict[bool, Tensor] = {}

    def vary_gains(self, features: Tensor) -> Tensor:
        """Change the level of each input of shape (n_features, n_times), and of each feature."""
        if not self.input_noise:
            return features
        overall = self.rng.standard_normal((*features.shape[:-2], 1, 1))
        by_feature = self.rng.standard_normal((*features.shape[:-1], 1))
        return features * features.new_tensor(np.exp(self.input_noise * (overall + by_feature) / 5))

    def add(self, features: Tensor) -> Tensor:
        """Add Gaussian noise to scaled inputs."""
        if not self.input_noise:
            return features
        return torch.add(features, self._slice(features, is_mask=False), alpha=self.input_noise)

    def drop(self, hidden: Tensor) -> Tensor:
        """Silence units at random, and scale the others up."""
        return hidden * self._slice(hidden, is_mask=True) if self.dropout else hidden

    def _slice(self, like: Tensor, is_mask: bool) -> Tensor:
        size = like.numel()
        if len(self.tables.get(is_mask, ())) < size + _SLACK:
            if is_mask:
                values = (self.rng.random(size + _SLACK) >= self.dropout) / (1 - self.dropout)
            else:
                values = self.rng.standard_normal(size + _SLACK)
            self.tables[is_mask] = like.new_tensor(values)
        start = int(self.rng.integers(_SLACK))
        return self.tables[is_mask][start : start + size].view(like.shape)
