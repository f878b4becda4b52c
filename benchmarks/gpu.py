"""Check a GPU against the CPU, then time it beside plain torch.

From the root of a clone with ``".[test]"`` installed::

    python -m benchmarks.gpu                        # on CUDA, at full size
    python -m benchmarks.gpu --device cpu --small   # to try this script out

With `SKNEURO_DATA`, the 13 x 128 network has its trained weights. The times do not depend on them.
"""

import argparse
import copy
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from benchmarks.speed import plain_networks as plain
from skneuro import datasets, models, probes
from skneuro._device import full_precision, resolve_device


def run_tests(device: torch.device) -> int:
    """Compare every model and probe with the CPU. On the CPU, the simulated GPU stands in."""
    name = "simulated" if device.type == "cpu" else device.type
    tests = Path(__file__).parents[1] / "tests" / "test_devices.py"
    return subprocess.run(
        [sys.executable, "-m", "pytest", tests, "-k", name], check=False
    ).returncode


def seconds(call: Callable[[], object], device: torch.device) -> float:
    """Time a call until the device has finished it."""
    wait = getattr(torch, device.type).synchronize
    wait()
    start = time.perf_counter()
    call()
    wait()
    return time.perf_counter() - start


@torch.inference_mode()
def plain_protocol(net: models.DilatedConvClassifier, rates: np.ndarray, duration: float) -> None:
    """Make one stimulus for each rate on the device, and measure synchrony and mean activity."""
    module = net.module_
    times = torch.arange(round(duration * net.sfreq_), device=module.gain.device) / net.sfreq_
    n_steady = len(times) - module.receptive_field + 1
    for rate in rates:
        angles = 2 * np.pi * rate * times
        sound = (1 - angles.cos()) * torch.randn_like(times)
        basis = torch.stack([torch.ones_like(times), angles.cos(), angles.sin()])[:, -n_steady:]
        hidden, sums = sound[None, None] * net.rms_ / sound.std() * module.gain, []
        for layer in module.layers:
            hidden = functional.elu(layer(hidden), inplace=True)
            sums.append((hidden[0, :, -n_steady:] + 1) @ basis.T)
        torch.cat(sums).cpu()


def time_protocol(net: models.DilatedConvClassifier, device: torch.device, small: bool) -> None:
    """Play the paper's 256 rates and its baseline, each 16 times for 8 s."""
    n_rates, n_carriers, duration = (2, 1, 0.3) if small else (256, 16, 8.0)
    rates = np.geomspace(1, 2000, n_rates)
    options = {"rates": rates, "n_carriers": n_carriers, "duration": duration, "device": device}
    probe = probes.ModulationProbe(net, "paper", **options)
    copy.copy(probe).set_params(rates=rates[:2], n_carriers=1).fit()  # warms up
    ours = seconds(probe.fit, device)
    for name, precision in [("float32", full_precision(device)), ("TF32", nullcontext())]:
        with precision:
            plain_protocol(net, rates[:2], duration)
            one_carrier = seconds(partial(plain_protocol, net, rates, duration), device)
        peer = one_carrier * n_carriers * (n_rates + 1) / n_rates
        report(f"The paper's protocol, 13 x 128 (plain torch in {name})", ours, peer)


def train_plain_regressor(net: models.DilatedConvRegressor, n_steps: int) -> None:
    """Take steps with the same layers as `Conv1d`, on one ready-made batch."""
    device, width = resolve_device(net.device), net.n_units
    layers = nn.ModuleList(
        nn.Conv1d(width if index else net.n_features_in_, width, kernel, dilation=dilation)
        for index, (kernel, dilation) in enumerate(net.architecture)
    ).to(device)
    read_out = nn.Conv1d(2 * width, net.n_channels_, 1).to(device)
    optimizer = torch.optim.AdamW([*layers.parameters(), *read_out.parameters()])
    n_times = net.context_ + net.window_steps
    X = torch.rand(net.batch_size, net.n_features_in_, n_times, device=device)
    y = torch.rand(net.batch_size, net.n_channels_, net.window_steps, device=device)
    for _ in range(n_steps):
        optimizer.zero_grad()
        noisy = X + net.input_noise * torch.randn_like(X)
        first = hidden = functional.dropout(functional.gelu(layers[0](noisy)), net.dropout)
        for layer in layers[1:]:
            change = functional.dropout(functional.gelu(layer(hidden)), net.dropout)
            hidden = hidden[..., -change.shape[2] :] + change
        rates = functional.softplus(read_out(torch.cat([first[..., -y.shape[2] :], hidden], 1)))
        functional.poisson_nll_loss(rates, y, log_input=False).backward()
        optimizer.step()


def time_step(
    work: str,
    net: models.BaseNet,
    data: tuple[object, object],
    peer: Callable[..., None],
    n_steps: int,
) -> None:
    """Time a training step as the mean over a run, after a run that warms up."""
    device = resolve_device(net.device)
    ours = partial(net.set_params(max_steps=n_steps).partial_fit, *data)
    calls = [ours, partial(peer, net, n_steps)]
    for call in calls:
        call()
    report(f"A training step, {work}", *(seconds(call, device) / n_steps for call in calls))


def report(work: str, ours: float, peer: float) -> None:
    """Print a row of the table."""
    print(f"| {work} | {ours:.3g} | {peer:.3g} | {peer / ours:.2f} |", flush=True)


def main() -> int:
    """Run the tests and the timings, and return the tests' exit status."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--small", action="store_true", help="a few short stimuli and steps")
    arguments = parser.parse_args()
    device = resolve_device(arguments.device)
    status = run_tests(device)

    name = torch.cuda.get_device_name(device) if device.type == "cuda" else device
    print(f"\n{name}, torch {torch.__version__}{', small sizes' if arguments.small else ''}\n")
    print("| Work | Seconds | Plain torch | Ratio |\n|---|---|---|---|")
    net = plain.network(plain.LARGE, device)
    time_protocol(net, device, arguments.small)

    sounds = datasets.make_sounds(20, 10, sfreq=net.sfreq_, random_state=0)
    net.set_params(recipe="fast", windows_per_class=1 if arguments.small else "auto")
    n_steps = 1 if arguments.small else 200
    time_step("13 x 128", net, (sounds.data, sounds.target), plain.train, n_steps)
    rng = np.random.default_rng(0)  # simulated, with the shapes of the ferret recordings
    responses = rng.random((17, 34, 1000)), rng.poisson(1.0, (17, 119, 1000))
    regressor = models.DilatedConvRegressor(device=device)
    n_steps = 20 if arguments.small else 500
    time_step("`DilatedConvRegressor`", regressor, responses, train_plain_regressor, n_steps)
    return status


if __name__ == "__main__":
    sys.exit(main())
