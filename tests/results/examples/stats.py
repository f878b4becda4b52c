"""One small result of each further kind in skneuro.stats."""

import numpy as np

from skneuro import stats


def make(people):
    times = np.arange(20) / 50
    curves = np.random.default_rng(0).normal(0, 0.1, (14, 20))
    curves[:7] += np.interp(times, [0.1, 0.2], [0, 1])
    curves[7:] += np.interp(times, [0.16, 0.26], [0, 1])
    groups = np.repeat(["early", "late"], 7)
    return [
        stats.latency(curves, chance=0, times=times, between=groups, random_state=0),
        stats.prevalence([0.01, 0.02, 0.3, 0.04]),
    ]
