"""The recurrence of a simple RNN layer, compiled. Everything else in a layer is one product."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.autograd.function import once_differentiable

from skneuro._kernels import kernel

# Beyond these, BLAS wins: the weights leave the cache, or many sequences share their loading.
_MAX_SPARSE_UNITS, _MAX_SPARSE_SEQUENCES = 128, 15


class Scan(torch.autograd.Function):
    """``h[t] = f(drive[t] + h[t - 1] @ weight.T)`` from a zero state, on the CPU.

    `drive` has shape (n_times, n_sequences, n_units), and ``f`` is ReLU or the identity.
    """

    @staticmethod
    def forward(ctx: Any, drive: Tensor, weight: Tensor, rectify: bool) -> Tensor:
        """Return the states."""
        states = drive.detach().clone(memory_format=torch.contiguous_format)
        values, transposed = states.numpy(), np.ascontiguousarray(weight.detach().numpy().T)
        _scan(values, values, transposed, rectify, False)
        ctx.save_for_backward(states, weight)
        ctx.rectify = rectify
        return states

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        """Propagate the states' gradient back through time."""
        states, weight = ctx.saved_tensors
        deltas = gradient.clone(memory_format=torch.contiguous_format)
        _scan(deltas.numpy(), states.numpy(), weight.contiguous().numpy(), ctx.rectify, True)
        return deltas, deltas[1:].flatten(0, 1).T @ states[:-1].flatten(0, 1), None


@kernel(fastmath={"contract"})
def _scan(
    values: NDArray[Any], gates: NDArray[Any], weight: NDArray[Any], rectify: bool, reverse: bool
) -> None:
    """Add the previous step times `weight` to each step, then zero it where its gate is shut.

    Forward, the values gate themselves; backward, the states gate the gradients.
    """
    n_times, n_sequences, n = values.shape
    dense = n > _MAX_SPARSE_UNITS or n_sequences > _MAX_SPARSE_SEQUENCES
    feedback = np.zeros((n_sequences, n), values.dtype)
    sizes, active = np.zeros(n + 4, values.dtype), np.zeros(n + 4, np.uintp)
    for step in range(n_times):
        t = np.uintp(n_times - 1 - step if reverse else step)
        now, gate, fed = values[t].reshape(-1), gates[t].reshape(-1), feedback.reshape(-1)
        if rectify and reverse:
            for i in range(len(now)):
                now[i] = 0 if gate[i] <= 0 else now[i] + fed[i]
        else:  # `gates` is not read: it is `values`, and that overlap would stop SIMD
            for i in range(len(now)):
                total = now[i] + fed[i]
                now[i] = 0 if rectify and total <= 0 else total
        if dense:
            np.dot(values[t], weight, feedback)
            continue
        fed[:] = 0
        for s in range(n_sequences):
            # ReLU silences most units, so only the rows of the others are added, four at a time.
            n_active = np.uintp(0)
            for i in range(n):
                sizes[n_active], active[n_active] = values[t, s, i], i
                n_active += np.uintp(values[t, s, i] != 0)
            sizes[n_active : n_active + np.uintp(4)] = 0
            for k in range(0, np.intp(n_active), 4):
                a, b, c, d = active[k], active[k + 1], active[k + 2], active[k + 3]
                p, q, r, u = sizes[k], sizes[k + 1], sizes[k + 2], sizes[k + 3]
                for i in range(n):
                    feedback[s, i] += (
                        p * weight[a, i] + q * weight[b, i] + r * weight[c, i] + u * weight[d, i]
                    )
