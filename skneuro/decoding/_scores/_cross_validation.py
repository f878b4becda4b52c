"""Fit and score every cell in every fold, on the trials as they are or in another order."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple, Self

import numpy as np
from joblib import delayed

from skneuro._progress import progress_bar
from skneuro._threads import workers
from skneuro._types import Floats, Indices
from skneuro.cluster import parallel
from skneuro.decoding._cells._deconfounder import (
    Deconfounder,
    on_residuals,
    with_confounds_in_place,
)
from skneuro.decoding._cells._features import Features
from skneuro.decoding._cells._table import Cells
from skneuro.decoding._folds._folded import Folded
from skneuro.decoding._folds._sampling import Fold
from skneuro.decoding._scores._measures import Scores, score_cells
from skneuro.decoding._solvers._decoder import Decoder
from skneuro.decoding._solvers._fitted import Models, decision_values
from skneuro.decoding._trials._task import Task

Orders = tuple[Indices, Indices]  # which trial takes each place, in the training and the test set
_PART_CELLS = 2048  # fitted and scored at a time, which bounds the memory that the models take
_PART_FEATURES = 2**14  # so wide cells come in smaller parts, which threads share more evenly
_GROUP_FOLDS = 25  # fitted together at most
_GROUP_VALUES = 2**21  # in the covariances of a group's folds


class _Group(NamedTuple):
    """Folds that are fitted together, from one reading of their training trials."""

    folds: list[Fold]
    rows: Indices  # as `Fold.train`, for all of them
    subsets: list[Indices]  # each fold's, as indices into `rows`

    @classmethod
    def of(cls, folds: list[Fold]) -> Self:
        if len(folds) == 1:
            return cls(folds, folds[0].train, [np.arange(len(folds[0].train))])
        rows = np.unique(np.concatenate([fold.train for fold in folds]))
        return cls(folds, rows[:, None], [rows.searchsorted(fold.train[:, 0]) for fold in folds])


class _Job(NamedTuple):
    """One part of the table in one group of folds."""

    group: _Group
    part: int
    orders: Orders | None = None
    score: bool = True
    decide: bool = False


@dataclass(frozen=True)
class CrossValidation:
    """Folds, cells and a decoder, ready to run.

    With `generalize`, each of `cells` is tested at all `test_cells` of its line, and otherwise at
    its own. Scores and decision values come laid out as the grid.
    """

    task: Task
    folded: Folded
    cells: Cells
    test_cells: Cells
    decoder: Decoder
    generalize: bool
    n_jobs: int | None
    verbose: int = 0

    def run(self, score: bool, decide: bool) -> tuple[list[Scores], Floats | None]:
        """Compute each fold's scores, and each trial's out-of-fold decisions, as asked.

        A trial that is tested several times gets its mean decision value, and NaN if never.
        """
        folds, scores = self.folded.folds, []
        sums, counts = None, np.zeros(len(self.folded.test.targets))
        groups, parts = self._group_folds(decide), range(len(self._parts))
        jobs = [_Job(group, part, None, score, decide) for group in groups for part in parts]
        for job, results in zip(jobs, self._map(jobs, len(jobs), "Folds"), strict=True):
            scores.append([fold_scores for fold_scores, _ in results])
            if decide:
                for fold, (_, decisions) in zip(job.group.folds, results, strict=True):
                    sums = self._add_decisions(sums, decisions, fold, job.part)
        if sums is not None:
            for fold in folds:
                counts[fold.held_out] += 1
            np.divide(sums.T, np.where(counts, counts, np.nan), out=sums.T)
            sums = self.test_cells.as_grid(sums, self.generalize, axis=1)
        return list(self._join_parts(scores)) if score else [], sums

    def run_permuted(self, orders: Iterable[Orders], n_orders: int) -> Iterator[Scores]:
        """Yield the mean scores over folds, with the trials moved under their labels.

        With confounds, only what they leave of the trials moves (Freedman and Lane, 1983). So
        labels and confounds stay as related as they really are.
        """
        groups, parts = self._group_folds(decide=False), range(len(self._parts))
        jobs = (_Job(group, part, order) for order in orders for group in groups for part in parts)
        permuted = replace(self, folded=on_residuals(self.folded))
        results = permuted._map(jobs, n_orders * len(groups) * len(parts), "Permutations")
        of_folds = self._join_parts([scores for scores, _ in of_job] for of_job in results)
        while of_order := list(islice(of_folds, len(self.folded.folds))):
            yield Scores.mean(of_order)

    def swapped(self, reverse: Folded) -> Self:
        """Train where this tests, and test where it trains."""
        return replace(self, folded=reverse, cells=self.test_cells, test_cells=self.cells)

    @cached_property
    def estimates_chance(self) -> bool:
        """Whether chance depends on what the decoder tends to guess: accuracy, unequal classes."""
        if self.task.scoring != "accuracy":
            return False
        counts = np.array([self._count_classes(fold.test[:, 0]) for fold in self.folded.folds])
        return bool(np.ptp(counts if counts.all() else counts.sum(axis=0), axis=-1).any())

    @cached_property
    def _parts(self) -> list[tuple[slice, slice]]:
        """Divide the rows of the training and the test table alike, and keep lines whole."""
        n_train, n_test = 1, 1
        if self.generalize:
            n_train, n_test = self.cells.line_length, self.test_cells.line_length
        n_cells = min(
            _PART_CELLS, max(_PART_CELLS // 8, _PART_FEATURES // self.cells.channels.shape[1])
        )
        step = max(1, n_cells // n_train)
        return [
            (slice(at * n_train, (at + step) * n_train), slice(at * n_test, (at + step) * n_test))
            for at in range(0, len(self.cells) // n_train, step)
        ]

    def _group_folds(self, decide: bool) -> list[_Group]:
        """Group the folds if they differ only in which trials they take, and not in cleaning."""
        folds, train, solver = self.folded.folds, self.folded.train, self.decoder.solver
        n_trials, size = len(train.targets), 1
        is_plain = train.trials.confounds is None and all(
            fold.nuisance is None
            and fold.train.shape[1] == 1
            and np.bincount(fold.train[:, 0] % n_trials).max() == 1  # no trial is taken twice
            for fold in folds
        )
        if is_plain and solver is not None:
            # A group's covariances, weights and decision values are all in memory at once.
            size = min(_GROUP_FOLDS, _GROUP_VALUES // self.cells.channels.shape[1] ** 2)
            size = min(size, n_trials // (2 * solver.n_outputs))
            if decide:
                size = min(size, len(self.folded.test.targets) // len(folds[0].held_out) + 1)
        size = max(1, size)
        return [_Group.of(folds[at : at + size]) for at in range(0, len(folds), size)]

    def _join_parts(self, scores: Iterable[list[Scores]]) -> Iterator[Scores]:
        """Yield the scores of each fold, from those of each job's folds."""
        remaining = iter(scores)
        while of_group := list(islice(remaining, len(self._parts))):
            for parts in zip(*of_group, strict=True):
                yield Scores.join(parts, self.test_cells, self.generalize)

    def _add_decisions(
        self, sums: Floats | None, decisions: Floats, fold: Fold, part: int
    ) -> Floats:
        """Add the decision values of one fold and part to those of all trials and rows."""
        rows_axis = 2 if self.generalize else 1
        if sums is None:
            shape = list(decisions.shape)
            shape[0], shape[rows_axis] = len(self.folded.test.targets), len(self.test_cells)
            sums = np.zeros(shape)
        tested = self._parts[part][1]
        of_part = sums[:, :, tested] if self.generalize else sums[:, tested]
        of_part[fold.held_out] += decisions
        return sums

    def _count_classes(self, rows: Indices | slice) -> Indices:
        n_classes = self.folded.train.targets.max() + 1
        return np.bincount(self.folded.test.targets[rows], minlength=n_classes)

    def _map(self, tasks: Iterable[_Job], n_tasks: int, label: str) -> Iterator[Any]:
        def shown(results: Iterable[Any]) -> Iterable[Any]:
            return progress_bar(results, label, n_tasks, verbose=self.verbose, unit="job")

        if self.decoder.solver is None:  # other estimators hold the GIL, so they need processes
            processes = parallel(self.n_jobs, return_as="generator")
            yield from shown(processes(map(delayed(self._run_job), tasks)))
        else:
            with workers(self.n_jobs) as threads:
                yield from shown(threads.map(self._run_job, tasks))

    def _run_job(self, job: _Job) -> list[tuple[Any, Any]]:
        """Return the scores and the decision values of each of the job's folds."""
        (folds, rows, subsets), train = job.group, self.folded.train
        training, targets = train.trials, train.targets[rows[:, 0]]
        if job.orders is not None:
            training, rows = with_confounds_in_place(training, job.orders[0]), job.orders[0][rows]
        cells = self.cells.part(self._parts[job.part][0])
        features = Features.for_training(training, rows, targets, cells, folds[0].nuisance)
        if len(folds) == 1:
            models = self.decoder.fit(features, targets)
            return [self._test(job, folds[0], models, features.deconfounder)]
        fitted, results = self.decoder.fit_folds(features, targets, subsets), {}

        def test(at: int) -> None:
            results[at] = self._test(job, folds[at], fitted[at], None)

        with workers() as threads:
            threads.share(test, list(range(len(folds))))
        return [results[at] for at in range(len(folds))]

    def _test(
        self, job: _Job, fold: Fold, models: Models, deconfounder: Deconfounder | None
    ) -> tuple[Any, Any]:
        cells, test = self.test_cells.part(self._parts[job.part][1]), self.folded.test
        testing, rows = test.trials, fold.test
        if job.orders is not None:
            testing, rows = with_confounds_in_place(testing, job.orders[1]), job.orders[1][rows]
        scores = decisions = None
        if job.score:
            features = Features.for_testing(testing, rows, cells, deconfounder)
            targets, shares = test.targets[fold.test[:, 0]], self._class_shares(fold)
            scores = score_cells(self.task, models, features, targets, self.generalize, shares)
        if job.decide:
            features = Features.for_testing(testing, fold.held_out[:, None], cells, deconfounder)
            decisions = decision_values(models, features, self.generalize)
        return scores, decisions

    def _class_shares(self, fold: Fold) -> Floats | None:
        if not self.estimates_chance:
            return None
        counts = self._count_classes(fold.test[:, 0])
        if not counts.all():  # as in leave-one-out, where a fold shows nothing of the shares
            counts = self._count_classes(slice(None))
        return counts / counts.sum()
