"""Shrinkage LDA for every pair of conditions, from the conditions' own covariances.

A pair's weights take one small system: over the features, or by Woodbury's identity over the
pair's trials if those are fewer. Every array has a last axis of `N_LANES` cells.
"""

from typing import NamedTuple

import numpy as np
from numba import njit
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from skneuro._kernels import kernel
from skneuro._types import Floats, Indices
from skneuro.decoding._pairs._covariances import Conditions
from skneuro.decoding._pairs._lanes import (
    N_LANES,
    cholesky_solve,
    if_above,
    inner_products,
    lanes,
    load,
    scratch,
    sqrt,
    store,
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


@kernel()
def solve_pairs(conditions: Conditions, pairs: Indices, settings: ShrinkageLDA) -> Floats:
    """Fit `pairs`, of shape (n_pairs, 2), giving weights (n_pairs, n_features + 1, N_LANES).

    The last weight is the intercept. It is NaN where the answer would depend on rounding.
    """
    bounds, means = conditions.bounds, conditions.means
    n_features = means.shape[1]
    over_trials = conditions.products.size == 0
    size = 2 * np.diff(bounds).max() if over_trials else n_features
    matrix, rows = scratch(size, size), scratch(size if over_trials else 0, n_features)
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
