"""Turn whatever users compare with the brain, and the baselines, into layers of activations."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from skneuro import encoders, probes, stimuli
from skneuro._progress import progress_bar
from skneuro._types import LayerName, Layers, Singles
from skneuro._validation import check_memory
from skneuro.brain._brain_data import BrainData, cut_to

PERMUTED = "permuted"
_POOLED_RATE = 100  # Hz, of a baseline's features before they are averaged over time
_SOUNDS_AT_ONCE = 40
_HARMLESS_LEAD = 0.005  # s


@dataclass(frozen=True)
class System:
    """One model's response to each distinct sound.

    Attributes
    ----------
    layers : mapping of name to activations
        An array of shape (n_sounds, n_units), or for each sound one of shape (n_units, n_times).
    looks_ahead : bool or None
        Whether a time course depends on sound that is yet to come. None if that is not known.
    level : float
        The sounds' level in dB above the one that the model knows; NaN if it states none.
    twin : System or None
        The same model with permuted weights.
    """

    layers: Mapping[LayerName, Any]
    looks_ahead: bool | None = None
    level: float = np.nan
    twin: "System | None" = field(default=None, repr=False)


def name_models(models: Any) -> dict[str, Any]:
    """Name one model, or each of a list. A mapping has its names already."""
    if isinstance(models, Mapping):
        names, items = [str(name) for name in models], list(models.values())
    else:
        items = list(models) if isinstance(models, list | tuple) else [models]
        names = [getattr(item, "name", None) or "model" for item in items]
        names = [f"{n} {i}" if names.count(n) > 1 else n for i, n in enumerate(names, start=1)]
    if not items or len(set(names)) < len(names):
        raise ValueError(f"Give at least one model, and each its own name; got {names}.")
    for item in items:
        if isinstance(item, str):
            raise TypeError(f"{item!r} is a name. Load it first, as with probes.load_hub_model.")
    return dict(zip(names, items, strict=True))


def record_systems(
    models: Mapping[str, Any],
    data: BrainData,
    *,
    layers: Layers,
    with_twins: bool,
    seed: int,
    verbose: int,
    **recorder_params: Any,
) -> dict[str, System]:
    """Play the sounds to each model. All are prepared first, so that a mistake shows at once."""
    options = {"out_sfreq": data.out_sfreq, "random_state": seed, **recorder_params}
    given = {name: _given(x, data, name) for name, x in models.items() if _is_features(x)}
    recorders = {
        name: _fit_recorder(model, layers, data.sfreq, options)
        for name, model in models.items()
        if name not in given
    }
    n_units = (1 + with_twins) * sum(one.get_support().sum() for one in recorders.values())
    n_bytes = 4 * n_units * sum(one.shape[2] for one in data.trials)
    check_memory(n_bytes, "Recording these layers", "Choose fewer layers, or a lower rate.")
    for name, recorder in recorders.items():
        twin = None
        if with_twins and probes.has_weights(recorder.model):
            permuted = probes.make_twin(recorder.model, PERMUTED, random_state=seed)
            twin_recorder = _copy(recorder, permuted).fit()
            twin = System(_record(twin_recorder, data, f"{name}, {PERMUTED}", verbose))
        looks_ahead = None if data.out_sfreq is None else _looks_ahead(recorder, data.out_sfreq)
        level = 20 * np.log10(stimuli.mean_rms(data.sounds) / recorder.preparation_.rms)
        given[name] = System(_record(recorder, data, name, verbose), looks_ahead, level, twin)
    return {name: given[name] for name in models}


def acoustic_baselines(data: BrainData) -> dict[str, System]:
    """Describe the sounds by a cochleagram, and by its spectrotemporal modulations."""
    rate = data.out_sfreq or _POOLED_RATE
    baselines = {}
    for name, encoder in [
        ("cochleagram", encoders.ear_cochleagram(data.sfreq, rate)),
        ("modulation", encoders.SpectrotemporalModulation(data.sfreq, out_sfreq=rate)),
    ]:
        features = []
        for start in range(0, len(data.sounds), _SOUNDS_AT_ONCE):
            courses = encoder.transform(data.sounds[start : start + _SOUNDS_AT_ONCE])
            features += [x if data.out_sfreq else x.mean(axis=1) for x in courses]
        baselines[name] = System({1: _gathered(features, data)}, looks_ahead=False)
    return baselines


def _is_features(model: Any) -> bool:
    return isinstance(model, np.ndarray | pd.DataFrame | list | tuple)


def _given(features: Any, data: BrainData, name: str) -> System:
    """Take features that the user computed, with a row for each row of the sounds."""
    rows = features if isinstance(features, list | tuple) else np.asarray(features)
    n_axes, shape = (2, "n_units, n_times") if data.out_sfreq else (1, "n_units")
    if len(rows) != len(data.places) or any(np.ndim(row) != n_axes for row in rows):
        raise ValueError(
            f"The features {name!r} must have the shape ({len(data.places)}, {shape}). A list "
            "stands for several models, so put a list of features in a mapping."
        )
    distinct = [np.asarray(rows[row], dtype=np.float32) for row in data.firsts]
    if not all(np.isfinite(x).all() for x in distinct):
        raise ValueError(f"The features {name!r} have NaN or infinite values.")
    return System({1: _gathered(distinct, data)})


def _gathered(features: list[Singles], data: BrainData) -> Any:
    return cut_to(features, data.trials) if data.out_sfreq else np.array(features)


def _fit_recorder(
    model: Any, layers: Layers, sfreq: float, options: dict[str, Any]
) -> probes.UnitRecorder:
    if not isinstance(model, probes.BaseProbe):
        rate = probes.expected_sfreq(model) or sfreq
        return probes.UnitRecorder(model, layers, sfreq=rate, **options).fit()
    if not hasattr(model, "units_"):
        rate = model.sfreq or probes.expected_sfreq(model.model) or sfreq
        model = _copy(model, model.model).set_params(sfreq=rate).fit()
    support = model.get_support()
    own = {"sfreq": model.sfreq, "rms": model.rms, "select": lambda units: support}
    options = options | {"cache": options["cache"] or getattr(model, "cache", None)}
    pooling = "mean" if options["out_sfreq"] else model.pooling or "mean"
    return probes.UnitRecorder(model.model_, model.layers, pooling, **own, **options).fit()


def _copy(probe: Any, model: Any) -> Any:
    """Make an unfitted probe like this one. `clone` alone would wipe the model's weights."""
    return clone(copy.copy(probe).set_params(model=None)).set_params(model=model)


