"""Plots of a recurrent network: its training, and its hidden units by condition and layer."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike, NDArray

from skneuro._types import Floats
from skneuro.viz import _style as style
from skneuro.viz._style import (
    ColorMap,
    Colors,
    color_cycle,
    color_scale,
    layer_label,
    legend_beside,
    literal,
    name_ticks,
    panels,
)
from skneuro.viz._time import plot_time_courses

# {condition: {layer: array of shape (n_units, n_times)}}
Grid: TypeAlias = Mapping[str, Mapping[Any, NDArray[Any]]]
_CLASS_COLORS = {
    "zero": "black",
    "alpha": style.GREY,
    "onset": style.RED,
    "offset": style.BLUE,
    "safety": style.GREEN,
    "danger": style.SKY,
    "other": style.PURPLE,
}


def plot_bars(
    tables: Mapping[str, pd.DataFrame], *, color: Colors = None, ax: Axes | None = None
) -> Figure:
    """Draw each table as a panel of bars, grouped by row and coloured by column.

    Parameters
    ----------
    tables : mapping of axis label to DataFrame
        One panel for each.
    color : colour, sequence of colours, or None, default=None
        In place of the plot's own; several are used in turn.
    ax : Axes or None, default=None
        Where to draw. None makes a new figure.
    """
    figure, (row,) = panels(ax, 1, len(tables), (4.6 * len(tables), 3.4))
    for panel, (label, table) in zip(row, tables.items(), strict=True):
        width = 0.8 / table.shape[1]
        for index, ((name, column), own) in enumerate(
            zip(table.items(), color_cycle(color), strict=False)
        ):
            places = np.arange(len(table)) - 0.4 + (index + 0.5) * width
            panel.bar(places, column, width, color=own, label=literal(name))
        name_ticks(panel.xaxis, table.index)
        panel.set(xlabel=str(table.index.name or "").capitalize(), ylabel=literal(label))
    legend_beside(row[-1])
    return figure


def plot_seed_scores(
    losses: Sequence[ArrayLike],
    scores: Mapping[str, pd.DataFrame],
    *,
    color: Colors = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw several models' learning curves beside their scores.

    Parameters
    ----------
    losses : sequence of arrays of shape (n_epochs,)
        Each model's training loss by epoch.
    scores : mapping of axis label to DataFrame of shape (n_models, n_conditions)
        One panel of bars for each.
    color : colour, sequence of colours, or None, default=None
        In place of the plot's own; several are used in turn.
    ax : Axes or None, default=None
        Where to draw. None makes a new figure.
    """
    figure, ((left, right),) = panels(ax, 1, 2, (13, 3.6), width_ratios=[1, len(scores)])
    for number, (loss, own) in enumerate(zip(losses, color_cycle(color), strict=False), start=1):
        left.plot(np.arange(np.size(loss)) + 1, loss, color=own, label=f"Model {number}")
    left.set(xlabel="Epoch", ylabel="Training loss (standardised)", yscale="log")
    left.legend(frameon=False)
    plot_bars(scores, color=color, ax=right)
    return figure


def plot_class_counts(
    counts: pd.DataFrame, *, color: Colors = None, ax: Axes | None = None
) -> Figure:
    """Draw each layer's units as a bar, stacked by class.

    Parameters
    ----------
    counts : DataFrame of shape (n_classes, n_layers)
        The units of each class in each layer.
    color : colour, sequence of colours, or None, default=None
        In place of the plot's own; several are used in turn.
    ax : Axes or None, default=None
        Where to draw. None makes a new figure.
    """
    figure, ((ax,),) = panels(ax, 1, 1, (5.5, 3.6))
    bottoms = counts.cumsum() - counts
    colors = color_cycle(color, [_CLASS_COLORS[name] for name in counts.index])
    for name in counts.index:
        ax.bar(
            range(counts.shape[1]), counts.loc[name], bottom=bottoms.loc[name],
            color=next(colors), label=name,
        )  # fmt: skip
    name_ticks(ax.xaxis, counts.columns)
    ax.set(xlabel="Layer", ylabel="Units")
    legend_beside(ax, reverse=True)
    return figure


