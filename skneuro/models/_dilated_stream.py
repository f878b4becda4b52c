"""Run a `DilatedConvNet` over a sound of any length, in constant memory."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from skneuro._threads import Workers, workers
from skneuro._validation import Sound
from skneuro.models._dilated_module import DilatedConvNet
from skneuro.models._toom_cook import ToomCookLayer

_CHUNK_VALUES = 2**21  # in one layer's chunk


class Block(NamedTuple):
    """A stretch of one layer's response. Its memory is reused, so copy what you keep."""

    layer: int  # from 1
    start: int  # the newest input sample that the first row has heard
    values: Any  # (n_times, n_units): an array, or a tensor that may be on a GPU

    def numpy(self) -> NDArray[Any]:
        """Give the values as an array."""
        return self.values if isinstance(self.values, np.ndarray) else self.values.cpu().numpy()

    def weighted_sums(self, weights: NDArray[np.float32]) -> NDArray[Any]:
        """Give ``weights @ values``, computed where the values are."""
        if isinstance(self.values, np.ndarray):
            return weights @ self.values
        return (self.values.new_tensor(weights) @ self.values).cpu().numpy()


class TorchLayer:
    """A layer in plain torch, for devices other than the CPU: one product per tap."""

    def __init__(self, taps: torch.Tensor, bias: torch.Tensor, dilation: int) -> None:
        self.taps, self.bias, self.dilation = taps, bias, dilation

    def __call__(self, inputs: Any, elu: Any, rates: Any, threads: Workers) -> None:
        """As `ToomCookLayer`."""
        elu.copy_(self.bias)
        for tap, weights in enumerate(self.taps):
            elu.addmm_(inputs[tap * self.dilation :][: len(elu)], weights)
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
        self.chunk_length = max(
            256, _CHUNK_VALUES // max(self.n_units, self.architecture[0][0], 32)
        )
        self.readout = self._place(_array(module.readout.weight)[:, :, 0])
        self.readout_bias = _array(module.get_parameter("readout.bias"))
        self.layers, self.resting_inputs = [], [np.zeros(1, np.float32)]
        make_layer = ToomCookLayer if self.device is None else TorchLayer
        for index, layer in enumerate(module.layers):
            taps, bias = _array(layer.weight).T, _array(layer.bias)
            drive = self.resting_inputs[-1] @ taps.sum(axis=0) + bias
            self.resting_inputs.append(np.expm1(np.minimum(drive, 0)) + np.maximum(drive, 0))
            dilation = layer.dilation[0]
            if index == 0:  # one tap on lagged copies of the sound: a tap on one channel is slow
                taps, dilation = taps.transpose(1, 0, 2) * float(module.gain), 1
            self.layers.append(make_layer(self._place(taps), self._place(bias), dilation))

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
            np.tile(rest, (span * after_silence, 1))
            for span, rest in zip(spans, self.resting_inputs, strict=False)
        ]
        carries[1:] = map(self._place, carries[1:])
        # Layers write to these two in turn, after room for the next layer's carry.
        room = max(spans)
        buffers = self._empty(2, room + self.chunk_length, self.n_units)
        rates = self._empty(self.chunk_length * as_rates, self.n_units)
        n_heard = 0
        with workers() as threads:
            for piece in pieces:
                for offset in range(0, len(piece), self.chunk_length):
                    chunk = piece[offset : offset + self.chunk_length, None]
                    n_heard, n_new = n_heard + len(chunk), len(chunk)
                    for index, span in enumerate(spans):
                        if index == 0:
                            inputs = np.concatenate([carries[0], chunk])
                        else:
                            inputs = buffers[index % 2, room - len(carries[index]) : room + n_new]
                            inputs[: len(carries[index])] = carries[index]
                        n_new = max(0, len(inputs) - span)
                        carries[index] = inputs[n_new:] + 0  # a copy, of an array or a tensor
                        if n_new == 0:
                            break
                        if index == 0:
                            lagged = sliding_window_view(inputs[:, 0], span + 1)
                            inputs = self._place(lagged[:, :: self.architecture[0][1]])
                        elu = buffers[1 - index % 2, room : room + n_new]
                        self.layers[index](inputs, elu, rates[:n_new], threads)
                        listen(
                            Block(index + 1, n_heard - n_new, rates[:n_new] if as_rates else elu)
                        )

    def logits(
        self, sound: Sound, delay: int, listen: Callable[[int, NDArray[np.float32]], None]
    ) -> None:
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


def _array(tensor: torch.Tensor) -> NDArray[np.float32]:
    return tensor.detach().cpu().numpy().copy()
