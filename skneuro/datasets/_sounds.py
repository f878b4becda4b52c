"""What the sound loaders return."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from skneuro._types import Sound


@dataclass(frozen=True, eq=False, repr=False)
class Sounds:
    """Labelled mono sounds at one sampling rate.

    Index it as an array to take some of them: ``sounds[sounds.folds != 5]``.

    Attributes
    ----------
    data : list of n_sounds float32 arrays of shape (n_times,)
        Full scale is 1.
    target : array of shape (n_sounds,), or list of n_sounds arrays of shape (n_times,)
        Class names: one per sound, or one per sample.
    sfreq : float
        Sampling rate in Hz.
    groups : array of shape (n_sounds,)
        The recording that each sound was cut from. Pass it to a group splitter, so that takes of
        one recording never land in both training and test.
    folds : array of shape (n_sounds,) or None
        The published cross-validation fold of each sound.
    filenames : array of shape (n_sounds,) or None
        The file that each sound came from.

    Examples
    --------
    >>> from skneuro.datasets import make_sounds
    >>> sounds = make_sounds(20, random_state=0)  # simulated
    >>> train, test = sounds[sounds.folds < 5], sounds[sounds.folds == 5]
    >>> len(train), len(test)
    (16, 4)
    """

    data: list[Sound]
    target: Any
    sfreq: float
    groups: NDArray[Any]
    folds: NDArray[np.int64] | None = None
    filenames: NDArray[np.str_] | None = None

    @property
    def classes(self) -> NDArray[Any]:
        """The distinct labels, sorted."""
        if isinstance(self.target, np.ndarray):
            return np.unique(self.target)
        return np.unique(np.concatenate([pd.Series(y).dropna().unique() for y in self.target]))

    def __len__(self) -> int:
        return len(self.data)

    def __getitem__(self, which: Any) -> Self:
        rows = np.atleast_1d(np.arange(len(self))[which])
        if rows.ndim != 1:
            raise IndexError(f"Index Sounds by a mask, a slice or indices; got {which!r}.")
        columns = {
            name: [column[row] for row in rows] if isinstance(column, list) else column[rows]
            for name, column in vars(self).items()
            if isinstance(column, list | np.ndarray)
        }
        return replace(self, **columns)  # type: ignore[arg-type]

    def to_frame(self) -> pd.DataFrame:
        """Tabulate the sounds, one per row, with durations in seconds."""
        columns = {
            "filename": self.filenames,
            "target": self.target if isinstance(self.target, np.ndarray) else None,
            "group": self.groups,
            "fold": self.folds,
            "duration": [len(sound) / self.sfreq for sound in self.data],
        }
        return pd.DataFrame({name: value for name, value in columns.items() if value is not None})

    def __repr__(self) -> str:
        seconds = sum(map(len, self.data)) / self.sfreq
        return (
            f"<Sounds | {len(self)} sounds, {seconds:.0f} s at {self.sfreq:g} Hz; "
            f"{len(self.classes)} classes, {len(np.unique(self.groups))} groups>"
        )
