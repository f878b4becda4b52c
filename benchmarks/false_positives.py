"""Count false positives under slow drift, and the power for a planted effect.

    python -m benchmarks.false_positives [--runs 400] [--designs PATTERN] [--parts null groups ...]

Every design is crossed with every drift. A run decodes a group of 12 simulated subjects with the
defaults, tests the group's curves and matrices with one tail and with two, and tests the first
subject alone. The "muse" part puts made-up labels on real epochs, and needs SKNEURO_DATA. The
"groups" part compares two groups of unequal size and spread.
Only public calls are used, so the same script measures any version of the package.
"""

import argparse
import os
import re
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import mne
import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.ndimage import gaussian_filter1d

from benchmarks.drift_simulation import DESIGNS, DRIFTS, simulate_group
from skneuro.decoding import decode
from skneuro.stats import cluster_test

N_SUBJECTS, EFFECT = 12, 0.5
N_PERMUTATIONS, N_FLIPS = 19, 200  # with these, 0.05 is a p-value that can occur
SINGLE = "single subject"
# Stretches of one recording only count as independent subjects if each draws its own labels.
OWN_LABELS = ("random", "oddball", "sticky", "rising share", "unequal blocks", "4 runs, random")
# The sizes of two groups, and how many times noisier the first is.
GROUPS = ((10, 10, 1), (6, 18, 1), (10, 10, 3), (10, 20, 2), (6, 18, 3), (18, 6, 3), (4, 20, 4))
NOISES: dict[str, Callable[[np.random.Generator, tuple[int, int]], np.ndarray]] = {
    "white": lambda rng, shape: rng.standard_normal(shape),
    "smooth": lambda rng, shape: gaussian_filter1d(rng.standard_normal(shape), 2),
    "heavy tails": lambda rng, shape: rng.standard_t(3, shape),
    "skewed": lambda rng, shape: rng.exponential(size=shape) - 1,
}


def run_tests(subjects: list[dict[str, Any]], seed: int) -> dict[str, float]:
    """Mark each test with 1 if it finds something, 0 if not, and NaN if it is refused."""
    found: dict[str, float] = {}
    try:
        single = decode(**subjects[0], n_permutations=N_PERMUTATIONS, random_state=seed, n_jobs=1)
        found[SINGLE] = single.significant.any()
    except ValueError:
        found[SINGLE] = np.nan
    try:
        matrices = [decode(**subject, generalize=True, n_jobs=1) for subject in subjects]
    except ValueError:
        matrices = []
    curves = [result.diagonal() for result in matrices]
    for name, results in [("curve", curves), ("matrix", matrices)]:
        for tails, tail in [("1 tail", 1), ("2 tails", 0)]:
            found[f"{name}, {tails}"] = np.nan
            # Without an effect R^2 lies below 0, so only its upper tail is a test.
            if results and (tail or results[0].scoring != "r2"):
                options = {"n_permutations": N_FLIPS, "random_state": seed, "n_jobs": 1}
                test = cluster_test(results, tail=tail, **options)
                found[f"{name}, {tails}"] = test.significant.any()
    return found


def simulated_run(design: str, drift: str, effect: float, seed: int) -> dict[str, float]:
    """Test one simulated group."""
    rng = np.random.default_rng(seed)
    return run_tests(simulate_group(DESIGNS[design], drift, N_SUBJECTS, rng, effect), seed)


def muse_run(design: str, trials: np.ndarray, seed: int) -> dict[str, float]:
    """Test real trials under made-up labels. Each "subject" is a stretch of the recording."""
    rng, subjects = np.random.default_rng(seed), []
    for subject in simulate_group(DESIGNS[design], "none", N_SUBJECTS, rng):
        start = rng.integers(len(trials) - len(subject["y"]))
        subjects.append(subject | {"X": trials[start : start + len(subject["y"])]})
    return run_tests(subjects, seed)


def groups_run(n_first: int, n_second: int, ratio: int, noise: str, seed: int) -> dict[str, float]:
    """Test two groups of curves with equal means."""
    rng, groups = np.random.default_rng(seed), np.repeat([0, 1], [n_first, n_second])
    curves = NOISES[noise](rng, (len(groups), 50))
    curves[groups == 0] *= ratio
    options = {"between": groups, "n_permutations": N_FLIPS, "random_state": seed, "n_jobs": 1}
    return {
        method: cluster_test(curves, method=method, **options).significant.any()
        for method in ("cluster", "tfce", "max")
    }


def rates(run: Callable[[int], dict[str, float]], seeds: Iterable[int]) -> pd.Series:
    """Find each test's share of findings in percent, among the runs that it did not refuse."""
    found = pd.DataFrame(Parallel(n_jobs=-1)(map(delayed(run), seeds)), dtype=float)
    shares = (100 * found.mean()).where(found.notna().mean() > 0.5)
    return pd.concat([shares, pd.Series({"groups refused": 100 * found.iloc[:, 1].isna().mean()})])


def print_table(
    title: str, cells: dict[tuple[str, str], Callable[[int], Any]], seeds: range
) -> None:
    """Print a row for each cell as it finishes."""
    print(f"\n## {title}, in percent of {len(seeds)} runs\n")
    for index, (names, run) in enumerate(cells.items()):
        row = rates(run, seeds)
        if index == 0:
            print(f"| Design | Data | {' | '.join(row.index)} |\n{'|---' * (len(row) + 2)}|")
        shown = ["-" if np.isnan(value) else f"{value:.1f}" for value in row]
        print(f"| {' | '.join([*names, *shown])} |", flush=True)


def main() -> None:
    """Print the tables that the arguments ask for. A dash is a test that was refused."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=400, help="per cell; a quarter for the power")
    parser.add_argument("--designs", default="", help="a pattern for the designs' names")
    parser.add_argument("--drifts", default="", help="a pattern for the drifts' names")
    parser.add_argument("--parts", nargs="+", default=["null", "power", "muse", "groups"])
    parser.add_argument("--first-seed", type=int, default=0)
    arguments = parser.parse_args()
    designs = [name for name in DESIGNS if re.search(arguments.designs, name)]
    drifts = [name for name in DRIFTS if re.search(arguments.drifts, name)]
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.runs)

    def simulated(drifts: list[str], effect: float) -> dict[tuple[str, str], Any]:
        return {(a, b): partial(simulated_run, a, b, effect) for a in designs for b in drifts}

    if "null" in arguments.parts:
        print_table("False positives", simulated(drifts, 0.0), seeds)
    if "power" in arguments.parts:
        cells = simulated([name for name in drifts if name in ("none", "random walk")], EFFECT)
        print_table(f"Power for an effect of {EFFECT} SD", cells, seeds[: len(seeds) // 4])
    if "groups" in arguments.parts:
        cells = {
            ("{} v {}, {}x the SD".format(*design), noise): partial(groups_run, *design, noise)
            for design in GROUPS
            for noise in NOISES
        }
        print_table("False positives between groups", cells, seeds)
    if "muse" in arguments.parts and "SKNEURO_DATA" in os.environ:
        file = Path(os.environ["SKNEURO_DATA"], "oddball_muse", "oddball-epo.fif")
        trials = mne.read_epochs(file, verbose="error").get_data("eeg")[..., ::12].copy()
        cells = {
            (name, "Muse"): partial(muse_run, name, trials)
            for name in designs
            if name in OWN_LABELS
        }
        print_table("False positives on real trials", cells, seeds)


if __name__ == "__main__":
    main()
