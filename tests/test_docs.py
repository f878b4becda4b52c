"""Run the code blocks of the README and the manual, on small stand-ins for the user's files."""

import glob
import re
import shlex
from pathlib import Path

import mne
import mne_bids
import numpy as np
import pytest
import soundfile

from skneuro import datasets, stimuli
from skneuro.cli import main

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```(python|bash)\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if BLOCK.search(page.read_text("utf-8"))
]
# Installing and testing are what brought us here, and the demo has a test of its own.
ELSEWHERE = ("python -m pip install", "python -m pytest")


def make_recording(rng, events):
    info = mne.create_info(["Fz", "Cz", "Pz", "M1", "M2"], 100, "eeg")
    raw = mne.io.RawArray(1e-6 * rng.standard_normal((5, 4100)), info)
    labels = rng.permutation(np.resize(events, 38))
    return raw.set_annotations(mne.Annotations(np.arange(1, 39), 0, labels))


def write_users_files():
    sounds = datasets.make_sounds(20, random_state=0)
    Path("speech").mkdir()
    for index, (sound, label, fold) in enumerate(
        zip(sounds.data, sounds.target, sounds.folds, strict=True)
    ):
        Path("sounds", label).mkdir(parents=True, exist_ok=True)
        soundfile.write(f"sounds/{label}/{fold}-{index}-A.wav", sound, 16_000)
        soundfile.write(f"speech/{index}.wav", sound, 16_000)
        Path(f"speech/{index}.lab").write_text("0 0.2 a\n0.2 0.4 b\n")
    rows = [f"{file.name},{index % 3}" for index, file in enumerate(Path("sounds").glob("*/*"))]
    Path("voxels.csv").write_text("\n".join(["filename,voxel", *rows]))
    for name, hertz in [("low", 500), ("high", 1000)]:
        soundfile.write(f"{name}.wav", stimuli.tone(hertz, 0.1, sfreq=8000, amplitude=0.5), 8000)
    rng = np.random.default_rng(0)
    Path("stimuli").mkdir()
    for index in range(3):
        soundfile.write(f"stimuli/{index}.wav", 0.1 * rng.standard_normal(2000), 2000)
    Path("stimuli/sounds.csv").write_text("filename\n0.wav\n1.wav\n2.wav\n")
    np.save("counts.npy", rng.poisson(1, (3, 2, 100)))
    for subject in ("01", "02"):
        make_recording(rng, ["standard", "deviant"]).save(f"sub-{subject}_raw.fif")
        for run in (1, 2):
            path = mne_bids.BIDSPath(subject, task="oddball", run=run, root="study")
            codes = {"standard/low": 11, "standard/high": 12, "deviant": 21}
            raw = make_recording(rng, list(codes))
            mne_bids.write_raw_bids(
                raw, path, event_id=codes, format="BrainVision", allow_preload=True, verbose="error"
            )
    for run in (1, 2):
        raw = make_recording(rng, ["Stimulus/S 11", "Stimulus/S 12", "Stimulus/S 21"])
        raw.export(f"run-{run}.vhdr", verbose="error")


@pytest.mark.filterwarnings("ignore:FigureCanvasAgg", "ignore:.*out of reach")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_code_blocks_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_users_files()
    variables = {"__name__": "page"}
    for language, code in BLOCK.findall(page.read_text("utf-8")):
        if language == "python":
            exec(compile(code, page.name, "exec"), variables)
            continue
        for line in code.replace("\\\n", "").splitlines():
            if not line.startswith(ELSEWHERE):
                program, *words = shlex.split(line)
                expanded = [name for word in words for name in sorted(glob.glob(word)) or [word]]  # noqa: PTH207
                assert (program, main(expanded)) == ("skneuro", 0), line
