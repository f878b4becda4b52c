"""Read audio files as mono float at one rate."""

import io
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import soundfile
import soxr
from joblib import Parallel, delayed

from skneuro._types import Singles, Sound
from skneuro._validation import check_memory, check_positive, check_sound
from skneuro.datasets._audio_headers import announced_samples, with_size_filled_in

AUDIO_SUFFIXES = {
    ".wav", ".wave", ".w64", ".rf64", ".flac", ".ogg", ".oga", ".opus", ".mp3", ".aif", ".aiff",
    ".aifc", ".sph",
}  # fmt: skip
_UNREADABLE_AUDIO = {".m4a", ".aac", ".wma", ".amr"}
# libsndfile reads what is left of a cut Ogg file without complaint, and only logs one of these.
_CUT_OGG = re.compile(
    r"lacks an end-of-stream bit|Junk after the last page|File ended unexpectedly"
)
_UNKNOWN_LENGTH = 2**62  # libsndfile gives a stream of unknown length more frames than this
_BLOCK_FRAMES = 2**16
MAX_SFREQ = 768_000  # Hz; the highest of the standard audio rates


class _Stream(soundfile.SoundFile):
    """A file that is read once from start to end.

    soundfile otherwise seeks after each read, which fails at the end of a FLAC of unknown length.
    """

    def seekable(self) -> bool:
        return False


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
    if sfreq is not None and check_positive("sfreq", sfreq) > MAX_SFREQ:
        raise ValueError(
            f"sfreq must be at most {MAX_SFREQ:,} Hz; got {sfreq:,.0f}. Leave it out to keep the "
            "files' own rate, however high."
        )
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
            known = file.frames < _UNKNOWN_LENGTH
            return known * file.frames * (sfreq or file.samplerate) / file.samplerate
    except soundfile.LibsndfileError:
        return 0  # reading it gives the error


def _read_sound(path: Path, sfreq: float | None) -> tuple[Sound, float]:
    samples, rate = _decode(path)
    sound = check_sound(samples if samples.shape[1] == 1 else samples.mean(axis=1), str(path))
    if samples.any() and not sound.any():
        raise ValueError(f"The channels of {path} cancel when averaged. Save one of them alone.")
    if sfreq in (None, rate):
        return sound, rate
    return check_sound(soxr.resample(sound, rate, sfreq), str(path)), sfreq


def _decode(path: Path) -> tuple[Singles, int]:
    """Read a whole file: samples of shape (n_times, n_channels), and their rate in Hz."""
    source = _checked_source(path)
    try:
        with _Stream(source) as file:
            samples = _read_to_end(file)
            if _lacks_its_end(file, len(samples)):
                raise ValueError(f"{path} is damaged or cut short. Replace or remove it.")
            return samples, file.samplerate
    except soundfile.LibsndfileError as error:
        raise ValueError(
            f"{path} is damaged, cut short, or in an encoding that cannot be read. Replace it, or "
            f"convert it to plain WAV. ({error.error_string})"
        ) from error


def _checked_source(path: Path) -> Path | io.BytesIO:
    """Compare a file with its header. One whose header was never finished is mended in memory."""
    with path.open("rb") as file:
        block = announced_samples(file)
        if block is not None and block.start > path.stat().st_size:
            raise ValueError(f"{path} is cut short, inside its header. Replace or remove it.")
        if block is None or block.size is None:
            return path
        n_present = path.stat().st_size - block.start
        if n_present < block.size - 1:  # some writers count a padding byte that they leave out
            raise ValueError(
                f"{path} is cut short: it holds {n_present:,} of the {block.size:,} bytes of sound "
                "that its header announces. Replace or remove it."
            )
        mended = with_size_filled_in(file, block) if block.size == 0 else None
        return path if mended is None else io.BytesIO(mended)


def _read_to_end(file: _Stream) -> Singles:
    if file.frames < _UNKNOWN_LENGTH:
        return file.read(file.frames, dtype="float32", always_2d=True)
    blocks: list[Singles] = []
    while not blocks or len(blocks[-1]):
        blocks.append(file.read(_BLOCK_FRAMES, dtype="float32", always_2d=True))
    return np.concatenate(blocks)


def _lacks_its_end(file: _Stream, n_read: int) -> bool:
    if file.frames >= _UNKNOWN_LENGTH:
        return file.format == "OGG"  # its length is on its last page; a FLAC may omit its own
    # Without a length tag, an MP3's length is only an estimate from its bit rate.
    slack = 0.05 * file.frames if file.format == "MP3" else 0
    return n_read < file.frames - slack or bool(_CUT_OGG.search(file.extra_info))
