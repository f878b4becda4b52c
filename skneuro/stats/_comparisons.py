"""The questions that a group test answers, each with its design and its maps of the effect."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skneuro._types import Floats
from skneuro._validation import check_number
from skneuro.stats._designs import (
    Design,
    independent_groups,
    one_sample,
    regression,
    repeated_measures,
)
from skneuro.stats._maps import Maps
from skneuro.stats._people import check_covariate, check_groups


@dataclass(frozen=True)
class Comparison:
    """A design, with the maps that describe its effect and the settings that name it.

    `levels` holds the subjects' values in each group or condition, where an F compares them.
    """

    design: Design
    mean: Floats
    standard_error: Floats
    chance: Floats
    settings: dict[str, Any] = field(default_factory=dict)
    levels: list[Floats] | None = None


@dataclass(frozen=True)
class Questions:
    """Builds each comparison. `tail` is as in `cluster_test`."""

    n_permutations: int
    tail: int
    rng: np.random.Generator

    def against_chance(self, values: Floats, level: Floats) -> Comparison:
        """Ask whether the subjects' `values` differ from their `level`."""
        design = one_sample(_flat(excess(values, level)), *self._draws)
        return Comparison(design, values.mean(axis=0), standard_error(values), level.mean(axis=0))

    def between_groups(self, values: Floats, level: Floats, between: ArrayLike) -> Comparison:
        """Ask whether the groups differ in how far their `values` exceed their `level`."""
        groups, sizes = check_groups(between, len(values))
        effects, settings = excess(values, level), {"groups": sizes}
        design = independent_groups(_flat(effects), groups, *self._draws)
        if len(sizes) > 2:
            by_group = [values[groups == group] for group in range(len(sizes))]
            mean, error = values.mean(axis=0), standard_error(values)
            return Comparison(design, mean, error, level.mean(axis=0), settings, by_group)
        first, second = effects[groups == 0], effects[groups == 1]
        difference = first.mean(axis=0) - second.mean(axis=0)
        error = np.hypot(standard_error(first), standard_error(second))
        return Comparison(design, difference, error, np.zeros(error.shape), settings)

    def with_covariate(self, values: Floats, level: Floats, covariate: ArrayLike) -> Comparison:
        """Ask whether that excess rises or falls with a number per person."""
        numbers, effects = check_covariate(covariate, len(values)), excess(values, level)
        design = regression(_flat(effects), numbers, *self._draws)
        x = numbers - numbers.mean()
        slope = np.tensordot(x, effects, 1) / (x @ x)
        residuals = effects - effects.mean(axis=0) - np.multiply.outer(x, slope)
        error = np.sqrt(np.square(residuals).sum(axis=0) / (len(x) - 2) / (x @ x))
        name = getattr(covariate, "name", None)  # of a Series
        settings = {"covariate": "covariate" if name is None else str(name)}
        return Comparison(design, slope, error, np.zeros(slope.shape), settings)

    def between_conditions(self, conditions: dict[Any, Maps]) -> Comparison:
        """Ask whether any of three or more conditions differ, within people."""
        values = np.stack([maps.values for maps in conditions.values()])
        levels = _chance_levels(list(conditions.values()))
        effects = excess(values, levels).reshape(*values.shape[:2], -1)
        design = repeated_measures(effects, self.n_permutations, self.rng)
        people, chance = values.mean(axis=0), levels.mean(axis=(0, 1))
        settings = {"conditions": list(conditions)}
        mean, error = people.mean(axis=0), standard_error(people)
        return Comparison(design, mean, error, chance, settings, list(values))

    @property
    def _draws(self) -> tuple[int, bool, np.random.Generator]:
        return self.n_permutations, self.tail == 0, self.rng


def values_and_chance(
    conditions: list[Maps], chance: float | None, is_needed: bool
) -> tuple[Floats, Floats]:
    """Find one condition or the difference of two, and its value under the null.

    Both have shape (n_subjects, ...). An unknown chance level is 0, unless it `is_needed`.
    """
    first, levels = conditions[0], _chance_levels(conditions)
    if len(conditions) == 2:
        return excess(first.values, conditions[1].values), levels[0] - levels[1]
    if chance is not None:
        return first.values, np.broadcast_to(check_number("chance", chance), first.values.shape)
    if first.chance is None and is_needed:
        raise ValueError(
            "chance must be stated: for example 0.5 for two-class AUC, or 0 for amplitudes and "
            "differences."
        )
    return first.values, levels[0]


def excess(values: Floats, level: Floats) -> Floats:
    """Subtract `level`. Rounding must not pass for an effect where every subject is at chance."""
    effects = values - level
    effects[np.abs(effects) <= 1e-14 * np.abs(values)] = 0
    return effects


def standard_error(values: Floats) -> Floats:
    """Compute the standard error of the mean over the first axis."""
    return values.std(axis=0, ddof=1) / np.sqrt(len(values))


def _chance_levels(conditions: list[Maps]) -> Floats:
    """Stack the conditions' own chance levels, or zeros unless all are known."""
    known = [maps.chance for maps in conditions if maps.chance is not None]
    if len(known) == len(conditions):
        return np.stack(known)
    return np.broadcast_to(0.0, (len(conditions), *conditions[0].values.shape))


def _flat(values: Floats) -> Floats:
    return values.reshape(len(values), -1)
