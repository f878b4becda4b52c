"""Newton's method for two-class margin losses, warm-started from one time point to the next.

It minimises ``sum(penalty * w^2) / 2 + sum(costs * loss(w @ A))``, where a column of ``A`` is a
trial's features times its sign. The hinge has no curvature, so it is solved by an augmented
Lagrangian: a sequence of smooth problems whose multipliers converge to the exact dual solution.
"""

import math
from typing import Any

import numpy as np

from skneuro._types import Floats
from skneuro.decoding._solvers._small_matrices import cholesky, compiled, dot, solve_cholesky

SQUARED_HINGE, LOGISTIC, HINGE = range(3)
_TOLERANCE = 1e-10  # on the objective, relative
_MAX_STEPS, _MAX_ROUNDS = 200, 60
_SMALL = 12  # features; below this, calling BLAS costs more than the product


@compiled
def solve_margins(
    Z: Floats, signs: Floats, costs: Floats, loss: int, bias: float, bias_penalty: float
) -> Floats:
    """Solve each time point of `Z` (n_times, n_features, n_trials); NaN if not converged.

    The last weight is that of an added constant feature of value `bias`.
    """
    n_times, p, n = len(Z), Z.shape[1] + 1, Z.shape[2]
    a, penalty = np.empty((p, n)), np.ones(p)
    penalty[-1] = bias_penalty
    weights = np.zeros((n_times + 1, p))
    by_trial, by_feature, matrices = np.empty((7, n)), np.empty((2, p)), np.empty((2, p, p))
    margins, duals, in_hessian, pull = by_trial[0], by_trial[1], by_trial[2], by_trial[3]
    scratch, changed = np.empty((3, p * n)), np.empty(n, dtype=np.uintp)
    total_cost = dot(costs, np.ones(n))
    for t in range(n_times):
        w = weights[t + 1]
        for j in range(p - 1):
            for i in range(n):
                a[j, i] = Z[t, j, i] * signs[i]
        for i in range(n):
            a[-1, i] = bias * signs[i]
        margins[:], duals[:], in_hessian[:], matrices[0] = 0, 0, 0, 0
        for j in range(p):
            matrices[0, j, j] = penalty[j]
        # The hinge starts rounded off, and each round sharpens it. Few features can start sharper.
        sharpness = (10 if p < _SMALL else 3) * total_cost / n
        _line_search(a, w, weights[t], costs, penalty, loss, sharpness, by_trial)
        converged = False
        for _ in range(_MAX_ROUNDS):
            converged = _descend(
                a, w, costs, penalty, loss, sharpness, _TOLERANCE * total_cost,
                by_trial, by_feature, matrices, scratch, changed,
            )  # fmt: skip
            if loss != HINGE or not converged:
                break
            gap, dual_total = 0.0, 0.0
            for i in range(n):
                duals[i] = pull[i]
                dual_total += pull[i]
                gap += costs[i] * max(0.0, 1 - margins[i]) - pull[i] * (1 - margins[i])
            converged = gap <= 10 * _TOLERANCE * dual_total
            if converged:
                break
            sharpness = min(3 * sharpness, 1e5 * total_cost / n)
        if not converged:
            w[:] = np.nan
    return weights[1:]


@compiled
def _descend(
    a: Floats,
    w: Floats,
    costs: Floats,
    penalty: Floats,
    loss: int,
    sharpness: float,
    tolerance: float,
    by_trial: Floats,
    by_feature: Floats,
    matrices: Floats,
    scratch: Floats,
    changed: Any,
) -> bool:
    """Take Newton steps until the objective can fall by no more than `tolerance`."""
    margins, duals, in_hessian = by_trial[0], by_trial[1], by_trial[2]
    pull, curvature = by_trial[3], by_trial[4]
    descent, step, hessian, factor = by_feature[0], by_feature[1], matrices[0], matrices[1]
    _derivatives(margins, costs, duals, loss, sharpness, pull, curvature)
    for n_steps in range(_MAX_STEPS):
        for j in range(len(w)):
            descent[j] = dot(a[j], pull) - penalty[j] * w[j]
        # The last Hessian is good enough to see that nothing is left to gain.
        if n_steps and solve_cholesky(factor, descent, step) <= 1e-3 * tolerance:
            return True
        _update_hessian(a, curvature, in_hessian, hessian, scratch, changed)
        cholesky(hessian, factor)
        gain = solve_cholesky(factor, descent, step)
        if not math.isfinite(gain):
            return False
        _line_search(a, w, step, costs, penalty, loss, sharpness, by_trial)
        if gain <= tolerance:
            return True
    return False


