"""Designs of a group test: a t statistic, and the rearrangements that leave it unchanged under H0.

A design has `permutations`, whose first row is the data as observed, and `t_values`, which
computes the statistic for a block of such rows in one matrix product.
"""

import itertools
import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from skneuro._types import Floats, Mask

# A cell where all subjects agree has an infinite t, which would make every p-value meaningless.
_MAX_T = 100.0


@dataclass(frozen=True)
class SignFlips:
    """One-sample t against 0, with whole subjects' signs flipped.

    Attributes
    ----------
    effects : array of shape (n_subjects, n_cells)
    squares : array of shape (n_cells, 1)
        Their sums of squares, which no flip changes.
    permutations : array of shape (n_permutations, n_subjects)
        Signs.
    is_exact : bool
        Whether those are all there are.
    """

    effects: Floats
    squares: Floats
    permutations: Floats
    is_exact: bool

    @classmethod
    def make(cls, effects: Floats, n_most: int, two_sided: bool, rng: np.random.Generator) -> Self:
        """Draw up to `n_most` distinct flips."""
        n_possible = 2 ** (len(effects) - two_sided)
        flips = draw_flips(len(effects), min(n_most, n_possible), two_sided, rng)
        return cls(effects, np.square(effects).sum(axis=0)[:, None], flips, n_possible <= n_most)

    @property
    def degrees_of_freedom(self) -> int:
        """For the default threshold."""
        return len(self.effects) - 1

    def n_distinct(self, tail: int) -> int:
        """Count the permutations that can differ, whose inverse is the lowest p-value."""
        return len(self.permutations)

    def t_values(self, signs: Floats) -> Floats:
        """Compute t under each row of `signs`, in shape (n_cells, n_rows)."""
        n, totals = len(self.effects), self.effects.T @ signs.T
        return _capped_ratio(totals, (n * self.squares - totals**2) / (n - 1))


@dataclass(frozen=True)
class Regrouping:
    """Welch's t between two groups, with people moved from one to the other.

    Attributes
    ----------
    values : array of shape (n_subjects, n_cells)
        Centred, with the first group's people first.
    squares : array like `values`
    n_first : int
    permutations : array of shape (n_permutations, n_subjects)
        1 for the people who count as the first group, and else 0.
    is_exact : bool
        Whether those are all there are.
    """

    values: Floats
    squares: Floats
    n_first: int
    permutations: Floats
    is_exact: bool

    @classmethod
    def make(cls, values: Floats, in_first: Mask, n_most: int, rng: np.random.Generator) -> Self:
        """Draw up to `n_most` groupings of the same sizes."""
        # In a fixed order, so that a seed gives one p-value however the people were listed.
        values = values[np.lexsort([values.sum(axis=1), ~in_first])]
        shifted = values - values[0]  # exactly 0 where everyone agrees
        n, n_first = len(values), int(in_first.sum())
        is_exact = math.comb(n, n_first) <= n_most
        if is_exact:
            chosen = np.array(list(itertools.combinations(range(n), n_first)))
        else:
            chosen = rng.permuted(np.tile(np.arange(n), (n_most, 1)), axis=1)[:, :n_first]
            chosen[0] = np.arange(n_first)
        members = np.zeros((len(chosen), n))
        np.put_along_axis(members, chosen, 1, axis=1)
        centred = shifted - shifted.mean(axis=0)
        return cls(centred, np.square(centred), n_first, members, is_exact)

    @property
    def degrees_of_freedom(self) -> int:
        """For the default threshold, which must be the same in every cell and permutation."""
        return len(self.values) - 2

    def n_distinct(self, tail: int) -> int:
        """Count the permutations that can differ, whose inverse is the lowest p-value."""
        has_mirror = self.is_exact and tail == 0 and 2 * self.n_first == len(self.values)
        return len(self.permutations) // (2 if has_mirror else 1)

    def t_values(self, members: Floats) -> Floats:
        """Compute t under each row of `members`, in shape (n_cells, n_rows)."""
        totals, first_squares = self.values.T @ members.T, self.squares.T @ members.T
        second_squares = self.squares.sum(axis=0)[:, None] - first_squares
        n1, n2 = self.n_first, len(self.values) - self.n_first
        # The values are centred, so the second group's total is minus the first's.
        variance = (first_squares - totals**2 / n1) / (n1 * (n1 - 1))
        variance += (second_squares - totals**2 / n2) / (n2 * (n2 - 1))
        return _capped_ratio(totals * (1 / n1 + 1 / n2), variance)


