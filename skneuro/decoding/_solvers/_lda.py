"""Linear discriminant analysis, for a block of cells at once. Shapes are as in `_least_squares`.

With shrinkage, the pooled covariance is the sum over classes of
``prior * S ((1 - amount) C + amount * mean(diag(C)) I) S``. For "auto", C is the class's
correlation matrix, S holds its standard deviations, and the amount is that of Ledoit and Wolf.
Otherwise C is its covariance and S is 1.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from skneuro._types import Floats, Indices
from skneuro.decoding._cells._features import Block
from skneuro.decoding._solvers._least_squares import (
    SINGULAR,
    add_diagonal,
    exceeds,
    standardize,
    standardize_series,
    undo_scaling,
    with_intercept,
)
from skneuro.decoding._solvers._small_matrices import (
    cholesky,
    compiled,
    dot,
    solve_cholesky,
    upper_gram,
)

_AUTOMATIC = -1.0  # stands for shrinkage="auto" in the kernels


def solve_lda(Z: Floats, codes: NDArray[Any], priors: Floats, shrinkage: Any) -> Floats:
    """Fit LDA as its "lsqr" and "eigen" solvers do, shrinking each class's covariance."""
    if Z.shape[1] <= Z.shape[2]:
        return solve_lda_block(Block.of(Z), codes, priors, shrinkage)
    return _solve_wide(Z, codes, priors, shrinkage)


def solve_lda_block(
    block: Block,
    codes: NDArray[Any],
    priors: Floats,
    shrinkage: Any,
    scaling: tuple[bool, bool] = (False, False),
) -> Floats:
    """Do the same for cells with no more features than trials, which may share or lack some.

    `scaling` holds ``with_mean`` and ``with_std`` of a `StandardScaler` to apply first.
    """
    by_class = np.argsort(codes, kind="stable").astype(np.uintp)
    bounds = np.r_[0, np.bincount(codes).cumsum()]
    amount = _AUTOMATIC if shrinkage == "auto" else float(shrinkage or 0)
    coef, means, scales = _solve_cells(
        block.series, block.index, block.sizes, by_class, bounds, priors, amount, scaling
    )
    weights = _discriminants(coef, means[block.index, :-1].mT, priors, 0)
    return undo_scaling(weights, means[block.index, -1], scales[block.index, -1])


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


@compiled
def _ledoit_wolf(norm: Any, fourth_moment: Any, mean_variance: Any, n_features: int, n: int) -> Any:
    """Estimate the best shrinkage, for one cell or for an array of them.

    `norm` is the covariance's sum of squares, and `fourth_moment` the mean over trials of their
    length to the fourth power.
    """
    error, distance = (fourth_moment - norm) / n, norm - n_features * mean_variance**2
    return np.minimum(np.maximum(error / np.maximum(distance, 1e-300), 0.0), 1.0)


@compiled
def _standardize_classes(
    values: Floats,
    by_class: NDArray[np.uintp],
    bounds: Indices,
    scaling: tuple[bool, bool],
    scale_classes: bool,
    means: Floats,
    scales: Floats,
    scratch: Floats,
) -> None:
    """Scale one series, sort it by class, and standardise each class, in place.

    `means` and `scales` receive an entry for each class, and a last one for the scaler.
    """
    for i in range(len(values)):
        scratch[i] = values[i]
    means[-1], scales[-1] = standardize_series(scratch[: len(values)], scaling[0], scaling[1])
    for i in range(len(values)):
        values[i] = scratch[by_class[i]]
    for code in range(len(bounds) - 1):
        part = values[bounds[code] : bounds[code + 1]]
        means[code], scales[code] = standardize_series(part, True, scale_classes)


