"""The networks to time, and their work written with plain `torch.nn.Conv1d`."""

import copy
import os
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch.nn import functional

from skneuro import datasets, models

SMALL, LARGE = "`esc10-small`", "13 x 128"


def network(name: str, device: str | torch.device = "cpu") -> models.DilatedConvClassifier:
    """Give the pretrained network, or the paper's for natural sounds."""
    if name == SMALL:
        return models.load_pretrained(device=device)
    sounds = datasets.make_sounds(10, 10, sfreq=44_100, random_state=0)
    net = models.DilatedConvClassifier(
        44_100, "natural", max_steps=0, recipe="paper", device=device
    )
    net.fit(sounds.data, sounds.target)
    weights = Path(os.environ.get("SKNEURO_DATA", ""), "network", "esc10-13x128.safetensors")
    if weights.exists():
        tensors = load_file(weights)
        for index, layer in enumerate([*net.module_.layers, net.module_.readout]):
            layer.weight.data.copy_(tensors[f"{index}.weight"][:, :, 0])
            layer.bias.data.copy_(tensors[f"{index}.bias"])
    return net


@torch.inference_mode()
def record(module: models.DilatedConvNet, X: Iterable[np.ndarray]) -> np.ndarray:
    """Average every layer over time, with no padding: a little less work than ours."""
    means = []
    for sound in X:
        hidden = torch.from_numpy(sound)[None, None] * module.gain
        for layer in module.layers:
            hidden = functional.elu(layer(hidden), inplace=True)
            means.append(hidden.mean(dim=-1))
    return torch.cat(means).reshape(-1, len(module.layers) * module.n_units).numpy()


@torch.inference_mode()
def predict(module: models.DilatedConvNet, X: Iterable[np.ndarray]) -> None:
    """Average the class probabilities over all frames."""
    for sound in X:
        padded = np.pad(sound, module.receptive_field // 2)
        module(torch.from_numpy(padded)[None]).softmax(dim=1).mean(dim=-1)


def train(net: models.DilatedConvClassifier, n_steps: int) -> None:
    """Take steps on the frames that `net` would use, from one ready-made batch."""
    module, layout = copy.deepcopy(net.module_), net._layout()
    optimizer = torch.optim.Adam(module.parameters())
    n_windows = len(net.classes_) * (net.resolve_recipe().windows_per_class or 0) or 20
    windows = torch.randn(n_windows, layout.length, device=module.gain.device)
    codes = windows.new_zeros(n_windows, layout.n_frames, dtype=torch.long)
    for _ in range(n_steps):
        optimizer.zero_grad()
        functional.cross_entropy(module(windows)[..., :: layout.frame_step], codes).backward()
        optimizer.step()
