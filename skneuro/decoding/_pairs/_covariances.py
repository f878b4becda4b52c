"""Each condition's shrunk covariance, for eight cells at once.

scikit-learn's LDA shrinks each class's covariance on its own, on that class's standardised trials.
So a condition's covariance is the same in all of its pairs, and is found once:

    covariance = diag(diagonal) + factor' factor,

where `factor` holds its centred trials. Every array has a last axis of `N_LANES` cells.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from skneuro._kernels import kernel
from skneuro._types import Floats, Indices
from skneuro.decoding._pairs._lanes import (
    N_LANES,
    if_above,
    inner_products,
    lanes,
    load,
    scratch,
    sqrt,
    store,
    whole_tiles,
)

_EPSILON = np.finfo(np.float64).eps


class Conditions(NamedTuple):
    """What each condition's training trials give.

    Attributes
    ----------
    bounds : array of shape (n_conditions + 1,)
        Where each condition's trials begin, and where the last end.
    means, variances, diagonals : arrays of shape (n_conditions, n_features, N_LANES)
        A flat feature has a variance of exactly 0.
    floors : array of shape (n_conditions, N_LANES)
        What shrinkage gives a flat feature, in the scaler's units.
    factors : array of shape (n_trials, n_features, N_LANES)
    products : array of shape (n_conditions, n_features, n_features, N_LANES)
        The lower triangles of ``factor' factor``; empty if the systems are over trials.
    """

    bounds: Indices
    means: Floats
    variances: Floats
    diagonals: Floats
    floors: Floats
    factors: Floats
    products: Floats


def describe_conditions(block: Floats, bounds: Indices) -> Conditions:
    """Summarise a block of shape (n_trials, n_features, N_LANES), sorted by condition, in place."""
    counts, n_features = np.diff(bounds), block.shape[1]
    n_pair = np.add.outer(counts, counts)
    over_trials = np.mean(n_pair**2 * (3.0 * n_features + n_pair)) < n_features**3  # operations
    side = 0 if over_trials else whole_tiles.py_func(n_features)
    shape = (len(counts), n_features, N_LANES)
    conditions = Conditions(
        bounds=bounds,
        means=np.empty(shape),
        variances=np.empty(shape),
        diagonals=np.empty(shape),
        floors=np.empty((len(counts), N_LANES)),
        factors=block,
        products=np.empty((len(counts), side, side, N_LANES)),
    )
    _shrink(conditions)
    return conditions


@kernel()
def _shrink(conditions: Conditions) -> None:
    """Fill `conditions` in, with Ledoit and Wolf's shrinkage of each one's correlations."""
    bounds, means, variances, diagonals, floors, factors, products = conditions
    n_features, n_most = factors.shape[1], np.diff(bounds).max()
    by_trial, by_feature = scratch(n_most, n_features), scratch(n_features, n_most)
    gram = scratch(min(n_most, n_features), min(n_most, n_features))
    for c in range(len(means)):
        trials = factors[bounds[c] : bounds[c + 1]]
        n = len(trials)
        _standardise(trials, means[c], variances[c], by_trial, by_feature)
        size = min(n, n_features)  # Z Z' and Z' Z have the same norm
        inner_products(by_trial if n == size else by_feature, size, max(n, n_features), gram)
        norm = trace = fourth_powers = lanes(0)
        for i in range(size):
            trace += load(gram, (i, i)) / n
            for j in range(i + 1):
                norm += load(gram, (i, j)) * load(gram, (i, j)) * ((2 - (i == j)) / n**2)
        for i in range(n):
            length = lanes(0)
            for j in range(n_features):
                length += load(by_trial, (i, j)) * load(by_trial, (i, j))
            fourth_powers += length * length
        error, distance = (fourth_powers / n - norm) / n, norm - trace * trace / n_features
        amount = if_above(error, 0, if_above(distance, error, error / distance, 1), 0)

        floor, weight = amount * trace / n_features, sqrt((lanes(1) - amount) / n)
        store(floors, (c,), floor)
        for j in range(n_features):
            store(diagonals, (c, j), floor * load(variances, (c, j)))
            scale = weight * sqrt(load(variances, (c, j)))
            for i in range(n):
                store(by_feature, (j, i), load(by_feature, (j, i)) * scale)
                store(trials, (i, j), load(by_feature, (j, i)))
        if products.size:
            inner_products(by_feature, n_features, n, products[c])


@njit
def _standardise(
    trials: Floats, means: Floats, variances: Floats, by_trial: Floats, by_feature: Floats
) -> None:
    """Write one condition's means and variances, and its z-scores in both layouts."""
    n = len(trials)
    for j in range(trials.shape[1]):
        total = squares = lanes(0)
        for i in range(n):
            total += load(trials, (i, j))
        mean = total / n
        for i in range(n):
            squares += (load(trials, (i, j)) - mean) * (load(trials, (i, j)) - mean)
        variance = if_above(squares / n, mean * mean * (n * _EPSILON) ** 2, squares / n, 0)
        store(means, (j,), mean)
        store(variances, (j,), variance)
        scale = if_above(variance, 0, lanes(1) / sqrt(variance), 0)
        for i in range(n):
            z = (load(trials, (i, j)) - mean) * scale
            store(by_trial, (i, j), z)
            store(by_feature, (j, i), z)
