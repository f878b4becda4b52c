"""Support vector machines and logistic regression, for a block of time points at once.

Shapes are as in `_least_squares`. NaN marks a time point that did not converge.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from skneuro._types import Floats, Mask
from skneuro.decoding._solvers._newton import solve_margins

_MAX_STEPS = 100


def solve_one_vs_rest(
    Z: Floats, signs: Floats, costs: Floats, loss: int, bias: float, bias_penalty: float
) -> Floats:
    """Fit one margin classifier per row of `signs` and `costs`, each (n_outputs, n_trials).

    The intercept is the weight of a constant feature of value `bias`.
    """

    def solve(features: Floats) -> Floats:
        penalty = bias_penalty if bias else 1.0
        pairs = zip(signs, costs, strict=True)
        return np.stack([solve_margins(features, *pair, loss, bias, penalty) for pair in pairs], 1)

    return _in_fewest_dimensions(Z, bias, solve)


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
