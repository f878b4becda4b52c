"""Read audio files as mono float at one rate."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import soundfile
import soxr
from joblib import Parallel, delayed

from skneuro._validation import Sound, check_memory, check_positive, check_sound

AUDIO_SUFFIXES = {
    ".wav", ".wave", ".flac", ".ogg", ".oga", ".opus", ".mp3", ".aif", ".aiff", ".sph",
}  # fmt: skip
_UNREADABLE_AUDIO = {".m4a", ".aac", ".wma", ".amr"}
# libsndfile reads what is left of a cut file without complaint, and only logs one of these.
_CUT_CHUNK = re.compile(r"^\s*(?:data|SSND) : (\d+) \(should be (\d+)\)", re.MULTILINE)
_CUT_OGG = re.compile(
    r"lacks an end-of-stream bit|Junk after the last page|File ended unexpectedly"
)
_UNKNOWN_SIZE = (
    0x7FFF_0000  # programs that write to a pipe put a size of this or more in the header
)


def visible_files(folder: Path) -> Iterator[Path]:
    """Walk a folder in order, past hidden files. Audio that cannot be read is an error."""
    if not folder.is_dir():
        raise FileNotFoundError(f"There is no folder at {folder}.")
    for entry in sorted(folder.iterdir()):
        if entry.name.startswith(".") or entry.name == "__MACOSX":
            continue
        if entry.suffix.lower() in _UNREADABLE_AUDIO:
            raise ValueError(f"{entry} is in a format that cannot be read. Convert it to WAV.")
        yield from visible_files(entry) if entry.is_dir() else [entry]


def read_sounds(
    paths: Sequence[Path], sfreq: float | None, n_jobs: int | None
) -> tuple[list[Sound], float]:
    """Read files at `sfreq`, or at their own common rate if it is None."""
    if sfreq is not None:
        check_positive("sfreq", sfreq)
    n_samples = sum(_planned_length(path, sfreq) for path in paths)
    check_memory(4 * n_samples, "Loading these sounds", "Lower sfreq, or load fewer.")
    results = Parallel(n_jobs=n_jobs, prefer="threads")(
        delayed(_read_sound)(path, sfreq) for path in paths
    )
    examples = {rate: path for path, (_, rate) in zip(paths, results, strict=True)}
    if len(examples) > 1:
        listed = "; ".join(f"{rate:g} Hz in {path}" for rate, path in examples.items())
        raise ValueError(
            f"The files have different sampling rates ({listed}). Pass sfreq to resample them."
        )
    return [sound for sound, _ in results], results[0][1]


def _planned_length(path: Path, sfreq: float | None) -> float:
    try:
        with soundfile.SoundFile(path) as file:
            known = file.frames < 2**62  # a cut Ogg file has no length
            return known * file.frames * (sfreq or file.samplerate) / file.samplerate
    except soundfile.LibsndfileError:
        return 0  # reading it gives the error


def _read_sound(path: Path, sfreq: float | None) -> tuple[Sound, float]:
    damaged = f"{path} is damaged or cut short. Replace or remove it."
    try:
        with soundfile.SoundFile(path) as file:
            samples, rate = file.read(dtype="float32", always_2d=True), file.samplerate
            if _is_cut(file, len(samples)):
                raise ValueError(damaged)
    except soundfile.LibsndfileError as error:
        raise ValueError(f"{damaged} ({error.error_string})") from error
    sound = check_sound(samples if samples.shape[1] == 1 else samples.mean(axis=1), str(path))
    if samples.any() and not sound.any():
        raise ValueError(f"The channels of {path} cancel when averaged. Save one of them alone.")
    if sfreq in (None, rate):
        return sound, rate
    return check_sound(soxr.resample(sound, rate, sfreq), str(path)), sfreq


def _is_cut(file: soundfile.SoundFile, n_read: int) -> bool:
    chunk = _CUT_CHUNK.search(file.extra_info)
    if chunk and int(chunk[2]) + 1 < int(chunk[1]) < _UNKNOWN_SIZE:
        return True
    # Without a length tag, an MP3's length is only an estimate from its bit rate.
    slack = 0.05 * file.frames if file.format == "MP3" else 0
    return n_read < file.frames - slack or bool(_CUT_OGG.search(file.extra_info))
