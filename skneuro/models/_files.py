"""Models on disk: one safetensors file, with everything but the weights as JSON in its header."""

import inspect
import json
import warnings
from importlib.resources import as_file, files
from typing import Any

import numpy as np
import torch
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted
from skorch.history import History

from skneuro import encoders
from skneuro._container import damaged, kind_of, read_container, write_container
from skneuro._device import resolve_device
from skneuro._types import Device, Estimator, PathLike
from skneuro._validation import check_choice
from skneuro.models._dilated._classifier import DilatedConvClassifier
from skneuro.models._responses._convolutional._regressor import DilatedConvRegressor
from skneuro.models._responses._linear._regressor import TRFRegressor
from skneuro.models._responses._recurrent._regressor import RecurrentRegressor
from skneuro.models._skorch._eve import Eve

FORMAT_VERSION = 1
PRETRAINED = ("esc10-small", "esc10-deep")
# A file can name these classes and no others, so loading one never runs foreign code.
_MODELS = {
    model.__name__: model
    for model in [DilatedConvClassifier, DilatedConvRegressor, RecurrentRegressor, TRFRegressor]
}
_ENCODERS = {name: getattr(encoders, name) for name in encoders.__all__}
_OPTIMIZERS = {"Eve": Eve, **dict(inspect.getmembers(torch.optim, inspect.isclass))}


def save_model(model: Estimator, path: PathLike, *, credit: str | None = None) -> None:
    """Write a fitted model to one safetensors file. A failed save leaves an old file whole.

    The file holds the weights, the parameters and the history by epoch, but not the optimiser's
    state. Parameters that are Python objects, such as callbacks, are left out with a warning; they
    play no part in predictions.

    Parameters
    ----------
    model : fitted model from `skneuro.models`, or a Pipeline of an encoder and one
        The model to write.
    path : path-like
        The model file; by convention it ends in ".safetensors".
    credit : str or None, default=None
        Where the training data came from. It comes back as ``credit_``.

    Examples
    --------
    >>> from skneuro.models import is_model_file, load_pretrained
    >>> save_model(load_pretrained("esc10-small"), "net.safetensors")
    >>> is_model_file("net.safetensors")
    True
    """
    steps = model.steps if type(model) is Pipeline else []
    model = steps[-1][1] if steps else model
    foreign = [step for _, step in steps[:-1] if type(step) not in _ENCODERS.values()]
    if foreign or type(model) not in _MODELS.values():
        raise TypeError(
            f"save_model saves {', '.join(_MODELS)}, alone or after one of our encoders; got "
            f"{type([*foreign, model][0]).__name__}. From a search, pass best_estimator_."
        )
    check_is_fitted(model)
    header = {
        "model": type(model).__name__,
        "params": _to_json(_storable_params(model)),
        "fitted": _to_json(model._fitted_state()),
        "steps": _to_json(
            [(name, type(step).__name__, step.get_params()) for name, step in steps[:-1]]
            + [name for name, _ in steps[-1:]]
        ),
        "levels": _to_json({name: step.rms_ for name, step in steps[:-1] if hasattr(step, "rms_")}),
        "credit": credit or getattr(model, "credit_", ""),
    }
    if isinstance(model, TRFRegressor):
        weights = {"coef": model.coef_}
    else:
        weights = {name: t.cpu().numpy() for name, t in model.module_.state_dict().items()}
        header["history"] = json.dumps(model._epoch_history(), default=_plain_or_text)
        header["n_steps"] = str(model.n_steps_)
    write_container(path, "model", FORMAT_VERSION, header, weights)


