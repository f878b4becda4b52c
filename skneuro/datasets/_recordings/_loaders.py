"""`load_epochs` and `load_bids`."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from skneuro._types import Conditions, PathLike
from skneuro.datasets._recordings._bids import bids_sources
from skneuro.datasets._recordings._group import file_source, read_people
from skneuro.datasets._recordings._settings import Names, Reject, Settings


def load_epochs(
    paths: PathLike | Sequence[PathLike],
    conditions: Conditions = None,
    *,
    tmin: float | None = None,
    tmax: float | None = None,
    l_freq: float | None = None,
    h_freq: float | None = None,
    sfreq: float | None = None,
    reject: Reject = "auto",
    exclude: Names = None,
    reference: Names = None,
) -> Any:
    """Read one person's epochs, or cut them from continuous recordings, through MNE.

    Stored epochs change only as asked. A continuous recording is by default filtered from 0.1 to
    30 Hz, cut from -0.2 to 0.8 s around its events, resampled to at most 128 Hz, corrected to its
    baseline, and cleared of trials with artefacts. A warning names each run that is left out.

    Parameters
    ----------
    paths : path-like or list of path-like
        One file, or one person's runs in the order of recording: FIF, EEGLAB, BrainVision, EDF,
        BDF, or anything else that `mne.io.read_raw` reads.
    conditions : list, mapping or None, default=None
        Event names, parts of them between slashes, or codes. A mapping such as
        ``{"standard": [11, 12], "deviant": 21}`` names them and merges several. The conditions are
        numbered from 1, in this order. None keeps all events.
    tmin, tmax : float or None, default=None
        The start and end of each trial, in seconds from its event.
    l_freq, h_freq : float or None, default=None
        The pass band in Hz. 0 turns either edge off. If the rate is lowered, the band ends at 0.4
        times the new rate at most, so that nothing aliases.
    sfreq : float or None, default=None
        The rate of the epochs in Hz; at most 10 times that of the files. Their times are whole
        multiples of ``1 / sfreq``, whatever the rate of the files.
    reject : "auto", mapping of str to float, or None, default="auto"
        The largest peak-to-peak amplitude of a trial for each channel type, in SI units, such as
        ``{"eeg": 100e-6}``. None keeps every trial. "auto" keeps all stored epochs. For continuous
        recordings it means 150 µV for EEG, 4 pT for magnetometers and 400 pT/m for gradiometers;
        it also marks a channel as bad if that alone is over the limit in most trials, and leaves
        out a run that loses more than three quarters of its trials.
    exclude : str, list of str or None, default=None
        The names or types of channels to drop.
    reference : "average", str, list of str or None, default=None
        Re-reference the EEG to the average of the good channels, or of the named ones. None keeps
        the reference of the recording.

    Returns
    -------
    epochs : mne.Epochs
        Their metadata have ``run``, which numbers the files from 1 unless stored epochs have their
        own; ``file``; and ``event``, the name in the file. ``epochs.drop_log`` says why each of the
        conditions' other events has no trial.

    See Also
    --------
    load_bids : The same for every person in a BIDS folder.

    Examples
    --------
    >>> runs = ["sub-01_run-1.bdf", "sub-01_run-2.bdf"]
    >>> epochs = load_epochs(runs, {"standard": [11, 12], "deviant": [21, 22]})  # doctest: +SKIP
    """
    settings = Settings(
        tmin=tmin,
        tmax=tmax,
        l_freq=l_freq,
        h_freq=h_freq,
        sfreq=sfreq,
        reject=reject,
        exclude=exclude,
        reference=reference,
    )
    given = [paths] if isinstance(paths, str | os.PathLike) else paths
    files = [Path(path).expanduser() for path in given]
    if not files:
        raise ValueError("paths is empty. Give a file, or a list of one person's runs.")
    name = str(files[0]) if len(files) == 1 else f"{files[0]} and the other runs"
    (person,) = read_people({name: file_source(files)}, conditions, settings)
    return person.epochs


def load_bids(
    root: PathLike,
    task: str | None = None,
    conditions: Conditions = None,
    *,
    subjects: Names = None,
    sessions: Names = None,
    datatype: str | None = None,
    event_column: str | None = None,
    min_trials: int | None = None,
    tmin: float | None = None,
    tmax: float | None = None,
    l_freq: float | None = None,
    h_freq: float | None = None,
    sfreq: float | None = None,
    reject: Reject = "auto",
    exclude: Names = None,
    reference: Names = None,
) -> dict[str, Any]:
    """Read every person's epochs from a BIDS folder of EEG or MEG, through mne-bids.

    A person's sessions and runs are joined, and treated as in `load_epochs`. Channel types and bad
    channels come from ``channels.tsv``; a channel that is bad in one run is bad in all. A warning
    names each run and each person that is left out.

    Parameters
    ----------
    root : path-like
        The folder that holds ``sub-01`` and the others.
    task : str or None, default=None
        None is enough if the folder has only one.
    conditions : list, mapping or None, default=None
        As in `load_epochs`. Names are looked up in the ``trial_type`` column of ``events.tsv``, and
        codes in ``value``.
    subjects, sessions : str, list of str or None, default=None
        The labels to read, such as "01" or "sub-01". None means all.
    datatype : {"eeg", "meg", "ieeg"} or None, default=None
        Needed only if the task was recorded in more than one.
    event_column : str or None, default=None
        Another column of ``events.tsv`` in which to look for the conditions.
    min_trials : int or None, default=None
        Leave out people with fewer trials than this in any condition. None leaves out those with
        fewer than 20 who also have less than a quarter of the group's median.
    tmin, tmax : float or None, default=None
        The start and end of each trial, in seconds. None means -0.2 and 0.8.
    l_freq, h_freq : float or None, default=None
        The pass band in Hz. None means 0.1 and 30, and 0 turns either edge off.
    sfreq : float or None, default=None
        The rate of the epochs in Hz. None means 128, or the recording's own if that is lower.
    reject : "auto", mapping of str to float, or None, default="auto"
        Peak-to-peak limits by channel type, in SI units; see `load_epochs`.
    exclude : str, list of str or None, default=None
        The names or types of channels to drop.
    reference : "average", str, list of str or None, default=None
        The new reference of the EEG. None keeps that of the recording.

    Returns
    -------
    subjects : dict of str to mne.Epochs
        By label, such as "sub-01". The metadata have the columns of ``events.tsv`` and
        ``participants.tsv``, and ``subject``, ``session``, ``file`` and ``run``. Runs are numbered
        from 1 through all of a person's sessions.

    See Also
    --------
    load_epochs : The same for one person's files.

    Examples
    --------
    >>> subjects = load_bids("study", "faces", ["house", "face"])  # doctest: +SKIP
    >>> results = skneuro.decoding.decode_subjects(subjects.values())  # doctest: +SKIP
    """
    settings = Settings(
        tmin=tmin,
        tmax=tmax,
        l_freq=l_freq,
        h_freq=h_freq,
        sfreq=sfreq,
        reject=reject,
        exclude=exclude,
        reference=reference,
    )
    sources = bids_sources(
        Path(root).expanduser(),
        task,
        subjects=subjects,
        sessions=sessions,
        datatype=datatype,
        event_column=event_column,
    )
    people = {
        person.name: person for person in read_people(sources, conditions, settings, min_trials)
    }
    return {name: people[name].epochs for name in sources if people[name].problem is None}
