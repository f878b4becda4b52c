"""Measure the bias of `stats.latency`, and how often its 95% interval covers the truth.

    python -m benchmarks.latency [--runs 200] [--parts onset peak differences] [--cases PATTERN]

Each case changes one thing in a simulated group of 16, sampled at 100 Hz from -0.2 to 0.8 s, whose
effect starts near 0.2 s and rises for 0.1 s. It runs at two noise levels, given as the SD of one
person's noise over the effect's height. How often noise alone gets a latency is in
`benchmarks.false_positives`.
"""

import argparse
import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from joblib import Parallel, delayed
from scipy.ndimage import gaussian_filter1d
from scipy.signal import lfilter

from skneuro.stats import latency

# Of the time since the onset, in units of the rise. All but the last peak at 1.
SHAPES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "ramp": lambda u: np.clip(u, 0, 1),
    "step": lambda u: 1.0 * (u > 0),
    "half sine": lambda u: np.sin(np.pi / 2 * np.clip(u, 0, 2)),
    "raised cosine": lambda u: np.sin(np.pi / 2 * np.clip(u, 0, 2)) ** 2,
    "triangle": lambda u: np.clip(1 - np.abs(u - 1), 0, 1),
    "alpha function": lambda u: np.maximum(u, 0) * np.exp(1 - np.maximum(u, 0)),
    "two bumps": lambda u: SHAPES["half sine"](2 * u) + 2 * SHAPES["half sine"](u - 1.5),
    "shoulder": lambda u: np.interp(u, [0, 0.5, 1.5, 2.5], [0, 1, 1, 2.5]),
}
NOISE_LEVELS = (0.2, 0.6)


@dataclass(frozen=True)
class Group:
    """A simulated group. Times are in seconds."""

    shape: str = "ramp"
    rise: float = 0.1
    n_subjects: int = 16
    sfreq: float = 100
    noise: str = "white"
    jitter: float = 0  # the SD of people's onsets
    gain_sd: float = 0.2  # of people's heights
    height: float = 1

    @property
    def times(self) -> np.ndarray:
        """The time of each sample."""
        return np.arange(-0.2, 0.8, 1 / self.sfreq)

    def draw(self, onset: float, noise_sd: float, rng: np.random.Generator) -> np.ndarray:
        """Simulate curves of shape (n_subjects, n_times), with chance at 0."""
        onsets = rng.normal(onset, self.jitter, (self.n_subjects, 1))
        heights = self.height * rng.normal(1, self.gain_sd, (self.n_subjects, 1))
        noise = rng.standard_normal((self.n_subjects, 3 * len(self.times)))
        if self.noise == "smooth":
            noise = gaussian_filter1d(noise, 0.02 * self.sfreq)
        elif self.noise == "slow":  # AR(1), with a time constant of 0.1 s
            noise = lfilter([1], [1, -np.exp(-10 / self.sfreq)], noise)
        noise = np.split(noise, 3, axis=1)[1] / noise.std()
        return heights * SHAPES[self.shape]((self.times - onsets) / self.rise) + noise_sd * noise


CHANGES = {
    "": {},
    "rise of 50 ms": {"rise": 0.05},
    "rise of 200 ms": {"rise": 0.2},
    "8 people": {"n_subjects": 8},
    "40 people": {"n_subjects": 40},
    "50 Hz": {"sfreq": 50},
    "500 Hz": {"sfreq": 500},
    "smooth noise": {"noise": "smooth"},
    "slow noise": {"noise": "slow"},
    "jitter of 25 ms": {"jitter": 0.025},
    "negative": {"height": -1},
}
CASES = {
    f"{shape}, {name}".strip(", "): Group(shape, **change)
    for shape in ("ramp", "half sine", "raised cosine")
    for name, change in CHANGES.items()
} | {shape: Group(shape) for shape in SHAPES}
CASES["ramp, rise of 600 ms"] = Group(rise=0.6)


def run(part: str, group: Group, noise_sd: float, seed: int) -> tuple[float, float, float]:
    """Estimate one group's latency, and return how far it and its interval lie from the truth."""
    rng = np.random.default_rng(seed)
    onset = rng.uniform(0.19, 0.21)  # between samples
    curves, options = group.draw(onset, noise_sd, rng), {"kind": part}
    truth = onset + group.rise if part == "peak" else onset
    if part == "differences":  # from a larger and quieter group, which starts 50 ms later
        others = replace(group, n_subjects=2 * group.n_subjects).draw(onset + 0.05, 0.2, rng)
        options = {"between": np.repeat([0, 1], [len(curves), len(others)])}
        curves, truth = np.r_[curves, others], -0.05
    with warnings.catch_warnings(action="ignore"):
        result = latency(curves, chance=0, times=group.times, random_state=rng, **options)
    return result.estimate - truth, result.interval[0] - truth, result.interval[1] - truth


def summarise(errors: np.ndarray) -> list[str]:
    """List the share with an estimate and, among those, the bias, width and coverage."""
    found = ~np.isnan(errors[:, 0])
    error, low, high = 1000 * errors[found].T
    covered = (low <= 0) & (high >= 0)
    figures = 100 * found.mean(), error.mean(), np.median(high - low), 100 * covered.mean()
    return [f"{figure:.0f}" for figure in figures]


def main() -> None:
    """Print a table for each part."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--parts", nargs="+", default=["onset", "peak", "differences"])
    parser.add_argument("--cases", default="", help="a pattern for the cases' names")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=-1)
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.runs)
    for part in arguments.parts:
        columns = ["Found (%)", "Bias (ms)", "Width (ms)", "Covered (%)"] * len(NOISE_LEVELS)
        print(f"\n## {part}, at noise levels {NOISE_LEVELS}\n")
        print(f"| Case | {' | '.join(columns)} |\n{'|---' * (1 + len(columns))}|")
        for name, group in CASES.items():
            has_one_peak = group.shape not in ("ramp", "step", "two bumps", "shoulder")
            if re.search(arguments.cases, name) and (has_one_peak or part != "peak"):
                cells = [name]
                for noise_sd in NOISE_LEVELS:
                    jobs = (delayed(run)(part, group, noise_sd, seed) for seed in seeds)
                    cells += summarise(np.array(Parallel(arguments.jobs)(jobs)))
                print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
