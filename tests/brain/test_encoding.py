"""`encode` and `BandedRidge`, against other libraries and on cases with a known answer."""

import tracemalloc

import mne
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import pearsonr
from sklearn.frozen import FrozenEstimator
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import DotProduct, WhiteKernel
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, LeaveOneOut, ShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skneuro import brain, encoders, metrics, probes
from skneuro.brain._encoding._kernel_ridge import ALPHAS, KernelSolver
from skneuro.brain._encoding._scores import HeldOut

SFREQ = 2000


def tags(n):
    """Make distinct sounds, for features that are given as arrays."""
    return np.random.default_rng(0).normal(0, 0.1, (n, 40))


def encode_features(features, y, **options):
    return brain.encode(features, tags(len(y)), y, sfreq=100, baselines=False, **options)


def flickers(n, seconds=1.0, seed=0):
    """Make noises whose level changes every 10 ms."""
    rng = np.random.default_rng(seed)
    levels = rng.random((n, round(100 * seconds))) * rng.uniform(0.05, 0.2, (n, 1))
    return np.repeat(levels, SFREQ // 100, axis=1) * rng.standard_normal(
        (n, round(SFREQ * seconds))
    )


def two_layers(X):
    return {"raw": X, "rectified": np.vstack([abs(X), X**2])}


@given(st.integers(0, 99), st.sampled_from([3, 60]))
def test_a_mixture_is_banded_ridge_at_the_most_likely_penalty(seed, n_units):
    from himalaya.kernel_ridge import WeightedKernelRidge

    rng = np.random.default_rng(seed)
    layers = list(rng.standard_normal((2, 30, n_units)))
    y, mixture = layers[0][:20, :1] + rng.standard_normal((20, 1)) + 5, rng.dirichlet([1, 1])
    solver = KernelSolver([x[:20] for x in layers])
    (fit,) = solver.fit(mixture, solver.targets(y))
    test = [np.clip(x[20:], x[:20].min(axis=0), x[:20].max(axis=0)) for x in layers]
    scalers = [StandardScaler().fit(x[:20]) for x in layers]
    train, new = (
        np.array(
            [
                scaler.transform(x) / np.sqrt(n_units)
                for scaler, x in zip(scalers, part, strict=True)
            ]
        )
        for part in ([x[:20] for x in layers], test)
    )
    banded = WeightedKernelRidge(
        fit.alpha[0], np.log(mixture), "precomputed", solver_params={"tol": 1e-12, "max_iter": 500}
    ).fit(train @ train.mT, y - y.mean())
    expected = banded.predict(new @ train.mT) + y.mean()
    np.testing.assert_allclose(fit.predict(solver.prepare(test)), expected, atol=1e-3)


def test_the_merit_is_the_marginal_likelihood():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((25, 40))
    y = X[:, :8].sum(axis=1, keepdims=True) + 2 * rng.standard_normal((25, 1))
    solver = KernelSolver([X[:, :10], X[:, 10:]])
    merits, likelihoods = [], []
    for mixture, units in zip(np.eye(2), solver.units, strict=True):
        (fit,) = solver.fit(mixture, solver.targets(y))
        design, target = solver.contrasts @ units, solver.contrasts @ y
        kernels = [1.0 * (DotProduct(0, "fixed") + WhiteKernel(a, "fixed")) for a in ALPHAS[15:]]
        values = [
            GaussianProcessRegressor(kernel).fit(design, target).log_marginal_likelihood_value_
            for kernel in kernels
        ]
        assert fit.alpha[0] == ALPHAS[15:][np.argmax(values)]
        merits.append(fit.merit[0])
        likelihoods.append(max(values))
    assert np.diff(merits) == pytest.approx(np.diff(likelihoods), abs=1e-3)


