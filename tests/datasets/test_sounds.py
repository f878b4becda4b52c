import tempfile
from pathlib import Path

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from skneuro.datasets import load_sounds, make_sounds


def tone(frequency=440, sfreq=16_000):
    return 0.5 * np.sin(2 * np.pi * frequency * np.arange(sfreq) / sfreq)


def write(path, samples=None, sfreq=16_000, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, tone(sfreq=sfreq) if samples is None else samples, sfreq, **options)
    return path


@given(
    st.sampled_from([
        ("a.wav", "WAV", "PCM_16"), ("a.WAV", "WAV", "PCM_24"), ("a.wav", "WAVEX", "PCM_32"),
        ("a.wav", "WAV", "FLOAT"), ("a.Flac", "FLAC", "PCM_24"), ("a.aiff", "AIFF", "PCM_16"),
        ("SA1.WAV", "NIST", "PCM_16"), ("sa1.wav", "NIST", "PCM_16"),
    ]),
    st.integers(1, 3),
    st.integers(1, 500),
)  # fmt: skip
def test_any_lossless_file_equals_clean_mono_float(kind, n_channels, n_times):
    samples = np.random.default_rng(n_times).uniform(-0.9, 0.9, (n_times, n_channels))
    with tempfile.TemporaryDirectory() as root:
        write(Path(root, "dog", kind[0]), samples, format=kind[1], subtype=kind[2])
        (sound,) = load_sounds(root).data
    assert sound.dtype == np.float32
    assert_allclose(sound, samples.mean(axis=1), atol=2**-14)


@pytest.mark.parametrize("suffix", ["ogg", "mp3"])
def test_lossy_files_keep_pitch_and_level(tmp_path, suffix):
    write(tmp_path / "dog" / f"a.{suffix}")
    (sound,) = load_sounds(tmp_path).data
    assert np.abs(np.fft.rfft(sound, 16_000)).argmax() == 440
    assert sound.std() == pytest.approx(tone().std(), rel=0.05)


