"""Test one subject's scores, by refitting with the trials moved under their labels."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from skneuro._validation import check_count
from skneuro.decoding._cross_validation import CrossValidation, Orders
from skneuro.decoding._design import MIN_RUN_TRIALS, ORDERED_ADVICE, Design
from skneuro.decoding._features import Floats, Indices

MAX_PERMUTATIONS = 100_000
_WINDOWS_PER_RUN = 5


class NotExchangeableError(ValueError):
    """The scores are sound, but permuting one subject's labels would be no test of them."""


@dataclass(frozen=True)
class Shuffler:
    """Moves trials within windows of the recording.

    Permuted labels then have the same slow course as the real ones, so drift helps both alike.

    Attributes
    ----------
    windows : array of shape (n_trials,)
        Each trial's window, numbered from 0.
    rotate : bool
        Turn each window round by a random amount in place of shuffling it. This keeps labels that
        tend to repeat as sticky as they were.
    """

    windows: Indices
    rotate: bool = False

    @classmethod
    def make(
        cls, targets: NDArray[Any], design: Design | None, strata: list[NDArray[Any] | None]
    ) -> Self:
        """Choose the windows. No trial changes its value in any of `strata`, such as the groups."""
        if design is not None and (design.in_blocks or design.confound):
            raise NotExchangeableError(
                "The labels come in blocks, so single trials are not exchangeable and the test "
                "would mistake slow drift for an effect. Test across subjects with "
                f"stats.cluster_test. {ORDERED_ADVICE}"
            )
        parts = [part for part in strata if part is not None] or [np.zeros(len(targets))]
        whole = _combine(parts if design is None else [*parts, design.runs])
        is_varied = pd.Series(targets).groupby(whole).transform("nunique").to_numpy() > 1
        if is_varied.mean() < 0.5:
            raise NotExchangeableError(
                f"Group {parts[0].tolist()[is_varied.argmin()]!r} holds one class, so labels "
                "cannot be permuted within it. Group by runs that hold every class."
            )
        if design is None:
            return cls(whole)
        # Finer windows follow a slow change more closely. Rotation needs room to work.
        n_windows = _WINDOWS_PER_RUN * (2 if design.may_be_slow and not design.is_sticky else 1)
        shortest = MIN_RUN_TRIALS * (2 if design.is_sticky else 1)
        sizes = np.bincount(whole)[whole]
        places = pd.Series(whole).groupby(whole).cumcount().to_numpy()
        pieces = places * np.clip(sizes // shortest, 1, n_windows) // sizes
        return cls(_combine([whole, pieces]), rotate=design.is_sticky)

    def draw(self, rng: np.random.Generator) -> Indices:
        """Draw which trial takes each place."""
        by_window = np.argsort(self.windows, kind="stable")
        keys = rng.random(len(by_window))
        if self.rotate:
            sizes = np.bincount(self.windows)
            starts, directions = rng.integers(sizes), rng.choice([-1, 1], len(sizes))
            windows = self.windows[by_window]
            turned = directions[windows] * np.arange(len(windows)) + starts[windows]
            keys[by_window] = turned % sizes[windows]
        order = np.empty_like(by_window)
        order[by_window] = np.lexsort([keys, self.windows])
        return order


@dataclass(frozen=True)
class PermutationTest:
    """What a test of one subject needs, besides its cross-validation.

    Attributes
    ----------
    shuffler, test_shuffler : Shuffler
        For the training set, and for the test set if that holds other trials.
    reverse : CrossValidation or None
        If training and test are different conditions: the same with their roles swapped.
    """

    shuffler: Shuffler
    test_shuffler: Shuffler | None = None
    reverse: CrossValidation | None = None

    def p_values(
        self,
        validation: CrossValidation,
        means: Floats,
        n_permutations: int,
        rng: np.random.Generator,
        verbose: int,
    ) -> Floats:
        """Rank each cell's evidence among the permutations' highest scores.

        `means` are the real scores, of shape (1 + estimates_chance, [n_train_times,] n_times).
        """
        seed = int(rng.integers(2**63))
        orders = self._draw(n_permutations, seed)
        excess, maxima = _excess_and_null(validation, means, orders, n_permutations, verbose)
        if self.reverse is not None:
            swapped = ((test, train) for train, test in self._draw(n_permutations, seed))
            back_means = self.reverse.run(score=True, decide=False)[0].mean(axis=0)
            back, back_maxima = _excess_and_null(
                self.reverse, back_means, swapped, n_permutations, verbose
            )
            excess, maxima = _evidence_of_transfer(excess, back.T, 1), np.fmax(maxima, back_maxima)
        elif excess.ndim == 2:
            strength = np.maximum(excess.diagonal(), 1e-12)
            balance = np.minimum.outer(strength, strength) / np.maximum.outer(strength, strength)
            np.fill_diagonal(balance, 0)
            excess = _evidence_of_transfer(excess, excess.T, balance)
        n_as_high = n_permutations - np.searchsorted(np.sort(maxima), excess - 1e-12)
        return np.where(np.isnan(excess), 1, (1 + n_as_high) / (1 + n_permutations))

    def _draw(self, n_permutations: int, seed: int) -> Iterator[Orders]:
        rng = np.random.default_rng(seed)
        for _ in range(n_permutations):
            order = self.shuffler.draw(rng)
            yield order, order if self.test_shuffler is None else self.test_shuffler.draw(rng)


def check_permutations(n_permutations: int | None) -> int:
    """Check the count, and warn if even the smallest p-value is above 0.05."""
    count = check_count("n_permutations", n_permutations or 0, 0, maximum=MAX_PERMUTATIONS)
    if 0 < count < 19:
        warnings.warn(
            f"With {count} permutations p is at least 1/{count + 1}, so significance at 0.05 is "
            "out of reach.",
            stacklevel=3,
        )
    return count


def _evidence_of_transfer(forth: Floats, back: Floats, balance: Floats | float) -> Floats:
    """Discount scores above chance for the luck of the decoder.

    The noise in a decoder's weights can line up with a strong effect on the test side. Permuting
    destroys that effect, so the null distribution lacks this luck. Two steps make up for it. A
    shared code transfers both ways, so the lower of the two scores counts. And the luck left in
    that score has `balance` times the SD of the null, where `balance` is the weaker effect over
    the stronger, so the two add up to ``sqrt(1 + balance^2)`` times that SD.
    """
    lower = np.minimum(forth, back)
    return np.where(lower > 0, lower / np.hypot(1, balance), lower)


def _excess_and_null(
    validation: CrossValidation,
    means: Floats,
    orders: Iterator[Orders],
    n_orders: int,
    verbose: int,
) -> tuple[Floats, Floats]:
    """Subtract chance from the real scores, and from each permutation's highest score."""

    def net(scores: Floats) -> Floats:
        return scores[0] - scores[1] if validation.estimates_chance else scores[0]

    maxima, averages = [], []
    for scores in validation.run_permuted(orders, n_orders, verbose):
        maxima.append(net(scores).max())
        averages.append(net(scores).mean())
    plan = validation.plan
    chance = 0.0 if validation.estimates_chance else plan.scoring.chance(plan.classes)
    if np.isnan(chance):
        chance = float(np.mean(averages))
    return net(means) - chance, np.array(maxima) - chance


def _combine(columns: list[NDArray[Any]]) -> Indices:
    """Index the distinct combinations of values."""
    codes = np.zeros(len(columns[0]), dtype=np.intp)
    for column in columns:
        codes = pd.factorize(codes * len(codes) + pd.factorize(column)[0])[0]
    return codes
