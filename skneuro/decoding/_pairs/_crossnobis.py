"""Cross-validated Mahalanobis distances (Walther et al., 2016), scaled as rsatoolbox scales them.

In a fold, the distance between two conditions is ``d_train' P d_test / n_features``, for the
differences d of their means and the noise precision P. P comes from the training trials alone. So
the test trials are independent of the rest, and without an effect the expectation is exactly 0.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import lapack

from skneuro._kernels import kernel
from skneuro._types import Floats, Indices
from skneuro._validation import check_choice
from skneuro.decoding._pairs._sides import Side, all_pairs
from skneuro.decoding._scores._measures import Scores

_EPSILON = np.finfo(np.float64).eps
_LEAST_SHRINKAGE = 1e-8  # keeps the covariance invertible if two channels are copies
_BLOCK_VALUES = 2**18


@dataclass(frozen=True)
class Crossnobis:
    """The distances of all pairs.

    Attributes
    ----------
    noise : "shrinkage", "diagonal", None, or a precision matrix of shape (n_features, n_features)
    pairs : array of shape (n_pairs, 2)
    """

    noise: str | Floats | None
    pairs: Indices
    holds_gil = False

    @classmethod
    def make(cls, noise: str | ArrayLike | None, n_conditions: int, n_features: int) -> Self:
        """Check the argument `noise` of `decode_pairs`."""
        if noise is None or isinstance(noise, str):
            return cls(
                check_choice("noise", noise, ("shrinkage", "diagonal", None)),
                all_pairs(n_conditions),
            )
        precision = np.asarray(noise, dtype=np.float64)
        if precision.shape != (n_features, n_features) or not np.isfinite(precision).all():
            raise ValueError(
                f"noise must be a finite precision matrix of shape {(n_features, n_features)}, "
                f"with a row for each feature; got shape {precision.shape}."
            )
        return cls(precision, all_pairs(n_conditions))

    def spans(self, train: Side) -> Iterator[slice]:
        """Divide the cells into the blocks that `score` takes."""
        return train.features.spans(_BLOCK_VALUES)

    def score(self, train: Side, test: Side) -> Scores:
        """Compute one fold's distances for a block of cells: shape (n_pairs, n_cells)."""
        residuals = train.features.read_by_cell(slice(None))
        means, scales = _standardise_residuals(residuals, train.bounds)
        test_block = test.features.read_by_cell(slice(None))
        test_means = np.add.reduceat(test_block, test.bounds[:-1], axis=2) / test.counts
        for side in (means, test_means):  # an offset would cancel only up to rounding
            side -= side.mean(axis=2, keepdims=True)

        if isinstance(self.noise, str):
            n_free = _degrees_of_freedom(train)
            weighted = means * scales[..., None]
            if self.noise == "shrinkage":
                for cell, own in enumerate(residuals):
                    weighted[cell] = _solve_shrunk(own, n_free, weighted[cell])
            weighted *= n_free * scales[..., None]
        else:
            weighted = means if self.noise is None else self.noise.T @ means
        products = np.moveaxis(weighted.mT @ test_means, 0, -1) / means.shape[1]
        a, b = self.pairs.T
        return Scores(products[a, a] + products[b, b] - products[a, b] - products[b, a], None)


def _degrees_of_freedom(train: Side) -> int:
    """Count the training trials that are left for the noise, after the means and the drift."""
    detrender = train.features.detrender
    n_fitted = len(train.counts) + (0 if detrender is None else detrender.basis.shape[1])
    if train.bounds[-1] - n_fitted < 2:
        raise ValueError(
            f"A fold has {train.bounds[-1]} training trials of {len(train.counts)} conditions, too "
            "few to estimate the noise from. Pass noise=None, or a precision matrix."
        )
    return int(train.bounds[-1] - n_fitted)


@kernel(fastmath={"reassoc", "contract"})
def _standardise_residuals(block: Floats, bounds: Indices) -> tuple[Floats, Floats]:
    """Turn (n_cells, n_features, n_trials) into residuals of length 1, in place.

    Returns the conditions' means, and the factor that each feature got: 0 if it has no noise.
    """
    n_cells, n_features, n = block.shape
    means, scales = (
        np.empty((n_cells, n_features, len(bounds) - 1)),
        np.zeros((n_cells, n_features)),
    )
    for cell in range(n_cells):
        for feature in range(n_features):
            series, level, squares = block[cell, feature], 0.0, 0.0
            for condition in range(len(bounds) - 1):
                start, stop = np.uintp(bounds[condition]), np.uintp(bounds[condition + 1])
                total = 0.0
                for i in range(start, stop):
                    total += series[i]
                means[cell, feature, condition] = mean = total / (stop - start)
                level += total * mean
                for i in range(start, stop):
                    series[i] -= mean
            for i in range(n):
                squares += series[i] ** 2
            scale = 1 / np.sqrt(squares) if squares > (n * _EPSILON) ** 2 * level else 0.0
            for i in range(n):
                series[i] *= scale
            scales[cell, feature] = scale
    return means, scales


def _solve_shrunk(residuals: Floats, n_free: int, right: Floats) -> Floats:
    """Solve with the residuals' correlations, shrunk towards 0 as in Schäfer and Strimmer (2005).

    This is rsatoolbox's "shrinkage_diag". `residuals` has shape (n_features, n_trials).
    """
    correlations = residuals @ residuals.T
    np.fill_diagonal(correlations, 0)
    strength = np.vdot(correlations, correlations)
    if strength == 0:
        return right
    # The sum over trials and over pairs of different features of their squared product.
    squares = np.square(residuals)
    lengths = squares.sum(axis=0)
    fourth_moment = lengths @ lengths - np.vdot(squares, squares)
    variance = residuals.shape[1] / n_free**2 * (n_free * fourth_moment - strength)
    correlations *= 1 - min(max(variance / strength, _LEAST_SHRINKAGE), 1)
    np.fill_diagonal(correlations, 1)
    return lapack.dposv(correlations.T, right, overwrite_a=True)[1]