def test_clutter_is_ignored_and_names_stay_text(tmp_path):
    write(tmp_path / "mésange $1" / "день 1" / "chant é.wav")
    write(tmp_path / "007" / "b.wav")
    for name in [".DS_Store", "007/._b.wav", "007/notes.txt", "__MACOSX/007/b.wav", "doc/a.pdf"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(b"junk")
    sounds = load_sounds(tmp_path)
    assert sounds.target.tolist() == ["007", "mésange $1"]
    assert sounds.folds is None


def test_rate_is_kept_unless_asked(tmp_path):
    write(tmp_path / "bat" / "a.wav", tone(40_000, 192_000), 192_000)
    sounds = load_sounds(tmp_path)
    assert sounds.sfreq == 192_000
    assert np.abs(np.fft.rfft(sounds.data[0])).argmax() == 40_000


def test_mixed_rates_need_sfreq(tmp_path):
    write(tmp_path / "dog" / "a.wav", sfreq=44_100)
    write(tmp_path / "dog" / "b.wav", sfreq=8000)
    with pytest.raises(ValueError, match=r"44100 Hz in .*a.wav; 8000 Hz in .*b.wav.*Pass sfreq"):
        load_sounds(tmp_path)
    for sound in load_sounds(tmp_path, sfreq=16_000).data:
        assert_allclose(sound[300:-300], tone()[300:-300], atol=1e-3)


def test_groups_and_folds_come_from_file_names(tmp_path):
    for name in ["cat/1-77-A.wav", "cat/1-77-B.wav", "dog/3-5-A-0.wav"]:
        write(tmp_path / "esc" / name)
    sounds = load_sounds(tmp_path / "esc")
    assert sounds.groups.tolist() == ["77", "77", "5"]
    assert sounds[sounds.folds == 3].target.tolist() == ["dog"]
    assert load_sounds(tmp_path / "esc", groups=lambda p: p.stem[4:]).groups[1] == "-B"
    write(tmp_path / "esc" / "dog" / "extra.wav")
    with pytest.warns(UserWarning, match="extra.wav carries no fold"):
        assert load_sounds(tmp_path / "esc").folds is None

    for name in ["cat/x_take1.wav", "cat/x_Take2.wav", "cat/y.wav", "dog/y.wav"]:
        write(tmp_path / "own" / name)
    assert load_sounds(tmp_path / "own").groups.tolist() == ["cat/x", "cat/x", "cat/y", "dog/y"]


@pytest.mark.parametrize("suffix", ["wav", "flac", "ogg", "mp3", "aiff"])
@pytest.mark.parametrize("kept", [0, 0.001, 0.6, 0.9])
def test_a_cut_file_is_named(tmp_path, suffix, kept):
    noise = np.random.default_rng(0).uniform(-0.5, 0.5, 80_000)
    path = write(tmp_path / "dog" / f"cut.{suffix}", noise)
    content = path.read_bytes()
    path.write_bytes(content[: int(kept * len(content))])
    with pytest.raises(ValueError, match=f"cut.{suffix}"):
        load_sounds(tmp_path)


def test_a_wav_written_to_a_pipe_is_whole(tmp_path):
    path = write(tmp_path / "dog" / "a.wav")
    content = bytearray(path.read_bytes())
    content[4:8] = content[40:44] = b"\xff" * 4
    path.write_bytes(content)
    assert_allclose(load_sounds(tmp_path).data[0], tone(), atol=1e-4)


@pytest.mark.parametrize(
    ("samples", "message"),
    [([], "is empty"), ([0.1, np.nan], "has NaN"), ([[0.1, -0.1]], "cancel")],
)
def test_unusable_samples_are_named(tmp_path, samples, message):
    write(tmp_path / "dog" / "bad.wav", np.array(samples), subtype="FLOAT")
    with pytest.raises(ValueError, match=f"bad.wav {message}"):
        load_sounds(tmp_path)


def test_wrong_layouts_are_explained(tmp_path):
    with pytest.raises(FileNotFoundError, match="missing"):
        load_sounds(tmp_path / "missing")
    with pytest.raises(ValueError, match="holds no audio"):
        load_sounds(tmp_path)
    write(tmp_path / "a.wav")
    with pytest.raises(ValueError, match=r"a.wav is in no class folder"):
        load_sounds(tmp_path)
    (tmp_path / "memo.m4a").touch()
    with pytest.raises(ValueError, match=r"memo.m4a.*Convert"):
        load_sounds(tmp_path)


def test_simulated_sounds_have_their_classes_pitches():
    sounds = make_sounds(10, 2, sfreq=8000, duration=1.0, random_state=0)
    pitches = np.abs(np.fft.rfft(sounds.data)).argmax(axis=1)
    assert_allclose(pitches, [200, 2000] * 5, rtol=0.08)
    assert_array_equal(sounds.data, make_sounds(10, 2, sfreq=8000, duration=1, random_state=0).data)
    assert sounds.to_frame().groupby(["fold", "target"]).size().eq(1).all()


def test_esc10(real_data):
    table = load_sounds(real_data / "esc10" / "audio").to_frame()
    assert table.groupby(["fold", "target"]).size().tolist() == [8] * 50
    assert table.groupby("group").fold.nunique().max() == 1
    assert table.group.nunique() < 400
    assert_allclose(table.duration.agg(["min", "max"]) * 44_100, [160_704, 319_296])


@pytest.fixture
def listed(tmp_path):
    for name in ["a/one.wav", "a/Two é.flac", "b/one.wav", "b/unlisted.wav"]:
        write(tmp_path / name)
    return tmp_path


@pytest.mark.parametrize(
    "text",
    [
        'filename,label,fold\na/one.wav,"dog, big",1\nTwo é.flac,007,2\n',
        "\ufeffMy sounds;;\r\n;;\r\nFold;LABEL ;Filename\r\n1,0;dog, big;a\\one\r\n2;007;two é\r\n",
    ],
)
def test_a_label_table_as_spreadsheets_save_it(listed, text):
    (listed / "labels.csv").write_bytes(text.encode())
    table = load_sounds(listed, labels=listed / "labels.csv").to_frame()
    assert table[["target", "group", "fold"]].to_numpy().tolist() == [
        ["dog, big", "a/one", 1],
        ["007", "a/Two é", 2],
    ]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("one.wav,cat", "matches 2 sounds"),
        ("gone.wav,cat", "matches 0"),
        ("a/one,cat", "listed twice"),
        ("b/one,", "label is empty"),
        ("b/one,Dog", "differ only in case"),
    ],
)
def test_a_bad_label_table_names_its_line(listed, row, message):
    (listed / "labels.csv").write_text(f"filename,label\na/one.wav,dog\n{row}\n")
    with pytest.raises(ValueError, match=f"labels.csv, line 3: .*{message}"):
        load_sounds(listed, labels=listed / "labels.csv")


@pytest.mark.parametrize(("column", "cell"), [("", ""), (",group", ",from the table")])
def test_a_groups_function_also_applies_with_a_label_table(tmp_path, column, cell):
    names = ["ann_1.wav", "ann_2.wav", "bo_1.wav"]
    for name in names:
        soundfile.write(tmp_path / name, np.full(80, 0.1), 8000)
    table = tmp_path / "labels.csv"
    table.write_text(f"filename,label{column}\n" + "".join(f"{n},dog{cell}\n" for n in names))
    sounds = load_sounds(tmp_path, labels=table, groups=lambda file: file.stem.split("_")[0])
    assert sounds.groups.tolist() == ["ann", "ann", "bo"]
