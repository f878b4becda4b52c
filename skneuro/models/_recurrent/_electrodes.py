"""How probes read a recurrent network."""

import copy
from typing import Any

import torch
from numpy.typing import NDArray

from skneuro._types import Device, Singles, SoundsLike
from skneuro.models._electrodes import Electrodes
from skneuro.models._recurrent._inference import ResponsePredictionMixin
from skneuro.models._recurrent._sequences import scale_inputs


class RecurrentElectrodes(Electrodes):
    """See `Electrodes`."""

    def __init__(self, net: ResponsePredictionMixin, device: Device) -> None:
        self.net = copy.deepcopy(net)
        self.net.device = device
        self.widths = [net.module_.n_units] * len(net.module_.layers)

    def activations(self, x: Singles) -> Singles:
        return self.net.activations(x[None])[0]

    def check_input(self, X: SoundsLike) -> NDArray[Any]:
        return self.net._check_input(X)

    def call_parts(self, module: torch.nn.Module, x: Singles) -> None:
        hidden = torch.tensor(scale_inputs(x, self.net.input_gain_)).T
        for layer in module.get_submodule("layers").children():  # the compiled cells call no hooks
            hidden = layer(hidden)[0]
