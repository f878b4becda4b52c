"""Repeated measures: the F of a one-way analysis of variance within people."""

import itertools
import math

import numpy as np

from skneuro._types import Floats, Indices
from skneuro.stats._designs._design import Design, Null, capped_f, centred
from skneuro.stats._designs._draws import draw_counts, draw_flips, resampling_gains
from skneuro.stats._designs._skew import needs_bootstrap


def repeated_measures(values: Floats, n_most: int, rng: np.random.Generator) -> Design:
    """Compare the conditions in `values`, of shape (n_conditions, n_subjects, n_cells).

    Shuffling a person's conditions assumes that all pairs of them differ with the same spread
    (sphericity). Flipping the signs of a person's deviations from their own mean does not.
    """
    deviations, (n_conditions, n, n_cells) = centred(values), values.shape
    total = np.square(deviations).sum(axis=(0, 1))
    residuals = centred(deviations, axis=1)
    residual_squares = np.square(residuals).sum(axis=0)

    def f_values(sums: Floats) -> Floats:
        explained = np.einsum("krc,krc->rc", sums, sums) / n
        return capped_f(explained, (total - explained) / (n - 1))

    def shuffled(orders: Indices) -> Floats:
        chosen = orders.reshape(len(orders), -1) == np.arange(n_conditions)[:, None, None]
        return f_values(chosen.astype(float) @ deviations.reshape(-1, n_cells))

    def flipped(signs: Floats) -> Floats:
        return f_values(signs @ deviations)

    def resampled(counts: Floats) -> Floats:
        explained = np.square(counts @ residuals).sum(axis=0) / n
        unexplained = (counts @ residual_squares - explained) / (n - 1)
        mean_gain, variance_gain = (gain[:, None] for gain in resampling_gains(counts))
        return capped_f(mean_gain**2 * explained, variance_gain * unexplained)

    orders, is_exact = _draw_condition_orders(n_conditions, n, n_most, rng)
    flips = draw_flips(n, n_most, True, rng)
    nulls = [Null("permutations", orders[1:], shuffled), Null("sign flips", flips[1:], flipped)]
    if needs_bootstrap(list(residuals), np.eye(n_conditions).repeat(n, axis=0)):
        nulls.append(Null("bootstrap", draw_counts(n, n_most - 1, rng), resampled))
    return Design(
        observed=flipped(flips[:1])[0],
        degrees_of_freedom=(n_conditions - 1, (n_conditions - 1) * (n - 1)),
        nulls=nulls,
        n_distinct=len(flips),
        is_exact=is_exact,
    )


def _draw_condition_orders(
    n_conditions: int, n_subjects: int, n_most: int, rng: np.random.Generator
) -> tuple[Indices, bool]:
    """Draw shape (n_orders, n_conditions, n_subjects), starting with the order as observed."""
    observed = np.arange(n_conditions)
    # Renaming the conditions changes no F, so the first person may keep their order.
    if math.factorial(n_conditions) ** (n_subjects - 1) <= n_most:
        others = itertools.product(itertools.permutations(observed), repeat=n_subjects - 1)
        return np.array([[observed, *orders] for orders in others]).mT, True
    orders = rng.permuted(np.tile(observed[:, None], (n_most, 1, n_subjects)), axis=1)
    orders[0] = observed[:, None]
    return orders, False
