"""Load a folder of sounds in whichever layout it has."""

from pathlib import Path

from skneuro._types import PathLike
from skneuro.datasets._alignments import LABEL_SUFFIXES
from skneuro.datasets._audio_files import visible_files
from skneuro.datasets._esc50 import load_esc50
from skneuro.datasets._folders import load_sounds
from skneuro.datasets._sounds import Sounds
from skneuro.datasets._speech import load_aligned_speech


def load_any_sounds(
    folder: PathLike, labels: PathLike | None = None, sfreq: float | None = None
) -> Sounds:
    """Load a label table, ESC-50, aligned speech or class folders: whichever `folder` holds.

    Parameters
    ----------
    folder : path-like
        The folder of sounds.
    labels : path-like or None, default=None
        A table of their labels, as in `load_sounds`.
    sfreq : float or None, default=None
        The rate in Hz to resample to. None keeps the files' own.

    Returns
    -------
    sounds : Sounds
        As from the loader for that layout.
    """
    if labels is None and Path(folder, "meta", "esc50.csv").exists():
        return load_esc50(folder, sfreq=sfreq)
    if labels is None and any(
        file.suffix.lower() in LABEL_SUFFIXES for file in visible_files(Path(folder))
    ):
        return load_aligned_speech(folder, sfreq=sfreq)
    return load_sounds(folder, labels=labels, sfreq=sfreq)
