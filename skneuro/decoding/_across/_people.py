"""Lay several people's trials end to end, with their channels and classes matched by name."""

import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skneuro._types import Indices
from skneuro._validation import Trials, check_memory, check_same_times, is_epochs
from skneuro.decoding._folds._splits import read_runs
from skneuro.decoding._trials._labels import Labels, read_labels
from skneuro.decoding._trials._reading import read_trials


@dataclass(frozen=True)
class People:
    """Everyone's trials, in an array of our own that may be changed.

    Attributes
    ----------
    names : list
        Each person's key, or index.
    trials : Trials
    labels : Labels
        In the first person's codes, if they are events.
    bounds : array of shape (n_people + 1,)
        The row at which each person begins, and where the last ends.
    runs : list of array or None
        Each person's runs, if they have any.
    """

    names: list[Any]
    trials: Trials
    labels: Labels
    bounds: Indices
    runs: list[NDArray[Any] | None]

    @property
    def spans(self) -> list[slice]:
        """Each person's rows."""
        return [slice(start, stop) for start, stop in pairwise(self.bounds)]

    @property
    def person(self) -> Indices:
        """Each row's person, by position."""
        return np.repeat(np.arange(len(self.names)), np.diff(self.bounds))


@contextmanager
def naming(subject: Any) -> Iterator[None]:
    """Say in an error whose data caused it."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"subjects[{subject!r}]: {error}") from error


def read_people(subjects: Iterable[Any], y: str | None, **reading: Any) -> People:
    """Read the argument `subjects` of `decode_across_subjects`."""
    if isinstance(subjects, np.ndarray) or (
        is_epochs(subjects) and not isinstance(subjects, list | tuple)
    ):
        raise TypeError("subjects must be a list or a dict, with Epochs or (X, y) for each person.")
    if not isinstance(y, str | None):
        raise TypeError(
            "y names a metadata column. Give arrays of labels as (X, y) for each person."
        )
    names, parts, labels, runs = [], [], [], []
    for name, subject in subjects.items() if isinstance(subjects, Mapping) else enumerate(subjects):
        given = subject if isinstance(subject, tuple) else (subject,)
        data = {"y": y, "groups": None, **dict(zip(("X", "y", "groups"), given, strict=False))}
        with naming(name):
            if len(given) > 3:
                raise ValueError(
                    f"Give (X, y) or (X, y, runs); got {len(given)} entries. To remove confounds "
                    "across subjects, use AcrossSubjectsDecoder."
                )
            parts.append(read_trials(data["X"], allow_freqs=True, **reading))
            check_same_times(parts[-1].times, parts[0].times, "It and the first person")
            parts[-1].require_freqs(parts[0].freqs, "It")
            labels.append(read_labels(parts[-1], data["y"]))
            labels[-1] = _in_codes_of(labels[0], labels[-1])
            runs.append(read_runs(parts[-1], data["groups"]))
        names.append(name)
    if len(names) < 2:
        raise ValueError(f"Decoding across subjects needs at least 2 people; got {len(names)}.")

    channels, first = _match_channels(parts, names), parts[0]
    bounds = np.cumsum([0, *(len(part.data) for part in parts)])
    shape = int(bounds[-1]), len(channels[0]) * first.n_freqs, len(first.times)
    dtype = np.result_type(*(part.data for part in parts))
    size = dtype.itemsize * np.prod(shape, dtype=float)
    check_memory(size, "Pooling these people", "Resample or crop their trials.")
    pooled = np.empty(shape, dtype)
    for part, own, (start, stop) in zip(parts, channels, pairwise(bounds), strict=True):
        pooled[start:stop] = part.data[
            :, (own[:, None] * part.n_freqs + np.arange(part.n_freqs)).ravel()
        ]
    values = np.concatenate([own.values for own in labels])
    trials = Trials(
        pooled,
        first.times,
        first.sfreq,
        _pick(first.info, channels[0]),
        events=values if labels[0].names else None,
        event_names=dict(labels[0].names),
        freqs=first.freqs,
        all_channels=first.all_channels,
    )
    return People(names, trials, replace(labels[0], values=values), bounds, runs)


def _in_codes_of(first: Labels, labels: Labels) -> Labels:
    """Translate events by name, since their codes mean nothing outside their own file."""
    if (first.values.dtype.kind in "OUS") != (labels.values.dtype.kind in "OUS"):
        raise ValueError("Its labels and the first person's mix text and numbers. Make them alike.")
    if not (first.names and labels.names):
        return labels
    ours, (theirs, places) = np.unique(first.values), np.unique(labels.values, return_inverse=True)
    our_names, their_names = first.name(ours).tolist(), labels.name(theirs).tolist()
    keys = _as_keys([our_names, their_names])
    if not set(keys[1]) <= set(keys[0]):
        raise ValueError(
            f"It has the events {their_names}, but the first person has {our_names}. Select and "
            "name them alike."
        )
    return replace(labels, values=ours[[keys[0].index(key) for key in keys[1]]][places])


def _as_keys(people: list[list[Any]]) -> list[list[str]]:
    """Ignore the letter case of names, unless that would make two of one person's alike."""
    keys = [[str(name).casefold() for name in names] for names in people]
    if all(len(set(own)) == len(own) for own in keys):
        return keys
    return [list(map(str, names)) for names in people]


def _match_channels(parts: list[Trials], names: list[Any]) -> list[Indices]:
    """Find, in each person, the channels that are good in everyone."""
    if any(part.info is None for part in parts):
        for name, part in zip(names, parts, strict=True):
            if part.info is not None or part.n_channels != parts[0].n_channels:
                raise ValueError(
                    "Arrays have no channel names, so everyone must be an array with the same "
                    f"channels in the same order, but subjects[{name!r}] is not. Pass Epochs."
                )
        return [np.arange(part.n_channels) for part in parts]
    spellings = [part.info.ch_names for part in parts]
    keys = _as_keys(spellings)
    places = [{key: index for index, key in enumerate(own)} for own in keys]
    shared = [key for key in keys[0] if all(key in own for own in places)]
    if not shared:
        raise ValueError(
            "No channel is good in everyone. Give the channels the same names, and interpolate "
            "bad ones."
        )
    spelt: dict[str, str] = {}
    for own_keys, own_names in zip(keys, spellings, strict=True):
        spelt = dict(zip(own_keys, own_names, strict=True)) | spelt
    if dropped := [name for key, name in spelt.items() if key not in shared]:
        warnings.warn(
            f"{len(shared)} channels are good in everyone, and are used. Left out: {dropped}. "
            "Interpolate bad channels to keep them.",
            stacklevel=4,
        )
    return [np.array([own[key] for key in shared]) for own in places]


def _pick(info: Any, channels: Indices) -> Any:
    if info is None:
        return None
    import mne

    return mne.pick_info(info, channels, verbose="error")
