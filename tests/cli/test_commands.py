import html
import re
import subprocess
import sys

import mne
import numpy as np
import pandas as pd
import pytest
import soundfile
from numpy.testing import assert_allclose

import skneuro
from skneuro import brain, datasets, models, stats, stimuli
from skneuro.cli import main
from skneuro.decoding import decode
from skneuro.probes import ModulationProbe
from skneuro.studies._commands import _sounds as _sound_jobs
from skneuro.studies._report import _page as _report

ODD = r"=<b>$\x$, é"


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def call(*arguments, status=0):
        found = main([str(argument) for argument in arguments])
        output = capsys.readouterr()
        assert found == status, output.err
        return output.err if status else output.out

    return call


@pytest.fixture
def no_figures(monkeypatch):
    monkeypatch.setattr(_report, "save_figures", lambda figures, folder: [])


def recording(path, seed=0, names=("usual", ODD)):
    """Continuous EEG, with a wave from 0.3 to 0.4 s after the second kind of event."""
    rng = np.random.default_rng(seed)
    data, onsets = 1e-6 * rng.standard_normal((3, 7000)), np.arange(2, 68, 1.1)
    kinds = rng.permutation(len(onsets)) % len(names)
    for onset in onsets[kinds == 1]:
        data[0, round(100 * onset) + 30 :][:11] += 4e-6
    raw = mne.io.RawArray(data, mne.create_info(["Fz", "Cz", "Pz"], 100, "eeg"), verbose=False)
    raw.set_annotations(mne.Annotations(onsets, 0, np.array(names)[kinds])).save(
        path, verbose="error"
    )
    return path


def write_sounds(sounds, root, names):
    for index, sound in enumerate(sounds.data):
        (root / names[index % 3]).mkdir(parents=True, exist_ok=True)
        soundfile.write(root / names[index % 3] / f"clip {index}.wav", sound, 8000, "FLOAT")
    return root


def test_decode_one_recording_equals_the_library(run, tmp_path):
    file = recording(tmp_path / "my <subject> raw.fif")
    printed = run("decode", file, "--out", "my results")
    epochs = datasets.load_epochs(file)
    scores = pd.read_csv("my results/scores.csv")
    assert_allclose(scores.score, decode(epochs).scores)
    assert 0.29 < scores.time[scores.score.argmax()] < 0.41
    assert "lowest corrected p = 0.005" in printed
    page = (tmp_path / "my results" / "report.html").read_text("utf-8")
    assert "<subject>" not in page
    assert ODD not in page
    for text in [
        html.escape(file.name),
        "199 label permutations",
        "0.1 to 30 Hz",
        "Seed: 0",
        "numpy",
    ]:
        assert text in page
    assert not re.search(r'<(script|link|img)[^>]*(src|href)="(?!data:)', page)


def test_decode_a_group_with_chosen_conditions(run, tmp_path, no_figures):
    files = [recording(tmp_path / f"={seed}_raw.fif", seed, ("a", "b", "c")) for seed in range(6)]
    assert "'a' (20), 'b' (20), 'c' (20)" in run("decode", *files, "--out", "out", status=1)
    printed = run(
        "decode", *files, "-c", "a", "-c", "b", "--sfreq", 50, "--tmax", 0.6, "--out", "out"
    )
    start, stop = map(float, re.search(r"extent (\S+) to (\S+) s, p = 0.0156", printed).groups())
    assert_allclose([start, stop], [0.3, 0.4], atol=0.045)
    assert pd.read_csv("out/subjects.csv").subject[0] == "'=0_raw.fif"
    saved = [skneuro.load_result(f"out/decoding_-{seed}_raw.fif.safetensors") for seed in range(6)]
    again = stats.cluster_test(saved, tail=1, random_state=0)
    assert_allclose(again.p_values, pd.read_csv("out/decoding_clusters.csv").p_value)
    assert_allclose(again.mean, skneuro.load_result("out/group_decoding.safetensors").mean)

    (tmp_path / "out" / "notes.txt").write_text("mine")
    options = ["-c", "a", "-c", "b", "--permutations", 0, "--no-generalize", "--out", "out"]
    assert "--overwrite" in run("decode", files[0], *options, status=1)
    run("decode", files[0], *options, "--overwrite")
    names = {path.name for path in (tmp_path / "out").glob("[!.]*")}
    tables = {f"{name}.csv" for name in ("scores", "subjects", "trials", "runs", "channels")}
    assert names == {"notes.txt", "report.html", "decoding_-0_raw.fif.safetensors", *tables}


