"""A number per person: the t of the slope, which is that of Pearson's correlation."""

import numpy as np

from skneuro._types import Floats, Indices
from skneuro.stats._designs._design import Design, Null, centred, t_of_correlations, unit_length
from skneuro.stats._designs._draws import draw_counts, draw_flips, draw_orders
from skneuro.stats._designs._skew import needs_bootstrap


def regression(
    values: Floats, covariate: Floats, n_most: int, two_sided: bool, rng: np.random.Generator
) -> Design:
    """Regress `values`, of shape (n_subjects, n_cells), on `covariate`, of shape (n_subjects,)."""
    # In a fixed order, so that a seed gives one p-value however the people were listed.
    order = np.lexsort([values.sum(axis=1), covariate])
    y, n = unit_length(centred(values[order])), len(values)
    levels, ranks = np.unique(unit_length(centred(covariate[order])), return_inverse=True)
    x = levels[ranks]
    deviations, residuals = _deviations(y), y - np.outer(x, x @ y)
    residuals[np.abs(residuals) < 1e-12] = 0  # a perfect line leaves only rounding

    def permuted(orders: Indices) -> Floats:
        return t_of_correlations(levels[orders] @ y, n - 2)

    def flipped(signs: Floats) -> Floats:
        squares = 1 - np.square(signs @ deviations) / n
        return t_of_correlations((signs * x) @ deviations / _root(squares), n - 2)

    def resampled(counts: Floats) -> Floats:
        own_x = x - (counts @ x / n)[:, None]
        x_squares = (counts * own_x**2).sum(axis=1, keepdims=True)
        y_squares = counts @ residuals**2 - np.square(counts @ residuals) / n
        return t_of_correlations((counts * own_x) @ residuals / _root(x_squares * y_squares), n - 2)

    orders, is_exact = draw_orders(ranks, n_most, rng)
    flips = draw_flips(n, n_most, two_sided, rng)
    nulls = [Null("permutations", orders[1:], permuted), Null("sign flips", flips[1:], flipped)]
    leverage = np.minimum(1 / n + x**2, 1 - 1e-9)
    if needs_bootstrap([residuals / np.sqrt(1 - leverage)[:, None]], np.c_[x, np.abs(x)]):
        nulls.append(Null("bootstrap", draw_counts(n, n_most - 1, rng), resampled, True))
    return Design(
        observed=permuted(orders[:1])[0],
        degrees_of_freedom=(n - 2,),
        nulls=nulls,
        n_distinct=min(len(orders), len(flips)),
        is_exact=is_exact,
    )


def _deviations(y: Floats) -> Floats:
    """Subtract a mean in which noisy people count less, and scale each cell to unit length.

    Flips would be exact around the true mean. The plain mean follows the noisiest people, and so
    hides the very deviations that can pass for a slope.
    """
    variances = np.square(y - np.median(y, axis=0)).mean(axis=1)
    weights = 1 / (variances + 0.1 * variances.mean() + 1e-30)  # no one person takes all the weight
    weights /= weights.sum()
    return unit_length((y - weights @ y) / np.sqrt(1 - weights)[:, None])


def _root(squares: Floats) -> Floats:
    return np.sqrt(np.maximum(squares, 1e-20))
