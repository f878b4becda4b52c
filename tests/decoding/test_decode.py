"""What `decode` and the estimators do by default, and what they refuse."""

import subprocess
import sys

import mne
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import binomtest
from sklearn import config_context
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis as LDA
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import (
    GridSearchCV,
    KFold,
    LeaveOneGroupOut,
    LeaveOneOut,
    StratifiedKFold,
    cross_val_predict,
    cross_val_score,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skneuro.decoding import TimeDecoder, TimeGeneralizer, decode
from skneuro.decoding._folds._sampling import Sampler

NAMES = ["lda", "svm", "logistic", "ridge"]


def as_epochs(X, y, types="eeg", tmin=-0.02):
    info = mne.create_info([f"E{i}" for i in range(X.shape[1])], 100, types)
    events = np.c_[np.arange(len(y)) * 100, 0 * y, y + 1]
    metadata = pd.DataFrame({"half": np.arange(len(y)) % 2, "kind": np.array(list("abc"))[y]})
    return mne.EpochsArray(X.copy(), info, events, tmin, metadata=metadata, verbose=False)


@pytest.mark.parametrize("name", NAMES)
def test_scores_do_not_depend_on_units_and_inputs_stay_untouched(make_trials, name):
    X, y = make_trials(effect=2)
    X.flags.writeable = False
    scores = decode(X, y, estimator=name).scores
    assert scores[3:].min() > 0.9
    units = np.array([1e-6, 1e-6, 1e-13, 1e3])[:, None]
    assert_allclose(decode(X * units, y, estimator=name).scores, scores)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    "options",
    [{}, {"scoring": "balanced_accuracy"}, {"scoring": "accuracy"},
     {"scoring": "accuracy", "balance": "undersample"}],
)  # fmt: skip
def test_noise_with_800_to_100_trials_is_at_chance(make_trials, name, options):
    result = decode(*make_trials((800, 100), 4, 40, 0), estimator=name, random_state=0, **options)
    assert result.scores.mean() == pytest.approx(result.chance, abs=0.02)
    assert result.chance == pytest.approx(0.5, abs=0.1)


def test_chance_follows_a_classifier_that_guesses_the_majority(make_trials):
    result = decode(*make_trials((800, 100), effect=0), estimator=LDA(), scoring="accuracy")
    assert_allclose([result.scores.mean(), result.chance], 8 / 9, atol=1e-3)


def test_pseudo_trials_help_without_leaking(make_trials):
    noise = decode(*make_trials((60, 60), 30, 60, 0), pseudo_trials=4, random_state=0)
    assert noise.scores.mean() == pytest.approx(0.5, abs=0.05)
    X, y = make_trials((150, 150), effect=0.3)
    single, averaged = (decode(X, y, pseudo_trials=k, random_state=0).scores[3:] for k in (1, 5))
    assert averaged.mean() > single.mean() + 0.08


def test_each_fold_balances_and_averages_only_its_own_trials(make_trials, monkeypatch):
    X, y = make_trials((90, 45))
    seen, make_folds = [], Sampler.folds
    monkeypatch.setattr(Sampler, "folds", lambda *args: seen.extend(make_folds(*args)) or seen)
    decode(X, y, cv="paper", scoring="accuracy", pseudo_trials=2, random_state=0)
    assert len(seen) == len({frozenset(fold.train.ravel()) for fold in seen}) == 50
    for fold in seen:
        used = np.r_[fold.train.ravel(), fold.test.ravel()]
        assert len(set(used)) == len(used)
        for rows in (fold.train, fold.test):
            assert_array_equal(y[rows[:, 0]], y[rows[:, 1]])
            assert y[rows].mean() == 0.5


@pytest.mark.parametrize("kind", [TimeDecoder, TimeGeneralizer])
def test_fit_transform_is_cross_fitted(make_trials, kind):
    X, y = make_trials((30, 30), 40, 20, effect=0)
    right = [
        (values.T > 0) == y
        for values in (kind().fit_transform(X, y), kind().fit(X, y).transform(X))
    ]
    if kind is TimeGeneralizer:
        right = [np.diagonal(cells) for cells in right]
    assert np.mean(right[0]) < 0.56 < 0.75 < np.mean(right[1])


