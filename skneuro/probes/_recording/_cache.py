"""Keep recordings on disk, a file for each sound, under a name that says what made them."""

import hashlib
import io
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from numbers import Number
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from skneuro._types import PathLike, Singles
from skneuro._writing import write_atomically


class Cache:
    """The recordings of one model with one set of settings, which `identity` stands for."""

    def __init__(self, folder: PathLike, identity: Iterable[NDArray[Any]]) -> None:
        self.folder = Path(folder).expanduser() / digest(identity)
        self.folder.mkdir(parents=True, exist_ok=True)

    def read(self, sound: Singles) -> Singles | None:
        """Return a sound's recording, or None if there is no whole one."""
        try:
            return np.load(self._path(sound), allow_pickle=False)
        except (FileNotFoundError, ValueError, EOFError):
            return None

    def write(self, sound: Singles, recording: Singles) -> None:
        """Store a sound's recording."""
        content = io.BytesIO()
        np.save(content, recording)
        write_atomically(self._path(sound), content.getvalue())

    def _path(self, sound: Singles) -> Path:
        return self.folder / f"{digest([sound])}.npy"


def describe(value: Any, seen: set[int] | None = None) -> Iterator[NDArray[Any]]:
    """Yield the numbers and texts that a model holds: weights, settings, hooks and closures."""
    seen = set() if seen is None else seen
    if isinstance(value, torch.Tensor):
        yield value.detach().to_dense().cpu().flatten().view(torch.uint8).numpy()
    elif isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
        yield np.asarray(value)
    elif isinstance(value, str | bytes | Number | None):
        yield np.array(repr(value))
    elif id(value) not in seen and not isinstance(value, type | ModuleType):
        seen.add(id(value))
        yield np.array(type(value).__qualname__)
        for part in _parts(value):
            yield from describe(part, seen)


def _parts(value: Any) -> Iterable[Any]:
    match value:
        case Mapping():  # not its keys: those of hooks differ from run to run
            return value.values()
        case list() | tuple():
            return value
        case FunctionType():
            cells = [cell.cell_contents for cell in value.__closure__ or ()]
            # A list that a function holds may be a log, which grows without changing its results.
            held = [cell for cell in cells if not isinstance(cell, list | dict)]
            return [value.__code__.co_code, value.__code__.co_consts, value.__defaults__, *held]
        case partial():
            return [value.func, value.args, value.keywords]
    return getattr(value, "__dict__", {}).values()


def digest(arrays: Iterable[NDArray[Any]]) -> str:
    """Hash the shapes and the contents of some arrays."""
    state = hashlib.sha256()
    for array in arrays:
        state.update(repr((array.shape, array.dtype)).encode())
        state.update(np.ascontiguousarray(array).view(np.uint8).data)
    return state.hexdigest()[:32]
