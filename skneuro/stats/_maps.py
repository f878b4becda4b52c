"""Gather one map per subject from decoding results, MNE's averages or an array."""

import os
from collections.abc import Mapping, ValuesView
from dataclasses import dataclass, replace
from typing import Any

import mne
import numpy as np
import pandas as pd

from skneuro._types import Floats
from skneuro._validation import check_same_times, check_unmasked, pick_channels

_MAX_AXES = 4  # channels, frequencies, and training and test times


@dataclass(frozen=True)
class Maps:
    """Maps of shape (n_subjects, ...), and what is known about them."""

    values: Floats
    chance: Floats | None = None  # like `values`
    axes: dict[str, Any] | None = None  # the name and coordinates of each axis of one map
    info: Any = None
    adjacency: Any = None  # of the channels
    measure: str = "Value"
    time_unit: str = "s"
    share_training: bool = False  # held-out people, whose scores are not independent
    subject_matter: Any = None  # the conditions or the sensor behind a curve, where no axis says


def gather(data: Any, name: str) -> Maps:
    """Stack the subjects, and check that their axes and measures agree."""
    if _is_subject(data):
        raise ValueError(
            f"{name} is one subject's result, but the test needs a list with one per subject. "
            "Folds are not independent; for one subject, use decode(n_permutations=...)."
        )
    items = _entries(data.to_numpy() if isinstance(data, pd.DataFrame) else data)
    check_unmasked(items, name)
    if len(items) < 2:
        raise ValueError(f"{name} has {len(items)} subjects, but the test needs at least 2.")
    if all(map(_is_subject, items)):
        subjects = _combine([_read(item, f"{name}[{i}]") for i, item in enumerate(items)], name)
    else:
        subjects = Maps(_stack(items, name), time_unit="samples")
    if not 1 <= subjects.values.ndim - 1 <= _MAX_AXES or subjects.values.size == 0:
        raise ValueError(
            f"{name} must have shape (n_subjects, [n_channels,] [n_freqs,] n_times); got "
            f"{subjects.values.shape}."
        )
    finite = np.isfinite(subjects.values).reshape(len(items), -1).all(axis=1)
    if not finite.all():
        raise ValueError(f"{name}[{finite.argmin()}] has NaN or infinite values.")
    return subjects


def gather_conditions(data: Any, first: Maps, paired_with: Any) -> dict[Any, Maps]:
    """Read `paired_with` as one more condition or several, and name them. `data` gave `first`."""
    if paired_with is None:
        return {1: first}
    conditions: dict[Any, Maps] = {1: first}
    if _depth(paired_with) != first.values.ndim + 1:
        given = {2: paired_with}
    elif not isinstance(paired_with, Mapping):
        given = dict(enumerate(paired_with, start=2))
    elif "first" in paired_with:
        raise ValueError("'first' names the first argument, so paired_with needs another name.")
    else:
        conditions, given = {"first": first}, dict(paired_with)
    for key, condition in given.items():
        name = "paired_with" if len(given) == 1 else f"paired_with (condition {key!r})"
        other = gather(in_order_of(data, condition, name), name)
        if len(other.values) != len(first.values):
            raise ValueError(
                "A paired test needs the same subjects in each condition, but the shapes are "
                f"{first.values.shape} and, in {name}, {other.values.shape}."
            )
        conditions[key] = _align(other, first, name, "the first condition")
    return conditions


def in_order_of(data: Any, other: Any, name: str) -> Any:
    """Line up `other` with the subjects of `data`, if both name their subjects."""
    wanted, own = _subject_names(data), _subject_names(other)
    # Results that were decoded under unrelated names can only be paired by their places.
    is_unrelated = isinstance(other, list | tuple) and not set(own or []) & set(wanted or [])
    if wanted is None or own is None or is_unrelated:
        return list(other.values()) if isinstance(other, Mapping) else other
    if missing := [key for key in wanted if key not in own]:
        raise ValueError(f"{name} lacks the subjects {missing}.")
    if isinstance(other, pd.Series | pd.DataFrame):
        return other.loc[wanted]
    entries = dict(zip(own, _entries(other), strict=True))
    return [entries[key] for key in wanted]


def _subject_names(data: Any) -> list[Any] | None:
    """Find the keys of a mapping, the index of a table, or the subjects that results name."""
    if isinstance(data, Mapping):
        return list(data)
    if isinstance(data, pd.Series | pd.DataFrame):
        names = data.index.tolist()
    elif isinstance(results := getattr(data, "results", data), list | tuple):
        names = [getattr(item, "settings", {}).get("subject") for item in results]
    else:
        return None
    is_numbering = names == list(range(len(names)))  # as pandas gives any table
    return None if is_numbering or None in names or len(set(names)) < len(names) else names


def _entries(data: Any) -> list[Any]:
    return list(data.values() if isinstance(data, Mapping) else data)


def _is_subject(item: Any) -> bool:
    is_result = hasattr(item, "scores") and hasattr(item, "dims")
    return is_result or isinstance(item, mne.Evoked | mne.time_frequency.AverageTFR)


def _depth(data: Any) -> int:
    """Count the axes of nested lists, mappings, arrays and results."""
    if _is_subject(data):
        return np.ndim(data.scores if hasattr(data, "scores") else data.data)
    if isinstance(data, Mapping | ValuesView | list | tuple) and len(data):
        return 1 + _depth(_entries(data)[0])
    return np.ndim(data)


