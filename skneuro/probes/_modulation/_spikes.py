"""Modulation curves and their significance, from spike times."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import stats

from skneuro._types import Floats
from skneuro.metrics import phase_basis, synchrony_from_sums


def spike_curves(
    rates: Floats,
    spikes: Sequence[Any],
    baseline: Sequence[Any],
    window: tuple[float, float],
    alpha: float,
) -> dict[str, Any]:
    """Return the arguments of `ModulationTuning`; see its `from_spikes`."""
    start, stop = window
    spans = np.floor((stop - start) * rates + 1e-9) / rates  # whole cycles
    if not spans.min() > 0:
        raise ValueError(f"window={window} s is shorter than one cycle at {rates[0]:g} Hz.")
    if len(baseline) != len(spikes):
        raise ValueError(f"spikes has {len(spikes)} neurons, but baseline has {len(baseline)}.")
    sums, seconds = np.zeros((len(spikes), len(rates), 3)), np.zeros((len(spikes), len(rates)))
    rest, rest_seconds = np.zeros((2, len(spikes), 1))
    for i, (neuron, unmodulated) in enumerate(zip(spikes, baseline, strict=True)):
        if len(neuron) != len(rates):
            raise ValueError(f"spikes[{i}] has {len(neuron)} entries, for {len(rates)} rates.")
        for j, trials in enumerate(neuron):
            times, n_trials = _pooled(trials, start, start + spans[j], f"spikes[{i}][{j}]")
            sums[i, j], seconds[i, j] = (
                phase_basis(rates[j], times).sum(axis=1),
                n_trials * spans[j],
            )
        times, n_trials = _pooled(unmodulated, start, stop, f"baseline[{i}]")
        rest[i], rest_seconds[i] = len(times), n_trials * (stop - start)
    counts, synchrony = sums[..., 0], synchrony_from_sums(sums)
    activity, level = counts / seconds, alpha / 2  # shared by the temporal and the rate code

    # Rayleigh's test, in the approximation of Zar that holds for few spikes.
    locked = np.exp(np.sqrt(1 + 4 * counts + 4 * counts**2 * (1 - synchrony**2)) - 1 - 2 * counts)
    # Given the total, a Poisson count's share is binomial.
    raised = stats.binom.sf(counts - 1, counts + rest, seconds / (seconds + rest_seconds))
    mean_rate = counts.sum(axis=1, keepdims=True) / seconds.sum(axis=1, keepdims=True)
    # A vector strength from n spikes has a variance of at most about 1 / (2 n).
    mean_synchrony = (counts * synchrony).sum(axis=1, keepdims=True) / np.maximum(
        counts.sum(axis=1, keepdims=True), 1
    )
    spreads = [
        (2 * counts * (synchrony - mean_synchrony) ** 2).sum(axis=1),
        2 * stats.entropy(counts + 1e-300, seconds, axis=1) * counts.sum(axis=1),  # the G-test
    ]
    return {
        "synchrony": synchrony,
        "activity": activity,
        "baseline": (rest / rest_seconds)[:, 0],
        "activity_scale": np.where(mean_rate > 0, mean_rate, 1)[:, 0],
        "significant": np.array([locked, raised]) <= level / len(rates),
        "varies": stats.chi2.sf(spreads, len(rates) - 1) <= level,
    }


def _pooled(trials: Any, start: float, stop: float, name: str) -> tuple[Floats, int]:
    """Return the spikes inside a window, and the number of trials."""
    is_one_trial = len(trials) == 0 or np.ndim(trials[0]) == 0
    times = np.concatenate(
        [np.asarray(t, dtype=float) for t in ([trials] if is_one_trial else trials)]
    )
    if not np.isfinite(times).all():
        raise ValueError(f"{name} has NaN or infinite spike times.")
    inside = times[(times >= start) & (times < stop)]
    if len(times) >= 20 and len(inside) < len(times) / 20:
        raise ValueError(
            f"{name} has almost no spike from {start:g} to {stop:g} s; they reach {times.max():g}. "
            "Give times in seconds from each stimulus's onset."
        )
    return inside, 1 if is_one_trial else len(trials)
