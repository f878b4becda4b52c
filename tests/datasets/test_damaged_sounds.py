"""Sound files and TextGrids that are cut short, unfinished or unusual."""

import tempfile
from pathlib import Path

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from praatio import textgrid

from skneuro.datasets import load_aligned_speech, load_sounds
from skneuro.datasets._textgrids import read_interval_tiers
from skneuro.encoders import STFTCochleagram
from skneuro.probes import UnitRecorder

NOISE = np.random.default_rng(0).uniform(-0.5, 0.5, 80_000)


def write(root, samples=NOISE, name="a.wav", **options):
    """Write a sound, and return its path and the samples that soundfile reads from it."""
    path = Path(root, "dog", name)
    path.parent.mkdir(exist_ok=True)
    soundfile.write(path, samples, 8000, **options)
    return path, soundfile.read(path, soundfile.info(path).frames, dtype="float32")[0]


def patch(path, changes):
    content = bytearray(path.read_bytes())
    for position, replacement in changes.items():
        content[position : position + len(replacement)] = replacement
    path.write_bytes(content)


@pytest.mark.parametrize(
    "kind",
    ["NIST PCM_16 BIG", "NIST ULAW FILE", "RF64 PCM_24 FILE", "W64 FLOAT FILE", "W64 GSM610 FILE",
     "WAV GSM610 FILE", "WAV IMA_ADPCM FILE", "WAV PCM_16 BIG", "AIFF FLOAT FILE"],
)  # fmt: skip
@given(n_times=st.integers(2000, 3000), kept=st.floats(0.2, 0.99))
def test_a_whole_file_loads_and_a_cut_one_is_named(kind, n_times, kept):
    options = dict(zip(["format", "subtype", "endian"], kind.split(), strict=True))
    with tempfile.TemporaryDirectory() as root:
        path, expected = write(root, NOISE[:n_times], **options)
        assert_array_equal(load_sounds(root, n_jobs=1).data[0], expected)
        path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
        with pytest.raises(ValueError, match=r"a.wav is .*cut short"):
            load_sounds(root, n_jobs=1)


@pytest.mark.parametrize("container", ["WAV", "W64"])
def test_a_cut_inside_the_header_is_named(tmp_path, container):
    path, _ = write(tmp_path, NOISE[:2000], format=container, subtype="GSM610")
    content = path.read_bytes()
    for n_bytes in range(content.index(b"data") + 8):
        path.write_bytes(content[:n_bytes])
        with pytest.raises(ValueError, match=r"a.wav is .*cut short"):
            load_sounds(tmp_path, n_jobs=1)


def test_a_cut_is_found_behind_much_metadata(tmp_path):
    path, expected = write(tmp_path)
    content = path.read_bytes()
    content = content[:36] + b"JUNK\3\0\0\0abc\0" * 300 + content[36:]
    path.write_bytes(content)
    assert_array_equal(load_sounds(tmp_path).data[0], expected)
    path.write_bytes(content[:-1000])
    with pytest.raises(ValueError, match="159,000 of the 160,000 bytes"):
        load_sounds(tmp_path)


@pytest.mark.parametrize("suffix", ["w64", "rf64"])
def test_long_wave_formats_are_found_by_their_own_suffix(tmp_path, suffix):
    _, expected = write(tmp_path, name=f"a.{suffix}")
    assert_array_equal(load_sounds(tmp_path).data[0], expected)


def test_a_flac_of_unknown_length(tmp_path):
    path, expected = write(tmp_path, name="a.flac")
    patch(path, {22: bytes(4)})  # the number of samples in STREAMINFO
    assert soundfile.info(path).frames != len(NOISE)
    assert_array_equal(load_sounds(tmp_path).data[0], expected)
    path.write_bytes(path.read_bytes()[:50_000])
    with pytest.raises(ValueError, match=r"a.flac is .*cut short"):
        load_sounds(tmp_path)


