"""Training on one set of trials and testing on another."""

import mne
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis as LDA
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import KFold, cross_val_score

from skneuro import datasets
from skneuro.decoding import TimeDecoder, cross_decode, decode, decode_subjects
from skneuro.stats import cluster_test

PAIR = {"standard": 1, "deviant": 2}


def recording(event_id, effects=None, seed=0, n_each=40, n_times=4):
    """Epochs in random order. Each name in `effects` adds to one channel: (channel, size)."""
    rng = np.random.default_rng(seed)
    names = rng.permutation(np.repeat(list(event_id), n_each))
    X = rng.standard_normal((len(names), 4, n_times))
    for name, (channel, size) in (effects or {}).items():
        X[names == name, channel] += size
    samples = np.cumsum(rng.integers(100, 200, len(names)))
    events = np.c_[samples, 0 * samples, [event_id[name] for name in names]]
    metadata = pd.DataFrame({"name": names, "side": rng.choice(["left", "right"], len(names))})
    info = mne.create_info(4, 100, "eeg")
    return mne.EpochsArray(X, info, events, 0, event_id, metadata=metadata, verbose="error")


@pytest.mark.parametrize(
    "other",
    [
        {"standard": 2, "deviant": 1},
        {"standard": 11, "deviant": 7},
        {"Standard": 2, "DEVIANT": 1},
        {"loud/standard": 2, "loud/deviant": 1},
        {"standard": 1, "novel": 2},
    ],
)
def test_classes_match_by_name(other):
    a = recording(PAIR, {"deviant": (0, 4)})
    b = recording(other, {list(other)[1]: (0, 4)}, seed=1)
    decoder = TimeDecoder().fit(a)
    for score in (
        decode(a, test=b).scores.min(),
        decoder.score(b),
        decoder.score(b, b.events[:, 2]),
    ):
        assert score > 0.95


def test_names_that_are_numbers_and_columns_that_equal_the_codes():
    a = recording({"1": 1, "2": 2}, {"2": (0, 4)})
    b = recording({"2": 1, "1": 2}, {"2": (0, 4)}, seed=1)
    assert min(decode(a, test=b).scores.min(), decode(b, test=a).scores.min()) > 0.95
    for epochs in (a, b):
        epochs.metadata = epochs.metadata.assign(code=epochs.events[:, 2])
    assert decode(a, "code", test=b).scores.max() < 0.05


def test_unrelated_names_are_not_matched_by_code_unless_the_call_says_so():
    a, b = recording(PAIR), recording({"house": 1, "face": 2}, seed=1)
    with pytest.raises(ValueError, match=r"'house'.*\['standard', 'deviant'\]"):
        decode(a, test=b)
    expected = decode(a.get_data(), a.events[:, 2], test=(b.get_data(), b.events[:, 2])).scores
    assert_array_equal(decode(a, test=(b, b.events[:, 2])).scores, expected)


def test_a_metadata_column_is_read_from_both_sets():
    a, b = recording(PAIR), recording(PAIR, seed=1)
    expected = decode(a.get_data(), a.metadata.side, test=(b.get_data(), b.metadata.side))
    assert_array_equal(decode(a, "side", test=b).scores, expected.scores)
    with pytest.raises(ValueError, match=r"test=\(epochs, labels\)"):
        decode(a, (a.metadata.side == "left") + 1, test=b)
    with pytest.raises(ValueError, match="no folds for cv or groups"):
        decode(a, test=b, groups="side")


def test_shared_trials_are_found_and_the_error_names_cross_decode(tmp_path):
    epochs = recording({"standard": 1, "high": 2, "low": 3}, n_times=10)
    epochs.set_annotations(mne.Annotations([], [], [])).set_meas_date(1e9)
    a, b = epochs[["standard", "high"]], epochs[["standard", "low"]]
    b.save(tmp_path / "b-epo.fif", verbose="error")
    saved = mne.read_epochs(tmp_path / "b-epo.fif", verbose="error")
    saved.set_annotations(mne.Annotations([], [], [])).set_meas_date(None)
    for train, test in [
        (a, b),
        (a, saved.reorder_channels(b.ch_names[::-1]).crop(0.02)),  # in single precision
        (a.copy().crop(0, 0.04), b.copy().crop(0.05)),  # no sample in common
        (a, b.copy().apply_baseline((0, 0.03), verbose="error")),
    ]:
        with pytest.raises(ValueError, match=r"share 40 trial.*cross_decode"):
            decode(train, test=test, generalize=True)
    undated = b.copy().set_meas_date(None).apply_baseline((0, 0.03), verbose="error")
    with pytest.raises(ValueError, match="share 40 trial"):
        decode(a, test=undated)
    someone_else = recording({"standard": 1, "high": 2}, seed=1, n_times=10)
    someone_else.set_annotations(mne.Annotations([], [], [])).set_meas_date(1e9)
    assert decode(a, test=someone_else).scores.shape == (10,)


