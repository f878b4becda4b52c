"""Slow drift is never an effect: the default folds, detrending, refusals and permutations."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis as LDA
from sklearn.model_selection import GridSearchCV, KFold, StratifiedKFold, cross_val_score

from benchmarks.drift_simulation import DESIGNS, DRIFTS, autoregressive, simulate_group
from benchmarks.false_positives import SINGLE, simulated_run
from skneuro._validation._epochs import check_trials
from skneuro.decoding import RecordingFolds, TimeDecoder, decode
from skneuro.decoding._cells._features import Detrender, Features
from skneuro.decoding._cells._table import Cells
from skneuro.decoding._folds._shuffling import Shuffler
from skneuro.decoding._folds._timing import examine_timing
from skneuro.stats import cluster_test

CONFOUNDED = ["2 blocks", "3 blocks", "4 blocks", "4 runs of 2 blocks"]


def blocks(n_blocks, n_classes=2, n_trials=240):
    return np.arange(n_trials) * n_blocks // n_trials % n_classes


def drifting(n_trials, drift, n_times, seed=0):
    """Noise with a fresh drift at each time point, so that each is an independent experiment."""
    rng = np.random.default_rng(seed)
    slow = np.stack([2 * DRIFTS[drift](n_trials, rng) for _ in range(n_times)], axis=2)
    return slow + rng.standard_normal(slow.shape)


def bias(result):
    """The mean score above chance, in SDs of one experiment's score."""
    excess = result.scores - (
        result.chance if result.chance_scores is None else result.chance_scores
    )
    return excess.mean() / excess.std()


