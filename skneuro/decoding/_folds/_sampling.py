"""Balance and average trials inside each side of a fold, so that none feeds both sides."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from skneuro._types import Floats, Indices
from skneuro._validation import check_choice, check_count
from skneuro.decoding._folds._recording_folds import Split
from skneuro.decoding._trials._task import Task


@dataclass(frozen=True)
class Fold:
    """The trials of one fit and its test.

    Attributes
    ----------
    train, test : arrays of shape (n, n_averaged)
        Each row lists the trials whose mean is one (pseudo-)trial.
    held_out : array of shape (n_single_trials,)
        All trials of the test side, before any was dropped or averaged.
    nuisance : array of shape (n_trials, n_regressors) or None
        To be regressed out of the training trials.
    """

    train: Indices
    test: Indices
    held_out: Indices
    nuisance: Floats | None = None


@dataclass(frozen=True)
class Sampler:
    """Draws the rows of folds. In its methods, `where` names the trials for an error."""

    task: Task
    undersample: bool
    n_averaged: int
    rng: np.random.Generator

    @classmethod
    def make(
        cls, task: Task, balance: str | None, pseudo_trials: int | None, rng: np.random.Generator
    ) -> Self:
        """Check the options."""
        check_choice("balance", balance, (None, "undersample"))
        n_averaged = 1 if pseudo_trials is None else check_count("pseudo_trials", pseudo_trials)
        if task.classes is None and (balance or n_averaged > 1):
            raise ValueError("balance and pseudo_trials need classes, but this is a regression.")
        return cls(task, bool(balance), n_averaged, rng)

    def folds(
        self, splits: list[Split], targets: NDArray[Any], groups: NDArray[Any] | None
    ) -> list[Fold]:
        """Draw both sides of each split."""

        def where(side: str, number: int, rows: Indices) -> str:
            held = "" if groups is None else f" (groups {pd.unique(groups[rows]).tolist()})"
            return f"the {side} set of fold {number}{held}"

        return [
            Fold(
                self.training_rows(train, targets, where("training", number, train)),
                self.test_rows(test, targets, where("test", number, test)),
                test,
            )
            for number, (train, test) in enumerate(splits, start=1)
        ]

    def training_rows(self, rows: Indices, targets: NDArray[Any], where: str) -> Indices:
        """Under-sample and average training trials, giving shape (n, n_averaged)."""
        self._require_every_class(targets[rows], where, "training")
        return self._resample(rows, targets, self.undersample)

    def test_rows(self, rows: Indices, targets: NDArray[Any], where: str) -> Indices:
        """Average test trials. They are under-sampled only if the score depends on it."""
        scoring, ignores_sizes = self.task.scoring, self.task.ignores_class_sizes
        if len(rows) == 1 and (ignores_sizes or self.task.needs_spread):
            raise ValueError(
                f"{scoring} is undefined on one test trial, as in leave-one-out: it compares "
                "trials with each other. Use folds with several trials."
            )
        if self.task.needs_spread and np.ptp(targets[rows]) == 0:
            raise ValueError(
                f"y is constant in {where}, where {scoring} is undefined. Use other folds."
            )
        if ignores_sizes or self.undersample or self.n_averaged > 1:
            self._require_every_class(targets[rows], where, f"{scoring} here")
        return self._resample(rows, targets, self.undersample and not ignores_sizes)

    def _require_every_class(self, codes: NDArray[Any], where: str, purpose: str) -> None:
        if (names := self.task.class_names) is None:
            return
        counts = np.bincount(codes, minlength=len(names))
        if counts.min() < self.n_averaged:
            raise ValueError(
                f"Class {names.tolist()[counts.argmin()]!r} has {counts.min()} trials in {where}, "
                f"but {purpose} needs at least {self.n_averaged} of every class. Use fewer folds, "
                "other groups or smaller pseudo_trials."
            )

    def _resample(self, rows: Indices, targets: NDArray[Any], undersample: bool) -> Indices:
        if not undersample and self.n_averaged == 1:
            return rows[:, None]
        codes = targets[rows]
        members = [self.rng.permutation(rows[codes == code]) for code in np.unique(codes)]
        limit = min(map(len, members)) if undersample else len(rows)
        sizes = [min(len(part), limit) // self.n_averaged * self.n_averaged for part in members]
        chosen = np.concatenate([part[:size] for part, size in zip(members, sizes, strict=True)])
        return chosen.reshape(-1, self.n_averaged)
