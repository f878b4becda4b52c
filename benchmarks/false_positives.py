"""Count false positives of the group test and the single-subject test on simulated null data.

python benchmarks/false_positives.py [N_DATA_SETS]
"""

import sys

from joblib import Parallel, delayed
from scipy.stats import binomtest

from skneuro.datasets import make_oddball
from skneuro.decoding import decode
from skneuro.stats import cluster_test


def false_positives(seed: int) -> tuple[bool, bool]:
    """Run both tests on one null experiment: 10 subjects, 40 standards and 20 deviants."""
    null = make_oddball(10, n_deviants=20, effect=0, random_state=seed)
    subjects = [epochs.crop(0, 0.4) for epochs in null.contrast("fSD1")]
    group = cluster_test([decode(s) for s in subjects], n_permutations=200, random_state=seed)
    single = decode(subjects[0], n_permutations=39, random_state=seed)
    return group.significant.any(), single.significant.any()


if __name__ == "__main__":
    n = int(sys.argv[1]) if len(sys.argv) > 1 else 500
    hits = Parallel(n_jobs=-1)(delayed(false_positives)(seed) for seed in range(n))
    for name, column in zip(["group", "single-subject"], zip(*hits, strict=True), strict=True):
        test = binomtest(int(sum(column)), n, 0.05)
        low, high = test.proportion_ci()
        print(f"{name}: {test.k} of {n} = {test.k / n:.1%} (95% interval {low:.1%} to {high:.1%})")
