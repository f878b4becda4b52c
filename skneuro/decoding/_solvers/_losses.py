"""The margin losses that `_newton` minimises: their derivatives, and their minimum on a line."""

import math

import numpy as np

from skneuro._types import Floats
from skneuro.decoding._solvers._small_matrices import MIN_BLAS_ROWS, compiled, dot

SQUARED_HINGE, LOGISTIC, HINGE = range(3)
_OVERSHOOT = 1.6
_TAYLOR = tuple(1 / math.factorial(degree) for degree in range(13, -1, -1))


@compiled
def _exp(x: float) -> float:
    """Compute ``exp(x / 128) ** 128`` to 13 digits, with `x` cut off at 64 either way.

    Unlike a call of `math.exp`, a polynomial lets the loop around it vectorise.
    """
    small, value = min(max(x, -64.0), 64.0) / 128, 0.0
    for coefficient in _TAYLOR:
        value = value * small + coefficient
    for _ in range(7):
        value *= value
    return value


@compiled
def derivatives(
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
            wrong = 1 / (1 + _exp(margins[i]))
            pull[i] = costs[i] * wrong
            curvature[i] = pull[i] * (1 - wrong)
    else:
        for i in range(len(margins)):
            free = duals[i] + sharpness * (1 - margins[i])
            pull[i] = min(max(free, 0.0), costs[i])
            curvature[i] = sharpness * (pull[i] == free)


@compiled
def line_search(
    a: Floats,
    w: Floats,
    step: Floats,
    costs: Floats,
    penalty: Floats,
    loss: int,
    sharpness: float,
    by_trial: Floats,
) -> None:
    """Move `w` along `step` to near the minimum, and the derivatives along with it."""
    margins, duals, pull, curvature = by_trial[0], by_trial[1], by_trial[3], by_trial[4]
    change, moved = by_trial[5], by_trial[6]
    if len(w) < MIN_BLAS_ROWS:
        change[:] = 0
        for j in range(len(w)):
            along, row = step[j], a[j]
            for i in range(len(change)):
                change[i] += along * row[i]
    else:
        np.dot(step, a, change)
    base, bend = dot(penalty[1], w) * dot(penalty[1], step), dot(penalty[1], step) ** 2
    for j in range(len(w)):
        base += penalty[0, j] * w[j] * step[j]
        bend += penalty[0, j] * step[j] * step[j]
    first_slope = base - dot(pull, change)
    if not first_slope < 0:
        return
    doubled_loss = pull.sum() - dot(pull, margins) if loss == SQUARED_HINGE else 0.0
    # The slope rises with the length: find its zero by Newton's method inside a bracket.
    length, low, high = 1.0, 0.0, np.inf
    for attempt in range(60):
        for i in range(len(change)):
            moved[i] = margins[i] + length * change[i]
        derivatives(moved, costs, duals, loss, sharpness, pull, curvature)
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
    if loss == SQUARED_HINGE and length < 0.5 and base != 0:
        # Trials that cross the margin cut this step short. Going further brings more of them into
        # the next Hessian, which saves steps. The objective must still fall.
        for tried in (_OVERSHOOT * length, length):
            for i in range(len(change)):
                moved[i] = margins[i] + tried * change[i]
            derivatives(moved, costs, duals, loss, sharpness, pull, curvature)
            added_loss = (pull.sum() - dot(pull, moved) - doubled_loss) / 2
            if added_loss + tried * base + tried**2 * bend / 2 < 0.01 * tried * first_slope:
                length = tried
                break
    for j in range(len(w)):
        w[j] += length * step[j]
    for i in range(len(change)):
        margins[i] = moved[i]
