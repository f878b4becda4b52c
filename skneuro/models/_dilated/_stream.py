"""Run a `DilatedConvNet` over a sound of any length, in constant memory."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from skneuro._device import cpu_workers, map_on
from skneuro._threads import Workers
from skneuro._types import Singles, Sound
from skneuro.models._dilated._cpu import StreamedLayer
from skneuro.models._dilated._module import DilatedConvNet
from skneuro.models._electrodes import Block
from skneuro.models._tiles import aligned, padded_width

_CHUNK_VALUES = 2**21  # in one layer's chunk
_GPU_CHUNK_VALUES = 2**23  # there, each chunk costs many launches and a wait for the result
_MAX_SPARE_VALUES = 2**23  # that a thread keeps between sounds
_spare = threading.local()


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
        n_values = _CHUNK_VALUES if self.device is None else _GPU_CHUNK_VALUES
        self.chunk_length = max(
            256, n_values // max(self.n_units, *(k for k, _ in self.architecture), 32)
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
        room, n_heard = max(spans), 0
        n_rows = room + self.chunk_length + 1
        with cpu_workers() as threads, self._memory(n_rows * (3 * self.width + 1)) as memory:
            # Layers write to two buffers in turn, after room for the next layer's carry.
            *buffers, rates = memory[:-n_rows].reshape(3, n_rows, self.width)
            samples, rates = memory[-n_rows:, None], rates if as_rates else rates[:0]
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
                        elu = buffers[1 - index % 2][room : room + n_new + 1]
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

    @contextmanager
    def _memory(self, size: int) -> Iterator[Any]:
        """Lend the memory of this thread's last sound. Fresh memory would cost its page faults."""
        if self.device is not None:  # torch keeps a GPU's memory itself
            yield torch.empty(size, dtype=torch.float32, device=self.device)
            return
        memory = vars(_spare).pop("memory", np.empty(0))  # taken out, in case a listener runs a net
        memory = memory if len(memory) >= size else aligned(size)
        yield memory[:size]
        if len(memory) <= _MAX_SPARE_VALUES:
            _spare.memory = memory


def _array(tensor: torch.Tensor) -> Singles:
    return tensor.detach().cpu().numpy().copy()
