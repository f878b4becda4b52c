"""Independent groups: Welch's t for two, and Brown and Forsythe's F for more.

``F = sum(n_g (mean_g - mean)^2) / sum((1 - n_g / n) variance_g)``. For groups of equal size it is
the F of a one-way analysis of variance, and for two groups it is Welch's t, squared.
"""

import math
from collections import Counter

import numpy as np

from skneuro._kernels import kernel
from skneuro._types import Floats, Indices
from skneuro.stats._designs._design import MAX_T, Design, Null, centred
from skneuro.stats._designs._draws import draw_counts, draw_orders, resampling_gains
from skneuro.stats._designs._skew import needs_bootstrap


def independent_groups(
    values: Floats, groups: Indices, n_most: int, two_sided: bool, rng: np.random.Generator
) -> Design:
    """Compare `values`, of shape (n_subjects, n_cells), between `groups` that count from 0."""
    # In a fixed order, so that a seed gives one p-value however the people were listed.
    order = np.lexsort([values.sum(axis=1), groups])
    values, groups, sizes = centred(values[order]), groups[order], np.bincount(groups)
    n, n_groups, starts = len(values), len(sizes), np.cumsum(sizes)[:-1]
    samples = [
        centred(one) * np.sqrt(len(one) / (len(one) - 1)) for one in np.split(values, starts)
    ]
    of_values, of_residuals = _Statistic(values, sizes), _Statistic(np.vstack(samples), sizes)

    def members(labels: Indices) -> Floats:
        return (labels == np.arange(n_groups)[:, None, None]).astype(float)

    def regrouped(labels: Indices) -> Floats:
        return of_values(members(labels))

    def flipped(signs: Floats) -> Floats:
        return of_residuals(members(groups) * signs)

    def resampled(counts: Floats) -> Floats:
        gains = np.stack([resampling_gains(own) for own in np.split(counts, starts, axis=1)], 1)
        return of_residuals(members(groups) * counts, gains)

    orders, is_exact = draw_orders(groups, n_most, rng)
    nulls = [
        Null("permutations", orders[1:], regrouped),
        Null("sign flips", rng.choice([-1.0, 1.0], (n_most - 1, n)), flipped),
    ]
    if needs_bootstrap(samples, np.eye(n_groups)[groups]):
        counts = np.hstack([draw_counts(size, n_most - 1, rng) for size in sizes])
        nulls.append(Null("bootstrap", counts, resampled, is_lopsided=True))
    n_distinct = len(orders)
    if is_exact and (two_sided or n_groups > 2):  # groups of one size can swap their names
        n_distinct //= math.prod(map(math.factorial, Counter(sizes).values()))
    return Design(
        observed=regrouped(orders[:1])[0],
        degrees_of_freedom=(n - 2,) if n_groups == 2 else (n_groups - 1, n - n_groups),
        nulls=nulls,
        n_distinct=n_distinct,
        is_exact=is_exact,
    )


class _Statistic:
    """The t or F of `values`, when people count towards the groups with given weights."""

    def __init__(self, values: Floats, sizes: Indices) -> None:
        self.values, self.squares, self.sizes = values, np.square(values), sizes.astype(float)

    def __call__(self, weights: Floats, gains: Floats | None = None) -> Floats:
        """Turn `weights` (n_groups, n_rows, n_subjects) into shape (n_rows, n_cells).

        `gains` (2, n_groups, n_rows) multiply the groups' means and variances.
        """
        weights = weights / self.sizes[:, None, None]
        gains = np.ones((2, *weights.shape[:2])) if gains is None else gains
        means, mean_squares = weights @ self.values, np.abs(weights) @ self.squares
        return _brown_forsythe(means, mean_squares, self.sizes, gains)


@kernel(error_model="numpy")
def _brown_forsythe(means: Floats, mean_squares: Floats, sizes: Floats, gains: Floats) -> Floats:
    """Compute F from moments of shape (n_groups, n_rows, n_cells), or t if there are two groups."""
    n_groups, n_rows, n_cells = means.shape
    n = sizes.sum()
    result = np.empty((n_rows, n_cells))
    for row in range(n_rows):
        total, between, within = np.zeros(n_cells), np.zeros(n_cells), np.zeros(n_cells)
        for group in range(n_groups):
            size, gain = sizes[group], gains[0, group, row]
            weight = (1 - size / n) * size / (size - 1) * gains[1, group, row]
            for cell in range(n_cells):
                mean = means[group, row, cell]
                total[cell] += size * gain * mean
                between[cell] += size * (gain * mean) ** 2
                within[cell] += weight * (mean_squares[group, row, cell] - mean**2)
        if n_groups == 2:
            first, second = gains[0, 0, row], gains[0, 1, row]
            to_variance = n / (sizes[0] * sizes[1])
            for cell in range(n_cells):
                difference = first * means[0, row, cell] - second * means[1, row, cell]
                t = difference / np.sqrt(max(within[cell] * to_variance, 1e-300))
                result[row, cell] = min(max(t, -MAX_T), MAX_T)
        else:
            for cell in range(n_cells):
                f = (between[cell] - total[cell] ** 2 / n) / max(within[cell], 1e-300)
                result[row, cell] = min(max(f, 0.0), MAX_T**2)
    return result
