import tracemalloc
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from skneuro import stimuli
from skneuro.encoders import GammatoneCochleagram, ModulationSpectrum, STFTCochleagram, _stft


def test_the_papers_cochleagram_equals_scipys(oddball):
    sound = oddball.conditions["fD1"].waveform
    encoder = STFTCochleagram(sfreq=100_000).fit([sound])
    frequencies, _, spectra = signal.stft(sound, 100_000, nperseg=200, noverlap=100)
    expected = [
        np.abs(spectra[:, max(0, 10 * j - 5) : 10 * j + 5]).mean(axis=1) for j in range(111)
    ]
    (features,) = encoder.transform([sound])
    assert_allclose(features.T, expected, atol=1e-6)
    assert_array_equal(encoder.frequencies_, frequencies)
    assert features[25, 15] == pytest.approx(0.5, rel=1e-5)
    assert encoder.get_feature_names_out()[25] == "12500 Hz"


@given(st.integers(4, 60), st.integers(1, 40), st.integers(60, 3000), st.sampled_from([7, 25, 100]))
def test_any_window_hop_and_rate_equals_scipy(width, hop, n_times, out_sfreq):
    hop, sound = min(hop, width), np.random.default_rng(0).standard_normal(n_times)
    _, times, spectra = signal.stft(sound, 4410, nperseg=width, noverlap=width - hop)
    encoder = STFTCochleagram(4410, window=width / 4410, hop=hop / 4410, out_sfreq=out_sfreq)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_stft, "_CHUNK_VALUES", 500)
        (features,) = encoder.transform([sound])
    assert features.shape[1] == int(n_times / 4410 * out_sfreq + 0.5) + 1
    steps = np.minimum(
        np.floor(np.arange(len(times)) * hop / 4410 * out_sfreq + 0.5 + 1e-9), features.shape[1] - 1
    )
    for step in range(features.shape[1] - 2):
        assert_allclose(
            features[:, step], np.abs(spectra[:, steps == step]).mean(axis=1), atol=1e-5
        )


def test_a_short_click_survives_and_levels_are_kept():
    click = np.zeros(10_000)
    click[4_321] = 1
    quiet, loud = STFTCochleagram().transform([click, 10 * click])
    assert np.flatnonzero(quiet.any(axis=0)).tolist() == [4]
    assert_allclose(loud, 10 * quiet, rtol=1e-5)
    decibels = STFTCochleagram(scale="log", fmax=1000).transform([click, 10 * click])
    assert_allclose(
        decibels[1] - decibels[0], np.tile(20 * (np.arange(11) == 4), (3, 1)), atol=1e-3
    )


def test_memory_stays_small_on_a_long_sound():
    sound = np.ones(10_000_000, dtype=np.float32)
    tracemalloc.start()
    features = STFTCochleagram().transform([sound])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * features.nbytes + sound.nbytes / 4


@pytest.mark.parametrize("kind", [STFTCochleagram, GammatoneCochleagram, ModulationSpectrum])
def test_a_ragged_batch_equals_single_calls(kind, sounds):
    encoder, X = kind(8000), [sounds.data[0], sounds.data[1][:9], sounds.data[0], [0.5]]
    for features, sound in zip(encoder.transform(X), X, strict=True):
        assert_array_equal(features, encoder.transform([sound])[0])
        assert np.isfinite(features).all()
    with pytest.raises(ValueError, match=r"X\[1\] has NaN"):
        encoder.transform([[0.0], [np.nan]])


@pytest.mark.parametrize(("sfreq", "centre"), [(16_000, 1000), (250_000, 20), (250_000, 90_000)])
def test_gammatone_follows_its_analytic_response(sfreq, centre):
    bandwidth = 1.019 * (24.7 + centre / 9.26449)
    encoder = GammatoneCochleagram(sfreq, n_filters=1, fmin=centre, fmax=centre, out_sfreq=2)
    tones = [stimuli.tone(centre + step * bandwidth, 1.5, sfreq=sfreq) for step in (0, 1)]
    # A fourth-order gammatone is down by (1 + 1)^2 one bandwidth away.
    assert_allclose(
        encoder.transform(tones)[:, 0, 2], [0.5, 0.125], rtol=0.03 if centre > 20 else 0.15
    )


