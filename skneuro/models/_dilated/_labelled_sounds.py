"""Sounds with a class for each frame, stored as runs of equal frames."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d
from skorch.dataset import Dataset

from skneuro._types import Indices, LabelsLike, Mask, Sound, SoundsLike
from skneuro._validation import check_sounds
from skneuro.models._skorch._inner_split import split_for_validation
from skneuro.stimuli import sounding_frames

IGNORED = -100  # torch's default ignore_index
SILENCE_DB = 40.0  # what "auto" means with a label per sound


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
        self, X: list[Sound], y: LabelsLike, classes: NDArray[Any], runs: list[NDArray[np.int64]]
    ) -> None:
        self.X, self.y, self.classes, self.runs = X, y, classes, runs

    @classmethod
    def build(
        cls,
        sounds: list[Sound],
        y: LabelsLike,
        sfreq: float,
        silence_db: float | str | None,
        classes: LabelsLike = (),
    ) -> Self:
        """Validate and index the labels. Those missing from `classes` are added at its end."""
        y = check_labels(y, sounds)
        per_sound = isinstance(y, np.ndarray)
        automatic = SILENCE_DB if per_sound else None  # frame labels say which frames matter
        limit: Any = automatic if silence_db == "auto" else silence_db
        given = [] if per_sound else [label_runs(labels, i) for i, labels in enumerate(y)]
        found = _sorted_classes(
            y if per_sound else np.concatenate([pd.unique(r[2]) for r in given])
        )
        if len(classes):
            unseen = found[~pd.Index(found).isin(classes)]
            found = (
                np.concatenate([classes, unseen], dtype=object)
                if len(unseen)
                else np.asarray(classes)
            )
        lookup = pd.Index(found)
        runs = []
        for index, (sound, labels) in enumerate(zip(sounds, y, strict=True)):
            counted = counted_frames(sound, index, sfreq, limit)
            if per_sound:
                starts, codes = _runs(counted)
                codes = np.where(codes, lookup.get_loc(labels), IGNORED)
            else:
                starts, labelled, values = given[index]
                codes = np.full(len(starts), IGNORED)
                codes[labelled] = lookup.get_indexer(values)
                every = np.repeat(codes, np.diff(starts, append=len(sound)))
                starts, codes = _runs(np.where(counted, every, IGNORED))
            runs.append(np.array([starts, codes], dtype=np.int32 if len(sound) < 2**31 else None))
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

    def lengths(self, index: int) -> NDArray[np.int64]:
        """Return the frames in each run of one sound."""
        return np.diff(self.runs[index][0], append=len(self.X[index]))

    @cached_property
    def counts(self) -> NDArray[np.int64]:
        """Each sound's counted frames of each class, shape (n_sounds, n_classes)."""
        counts = np.zeros((len(self), len(self.classes)), dtype=np.int64)
        for index, (_, codes) in enumerate(self.runs):
            np.add.at(counts[index], codes[codes != IGNORED], self.lengths(index)[codes != IGNORED])
        return counts

    def find_frame(self, index: int, code: int, rank: int) -> int:
        """Find the sample of one sound at which a class has its frame number `rank`, from 0."""
        starts, codes = self.runs[index]
        runs = np.flatnonzero(codes == code)
        stops = np.append(starts, len(self.X[index]))[runs + 1]
        totals = np.cumsum(stops - starts[runs])
        run = np.searchsorted(totals, rank, "right")
        return int(stops[run] - (totals[run] - rank))


def counted_frames(sound: Sound, index: int, sfreq: float, silence_db: float | None) -> Mask:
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


def check_labels(y: LabelsLike, sounds: list[Sound]) -> Any:
    """Return an array of shape (n_sounds,), or a list with an array of frame labels per sound."""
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
    frames = [row if isinstance(row, pd.Categorical) else np.asanyarray(row) for row in y]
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
            "unlabelled frames with a masked array or a Categorical."
        )


def label_runs(
    labels: NDArray[Any] | pd.Categorical, index: int
) -> tuple[Indices, Mask, NDArray[Any]]:
    """Split ``y[index]`` into runs: their starts, which are labelled, and those runs' labels."""
    if isinstance(labels, pd.Categorical):
        starts, codes = _runs(labels.codes)
        return starts, codes >= 0, np.asarray(labels.categories)[codes[codes >= 0]]
    _check_present(labels, f"y[{index}]")
    values, hidden = np.asarray(labels), np.ma.getmaskarray(labels)
    starts = np.flatnonzero(np.r_[True, (values[1:] != values[:-1]) | (hidden[1:] != hidden[:-1])])
    return starts, ~hidden[starts], values[starts[~hidden[starts]]]


def _sorted_classes(labels: NDArray[Any]) -> NDArray[Any]:
    if labels.dtype.kind == "f" and np.isinf(labels).any():
        raise ValueError("y holds infinity, which is not a class.")
    # Twice over, or scikit-learn warns of a regression problem when most labels are distinct.
    check_classification_targets(np.tile(labels, 2))
    return np.unique(labels)


def _runs(values: NDArray[Any]) -> tuple[Indices, NDArray[Any]]:
    starts = np.flatnonzero(np.r_[True, values[1:] != values[:-1]][: len(values)])
    return starts, values[starts]


def hold_out_sounds(
    X: SoundsLike,
    y: LabelsLike,
    groups: ArrayLike | None = None,
    *,
    sfreq: float,
    share: float = 0.2,
    random_state: int = 0,
) -> Mask:
    """Choose test sounds in whole groups, with about the same share of every class.

    Unlike scikit-learn's splitters, this also works with a label per frame.

    Parameters
    ----------
    X : array of shape (n_sounds, n_times) or list of 1-D arrays
        The sounds.
    y : sequence of length n_sounds
        One label per sound, or an array per sound with one label per sample.
    groups : array of shape (n_sounds,) or None, default=None
        The recording behind each sound.
    sfreq : float
        The sounds' rate in Hz.
    share : float, default=0.2
        Of each class, to hold out.
    random_state : int, default=0
        Draws the groups.

    Returns
    -------
    is_test : boolean array of shape (n_sounds,)
        True for the sounds that are held out.

    Examples
    --------
    >>> from skneuro.datasets import make_sounds
    >>> sounds = make_sounds(20, random_state=0)
    >>> int(hold_out_sounds(sounds.data, sounds.target, sfreq=sounds.sfreq).sum())
    4
    """
    members = LabelledSounds.build(check_sounds(X, sfreq), y, sfreq, "auto").counts > 0
    _, held_out = split_for_validation(share, members, groups, random_state)
    return np.isin(np.arange(len(members)), held_out)
