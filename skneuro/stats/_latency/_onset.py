"""The time at which the group's mean leaves chance, from a fit to its first rise.

The first significant time comes late, and the later the more noise there is. A fit uses the whole
rise to extrapolate back to its foot. It is 0 until the onset, rises along one of a few shapes, and
stays at its top. Each plausible mean chooses its own shape, so the interval allows for that doubt.
"""

from collections.abc import Callable

import numpy as np
from scipy.ndimage import correlate1d

from skneuro._types import Floats
from skneuro.stats._comparisons import standard_error
from skneuro.stats._latency._curves import NoLatencyError, best_width, row_blocks, smoothed

_CLEAR_FALL, _CLEAR_HEIGHT = 4, 7  # in standard errors
_N_ONSETS, _N_TOPS = 24, 12  # on each of the grids
_N_GRIDS = 4
_N_SCOUTS = 100  # the draws that narrow the grids down
_MAX_BINS = 100

Shape = Callable[[Floats], Floats]  # of a rise, from (0, 0) to (1, 1)
_SHAPES: list[Shape] = [
    lambda u: 1 - np.square(np.square(1 - u)),  # steep at first, like a saturating exponential
    lambda u: u * (3 - u * u) / 2,  # nearly a quarter of a sine
    lambda u: u,
    lambda u: u * u * (3 - 2 * u),  # nearly a raised cosine
    lambda u: u * u * u * (4 - 3 * u),  # with a still longer foot
]


def draw_onsets(curves: Floats, signs: Floats, weights: Floats) -> tuple[Floats, int]:
    """Find the onset, in samples, of the mean under each row of `weights`; and the effect's sign.

    `signs` marks the significant times, as `find_effects` does.
    """
    first = np.flatnonzero(signs)[0]
    sign = int(signs[first])
    curves, width = sign * curves, best_width(curves)
    stop = 1 + _end_of_rise(curves, width, first, np.flatnonzero(signs == sign)[-1])
    delays, samples = _delays(curves, width, stop), np.arange(curves.shape[1])
    pairs = zip(curves, delays, strict=True)
    aligned = np.array([np.interp(samples[:stop] + delay, samples, one) for one, delay in pairs])
    onsets = _fit_rises(aligned, weights)
    if first == 0 and np.median(onsets) < -0.9:
        raise NoLatencyError(
            "the effect is there from the first time on. Check chance, or set baseline"
        )
    return onsets + weights @ delays, sign  # the mean delay is as uncertain as any other mean


def _end_of_rise(curves: Floats, width: float, first: int, last: int) -> int:
    """Find the highest time from `first` to `last`, before the mean clearly falls or levels off."""
    smooth = smoothed(curves, width)
    mean, error = smooth.mean(axis=0), np.median(standard_error(smooth))
    mean = mean[first : last + 1]
    highest, now = np.maximum.accumulate(mean), np.arange(len(mean))
    has_fallen = highest - mean > _CLEAR_FALL * error
    # It is level once it has stayed near its top for as long as it took to get there.
    half, most = np.searchsorted(highest, [0.4 * highest, 0.8 * highest])
    is_level = (highest > _CLEAR_HEIGHT * error) & (now - most > 2 * (most - half) + width + 1)
    ends = np.flatnonzero(has_fallen | is_level)
    if len(ends) and not has_fallen[ends[0]]:
        return first + int(ends[0] - (ends[0] - most[ends[0]]) // 4)
    return first + int(mean[: ends[0] if len(ends) else None].argmax())


def _delays(curves: Floats, width: float, stop: int) -> Floats:
    """Estimate the shifts, in samples, that undo the blur which unequal onsets put in the mean.

    A person's curve is about ``gain * mean - delay * mean'``, so a regression gives their delay.
    Noise gives delays too, and undoing those would sharpen the mean. Undoing the share
    ``1 - sqrt(noise / total)`` of each, for their variances, leaves no blur to second order.
    """
    mean = smoothed(curves.mean(axis=0), max(width, 0.7))
    basis, deviations = np.c_[mean, -np.gradient(mean)], curves - curves.mean(axis=0)
    foot = np.flatnonzero(mean[:stop] < 0.1 * mean[stop - 1]).max(initial=0)
    start = max(0, foot - (stop - foot) // 4 - 1)
    to_delay = np.linalg.pinv(basis[start:stop])[1]
    delays = deviations[:, start:stop] @ to_delay
    # What the same regression finds at any other time is noise.
    residuals = deviations - deviations @ np.linalg.pinv(basis).T @ basis.T
    noise = np.median(correlate1d(residuals, to_delay).var(axis=0))
    noise *= 1 + np.sqrt(2 / (len(curves) - 1))  # plus one standard error of a variance
    return delays * (1 - np.sqrt(noise / delays.var()) if delays.var() > noise else 0)


def _fit_rises(curves: Floats, weights: Floats) -> Floats:
    """Find the onset of the rise that best fits the mean under each row of `weights`."""
    candidates = [_plausible_rises(curves, weights[:_N_SCOUTS], shape) for shape in _SHAPES]
    onsets, tops, fits = (np.hstack(parts) for parts in zip(*candidates, strict=True))
    best = np.concatenate([(block @ fits).argmax(axis=1) for block in row_blocks(weights)])
    is_jump = (tops - onsets < 2) & (onsets > 0)  # which came at any time between two samples
    return np.where(is_jump, (onsets + np.maximum(tops, onsets)) / 2, onsets)[best]


def _plausible_rises(curves: Floats, weights: Floats, shape: Shape) -> tuple[Floats, ...]:
    """Close in on the onsets and tops that some mean prefers. List them, and their `_fits`."""
    last = curves.shape[1] - 1
    grids = [np.linspace(-1, last - 0.5, _N_ONSETS), np.linspace(0, 1.5 * last + 1, _N_TOPS)]
    for _ in range(_N_GRIDS):
        onsets, tops = (grid.ravel() for grid in np.meshgrid(*grids))
        fits = _fits(curves, shape, onsets, tops)
        best = (weights @ fits).argmax(axis=1)
        grids = [_narrowed(grids[0], onsets[best]), _narrowed(grids[1], tops[best])]
    return onsets, tops, fits


def _narrowed(grid: Floats, chosen: Floats) -> Floats:
    low, high = np.sort(chosen)[[1, -2]]
    margin = grid[1] - grid[0] + 0.2 * (high - low)
    return np.linspace(max(low - margin, grid[0]), min(high + margin, grid[-1]), len(grid))


def _fits(curves: Floats, shape: Shape, onsets: Floats, tops: Floats) -> Floats:
    """Project the curves on each rise: shape (n_subjects, n_rises).

    With a free, positive height, the largest projection is the least-squares fit.
    """
    samples = np.arange(max(0, int(onsets.min())), curves.shape[1])  # every rise is 0 before these
    starts = np.arange(0, len(samples), -(-len(samples) // _MAX_BINS))
    counts = np.diff(starts, append=len(samples))
    centres = np.add.reduceat(samples, starts) / counts
    progress = (centres - onsets[:, None]) / np.maximum(tops - onsets, 0.5)[:, None]
    rises = shape(np.clip(progress, 0, 1))
    sums = np.add.reduceat(curves[:, samples], starts, axis=1)
    return sums @ rises.T / np.sqrt(np.square(rises) @ counts + 1e-30)