@pytest.mark.parametrize("counts", [(20, 20), (15, 15, 15)])
def test_out_of_fold_decisions_equal_cross_val_predict(make_trials, counts):
    X, y = make_trials(counts)
    options = {"estimator": LDA(), "cv": KFold(3)}
    expected = cross_val_predict(X=X[..., 4], y=y, method="decision_function", **options)
    assert_allclose(decode(X, y, return_decisions=True, **options).decision_values[:, 4], expected)
    assert_allclose(TimeGeneralizer(**options).fit_transform(X, y)[:, 4, 4], expected)


def test_patterns_show_the_source_where_weights_do_not():
    rng = np.random.default_rng(0)
    y, shared = np.arange(2000) % 2, rng.standard_normal((2000, 1, 3))
    X = 1e-6 * (3 * shared + 0.1 * rng.standard_normal((2000, 2, 3)))
    X[:, 0] += 1e-6 * y[:, None]
    result = decode(as_epochs(X, y), estimator=LDA(), return_patterns=True)
    assert_allclose(result.coef[1] / result.coef[0], -1, atol=0.05)
    weights, covariance = result.coef[:, 0], np.cov(X[..., 0].T)
    decisions = X[..., 0] @ weights
    gain = (decisions[y == 1].mean() - decisions[y == 0].mean()) / decisions.var(ddof=1)
    assert_allclose(result.patterns[:, 0], gain * covariance @ weights)
    evoked = result.to_evoked()
    assert_allclose(evoked.times, [-0.02, -0.01, 0], atol=1e-9)
    assert (np.abs(evoked.data[1] / evoked.data[0]) < 0.25).all()
    assert_allclose(TimeDecoder(LDA()).fit(as_epochs(X, y)).to_evoked().data, evoked.data)


def test_windows_are_stacked_samples_in_both_modes(make_trials):
    X, y = make_trials()
    stacked = np.concatenate([X[..., lag : 4 + lag] for lag in range(3)], axis=1)
    for generalize in (False, True):
        result = decode(as_epochs(X, y), window=0.03, generalize=generalize, return_patterns=True)
        expected = decode(stacked, y, generalize=generalize, return_patterns=True)
        assert_allclose(result.scores, expected.scores)
    assert_allclose(result.times, [-0.01, 0, 0.01, 0.02], atol=1e-12)
    assert_allclose(result.coef, expected.coef.reshape(3, 4, 4).transpose(1, 0, 2))


def test_training_on_one_set_and_testing_on_another(make_trials):
    X, y = make_trials((40, 40))
    train, test = as_epochs(X[:50], y[:50]), as_epochs(X[50:], y[50:])
    peer = mne.decoding.GeneralizingEstimator(LDA(), "roc_auc", verbose=False).fit(X[:50], y[:50])
    expected = peer.score(X[50:], y[50:])
    short = test.copy().crop(0, None).reorder_channels(test.ch_names[::-1])
    generalizer = TimeGeneralizer(LDA()).fit(train)
    assert_allclose(generalizer.score_times(short), expected[:, 2:])
    assert generalizer.score(short) == pytest.approx(expected.diagonal()[2:].mean())
    assert_allclose(
        decode(train, test=short, estimator=LDA(), generalize=True).scores, expected[:, 2:]
    )
    assert_allclose(
        decode(X[:50], y[:50], test=(X[50:], y[50:]), estimator=LDA()).scores, expected.diagonal()
    )
    for call in (lambda e: decode(train, test=e), TimeDecoder().fit(train).score):
        with pytest.raises(ValueError, match=r"different time axes.*-0.02.*0.08"):
            call(test.copy().shift_time(0.1))
        with pytest.raises(ValueError, match=r"lacks the channels \['E0'\]"):
            call(test.copy().drop_channels("E0"))


