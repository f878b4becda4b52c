"""The file that models and results are kept in: safetensors, with a header that says what it is."""

from pathlib import Path
from typing import Any

from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from skneuro._types import PathLike
from skneuro._writing import write_atomically

# The header's "format" for each kind of file, and the function that reads it.
_FORMATS = {"model": "skneuro", "result": "skneuro-result"}
_READERS = {"model": "skneuro.models.load_model", "result": "skneuro.load_result"}


def write_container(
    path: PathLike, kind: str, version: int, header: dict[str, str], arrays: dict[str, NDArray[Any]]
) -> None:
    """Write a "model" or a "result" in one step, so that a failure leaves an old file whole."""
    in_c_order = {name: array.copy(order="C") for name, array in arrays.items()}
    header = {"format": _FORMATS[kind], "format_version": str(version), **header}
    write_atomically(Path(path), save(in_c_order, header))


def read_container(
    path: PathLike, kind: str, version: int
) -> tuple[dict[str, str], dict[str, NDArray[Any]]]:
    """Read the header and the arrays of a "model" or a "result" of at most `version`."""
    if not Path(path).is_file():
        raise FileNotFoundError(f"There is no {kind} file at {path}.")
    try:
        with safe_open(path, framework="numpy") as file:
            header = file.metadata() or {}
            _check_header(header, path, kind, version)
            return header, {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (SafetensorError, TypeError) as error:
        raise damaged(path, kind, error) from error


def kind_of(path: PathLike) -> str | None:
    """Tell from its header whether a file is a "model", a "result", or neither."""
    try:
        with safe_open(path, framework="numpy") as file:
            return _kind_in(file.metadata() or {})
    except SafetensorError:
        return None


def damaged(path: PathLike, kind: str, cause: Exception) -> ValueError:
    """Make the error for a file whose content makes no sense."""
    return ValueError(
        f"{path} is truncated, damaged or not a skneuro {kind}. Copy or save it again. ({cause})"
    )


def _kind_in(header: dict[str, str]) -> str | None:
    return next((kind for kind, name in _FORMATS.items() if header.get("format") == name), None)


def _check_header(header: dict[str, str], path: PathLike, kind: str, version: int) -> None:
    found, written_as = _kind_in(header), header.get("format_version", "")
    if found != kind or not written_as.isdecimal():
        hint = (
            f" It holds a {found}, which {_READERS[found]} reads."
            if found and found != kind
            else ""
        )
        raise ValueError(f"{path} is not a skneuro {kind}.{hint}")
    if int(written_as) > version:
        raise ValueError(
            f"{path} comes from a newer skneuro (format version {written_as}; this one reads up to "
            f"{version}). Upgrade skneuro."
        )
