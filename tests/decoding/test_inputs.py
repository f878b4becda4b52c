"""Labels, channels and runs as users give them; patterns; and the estimators in scikit-learn."""

import mne
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis as LDA
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    LeaveOneGroupOut,
    LeaveOneOut,
    ShuffleSplit,
    cross_val_score,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skneuro.decoding import TimeDecoder, decode
from skneuro.studies._report import _methods


def as_epochs(X, y, types="eeg", **columns):
    info = mne.create_info([f"E{i}" for i in range(X.shape[1])], 100, types)
    events = np.c_[np.arange(len(y)) * 100, 0 * y, y + 1]
    event_id = {name: code for code, name in enumerate(["standard", "deviant", "novel"], 1)}
    event_id = {name: code for name, code in event_id.items() if code in events[:, 2]}
    metadata = pd.DataFrame(columns) if columns else None
    return mne.EpochsArray(X.copy(), info, events, 0, event_id, metadata=metadata, verbose="error")


@pytest.mark.parametrize("estimator", ["lda", "svm", "logistic", "ridge"])
def test_patterns_have_the_size_of_the_planted_effect(estimator):
    rng, y = np.random.default_rng(0), np.arange(3000) % 3 == 0
    X = rng.standard_normal((3000, 3, 3))
    X[y, 0] += [1, 2, 4]
    result = decode(as_epochs(1e-6 * X, 1 * y), estimator=estimator, return_patterns=True)
    assert_allclose(1e6 * result.patterns, [[1, 2, 4], [0] * 3, [0] * 3], atol=0.2)
    assert result.classes.tolist() == ["standard", "deviant"]
    assert result.contrast == result.to_evoked().comment == "deviant minus standard"


def test_plain_ldas_patterns_are_differences_of_class_means(make_trials):
    X, y = make_trials((30, 20, 40))
    means = np.array([X[y == code].mean(axis=0) for code in range(3)])
    assert_allclose(TimeDecoder(LDA()).fit(X[y < 2], y[y < 2]).patterns_, means[1] - means[0])
    result = decode(as_epochs(X, y), estimator=LDA(), return_patterns=True)
    for label in ("novel", 3):
        evoked = result.to_evoked(label)
        assert_allclose(evoked.data, means[2] - means[:2].mean(axis=0))
        assert evoked.comment == "novel minus the other classes"


def test_a_regressions_pattern_is_the_slope_on_the_target(make_trials):
    X, _ = make_trials()
    y = 100 * X[:, 0, 0] + 50 * X[:, 1, 1]
    slopes = np.polyfit(y, X.reshape(50, -1), 1)[0].reshape(4, 6)
    assert_allclose(TimeDecoder(LinearRegression()).fit(X, y).patterns_, slopes)


@pytest.mark.parametrize("dtype", [int, float, object, "Int64"])
@pytest.mark.parametrize(("low", "high"), [(1, 8), (0, 5), (250, 900)])
def test_ridge_regresses_on_ratings_and_whole_milliseconds(make_trials, dtype, low, high):
    X, _ = make_trials((50, 50))
    y = np.random.default_rng(1).integers(low, high, 100)
    result = decode(X, pd.Series(y, dtype=dtype), estimator="ridge")
    assert (result.scoring, result.classes) == ("r2", None)
    assert_allclose(result.scores, decode(X, y + 0.5, estimator="ridge").scores)


def test_ridge_classifies_codes_and_asks_when_numbers_could_be_either(make_trials):
    X, y = make_trials((20, 20, 20))
    expected = decode(X, y.astype(str), estimator="ridge").scores
    assert_array_equal(decode(X, y, estimator="ridge").scores, expected)
    assert_array_equal(decode(as_epochs(X, y), estimator="ridge").scores, expected)
    assert_array_equal(decode(X, y + 1, estimator="ridge", scoring="roc_auc").scores, expected)
    with pytest.raises(ValueError, match="classes or ratings"):
        decode(X, y + 1, estimator="ridge")
    with pytest.raises(ValueError, match=r"quantities.*estimator='ridge'"):
        decode(X, np.random.default_rng(0).integers(250, 900, 60))


