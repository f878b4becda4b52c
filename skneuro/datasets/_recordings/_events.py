"""A recording's events and gaps, and the conditions that users choose among them."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from skneuro._types import Conditions, EventName, Floats, Mask
from skneuro.datasets._recordings._files import Recording, eeglab_names
from skneuro.datasets._recordings._triggers import read_triggers

# EEGLAB writes "boundary" or -99, BrainVision "New Segment", and MNE the rest.
GAP = re.compile(
    r"(?i)(comment/)?(boundary|-99(\.0)?|new segment|dc correction|edge([ _].*)?|bad[ _]boundary"
    r"|bad_acq_skip)\s*(/|$)"
)
BAD = re.compile("(?i)(comment/)?bad")
_NUMBERED = re.compile(r"(?i)(?:stimulus/)?s?\s*(\d{1,15})(?:\.0+)?")  # "Stimulus/S  2", "S2", "2"
_NOTES_PER_TRIGGER = 0.25  # annotations rarer than this are remarks, and not the experiment


@dataclass(frozen=True)
class Condition:
    """A name, and the events that it stands for."""

    name: str
    selectors: tuple[EventName, ...]


@dataclass(frozen=True)
class Timeline:
    """What happened during one run. Samples count from its start.

    Attributes
    ----------
    sources : list of DataFrame
        Annotations and trigger codes, as far as it has them; see `event_table`.
    gaps : array of shape (n_gaps, 2)
        The start and end of each break in the signal. They are equal at a join.
    bad_spans : array of shape (n_spans, 2)
        The same for stretches that are annotated as bad.
    """

    sources: list[pd.DataFrame]
    gaps: NDArray[np.int64]
    bad_spans: NDArray[np.int64]


def event_table(samples: ArrayLike, names: Iterable[Any], values: Any = None) -> pd.DataFrame:
    """Tabulate events.

    The columns are ``sample``, ``name``, ``number`` (the code that the name spells, or NaN) and
    ``value`` (a code or label that the file stores beside the name, as text). The index is the
    event's row in the recording's metadata.
    """
    names = [str(name) for name in names]
    return pd.DataFrame(
        {
            "sample": np.asarray(samples, dtype=np.int64),
            "name": np.array(names, dtype=object),
            "number": parse_codes(names),
            "value": "" if values is None else np.array([str(v) for v in values], dtype=object),
        }
    )


def read_timeline(recording: Recording) -> Timeline:
    """Gather a run's events, gaps and bad stretches."""
    data, no_spans = recording.data, np.empty((0, 2), dtype=np.int64)
    if not recording.is_continuous:
        samples, codes = data.events[:, 0], data.events[:, 2]
        if recording.file.suffix.lower() == ".set":  # its codes are MNE's own invention
            table = event_table(samples, eeglab_names(data, recording.file))
        else:
            by_code = {code: name for name, code in data.event_id.items()}
            table = event_table(samples, [by_code.get(code, code) for code in codes], codes)
        return Timeline([table], no_spans, no_spans)

    marks = data.annotations
    names = np.array(marks.description.tolist(), dtype=object)
    onsets = marks.onset - data.first_time
    # EEGLAB puts a boundary between two samples, so a half must go up to the later one.
    edges = np.c_[onsets, onsets + np.nan_to_num(marks.duration)] * data.info["sfreq"]
    spans = np.floor(edges + 0.501).astype(np.int64)
    is_gap, is_bad = matches(GAP, names), matches(BAD, names)
    # The duration of a join is that of the data that were removed, which are not in the file.
    is_join = is_gap & ~matches(re.compile("(?i).*bad_acq_skip"), names)
    spans[is_join, 1] = spans[is_join, 0]
    gaps, is_event = spans[is_gap], ~is_gap & ~is_bad

    sources = [event_table(np.round(edges[is_event, 0]), names[is_event])]
    # Reading a trigger channel means reading the whole file, so it is done only if it can matter.
    needs_triggers = recording.events is None or recording.file.suffix.lower() == ".bdf"
    if needs_triggers and (triggers := read_triggers(data)) is not None:
        sources.append(event_table(triggers.samples, triggers.codes, triggers.levels))
        gaps = np.r_[gaps, np.c_[triggers.pauses, triggers.pauses]]
    if recording.events is not None:
        sources = [recording.events]
    return Timeline(sources, gaps, spans[is_bad & ~is_gap])


def matches(pattern: re.Pattern[str], names: Iterable[str]) -> Mask:
    """Mark the names that start with `pattern`."""
    return np.array([pattern.match(name) is not None for name in names], dtype=bool)


def parse_conditions(conditions: Conditions, known: Iterable[str] = ()) -> list[Condition] | None:
    """Bring the forms that `load_epochs` accepts into one.

    A text such as "standard=11,12" defines a condition, unless it is among the `known` event names.
    """
    if conditions is None:
        return None
    if isinstance(conditions, Mapping):
        parsed = [Condition(str(name), _selectors(given)) for name, given in conditions.items()]
    else:
        events = event_table(np.zeros(len(names := set(known))), names)
        parsed = [_from_text(given, events) for given in _selectors(conditions)]
    all_names = [condition.name for condition in parsed]
    if not parsed or len(set(all_names)) < len(all_names):
        raise ValueError(f"conditions must name each condition once; got {conditions!r}.")
    return parsed