def test_runs_of_one_person_are_one_subject(run, tmp_path, no_figures):
    files = [recording(tmp_path / f"sub-07_run-{n}_raw.fif", n) for n in (1, 10, 2)]
    printed = run("decode", *files, "--no-generalize", "--permutations", 19, "--out", "out")
    assert "1 subject(s), 180 trials" in printed
    assert "cluster" not in printed
    in_order = [files[0].name, files[2].name, files[1].name]
    assert pd.read_csv("out/runs.csv").file.unique().tolist() == in_order

    for folder in ("patients", "controls", "ses-1", "ses-2"):
        (tmp_path / folder).mkdir()
        recording(tmp_path / folder / "sub-01_raw.fif", len(folder) + ord(folder[-1]))
    options = ["--no-generalize", "--permutations", 0, "--out", "more"]
    error = run("decode", "patients/sub-01_raw.fif", "controls/sub-01_raw.fif", *options, status=1)
    assert "unrelated folders" in error
    assert "1 subject(s)" in run("decode", "ses-1/sub-01_raw.fif", "ses-2/sub-01_raw.fif", *options)


def test_a_group_report_shows_responses_patterns_and_what_was_dropped(run, tmp_path):
    names = ["Fz", "Cz", "Pz", "C3", "C4", "EOG1"]
    for subject, noise in enumerate([1e-6, 1e-6, 1e-4]):
        rng = np.random.default_rng(subject)
        data, codes = noise * rng.standard_normal((6, 6300)), rng.permutation([11, 12, 21] * 20)
        data[0, 100 * (1 + np.flatnonzero(codes == 21)[0]) + 30 :][:10] += 500e-6
        raw = mne.io.RawArray(data, mne.create_info(names, 100, "eeg"), verbose=False)
        raw.set_montage("spherical_1020", on_missing="ignore")
        raw.set_annotations(mne.Annotations(1 + np.arange(60), 0, [f"S {c}" for c in codes]))
        raw.save(tmp_path / f"sub-{subject}_raw.fif", verbose="error")
    options = ["-c", "standard=11,12", "-c", f"{ODD[1:]}=21", "--reference", "average"]
    options += ["--permutations", 0, "--no-generalize", "--out", "out"]
    printed = run("decode", *tmp_path.glob("*.fif"), *options)
    assert "2 subject(s), 118 trials" in printed
    assert "Left out sub-2. No trial" in printed
    trials = pd.read_csv("out/trials.csv").set_index(["subject", "condition"])
    assert trials.loc["sub-0"].to_dict("index")[ODD[1:]] == {
        "found": 20, "kept": 19, "over the amplitude limit": 1
    }  # fmt: skip
    assert trials.loc["sub-0", "standard"].kept == 40
    channels = pd.read_csv("out/channels.csv").iloc[0]
    assert (channels["used"], channels["not used"]) == ("Fz, Cz, Pz, C3, C4", "EOG1 (eog)")
    assert {"evoked_responses.png", "patterns.png"} <= {p.name for p in tmp_path.glob("out/*")}
    page = html.unescape((tmp_path / "out" / "report.html").read_text("utf-8"))
    for text in [
        "exceeded 150 µV on any EEG channel",
        "re-referenced to the average of the good channels",
        "1 participant (sub-2) was excluded",
        "80 of 80 standard trials (40 per participant)",
    ]:
        assert text in page


