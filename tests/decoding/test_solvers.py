"""The batched solvers and scores against scikit-learn and MNE."""

import mne
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mne.decoding import GeneralizingEstimator, SlidingEstimator, cross_val_multiscore
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis as LDA
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.metrics import make_scorer, matthews_corrcoef, roc_auc_score
from sklearn.model_selection import KFold, LeaveOneGroupOut, StratifiedKFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import RobustScaler, StandardScaler
from sklearn.svm import SVC, LinearSVC

from skneuro.decoding import TimeDecoder, decode
from skneuro.decoding._scores._auc import roc_auc
from skneuro.decoding._solvers import _fitted

TIGHT = {"tol": 1e-10, "max_iter": 1_000_000}
FAST = [
    LinearSVC(**TIGHT),
    LinearSVC(C=0.05, class_weight="balanced", intercept_scaling=3, **TIGHT),
    LinearSVC(loss="hinge", **TIGHT),
    LinearSVC(loss="hinge", C=0.3, class_weight={0: 2.0}, fit_intercept=False, **TIGHT),
    LogisticRegression(solver="newton-cg", **TIGHT),
    LogisticRegression(C=20, class_weight="balanced", fit_intercept=False, **TIGHT),
    LDA(),
    LDA(solver="lsqr", shrinkage="auto"),
    LDA(solver="eigen", shrinkage=0.2),
    RidgeClassifier(alpha=3, class_weight="balanced"),
    RidgeClassifier(fit_intercept=False),
]


def scaled(estimator, **options):
    return make_pipeline(StandardScaler(**options), estimator)


def assert_same_solution(estimator, X, y, monkeypatch):
    method = "predict" if isinstance(estimator, Ridge) else "decision_function"
    new = np.random.default_rng(1).standard_normal(X.shape)
    new = X.mean(axis=0) + new * X.std(axis=0)
    fits = [clone(estimator).fit(X[..., t], y) for t in range(X.shape[2])]
    expected = np.stack([getattr(fit, method)(new[..., t]) for t, fit in enumerate(fits)], axis=1)
    with monkeypatch.context() as patch:
        patch.delattr(_fitted, "linear_weights")  # so that no time point falls back
        decoder = TimeDecoder(estimator).fit(X, y)
    assert decoder.plan_.decoder.solver is not None
    assert_allclose(decoder.transform(new), expected, atol=5e-4 * np.abs(expected).max())


@pytest.mark.parametrize("estimator", FAST, ids=repr)
@pytest.mark.parametrize("counts", [(40, 25), (20, 30, 15)])
@pytest.mark.parametrize("n_channels", [2, 20, 90])
def test_solutions_are_scikit_learns(make_trials, monkeypatch, estimator, counts, n_channels):
    X, y = make_trials(counts, n_channels, n_times=2)
    assert_same_solution(estimator, X + 0.5, y, monkeypatch)
    X[:, 0] = 3.3  # a flat channel, among channels in very different units
    X *= np.geomspace(1e-13, 1e-5, n_channels)[:, None]
    assert_same_solution(scaled(estimator), X, y, monkeypatch)


@given(st.integers(0, 10_000), st.integers(1, 15), st.floats(0, 3), st.sampled_from([0.01, 1, 100]))
def test_the_hinge_objective_is_never_above_scikit_learns(make_trials, seed, n_channels, effect, C):
    X, y = make_trials((25, 8), n_channels, 4, effect, seed)
    X = X.round(1)  # repeated values make the solution degenerate
    weights = TimeDecoder(LinearSVC(loss="hinge", C=C)).fit(X, y).models_.weights[:, 0]
    for t, ours in enumerate(weights):
        theirs = LinearSVC(loss="hinge", C=C, tol=1e-6, max_iter=100_000).fit(X[..., t], y)
        signed = np.c_[X[..., t], np.ones(len(y))] * (2 * y - 1)[:, None]
        objectives = [
            w @ w / 2 + C * np.maximum(0, 1 - signed @ w).sum()
            for w in (ours, np.r_[theirs.coef_[0], theirs.intercept_])
        ]
        assert objectives[0] <= objectives[1] * (1 + 1e-6)


@pytest.mark.parametrize(
    "estimator",
    [
        scaled(LogisticRegression(solver="liblinear", class_weight="balanced", **TIGHT)),
        scaled(LinearSVC(**TIGHT), with_mean=False),
        scaled(RidgeClassifier(), with_std=False),
        LDA(priors=[0.2, 0.8]),
        LDA(solver="lsqr"),
    ],
    ids=repr,
)
def test_further_settings(make_trials, monkeypatch, estimator):
    X, y = make_trials()
    assert_same_solution(estimator, X + 1, y, monkeypatch)


@pytest.mark.parametrize("n_channels", [5, 306])
def test_ridge_regression_and_average_reference(make_trials, monkeypatch, n_channels):
    X, y = make_trials((50, 50), n_channels, 2)
    X -= X.mean(axis=1, keepdims=True)
    assert_same_solution(Ridge(alpha=2), X, X[:, 0, 0] + y + 0.1, monkeypatch)
    assert_same_solution(LDA(), X, y, monkeypatch)


@pytest.mark.parametrize("name", ["lda", "svm", "logistic", "ridge"])
@pytest.mark.parametrize("counts", [(30, 20), (20, 20, 10)])
def test_a_time_point_with_no_variance_is_at_chance(make_trials, name, counts):
    X, y = make_trials(counts)
    X[..., 0] = 0.1
    assert decode(X, y, estimator=name).scores[0] == 0.5


