"""Pairs of conditions and decoding across people, beside MNE, rsatoolbox and `decode`."""

from functools import partial
from itertools import combinations

import numpy as np
import rsatoolbox
from mne.decoding import SlidingEstimator, cross_val_multiscore
from scipy.spatial.distance import pdist
from scipy.stats import zscore
from sklearn.model_selection import LeaveOneGroupOut, StratifiedKFold

from benchmarks.speed.decoding import parse, scaled, simulate
from benchmarks.speed.timing import Job, Table
from skneuro.decoding import PairDecoder, decode, decode_across_subjects, decode_pairs

table = Table("Pairs and people")
CV = StratifiedKFold(5)
CONDITIONS = "{} conditions x trials x channels x times"
SIZE = "40x20x64x100"


def conditions(size: str) -> tuple[np.ndarray, np.ndarray]:
    """Simulate rounds that each hold every condition once."""
    n_conditions, n_each, n_channels, n_times = parse(size)
    return simulate((n_conditions * n_each, n_channels, n_times), n_conditions)


def some_pairs(X: np.ndarray, y: np.ndarray, n_pairs: int) -> tuple[list[tuple], float]:
    """Pick out the trials of the first pairs, and say what share of all pairs they are."""
    pairs = list(combinations(np.unique(y), 2))
    masks = [np.isin(y, pair) for pair in pairs[:n_pairs]]
    return [(X[mask], y[mask]) for mask in masks], n_pairs / len(pairs)


def mne_ways(sets: list[tuple], cv: object, **options: object) -> list[partial]:
    """Run MNE on each set of trials: serially, with parallel folds, and with parallel times."""

    def run(inner: int, outer: int) -> None:
        for X, y in sets:
            peer = SlidingEstimator(scaled("LDA"), "roc_auc", n_jobs=inner)
            cross_val_multiscore(peer, X, y, cv=cv, n_jobs=outer, **options)

    run(1, -1)  # start the workers
    return [partial(run, 1, 1), partial(run, 1, -1), partial(run, -1, 1)]


@table.add("All pairs, LDA", "`decode_pairs`", CONDITIONS, (SIZE,), peer="MNE")
def _(size: str) -> Job:
    X, y = conditions(size)
    sets, share = some_pairs(X, y, 1)
    return Job(
        partial(decode_pairs, X, y, estimator=scaled("LDA"), cv=CV), mne_ways(sets, CV), share
    )


def beside_a_loop(estimator: str, size: str) -> Job:
    """Give `decode` 20 of the pairs, with the same folds."""
    X, y = conditions(size)
    sets, share = some_pairs(X, y, 20)
    options = {"estimator": estimator, "cv": CV}
    return Job(
        partial(decode_pairs, X, y, **options),
        [lambda: [decode(*one, **options) for one in sets]],
        share,
    )


for name, sizes in [
    ("lda", (SIZE, "40x200x64x100", "40x20x306x100", "200x20x64x40")),
    ("ridge", ("20x20x64x100",)),
]:
    table.add(
        f"All pairs, {name}", "`decode_pairs`", CONDITIONS, sizes, peer="A loop over `decode`"
    )(partial(beside_a_loop, name))


@table.add(
    "Crossnobis",
    "`decode_pairs`",
    CONDITIONS,
    (SIZE, "40x20x64x1000"),
    peer="rsatoolbox, with no noise estimate",
)
def _(size: str) -> Job:
    X, y = conditions(size)
    runs, times = np.arange(len(y)) * 5 // len(y), np.arange(100)
    dataset = rsatoolbox.data.TemporalDataset(
        X[..., times], obs_descriptors={"y": y, "run": runs}, time_descriptors={"time": times}
    )
    peer = partial(rsatoolbox.rdm.calc_rdm_movie, dataset, "crossnobis", "y", cv_descriptor="run")
    return Job(
        partial(decode_pairs, X, y, measure="crossnobis", groups=runs),
        [peer],
        len(times) / X.shape[2],
    )


@table.add(
    "Crossnobis",
    "`decode_pairs`",
    CONDITIONS,
    (SIZE,),
    peer="rsatoolbox, with one noise estimate a time",
)
def _(size: str) -> Job:
    X, y = conditions(size)
    labels = {"y": y, "run": np.arange(len(y)) * 5 // len(y)}

    def peer() -> None:
        for time in range(10):
            dataset = rsatoolbox.data.Dataset(X[..., time], obs_descriptors=labels)
            precision = rsatoolbox.data.prec_from_measurements(dataset, "y")
            rsatoolbox.rdm.calc_rdm(dataset, "crossnobis", "y", precision, "run")

    return Job(
        partial(decode_pairs, X, y, measure="crossnobis", groups=labels["run"]),
        [peer],
        10 / X.shape[2],
    )


@table.add(
    "Agreement with a model, 1000 shuffles", "`agreement`", CONDITIONS, (SIZE,), peer="rsatoolbox"
)
def _(size: str) -> Job:
    result, rng = decode_pairs(*conditions(size), measure="crossnobis"), np.random.default_rng(0)
    rdms, n = result.to_rdms(), len(result.classes)
    points = rng.standard_normal((n, 3))
    shuffled = rsatoolbox.rdm.RDMs(np.array([pdist(rng.permutation(points)) for _ in range(1001)]))
    return Job(
        partial(result.agreement, pdist(points)),
        [partial(rsatoolbox.rdm.compare, shuffled, rdms, "spearman")],
    )


@table.add("Fit and apply all pairs", "`PairDecoder`", CONDITIONS, ("20x20x64x100",), peer="MNE")
def _(size: str) -> Job:
    X, y = conditions(size)
    ((trials, labels),), share = some_pairs(X, y, 1)

    def peer(n_jobs: int) -> None:
        SlidingEstimator(scaled("LDA"), n_jobs=n_jobs).fit(trials, labels).decision_function(X)

    return Job(
        lambda: PairDecoder().fit(X, y).transform(X), [partial(peer, 1), partial(peer, -1)], share
    )


@table.add(
    "Across people, LDA", "`decode_across_subjects`", "{} people x trials x channels x times",
    ("20x20x61x128", "12x200x64x100"), peer="MNE",
)  # fmt: skip
def _(size: str) -> Job:
    n_people, n_each, n_channels, n_times = parse(size)
    X, y = simulate((n_people * n_each, n_channels, n_times))
    people = list(zip(np.split(X, n_people), np.split(y, n_people), strict=True))
    first_times = np.concatenate([zscore(own[..., :8]) for own, _ in people])
    ways = mne_ways([(first_times, y)], LeaveOneGroupOut(), groups=np.arange(len(y)) // n_each)
    return Job(partial(decode_across_subjects, people), ways, 8 / n_times)