def test_three_conditions_get_a_pattern_each(run, tmp_path, monkeypatch):
    legends = {}

    def read_legends(figures, folder):
        for name, figure in figures:
            legend = figure.axes[0].get_legend()
            legends[name] = legend and [text.get_text() for text in legend.get_texts()]
        return []

    monkeypatch.setattr(_report, "save_figures", read_legends)
    file = recording(tmp_path / "a_raw.fif", names=("a", "b", "c"))
    run("decode", file, "-c", "c", "-c", "a", "-c", "b", "--permutations", 0, "--out", "out")
    assert legends["evoked_responses"] == ["c", "a", "b"]
    assert legends["patterns"] == [f"{name} minus the other classes" for name in "cab"]


def test_decode_sorted_trials_and_blocks(run, tmp_path, no_figures):
    X, info = np.random.default_rng(0).normal(size=(96, 2, 5)), mne.create_info(2, 100, "eeg")
    for name, block in [("sorted", 48), ("blocks", 12)]:
        events = np.c_[100 * np.arange(96), np.zeros(96, int), 1 + np.arange(96) // block % 2]
        mne.EpochsArray(1e-6 * X, info, events, verbose="error").save(f"{name}-epo.fif")
    assert "--no-ordered" in run("decode", "sorted-epo.fif", "--out", "a", status=1)
    assert "lowest corrected p" in run("decode", "sorted-epo.fif", "--no-ordered", "--out", "a")
    assert "not tested alone" in run("decode", "blocks-epo.fif", "--out", "b")
    asked = run("decode", "blocks-epo.fif", "--permutations", 99, "--out", "c", status=1)
    assert "not exchangeable" in asked
    too_many = run("decode", "blocks-epo.fif", "--permutations", 10**9, "--out", "c", status=1)
    assert "at most 100,000" in too_many


def test_ctrl_c_leaves_earlier_results_whole(run, tmp_path, monkeypatch, no_figures):
    arguments = ["decode", recording(tmp_path / "a_raw.fif"), "--permutations", 0, "--out", "out"]
    run(*arguments)
    before = {path: path.read_bytes() for path in (tmp_path / "out").iterdir()}

    def interrupt(*args, **kwargs):
        raise KeyboardInterrupt

    monkeypatch.setattr(mne.Report, "save", interrupt)
    run(*arguments, "--estimator", "ridge", "--overwrite", status=130)
    assert {path: path.read_bytes() for path in (tmp_path / "out").iterdir()} == before


def test_train_then_probe(run, tmp_path, sounds):
    folder = write_sounds(sounds, tmp_path / "my sounds", ["=1+1", "true", "$é,$"])
    printed = run(
        "train", folder, "--out", "m/net.safetensors", "--units", 4, "--steps", 5, "--holdout"
    )
    assert re.search(r"Trained on 24 sounds.*\n.* on 6 held-out", printed)
    assert "'=1+1" in (tmp_path / "m/net-report/confusion.csv").read_text("utf-8-sig")
    assert "--overwrite" in run("train", folder, "--out", "m/net.safetensors", status=1)
    net = models.load_model("m/net.safetensors")
    cascade = brain.compare(ModulationProbe(net).fit().tuning_).cascade
    assert re.search(
        rf"pathway: {cascade:.3f}.*\nBaselines beaten: ",
        run("probe", "m/net.safetensors", "--out", "probed"),
    )
    assert len(pd.read_csv("probed/units.csv")) == 40


def test_an_interrupted_training_leaves_its_checkpoint(run, tmp_path, sounds, monkeypatch):
    def interrupt(self, net, **kwargs):
        if net.n_steps_ > 32:
            raise KeyboardInterrupt

    monkeypatch.setattr(_sound_jobs, "_CHECKPOINT_STEPS", 32)
    monkeypatch.setattr(_sound_jobs._Checkpoint, "on_batch_end", interrupt)
    run(
        "train",
        write_sounds(sounds, tmp_path / "s", "abc"),
        "--out",
        "net.safetensors",
        "--units",
        2,
        status=130,
    )
    assert [path.name for path in tmp_path.glob("*.safetensors")] == ["net-checkpoint.safetensors"]
    assert models.load_model("net-checkpoint.safetensors").n_steps_ == 32


def test_fit_erp_and_the_oddball_study_from_files(run, tmp_path, no_figures):
    files, options = [recording(tmp_path / f"{seed}_raw.fif", seed) for seed in range(2)], []
    for name, hertz in [("usual", 500), (ODD, 1500)]:
        tone = stimuli.tone(hertz, 0.1, sfreq=8000, amplitude=0.5)
        soundfile.write(tmp_path / f"f={hertz}.wav", np.r_[tone, 0 * tone, tone], 8000)
        options += ["--sound", f"{name}={tmp_path}/f={hertz}.wav"]
    options += ["--tmax", 0.5, "--sfreq", 50, "--jobs", 1]
    run("fit-erp", files[0], *options, "--steps", 3, "--seeds", 2, "--cv", 2, "--out", "erp")
    assert pd.read_csv("erp/table1.csv")["peak latency"][2] == "0 to 0.1 s, 0.2 to 0.3 s"
    assert models.load_model("erp/model.safetensors").predict([np.zeros(5600)]).shape == (1, 3, 36)
    assert pd.read_csv("erp/trials.csv").kept.tolist() == [30, 30]

    files = [recording(tmp_path / f"sub-{seed // 2}_run-{seed}_raw.fif", seed) for seed in range(4)]
    raw = mne.io.read_raw(files[0], preload=True, verbose=False)
    raw.info["bads"] = ["Pz"]
    raw.save(files[0], overwrite=True, verbose="error")
    printed = run("study", "oddball", *files, *options, "--scale", "demo", "--out", "study")
    assert "2 subjects" in printed
    assert f"usual vs {ODD}" in printed
    assert pd.read_csv("study/channels.csv").used.tolist() == ["Fz, Cz", "Fz, Cz"]


def test_the_am_cascade_study_from_files(
    run, tmp_path, sounds, tiny_study, monkeypatch, no_figures
):
    study = _sound_jobs.am_cascade
    monkeypatch.setattr(
        _sound_jobs, "am_cascade", lambda *args, **options: study(*args, **options | tiny_study)
    )
    printed = run(
        "study", "am-cascade", write_sounds(sounds, tmp_path / "s", "abc"), "--out", "out"
    )
    assert "shuffled labels: accuracy" in printed
    assert (tmp_path / printed.split("Report: ")[1].strip()).is_file()


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("decode missing.fif --out o", 1, "no file at missing.fif"),
        ("decode junk.edf --out o", 1, "junk.edf cannot be read"),
        ("decode a_raw.fif a_raw.fif --out o", 1, "given twice"),
        ("decode a_raw.fif -c usual -c rare --out o", 1, "no event 'rare', only"),
        ("decode a_raw.fif --h-freq 80 --out o", 1, "a_raw.fif: h_freq.*Nyquist"),
        ("decode a_raw.fif --l-freq 20 --h-freq 5 --out o", 1, "must be below"),
        ("decode a_raw.fif --tmin -200 --tmax 800 --out o", 1, "fit in 69.99 s"),
        ("decode a_raw.fif --groups block --out o", 1, "metadata columns"),
        ("decode a_raw.fif --sfreq 1e6 --out o", 2, "--sfreq.*100000"),
        ("decode a_raw.fif --sfreq 1e5 --out o", 1, "limit of 1000 Hz"),
        ("decode a_raw.fif --sfreq 1e3 --tmax 60 --out o", 1, "GB.*--no-generalize"),
        ("decode a_raw.fif --reject 1e-4 --out o", 2, "microvolts"),
        ("decode a_raw.fif --reject 1 --out o", 1, "over the amplitude limit.*reject"),
        ("decode a_raw.fif --exclude Fz,Oz --out o", 1, "exclude has .'Oz'"),
        ("decode a_raw.fif --reference M1 --out o", 1, "reference has 'M1'"),
        ("decode a_raw.fif --task faces --out o", 1, "within a BIDS folder"),
        ("decode . --out o", 1, "not a BIDS folder"),
        ("fit-erp a_raw.fif --sound usual=a.wav -c rare=1 --out o", 1, "'rare' has no sound"),
        ("decode a_raw.fif --out junk.edf/o", 1, "not a folder"),
        ("decode a_raw.fif", 2, "Missing option '--out'"),
        ("decode a_raw.fif --cv two --out o", 2, "--cv"),
        ("train nowhere --out m", 1, "no folder at nowhere"),
        ("probe junk.edf --out o", 1, "not a skneuro model"),
        ("fit-erp a_raw.fif --sound usual --out o", 2, "CONDITION=FILE"),
        ("decod", 2, "No such command"),
    ],
)
def test_a_mistake_gets_one_line_and_no_output(run, tmp_path, arguments, status, message):
    recording(tmp_path / "a_raw.fif")
    (tmp_path / "junk.edf").write_text("junk")
    assert re.fullmatch(f"Error: .*{message}.*\n", run(*arguments.split(), status=status))
    assert not (tmp_path / "o").exists()


