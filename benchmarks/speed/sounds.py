"""Loaders and encoders, beside a loop over soundfile or SciPy."""

from functools import partial
from pathlib import Path

import numpy as np
import soundfile
import soxr
from scipy import signal

from benchmarks.speed.timing import Job, Table
from skneuro import datasets, encoders, metrics

table = Table("Sounds")


def write_sounds(n_sounds: int, seconds: float, sfreq: int) -> list[Path]:
    """Fill the folder "sounds" with a folder per class."""
    sounds = datasets.make_sounds(n_sounds, sfreq=sfreq, duration=(seconds,) * 2, random_state=0)
    paths = [Path("sounds", label, f"{i}.wav") for i, label in enumerate(sounds.target)]
    for path, sound in zip(paths, sounds.data, strict=True):
        path.parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(path, sound, sfreq)
    return paths


def noise(n_sounds: int, n_times: int) -> np.ndarray:
    """Make distinct sounds."""
    return np.random.default_rng(0).standard_normal((n_sounds, n_times), dtype=np.float32)


@table.add("Load and resample", "`load_sounds`", "{} x 5 s", (40, 400), peer="soundfile, soxr")
def _(n_sounds: int) -> Job:
    paths = write_sounds(n_sounds, 5, 44_100)
    return Job(
        partial(datasets.load_sounds, "sounds", sfreq=16_000),
        [lambda: [soxr.resample(*soundfile.read(path, dtype="float32"), 16_000) for path in paths]],
    )


@table.add("Load aligned speech", "`load_aligned_speech`", "{} x 3 s", (40, 400))
def _(n_sounds: int) -> Job:
    lines = [f"{i / 10} {(i + 1) / 10} {'aeiou'[i % 5]}\n" for i in range(30)]
    for path in write_sounds(n_sounds, 3, 16_000):
        path.with_suffix(".lab").write_text("".join(lines))
    return Job(partial(datasets.load_aligned_speech, "sounds"))


def scipy_cochleagrams(sounds: np.ndarray, n_at_once: int) -> None:
    """Take the magnitudes and average them in tens."""
    for start in range(0, len(sounds), n_at_once):
        spectra = signal.stft(sounds[start : start + n_at_once], nperseg=200, noverlap=100)[2]
        np.add.reduceat(np.abs(spectra), np.arange(0, spectra.shape[2], 10), axis=2)


def stft(n_sounds: int, n_times: int) -> Job:
    """Make the paper's cochleagram."""
    X = noise(n_sounds, n_times)
    peers = [partial(scipy_cochleagrams, X, n) for n in (1, 20)]
    return Job(partial(encoders.STFTCochleagram().transform, X), peers)


add = partial(table.add, "Cochleagram", "`STFTCochleagram`", peer="SciPy")
add("{} x 110000", (80, 800))(partial(stft, n_times=110_000))
add("1 x {}", (1_500_000, 15_000_000))(partial(stft, 1))


@table.add("Cochleagram", "`GammatoneCochleagram`", "{} x 2 s, 64 filters", (4, 40), peer="SciPy")
def _(n_sounds: int) -> Job:
    X, encoder = noise(n_sounds, 32_000), encoders.GammatoneCochleagram(16_000)
    filters = [signal.gammatone(hertz, "iir", fs=16_000) for hertz in encoder.fit(X).frequencies_]

    def peer() -> None:
        for b, a in filters:
            np.abs(signal.lfilter(b, a, X)).reshape(n_sounds, -1, 160).mean(axis=2)

    return Job(partial(encoder.transform, X), [peer])


@table.add("Modulation spectrum", "`ModulationSpectrum`", "{} x 5 s", (20, 200), peer="SciPy")
def _(n_sounds: int) -> Job:
    X, encoder = noise(n_sounds, 80_000), encoders.ModulationSpectrum(16_000)
    filters = [signal.iirpeak(hertz, 1, fs=16_000) for hertz in encoder.fit(X).frequencies_]

    def peer() -> None:
        for envelope in np.abs(signal.hilbert(X)):
            [signal.lfilter(b, a, envelope).std() for b, a in filters]

    return Job(partial(encoder.transform, X), [peer])


@table.add("Vector strength", "function", "{} units x 1 s", (300, 3000))
def _(n_units: int) -> Job:
    return Job(partial(metrics.vector_strength, np.abs(noise(n_units, 16_000)), 8, sfreq=16_000))


@table.add("Simulate the oddball study", "`make_oddball`", "{} subjects", (3, 30))
def _(n_subjects: int) -> Job:
    return Job(partial(datasets.make_oddball, n_subjects, random_state=0))
