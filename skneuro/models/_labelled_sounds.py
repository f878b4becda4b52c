"""Sounds with a class for each frame, stored as runs of equal frames."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d
from skorch.dataset import Dataset

from skneuro._validation import Sound
from skneuro.stimuli import sounding_frames

IGNORED = -100  # torch's default ignore_index


class LabelledSounds(Dataset):
    """A skorch dataset of whole sounds. Its index takes memory per run, not per frame.

    Attributes
    ----------
    X, y : the sounds, and their labels as given
    classes : array of shape (n_classes,)
    runs : list of (starts, codes)
        For each sound, the first sample of each run and its index in `classes`, or `IGNORED`.
    """

    def __init__(
        self, X: list[Sound], y: Any, classes: NDArray[Any], runs: list[NDArray[np.int64]]
    ) -> None:
        self.X, self.y, self.classes, self.runs = X, y, classes, runs

    @classmethod
    def build(
        cls, sounds: list[Sound], y: Any, sfreq: float, silence_db: Any, classes: Any = ()
    ) -> Self:
        """Validate and index the labels. Those missing from `classes` are added at its end."""
        y = check_labels(y, sounds)
        per_sound = isinstance(y, np.ndarray)
        if silence_db == "auto":  # frame labels already say which frames matter
            silence_db = 40.0 if per_sound else None
        found = (
            y if per_sound else np.concatenate([_distinct(frames, i) for i, frames in enumerate(y)])
        )
        found = _sorted_classes(found)
        if len(classes):
            unseen = found[~pd.Index(found).isin(classes)]
            found = np.concatenate([classes, unseen], dtype=object) if len(unseen) else classes
        lookup = pd.Index(found)
        runs = []
        for index, (sound, labels) in enumerate(zip(sounds, y, strict=True)):
            counted = counted_frames(sound, index, sfreq, silence_db)
            if per_sound:
                starts, codes = _runs(counted)
                codes = np.where(codes, lookup.get_loc(labels), IGNORED)
            else:
                starts, values = _runs(np.asarray(labels))
                every = np.repeat(lookup.get_indexer(values), np.diff(starts, append=len(sound)))
                starts, codes = _runs(
                    np.where(counted & ~np.ma.getmaskarray(labels), every, IGNORED)
                )
            runs.append(np.stack([starts, codes]))
        return cls(sounds, y, found, runs)

    def __len__(self) -> int:
        return len(self.X)

    def __getitem__(self, index: int) -> tuple[Sound, Any]:
        return self.X[index], self.y[index]

    def subset(self, indices: Sequence[int]) -> Self:
        """Keep some of the sounds, and all of the classes."""
        y = self.y[indices] if isinstance(self.y, np.ndarray) else [self.y[i] for i in indices]
        return type(self)(
            [self.X[i] for i in indices], y, self.classes, [self.runs[i] for i in indices]
        )

    def codes_at(self, index: int, samples: NDArray[np.int64]) -> NDArray[np.int64]:
        """Look up frames of one sound. Those outside it are `IGNORED`."""
        starts, codes = self.runs[index]
        inside = (samples >= 0) & (samples < len(self.X[index]))
        return np.where(inside, codes[np.searchsorted(starts, samples, "right") - 1], IGNORED)

    def run_table(self) -> NDArray[np.int64]:
        """List the labelled runs as four rows: sound, start, length and code."""
        table = np.hstack([
            [np.full(len(starts), i), starts, np.diff(starts, append=len(self.X[i])), codes]
            for i, (starts, codes) in enumerate(self.runs)
        ])  # fmt: skip
        return table[:, table[3] != IGNORED]


def counted_frames(
    sound: Sound, index: int, sfreq: float, silence_db: float | None
) -> NDArray[np.bool_]:
    """Mark the frames of ``X[index]`` that take part in training and in decisions."""
    if silence_db is None:
        return np.ones(len(sound), dtype=bool)
    counted = sounding_frames(sound, sfreq=sfreq, silence_db=silence_db)
    if not counted.any():
        raise ValueError(
            f"X[{index}] is all silence, so it has no frame to classify. Remove it, or count "
            "silent frames with silence_db=None."
        )
    return counted


def check_labels(y: Any, sounds: list[Sound]) -> Any:
    """Give an array of shape (n_sounds,), or a list with an array of frame labels per sound."""
    if y is None:
        raise ValueError("This classifier requires y to be passed, but the target y is None.")
    if not isinstance(y, list | tuple):
        y = np.asanyarray(y)
    if getattr(y, "ndim", 1) == 0 or len(y) != len(sounds):
        n_labels = len(y) if getattr(y, "ndim", 1) else 1
        raise ValueError(f"X has {len(sounds)} sounds, but y has {n_labels} entries.")
    if all(np.size(labels) == 1 for labels in y):
        _check_present(np.asarray(y, dtype=object), "y")
        return column_or_1d(y, warn=True)
    frames = [np.asanyarray(labels) for labels in y]
    for index, (labels, sound) in enumerate(zip(frames, sounds, strict=True)):
        if labels.shape != sound.shape:
            raise ValueError(
                f"y[{index}] has shape {labels.shape}, but X[{index}] has shape {sound.shape}. "
                "Give one label per sound, or one per sample of each sound."
            )
    return frames


def _check_present(labels: NDArray[Any], name: str) -> None:
    missing = pd.isna(labels) & ~np.ma.getmaskarray(labels)
    if missing.any():
        raise ValueError(
            f"{name}[{missing.argmax()}] is NaN or None. Remove unlabelled sounds; hide "
            "unlabelled frames with a numpy.ma masked array."
        )


def _distinct(labels: NDArray[Any], index: int) -> NDArray[Any]:
    _check_present(labels, f"y[{index}]")
    return _runs(np.ma.compressed(labels))[1]


def _sorted_classes(labels: NDArray[Any]) -> NDArray[Any]:
    if labels.dtype.kind == "f" and np.isinf(labels).any():
        raise ValueError("y holds infinity, which is not a class.")
    # Twice over, or scikit-learn warns of a regression problem when most labels are distinct.
    check_classification_targets(np.tile(labels, 2))
    return np.unique(labels)


def _runs(values: NDArray[Any]) -> tuple[NDArray[np.intp], NDArray[Any]]:
    starts = np.flatnonzero(np.r_[True, values[1:] != values[:-1]][: len(values)])
    return starts, values[starts]
