"""Each probe, on a small system that is built to have an answer."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal
from scipy.stats import norm

from skneuro import probes, stimuli
from skneuro.decoding import decode
from skneuro.probes import (
    DetectionProbe,
    IntegrationProbe,
    LatencyProbe,
    ModulationProbe,
    ModulationTuning,
    OddballProbe,
    RippleProbe,
)

OPTIONS = {"sfreq": 8000, "rms": 0.1}
SLOT = 1000  # samples from one tone to the next


def slot_units(X):
    """A static unit; one that doubles for a changed tone; one that halves for a repeated tone; and
    one that doubles for a change that breaks a repetition."""
    slots = X[0, : X.shape[1] // SLOT * SLOT].reshape(-1, SLOT)
    level, pitch = np.sqrt(np.mean(slots**2, axis=1)), np.abs(np.fft.rfft(slots)).argmax(axis=1)
    same = np.r_[False, pitch[1:] == pitch[:-1]]
    gains = [np.ones(len(slots)), 2.0 - same, 1 - same / 2, 1.0 + (~same & np.roll(same, 1))]
    return np.repeat(level * np.array(gains), SLOT, axis=1)[None]


def padded(X):
    return slot_units(np.pad(X, [(0, 0), (0, SLOT)]))[..., : X.shape[1]]


@pytest.mark.parametrize("control", ["many_standards", "cascade"])
def test_adaptation_and_prediction_error_against_a_static_unit(control):
    frame = OddballProbe(padded, control=control, **OPTIONS).fit().tuning_.to_frame()
    adapting = [1 / 3, 1 / 3, 1 / 3, 1 / 3, 1 / 3, 0, 1 / 3, 1 / 3, 0]  # (2, 1, 2) has a norm of 3
    surprised = [1 / 3, 1 / 3, 1 / 3, 6**-0.5, 0, 6**-0.5, 1 / 3, 1 / 3, 0]  # (2, 1, 1)
    assert_allclose(frame.iloc[:, 2:], [np.zeros(9), adapting, adapting, surprised], atol=1e-3)


def test_oddball_activations_go_straight_into_decode():
    probe = OddballProbe(padded, select={"unit": 1}, **OPTIONS).fit()
    epochs = probe.epochs("roving")[["deviant", "standard"]]
    assert epochs.get_data().shape[1:] == (1, 12)
    assert decode(epochs, estimator="ridge").scores.min() == 1


def test_sequences_are_what_their_events_say():
    ladder, options = [200, 400, 800, 1600], {"sfreq": 8000, "random_state": 0}
    oddball = stimuli.oddball_sequence(400, 800, **options)
    many = stimuli.many_standards_sequence(ladder, **options)
    roving = stimuli.roving_sequence(ladder, **options)
    groups = stimuli.local_global_sequence(400, 800, **options)
    for sequence in (oddball, many, roving, groups, stimuli.cascade_sequence(ladder, sfreq=8000)):
        tones = sequence.waveform[sequence.events[:, :1] + np.arange(SLOT)]
        assert_array_equal(8 * np.abs(np.fft.rfft(tones)).argmax(axis=1), sequence.frequencies)
    deviants = np.flatnonzero(oddball.names == "deviant")
    assert_array_equal(deviants, np.flatnonzero(oddball.frequencies == 800))
    assert (len(deviants), np.diff(deviants, prepend=-1).min()) == (20, 4)
    assert np.diff(many.frequencies).all()
    assert np.unique(many.frequencies, return_counts=True)[1].tolist() == [50] * 4
    assert_array_equal(roving.names[1:] == "deviant", np.diff(roving.frequencies) != 0)
    assert groups.names[4::5].tolist().count("local_standard/global_deviant") == 5
    assert_array_equal(groups.frequencies == 800, groups.names == "local_deviant/global_standard")


def test_ripple_equals_its_definition():
    times, octaves = np.arange(700)[:, None] / 8000, np.arange(41) / 20
    phases = np.random.default_rng(0).uniform(0, 2 * np.pi, 41)
    envelope = 1 + 0.9 * np.sin(2 * np.pi * (-5 * times + 1.5 * octaves))
    expected = (envelope * np.sin(2 * np.pi * 300 * 2**octaves * times + phases)).sum(axis=1)
    options = {"sfreq": 8000, "band": (300, 1200), "random_state": 0}
    sound = stimuli.ripple(-5, 1.5, 700 / 8000, **options)
    assert_allclose(sound / sound.std(), expected / expected.std(), atol=1e-8)
    assert stimuli.ripple(-5, 1.5, 20, **options).std() == pytest.approx(0.1, rel=0.02)


def test_gabor_filters_prefer_their_own_ripples():
    def gabors(X):
        hertz, _, spectra = signal.stft(X[0], 8000, nperseg=256, noverlap=216, padded=False)
        x, t = np.log2(hertz[8:, None] / 1200), np.arange(-40, 41) / 200
        window = np.exp(-((x / 0.9) ** 2) - (t / 0.1) ** 2) / np.sqrt(hertz[8:, None])
        kernels = [window * np.cos(2 * np.pi * (w * t + s * x)) for w, s in [(8, 1), (-16, 0.5)]]
        return np.array(
            [
                signal.fftconvolve(np.abs(spectra[8:]), k[:, ::-1], "same", axes=1).sum(0)
                for k in kernels
            ]
        )

    frame = RippleProbe(gabors, **OPTIONS).fit().tuning_.to_frame()
    assert frame[["best_rate", "best_scale"]].to_numpy().tolist() == [[8, 1], [-16, 0.5]]
    assert_allclose(frame.direction, [1, -1], atol=0.15)


@pytest.mark.parametrize("natural", [False, True])
@pytest.mark.parametrize("stride", [1, 20])
def test_a_boxcars_window(natural, stride):
    def boxcars(X):
        source = np.pad(X if natural else np.abs(X), [(0, 0), (300, 0)])[:, : X.shape[1]]  # delayed
        units = [signal.lfilter(np.ones(n), 1, source) for n in (80, 640)]
        return np.array([*units, 0 * source])[..., ::stride]

    sounds = [np.random.default_rng(0).standard_normal(400_000)] if natural else None
    durations = np.array([0.005, 0.01, 0.02, 0.04, 0.08, 0.16])
    tuning = (
        IntegrationProbe(boxcars, durations, sounds=sounds, n_segments=200, **OPTIONS).fit().tuning_
    )
    assert_allclose(tuning.windows, [0.01, 0.08, np.nan])
    assert_allclose(tuning.correlations[1, 3:], [0.5, 1, 1], atol=0.2)  # a peak over lags


@pytest.mark.parametrize(
    ("n_intervals", "d_prime"), [(2, np.sqrt(2) * norm.ppf(0.707)), (3, 1.265)]
)
def test_a_rectifiers_threshold_is_the_ideal_observers(n_intervals, d_prime):
    probe = DetectionProbe(
        lambda X: {"rectifier": np.abs(X), "energy": X**2}, [8], np.arange(-27, -8, 3),
        n_intervals=n_intervals, n_trials=600, **OPTIONS,
    )  # fmt: skip
    thresholds = probe.fit().tuning_.thresholds[8]
    # At a fixed RMS, mean |x| falls by m^2 / 4 and varies with an SD of sqrt((1 - 3 / pi) / n).
    m_squared = 4 * d_prime * np.sqrt((1 - 3 / np.pi) / 4000) / np.sqrt(2 / np.pi)
    assert thresholds["rectifier"] == pytest.approx(10 * np.log10(m_squared), abs=1)
    assert np.isnan(thresholds["energy"])


RATES = np.geomspace(2, 512, 9)


def poisson(rng, mean, depth=0.0, rate=1.0, n_trials=10):
    trials = [rng.random(rng.poisson(2 * mean)) for _ in range(n_trials)]
    return [t[2 * rng.random(len(t)) < 1 + depth * np.cos(2 * np.pi * rate * t)] for t in trials]


@pytest.mark.parametrize(("driven", "resting"), [(1, 1), (20, 20), (10, 1)])
def test_untuned_poisson_neurons_are_flat(driven, resting):
    rng = np.random.default_rng(0)
    spikes = [[poisson(rng, driven, n_trials=3) for _ in RATES] for _ in range(400)]
    baseline = [poisson(rng, resting, n_trials=3) for _ in spikes]
    tuning = ModulationTuning.from_spikes(RATES, spikes, baseline, (0, 1))
    assert np.mean((tuning.types() == "flat") & (tuning.types("activity") == "flat")) >= 0.95
    fixed = ModulationTuning(
        RATES, tuning.synchrony, tuning.activity, tuning.baseline, tuning.layers
    )
    assert np.mean(fixed.types() == "flat") < 0.5


def test_tuned_neurons_get_their_curves():
    rng = np.random.default_rng(0)
    depths, means = 1 / np.hypot(1, RATES / 40), 60 + 140 * np.exp(-(np.log2(RATES / 32) ** 2) / 2)
    spikes = [[poisson(rng, m, d, r, 40) for m, d, r in zip(means, depths, RATES, strict=True)]]
    tuning = ModulationTuning.from_spikes(RATES, spikes, [poisson(rng, 20)], (0, 1), ["IC"])
    assert_allclose(tuning.synchrony[0], depths / 2, atol=0.04)
    assert_allclose(tuning.activity[0], means, rtol=0.06)
    row = tuning.to_frame().iloc[0]
    assert (row.temporal_type, row.rate_type) == ("low-pass", "band-pass")
    assert_allclose([row.tucf, row.rbmf], [30, 32], rtol=0.2)
    in_ms = [[[1000 * t for t in trials] for trials in spikes[0]]]
    with pytest.raises(ValueError, match=r"spikes\[0\]\[0\].*seconds"):
        ModulationTuning.from_spikes(RATES, in_ms, [[]], (0, 1))


def moving_average(values, seconds):
    n = round(seconds * 8000)
    totals = np.cumsum(np.pad(values, (n, 0)), dtype=float)
    return (totals[n:] - totals[:-n]) / n


@pytest.mark.parametrize("seed", [0, 1])
def test_windows_rise_with_the_width_and_the_ends_of_the_range_are_marked(seed):
    widths = np.array([0.002, 0.01, 0.025, 0.06, 0.12, 0.2, 0.5, 1.0, 2.0])
    probe = IntegrationProbe(
        lambda X: np.array([moving_average(X[0] ** 2, width) for width in widths]),
        random_state=seed,
        **OPTIONS,
    )
    units = probe.fit().units_
    assert units.range.tolist() == ["below", *["within"] * 6, "above", "above"]
    assert (np.diff(units.window[:7]) > 0).all()
    assert_allclose(np.log2(units.window[1:7] / widths[1:7]), -0.2, atol=0.7)
    assert units.window[7:].isna().all()


def test_a_models_noise_does_not_lengthen_its_window():
    def noisy(X):
        clean = moving_average(X[0] ** 2, 0.04)
        return clean + 0.7 * clean.std() * torch.randn(len(clean)).numpy()

    probe = IntegrationProbe(noisy, [0.005, 0.015, 0.045, 0.135], **OPTIONS)
    assert probe.fit().tuning_.windows == pytest.approx([0.045])


def test_rate_tuning_is_measured_above_the_frame_rates_limit():
    def frames(X):
        band = signal.butter(2, [70, 140], "bandpass", fs=8000, output="sos")
        rectified = np.abs(signal.sosfilt(band, np.abs(X[0])))
        return rectified[: len(rectified) // 160 * 160].reshape(-1, 160).mean(axis=1)

    tuning = ModulationProbe(frames, **OPTIONS).fit().tuning_
    assert tuning.types("activity").tolist() == ["band-pass"]
    assert tuning.best_frequency("activity") == pytest.approx(105, abs=1)
    assert_array_equal(np.isnan(tuning.synchrony[0]), tuning.rates >= 25)


@pytest.mark.parametrize("noise", [0.0, 0.3])
def test_tuning_survives_a_position_code_and_noise(noise):
    def low_pass(X):
        envelope = moving_average(np.abs(X[0]), 0.01) / 0.065
        rhythm = 1 + np.sin(2 * np.pi * 30 * np.arange(len(envelope)) / 8000)
        return envelope + rhythm + noise * torch.rand(len(envelope)).numpy()

    tuning = ModulationProbe(low_pass, **OPTIONS).fit().tuning_
    assert tuning.types().tolist() == ["low-pass"]
    assert tuning.cutoff_frequency() == pytest.approx(36, rel=0.1)  # where sinc(f / 100) is 0.8
    assert (tuning.noise is None) == (noise == 0)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_logarithmic_layer_has_the_same_tuning_at_any_level(sign):
    def log_spectrogram(X):
        power = np.abs(signal.stft(X[0], nperseg=128, noverlap=96, padded=False)[2]) ** 2
        return sign * np.log(power + 1e-20) - 30 * (sign < 0)

    quiet, loud = (
        ModulationProbe(log_spectrogram, sfreq=8000, rms=rms).fit().tuning_ for rms in (0.01, 0.1)
    )
    assert_allclose(quiet.synchrony, loud.synchrony, atol=1e-3)
    assert_array_equal(quiet.types(), loud.types())
    assert np.mean(quiet.types() == "low-pass") > 0.9


def test_a_delayed_detector_peaks_at_its_delay():
    def detectors(X):
        onsets = np.abs(X[0]) * (np.cumsum(np.abs(X[0]) > 0) < 20)
        return np.array([np.pad(onsets, (n, 0))[: len(onsets)] for n in (400, 1000, 2400)])

    tone = stimuli.Stimulus.from_tones([(0, 0.1, 1000, 70)], sfreq=8000, tmin=-0.1, tmax=0.6)
    units = LatencyProbe(detectors, {"tone": tone}, sfreq=8000).fit().units_
    assert_allclose(units.latency, [0.05, 0.125, 0.3], atol=0.003)
    assert units["class"].tolist() == ["onset", "offset", "danger"]


def test_a_rhythm_or_an_allowed_delay_does_not_lengthen_a_window():
    def units(X):
        energy = np.convolve(X[0] ** 2, np.ones(100) / 100)[: X.shape[1]]
        rhythm = 0.01 * np.sin(2 * np.pi * 7 * np.arange(len(energy)) / 2000)
        return np.array([energy, energy + rhythm, np.r_[np.zeros(800), energy][: len(energy)]])

    probe = probes.IntegrationProbe(units, warmup=0.5, sfreq=2000, rms=0.1)
    assert_allclose(probe.fit().tuning_.windows, 0.036, atol=0.012)


def test_a_noisy_unit_that_hears_keeps_its_mismatch_indices():
    def unit(X):
        return np.abs(X) + 0.1 * torch.rand(X.shape).numpy()

    units = probes.OddballProbe(unit, sfreq=8000, rms=0.1).fit().units_
    assert abs(units.csi[0]) < 0.02
