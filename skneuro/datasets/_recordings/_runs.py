"""Turn one person's runs into one set of epochs."""

from pathlib import Path
from typing import Any

import mne
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from skneuro._types import Conditions
from skneuro._validation import check_same_times, count_events
from skneuro.datasets._recordings import _artefacts, _channels, _cutting, _events
from skneuro.datasets._recordings._channels import NOT_IN_EVERY_RUN
from skneuro.datasets._recordings._events import Condition, Timeline
from skneuro.datasets._recordings._files import Recording, working_on
from skneuro.datasets._recordings._person import RUN_LEFT_OUT, TOO_LARGE, Person, count_reasons
from skneuro.datasets._recordings._settings import Settings


def read_person(
    name: str, recordings: list[Recording], conditions: Conditions, settings: Settings
) -> Person:
    """Cut, join and clean one person's runs. The `recordings` are used up.

    A fault in a file or an option raises an error. Having too few trials does not: that becomes the
    person's ``problem``, so that a study can go on without them.
    """
    recordings = _without_later_parts(recordings)
    is_continuous = recordings[0].is_continuous
    if any(run.is_continuous != is_continuous for run in recordings):
        raise ValueError(f"{name} has both continuous recordings and stored epochs. Use one kind.")
    person = Person(name, [run.file for run in recordings], is_continuous)
    rates = [run.data.info["sfreq"] for run in recordings]
    sfreq = settings.sfreq or min(*rates, _cutting.DEFAULT_RATE if is_continuous else np.inf)
    timelines = []
    for run in recordings:
        with working_on(run.file, run.notes):
            _cutting.check_rate(sfreq, run.data.info["sfreq"])
            _channels.set_channel_types(run, settings.reference_channels)
            timelines.append(_events.read_timeline(run))
        person.channels_seen |= {*run.data.ch_names, *run.data.get_channel_types()}

    known = {name for line in timelines for table in line.sources for name in table["name"]}
    chosen = _events.parse_conditions(conditions, known)
    events = _choose_events(person, recordings, timelines, chosen)
    if similar := _events.look_alikes({name for one in events for name in one["name"]}, known):
        person.notes.append(
            f"The events {similar} were not used, though their names are nearly those of chosen "
            "ones. If they belong, add them to their condition."
        )
    person.problem = _short_recordings(recordings, settings) or _missing_events(
        events, timelines, chosen
    )
    if person.problem is None:
        _make_epochs(person, recordings, events, timelines, chosen, settings, sfreq)
        _check_what_is_left(person, chosen)
    person.notes = [f"{name}: {note}" for note in person.notes]
    person.notes += [f"{run.file}: {note}" for run in recordings for note in run.notes]
    return person


def _without_later_parts(recordings: list[Recording]) -> list[Recording]:
    """Skip the later files of a split FIF recording, which MNE reads along with the first."""
    later_parts = {
        Path(part).resolve()
        for run in recordings
        if run.is_continuous
        for part in run.data.filenames[1:]
    }
    return [run for run in recordings if run.file.resolve() not in later_parts]


def _choose_events(
    person: Person,
    recordings: list[Recording],
    timelines: list[Timeline],
    conditions: list[Condition] | None,
) -> list[pd.DataFrame]:
    """Pick each run's events. A run may lack some, but a code that no run has may be a slip."""
    events, found = [], set()
    for run, timeline in zip(recordings, timelines, strict=True):
        with working_on(run.file, run.notes):
            table, selectors = _events.choose_events(timeline, conditions)
        events.append(table.sort_values("sample", kind="stable") if run.is_continuous else table)
        found |= selectors
    for condition in conditions or []:
        missing = [selector for selector in condition.selectors if selector not in found]
        if 0 < len(missing) < len(condition.selectors):
            person.notes.append(
                f"It has no event {', '.join(map(repr, missing))}, so "
                f"{condition.name!r} is made of its other events."
            )
    return events


def _short_recordings(recordings: list[Recording], settings: Settings) -> str | None:
    if not recordings[0].is_continuous:
        return None
    tmin, tmax = _cutting.window(settings)
    longest = max((run.data.n_times - 1) / run.data.info["sfreq"] for run in recordings)
    if tmax - tmin > longest:
        return f"The window of {tmin:g} to {tmax:g} s does not fit in {longest:g} s."
    return None


def _missing_events(
    events: list[pd.DataFrame], timelines: list[Timeline], conditions: list[Condition] | None
) -> str | None:
    names = [name for line in timelines for table in line.sources for name in table["name"]]
    if not names:
        return "It has no events: no annotations, and no codes on a trigger channel."
    present = {name for table in events for name in table["condition"]}
    for condition in conditions or []:
        if condition.name not in present:
            wanted = " or ".join(map(repr, condition.selectors))
            return f"It has no event {wanted}, only {count_events(names)}."
    return None


