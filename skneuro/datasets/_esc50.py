"""ESC-50 (Piczak, 2015): load a copy, or download one."""

import hashlib
import sys
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from skneuro._progress import is_watched
from skneuro._types import PathLike
from skneuro._validation import Row, check_choice, name_key, parse_whole_number, read_table
from skneuro._writing import draft_folder
from skneuro.datasets._audio_files import read_sounds
from skneuro.datasets._label_tables import require_values
from skneuro.datasets._sounds import Sounds

_COMMIT = "33c8ce9eb2cf0b1c2f8bcf322eb349b6be34dbb6"
URL = f"https://github.com/karolpiczak/ESC-50/archive/{_COMMIT}.zip"
# GitHub builds an archive on request, and its bytes vary. Those of the files inside do not.
_TABLE_SHA256 = "ca660da60191a97de289983a05821c9382d852a38a2ba8428980816b68cf6246"
_CLIP_SFREQ, _CLIP_SAMPLES = 44_100, 220_500
_PAPER_CLASSES = {
    "dog", "rooster", "pig", "cow", "frog", "cat", "hen", "insects", "sheep", "crow", "rain",
    "sea_waves", "crackling_fire", "crickets", "chirping_birds", "water_drops", "wind",
    "thunderstorm",
}  # fmt: skip
_COLUMNS = ["filename", "fold", "category", "esc10", "src_file"]
_SUBSETS = ("paper", "esc10", "all")
_FLAGS = {"true": True, "1": True, "false": False, "0": False}


def load_esc50(
    path: PathLike,
    classes: str = "paper",
    *,
    sfreq: float | None = None,
    n_jobs: int | None = -1,
) -> Sounds:
    """Load ESC-50, which is licensed CC BY-NC.

    Parameters
    ----------
    path : path-like
        The folder that holds "audio" and "meta/esc50.csv".
    classes : {"paper", "esc10", "all"}, default="paper"
        "paper" is the 18 classes of non-human sound in Koumura et al. (2019).
    sfreq, n_jobs
        As in `load_sounds`.

    Returns
    -------
    sounds : Sounds
        With the published ``folds``, and the source recordings as ``groups``.
    """
    check_choice("classes", classes, _SUBSETS)
    root = Path(path).expanduser()
    table = root / "meta" / "esc50.csv"
    if not table.is_file():
        raise FileNotFoundError(f"{table} is missing. Pass the folder that holds audio and meta.")
    rows = []
    for number, row in _read_clips(table):
        where, file = f"{table}, line {number}", root / "audio" / row["filename"]
        require_values(row, _COLUMNS, where)
        if row["esc10"].lower() not in _FLAGS:
            raise ValueError(f"{where}: esc10 must be True or False; got {row['esc10']!r}.")
        category = name_key(row["category"]).replace(" ", "_")
        member = {"paper": category in _PAPER_CLASSES, "esc10": _FLAGS[row["esc10"].lower()]}
        if member.get(classes, True):
            if not file.is_file():
                raise FileNotFoundError(f"{where}: {file} is missing.")
            rows.append((file, category, row["src_file"], parse_whole_number(row["fold"], where)))
    if not rows:
        raise ValueError(f"{table} lists no sound of the classes {classes!r}.")
    paths, target, groups, folds = zip(*rows, strict=True)
    data, rate = read_sounds(paths, sfreq, n_jobs)
    return Sounds(
        data, np.array(target), rate, np.array(groups), np.array(folds), np.array(paths, str)
    )


def fetch_esc50(
    classes: str = "paper",
    *,
    data_home: PathLike | None = None,
    url: str = URL,
    known_hash: str | None = None,
    verbose: int = 1,
    **options: Any,
) -> Sounds:
    """Download ESC-50 once (about 600 MB; CC BY-NC), and load it.

    The download is of a fixed commit. It is kept only if its table has the known SHA-256, and every
    clip is there, passes the ZIP's checksum, and has 5 s at 44.1 kHz. An interrupted download
    leaves nothing behind, so calling again starts afresh.

    Parameters
    ----------
    classes : {"paper", "esc10", "all"}, default="paper"
        The classes to load, as in `load_esc50`.
    data_home : path-like or None, default=None
        None means the user's cache folder.
    url : str, default=the archive on GitHub
        Another archive may hold other clips, but must hold all that its table lists.
    known_hash : str or None, default=None
        The SHA-256 that the archive as a whole must have.
    verbose : int, default=1
        1 shows a progress bar.
    **options
        Passed to `load_esc50`.

    Returns
    -------
    sounds : Sounds
    """
    import pooch

    check_choice("classes", classes, _SUBSETS)
    home = Path(pooch.os_cache("skneuro") if data_home is None else data_home).expanduser()
    folder = home / "ESC-50"
    if not folder.exists():
        home.mkdir(parents=True, exist_ok=True)
        shows_bar = bool(verbose) and is_watched(sys.stderr)
        with draft_folder(home) as draft:
            try:
                files = pooch.retrieve(
                    url, known_hash, "ESC-50.zip", draft, pooch.Unzip(), progressbar=shows_bar
                )
            except (OSError, zipfile.BadZipFile) as error:
                raise OSError(f"Downloading {url} failed: {error}. Call again to retry.") from error
            tables = [Path(file) for file in files if Path(file).match("meta/esc50.csv")]
            if not tables:
                raise ValueError(f"{url} is not ESC-50: it has no meta/esc50.csv.")
            _check_download(tables[0], url)
            if not folder.exists():  # another run may have been quicker
                tables[0].parents[1].rename(folder)
    return load_esc50(folder, classes, **options)


def _check_download(table: Path, url: str) -> None:
    """Refuse wrong or incomplete content, which every later call would load from the cache."""
    is_fixed_commit = url == URL
    if is_fixed_commit and hashlib.sha256(table.read_bytes()).hexdigest() != _TABLE_SHA256:
        raise ValueError(f"{url} is not the expected ESC-50: its esc50.csv has another SHA-256.")
    for _, row in _read_clips(table):
        name = f"audio/{row['filename']}"
        try:
            (clip,), sfreq = read_sounds([table.parents[1] / name], None, n_jobs=1)
        except (OSError, ValueError) as error:
            raise ValueError(f"{url} is incomplete: {name} is missing or damaged.") from error
        if is_fixed_commit and (sfreq, len(clip)) != (_CLIP_SFREQ, _CLIP_SAMPLES):
            raise ValueError(f"{url} is not the expected ESC-50: {name} is not 5 s at 44.1 kHz.")


def _read_clips(table: Path) -> list[tuple[int, Row]]:
    return read_table(table, _COLUMNS, holds_data=lambda row: row["esc10"].lower() in _FLAGS)
