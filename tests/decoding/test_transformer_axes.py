"""The transformers take every axis that `decode` does, and give its values."""

import mne
import numpy as np
import pytest
from mne.decoding import Vectorizer
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

from skneuro.decoding import TimeDecoder, TimeGeneralizer, decode

CHAIN = np.eye(4, k=1) + np.eye(4, k=-1)


@pytest.fixture
def power(make_trials):
    X, y = make_trials(counts=(30, 30), n_times=20, effect=2)
    return X.reshape(60, 4, 2, 10), y


@pytest.mark.parametrize("generalize", [False, "time", "frequency"])
@pytest.mark.parametrize("options", [{}, {"estimator": GaussianNB(), "window": 10}])
def test_values_and_scores_equal_those_of_decode(power, generalize, options):
    (X, y), options = power, {"searchlight": CHAIN, "cv": KFold(2), **options}
    result = decode(X, y, generalize=generalize, return_decisions=True, **options)
    decoder = TimeGeneralizer(axis=generalize, **options) if generalize else TimeDecoder(**options)
    assert_allclose(decoder.fit_transform(X, y), result.decision_values)
    decoder.fit(X[30:], y[30:])
    assert_allclose(decoder.transform(X[:30]), result.decision_values[:30])
    assert_allclose(decoder.score_times(X[:30], y[:30]), result.fold_scores[0])
    matching = result.diagonal() if generalize else result
    assert decoder.score(X[:30], y[:30]) == pytest.approx(matching.fold_scores[0].mean())
    own = decode(X, y, return_decisions=True, **options).decision_values[:30]
    assert_allclose(decoder.decision_function(X[:30]), own.mean(axis=(1, 2, 3)))
    with pytest.raises(ValueError, match="X has the frequencies"):
        decoder.transform(X[:, :, :1])


def test_a_searchlight_generalises_to_other_times(power):
    X, y = power
    decoder = TimeGeneralizer(searchlight=CHAIN, sfreq=100).fit(X[30:], y[30:])
    whole = decoder.score_times(X[:30], y[:30])
    assert_allclose(decoder.score_times(X[:30, ..., :3], y[:30]), whole[..., :3])
    matching = whole.diagonal(axis1=2, axis2=3)[..., :3]
    assert decoder.score(X[:30, ..., :3], y[:30]) == pytest.approx(matching.mean())


def test_searches_and_pipelines_take_epochs_tfr(power):
    X, y = power
    info = mne.create_info(["Fz", "C3", "C4", "Pz"], 100, "eeg").set_montage("spherical_1020")
    tfr = mne.time_frequency.EpochsTFRArray(info, X, np.arange(10) / 100, np.array([10.0, 20.0]))
    trials = [tfr[index] for index in range(len(tfr))]  # scikit-learn cannot split an EpochsTFR
    search = GridSearchCV(TimeDecoder(), {"searchlight": [0.001, 0.3]}, cv=2, error_score="raise")
    assert search.fit(trials, y).best_params_ == {"searchlight": 0.3}
    stack = make_pipeline(TimeDecoder(searchlight=True), Vectorizer(), LogisticRegression())
    assert cross_val_score(stack, trials, y, cv=2, error_score="raise").mean() > 0.9
