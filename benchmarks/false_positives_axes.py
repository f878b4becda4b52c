"""Count one subject's false positives with a searchlight, frequencies, confounds, PCA or r.

    python -m benchmarks.false_positives_axes [--runs 400] [--analyses PATTERN] [--parts null bias]

The recordings are those of `benchmarks.drift_simulation`. "null" and "power" test one subject by
permutation. "bias" gives the mean score without an effect, also for labels in blocks, which can
only be tested in a group.
"""

import argparse
import re
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from numpy.random import Generator
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.drift_simulation import DESIGNS, DRIFTS, N_CHANNELS, N_TIMES, simulate_group
from skneuro.decoding import NotExchangeableError, decode

N_PERMUTATIONS, EFFECT = 19, 1.5  # with 19, 0.05 is a p-value that can occur
CHAIN = np.eye(N_CHANNELS, k=1) + np.eye(N_CHANNELS, k=-1)
TESTABLE = (
    ("random", "none"),
    ("random", "AR(1)"),
    ("rising share", "linear"),
    ("sticky", "AR(1)"),
)
BLOCKS = (("12 blocks", "linear"), ("12 blocks", "random walk"))

Subject = dict[str, Any]  # the arguments of `decode`


def as_power(subject: Subject, rng: Generator, **options: Any) -> Subject:
    """Read the times as two frequencies, of which the second holds any effect."""
    return {"X": subject["X"].reshape(-1, N_CHANNELS, 2, N_TIMES // 2), **options}


def with_confound(subject: Subject, rng: Generator, is_slow: bool = False) -> Subject:
    """Add a confound that follows the labels (r about 0.6), and drives every channel."""
    y = subject["y"]
    noise = DRIFTS["AR(1)"](len(y), rng)[:, 0] if is_slow else rng.standard_normal(len(y))
    confound = 1.5 * y + noise
    gains = rng.standard_normal((N_CHANNELS, N_TIMES))
    return {"X": subject["X"] + confound[:, None, None] * gains, "confounds": confound}


def with_pca(subject: Subject, rng: Generator) -> Subject:
    """Keep half of the components."""
    lda = LinearDiscriminantAnalysis("lsqr", "auto")
    return {"estimator": make_pipeline(StandardScaler(), PCA(N_CHANNELS // 2), lda)}


def as_regression(subject: Subject, rng: Generator) -> Subject:
    """Blur the labels into a quantity, and score by correlation."""
    y = subject["y"] + 0.2 * rng.standard_normal(len(subject["y"]))
    return {"y": y, "estimator": "ridge", "scoring": "pearson"}


# Each returns the arguments that it changes.
ANALYSES: dict[str, Callable[[Subject, Generator], Subject]] = {
    "searchlight": lambda subject, rng: {"searchlight": CHAIN},
    "time and frequency": as_power,
    "both, across frequencies": partial(as_power, searchlight=CHAIN, generalize="frequency"),
    "confound": with_confound,
    "slow confound": partial(with_confound, is_slow=True),
    "PCA": with_pca,
    "correlation": as_regression,
}


def run(analysis: str, design: str, drift: str, part: str, seed: int) -> float:
    """Return 1 or 0 for a finding, or for "bias" the mean score minus chance. NaN if refused."""
    rng = np.random.default_rng(seed)
    (subject,) = simulate_group(DESIGNS[design], drift, 1, rng, EFFECT if part == "power" else 0)
    subject |= ANALYSES[analysis](subject, rng)
    n_permutations = 0 if part == "bias" else N_PERMUTATIONS
    try:
        result = decode(**subject, n_permutations=n_permutations, random_state=seed, n_jobs=1)
    except ValueError as error:
        if not (isinstance(error, NotExchangeableError) or "told from time" in str(error)):
            raise
        return np.nan
    return float(
        result.scores.mean() - result.chance if part == "bias" else result.significant.any()
    )


def print_table(part: str, analyses: list[str], seeds: range) -> None:
    """Print the mean over runs and its standard error, times 100."""
    cases = {"null": TESTABLE, "power": TESTABLE[:1], "bias": TESTABLE + BLOCKS}[part]
    print(f"\n## {part}, times 100, from {len(seeds)} runs\n")
    print(f"| Analysis | {' | '.join(map(', '.join, cases))} |\n{'|---' * (len(cases) + 1)}|")
    for analysis in analyses:
        shown = []
        for case in cases:
            found = Parallel(n_jobs=-1)(delayed(run)(analysis, *case, part, seed) for seed in seeds)
            kept = 100 * np.array(found)[~np.isnan(found)]
            if 2 * len(kept) < len(found):
                shown.append("mostly refused")
            else:
                shown.append(f"{kept.mean():.1f} ± {kept.std() / len(kept) ** 0.5:.1f}")
        print(f"| {' | '.join([analysis, *shown])} |", flush=True)


def main() -> None:
    """Print the tables that the arguments ask for."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=400, help="per cell; a quarter for the power")
    parser.add_argument("--analyses", default="", help="a pattern for the analyses' names")
    parser.add_argument("--parts", nargs="+", default=["null", "bias", "power"])
    parser.add_argument("--first-seed", type=int, default=0)
    arguments = parser.parse_args()
    analyses = [name for name in ANALYSES if re.search(arguments.analyses, name)]
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.runs)
    for part in arguments.parts:
        print_table(part, analyses, seeds[: len(seeds) // 4] if part == "power" else seeds)


if __name__ == "__main__":
    main()
