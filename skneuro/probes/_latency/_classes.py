"""The classes of O'Reilly et al. (2022), from when a unit peaks relative to the tones."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from skneuro._types import Floats

CLASSES = ("zero", "alpha", "onset", "offset", "safety", "danger", "other")
_OFFSET, _SAFETY, _DANGER = 0.05, 0.15, 0.45  # where each ends, in seconds after a tone does

Intervals = Sequence[tuple[float, float]]


def class_limits(intervals: Intervals) -> dict[str, list[tuple[float, float]]]:
    """Return each class's latencies as [start, stop). Where they overlap, the first class wins.

    The paper's second rule for "alpha" needs the activity after onset to stay under half of that
    before it, so its peak is before the onset too.
    """
    first_onset, first_offset = intervals[0]
    return {
        "alpha": [(-np.inf, first_onset)],
        "onset": list(intervals),
        "offset": [(off, off + _OFFSET) for _, off in intervals],
        "safety": [(off + _OFFSET, off + _SAFETY) for _, off in intervals],
        "danger": [(first_offset + _SAFETY, first_offset + _DANGER)],
    }


def classify(latencies: Floats, intervals: Intervals) -> NDArray[np.str_]:
    """Classify peak latencies in seconds. NaN, for a unit that never changes, is "zero"."""
    nudged = latencies + 1e-9  # so that 0.1 + 0.05 and 0.15 are the same time
    limits = class_limits(intervals)
    inside = [
        np.any([(nudged >= start) & (nudged < stop) for start, stop in spans], axis=0)
        for spans in limits.values()
    ]
    return np.select([np.isnan(latencies), *inside], ["zero", *limits], "other")


def most_frequent(classes: NDArray[np.str_]) -> NDArray[np.str_]:
    """Reduce (n_conditions, n_units) to each unit's commonest class; ties go to the earliest.

    Conditions in which a unit never changes do not vote, so "zero" means unchanging in all.
    """
    votes = (classes[:, None] == classes).sum(axis=1) * (classes != "zero")
    return classes[votes.argmax(axis=0), np.arange(classes.shape[1])]
