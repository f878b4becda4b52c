"""Correct for many cells by cluster mass, TFCE or the maximum, as `mne.stats` defines them.

With two tails, a permutation counts with its largest mass of either sign. MNE does that for one
sample, but between groups it takes the highest signed mass, which gives too many false positives.

A block of permutations is one graph for SciPy to label.
"""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.stats import t as t_distribution

from skneuro._threads import workers
from skneuro._types import Floats, Indices
from skneuro._validation import check_choice, check_number

_BLOCK_VALUES = 2**17

Edges = tuple[Indices, Indices]  # the two cells of each pair of neighbours


@dataclass(frozen=True)
class ClusterMass:
    """Score each cell whose t passes `threshold` by the sum of t in its cluster."""

    threshold: float

    def score(self, t: Floats, tail: int, edges: Edges) -> tuple[Indices, Floats]:
        """List the flat indices in `t` (n_cells, n_permutations) that count, and their scores."""
        cells, pairs = _graph(beyond(t, tail, self.threshold), *edges)
        labels = _labels(len(cells), pairs)
        masses = np.bincount(labels, np.abs(t.ravel()[cells]))
        return cells, masses[labels].astype(np.float64, copy=False)


@dataclass(frozen=True)
class TFCE:
    """Score each cell by the sum of ``extent^e_power * level^h_power`` over the levels below it."""

    start: float = 0.0
    step: float = 0.2
    h_power: float = 2
    e_power: float = 0.5

    def score(self, t: Floats, tail: int, edges: Edges) -> tuple[Indices, Floats]:
        """As in `ClusterMass`."""
        cells, pairs = _graph(beyond(t, tail, self.start), *edges)
        heights = np.abs(t.ravel()[cells])
        scores, above = np.zeros(len(heights)), np.arange(len(heights))
        levels = np.arange(self.start, heights.max(initial=self.start), self.step, dtype=float)
        for level, rise in zip(levels, np.diff(levels, prepend=0), strict=True):
            if rise:
                kept = heights[above] > level
                pairs = np.compress(kept[pairs[0]] & kept[pairs[1]], pairs, axis=1)
                above, pairs = above[kept], (np.cumsum(kept, dtype=np.int32) - 1)[pairs]
                labels = _labels(len(above), pairs)
                extents = np.bincount(labels)
                scores[above] += (extents**self.e_power * level**self.h_power * rise)[labels]
        return cells, scores


class MaxT:
    """Score each cell by its own t."""

    def score(self, t: Floats, tail: int, edges: Edges) -> tuple[Indices, Floats]:
        """As in `ClusterMass`."""
        cells = np.flatnonzero(beyond(t, tail, 0))
        return cells, np.abs(t.ravel()[cells])


Correction = ClusterMass | TFCE | MaxT


def make_correction(
    method: str, threshold: float | dict[str, float] | None, tail: int, n_free: int
) -> Correction:
    """Interpret the arguments of `cluster_test`. A threshold's sign does not matter."""
    if threshold is not None and (
        method == "max" or isinstance(threshold, dict) != (method == "tfce")
    ):
        raise ValueError(f"threshold={threshold!r} does not suit method={method!r}.")
    if method == "max":
        return MaxT()
    if method == "tfce":
        settings = threshold if isinstance(threshold, dict) else {}
        for key in settings:
            check_choice("A key of threshold", key, asdict(TFCE()))
        return TFCE(**{key: abs(value) for key, value in settings.items()})
    if threshold is None:
        return ClusterMass(float(t_distribution.isf(0.05 if tail else 0.025, n_free)))
    return ClusterMass(abs(check_number("threshold", threshold)))


def corrected_p_values(
    statistic: Callable[[Floats], Floats],
    permutations: Floats,
    correction: Correction,
    tail: int,
    neighbours: sparse.coo_array,
    n_jobs: int | None,
) -> Floats:
    """Rank each cell's score among the permutations' highest. A cell that does not count gets 1.

    Parameters
    ----------
    statistic : callable
        Turns some rows of `permutations` into t, of shape (n_cells, n_rows).
    permutations : array of shape (n_permutations, ...)
        The first row stands for the data as observed.
    correction : ClusterMass, TFCE or MaxT
    tail : {-1, 0, 1}
    neighbours : matrix of shape (n_cells, n_cells)
    n_jobs : int or None
    """
    edges = sparse.triu(abs(neighbours) + abs(neighbours).T, 1, "csr").nonzero()

    def maxima(block: Floats) -> Floats:
        cells, scores = correction.score(statistic(block), tail, edges)
        largest = np.zeros(len(block))
        np.maximum.at(largest, cells % len(block), scores)
        return largest

    p_values, n_permutations = np.ones(neighbours.shape[0]), len(permutations)
    with workers(n_jobs) as threads:
        cells, scores = correction.score(statistic(permutations[:1]), tail, edges)
        if len(cells) == 0:
            return p_values
        n_blocks = max(threads.n_threads, n_permutations * len(p_values) // _BLOCK_VALUES)
        blocks = np.array_split(permutations, min(n_blocks, n_permutations))
        null = np.concatenate(list(threads.map(maxima, blocks)))
    null[0] = scores.max()  # the observed data, even if rounding moved a t across a threshold
    n_lower = np.searchsorted(np.sort(null), scores * (1 - 1e-10))
    p_values[cells] = (n_permutations - n_lower) / n_permutations
    return p_values


def connected_regions(signs: NDArray[Any], neighbours: sparse.coo_array) -> list[Indices]:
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


def _graph(
    sides: NDArray[np.int8], first: Indices, second: Indices
) -> tuple[Indices, NDArray[Any]]:
    """List the entries that are not 0, and the neighbours (2, n_pairs) among those of one side."""
    cells, n_flips = np.flatnonzero(sides), sides.shape[1]
    places = np.empty(sides.size, np.int32)
    places[cells] = np.arange(len(cells))
    edge, flip = np.divmod(np.flatnonzero(sides[first] * sides[second] > 0), n_flips)
    return cells, np.array([places[ends[edge] * n_flips + flip] for ends in (first, second)])


def _labels(n_cells: int, pairs: Indices) -> Indices:
    graph = sparse.csr_array((np.ones(pairs.shape[1]), pairs), shape=(n_cells, n_cells))
    return connected_components(graph, directed=False)[1]
