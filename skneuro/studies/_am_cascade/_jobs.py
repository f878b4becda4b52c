"""Train and measure a study's networks, keeping each on disk as soon as it is done."""

import hashlib
import inspect
import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

import cloudpickle
import joblib
import numpy as np
import pandas as pd
from sklearn.base import clone

import skneuro
from skneuro import brain, load_result, models
from skneuro._progress import progress_bar
from skneuro._results import Result
from skneuro._types import BaseEpochs, Mask
from skneuro.cluster import parallel, sharing_data
from skneuro.datasets import Sounds
from skneuro.probes import FrequencyProbe, ModulationProbe, ModulationTuning
from skneuro.stimuli import mean_rms, rms

_RESULT = "-result"


@dataclass(frozen=True)
class Job:
    """One network. An original is also tracked every so many steps, and played tones."""

    model: Any
    protocol: str
    track_every: int | None = None
    reference: Any = None
    equal_level: bool = False


@dataclass(frozen=True)
class Network(Result):
    """A trained network of the AM-tuning study, and what was measured on it.

    Attributes
    ----------
    model : DilatedConvClassifier
        The fitted network.
    accuracy : float
        The share of the test sounds' frames that it gets right.
    tuning : ModulationTuning
        Of its units.
    untrained : ModulationTuning or None
        That of the weights that it started from. This and the rest are None for a control.
    development : Development or None
        Its accuracy and similarity over training.
    frequency : FrequencyTuning or None
        Its responses to tones.
    confusion : DataFrame or None
        The test frames, by true and predicted class.
    """

    model: models.DilatedConvClassifier
    accuracy: float
    tuning: ModulationTuning
    untrained: Any = None
    development: Any = None
    frequency: Any = None
    confusion: Any = None


class Runner:
    """Runs jobs on one data set. A result is reused only if data, job and version all match."""

    def __init__(
        self,
        sounds: Sounds,
        is_test: Mask,
        folder: Path | None,
        n_jobs: int | None,
        verbose: int,
    ) -> None:
        self.sounds, self.is_test, self.folder = sounds, is_test, folder
        self.n_jobs, self.verbose = n_jobs, verbose
        rows = [sounds.target] if isinstance(sounds.target, np.ndarray) else sounds.target
        labels = (pd.util.hash_pandas_object(pd.Series(row), index=False) for row in rows)
        self.data_key = _digest(
            [
                hashlib.sha256(np.ascontiguousarray(row).data).hexdigest()
                for row in chain(sounds.data, labels)
            ],
            sounds.groups,
            is_test,
        )

    def key(self, *settings: Any) -> str:
        """Name a result after everything that it depends on."""
        return _digest(self.data_key, skneuro.__version__, *settings)[:16]

    def run(self, jobs: Mapping[str, Job]) -> dict[str, Network]:
        """Return each job's result, and train only those that are not on disk."""
        done = {
            name: load_result(path)
            for name, job in jobs.items()
            if (path := self._path(name, job)) and path.exists()
        }
        calls = (
            joblib.delayed(_run)(name, job, self.sounds, self.is_test)
            for name, job in jobs.items()
            if name not in done
        )
        with sharing_data():
            results = parallel(self.n_jobs, batch_size=1, return_as="generator_unordered")(calls)
            for name, network in progress_bar(
                results, "Networks", len(jobs), verbose=self.verbose, initial=len(done)
            ):
                if path := self._path(name, jobs[name]):
                    # The model alone, for `load_model`. The other file marks the job as done.
                    models.save_model(network.model, path.with_name(path.name.replace(_RESULT, "")))
                    network.save(path)
                done[name] = network
        return {name: done[name] for name in jobs}

    def _path(self, name: str, job: Job) -> Path | None:
        if self.folder is None:
            return None
        return self.folder / f"{name}-{self.key(job)}{_RESULT}.safetensors"


def _digest(*values: Any) -> str:
    """Hash by content. A pickle's bytes would also depend on which objects are shared."""

    def describe(value: Any) -> Any:
        if hasattr(value, "tolist"):
            return value.tolist()
        if isinstance(value, type):
            return f"{value.__module__}.{value.__qualname__}"
        if inspect.isroutine(value):
            return joblib.hash(cloudpickle.dumps(value))
        state = value.get_params(deep=False) if hasattr(value, "get_params") else vars(value)
        return [type(value), {k: v for k, v in state.items() if k not in ("device", "verbose")}]

    return hashlib.sha256(json.dumps(values, default=describe, sort_keys=True).encode()).hexdigest()


def _run(name: str, job: Job, sounds: Sounds, is_test: Mask) -> tuple[str, Network]:
    if job.equal_level:
        sounds = _at_equal_level(sounds, mean_rms(sounds[~is_test].data))
    train, test = sounds[~is_test], sounds[is_test]
    model = clone(job.model)
    net = getattr(model, "model", model)
    options = {"device": net.device, "n_jobs": 1}

    def modulation(subject: BaseEpochs) -> ModulationTuning:
        return ModulationProbe(subject, job.protocol, **options).fit().tuning_

    if job.track_every is None:
        model.fit(train.data, train.target, groups=train.groups)
        accuracy = model.score(test.data, test.target)
        return name, Network(getattr(model, "model_", model), accuracy, modulation(model))
    tracker = brain.SimilarityTracker(
        test.data, test.target, every=job.track_every, reference=job.reference
    )
    callbacks = model.callbacks
    model.set_params(callbacks=[*(callbacks or []), tracker]).fit(
        train.data, train.target, groups=train.groups
    )
    model.set_params(callbacks=callbacks)
    tones = FrequencyProbe(model, job.protocol, **options).below_nyquist(sounds.sfreq)
    development = tracker.development_
    return name, Network(
        model,
        float(development.curves["accuracy"].iloc[-1]),
        modulation(model),
        modulation(model.untrained(model.random_state)),
        development,
        tones.fit().tuning_,
        model.confusion_matrix(test.data, test.target),
    )


def _at_equal_level(sounds: Sounds, level: float) -> Sounds:
    """Bring every sound to one RMS. Silent ones stay silent."""
    gains = [np.float32(level / (rms(sound) or level)) for sound in sounds.data]
    return replace(sounds, data=[g * sound for g, sound in zip(gains, sounds.data, strict=True)])
