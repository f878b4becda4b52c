"""Read an experiment's codes from a trigger channel.

The channel is handled as a series of steps: the sample at which each starts, and its level.
"""

from dataclasses import dataclass
from pathlib import Path

import mne
import numpy as np
from numpy.typing import NDArray

from skneuro._types import BaseRaw, Mask

Integers = NDArray[np.int64]

_SUM_CHANNELS = ("STI101", "STI 014", "STI014")  # Neuromag's others each carry one bit of these
_TRIGGER_BITS = 0xFFFF
_BIOSEMI_RESUMES = 1 << 16  # goes high when the recording starts, and after each pause
_SETTLING_TIME = 0.001  # seconds
_RESTING_SHARE = 0.75  # of the time


@dataclass(frozen=True)
class Triggers:
    """What a trigger channel holds.

    Attributes
    ----------
    samples, codes : arrays of shape (n_events,)
    levels : array of shape (n_events,)
        The channel's own value at each event, with any bits that are held high.
    pauses : array of shape (n_pauses,)
        The first sample after each pause of the recording.
    """

    samples: Integers
    codes: Integers
    levels: Integers
    pauses: Integers


def read_triggers(raw: BaseRaw) -> Triggers | None:
    """Find the events on the recording's main trigger channel, if it has one."""
    kinds = zip(raw.ch_names, raw.get_channel_types(), strict=True)
    names = [name for name, kind in kinds if kind == "stim"]
    names = [name for name in _SUM_CHANNELS if name in names][:1] or names
    found = [
        find_triggers(_values(raw, name), raw.info["sfreq"], is_biosemi=_is_biosemi(raw, name))
        for name in names
    ]
    # A channel that changes all the time is an analogue signal, whatever it is called.
    digital = [triggers for triggers in found if len(triggers.samples) < raw.n_times / 10]
    return max(digital, key=lambda triggers: len(set(triggers.codes)), default=None)


def find_triggers(values: Integers, sfreq: float, *, is_biosemi: bool = False) -> Triggers:
    """Find the events in a trigger channel's `values`, of shape (n_times,)."""
    pauses = np.empty(0, dtype=np.int64)
    if is_biosemi:
        pauses = 1 + np.flatnonzero(np.diff(values & _BIOSEMI_RESUMES) > 0)
    # Some systems store 16 bits as a signed number.
    bits = values & _TRIGGER_BITS if is_biosemi or values.min() < 0 else values
    starts = np.r_[0, 1 + np.flatnonzero(np.diff(bits))]
    levels = _without_held_bits(bits[starts], np.diff(starts, append=len(bits)))
    settled = ~_is_settling(levels, np.diff(starts, append=len(bits)), sfreq)
    # An event begins when its first bit moves, which is where the last settled step ends.
    kept = np.flatnonzero(settled)
    onsets = starts[np.r_[0, kept[:-1] + 1]]
    codes = _without_overlaps(levels[kept])
    is_event = (codes != 0) & (np.diff(levels[kept], prepend=levels[0]) != 0)
    return Triggers(onsets[is_event], codes[is_event], values[starts[kept]][is_event], pauses)


def _without_held_bits(levels: Integers, lengths: Integers) -> Integers:
    """Bring a channel that does not rest at 0, because some of its lines idle high, back to 0."""
    is_zero = levels == 0
    if is_zero.sum() > 2:  # more often than at the start and the end
        return levels
    shares = lengths / lengths.sum()
    upper_bits = (1 << bit for bit in range(8, int(levels.max()).bit_length()))
    held = sum(bit for bit in upper_bits if shares[levels & bit != 0].sum() > _RESTING_SHARE)
    levels = np.where(is_zero, 0, levels ^ held)
    values, index = np.unique(levels, return_inverse=True)
    time_at_value = np.bincount(index, shares)
    if time_at_value.max() <= _RESTING_SHARE:  # each code is held until the next
        return levels
    rest = values[time_at_value.argmax()]
    if np.all(levels[~is_zero] & rest == rest):
        return levels & ~rest
    return np.where(levels == rest, 0, levels)


def _is_settling(levels: Integers, lengths: Integers, sfreq: float) -> Mask:
    """Mark the brief steps in which only some of the changing bits have changed, as in 0, 1, 3."""
    before, level, after = levels[:-2], levels[1:-1], levels[2:]
    is_between = (level != 0) & ((level ^ before) & ~(before ^ after) == 0)
    settling = np.zeros(len(levels), dtype=bool)
    settling[1:-1] = is_between & (lengths[1:-1] <= max(1, _SETTLING_TIME * sfreq))
    return settling


def _without_overlaps(levels: Integers) -> Integers:
    """Separate a code from another that is still held, as in 64, 65, 64 for a 1 during a 64.

    A level is taken for such a sum only if it never occurs alone, and the added code does.
    """
    alone = set(levels[1:][levels[:-1] == 0].tolist())
    codes = levels.copy()
    for index in 1 + np.flatnonzero((levels[:-2] != 0) & (levels[2:] != 0)):
        held, level, after = levels[index - 1 : index + 2].tolist()
        added = level ^ held
        is_sum = level & held == held and level not in alone and added in alone
        if is_sum and after in (held, added):
            codes[index], codes[index + 1] = added, 0  # the next step only releases one of the two
    return codes


def _is_biosemi(raw: BaseRaw, name: str) -> bool:
    return name.lower() == "status" or _suffix(raw) == ".bdf"


def _suffix(raw: BaseRaw) -> str:
    return Path(raw.filenames[0] or "").suffix.lower()


def _values(raw: BaseRaw, name: str) -> Integers:
    values = np.nan_to_num(raw.get_data([name])[0])
    if _suffix(raw) in (".edf", ".bdf") and name.lower() in ("status", "trigger"):
        # MNE rounds these channels down, so a 3 that the file stores as 2.9999 would become a 2.
        plain = mne.io.read_raw(raw.filenames[0], include=[name], stim_channel=False)
        exact = plain.get_data()[0]
        levels = np.unique(exact)
        rounded = np.round(levels)
        are_codes = np.all(np.abs(levels - rounded) < 0.25) and np.all(np.diff(rounded) > 0)
        if are_codes and len(exact) == len(values):
            values = exact
    if np.abs(values).max() < 0.5:  # the reader took the codes for microvolts
        values = 1e6 * values
    return np.round(values).astype(np.int64)
