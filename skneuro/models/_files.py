"""Models on disk: one safetensors file, with everything but the weights as JSON in its header."""

import inspect
import json
import os
import warnings
from importlib.resources import as_file, files
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open
from sklearn.pipeline import Pipeline
from skorch.history import History

from skneuro import encoders
from skneuro._validation import check_choice
from skneuro._writing import write_atomically
from skneuro.models._device import resolve_device
from skneuro.models._dilated_classifier import DilatedConvClassifier
from skneuro.models._eve import Eve
from skneuro.models._recurrent_regressor import RecurrentRegressor

FORMAT_VERSION = 1
PRETRAINED = ("esc10-small",)
# A file can name these classes and no others, so loading one never runs foreign code.
_MODELS = {model.__name__: model for model in [DilatedConvClassifier, RecurrentRegressor]}
_ENCODERS = {name: getattr(encoders, name) for name in encoders.__all__}
_OPTIMIZERS = {"Eve": Eve, **dict(inspect.getmembers(torch.optim, inspect.isclass))}


def save_model(model: Any, path: str | os.PathLike[str], *, credit: str | None = None) -> None:
    """Write a fitted model to one safetensors file. A failed save leaves an old file whole.

    The file holds the weights, the parameters and the history by epoch, but not the optimiser's
    state. Parameters that are Python objects, such as callbacks, are left out with a warning; they
    play no part in predictions.

    Parameters
    ----------
    model : fitted model from `skneuro.models`, or a Pipeline of an encoder and one
    path : path-like
    credit : str or None, default=None
        Where the training data came from. It comes back as ``credit_``.
    """
    steps = model.steps if type(model) is Pipeline else []
    model = steps[-1][1] if steps else model
    foreign = [step for _, step in steps[:-1] if type(step) not in _ENCODERS.values()]
    if foreign or type(model) not in _MODELS.values():
        raise TypeError(
            f"save_model saves {' and '.join(_MODELS)}, alone or after one of our encoders; got "
            f"{type([*foreign, model][0]).__name__}. From a search, pass best_estimator_."
        )
    model.check_is_fitted()
    header = {
        "format": "skneuro",
        "format_version": str(FORMAT_VERSION),
        "model": type(model).__name__,
        "params": _to_json(_storable_params(model)),
        "fitted": _to_json(model._fitted_state()),
        "history": json.dumps(model._epoch_history(), default=_plain_or_text),
        "steps": _to_json(
            [(name, type(step).__name__, step.get_params()) for name, step in steps[:-1]]
            + [name for name, _ in steps[-1:]]
        ),
        "n_steps": str(model.n_steps_),
        "credit": credit or getattr(model, "credit_", ""),
    }
    weights = {name: t.cpu().contiguous() for name, t in model.module_.state_dict().items()}
    write_atomically(Path(path), safetensors.torch.save(weights, header))


def load_model(path: str | os.PathLike[str], *, device: Any = "auto") -> Any:
    """Read a file that `save_model` wrote.

    Parameters
    ----------
    path : path-like
    device : str, default="auto"

    Returns
    -------
    model : fitted model
    """
    resolve_device(device)
    if not Path(path).is_file():
        raise FileNotFoundError(f"There is no model file at {path}.")
    damaged = f"{path} is truncated, damaged or not a skneuro model. Copy or save it again."
    try:
        with safe_open(path, framework="pt") as file:
            header = file.metadata() or {}
            weights = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except SafetensorError as error:
        raise ValueError(f"{damaged} ({error})") from error
    if header.get("format") != "skneuro" or not header.get("format_version", "").isdecimal():
        raise ValueError(f"{path} is not a skneuro model: load_model reads what save_model wrote.")
    if int(header["format_version"]) > FORMAT_VERSION or header.get("model") not in _MODELS:
        raise ValueError(
            f"{path} comes from a newer skneuro ({header.get('model')}, format version "
            f"{header['format_version']}; this one reads up to {FORMAT_VERSION}). Upgrade skneuro."
        )
    try:
        return _rebuild(header, weights, device)
    except (
        LookupError,
        TypeError,
        ValueError,
        RuntimeError,
        AttributeError,
        OverflowError,
    ) as error:
        raise ValueError(f"{damaged} ({error})") from error


