"""Choose how an estimator is fitted in every cell: by a batched solver, or by scikit-learn."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from skneuro._types import Estimator, Indices
from skneuro.decoding._cells._features import Features
from skneuro.decoding._solvers._fitted import GeneralModels, LinearModels, Models, Observer
from skneuro.decoding._solvers._matching import check_estimator, find_solver, seeded
from skneuro.decoding._solvers._named import Named
from skneuro.decoding._solvers._solver import Solver
from skneuro.decoding._trials._task import Task


@dataclass(frozen=True)
class Decoder:
    """An estimator, and the fastest way to get its answer.

    Attributes
    ----------
    estimator : unfitted scikit-learn estimator
    name : str or None
        None for an estimator of the user's own.
    solver : Solver or None
        None for the general path.
    classes : array of shape (n_classes,) or None
    """

    estimator: Estimator
    name: str | None
    solver: Solver | None
    classes: NDArray[Any] | None

    @classmethod
    def make(cls, estimator: str | Estimator, task: Task, rng: np.random.Generator) -> Self:
        """Build a named estimator or seed the user's, and look for its solver."""
        named, classes = Named.of(estimator), task.classes
        if named is None:
            built = seeded(clone(estimator), rng)
        else:
            built = named.build(None if classes is None else len(classes))
        solver = None if task.needs_estimators else find_solver(built, classes, estimator)
        if solver is not None and (named is None or named.params):
            check_estimator(estimator if named is None else built, classes)
        return cls(built, None if named is None else named.name, solver, classes)

    def fit(self, features: Features, targets: NDArray[Any], n_jobs: int | None = None) -> Models:
        """Fit every cell. `targets` are encoded, one per row of `features`."""
        if self.solver is None:
            return GeneralModels.fit(self.estimator, self.classes, features, targets, n_jobs)
        return self.fit_folds(features, targets, [np.arange(len(targets))], n_jobs)[0]

    def fit_folds(
        self,
        features: Features,
        targets: NDArray[Any],
        subsets: list[Indices],
        n_jobs: int | None = None,
        observe: Observer | None = None,
    ) -> list[LinearModels]:
        """Fit every cell on each of the `subsets` of the rows, with the batched solver."""
        assert self.solver is not None
        return LinearModels.fit_folds(
            self.estimator, self.solver, features, targets, subsets, n_jobs, observe
        )
