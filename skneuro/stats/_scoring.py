"""Kernels that score each cell of a map by the cluster around it.

Maps have shape (n_maps, n_cells). The neighbours of a cell are ``links[starts[cell]:starts[cell +
1]]``, as in a CSR matrix. Only neighbours of one sign join, and a score has its cell's sign.
"""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from skneuro._kernels import kernel
from skneuro._types import Floats

Cells: TypeAlias = NDArray[np.uint32]  # unsigned, so that numba need not allow for negative indices


@kernel()
def cluster_masses(maps: Floats, low: float, high: float, starts: Cells, links: Cells) -> Floats:
    """Score each cell below `low` or above `high` by its cluster's sum, and the rest by 0."""
    scores = np.zeros(maps.shape)
    seeds, members = np.empty(maps.shape[1], np.uint32), np.empty(maps.shape[1], np.uint32)
    waiting = np.empty(maps.shape[1], np.int8)  # the side of each cell that has no cluster yet
    for row in range(len(maps)):
        values = maps[row]
        for cell in range(len(values)):
            waiting[cell] = (values[cell] > high) - (values[cell] < low)
        # This loop counts where it could branch, since in noise a branch cannot be predicted.
        n_seeds = 0
        for cell in range(len(values)):
            seeds[np.uint32(n_seeds)] = cell
            n_seeds += waiting[cell] != 0
        for seed in seeds[:n_seeds]:
            side = waiting[seed]
            if side == 0:
                continue
            members[0], waiting[seed] = seed, 0
            n_members, n_visited, mass = 1, 0, 0.0
            while n_visited < n_members:
                member = members[n_visited]
                n_visited += 1
                mass += values[member]
                for link in range(starts[member], starts[member + 1]):
                    other = links[link]
                    if waiting[other] == side:
                        members[n_members], waiting[other] = other, 0
                        n_members += 1
            for index in range(n_members):
                scores[row, members[index]] = mass
    return scores


@kernel()
def enhanced(
    maps: Floats, levels: Floats, totals: Floats, gains: Floats, starts: Cells, links: Cells
) -> Floats:
    """Compute TFCE in one sweep from the highest level down, in which clusters only ever merge.

    `levels` are evenly spaced, ``totals[k]`` is the summed weight of the lowest k of them, and
    ``gains[size]`` is the factor for a cluster's extent.

    Clusters are trees. A root collects what its cluster earns, and every other cell keeps its score
    relative to its parent's, so nothing is visited again at each level.
    """
    n_cells = maps.shape[1]
    scores, own = np.zeros(maps.shape), np.empty(n_cells)
    parents, sizes = np.empty(n_cells, np.uint32), np.empty(n_cells, np.uint32)
    paid_to = np.empty(n_cells)  # `totals` at the level down to which a root has collected
    for row in range(len(maps)):
        values, sides = maps[row], np.zeros(n_cells, np.int8)
        heights, order = _highest_first(values, levels)
        for cell in order:
            total = totals[heights[cell]]
            sides[cell] = 1 if values[cell] > 0 else -1
            root, parents[cell], sizes[cell], own[cell], paid_to[cell] = cell, cell, 1, 0.0, total
            for link in range(starts[cell], starts[cell + 1]):
                other = links[link]
                if sides[other] != sides[cell]:
                    continue
                while parents[other] != other:
                    other = parents[other]
                if other != root:
                    own[other] += gains[sizes[other]] * (paid_to[other] - total)
                    paid_to[other] = total
                    if sizes[other] >= sizes[root]:  # which keeps the trees shallow
                        root, other = other, root
                    parents[other] = root
                    sizes[root] += sizes[other]
                    own[other] -= own[root]
        for cell in order:
            node, score = cell, own[cell]
            while parents[node] != node:
                node = parents[node]
                score += own[node]
            scores[row, cell] = sides[cell] * (score + gains[sizes[node]] * paid_to[node])
    return scores


@kernel()
def _highest_first(values: Floats, levels: Floats) -> tuple[Cells, Cells]:
    """Count the levels that each value's size passes, and sort the cells that pass any by that."""
    heights = np.zeros(len(values), np.uint32)
    step = levels[1] - levels[0]
    for cell in range(len(values)):
        size = abs(values[cell])
        if size > levels[0]:
            nearest = int((size - levels[0]) / step + 0.5)
            heights[cell] = nearest + (size > levels[nearest])
    counts = np.zeros(heights.max() + 1, np.int64)
    for height in heights:
        counts[height] += 1
    places = len(values) - np.cumsum(counts)
    order = np.empty(len(values), np.uint32)
    for cell in range(len(values)):
        order[places[heights[cell]]] = cell
        places[heights[cell]] += 1
    return heights, order[: len(values) - counts[0]]
