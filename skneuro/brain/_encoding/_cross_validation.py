"""Cut the sounds into folds, and score every combination of layers in each."""

import warnings
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.model_selection import KFold

from skneuro._progress import progress_bar
from skneuro._threads import workers
from skneuro._types import Floats, Folding, Indices
from skneuro._validation import check_count
from skneuro.brain._brain_data import BrainData
from skneuro.brain._encoding._estimator import make_solver
from skneuro.brain._encoding._mixtures import Average, list_mixtures
from skneuro.brain._encoding._scores import MEASURES, HeldOut
from skneuro.brain._jackknife import Estimate

Fold = tuple[Indices, Indices]
Key = tuple[Any, ...]  # the name of a combination of layers
_MIN_TEST_SOUNDS = 4  # a correlation needs three values, and its interval one to spare


def check_groups(groups: ArrayLike | None, data: BrainData) -> Indices:
    """Return the number of each distinct sound's group."""
    if groups is None:
        return np.arange(len(data.sounds))
    if np.shape(groups) != data.places.shape or pd.isna(np.asarray(groups)).any():
        raise ValueError(f"groups needs one label for each of the {len(data.places)} sounds.")
    codes = pd.factorize(np.asarray(groups))[0]
    if len(rows := np.flatnonzero(codes != codes[data.firsts][data.places])):
        raise ValueError(
            f"Rows {data.firsts[data.places[rows[0]]]} and {rows[0]} hold the same sound in "
            "different groups. Groups are sets of related sounds, which are held out together."
        )
    return codes[data.firsts]


