"""Fit and score folds, as they are and under permuted labels."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from numpy.typing import NDArray
from tqdm.auto import tqdm

from skneuro._threads import workers
from skneuro.decoding._features import Features, Floats
from skneuro.decoding._fitted import decision_values
from skneuro.decoding._plan import Fold, Plan
from skneuro.decoding._splits import Indices, label_blocks


@dataclass(frozen=True)
class CrossValidation:
    """Folds over a training set and a test set, which are usually the same trials."""

    plan: Plan
    data: NDArray[Any]
    targets: NDArray[Any]
    test_data: NDArray[Any]
    test_targets: NDArray[Any]
    folds: list[Fold]
    generalize: bool
    n_jobs: int | None
    with_guessing: bool = False

    def run(self, score: bool, decide: bool, verbose: int = 0) -> tuple[Any, Any]:
        """Give scores (n_folds, 1 + with_guessing, ...) and out-of-fold decisions, as asked.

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

    def null_maxima(
        self, n_permutations: int, groups: Any, rng: np.random.Generator, verbose: int
    ) -> Floats:
        """Refit every fold under each permutation, and keep the highest score over time."""
        codes = np.zeros(len(self.data), int) if groups is None else pd.factorize(groups)[0]
        by_group = np.argsort(codes, kind="stable")

        def tasks() -> Iterator[Any]:
            for _ in range(n_permutations):
                # Moving the trials under fixed labels keeps every fold as stratified as it was.
                order = np.empty_like(by_group)
                order[by_group] = np.lexsort([rng.random(len(codes)), codes])
                yield from ((fold, order, True, False) for fold in self.folds)

        n_folds, maxima, total = len(self.folds), [], 0
        results = self._map(tasks(), n_permutations * n_folds, "Permutations", verbose)
        for index, (scores, _) in enumerate(results, start=1):
            total = total + scores
            if index % n_folds == 0:
                maxima.append(excess(total / n_folds).max())
                total = 0
        return np.array(maxima)

    def _map(self, tasks: Any, n_tasks: int, label: str, verbose: int) -> Iterator[Any]:
        def shown(results: Any) -> Any:
            return tqdm(results, label, n_tasks, unit="fold") if verbose else results

        if self.plan.solver is None:  # other estimators hold the GIL, so they need processes
            parallel = Parallel(self.n_jobs, return_as="generator")
            yield from shown(parallel(map(delayed(self._run_fold), tasks)))
        else:
            with workers(self.n_jobs) as threads:
                yield from shown(threads.map(self._run_fold, tasks))

    def _run_fold(self, task: tuple[Fold, Indices | None, bool, bool]) -> tuple[Any, Any]:
        fold, order, score, decide = task
        plan, train, test = self.plan, fold.train, fold.test
        if order is not None:
            train, test = order[train], order[test] if self.test_data is self.data else test
        models = plan.fit(self.data, train, self.targets[fold.train[:, 0]])
        n_times = Features(self.data, train, plan.width).n_times
        scores = decisions = None
        if score:
            scores = plan.scoring.score(
                models,
                Features(self.test_data, test, plan.width),
                self.test_targets[fold.test[:, 0]],
                n_times if self.generalize else None,
                self.with_guessing,
            )
        if decide:
            held_out = Features(self.test_data, fold.held_out[:, None], plan.width)
            decisions = decision_values(models, held_out, self.generalize, n_times)
        return scores, decisions


def excess(scores: Floats) -> Floats:
    """Subtract the score of guessing, where that varies from cell to cell."""
    return scores[0] - scores[1] if len(scores) > 1 else scores[0]


def check_exchangeable(plan: Plan, targets: NDArray[Any], groups: Any) -> None:
    """Refuse a permutation test that cannot change anything, and question one across blocks."""
    if groups is not None:
        n_labels = pd.Series(targets).groupby(groups).nunique()
        if n_labels.min() < 2:
            raise ValueError(
                f"Group {n_labels.index.tolist()[n_labels.argmin()]!r} holds one class, so labels "
                "cannot be permuted within it. Group by runs that hold every class."
            )
    elif plan.classes is not None and label_blocks(targets) is not None:
        raise ValueError(
            "The labels come in blocks, so single trials are not exchangeable and the test would "
            "mistake slow drift for an effect. Test across subjects with stats.cluster_test; or, "
            "if the trials were only sorted within each run, pass the runs as groups."
        )


def warn_if_out_of_reach(n_permutations: int) -> None:
    """Say when even the smallest p-value is above 0.05."""
    if n_permutations < 19:
        warnings.warn(
            f"With {n_permutations} permutations p is at least 1/{n_permutations + 1}, so "
            "significance at 0.05 is out of reach.",
            stacklevel=3,
        )