def _stack(items: list[Any], name: str) -> Floats:
    for index, item in enumerate(items):
        if isinstance(item, str | os.PathLike):
            raise TypeError(f"{name}[{index}] is a path. Open it with skneuro.load_result first.")
        if np.shape(item) != np.shape(items[0]):
            raise ValueError(
                f"{name}[{index}] has shape {np.shape(item)}, but {name}[0] has "
                f"{np.shape(items[0])}."
            )
        if np.iscomplexobj(item):
            raise ValueError(f"{name}[{index}] is complex. Test its power or amplitude.")
    return np.array(items, dtype=np.float64)


def _read(item: Any, name: str) -> Maps:
    """Read one subject, as a group of one."""
    if not hasattr(item, "scores"):
        rows = pick_channels(item.info)
        info = mne.pick_info(item.info, rows, verbose="error")
        freqs = {} if isinstance(item, mne.Evoked) else {"frequency": item.freqs}
        return Maps(
            _stack([item.data[rows]], name),
            axes={"channel": info.ch_names, **freqs, "time": item.times},
            info=info,
            measure="Power" if freqs else "Amplitude",
        )
    if (reason := getattr(item, "untestable", None)) is not None:
        raise ValueError(f"{name} cannot be tested: {reason}")
    chance = item.chance if getattr(item, "chance_scores", None) is None else item.chance_scores
    values = np.asarray(item.scores, dtype=np.float64)[None]
    return Maps(
        values,
        chance=None if np.isnan(chance).any() else np.broadcast_to(chance, values.shape),
        axes=dict(item.axes),
        info=getattr(item, "info", None) if "channel" in item.dims else None,
        adjacency=getattr(item, "adjacency", None),
        measure=item.scoring,
        time_unit="s" if item.settings["sfreq"] else "samples",
        share_training=bool(item.settings.get("across_subjects")),
        subject_matter=item.settings.get("conditions")
        or item.settings.get("selected", {}).get("channel"),
    )


def _combine(people: list[Maps], name: str) -> Maps:
    people = [_align(one, people[0], f"{name}[{i}]", f"{name}[0]") for i, one in enumerate(people)]
    for index, one in enumerate(people):
        if one.subject_matter != people[0].subject_matter:
            raise ValueError(
                f"{name}[{index}] is of {one.subject_matter}, but {name}[0] of "
                f"{people[0].subject_matter}. Select by name, and label a model's matrix as a "
                "DataFrame."
            )
    chances = [one.chance for one in people if one.chance is not None]
    return replace(
        people[0],
        values=np.concatenate([one.values for one in people]),
        chance=np.concatenate(chances) if len(chances) == len(people) else None,
        share_training=any(one.share_training for one in people),
    )


def _align(maps: Maps, first: Maps, name: str, first_name: str) -> Maps:
    """Require the axes and measure of `first` in `maps`, and reorder its channels to match."""
    if maps.axes is not None and first.axes is not None:
        if maps.measure != first.measure:
            raise ValueError(
                f"The test mixes the scores {first.measure} of {first_name} and {maps.measure} of "
                f"{name}."
            )
        if list(maps.axes) != list(first.axes):
            raise ValueError(
                f"{name} has the axes {tuple(maps.axes)}, but {first_name} has {tuple(first.axes)}."
            )
        for dim, points in maps.axes.items():
            if dim.endswith("time"):
                check_same_times(first.axes[dim], points, f"{first_name} and {name}")
            elif dim == "channel":
                maps = _with_rows(maps, list(points), list(first.axes[dim]), name, first_name)
            elif dim == "pair":  # whose order follows each person's event codes
                own, wanted = (
                    [" vs ".join(sorted(pair.split(" vs "))) for pair in pairs]
                    for pairs in (points, first.axes[dim])
                )
                if sorted(own) != sorted(wanted):
                    raise ValueError(f"{first_name} and {name} differ in their conditions.")
                maps = _with_rows(maps, own, wanted, name, first_name)
            elif not _are_same(points, first.axes[dim]):
                raise ValueError(f"{first_name} and {name} differ along the axis {dim!r}.")
    if maps.values.shape[1:] != first.values.shape[1:]:
        raise ValueError(
            f"The shapes of {first_name} and {name} must agree, but are {first.values.shape} and "
            f"{maps.values.shape}."
        )
    return maps


def _with_rows(maps: Maps, own: list[Any], wanted: list[Any], name: str, first_name: str) -> Maps:
    if own == wanted:
        return maps
    if differing := sorted(map(str, set(own) ^ set(wanted))):
        raise ValueError(
            f"{name} has other good channels than {first_name}: {', '.join(differing[:5])}. "
            "Interpolate bad ones, or use mne.equalize_channels."
        )
    rows = pd.Index(own).get_indexer(wanted)
    chance = None if maps.chance is None else maps.chance[:, rows]
    return replace(maps, values=maps.values[:, rows], chance=chance)


def _are_same(first: Any, second: Any) -> bool:
    first, second = np.asarray(first), np.asarray(second)
    if first.shape == second.shape and first.dtype.kind == second.dtype.kind == "f":
        return np.allclose(first, second)
    return np.array_equal(first, second)
