"""The right events, from annotations, trigger channels and stored epochs."""

import edfio
import eeglabio.epochs
import mne
import numpy as np
import pytest
import scipy.io
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from skneuro.datasets import load_epochs
from skneuro.datasets._recordings._triggers import find_triggers

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

CODES = np.random.default_rng(0).permutation([1, 2, 3] * 16)
SAMPLES = 200 + 100 * np.arange(len(CODES))


def pulses(codes=CODES, n_samples=5):
    trigger = np.zeros(6000, dtype=int)
    for sample, code in zip(SAMPLES, codes, strict=True):
        trigger[sample : sample + n_samples] = code
    return trigger


def assert_events(epochs, samples=SAMPLES, codes=CODES):
    assert_array_equal(epochs.events[:, 0], samples)
    assert_array_equal(epochs.events[:, 2], codes)


def write_biosemi(file, status):
    limits = {"physical_range": (-(2**23), 2**23 - 1), "digital_range": (-(2**23), 2**23 - 1)}
    noise = np.random.default_rng(0).standard_normal(len(status))
    signals = [
        edfio.BdfSignal(noise, 100, label="Cz", physical_dimension="uV"),
        edfio.BdfSignal(status.astype(float), 100, label="Status", **limits),
    ]
    edfio.Bdf(signals).write(file)
    return file


def test_two_of_three_stored_conditions(make_raw, save):
    stored = mne.Epochs(make_raw("abc" * 10), tmin=-0.1, tmax=0.3, preload=True)
    file = save(stored, "a-epo.fif")
    epochs = load_epochs(file, ["c", "a"])
    assert epochs.event_id == {"c": 1, "a": 2}
    assert_allclose(epochs["c"].get_data(), stored["c"].get_data(), atol=1e-12)
    assert load_epochs(file, [3, 1]).metadata.event.tolist() == ["a", "c"] * 10
    whole = load_epochs(file)
    assert (whole.event_id, whole.baseline) == (stored.event_id, pytest.approx(stored.baseline))
    assert_array_equal(whole.events, stored.events)


@pytest.mark.parametrize("name", ["a_raw.fif", "a.set", "a.edf", "a.vhdr", "a-epo.fif"])
@pytest.mark.parametrize("conditions", [[2, 3], ["2", "3"], ["S2", "S 3"], ["s  2", "S  3"]])
def test_marker_numbers_are_the_codes(make_raw, save, name, conditions):
    prefix = "Stimulus/" if name == "a.vhdr" else ""
    raw = make_raw([f"{prefix}S  {code + 1}" for code in CODES])
    epochs = load_epochs(save(mne.Epochs(raw) if "epo" in name else raw, name), conditions)
    assert_events(epochs, SAMPLES[CODES < 3], CODES[CODES < 3])


def test_names_have_no_invented_codes(make_raw, save):
    with pytest.raises(ValueError, match=r"no event 1, only 'a' \(5\), 'b' \(5\)"):
        load_epochs(save(make_raw("ab" * 5)), [1, 2])


@pytest.mark.parametrize(
    "conditions", [{"usual": [1, 2], "rare": 3}, ["usual=1, 2", "rare=3"], ["1,2", np.int64(3)]]
)
def test_conditions_merge_codes(make_raw, save, conditions):
    epochs = load_epochs(save(make_raw(trigger=pulses())), conditions)
    assert_events(epochs, codes=1 + (CODES == 3))
    assert epochs.metadata.event.tolist() == list(map(str, CODES))


def test_slips_in_conditions_are_named(make_raw, save):
    file = save(make_raw(["level=60", "level=70"], trigger=pulses()))
    assert list(load_epochs(file, ["level=70", "level=60"]).event_id) == ["level=70", "level=60"]
    with pytest.warns(UserWarning, match="no event 22"):
        load_epochs(file, {"a": [1, 22], "b": 3})
    for conditions, message in [
        ({"a": [1, 2], "b": 2}, "shares events"),
        ([1, 1], "once"),
        ({"a": []}, "names or whole numbers"),
        ([1.5], "names or whole numbers"),
    ]:
        with pytest.raises(ValueError, match=message):
            load_epochs(file, conditions)


def test_a_name_in_another_case_is_not_dropped_in_silence(make_raw, save):
    file = save(make_raw(["house", "face", "House", "face."]))
    with pytest.warns(UserWarning, match=r"\['House', 'face.'\] were not used"):
        assert len(load_epochs(file, ["house", "face"])) == 2
    assert len(load_epochs(file, ["house=house,House", "face=face,face."])) == 4


