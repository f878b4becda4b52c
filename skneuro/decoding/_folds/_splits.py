"""Turn `cv`, `groups` and `ordered` into splits, and say whether their scores can be tested."""

import zlib
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.model_selection import RepeatedKFold, RepeatedStratifiedKFold

from skneuro._seeds import draw_seed
from skneuro._types import Folding, Groups, Indices, Splitter
from skneuro._validation import Trials, check_count
from skneuro.decoding._folds._recording_folds import (
    MAX_REPEATS,
    N_FOLDS,
    RecordingFolds,
    Split,
    as_splits,
    assign_folds,
)
from skneuro.decoding._folds._sampling import Sampler
from skneuro.decoding._folds._timing import ORDERED_ADVICE, Timing, examine_timing
from skneuro.decoding._trials._labels import read_column

_PAPER_FOLDS, _PAPER_REPEATS = 10, 5
_UNEVEN_STRETCH = 1.75  # times a fold's usual length


@dataclass(frozen=True)
class Scheme:
    """The splits of one set of trials.

    Attributes
    ----------
    splits : list of (train, test)
    kind : str
        A kind from `assign_folds`, "paper", or "given" for the user's own splitter.
    timing : Timing or None
        None if the rows are not in recording order.
    groups : array of shape (n_trials,) or None
        What the splits keep whole.
    cv : int, str or None
        The argument, or the name of its class.
    n_repeats : int
    is_uneven : bool
        Whether a contiguous fold had to be much longer than usual, to hold every class.
    """

    splits: list[Split]
    kind: str
    timing: Timing | None
    groups: NDArray[Any] | None
    cv: int | str | None
    n_repeats: int = 1
    is_uneven: bool = False

    @property
    def is_ours(self) -> bool:
        """Whether the splits are those of `RecordingFolds`."""
        return self.kind not in ("paper", "given")

    @property
    def untestable(self) -> str | None:
        """Why no test of the scores would be valid."""
        timing = self.timing
        if self.is_ours or timing is None or not (timing.is_slow or timing.confound):
            return None
        remedy = "" if timing.confound else "Leave cv unset, so that drift is dealt with. "
        return (
            "the labels come in blocks or change slowly over the recording, so under these folds "
            f"slow drift would pass for an effect. {remedy}{ORDERED_ADVICE}"
        )

    @property
    def settings(self) -> dict[str, Any]:
        """The part of a result's settings that describes the folds."""
        return {
            "cv": self.cv,
            "folds": self.kind,
            "n_repeats": self.n_repeats,
            "grouped": self.groups is not None,
            "ordered": self.timing is not None,
        }


def make_scheme(
    trials: Trials,
    targets: NDArray[Any],
    sampler: Sampler,
    *,
    cv: Folding,
    n_repeats: int | None,
    groups: Groups,
    ordered: bool,
) -> Scheme:
    """Make the splits that the arguments of `decode` stand for. `targets` are encoded."""
    classes, n_each = sampler.task.class_names, sampler.n_averaged
    if isinstance(cv, str) and cv != "paper":
        raise ValueError(f"cv must be a number of folds, 'paper' or a splitter; got {cv!r}.")
    if not (cv is None or isinstance(cv, str | Integral)) and n_repeats not in (None, 1):
        raise ValueError("A splitter is used as given, once. Drop n_repeats, or repeat it.")
    if isinstance(cv, RecordingFolds):
        dealer = np.random.default_rng(cv.random_state)
        n_repeats, ordered, cv = cv.n_repeats, ordered and cv.ordered, cv.n_splits
    else:
        dealer = _own_generator(trials)
    runs = read_runs(trials, groups)
    timing = examine_timing(targets, runs) if ordered else None
    is_given = groups is not None  # and not only found in the metadata

    if isinstance(cv, str):
        if is_given and runs is not None:
            raise ValueError("cv='paper' shuffles trials, which would split groups. Drop one.")
        n_repeats = _PAPER_REPEATS if n_repeats is None else n_repeats
        splits = _paper_splits(targets, classes, n_repeats, sampler.rng)
        return Scheme(splits, "paper", timing, None, cv, n_repeats)
    if not (cv is None or isinstance(cv, Integral)):
        whole = runs if is_given or _wants_groups(cv) else None
        y = targets if sampler.task.classes is None else sampler.task.classes[targets]
        return Scheme(_given_splits(cv, y, whole), "given", timing, whole, type(cv).__name__)

    n_folds = None if cv is None else check_count("cv", cv, minimum=2)
    n_repeats = 1 if n_repeats is None else n_repeats
    whole = runs if is_given or _count_complete(runs, targets, n_each) >= (n_folds or 2) else None
    if whole is None:
        _check_counts(targets, classes, n_folds or N_FOLDS)
    if timing is not None:
        timing.require_separable()
    assignments, kind = assign_folds(targets, whole, timing, n_folds, n_repeats, dealer, n_each)
    stretch = np.bincount(assignments[0]).max() * (n_folds or N_FOLDS) / len(targets)
    is_uneven = kind == "contiguous" and stretch >= _UNEVEN_STRETCH
    return Scheme(as_splits(assignments), kind, timing, whole, n_folds, n_repeats, bool(is_uneven))


