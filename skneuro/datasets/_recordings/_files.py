"""Open one file through MNE, and keep what MNE has to say about it."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import mne
import numpy as np
import pandas as pd

from skneuro._types import BaseEpochs

# Warnings about things that are dealt with here, or that cannot change a trial.
_HARMLESS = re.compile(
    "naming conventions|'boundary' events|epoch has multiple events|Unknown types found"
    "|Unable to map the following column|participants.tsv|Did not find any (eeg|meg|ieeg).json"
    "|expanding outside the data range|chronologically ordered|head radius|measurement date"
    "|(high|low)pass filters|filter settings"
)
_REWORDED = {
    "Number of records from the header does not match": (
        "It is truncated, or the recording was not stopped properly: the file's size does not "
        "match the number of records in its header. Only the data that are there were read."
    ),
    "that were outside data range": (
        "Some of its events lie outside the data, so the file may be truncated. They were not used."
    ),
    "is longer than the signal": (
        "The filter is longer than the epoch or recording, which distorts the signal. Filter the "
        "continuous recording, or raise l_freq."
    ),
}


@dataclass
class Recording:
    """One run, opened but not yet cut.

    Attributes
    ----------
    file : Path
    data : mne.io.Raw or mne.Epochs
    notes : list of str
        What the user should know about this file.
    events : DataFrame or None
        Events that come with the file and replace its own, in the form of `_events.event_table`.
    metadata : DataFrame or None
        One row for each of those events, or for each stored epoch.
    labels : dict
        Metadata that hold for the whole run, such as its session.
    declares_types : bool
        Whether the channel types were stated by someone, and not assumed by the reader.
    """

    file: Path
    data: Any
    notes: list[str] = field(default_factory=list)
    events: pd.DataFrame | None = None
    metadata: pd.DataFrame | None = None
    labels: dict[str, Any] = field(default_factory=dict)
    declares_types: bool = False

    @property
    def is_continuous(self) -> bool:
        """Whether trials are still to be cut from it."""
        return not isinstance(self.data, mne.BaseEpochs)


@contextmanager
def working_on(file: Path | str, notes: list[str]) -> Iterator[None]:
    """Name `file` in any error, and add MNE's warnings to `notes`."""
    with warnings.catch_warnings(record=True) as caught, mne.use_log_level("warning"):
        warnings.simplefilter("always", RuntimeWarning)
        try:
            yield
        except (ValueError, RuntimeError) as error:
            raise ValueError(f"{file}: {error}") from error
    for warning in caught:
        text = " ".join(str(warning.message).split())
        if not issubclass(warning.category, RuntimeWarning | UserWarning):
            warnings.warn_explicit(text, warning.category, warning.filename, warning.lineno)
        elif not _HARMLESS.search(text):
            text = next((ours for theirs, ours in _REWORDED.items() if theirs in text), text)
            if text not in notes:
                notes.append(text)


def open_file(file: Path) -> Recording:
    """Open a continuous recording or stored epochs, in any format that MNE reads."""
    if not file.exists():
        raise FileNotFoundError(f"There is no file at {file}.")
    notes: list[str] = []
    is_fif = file.name.lower().endswith((".fif", ".fif.gz"))
    try:
        with working_on(file, notes):
            data = _read(file, is_fif)
    except MemoryError:
        raise
    except Exception as error:  # each reader fails in its own way
        raise ValueError(
            f"{file} cannot be read as epochs or a recording (for BrainVision, pass the .vhdr "
            f"file): {error.__cause__ or error}"
        ) from error
    if file.suffix.lower() in (".edf", ".bdf") and _is_discontinuous(file):
        notes.append(
            "Its header says that it may have interruptions (EDF+D), which MNE does not read. If "
            "it has, annotations after the first one point to the wrong data."
        )
    metadata = data.metadata if isinstance(data, mne.BaseEpochs) else None
    return Recording(file, data, notes, metadata=metadata, declares_types=is_fif)


def eeglab_names(epochs: BaseEpochs, file: Path) -> list[str]:
    """Name each EEGLAB epoch by its event at time 0. MNE joins all the events in the window."""
    by_code = {code: name for name, code in epochs.event_id.items()}
    names = [by_code[code] for code in epochs.events[:, 2]]
    if not any("/" in name for name in names):
        return names
    # EEGLAB counts latencies as if the epochs were laid end to end.
    marks = mne.read_annotations(file)
    sfreq, n_times = epochs.info["sfreq"], len(epochs.times)
    epoch_of_mark, sample = np.divmod(np.round(marks.onset * sfreq).astype(int), n_times)
    distance = np.abs(epochs.times[sample])
    for index in np.intersect1d(epoch_of_mark, np.arange(len(names))):
        inside = epoch_of_mark == index
        nearest = inside & (distance == distance[inside].min())
        names[index] = "/".join(dict.fromkeys(marks.description[nearest]))
    return names


def _is_discontinuous(file: Path) -> bool:
    with file.open("rb") as stream:
        return stream.read(197)[192:] in (b"EDF+D", b"BDF+D")


def _read(file: Path, is_fif: bool) -> Any:
    if is_fif and mne.what(file) == "epochs":
        return mne.read_epochs(file)
    try:
        return mne.io.read_raw(file)
    except TypeError:  # how MNE says that an EEGLAB file holds epochs
        return mne.read_epochs_eeglab(file)
