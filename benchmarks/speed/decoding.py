"""Decoding and group tests beside MNE, with the same folds, classifier and score."""

from functools import partial
from typing import Any

import numpy as np
from mne.decoding import GeneralizingEstimator, SlidingEstimator, cross_val_multiscore
from scipy.ndimage import gaussian_filter1d
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from benchmarks.speed.timing import Job, Table
from skneuro import datasets
from skneuro.decoding import RecordingFolds, TimeDecoder, TimeGeneralizer, cross_decode, decode

table = Table("Decoding")
add = partial(table.add, peer="MNE")

CLASSIFIERS = {
    "squared hinge": LinearSVC(),
    "hinge": LinearSVC(loss="hinge"),
    "logistic": LogisticRegression(),
    "LDA": LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto"),
    "ridge": RidgeClassifier(),
    "naive Bayes": GaussianNB(),  # has no fast path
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


def mne_ways(generalize: bool, name: str, X: np.ndarray, y: np.ndarray) -> list[Any]:
    """Give MNE two of the folds: serially, in parallel, and with parallel time points."""
    folds = list(StratifiedKFold(N_FOLDS).split(X, y))[:2]
    kind = GeneralizingEstimator if generalize else SlidingEstimator

    def run(inner: int, outer: int, X: np.ndarray = X) -> None:
        peer = kind(scaled(name), "roc_auc", n_jobs=inner)
        cross_val_multiscore(peer, X, y, cv=folds, n_jobs=outer)

    run(1, -1, X[..., :2])  # start the workers
    return [partial(run, 1, 1), partial(run, 1, -1), partial(run, -1, 1)]


def scaled(name: str) -> Any:
    """Put a scaler before a classifier."""
    return make_pipeline(StandardScaler(), CLASSIFIERS[name])


def parse(shape: str) -> Any:
    """Read trials x channels x times."""
    return tuple(map(int, shape.split("x")))


def decoding(generalize: bool, name: str, shape: str, n_permutations: int = 0) -> Job:
    """Cross-validate with `decode`."""
    X, y = simulate(parse(shape))
    ours = partial(
        decode, X, y, estimator=scaled(name), cv=StratifiedKFold(N_FOLDS), generalize=generalize,
        n_permutations=n_permutations, n_jobs=-1 if name == "naive Bayes" else None,
    )  # fmt: skip
    return Job(ours, mne_ways(generalize, name, X, y), 2 / N_FOLDS / (1 + n_permutations))


for name in ("LDA", "ridge", "squared hinge", "logistic", "hinge"):
    add(f"Generalise, {name}", "`decode`", "{}", ("200x2x111", "400x64x200"))(
        partial(decoding, True, name)
    )
for work, name, shapes in [
    ("Generalise", "LDA", ("100x306x60",)),
    ("Generalise", "squared hinge", ("100x306x60",)),
    ("Time-wise", "LDA", ("150x30x90", "1500x30x90")),
    ("Time-wise", "logistic", ("150x30x90", "150x30x900")),
    ("Time-wise", "hinge", ("150x30x90", "1500x30x90")),
    ("Time-wise", "naive Bayes", ("150x30x90", "150x30x900")),
]:
    add(f"{work}, {name}", "`decode`", "{}", shapes)(partial(decoding, work == "Generalise", name))
for name, shapes, target in [
    ("LDA", ("1000x306x60",), 25),
    ("squared hinge", ("1000x306x60",), 20),
    ("logistic", ("1000x306x60",), 20),
    ("hinge", ("900x272x16",), 20),
    ("squared hinge", ("360x60x180",), 40),
    ("hinge", ("360x60x180",), 40),
    *((name, ("200x3x111",), 150) for name in ("LDA", "squared hinge", "logistic", "hinge")),
]:
    add(f"Generalise, {name}, target {target}x", "`decode`", "{}", shapes)(
        partial(decoding, True, name)
    )
add("Permutation test, LDA, target 300x", "`decode`", "300x48x80, {} times", (199,))(
    partial(decoding, False, "LDA", "300x48x80")
)
add("Permutation test, LDA", "`decode`", "200x2x111, {} times", (100, 1000))(
    partial(decoding, False, "LDA", "200x2x111")
)


@table.add("Generalise, LDA, 2.4 GB", "`decode`", "{}", ("2000x306x500",))
def _(shape: str) -> Job:
    X = np.random.default_rng(0).standard_normal(parse(shape))
    return Job(partial(decode, X, np.arange(len(X)) % 2, generalize=True))


SHAPES = ("150x30x90", "1500x30x90")


def default_folds(layout: str, shape: str) -> Job:
    """Decode with the defaults. MNE gets the same folds, but removes no drift."""
    X, _ = simulate(parse(shape))
    trials = np.arange(len(X))
    y = np.random.default_rng(0).permutation(len(X)) % 2
    if layout == "blocks":
        y = trials * 10 // len(X) % 2
    folds, ours = list(RecordingFolds().split(X, y)), partial(decode, X, y)
    if layout == "shared":  # two deviants against the same standards
        in_train, in_test = (y == 0) | (trials % 2 == 0), (y == 0) | (trials % 2 == 1)
        folds = [(train[in_train[train]], test[in_test[test]]) for train, test in folds]
        ours = partial(cross_decode, X, y, train=in_train, test=in_test)
    peer = partial(cross_val_multiscore, SlidingEstimator(scaled("LDA"), "roc_auc"), X, y, cv=folds)
    return Job(ours, [peer, partial(peer, n_jobs=-1)])


for work, through, layout in [
    ("Defaults, random order", "`decode`", "random"),
    ("Defaults, blocks, drift removed", "`decode`", "blocks"),
    ("Defaults, shared standards", "`cross_decode`", "shared"),
]:
    add(work, through, "{}", SHAPES)(partial(default_folds, layout))


def generalizer(shape: str) -> Job:
    """Fit on four fifths of the trials, and score on the rest."""
    X, y = simulate(parse(shape))
    train, test = (X[: -len(y) // 5], y[: -len(y) // 5]), (X[-len(y) // 5 :], y[-len(y) // 5 :])
    ours = TimeGeneralizer(scaled("logistic"), "roc_auc")
    peers = [GeneralizingEstimator(scaled("logistic"), "roc_auc", n_jobs=n) for n in (1, -1)]
    return Job(
        lambda: ours.fit(*train).score_times(*test),
        [lambda peer=peer: peer.fit(*train).score(*test) for peer in peers],
    )


@add("Stack time points, LDA", "`Pipeline`", "{}", SHAPES)
def _(shape: str) -> Job:
    X, y = simulate(parse(shape))
    ours = make_pipeline(TimeDecoder(scaled("LDA"), cv=5), LogisticRegression())

    def peer(n_jobs: int) -> None:  # cross-fitted, like ours
        sliding, decisions = SlidingEstimator(scaled("LDA"), n_jobs=n_jobs), np.empty(X[:, 0].shape)
        for train, test in StratifiedKFold(5).split(X, y):
            decisions[test] = sliding.fit(X[train], y[train]).decision_function(X[test])
        sliding.fit(X, y)
        LogisticRegression().fit(decisions, y)

    return Job(partial(ours.fit, X, y), [partial(peer, 1), partial(peer, -1)])


def search(n_jobs: int | None, shape: str) -> Job:
    """Tune C. MNE gets one of the three values."""
    X, y = simulate(parse(shape))
    values = {"estimator__logisticregression__C": [0.1, 1, 10]}
    ours = GridSearchCV(TimeDecoder(scaled("logistic")), values, cv=4, refit=False, n_jobs=n_jobs)
    peer = partial(
        cross_val_score, SlidingEstimator(scaled("logistic"), "roc_auc"), X, y, cv=4,
        scoring=lambda model, X, y: model.score(X, y).mean(),
    )  # fmt: skip
    return Job(partial(ours.fit, X, y), [peer, partial(peer, n_jobs=-1)], 1 / 3)


for note, shapes in [("", SHAPES[:1]), (", target 20x", SHAPES[1:])]:
    add(f"Generalise, logistic{note}", "`TimeGeneralizer`", "{}", shapes)(generalizer)
    for n_jobs in (None, 2):
        work, through = f"Tune C, logistic{note}", f"grid, `n_jobs={n_jobs}`"
        add(work, through, "{}", shapes)(partial(search, n_jobs))


def ring(n_channels: int) -> np.ndarray:
    """Give each channel a neighbourhood of 7: itself, and three on each side."""
    steps = np.subtract.outer(np.arange(n_channels), np.arange(n_channels)) % n_channels
    return np.minimum(steps, n_channels - steps) <= 3


def in_random_order(shape: str) -> tuple[np.ndarray, np.ndarray]:
    """Simulate trials with their classes shuffled."""
    X, y = simulate(parse(shape))
    order = np.random.default_rng(0).permutation(len(y))
    return X[order], y[order]


def mne_over_time(estimator: Any, X: np.ndarray, y: np.ndarray) -> list[Any]:
    """Give MNE the default folds: serially, in parallel, and with parallel time points."""
    folds = list(RecordingFolds().split(X, y))

    def run(inner: int, outer: int, X: np.ndarray = X) -> None:
        peer = SlidingEstimator(estimator, "roc_auc", n_jobs=inner)
        cross_val_multiscore(peer, X, y, cv=folds, n_jobs=outer)

    run(1, -1, X[..., :2])  # start the workers
    return [partial(run, 1, 1), partial(run, 1, -1), partial(run, -1, 1)]


def searchlight(peer: str, shape: str) -> Job:
    """Decode each neighbourhood. MNE gets one of them, and the loop at most 64."""
    X, y = in_random_order(shape)
    neighbours = ring(X.shape[1])
    ours = partial(decode, X, y, searchlight=neighbours)
    if peer == "MNE":
        return Job(ours, mne_over_time(scaled("LDA"), X[:, neighbours[0]], y), 1 / len(neighbours))
    share = neighbours[:64]
    return Job(
        ours, [lambda: [decode(X[:, row], y) for row in share]], len(share) / len(neighbours)
    )


for peer in ("MNE", "a loop over `decode`"):
    table.add("Searchlight of 7, LDA", "`decode`", "{}", ("400x64x150", "400x640x150"), peer=peer)(
        partial(searchlight, peer)
    )


@add("30 frequencies, LDA", "`decode`", "{}", ("400x64x15", "400x64x150"))
def _(shape: str) -> Job:
    """MNE gets 150 of the cells."""
    n_trials, n_channels, n_times = parse(shape)
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((n_trials, n_channels, 30, n_times)), rng.permutation(n_trials) % 2
    share = X.reshape(n_trials, n_channels, -1)[..., :150].copy()
    return Job(partial(decode, X, y), mne_over_time(scaled("LDA"), share, y), 150 / X[0, 0].size)


@add("10 principal components, LDA", "`decode`", "{}", ("400x64x50", "400x64x500"))
def _(shape: str) -> Job:
    """MNE gets 50 of the times."""
    X, y = in_random_order(shape)
    estimator = make_pipeline(StandardScaler(), PCA(10), CLASSIFIERS["LDA"])
    peers = mne_over_time(estimator, X[..., :50].copy(), y)
    return Job(partial(decode, X, y, estimator=estimator), peers, 50 / X.shape[2])


@table.add("The oddball paper's decoding", "`decode`", "{} subjects x 8 x 50 folds", (14,))
def _(n_subjects: int) -> Job:
    oddball = datasets.make_oddball(n_subjects, random_state=0)
    names = [p + c for p in "fi" for c in ("SD", "SD1", "SD2", "D1D2")]
    subjects = [epochs for name in names for epochs in oddball.contrast(name)]
    options = {"estimator": "svm", "scoring": "accuracy", "cv": "paper", "generalize": True}
    return Job(lambda: [decode(epochs, random_state=0, **options).scores for epochs in subjects])
