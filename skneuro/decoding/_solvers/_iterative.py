"""Support vector machines and logistic regression, for a block of time points at once.

Shapes are as in `_least_squares`. NaN marks a time point that did not converge.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from skneuro._types import Floats, Mask
from skneuro.decoding._solvers._newton import solve_margins

_MAX_STEPS = 100
_MIN_VARIANCE = 1e-2  # of a feature in a fold, as a share of that in all trials


@dataclass(frozen=True)
class Margins:
    """One two-class problem per output.

    Attributes
    ----------
    signs, costs : arrays of shape (n_outputs, n_trials)
    loss : int
        One of those in `_losses`.
    bias : float
        The intercept is the weight of a constant feature of this value.
    penalises_bias : bool
    """

    signs: Floats
    costs: Floats
    loss: int
    bias: float
    penalises_bias: bool

    def solve(self, Z: Floats) -> Floats:
        """Fit on all trials."""

        def solve(features: Floats) -> Floats:
            origin = np.zeros((len(features), 1, features.shape[1]))
            return self._solve(features, self.costs[None], origin, origin + 1)[0]

        return _in_fewest_dimensions(Z, self.bias, solve)

    def solve_folds(self, Z: Floats, fold_costs: Floats) -> Floats | None:
        """Fit each fold as if after a `StandardScaler` of its own, but give weights on `Z`.

        `Z` is standardised over all trials, and there must be an intercept. `fold_costs` has shape
        (n_folds, n_outputs, n_trials), with 0 for a trial that is left out. So the folds differ
        only in costs and penalties, and each starts from the solution for all trials. None means
        that some fold's scale is too far from the common one.
        """
        costs = np.concatenate([self.costs[None], fold_costs])
        is_used = costs[:, 0] > 0
        shares = is_used / is_used.sum(axis=1, keepdims=True)
        means = shares @ Z.mT
        variances = np.stack([shares @ np.square(cell).T for cell in Z]) - means**2
        if (variances < _MIN_VARIANCE * variances[:, :1]).any():
            return None
        weights = self._solve(Z, costs, means, np.where(variances > 0, variances, 1))[1:]
        weights[..., -1] *= self.bias
        return weights

    def _solve(self, Z: Floats, costs: Floats, means: Floats, variances: Floats) -> Floats:
        """Penalise the weights that features of these means and variances would get if scaled."""
        penalties = np.zeros((*means.shape[:2], 2, Z.shape[1] + 1))
        penalties[:, :, 0, :-1] = variances
        if self.penalises_bias or not self.bias:
            penalties[:, :, 1, :-1], penalties[:, :, 1, -1] = means / (self.bias or 1), 1
        solutions = [
            solve_margins(Z, signs, costs[:, output].copy(), penalties, self.loss, self.bias)
            for output, signs in enumerate(self.signs)
        ]
        return np.stack(solutions, axis=2)


def solve_multinomial(Z: Floats, codes: NDArray[Any], costs: Floats, bias: float) -> Floats:
    """Minimise ``|W|^2 / 2 + sum(costs * cross-entropy)``, with a free intercept."""
    truth = codes == np.arange(codes.max() + 1)[:, None]

    def solve(features: Floats) -> Floats:
        A = np.concatenate([features, np.full_like(features[:, :1], bias)], axis=1)
        return _newton_cg(A, truth, costs, np.r_[np.ones(features.shape[1]), bias == 0])

    return _in_fewest_dimensions(Z, bias, solve)


def _in_fewest_dimensions(Z: Floats, bias: float, solve: Callable[[Floats], Floats]) -> Floats:
    """Solve within the trials' span if features outnumber them, and scale the intercept."""
    _, n_features, n = Z.shape
    upper = None
    if n_features > n:
        # The solution is w = Z alpha. With Z'Z = U'U, v = U alpha has the same norm and margins.
        kernel = Z.mT @ Z
        jitter = 1e-12 * np.trace(kernel, axis1=1, axis2=2) + 1e-300  # centred data lose one rank
        upper = np.linalg.cholesky(kernel + jitter[:, None, None] * np.eye(n), upper=True)
    weights = solve(Z if upper is None else np.ascontiguousarray(upper))
    weights[..., -1] *= bias
    if upper is None:
        return weights
    coef = Z @ np.linalg.solve(upper, weights[..., :-1].mT)
    return np.concatenate([coef.mT, weights[..., -1:]], axis=2)


def _newton_cg(A: Floats, truth: Mask, costs: Floats, penalty: Floats) -> Floats:
    def inner(first: Floats, second: Floats) -> Floats:
        return np.einsum("tkf,tkf->t", first, second)[:, None, None]

    def gradient(weights: Floats) -> tuple[Floats, Floats]:
        probabilities = softmax(weights @ A, axis=1)
        return penalty * weights + (costs * (probabilities - truth)) @ A.mT, probabilities

    weights = np.zeros((len(A), len(truth), len(penalty)))
    slope, probabilities = gradient(weights)
    for _ in range(_MAX_STEPS):
        # One matrix for all classes, at their mean curvature, preconditions the Newton system.
        spread = costs * (1 - np.square(probabilities).sum(axis=1)) / (len(truth) - 1)
        rooted = A * np.sqrt(np.maximum(spread, 1e-12))[:, None]
        inverse = np.linalg.inv(rooted @ rooted.mT + np.diag(penalty))
        step, residual = np.zeros_like(weights), -slope
        direction = residual @ inverse
        size = first_size = inner(residual, direction)
        converged = first_size <= 1e-11 * costs.sum()
        if converged.all():
            break
        for _ in range(_MAX_STEPS):
            active = (size > 1e-3 * first_size) & ~converged
            if not active.any():
                break
            change = probabilities * (direction @ A)
            change -= probabilities * change.sum(axis=1, keepdims=True)
            bent = penalty * direction + (costs * change) @ A.mT
            length = active * size / np.where(active, inner(direction, bent), 1)
            step += length * direction
            residual -= length * bent
            scaled = residual @ inverse
            size, previous = inner(residual, scaled), size
            direction = scaled + active * size / np.where(active, previous, 1) * direction
        first_slope = inner(slope, step)
        for _ in range(_MAX_STEPS):  # halve the steps that end far past the minimum
            slope, probabilities = gradient(weights + step)
            too_far = inner(slope, step) > -0.2 * first_slope
            if not too_far.any():
                break
            step /= 1 + too_far
            first_slope /= 1 + too_far
        weights += step
    return np.where(converged, weights, np.nan)
