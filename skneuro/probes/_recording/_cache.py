"""Keep recordings on disk, a file for each sound, under a name that says what made them."""

import hashlib
import io
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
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


def digest(arrays: Iterable[NDArray[Any]]) -> str:
    """Hash the shapes and the contents of some arrays."""
    state = hashlib.sha256()
    for array in arrays:
        state.update(repr((array.shape, array.dtype)).encode())
        state.update(np.ascontiguousarray(array).view(np.uint8).data)
    return state.hexdigest()[:32]
