"""Find trials and channels with artefacts, from their amplitude alone and never from labels."""

from collections.abc import Mapping

import numpy as np

from skneuro._types import BaseEpochs, Floats, Info, Mask
from skneuro.datasets._recordings._channels import brain_channels, find_channels
from skneuro.datasets._recordings._person import RUN_LEFT_OUT, TOO_LARGE, Person
from skneuro.datasets._recordings._settings import Settings

# Peak to peak, in V, T and T/m. They are fixed, since a limit that followed the noise would reject
# a large response in a clean recording, and would pass a recording that is all artefact.
_USUAL_LIMITS = {"eeg": 150e-6, "mag": 4e-12, "grad": 400e-12}
_RELATIVE_LIMIT = 5  # times the median, for signals that have no usual size
_WRONG_UNIT = 1000  # times the usual limit, which is beyond any amplifier's range
_NOISY_TRIAL_SHARE = 0.5  # of a channel's trials, above which the channel is at fault
_MAX_NOISY_CHANNEL_SHARE = 1 / 3  # of the channels, above which the whole recording is
MAX_REJECTED_SHARE = 0.75  # of a run's trials; what remains of such a run is seldom clean


def clean(person: Person, settings: Settings) -> None:
    """Mark noisy channels, re-reference, and drop trials with artefacts, all in place.

    The order matters: a noisy channel must not enter an average reference, and the limits must hold
    for the data as they are analysed.
    """
    epochs = person.epochs
    is_automatic = settings.reject == "auto" and person.is_continuous
    amplitudes = _amplitudes(epochs)
    if is_automatic:
        noisy = _noisy_channels(amplitudes, epochs.info)
        epochs.info["bads"] += noisy
        person.unused_channels |= dict.fromkeys(noisy, f"{TOO_LARGE} in most trials")
        if noisy:
            person.notes.append(
                f"Marked as bad, being {TOO_LARGE} in most trials: {', '.join(noisy)}."
            )
    if settings.reference:
        _set_reference(epochs, settings)
        amplitudes = _amplitudes(epochs)
    if is_automatic:
        person.limits = _automatic_limits(amplitudes, epochs.info)
    elif isinstance(settings.reject, Mapping):
        kinds = set(epochs.get_channel_types())
        if unknown := set(settings.reject) - kinds:
            raise ValueError(f"reject has {sorted(unknown)}, but the types are {sorted(kinds)}.")
        person.limits = dict(settings.reject)

    rows = epochs.selection
    is_large = np.asarray(_exceeds(amplitudes, epochs.info, person.limits).any(axis=1))
    reasons = np.where(is_large, TOO_LARGE, "").astype(object)
    files = person.trials["file"].to_numpy()[rows]
    for file in np.unique(files) if is_automatic else []:
        in_run = files == file
        if is_large[in_run].mean() > MAX_REJECTED_SHARE:
            reasons[in_run & ~is_large] = RUN_LEFT_OUT
    person.trials.loc[rows, "reason"] = reasons
    for reason in (TOO_LARGE, RUN_LEFT_OUT):
        dropped = np.isin(epochs.selection, rows[reasons == reason])
        if dropped.any():
            epochs.drop(dropped, reason, verbose="error")


def _set_reference(epochs: BaseEpochs, settings: Settings) -> None:
    for name in settings.reference_channels:
        if not find_channels(epochs.info, [name]):
            raise ValueError(f"reference has {name!r}, but the channels are {epochs.ch_names}.")
    channels = find_channels(epochs.info, settings.reference_channels)
    epochs.set_eeg_reference(channels or "average")
    epochs.drop_channels(find_channels(epochs.info, settings.excluded))  # kept for this until now


def _amplitudes(epochs: BaseEpochs) -> Floats:
    return np.ptp(epochs.get_data(copy=False), axis=2)


def _automatic_limits(amplitudes: Floats, info: Info) -> dict[str, float]:
    """Choose a peak-to-peak limit for each type of data channel.

    Parameters
    ----------
    amplitudes : array of shape (n_trials, n_channels)
        Peak to peak, in SI units.
    info : mne.Info
    """
    limits = {}
    for kind, picks in brain_channels(info).items():
        usual = _USUAL_LIMITS.get(kind)
        if usual is not None and np.median(amplitudes[:, picks]) < _WRONG_UNIT * usual:
            limits[kind] = usual
        else:
            limits[kind] = _RELATIVE_LIMIT * float(np.median(amplitudes[:, picks].max(axis=1)))
    return limits


def _exceeds(amplitudes: Floats, info: Info, limits: Mapping[str, float]) -> Mask:
    """Mark where a good channel is over its type's limit, in shape (n_trials, n_channels)."""
    channel_limits = [
        np.inf if name in info["bads"] else limits.get(kind, np.inf)
        for name, kind in zip(info.ch_names, info.get_channel_types(), strict=True)
    ]
    return amplitudes > np.array(channel_limits)


def _noisy_channels(amplitudes: Floats, info: Info) -> list[str]:
    """Name the few channels that would each cost most of the trials."""
    is_over = _exceeds(amplitudes, info, _automatic_limits(amplitudes, info))
    noisy = []
    for picks in brain_channels(info).values():
        found = [index for index in picks if is_over[:, index].mean() > _NOISY_TRIAL_SHARE]
        if len(found) <= _MAX_NOISY_CHANNEL_SHARE * len(picks):
            noisy += [info.ch_names[index] for index in found]
    return noisy
