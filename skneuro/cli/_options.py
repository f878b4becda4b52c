"""The options that several subcommands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

Out = Annotated[Path, Option(help="Folder for the report, figures and tables.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace earlier results.")]
Seed = Annotated[int, Option(min=0, help="Random seed.")]
Recordings = Annotated[
    list[Path],
    Argument(help="A BIDS folder, or files. Files with one sub- label are one person's runs."),
]
Conditions = Annotated[
    list[str] | None,
    Option("--condition", "-c", help="An event name or code, or NAME=CODE,CODE to merge. Repeat."),
]
Ordered = Annotated[bool, Option(help="Whether the trials are in the order of the recording.")]
Task = Annotated[str | None, Option(help="The task in a BIDS folder that has several.")]
Datatype = Annotated[str | None, Option(help="eeg, meg or ieeg, if a BIDS task has several.")]
EventColumn = Annotated[
    str | None, Option(help="The column of events.tsv with the conditions. [default: trial_type]")
]
MinTrials = Annotated[
    int | None, Option(min=1, help="Leave out people with fewer trials in a condition.")
]
Reject = Annotated[
    str, Option(help="auto, off, or the largest peak-to-peak EEG amplitude of a trial in µV.")
]
Exclude = Annotated[
    list[str] | None, Option(help="Names or types of channels to drop, with commas between.")
]
Reference = Annotated[
    str | None, Option(help="Re-reference EEG to 'average', or to channels with commas between.")
]
Tmin = Annotated[float | None, Option(help="Epoch start in s. [recordings: -0.2]")]
Tmax = Annotated[float | None, Option(help="Epoch end in s. [recordings: 0.8]")]
HighPass = Annotated[
    float | None, Option(min=0, help="High-pass in Hz; 0 is off. [recordings: 0.1]")
]
LowPass = Annotated[float | None, Option(min=0, help="Low-pass in Hz; 0 is off. [recordings: 30]")]
EpochRate = Annotated[
    float | None, Option(max=100_000, help="Resample to this many Hz. [recordings: 128]")
]


def reading_options(
    *, reject: str, exclude: list[str] | None, reference: str | None, **others: Any
) -> dict[str, Any]:
    """Turn the options that read recordings into the arguments of `datasets.load_bids`."""
    return others | {
        "reject": _limits(reject),
        "exclude": _names(",".join(exclude or [])),
        "reference": _names(reference or ""),
    }


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def _limits(reject: str) -> str | dict[str, float] | None:
    if reject.lower() in ("auto", "off"):
        return "auto" if reject.lower() == "auto" else None
    try:
        microvolts = float(reject)
    except ValueError:
        microvolts = 0
    if not microvolts >= 1:  # less is a limit in volts
        raise BadParameter(f"--reject takes auto, off, or microvolts such as 100; got {reject!r}.")
    return {"eeg": microvolts / 1e6}