def load_pretrained(name: str = "esc10-small", *, device: Any = "auto") -> DilatedConvClassifier:
    """Load a network that ships with the package.

    Parameters
    ----------
    name : {"esc10-small"}, default="esc10-small"
        Ten classes of environmental sound at 16 kHz, trained on folds 1-4 of ESC-10 (Piczak, 2015;
        CC BY 3.0). The model's ``credit_`` has the full credit.
    device : str, default="auto"

    Returns
    -------
    model : fitted DilatedConvClassifier
    """
    check_choice("name", name, PRETRAINED)
    with as_file(files("skneuro.models") / "pretrained" / f"{name}.safetensors") as path:
        return load_model(path, device=device)


def is_model_file(path: Path) -> bool:
    """Tell from its header whether `save_model` wrote a file."""
    try:
        with safe_open(path, framework="pt") as file:
            return (file.metadata() or {}).get("format") == "skneuro"
    except SafetensorError:
        return False


def _rebuild(header: dict[str, str], weights: dict[str, torch.Tensor], device: Any) -> Any:
    if not all(tensor.isfinite().all() for tensor in weights.values()):
        raise ValueError("some weights are not finite")
    model = _MODELS[header["model"]](**_from_json(header["params"]), device=device)
    state = _from_json(header["fitted"])
    # Before the network is built, so that a file never costs more memory than its size suggests.
    n_claimed, n_stored = model._count_values(state), sum(map(torch.numel, weights.values()))
    if n_claimed != n_stored:
        raise ValueError(f"its header describes {n_claimed:,} weights, but it holds {n_stored:,}")
    model._restore(state)
    model.module_.load_state_dict(weights)
    model.history = History(json.loads(header["history"]))
    model.n_steps_ = int(header["n_steps"])
    if header["credit"]:
        model.credit_ = header["credit"]
    steps = _from_json(header.get("steps", "[]"))
    if not steps:
        return model
    front = [(name, _ENCODERS[kind](**params).fit()) for name, kind, params in steps[:-1]]
    return Pipeline([*front, (steps[-1], model)])


def _storable_params(model: Any) -> dict[str, Any]:
    params = model.get_params(deep=False)
    del params["device"]
    left_out = [name for name, value in params.items() if not _is_storable(value)]
    if left_out:
        warnings.warn(
            f"The file leaves out {', '.join(left_out)}, which only a pickle could hold. "
            "Predictions are not affected; set them again before training on.",
            stacklevel=3,
        )
    # Settings of an optimiser or of callbacks mean nothing without them.
    return {
        name: value
        for name, value in params.items()
        if name not in left_out and name.partition("__")[0] not in left_out
    }


def _is_storable(value: Any) -> bool:
    try:
        _to_json(value)
    except TypeError:
        return False
    return True


def _to_json(value: Any) -> str:
    return json.dumps(_tagged(value))


def _tagged(value: Any) -> Any:
    """Mark the types that JSON would lose, so that parameters come back equal."""
    if isinstance(value, dict):
        return {key: _tagged(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        items = [_tagged(item) for item in value]
        return items if isinstance(value, list) else {"__tuple__": items}
    if isinstance(value, type) and _OPTIMIZERS.get(value.__name__) is value:
        return {"__optimizer__": value.__name__}
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else value


def _from_json(text: str) -> Any:
    def untag(item: dict[str, Any]) -> Any:
        if "__optimizer__" in item:
            return _OPTIMIZERS[item["__optimizer__"]]
        return tuple(item["__tuple__"]) if "__tuple__" in item else item

    return json.loads(text, object_hook=untag)


def _plain_or_text(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)
