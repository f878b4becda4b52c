import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from scipy import signal

from skneuro.probes import STRFProbe
from skneuro.stimuli import random_chords

OPTIONS = {"sfreq": 4000, "rms": 0.1, "duration": 20, "tmax": 0.08, "n_filters": 12}


def band(sound, hertz, delay):
    sections = signal.butter(2, [hertz / 1.15, hertz * 1.15], "bandpass", fs=4000, output="sos")
    return np.r_[np.zeros(round(delay * 4000)), np.abs(signal.sosfilt(sections, sound))][
        : len(sound)
    ]


def test_fields_are_found_and_so_is_one_that_changes_with_the_level():
    def units(X):
        low, high = band(X[0], 300, 0.05), band(X[0], 1200, 0.02)
        return np.array([low, high, low if X.std() > 0.03 else high])

    rng = np.random.default_rng(0)
    sounds = {
        name: [random_chords(1.0, sfreq=4000, rms=rms, random_state=rng) for _ in range(20)]
        for name, rms in [("loud", 0.1), ("soft", 0.01)]
    }
    tuning = STRFProbe(units, sounds, **OPTIONS).fit().tuning_
    table = tuning.to_frame()
    assert_allclose(table.best_frequency[:2], [300, 1200], rtol=0.25)
    assert_allclose(
        table.latency[:2], [0.05 + 0.005, 0.02 + 0.001], atol=0.005
    )  # with the filters' own
    assert (table.linear_r > 0.7).all()
    assert (table.similarity[:2] > 0.7 * table.reliability[:2]).all()
    assert table.similarity[2] < 0.3 < 0.6 < table.reliability[2]
    assert len(tuning.plot().axes) == 7


@pytest.mark.parametrize(
    "system",
    [
        lambda X: np.ones((8, X.shape[1] // 40)),
        lambda X: torch.randn(8, X.shape[1] // 40),
        lambda X: np.sin(np.geomspace(0.02, 2, 8)[:, None] * np.arange(X.shape[1] // 40)),
    ],
)
def test_a_system_that_ignores_the_sound_has_no_field(system):
    assert STRFProbe(system, **OPTIONS).fit().units_.iloc[:, 2:].isna().all(axis=None)
