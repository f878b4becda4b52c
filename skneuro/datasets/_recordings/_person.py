"""One person's trials, with an account of every trial that is not among them."""

import warnings
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

# Why a trial was dropped.
OUTSIDE = "outside the recording"
ACROSS_GAP = "across a gap"
ANNOTATED = "annotated as bad"
TOO_LARGE = "over the amplitude limit"
RUN_LEFT_OUT = "in a run that was left out"


@dataclass
class Person:
    """One person's trials, and how they were arrived at.

    Attributes
    ----------
    name : str
    files : list of Path
        One per run.
    is_continuous : bool
        Whether the trials were cut here, and not stored.
    labels : dict
        What a BIDS folder says about the person.
    epochs : mne.Epochs or None
        None if there is a `problem`.
    problem : str or None
        Why the person cannot be analysed.
    trials : DataFrame
        A row for each event of the conditions, with its ``file`` (an index into `files`),
        ``condition``, and the ``reason`` why it was dropped, or "".
    info : mne.Info or None
    limits : dict of str to float
        The peak-to-peak limit of each channel type, in SI units.
    unused_channels : dict of str to str
        Why each is not among the good data channels.
    channels_seen : set of str
        The name and type of every channel in the files.
    runs_left_out : dict of int to str
        Why each was left out, by its index into `files`.
    notes : list of str
        Everything else that the user should know.
    """

    name: str
    files: list[Path]
    is_continuous: bool
    labels: dict[str, Any] = field(default_factory=dict)
    epochs: Any = None
    problem: str | None = None
    trials: pd.DataFrame = field(
        default_factory=lambda: pd.DataFrame(columns=["file", "condition", "reason"])
    )
    info: Any = None
    limits: dict[str, float] = field(default_factory=dict)
    unused_channels: dict[str, str] = field(default_factory=dict)
    channels_seen: set[str] = field(default_factory=set)
    runs_left_out: dict[int, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def counts(self) -> pd.Series:
        """Count the trials that were kept, by condition."""
        return (self.trials["reason"] == "").groupby(self.trials["condition"], sort=False).sum()

    def warn(self) -> None:
        """Issue the notes, and name the runs that were left out."""
        left_out = [
            f"{self.files[index]} was left out: {why}." for index, why in self.runs_left_out.items()
        ]
        for message in self.notes + ([] if self.problem else left_out):
            warnings.warn(message, stacklevel=4)


def count_reasons(trials: pd.DataFrame) -> str:
    """Say why `trials` were dropped, as in "3 trials across a gap, 1 trial annotated as bad"."""
    counts = trials["reason"].value_counts().drop("", errors="ignore")
    return ", ".join(f"{plural(count, 'trial')} {reason}" for reason, count in counts.items())


def plural(count: int, noun: str) -> str:
    """Put a count before a noun, as in "1 run" and "2 runs"."""
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"