def test_triggers_win_over_notes(make_raw, save):
    file = save(make_raw(["moved", "talked", "moved"], trigger=pulses()))
    assert_events(load_epochs(file, ["1", "2", "3"]))
    assert_events(load_epochs(file))
    assert len(load_epochs(file, ["moved", "talked"])) == 3
    named = save(make_raw("ab" * 12, trigger=pulses()))
    assert list(load_epochs(named).event_id) == ["a", "b"]


def test_bits_that_settle_over_a_sample(make_raw, save):
    trigger = pulses()
    trigger[SAMPLES[CODES == 3]] = 1
    trigger[SAMPLES[CODES == 3] + 5] = 2
    assert_events(load_epochs(save(make_raw(trigger=trigger))))


@pytest.mark.parametrize("overlaps", [False, True])
def test_a_code_after_or_during_a_held_response(make_raw, save, overlaps):
    trigger = pulses()
    trigger[5500:5520] = 64
    for sample in SAMPLES[::3]:
        trigger[sample - 30 : sample + (20 if overlaps else 0)] |= 64
    file = save(make_raw(trigger=trigger))
    assert_events(load_epochs(file, [1, 2, 3]))
    assert len(load_epochs(file, [64])) == 1 + len(SAMPLES[::3])


@pytest.mark.parametrize("held", [0xFF00, 1 << 16, 0x1FF00, 1 << 20 | 0xFF00, 128])
def test_bits_that_are_held_high(make_raw, save, tmp_path, held):
    assert_events(load_epochs(write_biosemi(tmp_path / "a.bdf", pulses() | held)))
    assert_events(load_epochs(save(make_raw(trigger=pulses() | held)), [1, 2, 3]))


def test_a_biosemi_pause_is_a_gap(tmp_path):
    status = pulses() | 0xFF00
    status[:100] |= 1 << 16
    status[4030:4130] |= 1 << 16
    epochs = load_epochs(write_biosemi(tmp_path / "a.bdf", status))
    assert_events(epochs, SAMPLES[SAMPLES != 4000], CODES[SAMPLES != 4000])
    assert epochs.drop_log[38] == ("across a gap",)


@pytest.mark.parametrize("name", ["a.edf", "a.bdf", "a.vhdr", "a.set"])
def test_exported_trigger_channels_keep_their_codes(make_raw, save, name):
    codes = np.array([3, 11, 200])[CODES - 1]
    assert_events(load_epochs(save(make_raw(trigger=pulses(codes)), name)), codes=codes)


@given(
    st.lists(st.tuples(st.integers(1, 2**16 - 1), st.integers(1, 4)), min_size=3, max_size=12),
    st.integers(1, 5),
)
def test_clean_pulses_equal_mne(events, pause):
    trigger = np.concatenate([[0] * pause + [code] * length for code, length in events] + [[0]])
    raw = mne.io.RawArray([trigger], mne.create_info(1, 500, "stim"), verbose=False)
    expected = mne.find_events(raw, shortest_event=1, verbose=False)
    found = find_triggers(trigger, 500)
    assert_array_equal(np.c_[found.samples, found.codes], expected[:, [0, 2]])


def test_codes_that_are_held_until_the_next():
    found = find_triggers(np.repeat([0, 11, 21, 11, 13, 21], 50), 100)
    assert found.codes.tolist() == [11, 21, 11, 13, 21]


def test_eeglab_epochs_are_named_by_the_event_at_time_0(tmp_path):
    file, n_times = tmp_path / "a.set", 60
    names = ["std", "dev", "std", "std", "dev", "dev"]
    data = 1e-6 * np.random.default_rng(0).standard_normal((6, 2, n_times))
    events = np.c_[10 + n_times * np.arange(6), np.zeros(6, int), np.ones(6, int)]
    eeglabio.epochs.export_set(file, data, 100, events, -0.1, 0.49, ["Cz", "Pz"], {"std": 1})
    content = scipy.io.loadmat(file, simplify_cells=True)
    marks, epochs = [], []
    for index, name in enumerate(names):
        other = "dev" if name == "std" else "std"
        inside = [(3, other), (11, name)] if index % 2 else [(11, name), (51, other)]
        marks += [(kind, float(index * n_times + at), index + 1) for at, kind in inside]
        epochs.append((np.array([kind for _, kind in inside], dtype=object),))
    content["event"] = np.array(marks, dtype=[(key, "O") for key in ("type", "latency", "epoch")])
    content["epoch"] = np.empty(6, dtype=[("eventtype", "O")])
    for index, (kinds,) in enumerate(epochs):
        content["epoch"]["eventtype"][index] = kinds
    scipy.io.savemat(file, {key: value for key, value in content.items() if key[0] != "_"})
    assert "std/dev" in mne.read_epochs_eeglab(file).event_id
    loaded = load_epochs(file, ["std", "dev"])
    assert loaded.metadata.event.tolist() == names
    assert_allclose(loaded.get_data(), data, atol=1e-11)