@pytest.mark.parametrize("drift", ["linear", "exponential", "random walk", "AR(1)"])
@pytest.mark.parametrize(
    ("y", "options"),
    [
        (blocks(8), {}),
        (blocks(24), {"n_repeats": 2}),
        (blocks(12, 3), {}),
        (blocks(12), {"pseudo_trials": 4, "random_state": 0}),
        (np.arange(240) % 40 // 30, {"scoring": "accuracy"}),
        (blocks(16), {"groups": blocks(4, 4)}),
        (blocks(8), {"groups": blocks(8, 8)}),
        (np.random.default_rng(0).permutation(80) % 2, {}),
        (np.array(list("11211212111112222222"), dtype=int), {}),  # leans on time, and short
    ],
    ids=[
        "8",
        "24",
        "three",
        "pseudo",
        "unequal",
        "runs",
        "one-class-runs",
        "one-sequence",
        "short",
    ],
)
def test_drift_leaves_the_score_at_chance(y, options, drift):
    # The standard error is 0.05.
    assert abs(bias(decode(drifting(len(y), drift, 400), y, **options))) < 0.22


def test_the_same_folds_are_biased_without_detrending():
    y = blocks(12)
    for drift, sign in [("linear", 1), ("random walk", -1)]:
        X = drifting(240, drift, 400)
        assert sign * bias(decode(X, y, cv=list(RecordingFolds().split(X, y)))) > 0.4


@pytest.mark.parametrize("rate", [4, 10, 25, 200])
def test_warming_up_in_every_run_is_no_effect(rate):
    rng, course = np.random.default_rng(0), np.tile(np.exp(-rate * np.linspace(0, 1, 60)), 4)
    X = rng.standard_normal((240, 8, 400)) + 4 * course[:, None, None] * rng.normal(size=(8, 400))
    assert abs(bias(decode(X, blocks(16), groups=blocks(4, 4)))) < 0.22


def test_a_state_that_lasts_for_a_block_is_no_effect():
    rng, y = np.random.default_rng(0), blocks(12)
    X = np.repeat(rng.standard_normal((12, 8, 400)), 20, axis=0) + rng.normal(size=(240, 8, 400))
    assert decode(X, y, cv=StratifiedKFold(5, shuffle=True, random_state=0)).scores.mean() > 0.7
    assert abs(bias(decode(X, y))) < 0.22


def test_drift_follows_the_clock_when_other_conditions_were_left_out():
    import mne

    everything = blocks(16, 4, 480)
    kept = np.flatnonzero(everything < 2)
    events = np.c_[100 * kept, 0 * kept, everything[kept] + 1]
    X = drifting(480, "linear", 400)[kept]
    epochs = mne.EpochsArray(X, mne.create_info(8, 100, "eeg"), events, verbose="error")
    assert abs(bias(decode(epochs))) < 0.22


@pytest.mark.parametrize(
    ("design", "drift"),
    [
        ("random", "linear"),
        ("rising share", "AR(1)"),
        ("12 blocks", "random walk"),
        ("unequal blocks", "exponential"),
    ],
)
def test_a_subset_of_the_false_positive_benchmark(design, drift):
    runs = [simulated_run(design, drift, 0.0, seed) for seed in range(60)]
    for name in runs[0]:
        found = [run[name] for run in runs]
        if name == SINGLE and "blocks" in design:
            assert np.isnan(found).all()
        else:
            assert np.nansum(found) <= 8, name  # at 5%, more has a probability of 0.003
            assert np.isnan(found).mean() < 0.1


@pytest.mark.parametrize("design", [name for name in DESIGNS if name not in CONFOUNDED])
def test_a_planted_effect_is_found_under_drift(design):
    subjects = simulate_group(DESIGNS[design], "linear", 10, np.random.default_rng(0), effect=2)
    group = cluster_test([decode(**one) for one in subjects], tail=1, method="max")
    assert group.significant.tolist() == [False] * 3 + [True] * 3


@pytest.mark.parametrize(
    ("y", "groups"),
    [
        (blocks(2), None),
        (blocks(3), None),
        (blocks(4), None),
        (blocks(3, 3), None),
        (blocks(2, n_trials=12), None),
        (np.repeat([0, 1], [200, 40]), None),
        (np.r_[np.arange(160) % 2, [2] * 80], None),  # one class was recorded afterwards
        (blocks(2) ^ (np.arange(240) % 12 == 5), None),  # AB with a few strays
        (blocks(12), blocks(6, 6)),
        (blocks(4), blocks(4, 4)),
        (np.linspace(0, 1, 240), None),
    ],
)
def test_labels_that_cannot_be_told_from_time_are_refused(y, groups):
    X = drifting(len(y), "linear", 2)
    estimator = "ridge" if y.dtype.kind == "f" else "lda"
    with pytest.raises(ValueError, match=r"cannot be told from time.*ordered=False"):
        decode(X, y, groups=groups, estimator=estimator)
    with pytest.raises(ValueError, match="cannot be told from time"):
        next(RecordingFolds().split(X, y, groups))
    assert decode(X, y, groups=groups, estimator=estimator, ordered=False).scores.shape == (2,)


@pytest.mark.parametrize("n_blocks", [2, 12])
@pytest.mark.parametrize("cv", [StratifiedKFold(3, shuffle=True, random_state=0), "paper"])
def test_other_splitters_give_scores_but_no_test_of_blocks(n_blocks, cv):
    X, y = drifting(240, "linear", 2), blocks(n_blocks)
    result = decode(X, y, cv=cv, generalize=True)
    for test in (
        lambda: decode(X, y, cv=cv, n_permutations=19),
        lambda: cluster_test([result.diagonal()] * 6),
    ):
        with pytest.raises(ValueError, match=r"cannot be tested.*ordered=False"):
            test()
    allowed = decode(X, y, cv=cv, n_permutations=19, ordered=False)
    assert cluster_test([allowed] * 6).mean.shape == allowed.p_values.shape


def test_trials_sorted_after_a_random_recording_stay_at_chance():
    rng, scores = np.random.default_rng(0), []
    for seed in range(300):
        y = rng.permutation(80) % 2
        order = np.argsort(y, kind="stable")
        X = drifting(80, "linear", 1, seed)[order]
        scores.append(decode(X, y[order], ordered=False, random_state=0).scores[0])
    assert abs(np.mean(scores) - 0.5) < 3 * np.std(scores) / 300**0.5


def test_random_orders_are_not_refused():
    rng = np.random.default_rng(0)
    for counts in [(20, 20), (90, 10), (30, 30, 30), (400, 100)]:
        for _ in range(500):
            design = examine_timing(rng.permutation(np.repeat(range(len(counts)), counts)), None)
            assert (design.is_slow, design.confound) == (False, None)


def test_random_designs_get_the_folds_of_kfold_and_scikit_learns_scores(make_trials):
    X, y = make_trials((41, 42))
    for ours, theirs in zip(RecordingFolds().split(X, y), KFold(5).split(X), strict=True):
        assert_array_equal(ours[1], theirs[1])
    expected = cross_val_score(LDA(), X[..., 4], y, cv=RecordingFolds(), scoring="roc_auc")
    for cv in (None, 5, RecordingFolds()):
        assert_allclose(decode(X, y, estimator=LDA(), cv=cv).fold_scores[:, 4], expected)
    search = GridSearchCV(TimeDecoder(), {"window": [1, 2]}, cv=RecordingFolds())
    assert search.fit(X, y, groups=np.arange(83) // 28).n_splits_ == 3


@given(st.lists(st.integers(5, 40), min_size=2, max_size=4), st.integers(1, 3), st.integers(0, 99))
def test_every_fold_holds_every_class_and_each_trial_is_tested_once(counts, n_repeats, seed):
    y = np.random.default_rng(seed).permutation(np.repeat(range(len(counts)), counts))
    folds = RecordingFolds(n_repeats=n_repeats)
    splits = list(folds.split(y, y))
    assert len(splits) == folds.get_n_splits(y, y)
    assert (np.bincount(np.concatenate([test for _, test in splits])) == n_repeats).all()
    for train, test in splits:
        assert sorted([*train, *test]) == list(range(len(y)))
        assert set(y[train]) == set(y[test]) == set(y)


def test_folds_hold_whole_cycles_and_repeats_move_the_cuts():
    y = np.repeat([0, 1] * 4, [30, 10, 25, 15, 40, 20, 35, 12])
    assert [test[0] for _, test in RecordingFolds().split(y, y)] == [0, 40, 80, 140]
    y = np.arange(100) % 2
    starts = [test[0] for _, test in RecordingFolds(n_repeats=2).split(y, y)]
    assert starts == [0, 20, 40, 60, 80, 0, 10, 30, 50, 70]


@pytest.mark.parametrize(
    ("groups", "n_folds"),
    [
        (np.arange(120) // 40, 3),
        (np.arange(120) // 4, 5),
        (np.arange(120) // 30 * 2 + np.arange(120) % 2, 4),
        (np.repeat([0, 1, 2, 3], [40, 1, 39, 40]), 3),  # a run of one trial joins its neighbour
    ],
)
def test_groups_are_never_split(groups, n_folds):
    y = np.arange(120) % 2
    folds = list(RecordingFolds(n_repeats=2).split(y, y, groups))
    assert len(folds) == 2 * n_folds
    for train, test in folds:
        assert not set(groups[train]) & set(groups[test])
        assert set(y[test]) == {0, 1}


@given(st.integers(1, 3), st.integers(1, 2), st.booleans(), st.integers(0, 99))
def test_detrending_is_an_analysis_of_covariance(n_averaged, width, regress, seed):
    rng = np.random.default_rng(seed)
    data, nuisance = rng.normal(5, 1, (30, 3, 4)), rng.normal(size=(30, 2))
    data[:, 0] = 0.1
    rows = rng.permutation(30)[:24].reshape(-1, n_averaged)
    targets = rng.normal(size=len(rows)) if regress else np.arange(len(rows)) % 2
    nuisance -= nuisance[rows.ravel()].mean(axis=0)
    model = np.c_[nuisance[rows.ravel()], np.ones(24), np.repeat(targets, n_averaged)]
    slopes = np.linalg.lstsq(model, data[rows.ravel()].reshape(24, -1))[0][:2]
    adjusted = data - (nuisance @ slopes).reshape(data.shape)
    cells = Cells.over_time(check_trials(data), width)
    features = Features(data, rows, cells, Detrender.make(nuisance + 3, rows, targets))
    span = slice(0, 5 - width)
    for block in (features.read(span), features.read_by_cell(span).T):
        assert_allclose(block, Features(adjusted, rows, cells).read(span), atol=1e-10)
        assert np.ptp(block[:, 0]) == 0


def test_detrending_keeps_a_real_effect_whole():
    rng = np.random.default_rng(0)
    slow = autoregressive(rng.standard_normal(300), 0.9)
    X = 0.01 * rng.standard_normal((300, 3, 1))
    result = decode(X + slow[:, None, None], slow, estimator="ridge")
    assert result.settings["detrended"]
    assert result.scores[0] > 0.99
    # A flip-flop oddball, in which the classes' shares differ between runs.
    runs = np.arange(300) // 75
    y = (rng.random(300) < np.where(runs % 2, 0.9, 0.1)).astype(int)
    result = decode(X + y[:, None, None], y, groups=runs, scoring="accuracy", return_decisions=True)
    assert result.settings["detrended"]
    assert_array_equal(result.decision_values[:, 0] > 0, y)
    assert result.scores[0] == 1


def test_patterns_show_the_effect_without_the_drift():
    X, y = 0.3 * np.random.default_rng(0).standard_normal((240, 2, 1)), blocks(8)
    X[:, 0, 0] += np.linspace(-20, 20, 240)
    X[:, 1, 0] += 2 * y
    assert_allclose(decode(X, y, return_patterns=True).patterns[:, 0], [0, 2], atol=0.15)


def test_groups_that_recur_among_blocks_are_refused():
    with pytest.raises(ValueError, match="groups are interleaved in time"):
        decode(drifting(240, "linear", 1), blocks(24), groups=blocks(24, 6))


def test_blocks_are_detrended_on_the_general_path_too():
    X, y = drifting(240, "linear", 3), blocks(8)
    general = decode(X, y, estimator=LDA(tol=1e-5))
    assert general.settings["path"] == "general"
    assert_allclose(general.scores, decode(X, y, estimator=LDA()).scores)


@given(st.floats(0, 0.4), st.integers(0, 99))
def test_permutations_move_trials_a_short_way_within_their_run(stickiness, seed):
    rng, runs = np.random.default_rng(seed), np.arange(300) // 100
    y = (autoregressive(rng.standard_normal(300), stickiness) > 0).astype(int)
    order = Shuffler.make(y, examine_timing(y, runs), [runs]).draw(rng)
    assert_array_equal(np.sort(order), np.arange(300))
    assert_array_equal(runs[order], runs)
    assert 5 < np.abs(order - np.arange(300)).max() < 20


def test_sticky_labels_stay_sticky_when_permuted():
    rng = np.random.default_rng(0)
    y = np.cumsum(rng.random(400) < 0.33) % 2
    shuffler = Shuffler.make(y, examine_timing(y, None), [])
    changes = [np.mean(np.diff(y[shuffler.draw(rng)]) != 0) for _ in range(20)]
    assert np.mean(changes) == pytest.approx(np.mean(np.diff(y) != 0), abs=0.02)


def two_codes(first, second, seed):
    """Two time points, with effects along one channel each."""
    rng = np.random.default_rng(seed)
    X, y = rng.standard_normal((100, 4, 2)), rng.permutation(100) % 2
    X[:, 0, 0] += first * y
    X[:, 1, 1] += second * y
    return X, y


@pytest.mark.parametrize(("first", "second"), [(0, 4), (1.5, 4), (3, 3)])
def test_a_matrix_marks_no_transfer_between_unrelated_codes(first, second):
    options = {"generalize": True, "n_permutations": 19}
    marked = np.array(
        [
            decode(*two_codes(first, second, s), random_state=s, **options).significant
            for s in range(60)
        ]
    )
    assert marked[:, 1, 1].all()
    assert marked[:, [0, 1], [1, 0]].any(axis=1).sum() <= 5