def load_model(path: PathLike, *, device: Device = "auto") -> Any:
    """Read a file that `save_model` wrote.

    Parameters
    ----------
    path : path-like
        The model file; by convention it ends in ".safetensors".
    device : str, default="auto"
        Where the network runs. "auto" means CUDA if there is one, and otherwise the CPU.

    Returns
    -------
    model : fitted model

    Examples
    --------
    >>> from skneuro.models import load_pretrained, save_model
    >>> save_model(load_pretrained("esc10-small"), "net.safetensors")
    >>> len(load_model("net.safetensors").classes_)
    10
    """
    resolved = resolve_device(device)
    header, weights = read_container(path, "model", FORMAT_VERSION)
    if header.get("model") not in _MODELS:
        raise ValueError(
            f"{path} holds a {header.get('model')}, from a newer skneuro. Upgrade skneuro."
        )
    try:
        loaded = _rebuild(header, {name: torch.tensor(w) for name, w in weights.items()})
    except (
        LookupError,
        TypeError,
        ValueError,
        RuntimeError,
        AttributeError,
        OverflowError,
    ) as error:
        raise damaged(path, "model", error) from error
    # Only now, so that a device that fails or is full is not taken for damage to the file.
    model = loaded[-1] if isinstance(loaded, Pipeline) else loaded
    if not isinstance(model, TRFRegressor):
        model.set_params(device=device)._move_to(resolved)
    return loaded


def load_pretrained(name: str = "esc10-small", *, device: Device = "auto") -> DilatedConvClassifier:
    """Load a network that ships with the package.

    Parameters
    ----------
    name : {"esc10-small", "esc10-deep"}, default="esc10-small"
        "esc10-small" is the default classifier, with 10 layers. "esc10-deep" has 12, and is both
        more accurate and more like the auditory pathway. Both tell ten classes of environmental
        sound apart at 16 kHz, and were trained on folds 1-4 of ESC-10 (Piczak, 2015; CC BY 3.0).
        The model's ``credit_`` has the full credit.
    device : str, default="auto"
        Where the network runs. "auto" means CUDA if there is one, and otherwise the CPU.

    Returns
    -------
    model : fitted DilatedConvClassifier

    Examples
    --------
    >>> net = load_pretrained("esc10-small")
    >>> net.sfreq_, len(net.classes_)
    (16000.0, 10)
    """
    check_choice("name", name, PRETRAINED)
    with as_file(files("skneuro.models") / "pretrained" / f"{name}.safetensors") as path:
        return load_model(path, device=device)


def list_pretrained() -> list[str]:
    """List the names that `load_pretrained` takes.

    Examples
    --------
    >>> "esc10-small" in list_pretrained()
    True
    """
    return list(PRETRAINED)


def is_model_file(path: PathLike) -> bool:
    """Tell from its header whether `save_model` wrote a file.

    Parameters
    ----------
    path : path-like
        A file that exists.
    """
    return kind_of(path) == "model"


def _rebuild(header: dict[str, str], weights: dict[str, torch.Tensor]) -> Any:
    if not all(tensor.isfinite().all() for tensor in weights.values()):
        raise ValueError("some weights are not finite")
    model, state = (
        _MODELS[header["model"]](**_from_json(header["params"])),
        _from_json(header["fitted"]),
    )
    if isinstance(model, TRFRegressor):
        model._restore(state, weights["coef"].numpy())
    else:
        # Checked before the network is built, so that a file costs no more memory than it suggests.
        n_claimed, n_stored = model._count_values(state), sum(map(torch.numel, weights.values()))
        if n_claimed != n_stored:
            raise ValueError(
                f"its header describes {n_claimed:,} weights, but it holds {n_stored:,}"
            )
        model.set_params(device="cpu")._restore(state)
        model.module_.load_state_dict(weights)
        model.history = History(json.loads(header["history"]))
        model.n_steps_ = int(header["n_steps"])
    if header["credit"]:
        model.credit_ = header["credit"]
    steps = _from_json(header.get("steps", "[]"))
    if not steps:
        return model
    front = [(name, _ENCODERS[kind](**params).fit()) for name, kind, params in steps[:-1]]
    for name, level in _from_json(header.get("levels", "{}")).items():
        dict(front)[name].rms_ = float(level)
    return Pipeline([*front, (steps[-1], model)])


def _storable_params(model: Estimator) -> dict[str, Any]:
    params = model.get_params(deep=False)
    params.pop("device", None)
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
