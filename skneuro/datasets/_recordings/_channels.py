"""Tell the channels that record the brain from those that do not."""

import re
from collections.abc import Sequence

from skneuro._types import Info
from skneuro._validation import data_channels
from skneuro.datasets._recordings._files import Recording
from skneuro.datasets._recordings._settings import Settings

# A name is split into words at anything but a letter: "EOG left", "hEOG" and "EOG1" are all EOG.
_TYPE_OF_WORD = {
    "eog": r".*eog.*|eyes?|io|lo|so|loc|roc",
    "ecg": r".*(ecg|ekg).*|heart",
    "emg": r".*emg.*|chin",
    "stim": r"trig.*|status|sti|stim|markers?|events?|ttl",
    "misc": (
        r".*(photo|diode).*|optic.*|light|lux|audio.*|sound|mic|microphone|stimtra[ck]+"
        r"|resp.*|breath.*|airflow|thor.*|abd.*|gsr|eda|temp|temperature|plet.*|pulse|ppg|spo|sao"
        r"|acc[xyz]?|accel.*|gyro.*|pupil.*|gaze.*|button.*|force"
    ),
}
# General-purpose inputs. They mostly carry eye or muscle signals, but some labs record EEG on them.
_SPARE_INPUT = r"exg|aux.*|ergo?|bip|misc"

NOT_IN_EVERY_RUN = "not in every run"


def set_channel_types(recording: Recording, reference: Sequence[str]) -> None:
    """Retype the channels that pass for EEG, but whose name or unit says otherwise.

    Parameters
    ----------
    recording : Recording
        Changed in place.
    reference : sequence of str
        Channels that the user calls a reference, which are therefore EEG.
    """
    data = recording.data
    stays = find_channels(data.info, reference)
    eeg = [
        name
        for name, kind in zip(data.ch_names, data.get_channel_types(), strict=True)
        if kind == "eeg" and name not in stays
    ]
    types = {
        name: kind for kind, words in _TYPE_OF_WORD.items() for name in eeg if _has(name, words)
    }
    if not recording.declares_types:
        units = getattr(data, "_orig_units", None) or {}  # MNE has no public name for these
        rest = [name for name in eeg if name not in types]
        doubtful = [name for name in rest if _has(name, _SPARE_INPUT)]
        not_volts = [name for name in rest if not units.get(name, "V").lower().endswith("v")]
        # If every channel is doubtful, the file simply does not say what they are.
        for names in (doubtful, not_volts):
            if len(names) < len(rest):
                types |= dict.fromkeys(names, "misc")
    if types:
        data.set_channel_types(types, on_unit_change="ignore")


def agree_on_channels(recordings: Sequence[Recording], settings: Settings) -> dict[str, str]:
    """Return all runs the same channels and bad channels, in place.

    Returns
    -------
    unused : dict of str to str
        For each channel that is not a good data channel, the reason.
    """
    types = [
        dict(zip(run.data.ch_names, run.data.get_channel_types(), strict=True))
        for run in recordings
    ]
    bads = {name for run in recordings for name in run.data.info["bads"]}
    excluded = {
        name for run in recordings for name in find_channels(run.data.info, settings.excluded)
    }
    references = find_channels(recordings[0].data.info, settings.reference_channels)
    unused, kept, good = {}, [], data_channels(recordings[0].data.info)
    for name in dict.fromkeys(name for run in types for name in run):
        kinds = {run.get(name) for run in types}
        if len(kinds) == 1 and (name not in excluded or name in references):
            kept.append(name)
        if name in excluded:
            unused[name] = "excluded"
        elif len(kinds) > 1:
            unused[name] = NOT_IN_EVERY_RUN
        elif name in bads:
            unused[name] = "marked as bad"
        elif name not in good:
            unused[name] = types[0][name]
    if not kept:
        raise ValueError("No channel is left: each is excluded, or missing from one of the runs.")
    for run in recordings:
        if run.data.ch_names != kept:
            run.data.pick(kept, verbose="error")
        run.data.info["bads"] = [name for name in kept if name in bads]
    return unused


def find_channels(info: Info, wanted: Sequence[str]) -> list[str]:
    """List the channels whose name or type is in `wanted`, in any letter case."""
    folded = {name.casefold() for name in wanted}
    return [
        name
        for name, kind in zip(info.ch_names, info.get_channel_types(), strict=True)
        if name.casefold() in folded or kind in folded
    ]


def brain_channels(info: Info) -> dict[str, list[int]]:
    """Index the good data channels, by type."""
    kinds, good = info.get_channel_types(), set(data_channels(info))
    by_type: dict[str, list[int]] = {}
    for index, (name, kind) in enumerate(zip(info.ch_names, kinds, strict=True)):
        if name in good:
            by_type.setdefault(kind, []).append(index)
    return by_type


def _has(name: str, pattern: str) -> bool:
    return any(re.fullmatch(pattern, word) for word in re.findall("[a-z]+", name.lower()))