def test_where_scikit_learn_stalls_its_own_answer_is_given(make_trials):
    X, y = make_trials()
    ours = TimeDecoder(LogisticRegression()).fit(X * 1e-7, y).coef_
    assert_allclose(ours[:, -1], LogisticRegression().fit(X[..., -1] * 1e-7, y).coef_[0])


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("estimator", "path"),
    [
        (scaled(LDA(solver="lsqr", shrinkage="auto")), "fast"),
        (scaled(LogisticRegression(solver="newton-cg", **TIGHT)), "fast"),
        (LinearSVC(penalty="l1", random_state=0), "general"),
        (LogisticRegression(max_iter=1), "general"),
        (LogisticRegression(l1_ratio=1, solver="liblinear", C=0.1, random_state=0), "general"),
        (LogisticRegression(C=np.inf), "general"),
        (RidgeClassifier(positive=True), "general"),
        (make_pipeline(RobustScaler(), SVC()), "general"),
        (KNeighborsClassifier(), "general"),
    ],
    ids=repr,
)
@pytest.mark.parametrize("generalize", [False, True])
def test_scores_equal_mnes_on_either_path(make_trials, estimator, path, generalize):
    X, y = make_trials(n_times=3)
    wrapper = GeneralizingEstimator if generalize else SlidingEstimator
    cv = StratifiedKFold(2)
    for scoring in ["roc_auc", "accuracy", "balanced_accuracy", "f1"]:
        expected = cross_val_multiscore(wrapper(estimator, scoring, verbose=False), X, y, cv=cv)
        result = decode(X, y, estimator=estimator, cv=cv, scoring=scoring, generalize=generalize)
        assert result.settings["path"] == path
        assert_allclose(result.fold_scores, expected, atol=1e-12)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [(None, "roc_auc_ovr"), ("balanced_accuracy",) * 2, ("neg_log_loss",) * 2,
     (make_scorer(matthews_corrcoef),) * 2, (lambda m, X, y: m[-1].coef_.sum(),) * 2],
)  # fmt: skip
def test_three_string_classes_match_scikit_learn(make_trials, ours, theirs):
    X, codes = make_trials((20, 15, 25), n_times=2)
    y, estimator = np.array(["low", "high", "é"])[codes], scaled(LDA())
    expected = [cross_val_score(estimator, X[..., t], y, scoring=theirs, cv=3) for t in range(2)]
    result = decode(X, y, estimator=estimator, scoring=ours, cv=StratifiedKFold(3))
    assert_allclose(result.fold_scores.T, expected, atol=1e-9)


@pytest.mark.parametrize("scoring", ["r2", "neg_mean_absolute_error"])
def test_regression_matches_mne(make_trials, scoring):
    X, _ = make_trials()
    y, peer = (
        X[:, 0, 2] + X[:, 1, 0],
        GeneralizingEstimator(scaled(Ridge()), scoring, verbose=False),
    )
    result = decode(X, y, estimator="ridge", cv=KFold(3), scoring=scoring, generalize=True)
    assert_allclose(result.fold_scores, cross_val_multiscore(peer, X, y, cv=KFold(3)), atol=1e-9)


def test_settings_that_scikit_learn_refuses_are_refused(make_trials):
    with pytest.raises(ValueError, match="Unsupported set of arguments"):
        decode(*make_trials(), estimator=LinearSVC(loss="hinge", dual=False))


@given(st.integers(0, 1000), st.sampled_from([2, 7, 30, 300]), st.sampled_from([0, 1, 8]))
def test_auc_equals_scikit_learns_with_ties(seed, n, decimals):
    rng = np.random.default_rng(seed)
    positive = np.r_[True, False, rng.random(n - 2) < 0.4]
    values = rng.standard_normal((2, n, 3)).round(decimals)
    expected = [[roc_auc_score(positive, column) for column in row.T] for row in values]
    assert_allclose(roc_auc(values, positive), expected)


def test_blocks_of_time_join_up(make_trials, monkeypatch):
    X, y = make_trials(n_times=30)
    options = {"generalize": True, "window": 3, "return_decisions": True, "return_patterns": True}
    whole = decode(X, y, **options)
    for name in ("_TILE_VALUES", "_TEST_BLOCK_VALUES"):
        monkeypatch.setattr(_fitted, name, 1)
    monkeypatch.setattr(_fitted.Features.spans, "__defaults__", (1, slice(None)))
    for name in ("scores", "decision_values", "patterns"):
        assert_allclose(getattr(decode(X, y, **options), name), getattr(whole, name), atol=1e-10)


def test_muse_oddball_equals_mne(real_data):
    epochs = mne.read_epochs(real_data / "oddball_muse" / "oddball-epo.fif", verbose=False)
    estimator, cv = scaled(LinearSVC(class_weight="balanced")), LeaveOneGroupOut()
    result = decode(epochs, estimator=estimator, cv=cv, groups="run")
    expected = cross_val_multiscore(
        SlidingEstimator(estimator, "roc_auc", verbose=False),
        epochs.get_data(), epochs.events[:, 2], groups=epochs.metadata["run"], cv=cv,
    )  # fmt: skip
    assert_allclose(result.scores, expected.mean(axis=0), atol=5e-4)
    assert result.scores.max() == pytest.approx(0.584, abs=1e-3)
    assert result.times[result.scores.argmax()] == 0.375
    assert result.scores[result.times < 0].mean() == pytest.approx(0.5, abs=2e-3)
