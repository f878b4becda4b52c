"""Recording, prediction and training, beside plain `torch.nn.Conv1d`."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import make_pipeline

from benchmarks.speed import plain_networks as plain
from benchmarks.speed.plain_networks import LARGE, SMALL, network
from benchmarks.speed.timing import Job, Table
from skneuro import datasets, models
from skneuro.probes import UnitRecorder

table = Table("Dilated networks")
add = partial(table.add, peer="Conv1d")


def simulate(n_sounds: int, seconds: float, sfreq: float = 16_000) -> datasets.Sounds:
    """Make sounds whose lengths differ by up to a tenth either way."""
    duration = (0.9 * seconds, 1.1 * seconds)
    return datasets.make_sounds(n_sounds, 2, sfreq=sfreq, duration=duration, random_state=1)


def infer(name: str, record: bool, n_sounds: int, seconds: float) -> Job:
    """Record every unit, or predict."""
    net = network(name)
    X = simulate(max(n_sounds, 2), seconds, net.sfreq_).data[:n_sounds]
    ours = UnitRecorder(net, device="cpu").fit().transform if record else net.predict
    return Job(
        partial(ours, X), [partial(plain.record if record else plain.predict, net.module_, X)]
    )


for name, counts, lengths in [(LARGE, (2, 20), (1.3, 13)), (SMALL, (12, 120), (1.5, 6, 60))]:
    for work, interface in [("Record", "`UnitRecorder`"), ("Predict", "estimator")]:
        job = partial(infer, name, work == "Record")
        row = partial(add, f"{work}, {name}", interface)
        row("{} x 1.5 s", counts)(partial(job, seconds=1.5))
        row("1 x {} s", lengths)(partial(job, 1))


def training(architecture: Any, n_units: int, peer_steps: int, n_steps: int) -> Job:
    """Fit from scratch, set-up included."""
    sounds = simulate(20, 1)
    net = models.DilatedConvClassifier(16_000, architecture, n_units, n_steps, device="cpu")
    fit = partial(net.fit, sounds.data, sounds.target)
    return Job(fit, [partial(plain.train, net, peer_steps)], peer_steps / n_steps)


for name, architecture, n_units, steps, peer_steps in [
    (LARGE, "natural", 128, (1, 10), 1),
    (SMALL, "pyramid", 32, (20, 200), 4),
    ('`"speech"`, 12 x 64', "speech", 64, (2, 20), 2),
    ("random 12 x 32", models.sample_architectures(1, random_state=5)[0], 32, (5, 50), 5),
]:
    add(f"Train, {name}", "estimator", "{} steps", steps)(
        partial(training, architecture, n_units, peer_steps)
    )


@add(f"Classify from the units of {SMALL}", "`Pipeline`", "{} x 1.5 s", (12, 120))
def _(n_sounds: int) -> Job:
    net, sounds = network(SMALL), simulate(n_sounds, 1.5)
    pipeline = make_pipeline(UnitRecorder(FrozenEstimator(net), device="cpu"), RidgeClassifier())
    return Job(
        partial(pipeline.fit, sounds.data, sounds.target),
        [lambda: RidgeClassifier().fit(plain.record(net.module_, sounds.data), sounds.target)],
    )


def search(n_jobs: int | None, scale: int) -> Job:
    """Train and score two random architectures on two folds."""
    sounds, architectures = simulate(8 * scale, 1), models.sample_architectures(2, random_state=3)
    net = models.DilatedConvClassifier(16_000, n_units=32, max_steps=3 * scale, device="cpu")
    grid = GridSearchCV(
        net, {"architecture": architectures}, cv=StratifiedKFold(2), refit=False, n_jobs=n_jobs
    )
    few = sounds[:8]
    twins = [
        clone(net).set_params(architecture=layers, max_steps=0).fit(few.data, few.target)
        for layers in architectures
    ]

    def peer() -> None:
        for twin in twins:
            plain.train(twin, 2 * 3)
            plain.predict(twin.module_, few.data)

    return Job(partial(grid.fit, sounds.data, sounds.target), [peer], 1 / scale)


for n_jobs in (None, 2):
    add("Search architectures", f"grid, `n_jobs={n_jobs}`", "{} x (8 sounds, 3 steps)", (1, 10))(
        partial(search, n_jobs)
    )


@table.add("Train a control", "`ShuffledWaveforms`", "{} x 1 s, 10 steps", (40, 400))
def _(n_sounds: int) -> Job:
    sounds = simulate(n_sounds, 1)
    control = models.ShuffledWaveforms(models.DilatedConvClassifier(max_steps=10, device="cpu"))
    return Job(partial(control.fit, sounds.data, sounds.target))


@table.add("Score phone-like labels", "estimator", "{} x 1.5 s", (12, 120))
def _(n_sounds: int) -> Job:
    net, sounds = network(SMALL), simulate(n_sounds, 1.5)
    labels = [net.classes_[np.arange(len(sound)) // 1300 % 10] for sound in sounds.data]
    return Job(partial(net.score, sounds.data, labels))


@table.add("Save and load", "function", "{} units a layer", (100, 316))
def _(n_units: int) -> Job:
    sounds = simulate(4, 1)
    net = models.DilatedConvClassifier(n_units=n_units, max_steps=0).fit(sounds.data, sounds.target)
    return Job(lambda: (models.save_model(net, "net.st"), models.load_model("net.st")))
