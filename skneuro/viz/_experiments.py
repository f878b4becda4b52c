"""Plots that compare networks: over training, over architectures, and against controls."""

from collections.abc import Mapping
from itertools import cycle
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from skneuro.viz._style import (
    BLUE,
    GREY,
    PALETTE,
    RED,
    SKY,
    Colors,
    color_cycle,
    legend_beside,
    literal,
    name_ticks,
    panels,
)

_MARKERS = "os^Dv*"


def plot_lines(
    table: pd.DataFrame,
    ylabel: str,
    *,
    ordered: bool = False,
    color: Colors = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw each column against the rows.

    Parameters
    ----------
    table : DataFrame
        The names of its two indices label the x axis and the legend.
    ylabel : str
        The label of the y axis.
    ordered : bool, default=False
        Colour the columns from dark to light, in place of distinct hues.
    color : colour, sequence of colours, or None, default=None
        In place of the plot's own; several are used in turn.
    ax : Axes or None, default=None
        Where to draw. None makes a new figure.
    """
    figure, ((ax,),) = panels(ax, 1, 1, (6.6, 3.8))
    shades = mpl.colormaps["viridis"](np.linspace(0, 0.85, table.shape[1]))
    styles = zip(color_cycle(color, shades if ordered else PALETTE), cycle(_MARKERS), strict=False)
    for (title, column), (own, marker) in zip(table.items(), styles, strict=False):
        ax.plot(column.to_numpy(), color=own, marker=marker, label=literal(title))
    name_ticks(ax.xaxis, table.index)
    ax.set(xlabel=(name := str(table.index.name or ""))[:1].upper() + name[1:], ylabel=ylabel)
    legend_beside(ax, title=table.columns.name)
    return figure


def plot_development(
    curves: pd.DataFrame,
    layerwise: pd.DataFrame,
    title: str = "",
    *,
    color: Colors = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw accuracy and similarity over training, and layerwise similarity at some steps.

    Parameters
    ----------
    curves : DataFrame
        "accuracy" and "cascade", by step.
    layerwise : DataFrame of shape (n_layers, n_steps)
        Each layer's similarity at some steps of training.
    title : str, default=""
        Shown above the plot.
    color : colour, sequence of colours, or None, default=None
        In place of the plot's own; several are used in turn.
    ax : Axes or None, default=None
        Where to draw. None makes a new figure.
    """
    figure, ((left, right),) = panels(ax, 1, 2, (10.5, 4.2))
    top, bottom = panels(left, 2, 1, (0, 0), sharex=True)[1][:, 0]
    colors = color_cycle(color)
    top.plot(curves["accuracy"], ".-", color=next(colors))
    top.set(ylabel="Frame accuracy", title=title)
    bottom.plot(curves["cascade"], ".-", color=next(colors))
    bottom.set(ylabel="Cascade similarity", xlabel="Training step")
    plot_lines(layerwise, "Layerwise similarity", ordered=True, ax=right)
    return figure


def plot_accuracy_and_similarity(
    accuracy: ArrayLike,
    cascade: ArrayLike,
    title: str = "",
    *,
    accuracy_intervals: ArrayLike | None = None,
    cascade_intervals: ArrayLike | None = None,
    chance: float = np.nan,
    color: Colors = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw one point per network.

    Parameters
    ----------
    accuracy, cascade : arrays of shape (n_networks,)
        Each network's frame accuracy and cascade similarity.
    title : str, default=""
        Shown above the plot.
    accuracy_intervals, cascade_intervals : arrays of shape (n_networks, 2) or None, default=None
        The lower and upper ends of error bars.
    chance : float, default=nan
        The accuracy of guessing, which is drawn as a line.
    color : colour, sequence of colours, or None, default=None
        In place of the plot's own; several are used in turn.
    ax : Axes or None, default=None
        Where to draw. None makes a new figure.
    """
    figure, ((ax,),) = panels(ax, 1, 1, (6, 3.8))
    own = next(color_cycle(color))
    ax.scatter(accuracy, cascade, color=own, zorder=3)
    bars: dict[str, Any] = {"color": own, "alpha": 0.35, "linewidth": 1}
    if accuracy_intervals is not None:
        ax.hlines(cascade, *np.transpose(accuracy_intervals), **bars)
    if cascade_intervals is not None:
        ax.vlines(accuracy, *np.transpose(cascade_intervals), **bars)
    if not np.isnan(chance):
        ax.axvline(chance, color=GREY, linestyle="--", label="Chance")
        legend_beside(ax)
    ax.set(xlabel="Frame accuracy", ylabel="Cascade similarity")
    ax.set_title(title, fontsize="medium")
    return figure


def plot_cascade_scores(
    scores: pd.DataFrame, title: str = "", *, color: Colors = None, ax: Axes | None = None
) -> Figure:
    """Draw each seed's cascade similarity, over bars of its system's mean presence and match.

    Parameters
    ----------
    scores : DataFrame
        One row per seed, with "system", "cascade", "presence" and "match". A line marks the mean of
        the first system.
    title : str, default=""
        Shown above the plot.
    color : colour, sequence of colours, or None, default=None
        In place of the plot's own; several are used in turn.
    ax : Axes or None, default=None
        Where to draw. None makes a new figure.
    """
    means = scores.groupby("system", sort=False)[["cascade", "presence", "match"]].mean()
    figure, ((ax,),) = panels(ax, 1, 1, (7, 1.6 + 0.36 * len(means)))
    rows = np.arange(len(means))
    ax.barh(rows, means["presence"], 0.6, color="#D0D0D0", label="Presence: kinds of tuning")
    ax.barh(
        rows,
        means["match"],
        0.6,
        means["presence"],
        color=next(color_cycle(color, [SKY])),
        label="Match: frequencies",
    )
    own_rows = means.index.get_indexer(scores["system"])
    ax.scatter(scores["cascade"], own_rows, s=12, color="black", label="One seed", zorder=3)
    ax.axvline(means["cascade"].iloc[0], color=RED, linewidth=1)
    name_ticks(ax.yaxis, means.index)
    ax.set(xlabel="Cascade similarity", title=literal(title), ylim=(len(means) - 0.5, -0.5))
    legend_beside(ax)
    return figure


def plot_distribution(
    samples: Mapping[Any, ArrayLike],
    xlabel: str,
    *,
    mark: float | None = None,
    color: Colors = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw a histogram of each named sample, one above the other, with its SD.

    Parameters
    ----------
    samples : mapping of name to 1-D array
        NaN values are left out.
    xlabel : str
        The label of the x axis.
    mark : float or None, default=None
        A value to point at, from above the histograms.
    color : colour, sequence of colours, or None, default=None
        In place of the plot's own; several are used in turn.
    ax : Axes or None, default=None
        Where to draw. None makes a new figure.
    """
    defined = {name: pd.Series(np.ravel(values)).dropna() for name, values in samples.items()}
    bins = np.histogram_bin_edges(np.concatenate([*defined.values()]), 30).tolist()
    figure, axes = panels(
        ax, len(defined), 1, (5, 1.4 + 0.7 * len(defined)), sharex=True, sharey=True
    )
    rows = zip(axes[::-1], defined.items(), color_cycle(color, [BLUE]), strict=False)
    for (panel,), (name, values), own in rows:
        panel.hist(values, bins, color=own)
        panel.set_ylabel(literal(name), rotation=0, ha="right", va="center")
        spread = f"SD {values.std():.2g}" if len(values) > 1 else f"n = {len(values)}"
        panel.text(1.02, 0.5, spread, va="center", transform=panel.transAxes, size="small")
    if mark is not None:
        above = axes[0, 0].get_xaxis_transform()
        axes[0, 0].plot(mark, 1.08, "v", color=RED, transform=above, clip_on=False)
        axes[0, 0].annotate(
            f"Observed: {mark:.3g}", (mark, 1.2), xycoords=above, ha="right", size="small"
        )
    axes[-1, 0].set_xlabel(xlabel)
    return figure
