"""The searchlight, pairs, groups and covariates of `skneuro decode`."""

import html
from pathlib import Path

import mne
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import skneuro
from skneuro import datasets, stats
from skneuro.cli import main
from skneuro.decoding import decode, decode_pairs
from skneuro.studies._commands._decoding import _person
from skneuro.studies._commands._decoding._participants import read_covariate, read_groups
from skneuro.studies._report import _page

CHANNELS = ["Fp1", "Fp2", "Fz", "C3", "Cz", "C4", "Pz", "O1", "O2"]
GROUPS = ["patient", "=$control$"] * 5
AGES = [61, 30, 70, 24, 58, 35, 66, 41, 75, 28]
PEOPLE = ["sub-01", "sub-02", "sub-10"]


@pytest.fixture
def study(tmp_path, monkeypatch):
    """Ten people, of whom the young controls answer "b" at O1 from 0.04 s. One has a bad Fz."""
    monkeypatch.chdir(tmp_path)
    for person in range(10):
        rng = np.random.default_rng(person)
        codes, data = 1 + rng.permutation(60) % 3, rng.standard_normal((60, len(CHANNELS), 8))
        data[codes == 2, CHANNELS.index("O1"), 4:] += 3 if person % 2 else 0.5
        info = mne.create_info(CHANNELS, 100, "eeg").set_montage("spherical_1020")
        info["bads"] = ["Fz"] if person == 3 else []
        events = np.c_[100 * np.arange(60), 0 * codes, codes]
        epochs = mne.EpochsArray(
            1e-6 * data, info, events, 0, {"a": 1, "b": 2, "c": 3}, verbose="error"
        )
        epochs.save(f"sub-{person:02}-epo.fif", verbose="error")
    table = {"participant_id": [f"sub-{n:02}" for n in range(10)], "group": GROUPS, "age": AGES}
    pd.DataFrame(table)[::-1].to_csv("participants.tsv", sep="\t", index=False)
    return sorted(map(str, Path().glob("*.fif")))


@pytest.fixture
def no_figures(monkeypatch):
    monkeypatch.setattr(_page, "save_figures", lambda figures, folder: [])


def test_every_analysis_and_question_in_one_report(study, capsys):
    options = ["--searchlight", "--pairs", "--between", "Group", "--covariate", "age"]
    assert main(["decode", *study, *options, "--no-generalize", "--out", "out"]) == 0
    printed = capsys.readouterr().out
    assert "Decoding, =$control$ minus patient: significant cluster, positive" in printed
    assert "Mean over pairs, slope on age: significant cluster, negative" in printed

    epochs = datasets.load_epochs(study[3])
    own = [
        skneuro.load_result(f"out/{kind}_sub-03.safetensors") for kind in ("searchlight", "pairs")
    ]
    assert_allclose(own[0].scores, decode(epochs, searchlight=True).scores)
    assert_allclose(own[1].scores, decode_pairs(epochs).scores)
    curves = [skneuro.load_result(f"out/decoding_sub-{n:02}.safetensors") for n in range(10)]
    for name, question in [("between", GROUPS), ("covariate", AGES)]:
        expected = stats.cluster_test(curves, **{name: question}, random_state=0)
        assert_allclose(pd.read_csv(f"out/decoding_{name}_clusters.csv").p_value, expected.p_values)

    by_channel = pd.read_csv("out/searchlight.csv").groupby("channel").score.max()
    assert set(by_channel.index) == set(CHANNELS) - {"Fz"}
    assert by_channel["O1"] > 0.6 > by_channel["Fp2"]
    by_pair = pd.read_csv("out/pairs.csv").groupby(["first", "second"]).score.max()
    assert by_pair["a", "b"] > 0.7 > by_pair["a", "c"]
    assert pd.read_csv("out/subjects.csv").age.tolist() == AGES
    page = html.unescape(Path("out/report.html").read_text("utf-8"))
    for text in [
        "patient, n = 5",
        "regressed on age",
        "All 3 pairs",
        "the 8 sensors that were good",
    ]:
        assert text in page