def choose_events(
    timeline: Timeline, conditions: list[Condition] | None
) -> tuple[pd.DataFrame, set[EventName]]:
    """Take the events of the `conditions`, from whichever source has most of them.

    Returns
    -------
    events : DataFrame
        Rows of an `event_table`, with the column ``condition``.
    found : set
        The selectors that matched an event.
    """
    if conditions is None:
        events, triggers = timeline.sources[0], timeline.sources[-1]
        are_notes = events["name"].nunique() < 2 or len(events) < _NOTES_PER_TRIGGER * len(triggers)
        if are_notes and len(triggers):
            events = triggers
        return events.assign(condition=events["name"]).drop_duplicates("sample"), set()
    candidates = [_label(table, conditions) for table in timeline.sources]
    events, found = max(candidates, key=lambda pair: (len(pair[1]), len(pair[0])))
    events = events.drop_duplicates(["sample", "condition"])
    if (clash := events[events.duplicated("sample", keep=False)]).size:
        first, second = clash.sort_values("sample")["condition"][:2]
        raise ValueError(f"The conditions {first!r} and {second!r} have events at the same time.")
    return events, found


def event_codes(
    events: pd.DataFrame, conditions: list[Condition] | None, *, is_stored: bool
) -> dict[str, int]:
    """Code the conditions from 1. Without any, events keep their own codes if they have some."""
    if conditions is not None:
        return {condition.name: code for code, condition in enumerate(conditions, start=1)}
    spelt, stored = events["number"].to_numpy(), parse_codes(events["value"])
    for codes in (stored, spelt) if is_stored else (spelt, stored):
        pairs = pd.DataFrame({"name": events["name"].to_numpy(), "code": codes}).drop_duplicates()
        if pairs["code"].max() < 2**31 and pairs.nunique().eq(len(pairs)).all():
            return {name: int(code) for name, code in pairs.sort_values("code").to_numpy()}
    return {name: code for code, name in enumerate(sorted(set(events["name"])), start=1)}


def look_alikes(chosen: set[str], known: set[str]) -> list[str]:
    """Find the other events whose names differ from a chosen one only as a typing slip would."""

    def plain(name: str) -> str:
        return "".join(unicodedata.normalize("NFKC", name).casefold().split()).rstrip(".,;")

    wanted = set(map(plain, chosen))
    return sorted(name for name in known - chosen if plain(name) in wanted)


def _selectors(given: Any) -> tuple[EventName, ...]:
    several = isinstance(given, Iterable) and not isinstance(given, str)
    selectors = list(given) if several else [given]
    if not selectors or not all(isinstance(one, str | Integral) for one in selectors):
        raise ValueError(f"A condition is made of event names or whole numbers; got {given!r}.")
    return tuple(str(one) if isinstance(one, str) else int(one) for one in selectors)


def _from_text(given: EventName, events: pd.DataFrame) -> Condition:
    if isinstance(given, int) or _by_name(events["name"], given).any():
        return Condition(str(given), (given,))
    name, _, members = given.partition("=")
    if not (name and members):
        name, members = given, given
    selectors = tuple(part.strip() for part in members.split(",") if part.strip())
    return Condition(name.strip(), selectors or (given,))


def _label(
    events: pd.DataFrame, conditions: list[Condition]
) -> tuple[pd.DataFrame, set[EventName]]:
    """Label the events of one source with their conditions."""
    numbers = parse_codes([str(one) for condition in conditions for one in condition.selectors])
    # Codes come from the names or from the stored values, never from a mix: in a file whose "S  2"
    # is stored as 1 and "S  3" as 2, asking for 1 and 2 must not return the same events twice.
    codes = events["number"].to_numpy()
    if not np.isin(numbers, codes).any():
        codes = parse_codes(events["value"])
    labels, found = np.full(len(events), None, dtype=object), set()
    for condition in conditions:
        members = np.zeros(len(events), dtype=bool)
        for selector in condition.selectors:
            if (chosen := _select(events, codes, selector)).any():
                members |= chosen
                found.add(selector)
        if pd.notna(labels[members]).any():
            raise ValueError(f"The condition {condition.name!r} shares events with an earlier one.")
        labels[members] = condition.name
    return events.assign(condition=labels)[pd.notna(labels)], found


def _select(events: pd.DataFrame, codes: NDArray[Any], selector: EventName) -> Mask:
    text = str(selector).strip()
    by_code = codes == (int(text) if text.isdecimal() else np.nan)
    if isinstance(selector, int) and by_code.any():
        return by_code
    if (by_name := _by_name(events["name"], str(selector))).any():
        return by_name
    return by_code if text.isdecimal() else _by_name(events["value"], text)


def _by_name(names: pd.Series, wanted: str) -> Mask:
    """Match whole names, or else tags between slashes, or else tags in any case and spacing."""

    def loose_tags(name: str) -> set[str]:
        return set("".join(name.casefold().split()).split("/"))

    distinct, tags = names.unique(), set(wanted.split("/"))
    found = (
        [name for name in distinct if name == wanted]
        or [name for name in distinct if tags <= set(name.split("/"))]
        or [name for name in distinct if loose_tags(wanted) <= loose_tags(name)]
    )
    return names.isin(found).to_numpy()


def parse_codes(names: Iterable[str]) -> Floats:
    """Read the code that each name spells, such as 2 for "S  2", or else NaN."""
    found = (_NUMBERED.fullmatch(name.strip()) for name in names)
    return np.array([float(match[1]) if match else np.nan for match in found], dtype=float)