@dataclass(frozen=True)
class ResidualFlips:
    """Welch's t between two groups, under a wild bootstrap that keeps each group's spread.

    Moving people between groups mixes a noisy group with a quiet one, and so understates how far
    t can stray. Here people stay in their groups, and their deviations from the group's mean get
    random signs.

    Attributes
    ----------
    observed : array of shape (n_cells,)
        The data's own t.
    residuals : two arrays of shape (n_in_group, n_cells)
    permutations : array of shape (n_permutations, n_subjects)
        Signs, with the first group's people first. The first row is 0, and stands for the data.
    """

    observed: Floats
    residuals: tuple[Floats, Floats]
    permutations: Floats

    @classmethod
    def make(cls, regrouping: Regrouping, n_draws: int, rng: np.random.Generator) -> Self:
        """Draw `n_draws` rows of signs for the people of `regrouping`."""
        first, second = np.split(regrouping.values, [regrouping.n_first])
        signs = rng.choice([-1.0, 1.0], (n_draws, len(regrouping.values)))
        signs[0] = 0
        observed = regrouping.t_values(regrouping.permutations[:1])[:, 0]
        return cls(observed, (_residuals(first), _residuals(second)), signs)

    def t_values(self, signs: Floats) -> Floats:
        """Compute t under each row of `signs`, in shape (n_cells, n_rows)."""
        means, variances = [], []
        signs_by_group = np.split(signs, [len(self.residuals[0])], axis=1)
        for residuals, own_signs in zip(self.residuals, signs_by_group, strict=True):
            n = len(residuals)
            means.append(residuals.T @ (own_signs.T / n))
            mean_squares = np.square(residuals).mean(axis=0)[:, None]  # the same under any signs
            variances.append((mean_squares - means[-1] ** 2) / (n - 1))
        t = _capped_ratio(means[0] - means[1], variances[0] + variances[1])
        t[:, ~signs.any(axis=1)] = self.observed[:, None]
        return t


Design = SignFlips | Regrouping | ResidualFlips


def _residuals(values: Floats) -> Floats:
    """Subtract the mean, and make up for the variance that this removes."""
    return (values - values.mean(axis=0)) * math.sqrt(len(values) / (len(values) - 1))


def draw_flips(n_subjects: int, n_flips: int, two_sided: bool, rng: np.random.Generator) -> Floats:
    """Draw distinct signs, shape (n_flips, n_subjects), starting with the observed ones."""
    n_bits = min(n_subjects - two_sided, 62)  # with two tails, opposite signs are the same flip
    codes = np.r_[0, 1 + rng.choice(2**n_bits - 1, n_flips - 1, replace=False)]
    flipped = np.zeros((n_flips, n_subjects))
    if n_bits == 62:  # more subjects than a code has bits
        flipped[1:] = rng.integers(2, size=(n_flips - 1, n_subjects))
    flipped[:, :n_bits] = codes[:, None] >> np.arange(n_bits) & 1
    return 1.0 - 2 * flipped


def _capped_ratio(estimate: Floats, variance: Floats) -> Floats:
    """Divide by the standard error, but keep the result within the largest t. 0 / 0 is 0."""
    variance = np.maximum(variance, (estimate / _MAX_T) ** 2)
    return estimate / np.sqrt(np.where(variance > 0, variance, 1))
