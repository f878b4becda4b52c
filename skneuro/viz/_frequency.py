"""Plots of tuning to acoustic frequency."""

from collections.abc import Mapping
from itertools import cycle
from typing import Any

from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm, LogNorm
from matplotlib.figure import Figure
from numpy.typing import NDArray

from skneuro.viz._populations import ByLayer, layer_heatmaps
from skneuro.viz._style import ColorMap, color_scale, hertz_axis, literal, log_edges, panels

_FREQUENCY_LABEL = "Frequency (Hz)"


def plot_threshold_heatmaps(
    curves: Mapping[str, ByLayer],
    frequencies: NDArray[Any],
    amplitudes: NDArray[Any],
    *,
    cmap: ColorMap = None,
    vmin: float | None = None,
    vmax: float | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw threshold tuning curves, with the units sorted by the frequency of their trough.

    Parameters
    ----------
    curves : {title: {layer: array of shape (n_units, n_frequencies)}}
        NaN, where no amplitude reaches the criterion, is grey.
    frequencies, amplitudes : 1-D arrays
        The tones' frequencies in Hz, and their peak amplitudes, both rising.
    cmap : str, Colormap or None, default=None
        In place of the plot's own colour map.
    vmin : float or None, default=None
        The value at the lower end of the colour bar.
    vmax : float or None, default=None
        The value at the upper end of the colour bar.
    ax : Axes or None, default=None
        Where to draw. None makes a new figure.
    """
    return layer_heatmaps(
        curves,
        frequencies,
        lambda values: -values,
        (_FREQUENCY_LABEL, "Threshold amplitude (grey: none)"),
        color_scale(cmap, vmin, vmax, "viridis_r", LogNorm(amplitudes[0], amplitudes[-1])),
        ax,
    )


def plot_response_area(
    frequencies: NDArray[Any],
    amplitudes: NDArray[Any],
    area: NDArray[Any],
    curves: Mapping[str, NDArray[Any]],
    *,
    title: str = "",
    cmap: ColorMap = None,
    vmin: float | None = None,
    vmax: float | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw a unit's responses relative to silence, and its threshold curves.

    Parameters
    ----------
    frequencies, amplitudes : 1-D arrays
        The tones' frequencies in Hz, and their peak amplitudes, both rising.
    area : array of shape (n_amplitudes, n_frequencies)
        Activity less that in silence.
    curves : {criterion: array of shape (n_frequencies,)}
        Threshold amplitudes, one line for each.
    title : str, default=""
        Shown above the plot.
    cmap : str, Colormap or None, default=None
        In place of the plot's own colour map.
    vmin : float or None, default=None
        The value at the lower end of the colour bar.
    vmax : float or None, default=None
        The value at the upper end of the colour bar.
    ax : Axes or None, default=None
        Where to draw. None makes a new figure.
    """
    figure, ((ax,),) = panels(ax, 1, 1, (5.4, 4.4))
    edges = log_edges(frequencies), log_edges(amplitudes)
    image = ax.pcolormesh(*edges, area, **color_scale(cmap, vmin, vmax, "RdBu_r", CenteredNorm()))
    for (name, curve), style in zip(curves.items(), cycle(["-", "--", ":"])):
        ax.plot(frequencies, curve, style, color="black", marker=".", markersize=3, label=name)
    ax.set(xlabel=_FREQUENCY_LABEL, ylabel="Peak amplitude", yscale="log", title=literal(title))
    hertz_axis(ax, "x")
    ax.legend(
        title="Criterion",
        loc="upper center",
        bbox_to_anchor=(0.5, -0.2),
        ncols=3,
        fontsize="small",
        frameon=False,
    )
    figure.colorbar(image, ax=ax, label="Activity less that in silence")
    return figure
