"""Decoding over time and frequency equals MNE's over one axis, at each point of the other."""

import mne
import numpy as np
import pandas as pd
import pytest
from mne.decoding import GeneralizingEstimator, cross_val_multiscore
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import KFold
from sklearn.naive_bayes import GaussianNB

import skneuro
from skneuro.decoding import cross_decode, decode, decode_subjects
from skneuro.decoding._scores import _cross_validation

NAMES = ["Fz", "C3", "Cz", "C4", "Pz"]
CHAIN = np.eye(5, k=1) + np.eye(5, k=-1)


@pytest.fixture
def power():
    """Noise of shape (80, 5, 3, 4), with an effect in the last channel at [1:, 2:]."""
    rng = np.random.default_rng(0)
    y, X = rng.permutation(80) % 2, rng.standard_normal((80, 5, 3, 4))
    X[:, -1, 1:, 2:] += 3 * y[:, None, None]
    return X, y


@pytest.fixture(scope="module")
def tfr():
    """Noise, with a burst at 20 Hz and 0.5 s whose phase is random, in one class."""
    rng, times = np.random.default_rng(0), np.arange(100) / 100
    y, X = rng.permutation(60) % 2, rng.standard_normal((60, 6, 100))
    burst = np.sin(2 * np.pi * (20 * times + rng.random((60, 1))))
    X[:, :2] += (2 * y[:, None] * burst * np.exp(-(((times - 0.5) / 0.08) ** 2)))[:, None]
    X[:, -1] *= 1 + 5 * y[:, None]
    info = mne.create_info([*NAMES, "EOG"], 100, 5 * ["eeg"] + ["eog"])
    epochs = mne.EpochsArray(
        1e-6 * X,
        info.set_montage("spherical_1020"),
        np.c_[np.arange(60) * 200, 0 * y, y + 1],
        event_id={"rest": 1, "burst": 2},
        metadata=pd.DataFrame({"run": np.arange(60) // 20, "loud": y}),
        verbose="error",
    )
    options = {"n_cycles": 4, "decim": 25, "picks": "all", "verbose": "error"}
    return epochs.compute_tfr("morlet", [8.0, 20.0, 40.0], **options)


@pytest.mark.parametrize("estimator", [RidgeClassifier(), GaussianNB()])
def test_scores_equal_mne(power, estimator, monkeypatch):
    monkeypatch.setattr(_cross_validation, "_PART_CELLS", 9)
    (X, y), cv = power, KFold(2)
    peer = GeneralizingEstimator(estimator, "accuracy", verbose=False)

    def by_mne(slices):
        return np.array([cross_val_multiscore(peer, part, y, cv=cv).mean(0) for part in slices])

    options = {"estimator": estimator, "cv": cv, "scoring": "accuracy"}
    over_time = decode(X, y, generalize=True, **options)
    assert over_time.dims == ("frequency", "train_time", "test_time")
    assert_allclose(over_time.scores, by_mne(np.moveaxis(X, 2, 0)))
    over_freqs = decode(X, y, generalize="frequency", **options)
    assert over_freqs.dims == ("train_frequency", "test_frequency", "time")
    assert_allclose(over_freqs.scores, np.moveaxis(by_mne(np.moveaxis(X, 3, 0)), 0, -1))
    plain = decode(X, y, **options)
    for matrix in (over_time, over_freqs):
        assert matrix.diagonal().dims == plain.dims == ("frequency", "time")
        assert_allclose(matrix.diagonal().fold_scores, plain.fold_scores)


@pytest.mark.parametrize("generalize", [False, True])
@pytest.mark.parametrize("searchlight", [False, CHAIN])
def test_a_slice_equals_decoding_that_frequency(power, generalize, searchlight):
    X, y = power
    options = {"window": 2, "return_decisions": True, "return_patterns": True}
    options |= {"generalize": generalize, "searchlight": searchlight}
    ours = decode(X, y, freqs=[4, 8, 16], **options).select(frequency=8.5)
    alone = decode(X[:, :, 1], y, **options)
    assert ours.dims == alone.dims
    for name in ("scores", "fold_scores", "decision_values", "coef", "patterns"):
        assert_allclose(getattr(ours, name), getattr(alone, name), atol=1e-9)


@pytest.mark.parametrize("generalize", [False, "time", "frequency"])
def test_permutations_find_the_planted_cells(power, generalize, tmp_path):
    options = {"searchlight": CHAIN, "n_permutations": 39, "random_state": 0}
    result = decode(*power, generalize=generalize, **options)
    planted = np.zeros(result.scores.shape, dtype=bool)
    axes = {False: np.s_[1:, 2:], "time": np.s_[1:, 2:, 2:], "frequency": np.s_[1:, 1:, 2:]}
    planted[3:, *axes[generalize]] = True
    assert_array_equal(result.significant, planted)
    result.save(tmp_path / "result")
    loaded = skneuro.load_result(tmp_path / "result")
    assert loaded.to_frame().columns.tolist()[: len(result.dims)] == list(result.dims)
    assert loaded.plot().axes[0].images[0].get_array().max() == result.scores.max()
    assert "frequenc" in repr(loaded)


def test_epochs_tfr_bring_their_axes_labels_runs_and_good_channels(tfr):
    result = decode(tfr)
    peak = result.to_frame().sort_values("score").iloc[-1]
    assert (peak["frequency"], peak["time"]) == (20, 0.5)
    assert result.classes.tolist() == ["rest", "burst"]
    assert (result.settings["sfreq"], result.settings["n_folds"]) == (4, 3)
    array = decode(tfr.data[:, :5], tfr.events[:, 2], groups=tfr.metadata["run"])
    assert_allclose(result.scores, array.scores)
    assert result.plot().axes[0].get_ylabel() == "Frequency (Hz)"
    assert decode(tfr, searchlight=True).plot().axes[0].get_ylabel() == "20 Hz"


def test_it_works_with_the_other_calls(tfr):
    options = {"n_permutations": 19, "random_state": 0}
    first, second = tfr[:30], tfr[30:].reorder_channels(NAMES[::-1])
    odd = np.arange(60) % 2 == 1
    for result in [
        *decode_subjects([tfr], y="loud", **options),
        *decode_subjects([first], test=second, **options),
        decode([first, tfr[30:]], pool=True, **options),
    ]:
        assert result.significant[1, 2]
        assert not result.significant[0].any()
    crossed = cross_decode(tfr, train=odd, test=~odd, **options)
    assert crossed.p_values[1, 2] < np.delete(crossed.p_values, 6).min()


def test_drift_in_one_frequency_is_seen(power):
    X, y = power
    X[:, 0, 0] += np.linspace(0, 3, 80)[:, None]
    X[:, 0, 1] -= np.linspace(0, 3, 80)[:, None]
    assert decode(X, y).settings["detrended"]


def test_bad_input_is_named(power, tfr):
    X, y = power
    for message, call in {
        "freqs has shape": lambda: decode(X, y, freqs=[1, 2]),
        "rising": lambda: decode(X, y, freqs=[1, 2, 2]),
        "carries its own": lambda: decode(tfr, freqs=[1, 2, 3]),
        "must be real": lambda: decode(X + 0j, y),
        "must be EpochsTFR": lambda: decode(X[:, 0], y, generalize="frequency"),
        "generalize must be": lambda: decode(X, y, generalize="channel"),
        "trial 0, channel 4": lambda: decode(np.where(X[0, 4, 1, 1] == X, np.nan, X), y),
        "duplicates": lambda: decode(np.r_[X, X[:9]], np.r_[y, y[:9]]),
        "test has the frequencies": lambda: decode(tfr[:30], test=tfr[30:].crop(fmin=10)),
        "share 10 trial": lambda: decode(X[:50], y[:50], test=(X[40:], y[40:])),
        "outside 8 to 40": lambda: decode(tfr).select(frequency=100),
        "no axis 'channel'": lambda: decode(tfr).select(channel="Cz"),
    }.items():
        with pytest.raises(ValueError, match=message):
            call()
