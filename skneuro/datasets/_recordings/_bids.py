"""Find and open the recordings of a BIDS folder, through mne-bids."""

import re
from functools import partial
from pathlib import Path
from typing import Any

import mne
import numpy as np
import pandas as pd

from skneuro._types import BaseRaw
from skneuro._validation import check_choice
from skneuro.datasets._recordings._events import BAD, GAP, event_table, matches, parse_codes
from skneuro.datasets._recordings._files import Recording, working_on
from skneuro.datasets._recordings._group import Source, natural_order
from skneuro.datasets._recordings._settings import Names, as_list

_DATATYPES = ["eeg", "meg", "ieeg"]
_EXTENSIONS = [".vhdr", ".edf", ".EDF", ".bdf", ".set", ".fif", ".ds", ".con", ".sqd", ".mefd"]
_NAME_COLUMNS = ["trial_type", "stim_type", "value"]
_MISSING = ("n/a", "", "NaN", "nan")  # but not "NA", which may be a group or a syllable
_DECIMAL_COMMA = re.compile(
    r"^(?![1-9]\d{0,2},\d{3}$)(-?\d+),(?=\d+$)"
)  # unless it may be thousands
# In a BrainVision marker file. The first "New Segment" only starts the recording.
_LATER_BREAK = re.compile(rb"(?i)(?<!mk1=)new segment|dc correction|boundary|edge|acq_skip")


def bids_sources(
    root: Path,
    task: str | None,
    *,
    subjects: Names = None,
    sessions: Names = None,
    datatype: str | None = None,
    event_column: str | None = None,
) -> dict[str, Source]:
    """List each person's runs of one task, in the order of their sessions and run numbers."""
    import mne_bids

    if not root.is_dir():
        raise FileNotFoundError(f"There is no folder at {root}.")
    check_choice("datatype", datatype, [None, *_DATATYPES])
    paths = mne_bids.find_matching_paths(
        root, datatypes=_DATATYPES, suffixes=_DATATYPES, extensions=_EXTENSIONS, ignore_nosub=True
    )
    paths = [path for path in paths if path.subject != "emptyroom" and int(path.split or 1) == 1]
    if not paths:
        raise ValueError(
            f"{root} is not a BIDS folder with EEG or MEG: it has no file like "
            "sub-01/eeg/sub-01_task-NAME_eeg.vhdr. Pass other recordings as files."
        )
    paths = _having(paths, "subject", subjects, "sub-")
    paths = _having(paths, "session", sessions, "ses-")
    paths = _having(paths, "task", task, "task-", only_one=True)
    paths = _having(paths, "datatype", datatype, "", only_one=True)
    _check_one_version(paths)
    participants = _read_participants(root / "participants.tsv")
    runs: dict[str, list[Any]] = {}
    for path in sorted(paths, key=lambda path: natural_order(path.basename)):
        runs.setdefault(f"sub-{path.subject}", []).append(path)
    return {
        name: Source(
            [partial(_open, path, participants.get(name, {}), event_column) for path in own],
            participants.get(name, {}),
        )
        for name, own in runs.items()
    }


def _having(
    paths: list[Any], entity: str, wanted: Names, prefix: str, *, only_one: bool = False
) -> list[Any]:
    """Keep the paths with one of the `wanted` labels, which may be given with their `prefix`."""
    found = sorted({getattr(path, entity) for path in paths} - {None})
    labels = [str(label).removeprefix(prefix) for label in as_list(wanted)]
    if unknown := [label for label in labels if label not in found]:
        raise ValueError(f"The folder has no {entity} {unknown[0]!r}, only {found}.")
    if only_one and not labels and len(found) > 1:
        raise ValueError(f"The folder has more than one {entity}. Choose among {found}.")
    return [path for path in paths if not labels or getattr(path, entity) in labels]


def _check_one_version(paths: list[Any]) -> None:
    """Refuse two versions of one run, such as raw and Maxwell-filtered, whose trials would leak."""
    seen: dict[tuple[Any, ...], Any] = {}
    for path in paths:
        other = seen.setdefault((path.subject, path.session, path.acquisition, path.run), path)
        if other is not path:
            raise ValueError(
                f"{other.basename} and {path.basename} are versions of the same run. Move one to "
                "the derivatives folder."
            )


def _open(path: Any, participant: dict[str, Any], event_column: str | None) -> Recording:
    import mne_bids

    recording = Recording(path.fpath, None, declares_types=True)
    recording.labels = {"subject": f"sub-{path.subject}", "session": path.session, **participant}
    if path.session is None:
        del recording.labels["session"]
    events_file = path.find_matching_sidecar("events", ".tsv", on_error="ignore")
    table = None if events_file is None else _read_events(events_file)
    reader_options = {}
    if table is not None and path.extension == ".vhdr":
        reader_options["overrides"] = {"marker_fname": False}  # the table replaces the markers
    with working_on(recording.file, recording.notes):
        try:
            recording.data = mne_bids.read_raw_bids(path, reader_options)
        except MemoryError:
            raise
        except Exception as error:  # each reader fails in its own way
            if "read_epochs_bids" not in str(error):
                raise ValueError(f"It or one of its sidecars cannot be read: {error!r}") from error
            recording.data = mne_bids.read_epochs_bids(path)
            return recording
        if table is not None and len(table):
            _use_events(recording, table, event_column)
            _restore_gaps(recording)
    return recording


