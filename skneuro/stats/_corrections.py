"""Correct for many cells by cluster mass, TFCE or the maximum, as `mne.stats` defines them.

With two tails, a permutation counts with its largest mass of either sign. MNE does that for one
sample, but between groups it takes the highest signed mass, which gives too many false positives.

A block of permutations is one graph for SciPy to label.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from skneuro._threads import workers
from skneuro.stats._designs import Design
from skneuro.stats._subjects import Floats

_BLOCK_VALUES = 2**17

Indices = NDArray[np.integer]
Threshold = float | dict[str, float]


def corrected_p_values(
    design: Design, tail: int, threshold: Threshold, neighbours: Any, n_jobs: int | None
) -> Floats:
    """Rank each cell's cluster mass or TFCE among the permutations' largest.

    `threshold` is the t that forms clusters, or TFCE's settings. `neighbours` has shape (n_cells,
    n_cells); with none, a cell is its own cluster, which is the maximum statistic. A cell below
    the threshold gets 1.
    """
    edges = sparse.triu(abs(neighbours) + abs(neighbours).T, 1, "csr").nonzero()

    def score(permutations: Floats) -> tuple[Indices, Floats]:
        return _score_cells(design.t_values(permutations), tail, threshold, edges)

    def maxima(permutations: Floats) -> Floats:
        cells, scores = score(permutations)
        largest = np.zeros(len(permutations))
        np.maximum.at(largest, cells % len(permutations), scores)
        return largest

    p_values, n_permutations = np.ones(neighbours.shape[0]), len(design.permutations)
    with workers(n_jobs) as threads:
        cells, scores = score(design.permutations[:1])
        if len(cells) == 0:
            return p_values
        n_blocks = max(threads.n_threads, n_permutations * len(p_values) // _BLOCK_VALUES)
        blocks = np.array_split(design.permutations, min(n_blocks, n_permutations))
        null = np.concatenate(list(threads.map(maxima, blocks)))
    null[0] = scores.max()  # the observed data, even if rounding moved a t across a threshold
    n_lower = np.searchsorted(np.sort(null), scores * (1 - 1e-10))
    p_values[cells] = (n_permutations - n_lower) / n_permutations
    return p_values


def connected_regions(signs: NDArray[Any], neighbours: Any) -> list[Indices]:
    """Group the cells that are not 0 into connected regions of one sign."""
    regions: list[Indices] = []
    links = neighbours.tocsr()
    for cells in (np.flatnonzero(signs > 0), np.flatnonzero(signs < 0)):
        if len(cells):
            labels = connected_components(links[cells][:, cells], directed=False)[1]
            ends = np.cumsum(np.bincount(labels))
            regions += np.split(cells[np.argsort(labels, kind="stable")], ends[:-1])
    return regions


def beyond(t: Floats, tail: int, threshold: float) -> NDArray[np.int8]:
    """Mark with 1 and -1 the values that pass the threshold in a direction that `tail` tests."""
    above, below = (tail >= 0) & (t > threshold), (tail <= 0) & (t < -threshold)
    return above.view(np.int8) - below.view(np.int8)


def _score_cells(
    t: Floats, tail: int, threshold: Threshold, edges: tuple[Indices, Indices]
) -> tuple[Indices, Floats]:
    """List the flat indices in `t` (n_cells, n_permutations) that count, and their scores."""
    lowest = threshold["start"] if isinstance(threshold, dict) else threshold
    cells, pairs = _graph(beyond(t, tail, lowest), *edges)
    heights = np.abs(t.ravel()[cells])
    if isinstance(threshold, dict):
        return cells, _enhanced(heights, pairs, **threshold)
    labels = _labels(len(cells), pairs)
    return cells, np.bincount(labels, heights)[labels].astype(np.float64, copy=False)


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
