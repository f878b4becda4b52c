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
    baseline: tuple[float | None, float | None] | None = None,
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

    The people of `decode_across_subjects` share training sets, so the variance of their mean is
    taken to be at least twice that of independent people. If they were tested with
    ``n_permutations``, that test decides whether there is an effect.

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
    baseline : (float or None, float or None) or None, default=None
        Measure from each person's mean over these times, in place of `chance`. It suits curves that
        start away from chance. None in the pair means that end of the data.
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
    kept = _window(points, tmin, tmax, "tmin to tmax", _FEWEST_TIMES)
    curves = [
        _with_level(maps, points, chance, baseline)[..., kept] for maps in conditions.values()
    ]
    samples, points = _split(curves, in_order_of(data, between, "between")), points[kept]
    tail = int(subjects.chance is not None) if tail is None else tail
    known = None  # the significant times, if held-out people bring their joint test
    is_against_own_chance = len(samples) == 1 and chance is None and baseline is None
    if is_against_own_chance and getattr(data, "p_values", None) is not None:
        known = 1.0 * (data.p_values.ravel()[kept] <= alpha)

    rng, draws, signs, weights = np.random.default_rng(random_state), [], [], None
    for name, (values, level) in samples.items():
        if weights is None or paired_with is None:  # the same people count alike in both conditions
            weights = draw_weights(len(values), n_resamples, rng)
        try:
            effects = excess(values, level)
            if subjects.share_training:
                effects = _as_if_independent(effects)
            found = find_effects(effects, tail, alpha, rng) if known is None else known
            if not found.any():
                raise NoLatencyError(f"the held-out people's own test finds nothing at {alpha:g}")
            drawn, sign = (draw_onsets if kind == "onset" else draw_peaks)(effects, found, weights)
        except NoLatencyError as reason:
            where = f" in {name!r}" if len(samples) > 1 else ""
            warnings.warn(f"There is no {kind}{where}: {reason}.", stacklevel=2)
            drawn, sign = np.full(len(weights), np.nan), 0
        draws.append(drawn)
        signs.append(sign)
    _warn_if_doubtful(kind, np.array(draws), signs, confidence)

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
            "baseline": baseline,
            "confidence": confidence,
            "alpha": alpha,
            "n_resamples": n_resamples,
            "time_unit": subjects.time_unit if times is None else "s",
            "random_state": random_state,
        },
    )


def _as_if_independent(effects: Floats) -> Floats:
    """Spread held-out people as widely as independent ones with so uncertain a mean would be.

    Each pair counts twice, as each of the two is tested with the other in training. Without an
    effect, that doubles the variance of the mean, and shrinks the spread by (n - 2) / (n - 1).
    """
    n, mean = len(effects), effects.mean(axis=0)
    return mean + (effects - mean) * np.sqrt(2 * (n - 1) / max(n - 2, 1))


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


def _window(points: Floats, low: float | None, high: float | None, name: str, fewest: int) -> slice:
    start = 0 if low is None else np.searchsorted(points, check_number(name, low) - 1e-9)
    stop = None if high is None else np.searchsorted(points, check_number(name, high) + 1e-9)
    if (n_kept := len(points[start:stop])) < fewest:
        raise ValueError(
            f"{name} must hold at least {fewest} times, but {low} to {high} holds {n_kept}. The "
            f"data run from {points[0]:g} to {points[-1]:g}."
        )
    return slice(start, stop)


def _with_level(maps: Maps, points: Floats, chance: float | None, baseline: Any) -> Floats:
    """Stack the curves and their value without an effect, as shape (2, n_subjects, n_times)."""
    curves = np.stack(values_and_chance([maps], chance, is_needed=baseline is None))
    curves = curves.reshape(2, len(maps.values), -1)
    if baseline is not None:
        if np.shape(baseline) != (2,):
            raise ValueError(f"baseline must be a start and an end; got {baseline!r}.")
        quiet = _window(points, baseline[0], baseline[1], "baseline", 2)
        curves[1] += (curves[0] - curves[1])[:, quiet].mean(axis=1, keepdims=True)
    return curves


def _split(conditions: list[Floats], between: ArrayLike | None) -> dict[Any, Floats]:
    """Name the outputs of `_with_level` by condition, or split the only one by group."""
    first = conditions[0]
    if between is None and len(conditions) <= 2:
        names = ["all"] if len(conditions) == 1 else ["first", "second"]
        return dict(zip(names, conditions, strict=True))
    if between is not None and len(conditions) == 1:
        groups, sizes = check_groups(between, first.shape[1])
        if len(sizes) == 2:
            return {name: first[:, groups == index] for index, name in enumerate(sizes)}
    raise ValueError("latency compares two groups or two conditions. Compare two at a time.")


def _warn_if_doubtful(kind: str, draws: Floats, signs: list[int], confidence: float) -> None:
    if kind == "onset" and (np.mean(draws < -0.5, axis=1) > (1 - confidence) / 2).any():
        warnings.warn(
            "The effect may have begun before the first time. For the rise above the level at "
            "which the curves start, set baseline.",
            stacklevel=3,
        )
    if sum(signs) == 0 and any(signs):
        warnings.warn(
            f"One {kind} is of an effect above chance, and the other of one below. To compare like "
            "with like, set tail, or tmin and tmax.",
            stacklevel=3,
        )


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