@compiled
def _solve_cells(
    series: Floats,
    index: Indices,
    sizes: Indices,
    by_class: NDArray[np.uintp],
    bounds: Indices,
    priors: Floats,
    shrinkage: float,
    scaling: tuple[bool, bool],
) -> tuple[Floats, Floats, Floats]:
    """Solve ``pooled covariance @ coef = class mean``: shape (n_cells, n_classes, n_features).

    Also return each series' means and scales, as `_standardize_classes` lays them out.
    """
    width, n_classes = index.shape[1], len(priors)
    coef = np.zeros((len(index), n_classes, width))
    means, scales = np.zeros((len(series), n_classes + 1)), np.ones((len(series), n_classes + 1))
    is_ready, is_automatic = np.zeros(len(series), np.bool_), shrinkage == _AUTOMATIC
    matrices, scratch = np.empty((3, width * width)), np.empty(width * series.shape[1])
    lengths, by_feature = np.empty(series.shape[1]), np.empty((2, width))
    for cell in range(len(index)):
        p, rows = sizes[cell], index[cell]
        for row in rows[:p]:
            if not is_ready[row]:  # on its first use, so that it is still in the cache below
                _standardize_classes(
                    series[row],
                    by_class,
                    bounds,
                    scaling,
                    is_automatic,
                    means[row],
                    scales[row],
                    scratch,
                )
                is_ready[row] = True
        pooled, gram = matrices[0, : p * p].reshape(p, p), matrices[1, : p * p].reshape(p, p)
        column, diagonal = by_feature[0, :p], by_feature[1, :p]
        matrices[0, : p * p] = 0
        diagonal[:] = 0
        for code in range(n_classes):
            n = bounds[code + 1] - bounds[code]
            part, squares = scratch[: p * n].reshape(p, n), lengths[:n]
            squares[:] = 0
            for j in range(p):
                values = series[rows[j], bounds[code] : bounds[code + 1]]
                for i in range(n):
                    part[j, i] = values[i]
                    squares[i] += values[i] * values[i]
                column[j] = scales[rows[j], code]
            upper_gram(part, gram)
            _add_class(gram, squares, column, priors[code], shrinkage, pooled, diagonal)
        factor = matrices[2, : p * p].reshape(p, p)
        if not _factor_if_regular(pooled, diagonal, factor):
            coef[cell] = np.nan
            continue
        for code in range(n_classes):
            for j in range(p):
                column[j] = means[rows[j], code]
            solve_cholesky(factor, column, coef[cell, code, :p])
    return coef, means, scales


@compiled
def _add_class(
    gram: Floats,
    squares: Floats,
    scales: Floats,
    prior: float,
    shrinkage: float,
    pooled: Floats,
    diagonal: Floats,
) -> None:
    """Add a class's shrunken covariance, with the part that shrinkage adds kept in `diagonal`."""
    p, n = len(gram), len(squares)
    trace = norm = 0.0
    for j in range(p):
        trace += gram[j, j]
        norm += 2 * dot(gram[j, j:], gram[j, j:]) - gram[j, j] ** 2
    mean_variance, amount = trace / (n * p), shrinkage
    if shrinkage == _AUTOMATIC:
        amount = _ledoit_wolf(norm / n**2, dot(squares, squares) / n, mean_variance, p, n)
    for j in range(p):
        diagonal[j] += prior * amount * mean_variance * scales[j] ** 2
        weight = prior * (1 - amount) / n * scales[j]
        for k in range(np.uintp(j), np.uintp(p)):
            pooled[j, k] += weight * scales[k] * gram[j, k]


@compiled
def _factor_if_regular(pooled: Floats, diagonal: Floats, factor: Floats) -> bool:
    """Add `diagonal` and factor the sum, unless one of its eigenvalues is mere rounding."""
    bound = 0.0
    for j in range(len(pooled)):
        pooled[j, j] += diagonal[j]
        bound += SINGULAR * pooled[j, j]
    if diagonal.min() <= bound:  # shrinkage alone does not settle it
        lowered = pooled.copy()
        for j in range(len(pooled)):
            lowered[j, j] -= bound
        cholesky(lowered, factor)
        if not np.isfinite(factor[-1, -1]):  # a failure anywhere spreads to the last entry
            return False
    cholesky(pooled, factor)
    return True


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
            amount = _ledoit_wolf(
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