@pytest.mark.parametrize("wrap", [list, np.array, pd.Series, pd.Categorical])
@pytest.mark.parametrize("gap", [np.nan, None])
def test_a_missing_label_is_never_a_class(make_trials, wrap, gap):
    X, codes = make_trials()
    y = [gap if index % 5 == 3 else "ab"[code] for index, code in enumerate(codes)]
    with pytest.raises(ValueError, match=r"y is NaN.* trial 3"):
        decode(X, wrap(y))


def test_masks_and_object_labels(make_trials):
    X, y = make_trials()
    expected = decode(X, y).scores
    assert_array_equal(decode(np.ma.array(X), y.astype(object)).scores, expected)
    mask = np.zeros(X.shape, dtype=bool)
    mask[7, 1, 2] = True
    for masked in (np.ma.array(X, mask=mask), list(np.ma.array(X, mask=mask))):
        with pytest.raises(ValueError, match=r"X\[7\] has masked values"):
            decode(masked, y)
    with pytest.raises(ValueError, match=r"masked.* trial 7"):
        decode(X, np.ma.array(y, mask=mask[:, 1, 2]))
    with pytest.raises(ValueError, match="int and str values"):
        decode(X, np.array([1, "a"] * 25, dtype=object))


@pytest.mark.parametrize(
    ("picks", "rows"),
    [
        ("meg", [0, 1]),
        ("data", [0, 1, 2]),
        ("grad", [1]),
        ("all", [0, 1, 2, 4, 5]),
        ([2, 0], [0, 2]),
        (np.array([-1]), [5]),
        (slice(1, 4), [1, 2, 3]),
        (["E3", "eog"], [3, 5]),
    ],
)
def test_picks_are_mnes(make_trials, picks, rows):
    X, y = make_trials(n_channels=6)
    epochs = as_epochs(X, y, ["mag", "grad", "eeg", "eeg", "ref_meg", "eog"])
    epochs.info["bads"] = ["E3"]
    assert_array_equal(decode(epochs, picks=picks).scores, decode(X[:, rows], y).scores)


@pytest.mark.parametrize(("picks", "message"), [("Cz", "'Cz'"), ("meg", "'meg'"), ([9], "index 9")])
def test_unknown_picks_are_named(make_trials, picks, message):
    with pytest.raises(ValueError, match=message):
        decode(as_epochs(*make_trials()), picks=picks)


