"""Plots of responses at the sensors: evoked curves, and scalp maps."""

from collections.abc import Mapping, Sequence
from typing import Any

import mne
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from skneuro._types import Info
from skneuro.viz._style import (
    GREY,
    ColorMap,
    Colors,
    color_cycle,
    color_scale,
    literal,
    panels,
)

_MAX_CHANNELS = 6  # of each type
_N_MAPS = 6
_MIN_POSITIONS = 4  # fewer leave nothing to interpolate between
_MAPPED_TYPES = ("eeg", "mag", "grad", "csd")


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


def plot_scalp_maps(
    evokeds: Mapping[str, Any],
    *,
    include: float | None = None,
    cmap: ColorMap = None,
    vmin: float | None = None,
    vmax: float | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw a row of scalp maps for each named response and each channel type with positions.

    Parameters
    ----------
    evokeds : mapping of str to mne.Evoked
        With the same channels and times.
    include : float or None, default=None
        A time in seconds that replaces the nearest of the evenly spaced ones.
    cmap : str, Colormap or None, default=None
        In place of the plot's own colour map.
    vmin : float or None, default=None
        The value at the lower end of the colour bar.
    vmax : float or None, default=None
        The value at the upper end of the colour bar.
    ax : Axes or None, default=None
        The place to divide into maps.
    """
    first = next(iter(evokeds.values()))
    located = located_channels(first.info)
    if not located:
        raise ValueError("The channels have no positions. Set a montage first.")
    start = max(first.times[0], 0) if first.times[-1] > 0 else first.times[0]
    times = np.linspace(start, first.times[-1], _N_MAPS + 1)[:-1]
    if include is not None:
        times[np.abs(times - include).argmin()] = include
    samples = np.abs(first.times - times[:, None]).argmin(axis=1)
    rows = [(name, kind) for name in evokeds for kind in located]
    size = (2 * _N_MAPS, 2.2 * len(rows))
    figure, axes = panels(ax, len(rows), _N_MAPS, size)
    for row, (name, kind) in zip(axes, rows, strict=True):
        gain, unit = display_unit(kind)
        info = mne.pick_info(first.info, located[kind], verbose="error")
        values = gain * evokeds[name].data[located[kind]][:, samples]
        largest = np.abs(values).max()
        # MNE draws a pair of planar gradiometers as its root mean square, which has no sign.
        default = (
            ("Reds", Normalize(0, largest))
            if kind == "grad"
            else ("RdBu_r", Normalize(-largest, largest))
        )
        scale = color_scale(cmap, vmin, vmax, *default)
        colors = {"cmap": scale["cmap"], "vlim": (scale["norm"].vmin, scale["norm"].vmax)}
        for panel, sample, column in zip(row, samples, values.T, strict=True):
            image, _ = mne.viz.plot_topomap(column, info, axes=panel, show=False, **colors)
            panel.set_title(f"{first.times[sample]:.3f} s", fontsize="medium")
        row[0].set_ylabel(literal(name))
        figure.colorbar(image, ax=row, label=unit, shrink=0.8)
    return figure


def located_channels(info: Info) -> dict[str, Sequence[int]]:
    """Index, by type, the channels that have a place of their own on the head.

    Parameters
    ----------
    info : mne.Info
        Describes the channels.
    """
    positions = np.array([channel["loc"][:3] for channel in info["chs"]])
    has_position = np.isfinite(positions).all(axis=1) & positions.any(axis=1)
    kinds = np.array(info.get_channel_types())
    located: dict[str, Sequence[int]] = {}
    for kind in _MAPPED_TYPES:
        channels = np.flatnonzero(has_position & (kinds == kind))
        if kind != "grad":  # which come in pairs
            _, distinct = np.unique(positions[channels], axis=0, return_index=True)
            channels = channels[np.sort(distinct)]
        if len(channels) >= _MIN_POSITIONS:
            located[kind] = channels.tolist()
    return located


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
