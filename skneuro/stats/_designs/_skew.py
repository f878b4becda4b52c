"""Decide from the residuals whether permutations and sign flips may both fail.

Permutations need noise that is alike for everyone, and flips need noise that is symmetric. Each
check pools over cells, so it is sharpest on large maps, which is where skew does the most harm.
"""

import numpy as np
from scipy.special import fdtrc

from skneuro._types import Floats
from skneuro.stats._designs._design import centred, unit_length

_MAX_CELLS = 300
_N_FLIPS = 100
_FEWEST_SUBJECTS = 4  # fewer residuals have no shape to speak of
_SKEW_LIMIT = 2.2  # in standard deviations of what symmetric noise gives
_PLAIN_SKEW = 3  # which symmetric noise passes about once in 200 times
_UNLIKE_ALPHA = 0.05


def needs_bootstrap(samples: list[Floats], predictors: Floats) -> bool:
    """Say whether the residuals are skewed, and also differ with the design.

    Parameters
    ----------
    samples : list of arrays of shape (n_subjects, n_cells)
        Residuals, for each group or condition.
    predictors : array of shape (n_rows, n_predictors)
        What their spread or shape may depend on, with a row for each row of the samples in turn.
    """
    samples = _some_cells(samples)
    if samples[0].size == 0 or not _are_unlike(np.vstack(samples), predictors):
        return False
    return any(_skew(sample) > _SKEW_LIMIT for sample in samples)


def is_plainly_skewed(residuals: Floats) -> bool:
    """Say whether residuals of shape (n_subjects, n_cells) rule out symmetric noise.

    Sign flips are the field's usual test of one group, so only strong evidence adds to them.
    """
    (sample,) = _some_cells([residuals])
    return sample.size > 0 and _skew(sample) > _PLAIN_SKEW


def _some_cells(samples: list[Floats]) -> list[Floats]:
    varying = np.flatnonzero(np.any([sample.any(axis=0) for sample in samples], axis=0))
    cells = varying[np.linspace(0, len(varying) - 1, min(len(varying), _MAX_CELLS)).astype(int)]
    return [sample[:, cells] for sample in samples]


def _are_unlike(residuals: Floats, predictors: Floats) -> bool:
    """Regress each row's typical size, and its share of positive values, on the predictors."""
    scaled = unit_length(residuals)
    traits = centred(np.c_[np.abs(scaled).mean(axis=1), np.sign(scaled).mean(axis=1)])
    predictors = centred(predictors)
    weights, _, rank, _ = np.linalg.lstsq(predictors, traits, rcond=1e-10)
    explained = np.square(predictors @ weights).sum(axis=0)
    left = np.square(traits - predictors @ weights).sum(axis=0)
    n_free = max(len(traits) - rank - 1, 1)
    f_values = (explained / rank) / (left / n_free + 1e-30)
    return bool(fdtrc(rank, n_free, f_values).min() < _UNLIKE_ALPHA)


def _skew(residuals: Floats) -> float:
    """Measure the cells' skewness, in SDs of what it is once people's signs are flipped."""
    n = len(residuals)
    if n < _FEWEST_SUBJECTS:
        return 0
    z = unit_length(centred(residuals)) * np.sqrt(n)
    # The same signs every time, so that the seed does not change which nulls are used.
    signs = np.r_[np.ones((1, n)), np.random.default_rng(0).choice([-1.0, 1.0], (_N_FLIPS, n))]
    means, cubes = signs @ z / n, signs @ (z * z * z) / n
    variances = np.maximum(1 - means**2, 1e-12)
    skewness = (cubes - means * (3 - 2 * means**2)) / (variances * np.sqrt(variances))
    # The mean finds skew in one direction, and the mean size finds skew that changes direction.
    overall, size = skewness.mean(axis=1), np.abs(skewness).mean(axis=1)
    one_way = abs(overall[0]) / (np.sqrt(np.mean(overall[1:] ** 2)) + 1e-12)
    return float(max(one_way, (size[0] - size[1:].mean()) / (size[1:].std() + 1e-12)))
