"""Turn a result into JSON and numeric arrays, and back.

Numbers, text, None and lists are themselves. Everything else is ``{"type": ..., "value": ...}``.
"""

import dataclasses
import importlib
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]
# A file can name public `Storable` classes of these packages, and no other code.
_PACKAGES = ("brain", "decoding", "models", "probes", "stats", "stimuli", "studies")


class Storable:
    """A public dataclass that a result file may hold. Its fields' names are part of the format."""

    def _to_state(self) -> dict[str, Any]:
        fields = dataclasses.fields(self)  # type: ignore[arg-type]
        return {field.name: getattr(self, field.name) for field in fields}

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        return cls(**state)


def encode(value: Any, arrays: Arrays) -> Any:
    """Describe `value` in JSON's types, and add its numeric arrays to `arrays`."""
    if isinstance(value, np.generic) and value.dtype.kind in "biufU":
        return value.item()
    if isinstance(value, str | int | float | None):
        return value
    if isinstance(value, list):
        return [encode(item, arrays) for item in value]
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        arrays[name := str(len(arrays))] = value
        return {"type": "array", "value": name}
    kind, parts = _take_apart(value)
    return {"type": kind, "value": encode(parts, arrays)}


def decode(node: Any, arrays: Arrays) -> Any:
    """Rebuild what `encode` described."""
    if isinstance(node, list):
        return [decode(item, arrays) for item in node]
    if not isinstance(node, dict):
        return node
    if node["type"] == "array":
        return arrays[node["value"]]
    return _put_together(node["type"], decode(node["value"], arrays))


def _take_apart(value: Any) -> tuple[str, list[Any]]:
    match value:
        case Storable():
            return _public_name(type(value)), [value._to_state()]
        case bytes():  # labels from HDF5 files
            return "bytes", [value.decode("latin-1")]
        case np.ndarray() if value.dtype.kind == "S":
            return "byte strings", [np.strings.decode(value, "latin-1")]
        case tuple():
            return "tuple", list(value)
        case Mapping() if hasattr(value, "ch_names"):
            return "info", [value.to_json_dict()]  # type: ignore[attr-defined]
        case Mapping():
            return "dict", [list(value.keys()), list(value.values())]
        case np.ndarray() if value.dtype.kind in "mM":
            return "dates", [value.astype(np.int64), value.dtype.str]
        case np.ndarray():
            return "text" if value.dtype.kind == "U" else "objects", [list(value.flat), value.shape]
        case pd.MultiIndex():
            return "levels", [list(value.levels), list(value.codes), list(value.names)]
        case pd.Index():
            return "index", [value.to_numpy(), value.name]
        case pd.DataFrame():
            return "table", [value.index, value.columns, [c.to_numpy() for _, c in value.items()]]
        case _ if hasattr(value, "fit"):
            with tempfile.TemporaryDirectory() as folder:
                _package("models").save_model(value, path := Path(folder, "model"))
                return "model", [np.fromfile(path, np.uint8)]
    raise TypeError(f"A result file cannot hold {value!r}, which is a {type(value).__name__}.")


def _put_together(kind: str, parts: list[Any]) -> Any:
    match kind, parts:
        case "bytes", [text]:
            return text.encode("latin-1")
        case "byte strings", [text]:
            return np.strings.encode(text, "latin-1")
        case "tuple", _:
            return tuple(parts)
        case "info", [fields]:
            return importlib.import_module("mne").Info.from_json_dict(fields)
        case "dict", [keys, values]:
            return dict(zip(keys, values, strict=True))
        case "dates", [ticks, dtype]:
            return ticks.astype(dtype)
        case "text", [items, shape]:
            return np.array(items, dtype=str).reshape(shape)
        case "objects", [items, shape]:
            return np.fromiter(items, dtype=object).reshape(shape)
        case "levels", [levels, codes, names]:
            return pd.MultiIndex(levels, codes, names=names)
        case "index", [values, name]:
            return pd.Index(values, name=name, tupleize_cols=False)
        case "table", [index, names, columns]:
            return pd.DataFrame(dict(enumerate(columns)), index).set_axis(names, axis=1)
        case "model", [content]:
            with tempfile.TemporaryDirectory() as folder:
                content.tofile(path := Path(folder, "model"))
                return _package("models").load_model(path)
    return _storable_class(kind)._from_state(*parts)


def _public_name(cls: type) -> str:
    name = f"{[*cls.__module__.split('.'), ''][1]}.{cls.__name__}"
    if not cls.__module__.startswith("skneuro.") or _storable_class(name) is not cls:
        raise TypeError(f"A result file holds only skneuro's own classes, and not {cls.__name__}.")
    return name


def _storable_class(name: str) -> type[Storable]:
    package, _, class_name = name.partition(".")
    found = getattr(_package(package), class_name, None) if package in _PACKAGES else None
    if not (isinstance(found, type) and issubclass(found, Storable)):
        raise LookupError(f"it holds a {name!r}, which this skneuro lacks; a newer one may have it")
    return found


def _package(name: str) -> Any:
    """Import a package only when a file needs it, since most of them stand above this one."""
    return importlib.import_module(f"skneuro.{name}")
