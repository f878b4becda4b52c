"""The sounds that were played in an experiment, placed in its epochs."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from skneuro._types import PathLike
from skneuro.datasets._audio_files import read_sounds
from skneuro.stimuli import Stimulus


def load_stimuli(files: Mapping[str, PathLike], tmin: float, tmax: float) -> dict[str, Stimulus]:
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
