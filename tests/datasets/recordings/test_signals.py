"""The right signals: channels, gaps, time axes, artefacts and runs."""

import edfio
import mne
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skneuro.datasets import load_epochs
from skneuro.decoding import decode

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

EVENTS = np.random.default_rng(0).permutation(["a", "b"] * 25)


def add(raw, channel, start, stop, volts):
    raw[channel, raw.time_as_index(start)[0] : raw.time_as_index(stop)[0]] = (
        raw.get_data([channel], tmin=start, tmax=stop) + volts
    )


def test_the_defaults_equal_the_same_steps_in_mne(make_raw, save):
    raw = make_raw(EVENTS, sfreq=256).crop(0.5)
    add(raw, "Cz", 10.0, 10.125, 400e-6)
    raw.annotations.append(20.1, 0.2, "BAD_cough")
    file = save(raw)
    raw = mne.io.read_raw(file, preload=True).filter(0.1, 30)
    options = {"decim": 2, "reject": {"eeg": 150e-6}, "baseline": None, "preload": True}
    expected = mne.Epochs(raw, tmin=-26 / 128, tmax=102 / 128, **options).apply_baseline()
    epochs = load_epochs(file)
    assert_array_equal(epochs.events, expected.events)
    assert_allclose(epochs.get_data(), expected.get_data(), atol=1e-15)
    assert [log for log in epochs.drop_log if log] == [
        ("over the amplitude limit",),
        ("annotated as bad",),
    ]


@pytest.mark.parametrize(
    ("name", "mark"),
    [("a.set", "boundary"), ("a.vhdr", "New Segment"), ("a_raw.fif", "EDGE boundary")],
)
def test_filters_and_epochs_stop_at_a_gap(make_raw, save, name, mark):
    raw = make_raw(EVENTS)
    add(raw, "Cz", 40.5, 59.995, 5e-3)
    raw[1, -1:] = 5e-3
    # EEGLAB's duration is that of the data that were removed.
    raw.annotations.append(40.5, 7 if mark == "boundary" else 0, mark)
    file = save(raw, name)
    if name == "a.vhdr":
        markers = file.with_suffix(".vmrk")
        text = markers.read_text().replace("Comment,New Segment", "New Segment,")
        markers.write_text(text)
    epochs = load_epochs(file, ["a", "b"], reject=None)
    assert [index for index, log in enumerate(epochs.drop_log) if log] == [38]
    assert np.abs(epochs.get_data()).max() < 10e-6


@pytest.mark.parametrize("name", ["a.edf", "a.bdf", "a.vhdr", "a.set", "a_raw.fif"])
def test_channels_are_typed_from_their_names(make_raw, save, name):
    types = {"EOG1": "eog", "EOG left": "eog", "ECG": "ecg", "EMG": "emg", "Photodiode": "misc"}
    brain = ["Fz", "EEG Cz-Ref", "PO7", "A1", "E12", "Temporal"]
    raw = make_raw(EVENTS, channels=[*brain, *types])
    for channel in types:
        for onset in 2 + np.flatnonzero(EVENTS == "b"):
            add(raw, channel, onset + 0.25, onset + 0.5, 300e-6)
    epochs = load_epochs(save(raw, name))
    assert epochs.get_channel_types() == ["eeg"] * len(brain) + list(types.values())
    assert len(epochs) == len(EVENTS)
    assert abs(decode(epochs).scores[50:65].mean() - 0.5) < 0.12


def test_channels_are_typed_from_their_units(tmp_path):
    rng = np.random.default_rng(0)
    units = {"Cz": "uV", "Pz": "uV", "Skin": "uS", "Ch4": "%", "EXG1": "uV", "EXG2": "uV"}
    signals = [
        edfio.EdfSignal(rng.standard_normal(6000), 100, label=name, physical_dimension=unit)
        for name, unit in units.items()
    ]
    edfio.Edf(signals, annotations=[edfio.EdfAnnotation(5, None, "a")]).write(tmp_path / "a.edf")
    assert load_epochs(tmp_path / "a.edf").get_channel_types() == ["eeg"] * 2 + ["misc"] * 4
    assert load_epochs(tmp_path / "a.edf", reference="EXG1").get_channel_types()[4] == "eeg"


