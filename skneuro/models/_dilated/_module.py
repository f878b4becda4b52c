"""The dilated convolutional network, in plain torch."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from skneuro._types import RandomState
from skneuro._validation import check_count
from skneuro.models._dilated._architectures import Architecture, receptive_field_of
from skneuro.models._dilated._cpu import TopLayer

_MAX_RECEPTIVE_FIELD = 10_000_000  # samples


class DilatedConvNet(nn.Module):
    """Unpadded dilated convolutions, each followed by ELU, then a 1 x 1 read-out.

    Parameters
    ----------
    architecture : sequence of (kernel, dilation)
        The layers, from first to last.
    n_units, n_classes : int
        The width of each layer, and of the read-out.
    gain : float, default=1.0
        A fixed factor on the input.
    random_state : int, Generator or None, default=None
        Draws the He-normal weights. Biases start at 0.

    Examples
    --------
    >>> import torch
    >>> module = DilatedConvNet([(4, 1), (3, 8)], n_units=8, n_classes=2)
    >>> module.receptive_field, module(torch.zeros(1, 100)).shape
    (20, torch.Size([1, 2, 81]))
    """

    gain: Tensor

    def __init__(
        self,
        architecture: Architecture,
        n_units: int,
        n_classes: int,
        gain: float = 1.0,
        random_state: RandomState = None,
    ) -> None:
        super().__init__()
        n_samples = receptive_field_of(architecture)
        check_count("The receptive field, in samples,", n_samples, maximum=_MAX_RECEPTIVE_FIELD)
        rng = np.random.default_rng(random_state)
        self.architecture = tuple((kernel, dilation) for kernel, dilation in architecture)
        self.n_units = n_units
        self.register_buffer("gain", torch.tensor(gain, dtype=torch.float32))
        self.layers: Any = nn.ModuleList(
            _he_normal_conv(n_units if index else 1, n_units, kernel, dilation, rng)
            for index, (kernel, dilation) in enumerate(architecture)
        )
        self.readout = _he_normal_conv(n_units, n_classes, 1, 1, rng)

    @property
    def receptive_field(self) -> int:
        """The number of samples behind one output frame."""
        return receptive_field_of(self.architecture)

    def forward(self, sounds: Tensor, frame_step: int | None = None) -> Tensor:
        """Compute logits.

        Parameters
        ----------
        sounds : tensor of shape (n_sounds, n_times) or (n_sounds, 1, n_times)
            A batch of waveforms, each at least a receptive field long.
        frame_step : int or None, default=None
            Return only every `frame_step`-th frame, and skip the positions that none of those
            depends on. In float32 on a CPU this runs compiled kernels, which give first
            derivatives only.

        Returns
        -------
        logits : tensor of shape (n_sounds, n_classes, n_frames)
            Frame ``i`` sees `receptive_field` samples from ``i * (frame_step or 1)`` on.
        """
        hidden = sounds.reshape(len(sounds), 1, -1) * self.gain
        if frame_step is None:
            for layer in self.layers:
                hidden = functional.elu(layer(hidden))
            return self.readout(hidden)
        if hidden.shape[2] < self.receptive_field:
            raise ValueError(
                f"A frame needs {self.receptive_field} samples; the sounds have {hidden.shape[2]}."
            )
        parameters = [p for layer in self.layers for p in (layer.weight, layer.bias)]
        kinds = {(tensor.device.type, tensor.dtype) for tensor in (hidden, *parameters)}
        if kinds != {("cpu", torch.float32)} or hidden.requires_grad:
            return self.readout(self._strided_top_layer(hidden, frame_step))
        top = TopLayer.apply(hidden[:, 0], self.architecture, frame_step, *parameters)
        return functional.linear(top, self.readout.weight[:, :, 0], self.readout.bias).mT

    def _strided_top_layer(self, hidden: Tensor, frame_step: int) -> Tensor:
        """Skip positions in plain torch, which runs on any device."""
        # Outputs s apart, through taps d apart, read only every gcd(s, d)-th input.
        spacings = [frame_step]
        for _, dilation in self.architecture[:0:-1]:
            spacings.insert(0, math.gcd(spacings[0], dilation))
        hidden = hidden[:, :, None]
        for layer, below, spacing in zip(self.layers, [1, *spacings[:-1]], spacings, strict=True):
            # As a channels-last image, which oneDNN runs up to 4x faster than Conv1d's layout.
            hidden = functional.conv2d(
                hidden,
                layer.weight[:, :, None].to(memory_format=torch.channels_last),
                layer.bias,
                stride=(1, spacing // below),
                dilation=(1, layer.dilation[0] // below),
            )
            hidden = functional.elu_(hidden.contiguous(memory_format=torch.channels_last))
        return hidden[:, :, 0]


def count_values(architecture: Architecture, n_units: int, n_classes: int) -> int:
    """Count the values in a `DilatedConvNet`'s ``state_dict``, without building it."""
    first_kernel, *kernels = (kernel for kernel, _ in architecture)
    weights = n_units * (first_kernel + n_units * sum(kernels) + n_classes)
    biases = n_units * len(architecture) + n_classes
    return weights + biases + 1  # and the gain


def _he_normal_conv(
    n_in: int, n_out: int, kernel: int, dilation: int, rng: np.random.Generator
) -> nn.Conv1d:
    # On the meta device, torch's own initialisation draws nothing from the global generator.
    conv = nn.Conv1d(n_in, n_out, kernel, dilation=dilation, device="meta")
    weight = rng.normal(scale=math.sqrt(2 / (n_in * kernel)), size=(n_out, n_in, kernel))
    conv.weight = nn.Parameter(torch.tensor(weight, dtype=torch.float32))
    conv.bias = nn.Parameter(torch.zeros(n_out, dtype=torch.float32))
    return conv