def test_only_good_data_channels_are_used(make_trials):
    X, y = make_trials(n_channels=5, effect=0)
    X[:, 2:] += 10 * y[:, None, None]
    epochs = as_epochs(X, y, ["eeg", "mag", "eeg", "stim", "eog"])
    epochs.info["bads"] = ["E2"]
    assert_array_equal(decode(epochs).scores, decode(X[:, :2], y).scores)
    assert decode(epochs, "kind", picks=["eog"], groups="half").scores.min() == 1


def test_lazy_epochs_keep_their_labels_aligned(make_trials):
    X, y = make_trials()
    X[[3, 17]] *= 100
    raw = mne.io.RawArray(np.hstack(list(X)), mne.create_info(4, 100, "eeg"), verbose=False)
    events = np.c_[np.arange(50) * 6, 0 * y, y + 1]
    lazy = mne.Epochs(raw, events, None, 0, 0.05, None, reject={"eeg": 30}, verbose=False)
    expected = decode(np.delete(X, [3, 17], axis=0), np.delete(y, [3, 17])).scores
    assert_array_equal(decode(lazy).scores, expected)
    assert_array_equal(decode(lazy, y).scores, expected)
    assert len(lazy.events) == 50


@pytest.mark.parametrize("kind", [TimeDecoder, TimeGeneralizer])
def test_estimators_compose_on_arrays_and_epochs(make_trials, kind):
    X, y = make_trials(effect=2)
    X, y = X[np.argsort(y)], np.sort(y)
    expected = decode(X, y, cv=StratifiedKFold(3)).fold_scores.mean(axis=1)
    for data in (X, as_epochs(X, y)):
        assert_allclose(cross_val_score(kind(), data, y, cv=3, error_score="raise"), expected)
        grid = GridSearchCV(make_pipeline(kind(LDA("lsqr"))), {}, cv=2, error_score="raise")
        grid.set_params(param_grid={f"{kind.__name__.lower()}__estimator__shrinkage": [0.1, 1.0]})
        assert np.ptp(grid.fit(data, y).cv_results_["mean_test_score"]) > 0


def test_a_decoder_feeds_a_second_stage_with_routed_groups(make_trials):
    X, y = make_trials(effect=2)
    stack = make_pipeline(
        TimeDecoder(cv=LeaveOneGroupOut()), StandardScaler(), LogisticRegression()
    )
    with config_context(enable_metadata_routing=True):
        scores = cross_val_score(
            stack, as_epochs(X, y), y, params={"groups": np.arange(50) % 3}, cv=2
        )
    assert scores.min() > 0.85


@pytest.mark.parametrize("estimator", ["svm", ExtraTreesClassifier(2)])
def test_a_seed_gives_one_result_at_any_n_jobs(make_trials, estimator):
    state = np.random.get_state()[1:3]  # noqa: NPY002
    options = {"estimator": estimator, "balance": "undersample", "n_permutations": 19, "cv": 2}
    one, two = (
        decode(*make_trials(n_times=2), n_jobs=n, random_state=3, **options) for n in (1, 2)
    )
    assert_array_equal(one.fold_scores, two.fold_scores)
    assert_array_equal(one.p_values, two.p_values)
    np.testing.assert_equal(np.random.get_state()[1:3], state)  # noqa: NPY002


def test_permutation_test_finds_the_effect_and_only_that(make_trials):
    result = decode(*make_trials(effect=2), n_permutations=99, generalize=True, random_state=0)
    assert result.p_values.min() == 0.01
    assert result.significant[3:, 3:].all()
    assert not result.significant[:, :3].any()
    assert result.to_frame().p_value.tolist() == result.p_values.ravel().tolist()


