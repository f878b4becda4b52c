"""The time at which the group's mean leaves chance, from a fit to its first rise.

The first significant time comes late, and the later the more noise there is. A fit uses the whole
rise to extrapolate back to its foot. This module finds that rise, and lines people's curves up.
"""

import numpy as np
from scipy.ndimage import correlate1d

from skneuro._types import Floats
from skneuro.stats._comparisons import standard_error
from skneuro.stats._latency._curves import NoLatencyError, best_width, smoothed
from skneuro.stats._latency._rises import fit_rises

_CLEAR_FALL, _CLEAR_HEIGHT = 4, 7  # in standard errors
# The rise and the delays are found once, and not again in each plausible mean. Wider draws make up
# for that; the factor is what it takes to cover S-shaped rises in benchmarks/latency.py.
_WIDER = 1.15


def draw_onsets(curves: Floats, signs: Floats, weights: Floats) -> tuple[Floats, int]:
    """Find the onset, in samples, of the mean under each row of `weights`; and the effect's sign.

    `signs` marks the significant times, as `find_effects` does.
    """
    first = np.flatnonzero(signs)[0]
    sign = int(signs[first])
    curves, width = sign * curves, best_width(curves)
    stop = 1 + _end_of_rise(curves, width, first, np.flatnonzero(signs == sign)[-1])
    delays, blur = _delays(curves, np.zeros(len(curves)), width, stop)
    if delays.any():  # again, against the sharper mean
        delays, blur = _delays(curves, delays, width, stop)
    aligned, weights = _shifted(curves, delays), weights[0] + _WIDER * (weights - weights[0])
    onsets = fit_rises(aligned[:, :stop], _residuals(aligned, width), blur, weights)
    if first == 0 and np.median(onsets) < -0.5:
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
        # Stop a little short, since the next rise may already have begun.
        return first + int(ends[0] - (ends[0] - most[ends[0]]) // 4)
    return first + int(mean[: ends[0] if len(ends) else None].argmax())


def _delays(curves: Floats, guesses: Floats, width: float, stop: int) -> tuple[Floats, float]:
    """Improve `guesses` of each person's delay, and find the blur that is left; in samples.

    A person's curve is about ``gain * mean - delay * mean'``, so a regression gives their delay.
    Noise gives delays too, and undoing those would steepen the mean. Undoing the share
    ``1 - sqrt(noise / total)`` of each, for their variances, keeps its slope to second order.
    """
    aligned = _shifted(curves, guesses)
    basis = _basis(aligned, width)
    foot = np.flatnonzero(basis[:stop, 0] < 0.1 * basis[stop - 1, 0]).max(initial=0)
    start = max(0, foot - (stop - foot) // 4 - 1)
    to_delay = np.linalg.pinv(basis[start:stop])[1]
    delays = guesses + (aligned - aligned.mean(axis=0))[:, start:stop] @ to_delay
    # What the same regression finds at any other time is noise.
    noise = np.median(correlate1d(_residuals(aligned, width), to_delay).var(axis=0))
    total = delays.var()
    if total <= noise * (1 + np.sqrt(2 / (len(curves) - 1))) + 1e-6:  # within a standard error
        return np.zeros(len(curves)), 0.0
    share = 1 - np.sqrt(noise / total)
    missed = (1 - share) ** 2 * (total - noise) + share**2 * noise
    # Where the delays are mostly noise, what they miss barely shows at the foot.
    return share * delays, np.sqrt(share * missed)


def _basis(curves: Floats, width: float) -> Floats:
    """Describe how a higher gain and a delay change the mean: shape (n_times, 2)."""
    mean = smoothed(curves.mean(axis=0), max(width, 0.7))
    return np.c_[mean, -np.gradient(mean)]


def _residuals(curves: Floats, width: float) -> Floats:
    """Subtract the mean, and each person's own gain and delay, which leaves their noise."""
    deviations, basis = curves - curves.mean(axis=0), _basis(curves, width)
    return deviations - deviations @ np.linalg.pinv(basis).T @ basis.T


def _shifted(curves: Floats, delays: Floats) -> Floats:
    samples, pairs = np.arange(curves.shape[1]), zip(curves, delays, strict=True)
    return np.array([np.interp(samples + delay, samples, curve) for curve, delay in pairs])
