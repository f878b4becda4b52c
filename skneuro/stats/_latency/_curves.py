"""What onsets and peaks share: finding the effect, smoothing, and drawing plausible group means.

Curves have shape (n_subjects, n_times), and are 0 at chance. Time is in samples throughout.
"""

import warnings

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.special import stdtrit

from skneuro._types import Floats
from skneuro.stats._cluster_test import cluster_test

# The width at which the curves are smoothed to look for an effect, as a share of their length.
# Without it, white noise at a high rate breaks a weak effect into many small clusters.
_SEARCH_WIDTH = 0.01
# A false early effect would ruin the onset of a true one. So any cluster but the best needs a
# p-value below one of these shares of alpha: its own, or the uncorrected one of its highest t.
_RARE, _CLEAR = 0.04, 0.0004
_BLOCK_ROWS = 128


class NoLatencyError(Exception):
    """The curves have no such latency. The message says why."""


def find_effects(curves: Floats, tail: int, alpha: float, rng: np.random.Generator) -> Floats:
    """Mark the times of significant clusters with their sign, and the others with 0.

    A long effect raises the bar for all other clusters. So the times before it are tested again.
    """
    n, n_times = curves.shape
    smooth, signs = smoothed(curves, _SEARCH_WIDTH * n_times), np.zeros(n_times)
    clear_t = -stdtrit(n - 1, _CLEAR * alpha)
    stop = n_times
    while stop > 0:
        with warnings.catch_warnings(action="ignore"):  # too few subjects are reported below
            test = cluster_test(smooth[:, :stop], chance=0, tail=tail, random_state=rng, n_jobs=1)
        for index in np.flatnonzero(test.p_values <= alpha):
            cluster, is_rare = test.clusters[index], test.p_values[index] <= _RARE * alpha
            if not signs.any() or is_rare or np.abs(test.t_values[cluster]).max() > clear_t:
                signs[:stop][cluster] = np.sign(test.t_values[cluster])
        stop = int(np.argmax(signs[:stop] != 0))
    if signs.any():
        return signs
    if (lowest := 0.5 ** (n - (tail == 0))) > alpha:
        raise NoLatencyError(f"with {n} subjects, p is at least {lowest:.3g}")
    raise NoLatencyError(f"no cluster is significant at {alpha:g}")


def smoothed(curves: Floats, width: float) -> Floats:
    """Smooth over time with a Gaussian whose SD is `width` samples."""
    return gaussian_filter1d(curves, width, mode="reflect") if width > 0.1 else curves


def best_width(curves: Floats) -> float:
    """Choose the smoothing with which the others' mean best predicts each held-out person."""
    n, n_times = curves.shape
    others = (curves.sum(axis=0) - curves) / (n - 1)
    widths = np.r_[0, np.geomspace(0.5, max(n_times / 20, 0.5), 12)]
    errors = [np.square(curves - smoothed(others, width)).sum() for width in widths]
    return float(widths[np.argmin(errors)])


def draw_weights(n_subjects: int, n_draws: int, rng: np.random.Generator) -> Floats:
    """Draw weights of shape (1 + n_draws, n_subjects), each row of which gives a plausible mean.

    The first row gives the mean itself. The others scatter around it as Student's t says, at every
    time and with the data's own correlation over time. Resampling people would scatter too little
    in a small group.
    """
    normal = rng.standard_normal((n_draws, n_subjects))
    normal -= normal.mean(axis=1, keepdims=True)
    shifts = normal / np.sqrt(n_subjects * rng.chisquare(n_subjects - 1, (n_draws, 1)))
    return 1 / n_subjects + np.r_[np.zeros((1, n_subjects)), shifts]


def row_blocks(weights: Floats) -> list[Floats]:
    """Split the draws into blocks, so that memory does not grow with their number."""
    return np.array_split(weights, -(-len(weights) // _BLOCK_ROWS))
