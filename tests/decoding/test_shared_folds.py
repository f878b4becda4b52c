"""Folds that are fitted together, against scikit-learn's fit of each alone."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis as LDA
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold, StratifiedShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from skneuro.decoding import TimeGeneralizer, decode
from skneuro.decoding._solvers import _fitted
from skneuro.decoding._solvers._losses import _exp
from skneuro.decoding._solvers._small_matrices import cholesky, solve_cholesky

TIGHT = {"tol": 1e-10, "max_iter": 1_000_000}
MARGINS = [
    LinearSVC(C=0.3, class_weight="balanced", intercept_scaling=3, **TIGHT),
    LinearSVC(loss="hinge", class_weight={0: 2.0}, **TIGHT),
    LogisticRegression(solver="newton-cg", class_weight="balanced", **TIGHT),
    LogisticRegression(solver="newton-cg", C=100, **TIGHT),
]
SCALERS = [{}, {"with_mean": False}, {"with_std": False}]


def assert_same_decisions(estimator, X, y, splits, tolerance):
    sums, counts = [0] * len(y), np.zeros(len(y))
    for train, test in splits:
        fits = [clone(estimator).fit(X[train, :, t], y[train]) for t in range(X.shape[2])]
        values = [fit.decision_function(X[test, :, t]) for t, fit in enumerate(fits)]
        for trial, value in zip(test, np.stack(values, axis=1), strict=True):
            sums[trial] += value
            counts[trial] += 1
    tested = np.flatnonzero(counts)
    expected = np.array([sums[trial] / counts[trial] for trial in tested])
    with pytest.MonkeyPatch.context() as patch:
        patch.delattr(_fitted, "linear_weights")  # so that no time point falls back
        result = decode(X, y, estimator=estimator, cv=splits, ordered=False, return_decisions=True)
    atol = tolerance * np.median(np.abs(expected))
    assert_allclose(result.decision_values[tested], expected, rtol=tolerance, atol=atol)


@given(
    st.integers(0, 1000),
    st.sampled_from([(60, 25), (30, 45, 20)]),
    st.sampled_from([1, 3, 17]),
    st.sampled_from(["auto", 0.3, None]),
    st.sampled_from(SCALERS),
    st.sampled_from([0.4, 0.8]),
)
def test_lda_in_any_unit(make_trials, seed, counts, n_channels, shrinkage, scaler, train_size):
    X, y = make_trials(counts, n_channels, 2, 1, seed)
    X = (X + 30) * 10.0 ** -(seed % 14)
    splits = StratifiedShuffleSplit(3, train_size=train_size, test_size=0.2, random_state=seed)
    estimator = make_pipeline(StandardScaler(**scaler), LDA("lsqr", shrinkage))
    assert_same_decisions(estimator, X, y, list(splits.split(X, y)), 1e-6)


@pytest.mark.parametrize("n_channels", [4, 130])
def test_lda_with_a_huge_artefact_and_flat_channels(make_trials, n_channels):
    X, y = make_trials((150, 110), n_channels, 2)
    X[:, 0] = 3.3
    X[y == 0, 1] = 0.1
    X[:, 2] = 0.7
    X[5, 2] = 2  # flat in only one fold
    X[-5, 3] = 1e9
    estimator = make_pipeline(StandardScaler(), LDA("lsqr", "auto"))
    assert_same_decisions(estimator, X, y, list(StratifiedKFold(4).split(X, y)), 1e-5)


def test_many_folds_and_trials_that_are_drawn_twice(make_trials):
    X, y = make_trials((40, 30), 3, 1)
    splits = list(StratifiedShuffleSplit(30, test_size=0.2, random_state=0).split(X, y))
    assert_same_decisions(LDA("lsqr", "auto"), X, y, splits, 1e-8)
    repeated = [(np.r_[train, train[:9]], test) for train, test in splits[:3]]
    assert_same_decisions(LDA("lsqr", "auto"), X, y, repeated, 1e-8)


@pytest.mark.parametrize("size", [1, 5, 96, 97, 128, 203])
def test_cholesky_solves_as_numpy_does(size):
    rows = np.random.default_rng(size).standard_normal((size, 2 * size))
    matrix, factor, solution = rows @ rows.T, np.full((size, size), np.nan), np.empty(size)
    cholesky(np.triu(matrix), factor)
    solve_cholesky(factor, rows[:, 0].copy(), solution)
    assert_allclose(solution, np.linalg.solve(matrix, rows[:, 0]), atol=1e-12)


@pytest.mark.parametrize("classifier", MARGINS, ids=repr)
@pytest.mark.parametrize("counts", [(100, 60), (50, 70, 40)])
@pytest.mark.parametrize("n_channels", [3, 40, 100])
def test_margins_in_any_unit(make_trials, classifier, counts, n_channels):
    X, y = make_trials(counts, n_channels, 2)
    X[:, 0] = 3.3
    X = (X + 5) * np.geomspace(1e-13, 1e-5, n_channels)[:, None]
    splits = list(StratifiedKFold(3).split(X, y))
    assert_same_decisions(make_pipeline(StandardScaler(), classifier), X, y, splits, 2e-3)


@pytest.mark.parametrize("classifier", MARGINS[::2], ids=repr)
def test_margins_with_a_huge_artefact(make_trials, classifier):
    X, y = make_trials((60, 40), 4, 2)
    X[5, 1] = 1e9
    splits = list(StratifiedKFold(4).split(X, y))
    assert_same_decisions(make_pipeline(StandardScaler(), classifier), X, y, splits, 2e-3)


def test_weights_of_zero_keep_nothing_of_the_test_trials():
    """With a rare class and no effect, the hinge's weights are 0, and rounding ranks the trials."""
    X, y = np.random.default_rng(0).standard_normal((100, 3, 1000)), np.arange(100) % 5 == 0
    estimator = make_pipeline(StandardScaler(), LinearSVC(loss="hinge"))
    scores = decode(X, y, estimator=estimator, cv=StratifiedKFold(5)).scores
    assert abs(scores.mean() - 0.5) < 4 * scores.std() / np.sqrt(len(scores))


@given(st.floats(-64, 64))
def test_the_polynomial_is_the_exponential(x):
    assert _exp(x) == pytest.approx(np.exp(x), rel=1e-12, abs=0)


def test_threads_share_the_scoring_of_many_trials(make_trials):
    X, y = make_trials((200, 200), 2, 20)
    generalizer = TimeGeneralizer(n_jobs=2).fit(X, y)
    expected = [roc_auc_score(y, values) for values in generalizer.transform(X)[:, :, 7].T]
    assert_allclose(generalizer.score_times(X, y)[:, 7], expected)
