"""Simulated people for every design of `cluster_test`, with noise of unequal spread."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy.ndimage import gaussian_filter1d

N_TIMES = 50
EFFECT_TIMES = slice(20, 28)

Draw = Callable[[np.random.Generator, tuple[int, ...]], np.ndarray]
Simulated = tuple[np.ndarray, dict[str, Any]]  # the data, and the arguments that name the design


def _smooth(rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    return 2.66 * gaussian_filter1d(rng.standard_normal(shape), 2, mode="wrap")


# Each has a mean of 0 and an SD of 1.
NOISES: dict[str, Draw] = {
    "white": lambda rng, shape: rng.standard_normal(shape),
    "smooth": _smooth,
    "heavy tails": lambda rng, shape: rng.standard_t(3, shape) / np.sqrt(3),
    "skewed": lambda rng, shape: rng.exponential(size=shape) - 1,
    "skewed, smooth": lambda rng, shape: (
        _smooth(rng, shape) ** 2 / 2 + _smooth(rng, shape) ** 2 / 2 - 1
    ),
}


def groups(
    sizes: tuple[int, ...], ratio: float, noise: Callable[..., np.ndarray], effect: float
) -> Simulated:
    """Make groups whose first is `ratio` times as noisy, and is `effect` standard errors higher."""
    labels = np.repeat(range(len(sizes)), sizes)
    curves = noise((len(labels), N_TIMES))
    curves[labels == 0] *= ratio
    curves[labels == 0, EFFECT_TIMES] += effect * np.sqrt(ratio**2 / sizes[0] + 1 / sum(sizes[1:]))
    return curves, {"between": labels}


def covariate(
    x: np.ndarray, spreads: np.ndarray, noise: Callable[..., np.ndarray], effect: float
) -> Simulated:
    """Make people with these `spreads`, and a slope on `x` of `effect` standard errors."""
    curves, centred = spreads[:, None] * noise((len(x), N_TIMES)), x - x.mean()
    error = np.linalg.norm(centred * spreads) / (centred @ centred)
    curves[:, EFFECT_TIMES] += effect * error * centred[:, None]
    return curves, {"covariate": x}


def conditions(
    n_subjects: int, mixing: np.ndarray, noise: Callable[..., np.ndarray], effect: float
) -> Simulated:
    """Mix sources of noise into conditions, whose first is `effect` standard errors higher."""
    curves = np.tensordot(mixing, noise((mixing.shape[1], n_subjects, N_TIMES)), 1)
    error = np.linalg.norm(mixing[0] - mixing[1:].mean(axis=0)) / np.sqrt(n_subjects)
    curves[0, :, EFFECT_TIMES] += effect * error
    return curves[0], {"paired_with": list(curves[1:])}


def one_group(n_subjects: int, noise: Callable[..., np.ndarray], effect: float) -> Simulated:
    """Make one group that is `effect` standard errors above chance."""
    curves = noise((n_subjects, N_TIMES))
    curves[:, EFFECT_TIMES] += effect / np.sqrt(n_subjects)
    return curves, {"chance": 0}


def _covariates() -> dict[str, Callable[..., Simulated]]:
    cases = {}
    for n in (12, 30):
        even = (np.arange(n) + 0.5) / n
        tailed = -np.log(even)
        for name, x, spreads in [
            ("even, equal spreads", even, np.ones(n)),
            ("even, SD rises 4x", even, 1 + 3 * even),
            ("even, 4x the SD at both ends", even, 1 + 6 * np.abs(even - 0.5)),
            ("long tail, SD rises with it", tailed, 0.2 + tailed),
        ]:
            cases[f"{n} people, {name}"] = partial(covariate, x, spreads)
    return cases


_GROUPS = {
    "groups": [
        ((10, 10), 1), ((6, 18), 1), ((10, 10), 1.5), ((10, 10), 3), ((10, 20), 2), ((6, 18), 3),
        ((18, 6), 3), ((4, 20), 4), ((20, 40), 3),
    ],
    "more-groups": [
        ((10, 10, 10), 1), ((6, 12, 18), 1), ((10, 10, 10), 3), ((6, 12, 18), 3), ((18, 12, 6), 3),
        ((5, 8, 8, 12, 20), 3),
    ],
}  # fmt: skip
_MIXINGS = {
    "3 conditions, spherical": np.eye(3),
    "3 conditions, one with 4x the SD": np.diag([4.0, 1, 1]),
    "5 conditions, a random walk": np.tril(np.ones((5, 5))),
}
# For each part of the benchmark, its designs by name.
GROUP_DESIGNS: dict[str, dict[str, Callable[..., Simulated]]] = {
    **{
        part: {
            f"{' v '.join(map(str, sizes))}, {ratio}x the SD": partial(groups, sizes, ratio)
            for sizes, ratio in cases
        }
        for part, cases in _GROUPS.items()
    },
    "covariates": _covariates(),
    "conditions": {
        f"{n} people, {name}": partial(conditions, n, mixing)
        for n in (8, 20)
        for name, mixing in _MIXINGS.items()
    },
    "one-group": {f"{n} people": partial(one_group, n) for n in (8, 20)},
}
