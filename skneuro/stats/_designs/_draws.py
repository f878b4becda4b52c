"""Draw signs, orders and resamples of people."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from skneuro._types import Floats, Indices


def draw_flips(n_subjects: int, n_most: int, two_sided: bool, rng: np.random.Generator) -> Floats:
    """Draw up to `n_most` distinct signs, shape (n_flips, n_subjects). The first row is all 1."""
    n_bits = min(n_subjects - two_sided, 62)  # with two tails, opposite signs are the same flip
    n_flips = min(n_most, 2**n_bits)
    codes = np.r_[0, 1 + rng.choice(2**n_bits - 1, n_flips - 1, replace=False)]
    flipped = np.zeros((n_flips, n_subjects))
    if n_bits == 62:  # more subjects than a code has bits
        flipped[1:] = rng.integers(2, size=(n_flips - 1, n_subjects))
    flipped[:, :n_bits] = codes[:, None] >> np.arange(n_bits) & 1
    return 1.0 - 2 * flipped


def draw_orders(labels: Indices, n_most: int, rng: np.random.Generator) -> tuple[Indices, bool]:
    """Draw up to `n_most` orders of the sorted `labels`, and say whether those are all there are.

    The orders have shape (n_orders, n_labels), and the first is `labels` itself.
    """
    sizes = np.bincount(labels).tolist()
    if math.factorial(len(labels)) // math.prod(map(math.factorial, sizes)) <= n_most:
        return np.array(list(_all_orders(sizes))), True
    orders = rng.permuted(np.tile(labels, (n_most, 1)), axis=1)
    orders[0] = labels
    return orders, False


def draw_counts(n_subjects: int, n_draws: int, rng: np.random.Generator) -> Floats:
    """Resample people with replacement, and count each one: shape (n_draws, n_subjects)."""
    return rng.multinomial(n_subjects, np.full(n_subjects, 1 / n_subjects), n_draws).astype(float)


def resampling_gains(counts: Floats) -> tuple[Floats, Floats]:
    """Find the factors that give each resample's mean and variance the size of a real sample's.

    A person who is drawn twice adds a pair without a difference, so the variance comes out too
    low, and far too low in small groups. Without the factors the bootstrap has little power there.
    """
    n, squares = counts.shape[1], np.square(counts).sum(axis=1)
    # Var(mean) is proportional to sum((count - 1)^2), and n^2 - sum(count^2) pairs differ.
    return np.sqrt(n / np.maximum(squares - n, 1)), n * (n - 1) / np.maximum(n * n - squares, 1)


def _all_orders(sizes: list[int]) -> Iterator[Indices]:
    """Yield each distinct order of ``sizes[0]`` zeros, ``sizes[1]`` ones and so on."""
    if len(sizes) == 1:
        yield np.zeros(sizes[0], np.intp)
        return
    rests = list(_all_orders(sizes[1:]))
    for zeros in itertools.combinations(range(sum(sizes)), sizes[0]):
        for rest in rests:
            order = np.ones(sum(sizes), np.intp)
            order[list(zeros)] = 0
            order[order == 1] += rest
            yield order
