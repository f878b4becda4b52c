"""Plots of all units, layer by layer. Arguments map layers, in order, to their units' values."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import cycle
from typing import Any, TypeAlias

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from numpy.typing import NDArray

from skneuro._types import Floats
from skneuro.viz import _style as style
from skneuro.viz._style import (
    RATE_LABEL,
    ColorMap,
    Colors,
    color_cycle,
    color_scale,
    hertz_axis,
    layer_label,
    legend_beside,
    name_ticks,
    panels,
)

ByLayer: TypeAlias = Mapping[Any, NDArray[Any]]


def _styles(color: Colors) -> Iterator[tuple[Any, str]]:
    """Pair a colour with a marker, for each of up to four series."""
    colors = color_cycle(color, [style.BLUE, style.ORANGE, style.GREEN, style.PURPLE])
    return zip(colors, cycle("os^D"))


def plot_frequencies_by_layer(
    measures: Mapping[str, ByLayer], rates: Floats, *, color: Colors = None, ax: Axes | None = None
) -> Figure:
    """Draw each unit's frequencies as dots, and join the layers' medians.

    Parameters
    ----------
    measures : {"tbmf", "tucf", "rbmf" or "rucf": {layer: array of shape (n_units,)}}
        In Hz, NaN where undefined.
    rates : array of shape (n_rates,)
        The rates that were played, for the axis limits.
    color : colour, sequence of colours, or None, default=None
        In place of the plot's own; several are used in turn.
    ax : Axes or None, default=None
        Where to draw. None makes a new figure.
    """
    figure, ((ax,),) = panels(ax, 1, 1, (8, 4.2))
    shifts = np.linspace(-0.24, 0.24, len(measures))
    for (name, by_layer), shift, (own, marker) in zip(
        measures.items(), shifts, _styles(color), strict=False
    ):
        defined = [values[~np.isnan(values)] for values in by_layer.values()]
        places = np.arange(len(defined)) + shift
        dots = np.repeat(places, [len(values) for values in defined])
        ax.scatter(dots, np.concatenate(defined), s=7, color=own, alpha=0.35, linewidths=0)
        medians = [np.median(values) if len(values) else np.nan for values in defined]
        ax.plot(places, medians, color=own, marker=marker, label=style.MEASURE_NAMES[name])
        name_ticks(ax.xaxis, by_layer)
    ax.set(xlabel="Layer", ylabel=RATE_LABEL, ylim=(rates[0] / 1.2, rates[-1] * 1.2))
    ax.set_xlim(-0.5, len(places) - 0.5)
    hertz_axis(ax, "y")
    legend_beside(ax)
    return figure


def plot_tuning_heatmaps(
    curves: Mapping[str, ByLayer],
    rates: Floats,
    *,
    cmap: ColorMap = None,
    vmin: float | None = None,
    vmax: float | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw curves over their peaks, with the units sorted by peak rate.

    Parameters
    ----------
    curves : {code: {layer: array of shape (n_units, n_rates)}}
        One column per code. NaN, for a point that is not significant, is grey.
    rates : array of shape (n_rates,)
        The modulation rates that were played, in Hz.
    cmap : str, Colormap or None, default=None
        In place of the plot's own colour map.
    vmin : float or None, default=None
        The value at the lower end of the colour bar.
    vmax : float or None, default=None
        The value at the upper end of the colour bar.
    ax : Axes or None, default=None
        Where to draw. None makes a new figure.
    """
    shares = {
        f"{code} code": {
            layer: values / np.fmax.reduce(values, axis=1, keepdims=True)
            for layer, values in by_layer.items()
        }
        for code, by_layer in curves.items()
    }
    labels = RATE_LABEL, "Share of peak (grey: not significant)"
    return layer_heatmaps(
        shares,
        rates,
        lambda values: values,
        labels,
        color_scale(cmap, vmin, vmax, "viridis", Normalize(0, 1)),
        ax,
    )


