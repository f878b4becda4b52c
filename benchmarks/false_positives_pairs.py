"""Count false positives of pairs of conditions, of their agreement with a model, and across people.

    python -m benchmarks.false_positives_pairs [--runs 400] [--parts roc_auc crossnobis across]

The drifts are those of `benchmarks.false_positives`. Each design is run without an effect under
every drift, and with one under none, which gives the power. A dash is a test that was refused.
"""

import argparse
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from numpy.random import Generator
from scipy.spatial.distance import pdist
from scipy.stats import ttest_1samp

from benchmarks.drift_simulation import DESIGNS, DRIFTS, N_CHANNELS, N_TIMES, blocks, random_order
from benchmarks.false_positives import N_FLIPS, N_PERMUTATIONS, N_SUBJECTS
from skneuro.decoding import decode_across_subjects, decode_pairs
from skneuro.stats import cluster_test

N_CONDITIONS, EFFECT = 8, 0.8
CATEGORY = np.arange(N_CONDITIONS) % 2  # the effect separates these, and so do unequal cases
MODEL = pdist(np.c_[CATEGORY, 0.3 * np.random.default_rng(0).standard_normal((N_CONDITIONS, 2))])


@dataclass(frozen=True)
class Case:
    """A design, and how its noise departs from the plain one."""

    draw: Callable[[Generator], np.ndarray]
    sd_ratio: float = 1.0  # of one category of conditions to the other, or of half of the people
    n_people: int = N_SUBJECTS
    own_effect: float = 0.0  # in each person's own direction, so that nothing is shared


def unequal(rng: Generator) -> np.ndarray:
    """Shuffle conditions of 30 trials in one category, and of 12 in the other."""
    return rng.permutation(np.repeat(np.arange(N_CONDITIONS), np.where(CATEGORY, 12, 30)))


def any_length(rng: Generator) -> np.ndarray:
    """Draw 20 to 160 trials, of which a quarter are of the second class."""
    return (rng.permutation(rng.integers(20, 161)) % 4 == 0).astype(int)


EQUAL = partial(random_order, 160, n_classes=N_CONDITIONS)
PAIR_CASES = {
    "random": Case(EQUAL),
    "unequal numbers": Case(unequal),
    "unequal variances": Case(EQUAL, sd_ratio=2),
    "unequal numbers and variances": Case(unequal, sd_ratio=2),
    "40 blocks": Case(partial(blocks, 40, n_classes=N_CONDITIONS)),
}
ACROSS_CASES = {
    **{name: Case(DESIGNS[name].draw) for name in ("random", "oddball", "rising share")},
    **{name: Case(DESIGNS[name].draw) for name in ("4 blocks", "12 blocks")},
    "one sequence for all": Case(lambda rng: random_order(80, np.random.default_rng(1))),
    "unequal numbers and variances": Case(any_length, sd_ratio=3),
    "each person's own effect": Case(DESIGNS["random"].draw, own_effect=1.5),
    "4 people": Case(DESIGNS["random"].draw, n_people=4),
    "4 people, rising share": Case(DESIGNS["rising share"].draw, n_people=4),
}


