"""Time recording, prediction and training beside plain `torch.nn.Conv1d`.

    python benchmarks/networks.py [WEIGHTS]

WEIGHTS is a trained 13 x 128 network, as safetensors with keys `<i>.weight` and `<i>.bias`.
Without it the weights are random, which costs the same. Memory is read from Linux's /proc.
"""

import copy
import sys
from functools import partial
from pathlib import Path

import numpy as np
import torch
from _timing import best_times, extra_peak_mb, report
from safetensors.torch import load_file
from torch.nn import functional

from skneuro import datasets, models, stimuli
from skneuro.probes import ModulationProbe, UnitRecorder

PEER = "Conv1d"


def large_network(weights: str | None) -> models.DilatedConvClassifier:
    """Build the paper's natural-sound network."""
    sounds = datasets.make_sounds(10, 10, sfreq=44_100, random_state=0)
    net = models.DilatedConvClassifier(44_100, "natural", max_steps=0, recipe="paper", device="cpu")
    net.fit(sounds.data, sounds.target)
    if weights:
        tensors = load_file(weights)
        for index, layer in enumerate([*net.module_.layers, net.module_.readout]):
            layer.weight.data = tensors[f"{index}.weight"][:, :, 0]
            layer.bias.data = tensors[f"{index}.bias"]
    return net


@torch.inference_mode()
def plain_recording(module: models.DilatedConvNet, X: np.ndarray) -> None:
    """Average every layer over time, with no padding: a little less work than ours."""
    for sound in X:
        hidden = torch.from_numpy(sound)[None, None] * module.gain
        for layer in module.layers:
            hidden = functional.elu(layer(hidden), inplace=True)
            hidden.mean(dim=-1)


@torch.inference_mode()
def plain_prediction(module: models.DilatedConvNet, X: np.ndarray) -> None:
    """Average the class probabilities over all frames."""
    for sound in np.pad(X, [(0, 0), (module.receptive_field // 2,) * 2]):
        module(torch.from_numpy(sound)[None]).softmax(dim=1).mean(dim=-1)


def plain_training(net: models.DilatedConvClassifier) -> None:
    """Take the same steps on the same frames, from one ready-made batch."""
    module, layout = copy.deepcopy(net.module_), net._layout()
    optimizer = torch.optim.Adam(module.parameters())
    windows, codes = torch.randn(20, layout.length), torch.zeros(20, layout.n_frames).long()
    for _ in range(net.max_steps):
        optimizer.zero_grad()
        functional.cross_entropy(module(windows)[..., :: layout.frame_step], codes).backward()
        optimizer.step()


def main() -> None:
    """Print the table."""
    weights = sys.argv[1] if len(sys.argv) > 1 else None
    small = models.load_pretrained(device="cpu")
    for name, net, sizes in [
        ("13 x 128", large_network(weights), [(3, 1.2), (1, 8)]),
        ("esc10-small", small, [(30, 1.4), (8, 5)]),
    ]:
        recorder = UnitRecorder(net, device="cpu").fit()
        for n_sounds, seconds in sizes:
            X = np.float32([stimuli.am_noise(8, seconds, sfreq=net.sfreq_)] * n_sounds)
            for job, ours, plain in [
                ("record", recorder.transform, plain_recording),
                ("predict", net.predict_proba, plain_prediction),
            ]:
                times = best_times(partial(ours, X), partial(plain, net.module_, X))
                report(f"{job}, {name}, {n_sounds} x {seconds} s", *times, PEER)
        probe = ModulationProbe(net, device="cpu")
        trials = probe.resolve_protocol().trials(recorder.subject_, recorder.subject_.warmup, 0)
        played = [np.concatenate(list(t.stimulus(net.sfreq_, net.rms_))) for t in trials]
        times = best_times(probe.fit, partial(plain_recording, net.module_, played), repeats=1)
        report(f"quick protocol, {name}", *times, PEER)

    sounds = datasets.make_sounds(random_state=0)
    for name, architecture in [("pyramid", "pyramid"), ("speech", "speech")]:
        net = models.DilatedConvClassifier(16_000, architecture, 32, max_steps=8, device="cpu")
        fit = partial(net.fit, sounds.data, sounds.target)
        report(
            f"8 training steps, {name} x 32", *best_times(fit, partial(plain_training, net)), PEER
        )

    setup = (
        f"import sys; sys.path.insert(0, {str(Path(__file__).parent)!r})\n"
        f"from networks import *; net = large_network({weights!r})"
    )
    for options in ["", "rates=[8], duration=1", "rates=[8], duration=10"]:
        peak = extra_peak_mb(setup, f"ModulationProbe(net, device='cpu', {options}).fit()")
        print(f"ModulationProbe({options}) on 13 x 128: peak memory +{peak:.0f} MB")


if __name__ == "__main__":
    main()
