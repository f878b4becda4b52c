"""Linear discriminant analysis, for a block of cells at once. Shapes are as in `_least_squares`.

With shrinkage, the pooled covariance is the sum over classes of
``prior * S ((1 - amount) C + amount * mean(diag(C)) I) S``. For "auto", C is the class's
correlation matrix, S holds its standard deviations, and the amount is that of Ledoit and Wolf.
Otherwise C is its covariance and S is 1.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from skneuro._types import Floats, Mask
from skneuro.decoding._cells._features import Block
from skneuro.decoding._solvers._lda_folds import AUTOMATIC, ledoit_wolf, solve_cells
from skneuro.decoding._solvers._least_squares import (
    SINGULAR,
    add_diagonal,
    exceeds,
    standardize,
    with_intercept,
)


def solve_lda(Z: Floats, codes: NDArray[Any], priors: Floats, shrinkage: Any) -> Floats:
    """Fit LDA as its "lsqr" and "eigen" solvers do, shrinking each class's covariance."""
    if Z.shape[1] > Z.shape[2]:
        return _solve_wide(Z, codes, priors, shrinkage)
    is_used = np.ones((1, len(codes)), dtype=bool)
    return np.asarray(solve_lda_folds(Block.of(Z), codes, is_used, priors[None], shrinkage)[0])


def solve_lda_folds(
    block: Block,
    codes: NDArray[Any],
    is_used: Mask,
    priors: Floats,
    shrinkage: Any,
    scaling: tuple[bool, bool] = (False, False),
) -> Floats:
    """Do the same in several folds, for cells with no more features than trials.

    `is_used`, `priors` and the weights have a first axis of folds. `is_used` marks the training
    trials. `scaling` holds ``with_mean`` and ``with_std`` of a `StandardScaler` to apply first.
    """
    members = np.argsort(codes, kind="stable")
    bounds = np.r_[0, np.bincount(codes).cumsum()]
    amount = AUTOMATIC if shrinkage == "auto" else float(shrinkage or 0)
    weights: Floats = solve_cells(
        block.series, block.index, block.sizes, members, is_used.take(members, axis=1), bounds,
        priors, amount, scaling,
    )  # fmt: skip
    return weights if priors.shape[1] > 2 else weights[:, :, 1:] - weights[:, :, :1]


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
    if not wide and exceeds(correlation, tol**2):
        coef = np.linalg.solve(correlation, means / scales)
    else:
        values, vectors = np.linalg.eigh(correlation)
        inverse = 1 / np.where(values > tol**2, values, np.inf)
        if wide:
            vectors = Z @ vectors * np.sqrt(inverse / Z.shape[2])[:, None]
        coef = vectors @ (inverse[..., None] * (vectors.mT @ (means / scales)))
    coef /= scales
    return _discriminants(coef.mT, means.mT, priors, np.matvec(coef.mT, centre))


def _discriminants(coef: Floats, means: Floats, priors: Floats, offset: Any) -> Floats:
    weights = with_intercept(coef, np.log(priors) - np.vecdot(coef, means) / 2 - offset)
    return weights if len(priors) > 2 else weights[:, 1:] - weights[:, :1]


def _solve_wide(Z: Floats, codes: NDArray[Any], priors: Floats, shrinkage: Any) -> Floats:
    """Fit cells with more features than trials, without forming their covariance."""
    n_cells, n_features, _ = Z.shape
    means = np.empty((n_cells, n_features, len(priors)))
    # The pooled covariance is diag(diagonal) + sum(part part').
    diagonal, parts = np.zeros((n_cells, n_features)), []
    for code, prior in enumerate(priors):
        part = np.compress(codes == code, Z, axis=2)
        n = part.shape[2]
        means[..., code], scales = standardize(part, True, shrinkage == "auto")
        gram = part.mT @ part  # it has the same norm as part part'
        squares = gram.diagonal(axis1=1, axis2=2)
        mean_variance = squares.sum(axis=1) / (n * n_features)
        if shrinkage == "auto":
            norm = np.einsum("tij,tij->t", gram, gram) / n**2
            amount = ledoit_wolf(
                norm, np.vecdot(squares, squares) / n, mean_variance, n_features, n
            )
        else:
            amount = np.full(n_cells, shrinkage or 0.0)
        diagonal += (prior * amount * mean_variance)[:, None] * scales**2
        parts.append(part * (scales * np.sqrt(prior * (1 - amount) / n)[:, None])[:, :, None])
    coef = _solve_woodbury(diagonal, np.concatenate(parts, axis=2), means)
    return _discriminants(coef.mT, means.mT, priors, 0)


def _solve_woodbury(diagonal: Floats, factor: Floats, right: Floats) -> Floats:
    """Solve ``(diag(diagonal) + factor factor') x = right`` through a trial-by-trial matrix."""
    trace = diagonal.sum(axis=1) + np.einsum("tfn,tfn->t", factor, factor)
    regular = diagonal.min(axis=1) > SINGULAR * trace
    roots = np.sqrt(np.where(regular[:, None], diagonal, 1))[..., None]
    factor, right = factor / roots, right / roots
    inner = np.linalg.solve(add_diagonal(factor.mT @ factor, 1), factor.mT @ right)
    return np.where(regular[:, None, None], (right - factor @ inner) / roots, np.nan)
