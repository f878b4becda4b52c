"""The largest statistic of `mne.stats` under each sign flip, for many flips at once.

A block of flips is one matrix product, and one graph for SciPy to label.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from skneuro._threads import workers
from skneuro.stats._subjects import Floats

# A cell where all subjects agree has an infinite t, which would make every p-value meaningless.
_MAX_T = 100.0
_BLOCK_VALUES = 2**17

Indices = NDArray[np.integer]


def draw_flips(n_subjects: int, n_flips: int, two_sided: bool, rng: np.random.Generator) -> Floats:
    """Give distinct signs, shape (n_flips, n_subjects), starting with the observed ones."""
    n_bits = min(n_subjects - two_sided, 62)  # with two tails, opposite signs are the same flip
    codes = np.r_[0, 1 + rng.choice(2**n_bits - 1, n_flips - 1, replace=False)]
    flipped = np.zeros((n_flips, n_subjects))
    if n_bits == 62:  # more subjects than a code has bits
        flipped[1:] = rng.integers(2, size=(n_flips - 1, n_subjects))
    flipped[:, :n_bits] = codes[:, None] >> np.arange(n_bits) & 1
    return 1.0 - 2 * flipped


def t_statistic(totals: Floats, squares: Floats, n: int) -> Floats:
    """Give the one-sample t from sums of values and of their squares, which no flip changes."""
    spread = np.maximum((n * squares - totals**2) / (n - 1), (totals / _MAX_T) ** 2)
    return totals / np.sqrt(np.where(spread > 0, spread, 1))


def null_maxima(
    effects: Floats, flips: Floats, two_sided: bool, threshold: Any, neighbours: Any, n_jobs: Any
) -> Floats:
    """Give each flip's largest cluster mass, or with a dict as `threshold`, its largest TFCE.

    `effects` has shape (n_subjects, n_cells), and `neighbours` (n_cells, n_cells).
    """
    squares = np.square(effects).sum(axis=0)[:, None]
    edges = sparse.triu(abs(neighbours) + abs(neighbours).T, 1, "csr").nonzero()

    def maxima(signs: Floats) -> Floats:
        t = t_statistic(effects.T @ signs.T, squares, len(effects))  # (n_cells, n_flips)
        lowest = threshold["start"] if isinstance(threshold, dict) else threshold
        sides = (t > lowest).view(np.int8) - (two_sided & (t < -lowest)).view(np.int8)
        cells, pairs = _graph(sides, *edges)
        heights = np.abs(t.ravel()[cells])
        if isinstance(threshold, dict):
            scores: Any = _enhanced(heights, pairs, **threshold)
        else:
            labels = _labels(len(cells), pairs)
            scores = np.bincount(labels, heights)[labels]
        largest = np.zeros(len(signs))
        np.maximum.at(largest, cells % len(signs), scores)
        return largest

    with workers(n_jobs) as threads:
        n_blocks = max(threads.n_threads, len(flips) * effects.shape[1] // _BLOCK_VALUES)
        blocks = np.array_split(flips, min(n_blocks, len(flips)))
        return np.concatenate(list(threads.map(maxima, blocks)))


def _graph(sides: NDArray[np.int8], first: Indices, second: Indices) -> tuple[Indices, Indices]:
    """List the entries that are not 0, and the neighbours (2, n_pairs) among those of one side."""
    cells, n_flips = np.flatnonzero(sides), sides.shape[1]
    places = np.empty(sides.size, np.int32)
    places[cells] = np.arange(len(cells))
    edge, flip = np.divmod(np.flatnonzero(sides[first] * sides[second] > 0), n_flips)
    return cells, np.array([places[ends[edge] * n_flips + flip] for ends in (first, second)])


def _labels(n_cells: int, pairs: Indices) -> Indices:
    graph = sparse.csr_array((np.ones(pairs.shape[1]), pairs), shape=(n_cells, n_cells))
    return connected_components(graph, directed=False)[1]


def _enhanced(
    heights: Floats,
    pairs: Indices,
    start: float,
    step: float,
    h_power: float = 2,
    e_power: float = 0.5,
) -> Floats:
    """Sum ``extent^e_power * level^h_power`` over the levels below each cell's height."""
    scores, above = np.zeros(len(heights)), np.arange(len(heights))
    levels = np.arange(start, heights.max(initial=start), step, dtype=float)
    for level, rise in zip(levels, np.diff(levels, prepend=0), strict=True):
        if rise:
            kept = heights[above] > level
            pairs = np.compress(kept[pairs[0]] & kept[pairs[1]], pairs, axis=1)
            above, pairs = above[kept], (np.cumsum(kept, dtype=np.int32) - 1)[pairs]
            labels = _labels(len(above), pairs)
            scores[above] += (np.bincount(labels) ** e_power * level**h_power * rise)[labels]
    return scores
