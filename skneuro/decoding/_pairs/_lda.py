"""Shrinkage LDA for every pair of conditions, from what each condition alone gives.

scikit-learn shrinks each class's covariance on its own, on that class's standardised trials. So a
condition's covariance is the same in all of its pairs, and is found once:

    covariance = diag(diagonal) + factor' factor,

where `factor` holds its centred trials. A pair's weights then take one small system: over the
features, or by Woodbury's identity over the pair's trials if those are fewer. Every array has a
last axis of `N_LANES` cells.
"""

from typing import NamedTuple

import numpy as np
from numba import njit
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from skneuro._kernels import kernel
from skneuro._types import Floats, Indices
from skneuro.decoding._pairs._lanes import (
    N_LANES,
    cholesky_solve,
    if_above,
    inner_products,
    lanes,
    load,
    sqrt,
    store,
    whole_tiles,
)
from skneuro.decoding._solvers._decoder import Decoder

_EPSILON = np.finfo(np.float64).eps
_SINGULAR = 1e-9  # a feature with less than this share of variance of its own is left to rounding


class ShrinkageLDA(NamedTuple):
    """The settings of an estimator that this module reproduces.

    Attributes
    ----------
    first_prior : float
        Of a pair's first condition. NaN means its share of the pair's trials.
    is_scaled : bool
        Whether the features are standardised first, which only matters for flat ones.
    """

    first_prior: float
    is_scaled: bool

    @classmethod
    def of(cls, decoder: Decoder) -> "ShrinkageLDA | None":
        """Recognise LDA with ``shrinkage="auto"``, alone or after a scaler."""
        estimator = decoder.estimator
        steps = (
            [step for _, step in estimator.steps] if type(estimator) is Pipeline else [estimator]
        )
        *front, final = steps
        if (
            decoder.solver is None
            or [type(step) for step in front] not in ([], [StandardScaler])
            or type(final) is not LinearDiscriminantAnalysis
            or final.shrinkage != "auto"
        ):
            return None
        first_prior = np.nan if final.priors is None else float(final.priors[0])
        return cls(first_prior, any(step.with_std for step in front))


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


@njit
def _scratch(n_rows: int, n_columns: int) -> Floats:
    """Make an array that starts on a cache line, with rows that fall into different cache sets."""
    shape = (whole_tiles(n_rows), whole_tiles(n_columns) + 1, N_LANES)
    size = shape[0] * shape[1] * N_LANES
    memory = np.empty(size + N_LANES)
    start = N_LANES - np.intp(memory.ctypes.data) // 8 % N_LANES
    return memory[start : start + size].reshape(shape)


@kernel()
def _shrink(conditions: Conditions) -> None:
    """Fill `conditions` in, with Ledoit and Wolf's shrinkage of each one's correlations."""
    bounds, means, variances, diagonals, floors, factors, products = conditions
    n_features, n_most = factors.shape[1], np.diff(bounds).max()
    by_trial, by_feature = _scratch(n_most, n_features), _scratch(n_features, n_most)
    gram = _scratch(min(n_most, n_features), min(n_most, n_features))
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


@kernel()
def solve_pairs(conditions: Conditions, pairs: Indices, settings: ShrinkageLDA) -> Floats:
    """Fit `pairs`, of shape (n_pairs, 2), giving weights (n_pairs, n_features + 1, N_LANES).

    The last weight is the intercept. It is NaN where the answer would depend on rounding.
    """
    bounds, means = conditions.bounds, conditions.means
    n_features = means.shape[1]
    over_trials = conditions.products.size == 0
    size = 2 * np.diff(bounds).max() if over_trials else n_features
    matrix, rows = _scratch(size, size), _scratch(size if over_trials else 0, n_features)
    diagonal, vector = np.empty((n_features, N_LANES)), np.empty((size, N_LANES))
    weights = np.empty((len(pairs), n_features + 1, N_LANES))
    for index in range(len(pairs)):
        a, b, coef = pairs[index, 0], pairs[index, 1], weights[index]
        n_a, n_b = bounds[a + 1] - bounds[a], bounds[b + 1] - bounds[b]
        prior = n_a / (n_a + n_b) if np.isnan(settings.first_prior) else settings.first_prior
        _pool(conditions, a, b, prior, settings.is_scaled, diagonal, coef)
        if over_trials:
            _solve_over_trials(conditions, a, b, prior, diagonal, coef, matrix, rows, vector)
        else:
            _solve_over_features(conditions, a, b, prior, diagonal, coef, matrix)
        intercept = lanes(np.log((1 - prior) / prior))
        for j in range(n_features):
            intercept -= load(coef, (j,)) * (load(means, (a, j)) + load(means, (b, j))) * 0.5
        store(coef, (n_features,), intercept)
    return weights


