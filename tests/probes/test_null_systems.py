"""Each probe, on systems that ignore the sound. None may find anything."""

import random

import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal
from scipy import signal
from torch import nn

from skneuro import probes
from skneuro.stimuli import Stimulus

SFREQ, HOP, N_UNITS = 8000, 80, 12
OPTIONS = {"sfreq": SFREQ, "rms": 0.1}
TONE = {"tone": Stimulus.from_tones([(0, 0.1, 1000, 70)], sfreq=SFREQ, tmin=-0.1, tmax=0.6)}


def n_frames(X):
    return X.shape[-1] // HOP


def constant(X):
    return np.linspace(-2, 3, N_UNITS)[:, None] * np.ones(n_frames(X))


def position_code(X):
    hertz = np.geomspace(0.3, 40, N_UNITS)[:, None]
    return np.sin(2 * np.pi * hertz * np.arange(n_frames(X)) * HOP / SFREQ + hertz)


def ramp_over_the_input(X):
    return np.linspace(0, 1, n_frames(X)) ** np.arange(1, N_UNITS + 1)[:, None]


def frozen_noise(X):
    return np.random.default_rng(0).random((N_UNITS, n_frames(X)))


def gaussian_noise(X):
    return torch.randn(N_UNITS, n_frames(X))


def spikes(X):
    return torch.poisson(torch.full((N_UNITS, n_frames(X)), 0.5))


def rare_spikes(X):
    return torch.poisson(torch.full((N_UNITS, n_frames(X)), 0.02))


def slow_noise(X):
    return signal.lfilter([1], [1, -0.98], gaussian_noise(X).numpy())


def noisy_position_code(X):
    return position_code(X) + 0.3 * gaussian_noise(X).numpy()


STEADY = [constant, position_code, ramp_over_the_input, frozen_noise]
NOISY = [gaussian_noise, spikes, noisy_position_code]
every_system = pytest.mark.parametrize("system", STEADY + NOISY)


@every_system
def test_no_modulation_tuning(system):
    tuning = probes.ModulationProbe(system, **OPTIONS).fit().tuning_
    for curve in ("synchrony", "activity"):
        assert set(tuning.types(curve)) == {"flat"}
        assert np.isnan(tuning.cutoff_frequency(curve, "last_significant")).all()


@every_system
def test_no_threshold_for_tones(system):
    units = probes.FrequencyProbe(system, **OPTIONS).below_nyquist(SFREQ).fit().units_
    assert units.best_frequency.isna().all()
    assert set(units.range) == {"above"}


@every_system
def test_no_best_ripple(system):
    units = probes.RippleProbe(system, scales=[0, 1], **OPTIONS).fit().units_
    assert units[["best_rate", "best_scale", "direction"]].isna().all(axis=None)


@every_system
def test_no_integration_window(system):
    units = probes.IntegrationProbe(system, [0.01, 0.04, 0.16], **OPTIONS).fit().units_
    assert units.window.isna().all()
    assert set(units.range) == {"none"}


@every_system
def test_no_detection_threshold(system):
    table = probes.DetectionProbe(system, **OPTIONS).fit().tuning_.to_frame()
    assert table.threshold.isna().all()
    assert set(table.range) == {"above"}


@every_system
def test_no_latency(system):
    units = probes.LatencyProbe(system, TONE, sfreq=SFREQ).fit().units_
    assert set(units["class"]) == {"zero"}


@pytest.mark.parametrize("system", [*STEADY, *NOISY, rare_spikes, slow_noise])
def test_no_mismatch_response(system):
    indices = probes.OddballProbe(system, **OPTIONS).fit().units_.iloc[:, 2:]
    assert indices.isna().all(axis=None)


@pytest.mark.parametrize("system", [rare_spikes, slow_noise])
def test_noise_with_heavy_tails_is_hardly_ever_tuned(system):
    runs = [probes.ModulationProbe(system, **OPTIONS, random_state=s).fit() for s in range(3)]
    assert sum((run.tuning_.types() != "flat").sum() for run in runs) <= 1


def test_the_published_protocol_is_fooled_by_a_position_code():
    probe = probes.ModulationProbe(position_code, "paper", duration=2, n_carriers=1, **OPTIONS)
    assert np.mean(probe.fit().tuning_.types() != "flat") > 0.5


def test_a_rhythm_that_grows_with_the_level_is_no_synchrony():
    def gated(X):
        return np.mean(np.abs(X[:, SFREQ // 4 :])) ** 4 * (1 + position_code(X))

    assert set(probes.ModulationProbe(gated, **OPTIONS).fit().tuning_.types()) == {"flat"}


class Noisy(nn.Module):
    def __init__(self, source):
        super().__init__()
        self.source, self.out, self.generator = source, nn.Identity(), torch.Generator()

    def forward(self, x):
        draw = {
            "torch": lambda: torch.rand(1),
            "numpy": np.random.rand,
            "python": random.random,
            "own": lambda: torch.rand(1, generator=self.generator),
        }[self.source]
        return self.out(0 * x + draw())


@pytest.mark.parametrize("source", ["torch", "numpy", "python", "own"])
def test_a_models_noise_is_fresh_and_seeded(source):
    def record(level=0.0, **options):
        recorder = probes.UnitRecorder(Noisy(source), ["out"], sfreq=SFREQ, **options).fit()
        return recorder.transform(np.full((4, 100), level))[:, 0]

    def states():
        return torch.get_rng_state().tolist(), np.random.get_state()[1:3], random.getstate()  # noqa: NPY002

    before, first = states(), record()
    np.testing.assert_equal(states(), before)
    assert_array_equal(record(), first)
    assert len({*first, *record(random_state=1), *record(level=0.5)}) == 12
    if source == "own":  # each process gets a copy of the generator
        assert_array_equal(record(n_jobs=2), first)