def test_the_run_column_is_the_default_groups(make_trials):
    X, y = make_trials((45, 45))
    runs = np.repeat(["a", "b", "c"], [20, 30, 40])
    epochs, by_run = as_epochs(X, y, run=runs), decode(X, y, groups=runs).scores
    assert_array_equal(decode(epochs).scores, by_run)
    assert_array_equal(decode(epochs, cv=LeaveOneGroupOut()).scores, by_run)
    for options in ({"groups": False}, {"cv": 5}, {"cv": KFold(5)}):
        assert_array_equal(decode(epochs, **options).scores, decode(X, y).scores)
    assert_array_equal(decode(as_epochs(X, y, run=[1] * 90)).scores, decode(X, y).scores)
    assert not decode(epochs, cv="paper").settings["grouped"]
    with pytest.raises(ValueError, match="within each run"):
        decode(as_epochs(X, np.arange(90) // 15 % 2, run=np.arange(90) // 30), cv=5)


def test_leave_one_out_among_unequal_classes_has_a_chance_level(make_trials):
    X, y = make_trials((30, 10), effect=5)
    result = decode(X, y, scoring="accuracy", cv=LeaveOneOut())
    assert (result.scores[-1], result.chance_scores[-1]) == (1, 0.75**2 + 0.25**2)


def test_roc_auc_scores_the_mean_decision_value(make_trials):
    X, y = make_trials(effect=2)
    assert cross_val_score(TimeDecoder(), X, y, scoring="roc_auc", error_score="raise").min() > 0.9
    decoder = TimeDecoder().fit(X, y)
    assert_allclose(decoder.decision_function(X), decoder.transform(X).mean(axis=1))


def test_ridge_is_what_its_targets_make_it(make_trials):
    X, y = make_trials((40, 40), effect=2)
    times = np.round(500 + 100 * X[:, 0].mean(axis=1)).astype(int)
    assert is_regressor(TimeDecoder("ridge"))
    assert is_regressor(TimeDecoder("ridge").fit(X, times))
    assert is_classifier(TimeDecoder("ridge").fit(X, y))
    assert is_classifier(TimeDecoder("ridge", "roc_auc"))
    assert_allclose(
        *(cross_val_score(TimeDecoder("ridge"), X, y, scoring="r2") for y in (times, times + 0.5))
    )
    assert cross_val_score(TimeDecoder("ridge"), X, y, scoring="roc_auc").mean() > 0.9


def test_a_named_estimator_can_be_tuned(make_trials):
    X, y = make_trials()
    values = [1e-3, 10]
    ours = GridSearchCV(
        make_pipeline(TimeDecoder("logistic")), {"timedecoder__estimator__C": values}
    )
    spelled_out = make_pipeline(StandardScaler(), LogisticRegression(class_weight="balanced"))
    theirs = GridSearchCV(TimeDecoder(spelled_out), {"estimator__logisticregression__C": values})
    scores = [search.fit(X, y).cv_results_["mean_test_score"] for search in (ours, theirs)]
    assert_array_equal(*scores)
    assert np.ptp(scores[0]) > 0
    tuned = clone(TimeDecoder().set_params(estimator="svm", estimator__C=3))
    assert tuned.get_params()["estimator__C"] == 3
    with pytest.raises(ValueError, match="Invalid parameter 'C'"):
        TimeDecoder("lda").set_params(estimator__C=1)


def test_groups_reach_the_inner_folds_in_each_documented_way(make_trials):
    X, y = make_trials((40, 40), effect=2)
    runs = np.arange(80) // 20
    stack = make_pipeline(TimeDecoder(cv=LeaveOneGroupOut()), LogisticRegression())
    options = {"cv": GroupKFold(4), "scoring": "neg_log_loss", "error_score": "raise"}
    params = {"timedecoder__groups": runs}
    expected = cross_val_score(stack, X, y, groups=runs, params=params, **options)
    with config_context(enable_metadata_routing=True):
        routed = cross_val_score(stack, X, y, params={"groups": runs}, **options)
    assert_allclose(routed, expected)
    assert_allclose(
        cross_val_score(stack, as_epochs(X, y, run=runs), y, groups=runs, **options), expected
    )
    with pytest.raises(ValueError, match="timedecoder__groups"):
        cross_val_score(stack, X, y, groups=runs, **options)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({}, "5-fold cross-validation. Folds were contiguous"),
        ({"cv": ShuffleSplit(3, test_size=0.4, random_state=0)}, "3 splits.*from ShuffleSplit"),
        ({"cv": "paper"}, "10-fold cross-validation, repeated 5 times. Folds were shuffled"),
        ({"groups": np.arange(50) // 25}, "2-fold.*whole runs"),
        ({"ordered": False}, "shuffled"),
    ],
)
def test_the_methods_text_describes_the_folds_that_ran(make_trials, options, words):
    result = decode(*make_trials(), **options)
    text = _methods.decoding(result.settings, result.scoring)
    assert pd.Series([text]).str.contains(words)[0]
    assert ("contiguous" in text) == (not options)
    assert "(" not in text


def test_the_methods_text_sums_up_people_whose_folds_differ(make_trials):
    X, y = make_trials((30, 30))
    first, *others = [
        decode(X, y, groups=np.arange(60) // 30).settings,
        decode(X, y, groups=np.arange(60) // 20).settings,
        decode(X, np.arange(60) // 6 % 2).settings,
    ]
    text = _methods.decoding(first, "roc_auc", others)
    assert "2- to 5-fold cross-validation. Folds were made of whole runs for 2 of 3" in text
    assert "training trials for 1 of 3 participants" in text


def test_the_muse_pattern_is_as_large_as_the_evoked_difference(real_data):
    epochs = mne.read_epochs(real_data / "oddball_muse" / "oddball-epo.fif", verbose="error")
    difference = epochs["deviant"].average().data - epochs["standard"].average().data
    result = decode(epochs, return_patterns=True)
    assert_allclose(result.patterns, difference, atol=0.1 * np.abs(difference).max())
