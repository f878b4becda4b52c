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
from skneuro._validation import Trials
from skneuro.cluster import parallel
from skneuro.decoding._cells._deconfounder import without_confounds
from skneuro.decoding._cells._features import Features
from skneuro.decoding._cells._table import Cells
from skneuro.decoding._folds._folded import Folded
from skneuro.decoding._folds._sampling import Fold
from skneuro.decoding._scores._measures import Scores, score_cells
from skneuro.decoding._solvers._decoder import Decoder
from skneuro.decoding._solvers._fitted import decision_values
from skneuro.decoding._trials._task import Task

Orders = tuple[Indices, Indices]  # which trial takes each place, in the training and the test set
_PART_CELLS = 2048  # fitted and scored at a time, which bounds the memory that the models take
_PART_FEATURES = 2**14  # so wide cells come in smaller parts, which threads share more evenly


class _Job(NamedTuple):
    """One part of the table in one fold."""

    fold: Fold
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
        parts = range(len(self._parts))
        jobs = [_Job(fold, part, None, score, decide) for fold in folds for part in parts]
        for job, (part_scores, decisions) in zip(
            jobs, self._map(jobs, len(jobs), "Folds"), strict=True
        ):
            scores.append(part_scores)
            if decide:
                sums = self._add_decisions(sums, decisions, job)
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
        folds, parts = self.folded.folds, range(len(self._parts))
        jobs = (_Job(fold, part, order) for order in orders for fold in folds for part in parts)
        results = self._on_residuals()._map(
            jobs, n_orders * len(folds) * len(parts), "Permutations"
        )
        of_folds = self._join_parts(scores for scores, _ in results)
        while of_order := list(islice(of_folds, len(folds))):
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

    def _on_residuals(self) -> Self:
        train, test = self.folded.train, self.folded.test
        if train.trials.confounds is None:
            return self
        training = without_confounds(train.trials)
        testing = training if test.trials is train.trials else without_confounds(test.trials)
        train, test = train._replace(trials=training), test._replace(trials=testing)
        return replace(self, folded=replace(self.folded, train=train, test=test))

    def _join_parts(self, scores: Iterable[Scores]) -> Iterator[Scores]:
        """Yield the scores of each fold, from those of its parts."""
        remaining = iter(scores)
        while parts := list(islice(remaining, len(self._parts))):
            yield Scores.join(parts, self.test_cells, self.generalize)

    def _add_decisions(self, sums: Floats | None, decisions: Floats, job: _Job) -> Floats:
        """Add one job's decision values to those of all trials and rows."""
        rows_axis = 2 if self.generalize else 1
        if sums is None:
            shape = list(decisions.shape)
            shape[0], shape[rows_axis] = len(self.folded.test.targets), len(self.test_cells)
            sums = np.zeros(shape)
        tested = self._parts[job.part][1]
        part = sums[:, :, tested] if self.generalize else sums[:, tested]
        part[job.fold.held_out] += decisions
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

    def _run_job(self, job: _Job) -> tuple[Any, Any]:
        fold, part, orders, score, decide = job
        trained, tested = self._parts[part]
        cells, test_cells = self.cells.part(trained), self.test_cells.part(tested)
        train, test = self.folded.train, self.folded.test
        train_rows, test_rows = fold.train, fold.test
        training, testing = train.trials, test.trials
        if orders is not None:
            train_rows, test_rows = orders[0][train_rows], orders[1][test_rows]
            training, testing = map(_with_confounds_in_place, (training, testing), orders)
        targets = train.targets[fold.train[:, 0]]
        features = Features.for_training(training, train_rows, targets, cells, fold.nuisance)
        models, deconfounder = self.decoder.fit(features, targets), features.deconfounder
        scores = decisions = None
        if score:
            features = Features.for_testing(testing, test_rows, test_cells, deconfounder)
            targets, shares = test.targets[fold.test[:, 0]], self._class_shares(fold)
            scores = score_cells(self.task, models, features, targets, self.generalize, shares)
        if decide:
            features = Features.for_testing(
                testing, fold.held_out[:, None], test_cells, deconfounder
            )
            decisions = decision_values(models, features, self.generalize)
        return scores, decisions

    def _class_shares(self, fold: Fold) -> Floats | None:
        if not self.estimates_chance:
            return None
        counts = self._count_classes(fold.test[:, 0])
        if not counts.all():  # as in leave-one-out, where a fold shows nothing of the shares
            counts = self._count_classes(slice(None))
        return counts / counts.sum()


def _with_confounds_in_place(trials: Trials, order: Indices) -> Trials:
    """Give each moved trial the confounds of the place that it moves to."""
    if trials.confounds is None:
        return trials
    return replace(trials, confounds=trials.confounds[np.argsort(order)])
