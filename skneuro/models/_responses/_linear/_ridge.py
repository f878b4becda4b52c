"""Ridge regression on delayed copies of the features, without ever storing those copies."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import linalg

from skneuro._types import Floats

_RELATIVE_ALPHAS = np.geomspace(1e-3, 1e3, 10)  # times the mean of the Gram matrix's diagonal


class Segment(NamedTuple):
    """A stretch of responses, and the inputs that reach it.

    Attributes
    ----------
    x : array of shape (n_times + n_lags - 1, n_features)
        Row ``t`` of the design is ``x[t : t + n_lags]``, so the longest delay comes first.
    y : array of shape (n_times, n_channels)
    weight : float
        The number of repeats that `y` is the mean of.
    """

    x: Floats
    y: Floats
    weight: float


@dataclass
class _Moments:
    """Weighted sums over time, for the design D: of D'D, D'y, D, y and 1."""

    gram: Floats
    cross: Floats
    design_sum: Floats
    y_sum: Floats
    n: float

    def centre(self, mean: Floats) -> None:
        """Subtract `mean` from every row of the design."""
        half = np.outer(self.design_sum - self.n * mean / 2, mean)
        self.gram -= half + half.T
        self.cross -= np.outer(mean, self.y_sum)


def fit_ridge(
    folds: Sequence[Sequence[Segment]], n_lags: int, alphas: Floats | None, centre: bool
) -> tuple[Floats, Floats, Floats, Floats]:
    """Fit each channel, with the penalty that predicts it best in the held-out folds.

    Returns the weights, of shape (n_lags, n_features, n_channels), and each channel's offset,
    penalty and mean squared error in those folds. With `centre` the design's columns lose their
    means, and otherwise the offset is 0.
    """
    basis = _row_space([segment for fold in folds for segment in fold], n_lags)
    parts = [_moments(fold, n_lags, basis) for fold in folds]
    mean: Any = centre * sum(part.design_sum for part in parts) / sum(part.n for part in parts)
    for part in parts if centre else []:
        part.centre(mean)
    gram, cross = np.sum([p.gram for p in parts], axis=0), np.sum([p.cross for p in parts], axis=0)
    n_features = folds[0][0].x.shape[1]
    if alphas is None:
        alphas = _RELATIVE_ALPHAS * (gram.trace() / (n_lags * n_features) or 1)

    # The squared errors, less the constant y'y.
    errors = np.zeros((len(alphas), cross.shape[1]))
    for held_out in parts if len(alphas) > 1 else []:
        training = gram - held_out.gram, cross - held_out.cross
        for row, alpha in enumerate(alphas):
            weights = _solve(*training, alpha)
            # SciPy's product, since NumPy's has another BLAS whose threads would fight LAPACK's.
            predicted = linalg.blas.dsymm(1.0, held_out.gram.T, weights)
            errors[row] += np.sum(weights * (predicted - 2 * held_out.cross), axis=0)
    best, weights = errors.argmin(axis=0), np.empty_like(cross)
    for row in np.unique(best):
        weights[:, best == row] = _solve(gram, cross[:, best == row], float(alphas[row]))
    offsets = -mean @ weights
    weights = weights if basis is None else basis @ weights
    squares = sum(weight * np.sum(y**2, axis=0) for fold in folds for _, y, weight in fold)
    error = np.maximum(errors.min(axis=0) + squares, 0) / sum(part.n for part in parts)
    error = error if len(alphas) > 1 else np.full_like(error, np.nan)
    return weights.reshape(n_lags, n_features, -1), offsets, alphas[best], error


def _solve(gram: Floats, cross: Floats, alpha: float) -> Floats:
    penalised = gram.copy()
    penalised.flat[:: len(gram) + 1] += alpha
    try:  # its transpose is itself, in the order that LAPACK can overwrite
        factor = linalg.cho_factor(penalised.T, lower=True, overwrite_a=True, check_finite=False)
    except linalg.LinAlgError as error:
        raise ValueError(f"The features are too alike for alpha={alpha:g}. Raise it.") from error
    return linalg.cho_solve(factor, cross, check_finite=False)


def _design(x: Floats, n_lags: int) -> Floats:
    return sliding_window_view(x, n_lags, axis=0).mT.reshape(len(x) - n_lags + 1, -1)


def _row_space(segments: list[Segment], n_lags: int) -> Floats | None:
    """Span the design's rows, if they are fewer than its columns. The weights lie in that span."""
    inputs = list({id(segment.x): segment.x for segment in segments}.values())
    if sum(len(x) - n_lags + 1 for x in inputs) >= n_lags * inputs[0].shape[1]:
        return None
    return np.linalg.qr(np.vstack([_design(x, n_lags) for x in inputs]).T)[0]


def _moments(segments: Sequence[Segment], n_lags: int, basis: Floats | None) -> _Moments:
    n = sum(weight * len(y) for _, y, weight in segments)
    y_sum = np.sum([weight * y.sum(axis=0) for _, y, weight in segments], axis=0)
    n_features, n_channels = segments[0].x.shape[1], len(y_sum)
    if basis is not None:
        design = np.vstack([_design(x, n_lags) @ basis for x, _, _ in segments])
        weights = np.concatenate([np.full(len(y), weight) for _, y, weight in segments])
        weighted = design.T * weights
        cross = weighted @ np.vstack([y for _, y, _ in segments])
        return _Moments(weighted @ design, cross, weighted.sum(axis=1), y_sum, n)

    # The design's products with its own first lag, with the responses, and with 1.
    products = np.zeros((n_lags, n_features, n_features + n_channels + 1))
    for x, y, weight in segments:
        others = weight * np.column_stack([x[: len(y)], y, np.ones(len(y))])
        products += sliding_window_view(x, len(y), axis=0) @ others
    first, cross, design_sum = np.split(products, [n_features, -1], axis=2)
    gram = _gram(first, segments)
    return _Moments(gram, cross.reshape(len(gram), -1), design_sum.ravel(), y_sum, n)


def _gram(first: Floats, segments: Sequence[Segment]) -> Floats:
    """Complete the Gram matrix from its first column of blocks.

    A block is the one before it on its diagonal, plus the time step that enters at each segment's
    end, minus the one that leaves at its start.
    """
    n_lags, n_features, _ = first.shape
    gram = np.zeros((n_lags, n_features, n_lags, n_features))
    gram[:, :, 0], gram[0] = first, first.transpose(2, 0, 1)
    edges = np.array([part.ravel() for x, y, _ in segments for part in (x[len(y) :], x[: -len(y)])])
    signs = np.ravel([(weight, -weight) for _, _, weight in segments])
    changes = ((edges.T * signs) @ edges).reshape(n_lags - 1, n_features, n_lags - 1, n_features)
    for lag in range(1, n_lags):
        gram[lag, :, 1:] = gram[lag - 1, :, :-1] + changes[lag - 1]
    return gram.reshape(n_lags * n_features, -1)