@njit
def _pool(
    conditions: Conditions,
    a: int,
    b: int,
    prior: float,
    is_scaled: bool,
    diagonal: Floats,
    difference: Floats,
) -> None:
    """Write the diagonal part of a pair's covariance, and the difference of its means."""
    bounds, means, variances, diagonals, floors = conditions[:5]
    n_a, n_b = bounds[a + 1] - bounds[a], bounds[b + 1] - bounds[b]
    share = n_a / (n_a + n_b)
    for j in range(len(diagonal)):
        mean, step = load(means, (a, j)), load(means, (b, j)) - load(means, (a, j))
        of_a, of_b = load(variances, (a, j)), load(variances, (b, j))
        overall = of_a * share + of_b * (1 - share) + step * step * (share * (1 - share))
        unit = overall if is_scaled else lanes(1)
        first = if_above(of_a, 0, load(diagonals, (a, j)), load(floors, (a,)) * unit)
        second = if_above(of_b, 0, load(diagonals, (b, j)), load(floors, (b,)) * unit)
        # A feature that is flat over the whole pair gets a weight of 0.
        rounding = mean * mean * ((n_a + n_b) * _EPSILON) ** 2
        store(diagonal, (j,), if_above(overall, rounding, first * prior + second * (1 - prior), 1))
        store(difference, (j,), if_above(overall, rounding, step, 0))


@njit
def _solve_over_features(
    conditions: Conditions,
    a: int,
    b: int,
    prior: float,
    diagonal: Floats,
    coef: Floats,
    matrix: Floats,
) -> None:
    """Turn the difference of the means in `coef` into weights."""
    products = conditions.products
    for i in range(len(diagonal)):
        for j in range(i + 1):
            pooled = load(products, (a, i, j)) * prior + load(products, (b, i, j)) * (1 - prior)
            store(matrix, (i, j), pooled)
        store(diagonal, (i,), load(diagonal, (i,)) + load(matrix, (i, i)))
        store(matrix, (i, i), load(diagonal, (i,)))
    cholesky_solve(matrix, len(diagonal), coef)
    for i in range(len(diagonal)):
        inflation = load(diagonal, (i,)) * load(matrix, (i, i)) * load(matrix, (i, i))
        store(coef, (i,), if_above(1 / _SINGULAR, inflation, load(coef, (i,)), np.nan))


@njit
def _solve_over_trials(
    conditions: Conditions,
    a: int,
    b: int,
    prior: float,
    diagonal: Floats,
    coef: Floats,
    matrix: Floats,
    rows: Floats,
    vector: Floats,
) -> None:
    """Do the same by ``(I + U'U)^-1 = I - U' (I + U U')^-1 U``, with the diagonal scaled to 1."""
    bounds, variances, factors = conditions.bounds, conditions.variances, conditions.factors
    n_features, n = len(diagonal), 0
    for j in range(n_features):
        value, least = load(diagonal, (j,)), load(variances, (a, j)) + load(variances, (b, j))
        scale = if_above(value, least * _SINGULAR, lanes(1) / sqrt(value), np.nan)
        store(diagonal, (j,), scale)
        store(coef, (j,), load(coef, (j,)) * scale)
    for condition, weight in ((a, np.sqrt(prior)), (b, np.sqrt(1 - prior))):
        for trial in range(bounds[condition], bounds[condition + 1]):
            total = lanes(0)
            for j in range(n_features):
                value = load(factors, (trial, j)) * load(diagonal, (j,)) * weight
                store(rows, (n, j), value)
                total += value * load(coef, (j,))
            store(vector, (n,), total)
            n += 1
    inner_products(rows, n, n_features, matrix)
    for i in range(n):
        store(matrix, (i, i), load(matrix, (i, i)) + 1)
    cholesky_solve(matrix, n, vector)
    for j in range(n_features):
        value = load(coef, (j,))
        for i in range(n):
            value -= load(rows, (i, j)) * load(vector, (i,))
        store(coef, (j,), value * load(diagonal, (j,)))


@kernel()
def score_pairs(weights: Floats, block: Floats, bounds: Indices, pairs: Indices) -> Floats:
    """Test each pair's weights on its trials in `block`, which are sorted by condition.

    The result has shape (3, n_pairs, N_LANES): the AUC, and the share of each condition's trials
    that are taken for the second.
    """
    n_features = block.shape[1]
    decisions, result = np.empty((len(block), N_LANES)), np.empty((3, len(pairs), N_LANES))
    for index in range(len(pairs)):
        for side in range(2):
            start, stop = bounds[pairs[index, side]], bounds[pairs[index, side] + 1]
            n_positive = lanes(0)
            for trial in range(start, stop):
                value = load(weights, (index, n_features))
                for j in range(n_features):
                    value += load(weights, (index, j)) * load(block, (trial, j))
                store(decisions, (trial,), value)
                n_positive += if_above(value, 0, 1, 0)
            store(result, (1 + side, index), n_positive / (stop - start))
        a, b, wins = pairs[index, 0], pairs[index, 1], lanes(0)
        for low in range(bounds[a], bounds[a + 1]):
            for high in range(bounds[b], bounds[b + 1]):
                margin = load(decisions, (high,)) - load(decisions, (low,))
                wins += if_above(margin, 0, 1, if_above(0, margin, 0, 0.5))
        n_couples = (bounds[a + 1] - bounds[a]) * (bounds[b + 1] - bounds[b])
        store(result, (0, index), wins / n_couples)
    return result
