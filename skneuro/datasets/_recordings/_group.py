"""Sort files into people, read each, and leave out those with too few trials."""

import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from skneuro._types import Conditions
from skneuro._validation import check_count
from skneuro.datasets._recordings._files import Recording, open_file
from skneuro.datasets._recordings._person import Person
from skneuro.datasets._recordings._runs import read_person
from skneuro.datasets._recordings._settings import Settings

# Unless the user sets a minimum, a person is left out only if both of these are missed: a fixed
# number alone would empty a study that was designed with ten trials a condition.
_ENOUGH_TRIALS = 20
_ENOUGH_OF_MEDIAN = 0.25

_SUBJECT = re.compile(r"(?i)(?<![a-z0-9])sub-([a-z0-9]+)")
_PART_OF_A_PERSON = re.compile(
    r"(?i)(sub-.*|(ses|session|run|day|visit|block)([\W_\d].*)?|i?[em]eg)"
)


@dataclass(frozen=True)
class Source:
    """Where one person's data are.

    Attributes
    ----------
    runs : list of callable
        Each opens a run.
    labels : dict
        What is known about the person.
    """

    runs: Sequence[Callable[[], Recording]]
    labels: dict[str, Any] = field(default_factory=dict)


def file_source(paths: Sequence[Path]) -> Source:
    """Take `paths` as one person's runs, in that order."""
    _check_distinct(paths)
    return Source([partial(open_file, path) for path in paths])


def group_files(paths: Sequence[Path]) -> dict[str, Source]:
    """Sort files into people by the ``sub-`` label in their name or folder.

    A file without a label is a person of its own, named after the file.
    """
    _check_distinct(paths)
    names_differ = len({path.name for path in paths}) == len(paths)
    groups: dict[str, list[Path]] = {}
    for path in paths:
        labels = [match[1] for part in path.parts for match in _SUBJECT.finditer(part)]
        own_name = path.name if names_differ else str(path)
        groups.setdefault(f"sub-{labels[-1]}" if labels else own_name, []).append(path)
    for name, files in groups.items():
        # patients/sub-01 and controls/sub-01 are two people; ses-1/sub-01 and ses-2/sub-01 are one.
        by_study = {_study_folder(file): file for file in files}
        if len(by_study) > 1:
            first, second, *_ = by_study.values()
            raise ValueError(
                f"{first} and {second} are both {name}, but lie in unrelated folders. Give two "
                "people different labels, or put one person's runs in one folder or ses- folders."
            )
    return {
        name: file_source(sorted(files, key=lambda file: natural_order(str(file))))
        for name, files in groups.items()
    }


def natural_order(text: str) -> list[str | int]:
    """Make a key that sorts run-2 before run-10."""
    return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", text)]


def read_people(
    sources: Mapping[str, Source],
    conditions: Conditions,
    settings: Settings,
    min_trials: int | None = None,
    fewest_trials: int = 1,
) -> Iterator[Person]:
    """Read one person at a time, and warn of what was left out.

    Those who are left out have a ``problem`` and no epochs. People with few trials come last, since
    they are judged against the others. It is an error if nobody is left. `min_trials` is the user's
    minimum for a condition, and `fewest_trials` that of the analysis.
    """
    if min_trials is not None:
        check_count("min_trials", min_trials)
    enough = max(min_trials or _ENOUGH_TRIALS, fewest_trials)
    waiting, smallest_counts, channels_seen = [], [], set()
    for name, source in sources.items():
        person = read_person(name, [open_run() for open_run in source.runs], conditions, settings)
        person.labels = source.labels
        channels_seen |= {channel.casefold() for channel in person.channels_seen}
        if len(sources) == 1:
            _check_excluded(settings, channels_seen)
        person.warn()
        if person.problem is None:
            smallest_counts.append(_trials_to_judge(person, conditions))
        if person.problem is None and smallest_counts[-1] >= enough:
            yield person
        else:
            waiting.append(person)
    _check_excluded(settings, channels_seen)

    median = float(np.median(smallest_counts or [0]))
    for person in waiting:
        if person.problem is not None:
            continue
        n_trials = _trials_to_judge(person, conditions)
        if min_trials is not None or n_trials < fewest_trials:
            _leave_out(person, f"the minimum is {max(min_trials or 1, fewest_trials)}")
        elif n_trials < _ENOUGH_OF_MEDIAN * median:
            _leave_out(person, f"the group's median is {median:g}")
    left_out = [person for person in waiting if person.problem]
    if len(left_out) == len(sources):
        others = " Nobody else has enough trials either." if len(sources) > 1 else ""
        raise ValueError(f"{left_out[0].name}: {left_out[0].problem}{others}")
    for person in left_out:
        warnings.warn(f"{person.name} was left out. {person.problem}", stacklevel=3)
    yield from waiting


def _trials_to_judge(person: Person, conditions: Conditions) -> int:
    """Count the trials of the rarest condition; of the commonest, if stray events were kept too."""
    counts = person.counts()
    return int(counts.max() if conditions is None and len(counts) > 2 else counts.min())


def _leave_out(person: Person, standard: str) -> None:
    counts = " and ".join(f"{count} of {name!r}" for name, count in person.counts().items())
    person.problem = f"Too few trials are left: {counts}, where {standard}."
    person.epochs = None


def _check_excluded(settings: Settings, channels_seen: Iterable[str]) -> None:
    """Refuse a misspelt channel, which would otherwise stay in the data."""
    if unknown := [name for name in settings.excluded if name.casefold() not in channels_seen]:
        raise ValueError(f"exclude has {unknown}, but no channel has such a name or type.")


def _check_distinct(paths: Sequence[Path]) -> None:
    seen = set()
    for path in paths:
        if path.resolve() in seen:
            raise ValueError(f"{path} is given twice, so its trials would count twice.")
        seen.add(path.resolve())


def _study_folder(file: Path) -> tuple[str, ...]:
    folders = file.absolute().parent.parts
    return tuple(folder for folder in folders if not _PART_OF_A_PERSON.fullmatch(folder))