def _record(
    recorder: probes.UnitRecorder, data: BrainData, name: str, verbose: int
) -> dict[LayerName, Any]:
    resampler = encoders.Resampler(data.sfreq, recorder.preparation_.require_sound_input().sfreq)
    # A cache checks the model at each call, so it gets all sounds at once.
    size = len(data.sounds) if recorder.cache else _SOUNDS_AT_ONCE
    recordings: list[Singles] = []
    with progress_bar(None, name, len(data.sounds), verbose=verbose, unit="sound") as bar:
        for start in range(0, len(data.sounds), size):
            recordings += list(
                recorder.transform(resampler.transform(data.sounds[start : start + size]))
            )
            bar.update(len(recordings) - start)
    if data.out_sfreq:  # resampling can round a sound down by a sample, and so by a step
        recordings = [
            _lengthened(x, one.shape[2]) for x, one in zip(recordings, data.trials, strict=True)
        ]
    labels = recorder.units_.loc[recorder.get_support(), "layer"].to_numpy()
    layers = {}
    for label in pd.unique(labels).tolist():
        first, last = np.flatnonzero(labels == label)[[0, -1]]
        units = [x[first : last + 1] for x in recordings]
        layers[label] = units if data.out_sfreq else np.array(units)
    return layers


def _lengthened(x: Singles, n_steps: int) -> Singles:
    return (
        x[:, :n_steps]
        if x.shape[1] >= n_steps
        else x[:, np.minimum(range(n_steps), x.shape[1] - 1)]
    )


def _looks_ahead(recorder: probes.UnitRecorder, out_sfreq: float) -> bool:
    """Change the second half of a sound, and see whether the response to the first half changes."""
    preparation = recorder.preparation_
    half = preparation.n_unheard + round(preparation.sfreq * max(0.5, 4 / out_sfreq))
    noise = preparation.usual_rms * np.random.default_rng(0).standard_normal(2 * half)
    changed = noise * np.repeat([1, -3], half)
    uncached = copy.copy(recorder).set_params(cache=None)
    first, again, other = uncached.transform([noise, noise, changed])
    # Padded convolutions and centred windows reach a few milliseconds ahead, as any filter does.
    margin = 1 / out_sfreq + _HARMLESS_LEAD
    is_before = recorder.times(noise) < half / preparation.sfreq - margin
    change, own_noise = (np.abs(x - first)[:, is_before].max(axis=1) for x in (other, again))
    return bool(np.any(change > 10 * own_noise + 1e-3 * np.abs(first).max(axis=1) + 1e-12))
