"""Results beside users' files, beside other runs, and after a kill."""

import errno
import os
import signal
import stat
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import mne
import numpy as np
import pandas as pd
import psutil
import pytest
import soundfile
import typer
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

from skneuro import models, studies
from skneuro._writing import draft_folder, is_running, reserved, write_atomically
from skneuro.cli import app, main
from skneuro.cli._wildcards import expand_wildcards
from skneuro.stimuli import Stimulus
from skneuro.studies._commands import _sounds as _sound_jobs
from skneuro.studies._report import _page as _report
from skneuro.studies._report._folders import check_folder
from skneuro.studies._report._page import Results

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals or permissions")


def results(score=1):
    def figures():
        yield "curve", Figure((1, 1))

    return Results("Title", ["line"], [], 0, {"scores": pd.DataFrame({"score": [score]})}, figures)


def names(folder):
    return sorted(path.name for path in folder.iterdir())


WRITTEN = [".skneuro-files", "curve.png", "report.html", "scores.csv"]


def test_saving_twice_keeps_the_figures(tmp_path):
    found = results()
    for _ in range(2):
        found.save(tmp_path)
        assert names(tmp_path) == WRITTEN


def test_a_users_report_is_refused_before_any_work(tmp_path):
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(FileExistsError, match=r"report.html was not written by skneuro"):
        check_folder(tmp_path, overwrite=True)


def test_a_users_table_and_the_results_both_survive(tmp_path):
    (tmp_path / "scores.csv").write_text("mine")
    check_folder(tmp_path, overwrite=True)
    with pytest.warns(UserWarning, match="did not write scores.csv"):
        summary = results().save(tmp_path)
    assert (tmp_path / "scores.csv").read_text() == "mine"
    assert names(tmp_path / "skneuro-results-1") == WRITTEN
    assert summary.endswith(str(tmp_path / "skneuro-results-1" / "report.html"))


def test_a_run_that_ends_second_keeps_the_first_ones_results(tmp_path):
    results(1).save(tmp_path, overwrite=False)
    with pytest.warns(UserWarning, match="Another run"):
        results(2).save(tmp_path, overwrite=False)
    assert pd.read_csv(tmp_path / "scores.csv").score[0] == 1
    assert pd.read_csv(tmp_path / "skneuro-results-1" / "scores.csv").score[0] == 2


@pytest.mark.parametrize(
    ("owner", "method", "file"),
    [
        (pd.DataFrame, "to_csv", "scores.csv"),
        (Figure, "savefig", "curve.png"),
        (mne.Report, "save", "report.html"),
        (os, "fsync", ".skneuro-files"),
    ],
)
def test_a_failed_write_names_its_file(tmp_path, monkeypatch, owner, method, file):
    def full_disk(*args, **kwargs):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(owner, method, full_disk)
    with pytest.raises(OSError, match="No space") as failure:
        results().save(tmp_path)
    assert repr(str(tmp_path / file)) in str(failure.value)
    assert names(tmp_path) == []


@posix_only
def test_drafts_have_ordinary_permissions_and_a_replaced_file_keeps_its_own(tmp_path):
    (tmp_path / "ordinary").mkdir()
    with draft_folder(tmp_path) as draft:
        assert draft.stat().st_mode == (tmp_path / "ordinary").stat().st_mode
    (tmp_path / "private").touch(0o600)
    write_atomically(tmp_path / "private", b"new")
    assert stat.S_IMODE((tmp_path / "private").stat().st_mode) == 0o600


def test_only_one_of_many_holds_a_reservation(tmp_path):
    counter = tmp_path / "count [1]"
    counter.write_text("0")

    def add_one(_):
        with reserved(counter, patience=60):
            value = int(counter.read_text())
            time.sleep(0.001)
            counter.write_text(str(value + 1))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add_one, range(12)))
    assert (counter.read_text(), names(tmp_path)) == ("12", [counter.name])


@pytest.fixture
def train(tmp_path, sounds, monkeypatch):
    for index in range(6):
        folder = tmp_path / "sounds" / sounds.target[index]
        folder.mkdir(parents=True, exist_ok=True)
        soundfile.write(folder / f"{index}.wav", sounds.data[index], 8000)
    monkeypatch.setattr(_report, "save_figures", lambda figures, folder: [])
    small = {"architecture": [(2, 1)], "n_units": 2, "max_steps": 1}
    return lambda name, **options: studies.train_from_files(
        tmp_path / "sounds", tmp_path / "out" / name, **small, **options
    )


def test_names_with_a_decimal_point_get_their_own_reports(train, tmp_path):
    train("lr0.1")
    train("lr0.2")
    train("lr0.2", overwrite=True, seed=1)
    assert names(tmp_path / "out") == ["lr0.1", "lr0.1-report", "lr0.2", "lr0.2-report"]
    assert models.load_model(tmp_path / "out" / "lr0.2").random_state == 1


