"""Estimate when a group's effect starts or peaks, and compare that between groups or conditions."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skneuro._types import Floats, RandomState
from skneuro._validation import check_choice, check_count, check_number
from skneuro.stats._axes import name_axes
from skneuro.stats._comparisons import excess, standard_error, values_and_chance
from skneuro.stats._latency._curves import NoLatencyError, draw_weights, find_effects
from skneuro.stats._latency._onset import draw_onsets
from skneuro.stats._latency._peak import draw_peaks
from skneuro.stats._latency._result import LatencyResult
from skneuro.stats._maps import Maps, gather, gather_conditions, in_order_of
from skneuro.stats._people import check_groups

_FEWEST_TIMES = 5


def latency(
    data: Any,
    *,
    kind: str = "onset",
    chance: float | None = None,
    times: ArrayLike | None = None,
    between: ArrayLike | None = None,
    paired_with: Any = None,
    tail: int | None = None,
    tmin: float | None = None,
    tmax: float | None = None,
    confidence: float = 0.95,
    alpha: float = 0.05,
    n_resamples: int = 1000,
    random_state: RandomState = None,
) -> LatencyResult:
    """Estimate when a group's effect starts or peaks, with an interval.

    The onset is the foot of a curve that is fitted to the first significant rise, after people's
    own delays are taken out. The peak is the extreme of the smoothed mean. Both are found again in
    many plausible group means, which gives the interval. Where a cluster test finds no effect,
    there is no latency: the estimate is NaN, and a warning says why.

    People are taken to be independent. Those of `decode_across_subjects` share training sets, so
    their interval may be too narrow. If they were tested with ``n_permutations``, that test decides
    whether there is an effect.

    Parameters
    ----------
    data : list of DecodingResult, list of mne.Evoked, or array of shape (n_subjects, n_times)
        One curve per subject. An Evoked must have one channel. If it is a mapping, a mapping or
        Series in `between` or `paired_with` is matched by its keys.
    kind : {"onset", "peak"}, default="onset"
        The start of the first effect, or the time of the largest.
    chance : float or None, default=None
        The curves' value without an effect. Decoding results carry their own.
    times : array of shape (n_times,) or None, default=None
        In seconds and evenly spaced, for an array. Without it, the result is in samples.
    between : array of shape (n_subjects,) or None, default=None
        Each subject's group, of two. The estimate is then the first group's latency minus the
        second's, in sorted order or in that of a Categorical.
    paired_with : same as `data`, or None, default=None
        The same subjects in another condition, whose latency is subtracted. For the latency of a
        difference between curves, subtract them yourself and pass ``chance=0``.
    tail : {-1, 0, 1} or None, default=None
        Look for effects below, either side of, or above chance. None means 1 for decoding
        results, and else 0.
    tmin, tmax : float or None, default=None
        Use only the times from `tmin` to `tmax`, as to pick out one of several peaks.
    confidence : float, default=0.95
        The interval's coverage.
    alpha : float, default=0.05
        The level of the test for an effect, and so how often noise alone gets a latency.
    n_resamples : int, default=1000
        The number of plausible means, from 100 to 100,000.
    random_state : int, Generator or None, default=None
        Seeds the test and the resamples.

    Returns
    -------
    result : LatencyResult
        Its `estimate` and `interval` are in the unit of the times.

    See Also
    --------
    cluster_test : Whether there is an effect.

    Examples
    --------
    >>> import numpy as np
    >>> times = np.arange(-0.1, 0.6, 0.01)
    >>> noise = np.random.default_rng(0).normal(0, 0.01, (16, len(times)))
    >>> scores = np.interp(times, [0.2, 0.3], [0.5, 0.7]) + noise  # simulated
    >>> result = latency(scores, chance=0.5, times=times, random_state=0)
    >>> print(f"{result.estimate:.2f} s")
    0.20 s
    """
    check_choice("kind", kind, ("onset", "peak"))
    check_number("confidence", confidence, 0, 1)
    check_number("alpha", alpha, 0, 1)
    check_count("n_resamples", n_resamples, 100, maximum=100_000)
    subjects = gather(data, "data")
    conditions = gather_conditions(data, subjects, paired_with)
    points = _check_times(subjects, times)
    kept = _window(points, tmin, tmax)
    samples = _split(conditions, in_order_of(data, between, "between"), chance, kept)
    tail = int(subjects.chance is not None) if tail is None else tail
    known = None  # the significant times, if held-out people bring their joint test
    if len(samples) == 1 and getattr(data, "p_values", None) is not None:
        known = 1.0 * (data.p_values.ravel()[kept] <= alpha)

    rng, draws, signs, weights = np.random.default_rng(random_state), [], [], None
    for name, (values, level) in samples.items():
        if weights is None or paired_with is None:  # the same people count alike in both conditions
            weights = draw_weights(len(values), n_resamples, rng)
        try:
            curves = excess(values, level)
            effects = find_effects(curves, tail, alpha, rng) if known is None else known
            if not effects.any():
                raise NoLatencyError(f"the held-out people's own test finds nothing at {alpha:g}")
            drawn, sign = (draw_onsets if kind == "onset" else draw_peaks)(curves, effects, weights)
        except NoLatencyError as reason:
            where = f" in {name!r}" if len(samples) > 1 else ""
            warnings.warn(f"There is no {kind}{where}: {reason}.", stacklevel=2)
            drawn, sign = np.full(len(weights), np.nan), 0
        draws.append(drawn)
        signs.append(sign)

    points = points[kept]
    step = (points[-1] - points[0]) / (len(points) - 1)
    latencies = points[0] + step * np.array(draws)
    wanted = latencies[0] if len(samples) == 1 else latencies[0] - latencies[1]
    estimate, low, high = _summarise(wanted, confidence, step)
    return LatencyResult(
        estimate=estimate,
        interval=(low, high),
        p_value=None if len(samples) == 1 else _p_value(wanted, step),
        names=list(samples),
        latencies=np.array([_summarise(one, confidence, step) for one in latencies]),
        signs=np.array(signs),
        times=points,
        means=np.array([values.mean(axis=0) for values, _ in samples.values()]),
        standard_errors=np.array([standard_error(values) for values, _ in samples.values()]),
        chance=float(np.mean([level.mean() for _, level in samples.values()])),
        settings={
            "kind": kind,
            "measure": subjects.measure,
            "channel_types": subjects.info and subjects.info.get_channel_types(),
            "n_subjects": [len(values) for values, _ in samples.values()],
            "paired": paired_with is not None,
            "across_subjects": any(maps.share_training for maps in conditions.values()),
            "tail": tail,
            "confidence": confidence,
            "alpha": alpha,
            "n_resamples": n_resamples,
            "time_unit": subjects.time_unit if times is None else "s",
            "random_state": random_state,
        },
    )


def _check_times(subjects: Maps, times: ArrayLike | None) -> Floats:
    shape = subjects.values.shape
    if np.prod(shape[1:-1]) != 1 or list(subjects.axes or ["time"])[-1] != "time":
        raise ValueError(
            f"latency needs one curve per subject, but the data have shape {shape}. Select or "
            "average channels, frequencies or pairs first; of a generalisation, take diagonal()."
        )
    points = name_axes(subjects, times)["time"]
    steps = np.diff(points)
    # Times that were rounded to milliseconds are still even enough.
    if len(steps) and not (steps.min() > 0 and np.ptp(steps) <= 0.6 * steps.mean()):
        raise ValueError("times must rise in even steps.")
    return points


def _window(points: Floats, tmin: float | None, tmax: float | None) -> slice:
    start = 0 if tmin is None else np.searchsorted(points, check_number("tmin", tmin) - 1e-9)
    stop = None if tmax is None else np.searchsorted(points, check_number("tmax", tmax) + 1e-9)
    if (n_kept := len(points[start:stop])) < _FEWEST_TIMES:
        raise ValueError(
            f"latency needs at least {_FEWEST_TIMES} times, but has {n_kept}. The data run from "
            f"{points[0]:g} to {points[-1]:g}, with tmin={tmin} and tmax={tmax}."
        )
    return slice(start, stop)


def _split(
    conditions: dict[Any, Maps], between: ArrayLike | None, chance: float | None, kept: slice
) -> dict[Any, tuple[Floats, Floats]]:
    """List each group's or condition's curves and chance levels, (n_subjects, n_times)."""
    samples = {}
    for name, maps in zip(["first", "second"], conditions.values(), strict=False):
        values, level = values_and_chance([maps], chance, is_needed=True)
        samples[name] = (
            values.reshape(len(values), -1)[:, kept],
            level.reshape(len(values), -1)[:, kept],
        )
    values, level = samples["first"]
    groups, sizes = (None, {"all": 0}) if between is None else check_groups(between, len(values))
    if len(conditions) * len(sizes) > 2:
        raise ValueError(
            "latency compares two groups or two conditions, but got "
            f"{len(sizes)} group(s) in {len(conditions)} condition(s). Compare two at a time."
        )
    if groups is not None:
        return {name: (values[groups == i], level[groups == i]) for i, name in enumerate(sizes)}
    return samples if len(samples) == 2 else {"all": (values, level)}


def _summarise(draws: Floats, confidence: float, step: float) -> tuple[float, float, float]:
    """Find the estimate and its interval, which reaches at least a sample to either side."""
    low, middle, high = np.quantile(draws, [(1 - confidence) / 2, 0.5, (1 + confidence) / 2])
    return float(middle), float(min(low, middle - step)), float(max(high, middle + step))


def _p_value(differences: Floats, step: float) -> float:
    """Find the lowest alpha at which the interval leaves out 0."""
    if np.isnan(differences).any():
        return np.nan
    if abs(np.median(differences)) <= step:
        return 1.0
    n_beyond = min(np.count_nonzero(differences <= 0), np.count_nonzero(differences >= 0))
    return min(1.0, 2 * (n_beyond + 1) / (len(differences) + 1))
