"""A training pass of a `DilatedConvNet` on the CPU, at only the positions that its frames need."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.autograd.function import once_differentiable

from skneuro._device import cpu_workers
from skneuro._types import Singles
from skneuro.models._dilated._architectures import Architecture, receptive_field_of
from skneuro.models._dilated._cpu._layer import (
    CpuLayer,
    Tiling,
    outputs_per_tile,
    scratch,
    tile,
)
from skneuro.models._tiles import aligned, padded_width

_TASK_VALUES = 2**22  # activations in a task's windows, so that they stay in the cache
_TRANSFORM_COST = 1.3  # of a Toom-Cook product with its transforms, in plain products


class _Step(NamedTuple):
    """One layer's work. Its outputs are packed in `n_rows` rows, window after window."""

    tiling: Tiling
    n_rows: int


class TopLayer(torch.autograd.Function):
    """Every `frame_step`-th frame of the last layer, shape (n_windows, n_frames, n_units).

    Each thread takes a few windows through all layers. `parameters` alternate weight and bias.
    """

    @staticmethod
    def forward(
        ctx: Any, windows: Tensor, architecture: Architecture, frame_step: int, *parameters: Tensor
    ) -> Tensor:
        """Compute the frames, and keep every layer's activations."""
        arrays, sounds = [p.detach().numpy() for p in parameters], windows.detach().numpy()
        n_units, layout = len(arrays[0]), (architecture, sounds.shape[1], frame_step)
        width, alone = padded_width(n_units), _plan(*layout, 1)
        tile_sizes = [step.tiling.targets.shape[1] for step in alone]
        widths = [1] + [width] * (len(alone) - 1)
        layers = list(map(CpuLayer, arrays[::2], arrays[1::2], widths, tile_sizes))

        def run(some: Singles) -> list[Singles]:
            steps = _plan(*layout, len(some))
            *ends, total = np.cumsum([step.n_rows + 1 for step in steps])
            # One block, large enough for numpy to ask the system for huge pages.
            hidden = [some.reshape(-1, 1), *np.split(aligned(total, width), ends)]
            for i, layer in enumerate(layers):
                for group in layer.groups(steps[i].tiling):
                    layer.forward(hidden[i], hidden[i + 1], group)
                hidden[i + 1][-1] = 0  # the spare row stands in for inputs that were skipped
            return hidden

        with cpu_workers() as threads:
            n_values = len(sounds) * width * sum(step.n_rows for step in alone)
            n_tasks = -(-n_values // (_TASK_VALUES * threads.n_threads)) * threads.n_threads
            tasks = np.array_split(sounds, min(n_tasks, len(sounds)))
            results = list(threads.map(run, tasks))
        ctx.layers, ctx.plans = layers, [_plan(*layout, len(some)) for some in tasks]
        ctx.save_for_backward(*(torch.from_numpy(part) for hidden in results for part in hidden))
        top = np.concatenate([hidden[-1][:-1, :n_units] for hidden in results])
        return torch.from_numpy(top.reshape(len(sounds), -1, n_units))

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        """Return the gradients of the parameters."""
        rows = gradient.flatten(0, 1).numpy()
        shares = np.split(rows, np.cumsum([steps[-1].n_rows for steps in ctx.plans[:-1]]))
        saved, n_each = [part.numpy() for part in ctx.saved_tensors], len(ctx.layers) + 1

        def run(task: int) -> list[Singles]:
            steps, hidden = ctx.plans[task], saved[task * n_each : (task + 1) * n_each]
            found: list[Singles] = []
            of_outputs = np.zeros_like(hidden[-1])
            of_outputs[:-1, : rows.shape[1]] = shares[task]
            for i, layer in reversed(list(enumerate(ctx.layers))):
                of_inputs = scratch(f"gradient {i % 2}", *hidden[i].shape)
                of_inputs.fill(0)
                found[:0] = layer.backward(
                    hidden[i], hidden[i + 1], steps[i].tiling, of_outputs, of_inputs
                )
                of_inputs[-1], of_outputs = 0, of_inputs
            return found

        with cpu_workers() as threads:
            results = threads.map(run, range(len(ctx.plans)))
            totals = next(results)
            for result in results:
                for total, part in zip(totals, result, strict=True):
                    total += part
            pairs = [
                layer.untransform(*totals[2 * i : 2 * i + 2]) for i, layer in enumerate(ctx.layers)
            ]
        return None, None, None, *(torch.from_numpy(part) for pair in pairs for part in pair)


@lru_cache(8)
def _plan(architecture: Architecture, n_times: int, frame_step: int, n_windows: int) -> list[_Step]:
    """Work down from the frames: a layer's needed outputs decide those of the layer below."""
    outputs: Any = np.arange(0, n_times - receptive_field_of(architecture) + 1, frame_step)
    steps: list[_Step] = []
    for index, (kernel, dilation) in reversed(list(enumerate(architecture))):
        direct = tile(outputs, kernel, dilation, 1)
        tiled = tile(outputs, kernel, dilation, outputs_per_tile(kernel, is_first=index == 0))
        pays = _TRANSFORM_COST * tiled.sources.size < direct.sources.size
        sources, targets = tiled if pays else direct
        inputs = np.unique(direct.sources) if index else np.arange(n_times)
        tiling = Tiling(_pack(sources, inputs, n_windows), _pack(targets, outputs, n_windows))
        steps.insert(0, _Step(tiling, n_windows * len(outputs)))
        outputs = inputs
    return steps


def _pack(positions: NDArray[Any], kept: NDArray[Any], n_windows: int) -> NDArray[np.int32]:
    """Turn one window's positions into every window's rows. Those not `kept` get the spare row."""
    rows = np.searchsorted(kept, positions) + len(kept) * np.arange(n_windows)[:, None, None]
    rows = np.where(np.isin(positions, kept), rows, n_windows * len(kept))
    return rows.reshape(-1, positions.shape[1]).astype(np.int32)
