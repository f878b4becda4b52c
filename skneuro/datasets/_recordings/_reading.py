"""Read the recordings that a command is given, and report what became of their trials."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import pandas as pd

from skneuro._types import BaseEpochs, Conditions, Info, PathLike
from skneuro._validation import data_channels
from skneuro.datasets._recordings._artefacts import MAX_REJECTED_SHARE
from skneuro.datasets._recordings._bids import bids_sources
from skneuro.datasets._recordings._channels import brain_channels
from skneuro.datasets._recordings._group import Source, group_files, read_people
from skneuro.datasets._recordings._person import Person, count_reasons, plural
from skneuro.datasets._recordings._settings import Settings
from skneuro.viz import display_unit

_BIDS_OPTIONS = ("task", "subjects", "sessions", "datatype", "event_column")
_TYPE_NAMES = {"mag": "magnetometer", "grad": "gradiometer"}


@dataclass
class StudyReader:
    """The people of a study, and how to read them.

    Attributes
    ----------
    sources : dict of str to Source
        Each person's recordings.
    settings : Settings
        How they are filtered, cut and cleaned.
    min_trials : int or None
        The fewest trials of a condition that keep a person in; see `load_bids`.
    fewest_trials : int
        What the analysis needs of each condition, whatever `min_trials` is.
    people : list of Person
        Those read so far, without their epochs, in the order of `sources`.
    """

    sources: dict[str, Source]
    settings: Settings
    min_trials: int | None
    fewest_trials: int = 1
    people: list[Person] = field(default_factory=list)

    @classmethod
    def of(cls, files: Sequence[PathLike], preprocessing: Mapping[str, Any] | None) -> Self:
        """Take one BIDS folder or any number of files, and the options of `datasets.load_bids`.

        Parameters
        ----------
        files : sequence of path-like
            One BIDS folder, or files.
        preprocessing : mapping or None
            Options of `load_bids`.
        """
        options = dict(preprocessing or {})
        bids = {name: options.pop(name, None) for name in _BIDS_OPTIONS}
        min_trials = options.pop("min_trials", None)
        paths = [Path(file).expanduser() for file in files]
        # Some formats are folders too, such as CTF's .ds.
        folders = [p for p in paths if p.is_dir() and p.suffix not in (".ds", ".mff", ".mefd")]
        given = [name for name, value in bids.items() if value is not None]
        if len(paths) == 1 and (folders or (given and not paths[0].exists())):
            sources = bids_sources(paths[0], **bids)
        elif folders:
            raise ValueError(f"{folders[0]} is a folder. Give one BIDS folder, or only files.")
        elif given:
            raise ValueError(f"{given[0]} chooses within a BIDS folder, but files were given.")
        else:
            sources = group_files(paths)
        return cls(sources, Settings(**options), min_trials)

    def read(self, conditions: Conditions) -> Iterator[tuple[str, Any]]:
        """Yield the name and epochs of each person who is kept, in no fixed order.

        Parameters
        ----------
        conditions : list, mapping or None
            The events to cut trials at, as in `load_epochs`.
        """
        order = list(self.sources)
        for person in read_people(
            self.sources, conditions, self.settings, self.min_trials, self.fewest_trials
        ):
            self.people.append(replace(person, epochs=None))
            self.people.sort(key=lambda one: order.index(one.name))
            if person.problem is None:
                yield person.name, person.epochs

    @property
    def kept(self) -> list[Person]:
        """The people who were not left out."""
        return [person for person in self.people if person.problem is None]

    def methods(self, epochs: BaseEpochs) -> list[str]:
        """Describe the preprocessing and the exclusions, in two paragraphs for a paper.

        Parameters
        ----------
        epochs : mne.Epochs
            Those of any one person, for the times and the baseline.
        """
        return [self._preprocessing(epochs), self._exclusions()]

    def _trials(self, people: Iterable[Person]) -> pd.DataFrame:
        tables = {person.name: person.trials for person in people}
        return pd.concat(tables, names=["subject"]).reset_index("subject").reset_index(drop=True)

    def summary(self) -> list[str]:
        """Say what was dropped or left out, a line each."""
        lines = []
        for name, trials in self._trials(self.kept).groupby("condition"):
            if dropped := count_reasons(trials):
                n_kept = (trials["reason"] == "").sum()
                lines.append(f"{name}: kept {n_kept} of {len(trials)} trials; dropped {dropped}")
        for person in self.people:
            if person.problem:
                lines.append(f"Left out {person.name}. {person.problem}")
            else:
                lines += [
                    f"Left out {person.files[index].name}: {why}"
                    for index, why in person.runs_left_out.items()
                ]
        return lines

    def tables(self) -> dict[str, pd.DataFrame]:
        """Tabulate what became of the trials, runs and channels."""
        trials = self._trials(self.people)
        files = {person.name: person.files for person in self.people}
        trials["file"] = [files[row.subject][row.file].name for row in trials.itertuples()]
        left_out = [
            (person.name, person.files[index].name, why)
            for person in self.people
            for index, why in person.runs_left_out.items()
        ]
        left_out += [(one.name, "all", one.problem) for one in self.people if one.problem]
        tables = {
            "trials": _count(trials, ["subject", "condition"]),
            "runs": _count(trials, ["subject", "file", "condition"]),
            "left_out": pd.DataFrame(left_out, columns=["subject", "file", "reason"]),
            "channels": pd.DataFrame(
                {
                    "subject": person.name,
                    "used": ", ".join(data_channels(person.info)),
                    "not used": ", ".join(
                        f"{name} ({why})" for name, why in person.unused_channels.items()
                    ),
                }
                for person in self.kept
            ),
            "warnings": pd.DataFrame(
                {"warning": [note for person in self.people for note in person.notes]}
            ),
        }
        return {name: table for name, table in tables.items() if len(table)}

    def _preprocessing(self, epochs: BaseEpochs) -> str:
        """Describe filtering, cutting and the channels, as for a paper."""
        kept, settings = self.kept, self.settings
        n_files = sum(len(person.files) for person in self.people)
        kind = "continuous recording" if kept[0].is_continuous else "file"
        sentences = [
            f"Data from {plural(len(self.people), 'participant')} ({plural(n_files, kind)}"
            f"{'' if kept[0].is_continuous else ' of epochs'}) were read with MNE-Python."
        ]
        bands = _and(dict.fromkeys(_band(person.info) for person in kept))
        edges = (settings.l_freq, settings.h_freq)
        if kept[0].is_continuous and edges != (0, 0):
            sentences.append(
                f"Each unbroken stretch was filtered to a pass band of {bands}, with a zero-phase "
                "FIR filter."
            )
        elif any(edges):
            sentences.append(
                f"The epochs were filtered to a pass band of {bands}, with a zero-phase FIR filter."
            )
        else:
            sentences.append(f"Their pass band was {bands}.")
        baseline = ""
        if epochs.baseline is not None:
            start, stop = (round(1000 * time) for time in epochs.baseline)
            baseline = f", and were corrected by their mean from {start} to {stop} ms"
        sentences.append(
            f"Epochs ran from {1000 * epochs.tmin:.0f} to {1000 * epochs.tmax:.0f} ms around each "
            f"event of the conditions {_and(epochs.event_id)}, at {epochs.info['sfreq']:g} Hz"
            f"{baseline}."
        )
        if settings.reference:
            channels = settings.reference_channels
            target = _and(channels) if channels else "the good channels"
            mean = "" if len(channels) == 1 else "the average of "
            sentences.append(f"The EEG was re-referenced to {mean}{target}.")
        counts = pd.DataFrame(
            {kind: len(picks) for kind, picks in brain_channels(person.info).items()}
            for person in kept
        ).fillna(0)
        used = [f"{_range(counts[kind])} {_type_name(kind)}" for kind in counts]
        noun = "channel" if counts.sum(axis=1).max() == 1 else "channels"
        sentences.append(f"The analysis used {_and(used)} {noun}.")
        return " ".join(sentences)

    def _exclusions(self) -> str:
        """Describe rejection and who was left out, as for a paper."""
        kept, sentences = self.kept, []
        limits = pd.DataFrame(person.limits for person in kept)
        if limits.empty:
            sentences.append("No trials were rejected by amplitude.")
        else:
            amounts = [
                f"{_range(display_unit(kind)[0] * limits[kind])} {display_unit(kind)[1]} on any "
                f"{_type_name(kind)} channel"
                for kind in limits
            ]
            sentences.append(
                "Trials were rejected, without regard to their condition, if their peak-to-peak "
                f"amplitude exceeded {' or '.join(amounts)}."
            )
            if self.settings.reject == "auto":
                sentences.append(
                    "A channel that exceeded the limit in most of a participant's trials was first "
                    "marked as bad, unless more than a third of the channels did, and a run was "
                    f"excluded if more than {MAX_REJECTED_SHARE:.0%} of its trials were rejected."
                )
        if n_runs := sum(len(person.runs_left_out) for person in kept):
            verb = "was" if n_runs == 1 else "were"
            sentences.append(f"For lack of usable trials, {plural(n_runs, 'run')} {verb} excluded.")
        if left_out := [person.name for person in self.people if person.problem]:
            verb = "was" if len(left_out) == 1 else "were"
            sentences.append(
                f"Because too few trials remained, {plural(len(left_out), 'participant')} "
                f"({_and(left_out)}) {verb} excluded."
            )
        counts = pd.DataFrame(person.counts() for person in kept)
        found = self._trials(kept)["condition"].value_counts()
        totals = [
            f"{counts[name].sum():.0f} of {found[name]} {name} trials"
            + (f" ({_range(counts[name])} per participant)" if len(kept) > 1 else "")
            for name in sorted(counts)
        ]
        sentences.append(
            f"The analysis included {_and(totals)} from {plural(len(kept), 'participant')}."
        )
        return " ".join(sentences)


def _count(trials: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Count the events that were found, kept, and dropped for each reason."""
    reasons = trials["reason"].replace("", "kept")
    outcomes = pd.get_dummies(reasons, dtype=int)
    outcomes = outcomes[sorted(outcomes, key=lambda reason: reason != "kept")]
    table = pd.concat([trials[keys].assign(found=1), outcomes], axis=1)
    return table.groupby(keys, sort=False).sum().reset_index()


def _band(info: Info) -> str:
    return f"{info['highpass']:.3g} to {info['lowpass']:g} Hz"


def _type_name(kind: str) -> str:
    return _TYPE_NAMES.get(kind, kind.upper())


def _range(values: pd.Series) -> str:
    low, high = f"{values.min():.5g}", f"{values.max():.5g}"
    return low if low == high else f"{low} to {high}"


def _and(words: Iterable[str]) -> str:
    *others, last = words
    return f"{', '.join(others)} and {last}" if others else last