@given(st.integers(0, 99), st.integers(1, 3))
def test_scores_without_each_group_equal_scipys(seed, n_steps):
    rng = np.random.default_rng(seed)
    y, predictions = 100 + rng.standard_normal((2, 5 * n_steps, 3))
    groups = np.repeat(range(5), n_steps)
    scores, without = HeldOut(y, None, groups).score(predictions)
    np.testing.assert_allclose(scores[0], pearsonr(y, predictions).statistic)
    np.testing.assert_allclose(scores[1], r2_score(y, predictions, multioutput="raw_values"))
    expected = [pearsonr(y[groups != g], predictions[groups != g]).statistic for g in range(5)]
    np.testing.assert_allclose(without[0], np.sum(expected, axis=1))


def test_one_layer_scores_as_ridge_does_and_test_sounds_change_no_fit():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((60, 20))
    y = X[:, :3] + rng.standard_normal((60, 3))
    train, test = np.arange(40), np.arange(40, 60)
    result = encode_features(X, y, cv=[(train, test)])
    alphas = 20 * brain.BandedRidge().fit(X[train], y[train])._fits[0].alpha
    ridge = make_pipeline(StandardScaler(), Ridge(alphas)).fit(X[train], y[train])
    expected = pearsonr(ridge.predict(X[test]), y[test]).statistic
    np.testing.assert_allclose(result.fold_scores[0], expected, atol=1e-5)


def test_each_target_finds_its_own_model_and_the_variance_is_shared_out():
    rng = np.random.default_rng(0)
    a, b, idle = rng.standard_normal((3, 300, 4))
    y = np.c_[a[:, 0], b[:, 0], (a[:, 0] + b[:, 0]) / np.sqrt(2)] + rng.standard_normal((300, 3))
    result = encode_features({"a": a, "b": 1e6 * b, "copy of a": a + 0, "idle": idle}, y)
    np.testing.assert_allclose(result.scores, np.sqrt(0.5), atol=0.07)
    table = result.by_model
    # b explains a half, nothing and a quarter of the three targets. a has a stand-in.
    np.testing.assert_allclose(table["unique_r2"], [0, 0.25, 0, 0], atol=0.05)
    assert (table["p_value"] < 0.05).tolist() == [True, True, True, False]
    assert table.loc["b", "unique_low"] > 0


@pytest.mark.parametrize("cv", [None, ShuffleSplit(6, test_size=0.5, random_state=0)])
def test_shuffled_responses_are_at_chance(cv):
    rng = np.random.default_rng(0)
    features = {"wide": rng.standard_normal((40, 80)), "narrow": rng.standard_normal((40, 2))}
    y = features["narrow"] + 0.3 * rng.standard_normal((40, 2))
    results = [
        encode_features(features, rng.permutation(y), cv=cv, combine="best") for _ in range(40)
    ]
    assert sum(one.overall["p_value"] < 0.05 for one in results) <= 4
    assert sum(one.by_layer["p_value"].min() < 0.05 for one in results) <= 4
    assert abs(np.mean([one.score for one in results])) < 0.05
    assert encode_features(features, y, cv=cv).overall["p_value"] < 1e-4


def test_repeats_of_a_sound_never_leak_and_give_the_ceiling():
    rng = np.random.default_rng(0)
    X, signal = rng.standard_normal((200, 300)), rng.standard_normal((200, 1, 5))
    trials = signal + np.sqrt(3) * rng.standard_normal((200, 3, 5))  # X says nothing of these
    stacked = encode_features(X, trials, repeats=True)
    rows = brain.encode(
        np.repeat(X, 3, axis=0), np.repeat(tags(200), 3, axis=0), trials.reshape(-1, 5),
        sfreq=100, baselines=False,
    )  # fmt: skip
    np.testing.assert_allclose(rows.fold_scores, stacked.fold_scores)
    assert abs(rows.score) < 0.1
    assert rows.mean_ceiling == pytest.approx(np.sqrt(0.5), abs=0.03)
    expected = metrics.noise_ceiling(trials.transpose(1, 2, 0))
    np.testing.assert_allclose(rows.ceiling, expected, atol=0.01)


