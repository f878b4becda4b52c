"""Plots of tuning to acoustic frequency."""

from collections.abc import Mapping
from itertools import cycle
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm, LogNorm
from matplotlib.figure import Figure
from numpy.typing import NDArray

from skneuro.viz._populations import ByLayer, layer_heatmaps
from skneuro.viz._style import hertz_axis, literal, log_edges, panels

_FREQUENCY_LABEL = "Frequency (Hz)"


def plot_threshold_heatmaps(
    curves: Mapping[str, ByLayer],
    frequencies: NDArray[Any],
    amplitudes: NDArray[Any],
    *,
    ax: Axes | None = None,
) -> Figure:
    """Draw threshold tuning curves, with the units sorted by the frequency of their trough.

    Parameters
    ----------
    curves : {title: {layer: array of shape (n_units, n_frequencies)}}
        NaN, where no amplitude reaches the criterion, is grey.
    frequencies, amplitudes : 1-D arrays
    ax : Axes or None, default=None
    """
    return layer_heatmaps(
        curves,
        frequencies,
        lambda values: -values,
        (_FREQUENCY_LABEL, "Threshold amplitude (grey: none)"),
        mpl.colormaps["viridis_r"],
        LogNorm(amplitudes[0], amplitudes[-1]),
        ax,
    )


def plot_response_area(
    frequencies: NDArray[Any],
    amplitudes: NDArray[Any],
    area: NDArray[Any],
    curves: Mapping[str, NDArray[Any]],
    *,
    title: str = "",
    ax: Axes | None = None,
) -> Figure:
    """Draw a unit's responses relative to silence, and its threshold curves.

    Parameters
    ----------
    frequencies, amplitudes : 1-D arrays
    area : array of shape (n_amplitudes, n_frequencies)
    curves : {criterion: array of shape (n_frequencies,)}
    title : str, default=""
    ax : Axes or None, default=None
    """
    figure, ((ax,),) = panels(ax, 1, 1, (5.4, 3.8))
    edges = log_edges(frequencies), log_edges(amplitudes)
    image = ax.pcolormesh(*edges, area, cmap="RdBu_r", norm=CenteredNorm())
    for (name, curve), style in zip(curves.items(), cycle(["-", "--", ":"])):
        ax.plot(frequencies, curve, style, color="black", marker=".", markersize=3, label=name)
    ax.set(xlabel=_FREQUENCY_LABEL, ylabel="Peak amplitude", yscale="log", title=literal(title))
    hertz_axis(ax, "x")
    ax.legend(title="Criterion", loc="lower left", fontsize="small")
    figure.colorbar(image, ax=ax, label="Activity less that in silence")
    return figure
