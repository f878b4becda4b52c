"""Fit and score folds, on the trials as they are or in another order."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from joblib import delayed
from numpy.typing import NDArray
from tqdm.auto import tqdm

from skneuro._threads import workers
from skneuro.cluster import parallel
from skneuro.decoding._features import Features, Floats, Indices
from skneuro.decoding._fitted import Models, decision_values
from skneuro.decoding._plan import Fold, Plan

Orders = tuple[Indices, Indices]  # which trial takes each place, in the training and the test set


@dataclass(frozen=True)
class CrossValidation:
    """Folds over a training set and a test set, which are usually the same trials."""

    plan: Plan
    data: NDArray[Any]
    targets: NDArray[Any]
    test_data: NDArray[Any]
    test_targets: NDArray[Any]
    folds: list[Fold]

    def run(self, score: bool, decide: bool, verbose: int = 0) -> tuple[Any, Any]:
        """Compute scores (n_folds, 1 + estimates_chance, ...) and out-of-fold decisions, as asked.

        A trial that is tested several times gets its mean decision value, and NaN if never.
        """
        scores, sums, counts = [], None, np.zeros(len(self.test_data))
        tasks = [(fold, None, score, decide) for fold in self.folds]
        results = self._map(tasks, len(tasks), "Folds", verbose)
        for fold, (fold_scores, decisions) in zip(self.folds, results, strict=True):
            scores.append(fold_scores)
            if decide:
                sums = np.zeros((len(counts), *decisions.shape[1:])) if sums is None else sums
                sums[fold.held_out] += decisions
                counts[fold.held_out] += 1
        if sums is not None:
            np.divide(sums.T, np.where(counts, counts, np.nan), out=sums.T)
        return np.array(scores), sums

    def run_permuted(
        self, orders: Iterable[Orders], n_orders: int, verbose: int
    ) -> Iterator[Floats]:
        """Yield the mean score over folds, with the trials moved under their labels."""
        tasks = ((fold, order, True, False) for order in orders for fold in self.folds)
        n_folds, total = len(self.folds), 0
        results = self._map(tasks, n_orders * n_folds, "Permutations", verbose)
        for index, (scores, _) in enumerate(results, start=1):
            total = total + scores
            if index % n_folds == 0:
                yield np.asarray(total / n_folds)
                total = 0

    @cached_property
    def estimates_chance(self) -> bool:
        """Whether chance depends on what the decoder tends to guess: accuracy, unequal classes."""
        if self.plan.scoring.name != "accuracy":
            return False
        counts = np.array([self._count_classes(fold.test[:, 0]) for fold in self.folds])
        return bool(np.ptp(counts if counts.all() else counts.sum(axis=0), axis=-1).any())

    def _count_classes(self, rows: Indices) -> Indices:
        return np.bincount(self.test_targets[rows], minlength=self.targets.max() + 1)

    def _map(self, tasks: Any, n_tasks: int, label: str, verbose: int) -> Iterator[Any]:
        def shown(results: Any) -> Any:
            return tqdm(results, label, n_tasks, unit="fold") if verbose else results

        if self.plan.solver is None:  # other estimators hold the GIL, so they need processes
            processes = parallel(self.plan.n_jobs, return_as="generator")
            yield from shown(processes(map(delayed(self._run_fold), tasks)))
        else:
            with workers(self.plan.n_jobs) as threads:
                yield from shown(threads.map(self._run_fold, tasks))

    def _run_fold(self, task: tuple[Fold, Orders | None, bool, bool]) -> tuple[Any, Any]:
        fold, orders, score, decide = task
        plan, train, test = self.plan, fold.train, fold.test
        if orders is not None:
            train, test = orders[0][train], orders[1][test]
        targets = self.targets[fold.train[:, 0]]
        training = plan.training_features(self.data, train, targets, fold.nuisance)
        models = plan.fit(training, targets)
        scores = decisions = None
        if score:
            scores = self._score(models, fold, test, training.n_times)
        if decide:
            held_out = Features(self.test_data, fold.held_out[:, None], plan.width)
            decisions = decision_values(models, held_out, plan.generalize, training.n_times)
        return scores, decisions

    def _score(self, models: Models, fold: Fold, rows: Indices, n_train_times: int) -> Floats:
        shares = None
        if self.estimates_chance:
            counts = self._count_classes(fold.test[:, 0])
            if not counts.all():  # as in leave-one-out, where a fold shows nothing of the shares
                counts = self._count_classes(np.arange(len(self.test_targets)))
            shares = counts / counts.sum()
        return self.plan.scoring.score(
            models,
            Features(self.test_data, rows, self.plan.width),
            self.test_targets[fold.test[:, 0]],
            n_train_times if self.plan.generalize else None,
            shares,
        )