def test_gammatone_equals_scipys_recursive_filter_where_that_is_stable(sounds):
    sound, encoder = sounds.data[1], GammatoneCochleagram(8000, n_filters=5, fmin=400, fmax=1500)
    features = encoder.fit_transform([sound])[0]
    for centre, channel in zip(encoder.frequencies_, features, strict=True):
        rectified = np.abs(signal.lfilter(*signal.gammatone(centre, "iir", fs=8000), sound))
        expected = rectified[40:1000].reshape(12, 80).mean(axis=1) * np.pi / 4
        assert_allclose(channel[1:13], expected, atol=0.08 * expected.max())


@given(
    st.sampled_from([8000, 44_100, 250_000]),
    st.integers(1, 40),
    st.integers(1, 3000),
    st.sampled_from([100, 777, 8000]),
)
def test_gammatone_equals_scipys_fir_filters(sfreq, n_filters, n_times, out_sfreq):
    sound = np.random.default_rng(0).standard_normal(n_times)
    encoder = GammatoneCochleagram(sfreq, n_filters=n_filters, fmin=20, out_sfreq=out_sfreq)
    features = encoder.fit_transform([sound])[0]
    edges = encoder._step_edges(n_times, n_times, 1)
    for centre, channel in zip(encoder.frequencies_[::7], features[::7], strict=True):
        taps = signal.gammatone(centre, "fir", order=4, numtaps=sfreq // 5, fs=sfreq)[0]
        gain = abs(taps @ np.exp(-2j * np.pi * centre / sfreq * np.arange(len(taps))))
        rectified = np.abs(np.convolve(sound, taps[:n_times])[:n_times]) * np.pi / 4 / gain
        expected = [rectified[a : max(b, a + 1)].mean() for a, b in pairwise(edges)]
        assert_allclose(channel, expected, rtol=1e-4, atol=1e-5 * max(expected) + 1e-12)


def test_modulation_spectrum_of_an_am_tone():
    sound = stimuli.am_tone(3000, 16, 2, sfreq=16_000, depth=0.5, rms=np.sqrt(1.125 / 2))
    encoder = ModulationSpectrum(n_rates=7, fmin=2, fmax=128, q=2, normalize=False).fit()
    ratio = 16 / encoder.frequencies_
    expected = 0.5 / np.sqrt(2) / np.hypot(1, 2 * (ratio - 1 / ratio))
    assert_allclose(encoder.transform([sound])[0], expected, rtol=1e-3)
    normalised = encoder.set_params(normalize=True).transform(
        [sound, stimuli.tone(500, 2, sfreq=16_000)]
    )
    assert_allclose(normalised, [expected / expected.max(), 0 * expected], rtol=1e-3)


def test_all_three_can_be_tuned_in_a_grid(sounds):
    over_time = FunctionTransformer(
        lambda X: np.log([x.reshape(len(x), -1).mean(axis=1) for x in X])
    )
    pipeline = make_pipeline(STFTCochleagram(), over_time, LogisticRegression())
    grid = [
        {"stftcochleagram": [encoder], f"stftcochleagram__{name}": values}
        for encoder, name, values in [
            (STFTCochleagram(8000), "fmax", [0, 4000]),
            (GammatoneCochleagram(8000, fmin=3500), "fmin", [3599, 100]),
            (ModulationSpectrum(8000, fmax=100), "n_rates", [1, 8]),
        ]
    ]
    search = GridSearchCV(pipeline, grid, cv=2, scoring="neg_log_loss", error_score="raise")
    scores = search.fit(sounds.data, sounds.target).cv_results_["mean_test_score"]
    assert (scores[1::2] > scores[::2]).all()


@pytest.mark.parametrize(
    ("encoder", "message"),
    [
        (STFTCochleagram(100), "under 2 samples"),
        (STFTCochleagram(hop=0.005), "no longer than a window"),
        (STFTCochleagram(scale="dB"), "'linear', 'log'"),
        (GammatoneCochleagram(8000, fmax=5000), "Nyquist"),
        (ModulationSpectrum(3000), "Nyquist"),
    ],
)
def test_bad_parameters_are_named(encoder, message):
    with pytest.raises(ValueError, match=message):
        encoder.fit()
