"""Read time-aligned labels: .lab, .phn and TextGrid."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from skneuro._validation import clean_text, is_missing, parse_number, read_lines, split_cells
from skneuro.datasets._textgrids import read_interval_tiers

LABEL_SUFFIXES = (".phn", ".lab", ".textgrid")
_END_TOLERANCE = 0.01  # s; aligners work in steps of 10 ms
_NUMBER = re.compile(r"[-+]?[\d.,]*\d\.?([eE][-+]?\d+)?")
_SEPARATORS = ("\t", ";", "|", None, ",")  # None splits at blanks


class Segment(NamedTuple):
    """A labelled stretch in seconds, and where its file says so."""

    start: float
    stop: float
    label: str
    where: str


def read_segments(
    path: Path, duration: float, file_sfreq: float, tier: str | None
) -> list[Segment]:
    """Read the labels of a sound that lasts `duration` seconds, and check that they fit it."""
    if path.suffix.lower() == ".textgrid":
        segments = _read_textgrid(path, tier)
    else:
        segments = _read_columns(path, duration, file_sfreq)
    if not segments:
        raise ValueError(f"{path} holds no labels. Each line must be: start end label.")
    segments.sort(key=lambda segment: segment[:2])
    previous = 0.0
    for start, stop, label, where in segments:
        if start < 0 or stop < start:
            raise ValueError(f"{where}: {label!r} runs from {start:g} to {stop:g} s.")
        if start < previous - 1e-6:
            raise ValueError(
                f"{where}: {label!r} starts at {start:g} s, overlapping a label that ends at "
                f"{previous:g} s."
            )
        if stop > duration + _END_TOLERANCE:
            raise ValueError(
                f"{where}: {label!r} ends at {stop:g} s, beyond the sound's end at {duration:g} s."
            )
        previous = stop
    return segments


def frame_labels(
    segments: list[Segment], n_times: int, sfreq: float, classes: pd.CategoricalDtype
) -> pd.Categorical:
    """Label each sample. Those outside any segment of a known class are missing."""
    codes = np.full(n_times, -1, dtype=np.int32)
    found = classes.categories.get_indexer(pd.Index([segment.label for segment in segments]))
    for segment, code in zip(segments, found, strict=True):
        codes[round(segment.start * sfreq) : round(segment.stop * sfreq)] = code
    return pd.Categorical.from_codes(codes, dtype=classes)


def _read_columns(path: Path, duration: float, file_sfreq: float) -> list[Segment]:
    rows: list[Segment] = []
    titles: dict[str, str] = {}
    for number, line in read_lines(path):
        where = f"{path}, line {number}"
        for separator in _SEPARATORS:
            cells = [cell for cell in split_cells(line, separator) if cell]
            if len(cells) >= 3 and all(map(_NUMBER.fullmatch, cells[:2])):
                start, stop = (parse_number(cell, where) for cell in cells[:2])
                # HTK may add a score, and more levels, after the label.
                is_htk = separator is None and len(cells) > 3 and _NUMBER.fullmatch(cells[3])
                label = " ".join(cells[2:]) if separator is None and not is_htk else cells[2]
                rows.append(Segment(start, stop, label, where))
                break
        else:
            if rows or re.match(r'\s*"?[-.]?\d', line):
                raise _not_a_segment(where, line)
            titles[where] = line
    for where, line in titles.items():
        if rows and _is_damaged_segment(line, rows[0].start):
            raise _not_a_segment(where, line)
    times = np.array([row[:2] for row in rows])
    unit = 1.0
    if path.suffix.lower() == ".phn":
        if (fractions := np.flatnonzero((times % 1).any(axis=-1))).size:
            raise ValueError(f"{rows[fractions[0]].where}: a .phn file counts whole samples.")
        unit = 1 / file_sfreq
    elif rows and not (times % 1).any() and times.max() > 2 * duration * file_sfreq:
        unit = 1e-7  # HTK's: too large to be seconds, or even samples
    return [row._replace(start=row.start * unit, stop=row.stop * unit) for row in rows]


def _is_damaged_segment(line: str, next_start: float) -> bool:
    """Tell a first row whose start is unreadable from a title, by its end time."""
    for separator in _SEPARATORS:
        cells = split_cells(line, separator)
        if len(cells) >= 3 and re.fullmatch(r"\d+([.,]\d+)?", cells[1]):
            return is_missing(cells[0]) or float(cells[1].replace(",", ".")) == next_start
    return False


def _not_a_segment(where: str, line: str) -> ValueError:
    return ValueError(f"{where}: expected 'start end label', but found {line!r}.")


def _read_textgrid(path: Path, tier: str | None) -> list[Segment]:
    tiers = read_interval_tiers(path)
    wanted = ("phones", "phone") if tier is None else (tier.lower(),)
    chosen = [one for one in tiers if one.name.lower() in wanted]
    if tier is None and len(tiers) == 1:
        chosen = tiers
    if len(chosen) != 1:
        remedy = "Rename all but one of the same name." if chosen else "Choose one with tier=."
        raise ValueError(f"{path} has the interval tiers {[one.name for one in tiers]}. {remedy}")
    name, intervals = chosen[0]
    labelled = [
        (start, stop, label) for start, stop, text in intervals if (label := clean_text(text))
    ]
    return [
        Segment(start, stop, label, f"{path}, labelled interval {number} of {name!r}")
        for number, (start, stop, label) in enumerate(labelled, start=1)
    ]
