"""A Pipeline with PCA stays on the fast path, and gives scikit-learn's decision values."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from skneuro.decoding import TimeDecoder, decode

LDA = LinearDiscriminantAnalysis("lsqr", "auto")
FINALS = [
    LDA,
    LinearDiscriminantAnalysis(),
    RidgeClassifier(),
    LogisticRegression(tol=1e-10, max_iter=1000),
    LinearSVC(tol=1e-10, max_iter=100_000),
]


def assert_equals_sklearn(pipeline, X, y, reference=None):
    decoder = TimeDecoder(pipeline).fit(X[10:], y[10:])
    assert decoder.plan_.settings["path"] == "fast"
    expected = [
        clone(reference or pipeline).fit(at[10:], y[10:]).decision_function(at[:10])
        for at in np.moveaxis(X, 2, 0)
    ]
    assert_allclose(decoder.transform(X[:10]), np.swapaxes(expected, 0, 1), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("final", FINALS)
@pytest.mark.parametrize("n_channels", [8, 70])
@pytest.mark.parametrize("pca", [PCA(3), PCA(0.7, whiten=True)])
def test_decisions_equal_sklearn(make_trials, pca, n_channels, final):
    X, y = make_trials(counts=(25, 20, 15), n_channels=n_channels, n_times=3)
    X = 5 + X * np.linspace(1, 3, n_channels)[:, None]
    assert_equals_sklearn(make_pipeline(StandardScaler(), pca, final), X, y)


@pytest.mark.parametrize(
    "front",
    [
        [PCA(2)],
        [StandardScaler(with_mean=False), PCA()],
        [StandardScaler(), "passthrough"],
        [StandardScaler(), PCA("mle")],
        [PCA(2, svd_solver="randomized", iterated_power=0, n_oversamples=1, random_state=0)],
        [PCA(3, svd_solver="arpack", whiten=True, random_state=0)],
    ],
)
def test_other_settings_equal_sklearn(make_trials, front):
    X, y = make_trials(n_channels=8, n_times=2)
    X += 3 * X[:, :1]
    assert_equals_sklearn(make_pipeline(*front, LDA), X, y)


@pytest.mark.parametrize("n_channels", [8, 70])
def test_data_of_low_rank_equal_sklearn(make_trials, n_channels):
    X, y = make_trials(n_channels=n_channels, n_times=2)
    X -= X.mean(axis=1, keepdims=True)  # an average reference
    X[:, 0] = 1
    assert_equals_sklearn(make_pipeline(StandardScaler(), PCA(), RidgeClassifier()), X, y)


def test_large_data_get_exact_components_unless_a_seed_asks_for_the_approximation(make_trials):
    X, y = make_trials(counts=(260, 260), n_channels=60, n_times=1)
    exact = make_pipeline(PCA(5, svd_solver="full"), LDA)
    assert_equals_sklearn(make_pipeline(PCA(5), LDA), X, y, reference=exact)
    assert_equals_sklearn(make_pipeline(PCA(5, random_state=3), LDA), X, y)


def test_settings_that_sklearn_refuses_are_refused(make_trials):
    for n_components, message in [(5, "must be between"), (-1, "n_components"), (0, "0 feature")]:
        with pytest.raises(ValueError, match=message):
            decode(*make_trials(), estimator=make_pipeline(PCA(n_components), LDA))


def test_the_number_of_components_can_be_tuned(make_trials):
    X, y = make_trials(counts=(50, 50), effect=0)
    X[:, 0] *= 100
    X[:, 1] += 4 * y[:, None]
    decoder = TimeDecoder(make_pipeline(PCA(), LDA))
    search = GridSearchCV(decoder, {"estimator__pca__n_components": [1, 2]}, cv=2).fit(X, y)
    assert search.best_params_ == {"estimator__pca__n_components": 2}
    assert np.abs(search.best_estimator_.coef_).argmax(axis=0).tolist() == [1] * 6
