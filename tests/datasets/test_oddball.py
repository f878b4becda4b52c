"""The simulated experiment, and the paper's analysis of it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skneuro.datasets import make_oddball
from skneuro.decoding import decode
from skneuro.stats import cluster_test
from skneuro.stimuli import Stimulus


def during(times, start, stop):
    return (times >= start) & (times <= stop)


def test_the_design_is_the_papers(oddball):
    assert len(oddball.epochs) == 14
    assert oddball.epochs[0].get_data().shape == (800, 2, 111)
    assert len(oddball.epochs[0]["frequency/S"]) == 2 * len(oddball.epochs[0]["iD2"]) == 200
    assert len({id(sound) for sound in oddball.sounds}) == 5
    louder = oddball.sounds[oddball.labels.tolist().index("iD1")]
    assert_allclose(louder[10_000:20_000].std() / louder[65_000:75_000].std(), 10**0.5, rtol=1e-4)
    assert np.abs(np.fft.rfft(oddball.conditions["fD2"].waveform[10_000:20_000])).argmax() == 750
    assert_allclose(oddball.conditions["S"].intervals, [(0, 0.1), (0.55, 0.65)])


def test_responses_average_the_subjects_and_approach_the_truth(oddball):
    for name, truth in oddball.truth.items():
        grand = np.mean([epochs[name].get_data().mean(axis=(0, 1)) for epochs in oddball.epochs], 0)
        assert_allclose(oddball.responses[oddball.labels == name].mean(axis=0), grand, atol=1e-15)
        assert np.std(grand - truth) < 1e-6


def test_noise_is_coloured_and_null_data_have_no_effect():
    null = make_oddball(1, effect=0, random_state=0)
    assert np.ptp(list(null.truth.values()), axis=0).max() == 0
    noise = null.epochs[0].get_data() - null.truth["S"]
    power = (np.abs(np.fft.rfft(noise * np.hanning(111), 1000)) ** 2).mean(axis=(0, 1))
    assert power[30] > 3 * power[200] > 100 * power[450]
    assert_array_equal(null.responses, make_oddball(1, effect=0, random_state=0).responses)


@pytest.mark.parametrize(
    ("contrast", "found", "absent"),
    [
        ("fSD1", [(0.35, 0.45), (0.66, 0.74)], [(0.9, 1)]),
        ("iSD1", [(0.35, 0.45), (0.66, 0.74)], []),
        ("iSD2", [(0.86, 1)], [(0.6, 0.72)]),
        ("fD1D2", [], [(0.3, 1)]),
    ],
)
def test_the_planted_waves_are_found(oddball, contrast, found, absent):
    results = [decode(epochs) for epochs in oddball.contrast(contrast)]
    significant = cluster_test(results, tail=1, random_state=0).significant
    for window in found:
        assert significant[during(oddball.times, *window)].all()
    for window in [(-0.1, -0.01), *absent]:
        assert not significant[during(oddball.times, *window)].any()


def test_opposite_waves_generalise_below_chance(oddball):
    options = {"estimator": "svm", "scoring": "accuracy", "cv": "paper", "n_repeats": 1}
    results = [
        decode(e, generalize=True, random_state=0, **options) for e in oddball.contrast("fSD2")
    ]
    group = cluster_test(results, n_permutations=200, random_state=0)
    block = np.ix_(during(oddball.times, 0.37, 0.43), during(oddball.times, 0.68, 0.72))
    assert group.significant[block].all()
    assert group.mean[block].max() < 0.5


def test_tones_must_fit_their_epoch():
    with pytest.raises(ValueError, match="in order"):
        Stimulus.from_tones([(0.9, 0.2, 100, 80)], sfreq=1000, tmin=0, tmax=1)
    with pytest.raises(ValueError, match="Nyquist"):
        Stimulus.from_tones([(0, 0.2, 600, 80)], sfreq=1000, tmin=0, tmax=1)