def _use_events(recording: Recording, table: pd.DataFrame, event_column: str | None) -> None:
    """Take the events from `table`. mne-bids keeps neither all its rows nor all its columns."""
    raw = recording.data
    if event_column is not None and event_column not in table:
        raise ValueError(f"Its events have no column {event_column!r}, only {list(table)}.")
    columns = [event_column] if event_column else [c for c in _NAME_COLUMNS if c in table]
    names = pd.Series(None, index=table.index, dtype=object)
    for column in columns:
        names = names.where(names.notna(), table[column])
    if not columns:
        raise ValueError(
            f"Its events have no column trial_type or value. Choose the event column among "
            f"{list(table)}."
        )
    values = table["value"].fillna("") if "value" in table else pd.Series("", index=table.index)
    is_join = matches(GAP, values) & ~matches(GAP, names.fillna(""))
    _add_joins(raw, table["onset"][is_join])
    is_mark = matches(GAP, names.fillna("")) | matches(BAD, names.fillna("")) | is_join
    is_event = names.notna().to_numpy() & ~is_mark
    samples = np.round(table["onset"][is_event] * raw.info["sfreq"])
    events = event_table(samples, names[is_event], None if event_column else values[is_event])
    codes = pd.Series(parse_codes(events["value"]))  # here these are the experiment's own codes
    recording.events = events.assign(number=codes.fillna(events["number"]))
    recording.metadata = _with_numbers(table[is_event].reset_index(drop=True))


def _restore_gaps(recording: Recording) -> None:
    """Put back the file's own boundaries, which mne-bids discards along with its events."""
    file = recording.file
    if file.suffix == ".vhdr":
        file = file.with_suffix(".vmrk")
        # MNE takes longer over a run's markers than over its data, and few runs have a break.
        if not (file.exists() and _LATER_BREAK.search(file.read_bytes())):
            return
    elif file.suffix != ".set":
        return
    marks = mne.read_annotations(file, sfreq=recording.data.info["sfreq"])
    _add_joins(recording.data, marks.onset[matches(GAP, marks.description)])


def _add_joins(raw: BaseRaw, onsets: Any) -> None:
    if len(onsets):
        raw.annotations.append(raw.first_time + np.asarray(onsets), 0, "boundary")


def _read_events(file: Path) -> pd.DataFrame:
    table = _read_tsv(file, "onset").dropna(subset="onset")
    onsets = pd.to_numeric(table["onset"].map(lambda text: text.replace(",", ".")), "coerce")
    if not np.isfinite(onsets).all():
        wrong = table["onset"][~np.isfinite(onsets)].iloc[0]
        raise ValueError(f"{file}: the onset {wrong!r} is not a number of seconds.")
    return table.assign(onset=onsets)


def _read_participants(file: Path) -> dict[str, dict[str, Any]]:
    if not file.exists():
        return {}
    table = _read_tsv(file, "participant_id").dropna(subset="participant_id")
    names = table.pop("participant_id").map(lambda label: f"sub-{label.removeprefix('sub-')}")
    if names.duplicated().any():
        raise ValueError(f"{file} lists {names[names.duplicated()].iloc[0]} twice.")
    return _with_numbers(table).dropna(axis=1, how="all").set_index(names).to_dict("index")


def _read_tsv(file: Path, required: str) -> pd.DataFrame:
    """Read a table as text. mne-bids is as strict about it, but its errors name no file."""
    try:
        lines = file.read_text(encoding="utf-8-sig").split("\n")
    except UnicodeDecodeError as error:
        raise ValueError(f"{file} is not UTF-8 text. Save it as that.") from error
    rows = {number: line.split("\t") for number, line in enumerate(lines, start=1) if line}
    header = rows.pop(min(rows)) if rows else []
    if required not in header:
        raise ValueError(
            f"{file} must start with a tab-separated header that has {required!r}; it has {header}."
        )
    for number, row in rows.items():
        if len(row) != len(header):
            raise ValueError(
                f"{file}, line {number}: {len(row)} cell(s) under {len(header)} column names."
            )
    columns = {
        name.strip(): [_cell(row[index]) for row in rows.values()]
        for index, name in enumerate(header)
        if name.strip()
    }
    return pd.DataFrame(columns, dtype=object)


def _cell(text: str) -> str | None:
    text = text.strip().strip('"')
    return None if text in _MISSING else text


def _with_numbers(table: pd.DataFrame) -> pd.DataFrame:
    """Convert the columns that hold only numbers."""
    converted = {}
    for name, column in table.items():
        cells = [
            _DECIMAL_COMMA.sub(r"\1.", cell) if isinstance(cell, str) else cell for cell in column
        ]
        numbers = pd.to_numeric(cells, errors="coerce")
        converted[name] = numbers if pd.notna(numbers).sum() == column.count() else column
    return pd.DataFrame(converted, index=table.index)
