"""The kernels of shrunken LDA, which fit all folds of a cell together. The model is in `_lda`.

A class's scatter matrix in one fold is that of all its trials, minus that of the few which the fold
leaves out. Everything is in the data's own unit: a scaler only changes what is shrunk towards.
"""

from typing import Any

import numpy as np

from skneuro._types import Floats, Indices, Mask
from skneuro.decoding._solvers._least_squares import SINGULAR, is_flat, standardize_series
from skneuro.decoding._solvers._small_matrices import (
    cholesky,
    compiled,
    dot,
    solve_cholesky,
    upper_gram,
)

AUTOMATIC = -1.0  # stands for shrinkage="auto"
_MIN_REMAINDER = 1e-3  # of a feature's scatter; subtracting more than the rest would cost digits


@compiled
def ledoit_wolf(norm: Any, fourth_moment: Any, mean_variance: Any, n_features: int, n: int) -> Any:
    """Estimate the best shrinkage, for one cell or for an array of them.

    `norm` is the covariance's sum of squares, and `fourth_moment` the mean over trials of their
    length to the fourth power.
    """
    error, distance = (fourth_moment - norm) / n, norm - n_features * mean_variance**2
    return np.minimum(np.maximum(error / np.maximum(distance, 1e-300), 0.0), 1.0)


@compiled
def solve_cells(
    series: Floats,
    index: Indices,
    sizes: Indices,
    members: Indices,
    is_used: Mask,
    bounds: Indices,
    priors: Floats,
    shrinkage: float,
    scaling: tuple[bool, bool],
) -> Floats:
    """Return each class's discriminant: shape (n_folds, n_cells, n_classes, n_features + 1).

    `series`, `index` and `sizes` are those of a `Block`. `members` lists the trials by class, and
    `bounds` divides that list. `is_used` (n_folds, n_trials) marks each fold's training trials, in
    the same order. `priors` has shape (n_folds, n_classes).
    """
    (n_folds, n_classes), width = priors.shape, index.shape[1]
    weights = np.zeros((n_folds, len(index), n_classes, width + 1))
    # For each fold and class: the trials that it trains on, and then those that it leaves out.
    places, counts = np.empty(is_used.shape, np.uintp), np.zeros((n_folds, n_classes), np.intp)
    for fold in range(n_folds):
        for code in range(n_classes):
            low, end = bounds[code], bounds[code + 1]
            for i in range(bounds[code], bounds[code + 1]):
                if is_used[fold, i]:
                    places[fold, low + counts[fold, code]] = i - low
                    counts[fold, code] += 1
                else:
                    end -= 1
                    places[fold, end] = i - low
    largest = np.diff(bounds).max()
    matrices, trials = np.zeros((n_folds + 2, width**2)), np.empty((2, width * (largest + 1)))
    means, variances = np.empty((2, n_folds, n_classes, width))
    amounts = np.full((n_folds, n_classes), shrinkage)
    by_feature, lengths, chosen = np.empty((4, width)), np.empty(len(members)), members.copy()
    # Only a fold that leaves trials out may need the values as they were.
    centred = series if is_used.all() else np.empty_like(series)
    centres, is_ready = np.empty((len(series), n_classes)), np.zeros(len(series), np.bool_)
    for cell in range(len(index)):
        p, rows = sizes[cell], index[cell]
        for row in rows[:p]:
            if not is_ready[row]:  # once for all cells that share it, and in the cache for this one
                _centre_classes(series[row], members, bounds, lengths, centred[row], centres[row])
                is_ready[row] = True
        total, scatter = matrices[-1, : p * p].reshape(p, p), matrices[-2, : p * p].reshape(p, p)
        centre, shift, precisions = by_feature[0, :p], by_feature[1, :p], by_feature[2, :p]
        for code in range(n_classes):
            low, high = bounds[code], bounds[code + 1]
            whole = trials[0, : p * (high - low)].reshape(p, high - low)
            for j in range(p):
                centre[j], values = centres[rows[j], code], centred[rows[j], low:high]
                for i in range(len(values)):
                    whole[j, i] = values[i]
            upper_gram(whole, total)
            for fold in range(n_folds):
                n, order, mean = counts[fold, code], places[fold, low:high], means[fold, code]
                is_subtracted = 2 * n >= high - low and _leave_out(
                    whole, total, order[n:], trials[1], shift, scatter
                )
                if is_subtracted:
                    part = whole
                    for j in range(p):
                        mean[j] = centre[j] + shift[j]
                else:
                    part = trials[1, : p * n].reshape(p, n)
                    for i in range(n):
                        chosen[i] = members[low + np.intp(order[i])]
                    _read_centred(series, rows, chosen[:n], part, mean)
                    upper_gram(part, scatter)
                    shift[:] = 0
                n_varied = 0
                for j in range(p):
                    variances[fold, code, j] = scatter[j, j] / n
                    precisions[j] = n / scatter[j, j] if scatter[j, j] > 0 else 0.0
                    n_varied += scatter[j, j] > 0
                if shrinkage == AUTOMATIC:
                    _square_lengths(part, shift, precisions, lengths)
                    for i in order[n:] if is_subtracted else order[:0]:
                        lengths[i] = 0
                    fourth = dot(lengths[: part.shape[1]], lengths[: part.shape[1]])
                    norm = _correlation_norm(scatter, precisions) / n**2
                    amounts[fold, code] = ledoit_wolf(norm, fourth / n, n_varied / p, p, n)
                weight = priors[fold, code] * (1 - amounts[fold, code]) / n
                _pool(matrices[-2, : p * p], weight, code == 0, matrices[fold])
        for fold in range(n_folds):
            pooled, found = matrices[fold, : p * p].reshape(p, p), weights[fold, cell]
            units, diagonal, column = by_feature[1, :p], by_feature[2, :p], by_feature[3, :p]
            _fit_scaler(means[fold], variances[fold], counts[fold], scaling, centre, units)
            _shrinkage_diagonal(
                variances[fold], units, priors[fold], amounts[fold], shrinkage, diagonal
            )
            if not _factor_if_regular(pooled, diagonal, units, scatter):
                found[:] = np.nan
                continue
            for code in range(n_classes):
                for j in range(p):
                    column[j] = means[fold, code, j] - centre[j]
                distance = solve_cholesky(scatter, column, found[code, :p])
                offset = distance / 2 + dot(centre, found[code, :p])
                found[code, -1] = np.log(priors[fold, code]) - offset
    return weights


