"""Newton's method for two-class margin losses, each fit starting from a similar one.

It minimises ``w' P w / 2 + sum(costs * loss(w @ A))``, where a column of ``A`` is a trial's
features times its sign. The hinge has no curvature, so it is solved by an augmented Lagrangian: a
sequence of smooth problems whose multipliers converge to the exact dual solution.

A `penalty` has two rows, d and u, which stand for ``P = diag(d) + u u'``.
"""

import math
from typing import Any

import numpy as np

from skneuro._types import Floats
from skneuro.decoding._solvers._losses import HINGE, LOGISTIC, derivatives, line_search
from skneuro.decoding._solvers._small_matrices import (
    MIN_BLAS_ROWS,
    cholesky,
    compiled,
    dot,
    solve_cholesky,
)

_TOLERANCE = 1e-10  # on the objective, relative
_NEGLIGIBLE = 1e-5  # weights whose penalty is this share of the objective are near the tolerance
_MAX_STEPS, _MAX_ROUNDS = 200, 60
_FEATURES_PER_STEP = 12  # a new Hessian costs about one step for each so many features


@compiled
def solve_margins(
    Z: Floats, signs: Floats, costs: Floats, penalties: Floats, loss: int, bias: float
) -> Floats:
    """Solve several problems in each cell of `Z` (n_cells, n_features, n_trials).

    The problems differ in their `costs` (n_problems, n_trials) and `penalties` (n_cells,
    n_problems, 2, n_features + 1). The first starts from the cell before, and the others from the
    first. The weights have shape (n_problems, n_cells, n_features + 1), and are NaN if they did
    not converge. The last is that of an added constant feature of value `bias`.
    """
    p, n = Z.shape[1] + 1, Z.shape[2]
    a, weights = np.empty((p, n)), np.zeros((len(costs), len(Z), p))
    by_trial, by_feature, matrices = np.zeros((7, n)), np.zeros((4, p)), np.zeros((2, p, p))
    first_trials, first_matrices = np.empty((3, n)), np.empty((2, p, p))
    work = by_trial, by_feature, matrices, np.empty((3, p * n)), np.empty(n, dtype=np.uintp)
    for t in range(len(Z)):
        for j in range(p - 1):
            for i in range(n):
                a[j, i] = Z[t, j, i] * signs[i]
        for i in range(n):
            a[-1, i] = bias * signs[i]
        first, start = weights[0, t], weights[0, t - 1].copy()
        is_solved = _solve_anew(a, first, start, costs[0], penalties[t, 0], loss, work)
        if len(costs) > 1:
            _add_penalty(penalties[t, 0], -1.0, matrices[0])
            _copy(by_trial[:3], first_trials)
            _copy(matrices, first_matrices)
        for k in range(1, len(costs)):
            w, penalty, is_found = weights[k, t], penalties[t, k], False
            if is_solved:
                _copy(first, w)
                _copy(first_trials, by_trial[:3])
                _copy(first_matrices, matrices)
                _add_penalty(penalty, 1.0, matrices[0])
                is_found = _solve(a, w, costs[k], penalty, loss, True, work)
            # The first problem has seen this one's test trials. If the right weights are 0, what
            # is left of its solution would decide their order.
            if not is_found or dot(w[:-1], w[:-1]) < _NEGLIGIBLE * by_trial[3].sum():
                _solve_anew(a, w, np.zeros(p), costs[k], penalty, loss, work)
    return weights


@compiled
def _copy(source: Floats, target: Floats) -> None:
    values, copies = source.reshape(-1), target.reshape(-1)
    for i in range(len(values)):
        copies[i] = values[i]


@compiled
def _add_penalty(penalty: Floats, sign: float, hessian: Floats) -> None:
    for j in range(len(hessian)):
        hessian[j, j] += sign * penalty[0, j]
        weight = sign * penalty[1, j]
        if weight != 0:
            for k in range(np.uintp(j), np.uintp(len(hessian))):
                hessian[j, k] += weight * penalty[1, k]


@compiled
def _first_sharpness(costs: Floats, n_weights: int) -> float:
    """Round the hinge off, for each round to sharpen it. Few features can start sharper."""
    return float((10 if n_weights < MIN_BLAS_ROWS else 3) * costs.mean())


@compiled
def _solve_anew(
    a: Floats, w: Floats, direction: Floats, costs: Floats, penalty: Floats, loss: int, work: Any
) -> bool:
    """Solve from the best multiple of `direction`, and forget all other problems."""
    by_trial, matrices = work[0], work[2]
    w[:], by_trial[:3], matrices[0] = 0, 0, 0
    _add_penalty(penalty, 1.0, matrices[0])
    sharpness = _first_sharpness(costs, len(w))
    derivatives(by_trial[0], costs, by_trial[1], loss, sharpness, by_trial[3], by_trial[4])
    line_search(a, w, direction, costs, penalty, loss, sharpness, by_trial)
    is_solved = _solve(a, w, costs, penalty, loss, False, work)
    if not is_solved:
        w[:] = np.nan
    return bool(is_solved)


