"""What to decode, and how: the part that `decode` and the estimators share."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import column_or_1d

from skneuro._validation import Trials, check_choice, check_count, check_positive
from skneuro.decoding._features import Features, Floats
from skneuro.decoding._fitted import GeneralModels, LinearModels, Models
from skneuro.decoding._scoring import Scoring, implies_regression
from skneuro.decoding._solvers import Solver, check_estimator, find_solver, named_estimator, seeded
from skneuro.decoding._splits import Indices, Split


@dataclass(frozen=True)
class Fold:
    """Rows of shape (n, n_averaged) to train and to test on, and the test's single trials."""

    train: Indices
    test: Indices
    held_out: Indices


@dataclass(frozen=True)
class Plan:
    """Validated settings. `classes` is None for regression, and `solver` for the general path."""

    estimator: Any
    solver: Solver | None
    classes: NDArray[Any] | None
    scoring: Scoring
    width: int
    undersample: bool
    n_averaged: int

    @classmethod
    def make(
        cls,
        trials: Trials,
        y: NDArray[Any],
        *,
        estimator: Any,
        scoring: Any,
        balance: str | None,
        pseudo_trials: int | None,
        window: float | None,
        rng: np.random.Generator,
    ) -> "Plan":
        """Check the settings against the data, and choose the fastest exact path."""
        classes = _find_classes(y, estimator, scoring)
        check_choice("balance", balance, (None, "undersample"))
        n_averaged = 1 if pseudo_trials is None else check_count("pseudo_trials", pseudo_trials)
        if classes is None and (balance or n_averaged > 1):
            raise ValueError("balance and pseudo_trials need classes, but this is a regression.")
        resolved = Scoring.resolve(scoring, classes)
        given = None if isinstance(estimator, str) else estimator
        if given is not None:
            estimator = seeded(clone(given), rng)
        else:
            estimator = named_estimator(estimator, None if classes is None else len(classes))
        solver = None if resolved.needs_estimators else find_solver(estimator, classes)
        if given is not None and solver is not None:
            check_estimator(given, classes)
        width = _window_width(window, trials)
        return cls(estimator, solver, classes, resolved, width, bool(balance), n_averaged)

    def times(self, trials: Trials) -> Floats:
        """Give the centre of each window."""
        times = trials.times
        return (times[: len(times) - self.width + 1] + times[self.width - 1 :]) / 2

    def encode(self, y: NDArray[Any]) -> NDArray[Any]:
        """Turn labels into indices of `classes`, or targets into floats."""
        if self.classes is None:
            return y.astype(np.float64)
        codes = pd.Index(self.classes).get_indexer(y)
        if (codes < 0).any():
            raise ValueError(
                f"y has the label {y[codes < 0].tolist()[0]!r}, but the training classes are "
                f"{self.classes.tolist()}."
            )
        return codes

    def folds(
        self, splits: list[Split], targets: NDArray[Any], groups: Any, rng: np.random.Generator
    ) -> list[Fold]:
        """Balance and average inside each split, so that no trial feeds both of its sides."""
        return [
            Fold(
                self.training_rows(
                    train, targets, rng, _describe(index, train, groups, "training")
                ),
                self.test_rows(test, targets, rng, _describe(index, test, groups, "test")),
                test,
            )
            for index, (train, test) in enumerate(splits)
        ]

    def training_rows(
        self, rows: Indices, targets: NDArray[Any], rng: np.random.Generator, where: Any
    ) -> Indices:
        """Under-sample and average training trials, giving shape (n, n_averaged)."""
        self._require(self.n_averaged, rows, targets, where, "training")
        return self._resample(rows, targets, self.undersample, rng)

    def test_rows(
        self, rows: Indices, targets: NDArray[Any], rng: np.random.Generator, where: Any
    ) -> Indices:
        """Average test trials. They are under-sampled only if the score depends on it."""
        scoring = self.scoring
        if len(rows) == 1 and (scoring.ignores_class_sizes or scoring.name == "r2"):
            raise ValueError(
                f"{scoring.name} is undefined on one test trial, as in leave-one-out: it compares "
                "trials with each other. Use folds with several trials."
            )
        if scoring.name == "r2" and np.ptp(targets[rows]) == 0:
            raise ValueError(f"y is constant in {where()}, where r2 is undefined. Use other folds.")
        if scoring.ignores_class_sizes or self.undersample or self.n_averaged > 1:
            self._require(self.n_averaged, rows, targets, where, f"{scoring.name} here")
        return self._resample(
            rows, targets, self.undersample and not scoring.ignores_class_sizes, rng
        )

    def fit(self, data: NDArray[Any], rows: Indices, y: NDArray[Any], n_jobs: Any = None) -> Models:
        """Fit every time point on `rows` of `data`, whose encoded targets are `y`."""
        features = Features(data, rows, self.width)
        if self.solver is None:
            return GeneralModels.fit(self.estimator, self.classes, features, y, n_jobs)
        return LinearModels.fit(self.estimator, self.solver, features, y)

    def coef(self, models: Models) -> Floats | None:
        """Give the weights without their intercept, or None if the models are not linear."""
        weights = getattr(models, "weights", None)
        return None if weights is None else self.as_channels(weights[..., :-1].transpose(1, 2, 0))

    def as_channels(self, values: Floats) -> Floats:
        """Lay (n_outputs, n_features, n_times) out as ([classes,] channels, [window,] times)."""
        shape = (-1, self.width, values.shape[2]) if self.width > 1 else values.shape[1:]
        return values.reshape(shape if len(values) == 1 else (len(values), *shape))

    def _require(self, n: int, rows: Indices, targets: Any, where: Any, purpose: str) -> None:
        if self.classes is None:
            return
        counts = np.bincount(targets[rows], minlength=len(self.classes))
        if counts.min() < n:
            raise ValueError(
                f"Class {self.classes.tolist()[counts.argmin()]!r} has {counts.min()} trials in "
                f"{where()}, but {purpose} needs at least {n} of every class. Use fewer folds, "
                "other groups or smaller pseudo_trials."
            )

    def _resample(
        self, rows: Indices, targets: NDArray[Any], undersample: bool, rng: np.random.Generator
    ) -> Indices:
        if not undersample and self.n_averaged == 1:
            return rows[:, None]
        members = [
            rng.permutation(rows[targets[rows] == code]) for code in np.unique(targets[rows])
        ]
        limit = min(map(len, members)) if undersample else len(rows)
        sizes = [min(len(part), limit) // self.n_averaged * self.n_averaged for part in members]
        chosen = np.concatenate([part[:size] for part, size in zip(members, sizes, strict=True)])
        return chosen.reshape(-1, self.n_averaged)


def check_targets(trials: Trials, y: Any, name: str = "y") -> NDArray[Any]:
    """Give one label per trial. None means the event codes of Epochs."""
    if y is None and trials.events is None:
        raise ValueError("Decoding an array requires y to be passed, but the target y is None.")
    values = column_or_1d(trials.events if y is None else trials.align(y, name), warn=True)
    missing = pd.isna(values) | (np.isinf(values) if values.dtype.kind == "f" else False)
    if missing.any():
        raise ValueError(f"{name} is NaN, None or infinite at trial {missing.argmax()}. Drop it.")
    return values


def check_groups(trials: Trials, groups: Any) -> NDArray[Any] | None:
    """Give one group per trial, or None."""
    return None if groups is None else check_targets(trials, groups, "groups")


def _find_classes(y: NDArray[Any], estimator: Any, scoring: Any) -> NDArray[Any] | None:
    if isinstance(estimator, str):
        continuous = y.dtype.kind == "f" and bool((y % 1).any())
        if continuous or (estimator == "ridge" and implies_regression(scoring)):
            return None
    elif not hasattr(estimator, "__sklearn_tags__") or isinstance(estimator, type):
        raise TypeError(f"estimator must be a name or a scikit-learn estimator; got {estimator!r}.")
    elif is_regressor(estimator):
        return None
    elif not is_classifier(estimator):
        raise TypeError(f"estimator must be a classifier or a regressor; got {estimator!r}.")
    if y.dtype.kind in "fO" and type_of_target(np.tile(y, 2), "y", True) == "continuous":
        raise ValueError("Unknown label type: y is continuous, but the estimator is a classifier.")
    classes = np.unique(y)
    if len(classes) < 2:
        raise ValueError(f"y has only one class, {classes.tolist()}. Decoding needs at least 2.")
    return classes


def _window_width(window: float | None, trials: Trials) -> int:
    if window is None:
        return 1
    width = round(check_positive("window", window) * (trials.sfreq or 1))
    if trials.sfreq is None and width != window:
        raise ValueError(f"window={window:g} is in seconds only with sfreq. Pass sfreq.")
    if not 1 <= width <= len(trials.times):
        raise ValueError(
            f"window={window:g} is {width} samples, but must be from 1 to {len(trials.times)}."
        )
    return width


def _describe(index: int, rows: Indices, groups: Any, side: str) -> Any:
    def where() -> str:
        held = "" if groups is None else f" (groups {pd.unique(groups[rows]).tolist()})"
        return f"the {side} set of fold {index + 1}{held}"

    return where