def _make_epochs(
    person: Person,
    recordings: list[Recording],
    events: list[pd.DataFrame],
    timelines: list[Timeline],
    conditions: list[Condition] | None,
    settings: Settings,
    sfreq: float,
) -> None:
    """Fill in the person's epochs, trials and channels."""
    used = [index for index, table in enumerate(events) if len(table)]
    first = recordings[used[0]]
    with working_on(person.name, person.notes):
        person.unused_channels = _channels.agree_on_channels(
            [recordings[index] for index in used], settings
        )
    partial = [key for key, why in person.unused_channels.items() if why == NOT_IN_EVERY_RUN]
    if partial:
        person.notes.append(f"The channels {partial} are {NOT_IN_EVERY_RUN}, and were dropped.")
    baseline = None if person.is_continuous else first.data.baseline
    trials = pd.concat([events[index].assign(file=index) for index in used], ignore_index=True)
    samples = np.concatenate(_rising_samples(recordings, events))
    metadata = _join_metadata(recordings, events)

    cuts = [_cut(recordings[i], events[i], timelines[i], settings, sfreq) for i in used]
    for index, cut in zip(used, cuts, strict=True):
        check_same_times(cuts[0].times, cut.times, f"{first.file} and {recordings[index].file}")
    trials["reason"] = np.concatenate([cut.reasons for cut in cuts])
    person.trials, person.info = trials[["file", "condition", "reason"]].copy(), cuts[0].info
    whole = np.flatnonzero(trials["reason"] == "")
    if len(whole) == 0:
        return

    event_id = _events.event_codes(trials, conditions, is_stored=not person.is_continuous)
    codes = trials["condition"].map(event_id).to_numpy(int)
    tmin, tmax = cuts[0].times[[0, -1]]
    person.epochs = mne.EpochsArray(
        np.concatenate([cut.data for cut in cuts]),
        cuts[0].info,
        np.c_[samples, np.zeros_like(codes), codes][whole],
        tmin,
        event_id,
        proj=False,  # each run's own projectors were applied to it
        on_missing="ignore",
        selection=whole,
        drop_log=tuple((reason,) if reason else () for reason in trials["reason"]),
        verbose="error",
    )
    del cuts
    with working_on(person.name, person.notes):
        person.epochs.metadata = metadata.iloc[whole]
        if person.is_continuous and tmin < 0:
            person.epochs.apply_baseline((None, min(0, tmax)))
        elif baseline is not None:
            person.epochs.baseline = baseline  # a record of what was done before they were stored
        _artefacts.clean(person, settings)
    person.info = person.epochs.info


def _cut(
    run: Recording, events: pd.DataFrame, timeline: Timeline, settings: Settings, sfreq: float
) -> _cutting.Cut:
    with working_on(run.file, run.notes):
        if run.is_continuous:
            samples = events["sample"].to_numpy()
            cut = _cutting.cut_recording(run.data, samples, timeline, settings, sfreq)
        else:
            cut = _cutting.cut_epochs(run.data, events.index.to_numpy(), settings, sfreq)
    run.data = None  # so that only one run is in memory at a time
    return cut


def _rising_samples(
    recordings: list[Recording], events: list[pd.DataFrame]
) -> list[NDArray[np.int64]]:
    """Count the events' samples as if the runs had been recorded one after another."""
    numbered, start = [], 0
    for run, table in zip(recordings, events, strict=True):
        samples = table["sample"].to_numpy()
        if run.is_continuous:
            numbered.append(start + run.data.first_samp + samples)
            start += run.data.last_samp + 1
        else:
            numbered.append(start + samples)
            start += run.data.events[:, 0].max() + len(run.data.times)
    return numbered


def _join_metadata(recordings: list[Recording], events: list[pd.DataFrame]) -> pd.DataFrame:
    """Stack the runs' metadata, with a ``run`` column that no two files share a value of."""
    tables, files = [], []
    for number, (run, chosen) in enumerate(zip(recordings, events, strict=True), start=1):
        if len(chosen) == 0:
            continue
        table = pd.DataFrame(index=range(len(chosen)))
        if run.metadata is not None:
            table = run.metadata.iloc[chosen.index].reset_index(drop=True)
        added: dict[str, Any] = {
            "run": number,
            "file": run.file.name,
            "event": chosen["name"].tolist(),
            **run.labels,
        }
        tables.append(table.assign(**{key: added[key] for key in added if key not in table}))
        files += [number] * len(table)
    metadata = pd.concat(tables, ignore_index=True)
    pairs = pd.DataFrame({"file": files, "run": metadata["run"]})
    if pairs.drop_duplicates()["run"].duplicated().any():  # two files that each have a run 1
        metadata["run"] = 1 + pairs.groupby(["file", "run"], sort=False, dropna=False).ngroup()
    return metadata


def _check_what_is_left(person: Person, conditions: list[Condition] | None) -> None:
    """Name the runs that gave nothing, and set the problem if a condition has no trial."""
    trials = person.trials
    for index in range(len(person.files)):
        in_run = trials[trials["file"] == index]
        if len(in_run) == 0:
            person.runs_left_out[index] = "it has no event of these conditions"
        elif (in_run["reason"] != "").all():
            lost = count_reasons(in_run[in_run["reason"] != RUN_LEFT_OUT])
            person.runs_left_out[index] = f"{lost}, out of {len(in_run)}"
    counts = person.counts()
    if counts.sum() == 0 or (conditions is not None and counts.min() == 0):
        empty = counts.index[counts == 0]
        lost_trials = trials[trials["condition"].isin(empty)]
        person.problem = (
            f"No trial of {' or '.join(map(repr, empty))} is left: {count_reasons(lost_trials)}."
        )
        if (trials["reason"] == TOO_LARGE).any():
            person.problem += " Exclude noisy channels, or choose other limits with reject."
        person.epochs = None
    elif conditions is None:
        event_id = person.epochs.event_id
        person.epochs.event_id = {name: code for name, code in event_id.items() if counts[name]}