@compiled
def _solve(
    a: Floats, w: Floats, costs: Floats, penalty: Floats, loss: int, is_near: bool, work: Any
) -> bool:
    """Go on from `w`. If it `is_near`, `work` holds the state of a similar, solved problem."""
    margins, duals, pull = work[0][0], work[0][1], work[0][3]
    sharpness, mean_cost = _first_sharpness(costs, len(w)), costs.mean()
    tolerance = _TOLERANCE * mean_cost * len(costs)
    for _ in range(_MAX_ROUNDS):
        converged = _descend(a, w, costs, penalty, loss, sharpness, tolerance, is_near, work)
        if loss != HINGE or not converged:
            return bool(converged)
        gap, dual_total = 0.0, 0.0
        for i in range(len(costs)):
            duals[i] = pull[i]
            dual_total += pull[i]
            gap += costs[i] * max(0.0, 1 - margins[i]) - pull[i] * (1 - margins[i])
        if gap <= 10 * _TOLERANCE * dual_total:
            return True
        sharpness = min(3 * sharpness, 1e5 * mean_cost)
    return False


@compiled
def _descend(
    a: Floats,
    w: Floats,
    costs: Floats,
    penalty: Floats,
    loss: int,
    sharpness: float,
    tolerance: float,
    has_factor: bool,
    work: Any,
) -> bool:
    """Take Newton steps until the objective can fall by no more than `tolerance`.

    The logistic loss changes every trial's curvature at each step, but only a little. So an old
    Hessian preconditions conjugate gradients, for as long as that is the cheaper way.
    """
    by_trial, by_feature, matrices, scratch, changed = work
    margins, duals, in_hessian = by_trial[0], by_trial[1], by_trial[2]
    pull, curvature, hessian, factor = by_trial[3], by_trial[4], matrices[0], matrices[1]
    descent, step, direction, last_step = by_feature[0], by_feature[1], by_feature[2], by_feature[3]
    hessian_cost = len(w) // _FEATURES_PER_STEP if loss == LOGISTIC else 0
    last_gain = np.inf
    derivatives(margins, costs, duals, loss, sharpness, pull, curvature)
    for n_steps in range(_MAX_STEPS):
        _negated_gradient(a, w, pull, penalty, descent)
        keeps_factor, gain = False, 0.0
        if n_steps or (has_factor and hessian_cost > 1):
            gain = solve_cholesky(factor, descent, step)
            # The last Hessian is good enough to see that nothing is left to gain.
            goal = _TOLERANCE * pull.sum() if hessian_cost > 1 else 1e-3 * tolerance
            if gain <= goal:
                return True
            # Would this rate reach the goal in about the time that a new Hessian takes?
            keeps_factor = hessian_cost > 1 and gain * (gain / last_gain) ** hessian_cost <= goal
            # A similar problem's is given time, since conjugate gradients start slowly.
            keeps_factor |= has_factor and hessian_cost > 1 and n_steps < 2 * hessian_cost
        if keeps_factor:
            carried = max(0.0, (gain - dot(descent, last_step)) / last_gain)  # Polak and Ribière
            if carried * dot(descent, direction) < -gain / 2:
                carried = 0.0
        else:
            _update_hessian(a, curvature, in_hessian, hessian, scratch, changed)
            cholesky(hessian, factor)
            gain, carried = solve_cholesky(factor, descent, step), 0.0
        if not math.isfinite(gain):
            return False
        for j in range(len(w)):
            direction[j] = step[j] + carried * direction[j] if carried else step[j]
            last_step[j] = step[j]
        line_search(a, w, direction, costs, penalty, loss, sharpness, by_trial)
        if gain <= tolerance and not keeps_factor:
            return True
        last_gain = gain
    return False


@compiled
def _negated_gradient(a: Floats, w: Floats, pull: Floats, penalty: Floats, descent: Floats) -> None:
    if len(w) < MIN_BLAS_ROWS:
        for j in range(len(w)):
            descent[j] = dot(a[j], pull)
    else:
        np.dot(a, pull, descent)
    along = dot(penalty[1], w)
    for j in range(len(w)):
        descent[j] -= penalty[0, j] * w[j] + along * penalty[1, j]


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
    if p < MIN_BLAS_ROWS:
        for j in range(p):
            for k in range(j, p):
                hessian[j, k] += dot(plain[j], scaled[k])
    else:
        for low, high in ((0, p // 2), (p // 2, p)):  # leaves out the lower left quarter
            product = np.dot(plain[low:high], scaled[low:].T)
            for j in range(high - low):
                for k in range(p - low):
                    hessian[low + j, np.uintp(low + k)] += product[j, k]
