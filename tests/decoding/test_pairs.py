"""All pairs of conditions, against scikit-learn, rsatoolbox and planted effects."""

from itertools import combinations

import mne
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist, squareform
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis as LDA
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.metrics import confusion_matrix, get_scorer
from sklearn.model_selection import KFold, LeaveOneOut, StratifiedKFold, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skneuro import stats
from skneuro.decoding import PairDecoder, RecordingFolds, decode, decode_pairs
from skneuro.decoding._pairs._classifiers import PairClassifier

NAMED_LDA = make_pipeline(StandardScaler(), LDA("lsqr", "auto", [0.5, 0.5]))
CV = StratifiedKFold(2)


def by_scikit_learn(X, y, estimator, measure, cv=CV):
    pairs, splits = list(combinations(np.unique(y), 2)), list(cv.split(X, y))
    scores = np.empty((len(splits), len(pairs), X.shape[2]))
    for fold, pair, time in np.ndindex(scores.shape):
        train, test = (rows[np.isin(y[rows], pairs[pair])] for rows in splits[fold])
        fitted = clone(estimator).fit(X[train, :, time], y[train])
        scores[fold, pair, time] = get_scorer(measure)(fitted, X[test, :, time], y[test])
    return scores


def geometry(n_conditions=8, n_each=12, seed=0):
    """Conditions that lie at known points in the second of two times."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(n_conditions * n_each) % n_conditions
    points = rng.standard_normal((n_conditions, 6))
    return rng.standard_normal((len(y), 6, 2)) + points[y, :, None] * [0, 1], y, points


@given(
    counts=st.lists(st.integers(4, 13), min_size=2, max_size=4),
    n_channels=st.sampled_from([1, 3, 9, 50]),
    estimator=st.sampled_from([NAMED_LDA, LDA("lsqr", "auto"), LDA("lsqr", "auto", [0.3, 0.7])]),
    flat=st.sampled_from(["none", "everywhere", "in one", "in each"]),
    seed=st.integers(0, 99),
)
def test_decision_values_are_scikit_learns(counts, n_channels, estimator, flat, seed):
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.repeat(np.arange(len(counts)), counts))
    X = rng.standard_normal((len(y), n_channels, 9))
    X = (X + 0.8 * X[:, :1] + 3) * rng.uniform(0.1, 10, (n_channels, 1))
    if flat != "none" and n_channels > 3:
        X[y == 0 if flat == "in one" else slice(None), 1] = 0.7
        X[:, 1] += y[:, None] if flat == "in each" else 0
    values = PairDecoder(estimator).fit(X, y).transform(X)
    for row, pair in enumerate(combinations(range(len(counts)), 2)):
        mine = np.isin(y, pair)
        expected = clone(estimator).fit(X[mine, :, 8], y[mine]).decision_function(X[..., 8])
        np.testing.assert_allclose(values[:, row, 8], expected, atol=1e-6 * abs(expected).max())


@pytest.mark.parametrize("measure", ["roc_auc", "accuracy", "balanced_accuracy"])
@pytest.mark.parametrize(
    ("estimator", "n_channels"),
    [("lda", 4), ("lda", 60), (RidgeClassifier(), 4), (GaussianNB(), 4)],
    ids=str,
)
def test_scores_are_scikit_learns(measure, estimator, n_channels, make_trials):
    X, y = make_trials((14, 9, 20), n_channels, n_times=3, effect=0.4)
    result = decode_pairs(X, y, measure=measure, estimator=estimator, cv=CV)
    expected = by_scikit_learn(X, y, NAMED_LDA if estimator == "lda" else estimator, measure)
    np.testing.assert_allclose(result.fold_scores, expected, atol=1e-12)
    np.testing.assert_allclose(result.scores, expected.mean(axis=0), atol=1e-12)


def test_singular_pairs_are_left_to_the_engine(make_trials):
    X, y = make_trials((4, 4, 12), 5, n_times=2)  # two training trials cannot be shrunk
    result = decode_pairs(X, y, cv=CV)
    expected = by_scikit_learn(X, y, NAMED_LDA, "roc_auc")
    np.testing.assert_allclose(result.fold_scores[:, 1:], expected[:, 1:], atol=1e-12)
    assert np.isfinite(result.scores).all()


@pytest.mark.parametrize("measure", ["roc_auc", "accuracy"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"window": 3},
        {"pseudo_trials": 2, "random_state": 0},
        {"n_repeats": 2},
        {"confounds": np.sin(np.arange(120))},
    ],
)
def test_two_conditions_in_blocks_give_what_decode_gives(measure, options, make_trials):
    X, y = make_trials((60, 60), n_times=11)[0], np.arange(120) // 10 % 2
    ours, theirs = (
        decode_pairs(X, y, measure=measure, **options),
        decode(X, y, scoring=measure, **options),
    )
    assert ours.settings["detrended"]
    np.testing.assert_allclose(ours.scores[0], theirs.scores, atol=1e-12)
    np.testing.assert_array_equal(ours.times, theirs.times)


def test_the_general_path_removes_the_same_drift(make_trials, monkeypatch):
    X, y = make_trials((40, 40, 40))[0], np.arange(120) // 8 % 3
    fast = decode_pairs(X, y, measure="accuracy", cv=KFold(3)), decode_pairs(X, y)
    monkeypatch.setattr(PairClassifier, "lda", None)
    general = decode_pairs(X, y, measure="accuracy", cv=KFold(3)), decode_pairs(X, y)
    np.testing.assert_allclose(fast[0].chance_scores, general[0].chance_scores, atol=1e-12)
    np.testing.assert_allclose(fast[1].scores, general[1].scores, atol=1e-12)


def test_the_default_folds_are_recording_folds(make_trials):
    X, y = make_trials((20, 20, 20))
    given = decode_pairs(X, y, cv=list(RecordingFolds().split(X, y)))
    np.testing.assert_array_equal(decode_pairs(X, y, n_jobs=2).fold_scores, given.fold_scores)


@pytest.mark.parametrize("measure", ["roc_auc", "crossnobis"])
def test_units_offsets_and_flat_data_change_nothing(measure, make_trials):
    X, y = make_trials((20, 20, 20))
    X[..., 0], X[:, 2] = 0, 5
    plain = decode_pairs(X, y, measure=measure)
    mixed = decode_pairs((X + 1e3) * [[1e-13], [1e-6], [1], [1e4]], y, measure=measure)
    np.testing.assert_allclose(mixed.scores, plain.scores, atol=1e-8)
    assert (plain.scores[:, 0] == plain.chance).all()


@pytest.mark.parametrize("noise", [None, "given", "shrinkage", "diagonal"])
def test_crossnobis_is_rsatoolboxs(noise, make_trials):
    rsa = pytest.importorskip("rsatoolbox")
    X, y = make_trials((21, 15, 30, 18), 5, n_times=2)
    X, runs = X + 0.7 * X[:, :1], np.arange(len(y)) * 3 // len(y)
    given = np.linalg.inv(np.cov(X[..., 0].T)) if noise == "given" else None
    result = decode_pairs(
        X, y, measure="crossnobis", groups=runs, noise=given if noise == "given" else noise
    )
    for time in range(2):
        data, expected = X[..., time], []
        for run in range(3):
            train, precision = runs != run, given
            if noise in ("shrinkage", "diagonal"):
                means = pd.DataFrame(data[train]).groupby(y[train]).transform("mean").to_numpy()
                method = "diag" if noise == "diagonal" else "shrinkage_diag"
                precision = rsa.data.prec_from_residuals(
                    data[train] - means, train.sum() - 4, method
                )
            halves = rsa.data.Dataset(data, obs_descriptors={"y": y, "side": train.astype(int)})
            rdm = rsa.rdm.calc_rdm(halves, "crossnobis", "y", precision, "side")
            expected.append(rdm.dissimilarities[0])
        np.testing.assert_allclose(result.fold_scores[..., time], expected, atol=1e-10)
        if not isinstance(noise, str) or noise == "given":
            whole = rsa.data.Dataset(data, obs_descriptors={"y": y, "run": runs})
            rdm = rsa.rdm.calc_rdm(whole, "crossnobis", "y", given, "run")
            np.testing.assert_allclose(result.scores[:, time], rdm.dissimilarities[0], atol=1e-10)


def test_crossnobis_finds_the_true_distances():
    X, y, points = geometry(n_each=400)
    result = decode_pairs(X, y, measure="crossnobis")
    np.testing.assert_allclose(result.scores[:, 0], 0, atol=0.02)
    np.testing.assert_allclose(
        result.scores[:, 1], pdist(points, "sqeuclidean") / 6, rtol=0.2, atol=0.05
    )


@pytest.mark.parametrize("measure", ["roc_auc", "crossnobis"])
@pytest.mark.parametrize("order", ["random", "blocks"])
def test_noise_with_drift_and_unequal_conditions_is_at_chance(measure, order):
    rng = np.random.default_rng(0)
    y = np.tile(np.repeat(np.arange(4), [5, 5, 8, 14]), 5)
    excess = []
    for _ in range(30):
        y = rng.permutation(y) if order == "random" else y
        drift = np.linspace(-4, 4, len(y))[:, None, None] * rng.standard_normal((12, 8))
        X = rng.standard_normal((len(y), 12, 8)) * (1 + y[:, None, None] % 2) + drift
        result = decode_pairs(X, y, measure=measure)
        excess.append(result.scores.mean() - result.chance)
    assert abs(np.mean(excess)) < 3 * np.std(excess) / np.sqrt(len(excess))


def test_a_confound_is_no_distance(make_trials):
    X, y = make_trials((60, 60, 60), effect=0)
    size = y + np.random.default_rng(1).standard_normal(len(y))
    X = X + 2 * size[:, None, None]
    assert decode_pairs(X, y, measure="crossnobis").scores.mean() > 0.2
    X[y == 2, 0, 3] += 3  # a real effect beside it
    options = {"measure": "crossnobis", "n_permutations": 99, "random_state": 0}
    clean = decode_pairs(X, y, confounds=size, **options)
    assert abs(clean.scores[:, :3].mean()) < 0.02
    assert np.flatnonzero(clean.mean().significant).tolist() == [3]


def test_plain_accuracy_knows_its_chance_level(make_trials):
    X, y = make_trials((160, 20, 20), n_times=30, effect=0)
    result = decode_pairs(X, y, measure="accuracy", estimator=LDA("lsqr", "auto"), cv=CV)
    np.testing.assert_allclose(result.chance_scores.mean(axis=1), [0.88, 0.88, 0.5], atol=0.02)
    assert abs(result.scores.mean() - result.chance) < 0.01


def test_conditions_that_came_in_different_halves_are_refused():
    rng = np.random.default_rng(0)
    y = np.r_[rng.permutation(180) % 30, 30 + rng.permutation(180) % 30]
    X = rng.standard_normal((360, 2, 2))
    with pytest.raises(ValueError, match="lean on time"):
        decode_pairs(X, y)
    shuffled = decode_pairs(X, y, cv=StratifiedKFold(2, shuffle=True, random_state=0))
    with pytest.raises(ValueError, match="cannot be tested"):
        shuffled.agreement(rng.random(len(shuffled.scores)))


@pytest.mark.parametrize(("n_conditions", "n_each"), [(40, 6), (92, 8), (200, 5)])
def test_few_trials_in_a_random_order_get_five_folds_and_no_refusal(n_conditions, n_each):
    rng = np.random.default_rng(0)
    for _ in range(25):
        y = rng.permutation(n_conditions * n_each) % n_conditions
        X = rng.standard_normal((len(y), 1, 1)) + np.linspace(0, 30, len(y))[:, None, None]
        result = decode_pairs(X, y, measure="crossnobis")
        assert (result.settings["n_folds"], result.settings["detrended"]) == (5, True)


def test_200_conditions_work_and_201_are_refused():
    X = np.random.default_rng(0).standard_normal((1206, 3, 2))
    assert decode_pairs(X[:1200], np.arange(1200) % 200).scores.shape == (19_900, 2)
    with pytest.raises(ValueError, match="201 conditions, but the limit is 200"):
        decode_pairs(X, np.arange(1206) % 201)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"measure": "euclid"}, "measure must be one of"),
        ({"noise": None}, "only for measure='crossnobis'"),
        ({"measure": "crossnobis", "estimator": "svm"}, "uses no classifier"),
        ({"measure": "crossnobis", "pseudo_trials": 2}, "Drop pseudo_trials"),
        ({"measure": "crossnobis", "noise": np.eye(3)}, r"shape \(4, 4\)"),
        ({"measure": "crossnobis", "cv": LeaveOneOut()}, "0 trials in the test set"),
        ({"estimator": Ridge()}, "need a classifier"),
        ({"estimator": RidgeClassifier(class_weight={0: 2})}, "each pair has other ones"),
        ({"y": np.arange(60) // 20}, "cannot be told from time"),
        ({"y": np.linspace(0, 1, 60)}, "continuous"),
        ({"y": np.zeros(60)}, "only one class"),
        ({"X": np.tile(np.random.default_rng(0).random((30, 4, 6)), (2, 1, 1))}, "duplicates"),
    ],
)
def test_mistakes_are_named(options, message, make_trials):
    X, y = make_trials((20, 20, 20))
    with pytest.raises(ValueError, match=message):
        decode_pairs(**{"X": X, "y": y, **options})


def test_permutations_find_the_one_condition_that_differs(make_trials):
    X, y = make_trials((30, 30, 30), effect=0)
    X[y == 2, :, 4] += 1.5
    result = decode_pairs(X, y, measure="crossnobis", n_permutations=39, random_state=0)
    assert np.argwhere(result.significant).tolist() == [[1, 4], [2, 4]]
    assert np.flatnonzero(result.mean().significant).tolist() == [4]
    assert result.select(2, 0).p_values[4] == 1 / 40


def test_noisier_conditions_are_not_further_apart():
    rng, n_found = np.random.default_rng(0), 0
    for _ in range(20):
        y = rng.permutation(np.repeat(np.arange(4), [10, 10, 30, 30]))
        X = rng.standard_normal((len(y), 8, 8)) * np.where(y < 2, 3, 1)[:, None, None]
        options = {"n_permutations": 19, "random_state": rng, "cv": StratifiedKFold(2)}
        n_found += decode_pairs(X, y, measure="crossnobis", **options).significant.any()
    assert n_found <= 3


@pytest.mark.parametrize("counts", [(20, 14), (20, 14, 16)])
def test_confusion_is_scikit_learns(counts, make_trials):
    X, y = make_trials(counts, n_times=2)
    estimator = LDA("lsqr", "auto")
    result = decode_pairs(X, y, estimator=estimator, cv=CV, return_confusion=True)
    for time in range(2):
        predicted = cross_val_predict(estimator, X[..., time], y, cv=CV)
        np.testing.assert_array_equal(result.confusion[..., time], confusion_matrix(y, predicted))
    assert result.plot_confusion(time=0).axes[0].get_title().startswith("At sample 0")


def test_names_and_times_reach_rsatoolbox(make_trials):
    pytest.importorskip("rsatoolbox")
    X, y = make_trials((20, 20, 20))
    events, names = np.c_[np.arange(60) * 9, 0 * y, y + 1], {"$z$": 1, "b": 2, "a": 3}
    epochs = mne.EpochsArray(
        X, mne.create_info(4, 100, "eeg"), events, -0.02, names, verbose="error"
    )
    result = decode_pairs(epochs)
    rdms = result.to_rdms()
    assert list(rdms.pattern_descriptors["condition"]) == list(names)
    np.testing.assert_array_equal(rdms.rdm_descriptors["time"], epochs.times)
    np.testing.assert_array_equal(rdms.get_matrices()[:, 0, 2], result.select("a", "$z$").scores)
    np.testing.assert_array_equal(result.matrices[:, 2, 1], result.scores[2])
    row = result.to_frame().iloc[7]
    assert row.tolist() == ["$z$", "a", -0.01, result.scores[1, 1], 0.5]


@pytest.mark.parametrize(("method", "theirs"), [("spearman", "spearman"), ("pearson", "corr")])
def test_agreement_is_rsatoolboxs(method, theirs):
    rsa = pytest.importorskip("rsatoolbox")
    X, y, points = geometry()
    result = decode_pairs(X, y, measure="crossnobis")
    vectors = np.array([pdist(points), pdist(np.arange(8)[:, None] % 2)])
    models = rsa.rdm.RDMs(vectors, rdm_descriptors={"name": ["true", "parity"]})
    agreement = result.agreement(models, method=method, random_state=0)
    np.testing.assert_allclose(agreement.scores, rsa.rdm.compare(models, result.to_rdms(), theirs))
    assert agreement.significant.tolist() == [[False, True], [False, False]]
    assert (agreement.significant == (agreement.scores > agreement.threshold)).all()
    np.testing.assert_array_equal(agreement.select("parity").scores, agreement.scores[1])


def test_a_model_is_matched_by_its_labels():
    rsa = pytest.importorskip("rsatoolbox")
    X, y, points = geometry()
    names = np.array(list("abcdefgh"))
    result, matrix = decode_pairs(X, names[y]), squareform(pdist(points))
    reverse = matrix[::-1, ::-1]
    rdms = rsa.rdm.RDMs(reverse[None], pattern_descriptors={"sound": names[::-1]})
    expected = result.agreement(pdist(points), n_permutations=0).scores
    for model in [matrix, pd.DataFrame(reverse, names[::-1], names[::-1]), rdms]:
        np.testing.assert_allclose(result.agreement(model, n_permutations=0).scores, expected)
    for model, message in [
        (1 / (1 + matrix), "as similarities are"),
        (np.triu(matrix), "not symmetric"),
        (np.ones(28), "same for all pairs"),
        (matrix[:5, :5], r"8 conditions need \(8, 8\)"),
        (pd.DataFrame(matrix), "lacks the conditions"),
    ]:
        with pytest.raises(ValueError, match=message):
            result.agreement(model)


def test_an_unrelated_model_is_found_at_the_nominal_rate():
    result, rng = decode_pairs(*geometry(12)[:2]), np.random.default_rng(0)
    models = (pdist(rng.standard_normal((12, 2))) for _ in range(400))
    found = [
        result.agreement(m, n_permutations=39, random_state=rng).significant.any() for m in models
    ]
    assert 0.01 < np.mean(found) < 0.08


def test_a_model_of_the_rare_and_noisy_conditions_does_not_agree_with_noise():
    rng, is_rare, found = np.random.default_rng(0), np.arange(8) < 3, []
    for _ in range(100):
        y = rng.permutation(np.repeat(np.arange(8), np.where(is_rare, 10, 40)))
        X = rng.standard_normal((len(y), 4, 16)) * np.where(is_rare[y], 3, 1)[:, None, None]
        result = decode_pairs(X, y, cv=StratifiedKFold(3))
        model = pdist(is_rare[:, None] + 0.1 * rng.standard_normal((8, 1)))
        found.append(result.agreement(model, n_permutations=39, random_state=rng).significant.any())
    assert np.mean(found) <= 0.1


def test_curves_go_into_group_tests():
    people = [geometry(seed=seed) for seed in range(7)]
    results = [decode_pairs(X, y) for X, y, _ in people]
    test = stats.cluster_test(results, tail=1)
    assert test.dims == ("pair", "time")
    assert test.significant[:, 1].mean() > 0.8 > 0.1 > test.significant[:, 0].mean()
    assert all(cluster.any(axis=1).sum() == 1 for cluster in test.clusters)  # pairs do not join
    agreements = [
        result.agreement({"true": pdist(points), "other": np.arange(28)}, n_permutations=0)
        for result, (_, _, points) in zip(results, people, strict=True)
    ]
    found = stats.cluster_test(agreements, tail=1, method="max").significant
    assert found.tolist() == [[False, True], [False, False]]
    means = [result.mean() for result in results]
    assert stats.cluster_test(means, method="max").significant.tolist() == [False, True]


def test_fit_transform_is_cross_fitted(make_trials):
    X, y = make_trials((20, 20, 20), 30, n_times=4, effect=0)
    decoder, first_two = PairDecoder(), y < 2
    held_out, in_sample = decoder.fit_transform(X, y), decoder.transform(X)
    right = [((v[first_two, 0] > 0) == y[first_two, None]).mean() for v in (held_out, in_sample)]
    assert right[0] < 0.62 < 0.75 < right[1]
    train, test = next(CV.split(X, y))
    scores = PairDecoder().fit(X[train], y[train]).score_times(X[test], y[test])
    np.testing.assert_allclose(scores, decode_pairs(X, y, cv=CV).fold_scores[0])