@compiled
def _centre_classes(
    values: Floats,
    members: Indices,
    bounds: Indices,
    scratch: Floats,
    centred: Floats,
    means: Floats,
) -> None:
    """Sort one series by class into `centred`, which may be `values`, without the `means`."""
    for i in range(len(values)):
        scratch[i] = values[i]
    for i in range(len(values)):
        centred[i] = scratch[np.uintp(members[i])]
    for code in range(len(means)):
        means[code] = standardize_series(centred[bounds[code] : bounds[code + 1]], True, False)[0]


@compiled
def _read_centred(
    series: Floats, rows: Indices, columns: Indices, part: Floats, means: Floats
) -> None:
    """Copy some trials of some series into `part`, without their `means`."""
    for j in range(len(part)):
        values, copy = series[rows[j]], part[j]
        for i in range(len(copy)):
            copy[i] = values[np.uintp(columns[i])]
        means[j] = standardize_series(copy, True, False)[0]


@compiled
def _leave_out(
    whole: Floats, total: Floats, left_out: Any, scratch: Floats, shift: Floats, scatter: Floats
) -> bool:
    """Find the other trials' mean and scatter from those of all. Tell whether that was accurate."""
    p, n_out = len(whole), len(left_out)
    n, remainder, everything = whole.shape[1] - n_out, scatter.reshape(-1), total.reshape(-1)
    if n_out == 0:
        shift[:] = 0
        for i in range(len(remainder)):
            remainder[i] = everything[i]
        return True
    removed = scratch[: p * (n_out + 1)].reshape(p, n_out + 1)
    for j in range(p):
        summed = 0.0
        for i in range(n_out):
            value = whole[j, left_out[i]]
            removed[j, i] = value
            summed += value
        shift[j] = -summed / n
        removed[j, n_out] = summed / np.sqrt(n)  # moves the scatter to the new mean
    upper_gram(removed, scatter)
    for i in range(len(remainder)):
        remainder[i] = everything[i] - remainder[i]
    n_inaccurate = 0
    for j in range(p):
        n_inaccurate += scatter[j, j] < _MIN_REMAINDER * total[j, j]
    return n_inaccurate == 0


