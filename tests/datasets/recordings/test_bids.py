"""BIDS folders, as mne-bids writes them and as people edit them."""

import shutil

import mne
import mne_bids
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from skneuro.cli import main
from skneuro.datasets import load_bids, load_epochs

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

EVENTS = np.random.default_rng(0).permutation(["house", "face"] * 25)


def write(raw, root, subject, session=None, run=None, task="faces", format="BrainVision"):
    datatype = "meg" if format == "FIF" else "eeg"
    path = mne_bids.BIDSPath(subject, session, task, run=run, root=root, datatype=datatype)
    event_id = {"house": 11, "face": 12, "EDGE boundary": 98, "BAD_cough": 99}
    return mne_bids.write_raw_bids(
        raw, path, event_id=event_id, format=format, allow_preload=True, verbose="error"
    )


def edit(file, change):
    table = pd.read_csv(file, sep="\t", dtype=str, keep_default_na=False)
    change(table).to_csv(file, sep="\t", index=False)


@pytest.fixture(scope="module")
def template(make_raw, tmp_path_factory):
    root = tmp_path_factory.mktemp("template")
    runs = [("01", "1", "2"), ("01", "1", "10"), ("01", "2", "2"), ("02", "1", "1")]
    with mne.use_log_level("error"):
        for seed, labels in enumerate(runs):
            write(make_raw(EVENTS, channels=["Fz", "Cz", "Pz", "X"], seed=seed), root, *labels)
    return root


@pytest.fixture
def root(template, tmp_path):
    return shutil.copytree(template, tmp_path / "study [1]")


def test_sessions_runs_and_sidecars(root):
    (root / "participants.tsv").write_text(
        "participant_id\tgroup\tage\nsub-02\tNA\t31,5\nsub-01\tpatient\tn/a\n"
    )
    for file in root.rglob("*_events.tsv"):
        edit(file, lambda table: table.assign(response_time=["n/a", *np.arange(1, 50) / 100]))
    for file in root.rglob("*_channels.tsv"):
        edit(file, lambda table: table.assign(type=["EEG", "EEG", "EEG", "VEOG"]))
    (file,) = root.rglob("*run-10_channels.tsv")
    edit(file, lambda table: table.assign(status=["good", "bad", "good", "good"]))
    shutil.copytree(root / "sub-02", root / "derivatives" / "clean" / "sub-03")

    subjects = load_bids(root, "faces", ["house", "face"])
    assert list(subjects) == ["sub-01", "sub-02"]
    first, second = subjects.values()
    assert first.get_channel_types() == ["eeg", "eeg", "eeg", "eog"]
    assert (first.info["bads"], second.info["bads"]) == (["Cz"], [])
    runs = first.metadata.drop_duplicates("run")
    assert runs.run.tolist() == [1, 2, 3]
    assert runs.session.tolist() == ["1", "1", "2"]
    assert "run-10" in runs.file.iloc[1]
    assert (np.diff(first.events[:, 0]) > 0).all()
    assert second.metadata.trial_type.tolist() == EVENTS.tolist()
    assert_allclose(second.metadata.response_time, [np.nan, *np.arange(1, 50) / 100])
    assert second.metadata[["group", "age"]].iloc[0].tolist() == ["NA", 31.5]
    plain = load_epochs(next(root.glob("sub-02/*/*/*.vhdr")), [11, 12])
    assert_allclose(second.get_data("Fz"), plain.get_data("Fz"))
    assert list(load_bids(root, subjects="sub-01", sessions=["2"])["sub-01"].metadata.run)[-1] == 1


def test_conditions_by_code_or_from_another_column(root):
    (file,) = root.glob("sub-02/*/*/*_events.tsv")
    edit(file, lambda table: table.assign(side=["left", "right"] * 25))
    by_code = load_bids(root, "faces", {"b": 12, "a": [11]}, subjects="02")["sub-02"]
    assert by_code.events[:, 2].tolist() == (1 + (EVENTS == "house")).tolist()
    by_side = load_bids(root, "faces", subjects="02", event_column="side")["sub-02"]
    assert by_side["right"].selection.tolist() == list(range(1, 50, 2))
    edit(file, lambda table: table.drop(columns="trial_type"))
    assert load_bids(root, subjects="02")["sub-02"].event_id == {"11": 11, "12": 12}


@pytest.mark.parametrize("format", ["EDF", "EEGLAB"])
def test_other_formats(make_raw, tmp_path, format):
    raw = make_raw(EVENTS)
    raw.annotations.append([20.5, 30.1], [0, 0.2], ["EDGE boundary", "BAD_cough"])
    write(raw, tmp_path, "01", format=format)
    (epochs,) = load_bids(tmp_path).values()
    assert epochs.event_id == {"house": 11, "face": 12}
    assert [log for log in epochs.drop_log if log] == [("across a gap",), ("annotated as bad",)]


