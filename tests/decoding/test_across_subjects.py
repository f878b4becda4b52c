"""Decoding across people, against scikit-learn and planted effects."""

import mne
import numpy as np
import pandas as pd
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis as LDA
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import LeaveOneGroupOut, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import scale

from skneuro import stats
from skneuro.decoding import AcrossSubjectsDecoder, NotExchangeableError, decode_across_subjects

NAMES = ["Fz", "Cz", "Pz", "Oz"]


def group(n_people=6, effect=0.0, own_effect=0.0, labels=None, seed=0):
    """People of unequal size, offset and gain, with effects at the second of three times."""
    rng, people = np.random.default_rng(seed), []
    for person in range(n_people):
        y = rng.permutation(30 + 4 * person) % 2 if labels is None else labels
        X = rng.standard_normal((len(y), 4, 3))
        X[..., 1] += np.outer(y, effect * np.array([1, 1, 0, 0]) + own_effect * rng.normal(size=4))
        people.append(((X + rng.normal(0, 5, (4, 3))) * 10 ** rng.uniform(-6, 0), y))
    return people


def as_epochs(X, y, names=NAMES, event_id=None):
    event_id = event_id or {"low": 1, "high": 2}
    codes = np.array([event_id["low"], event_id["high"]])[y]
    events, info = np.c_[np.arange(len(y)) * 9, 0 * y, codes], mne.create_info(names, 100, "eeg")
    table = pd.DataFrame({"pitch": np.array(["a", "b"])[y]})
    return mne.EpochsArray(X, info, events, 0, event_id, metadata=table, verbose="error")


@pytest.mark.parametrize("estimator", ["lda", GaussianNB()], ids=str)
def test_scores_are_scikit_learns(estimator):
    people = group(4, effect=0.7)
    across = decode_across_subjects(people, estimator=estimator, return_decisions=True)
    assert across.settings["across_subjects"]
    scaled = [scale(X[..., 1]) for X, _ in people]
    for held, result in enumerate(across):
        others = [person for person in range(4) if person != held]
        model = LDA("lsqr", "auto", [0.5, 0.5]) if estimator == "lda" else GaussianNB()
        model.fit(np.vstack([scaled[i] for i in others]), np.hstack([people[i][1] for i in others]))
        expected = roc_auc_score(people[held][1], model.predict_proba(scaled[held])[:, 1])
        assert result.scores[1] == pytest.approx(expected)
        assert roc_auc_score(people[held][1], result.decision_values[:, 1]) == pytest.approx(
            expected
        )
    np.testing.assert_allclose(across.mean.scores, np.mean([r.scores for r in across], axis=0))


def test_the_transformer_gives_the_same_and_leaves_the_data_alone():
    people = group(4, effect=0.7)
    X, y = map(np.concatenate, zip(*people, strict=True))
    who, before = np.repeat(np.arange(4), [len(y) for _, y in people]), X.copy()
    across = decode_across_subjects(people, return_decisions=True)
    scores = cross_val_score(
        AcrossSubjectsDecoder(), X, y, groups=who, cv=LeaveOneGroupOut(), params={"groups": who}
    )
    np.testing.assert_allclose(scores, across.mean.fold_scores.mean(axis=1))
    values = AcrossSubjectsDecoder().fit_transform(X, y, groups=who)
    np.testing.assert_allclose(values, np.vstack([result.decision_values for result in across]))
    np.testing.assert_array_equal(before, X)
    np.testing.assert_array_equal(before[:30], people[0][0])


def test_channels_and_events_match_by_name():
    people = group(3, effect=1)
    expected = decode_across_subjects([(X[:, :3], y) for X, y in people])
    (X, y), shouted = people[1], [name.upper() for name in NAMES[::-1]]
    subjects = {
        "ann": as_epochs(*people[0]),
        "bo": as_epochs(X[:, ::-1], y, shouted, {"high": 1, "low": 7}),
        "cy": as_epochs(*people[2]),
    }
    subjects["cy"].info["bads"] = ["Oz"]
    for column in (None, "pitch"):
        with pytest.warns(UserWarning, match=r"3 channels are good in everyone.*'Oz'"):
            across = decode_across_subjects(subjects, column)
        np.testing.assert_allclose(across.mean.fold_scores, expected.mean.fold_scores)
    assert across["bo"] is across[1]
    assert across[0].info.ch_names == NAMES[:3]
    assert across.to_frame()["subject"].unique().tolist() == list(subjects)
    subjects["cy"].event_id = {"low": 1, "loud": 2}
    with pytest.raises(ValueError, match=r"subjects\['cy'\]: It has the events \['low', 'loud'\]"):
        decode_across_subjects(subjects)


