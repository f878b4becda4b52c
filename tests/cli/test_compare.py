"""`skneuro compare`, and hub models on the command line."""

import html

import numpy as np
import pandas as pd
import pytest
import soundfile

import skneuro
from skneuro import brain, models
from skneuro.cli import main
from skneuro.studies._report import _page

ODD = r"=<b>$\x$, é"


@pytest.fixture
def study(tmp_path, monkeypatch, net):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    levels = rng.uniform(0.02, 0.2, 16)
    sounds = (levels[:, None] * rng.standard_normal((16, 1600))).astype("float32")
    (tmp_path / "sounds").mkdir()
    names = [f"sounds/{index:02}.wav" for index in range(16)]
    for name, sound in zip(names, sounds, strict=True):
        soundfile.write(name, sound, 8000, "FLOAT")
    table = pd.DataFrame({"filename": names, "kind": "noise", ODD: levels, "other": rng.random(16)})
    table.to_csv("y.csv", index=False)
    models.save_model(net, "net.safetensors")
    return sounds, table


def compare(*arguments, sounds="sounds", responses="y.csv"):
    files = ["--sounds", sounds, "--responses", responses, "--out", "out", "--overwrite"]
    return main(["compare", "net.safetensors", *map(str, arguments), *files])


def test_the_report_holds_what_encode_finds(study, net, hub_folder, tmp_path):
    sounds, table = study
    assert compare(hub_folder("Whisper"), sounds="y.csv") == 0
    result = skneuro.load_result("out/encoding.safetensors")
    alone = brain.encode(net, sounds, table[[ODD, "other"]], sfreq=8000, baselines=False)
    np.testing.assert_allclose(
        result.all_scores["model", "net.safetensors"], alone.fold_scores, atol=1e-5
    )
    assert "layers.1" in pd.read_csv("out/layers.csv")["layer"].tolist()
    assert pd.read_csv("out/targets.csv")["target"].tolist() == [f"'{ODD}", "other"]
    assert html.escape(ODD) in (tmp_path / "out" / "report.html").read_text()


def test_repeats_time_courses_and_chosen_columns(study, capsys, monkeypatch):
    monkeypatch.setattr(_page, "save_figures", lambda figures, folder: [])
    sounds, table = study
    pd.concat([table.assign(repeat=1), table.assign(repeat=2)]).to_csv("twice.csv", index=False)
    assert compare("--target", "Other", sounds="twice.csv", responses="twice.csv") == 0
    assert "1 target(s), 16 sounds" in (text := capsys.readouterr().out)
    assert "Noise ceiling: 1.000" in text
    np.save("y.npy", abs(sounds).reshape(16, 1, 4, 400).mean(axis=3))
    assert compare(responses="y.npy") == 1
    assert "give --rate" in capsys.readouterr().err
    assert compare("--rate", 20, "--cv", 2, responses="y.npy") == 0
    assert "time courses at 20 Hz" in capsys.readouterr().out


def test_mistakes_take_one_line(study, capsys):
    for arguments, message in [
        (["nets/missing.safetensors"], "missing.safetensors"),
        (["net.safetensors"], "named twice"),
        (["--target", "kind"], "no column 'kind'"),
    ]:
        assert compare(*arguments) == 1
        (line,) = capsys.readouterr().err.splitlines()
        assert message in line


def test_probe_takes_a_hub_model(hub_folder, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(_page, "save_figures", lambda figures, folder: [])
    assert main(["probe", str(hub_folder("Whisper")), "--out", str(tmp_path)]) == 0
    assert "permuted" in capsys.readouterr().out
    assert pd.read_csv(tmp_path / "units.csv")["layer"].iloc[-1] == "layers.1"