def test_epoched_recordings(make_raw, tmp_path):
    path = write(make_raw(EVENTS), tmp_path, "01", format="EEGLAB")
    mne.Epochs(make_raw(EVENTS), preload=True).export(path.fpath, overwrite=True)
    sidecar = path.copy().update(extension=".json").fpath
    sidecar.write_text(sidecar.read_text().replace("continuous", "epoched"))
    assert load_bids(tmp_path)["sub-01"].metadata.event.tolist() == EVENTS.tolist()


def test_a_boundary_that_only_the_recording_has_is_a_gap(root):
    (file,) = root.glob("sub-02/*/*/*.vmrk")
    file.write_text(file.read_text() + "Mk51=New Segment,,4051,1,0\n")
    epochs = load_bids(root, subjects="02")["sub-02"]
    assert [log for log in epochs.drop_log if log] == [("across a gap",)]


def test_people_with_too_little_are_named_and_left_out(root, make_raw):
    write(make_raw(EVENTS, seed=5).apply_function(lambda data: 200 * data), root, "03", "1")
    write(make_raw(["house", "face"] * 5, seed=6), root, "04", "1")
    write(make_raw(["house"] * 30, seed=7), root, "05", "1")
    with pytest.warns(UserWarning, match="was left out") as caught:
        assert list(load_bids(root, "faces", ["house", "face"])) == ["sub-01", "sub-02"]
    reasons = ["sub-03.*over the amplitude", "sub-04.*Too few", "sub-05.*no event 'face'"]
    assert all(pd.Series(map(str, caught)).str.contains(reason).any() for reason in reasons)
    with pytest.warns(UserWarning, match="sub-02.*the minimum is 30"):
        assert list(load_bids(root, subjects=["01", "02"], min_trials=30)) == ["sub-01"]
    assert len(load_bids(root, subjects="04")["sub-04"]) == 10


def test_meg_runs_with_different_head_positions(tmp_path, capsys):
    rng = np.random.default_rng(0)
    info = mne.channels.read_meg_canonical_info("neuromag")
    info = mne.pick_info(info, np.arange(0, 306).reshape(-1, 3)[::8].ravel())
    gains = np.where(np.array(info.get_channel_types()) == "mag", 1e-13, 1e-11)[:, None]
    for run in (1, 2):
        data = gains * rng.standard_normal((len(gains), 60 * 200))
        data[info.get_channel_types().index("mag"), 1050:1080] += 1e-11
        fresh = mne.create_info(info.ch_names, 200, info.get_channel_types())
        for channel, known in zip(fresh["chs"], info["chs"], strict=True):
            channel.update(loc=known["loc"], coil_type=known["coil_type"])
        fresh["dev_head_t"] = mne.Transform("meg", "head", mne.transforms.translation(run / 1000))
        raw = mne.io.RawArray(data, fresh, first_samp=777)
        raw.set_annotations(mne.Annotations(2 + np.arange(50), 0, EVENTS))
        raw.info["bads"] = [info.ch_names[info.get_channel_types().index("grad")]]
        raw.add_proj(mne.compute_proj_raw(raw, n_grad=1, n_mag=0))
        write(raw, tmp_path / "meg", "01", run=run, format="FIF")
    (epochs,) = load_bids(tmp_path / "meg", "faces", ["house", "face"]).values()
    assert [index for index, log in enumerate(epochs.drop_log) if log] == [3, 53]
    assert epochs.events[0, 0] == 777 + 400
    options = ["--permutations", "0", "--no-generalize", "--out", str(tmp_path / "out")]
    assert main(["decode", str(tmp_path / "meg"), *options]) == 0, capsys.readouterr().err
    assert "4000 fT on any magnetometer" in (tmp_path / "out" / "report.html").read_text("utf-8")


def test_what_is_ambiguous_or_missing_is_named(root, make_raw):
    with pytest.raises(ValueError, match=r"no task 'face', only \['faces'\]"):
        load_bids(root, "face")
    with pytest.raises(ValueError, match=r"no event 'car', only 'face'.*Nobody else"):
        load_bids(root, "faces", ["car", "face"])
    with pytest.raises(ValueError, match="not a BIDS folder"):
        load_bids(root / "sub-01")
    write(make_raw(EVENTS), root, "02", "1", task="rest")
    with pytest.raises(ValueError, match=r"Choose among \['faces', 'rest'\]"):
        load_bids(root)
    (file,) = root.glob("sub-02/*/*/*faces*_events.tsv")
    file.write_bytes(file.read_bytes() + b"60\t0\n")
    with pytest.raises(ValueError, match=r"events.tsv, line 52: 2 cell"):
        load_bids(root, "faces")
    file.write_bytes(file.read_bytes().replace(b"\t", b","))
    with pytest.raises(ValueError, match=r"events.tsv must start with a tab-separated header"):
        load_bids(root, "faces")
    (file,) = root.glob("sub-02/*/*/*faces*.vhdr")
    shutil.copy(file, str(file).replace("_run-1", "_run-1_proc-clean"))
    with pytest.raises(ValueError, match="versions of the same run"):
        load_bids(root, "faces")
