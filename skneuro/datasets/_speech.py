"""Speech with a label for every sample."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import soundfile

from skneuro._types import PathLike
from skneuro._validation import check_choice, is_missing
from skneuro.datasets._alignments import LABEL_SUFFIXES, Segment, frame_labels, read_segments
from skneuro.datasets._audio_files import AUDIO_SUFFIXES, read_sounds, visible_files
from skneuro.datasets._sounds import Sounds

# Lee and Hon (1989): 61 phones to 39. The glottal stop is ignored.
TIMIT_FOLDING: dict[str, str | None] = {
    "ao": "aa", "ax": "ah", "ax-h": "ah", "axr": "er", "hv": "hh", "ix": "ih", "el": "l",
    "em": "m", "en": "n", "nx": "n", "eng": "ng", "zh": "sh", "ux": "uw", "q": None,
    **dict.fromkeys(["bcl", "dcl", "gcl", "pcl", "tcl", "kcl", "h#", "pau", "epi"], "sil"),
}  # fmt: skip
_CORE_TEST_SPEAKERS = {
    "mdab0", "mwbt0", "felc0", "mtas1", "mwew0", "fpas0", "mjmp0", "mlnt0", "fpkt0", "mlll0",
    "mtls0", "fjlm0", "mbpm0", "mklt0", "fnlp0", "mcmj0", "mjdh0", "fmgd0", "mgrt0", "mnjm0",
    "fdhc0", "mjln0", "mpam0", "fmld0",
}  # fmt: skip


def load_aligned_speech(
    path: PathLike,
    *,
    sfreq: float | None = None,
    tier: str | None = None,
    mapping: Mapping[str, str | None] | None = None,
    groups: Callable[[Path], Any] | None = None,
    n_jobs: int | None = -1,
) -> Sounds:
    r"""Load sounds that each have a label file of the same name.

    A ".lab" file has lines of ``start end label`` in seconds, or in HTK's units of 100 ns; a ".phn"
    file has them in samples; a ".TextGrid" is Praat's. The label file lies beside its sound, or
    anywhere under `path` if its name is unique there.

    Parameters
    ----------
    path : path-like
        The folder of sounds.
    sfreq : float or None, default=None
        As in `load_sounds`.
    tier : str or None, default=None
        The TextGrid tier. None means "phones", or the only one. With it, only TextGrids are read.
    mapping : mapping or None, default=None
        Renames labels. Those that it maps to None are ignored.
    groups : callable or None, default=None
        Maps a sound's `Path` to its speaker. By default each folder is a group if there are
        several, and otherwise each sound.
    n_jobs : int or None, default=-1
        Files to read at once.

    Returns
    -------
    sounds : Sounds
        ``target`` is a list with a `pandas.Categorical` per sound, of one byte per sample.
        Unlabelled samples are missing values, which training and scoring skip.

    Examples
    --------
    >>> import pathlib, soundfile
    >>> pathlib.Path("speech").mkdir()
    >>> soundfile.write("speech/one.wav", [0.1, -0.1] * 1600, 16_000)
    >>> _ = pathlib.Path("speech/one.lab").write_text("0 0.1 a\n0.1 0.2 b\n")
    >>> labels = load_aligned_speech("speech").target[0]  # one for each sample
    >>> labels[0], labels[-1]
    ('a', 'b')
    """
    root = Path(path).expanduser()
    files = list(visible_files(root))
    pairs = _pair(files, LABEL_SUFFIXES if tier is None else (".textgrid",), root)
    several = len({sound.parent for sound in pairs}) > 1
    group_of = groups or (
        lambda file: (file.parent if several else file).relative_to(root).as_posix()
    )
    return _load(pairs, [group_of(sound) for sound in pairs], sfreq, tier, mapping or {}, n_jobs)


def load_timit(
    path: PathLike,
    subset: str = "train",
    *,
    fold_phones: bool = True,
    sfreq: float | None = None,
    n_jobs: int | None = -1,
) -> Sounds:
    """Load TIMIT in its standard split, without the SA sentences that every speaker reads.

    Parameters
    ----------
    path : path-like
        A folder with TRAIN and TEST somewhere below it, in either letter case. The sounds may be
        NIST SPHERE or RIFF.
    subset : {"train", "test", "full_test"}, default="train"
        "test" is the core test set of 24 speakers.
    fold_phones : bool, default=True
        Fold the 61 phones to 39, with closures and pauses as "sil", and ignore "q".
    sfreq, n_jobs
        As in `load_sounds`.

    Returns
    -------
    sounds : Sounds
        As from `load_aligned_speech`, with the speakers as ``groups``.
    """
    check_choice("subset", subset, ("train", "test", "full_test"))
    root, folder = Path(path).expanduser().resolve(), subset.removeprefix("full_")
    files = [
        file
        for file in visible_files(root)
        if [part.lower() for part in file.parts[-4:-3]] == [folder]  # <subset>/<region>/<speaker>
        and not file.name.lower().startswith("sa")
        and (subset != "test" or file.parent.name.lower() in _CORE_TEST_SPEAKERS)
    ]
    # Some copies keep a RIFF conversion, SI1.WAV.wav, beside each SPHERE file.
    names = {str(file).lower() for file in files}
    files = [
        file
        for file in files
        if not (file.stem.lower().endswith(".wav") and str(file.with_suffix("")).lower() in names)
    ]
    if not files:
        raise FileNotFoundError(
            f"{root} has no {subset} sentences at {folder.upper()}/DR*/<speaker>."
        )
    pairs = _pair(files, (".phn",), root)
    speakers = [sound.parent.name.lower() for sound in pairs]
    return _load(pairs, speakers, sfreq, None, TIMIT_FOLDING if fold_phones else {}, n_jobs)


def _pair(files: list[Path], suffixes: tuple[str, ...], root: Path) -> dict[Path, Path]:
    labels: dict[str, list[Path]] = {}
    beside: dict[tuple[Path, str], list[Path]] = {}
    for file in files:
        if file.suffix.lower() in suffixes:
            labels.setdefault(file.stem.lower(), []).append(file)
            beside.setdefault((file.parent, file.stem.lower()), []).append(file)
    sounds = [file for file in files if file.suffix.lower() in AUDIO_SUFFIXES]
    if not sounds:
        raise ValueError(f"{root} holds no audio files.")
    stems = pd.Series([sound.stem.lower().removesuffix(".wav") for sound in sounds])
    pairs = {}
    for sound, stem, repeated in zip(sounds, stems, stems.duplicated(keep=False), strict=True):
        found = beside.get((sound.parent, stem)) or ([] if repeated else labels.get(stem, []))
        if not found:
            raise FileNotFoundError(
                f"{sound} has no label file ({', '.join(suffixes)}) of its name."
            )
        if len(found) > 1:
            raise ValueError(
                f"{sound} has several label files: {', '.join(map(str, found))}. Keep one, or pass "
                "tier to read the TextGrid."
            )
        pairs[sound] = found[0]
    return pairs


def _load(
    pairs: dict[Path, Path],
    groups: list[Any],
    sfreq: float | None,
    tier: str | None,
    mapping: Mapping[str, Any],
    n_jobs: int | None,
) -> Sounds:
    data, rate = read_sounds(list(pairs), sfreq, n_jobs)
    alignments = []
    for (sound, labels), samples in zip(pairs.items(), data, strict=True):
        file_rate = rate if sfreq is None else soundfile.info(sound).samplerate
        segments = read_segments(labels, len(samples) / rate, file_rate, tier)
        alignments.append([_renamed(segment, mapping) for segment in segments])
    names = {segment.label for segments in alignments for segment in segments} - {None}
    classes = pd.CategoricalDtype(sorted(names))
    return Sounds(
        data=data,
        target=[
            frame_labels(a, len(x), rate, classes) for a, x in zip(alignments, data, strict=True)
        ],
        sfreq=rate,
        groups=np.array(groups),
        filenames=np.array([str(sound) for sound in pairs]),
    )


def _renamed(segment: Segment, mapping: Mapping[str, Any]) -> Segment:
    label = segment.label
    if label in mapping:
        return segment._replace(label=mapping[label])
    if is_missing(label) and not (label.isalpha() and label.islower()):  # "nan" is a syllable
        raise ValueError(
            f"{segment.where}: the label {label!r} marks a missing value. Delete it, or pass "
            f"mapping={ {label: None} } to skip it, or mapping={ {label: label} } if it is a class."
        )
    return segment
