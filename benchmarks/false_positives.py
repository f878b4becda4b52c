"""Count false positives under slow drift and in every group test, and the power for an effect.

    python -m benchmarks.false_positives [--runs 400] [--designs PATTERN] [--parts null groups ...]

- null, power: decode 12 simulated subjects with the defaults, for every design and drift. Test the
  group's curves and matrices with one tail and with two, and the first subject alone.
- muse: do so with made-up labels on real epochs. It needs SKNEURO_DATA.
- groups, more-groups, covariates, conditions, one-group: test simulated curves with each
  correction: without an effect, and with one of either sign.
- latency: ask for the onset of noise, and for a difference between groups with the same latency.
- prevalence: test each of 12 subjects without an effect, and ask whether anyone has it.

Only public calls are used, so the same script measures any version of the package.
"""

import argparse
import os
import re
import warnings
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import mne
import numpy as np
import pandas as pd
from joblib import Parallel, delayed, parallel_config

from benchmarks.drift_simulation import DESIGNS, DRIFTS, simulate_group
from benchmarks.group_simulation import EFFECT_TIMES, GROUP_DESIGNS, NOISES, Simulated
from benchmarks.latency import Group
from skneuro.decoding import decode
from skneuro.stats import cluster_test, latency, prevalence

N_SUBJECTS, EFFECT = 12, 0.5
N_PERMUTATIONS, N_FLIPS = 19, 200  # with these, 0.05 is a p-value that can occur
SINGLE = "single subject"
# Stretches of one recording only count as independent subjects if each draws its own labels.
OWN_LABELS = ("random", "oddball", "sticky", "rising share", "unequal blocks", "4 runs, random")
GROUP_EFFECT = 2.5  # standard errors, at 8 of the 50 times
METHODS = ("cluster", "tfce", "max")
PARTS = ("null", "power", "muse", *GROUP_DESIGNS, "latency", "prevalence")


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


def design_run(make: Callable[..., Simulated], noise: str, seed: int) -> dict[str, float]:
    """Test one design without an effect by each method, and with one by the default."""
    rng, found = np.random.default_rng(seed), {}
    common = {"n_permutations": N_FLIPS, "random_state": seed, "n_jobs": 1}
    curves, design = make(partial(NOISES[noise], rng), 0)
    for method in METHODS:
        found[method] = cluster_test(curves, method=method, **design, **common).significant.any()
    # Skew hides effects of one sign more than those of the other.
    curves, design = make(partial(NOISES[noise], rng), GROUP_EFFECT * (-1) ** seed)
    found["power"] = cluster_test(curves, **design, **common).significant[EFFECT_TIMES].any()
    return found


def latency_run(sizes: tuple[int, int], ratio: int, noise: str, seed: int) -> dict[str, float]:
    """Look for an onset in noise, and for a delay between groups that have none."""
    rng = np.random.default_rng(seed)
    first, second = (Group("half sine", n_subjects=n, noise=noise) for n in sizes)
    common = {"chance": 0, "times": first.times, "random_state": rng}
    curves = np.r_[first.draw(0.2, 0.15 * ratio, rng), second.draw(0.2, 0.15, rng)]
    with warnings.catch_warnings(action="ignore"):
        in_noise = latency(replace(first, height=0).draw(0.2, 1, rng), **common)
        found = {"onset in noise": float(not np.isnan(in_noise.estimate))}
        for kind in ("onset", "peak"):
            delay = latency(curves, kind=kind, between=np.repeat([0, 1], sizes), **common)
            found[f"{kind}s differ"] = delay.p_value <= 0.05
    return found


def prevalence_run(design: str, drift: str, seed: int) -> dict[str, float]:
    """Ask whether anyone has an effect, in a group in which nobody has."""
    rng = np.random.default_rng(seed)
    options = {"n_permutations": N_PERMUTATIONS, "random_state": rng, "n_jobs": 1}
    subjects = simulate_group(DESIGNS[design], drift, N_SUBJECTS, rng)
    result = prevalence([decode(**subject, **options) for subject in subjects])
    return {"p value": result.p_value <= 0.05, "interval above 0": result.interval[0] > 0}


def rates(run: Callable[[int], dict[str, float]], seeds: Iterable[int]) -> pd.Series:
    """Find each test's share of findings in percent, among the runs that it did not refuse."""
    found = pd.DataFrame(Parallel()(map(delayed(run), seeds)), dtype=float)
    shares = (100 * found.mean()).where(found.notna().mean() > 0.5)
    if SINGLE in found:
        shares["groups refused"] = 100 * found.iloc[:, 1].isna().mean()
    return shares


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
    parser.add_argument("--noises", default="", help="a pattern for the noises' names")
    parser.add_argument("--parts", nargs="+", default=PARTS, choices=PARTS)
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--first-seed", type=int, default=0)
    arguments = parser.parse_args()
    with parallel_config(n_jobs=arguments.jobs):
        print_parts(arguments)


def print_parts(arguments: argparse.Namespace) -> None:
    """Run each part that `arguments` name."""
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
    for part in [part for part in GROUP_DESIGNS if part in arguments.parts]:
        cells = {
            (name, noise): partial(design_run, make, noise)
            for name, make in GROUP_DESIGNS[part].items()
            for noise in NOISES
            if re.search(arguments.designs, name) and re.search(arguments.noises, noise)
        }
        print_table(f"False positives and power: {part}", cells, seeds)
    if "latency" in arguments.parts:
        cells = {
            ("{} v {}, {}x the SD".format(*sizes, ratio), noise): partial(
                latency_run, sizes, ratio, noise
            )
            for sizes, ratio in [((16, 16), 1), ((8, 24), 3)]
            for noise in ("white", "smooth", "slow")
        }
        print_table("False latencies", cells, seeds)
    if "prevalence" in arguments.parts:
        pairs = [("random", "none"), ("oddball", "random walk")]
        print_table(
            "False prevalence", {pair: partial(prevalence_run, *pair) for pair in pairs}, seeds
        )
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
