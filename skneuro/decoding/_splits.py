"""Cross-validation splits that respect recording order and groups."""

import warnings
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.model_selection import RepeatedKFold, RepeatedStratifiedKFold, StratifiedGroupKFold

from skneuro._validation import check_count

Indices = NDArray[np.intp]
Split = tuple[Indices, Indices]
_N_FOLDS, _PAPER_FOLDS, PAPER_REPEATS = 5, 10, 5
_MAX_GROUP_FOLDS = 10


def make_splits(
    cv: Any,
    n_repeats: int | None,
    y: NDArray[Any],
    classes: NDArray[Any] | None,
    groups: NDArray[Any] | None,
    rng: np.random.Generator,
) -> list[Split]:
    """List the (train, test) indices that `cv` stands for; see `decode`."""
    if not (cv is None or isinstance(cv, str | Integral)):
        if n_repeats not in (None, 1):
            raise ValueError("A splitter is used as given, once. Drop n_repeats, or repeat it.")
        return _given_splits(cv, y, groups)
    if isinstance(cv, str) and cv != "paper":
        raise ValueError(f"cv must be a number of folds, 'paper' or a splitter; got {cv!r}.")
    paper = cv == "paper"
    n_folds = _PAPER_FOLDS if paper else check_count("cv", _N_FOLDS if cv is None else cv, 2)
    default_repeats = PAPER_REPEATS if paper else 1
    n_repeats = check_count("n_repeats", default_repeats if n_repeats is None else n_repeats)
    strata = np.zeros(len(y), dtype=np.intp) if classes is None else np.searchsorted(classes, y)
    if groups is not None:
        if paper:
            raise ValueError("cv='paper' shuffles trials, which would split groups. Drop one.")
        assignments = _group_folds(strata, groups, n_folds if cv else None, n_repeats, rng)
    else:
        _check_counts(strata, classes, n_folds)
        if paper:
            splitter = RepeatedKFold if classes is None else RepeatedStratifiedKFold
            seed = int(rng.integers(2**32))
            return list(
                splitter(n_splits=n_folds, n_repeats=n_repeats, random_state=seed).split(y, strata)
            )
        assignments = _contiguous_folds(strata, n_folds, n_repeats, may_reduce=cv is None)
    return [
        (np.flatnonzero(folds != fold), np.flatnonzero(folds == fold))
        for folds in assignments
        for fold in np.unique(folds)
    ]


def label_blocks(codes: NDArray[Any]) -> Indices | None:
    """Index the runs of equal labels, if every class comes in several long ones."""
    changes = np.r_[True, codes[1:] != codes[:-1]]
    shares = np.bincount(codes) / len(codes)
    expected = len(codes) * (1 - shares @ shares)  # changes in a random order
    if changes.sum() > expected / 3 or np.bincount(codes[changes]).min() < 2:
        return None
    return np.cumsum(changes)


def _contiguous_folds(
    strata: Indices, n_folds: int, n_repeats: int, may_reduce: bool
) -> list[Indices]:
    """Cut each class into stretches of the recording. Each repeat moves the cuts on a little."""
    members = [np.flatnonzero(strata == code) for code in range(strata.max() + 1)]
    units = [np.arange(len(rows)) for rows in members]
    blocks = label_blocks(strata)
    if blocks is not None:
        # Trials of one block share their slow drift, so a cut inside it would let the drift
        # stand in for the label.
        whole_blocks = [pd.factorize(blocks[rows])[0] for rows in members]
        n_blocks = min(unit[-1] + 1 for unit in whole_blocks)
        if n_blocks < n_folds and not may_reduce:
            raise ValueError(
                f"The labels come in blocks, and one class has only {n_blocks}. More folds would "
                f"cut blocks and mistake slow drift for an effect: use cv={n_blocks} or less, or "
                "pass a splitter if the trials are not in recording order."
            )
        units, n_folds = whole_blocks, min(n_folds, n_blocks)
    assignments = []
    for repeat in range(n_repeats):
        folds = np.empty(len(strata), dtype=np.intp)
        for rows, unit in zip(members, units, strict=True):
            n_units = unit[-1] + 1
            shift = -(-repeat * n_units // (n_repeats * n_folds))
            folds[rows] = (unit + shift) % n_units * n_folds // n_units
        assignments.append(folds)
    return assignments


def _group_folds(
    strata: Indices,
    groups: NDArray[Any],
    n_folds: int | None,
    n_repeats: int,
    rng: np.random.Generator,
) -> list[Indices]:
    codes, names = pd.factorize(groups)
    present = pd.crosstab(codes, strata).to_numpy() > 0
    if len(names) < (n_folds or 2):
        raise ValueError(f"{n_folds or 2} folds need as many groups, but there are {len(names)}.")
    if n_folds is None:
        if present.sum(axis=1).max() < present.shape[1]:  # each group is a block of one class
            n_folds = int(np.clip(present.sum(axis=0).min(), 2, _N_FOLDS))
        else:
            n_folds = len(names) if len(names) <= _MAX_GROUP_FOLDS else _N_FOLDS
    if n_folds == len(names):
        return [codes] * n_repeats
    assignments = []
    for repeat in range(n_repeats):
        folds = np.empty(len(strata), dtype=np.intp)
        # The splitter is deterministic, so a repeat renumbers the groups to break ties otherwise.
        numbers = rng.permutation(len(names))[codes] if repeat else codes
        with warnings.catch_warnings(action="ignore"):  # a small class is named by the caller
            splits = list(StratifiedGroupKFold(n_folds).split(strata, strata, numbers))
        for fold, (_, test) in enumerate(splits):
            folds[test] = fold
        assignments.append(folds)
    return assignments


def _given_splits(cv: Any, y: NDArray[Any], groups: NDArray[Any] | None) -> list[Split]:
    rows = np.arange(len(y))
    pairs = cv.split(rows[:, None], y, groups) if hasattr(cv, "split") else cv
    splits = [(rows[np.asarray(train)], rows[np.asarray(test)]) for train, test in pairs]
    if not splits:
        raise ValueError("cv gives no split. If it is a generator, it may have been used up.")
    for train, test in splits:
        if np.intersect1d(train, test).size:
            raise ValueError("cv puts a trial in both training and test.")
        if groups is not None and (shared := np.intersect1d(groups[train], groups[test])).size:
            raise ValueError(
                f"cv puts group {shared.tolist()[0]!r} in both training and test. Use a group "
                "splitter such as LeaveOneGroupOut, or leave cv unset."
            )
    return splits


def _check_counts(strata: Indices, classes: NDArray[Any] | None, n_folds: int) -> None:
    counts = np.bincount(strata)
    if counts.min() < n_folds:
        who = "X" if classes is None else f"Class {classes.tolist()[counts.argmin()]!r}"
        raise ValueError(
            f"{who} has only {counts.min()} trials, too few for {n_folds} folds. Lower cv, or "
            "add trials."
        )
