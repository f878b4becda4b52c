"""The `skneuro` command. Cold is the first run after installing, which compiles the kernels."""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import mne
import numpy as np
import soundfile

from benchmarks.speed.sounds import write_sounds
from benchmarks.speed.timing import Job, Table, memory_mb
from skneuro import stimuli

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


def write_recordings(n_subjects: int, n_trials: int, n_channels: int) -> str:
    """Write continuous recordings of noise at 256 Hz, and name their files."""
    rng, names = np.random.default_rng(0), [f"{i}_raw.fif" for i in range(n_subjects)]
    for name in names:
        data = 1e-6 * rng.standard_normal((n_channels, 256 * (n_trials + 3)))
        labels = rng.choice(["standard", "deviant"], n_trials, p=[0.8, 0.2])
        raw = mne.io.RawArray(data, mne.create_info(n_channels, 256, "eeg"))
        raw.set_annotations(mne.Annotations(np.arange(n_trials) + 1, 0, labels)).save(name)
    return " ".join(names)


table.add("Help", "`--help`", "none", ("--help",), seconds=(0.5,))(command)
table.add("Both jobs", "`demo`", "none", ("demo --overwrite",), seconds=(60,))(command)


@table.add(
    "Decode one subject", "`decode`", "{} trials x 4 channels", (120, 1200), seconds=(30, 30)
)
def _(n_trials: int) -> Job:
    return command(f"decode {write_recordings(1, n_trials, 4)} --out out --overwrite")


@table.add("Decode a group", "`decode`", "{} x 200 trials x 32 channels", (2, 20))
def _(n_subjects: int) -> Job:
    return command(f"decode {write_recordings(n_subjects, 200, 32)} --out out --overwrite")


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
