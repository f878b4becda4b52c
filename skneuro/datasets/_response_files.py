"""Read sounds and the responses to them from a table of files and an array or table."""

import re
from collections import defaultdict
from itertools import pairwise
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from skneuro._types import PathLike, Sound
from skneuro._validation import Row, is_missing, parse_number, read_table
from skneuro.datasets._audio_files import AUDIO_SUFFIXES, read_sounds, visible_files
from skneuro.datasets._label_tables import SoundFinder, require_values

_KEYS = ("filename", "repeat", "time")
_ARRAYS = (".npy", ".npz")


def load_responses(
    sounds: PathLike, responses: PathLike, *, sfreq: float | None = None
) -> tuple[list[Sound], float, list[NDArray[Any]], list[str]]:
    """Load sounds and the responses to them, in the form that the models of responses take.

    Parameters
    ----------
    sounds : path-like
        A table with the column ``filename``, whose files lie in its folder or below. Or a folder,
        whose sounds are taken in the alphabetical order of their paths.
    responses : path-like
        A ``.npy`` file, or a ``.npz`` file with one array of two or more axes. Its shape is
        (n_sounds, [[n_repeats,] n_channels,] n_times), in the order of `sounds`. Or a table with a
        row per time step, in order: ``filename``, optionally ``repeat`` and ``time``, and a column
        for each channel. A channel that is empty throughout a trial was not recorded, and a column
        of words, such as a category, is left out. With one row per trial, n_times is 1.
    sfreq : float or None, default=None
        The rate in Hz to resample the sounds to. None keeps their own.

    Returns
    -------
    sounds : list of 1-D arrays
    sfreq : float
    responses : list of arrays, one for each sound
    channels : list of str
        A table's column names. Empty for an array.
    """
    table, path = Path(sounds), Path(responses)
    root = table if table.is_dir() else table.parent
    files = [file for file in visible_files(root) if file.suffix.lower() in AUDIO_SUFFIXES]
    finder = SoundFinder(root, files)
    if not table.is_dir():
        rows = read_table(table, ["filename"], holds_data=finder.names_a_sound)
        files = [finder.find(row["filename"], f"{table}, line {number}") for number, row in rows]
        if path.suffix.lower() not in _ARRAYS:  # the responses' table may list the sounds too
            files = list(dict.fromkeys(files))
    if not files:
        raise ValueError(f"{root} holds no sound file.")
    channels: list[str] = []
    if path.suffix.lower() in _ARRAYS:
        values = list(_read_array(path))
        if table.is_dir():
            _check_order(files)
    else:
        values, channels = _read_response_table(path, finder, files)
    if len(values) != len(files):
        raise ValueError(
            f"{table} has {len(files)} sounds, but the first axis of {path} has {len(values)}."
        )
    return *read_sounds(files, sfreq, -1), values, channels


def _check_order(files: list[Path]) -> None:
    """Refuse names such as s1, s10, s2, whose alphabetical order is not that of their numbers."""
    padded = [re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(file)) for file in files]
    for (first, second), (a, b) in zip(pairwise(files), pairwise(padded), strict=True):
        if (str(first) < str(second)) != (a < b):
            raise ValueError(
                f"Alphabetically {first.name} comes before {second.name}, so the order of the "
                "responses is in doubt. List the sounds in a table with the column filename."
            )


def _read_array(path: Path) -> NDArray[Any]:
    try:
        content = np.load(path, allow_pickle=False)
        arrays = {"": content} if isinstance(content, np.ndarray) else dict(content)
    except (ValueError, EOFError, BadZipFile) as error:
        raise ValueError(f"{path} is damaged, or holds objects and not numbers.") from error
    names = [name for name, array in arrays.items() if array.ndim >= 2]
    if len(names) != 1:
        shapes = {name or "array": array.shape for name, array in arrays.items()}
        raise ValueError(f"{path} must hold one array with two or more axes; it has {shapes}.")
    return arrays[names[0]]


def _read_response_table(
    path: Path, finder: SoundFinder, files: list[Path]
) -> tuple[list[NDArray[Any]], list[str]]:
    rows = read_table(
        path, ["filename"], _KEYS[1:], holds_data=finder.names_a_sound, keep_case=True
    )
    names = [name for name in rows[0][1] if name and name not in _KEYS]
    channels = [name for name in names if not _holds_labels([row[name] for _, row in rows])]
    if not channels:
        raise ValueError(f"{path} has no column of responses.")
    trials: dict[Path, dict[str, list[list[float]]]] = defaultdict(lambda: defaultdict(list))
    for number, row in rows:
        where = f"{path}, line {number}"
        require_values(row, list(_KEYS), where)
        time = parse_number(row["time"], where) if "time" in row else number
        steps = trials[finder.find(row["filename"], where)][row.get("repeat", "")]
        if time < 0:
            raise ValueError(
                f"{where}: the time is negative, but a sound starts at 0. Delete the rows before "
                "it."
            )
        if steps and time <= steps[-1][0]:
            raise ValueError(f"{where}: the time does not rise. Number the trials in 'repeat'.")
        steps.append([time, *(_number(row, name, where) for name in channels)])
    for file in files:
        if len({len(steps) for steps in trials[file].values()}) != 1:
            raise ValueError(f"{path} has no rows for {file.name}, or repeats of unequal length.")
    return [np.array([*trials[file].values()]).mT[:, 1:] for file in files], channels


def _holds_labels(cells: list[str]) -> bool:
    """Tell a column of words, such as categories, from one of numbers with a mistake in it."""
    texts = [cell for cell in cells if not is_missing(cell)]
    return bool(texts) and all(cell[0].isalpha() for cell in texts)


def _number(row: Row, column: str, where: str) -> float:
    return np.nan if is_missing(row[column]) else parse_number(row[column], where)