def test_permutation_test_has_a_5_percent_false_positive_rate(make_trials):
    smallest = np.array(
        [
            decode(
                *make_trials((12, 12), 2, 5, 0, seed),
                cv=2,
                n_permutations=19,
                random_state=seed,
                n_jobs=1,
            ).p_values.min()
            for seed in range(150)
        ]
    )
    for alpha in (0.05, 0.5):
        assert binomtest(int((smallest <= alpha).sum()), 150, alpha).pvalue > 0.01


def test_permutations_stay_within_groups():
    # Runs differ in their offset and in their share of each class, and nothing else tells a class.
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(6), 30)
    y = (rng.random(180) < np.where(groups % 2, 0.85, 0.15)).astype(int)
    X = rng.standard_normal((180, 2, 2)) + 5 * (groups % 2)[:, None, None]
    options = {"scoring": "accuracy", "n_permutations": 99, "random_state": 0}
    assert decode(X, y, cv=KFold(3), ordered=False, **options).p_values.min() == 0.01
    assert decode(X, y, cv=KFold(3), groups=groups, **options).p_values.min() > 0.05


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y": np.arange(39) % 2}, r"40 trials, but y has shape \(39,\)"),
        ({"y": None}, "requires y"),
        ({"y": np.zeros(40)}, "only one class"),
        ({"y": np.r_[np.nan, np.arange(39) % 2]}, "y is NaN.* trial 0"),
        ({"y": ["rare"] * 3 + ["usual"] * 37}, "Class 'rare' has only 3 trials"),
        ({"y": np.linspace(0, 1, 40)}, "estimator='ridge'"),
        ({"cv": LeaveOneOut()}, "undefined on one test trial"),
        ({"cv": KFold(2), "y": np.arange(40) // 20}, "Class 0 has 0 trials in the training set"),
        ({"groups": np.r_[0, 1, 0, np.full(37, 1)]}, r"Class 1 has 0 trials.*groups \[0\]"),
        ({"groups": np.arange(40) // 4 % 2, "cv": KFold(2)}, "group 0 in both"),
        ({"groups": np.arange(40) % 10, "n_permutations": 99}, "Group 0 holds one class"),
        ({"y": np.arange(40) * 6 // 40 % 2, "cv": 5}, "come in blocks.*cv=3"),
        ({"y": np.arange(40) * 6 // 40 % 2, "n_permutations": 99}, "not exchangeable"),
        ({"n_permutations": 10**9}, "n_permutations must be at most 100,000"),
        ({"n_repeats": 10**8}, "n_repeats must be at most 1,000"),
        ({"n_repeats": 10**8, "cv": "paper"}, "n_repeats must be at most 1,000"),
        ({"cv": KFold(2), "n_repeats": 2}, "used as given"),
        ({"pseudo_trials": 5, "cv": 5}, "has 4 trials in the test set.*at least 5"),
        ({"window": 0.05}, "Pass sfreq"),
        ({"window": 9}, "from 1 to 3"),
        ({"scoring": "r2"}, "does not suit a classifier"),
        ({"estimator": "svc"}, "'lda', 'svm'"),
        ({"X": np.where(np.arange(240).reshape(40, 2, 3) == 47, np.nan, 0)}, "trial 7, channel 1"),
    ],
)
def test_bad_input_is_named(change, message):
    X = np.random.default_rng(0).standard_normal((40, 2, 3))
    with pytest.raises(ValueError, match=message):
        decode(**{"X": X, "y": np.arange(40) % 2, **change})


def test_leave_one_out_accuracy_works(make_trials):
    X, y = make_trials((10, 10), n_times=1)
    expected = cross_val_score(LDA(), X[..., 0], y, cv=LeaveOneOut()).mean()
    assert (
        decode(X, y, estimator=clone(LDA()), cv=LeaveOneOut(), scoring="accuracy").scores
        == expected
    )


def test_decoding_never_imports_torch():
    code = (
        "import sys, skneuro as sk\n"
        "subjects = sk.datasets.make_oddball(6, n_deviants=5).contrast('fSD')\n"
        "sk.stats.cluster_test([sk.decoding.decode(epochs) for epochs in subjects])\n"
        "sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