@pytest.mark.parametrize(
    ("container", "changes"),
    [
        ("WAV", {40: bytes(4)}),
        ("WAV", {4: bytes(4), 40: bytes(4)}),
        ("WAV", {4: b"\x24\0\0\0", 40: bytes(4)}),
        ("RF64", {20: bytes(24)}),
        ("W64", {16: bytes(8), 96: bytes(8)}),
    ],
)
@pytest.mark.parametrize("samples", [NOISE, np.r_[np.zeros(99), NOISE]])
def test_a_header_with_a_size_of_zero_loses_nothing(tmp_path, container, changes, samples):
    path, expected = write(tmp_path, samples, format=container)
    patch(path, changes)
    before = path.read_bytes()
    assert_array_equal(load_sounds(tmp_path).data[0], expected)
    assert path.read_bytes() == before


def test_the_tags_of_an_empty_wav_are_not_taken_for_sound(tmp_path):
    path, _ = write(tmp_path, NOISE[:0])
    path.write_bytes(path.read_bytes() + b"LIST\4\0\0\0INFO")
    with pytest.raises(ValueError, match=r"a.wav is empty"):
        load_sounds(tmp_path)


@pytest.mark.parametrize("n_channels", [1, 2, 6])
def test_one_sound_with_channels_in_columns_is_no_batch(net, n_channels):
    sound = NOISE[: 300 * n_channels].reshape(300, n_channels)
    for method in (net.predict, STFTCochleagram(8000).transform, UnitRecorder(net).fit().transform):
        for X in (sound, sound.tolist()):
            with pytest.raises(ValueError, match=rf"shape \(300, {n_channels}\).*X.mean"):
                method(X)
        assert len(method([sound.mean(axis=1)])) == 1
        assert len(method(sound.T)) == n_channels


def save_grid(path, intervals, layout):
    grid = textgrid.Textgrid()
    grid.addTier(textgrid.PointTier("notes", [(0.5, "item [2]")], 0, 10))
    grid.addTier(textgrid.IntervalTier("words", [(0, 10, "word")], 0, 10))
    grid.addTier(textgrid.IntervalTier("phones", intervals, 0, 10))
    grid.save(str(path), layout, includeBlankSpaces=False)
    return path


@pytest.mark.parametrize("layout", ["long_textgrid", "short_textgrid"])
@given(st.lists(st.text('a1é"![]=\n ', min_size=1).map(lambda s: f"<{s}>"), min_size=1, max_size=5))
def test_a_textgrid_reads_as_praatio_wrote_it(layout, labels):
    intervals = [(i / 16_000, (i + 1) / 16_000, label) for i, label in enumerate(labels)]
    with tempfile.TemporaryDirectory() as root:
        path = save_grid(Path(root, "a.TextGrid"), intervals, layout)
        assert b"6.25e-05" in path.read_bytes()
        assert read_interval_tiers(path) == [("words", [(0, 10, "word")]), ("phones", intervals)]


@pytest.mark.parametrize("layout", ["long_textgrid", "short_textgrid"])
def test_a_textgrid_cut_anywhere_is_named(tmp_path, layout):
    path = save_grid(tmp_path / "a.TextGrid", [(0, 1.5, "a"), (1.5, 3, "b")], layout)
    content = path.read_bytes().rstrip()
    for length in range(len(content)):
        path.write_bytes(content[:length])
        with pytest.raises(ValueError, match=r"a.TextGrid is not a valid TextGrid"):
            read_interval_tiers(path)


def test_only_the_chosen_tier_needs_a_name_of_its_own(tmp_path):
    sound, _ = write(tmp_path)
    path = save_grid(sound.with_suffix(".TextGrid"), [(0, 1.5, "a")], "long_textgrid")
    text = path.read_text("utf-8")
    path.write_text(text.replace('"notes"', '"words"'), "utf-8")
    assert load_aligned_speech(tmp_path).classes.tolist() == ["a"]
    path.write_text(text.replace('"words"', '"phones"'), "utf-8")
    with pytest.raises(ValueError, match=r"\['phones', 'phones'\]. Rename"):
        load_aligned_speech(tmp_path)
