import numpy as np
import pandas as pd
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from skneuro.datasets import bin_spikes, load_responses


@given(st.lists(st.integers(-50, 1200)))
def test_spikes_on_a_clock_fall_into_their_own_bins(milliseconds):
    expected = np.histogram(milliseconds, np.arange(0, 1001, 10) - 0.5)[0]
    assert_array_equal(bin_spikes(np.array(milliseconds) / 1000, 1.0, 100), expected)


def test_nested_spikes_keep_their_axes_and_gaps():
    counts = bin_spikes([[[0.1], []], [None, [0.6, 0.7]], None], 1.0, 2)
    assert_array_equal(counts, [[[1, 0], [0, 0]], [[np.nan] * 2, [0, 2]], [[np.nan] * 2] * 2])
    with pytest.raises(ValueError, match="differ in length"):
        bin_spikes([[[0.1], []], [[0.1]]], 1.0, 2)


@pytest.fixture
def folder(tmp_path):
    for name, n in [("a", 400), ("b", 800)]:
        soundfile.write(tmp_path / f"{name}.wav", np.zeros(n), 4000)
    (tmp_path / "sounds.csv").write_text("My sounds\nFile Name\nb.wav\n\na\n")
    return tmp_path


def test_an_array_follows_the_order_of_the_table(folder):
    np.savez(folder / "y.npz", counts=np.ones((2, 3, 5)), is_single=np.ones(3))
    sounds, sfreq, responses, _ = load_responses(folder / "sounds.csv", folder / "y.npz")
    assert (list(map(len, sounds)), sfreq, responses[0].shape) == ([800, 400], 4000, (3, 5))
    np.save(folder / "y.npy", np.ones((3, 5)))
    with pytest.raises(ValueError, match="2 sounds"):
        load_responses(folder, folder / "y.npy")


@pytest.mark.parametrize("style", [{}, {"sep": ";", "decimal": ","}, {"sep": "\t"}])
def test_a_table_gives_repeats_lengths_and_gaps(folder, style):
    rows = [
        (name, repeat, step / 10, step + repeat / 2, np.nan if name == "a" else 7)
        for name, n_steps in [("a", 1), ("b", 2)]
        for step in range(n_steps)
        for repeat in (0, 1)
    ]
    table = pd.DataFrame(rows, columns=["Filename", "Repeat", "Time", "U1", "U2"])
    table.to_csv(folder / "y.csv", index=False, **style)
    _, _, (b, a), channels = load_responses(folder / "sounds.csv", folder / "y.csv")
    assert channels == ["U1", "U2"]
    assert_array_equal(b, [[[0, 1], [7, 7]], [[0.5, 1.5], [7, 7]]])
    assert_array_equal(a, [[[0], [np.nan]], [[0.5], [np.nan]]])
    table.drop(columns="Repeat").to_csv(folder / "y.csv", index=False, **style)
    with pytest.raises(ValueError, match="time does not rise"):
        load_responses(folder, folder / "y.csv")


def test_an_array_is_not_matched_to_numbers_that_sort_two_ways(tmp_path):
    for number in (1, 2, 10):
        soundfile.write(tmp_path / f"s{number}.wav", np.full(50, 0.1), 8000)
    np.save(tmp_path / "y.npy", np.ones((3, 2)))
    with pytest.raises(ValueError, match=r"s10\.wav comes before s2\.wav"):
        load_responses(tmp_path, tmp_path / "y.npy")