def test_demo_runs_outside_the_checkout(tmp_path):
    command = [sys.executable, "-m", "skneuro", "demo"]
    result = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, check=False)
    assert result.returncode == 0, result.stderr
    trained, untrained = map(
        float, re.findall(r"(?:pathway:|  untrained) +([\d.]+)", result.stdout)
    )
    assert trained >= 0.25 > 0.2 > untrained
    assert "Baselines beaten: silent, untrained" in result.stdout
    assert "Simulated oddball" in result.stdout
    assert (tmp_path / "skneuro-demo" / "similarity.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("name", ["oddball-epo.fif", "oddball_raw.fif"])
def test_muse_files_need_no_options(run, real_data, name, no_figures):
    run("decode", real_data / "oddball_muse" / name, "--permutations", 0, "--out", "out")
    assert 0.53 < pd.read_csv("out/subjects.csv").peak_score[0] < 0.65


def test_faces_from_bids_to_a_report(run, real_data, no_figures):
    options = ["--task", "faces", "-c", "house", "-c", "face", "--permutations", 0, "--out", "out"]
    printed = run("decode", real_data / "faces_bids", *options)
    assert "Left out sub-04" in printed
    assert "Left out sub-03_ses-3_task-faces_run-2" in printed
    subjects = pd.read_csv("out/subjects.csv")
    assert subjects.subject.tolist() == ["sub-01", "sub-02", "sub-03", "sub-05"]
    assert_allclose(subjects.peak_score, [0.61, 0.72, 0.62, 0.71], atol=0.05)


def test_eeglab_epochs_and_other_formats_are_read(run, real_data):
    assert len(datasets.load_epochs(real_data / "novelty_adults" / "ad-nov.set")) == 32
    reasons = {"test.vhdr": "--condition", "test.edf": "too few for 5", "test.bdf": "not fit in"}
    for name, reason in reasons.items():  # each is a few seconds long
        error = run("decode", real_data / "formats" / name, "--out", "out", status=1)
        assert reason in error


def test_fit_responses_reports_its_baselines_and_saves_a_model(run, tmp_path):
    rng = np.random.default_rng(0)
    levels = np.repeat(rng.random((8, 25)), 4, axis=1)
    sounds = 0.1 * np.repeat(levels, 40, axis=1) * rng.standard_normal((8, 4000))
    for number, sound in enumerate(sounds):
        soundfile.write(f"{number}.wav", sound, 4000)
    (tmp_path / "sounds.csv").write_text("filename\n" + "\n".join(f"{n}.wav" for n in range(8)))
    np.save("counts.npy", rng.poisson(5 * levels[:, None, None], (8, 4, 2, 100)))
    output = run(
        "fit-responses", "sounds.csv", "counts.npy", "--rate", 100, "--kind", "linear", "--out", "o"
    )
    assert output.index("not shown to beat the linear model") < output.index("receptive fields")
    assert pd.read_csv("o/held_out.csv").query("model == 'training mean'").low.item() > 0.3
    predicted = models.load_model("o/model.safetensors").predict(sounds)
    assert np.corrcoef(predicted[:, 0].ravel(), levels.ravel())[0, 1] > 0.8


def test_decoding_from_files_does_not_import_torch():
    code = (
        "import sys, skneuro; skneuro.studies.decode_from_files; sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