def test_groups_stay_together():
    rng = np.random.default_rng(0)
    groups = np.repeat(range(20), 5)
    X = rng.standard_normal((20, 50))[groups] + 0.1 * rng.standard_normal((100, 50))
    y = rng.standard_normal((20, 8))[groups]
    assert encode_features(X, y).score > 0.9  # what the groups are there to prevent
    for cv in (None, GroupKFold(4)):
        assert encode_features(X, y, groups=groups, cv=cv).overall["p_value"] > 0.05
    with pytest.raises(ValueError, match="same sound or group in training and in the test"):
        encode_features(X, y, groups=groups, cv=KFold(shuffle=True, random_state=0))


def test_units_names_and_dead_targets_do_not_matter():
    rng = np.random.default_rng(0)
    X = np.c_[rng.standard_normal((40, 5)), np.full(40, 0.1)]
    y = X[:, :2] + rng.standard_normal((40, 2))
    table = pd.DataFrame(
        {"tiny": 1e-15 * y[:, 0], "far": 1e6 + y[:, 1], "flat": 0.1, "gone": np.nan}
    )
    clean, result = encode_features(X, y), encode_features(X, table)
    np.testing.assert_allclose(result.scores, [*clean.scores, np.nan, np.nan], atol=1e-5)
    assert result.score == pytest.approx(clean.score, abs=1e-5)
    assert result.to_frame()["target"].tolist() == list(table)


def test_a_fold_in_which_nothing_varies_is_left_out():
    y = np.r_[np.zeros(5), np.arange(10) % 5]
    result = encode_features(y[:, None], y, cv=KFold(3))
    np.testing.assert_allclose([*result.fold_scores[:, 0], result.score], [np.nan, 1, 1, 1])


def test_memory_for_the_work_does_not_grow_with_the_targets(monkeypatch):
    monkeypatch.setattr(KernelSolver, "block_size", 64)
    X, peaks, scores = np.random.default_rng(0).standard_normal((200, 5)), [], []
    for n_targets in (64, 64, 3200):
        y = np.tile(X[:, :1] + X[::-1, :2], n_targets // 2).astype("float32")
        tracemalloc.start()
        scores.append(encode_features(X, y, cv=2).score)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] - peaks[1] < y.nbytes
    assert scores[2] == pytest.approx(scores[1], abs=1e-6)


def test_a_network_finds_its_layer_beside_its_baselines(net, sounds):
    X = [gain * sound for sound in sounds.data for gain in (0.5, 2)]
    voxels = probes.UnitRecorder(net, [2]).fit_transform(X)[:, :3]
    louder = encoders.Resampler(sounds.sfreq, 2 * sounds.sfreq).transform(X)
    result = brain.encode(net, louder, voxels, sfreq=2 * sounds.sfreq, partition_layers=True)
    assert result.by_layer.set_index("layer")["score"].idxmax() == 2
    assert result.score > 0.98
    assert result.baselines.index.tolist() == ["cochleagram", "modulation", "permuted"]
    assert result.by_model["permuted"].item() == result.baselines.loc["permuted", "score"]
    assert result.by_layer["unique_r2"].notna().all()


def test_a_pipeline_and_a_search_give_the_scores_of_encode():
    X = flickers(30, 0.1)
    y = X.std(axis=1, keepdims=True) + np.random.default_rng(0).normal(0, 0.02, (30, 2))
    recorder = probes.UnitRecorder(two_layers, sfreq=SFREQ).fit()
    pipeline = make_pipeline(recorder, brain.BandedRidge(recorder.units_["layer"]))
    options = {"sfreq": SFREQ, "cv": KFold(3), "scoring": "r2"}
    result = brain.encode(two_layers, X, y, **options)
    search = GridSearchCV(pipeline, {"bandedridge__combine": ["average"]}, cv=KFold(3)).fit(X, y)
    assert search.best_score_ == pytest.approx(result.score, abs=1e-5)
    assert brain.encoding_scorer(X, y, **options)(two_layers) == pytest.approx(result.score)


