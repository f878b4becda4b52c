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
        if isinstance(noise, dict):  # as an mne.Covariance is
            raise TypeError("noise takes a precision matrix: the inverse of a covariance's data.")
        precision = np.asarray(noise, dtype=np.float64)
        if precision.shape != (n_features, n_features) or not np.isfinite(precision).all():
            raise ValueError(
                f"noise must be a finite precision matrix of shape {(n_features, n_features)}, "
                f"with a row for each feature; got shape {precision.shape}."
            )
        return cls(precision, all_pairs(n_conditions))

    def spans(self, train: Side) -> Iterator[slice]:
        """Divide the cells into the blocks that `score` takes."""
        return train.features.spans()

    def score(self, train: Side, test: Side) -> Scores:
        """Compute one fold's distances for a block of cells: shape (n_pairs, n_cells)."""
        residuals = train.features.read_by_cell(slice(None))
        means, scales = _standardise_residuals(residuals, train.bounds)
        test_block = test.features.read_by_cell(slice(None))
        test_means = np.add.reduceat(test_block, test.bounds[:-1], axis=2) / test.counts
        for side in (means, test_means):  # an offset would cancel only up to rounding
            side -= side.mean(axis=2, keepdims=True)

        weighted = self._apply_precision(means, residuals, scales, train)
        products = np.moveaxis(weighted.mT @ test_means, 0, -1) / means.shape[1]
        a, b = self.pairs.T
        return Scores(products[a, a] + products[b, b] - products[a, b] - products[b, a], None)

    def trial_sizes(self, everything: Side) -> Floats:
        """Measure each trial's squared distance from the mean of all: shape (n_trials, n_cells).

        `everything` holds all trials as one condition, so that the sizes do not know the labels.
        """
        sizes = []
        for span in self.spans(everything):
            block = everything.features.read_by_cell(span)
            centred = block - block.mean(axis=2, keepdims=True)
            _, scales = _standardise_residuals(block, everything.bounds)
            weighted = self._apply_precision(centred, block, scales, everything)
            sizes.append(np.einsum("cfn,cfn->nc", weighted, centred))
        return np.hstack(sizes)

    def _apply_precision(
        self, vectors: Floats, residuals: Floats, scales: Floats, side: Side
    ) -> Floats:
        """Multiply (n_cells, n_features, n) by P, which may come from `_standardise_residuals`."""
        if not isinstance(self.noise, str):
            return vectors if self.noise is None else self.noise.T @ vectors
        n_free, weighted = _degrees_of_freedom(side), vectors * scales[..., None]
        if self.noise == "shrinkage":
            for cell, own in enumerate(residuals):
                weighted[cell] = _solve_shrunk(own, n_free, weighted[cell])
        return weighted * (n_free * scales[..., None])


def studentise(distances: Floats, sizes: Floats, codes: Indices) -> tuple[Floats, Floats]:
    """Divide the distances, and their sum, by how far they stray from 0 by chance.

    Permuting mixes noisy conditions with quiet ones, so without this the noisiest pair would pass
    for an effect. `sizes` are from `Crossnobis.trial_sizes`. With e for the squared error of a
    condition's mean, a distance's SD is proportional to ``e_a + e_b``. Pairs that share a condition
    stray together, which the sum's variance has to count.
    """
    counts = np.bincount(codes)
    errors = (codes == np.arange(len(counts))[:, None]) @ sizes / counts[:, None] ** 2
    pairs = all_pairs(len(counts))
    spread = errors[pairs].sum(axis=1, keepdims=True)
    spread[spread <= 0] = np.inf
    shares, of_conditions = errors[pairs] / spread, np.zeros_like(errors)
    np.add.at(of_conditions, pairs, shares)
    variance = np.square(of_conditions).sum(axis=0) + 2 * shares.prod(axis=1).sum(axis=0)
    of_pairs = distances / spread[:, 0]
    return of_pairs, of_pairs.sum(axis=0) / np.sqrt(np.where(variance > 0, variance, 1))


def _degrees_of_freedom(train: Side) -> int:
    """Count the training trials that are left for the noise, after all that was fitted."""
    features, n_fitted = train.features, len(train.counts)
    n_fitted += 0 if features.detrender is None else features.detrender.basis.shape[1]
    n_fitted += 0 if features.deconfounder is None else len(features.deconfounder.centre)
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
    variance = residuals.shape[1] / n_free**2 * (n_free * _fourth_moment(residuals) - strength)
    correlations *= 1 - min(max(variance / strength, _LEAST_SHRINKAGE), 1)
    np.fill_diagonal(correlations, 1)
    return lapack.dposv(correlations.T, right, overwrite_a=True)[1]


@kernel(fastmath={"reassoc", "contract"})
def _fourth_moment(residuals: Floats) -> float:
    """Sum the squared products of different features, over the trials."""
    lengths, own = np.zeros(residuals.shape[1]), 0.0
    for feature in range(len(residuals)):
        for trial in range(len(lengths)):
            square = residuals[feature, trial] ** 2
            lengths[trial] += square
            own += square * square
    return float(np.sum(lengths * lengths) - own)
