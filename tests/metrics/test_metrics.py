import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import vectorstrength
from scipy.special import erf
from sklearn.metrics import balanced_accuracy_score

from skneuro import metrics


@given(st.integers(0, 1000), st.floats(0.5, 400))
def test_vector_strength_of_spike_counts_equals_scipy(seed, rate):
    spikes = np.random.default_rng(seed).integers(0, 2000, 50)
    counts = np.bincount(spikes, minlength=2000)
    expected = vectorstrength(spikes / 1000, 1 / rate)[0]
    assert metrics.vector_strength(counts, rate, 1000) == pytest.approx(expected)


def test_vector_strength_of_known_responses():
    wave = np.sin(2 * np.pi * 5 * np.arange(10_000) / 10_000)
    responses = [1 + wave, np.maximum(wave, 0), np.ones_like(wave), 0 * wave]
    strengths = metrics.vector_strength(responses, 5, 10_000)
    np.testing.assert_allclose(strengths, [0.5, np.pi / 4, 0, 0], atol=1e-5)
    with pytest.raises(ValueError, match="negative"):
        metrics.vector_strength(wave, 5, 10_000)


@given(st.integers(0, 1000))
def test_frame_accuracy_is_balanced_accuracy_over_counted_frames(seed):
    rng = np.random.default_rng(seed)
    true, predicted = ([rng.choice(list("abc"), n) for n in (40, 90)] for _ in range(2))
    mask = [rng.random(len(frames)) < 0.8 for frames in true]
    flat = [np.concatenate(frames)[np.concatenate(mask)] for frames in (true, predicted)]
    expected = pytest.approx(balanced_accuracy_score(*flat))
    assert metrics.frame_accuracy(true, predicted, mask=mask) == expected
    assert metrics.frame_accuracy(*flat) == expected


def test_frame_accuracy_with_a_label_per_sound():
    assert metrics.frame_accuracy([1, 2], [[1, 1, 1, 2], [2]]) == (0.75 + 1) / 2
    with pytest.raises(ValueError, match=r"\(2,\).*\(3,\)"):
        metrics.frame_accuracy([[1, 1]], [[1, 1, 1]])


@given(st.integers(0, 1000), st.integers(1, 4), st.integers(6, 60), st.sampled_from([0, 0.3, 1]))
def test_sample_entropy_equals_a_brute_force_count(seed, m, n, r):
    x = np.random.default_rng(seed).integers(0, 4, (3, n)).astype(float)  # distances tie with r

    def brute_force(series, radius):
        longer, shorter = (
            sum(
                np.abs(series[i : i + k] - series[j : j + k]).max() <= radius
                for i in range(n - m)
                for j in range(i)
            )
            for k in (m + 1, m)
        )
        return -np.log(longer / shorter) if longer else np.nan

    expected = [[brute_force(s, r) for s in x], [brute_force(s, r * s.std()) for s in x]]
    ours = [metrics.sample_entropy(x, m, r, relative=relative) for relative in (False, True)]
    np.testing.assert_allclose(ours, expected)


def test_sample_entropy_of_known_series():
    noise = np.random.default_rng(0).standard_normal(20_000)
    assert metrics.sample_entropy(noise) == pytest.approx(-np.log(erf(0.15 / 2)), abs=0.02)
    assert metrics.sample_entropy(np.full(50, 0.1)) == 0
    assert np.isnan(metrics.sample_entropy(np.arange(8)))
    with pytest.raises(ValueError, match="NaN"):
        metrics.sample_entropy([1, 2, 3, np.nan])


def test_normalized_correlation_sees_through_the_noise():
    rng = np.random.default_rng(0)
    signal, unrelated = rng.standard_normal((2, 20_000))
    repeats = signal + 2 * rng.standard_normal((4, 20_000))
    assert metrics.noise_ceiling(repeats) == pytest.approx(np.sqrt(0.5), abs=0.02)
    predictions = np.array([3 * signal + 1, signal + unrelated, np.ones_like(signal)])
    scores = metrics.normalized_correlation(np.stack([repeats] * 3, axis=1), predictions)
    np.testing.assert_allclose(scores, [1, np.sqrt(0.5), np.nan], atol=0.03)
    assert np.isnan(metrics.normalized_correlation([signal, -signal], signal))
    with pytest.raises(ValueError, match=r"\(5,\).*\(20000,\)"):
        metrics.normalized_correlation(repeats, signal[:5])


def test_vector_strength_takes_subclasses_of_arrays():
    activity = np.ma.array(1 + np.cos(2 * np.pi * 4 * np.arange(1000) / 1000))
    assert metrics.vector_strength(activity, 4, 1000) == pytest.approx(0.5)
