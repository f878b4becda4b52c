"""Plots of responses at the sensors, as curves over time."""

from collections.abc import Mapping
from typing import Any

import mne
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from skneuro.viz._style import (
    GREY,
    Colors,
    color_cycle,
    literal,
    panels,
)

_MAX_CHANNELS = 6  # of each type


def plot_evoked(
    evokeds: Mapping[str, Any], *, color: Colors = None, ax: Axes | None = None
) -> Figure:
    """Draw named responses over time, at the channels of each type where they are strongest.

    Parameters
    ----------
    evokeds : mapping of str to mne.Evoked
        With the same channels and times.
    color : colour, sequence of colours, or None, default=None
        In place of the plot's own; several are used in turn.
    ax : Axes or None, default=None
        The place to divide into a panel per channel.
    """
    first = next(iter(evokeds.values()))
    kinds = np.array(first.get_channel_types())
    strength = np.mean([evoked.data**2 for evoked in evokeds.values()], axis=(0, 2))
    shown = []
    for kind in dict.fromkeys(kinds):
        channels = np.flatnonzero(kinds == kind)
        shown += sorted(channels[np.argsort(-strength[channels])[:_MAX_CHANNELS]])
    n_columns = 2 if len(shown) == 4 else min(3, len(shown))
    n_rows = -(-len(shown) // n_columns)
    figure, axes = panels(ax, n_rows, n_columns, (1 + 3.6 * n_columns, 0.6 + 2.3 * n_rows))
    first_of_type: dict[str, Axes] = {}
    for panel, channel in zip(axes.flat, shown, strict=False):
        gain, unit = display_unit(kinds[channel])
        lines = [
            panel.plot(first.times, gain * evoked.data[channel], color=own)[0]
            for evoked, own in zip(evokeds.values(), color_cycle(color), strict=False)
        ]
        panel.axhline(0, color=GREY, linewidth=0.5)
        if first.times[0] < 0 < first.times[-1]:
            panel.axvline(0, color=GREY, linestyle="--", linewidth=0.8)
        panel.set(title=literal(first.ch_names[channel]), xlabel="Time (s)", ylabel=unit)
        panel.margins(x=0)
        if first_of_type.setdefault(kinds[channel], panel) is not panel:
            panel.sharey(first_of_type[kinds[channel]])
            panel.autoscale(axis="y")  # over all the panels that now share the axis
    for panel in axes.flat[len(shown) :]:
        panel.set_visible(False)
    axes.flat[0].legend(lines, map(literal, evokeds), frameon=False, fontsize="small")
    return figure


def display_unit(kind: str) -> tuple[float, str]:
    """Look up MNE's usual unit for a channel type, and the factor to it from the SI unit.

    Parameters
    ----------
    kind : str
        One of MNE's channel types, such as "eeg".

    Examples
    --------
    >>> display_unit("eeg")
    (1000000.0, 'µV')
    """
    defaults = mne.defaults.DEFAULTS
    return defaults["scalings"].get(kind, 1.0), defaults["units"].get(kind, "AU")
