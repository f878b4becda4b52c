"""Closed-form classifiers, for a block of cells at once.

Each solver takes ``Z`` of shape (n_cells, n_features, n_trials), which it may overwrite, and gives
weights of shape (n_cells, n_outputs, n_features + 1), the last being the intercept. NaN marks a
cell whose answer would depend on rounding.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from skneuro._kernels import kernel
from skneuro._types import Floats

_EPSILON = np.finfo(np.float64).eps
_SINGULAR = 1e-11  # an eigenvalue below this share of the trace is rounding


@kernel(fastmath={"reassoc", "contract"})
def standardize(Z: Floats, center: bool, scale: bool) -> tuple[Floats, Floats]:
    """Do in place what `StandardScaler` does, and return the means and scales."""
    n = Z.shape[2]
    means, scales = np.zeros(Z.shape[:2]), np.ones(Z.shape[:2])
    for t in range(Z.shape[0]):
        for j in range(Z.shape[1]):
            total = squares = 0.0
            for i in range(n):
                total += Z[t, j, i]
            mean = total / n
            for i in range(n):
                squares += (Z[t, j, i] - mean) ** 2
            flat = squares / n <= (n * _EPSILON * mean) ** 2
            if scale and not flat:
                scales[t, j] = np.sqrt(squares / n)
            if center:
                means[t, j] = mean
            shift, factor = means[t, j], 0.0 if flat and center else 1 / scales[t, j]
            for i in range(n):
                Z[t, j, i] = (Z[t, j, i] - shift) * factor
    return means, scales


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
        coef = _solve(_add_diagonal(Z @ Z.mT, alpha), Z @ centred, floor=alpha)
    else:  # the same solution through the smaller, trial-by-trial matrix
        coef = Z @ _solve(_add_diagonal(Z.mT @ Z, alpha), centred[None], floor=alpha)
    return with_intercept(coef.mT, target_means - np.matvec(coef.mT, means))


def solve_lda(Z: Floats, codes: NDArray[Any], priors: Floats, shrinkage: Any) -> Floats:
    """Fit LDA as its "lsqr" and "eigen" solvers do, shrinking each class's covariance."""
    n_cells, n_features, n_trials = Z.shape
    means = np.empty((n_cells, n_features, len(priors)))
    # The pooled covariance is diag(diagonal) + sum(weight * part part').
    diagonal, parts = np.zeros((n_cells, n_features)), []
    for code, prior in enumerate(priors):
        part = np.compress(codes == code, Z, axis=2)
        n = part.shape[2]
        means[..., code], scales = standardize(part, True, shrinkage == "auto")
        gram = part @ part.mT if n_features <= n_trials else part.mT @ part
        mean_variance = np.trace(gram, axis1=1, axis2=2) / (n * n_features)
        amount = (
            _ledoit_wolf(part, gram, mean_variance)
            if shrinkage == "auto"
            else np.full(n_cells, shrinkage or 0.0)
        )
        diagonal += (prior * amount * mean_variance)[:, None] * scales**2
        factors = scales * np.sqrt(prior * (1 - amount) / n)[:, None]
        if n_features <= n_trials:
            parts.append(gram * factors[:, :, None] * factors[:, None, :])
        else:
            parts.append(part * factors[:, :, None])
    if n_features <= n_trials:
        coef = _solve(
            _add_diagonal(sum(parts[1:], parts[0]), diagonal), means, diagonal.min(axis=1)
        )
    else:
        coef = _solve_woodbury(diagonal, np.concatenate(parts, axis=2), means)
    return _discriminants(coef.mT, means.mT, priors, 0)


