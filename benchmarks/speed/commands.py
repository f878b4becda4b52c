"""The `skneuro` command. Cold is the first run after installing, which compiles the kernels."""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import mne
import mne_bids
import numpy as np
import soundfile

from benchmarks.speed.sounds import write_sounds
from benchmarks.speed.timing import Job, Table, memory_mb
from skneuro import datasets, stimuli

table = Table("Commands")

# Linux's own figure for a child would include the memory of the process that it came from.
_RUN = """
import atexit, runpy
atexit.register(lambda: open("status", "w").write(open("/proc/self/status").read()))
runpy.run_module("skneuro", run_name="__main__")
"""


def command(words: str) -> Job:
    """Run the command in a new process, with a cache of kernels that starts empty."""
    run = partial(
        subprocess.run, [sys.executable, "-c", _RUN, *words.split()], check=True,
        capture_output=True, env=os.environ | {"NUMBA_CACHE_DIR": str(Path("kernels").resolve())},
    )  # fmt: skip
    return Job(run, peak_mb=partial(memory_mb, "VmHWM", "status"))


def make_recording(n_trials: int, n_channels: int, sfreq: int, seed: int) -> mne.io.RawArray:
    """Make a continuous recording of noise, with an event each second."""
    rng = np.random.default_rng(seed)
    data = 1e-6 * rng.standard_normal((n_channels, sfreq * (n_trials + 3)))
    labels = rng.choice(["standard", "deviant"], n_trials, p=[0.8, 0.2])
    raw = mne.io.RawArray(data, mne.create_info(n_channels, sfreq, "eeg"))
    return raw.set_annotations(mne.Annotations(np.arange(n_trials) + 1, 0, labels))


def write_recordings(n_subjects: int, n_trials: int, n_channels: int) -> str:
    """Write continuous recordings of noise at 256 Hz, and name their files."""
    names = [f"{i}_raw.fif" for i in range(n_subjects)]
    for seed, name in enumerate(names):
        make_recording(n_trials, n_channels, 256, seed).save(name)
    return " ".join(names)


def load_bids_in_mne(root: str, event_id: dict[str, int]) -> dict[str, mne.Epochs]:
    """Take the default steps of `load_bids`, as a user would write them in MNE."""
    runs: dict[str, list[mne.Epochs]] = {}
    for path in mne_bids.find_matching_paths(root, extensions=".vhdr"):
        raw = mne_bids.read_raw_bids(path).load_data().filter(0.1, 30)
        events, _ = mne.events_from_annotations(raw, event_id)
        decim, remainder = divmod(raw.info["sfreq"], 128)  # decimating is faster, where it can do
        epochs = mne.Epochs(
            raw, events, event_id, tmin=-0.2, tmax=0.8, reject={"eeg": 150e-6},
            decim=1 if remainder else int(decim), on_missing="ignore", preload=True,
        )  # fmt: skip
        if len(epochs):
            runs.setdefault(path.subject, []).append(epochs.resample(128))
    return {subject: mne.concatenate_epochs(epochs) for subject, epochs in runs.items()}


table.add("Help", "`--help`", "none", ("--help",))(command)
table.add("Both jobs", "`demo`", "none", ("demo --overwrite",))(command)


@table.add("Decode one subject", "`decode`", "{} trials x 4 channels", (120, 1200))
def _(n_trials: int) -> Job:
    return command(f"decode {write_recordings(1, n_trials, 4)} --out out --overwrite")


@table.add("Decode a group", "`decode`", "{} x 200 trials x 32 channels", (2, 20))
def _(n_subjects: int) -> Job:
    return command(f"decode {write_recordings(n_subjects, 200, 32)} --out out --overwrite")


@table.add(
    "Read a BIDS folder",
    "`load_bids`",
    "3 people x 2 runs x 200 trials, {}",
    ("4 channels at 256 Hz", "64 channels at 500 Hz"),
    peer="MNE",
)
def _(size: str) -> Job:
    n_channels, sfreq = (int(word) for word in size.split() if word.isdecimal())
    event_id = {"standard": 1, "deviant": 2}
    for seed in range(6):
        path = mne_bids.BIDSPath(f"0{seed // 2}", task="oddball", run=1 + seed % 2, root="bids")
        raw = make_recording(200, n_channels, sfreq, seed)
        mne_bids.write_raw_bids(
            raw, path, event_id=event_id, format="BrainVision", allow_preload=True
        )
    return Job(
        partial(datasets.load_bids, "bids", "oddball", list(event_id)),
        [partial(load_bids_in_mne, "bids", event_id)],
    )


@table.add("Train", "`train`", "{} sounds and steps", (40, 400))
def _(n: int) -> Job:
    write_sounds(n, 2, 16_000)
    return command(f"train sounds --steps {n} --out net.safetensors --overwrite")


@table.add("Probe", "`probe`", "{}", ("esc10-small",))
def _(name: str) -> Job:
    return command(f"probe {name} --out out --overwrite")


@table.add("Fit an RNN", "`fit-erp`", "{} trials, a fifth as many steps", (100, 1000))
def _(n: int) -> Job:
    words = f"fit-erp {write_recordings(1, n, 4)} --steps {n // 5} --out out --overwrite"
    for name, hertz in [("standard", 500), ("deviant", 1000)]:
        soundfile.write(f"{name}.wav", stimuli.tone(hertz, 0.1, sfreq=8000, amplitude=0.5), 8000)
        words += f" --sound {name}={name}.wav"
    return command(words)
