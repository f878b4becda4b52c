"""Check what the caller says about each person: their group, or a number."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from skneuro._types import Floats, Indices
from skneuro._validation import check_unmasked

_SMALLEST_GROUP = 4  # with 3 noisy people against 12, a quarter of null cases are significant


def check_groups(between: ArrayLike, n_subjects: int) -> tuple[Indices, dict[Any, int]]:
    """Code each subject's group from 0, and list the groups' names and sizes in that order."""
    _check_length(between, "between", "a group label", n_subjects)
    groups = pd.Categorical(between).remove_unused_categories()
    if groups.isna().any():
        raise ValueError(f"between has no group for subject {groups.isna().argmax()}.")
    sizes = dict(zip(groups.categories.tolist(), np.bincount(groups.codes).tolist(), strict=True))
    if len(sizes) < 2 or min(sizes.values()) < 2:
        raise ValueError(
            f"between must hold two groups or more, of at least 2 subjects each; got {sizes}. For "
            "a number per person, use covariate."
        )
    if min(sizes.values()) < min(_SMALLEST_GROUP, max(sizes.values())):
        raise ValueError(
            f"between has groups of {sizes}. With fewer than {_SMALLEST_GROUP} people in the "
            "smaller one, a difference in the mean cannot be told from one in spread."
        )
    return groups.codes.astype(np.intp), sizes


def check_covariate(covariate: ArrayLike, n_subjects: int) -> Floats:
    """Require a finite number for each subject, and not the same for all."""
    _check_length(covariate, "covariate", "one number", n_subjects)
    given = pd.Series(np.asarray(covariate, dtype=object))
    numbers = pd.to_numeric(given, errors="coerce").to_numpy(dtype=np.float64, na_value=np.nan)
    if not np.isfinite(numbers).all():
        index = int(np.isfinite(numbers).argmin())
        raise ValueError(
            f"covariate must be a finite number, but for subject {index} it is {given[index]!r}. "
            "Leave that subject out; or for groups, use between."
        )
    if n_subjects < _SMALLEST_GROUP:
        raise ValueError(f"covariate needs at least {_SMALLEST_GROUP} subjects; got {n_subjects}.")
    if np.ptp(numbers) == 0:
        raise ValueError(f"covariate is constant: it is {numbers[0]:g} for every subject.")
    return numbers


def _check_length(values: ArrayLike, name: str, what: str, n_subjects: int) -> None:
    check_unmasked(values, name)
    if np.shape(values) != (n_subjects,):
        raise ValueError(
            f"{name} needs {what} for each of the {n_subjects} subjects; got shape "
            f"{np.shape(values)}."
        )
