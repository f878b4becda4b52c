"""Put results in a folder, and replace only what skneuro itself wrote there."""

import os
import warnings
from itertools import count
from pathlib import Path

from skneuro._types import PathLike
from skneuro._writing import reserved, write_atomically

REPORT = "report.html"
_MANIFEST = ".skneuro-files"  # the names of our files in a folder, one per line
_PATIENCE = 30.0  # s to wait while another run moves its files in


def check_folder(folder: PathLike, overwrite: bool) -> Path:
    """Make sure, before any work, that results can go to `folder` and replace nothing unasked."""
    path = check_writable(folder)
    if not overwrite and _holds_files(path):
        raise FileExistsError(
            f"{path} already holds files. Choose another folder, or pass --overwrite."
        )
    if os.path.lexists(path / REPORT) and REPORT not in _own_files(path):
        raise FileExistsError(
            f"{path / REPORT} was not written by skneuro, so --overwrite does not replace it. "
            "Move it, or choose another folder."
        )
    return path


def check_writable(folder: PathLike) -> Path:
    """Make sure that `folder` can be written to, or can be created."""
    path = Path(folder)
    nearest = next(parent for parent in [path, *path.absolute().parents] if parent.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise NotADirectoryError(f"{nearest} is not a folder that can be written to.")
    return path


def publish(draft: Path, folder: Path, overwrite: bool) -> Path:
    """Move a draft's files into `folder`, and return the folder that got them.

    The work is done by now. So if a file is in the way, both are kept: the results go to a new
    subfolder, with a warning.
    """
    names = {file.name for file in draft.iterdir()}
    with reserved(folder / "results", _PATIENCE):
        earlier = _own_files(folder)
        in_the_way = {name for name in names - earlier if os.path.lexists(folder / name)}
        if in_the_way:
            reason = f"skneuro did not write {', '.join(sorted(in_the_way))} in {folder}"
        elif not overwrite and any((folder / name).exists() for name in earlier):
            reason = f"Another run has written its results to {folder}"
        else:
            _move_in(draft, folder, names, earlier)
            return folder
        candidates = (folder / f"skneuro-results-{number}" for number in count(1))
        spare = next(path for path in candidates if not os.path.lexists(path))
        spare.mkdir()
        _move_in(draft, spare, names, earlier=set())
    warnings.warn(f"{reason}. Nothing was replaced: these results are in {spare}.", stacklevel=3)
    return spare


def _move_in(draft: Path, folder: Path, names: set[str], earlier: set[str]) -> None:
    # Listed before they arrive, so that after a kill none of our files passes for a user's.
    _list_own_files(folder, names | earlier)
    # An earlier run's files would pass for this one's. Anyone else's stay.
    for file in list(folder.iterdir()):
        if file.name in earlier - names:
            file.unlink()
    # The report comes last, since it marks the results as complete.
    for name in sorted(names, key=lambda name: name == REPORT):
        (draft / name).replace(folder / name)
    _list_own_files(folder, names)


def _holds_files(folder: Path) -> bool:
    return folder.exists() and any(not file.name.startswith(".") for file in folder.iterdir())


def _own_files(folder: Path) -> set[str]:
    manifest = folder / _MANIFEST
    return set(manifest.read_text(encoding="utf-8").splitlines()) if manifest.exists() else set()


def _list_own_files(folder: Path, names: set[str]) -> None:
    write_atomically(folder / _MANIFEST, "\n".join(sorted(names)).encode())