def plot_activations(
    grid: Grid,
    times: Floats,
    marks: Mapping[str, ArrayLike],
    outputs: Mapping[str, Mapping[str, ArrayLike]] | None = None,
    *,
    cmap: ColorMap = None,
    vmin: float | None = None,
    vmax: float | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw activations as images, each unit over its largest absolute value in any condition.

    Parameters
    ----------
    grid : {condition: {layer: array of shape (n_units, n_times)}}
        Each layer's activations in each condition.
    times : array of shape (n_times,)
        The time of each value, in seconds unless `time_unit` says otherwise.
    marks : {condition: times to mark}
        Times in seconds, such as the onsets and offsets of tones.
    outputs : {condition: {label: array of shape (n_times,)}} or None, default=None
        Curves for a last row, such as the model's output and the grand average.
    cmap : str, Colormap or None, default=None
        In place of the plot's own colour map.
    vmin : float or None, default=None
        The value at the lower end of the colour bar.
    vmax : float or None, default=None
        The value at the upper end of the colour bar.
    ax : Axes or None, default=None
        Where to draw. None makes a new figure.
    """
    figure, axes = _grid_panels(grid, ax, n_extra=outputs is not None)
    colors = color_scale(cmap, vmin, vmax, "viridis", Normalize(0, 1))
    for row, layer in zip(axes, next(iter(grid.values())), strict=False):
        sizes = np.abs([by_layer[layer] for by_layer in grid.values()])
        peaks = sizes.max(axis=(0, 2))[:, None]
        for panel, name, values in zip(row, grid, sizes / np.where(peaks, peaks, 1), strict=True):
            image = panel.pcolormesh(times, np.arange(len(values)), values, **colors)
            for mark in np.ravel(marks[name]):
                panel.axvline(mark, color="white", linestyle=":", linewidth=0.7)
        row[0].set_ylabel(f"{layer_label(layer)}\nunits")
    for index, (panel, curves) in enumerate(zip(axes[-1], (outputs or {}).values(), strict=False)):
        plot_time_courses(times, curves, measure="" if index else "Response", ax=panel)
        panel.get_legend().set_visible(index == 0)
    figure.colorbar(image, ax=axes, label="Share of the unit's peak", aspect=40)
    return figure


def plot_class_traces(
    grid: Grid,
    times: Floats,
    classes: Mapping[Any, NDArray[np.str_]],
    *,
    color: Colors = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw every unit's activation over time, coloured by class.

    Parameters
    ----------
    grid, times
        As in `plot_activations`.
    classes : {layer: array of shape (n_units,)}
        Each unit's class.
    color : colour, list of colours or None, default=None
        In place of the classes' own.
    ax : Axes or None, default=None
        Where to draw. None makes a new figure.
    """
    figure, axes = _grid_panels(grid, ax, n_extra=0)
    colors = _class_colors(color)
    for row, (layer, names) in zip(axes, classes.items(), strict=True):
        for panel, by_layer in zip(row, grid.values(), strict=True):
            for name, own in colors.items():
                panel.plot(times, by_layer[layer][names == name].T, color=own, linewidth=0.7)
        row[0].set_ylabel(f"{layer_label(layer)}\nactivation")
    _class_legend(axes[0, -1], colors)
    return figure


def plot_components(
    tables: Mapping[str, pd.DataFrame], *, color: Colors = None, ax: Axes | None = None
) -> Figure:
    """Draw points on two principal components, one panel per table.

    Parameters
    ----------
    tables : mapping of title to DataFrame
        With "pc1", "pc2" and "explained". Points are coloured by the class in "label" if there is
        one, and otherwise named by the index.
    color : colour, list of colours or None, default=None
        In place of the classes' own.
    ax : Axes or None, default=None
        Where to draw. None makes a new figure.
    """
    n_rows, colors = -(-len(tables) // 3), _class_colors(color)
    figure, axes = panels(ax, n_rows, 3, (12, 3.4 * n_rows))
    for panel, (title, table) in zip(axes.flat, tables.items(), strict=False):
        if "label" in table:
            panel.scatter(table["pc1"], table["pc2"], s=16, c=[colors[k] for k in table["label"]])
        else:
            panel.scatter(table["pc1"], table["pc2"], color=next(color_cycle(color)))
            for name, point in table.iterrows():
                place = (point["pc1"], point["pc2"])
                panel.annotate(literal(name), place, (4, 4), textcoords="offset points")
            panel.margins(0.15)
        title = f"{literal(title)} ({table['explained'].iloc[0]:.0%} of variance)"
        panel.set(title=title, xlabel="Component 1", ylabel="Component 2")
    for panel in axes.flat[len(tables) :]:
        panel.set_visible(False)
    _class_legend(axes[0, -1], colors)
    return figure


def _grid_panels(grid: Grid, ax: Axes | None, n_extra: int) -> tuple[Figure, Any]:
    n_rows = len(next(iter(grid.values()))) + n_extra
    size = (1.8 + 2.4 * len(grid), 0.8 + 1.5 * n_rows)
    figure, axes = panels(ax, n_rows, len(grid), size, sharex=True, sharey="row")
    for top, bottom, name in zip(axes[0], axes[-1], grid, strict=True):
        top.set_title(literal(name))
        bottom.set(xlabel="Time (s)", xmargin=0)
    return figure, axes


def _class_colors(color: Colors) -> dict[str, Any]:
    return dict(zip(_CLASS_COLORS, color_cycle(color, _CLASS_COLORS.values()), strict=False))


def _class_legend(ax: Axes, colors: dict[str, Any]) -> None:
    handles = [Line2D([], [], color=color, label=name) for name, color in colors.items()]
    legend_beside(ax, handles=handles)
