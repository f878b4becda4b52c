"""Gather one map per subject from decoding results, `mne.Evoked` objects or an array."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import mne
import numpy as np
import pandas as pd

from skneuro._types import Floats
from skneuro._validation import check_same_times, check_unmasked, pick_channels


@dataclass(frozen=True)
class Maps:
    """Maps of shape (n_subjects, [n_rows,] n_times), and what is known about them."""

    values: Floats
    chance: Any = None  # broadcasts against `values`
    times: Floats | None = None
    train_times: Floats | None = None
    info: Any = None
    measure: str = "Value"
    time_unit: str = "s"


def gather(data: Any, name: str) -> Maps:
    """Stack the subjects, and check that their axes and measures agree."""
    if hasattr(data, "fold_scores") or isinstance(data, mne.Evoked):
        raise ValueError(
            f"{name} is one subject's result, but the test needs a list with one per subject. "
            "Folds are not independent; for one subject, use decode(n_permutations=...)."
        )
    items = list(data.values() if isinstance(data, Mapping) else data)
    check_unmasked(items, name)
    if len(items) < 2:
        raise ValueError(f"{name} has {len(items)} subjects, but the test needs at least 2.")
    if all(hasattr(item, "fold_scores") for item in items):
        subjects = _from_results(items, name)
    elif all(isinstance(item, mne.Evoked) for item in items):
        subjects = _from_evoked(items, name)
    else:
        subjects = Maps(_stack(items, name), time_unit="samples")
    if subjects.values.ndim not in (2, 3) or subjects.values.size == 0:
        raise ValueError(
            f"{name} must have shape (n_subjects, n_times) or (n_subjects, n_rows, n_times); "
            f"got {subjects.values.shape}."
        )
    finite = np.isfinite(subjects.values).reshape(len(items), -1).all(axis=1)
    if not finite.all():
        raise ValueError(f"{name}[{finite.argmin()}] has NaN or infinite values.")
    return subjects


def in_order_of(data: Any, other: Any, name: str) -> Any:
    """Line up a mapping or Series with the subjects of `data`, if both name their subjects."""
    is_named = isinstance(other, Mapping) or (
        isinstance(other, pd.Series) and not isinstance(other.index, pd.RangeIndex)
    )
    if not (is_named and isinstance(data, Mapping)):
        return list(other.values()) if isinstance(other, Mapping) else other
    if missing := [key for key in data if key not in other]:
        raise ValueError(f"{name} lacks the subjects {missing}.")
    return other.loc[list(data)] if isinstance(other, pd.Series) else [other[key] for key in data]


def check_comparable(first: Maps, second: Maps) -> None:
    """Require the two sides of a paired test to match."""
    if first.values.shape != second.values.shape:
        raise ValueError(
            "A paired test needs the same subjects and axes on both sides, but the shapes are "
            f"{first.values.shape} and {second.values.shape}."
        )
    if first.times is not None and second.times is not None:
        check_same_times(first.times, second.times, "The two sides")
        if first.train_times is not None and second.train_times is not None:
            check_same_times(first.train_times, second.train_times, "The two sides")
        if first.measure != second.measure:
            raise ValueError(f"The two sides measure {first.measure} and {second.measure}.")
    if first.info and second.info and first.info.ch_names != second.info.ch_names:
        raise ValueError("The two sides differ in their good channels, or in their order.")


def _stack(items: list[Any], name: str) -> Floats:
    for index, item in enumerate(items):
        if isinstance(item, str | os.PathLike):
            raise TypeError(f"{name}[{index}] is a path. Open it with skneuro.load_result first.")
        if np.shape(item) != np.shape(items[0]):
            raise ValueError(
                f"{name}[{index}] has shape {np.shape(item)}, but {name}[0] has "
                f"{np.shape(items[0])}."
            )
    return np.array(items, dtype=np.float64)


def _from_results(results: list[Any], name: str) -> Maps:
    first = results[0]
    for index, result in enumerate(results):
        if result.untestable is not None:
            raise ValueError(f"{name}[{index}] cannot be tested: {result.untestable}")
        check_same_times(first.times, result.times, f"{name}[0] and {name}[{index}]")
        check_same_times(first.test_times, result.test_times, f"{name}[0] and {name}[{index}]")
        if result.scoring != first.scoring:
            raise ValueError(f"{name} mixes the scores {first.scoring} and {result.scoring}.")
    values = _stack([result.scores for result in results], name)
    chance = np.empty_like(values)
    for row, result in zip(chance, results, strict=True):
        row[...] = result.chance if result.chance_scores is None else result.chance_scores
    return Maps(
        values,
        None if np.isnan(chance).any() else chance,
        first.test_times,
        first.axes.get("train_time"),
        measure=first.scoring,
        time_unit="s" if first.settings["sfreq"] else "samples",
    )


def _from_evoked(evokeds: list[Any], name: str) -> Maps:
    first = evokeds[0]
    info = mne.pick_info(first.info, pick_channels(first.info), verbose="error")
    maps = []
    for index, evoked in enumerate(evokeds):
        check_same_times(first.times, evoked.times, f"{name}[0] and {name}[{index}]")
        good = {evoked.ch_names[row]: row for row in pick_channels(evoked.info)}
        if good.keys() != set(info.ch_names):
            raise ValueError(
                f"{name}[{index}] has other good channels than {name}[0]. Interpolate bad ones, "
                "or use mne.equalize_channels."
            )
        maps.append(evoked.data[[good[channel] for channel in info.ch_names]])
    return Maps(_stack(maps, name), times=first.times, info=info, measure="Amplitude")