@pytest.mark.parametrize(("name", "data"), [("a.bdf", "a.bdf"), ("a.vhdr", "a.eeg")])
def test_a_truncated_file_is_named(make_raw, save, tmp_path, name, data):
    file = save(make_raw(EVENTS), name)
    content = (tmp_path / data).read_bytes()
    (tmp_path / data).write_bytes(content[: 2 * len(content) // 3])
    with pytest.warns(UserWarning, match=f"{name}: .*truncated"):
        load_epochs(file)


def test_an_edf_that_may_be_interrupted_is_named(make_raw, save):
    file = save(make_raw(EVENTS), "a.edf")
    file.write_bytes(file.read_bytes().replace(b"EDF+C", b"EDF+D", 1))
    with pytest.warns(UserWarning, match="interruptions"):
        load_epochs(file)


def test_a_filter_longer_than_the_epoch_is_named(make_raw, save):
    file = save(mne.Epochs(make_raw(EVENTS)), "a-epo.fif")
    with pytest.warns(UserWarning, match="filter is longer than the epoch"):
        load_epochs(file, l_freq=0.5)


@pytest.mark.parametrize("stored", [False, True])
@pytest.mark.parametrize("sfreq", [250, 500, 512, 600])
def test_every_rate_gives_one_axis_and_no_shift(make_raw, save, sfreq, stored):
    def wave(times):
        return 1e-5 * np.exp(-0.5 * ((times - 0.6) / 0.03) ** 2)

    raw = make_raw(EVENTS, sfreq=sfreq)
    raw[:] = wave(raw.times % 1) + 1e-5 * np.sin(2 * np.pi * 100 * raw.times)  # which would alias
    if stored:
        file = save(mne.Epochs(raw, tmin=-0.2, tmax=0.8, baseline=None), "a-epo.fif")
        epochs = load_epochs(file, sfreq=128)
    else:
        epochs = load_epochs(save(raw), l_freq=0)
    assert_allclose(epochs.times, np.arange(-25 if stored else -26, 103) / 128)
    # A shift of 1 ms would be an error of 2e-7.
    assert_allclose(epochs.get_data()[3, 0, 10:-10], wave(epochs.times[10:-10]), atol=6e-8)


@pytest.mark.parametrize("sfreq", [100, 128])
@pytest.mark.parametrize("tmin", [-0.1, -0.25, -0.3])
def test_stored_windows_round_to_one_axis(make_raw, save, tmin, sfreq):
    axes = set()
    for rate in (250, 500, 512):
        stored = mne.Epochs(make_raw("ab", sfreq=rate), tmin=tmin, tmax=0.8 - 1 / rate)
        axes.add(tuple(load_epochs(save(stored, "a-epo.fif"), sfreq=sfreq).times))
    assert len(axes) == 1


def test_a_nan_is_placed_or_skipped(make_raw, save):
    raw = make_raw(EVENTS)
    raw[1, 4000:4001] = np.nan
    with pytest.raises(ValueError, match=r"a_raw.fif: Channel 'Cz' has NaN or infinity at 40 s"):
        load_epochs(save(raw))
    assert load_epochs(save(raw), exclude="cz").ch_names == ["Fz", "Pz"]
    stored = save(mne.Epochs(raw, baseline=None), "a-epo.fif")
    with pytest.raises(ValueError, match="'Cz' has NaN or infinity in epoch 38, at 0 s"):
        load_epochs(stored)
    raw.set_annotations(raw.annotations + mne.preprocessing.annotate_nan(raw))
    epochs = load_epochs(save(raw))
    assert len(epochs) == len(EVENTS) - 1
    assert np.isfinite(epochs.get_data()).all()


def test_rejection_is_blind_to_labels_and_spares_large_responses(make_raw, save):
    kept = []
    for events in (EVENTS, EVENTS[::-1]):
        raw = make_raw(events)
        for onset in (5, 17, 30):
            add(raw, "Fz", onset + 0.25, onset + 0.5, 400e-6)
        for onset in (8, 9):
            add(raw, "Cz", onset + 0.25, onset + 0.5, 60e-6)
        kept.append(load_epochs(save(raw)).selection)
    assert_array_equal(kept[0], np.setdiff1d(np.arange(50), [3, 15, 28]))
    assert_array_equal(*kept)
    assert len(load_epochs(save(raw), reject=None)) == 50
    assert len(load_epochs(save(raw), reject={"eeg": 40e-6})) == 45
    stored = save(mne.Epochs(raw), "a-epo.fif")
    assert (len(load_epochs(stored)), len(load_epochs(stored, reject={"eeg": 1e-4}))) == (50, 47)
    # Microvolts that were stored as volts have no usual limit.
    in_other_unit = load_epochs(save(raw.apply_function(lambda data: 1e6 * data)))
    assert not {3, 15, 28} & set(in_other_unit.selection)
    assert len(in_other_unit) >= 45


def test_one_noisy_channel_costs_no_trials_and_stays_out_of_the_reference(make_raw, save):
    raw = make_raw(EVENTS, channels=["Fz", "Cz", "Pz", "Oz"])
    raw.apply_function(lambda data: 500 * data, picks="Oz")
    with pytest.warns(UserWarning, match="over the amplitude limit in most trials: Oz"):
        epochs = load_epochs(save(raw), reference="average")
    assert (len(epochs), epochs.info["bads"]) == (50, ["Oz"])
    assert_allclose(epochs.get_data(["Fz", "Cz", "Pz"]).sum(axis=1), 0, atol=1e-18)


def test_a_reference_can_be_excluded_afterwards(make_raw, save):
    file = save(make_raw(EVENTS, channels=["Cz", "M1", "M2"]))
    plain = load_epochs(file).get_data()
    epochs = load_epochs(file, reference=["M1", "M2"], exclude=["M1", "M2"])
    assert epochs.ch_names == ["Cz"]
    assert_allclose(epochs.get_data()[:, 0], plain[:, 0] - plain[:, 1:].mean(axis=1), atol=1e-18)


def test_runs_are_joined_and_useless_ones_named(make_raw, save):
    runs = [make_raw(EVENTS, seed=seed, sfreq=250) for seed in range(3)]
    runs += [make_raw("aaa", channels=["Pz", "Fz", "Cz"], sfreq=512), make_raw(sfreq=250)]
    runs[1].apply_function(lambda data: 200 * data)
    runs[2].info["bads"] = ["Fz"]
    files = [save(raw, f"{index}_raw.fif") for index, raw in enumerate(runs)]
    with pytest.warns(UserWarning, match="left out") as caught:
        epochs = load_epochs(files, ["a", "b"])
    first, second = (str(warning.message) for warning in caught)
    assert "1_raw.fif was left out: 50 trials over the amplitude limit" in first
    assert "4_raw.fif was left out: it has no event" in second
    assert epochs.metadata.run.value_counts().to_dict() == {1: 50, 3: 50, 4: 3}
    assert (np.diff(epochs.events[:, 0]) > 0).all()
    assert (epochs.ch_names, epochs.info["bads"]) == (["Fz", "Cz", "Pz"], ["Fz"])
    assert_allclose(epochs["run == 4"].get_data("Pz"), load_epochs(files[3]).get_data("Pz"))
    with pytest.raises(ValueError, match=r"No trial of .* is left: 50 trials over the amplitude"):
        load_epochs(files[1])
    with pytest.raises(ValueError, match="given twice"):
        load_epochs([files[0], files[0]])


def test_stored_runs_stay_distinct_across_files(make_raw, save):
    files = []
    for seed in range(2):
        epochs = mne.Epochs(make_raw(EVENTS, seed=seed), preload=True)
        epochs.metadata = pd.DataFrame({"run": np.repeat([7, 8], 25), "rt": np.arange(50)})
        files.append(save(epochs, f"{seed}-epo.fif"))
    assert load_epochs(files[0]).metadata.run.unique().tolist() == [7, 8]
    metadata = load_epochs(files, "b").metadata
    assert metadata.run.unique().tolist() == [1, 2, 3, 4]
    assert metadata.rt.tolist() == 2 * np.flatnonzero(EVENTS == "b").tolist()


def test_the_parts_of_a_split_file_are_read_once(make_raw, tmp_path):
    raw = make_raw(EVENTS, channels=[f"E{n}" for n in range(30)], sfreq=256)
    parts = raw.save(tmp_path / "a_raw.fif", split_size="2MB")
    assert len(parts) > 1
    assert len(load_epochs(parts)) == len(EVENTS)


def test_epochs_can_be_saved(make_raw, save):
    epochs = load_epochs(save(make_raw(EVENTS, sfreq=250)))
    again = mne.read_epochs(save(epochs, "a-epo.fif"))
    assert_allclose(again.times, epochs.times)
    assert again.metadata.equals(epochs.metadata)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sfreq": 1e6}, "limit of 1000 Hz"),
        ({"reject": 100}, "reject must be"),
        ({"reject": {"mag": 1e-12}}, r"reject has \['mag'\]"),
        ({"exclude": "eeg"}, "No channel is left"),
        ({"tmin": 0.5, "tmax": 0.1}, "must rise"),
    ],
)
def test_wrong_options_are_named(make_raw, save, options, message):
    with pytest.raises(ValueError, match=message):
        load_epochs(save(make_raw(EVENTS)), **options)