@compiled
def _square_lengths(part: Floats, means: Floats, precisions: Floats, lengths: Floats) -> None:
    """Sum the squares of each trial's standardised features."""
    p, n = part.shape
    lengths[:n] = 0
    for j in range(0, p - 1, 2):  # two a pass, to load and store the sums less often
        mean, next_mean = means[j], means[j + 1]
        precision, next_precision = precisions[j], precisions[j + 1]
        for i in range(n):
            first, second = part[j, i] - mean, part[j + 1, i] - next_mean
            lengths[i] += precision * first * first + next_precision * second * second
    for j in range(p // 2 * 2, p):
        for i in range(n):
            lengths[i] += precisions[j] * (part[j, i] - means[j]) ** 2


@compiled
def _correlation_norm(scatter: Floats, precisions: Floats) -> float:
    """Sum the squares of the standardised features' scatter, from its upper triangle."""
    norm = 0.0
    for j in range(len(scatter)):
        row = 0.0
        for k in range(np.uintp(j), np.uintp(len(scatter))):
            row += scatter[j, k] * scatter[j, k] * precisions[k]
        norm += precisions[j] * (2 * row - scatter[j, j] ** 2 * precisions[j])
    return norm


@compiled
def _pool(scatter: Floats, weight: float, is_first: bool, pooled: Floats) -> None:
    """Add a class's share to the pooled covariance, with both matrices flattened."""
    if is_first:
        for i in range(len(scatter)):
            pooled[i] = weight * scatter[i]
    else:
        for i in range(len(scatter)):
            pooled[i] += weight * scatter[i]


@compiled
def _fit_scaler(
    means: Floats,
    variances: Floats,
    counts: Indices,
    scaling: tuple[bool, bool],
    centre: Floats,
    units: Floats,
) -> None:
    """Find what a `StandardScaler` subtracts, and the square of what it divides by."""
    n = counts.sum()
    for j in range(len(centre)):
        mean = variance = 0.0
        for code in range(len(counts)):
            mean += counts[code] * means[code, j] / n
        for code in range(len(counts)):
            variance += counts[code] * (variances[code, j] + (means[code, j] - mean) ** 2) / n
        flat = is_flat(mean, variance, n)
        if flat:  # or rounding would tell the classes apart
            means[:, j] = mean
        centre[j] = mean if scaling[0] else 0.0
        units[j] = variance if scaling[1] and not flat else 1.0


@compiled
def _shrinkage_diagonal(
    variances: Floats,
    units: Floats,
    priors: Floats,
    amounts: Floats,
    shrinkage: float,
    diagonal: Floats,
) -> None:
    """Sum what each class's shrinkage adds to the pooled covariance."""
    diagonal[:] = 0
    for code in range(len(priors)):
        own, mean_variance = variances[code], 0.0
        for j in range(len(units)):
            is_own = shrinkage == AUTOMATIC and own[j] > 0
            mean_variance += 1.0 if is_own else own[j] / units[j]
        weight = priors[code] * amounts[code] * mean_variance / len(units)
        for j in range(len(units)):
            diagonal[j] += weight * (own[j] if shrinkage == AUTOMATIC and own[j] > 0 else units[j])


@compiled
def _factor_if_regular(pooled: Floats, diagonal: Floats, units: Floats, factor: Floats) -> bool:
    """Add `diagonal` and factor the sum, unless an eigenvalue is mere rounding, once scaled."""
    bound, floor = 0.0, np.inf
    for j in range(len(pooled)):
        pooled[j, j] += diagonal[j]
        bound += SINGULAR * pooled[j, j] / units[j]
        floor = min(floor, diagonal[j] / units[j])
    if floor <= bound:  # shrinkage alone does not settle it
        lowered = pooled.copy()
        for j in range(len(pooled)):
            lowered[j, j] -= bound * units[j]
        cholesky(lowered, factor)
        if not np.isfinite(factor[-1, -1]):  # a failure anywhere spreads to the last entry
            return False
    cholesky(pooled, factor)
    return True
