"""Run a `RecurrentNet` over inputs of any number and length, in constant memory."""

import copy
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from skneuro._device import full_precision, map_on
from skneuro._types import Indices, Singles
from skneuro.models._responses._recurrent._cpu_layers import CpuRecurrence
from skneuro.models._responses._recurrent._module import RecurrentNet
from skneuro.models._tiles import PRODUCT_ROWS

_STRETCH_VALUES = 2**18  # in one layer's activations, so that they stay in the cache
_BATCH = 4 * PRODUCT_ROWS  # inputs in a task
_SIMILAR = 0.7  # the shortest input of a batch, as a share of the longest, for which all are run
_GPU_FACTOR = 32  # a GPU takes this many more of both

# Takes (n_inputs, n_times, n_in) and its last state, or None; gives its outputs and its new state.
Layer = Callable[[Any, Any], tuple[Any, Any]]


class RecurrentStream:
    """A snapshot of a network's weights. Each layer carries its state from stretch to stretch.

    Parameters
    ----------
    module : RecurrentNet
    device : torch.device
    mean, gain : float or array of shape (n_features, 1)
        The network hears ``(x - mean) * gain``.
    n_silent : int
        Steps of ``x = 0`` before each input. They follow the module's own warm-up.
    """

    def __init__(
        self, module: RecurrentNet, device: torch.device, mean: Any, gain: Any, n_silent: int
    ) -> None:
        self.device, self.mean, self.gain = device, np.float32(mean), np.float32(gain)
        self.n_silent, self.n_lead = n_silent, n_silent + module.warmup_steps
        self.n_units, self.n_channels = module.n_units, module.n_channels
        self.width = max(self.n_units, self.n_channels, 64)  # narrow layers are padded
        self.is_gpu = device.type != "cpu"
        factor = _GPU_FACTOR if self.is_gpu else 1
        self.batch_size, self.stretch_values = _BATCH * factor, _STRETCH_VALUES * factor
        self.layers: list[Layer] = [
            partial(_in_torch, copy.deepcopy(layer).to(device))
            if self.is_gpu
            else CpuRecurrence(
                module.cell, layer.weight_ih_l0, layer.weight_hh_l0, layer.bias_ih_l0
            )
            for layer in module.layers
        ]
        # torch has no linear cell, and so few units are quickest on the CPU.
        feedback = module.output_feedback if module.feedback else torch.zeros(self.n_channels, 0)
        self.read_out = CpuRecurrence("linear", module.output_weight, feedback, module.output_bias)

    def run(self, inputs: list[NDArray[Any]], hidden: bool) -> list[Singles]:
        """Return each input's outputs (n_channels, n_times), or (n_layers, n_units, n_times)."""
        results = {}
        run_batch = partial(self._run_batch, inputs, hidden)
        for batch in map_on(self.device, run_batch, self._batches(inputs)):
            results.update(batch)
        return [results[row] for row in range(len(inputs))]

    def _batches(self, inputs: list[NDArray[Any]]) -> Iterator[Indices]:
        """Group inputs of similar lengths. What follows an input cannot change its outputs."""
        lengths = np.array([x.shape[1] for x in inputs])
        order = np.argsort(-lengths, kind="stable")
        # A few long inputs go in small batches, so that each thread gets some.
        size = self.batch_size if len(order) > 4 * _BATCH or self.is_gpu else PRODUCT_ROWS
        while len(order):
            n_similar = np.sum(lengths[order[:size]] >= _SIMILAR * lengths[order[0]])
            yield order[:n_similar]
            order = order[n_similar:]

    def _run_batch(
        self, inputs: list[NDArray[Any]], hidden: bool, rows: Indices
    ) -> dict[int, Singles]:
        shape = (len(self.layers), self.n_units) if hidden else (self.n_channels,)
        results = {
            row: np.empty((*shape, inputs[row].shape[1]), np.float32) for row in rows.tolist()
        }
        longest = inputs[rows[0]].shape[1]
        n_steps = max(16, self.stretch_values // (len(rows) * self.width))
        states: list[Any] = [None] * (len(self.layers) + 1)
        with full_precision(self.device):
            for start in range(-self.n_lead, longest, n_steps):
                stop = min(start + n_steps, longest)
                values = self._heard([inputs[row] for row in rows], start, stop)
                layers = []
                for index, layer in enumerate(self.layers):
                    values, states[index] = layer(values, states[index])
                    layers.append(values)
                if hidden:
                    values = np.stack([_on_cpu(layer) for layer in layers], axis=2)
                else:
                    values, states[-1] = self.read_out(_on_cpu(values), states[-1])
                values = np.moveaxis(values[:, max(0, -start) :], 1, -1)
                steps = slice(max(0, start), max(0, stop))
                for result, part in zip(results.values(), values, strict=True):
                    target = result[..., steps]
                    target[:] = part[..., : target.shape[-1]]
        return results

    def _heard(self, inputs: list[NDArray[Any]], start: int, stop: int) -> Any:
        """Scale steps of the inputs, which begin at 0, into (n_inputs, n_times, n_features)."""
        features = np.zeros((len(inputs), len(inputs[0]), stop - start), np.float32)
        steps = slice(max(0, start), max(0, stop))
        for target, x in zip(features[..., max(0, -start) :], inputs, strict=True):
            part = x[:, steps]
            target[:, : part.shape[1]] = part
        after_warm_up = features[..., max(0, -self.n_silent - start) :]
        if self.mean.any():
            after_warm_up -= self.mean
        after_warm_up *= self.gain
        return torch.from_numpy(features).to(self.device).mT if self.is_gpu else features.mT


@torch.no_grad()
def _in_torch(layer: torch.nn.Module, inputs: Tensor, state: Any) -> tuple[Tensor, Any]:
    outputs, state = layer(inputs.transpose(0, 1), state)
    return outputs.transpose(0, 1), state


def _on_cpu(values: Any) -> Singles:
    return values if isinstance(values, np.ndarray) else values.cpu().numpy()
