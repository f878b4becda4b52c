"""Probes beside plain `torch.nn.Conv1d` on their stimuli, and the analysis of tuning."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

from benchmarks.speed import plain_networks as plain
from benchmarks.speed.plain_networks import LARGE, SMALL, network
from benchmarks.speed.timing import Job, Table
from skneuro import brain, load_result, probes

table = Table("Physiology")


def stimuli_of(probe: Any) -> list[np.ndarray]:
    """Catch the sounds that a probe plays."""
    twin, sounds = clone(probe), []
    measure = twin.measure

    def spy(preparation: probes.Preparation) -> Any:
        play = preparation.play

        def keep(pieces: Any, listen: Any, **options: Any) -> None:
            sound = np.concatenate(list(pieces)).astype(np.float32)
            sounds.append(np.pad(sound, (max(0, preparation.n_unheard + 1 - len(sound)), 0)))
            play([sound], listen, **options)

        preparation.play = keep
        return measure(preparation)

    twin.measure = spy
    twin.fit()
    return sounds


def probing(name: str, kind: type, options: Any, size: Any) -> Job:
    """Fit a probe. The peer only averages the responses to ready-made stimuli."""
    net = network(name)
    probe = kind(FrozenEstimator(net), device="cpu", **options(size))
    sounds = stimuli_of(probe)
    return Job(probe.fit, [partial(plain.record, net.module_, sounds)])


for name, kind, inputs, sizes, options in [
    (
        LARGE,
        probes.ModulationProbe,
        "{} rates",
        (3, 32),
        lambda n: {"rates": np.geomspace(1, 2000, n)},
    ),
    (SMALL, probes.ModulationProbe, "{} x 32 rates", (1, 10), lambda n: {"n_carriers": n}),
    (
        SMALL,
        probes.FrequencyProbe,
        "{} frequencies",
        (4, 40),
        lambda n: {"frequencies": np.geomspace(100, 5000, n)},
    ),
    (SMALL, probes.OddballProbe, "{} tones a sequence", (50, 500), lambda n: {"n_tones": n}),
    (SMALL, probes.RippleProbe, "{} rates", (2, 20), lambda n: {"rates": np.geomspace(2, 64, n)}),
    (SMALL, probes.IntegrationProbe, "{} segments", (10, 100), lambda n: {"n_segments": n}),
    (
        SMALL,
        probes.DetectionProbe,
        "{} rates x 8 trials",
        (1, 10),
        lambda n: {"rates": np.geomspace(4, 256, n), "n_trials": 8},
    ),
]:
    table.add(f"Probe {name}", f"`{kind.__name__}`", inputs, sizes, peer="Conv1d")(
        partial(probing, name, kind, options)
    )


def simulated_tuning(n_units: int) -> probes.ModulationTuning:
    """Make band-pass curves at 256 rates, in 13 layers."""
    rng, rates = np.random.default_rng(0), np.geomspace(1, 2000, 256)
    best = np.exp(rng.uniform(0, 7, (2, n_units, 1)))
    synchrony, activity = 0.8 / (1 + np.log(rates / best) ** 2)
    layers = np.arange(n_units) * 13 // n_units + 1
    return probes.ModulationTuning(rates, synchrony, 1 + activity, np.ones(n_units), layers)


@table.add("Compare with the pathway", "`brain.compare`", "{} units x 256 rates", (1664, 16640))
def _(n_units: int) -> Job:
    return Job(lambda: brain.compare(simulated_tuning(n_units)))


@table.add("Test the cascade", "`brain.cascade_test`", "{} units x 256 rates", (1664, 16640))
def _(n_units: int) -> Job:
    return Job(partial(brain.cascade_test, simulated_tuning(n_units), random_state=0))


@table.add("Calibrate `esc10-small`", "`brain.calibrate`", "{} seeds", (3, 10))
def _(n_seeds: int) -> Job:
    return Job(partial(brain.calibrate, network(SMALL), n_seeds=n_seeds, device="cpu"))


@table.add("Save and load a tuning", "`load_result`", "{} units x 256 rates", (1664, 16640))
def _(n_units: int) -> Job:
    tuning = simulated_tuning(n_units)

    def round_trip() -> None:
        tuning.save("tuning.safetensors")
        load_result("tuning.safetensors")

    return Job(round_trip)


@table.add("Tuning from spikes", "`from_spikes`", "{} neurons x 16 rates x 10 trials", (40, 400))
def _(n_neurons: int) -> Job:
    trains = np.random.default_rng(0).random((n_neurons, 17, 10, 30))
    spikes = [[list(trials) for trials in neuron[1:]] for neuron in trains]
    baseline, rates = [list(neuron[0]) for neuron in trains], np.geomspace(2, 512, 16)
    return Job(partial(probes.ModulationTuning.from_spikes, rates, spikes, baseline, (0, 1)))
