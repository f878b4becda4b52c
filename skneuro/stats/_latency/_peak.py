"""The time at which the group's smoothed mean is furthest from chance."""

import numpy as np

from skneuro._types import Floats
from skneuro.stats._latency._curves import NoLatencyError, best_width, row_blocks, smoothed


def draw_peaks(curves: Floats, signs: Floats, weights: Floats) -> tuple[Floats, int]:
    """Find the peak, in samples, of the mean under each row of `weights`; and the effect's sign.

    `signs` marks the significant times, as `find_effects` does.
    """
    # Less than suits the curve as a whole, since smoothing drags a lopsided peak aside.
    smooth = smoothed(curves, 0.6 * best_width(curves))
    sign = int(signs[np.argmax(signs * smooth.mean(axis=0))])
    peaks = np.concatenate([_highest(sign * block @ smooth) for block in row_blocks(weights)])
    if peaks[0] in (0, curves.shape[1] - 1):
        edge = "first" if peaks[0] == 0 else "last"
        raise NoLatencyError(f"the effect is largest at the {edge} time, so may peak beyond it")
    return peaks, sign


def _highest(means: Floats) -> Floats:
    """Locate each row's maximum between samples, by a parabola through the three around it."""
    best = means.argmax(axis=1)
    middle = np.clip(best, 1, means.shape[1] - 2)
    before, at, after = np.take_along_axis(means, middle[:, None] + [-1, 0, 1], axis=1).T
    bend = np.maximum(2 * at - before - after, np.finfo(float).tiny)
    return best + np.where(best == middle, after - before, 0) / (2 * bend)
