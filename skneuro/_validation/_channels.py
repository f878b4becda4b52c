"""Choose channels as MNE's `picks` does, with a safer default."""

from contextlib import suppress
from typing import Any

import numpy as np

from skneuro._types import Info, Picks


def pick_channels(info: Info, picks: Picks = None) -> list[int]:
    """List the indices of the chosen channels, in the order of `info`.

    Parameters
    ----------
    info : mne.Info
        Describes the channels.
    picks : str, list, slice or None, default=None
        Names, indices, types such as "eeg" and "meg", "data" or "all". None means "data". Bad
        channels and MEG reference sensors come only when they are asked for by name, by index or,
        for the sensors, as "ref_meg".
    """
    types = dict(zip(info.ch_names, info.get_channel_types(), strict=True))
    kinds = set(types.values())
    if picks is None:
        names = set(data_channels(info))
    elif isinstance(picks, slice):
        names = set(info.ch_names[picks])
    else:
        names = set()
        for pick in [picks] if isinstance(picks, str | int | np.integer) else picks:
            names |= _resolve(pick, info, types)
    if not names:
        raise ValueError(f"There is no good data channel, only {sorted(kinds)}. Pass picks.")
    return [index for index, name in enumerate(info.ch_names) if name in names]


def data_channels(info: Info) -> list[str]:
    """Name the good data channels, in the order of `info` and without MEG reference sensors."""
    data_kinds = set()
    with suppress(ValueError):  # how MNE says that there is none
        data_kinds = set(info.get_channel_types(only_data_chs=True)) - {"ref_meg"}
    pairs = zip(info.ch_names, info.get_channel_types(), strict=True)
    return [name for name, kind in pairs if kind in data_kinds and name not in info["bads"]]


def _resolve(pick: Any, info: Info, types: dict[str, str]) -> set[str]:
    """Find the names that one entry of `picks` stands for."""
    import mne

    if isinstance(pick, int | np.integer) and not isinstance(pick, bool):
        if not -len(types) <= pick < len(types):
            raise ValueError(f"picks has the index {pick}, but there are {len(types)} channels.")
        return {info.ch_names[pick]}
    if pick in types:
        return {pick}
    empty = mne.EvokedArray(np.zeros((len(types), 1)), info, verbose="error")
    try:
        found = empty.pick(str(pick), exclude="bads").ch_names
    except ValueError as error:
        raise ValueError(
            f"picks has {pick!r}, which is no channel's name, and no good channel's type. The "
            f"types are {sorted(set(types.values()))}."
        ) from error
    return {name for name in found if types[name] != "ref_meg" or pick in ("ref_meg", "all")}