def test_the_scorer_ranks_the_candidates_of_a_search(make_net, sounds):
    voxel = [[sound.std()] for sound in sounds.data]
    scorer = brain.encoding_scorer(sounds.data, voxel, sfreq=sounds.sfreq, cv=2)
    search = GridSearchCV(make_net(max_steps=1), {"n_units": [2, 8]}, scoring=scorer, cv=2)
    assert len(set(search.fit(sounds.data, sounds.target).cv_results_["mean_test_score"])) == 2
    assert scorer(FrozenEstimator(search.best_estimator_)) == scorer(search)
    with pytest.raises(TypeError, match="lag"):
        brain.encoding_scorer(sounds.data, voxel, sfreq=sounds.sfreq, lag=1)


def delayed_envelopes(X, rate, delay):
    courses = probes.UnitRecorder(abs, sfreq=SFREQ, out_sfreq=rate).fit_transform(X)
    n = round(delay * rate)
    return [np.pad(x, [(0, 0), (n, 0)])[:, : x.shape[1] - 1] for x in courses]


@pytest.mark.parametrize(
    ("rate", "delay", "least"), [(100, 0.03, 0.95), (100, 0.15, 0.95), (500, 0.12, 0.8)]
)
def test_time_courses_are_predicted_at_their_lag(rate, delay, least):
    X = [x[: SFREQ - 100 * index] for index, x in enumerate(flickers(8))]
    y = delayed_envelopes(X, rate, delay)
    result = brain.encode(two_layers, X, y, sfreq=SFREQ, cv=2, baselines=False)
    assert result.settings["out_sfreq"] == rate
    assert result.score > least
    assert result.by_layer["p_value"].lt(0.05).tolist() == [False, True]
    assert result.by_model["looks_ahead"].item() == "no"
    too_short = brain.encode(two_layers, X, y, sfreq=SFREQ, cv=2, baselines=False, lags=(0, 0.01))
    assert too_short.score < result.score - 0.2


def test_the_estimator_predicts_time_courses_as_encode_does():
    X = flickers(6)
    y = np.array(delayed_envelopes(X, 100, 0.04)) + np.random.default_rng(0).normal(
        0, 0.02, (6, 1, 100)
    )
    recorder = probes.UnitRecorder(two_layers, sfreq=SFREQ, out_sfreq=100).fit()
    model = make_pipeline(recorder, brain.BandedRidge(recorder.units_["layer"], sfreq=100))
    assert model.fit(X[:4], y[:4]).predict(X[4:]).shape == (2, 1, 100)
    epochs = mne.EpochsArray(y, mne.create_info(["Cz"], 100, "eeg"), verbose="error")
    options = {"cv": [(np.arange(4), np.arange(4, 6))], "scoring": "r2", "baselines": False}
    result = brain.encode(two_layers, X, epochs, sfreq=SFREQ, **options)
    assert result.score == pytest.approx(model.score(X[4:], y[4:]), abs=1e-3)
    assert result.targets.tolist() == ["Cz"]


@pytest.mark.parametrize("n_lead", [0, 1000])
def test_a_sound_starts_at_time_0_of_its_epoch(n_lead):
    X = flickers(6, 0.6)
    spanning = np.pad(X, [(0, 0), (1000, 800)])
    y = np.array(delayed_envelopes(spanning, 100, 0.15))
    epochs = mne.EpochsArray(y, mne.create_info(1, 100, "eeg"), tmin=-0.5, verbose="error")
    options = {"sfreq": SFREQ, "cv": 2, "lags": (0.1, 0.2), "baselines": False}
    assert brain.encode(abs, spanning if n_lead else X, epochs, **options).score > 0.98
    with pytest.raises(ValueError, match=r"could start at -0\.5 s or at 0"):
        brain.encode(abs, spanning[:, ::-1], epochs, **options)