def test_the_searchlight_finds_the_channels_that_carry_the_code():
    across = decode_across_subjects(
        group(8, effect=1.5), searchlight=np.eye(4, dtype=bool), n_permutations=39, random_state=0
    )
    assert across[0].dims == ("channel", "time")
    assert np.argwhere(across.significant).tolist() == [[0, 1], [1, 1]]


def test_generalisation_and_frequencies_keep_their_axes():
    people = group(3, effect=1)
    curve, matrix = (decode_across_subjects(people, generalize=flag) for flag in (False, True))
    np.testing.assert_allclose(matrix[2].diagonal().scores, curve[2].scores)
    spectra = [(np.stack([X**2, X], axis=2), y) for X, y in people]
    np.testing.assert_allclose(decode_across_subjects(spectra)[2].scores[1], curve[2].scores)


@pytest.mark.parametrize(
    ("n_people", "options", "settings"),
    [
        (3, {}, {"permute": "trials", "n_permutations": 39}),
        (3, {"pseudo_trials": 2, "scoring": "accuracy"}, {"permute": "trials"}),
        (6, {}, {"permute": "classes", "n_permutations": 31}),
        (9, {"balance": "undersample"}, {"permute": "classes", "n_permutations": 39}),
        (8, {"estimator": "ridge", "scoring": "r2"}, {"permute": "classes"}),
    ],
)
def test_a_shared_code_is_found(n_people, options, settings):
    people = group(n_people, effect=2)
    across = decode_across_subjects(people, n_permutations=39, random_state=0, **options)
    assert across.significant.tolist() == [False, True, False]
    assert settings.items() <= across.settings.items()


def test_a_test_for_independent_people_is_refused():
    with pytest.raises(ValueError, match=r"decode_across_subjects\(..., n_permutations"):
        stats.cluster_test(decode_across_subjects(group()))


def test_codes_that_differ_between_people_are_no_transfer():
    groups = [group(own_effect=2, seed=seed) for seed in range(12)]
    found = [
        decode_across_subjects(people, n_permutations=19, random_state=0).significant.any()
        for people in groups
    ]
    assert sum(found) <= 2


def test_drift_that_people_share_is_no_effect():
    labels, rng = np.arange(80) // 20 % 2, np.random.default_rng(0)
    drift = np.exp(-3 * np.linspace(0, 1, 80))[:, None, None] * rng.normal(0, 5, (4, 40))
    people = [(rng.standard_normal((80, 4, 40)) + drift, labels) for _ in range(6)]
    assert decode_across_subjects(people, ordered=False).mean.scores.mean() > 0.65
    across = decode_across_subjects(people, n_permutations=31)
    assert across.settings["detrended"]
    assert across.mean.scores.mean() == pytest.approx(0.5, abs=0.04)
    assert not across.significant.any()
    with pytest.raises(NotExchangeableError, match="takes 6 people"):
        decode_across_subjects(people[:3], n_permutations=19)


def test_two_blocks_need_counterbalancing():
    people = group(4, effect=2, labels=np.arange(40) // 20)
    with pytest.raises(ValueError, match="cannot be told from time"):
        decode_across_subjects(people)
    people[2:] = [(X[::-1], y[::-1]) for X, y in people[2:]]
    assert decode_across_subjects(people).mean.scores[1] > 0.9


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda people: people[:1], "at least 2 people"),
        (lambda people: [*people, people[1]], "person given twice"),
        (lambda people: [(X, y, None, y) for X, y in people], r"subjects\[0\].*got 4 entries"),
        (
            lambda people: [*people, (people[0][0][:, :3] + 1, people[0][1])],
            r"subjects\[3\] is not",
        ),
        (lambda people: [*people, (people[0][0][..., :2], people[0][1])], "different time axes"),
        (lambda people: [(X, 0 * y + i % 2) for i, (X, y) in enumerate(people)], "between="),
        (lambda people: [*people[:2], (people[2][0], 2 * people[2][1])], "0 trials of class 2"),
        (
            lambda people: [*people[:2], (people[2][0], people[2][1].astype(str))],
            "text and numbers",
        ),
    ],
)
def test_mistakes_are_named(change, message):
    with pytest.raises(ValueError, match=message):
        decode_across_subjects(change(group(3)))


def test_the_two_groups_decode_as_published(real_data):
    files = sorted(real_data.glob("two_groups/*-epo.fif"))
    subjects = [mne.read_epochs(file, verbose="error")["first", "match"] for file in files]
    mean = decode_across_subjects(subjects).mean
    assert mean.scores.max() == pytest.approx(0.83, abs=0.02)
    assert mean.times[mean.scores.argmax()] == pytest.approx(0.383, abs=0.03)