def resolve_balance(balance: str | None, cv: Folding) -> str | None:
    """Turn on under-sampling for the paper's scheme, which includes it."""
    return balance or ("undersample" if isinstance(cv, str) and cv == "paper" else None)


def read_runs(trials: Trials, groups: Groups) -> NDArray[Any] | None:
    """Read `groups`. None means the pooled Epochs or the metadata's "run", and False means none."""
    if groups is False:
        return None
    if groups is not None:
        return read_column(trials, groups, "groups")
    columns = [] if trials.parts is None else [trials.parts]
    if trials.metadata is not None and "run" in trials.metadata:
        columns.append(trials.metadata["run"].astype(str).fillna("none").to_numpy())
    if not columns:
        return None
    runs = columns[0] if len(columns) == 1 else pd.MultiIndex.from_arrays(columns).factorize()[0]
    return runs if (runs != runs[0]).any() else None


def _own_generator(trials: Trials) -> np.random.Generator:
    """Seed a generator by the data, in a way that does not depend on their unit.

    A shared seed would deal every subject's sorted trials alike. Any luck in that deal would then
    add up over a group, in place of averaging out.
    """
    return np.random.default_rng(zlib.crc32(np.argsort(trials.sums[:, 0], kind="stable").data))


def _count_complete(runs: NDArray[Any] | None, targets: NDArray[Any], n_each: int) -> int:
    """Count the runs that could be a fold on their own."""
    if runs is None:
        return 0
    codes = pd.factorize(runs)[0]
    if targets.dtype.kind == "f":
        return int((pd.Series(targets).groupby(codes).nunique() > 1).sum())
    counts = np.zeros((codes.max() + 1, targets.max() + 1), dtype=np.intp)
    np.add.at(counts, (codes, targets), 1)
    return int((counts.min(axis=1) >= n_each).sum())


def _paper_splits(
    targets: NDArray[Any], classes: NDArray[Any] | None, n_repeats: int, rng: np.random.Generator
) -> list[Split]:
    _check_counts(targets, classes, _PAPER_FOLDS)
    splitter = (RepeatedKFold if classes is None else RepeatedStratifiedKFold)(
        n_splits=_PAPER_FOLDS,
        n_repeats=check_count("n_repeats", n_repeats, maximum=MAX_REPEATS),
        random_state=draw_seed(rng, 32),
    )
    return list(splitter.split(targets, targets))


def _wants_groups(cv: Folding) -> bool:
    """Tell whether a splitter is one of scikit-learn's that split by group."""
    routing = getattr(cv, "get_metadata_routing", None)
    return routing is not None and bool(routing().consumes("split", ["groups"]))


def _given_splits(cv: Splitter, y: NDArray[Any], groups: NDArray[Any] | None) -> list[Split]:
    if groups is None and _wants_groups(cv):
        raise ValueError(
            f"{type(cv).__name__} needs groups, but none arrived. Inside cross_val_score or "
            "GridSearchCV, groups= only reaches the outer folds. Also pass them as a fit "
            "parameter, such as params={'timedecoder__groups': groups} for a Pipeline."
        )
    rows: Indices = np.arange(len(y))
    pairs = cv.split(rows[:, None], y, groups) if hasattr(cv, "split") else cv
    try:
        splits = [(rows[np.asarray(train)], rows[np.asarray(test)]) for train, test in pairs]
    except IndexError as error:
        raise ValueError(f"cv does not fit the {len(y)} trials that are left: {error}") from error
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


def _check_counts(targets: NDArray[Any], classes: NDArray[Any] | None, n_folds: int) -> None:
    counts = np.array([len(targets)]) if classes is None else np.bincount(targets)
    if counts.min() >= n_folds:
        return
    who = "X" if classes is None else f"Class {classes.tolist()[counts.argmin()]!r}"
    remedy = "Lower cv, or add trials."
    if classes is not None and classes.dtype.kind in "iuf" and len(classes) > 4:
        remedy += (
            f" If the {len(classes)} values of y are quantities, use decode with estimator='ridge'."
        )
    raise ValueError(f"{who} has only {counts.min()} trials, too few for {n_folds} folds. {remedy}")