def direction(rng: Generator) -> np.ndarray:
    """Draw a pattern of length 1, which appears in the second half of a trial."""
    pattern = rng.standard_normal(N_CHANNELS)
    return np.outer(pattern / np.linalg.norm(pattern), np.arange(N_TIMES) >= N_TIMES // 2)


def pairs_run(case: Case, drift: str, effect: float, measure: str, seed: int) -> dict[str, float]:
    """Test one simulated group's pairs, and its first person alone."""
    rng, results, found = np.random.default_rng(seed), [], {}
    for _ in range(case.n_people):
        y = case.draw(rng)
        category = CATEGORY[y, None, None]
        X = rng.standard_normal((len(y), N_CHANNELS, N_TIMES)) * case.sd_ratio**category
        X += DRIFTS[drift](len(y), rng)[..., None] + effect * category * direction(rng)
        results.append(decode_pairs(X, y, measure=measure, n_jobs=1))
    options = {"n_permutations": N_PERMUTATIONS, "random_state": seed}
    try:
        single = decode_pairs(X, y, measure=measure, n_jobs=1, **options)
        found["one person, pairs"] = single.significant.any()
        found["one person, mean"] = single.mean().significant.any()
    except ValueError:
        found["one person, pairs"] = found["one person, mean"] = np.nan
    found["one person, model"] = results[0].agreement(MODEL, **options).significant.any()
    for name, maps in [
        ("group, pairs", results),
        ("group, mean", [result.mean() for result in results]),
        ("group, model", [result.agreement(MODEL, n_permutations=0) for result in results]),
    ]:
        test = cluster_test(maps, tail=1, n_permutations=N_FLIPS, random_state=seed, n_jobs=1)
        found[name] = test.significant.any()
    return found


def across_run(case: Case, drift: str, effect: float, seed: int) -> dict[str, float]:
    """Test one simulated group. Everyone has a drift of their own, and one that they share."""
    rng, people = np.random.default_rng(seed), []
    shared_drift, shared_effect = DRIFTS[drift](240, rng), effect * direction(rng)
    for person in range(case.n_people):
        y = case.draw(rng)
        X = rng.standard_normal((len(y), N_CHANNELS, N_TIMES)) * case.sd_ratio ** (person % 2)
        slow = DRIFTS[drift](len(y), rng)
        if drift in ("linear", "exponential"):  # people tire alike, but do not wander alike
            slow += shared_drift[np.linspace(0, 239, len(y)).astype(int)]
        X += slow[..., None] + y[:, None, None] * (shared_effect + case.own_effect * direction(rng))
        people.append((X, y))
    try:
        across = decode_across_subjects(
            people, n_permutations=N_PERMUTATIONS, random_state=seed, n_jobs=1
        )
    except ValueError:
        return {"permutations": np.nan, "t-test, which is not valid": np.nan}
    naive = ttest_1samp(across.mean.fold_scores, 0.5, alternative="greater").pvalue.min() * N_TIMES
    return {"permutations": across.significant.any(), "t-test, which is not valid": naive <= 0.05}


def print_table(
    title: str, cells: dict[tuple[str, str], Callable[[int], dict[str, float]]], runs: int
) -> None:
    """Print a row for each cell as it finishes."""
    print(f"\n## {title}, in percent of {runs} runs\n")
    for index, (names, run) in enumerate(cells.items()):
        found = pd.DataFrame(Parallel(n_jobs=-1)(map(delayed(run), range(runs))), dtype=float)
        if index == 0:
            print(f"| Design | Data | {' | '.join(found)} |\n{'|---' * (found.shape[1] + 2)}|")
        shares = (100 * found.mean()).where(found.notna().mean() > 0.5)
        shown = ["-" if np.isnan(share) else f"{share:.1f}" for share in shares]
        print(f"| {' | '.join([*names, *shown])} |", flush=True)


def main() -> None:
    """Print the tables that the arguments ask for."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=400, help="per cell")
    parser.add_argument("--parts", nargs="+", default=["roc_auc", "crossnobis", "across"])
    parser.add_argument("--designs", default="", help="a pattern for the designs' names")
    parser.add_argument("--data", default="", help="a pattern for the drifts' names, or 'effect'")
    arguments = parser.parse_args()
    data = {name: (name, 0.0) for name in DRIFTS} | {"effect": ("none", EFFECT)}

    for part in arguments.parts:
        cases = ACROSS_CASES if part == "across" else PAIR_CASES
        cells = {
            (name, kind): partial(across_run, case, drift, effect / 2)
            if part == "across"
            else partial(pairs_run, case, drift, effect, part)
            for name, case in cases.items()
            for kind, (drift, effect) in data.items()
            if re.search(arguments.designs, name) and re.search(arguments.data, kind)
        }
        print_table(f"Findings of {part}", cells, arguments.runs)


if __name__ == "__main__":
    main()
