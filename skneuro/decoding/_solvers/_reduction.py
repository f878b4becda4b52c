"""Principal components before the classifier, for a block of cells at once.

Shapes are as in `_least_squares`. Every solver that follows is indifferent to a component's sign.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone

from skneuro._types import Floats, Indices
from skneuro.decoding._cells._table import equal_sizes
from skneuro.decoding._solvers._least_squares import standardize, with_intercept

_NEGLIGIBLE = 1e-10  # of the largest variance; such a component's direction is mostly rounding


@dataclass(frozen=True)
class Reduction:
    """Does what a `PCA` step does, and folds it into the classifier's weights.

    Attributes
    ----------
    pca : unfitted PCA
    exact : bool
        Find the exact components. Otherwise `pca` itself is fitted to each cell, as for a
        randomised solver, and only the classifiers are batched.
    rescaled : bool
        Whether a later step divides components by their spread, which magnifies negligible ones.
    """

    pca: Any
    exact: bool
    rescaled: bool

    def solve(self, solve: Callable[[Floats], Floats], Z: Floats, n_outputs: int) -> Floats:
        """Run `solve` on each cell's components, and return weights on the features of `Z`."""
        if self._can_batch(*Z.shape[1:]):
            means, axes, reduced, counts = self._decompose(Z)
        else:
            means, axes, reduced, counts = self._fit_each(Z)
        weights = np.full((len(Z), n_outputs, Z.shape[1] + 1), np.nan)
        for count, cells in equal_sizes(counts):
            if count > 0:
                found = solve(np.ascontiguousarray(reduced[cells, :count]))
                coef = found[..., :-1] @ axes[cells, :count]
                intercept = found[..., -1] - np.matvec(coef, means[cells])
                weights[cells] = with_intercept(coef, intercept)
        return weights

    def _can_batch(self, n_features: int, n_trials: int) -> bool:
        wanted = self.pca.n_components
        if wanted == "mle" or (wanted or 0) > min(n_features, n_trials):
            return False  # scikit-learn chooses the number, or says that it is too high
        # "auto" is exact for small data, and where it keeps a share or most of the components.
        is_small = max(n_features, n_trials) <= 500 or n_trials >= 10 * n_features
        keeps_few = wanted is not None and 1 <= wanted < 0.8 * min(n_features, n_trials)
        return self.exact or (self.pca.svd_solver == "auto" and (is_small or not keeps_few))

    def _decompose(self, Z: Floats) -> tuple[Floats, Floats, Floats, Indices]:
        """Return the means, the axes (n_cells, n_kept, n_features), the scores and their counts.

        A count of 0 leaves a cell to scikit-learn.
        """
        _, n_features, n_trials = Z.shape
        means = standardize(Z, True, False)[0]
        is_wide = n_features > n_trials  # then the trial-by-trial matrix is the smaller one
        squares, vectors = np.linalg.eigh(Z.mT @ Z if is_wide else Z @ Z.mT)
        squares = np.maximum(squares[:, ::-1], 0)
        counts = self._count_components(squares)
        squares = squares[:, : counts.max()]
        axes = np.ascontiguousarray(vectors.mT[:, ::-1][:, : counts.max()])
        is_real = squares > _NEGLIGIBLE * squares[:, :1]
        lengths = np.sqrt(np.where(is_real, squares, np.inf))[..., None]
        if is_wide:
            axes = axes @ Z.mT / lengths
        if self.pca.whiten:
            axes *= np.sqrt(n_trials - 1) / lengths
        if self.rescaled or self.pca.whiten:
            counts[is_real.sum(axis=1) < counts] = 0
        return means, axes, axes @ Z, counts

    def _count_components(self, squares: Floats) -> Indices:
        wanted, n_most = self.pca.n_components, squares.shape[1]
        if wanted is None or wanted >= 1 or wanted == 0:
            return np.full(len(squares), n_most if wanted is None else wanted, dtype=np.intp)
        explained = squares.cumsum(axis=1)
        return np.minimum((explained <= wanted * explained[:, -1:]).sum(axis=1) + 1, n_most)

    def _fit_each(self, Z: Floats) -> tuple[Floats, Floats, Floats, Indices]:
        """Get the same from scikit-learn."""
        n_cells, n_features, n_trials = Z.shape
        n_most = min(n_features, n_trials)
        axes, reduced = (
            np.zeros((n_cells, n_most, n_features)),
            np.zeros((n_cells, n_most, n_trials)),
        )
        means, counts = Z.mean(axis=2), np.zeros(n_cells, dtype=np.intp)
        for cell, features in enumerate(Z):
            pca = clone(self.pca)
            scores = pca.fit_transform(features.T)
            counts[cell] = count = pca.n_components_
            axes[cell, :count], reduced[cell, :count] = projection(pca), scores.T
        return means, axes, reduced, counts


def projection(pca: Any) -> Floats:
    """Read the matrix that a fitted `PCA` applies to centred data: (n_components, n_features)."""
    if not pca.whiten:
        return np.asarray(pca.components_)
    spreads = np.maximum(np.sqrt(pca.explained_variance_), np.finfo(np.float64).eps)
    return np.asarray(pca.components_ / spreads[:, None])
