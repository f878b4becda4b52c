"""Keep recordings on disk, a file for each sound, under a name that says what made them."""

import hashlib
import io
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from itertools import count
from numbers import Number
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from skneuro._types import PathLike, Singles
from skneuro._writing import write_atomically

_WITNESS = "test-sound.npy"


class Cache:
    """The recordings of one model with one set of settings, which `identity` stands for.

    Models of one identity can still differ in their code. They are told apart by a `witness`, their
    response to a test sound. That is compared and not hashed, as its rounding may differ between
    runs.
    """

    def __init__(
        self, folder: PathLike, identity: Iterable[NDArray[Any]], witness: NDArray[Any]
    ) -> None:
        name = digest(identity)
        for number in count(1):
            self.folder = Path(folder).expanduser() / f"{name}-{number}"
            self.folder.mkdir(parents=True, exist_ok=True)
            if (known := _read(self.folder / _WITNESS)) is None:
                self.clear()
                _write(self.folder / _WITNESS, witness)
            if known is None or agree(known, witness):
                break

    def clear(self) -> None:
        """Forget every recording."""
        for path in self.folder.glob("sound-*.npy"):
            path.unlink(missing_ok=True)

    def read(self, sound: Singles) -> Singles | None:
        """Return a sound's recording, or None if there is no whole one."""
        return _read(self._path(sound))

    def write(self, sound: Singles, recording: Singles) -> None:
        """Store a sound's recording."""
        _write(self._path(sound), recording)

    def _path(self, sound: Singles) -> Path:
        return self.folder / f"sound-{digest([sound])}.npy"


def agree(first: NDArray[Any], second: NDArray[Any]) -> bool:
    """Tell whether two recordings differ by no more than rounding."""
    rounding = 1e-5 * np.abs(second).max()
    return first.shape == second.shape and np.allclose(first, second, rtol=1e-4, atol=rounding)


def _read(path: Path) -> Any:
    try:
        return np.load(path, allow_pickle=False)
    except (FileNotFoundError, ValueError, EOFError):
        return None


def _write(path: Path, array: NDArray[Any]) -> None:
    content = io.BytesIO()
    np.save(content, array)
    write_atomically(path, content.getvalue())


def describe(value: Any, seen: dict[int, Any] | None = None) -> Iterator[NDArray[Any]]:
    """Yield the numbers and texts that a model holds: weights, settings, hooks and closures."""
    seen = {} if seen is None else seen
    if isinstance(value, torch.Tensor):
        yield value.detach().to_dense().cpu().flatten().view(torch.uint8).numpy()
    elif isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
        yield np.asarray(value)
    elif isinstance(value, str | bytes | Number | None):
        yield np.array(repr(value))
    elif id(value) not in seen and not isinstance(value, type | ModuleType):
        seen[id(value)] = value  # kept, so that no later object gets its id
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
    # What it would pickle, which leaves out what it builds on first use.
    return [value.__getstate__()] if hasattr(value, "__dict__") else []


def digest(arrays: Iterable[NDArray[Any]]) -> str:
    """Hash the shapes and the contents of some arrays."""
    state = hashlib.sha256()
    for array in arrays:
        state.update(repr((array.shape, array.dtype)).encode())
        state.update(np.ascontiguousarray(array).view(np.uint8).data)
    return state.hexdigest()[:32]