@compiled
def _derivatives(
    margins: Floats,
    costs: Floats,
    duals: Floats,
    loss: int,
    sharpness: float,
    pull: Floats,
    curvature: Floats,
) -> None:
    """Set each trial's negated first derivative, and its second, with respect to its margin."""
    if loss == SQUARED_HINGE:
        for i in range(len(margins)):
            curvature[i] = 2 * costs[i] * (margins[i] < 1)
            pull[i] = curvature[i] * (1 - margins[i])
    elif loss == LOGISTIC:
        for i in range(len(margins)):
            wrong = 1 / (1 + math.exp(margins[i]))
            pull[i] = costs[i] * wrong
            curvature[i] = pull[i] * (1 - wrong)
    else:
        for i in range(len(margins)):
            free = duals[i] + sharpness * (1 - margins[i])
            pull[i] = min(max(free, 0.0), costs[i])
            curvature[i] = sharpness * (pull[i] == free)


@compiled
def _line_search(
    a: Floats,
    w: Floats,
    step: Floats,
    costs: Floats,
    penalty: Floats,
    loss: int,
    sharpness: float,
    by_trial: Floats,
) -> None:
    """Move `w` along `step` to near the minimum, and leave the derivatives there."""
    margins, duals, pull, curvature = by_trial[0], by_trial[1], by_trial[3], by_trial[4]
    change, moved = by_trial[5], by_trial[6]
    change[:] = 0
    base, bend = 0.0, 0.0
    for j in range(len(w)):
        along, row = step[j], a[j]
        base += penalty[j] * w[j] * along
        bend += penalty[j] * along * along
        for i in range(len(change)):
            change[i] += along * row[i]
    if base == 0:  # from w = 0, where the derivatives are not known yet
        _derivatives(margins, costs, duals, loss, sharpness, pull, curvature)
    first_slope = base - dot(pull, change)
    if not first_slope < 0:
        return
    # The slope rises with the length: find its zero by Newton's method inside a bracket.
    length, low, high = 1.0, 0.0, np.inf
    for attempt in range(60):
        for i in range(len(change)):
            moved[i] = margins[i] + length * change[i]
        _derivatives(moved, costs, duals, loss, sharpness, pull, curvature)
        slope, rise = base + length * bend, bend
        for i in range(len(change)):
            slope -= pull[i] * change[i]
            rise += curvature[i] * change[i] * change[i]
        if abs(slope) <= -0.1 * first_slope or attempt == 59:
            break
        if slope < 0:
            low = length
        else:
            high = length
        length -= slope / rise
        if not low < length < high:
            length = (low + high) / 2 if high < np.inf else 2 * low
    for j in range(len(w)):
        w[j] += length * step[j]
    for i in range(len(change)):
        margins[i] = moved[i]


@compiled
def _update_hessian(
    a: Floats, curvature: Floats, in_hessian: Floats, hessian: Floats, scratch: Floats, changed: Any
) -> None:
    """Add in the trials whose curvature has moved by over 2%. Late in a fit, those are few."""
    p, n_changed = len(a), 0
    for i in range(len(curvature)):
        changed[n_changed] = i
        n_changed += abs(curvature[i] - in_hessian[i]) > 0.02 * curvature[i]
    if n_changed == 0:
        return
    plain = scratch[0, : p * n_changed].reshape(p, n_changed)
    scaled = scratch[1, : p * n_changed].reshape(p, n_changed)
    increase = scratch[2]
    for k in range(n_changed):
        increase[k] = curvature[changed[k]] - in_hessian[changed[k]]
        in_hessian[changed[k]] = curvature[changed[k]]
    for j in range(p):
        for k in range(n_changed):
            plain[j, k] = a[j, changed[k]]
        for k in range(n_changed):
            scaled[j, k] = plain[j, k] * increase[k]
    if p < _SMALL:
        for j in range(p):
            for k in range(j, p):
                hessian[j, k] += dot(plain[j], scaled[k])
    else:
        for low, high in ((0, p // 2), (p // 2, p)):  # leaves out the lower left quarter
            product = np.dot(plain[low:high], scaled[low:].T)
            for j in range(high - low):
                for k in range(p - low):
                    hessian[low + j, np.uintp(low + k)] += product[j, k]