@pytest.mark.parametrize(
    "rows", [np.r_[:50, :50], np.r_[:50, 10:20], np.r_[:50, 7], np.r_[:50] % 17]
)
def test_duplicate_trials_are_refused(make_trials, rows):
    X, y = make_trials()
    X = X[rows]
    X[50:] = X[50:].astype(np.float32)
    with pytest.raises(ValueError, match="duplicates: trial"):
        decode(X, y[rows], ordered=False)
    assert decode(X, y[rows], groups=rows, ordered=False).settings["grouped"]


def test_trials_that_are_equal_for_a_good_reason_are_not_duplicates():
    rng = np.random.default_rng(0)
    spikes = rng.poisson(0.05, (200, 3, 5))
    assert decode(spikes, rng.permutation(200) % 2).scores.shape == (5,)
    noise_free = datasets.make_oddball(1, n_deviants=10, noise=0, random_state=0).contrast("fSD")
    assert decode(noise_free[0], estimator="ridge").scores.max() > 0.9


def test_lists_of_subjects_and_test_sets_are_paired():
    first, second = (
        [recording(PAIR, {"deviant": (channel, 4)}, seed + channel) for channel in range(3)]
        for seed in (0, 10)
    )
    expected = [decode(a, test=b).scores for a, b in zip(first, second, strict=True)]
    assert np.min(expected) > 0.95
    as_arrays = [(b.get_data(), b.events[:, 2]) for b in second]
    for test in (second, tuple(second), iter(second), as_arrays):
        assert_array_equal(
            [r.scores for r in decode_subjects(first, test=test, sfreq=100)], expected
        )
    by_name = decode_subjects(dict(enumerate(first)), test=dict(reversed(list(enumerate(second)))))
    assert_array_equal([r.scores for r in by_name], expected)
    assert_array_equal(decode_subjects(first, test=second[1])[1].scores, expected[1])
    with pytest.raises(ValueError, match="test has fewer"):
        decode_subjects(first, test=second[:2])


def test_people_are_only_pooled_on_request():
    people = [recording(PAIR, {"deviant": (0, 4)}, seed) for seed in range(3)]
    for call in (decode, TimeDecoder().fit, lambda X: decode(recording(PAIR, seed=9), test=X)):
        with pytest.raises(ValueError, match=r"list of 3 Epochs.*decode_subjects.*pool=True"):
            call(people)
    pooled = decode(people, pool=True)
    assert (pooled.settings["n_trials"], len(pooled.fold_scores)) == (240, 3)
    singles = [people[0][index] for index in range(80)]
    assert_array_equal(decode(singles).scores, decode(people[0]).scores)
    assert cross_val_score(TimeDecoder(), people[0], people[0].events[:, 2]).min() > 0.9


def test_drift_does_not_carry_over_between_two_sets_in_blocks():
    rng, y = np.random.default_rng(0), np.arange(160) // 20 % 2
    X = np.linspace(-4, 4, 320)[:, None, None] * rng.normal(size=(4, 300))
    X += rng.standard_normal(X.shape)
    assert decode(X[:160], y, test=(X[160:], y), ordered=False).scores.mean() > 0.55
    assert decode(X[:160], y, test=(X[160:], y)).scores.mean() == pytest.approx(0.5, abs=0.015)
    with pytest.raises(ValueError, match="cannot be told from time"):
        decode(X[:160], np.sort(y), test=(X[160:], y))


def test_two_sets_in_blocks_are_only_tested_if_they_cannot_be_interleaved():
    epochs = recording(PAIR, n_each=160)
    epochs.events[:, 2] = 1 + np.arange(320) // 20 % 2
    with pytest.raises(ValueError, match=r"cannot be tested.*cross_decode"):
        cluster_test([decode(epochs[::2], test=epochs[1::2])] * 6)
    assert decode(epochs[:160], test=epochs[160:]).untestable is None


THREE = {"standard": 1, "high": 2, "low": 3}
CROSSING = {"train": "name != 'low'", "test": "name != 'high'"}