def make_folds(cv: Folding, data: BrainData, groups: Indices, seed: int) -> list[Fold]:
    """Split the distinct sounds, so that no sound or group is on both sides."""
    splitter: Any = cv
    n_groups = groups.max() + 1
    if isinstance(cv, Integral | str | None):
        most = n_groups if data.out_sfreq else min(n_groups, len(groups) // _MIN_TEST_SOUNDS)
        n_folds = max(2, min(5, most)) if cv is None else check_count("cv", cv, 2)
        if n_folds > n_groups:
            raise ValueError(
                f"{n_folds} folds need as many distinct sounds or groups; there are {n_groups}. "
                "Cut a long recording into several sounds."
            )
        splits = KFold(n_folds, shuffle=True, random_state=seed).split(range(n_groups))
        folds = [[np.flatnonzero(np.isin(groups, side)) for side in split] for split in splits]
    elif hasattr(cv, "split"):
        with warnings.catch_warnings():  # a splitter may ignore the groups; they are checked below
            warnings.filterwarnings("ignore", "The groups parameter is ignored")
            folds = list(splitter.split(groups[:, None], 0 * groups, groups))
    else:
        folds = [[np.unique(data.places[side]) for side in split] for split in splitter]
    check_count("The number of folds", len(folds), maximum=1000)
    for number, (train, test) in enumerate(folds, start=1):
        if np.intersect1d(groups[train], groups[test]).size:
            raise ValueError(
                f"Fold {number} has the same sound or group in training and in the test. Pass a "
                "number as cv, or a splitter of groups."
            )
        least = 1 if data.out_sfreq else _MIN_TEST_SOUNDS
        if len(test) < least or len(train) < max(2, least):
            raise ValueError(
                f"Fold {number} has {len(train)} training and {len(test)} test sounds, but it "
                f"needs {max(2, least)} and {least}: each fold is scored by itself. Change cv."
            )
    return [(np.asarray(train), np.asarray(test)) for train, test in folds]


@dataclass
class Scores:
    """One combination's `MEASURES`.

    Attributes
    ----------
    by_fold : array of shape (n_folds, n_targets)
        The measure that the user asked for.
    sums : array of shape (n_folds, 3)
        Each measure's sum over targets.
    without : array of shape (n_folds, 3, n_groups)
        Those sums without each group.
    """

    by_fold: NDArray[np.floating]
    sums: Floats
    without: Floats


@dataclass
class CrossValidation:
    """The regression of `encode`, whose parameters these are, on a list of `layers`."""

    data: BrainData
    layers: Sequence[Any]
    folds: list[Fold]
    groups: Indices
    scoring: str
    combine: str
    lags: Any
    n_components: int | None
    seed: int

    def run(self, combinations: Mapping[Key, Sequence[int]], verbose: int) -> None:
        """Score each named list of layers. Targets go in blocks, so that memory stays flat."""
        n_folds, n_groups = len(self.folds), self.groups.max() + 1
        self.combinations, self.n_scored = combinations, np.zeros(n_folds)
        self.scores = {
            name: Scores(
                np.empty((n_folds, len(self.data.targets)), np.float32),
                np.zeros((n_folds, len(MEASURES))),
                np.zeros((n_folds, len(MEASURES), n_groups)),
            )
            for name in combinations
        }
        with workers() as threads:
            done = threads.map(self._run_fold, range(n_folds))
            list(progress_bar(done, "Regression", n_folds, verbose=verbose, unit="fold"))
        if not self.n_scored.any():
            raise ValueError("No target varies between the sounds of any test fold.")

    def estimate(self, name: Key, measure: str) -> Estimate:
        """Average a measure over targets and folds, with all sounds and without each group."""
        scores, column = self.scores[name], MEASURES.index(measure)
        kept = np.flatnonzero(self.n_scored)  # the folds in which some target varies
        n_scored, n_groups = self.n_scored[kept], self.groups.max() + 1
        means = scores.sums[kept, column] / n_scored
        tested = (self.groups[self.folds[fold][1]] for fold in kept)
        is_tested = np.array([np.bincount(groups, minlength=n_groups) > 0 for groups in tested])
        without = scores.without[kept, column] / n_scored[:, None]
        without = np.where(is_tested, without, means[:, None])
        # A fold of one group is left out with it.
        is_left = ~(is_tested & (is_tested.sum(axis=1, keepdims=True) == 1))
        pooled = np.sum(without * is_left, axis=0) / np.maximum(is_left.sum(axis=0), 1)
        return Estimate(float(means.mean()), pooled[is_tested.any(axis=0)], is_cross_validated=True)

    def _run_fold(self, fold: int) -> None:
        train, test = self.folds[fold]
        rate = self.data.out_sfreq
        solver = make_solver(self._take(train), rate, self.lags, self.n_components)
        prepared = solver.prepare(self._take(test))
        users = defaultdict(list)  # of each mixture, which is fitted once for all of them
        for name, layers in self.combinations.items():
            arguments = layers, len(self.layers), solver.n_mixtures, self.combine, self.seed
            for mixture in list_mixtures(*arguments):
                users[tuple(mixture)].append(name)
        last_mixture = {name: mixture for mixture, names in users.items() for name in names}
        tested, codes = np.unique(self.groups[test], return_inverse=True)
        step_groups = np.repeat(codes, [self.data.trials[sound].shape[2] for sound in test])

        for start in range(0, len(self.data.targets), solver.block_size):
            block = slice(start, start + solver.block_size)
            y = self.data.means(block)
            targets = solver.targets([y[i] for i in train] if rate else np.hstack(y).T[train])
            others = _mean_of_others(y, test) if rate else None
            held_out = HeldOut(np.hstack([y[i] for i in test]).T, others, step_groups)
            self.n_scored[fold] += held_out.varies.sum()
            averages: dict[Key, Average] = defaultdict(
                lambda: Average(self.combine, solver.temperature)
            )
            for mixture, names in users.items():
                for fit in solver.fit(np.array(mixture), targets):
                    predictions = fit.predict(prepared)
                    for name in names:
                        averages[name].add(fit.merit, predictions)
                for name in [name for name in names if last_mixture[name] == mixture]:
                    measures, without = held_out.score(averages.pop(name).mean)
                    scores = self.scores[name]
                    scores.by_fold[fold, block] = measures[MEASURES.index(self.scoring)]
                    scores.sums[fold] += np.nansum(measures, axis=1)
                    scores.without[fold][:, tested] += without

    def _take(self, sounds: Indices) -> list[Any]:
        if self.data.out_sfreq is None:
            return [layer[sounds] for layer in self.layers]
        return [[layer[sound] for sound in sounds] for layer in self.layers]


def _mean_of_others(y: list[Floats], test: Indices) -> Floats:
    """Average all sounds but the test sound itself, at each of its steps: (n_steps, n_targets)."""
    longest = max(one.shape[1] for one in y)
    total, count = np.zeros((len(y[0]), longest)), np.zeros(longest)
    for one in y:
        total[:, : one.shape[1]] += one
        count[: one.shape[1]] += 1
    overall = total.sum(axis=1, keepdims=True) / count.sum()  # where no other sound lasts as long
    means = []
    for one in (y[sound] for sound in test):
        n_others = count[: one.shape[1]] - 1
        mean = (total[:, : one.shape[1]] - one) / np.maximum(n_others, 1)
        means.append(np.where(n_others > 0, mean, overall))
    return np.hstack(means).T
