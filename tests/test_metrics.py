import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import vectorstrength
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