def solve_lda_svd(Z: Floats, codes: NDArray[Any], priors: Floats, tol: float) -> Floats:
    """Fit LDA as its "svd" solver does: without the directions of almost no variance."""
    members = codes == np.arange(len(priors))[:, None]
    means = Z @ (members / members.sum(axis=1, keepdims=True)).T
    Z -= means[..., codes]
    Z[np.abs(Z).max(axis=2) <= 1e-13 * np.abs(means).max(axis=2)] = 0
    scales = standardize(Z, True, True)[1][..., None]
    centre = means @ priors
    means -= centre[..., None]
    wide = Z.shape[1] > Z.shape[2]
    correlation = (Z.mT @ Z if wide else Z @ Z.mT) / Z.shape[2]
    if not wide and _exceeds(correlation, tol**2):
        coef = np.linalg.solve(correlation, means / scales)
    else:
        values, vectors = np.linalg.eigh(correlation)
        inverse = 1 / np.where(values > tol**2, values, np.inf)
        if wide:
            vectors = Z @ vectors * np.sqrt(inverse / Z.shape[2])[:, None]
        coef = vectors @ (inverse[..., None] * (vectors.mT @ (means / scales)))
    coef /= scales
    return _discriminants(coef.mT, means.mT, priors, np.matvec(coef.mT, centre))


def with_intercept(coef: Floats, intercept: Floats) -> Floats:
    """Append the intercept to the weights as their last feature."""
    return np.concatenate([coef, intercept[..., None]], axis=-1)


def _discriminants(coef: Floats, means: Floats, priors: Floats, offset: Any) -> Floats:
    weights = with_intercept(coef, np.log(priors) - np.vecdot(coef, means) / 2 - offset)
    return weights if len(priors) > 2 else weights[:, 1:] - weights[:, :1]


def _ledoit_wolf(Z: Floats, gram: Floats, mean_variance: Floats) -> Floats:
    """Estimate the best shrinkage of centred data. Z Z' and Z' Z have the same norm."""
    _, n_features, n = Z.shape
    norm = np.einsum("tij,tij->t", gram, gram) / n**2
    lengths = np.einsum("tfn,tfn->tn", Z, Z)
    error = (np.vecdot(lengths, lengths) / n - norm) / n
    distance = norm - n_features * mean_variance**2
    return np.clip(error / np.where(distance > 0, distance, 1e-300), 0, 1)


def _add_diagonal(matrices: Floats, values: Any) -> Floats:
    np.einsum("tii->ti", matrices)[...] += values
    return matrices


def _exceeds(matrices: Floats, bound: Any) -> bool:
    """Tell whether every eigenvalue is above `bound`."""
    try:
        np.linalg.cholesky(_add_diagonal(matrices.copy(), -bound))
    except np.linalg.LinAlgError:
        return False
    return True


def _solve(matrices: Floats, right: Floats, floor: Any) -> Floats:
    """Solve symmetric systems whose eigenvalues are known to be at least `floor`."""
    bound = _SINGULAR * np.trace(matrices, axis1=1, axis2=2)
    singular = floor <= bound
    if singular.any():
        if _exceeds(matrices[singular], bound[singular, None]):
            singular[:] = False
        else:
            singular &= np.linalg.eigvalsh(matrices)[:, 0] <= bound
            matrices[singular] = np.eye(matrices.shape[1])
    solution: Any = np.linalg.solve(matrices, right)
    solution[singular] = np.nan
    return solution


def _solve_woodbury(diagonal: Floats, factor: Floats, right: Floats) -> Floats:
    """Solve ``(diag(diagonal) + factor factor') x = right`` through a trial-by-trial matrix."""
    trace = diagonal.sum(axis=1) + np.einsum("tfn,tfn->t", factor, factor)
    regular = diagonal.min(axis=1) > _SINGULAR * trace
    roots = np.sqrt(np.where(regular[:, None], diagonal, 1))[..., None]
    factor, right = factor / roots, right / roots
    inner = np.linalg.solve(_add_diagonal(factor.mT @ factor, 1), factor.mT @ right)
    return np.where(regular[:, None, None], (right - factor @ inner) / roots, np.nan)
