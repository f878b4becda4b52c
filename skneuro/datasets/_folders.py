"""Load a folder that holds one subfolder of sounds per class."""

import os
import re
import unicodedata
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from skneuro._validation._tables import parse_number, read_table
from skneuro.datasets._audio_files import AUDIO_SUFFIXES, read_sounds, visible_files
from skneuro.datasets._sounds import Sounds

_ESC_NAME = re.compile(r"(?P<fold>\d{1,2})-(?P<recording>\d+)-[a-z]+(-\d+)?", re.IGNORECASE)
_TAKE = re.compile(r"(?<=.)[-_ ]+take[-_ ]*\d+$", re.IGNORECASE)


def load_sounds(
    path: str | os.PathLike[str],
    *,
    labels: str | os.PathLike[str] | None = None,
    sfreq: float | None = None,
    groups: Callable[[Path], Any] | None = None,
    n_jobs: int | None = -1,
) -> Sounds:
    """Load sounds from class folders: ``path/<class>/.../<sound>.wav``.

    WAV, FLAC, Ogg, MP3 and AIFF files are read at any depth below their class folder. Channels are
    averaged and levels are kept. Hidden files and files that are not audio are ignored.

    Parameters
    ----------
    path : path-like
    labels : path-like or None, default=None
        A CSV table to use in place of class folders. It has the columns "filename" and "label", and
        optionally "group" and "fold". A file name is relative to `path`, or unique under it; its
        letter case and extension may be left open. Only the listed sounds are loaded.
    sfreq : float or None, default=None
        Resample to this rate in Hz, which removes everything above ``sfreq / 2``. None keeps the
        files' own rate, which they must then share.
    groups : callable or None, default=None
        Maps a file's `Path` to its recording, speaker or animal, in place of a table's "group"
        column. With neither, files named ``<fold>-<recording>-<take>`` as in ESC-50, or
        ``<recording>_take<n>``, are grouped by recording, and any other file is a group of its own.
    n_jobs : int or None, default=-1
        Files to decode at once; -1 uses every core.

    Returns
    -------
    sounds : Sounds
        In order of class, then file name. It has `folds` if every file is named as in ESC-50.
    """
    root = Path(path).expanduser()
    paths = [file for file in visible_files(root) if file.suffix.lower() in AUDIO_SUFFIXES]
    if labels is not None:
        return _load_listed(root, paths, Path(labels), sfreq, groups, n_jobs)
    loose = [file for file in paths if file.parent == root]
    if loose or not paths:
        found = f"{loose[0]} is in no class folder" if loose else f"{root} holds no audio files"
        raise ValueError(f"{found}. Arrange sounds as {root / '<class>' / '<sound>.wav'}.")
    relative = [file.relative_to(root) for file in paths]
    names = [_ESC_NAME.fullmatch(file.stem) for file in paths]
    folds = [int(name["fold"]) for name in names if name]
    if len(paths) / 2 < len(folds) < len(paths):
        warnings.warn(
            f"folds is None, because the name of {paths[names.index(None)]} carries no fold.",
            stacklevel=2,
        )
    recordings = list(map(_recording, relative) if groups is None else map(groups, paths))
    data, rate = read_sounds(paths, sfreq, n_jobs)
    return Sounds(
        data=data,
        target=np.array([file.parts[0] for file in relative]),
        sfreq=rate,
        groups=np.array(recordings),
        folds=np.array(folds) if len(folds) == len(paths) else None,
        filenames=np.array([str(file) for file in paths]),
    )


def _load_listed(
    root: Path,
    paths: list[Path],
    table: Path,
    sfreq: float | None,
    group_of: Callable[[Path], Any] | None,
    n_jobs: int | None,
) -> Sounds:
    def key(name: str) -> str:
        return unicodedata.normalize("NFC", name).replace("\\", "/").removeprefix("./").casefold()

    index: dict[str, set[Path]] = {}
    for file in paths:
        relative = file.relative_to(root)
        for name in (
            relative.as_posix(),
            relative.with_suffix("").as_posix(),
            file.name,
            file.stem,
        ):
            index.setdefault(key(name), set()).add(file)
    listed: dict[Path, tuple[str, str, int]] = {}
    spellings: dict[str, str] = {}
    for number, row in read_table(table, ["filename", "label"]):
        where, found = f"{table}, line {number}", index.get(key(row["filename"]), set())
        if root / row["filename"] in found:
            found = {root / row["filename"]}
        if len(found) != 1 or found & listed.keys():
            problem = (
                "is listed twice" if len(found) == 1 else f"matches {len(found)} sounds in {root}"
            )
            raise ValueError(f"{where}: {row['filename']!r} {problem}.")
        if empty := [name for name in ("label", "group", "fold") if row.get(name) == ""]:
            raise ValueError(f"{where}: the {empty[0]} is empty.")
        if spellings.setdefault(key(row["label"]), row["label"]) != row["label"]:
            raise ValueError(
                f"{where}: {row['label']!r} and {spellings[key(row['label'])]!r} differ only in "
                "case. Spell one class one way, or give two classes different names."
            )
        (file,) = found
        group = group_of(file) if group_of else row.get("group", _recording(file.relative_to(root)))
        listed[file] = row["label"], group, int(parse_number(row.get("fold", "0"), where))
    data, rate = read_sounds(list(listed), sfreq, n_jobs)
    target, groups, folds = map(np.array, zip(*listed.values(), strict=True))
    return Sounds(
        data, target, rate, groups, folds if "fold" in row else None, np.array(list(listed), str)
    )


def _recording(relative: Path) -> str:
    name = _ESC_NAME.fullmatch(relative.stem)
    return name["recording"] if name else _TAKE.sub("", relative.with_suffix("").as_posix())
