"""What to decode, and how: the part that `decode` and the estimators share."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import clone

from skneuro._validation import Trials, check_choice, check_count, check_positive
from skneuro.decoding._features import Detrender, Features, Floats, Indices
from skneuro.decoding._fitted import GeneralModels, LinearModels, Models
from skneuro.decoding._folds import Split
from skneuro.decoding._labels import Labels, find_classes, match_classes
from skneuro.decoding._named import Named
from skneuro.decoding._scoring import Scoring
from skneuro.decoding._solvers import Solver, check_estimator, find_solver, seeded


@dataclass(frozen=True)
class Fold:
    """Rows of shape (n, n_averaged) to train and to test on, and the test's single trials.

    `nuisance`, of shape (n_trials, n_regressors), is regressed out of the training trials.
    """

    train: Indices
    test: Indices
    held_out: Indices
    nuisance: Floats | None = None


@dataclass(frozen=True)
class Plan:
    """Validated settings.

    `classes` and `class_names` are None for regression, `solver` for the general path, and `name`
    for an estimator of the user's own. `event_names` is empty unless the classes are event codes.
    """

    estimator: Any
    name: str | None
    solver: Solver | None
    classes: NDArray[Any] | None
    class_names: NDArray[Any] | None
    event_names: Mapping[Any, str]
    scoring: Scoring
    window: float | None
    width: int
    undersample: bool
    n_averaged: int
    generalize: bool
    n_jobs: int | None

    @classmethod
    def make(
        cls,
        trials: Trials,
        labels: Labels,
        *,
        estimator: Any,
        scoring: Any,
        balance: str | None,
        pseudo_trials: int | None,
        window: float | None,
        generalize: bool,
        n_jobs: int | None,
        rng: np.random.Generator,
    ) -> "Plan":
        """Check the settings against the data, and choose the fastest exact path."""
        named = Named.of(estimator)
        hint = "accuracy" if scoring is None and (balance or pseudo_trials) else scoring  # classes
        classes = find_classes(labels, estimator if named is None else named.name, hint)
        check_choice("balance", balance, (None, "undersample"))
        n_averaged = 1 if pseudo_trials is None else check_count("pseudo_trials", pseudo_trials)
        if classes is None and (balance or n_averaged > 1):
            raise ValueError("balance and pseudo_trials need classes, but this is a regression.")
        resolved = Scoring.resolve(scoring, classes)
        if named is None:
            built = seeded(clone(estimator), rng)
        else:
            built = named.build(None if classes is None else len(classes))
        solver = None if resolved.needs_estimators else find_solver(built, classes)
        if solver is not None and (named is None or named.params):
            check_estimator(estimator if named is None else built, classes)
        return cls(
            estimator=built,
            name=None if named is None else named.name,
            solver=solver,
            classes=classes,
            class_names=None if classes is None else labels.name(classes),
            event_names=labels.names,
            scoring=resolved,
            window=window,
            width=_window_width(window, trials),
            undersample=bool(balance),
            n_averaged=n_averaged,
            generalize=generalize,
            n_jobs=n_jobs,
        )

    @property
    def settings(self) -> dict[str, Any]:
        """The part of a result's settings that describes the decoder."""
        return {
            "estimator": self.estimator,
            "estimator_name": self.name,
            "path": "general" if self.solver is None else "fast",
            "balance": "undersample" if self.undersample else None,
            "pseudo_trials": self.n_averaged if self.n_averaged > 1 else None,
            "window": self.window,
        }

    def times(self, trials: Trials) -> Floats:
        """Give the centre of each window."""
        times = trials.times
        return (times[: len(times) - self.width + 1] + times[self.width - 1 :]) / 2

    def encode(self, y: NDArray[Any]) -> NDArray[Any]:
        """Turn the training labels into indices of `classes`, or targets into floats."""
        return y.astype(np.float64) if self.classes is None else np.searchsorted(self.classes, y)

    def encode_test(self, labels: Labels, pair_last: bool = False) -> NDArray[Any]:
        """Encode the labels of other trials; see `match_classes`."""
        if self.classes is None:
            return self.encode(labels.values)
        return self.encode(match_classes(self.classes, self.event_names, labels, pair_last))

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

    def training_features(
        self, data: NDArray[Any], rows: Indices, targets: NDArray[Any], nuisance: Floats | None
    ) -> Features:
        """View `rows` of `data`, without what `nuisance` explains. `targets` has one per row."""
        detrender = None if nuisance is None else Detrender.make(nuisance, rows, targets)
        return Features(data, rows, self.width, detrender)

    def fit(self, features: Features, targets: NDArray[Any], n_jobs: int | None = None) -> Models:
        """Fit every time point. `targets` are encoded, one per row of `features`."""
        if self.solver is None:
            return GeneralModels.fit(self.estimator, self.classes, features, targets, n_jobs)
        return LinearModels.fit(self.estimator, self.solver, features, targets)

    def coef(self, models: Models) -> Floats | None:
        """Give the weights without their intercept, or None if the models are not linear."""
        weights = getattr(models, "weights", None)
        return None if weights is None else self.as_channels(weights[..., :-1].transpose(1, 2, 0))

    def as_channels(self, values: Floats) -> Floats:
        """Lay (n_outputs, n_features, n_times) out as ([classes,] channels, [window,] times)."""
        shape = (-1, self.width, values.shape[2]) if self.width > 1 else values.shape[1:]
        return values.reshape(shape if len(values) == 1 else (len(values), *shape))

    def _require(self, n: int, rows: Indices, targets: Any, where: Any, purpose: str) -> None:
        if self.class_names is None:
            return
        counts = np.bincount(targets[rows], minlength=len(self.class_names))
        if counts.min() < n:
            raise ValueError(
                f"Class {self.class_names.tolist()[counts.argmin()]!r} has {counts.min()} trials "
                f"in {where()}, but {purpose} needs at least {n} of every class. Use fewer folds, "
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
