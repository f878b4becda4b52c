"""Time `decode` beside MNE, with the same folds, classifier and score.

    python benchmarks/decoding.py [generalize] [timewise] [permutations] [paper] [cold] [memory]

With no argument it runs them all. MNE is timed on two folds, with one job and with its best way of
using every core; both sides are reported per fold. The data are simulated.
"""

import os
import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial

import mne
import numpy as np
from _timing import best_times, extra_peak_mb, report
from mne.decoding import GeneralizingEstimator, SlidingEstimator, cross_val_multiscore
from scipy.ndimage import gaussian_filter1d
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from skneuro import datasets, stats
from skneuro.decoding import decode

CLASSIFIERS = {
    "squared hinge": LinearSVC(),
    "hinge": LinearSVC(loss="hinge"),
    "logistic": LogisticRegression(),
    "lda": LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto"),
    "ridge": RidgeClassifier(),
}
N_FOLDS = 10


def simulate(shape: tuple[int, int, int], n_classes: int = 2) -> tuple[np.ndarray, np.ndarray]:
    """Make noise that is smooth in time and correlated over channels, with a late effect."""
    rng = np.random.default_rng(0)
    n_trials, n_channels, n_times = shape
    y = np.arange(n_trials) % n_classes
    X = gaussian_filter1d(rng.standard_normal(shape), 1.5) + 0.1 * rng.standard_normal(shape)
    X += 0.3 * rng.standard_normal((n_channels, 3)) @ X[:, :1].repeat(3, axis=1)
    X[..., n_times // 2 :] += (
        0.5 / n_channels**0.5 * rng.standard_normal((n_classes, n_channels, 1))[y]
    )
    return X, y


def mne_seconds_per_fold(peer: SlidingEstimator, X: np.ndarray, y: np.ndarray) -> float:
    """Time MNE serially, over folds in parallel, and over time in parallel; keep the best."""
    folds = list(StratifiedKFold(N_FOLDS).split(X, y))[: max(2, os.cpu_count() or 1)]

    def run(inner: int, outer: int) -> None:
        peer.n_jobs = inner
        cross_val_multiscore(peer, X, y, cv=folds, n_jobs=outer)

    cross_val_multiscore(peer, X[..., :2], y, cv=folds, n_jobs=-1)  # start the workers
    ways = [partial(run, 1, 1), partial(run, 1, -1), partial(run, -1, 1)]
    return min(best_times(*ways, repeats=1)) / len(folds)


def compare(shape: tuple[int, int, int], generalize: bool, names: object = CLASSIFIERS) -> None:
    """Print one row per classifier."""
    X, y = simulate(shape)
    for name in names:
        estimator = make_pipeline(StandardScaler(), CLASSIFIERS[name])
        peer = (GeneralizingEstimator if generalize else SlidingEstimator)(estimator, "roc_auc")
        options = {"estimator": estimator, "cv": StratifiedKFold(N_FOLDS), "generalize": generalize}
        (ours,) = best_times(partial(decode, X, y, **options))
        work = f"{'generalise' if generalize else 'time-wise'} {shape}, {name}, per fold"
        report(work, ours / N_FOLDS, mne_seconds_per_fold(peer, X, y), "MNE")


def generalize() -> None:
    """Time generalisation."""
    compare((200, 2, 111), True)
    compare((400, 64, 200), True)
    compare((100, 306, 60), True, ["squared hinge", "lda"])


def timewise() -> None:
    """Time decoding at matching times."""
    compare((200, 2, 111), False, ["hinge", "lda"])
    compare((400, 64, 200), False, ["logistic", "lda"])


def permutations() -> None:
    """Time a single-subject test. MNE's time is that of one fold, times the number of folds."""
    X, y = simulate((200, 2, 111))
    estimator = make_pipeline(StandardScaler(), CLASSIFIERS["lda"])
    run = partial(decode, X, y, estimator=estimator, cv=N_FOLDS, n_permutations=1000)
    peer = mne_seconds_per_fold(SlidingEstimator(estimator, "roc_auc"), X, y) * N_FOLDS * 1001
    report(
        "1,000 permutations (200, 2, 111), lda", *best_times(run, repeats=1), peer, "MNE, scaled"
    )


def paper() -> None:
    """Time the paper's 14 subjects x 8 contrasts x 50 folds, then its eight group tests."""
    oddball = datasets.make_oddball(random_state=0)
    options = {"estimator": "svm", "scoring": "accuracy", "cv": "paper", "generalize": True}
    decode(oddball.contrast("fSD")[0], **options)
    decoding = testing = 0.0
    for name in [p + c for p in "fi" for c in ("SD", "SD1", "SD2", "D1D2")]:
        subjects, start = oddball.contrast(name), time.perf_counter()
        results = [decode(epochs, random_state=0, **options) for epochs in subjects]
        decoding += time.perf_counter() - start
        testing += best_times(partial(stats.cluster_test, results), repeats=1)[0]
    print(f"the paper's analysis: decoding {decoding:.1f} s, cluster tests {testing:.1f} s")


def cold() -> None:
    """Time a new process, imports included, before and after numba has cached its kernels."""
    for name in ("lda", "svm"):
        code = (
            "import numpy as np; from skneuro.decoding import decode\n"
            f"decode(np.random.rand(200, 2, 111), np.arange(200) % 2, estimator={name!r})"
        )
        with tempfile.TemporaryDirectory() as cache:
            environment = os.environ | {"NUMBA_CACHE_DIR": cache}
            run = partial(subprocess.run, [sys.executable, "-c", code], env=environment, check=True)
            first, second = best_times(run, run, repeats=1)
        print(f"new process, {name}: {first:.1f} s the first time ever, then {second:.1f} s")


def memory() -> None:
    """Measure the peak beyond the input for 2,000 x 306 x 500."""
    setup = (
        "import numpy as np; from skneuro.decoding import decode\n"
        "X = np.random.default_rng(0).standard_normal((2000, 306, 500))"
    )
    peak = extra_peak_mb(setup, "decode(X, np.arange(2000) % 2, generalize=True)")
    print(f"generalise (2000, 306, 500): peak memory {peak:.0f} MB above the input")


if __name__ == "__main__":
    mne.set_log_level("error")
    os.environ["PYTHONWARNINGS"] = "ignore"
    os.environ["MNE_LOGGING_LEVEL"] = "error"
    warnings.simplefilter("ignore")  # liblinear often stops short of convergence on the hinge
    sections = [generalize, timewise, permutations, paper, cold, memory]
    for section in sections:
        if section.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            section()
