"""Run a `DilatedConvNet` over a sound of any length, in constant memory."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from skneuro._device import cpu_workers, map_on
from skneuro._threads import Workers
from skneuro._types import Singles, Sound
from skneuro.models._dilated._cpu import StreamedLayer, padded_width
from skneuro.models._dilated._module import DilatedConvNet
from skneuro.models._electrodes import Block

_CHUNK_VALUES = 2**21  # in one layer's chunk


class _TorchLayer:
    """A layer in plain torch, for devices other than the CPU: one product per tap."""

    def __init__(self, weight: torch.Tensor, bias: torch.Tensor, dilation: int) -> None:
        self.taps, self.bias, self.dilation = weight.permute(2, 1, 0).contiguous(), bias, dilation

    def __call__(self, inputs: Any, elu: Any, rates: Any, threads: Workers) -> None:
        """As `StreamedLayer`."""
        elu, rates = elu[:-1], rates[:-1]
        lagged = inputs.unfold(0, len(elu), self.dilation).mT  # (kernel, n_times, n_in)
        if inputs.shape[1] == 1:  # all taps at once: a product over one channel is slow
            torch.addmm(self.bias, lagged[:, :, 0].T, self.taps[:, 0], out=elu)
        else:
            elu.copy_(self.bias)
            for rows, weights in zip(lagged, self.taps, strict=True):
                elu.addmm_(rows, weights)
        if len(rates):  # adding 1 to ELU would round the rate of a nearly silent unit to noise
            torch.add(elu.clamp(max=0).exp_(), elu.relu(), out=rates)
        torch.nn.functional.elu_(elu)


class DilatedStream:
    """A snapshot of a network's weights, laid out to run on time-major chunks.

    Each layer carries its last inputs over to the next chunk, so nothing is computed twice.
    `in_torch` keeps the CPU on the path that other devices take.
    """

    def __init__(
        self, module: DilatedConvNet, device: torch.device, in_torch: bool = False
    ) -> None:
        self.device = device if in_torch or device.type != "cpu" else None
        self.architecture, self.n_units = module.architecture, module.n_units
        self.width = padded_width(self.n_units) if self.device is None else self.n_units
        self.chunk_length = max(
            256, _CHUNK_VALUES // max(self.n_units, *(k for k, _ in self.architecture), 32)
        )
        self.readout = self._place(_array(module.readout.weight)[:, :, 0])
        self.readout_bias = _array(module.get_parameter("readout.bias"))
        self.layers: list[StreamedLayer | _TorchLayer] = []
        rest = np.zeros(1, np.float32)
        self.resting_inputs = [rest]
        for index, layer in enumerate(module.layers):
            weight = _array(layer.weight) * (1 if index else float(module.gain))
            bias, dilation = _array(layer.bias), layer.dilation[0]
            drive = np.einsum("oik,i->o", weight, rest) + bias
            rest = np.expm1(np.minimum(drive, 0)) + np.maximum(drive, 0)
            self.resting_inputs.append(np.pad(rest, (0, self.width - self.n_units)))
            self.layers.append(
                StreamedLayer(weight, bias, dilation, index == 0)
                if self.device is None
                else _TorchLayer(self._place(weight), self._place(bias), dilation)
            )

    def map(self, function: Callable[[Any], Any], tasks: Iterable[Any]) -> Iterator[Any]:
        """Yield `function` of each task. On a CPU, tasks that call `run` go side by side."""
        return map_on(self.device or torch.device("cpu"), function, tasks)

    def run(
        self,
        pieces: Iterable[Sound],
        listen: Callable[[Block], None],
        *,
        after_silence: bool,
        n_layers: int | None = None,
        as_rates: bool = False,
    ) -> None:
        """Hand `listen` the response of the first `n_layers` layers to the pieces of one sound.

        Parameters
        ----------
        pieces : iterable of arrays of shape (n_times,)
        listen : callable
        after_silence : bool
            If True, silence precedes the sound, and every layer responds at every sample.
            Otherwise a layer starts once the sound fills its receptive field.
        n_layers : int or None, default=None
        as_rates : bool, default=False
            Give ELU + 1 in place of ELU.
        """
        spans = [(kernel - 1) * dilation for kernel, dilation in self.architecture[:n_layers]]
        carries = [
            self._place(np.tile(rest, (span * after_silence, 1)))
            for span, rest in zip(spans, self.resting_inputs, strict=False)
        ]
        # Layers write to these two in turn, after room for the next layer's carry.
        room, n_rows = max(spans), self.chunk_length + 1
        buffers = self._empty(2, room + n_rows, self.width)
        samples, rates = self._empty(room + n_rows, 1), self._empty(n_rows * as_rates, self.width)
        n_heard = 0
        with cpu_workers() as threads:
            for piece in pieces:
                for offset in range(0, len(piece), self.chunk_length):
                    chunk = self._place(piece[offset : offset + self.chunk_length])
                    n_heard, n_new = n_heard + len(chunk), len(chunk)
                    samples[room : room + n_new, 0] = chunk
                    for index, span in enumerate(spans):
                        below = buffers[index % 2] if index else samples
                        inputs = below[room - len(carries[index]) : room + n_new]
                        inputs[: len(carries[index])] = carries[index]
                        n_new = max(0, len(inputs) - span)
                        carries[index] = inputs[n_new:] + 0  # a copy, of an array or a tensor
                        if n_new == 0:
                            break
                        elu = buffers[1 - index % 2, room : room + n_new + 1]
                        self.layers[index](inputs, elu, rates[: n_new + 1], threads)
                        values = (rates if as_rates else elu)[:n_new, : self.n_units]
                        listen(Block(index + 1, n_heard - n_new, values))

    def logits(self, sound: Sound, delay: int, listen: Callable[[int, Singles], None]) -> None:
        """Hand `listen` each ``(start, logits)`` of a sound with silence on both sides.

        Column ``i`` of `logits`, (n_classes, n_times), has heard up to ``start + i + delay``.
        """

        def read_out(block: Block) -> None:
            n_early = max(0, delay - block.start)
            if block.layer == len(self.layers) and n_early < len(block.values):
                logits = block._replace(values=self.readout @ block.values[n_early:].T).numpy()
                listen(block.start + n_early - delay, logits + self.readout_bias[:, None])

        # The tail joins the last chunk: a short chunk of its own would waste most of its tiles.
        last = len(sound) // self.chunk_length * self.chunk_length
        self.run([sound[:last], np.pad(sound[last:], (0, delay))], read_out, after_silence=True)

    def _place(self, array: NDArray[Any]) -> Any:
        copy = np.array(array, dtype=np.float32, order="C")
        return copy if self.device is None else torch.from_numpy(copy).to(self.device)

    def _empty(self, *shape: int) -> Any:
        if self.device is None:
            return np.empty(shape, np.float32)
        return torch.empty(shape, dtype=torch.float32, device=self.device)


def _array(tensor: torch.Tensor) -> Singles:
    return tensor.detach().cpu().numpy().copy()
