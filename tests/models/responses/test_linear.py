import mne
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge

from skneuro.models import TRFRegressor


def delayed(x, delays):
    """The design of one input, with zeros outside it: (n_times, n_features * n_delays)."""
    times = np.arange(x.shape[1])[:, None] - delays
    inside = (times >= 0) & (times < x.shape[1])
    return (x[:, times * inside] * inside).transpose(1, 0, 2).reshape(x.shape[1], -1)


@pytest.mark.parametrize(("tmin", "tmax"), [(0, 0.1), (-0.05, 0.08), (0.03, 0.07), (-0.06, -0.02)])
def test_it_equals_mnes_receptive_field(tmin, tmax):
    rng = np.random.default_rng(0)
    X, y = rng.random((4, 3, 90)) + 2, rng.standard_normal((4, 2, 90)) - 1
    ours = TRFRegressor(100, tmin, tmax, alphas=3.0).fit(X, y)
    theirs = mne.decoding.ReceptiveField(tmin, tmax, 100, estimator=3.0)
    theirs.fit(X.transpose(2, 0, 1), y.transpose(2, 0, 1))
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-9)
    assert_allclose(ours.predict(X), theirs.predict(X.transpose(2, 0, 1)).transpose(1, 2, 0))


@given(
    st.lists(st.integers(1, 40), min_size=1, max_size=4),
    st.integers(-4, 4),
    st.integers(1, 12),
    st.integers(1, 4),
)
def test_with_silence_it_equals_ridge_on_any_lengths(lengths, first, n_lags, n_features):
    rng, delays = np.random.default_rng(0), np.arange(first, first + n_lags)
    X = [rng.random((n_features, n)) for n in lengths]
    y = [rng.standard_normal((2, n)) for n in lengths]
    ours = TRFRegressor(1, delays[0], delays[-1], 0.5, padding="silence").fit(X, y)
    design = np.vstack([delayed(x, delays) for x in X])
    theirs = Ridge(0.5).fit(design, np.hstack(y).T)
    assert_allclose(ours.coef_.reshape(2, -1), theirs.coef_, atol=1e-8)
    assert_allclose(np.hstack(list(ours.predict(X))).T, theirs.predict(design), atol=1e-8)


def test_repeats_count_as_trials_and_a_missing_trace_as_nothing():
    rng = np.random.default_rng(0)
    X, y = rng.random((5, 2, 50)), rng.standard_normal((5, 3, 2, 50))
    y[0, :, 1] = y[1, 2, 1] = np.nan
    model = TRFRegressor(100, 0, 0.04, 1.0)
    together = model.fit(X, y).coef_
    for channel in range(2):
        trials = y[:, :, channel].reshape(15, 50)
        recorded = ~np.isnan(trials[:, 0])
        alone = model.fit(np.repeat(X, 3, axis=0)[recorded], trials[recorded]).coef_
        assert_allclose(together[channel], alone[0], atol=1e-10)


@pytest.mark.parametrize(("n_sounds", "n_repeats"), [(10, 1), (2, 5), (1, 1)])
def test_each_channel_gets_its_own_penalty(n_sounds, n_repeats):
    rng = np.random.default_rng(0)
    X = np.repeat(rng.standard_normal((n_sounds, 4, 300)), n_repeats, axis=0)
    y = np.stack([X[:, 0], rng.standard_normal(X[:, 0].shape)], axis=1)
    model = TRFRegressor(100, 0, 0.1, [1e-2, 1e6]).fit(X, y)
    assert model.alpha_.tolist() == [1e-2, 1e6]
    assert len(model.plot().axes) == 3
