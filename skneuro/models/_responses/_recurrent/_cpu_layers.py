"""Recurrent layers for prediction on the CPU. They compute what torch's own cells do.

Six sequences go through a stretch of time together, so that their states stay in the cache. Arrays
have shape (n_sequences, n_times, n_units), and each gate's units are padded to whole tiles.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numba import njit, types
from torch import Tensor

from skneuro._kernels import kernel
from skneuro._types import Singles
from skneuro.models._responses._recurrent._module import N_GATES
from skneuro.models._tiles import (
    LANES,
    PRODUCT_ROWS,
    aligned,
    as_panels,
    if_below,
    load,
    multiply,
    padded_width,
    sigmoid,
    store,
    tanh,
)

_ONE_ROW = (0,)


class CpuRecurrence:
    """A snapshot of one layer, with weights laid out as in `torch.nn.RNN`, `GRU` and `LSTM`.

    Parameters
    ----------
    cell : {"linear", "rnn", "gru", "lstm"}
        "rnn" has ReLU, and "linear" is the same without it.
    input_weight : tensor of shape (n_gates * n_units, n_inputs)
    feedback_weight : tensor of shape (n_gates * n_units, n_units)
        With no columns, there is no feedback.
    bias : tensor of shape (n_gates * n_units,)
    """

    def __init__(
        self, cell: str, input_weight: Tensor, feedback_weight: Tensor, bias: Tensor
    ) -> None:
        n_gates = N_GATES.get(cell, 1)
        self.run, self.n_units = _compiled(cell), len(bias) // n_gates
        self.width = padded_width(self.n_units)

        def by_gate(weight: Tensor) -> Singles:
            gates = weight.detach().cpu().numpy().T.reshape(weight.shape[1], n_gates, self.n_units)
            padded = np.zeros((*gates.shape[:2], self.width), np.float32)
            padded[..., : self.n_units] = gates
            return padded.reshape(len(gates), n_gates * self.width)

        self.panels = as_panels(by_gate(input_weight)), as_panels(by_gate(feedback_weight))
        self.bias = by_gate(bias[:, None])

    def __call__(self, inputs: Singles, state: Singles | None) -> tuple[Singles, Singles]:
        """Return the outputs, and the state for the next stretch. None is the state at rest."""
        if state is None:  # the outputs, and an LSTM's memory
            state = aligned(2, len(inputs), self.width)
            state[:] = 0
        outputs = aligned(*inputs.shape[:2], self.width)
        n_columns = self.panels[0].shape[0] * self.panels[0].shape[2]
        drive = aligned(PRODUCT_ROWS, inputs.shape[1], n_columns)
        fed = aligned(PRODUCT_ROWS, n_columns)
        self.run(inputs, *self.panels, self.bias, state, outputs, drive, fed)
        return outputs[..., : self.n_units], state


@cache
def _compiled(cell: str) -> Callable[..., None]:
    """Compile a layer with only its own cell's arithmetic."""
    is_gru, is_lstm, rectifies = cell == "gru", cell == "lstm", cell == "rnn"

    def run(
        inputs: Singles,
        input_panels: Singles,
        feedback_panels: Singles,
        bias: Singles,
        state: Singles,
        outputs: Singles,
        drives: Singles,
        fed: Singles,
    ) -> None:
        n_sequences, n_times, width = outputs.shape
        hidden, memory = state[0], state[1]
        drive = drives.reshape(-1, drives.shape[2])
        for first in range(0, n_sequences, PRODUCT_ROWS):
            n_rows = min(PRODUCT_ROWS, n_sequences - first)
            for s in range(n_rows):
                multiply(inputs[first + s], input_panels, drives[s])
            for t in range(n_times):
                multiply(hidden[first : first + n_rows], feedback_panels, fed)
                for s in range(n_rows):
                    own, now = (first + s,), s * n_times + t
                    for i in range(0, width, LANES):
                        total = _driven(drive, now, bias, i) + load(fed, (s,), i)
                        if is_gru:  # the gates are reset, update and candidate
                            j, k = i + width, i + 2 * width
                            update = sigmoid(_driven(drive, now, bias, j) + load(fed, (s,), j))
                            gated = sigmoid(total) * load(fed, (s,), k)
                            candidate = tanh(_driven(drive, now, bias, k) + gated)
                            total = candidate + update * (load(hidden, own, i) - candidate)
                        elif is_lstm:  # input, forget, candidate and output
                            j, k, m = i + width, i + 2 * width, i + 3 * width
                            forget = sigmoid(_driven(drive, now, bias, j) + load(fed, (s,), j))
                            candidate = tanh(_driven(drive, now, bias, k) + load(fed, (s,), k))
                            output = sigmoid(_driven(drive, now, bias, m) + load(fed, (s,), m))
                            kept = forget * load(memory, own, i) + sigmoid(total) * candidate
                            store(memory, own, i, kept)
                            total = output * tanh(kept)
                        elif rectifies:
                            total = if_below(total, 0, 0, total)
                        store(hidden, own, i, total)
                        store(outputs[first + s], (t,), i, total)

    run.__qualname__ = f"run_{cell}"  # a cache file each, as for the convolutions
    # One signature, with inputs of any strides: numba would compile again for each layout.
    any_strides = types.Array(types.float32, 3, "A", readonly=True)
    others = (types.Array(types.float32, n_axes, "C") for n_axes in (3, 3, 2, 3, 3, 3, 2))
    compiled = kernel()(run)
    compiled.compile((any_strides, *others))
    compiled.disable_compile()
    return compiled


@njit(inline="always")
def _driven(drive: Singles, row: int, bias: Singles, column: int) -> Any:
    return load(drive, (row,), column) + load(bias, _ONE_ROW, column)
