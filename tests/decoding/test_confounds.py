"""Confounds are regressed out inside each fold, and correlations score a regression."""

import mne
import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose
from scipy.stats import pearsonr, spearmanr
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge, RidgeClassifier
from sklearn.metrics import make_scorer, roc_auc_score
from sklearn.model_selection import GridSearchCV, KFold, LeaveOneOut, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from skneuro.decoding import TimeDecoder, cross_decode, decode, decode_subjects


def confounded(seed=0, n=120, effect=0.0, y=None):
    """Loudness differs between the classes and drives the data. `effect` is at the last time."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(n) % 2 if y is None else y
    loudness = 1.5 * y + rng.standard_normal(n)
    X = rng.standard_normal((n, 4, 3)) + 2 * loudness[:, None, None] * rng.standard_normal((4, 3))
    X[..., -1] += effect * y[:, None]
    return X, y, loudness


def as_epochs(X, y, **columns):
    events = np.c_[np.arange(len(y)) * 10, 0 * y, y + 1]
    info = mne.create_info(X.shape[1], 100, "eeg")
    return mne.EpochsArray(X, info, events, metadata=pd.DataFrame(columns), verbose="error")


def by_hand(estimator, X, y, confounds, train, test):
    """Score every pair of times, with scikit-learn alone."""
    flat = X.reshape(len(X), -1)
    fitted = LinearRegression().fit(confounds[train], flat[train]).predict(confounds)
    times = np.moveaxis((flat - fitted).reshape(X.shape), 2, 0)
    rows = []
    for trained in times:
        model = sklearn.clone(estimator).fit(trained[train], y[train])
        rows.append([roc_auc_score(y[test], model.decision_function(at[test])) for at in times])
    return np.array(rows)


@pytest.mark.parametrize("estimator", [RidgeClassifier(), SVC()])
def test_scores_equal_a_regression_on_the_training_trials(estimator):
    X, y, loudness = confounded(effect=1)
    side = np.random.default_rng(1).choice(["left", "right", "both"], len(y))
    table = pd.DataFrame({"loudness": 1e9 + 1e3 * loudness, "side": side, "constant": 0.1})
    numbers = np.c_[loudness, side == "left", side == "right"]
    splits = list(KFold(2).split(X))
    expected = np.array([by_hand(estimator, X, y, numbers, *split) for split in splits])
    options = {"estimator": estimator, "generalize": True}
    epochs = as_epochs(X, y, **table)
    for result in [
        decode(X, y, confounds=numbers, cv=splits, **options),
        decode(X, y, confounds=table.to_numpy().tolist(), cv=splits, **options),
        decode(X, y, confounds=table, cv=splits, **options),
        *decode_subjects([epochs], confounds=list(table), cv=splits, **options),
        cross_decode(X, y, train=y < 2, test=y < 2, confounds=table, cv=splits, **options),
    ]:
        assert_allclose(result.fold_scores, expected)
    pair = numbers[:60], numbers[60:]
    for result in [
        decode(X[:60], y[:60], test=(X[60:], y[60:]), confounds=pair, **options),
        decode(epochs[:60], test=epochs[60:], confounds=list(table), **options),
    ]:
        assert_allclose(result.scores, expected[1])


def test_every_axis_and_pseudo_trials_are_cleaned():
    """Adding any multiple of a confound to the data must change nothing."""
    rng = np.random.default_rng(0)
    y, X, confound = np.arange(90) // 10 % 2, rng.random((90, 3, 2, 9)), rng.random(90)
    added = X + confound[:, None, None, None] * 50 * rng.standard_normal(X.shape[1:])
    options = {"searchlight": np.eye(3, k=1), "window": 2, "pseudo_trials": 2, "random_state": 0}
    options |= {"return_patterns": True, "return_decisions": True, "generalize": "frequency"}
    plain, spoilt = (decode(data, y, confounds=confound, **options) for data in (X, added))
    assert plain.settings["detrended"]
    for name in ("scores", "patterns", "decision_values"):
        assert_allclose(getattr(spoilt, name), getattr(plain, name), atol=1e-7)


@pytest.mark.parametrize("y", [None, np.arange(120) // 10 % 2])
def test_a_confound_alone_scores_chance_and_an_effect_survives(y):
    runs = [confounded(seed, effect=1.5, y=y) for seed in range(40)]
    scores = np.array([decode(X, y, confounds=loudness).scores for X, y, loudness in runs])
    assert decode(*runs[0][:2]).scores[0] > 0.75
    assert scores[:, :2].mean() == pytest.approx(0.5, abs=0.02)
    assert scores[:, 2].mean() > 0.8


def test_permutations_do_not_depend_on_how_much_a_confound_adds():
    X, y, loudness = confounded(effect=2)
    options = {"confounds": loudness, "n_permutations": 19, "random_state": 0}
    p_values = [
        decode(X + gain * loudness[:, None, None], y, **options).p_values for gain in (0, 9)
    ]
    assert_allclose(*p_values)
    assert (p_values[0] <= 0.05).tolist() == [False, False, True]


def test_a_channel_that_is_the_confound_leaves_nothing():
    X, y, loudness = confounded()
    X[:] = loudness[:, None, None] * np.array([0.3, 1e-6, 7.0])
    assert_allclose(decode(X, y, confounds=loudness, estimator="logistic").scores, 0.5)


def test_the_trials_number_costs_no_power_beside_drift_removal():
    rng = np.random.default_rng(0)
    y, X = np.arange(120) // 10 % 2, rng.standard_normal((120, 4, 20))
    X += y[:, None, None]
    clock = np.arange(120) + 0.01 * rng.random(120)
    with_clock, without = decode(X, y, confounds=clock), decode(X, y)
    assert with_clock.scores.mean() == pytest.approx(without.scores.mean(), abs=0.01)


def test_trials_in_neither_set_may_lack_their_confounds():
    X, y, loudness = confounded()
    used = np.arange(120) >= 10
    result = cross_decode(X, y, train=used, test=used, confounds=np.where(used, loudness, np.nan))
    assert_allclose(result.scores, decode(X[10:], y[10:], confounds=loudness[10:]).scores)


def test_bad_confounds_are_named():
    X, y, loudness = confounded()
    for message, confounds in {
        "not among the metadata columns": ["loudness", "age"],
        "confounds has shape": [loudness, loudness],
        "infinite at trial 3": np.where(np.arange(120) == 3, np.nan, loudness),
        "numbers stored as text": loudness.astype(str),
        "must have shape": X,
    }.items():
        with pytest.raises(ValueError, match=message):
            decode(as_epochs(X, y, loudness=loudness), confounds=confounds)
    with pytest.raises(ValueError, match="leaves nothing of a fold's 24 test trials"):
        decode(X, np.arange(120) // 12 % 2, confounds=np.random.default_rng(1).random((120, 30)))
    with pytest.raises(ValueError, match="or be a tuple"):
        decode(X[:60], y[:60], test=(X[60:], y[60:]), confounds=loudness[:60])
    with pytest.raises(ValueError, match="names metadata columns"):
        TimeDecoder(confounds=loudness).fit(X, y)
    with pytest.raises(ValueError, match="training trials had 1"):
        TimeDecoder().fit(X, y, confounds=loudness).transform(X)


def test_the_transformer_takes_columns_or_routed_arrays():
    X, y, loudness = confounded(n=60, effect=1)
    cv, epochs = KFold(2), as_epochs(X, y, loudness=loudness)
    expected = decode(X, y, confounds=loudness, cv=cv, return_decisions=True)
    decoder = TimeDecoder(confounds="loudness", cv=cv)
    assert_allclose(decoder.fit_transform(epochs), expected.decision_values)
    assert_allclose(decoder.fit(epochs[30:]).score_times(epochs[:30]), expected.fold_scores[0])
    by_column = cross_val_score(make_pipeline(decoder, LogisticRegression()), epochs, y, cv=cv)
    with sklearn.config_context(enable_metadata_routing=True):
        search = GridSearchCV(TimeDecoder(), {"window": [None]}, cv=cv)
        assert search.fit(X, y, confounds=loudness).best_score_ == pytest.approx(
            expected.scores.mean()
        )
        stack = make_pipeline(TimeDecoder(cv=cv), LogisticRegression())
        routed = cross_val_score(stack, X, y, cv=cv, params={"confounds": loudness})
    assert_allclose(routed, by_column)


@pytest.mark.parametrize(("name", "correlate"), [("pearson", pearsonr), ("spearman", spearmanr)])
def test_correlations_equal_scipy(name, correlate):
    X, _, loudness = confounded()
    y, scorer = loudness.round(), make_scorer(lambda a, b: correlate(a, b).statistic)
    options = {"estimator": Ridge(), "cv": KFold(3), "generalize": True}
    result = decode(X, y, scoring=name, **options)
    assert_allclose(result.fold_scores, decode(X, y, scoring=scorer, **options).fold_scores)
    assert result.chance == 0


def test_a_correlation_is_0_without_information_and_needs_a_regression():
    X, y, loudness = confounded()
    X[..., 0] = 3
    result = decode(X, (loudness > 1) + y, estimator="ridge", scoring="correlation")
    assert (result.scoring, result.scores[0], result.classes) == ("pearson", 0, None)
    with pytest.raises(ValueError, match="does not suit a classifier"):
        decode(X, y, scoring="pearson")
    with pytest.raises(ValueError, match="undefined on one test trial"):
        decode(X, loudness, estimator="ridge", scoring="pearson", cv=LeaveOneOut())
