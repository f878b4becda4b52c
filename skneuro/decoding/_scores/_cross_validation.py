"""Fit and score every cell in every fold, on the trials as they are or in another order."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any, Self

import numpy as np
from joblib import delayed

from skneuro._progress import progress_bar
from skneuro._threads import workers
from skneuro._types import Floats, Indices
from skneuro.cluster import parallel
from skneuro.decoding._cells._features import Detrender, Features
from skneuro.decoding._cells._table import Cells
from skneuro.decoding._folds._folded import Folded
from skneuro.decoding._folds._sampling import Fold
from skneuro.decoding._scores._measures import Scores, score_cells
from skneuro.decoding._solvers._decoder import Decoder
from skneuro.decoding._solvers._fitted import decision_values
from skneuro.decoding._trials._task import Task

Orders = tuple[Indices, Indices]  # which trial takes each place, in the training and the test set


@dataclass(frozen=True)
class CrossValidation:
    """Folds, cells and a decoder, ready to run.

    With `generalize`, each of `cells` is tested at all `test_cells`, and otherwise at its own.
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
        results = self._map([(fold, None, score, decide) for fold in folds], len(folds), "Folds")
        for fold, (fold_scores, decisions) in zip(folds, results, strict=True):
            scores.append(fold_scores)
            if decide:
                sums = np.zeros((len(counts), *decisions.shape[1:])) if sums is None else sums
                sums[fold.held_out] += decisions
                counts[fold.held_out] += 1
        if sums is not None:
            np.divide(sums.T, np.where(counts, counts, np.nan), out=sums.T)
        return scores, sums

    def run_permuted(self, orders: Iterable[Orders], n_orders: int) -> Iterator[Scores]:
        """Yield the mean scores over folds, with the trials moved under their labels."""
        folds = self.folded.folds
        tasks = ((fold, order, True, False) for order in orders for fold in folds)
        results = self._map(tasks, n_orders * len(folds), "Permutations")
        while of_order := [scores for scores, _ in islice(results, len(folds))]:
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

    def _count_classes(self, rows: Indices | slice) -> Indices:
        n_classes = self.folded.train.targets.max() + 1
        return np.bincount(self.folded.test.targets[rows], minlength=n_classes)

    def _map(self, tasks: Iterable[Any], n_tasks: int, label: str) -> Iterator[Any]:
        def shown(results: Iterable[Any]) -> Iterable[Any]:
            return progress_bar(results, label, n_tasks, verbose=self.verbose, unit="fold")

        if self.decoder.solver is None:  # other estimators hold the GIL, so they need processes
            processes = parallel(self.n_jobs, return_as="generator")
            yield from shown(processes(map(delayed(self._run_fold), tasks)))
        else:
            with workers(self.n_jobs) as threads:
                yield from shown(threads.map(self._run_fold, tasks))

    def _run_fold(self, job: tuple[Fold, Orders | None, bool, bool]) -> tuple[Any, Any]:
        fold, orders, score, decide = job
        train, test, train_rows, test_rows = (
            self.folded.train,
            self.folded.test,
            fold.train,
            fold.test,
        )
        if orders is not None:
            train_rows, test_rows = orders[0][train_rows], orders[1][test_rows]
        targets = train.targets[fold.train[:, 0]]
        detrender = Detrender.make(fold.nuisance, train_rows, targets)
        features = Features(train.trials.data, train_rows, self.cells, detrender)
        models = self.decoder.fit(features, targets)
        scores = decisions = None
        if score:
            features = Features(test.trials.data, test_rows, self.test_cells)
            targets, shares = test.targets[fold.test[:, 0]], self._class_shares(fold)
            scores = score_cells(self.task, models, features, targets, self.generalize, shares)
        if decide:
            held_out = Features(test.trials.data, fold.held_out[:, None], self.test_cells)
            decisions = decision_values(models, held_out, self.generalize)
        return scores, decisions

    def _class_shares(self, fold: Fold) -> Floats | None:
        if not self.estimates_chance:
            return None
        counts = self._count_classes(fold.test[:, 0])
        if not counts.all():  # as in leave-one-out, where a fold shows nothing of the shares
            counts = self._count_classes(slice(None))
        return counts / counts.sum()