def layer_heatmaps(
    curves: Mapping[str, ByLayer],
    hertz: Floats,
    merit: Callable[[NDArray[Any]], NDArray[Any]],
    labels: tuple[str, str],
    colors: Mapping[str, Any],
    ax: Axes | None,
) -> Figure:
    """Draw a grid of layers by titles, with the units sorted by where their `merit` is highest."""
    n_layers = len(next(iter(curves.values())))
    size = (1 + 3.5 * len(curves), 1 + 1.4 * n_layers)
    figure, axes = panels(ax, n_layers, len(curves), size, sharex=True, sharey="row")
    for column, (title, by_layer) in zip(axes.T, curves.items(), strict=True):
        for panel, (layer, values) in zip(column[::-1], by_layer.items(), strict=True):
            best = np.nan_to_num(merit(values), nan=-np.inf).argmax(axis=1)
            order = np.lexsort([best, np.isnan(values).all(axis=1)])
            image = panel.pcolormesh(
                style.log_edges(hertz), np.arange(len(values) + 1), values[order],
                cmap=colors["cmap"].with_extremes(bad="0.9"), norm=colors["norm"],
            )  # fmt: skip
            panel.set_ylabel(f"{layer_label(layer)}\nunits")
            panel.label_outer()
        column[0].set_title(title)
        column[-1].set_xlabel(labels[0])
        hertz_axis(column[-1], "x")
    figure.colorbar(image, ax=axes, label=labels[1], aspect=35)
    return figure


def plot_type_counts(
    types: Mapping[str, ByLayer],
    names: Sequence[str],
    *,
    color: Colors = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw the number of units of each type against the layer.

    Parameters
    ----------
    types : {code: {layer: array of shape (n_units,)}}
        One panel per code.
    names : sequence of str
        The types to count.
    color : colour, sequence of colours, or None, default=None
        In place of the plot's own; several are used in turn.
    ax : Axes or None, default=None
        Where to draw. None makes a new figure.
    """
    figure, (row,) = panels(ax, 1, len(types), (4.4 * len(types), 3.4), sharey=True)
    for panel, (code, by_layer) in zip(row, types.items(), strict=True):
        for name, (own, marker) in zip(names, _styles(color), strict=False):
            counts = [np.sum(values == name) for values in by_layer.values()]
            panel.plot(counts, color=own, marker=marker, label=name)
        name_ticks(panel.xaxis, by_layer)
        panel.set(xlabel="Layer", title=f"{code} code")
    row[0].set_ylabel("Units")
    row[0].yaxis.get_major_locator().set_params(integer=True)
    legend_beside(row[-1])
    return figure


def plot_frequency_histograms(
    frequencies: Mapping[str, Mapping[str, ByLayer]],
    rates: Floats,
    *,
    ylabel: str | None = None,
    color: Colors = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw histograms of frequencies, stacked by layer on one scale.

    Parameters
    ----------
    frequencies : {code: {measure: {layer: array of shape (n_units,)}}}
        In Hz, NaN where undefined. One panel per code.
    rates : array of shape (n_rates,)
        The rates that were played, for the bins.
    ylabel : str or None, default=None
        None means that the rows are layers, and the values units.
    color : colour, sequence of colours, or None, default=None
        In place of the plot's own; several are used in turn.
    ax : Axes or None, default=None
        Where to draw. None makes a new figure.
    """
    # A best frequency is always a played rate, so each bin holds equally many of those.
    per_bin = -(-len(rates) // 16)
    half_step = (rates[-1] / rates[0]) ** (0.5 / (len(rates) - 1)) if len(rates) > 1 else 1.1
    bins = rates[0] * half_step ** (2.0 * per_bin * np.arange(-(-len(rates) // per_bin) + 1) - 1)
    counts = {
        (code, measure): np.array([np.histogram(hz, bins)[0] for hz in by_layer.values()])
        for code, measures in frequencies.items()
        for measure, by_layer in measures.items()
    }
    tallest = max(1, *(table.max() for table in counts.values()))
    n_layers = len(next(iter(counts.values())))
    size = (1 + 4.2 * len(frequencies), 1.6 + 0.45 * n_layers)
    figure, (row,) = panels(ax, 1, len(frequencies), size, sharey=True)
    for panel, (code, measures) in zip(row, frequencies.items(), strict=True):
        for (measure, by_layer), (own, _) in zip(measures.items(), _styles(color), strict=False):
            for base, heights in enumerate(counts[code, measure]):
                panel.stairs(
                    base + 0.9 * heights / tallest, bins, baseline=base, fill=True,
                    color=own, alpha=0.6, label=None if base else measure,
                )  # fmt: skip
            name_ticks(panel.yaxis, by_layer)
        panel.grid(axis="y", linewidth=0.5)
        panel.set(xlabel=RATE_LABEL, title=f"{code} code", ylim=(-0.1, n_layers), xmargin=0)
        hertz_axis(panel, "x")
    row[0].set_ylabel(ylabel or f"Layer (tallest bar: {tallest} units)")
    legend_beside(row[-1])
    return figure
