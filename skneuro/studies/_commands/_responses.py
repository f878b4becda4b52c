"""From recordings and sounds to reports: the `fit-erp` and `study oddball` commands."""

from collections.abc import Mapping, Sequence
from typing import Any

from skneuro import datasets, studies
from skneuro._types import PathLike
from skneuro._validation import data_channels
from skneuro.datasets import StudyReader
from skneuro.stimuli import Stimulus
from skneuro.studies._report._folders import check_folder


def fit_erp_from_files(
    files: Sequence[PathLike],
    sounds: Mapping[str, PathLike],
    out: PathLike,
    *,
    conditions: Sequence[str] | None = None,
    preprocessing: Mapping[str, Any] | None = None,
    overwrite: bool = False,
    **options: Any,
) -> str:
    """Run ``skneuro fit-erp``, and return the summary.

    Parameters
    ----------
    files : list of path-like
        One BIDS folder, or files. Those that share a ``sub-`` label are one person's runs.
    sounds : mapping of condition to path-like
        Each condition's sound file, with the standard first.
    out : path-like
        The folder for the report.
    conditions : list of str or None, default=None
        Definitions such as "standard=11,12", for the conditions that are not events' own names.
    preprocessing : mapping or None, default=None
        Options of `datasets.load_bids`.
    overwrite : bool, default=False
        Replace earlier results.
    **options
        Passed to `studies.fit_responses`.
    """
    check_folder(out, overwrite)
    reading, subjects, stimuli = _load(files, sounds, conditions, preprocessing)
    results = studies.fit_responses(subjects, stimuli, **options).results()
    return results.with_preprocessing(reading, subjects[0]).save(out, overwrite=overwrite)


def oddball_from_files(
    files: Sequence[PathLike],
    sounds: Mapping[str, PathLike],
    out: PathLike,
    *,
    conditions: Sequence[str] | None = None,
    preprocessing: Mapping[str, Any] | None = None,
    overwrite: bool = False,
    **options: Any,
) -> str:
    """Run ``skneuro study oddball``, on simulated data if there are no files; return the summary.

    The parameters are those of `fit_erp_from_files`, and `options` go to `studies.oddball`.

    Parameters
    ----------
    files : list of path-like
        One BIDS folder, or files. With none, the experiment is simulated.
    sounds : mapping of condition to path-like
        Each condition's sound file, with the standard first.
    out : path-like
        The folder for the report.
    conditions : list of str or None, default=None
        Definitions such as "standard=11,12".
    preprocessing : mapping or None, default=None
        Options of `datasets.load_bids`.
    overwrite : bool, default=False
        Replace the results that skneuro wrote there before.
    **options
        Passed to `oddball`.
    """
    check_folder(out, overwrite)
    if not files and not sounds:
        return studies.oddball(**options).results().save(out, overwrite=overwrite)
    reading, subjects, stimuli = _load(files, sounds, conditions, preprocessing)
    results = studies.oddball(subjects, stimuli, **options).results()
    return results.with_preprocessing(reading, subjects[0]).save(out, overwrite=overwrite)


def _load(
    files: Sequence[PathLike],
    sounds: Mapping[str, PathLike],
    conditions: Sequence[str] | None,
    preprocessing: Mapping[str, Any] | None,
) -> tuple[StudyReader, list[Any], dict[str, Stimulus]]:
    if not files or not sounds:
        raise ValueError("Give recordings, and --sound CONDITION=FILE for each condition.")
    definitions = {name: name for name in sounds}
    for text in conditions or []:
        name = text if text in sounds else text.partition("=")[0].strip()
        if name not in sounds:
            raise ValueError(f"The condition {name!r} has no sound. Add --sound {name}=FILE.")
        definitions[name] = text
    reading = StudyReader.of(files, preprocessing)
    epochs = dict(reading.read(list(definitions.values())))
    _keep_shared_channels(reading, epochs)
    subjects = [epochs[person.name] for person in reading.kept]
    return reading, subjects, datasets.load_stimuli(sounds, subjects[0].tmin, subjects[0].tmax)


def _keep_shared_channels(reading: StudyReader, epochs: Mapping[str, Any]) -> None:
    """Mark as bad the channels that are not good in everyone, since people are averaged."""
    good = {name: set(data_channels(one.info)) for name, one in epochs.items()}
    shared = set.intersection(*good.values())
    if not shared:
        raise ValueError("No data channel is good in every subject, so they cannot be averaged.")
    for person in reading.kept:
        others = sorted(good[person.name] - shared)
        epochs[person.name].info["bads"] += others
        person.info = epochs[person.name].info
        person.unused_channels |= dict.fromkeys(others, "not good in every subject")