def test_the_curve_is_the_diagonal_of_the_one_fit(study, no_figures, monkeypatch):
    calls = []
    monkeypatch.setattr(
        _person, "decode", lambda *args, **kw: calls.append(kw) or decode(*args, **kw)
    )
    assert (
        main(["decode", study[1], "-c", "a", "-c", "b", "--permutations", "0", "--out", "out"]) == 0
    )
    assert len(calls) == 1
    expected = decode(datasets.load_epochs(study[1], ["a", "b"]), return_patterns=True)
    curve = skneuro.load_result("out/decoding_sub-01.safetensors")
    assert_allclose(curve.scores, expected.scores)
    assert_allclose(curve.patterns, expected.patterns)


def test_one_person_is_tested_in_every_analysis(study, no_figures, capsys):
    options = ["--radius", "1", "--measure", "crossnobis", "--permutations", "19"]
    assert main(["decode", study[1], *options, "--out", "out"]) == 0
    printed = capsys.readouterr().out
    assert "s around O1" in printed
    assert "Mean over pairs: crossnobis peaks" in printed
    assert printed.count("lowest corrected p = 0.05") == 3


def test_people_without_a_value_are_left_out_of_that_test_alone(study, no_figures, capsys):
    table = Path("participants.tsv")
    table.write_text(table.read_text().replace("\t61", "\tn/a"))
    options = ["-c", "a", "-c", "b", "--no-generalize", "--covariate", "age", "--out", "out"]
    assert main(["decode", *study, *options]) == 0
    assert "No age is known for sub-00" in capsys.readouterr().out
    tests = [
        skneuro.load_result(f"out/group_decoding{end}.safetensors") for end in ("", "_covariate")
    ]
    assert [test.settings["n_subjects"] for test in tests] == [10, 9]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--between sex", "no header row with the columns participant, sex"),
        ("--between age", "--between age: "),
        ("--covariate group", "group: 'patient' is not a number"),
        ("--participants participants.tsv", "needs a column"),
        ("--between group --participants nowhere.tsv", "nowhere.tsv"),
        ("--measure euclid", "must be one of"),
    ],
)
def test_a_wrong_question_is_refused_before_any_decoding(
    options, message, study, capsys, monkeypatch
):
    monkeypatch.delattr(_person, "decode")
    assert main(["decode", *study, *options.split(), "--out", "out"]) == 1
    assert message in capsys.readouterr().err


@given(
    separator=st.sampled_from("\t;,"),
    header=st.sampled_from(["participant_id", "Participant ID", "participant"]),
    labels=st.sampled_from([PEOPLE, ["SUB-01", "Sub-02", "sub-10 "], ["1", "2", "10"]]),
    title=st.sampled_from(["", "Participants\n\n"]),
    has_commas=st.booleans(),
)
def test_tables_as_people_save_them(separator, header, labels, title, has_commas, tmp_path_factory):
    age = '"30,5"' if has_commas else "30.5"
    rows = [[header, "Age", "group"], [labels[2], "n/a", "Control "], []]
    rows += [[labels[0], age, "control"], [labels[1], "7", "patient"], ["sub-99", "old", "other"]]
    table = tmp_path_factory.mktemp("table") / "participants.tsv"
    table.write_text(title + "\n".join(map(separator.join, rows)))
    assert read_covariate(table, "age", PEOPLE).to_dict() == {"sub-01": 30.5, "sub-02": 7}
    assert read_groups(table, "GROUP", PEOPLE).tolist() == ["control", "patient", "control"]


@pytest.mark.parametrize(
    ("rows", "people", "message"),
    [
        ("sub-01\ta", ["sub-01", "sub-02"], "no row for sub-02"),
        ("sub-01\ta\n01\tb", ["sub-01"], "another group on line 3 than on line 2"),
        ("1\ta", ["sub-01", "sub-001"], "no row for sub-01"),
    ],
)
def test_a_table_that_leaves_doubt_is_refused(rows, people, message, tmp_path):
    (tmp_path / "table").write_text(f"participant_id\tgroup\n{rows}")
    with pytest.raises(ValueError, match=message):
        read_groups(tmp_path / "table", "group", people)
