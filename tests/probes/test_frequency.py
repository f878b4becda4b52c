import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from scipy import signal

from skneuro.models import load_pretrained
from skneuro.probes import FrequencyProbe, UnitRecorder


def test_a_rectified_band_pass_filter_gives_its_analytic_area():
    taps = signal.firwin(101, [800, 1200], pass_zero=False, fs=16_000)
    module = torch.nn.Sequential(torch.nn.Conv1d(1, 1, 101, bias=False), torch.nn.ReLU())
    module[0].weight.data[0, 0] = torch.tensor(taps)
    tuning = FrequencyProbe(module, sfreq=16_000, rms=0.5, layers=["1"]).fit().tuning_
    gains = np.abs(signal.freqz(taps, worN=tuning.frequencies, fs=16_000)[1])
    expected = np.outer(0.5 * 2.0 ** np.arange(-13, 1), gains) / np.pi  # mean of max(sin, 0)
    assert_allclose(tuning.responses[0], expected, rtol=0.02, atol=1e-7)
    needed = 0.1 * tuning.activity_scale[0] * np.pi / gains
    reached = needed < 0.45
    assert (tuning.thresholds(0.1)[0][reached] / needed[reached] > 0.98).all()
    assert (
        tuning.thresholds(0.1)[0][reached & (needed > 1e-3)] / needed[reached & (needed > 1e-3)]
        < 2.04
    ).all()
    assert np.isnan(tuning.thresholds(0.1)[0][needed > 0.55]).all()
    row = tuning.to_frame().iloc[0]
    assert 850 < row.best_frequency < 1150
    assert row.monotonic
    assert row.range == "within"


def test_our_networks_equal_a_plain_pass_and_select_by_frequency(net, sounds, plain_layers):
    probe = FrequencyProbe(net, frequencies=[200, 1000], levels=[0.5, 2]).fit()
    sound = 2 * net.rms_ * np.sin(2 * np.pi * 1000 * np.arange(111 + 160) / 8000)
    for ours, x in [(probe.tuning_.responses[:, 1, 1], sound), (probe.tuning_.silence, 0 * sound)]:
        expected = 1 + np.concatenate(
            [out[:, -160:].mean(axis=1) for out in plain_layers(net.module_, x)]
        )
        assert_allclose(ours, expected, rtol=1e-4)
    low = (probe.units_.best_frequency == 200).to_numpy()
    everything = UnitRecorder(net).fit().transform(sounds.data)
    assert_allclose(
        probe.set_params(select={"best_frequency": 200}).transform(sounds.data), everything[:, low]
    )


def test_the_default_grid_needs_its_frequencies_below_nyquist(net):
    with pytest.raises(ValueError, match="frequencies reaches 5000 Hz"):
        FrequencyProbe(net).fit()


def test_thresholds_far_below_the_usual_level_are_found_or_marked():
    def saturating(X):
        return np.minimum(np.abs(X) / np.array([[1e-2], [1e-5]]), 1)

    options = {"frequencies": [500], "sfreq": 8000, "rms": 0.1}
    tuning = FrequencyProbe(saturating, **options).fit().tuning_
    # The mean of |sin| is 2 / pi, and levels are an octave apart.
    needed = 0.01 * tuning.activity_scale * np.array([1e-2, 1e-5]) * np.pi / 2
    assert_allclose(np.log2(tuning.to_frame().threshold / needed), 0.5, atol=0.53)
    assert tuning.to_frame().range.tolist() == ["within", "within"]
    short = FrequencyProbe(saturating, levels=[1e-4, 1e-3], **options).fit().units_
    assert short.range.tolist() == ["within", "below"]


def test_the_pretrained_networks_thresholds_are_all_inside_the_range():
    assert "below" not in set(FrequencyProbe(load_pretrained("esc10-small")).fit().units_.range)
