"""Load a folder that holds one subfolder of sounds per class."""

import re
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np

from skneuro._types import PathLike
from skneuro._validation import name_key
from skneuro.datasets._audio_files import AUDIO_SUFFIXES, read_sounds, visible_files
from skneuro.datasets._label_tables import read_label_table
from skneuro.datasets._sounds import Sounds

_ESC_NAME = re.compile(r"(?P<fold>\d{1,2})-(?P<recording>\d+)-[a-z]+(-\d+)?", re.IGNORECASE)
_TAKE = re.compile(r"(?<=.)[-_ ]+take[-_ ]*\d+$", re.IGNORECASE)


def load_sounds(
    path: PathLike,
    *,
    labels: PathLike | None = None,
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
        The folder of sounds.
    labels : path-like or None, default=None
        A CSV table to use in place of class folders. It has the columns "filename" and "label", and
        optionally "group" and "fold". A file name is relative to `path`, or unique under it; its
        letter case and extension may be left open. Only the listed sounds are loaded. Group names
        that differ only in letter case are one group.
    sfreq : float or None, default=None
        Resample to this rate in Hz, which removes everything above ``sfreq / 2``. It may be up to
        768,000. None keeps the files' own rate, which they must then share.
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

    Examples
    --------
    >>> import pathlib, soundfile
    >>> for label in ("dog", "rain"):
    ...     pathlib.Path("sounds", label).mkdir(parents=True)
    ...     soundfile.write(f"sounds/{label}/first.wav", [0.1, -0.1] * 800, 16_000)
    >>> load_sounds("sounds").target.tolist()
    ['dog', 'rain']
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
    if groups is None:
        recordings = _with_one_spelling(map(_recording, relative))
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


def _load_listed(
    root: Path,
    paths: list[Path],
    table: Path,
    sfreq: float | None,
    group_of: Callable[[Path], Any] | None,
    n_jobs: int | None,
) -> Sounds:
    listed = read_label_table(table, root, paths)
    files = [sound.file for sound in listed]
    if group_of is None:
        groups = _with_one_spelling(
            sound.group or _recording(sound.file.relative_to(root)) for sound in listed
        )
    else:
        groups = [group_of(file) for file in files]
    data, rate = read_sounds(files, sfreq, n_jobs)
    return Sounds(
        data=data,
        target=np.array([sound.label for sound in listed]),
        sfreq=rate,
        groups=np.array(groups),
        folds=None if listed[0].fold is None else np.array([sound.fold for sound in listed]),
        filenames=np.array(files, str),
    )


def _with_one_spelling(groups: Iterable[str]) -> list[str]:
    """Spell each group as it first appears. As two groups, "Rex" and "rex" would leak."""
    first_spellings: dict[str, str] = {}
    return [first_spellings.setdefault(name_key(group), group) for group in groups]


def _recording(relative: Path) -> str:
    name = _ESC_NAME.fullmatch(relative.stem)
    return name["recording"] if name else _TAKE.sub("", relative.with_suffix("").as_posix())