@pytest.mark.parametrize("overwrite", [False, True])
def test_a_second_training_with_the_same_name_is_refused(train, tmp_path, monkeypatch, overwrite):
    def start_another(self, net, **kwargs):
        monkeypatch.delattr(_sound_jobs._Checkpoint, "on_train_begin")
        with pytest.raises(FileExistsError, match=r"Another run is writing .*net"):
            train("net.safetensors", seed=2, overwrite=overwrite)

    monkeypatch.setattr(_sound_jobs._Checkpoint, "on_train_begin", start_another)
    train("net.safetensors", seed=1)
    assert "on_train_begin" not in vars(_sound_jobs._Checkpoint)  # so the second run was tried
    assert models.load_model(tmp_path / "out" / "net.safetensors").random_state == 1


def test_training_does_not_overwrite_a_file_that_is_no_model(train, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "labels.csv").write_text("mine")
    with pytest.raises(FileExistsError, match="not a skneuro model"):
        train("labels.csv", overwrite=True)
    assert (tmp_path / "out" / "labels.csv").read_text() == "mine"


@pytest.mark.parametrize(
    ("channels", "expected"),
    [(["Fz", "Cz", "Pz"], ["Fz", "Cz", "Pz"]), (["C3", "C4"], ["mean of C3 and C4"])],
)
def test_a_saved_response_model_keeps_its_channels(tmp_path, monkeypatch, channels, expected):
    positions = {name: [0.01 * i, 0.02, 0.09] for i, name in enumerate(channels)}
    info = mne.create_info(channels, 50, "eeg")
    info.set_montage(mne.channels.make_dig_montage(positions, coord_frame="head"))
    info["subject_info"] = {"last_name": "Private"}
    data = 1e-6 * np.random.default_rng(0).standard_normal((4, len(channels), 26))
    epochs = mne.EpochsArray(data, info, tmin=-0.1, verbose=False)
    tone = Stimulus.from_tones([(0, 0.1, 1000, 70)], sfreq=8000, tmin=-0.1, tmax=0.4)
    network = {"n_layers": 1, "n_units": 4, "max_steps": 1}
    study = studies.fit_responses([epochs], {"1": tone}, network=network, n_seeds=1, validation=[2])
    monkeypatch.setattr(_report, "save_figures", lambda figures, folder: [])
    study.results().save(tmp_path)
    model = models.load_model(tmp_path / "model.safetensors")
    (evoked,) = model[-1].to_evoked(model.predict([tone.waveform]))
    assert evoked.ch_names == expected
    assert (evoked.get_montage() is not None) == (expected == channels)
    assert_allclose(evoked.times, epochs.times, atol=1e-9)
    assert b"Private" not in (tmp_path / "model.safetensors").read_bytes()


BUSY_COMMAND = """
import sys, time
from pathlib import Path
from joblib import delayed
from skneuro._writing import draft_folder, reserved
from skneuro.cli import app, main
from skneuro.cluster import parallel

def work(number):
    Path(f"started-{number}").touch()
    time.sleep(120)

@app.command()
def busy():
    with reserved(Path("out/net")), draft_folder(Path("out")):
        parallel(2)(delayed(work)(number) for number in range(2))

sys.exit(main(["busy"]))
"""


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@posix_only
@pytest.mark.parametrize("name", ["SIGTERM", "SIGKILL"])
def test_a_kill_leaves_no_workers_and_no_drafts(tmp_path, name):
    out = tmp_path / "out"
    (out / ".draft-chapter1").mkdir(parents=True)  # a user's own
    process = subprocess.Popen([sys.executable, "-c", BUSY_COMMAND], cwd=tmp_path)
    try:
        wait_until(lambda: len(list(tmp_path.glob("started-*"))) == 2)
        children = psutil.Process(process.pid).children()
        with draft_folder(out):
            assert len(names(out)) == 4  # those of a running process stay
        process.send_signal(getattr(signal, name))
        process.wait(60)
    finally:
        process.kill()
    assert len(children) >= 2
    wait_until(lambda: not any(is_running(child.pid) for child in children))
    if name == "SIGKILL":  # it cannot be caught, so the next run tidies up
        with reserved(out / "net"), draft_folder(out):
            pass
    assert names(out) == [".draft-chapter1"]


def test_wildcards_are_expanded_in_file_names_only(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name in ["s2.fif", "s1.fif", "[old] s3.fif"]:
        (tmp_path / name).touch()
    typed = ["decode", "-c", "s*", "--overwrite", "s?.fif", "[old]*", "none*", "--out", "*"]
    assert expand_wildcards(typed, typer.main.get_command(app)) == [
        *typed[:4], "s1.fif", "s2.fif", "[old] s3.fif", *typed[6:],
    ]  # fmt: skip
    assert main(["probe", "*3.fif", "--out", "out"]) == 1
    assert "[old] s3.fif is truncated" in capsys.readouterr().err
