"""Test one subject's scores, by refitting with the trials moved under their labels."""

import warnings
from collections.abc import Iterator

import numpy as np

from skneuro._seeds import draw_seed
from skneuro._types import Floats
from skneuro._validation import MAX_PERMUTATIONS, check_count
from skneuro.decoding._scores._cross_validation import CrossValidation, Orders
from skneuro.decoding._scores._measures import Scores


def permutation_p_values(
    validation: CrossValidation, scores: Scores, n_permutations: int, rng: np.random.Generator
) -> Floats:
    """Rank the evidence in each cell of the real `scores` among the permutations' highest."""
    seed, folded = draw_seed(rng), validation.folded

    def orders() -> Iterator[Orders]:
        shuffling = np.random.default_rng(seed)
        for _ in range(n_permutations):
            drawn = [shuffler.draw(shuffling) for shuffler in folded.shufflers]
            yield drawn[0], drawn[-1]

    def mirrored(values: Floats) -> Floats:
        """Swap the training and the test axis, if there are such."""
        if not validation.generalize:
            return values
        return values.swapaxes(validation.cells.crossed_axis, validation.cells.crossed_axis + 1)

    excess, maxima = _excess_and_null(validation, scores, orders(), n_permutations)
    if folded.reverse is not None:
        reverse = validation.swapped(folded.reverse)
        back_scores = Scores.mean(reverse.run(score=True, decide=False)[0])
        swapped = ((test, train) for train, test in orders())
        back, back_maxima = _excess_and_null(reverse, back_scores, swapped, n_permutations)
        excess, maxima = (
            _evidence_of_transfer(excess, mirrored(back), 1),
            np.fmax(maxima, back_maxima),
        )
    elif validation.generalize:
        balance = _balance(excess, validation.cells.crossed_axis)
        excess = _evidence_of_transfer(excess, mirrored(excess), balance)
    n_as_high = n_permutations - np.searchsorted(np.sort(maxima), excess - 1e-12)
    return np.where(np.isnan(excess), 1, (1 + n_as_high) / (1 + n_permutations))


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


def _balance(excess: Floats, axis: int) -> Floats:
    """Divide the weaker by the stronger of the two diagonal cells; 0 on the diagonal itself.

    The training axis is `axis`, and the test axis the next.
    """
    strength = np.maximum(excess.diagonal(axis1=axis, axis2=axis + 1), 1e-12)
    of_train, of_test = strength[..., :, None], strength[..., None, :]
    balance = np.minimum(of_train, of_test) / np.maximum(of_train, of_test)
    balance *= 1 - np.eye(strength.shape[-1])
    return np.moveaxis(balance, (-2, -1), (axis, axis + 1))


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
    validation: CrossValidation, real: Scores, orders: Iterator[Orders], n_orders: int
) -> tuple[Floats, Floats]:
    """Subtract chance from the real scores, and from each permutation's highest score."""

    def above_guessing(scores: Scores) -> Floats:
        return scores.values if scores.chance is None else scores.values - scores.chance

    permuted = map(above_guessing, validation.run_permuted(orders, n_orders))
    maxima, averages = np.transpose([(scores.max(), scores.mean()) for scores in permuted])
    chance = 0.0 if validation.estimates_chance else validation.task.chance
    if np.isnan(chance):
        chance = averages.mean()
    return above_guessing(real) - chance, maxima - chance
