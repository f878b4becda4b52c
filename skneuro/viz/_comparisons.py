"""Plots of models' scores beside their baselines."""

from collections.abc import Mapping
from itertools import cycle
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from skneuro._types import Floats
from skneuro.viz._style import (
    BLUE,
    GREY,
    Colors,
    color_cycle,
    legend_beside,
    literal,
    name_ticks,
    panels,
)  # fmt: skip

_DASHES = (":", "--", "-.")


def plot_model_scores(
    models: pd.DataFrame,
    baselines: pd.DataFrame,
    by_layer: pd.DataFrame,
    measure: str,
    lines: Mapping[str, float],
    *,
    color: Colors = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw a panel of models and baselines, and one of layers for each model that has several.

    Parameters
    ----------
    models, baselines : DataFrame
        A "score" from "low" to "high" for each name. The models of `by_layer` come first.
    by_layer : DataFrame
        Those columns, for each "model" and "layer".
    measure : str
        The label of the scores.
    lines : mapping of str to float
        Levels to mark, such as chance. NaN is left out.
    color : colour, sequence of colours, or None, default=None
        In place of the models' own; several are used in turn.
    ax : Axes or None, default=None
        Where to draw. None makes a new figure.
    """
    colors = [own for own, _ in zip(color_cycle(color), models.index, strict=False)]
    groups = zip(colors, by_layer.groupby("model", sort=False), strict=False)
    deep = [(own, name, table) for own, (name, table) in groups if len(table) > 1]
    systems = pd.concat([models, baselines])
    heights = [len(table) + 2 for table in [systems, *(table for *_, table in deep)]]
    size = 7.5, 0.9 + 0.22 * sum(heights)
    figure, axes = panels(ax, len(heights), 1, size, sharex=True, height_ratios=heights)
    top, *others = axes[:, 0]
    _draw_intervals(top, systems, systems.index, colors + [GREY] * len(baselines))
    for panel, (own, name, table) in zip(others, deep, strict=True):
        _draw_intervals(panel, table, table["layer"], [own] * len(table))
        panel.set_title(f"Layers of {literal(name)}", fontsize="medium")
    for (name, level), dashes in zip(lines.items(), cycle(_DASHES), strict=False):
        for panel in axes[:, 0] if np.isfinite(level) else []:
            panel.axvline(level, color="black", linestyle=dashes, linewidth=1, label=name)
    if top.get_legend_handles_labels()[0]:
        legend_beside(top)
    axes[-1, 0].set_xlabel(measure)
    return figure


def _draw_intervals(ax: Axes, table: pd.DataFrame, names: ArrayLike, colors: list[Any]) -> None:
    places = np.arange(len(table))
    ax.hlines(places, table["low"], table["high"], colors=colors)
    ax.scatter(table["score"], places, c=mpl.colors.to_rgba_array(colors), s=22, zorder=3)
    name_ticks(ax.yaxis, np.asarray(names))
    ax.set_ylim(len(table) - 0.4, -0.6)


def plot_layers_over_time(
    times: Floats,
    layers: Mapping[str, Floats],
    baselines: Mapping[str, Floats],
    measure: str,
    threshold: float,
    ceiling: Floats,
    *,
    color: Colors = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw each layer's score over time, from dark to light, over the baselines and the ceiling.

    Parameters
    ----------
    times : array of shape (n_times,)
        In seconds.
    layers, baselines : mapping of name to array of shape (n_times,)
        The scores.
    measure : str
        The label of the scores.
    threshold : float
        What shuffled sounds reach.
    ceiling : array of shape (2, n_times)
        Its lower and upper bound, or NaN.
    color : colour, sequence of colours, or None, default=None
        In place of the layers' own; several are used in turn.
    ax : Axes or None, default=None
        Where to draw. None makes a new figure.
    """
    n_entries = len(layers) + len(baselines) + 2
    figure, ((ax,),) = panels(ax, 1, 1, (8.5, max(3.8, 0.2 * n_entries + 0.6)))
    shades = mpl.colormaps["viridis"](np.linspace(0, 0.85, len(layers)))
    for (name, scores), own in zip(layers.items(), color_cycle(color, shades), strict=False):
        ax.plot(times, scores, color=own, linewidth=1.2, label=f" {literal(name)}")
    for (name, scores), dashes in zip(baselines.items(), cycle(_DASHES), strict=False):
        ax.plot(times, scores, color=GREY, linestyle=dashes, label=f" {name}")
    ax.axhline(threshold, color="black", linestyle=":", linewidth=1, label=" Shuffled sounds")
    if np.isfinite(ceiling).any():
        ax.fill_between(times, *ceiling, color=GREY, alpha=0.2, linewidth=0, label=" Noise ceiling")
    ax.set(xlabel="Time (s)", ylabel=measure, xmargin=0)
    legend_beside(ax)
    return figure


def plot_score_groups(
    scores: Mapping[str, ArrayLike],
    title: str = "",
    *,
    highlight: str | None = None,
    color: Colors = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw a row of dots for each named group of scores.

    Parameters
    ----------
    scores : mapping of str to array of shape (n,)
        Each group's scores.
    title : str, default=""
        Above the plot.
    highlight : str or None, default=None
        The group to draw in colour.
    color : colour or None, default=None
        In place of its own.
    ax : Axes or None, default=None
        Where to draw. None makes a new figure.
    """
    figure, ((ax,),) = panels(ax, 1, 1, (6, 1.2 + 0.4 * len(scores)))
    accent = next(color_cycle(color, [BLUE]))
    for row, (name, group) in enumerate(scores.items()):
        values = np.asarray(group)
        spread = np.linspace(-0.25, 0.25, len(values) + 2)[1:-1]
        ax.plot(
            values,
            row + spread,
            "o",
            color=accent if name == highlight else GREY,
            markersize=4 if len(values) > 1 else 7,
        )
    name_ticks(ax.yaxis, scores)
    ax.set(xlabel="Score", title=title, ylim=(len(scores) - 0.5, -0.5))
    return figure
