"""Scaling and ridge regression, for a block of cells at once.

Each solver takes ``Z`` of shape (n_cells, n_features, n_trials), which it may overwrite, and gives
weights of shape (n_cells, n_outputs, n_features + 1), the last being the intercept. NaN marks a
cell whose answer would depend on rounding.
"""

from typing import Any

import numpy as np

from skneuro._types import Floats
from skneuro.decoding._solvers._small_matrices import compiled

_EPSILON = np.finfo(np.float64).eps
SINGULAR = 1e-11  # an eigenvalue below this share of the trace is rounding


@compiled
def standardize(Z: Floats, center: bool, scale: bool) -> tuple[Floats, Floats]:
    """Do in place what `StandardScaler` does, and return the means and scales."""
    means, scales = np.empty(Z.shape[:2]), np.empty(Z.shape[:2])
    for t in range(Z.shape[0]):
        for j in range(Z.shape[1]):
            means[t, j], scales[t, j] = standardize_series(Z[t, j], center, scale)
    return means, scales


@compiled
def standardize_series(values: Floats, center: bool, scale: bool) -> tuple[float, float]:
    """Standardise one feature in place, and return what was subtracted and divided by."""
    n = len(values)
    total = squares = 0.0
    for i in range(n):
        total += values[i]
    mean = total / n
    for i in range(n):
        squares += (values[i] - mean) ** 2
    flat = is_flat(mean, squares / n, n)
    shift = mean if center else 0.0
    spread = np.sqrt(squares / n) if scale and not flat else 1.0
    factor = 0.0 if flat and center else 1 / spread
    for i in range(n):
        values[i] = (values[i] - shift) * factor
    return shift, spread


@compiled
def is_flat(mean: Any, variance: Any, n: Any) -> Any:
    """Tell, as `StandardScaler` does, whether the variance of `n` values is mere rounding."""
    return variance <= (n * _EPSILON * mean) ** 2


def solve_ridge(
    Z: Floats, targets: Floats, weights: Floats, alpha: float, fit_intercept: bool
) -> Floats:
    """Minimise ``sum(weights * (targets - w z - b)^2) + alpha |w|^2``; targets (n_outputs, n)."""
    shares = weights / weights.sum() * fit_intercept
    means, target_means, roots = Z @ shares, targets @ shares, np.sqrt(weights)
    Z -= means[..., None]
    Z *= roots
    centred = ((targets - target_means[:, None]) * roots).T
    if Z.shape[1] <= Z.shape[2]:
        coef = _solve(add_diagonal(Z @ Z.mT, alpha), Z @ centred, floor=alpha)
    else:  # the same solution through the smaller, trial-by-trial matrix
        coef = Z @ _solve(add_diagonal(Z.mT @ Z, alpha), centred[None], floor=alpha)
    return with_intercept(coef.mT, target_means - np.matvec(coef.mT, means))


def undo_scaling(weights: Floats, means: Floats, scales: Floats) -> Floats:
    """Turn weights on scaled features into weights on the raw ones, in place.

    `means` and `scales` have shape (n_cells, n_features).
    """
    weights[..., :-1] /= scales[:, None]
    weights[..., -1] -= np.matvec(weights[..., :-1], means)
    return weights


def with_intercept(coef: Floats, intercept: Floats) -> Floats:
    """Append the intercept to the weights as their last feature."""
    return np.concatenate([coef, intercept[..., None]], axis=-1)


def add_diagonal(matrices: Floats, values: Any) -> Floats:
    """Add to the diagonal of each matrix, in place."""
    np.einsum("tii->ti", matrices)[...] += values
    return matrices


def exceeds(matrices: Floats, bound: Any) -> bool:
    """Tell whether every eigenvalue is above `bound`."""
    try:
        np.linalg.cholesky(add_diagonal(matrices.copy(), -bound))
    except np.linalg.LinAlgError:
        return False
    return True


def _solve(matrices: Floats, right: Floats, floor: Any) -> Floats:
    """Solve symmetric systems whose eigenvalues are known to be at least `floor`."""
    bound = SINGULAR * np.trace(matrices, axis1=1, axis2=2)
    singular = floor <= bound
    if singular.any():
        if exceeds(matrices[singular], bound[singular, None]):
            singular[:] = False
        else:
            singular &= np.linalg.eigvalsh(matrices)[:, 0] <= bound
            matrices[singular] = np.eye(matrices.shape[1])
    solution: Any = np.linalg.solve(matrices, right)
    solution[singular] = np.nan
    return solution
