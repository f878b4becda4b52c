"""Features of modulation transfer functions, for all units at once.

Every function takes ``curves`` of shape (n_units, n_rates), with NaN at the points that are not
significant, and ``rates`` in Hz. It returns one value per unit, NaN where that is undefined.
``varies`` marks the curves that change enough over the rates to count as tuned.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.integrate import trapezoid

from skneuro._types import Floats, Indices, Mask

TYPES = ("low-pass", "band-pass", "high-pass", "flat")
_MIN_RANGE = 0.1
_FALL = 0.8

# Each maps a curve's lowest and highest value to the level whose crossing is the cutoff.
_THRESHOLDS: dict[str, Callable[[Floats, Floats], Floats]] = {
    "peak_80": lambda low, high: 0.8 * high,
    "peak_50": lambda low, high: 0.5 * high,
    "peak_3db": lambda low, high: 10 ** (-3 / 20) * high,
    "range_10": lambda low, high: low + 0.1 * (high - low),
    "absolute_0.1": lambda low, high: np.full_like(high, 0.1),
}
CUTOFF_CRITERIA = (*_THRESHOLDS, "last_significant")


def has_range(curves: Floats, noise: Floats) -> Mask:
    """Apply the paper's rule for ``varies``, and require more than the `noise` of two points."""
    # The noise of a difference is sqrt(2) times that of a point.
    least = np.fmax(_MIN_RANGE, np.sqrt(2) * _highest(np.where(np.isnan(curves), np.nan, noise)))
    return (_highest(curves) - _lowest(curves) >= least)[:, 0]


def curve_types(curves: Floats, varies: Mask) -> NDArray[np.str_]:
    """Classify curves by the sides of their peak on which they fall."""
    falls_below, falls_above = _falling_sides(curves, varies)
    return np.select([falls_below & falls_above, falls_above, falls_below],
                     ["band-pass", "low-pass", "high-pass"], "flat")  # fmt: skip


def best_frequencies(curves: Floats, varies: Mask, rates: Floats) -> Floats:
    """Locate the peak of band-pass curves; tied peaks give their geometric mean."""
    peaks = (curves == _highest(curves)) & _is_band_pass(curves, varies)[:, None]
    # A lone peak is that very rate: exp(log(rate)) could fall on the wrong side of a tie.
    lone = peaks.sum(axis=1) == 1
    return np.where(lone, rates[peaks.argmax(axis=1)], _geometric_mean(np.log(rates), peaks))


def upper_cutoffs(curves: Floats, varies: Mask, rates: Floats, criterion: str) -> Floats:
    """Locate where low-pass and band-pass curves fall through the criterion's level."""
    if criterion == "last_significant":
        return np.fmax.reduce(np.where(np.isnan(curves), np.nan, rates), axis=1)
    level = _THRESHOLDS[criterion](_lowest(curves), _highest(curves))
    before, after = curves[:, :-1], curves[:, 1:]
    crossings = (before > level) & (after <= level) & (_steps_past_peak(curves)[:, :-1] >= 0)
    crossings &= _falling_sides(curves, varies)[1][:, None]
    fraction = (before - level) / np.where(crossings, before - after, 1)
    return _geometric_mean(np.log(rates[:-1]) + fraction * np.diff(np.log(rates)), crossings)


def q_factors(curves: Floats, varies: Mask, rates: Floats) -> Floats:
    """Compute centroid / (2 SD) of band-pass curves, read as densities on a linear rate axis."""
    band_pass = _is_band_pass(curves, varies)
    density = np.nan_to_num(curves[band_pass])
    density /= trapezoid(density, rates)[:, None]
    centroid = trapezoid(rates * density, rates)
    variance = trapezoid((rates - centroid[:, None]) ** 2 * density, rates)
    q = np.full(len(curves), np.nan)
    q[band_pass] = centroid / (2 * np.sqrt(variance))
    return q


def _lowest(curves: Floats) -> Floats:
    # fmin and fmax skip NaN, and stay quiet when a whole curve is masked.
    return np.fmin.reduce(curves, axis=1, keepdims=True)


def _highest(curves: Floats) -> Floats:
    return np.fmax.reduce(curves, axis=1, keepdims=True)


def _steps_past_peak(curves: Floats) -> Indices:
    first_peak = (curves == _highest(curves)).argmax(axis=1)
    return np.arange(curves.shape[1]) - first_peak[:, None]


def _falling_sides(curves: Floats, varies: Mask) -> tuple[Mask, Mask]:
    fallen = (curves < _FALL * _highest(curves)) & varies[:, None]
    side = _steps_past_peak(curves)
    return np.any(fallen & (side < 0), axis=1), np.any(fallen & (side > 0), axis=1)


def _is_band_pass(curves: Floats, varies: Mask) -> Mask:
    return np.logical_and(*_falling_sides(curves, varies))


def _geometric_mean(log_rates: Floats, chosen: Mask) -> Floats:
    counts = chosen.sum(axis=1)
    return np.exp(np.where(chosen, log_rates, 0).sum(axis=1) / np.where(counts, counts, np.nan))