def test_cross_decode_equals_a_loop_in_scikit_learn():
    epochs = recording(THREE, {"high": (0, 1), "low": (0, 2)})
    X, names = epochs.get_data()[..., 1], epochs.metadata.name.to_numpy()
    y, expected = names != "standard", []
    for train, test in KFold(4).split(X):
        train, test = train[names[train] != "low"], test[names[test] != "high"]
        decisions = LDA().fit(X[train], y[train]).decision_function(X[test])
        expected.append(roc_auc_score(y[test], decisions))
    options = {"estimator": LDA(), "cv": KFold(4)}
    by_query = cross_decode(epochs, return_decisions=True, **CROSSING, **options)
    by_mask = cross_decode(
        epochs.get_data(), y, train=names != "low", test=names != "high", **options
    )
    for result in (by_query, by_mask):
        assert_allclose(result.fold_scores[:, 1], expected)
    assert by_query.contrast == "high minus standard"
    assert_array_equal(np.isnan(by_query.decision_values[:, 0]), names == "high")


@pytest.mark.parametrize(
    "options", [{}, {"ordered": False}, {"groups": np.arange(120) // 30}, {"cv": "paper"}]
)
def test_shared_standards_are_no_effect_in_cross_decode(options):
    epochs = recording(THREE, n_times=500)
    slopes = np.random.default_rng(1).normal(size=(4, 500))
    if not options:
        epochs._data += np.linspace(-1, 1, 120)[:, None, None] * slopes
    scores = cross_decode(epochs, random_state=0, **CROSSING, **options).scores
    assert scores.mean() == pytest.approx(0.5, abs=0.012)


def test_cross_decode_takes_listed_splits_and_a_single_test_run():
    epochs = recording(THREE, {"high": (0, 4)})
    splits, used = list(KFold(3).split(epochs)), (epochs.metadata.name != "low").to_numpy()
    kept = np.cumsum(used) - 1
    narrowed = [(kept[a[used[a]]], kept[b[used[b]]]) for a, b in splits]
    assert_array_equal(
        cross_decode(epochs, train=used, test=used, cv=splits).scores,
        decode(epochs[used], cv=narrowed).scores,
    )
    runs = np.arange(120) // 40
    result = cross_decode(epochs, train=used & (runs < 2), test=used & (runs == 2), groups=runs)
    assert result.scores.min() > 0.9


def test_cross_decode_of_all_trials_is_decode():
    epochs, everything = recording(PAIR, {"deviant": (0, 1)}), np.ones(80, dtype=bool)
    result = cross_decode(epochs, train=everything, test=everything, generalize=True)
    assert_array_equal(result.fold_scores, decode(epochs, generalize=True).fold_scores)


def test_cross_decode_between_the_halves_of_a_recording():
    epochs = datasets.make_oddball(1, noise=1e-5, random_state=0).epochs[0]
    result = cross_decode(
        epochs,
        train="paradigm == 'frequency' and condition != 'fD2'",
        test="paradigm == 'intensity' and condition != 'iD2'",
    )
    assert result.scores[np.isclose(result.times, 0.4)] > 0.8


@pytest.mark.parametrize(
    ("effects", "is_shared"),
    [
        ({"high": (0, 3), "low": (0, 3)}, True),
        ({"high": (0, 4)}, False),
        ({"low": (0, 4)}, False),
        ({"high": (0, 3), "low": (1, 3)}, False),
    ],
)
def test_only_a_shared_code_is_significant(effects, is_shared):
    found = []
    for seed in range(30):
        a, b = (recording(THREE, effects, s, n_times=1) for s in (seed, 100 + seed))
        options = {"n_permutations": 19, "random_state": seed}
        within = cross_decode(a, **CROSSING, **options)
        test = b[["standard", "low"]]
        y_test = np.minimum(test.events[:, 2], 2)
        across = decode(a[["standard", "high"]], test=(test, y_test), **options)
        found.append([within.significant[0], across.significant[0]])
    counts = np.sum(found, axis=0)
    assert (counts >= 29).all() if is_shared else (counts <= 4).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"train": "colour == 'red'"}, r"no query of the metadata columns \['name', 'side'\]"),
        ({"test": "name == 'none'"}, "test selects no trial"),
        ({"train": np.arange(120) % 2}, "True or False"),
        ({"train": np.ones(7, dtype=bool)}, "120 trials"),
        ({"test": "name == 'low'"}, "has the class 'low'"),
    ],
)
def test_bad_selections_are_named(change, message):
    with pytest.raises(ValueError, match=message):
        cross_decode(recording(THREE), **CROSSING | change)
