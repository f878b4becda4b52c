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
    squares, sample_squares = np.square(values), [np.square(one) for one in samples]
    own_squares = np.array([one.mean(axis=0, keepdims=True) for one in sample_squares])

    def own_means(weights: Floats, parts: list[Floats]) -> Floats:
        """Average each group's part under its own people's weights."""
        means = np.empty((n_groups, len(weights), values.shape[1]))
        for own, part, out in zip(np.split(weights, starts, axis=1), parts, means, strict=True):
            np.matmul(own / len(part), part, out=out)
        return means

    def regrouped(labels: Indices) -> Floats:
        members = labels == np.arange(n_groups)[:, None, None]
        weights = (members / sizes[:, None, None]).reshape(-1, n)
        moments = [(weights @ x).reshape(n_groups, len(labels), -1) for x in (values, squares)]
        return _brown_forsythe(*moments, sizes, np.ones((2, n_groups, len(labels))))

    def flipped(signs: Floats) -> Floats:
        gains = np.ones((2, n_groups, len(signs)))
        return _brown_forsythe(own_means(signs, samples), own_squares, sizes, gains)

    def resampled(counts: Floats) -> Floats:
        gains = np.stack([resampling_gains(own) for own in np.split(counts, starts, axis=1)], 1)
        moments = own_means(counts, samples), own_means(counts, sample_squares)
        return _brown_forsythe(*moments, sizes, gains)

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


@kernel(error_model="numpy")
def _brown_forsythe(means: Floats, mean_squares: Floats, sizes: Indices, gains: Floats) -> Floats:
    """Compute F from moments of shape (n_groups, n_rows, n_cells), or t if there are two groups.

    `mean_squares` may have one row for all. `gains`, of shape (2, n_groups, n_rows), multiply the
    groups' means and their variances.
    """
    n_groups, n_rows, n_cells = means.shape
    n = sizes.sum()
    result = np.empty((n_rows, n_cells))
    for row in range(n_rows):
        own = min(row, mean_squares.shape[1] - 1)
        if n_groups == 2:
            first, second = means[0, row], means[1, row]
            first_squares, second_squares = mean_squares[0, own], mean_squares[1, own]
            (a, b), (c, d) = gains[0, :, row], gains[1, :, row] / (sizes - 1)
            for cell in range(n_cells):
                variance = c * (first_squares[cell] - first[cell] ** 2)
                variance += d * (second_squares[cell] - second[cell] ** 2)
                t = (a * first[cell] - b * second[cell]) / np.sqrt(max(variance, 1e-300))
                result[row, cell] = min(max(t, -MAX_T), MAX_T)
            continue
        total, between, within = np.zeros(n_cells), np.zeros(n_cells), np.zeros(n_cells)
        for group in range(n_groups):
            mean, squares = means[group, row], mean_squares[group, own]
            size, gain = sizes[group], gains[0, group, row]
            weight = (1 - size / n) * size / (size - 1) * gains[1, group, row]
            for cell in range(n_cells):
                total[cell] += size * gain * mean[cell]
                between[cell] += size * (gain * mean[cell]) ** 2
                within[cell] += weight * (squares[cell] - mean[cell] ** 2)
        for cell in range(n_cells):
            f = (between[cell] - total[cell] ** 2 * (1 / n)) / max(within[cell], 1e-300)
            result[row, cell] = min(max(f, 0.0), MAX_T**2)
    return result
