"""Train and measure a study's networks, keeping each on disk as soon as it is done."""

import hashlib
import inspect
import io
import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any

import cloudpickle
import joblib
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import clone
from tqdm.auto import tqdm

import skneuro
from skneuro import brain, models
from skneuro._writing import write_atomically
from skneuro.cluster import parallel, sharing_data
from skneuro.datasets import Sounds
from skneuro.models._labelled_sounds import label_runs
from skneuro.probes import FrequencyProbe, FrequencyTuning, ModulationProbe, ModulationTuning
from skneuro.stimuli import mean_rms, rms

_FORMAT = 2
_FREQUENCY_ARRAYS = (
    "frequencies",
    "amplitudes",
    "responses",
    "silence",
    "layers",
    "activity_scale",
)
_MODULATION_ARRAYS = ("rates", "synchrony", "activity", "baseline", "layers", "aliased")


@dataclass(frozen=True)
class Job:
    """One network. An original is also tracked every so many steps, and played tones."""

    model: Any
    protocol: str
    track_every: int | None = None
    reference: Any = None
    equal_level: bool = False


@dataclass(frozen=True)
class Network:
    """A trained network, and what was measured on it. The last four are for originals only."""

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
        is_test: NDArray[np.bool_],
        folder: Path | None,
        n_jobs: Any,
        verbose: int,
    ) -> None:
        self.sounds, self.is_test, self.folder = sounds, is_test, folder
        self.n_jobs, self.verbose = n_jobs, verbose
        per_sound = isinstance(sounds.target, np.ndarray)
        labels = [[sounds.target]] if per_sound else map(label_runs, sounds.target, count())
        self.data_key = _digest(
            [hashlib.sha256(np.ascontiguousarray(sound).data).hexdigest() for sound in sounds.data],
            [_digest(*parts) for parts in labels],
            sounds.groups,
            is_test,
        )

    def key(self, *settings: Any) -> str:
        """Name a result after everything that it depends on."""
        return _digest(self.data_key, skneuro.__version__, _FORMAT, *settings)[:16]

    def run(self, jobs: Mapping[str, Job]) -> dict[str, Network]:
        """Give each job's result, and train only those that are not on disk."""
        done = {
            name: _load(path)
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
            for name, network in tqdm(
                results, "Networks", len(jobs), initial=len(done), disable=not self.verbose
            ):
                if path := self._path(name, jobs[name]):
                    _save(network, path)
                done[name] = network
        return {name: done[name] for name in jobs}

    def _path(self, name: str, job: Job) -> Path | None:
        if self.folder is None:
            return None
        return self.folder / f"{name}-{self.key(job)}.npz"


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


def _run(name: str, job: Job, sounds: Sounds, is_test: NDArray[np.bool_]) -> tuple[str, Network]:
    if job.equal_level:
        sounds = _at_equal_level(sounds, mean_rms(sounds[~is_test].data))
    train, test = sounds[~is_test], sounds[is_test]
    model = clone(job.model)
    net = getattr(model, "model", model)
    options = {"device": net.device, "n_jobs": 1}

    def modulation(subject: Any) -> ModulationTuning:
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


def _save(network: Network, path: Path) -> None:
    """Write the model, and then the measurements, whose presence marks the job as done."""
    models.save_model(network.model, path.with_suffix(".safetensors"))
    arrays: dict[str, Any] = {"accuracy": network.accuracy}
    for name, keys in [
        ("tuning", _MODULATION_ARRAYS),
        ("untrained", _MODULATION_ARRAYS),
        ("frequency", _FREQUENCY_ARRAYS),
    ]:
        if (result := getattr(network, name)) is not None:
            arrays |= {f"{name}.{key}": getattr(result, key) for key in keys}
            arrays[f"{name}.settings"] = json.dumps(dict(result.settings))
    if network.development is not None:
        arrays["development"] = network.development.to_frame().to_numpy()
        arrays["confusion"] = network.confusion.to_numpy()
        arrays["classes"] = np.array(network.confusion.index.tolist())
    content = io.BytesIO()
    np.savez(content, allow_pickle=False, **arrays)
    write_atomically(path, content.getvalue())


def _load(path: Path) -> Network:
    with np.load(path) as file:
        arrays = dict(file)

    def result(name: str, kind: Any, keys: tuple[str, ...]) -> Any:
        settings = json.loads(arrays[f"{name}.settings"].item())
        return kind(**{key: arrays[f"{name}.{key}"] for key in keys}, settings=settings)

    model = models.load_model(path.with_suffix(".safetensors"))
    basics = (
        model,
        float(arrays["accuracy"]),
        result("tuning", ModulationTuning, _MODULATION_ARRAYS),
    )
    if "development" not in arrays:
        return Network(*basics)
    table, classes = arrays["development"], arrays["classes"]
    steps, layers = (
        pd.Index(table[:, 0].astype(int), name="step"),
        pd.Index(basics[2].layer_order, name="layer"),
    )
    return Network(
        *basics,
        result("untrained", ModulationTuning, _MODULATION_ARRAYS),
        brain.Development(
            pd.DataFrame(table[:, 1:3], steps, ["accuracy", "cascade"]),
            *(pd.DataFrame(part, steps, layers) for part in np.hsplit(table[:, 3:], 2)),
        ),
        result("frequency", FrequencyTuning, _FREQUENCY_ARRAYS),
        pd.DataFrame(
            arrays["confusion"], pd.Index(classes, name="true"), pd.Index(classes, name="predicted")
        ),
    )
