"""Save any result, and load it again."""

import json
from typing import Any

from skneuro._container import damaged, read_container, write_container
from skneuro._results._encoding import Arrays, Storable, decode, encode
from skneuro._results._settings import plain
from skneuro._types import PathLike

FORMAT_VERSION = 1


class Result(Storable):
    """The base of every result: a frozen dataclass whose `settings`, if any, are plain values."""

    def __post_init__(self) -> None:
        if hasattr(self, "settings"):
            object.__setattr__(self, "settings", plain(self.settings))

    def save(self, path: PathLike) -> None:
        """Write this result to one file, which `skneuro.load_result` reads.

        A failed save leaves an old file whole.

        Parameters
        ----------
        path : path-like
            By convention it ends in ".safetensors". Its folder must exist.
        """
        arrays: Arrays = {}
        content = json.dumps(encode(self, arrays))
        write_container(path, "result", FORMAT_VERSION, {"content": content}, arrays)


def load_result(path: PathLike) -> Any:
    """Read a result that its ``save`` method wrote. No code in the file is ever run.

    Parameters
    ----------
    path : path-like
        The file.

    Returns
    -------
    result : the class that was saved
        It plots, tabulates and goes into tests as the original did.

    Examples
    --------
    >>> from skneuro import datasets, decoding
    >>> epochs = datasets.make_oddball(1, random_state=0).contrast("fSD")[0]
    >>> decoding.decode(epochs).save("sub-01.safetensors")
    >>> load_result("sub-01.safetensors").scores.shape
    (111,)
    """
    header, arrays = read_container(path, "result", FORMAT_VERSION)
    try:
        result = decode(json.loads(header["content"]), arrays)
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
        raise damaged(path, "result", error) from error
    if not isinstance(result, Result):
        raise damaged(path, "result", TypeError(f"it holds a {type(result).__name__}"))
    return result
