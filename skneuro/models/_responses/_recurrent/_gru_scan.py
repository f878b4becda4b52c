"""The recurrence of a GRU layer, compiled. On a CPU, torch runs it as many small operations."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.autograd.function import once_differentiable

from skneuro._kernels import kernel


class GruScan(torch.autograd.Function):
    """The states of `torch.nn.GRU` from a zero state, with no recurrent bias, on the CPU.

    `drive` has shape (n_times, n_sequences, 3 * n_units), for the reset gate ``r``, the update gate
    ``z`` and the candidate ``c``. With ``f = h[t - 1] @ weight.T`` split likewise,
    ``c = tanh(drive_c + r * f_c)`` and ``h[t] = c + z * (h[t - 1] - c)``.
    """

    @staticmethod
    def forward(ctx: Any, drive: Tensor, weight: Tensor) -> Tensor:
        """Return the states, shape (n_times, n_sequences, n_units)."""
        gates = drive.detach().clone(memory_format=torch.contiguous_format)
        feedback = torch.empty_like(gates)
        states = gates.new_zeros(len(gates) + 1, gates.shape[1], weight.shape[1])
        _forward(gates.numpy(), feedback.numpy(), states.numpy(), weight.detach().numpy().T.copy())
        ctx.save_for_backward(gates, feedback, states, weight)
        return states[1:].clone()

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        """Propagate the states' gradient back through time."""
        gates, _, states, _ = saved = ctx.saved_tensors
        of_drive, of_feedback = torch.empty_like(gates), torch.empty_like(gates)
        _backward(*(x.contiguous().numpy() for x in (*saved, gradient, of_drive, of_feedback)))
        return of_drive, of_feedback.flatten(0, 1).T @ states[:-1].flatten(0, 1)


@kernel(error_model="numpy")
def _forward(
    gates: NDArray[Any], feedback: NDArray[Any], states: NDArray[Any], weight: NDArray[Any]
) -> None:
    """Turn each drive into its gate."""
    n = len(weight)
    for t in range(len(gates)):
        np.dot(states[t], weight, feedback[t])
        for s in range(gates.shape[1]):
            gate, fed = gates[t, s], feedback[t, s]
            for i in range(2 * n):
                gate[i] = 1 / (1 + np.exp(-(gate[i] + fed[i])))
            for i in range(n):
                total = gate[2 * n + i] + gate[i] * fed[2 * n + i]
                gate[2 * n + i] = c = 2 / (1 + np.exp(-(total + total))) - 1  # libm's tanh is slow
                states[t + 1, s, i] = c + gate[n + i] * (states[t, s, i] - c)


@kernel()
def _backward(
    gates: NDArray[Any],
    feedback: NDArray[Any],
    states: NDArray[Any],
    weight: NDArray[Any],
    gradient: NDArray[Any],
    of_drive: NDArray[Any],
    of_feedback: NDArray[Any],
) -> None:
    n, later = states.shape[2], np.zeros_like(states[0])
    for t in range(len(gates) - 1, -1, -1):
        for s in range(gates.shape[1]):
            gate, drive, fed = gates[t, s], of_drive[t, s], of_feedback[t, s]
            for i in range(n):
                r, z, c = gate[i], gate[n + i], gate[2 * n + i]
                total = gradient[t, s, i] + later[s, i]
                drive[2 * n + i] = of_c = total * (1 - z) * (1 - c * c)
                drive[n + i] = fed[n + i] = total * (states[t, s, i] - c) * z * (1 - z)
                drive[i] = fed[i] = of_c * feedback[t, s, 2 * n + i] * r * (1 - r)
                fed[2 * n + i], later[s, i] = of_c * r, total * z
        later += np.dot(of_feedback[t], weight)
