"""Run a `DilatedConvNet` over a sound of any length, in constant memory."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from skneuro._validation import Sound
from skneuro.models._dilated_module import DilatedConvNet

# Values in one layer's chunk: 1 MB stays in a CPU's cache, and a GPU needs far more to be busy.
_CPU_CHUNK, _GPU_CHUNK = 2**18, 2**23


class Block(NamedTuple):
    """A stretch of one layer's response. The stream reuses `values`, so copy what you keep."""

    layer: int  # from 1
    start: int  # the newest input sample that the first row has heard
    values: Tensor  # (n_times, n_units)


class DilatedStream:
    """A snapshot of a network's weights, laid out to run chunk by chunk.

    Chunks are time-major, so that a tap of a dilated kernel is one matrix product on a contiguous
    slice. Each layer carries its last inputs over to the next chunk: nothing is computed twice.
    """

    def __init__(self, module: DilatedConvNet, device: torch.device) -> None:
        def snapshot(tensor: Tensor) -> Tensor:
            return tensor.detach().to(device).clone(memory_format=torch.contiguous_format)

        self.device = device
        self.architecture = module.architecture
        self.receptive_field = module.receptive_field
        self.n_units = module.n_units
        self.gain = float(module.gain)
        # (kernel, n_in, n_out)
        self.taps = [snapshot(layer.weight.permute(2, 1, 0)) for layer in module.layers]
        self.biases = [snapshot(layer.bias) for layer in module.layers]
        self.readout = snapshot(module.readout.weight[:, :, 0])
        self.readout_bias = snapshot(module.get_parameter("readout.bias"))
        budget = _CPU_CHUNK if device.type == "cpu" else _GPU_CHUNK
        self.chunk_length = max(256, budget // self.n_units)
        self.resting_inputs = [torch.zeros(1, device=device)]
        for taps, bias in zip(self.taps, self.biases, strict=True):
            self.resting_inputs.append(functional.elu(self.resting_inputs[-1] @ taps.sum(0) + bias))

    def run(
        self,
        pieces: Iterable[Sound],
        *,
        after_silence: bool,
        n_layers: int | None = None,
        as_rates: bool = False,
    ) -> Iterator[Block]:
        """Yield the response of the first `n_layers` layers to consecutive pieces of one sound.

        Parameters
        ----------
        pieces : iterable of arrays of shape (n_times,)
        after_silence : bool
            If True, silence precedes the sound, and every layer responds at every sample.
            Otherwise a layer starts once the sound fills its receptive field.
        n_layers : int or None, default=None
        as_rates : bool, default=False
            Yield ELU + 1 in place of ELU.
        """
        queues = [
            _InputQueue((kernel - 1) * dilation, rest, self.chunk_length, after_silence)
            for (kernel, dilation), rest in zip(
                self.architecture[:n_layers], self.resting_inputs, strict=False
            )
        ]
        drive, rates = torch.empty(2, self.chunk_length, self.n_units, device=self.device)
        n_heard = 0
        for piece in pieces:
            for offset in range(0, len(piece), self.chunk_length):
                chunk = torch.tensor(piece[offset : offset + self.chunk_length], device=self.device)
                torch.mul(chunk[:, None], self.gain, out=queues[0].reserve(len(chunk)))
                n_heard += len(chunk)
                for index, queue in enumerate(queues):
                    inputs, n_out = queue.take()
                    if n_out == 0:
                        break
                    is_last = index == len(queues) - 1
                    output = drive[:n_out] if is_last else queues[index + 1].reserve(n_out)
                    self._convolve(index, inputs, output)
                    # ELU + 1 = exp(min(x, 0)) + max(x, 0). Adding 1 to ELU would round the rate
                    # of a nearly silent unit to noise.
                    rate = torch.clamp(output, max=0, out=rates[:n_out]).exp_()
                    rate += output.relu_()
                    torch.sub(rate, 1, out=output)
                    yield Block(index + 1, n_heard - n_out, rate if as_rates else output)

    def logits(self, sound: Sound, delay: int) -> Iterator[tuple[int, Tensor]]:
        """Yield ``(start, logits)`` over a sound with silence on both sides.

        Row ``i`` of `logits`, shape (n_times, n_classes), has heard up to ``start + i + delay``.
        """
        tail = torch.zeros(delay, dtype=torch.float32).numpy()
        for layer, start, values in self.run([sound, tail], after_silence=True):
            n_early = max(0, delay - start)
            if layer == len(self.taps) and n_early < len(values):
                logits = functional.linear(values[n_early:], self.readout, self.readout_bias)
                yield start + n_early - delay, logits

    def _convolve(self, index: int, inputs: Tensor, output: Tensor) -> None:
        (kernel, dilation), taps, n_out = self.architecture[index], self.taps[index], len(output)
        if inputs.shape[1] == 1:  # one product over all taps: a tap alone is too thin to be fast
            lagged = inputs[:, 0].unfold(0, n_out, dilation).contiguous()
            torch.addmm(self.biases[index], lagged.T, taps[:, 0], out=output)
            return
        torch.addmm(self.biases[index], inputs[:n_out], taps[0], out=output)
        for tap in range(1, kernel):
            output.addmm_(inputs[tap * dilation : tap * dilation + n_out], taps[tap])


class _InputQueue:
    """The inputs that a layer still needs: the `span` before its next output, then new ones."""

    def __init__(self, span: int, rest: Tensor, chunk_length: int, after_silence: bool) -> None:
        self.span = span
        # With room for two spans, moving the carry to the front is rare for long kernels.
        self.buffer = rest.new_empty(2 * span + chunk_length, len(rest))
        self.start, self.stop = 0, span if after_silence else 0
        self.buffer[: self.stop] = rest

    def reserve(self, n_new: int) -> Tensor:
        """Give the rows to fill with the next `n_new` inputs."""
        if self.stop + n_new > len(self.buffer):
            carry = self.buffer[self.start : self.stop]  # starts past `span`, so cannot overlap
            self.start, self.stop = 0, len(carry)
            self.buffer[: self.stop] = carry
        self.stop += n_new
        return self.buffer[self.stop - n_new : self.stop]

    def take(self) -> tuple[Tensor, int]:
        """Give the waiting inputs and the number of outputs they allow, and move past those."""
        inputs = self.buffer[self.start : self.stop]
        n_out = max(0, len(inputs) - self.span)
        self.start += n_out
        return inputs, n_out
