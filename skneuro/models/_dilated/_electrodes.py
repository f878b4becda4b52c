"""How probes read a dilated network: streamed, and with ELU + 1 as the rate."""

import copy
import math
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import Any

import numpy as np

from skneuro._device import resolve_device
from skneuro._types import Device, Floats, Mask, Sound, SoundsLike
from skneuro._validation import check_sounds
from skneuro.models._dilated._inference import check_level
from skneuro.models._dilated._module import DilatedConvNet
from skneuro.models._dilated._stream import DilatedStream
from skneuro.models._electrodes import Block, Electrodes

_STACK = 3  # this many layers on one lattice leave an image that nothing filters out


class DilatedElectrodes(Electrodes):
    """See `Electrodes`."""

    sfreq: float
    has_elu_rates = only_follows_sound = True

    def __init__(self, module: DilatedConvNet, sfreq: float, rms: float, device: Device) -> None:
        self.module, self.device = copy.deepcopy(module).cpu(), device
        self.widths = [module.n_units] * len(module.layers)
        self.sfreq, self.rms, self.receptive_field = sfreq, rms, module.receptive_field

    @cached_property
    def stream(self) -> DilatedStream:
        return DilatedStream(self.module, resolve_device(self.device))

    def run(self, pieces: Iterable[Sound], listen: Callable[[Block], None], **options: Any) -> None:
        self.stream.run(pieces, listen, **options)

    def check_input(self, X: SoundsLike) -> list[Sound]:
        return check_level(check_sounds(X, self.sfreq), self.rms)

    def map(self, function: Callable[[Any], Any], tasks: Iterable[Any]) -> Iterator[Any]:
        return self.stream.map(function, tasks)

    def aliased(self, layer: int, rates: Floats) -> Mask:
        """Mark the rates near a multiple of the rate at which a stack of layers samples its input.

        If the dilations up to a layer share a factor g, its units read samples g apart, and a
        modulation at ``sfreq / g`` looks constant to them. Unrelated dilations have no such rate.
        """
        # The first layer does not count, since it reads a waveform and not an envelope.
        stack = [dilation for _, dilation in self.module.architecture[1:layer]][-_STACK:]
        if len(stack) < 2:
            return super().aliased(layer, rates)
        cycles = rates * math.gcd(*stack) / self.sfreq
        # A pyramid's units pass up to an eighth of that rate, so the images are that wide.
        return (cycles > 0.5) & (np.abs(cycles - cycles.round()) <= 1 / 8)

    def __getstate__(self) -> dict[str, Any]:
        # The stream may live on a GPU.
        return {name: value for name, value in vars(self).items() if name != "stream"}
