"""Epochs from EEG and MEG files, and the sounds that were played in them."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from skneuro._validation import check_below_nyquist, check_memory, check_number, check_positive
from skneuro.datasets._audio_files import read_sounds
from skneuro.stimuli import Stimulus

# For continuous recordings. A stronger high-pass filter would smear effects back in time.
_WINDOW, _BAND, _RATE = (-0.2, 0.8), (0.1, 30.0), 128.0
_EVENT = re.compile(r"(?i)^(?!bad|edge|boundary|new segment).*$")  # other annotations mark gaps


def load_epochs(
    path: str | os.PathLike[str],
    conditions: Sequence[str] | None = None,
    *,
    tmin: float | None = None,
    tmax: float | None = None,
    l_freq: float | None = None,
    h_freq: float | None = None,
    sfreq: float | None = None,
) -> Any:
    """Read epochs, or cut them from a continuous recording, through MNE.

    Stored epochs change only as asked. A continuous recording is by default filtered from 0.1 to
    30 Hz, cut from -0.2 to 0.8 s around its annotations or trigger codes, corrected to its
    baseline, and resampled to at most 128 Hz.

    Parameters
    ----------
    path : path-like
        FIF, EEGLAB, BrainVision, EDF, BDF, or anything else that `mne.io.read_raw` reads.
    conditions : sequence of str or None, default=None
        Event names, parts of them between slashes, or codes. Each becomes one event, numbered from
        1. None keeps all events.
    tmin, tmax : float or None, default=None
        In seconds.
    l_freq, h_freq : float or None, default=None
        The pass band in Hz. 0 turns either edge off.
    sfreq : float or None, default=None
        In Hz.

    Returns
    -------
    epochs : mne.Epochs
    """
    import mne

    file = Path(path).expanduser()
    if not file.exists():
        raise FileNotFoundError(f"There is no file at {file}.")
    with mne.use_log_level("error"):
        data = _open(file)
        try:
            if isinstance(data, mne.BaseEpochs):
                epochs = data.load_data()
                epochs.events, epochs.event_id, kept = _chosen(
                    epochs.events, epochs.event_id, conditions
                )
                epochs = _filtered(epochs.drop(~kept), l_freq, h_freq).crop(tmin, tmax)
            else:
                epochs = _cut(data, conditions, (tmin, tmax), (l_freq, h_freq))
                sfreq = min(_RATE, data.info["sfreq"]) if sfreq is None else sfreq
            if sfreq not in (None, epochs.info["sfreq"]):
                n_times = len(epochs.times) * check_positive("sfreq", sfreq) / epochs.info["sfreq"]
                check_memory(
                    16 * n_times * len(epochs) * len(epochs.ch_names), "Resampling", "Lower sfreq."
                )
                epochs.resample(sfreq)
        except (ValueError, RuntimeError) as error:
            raise ValueError(f"{file}: {error}") from error
    return epochs


def load_stimuli(
    files: Mapping[str, str | os.PathLike[str]], tmin: float, tmax: float
) -> dict[str, Stimulus]:
    """Place each condition's sound file at time 0 of an epoch, and find its tones.

    A tone is a stretch within 40 dB of the file's peak; gaps under 10 ms are bridged.

    Parameters
    ----------
    files : mapping of condition to path-like
        With one sampling rate. Their relative levels are kept.
    tmin, tmax : float
        The epoch in seconds. It must include 0. Sound after `tmax` is cut.

    Returns
    -------
    conditions : dict of str to Stimulus
    """
    if not tmin <= 0 < tmax:
        raise ValueError(f"The epochs run from {tmin:g} to {tmax:g} s, but sounds start at 0.")
    for file in files.values():
        if not Path(file).is_file():
            raise FileNotFoundError(f"There is no sound file at {file}.")
    sounds, sfreq = read_sounds([Path(file) for file in files.values()], None, None)
    conditions, n_times, lead = {}, round((tmax - tmin) * sfreq), round(-tmin * sfreq)
    for (name, file), sound in zip(files.items(), sounds, strict=True):
        waveform = np.pad(sound, (lead, n_times))[:n_times]
        loud = np.flatnonzero(np.abs(waveform) > 0.01 * np.abs(waveform).max())
        if len(loud) == 0:
            raise ValueError(f"{file} is silent during the epoch.")
        runs = np.split(loud, np.flatnonzero(np.diff(loud) > 0.01 * sfreq) + 1)
        # To the millisecond, since a tone's first and last samples may be near zero.
        edges = np.round((np.array([(run[0], run[-1] + 1) for run in runs]) - lead) / sfreq, 3)
        edges = np.clip(edges, tmin, tmin + n_times / sfreq)
        conditions[name] = Stimulus(waveform, sfreq, tmin, edges.tolist())
    return conditions


def _open(file: Path) -> Any:
    import mne

    try:
        if file.name.lower().endswith((".fif", ".fif.gz")) and mne.what(file) == "epochs":
            return mne.read_epochs(file)
        try:
            return mne.io.read_raw(file)
        except TypeError:  # how MNE says that an EEGLAB file holds epochs
            return mne.read_epochs_eeglab(file)
    except Exception as error:  # each reader fails in its own way
        raise ValueError(
            f"{file} cannot be read as epochs or a recording (for BrainVision, pass the .vhdr "
            f"file): {error}"
        ) from error


def _cut(raw: Any, conditions: Any, window: Any, band: Any) -> Any:
    import mne

    tmin, tmax = (
        usual if given is None else given for given, usual in zip(window, _WINDOW, strict=True)
    )
    if not check_number("tmin", tmin) < check_number("tmax", tmax) <= tmin + raw.times[-1]:
        raise ValueError(
            f"The window of {tmin:g} to {tmax:g} s must rise, and fit in {raw.times[-1]:g} s."
        )
    check_memory(
        16 * raw.n_times * len(raw.ch_names), "The recording", "Crop it, or cut epochs first."
    )
    events, event_id = (
        mne.events_from_annotations(raw, regexp=_EVENT.pattern)
        if any(map(_EVENT.match, raw.annotations.description))
        else ([], {})
    )
    if len(event_id) < 2 and "stim" in raw.get_channel_types():
        events = mne.find_events(raw, shortest_event=1)
        event_id = {str(code): int(code) for code in np.unique(events[:, 2])}
    if len(events) == 0:
        raise ValueError("It has no events: no annotations, and no codes on a trigger channel.")
    events, event_id, kept = _chosen(events, event_id, conditions)
    size = 16 * kept.sum() * len(raw.ch_names) * (tmax - tmin) * raw.info["sfreq"]
    check_memory(size, "Cutting the epochs", "Shorten tmin to tmax, or choose fewer conditions.")
    usual_high = _BAND[1] if _BAND[1] < raw.info["sfreq"] / 2 else 0
    raw = _filtered(
        raw.load_data(),
        _BAND[0] if band[0] is None else band[0],
        usual_high if band[1] is None else band[1],
    )
    epochs = mne.Epochs(
        raw, events[kept], event_id, tmin, tmax, (None, 0) if tmin < 0 else None, preload=True,
        event_repeated="drop" if conditions is None else "error",
    )  # fmt: skip
    if len(epochs) == 0:
        raise ValueError(f"No event has {tmin:g} to {tmax:g} s of good data around it.")
    return epochs


def _filtered(data: Any, l_freq: float | None, h_freq: float | None) -> Any:
    if h_freq:
        check_below_nyquist("h_freq", check_number("h_freq", h_freq, 0), data.info["sfreq"])
    if l_freq and h_freq and l_freq >= h_freq:  # MNE would take this for a band-stop filter
        raise ValueError(f"l_freq={l_freq:g} Hz must be below h_freq={h_freq:g} Hz.")
    return data.filter(l_freq or None, h_freq or None) if l_freq or h_freq else data


def _chosen(
    events: Any, event_id: dict[str, int], conditions: Any
) -> tuple[Any, dict[str, int], Any]:
    """Recode the events of each condition from 1, and mark those that belong to one."""
    if conditions is None:
        return events, event_id, np.ones(len(events), dtype=bool)
    codes = np.zeros(len(events), dtype=int)
    for number, condition in enumerate(conditions, start=1):
        tags = set(condition.split("/"))
        found = [code for name, code in event_id.items() if name == condition]
        found = found or [code for name, code in event_id.items() if tags <= set(name.split("/"))]
        members = np.isin(
            events[:, 2], found or [c for c in event_id.values() if str(c) == condition]
        )
        if not members.any():
            raise ValueError(
                f"It has no event {condition!r}, only {count_events(events, event_id)}."
            )
        if codes[members].any():
            raise ValueError(f"The condition {condition!r} shares events with an earlier one.")
        codes[members] = number
    return np.c_[events[:, :2], codes], {name: i for i, name in enumerate(conditions, 1)}, codes > 0


def count_events(events: Any, event_id: Mapping[str, int]) -> str:
    """List events with their counts, for a message."""
    return ", ".join(
        f"{name!r} ({np.sum(events[:, 2] == code)})" for name, code in event_id.items()
    )
