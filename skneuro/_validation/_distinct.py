"""Find the rows of an input that hold the same thing."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skneuro._types import Indices


def find_distinct(X: Sequence[NDArray[Any]] | NDArray[Any]) -> tuple[Indices, Indices]:
    """Return the first row with each distinct content, and each row's place among those."""
    firsts: list[int] = []
    by_hash: dict[int, list[int]] = {}
    places = np.empty(len(X), dtype=np.intp)
    for index, row in enumerate(X):
        candidates = by_hash.setdefault(hash(row.tobytes()), [])
        place = next((p for p in candidates if np.array_equal(X[firsts[p]], row)), len(firsts))
        if place == len(firsts):
            firsts.append(index)
            candidates.append(place)
        places[index] = place
    return np.array(firsts), places


def rows_by_place(places: Indices) -> list[Indices]:
    """List the rows that have place 0, then those that have place 1, and so on."""
    return np.split(np.argsort(places, kind="stable"), np.cumsum(np.bincount(places))[:-1])
