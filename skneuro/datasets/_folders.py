"""Load a folder that holds one subfolder of sounds per class."""

import os
import re
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from skneuro.datasets._audio_files import AUDIO_SUFFIXES, read_sounds, visible_files
from skneuro.datasets._sounds import Sounds

_ESC_NAME = re.compile(r"(?P<fold>\d{1,2})-(?P<recording>\d+)-[a-z]+(-\d+)?", re.IGNORECASE)
_TAKE = re.compile(r"(?<=.)[-_ ]+take[-_ ]*\d+$", re.IGNORECASE)


def load_sounds(
    path: str | os.PathLike[str],
    *,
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
    sfreq : float or None, default=None
        Resample to this rate in Hz, which removes everything above ``sfreq / 2``. None keeps the
        files' own rate, which they must then share.
    groups : callable or None, default=None
        Maps a file's `Path` to its recording, speaker or animal. By default, files named
        ``<fold>-<recording>-<take>`` as in ESC-50, or ``<recording>_take<n>``, are grouped by
        recording, and any other file is a group of its own.
    n_jobs : int or None, default=-1
        Files to decode at once; -1 uses every core.

    Returns
    -------
    sounds : Sounds
        In order of class, then file name. It has `folds` if every file is named as in ESC-50.
    """
    root = Path(path).expanduser()
    paths = [file for file in visible_files(root) if file.suffix.lower() in AUDIO_SUFFIXES]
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
    if groups is None:
        recordings = [
            name["recording"] if name else _TAKE.sub("", file.with_suffix("").as_posix())
            for name, file in zip(names, relative, strict=True)
        ]
    else:
        recordings = [groups(file) for file in paths]
    data, rate = read_sounds(paths, sfreq, n_jobs)
    return Sounds(
        data=data,
        target=np.array([file.parts[0] for file in relative]),
        sfreq=rate,
        groups=np.array(recordings),
        folds=np.array(folds) if len(folds) == len(paths) else None,
        filenames=np.array([str(file) for file in paths]),
    )
