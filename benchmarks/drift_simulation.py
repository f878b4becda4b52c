"""Simulated recordings with slow drift: the designs and drifts of the false-positive benchmark."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.signal import lfilter

N_CHANNELS, N_TIMES = 8, 6


@dataclass(frozen=True)
class Design:
    """How labels are laid out. `draw` makes one subject's, or the group's if `is_shared`."""

    draw: Callable[[Generator], np.ndarray]
    n_runs: int = 1
    is_shared: bool = False
    effect_gain: float = 1.0  # R^2 only passes 0 for a far larger effect than AUC needs
    options: dict[str, Any] = field(default_factory=dict)


def random_order(n_trials: int, rng: Generator, n_classes: int = 2) -> np.ndarray:
    """Shuffle equal classes."""
    return rng.permutation(n_trials) % n_classes


def oddball(rng: Generator) -> np.ndarray:
    """Place 12 deviants among 100 trials, each after at least two standards."""
    y = np.zeros(100, dtype=int)
    y[np.sort(rng.choice(76, 12, replace=False)) + 2 * np.arange(1, 13)] = 1
    return y


def rising_share(n_trials: int, rng: Generator) -> np.ndarray:
    """Let one class's share rise from 20% to 80%."""
    return (rng.random(n_trials) < np.linspace(0.2, 0.8, n_trials)).astype(int)


def sticky(rng: Generator) -> np.ndarray:
    """Repeat the last label with a probability of 0.65, as people's choices may."""
    return np.cumsum(rng.random(160) < 0.35) % 2


def blocks(n_blocks: int, rng: Generator, n_classes: int = 2) -> np.ndarray:
    """Go through the classes in equal blocks, in the same order for everyone."""
    return np.arange(240) * n_blocks // 240 % n_classes


def unequal_blocks(rng: Generator) -> np.ndarray:
    """Alternate ten blocks: one class's have 20 to 40 trials, and the other's 8 to 20."""
    lengths = rng.integers(np.tile([20, 8], 5), np.tile([41, 21], 5))
    return np.repeat(np.arange(10) % 2, lengths)


def slow_target(rng: Generator) -> np.ndarray:
    """Draw a continuous target that wanders, as reaction times do."""
    return autoregressive(rng.standard_normal((160, 1)), 0.8)[:, 0]


def autoregressive(steps: np.ndarray, coefficient: float) -> np.ndarray:
    """Filter white noise along axis 0 into a stationary AR(1) process of the same variance."""
    scaled = np.concatenate([steps[:1], np.sqrt(1 - coefficient**2) * steps[1:]])
    return lfilter([1], [1, -coefficient], scaled, axis=0)


DESIGNS = {
    "random": Design(partial(random_order, 80)),
    "random, one sequence for all": Design(partial(random_order, 80), is_shared=True),
    "oddball": Design(oddball),
    "alternating": Design(lambda rng: np.arange(80) % 2),
    "sticky": Design(sticky),
    "rising share": Design(partial(rising_share, 80)),
    **{f"{n} blocks": Design(partial(blocks, n)) for n in (2, 3, 4, 6, 8, 12, 24)},
    "unequal blocks": Design(unequal_blocks),
    "12 blocks of 3 classes": Design(partial(blocks, 12, n_classes=3)),
    "4 runs, random": Design(partial(random_order, 120), n_runs=4),
    "4 runs of 2 blocks": Design(partial(blocks, 8), n_runs=4),
    "4 runs of 4 blocks": Design(partial(blocks, 16), n_runs=4),
    "regression on a slow target": Design(
        slow_target, effect_gain=4, options={"estimator": "ridge"}
    ),
}


def _along(course: Callable[[np.ndarray], np.ndarray], n: int, rng: Generator) -> np.ndarray:
    """Drift in a random direction, with a course over a time that runs from 0 to 1."""
    return np.outer(course(np.linspace(0, 1, n)), rng.standard_normal(N_CHANNELS))


# Each gives shape (n_trials, n_channels), on top of noise with an SD of 1.
DRIFTS: dict[str, Callable[[int, Generator], np.ndarray]] = {
    "none": lambda n, rng: np.zeros((n, N_CHANNELS)),
    "linear": partial(_along, lambda time: 2 * time - 1),
    "exponential": partial(_along, lambda time: 2 * np.exp(-4 * time)),
    "random walk": lambda n, rng: np.cumsum(rng.standard_normal((n, N_CHANNELS)), 0) * 2 / n**0.5,
    "AR(1)": lambda n, rng: autoregressive(rng.standard_normal((n, N_CHANNELS)), 0.95),
}


def simulate_group(
    design: Design, drift: str, n_subjects: int, rng: Generator, effect: float = 0.0
) -> list[dict[str, Any]]:
    """Make each subject's arguments for `decode`.

    The drift is the same at all times of a trial. With several runs, a second drift starts afresh
    in each; a trend then has the same direction every time. `effect` is the distance that a step
    of 1 in the label makes, in SDs of the noise, in the second half of each trial.
    """
    shared, subjects = design.draw(rng), []
    for _ in range(n_subjects):
        y = shared if design.is_shared else design.draw(rng)
        slow, groups = DRIFTS[drift](len(y), rng), None
        if design.n_runs > 1:
            groups = np.repeat(np.arange(design.n_runs), len(y) // design.n_runs)
            own = [DRIFTS[drift](len(y) // design.n_runs, rng) for _ in range(design.n_runs)]
            is_trend = drift in ("linear", "exponential")
            slow += np.concatenate([own[0]] * design.n_runs if is_trend else own)
        X = rng.standard_normal((len(y), N_CHANNELS, N_TIMES)) + slow[..., None]
        direction = rng.standard_normal(N_CHANNELS)
        signal = effect * design.effect_gain * np.outer(y, direction / np.linalg.norm(direction))
        X[..., N_TIMES // 2 :] += signal[..., None]
        subjects.append({"X": X, "y": y, "groups": groups, **design.options})
    return subjects
