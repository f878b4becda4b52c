"""The questions that a group test answers, each with its design and its maps of the effect."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from skneuro._types import Floats, Mask
from skneuro.stats._designs import Design, Regrouping, ResidualFlips, SignFlips

_SMALLEST_GROUP = 4  # with 3 noisy people against 12, a quarter of null cases are significant


@dataclass(frozen=True)
class Comparison:
    """A design, with the maps that describe its effect.

    `safeguards` are designs with the same statistic and other nulls. A result must pass them too.
    """

    design: SignFlips | Regrouping
    mean: Floats
    standard_error: Floats
    chance: Floats
    group_sizes: dict[Any, int] | None = None
    safeguards: tuple[Design, ...] = ()


def against_chance(
    values: Floats, level: Floats, n_permutations: int, tail: int, rng: np.random.Generator
) -> Comparison:
    """Test whether the subjects' `values` differ from their `level`."""
    effects = values - level
    # Rounding must not pass for an effect in a cell where every subject is at chance.
    effects[np.abs(effects) <= 1e-14 * np.abs(values)] = 0
    design = SignFlips.make(effects.reshape(len(values), -1), n_permutations, tail == 0, rng)
    return Comparison(design, values.mean(axis=0), _standard_error(values), level.mean(axis=0))


def between_groups(
    values: Floats, between: ArrayLike, n_permutations: int, rng: np.random.Generator
) -> Comparison:
    """Test whether the first group's `values` differ from the second's."""
    if np.shape(between) != (len(values),):
        raise ValueError(
            f"between needs a group label for each of the {len(values)} subjects; got shape "
            f"{np.shape(between)}."
        )
    groups = pd.Categorical(between).remove_unused_categories()
    if groups.isna().any():
        raise ValueError(f"between has no group for subject {groups.isna().argmax()}.")
    sizes = dict(zip(groups.categories.tolist(), np.bincount(groups.codes).tolist(), strict=True))
    if len(sizes) != 2 or min(sizes.values()) < 2:
        raise ValueError(f"between must hold two groups of at least 2 subjects; got {sizes}.")
    if min(sizes.values()) < min(_SMALLEST_GROUP, max(sizes.values())):
        raise ValueError(
            f"between has groups of {sizes}. With fewer than {_SMALLEST_GROUP} people in the "
            "smaller one, a difference in the mean cannot be told from one in spread."
        )
    in_first: Mask = groups.codes == 0
    first, second = values[in_first], values[~in_first]
    design = Regrouping.make(values.reshape(len(values), -1), in_first, n_permutations, rng)
    return Comparison(
        design,
        mean=first.mean(axis=0) - second.mean(axis=0),
        standard_error=np.hypot(_standard_error(first), _standard_error(second)),
        chance=np.zeros(values.shape[1:]),
        group_sizes=sizes,
        safeguards=(ResidualFlips.make(design, n_permutations, rng),),
    )


def _standard_error(values: Floats) -> Floats:
    return values.std(axis=0, ddof=1) / np.sqrt(len(values))