def test_a_perfect_model_reaches_the_ceiling_within_groups():
    rng, groups = np.random.default_rng(0), np.repeat(range(5), 40)
    signal = 3 * groups[:, None] + rng.standard_normal((200, 1))
    trials = signal[:, None] + 2 * rng.standard_normal((200, 4, 10))
    result = encode_features(signal, trials, repeats=True, groups=groups)
    assert result.mean_ceiling == pytest.approx(result.score, abs=0.05)
    assert np.isnan(encode_features(signal, trials, repeats=True, groups=groups % 2).overall["low"])


def test_an_onset_that_all_sounds_share_is_chance():
    rng, X = np.random.default_rng(0), flickers(10, 0.5)
    y = np.exp(-np.arange(50) / 10) + 0.1 * rng.standard_normal((10, 2, 50))

    def clock(sounds):
        return np.exp(-np.arange(sounds.shape[1]) / 200)[None] + abs(sounds)

    result = brain.encode(clock, X, y, sfreq=SFREQ, baselines=False, lags=(0, 0.02))
    assert result.score > 0.7
    assert result.overall["chance"] == pytest.approx(result.score, abs=0.02)
    assert "not shown to be above chance" in repr(result)


def test_a_model_that_looks_ahead_is_named():
    X = flickers(4, 0.5)
    models = {"causal": abs, "scaled": lambda X: abs(X) / X.std()}
    result = brain.encode(models, X, delayed_envelopes(X, 50, 0), sfreq=SFREQ, lags=(0, 0.02))
    assert result.by_model["looks_ahead"].tolist() == ["no", "yes"]
    assert "scaled looks ahead to later sound, unlike causal, cochleagram" in repr(result)


def test_a_probe_stands_for_its_selected_units():
    X = flickers(20, 0.1)
    y = abs(X).mean(axis=1)
    for recorder in (
        probes.UnitRecorder(two_layers),
        probes.UnitRecorder(two_layers, sfreq=SFREQ).fit(),
    ):
        recorder.set_params(select={"layer": "rectified", "unit": 0})
        result = brain.encode(recorder, X, y, sfreq=SFREQ, baselines=False)
        assert result.by_layer["layer"].tolist() == ["rectified"]
        assert result.score == pytest.approx(1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"responses": np.ones((3, 20))}, "20 sounds, but responses has 3 rows"),
        ({"responses": np.ones((20, 3))}, "No target varies"),
        ({"responses": np.r_[np.nan, np.arange(19)]}, "only NaN for the sound in row 0"),
        ({"responses": np.r_[np.inf, np.arange(19)]}, "infinity in row 0"),
        ({"responses": pd.DataFrame({"kind": ["a"] * 20})}, r"\['kind'\] of responses"),
        ({"responses": np.ones((20, 2, 30)), "out_sfreq": 100}, "spans 11 time steps, but .* 30"),
        ({"cv": LeaveOneOut()}, "1 test sounds, but it needs 4 and 4"),
        ({"cv": 30}, "30 folds need as many"),
        ({"lags": (0, 1)}, "for time courses"),
        ({"responses": np.ones((20, 1, 1)), "out_sfreq": 0.5}, "shorter than a step"),
        ({"groups": [1, 2]}, "one label for each"),
        ({"scoring": "auc"}, "scoring must be"),
        ({"model_or_models": np.ones((5, 2))}, r"shape \(20, n_units\)"),
    ],
)
def test_bad_input_is_explained(options, message):
    good = {"model_or_models": abs, "sounds": flickers(20, 0.1), "responses": np.arange(20)}
    with pytest.raises(ValueError, match=message):
        brain.encode(**good | options, sfreq=SFREQ)
