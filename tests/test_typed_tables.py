"""Label tables and tables of neurons, as people type them."""

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from skneuro import brain
from skneuro._validation._cells import parse_number
from skneuro.datasets import load_aligned_speech, load_sounds


@pytest.fixture
def load(tmp_path):
    for name in ["#1 bark.wav", "# 2.wav", "a.wav", "b\xa0c.wav"]:
        soundfile.write(tmp_path / name, np.full(800, 0.1), 8000)

    def call(text):
        (tmp_path / "labels.csv").write_text(text, "utf-8")
        return load_sounds(tmp_path, labels=tmp_path / "labels.csv")

    return call


@pytest.fixture
def read(tmp_path):
    def call(text):
        (tmp_path / "n.csv").write_text(text, "utf-8")
        return brain.read_reference(tmp_path / "n.csv")

    return call


@pytest.mark.parametrize(
    "text",
    [
        "filename,label\n#1 bark.wav,dog\n# 2.wav,cat\na.wav,hen",
        "filename,label\n#1 bark,dog\n# 2,cat\n# second day, outdoors\n#done\n# x, y, z\na,hen",
        "#,filename,label\n1,#1 bark.wav,dog\n#2,# 2.wav,cat\n# 3,a.wav,hen",
        "# filename,label\n#1 bark.wav,dog\n# 2.wav,cat\na.wav,hen",
        "# columns, label, filename\nfilename;label\n#1 bark.wav;dog\n# 2.wav;cat\na.wav;hen",
    ],
)
def test_rows_that_start_with_a_hash_are_kept_and_comments_are_not(load, text):
    assert load(text).target.tolist() == ["dog", "cat", "hen"]


@pytest.mark.parametrize(
    "header",
    [
        "filename,label,groups,folds",
        "File Name,Labels,Group ID,Fold #",
        "file_name,label,group,fold_no",
    ],
)
def test_other_spellings_of_the_columns(load, header):
    sounds = load(f"{header}\na.wav,dog,Rex,1\nb c.wav,dog,rex\u200b,2.0\n# 2.wav,dog,Bo,2")
    assert sounds.groups.tolist() == ["Rex", "Rex", "Bo"]
    assert sounds.folds.tolist() == [1, 2, 2]


def test_takes_in_another_letter_case_are_one_group(tmp_path):
    (tmp_path / "dog").mkdir()
    for name in ["Rex_take1.wav", "rex_take2.wav"]:
        soundfile.write(tmp_path / "dog" / name, np.full(80, 0.1), 8000)
    assert len(set(load_sounds(tmp_path).groups)) == 1


def test_spaces_that_look_alike_make_one_class(load):
    sounds = load(
        "filename,label\na,big dog\nb c,big\xa0dog\xa0\n\xa0,\xa0\n# 2,big  dog\n#1 bark,na"
    )
    assert sounds.classes.tolist() == ["big dog", "na"]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("b c,NA,x,1", "the label is 'NA', which marks a missing"),
        ("b c,#N/A,x,1", "the label is '#N/A'"),
        ("b c,dog,#REF!,1", "the group is '#REF!'"),
        ("b c,\xa0,x,1", "the label is empty"),
        ("b c,dog,x,1.5", "'1.5' is not a whole number"),
        ("#1 bark.wav", "the label is empty"),
        ("#N/A,dog,x,1", "'#N/A' matches 0"),
        ("# gone.wav,dog,x,1", ".*meant as a comment"),
    ],
)
def test_a_missing_value_is_no_class_or_group(load, row, message):
    with pytest.raises(ValueError, match=f"labels.csv, line 3: {message}"):
        load(f"filename,label,group,fold\na,dog,x,1\n{row}")


def test_a_missing_value_is_no_phone(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.full(8000, 0.1), 8000)
    (tmp_path / "a.lab").write_text("0 0.5 nan\n0.5 1 NA")
    with pytest.raises(ValueError, match=r"a.lab, line 2: the label 'NA' marks a missing"):
        load_aligned_speech(tmp_path)
    assert load_aligned_speech(tmp_path, mapping={"NA": None}).classes.tolist() == ["nan"]


@given(st.integers(1, 10**9), st.sampled_from([" .", " ,", "'.", ",.", ".,"]))
def test_numbers_with_marks_between_thousands(hundredths, marks):
    text = f"{hundredths / 100:,.2f}".translate(str.maketrans(",.", marks))
    assert parse_number(text, "here") == hundredths / 100


@pytest.mark.parametrize("text", ["2 80", "28 00", "2 800 1", "1,234,5", "0 800"])
def test_two_numbers_in_a_cell_are_not_joined(text):
    with pytest.raises(ValueError, match="is not a number"):
        parse_number(text, "here")


@pytest.mark.parametrize(
    "text",
    [
        "region,study,tucf\nAN,Li 2001,2 800\nAN,li\xa02001,900\nAN,NA,700\nAN,#N/A,600\nAC,\xa0,9",
        "#,Regions,Studies,tUCF [Hz]\n#1,AN,Li 2001,2\u202f800\n# 2,AN,Li  2001,900\n"
        "# the rest, unpublished\n#3,AN,,700\n#4,AN,n/a,600\n#5,AC,-,9",
    ],
)
def test_neurons_as_typed_equal_the_clean_table(read, text):
    clean = read("region,study,tucf\nAN,Li 2001,2800\nAN,Li 2001,900\nAN,,700\nAN,,600\nAC,,9")
    assert read(text) == clean


def neurons(regions):
    return "region,tucf\n" + "".join(f"{name},{9 * 4**i}\n" for i, name in enumerate(regions))


def test_another_name_for_a_region_keeps_the_pathways_order(read, example_tuning):
    usual, other = read(neurons(["AC", "IC", "AN"])), read(neurons(["A1", "IC", "AN"]))
    assert other.regions == ("AN", "IC", "A1")
    assert brain.compare(example_tuning, other).cascade == (
        brain.compare(example_tuning, usual).cascade
    )


def test_a_pathway_in_other_terms_has_the_order_that_its_table_gives(read):
    assert read(neurons(["NM", "MLd", "Field L"])).regions == ("NM", "MLd", "Field L")
    numbered = "region,tucf,Region order\nbelt,4,3\nAN,900,1\nAC,9,2\nAN,800,"
    assert read(numbered).regions == ("AN", "AC", "belt")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (neurons(["AAF", "AN", "IC"]), "region 'AAF' along the pathway is not known.*region_order"),
        (neurons(["A1", "MGv", "ICx"]), "region 'ICx' along"),
        (neurons(["AN", "AC", "A1"]), "'AC' and 'A1' lie at the same station"),
        (neurons(["AN", "#N/A"]), "line 3: the region is missing"),
        (neurons(["AN", "# IC"]), "line 3: '# IC' is not a region"),
        ("region,tucf,region_order\nAN,9,1\nIC,4,", "'IC' has no region_order"),
        ("region,tucf,region_order\nAN,9,1\nAN,4,2", "line 3: 'AN' had the region_order 1"),
        ("region,tucf,tucf (Hz)\nAN,9,9", "one measure in two"),
        ("region,tucf\nAN,NA", "no values"),
        ("region,tucf\nAN,9\nAN,#REF!", "line 3: '#ref!' is not a number"),
    ],
)
def test_a_table_of_neurons_that_needs_a_guess_is_refused(read, text, message):
    with pytest.raises(ValueError, match=f"n.csv.*{message}"):
        read(text)
