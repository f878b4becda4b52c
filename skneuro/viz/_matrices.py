"""Labelled matrices: layers against regions, and true against predicted classes."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from skneuro.viz._style import GREY, ColorMap, color_scale, literal, name_ticks, panels

_MAX_ANNOTATED = 20  # classes; with more, the numbers no longer fit their cells


def plot_similarity(
    matrices: Mapping[str, pd.DataFrame],
    *,
    normalize: bool = False,
    cmap: ColorMap = None,
    vmin: float | None = None,
    vmax: float | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw layer-by-region similarity matrices on one colour scale.

    Parameters
    ----------
    matrices : mapping of title to DataFrame of shape (n_regions, n_layers)
        One panel for each. NaN cells are hatched.
    normalize : bool, default=False
        Divide each region by its highest value.
    cmap : str, Colormap or None, default=None
        In place of the plot's own colour map.
    vmin : float or None, default=None
        The value at the lower end of the colour bar.
    vmax : float or None, default=None
        The value at the upper end of the colour bar.
    ax : Axes or None, default=None
        Where to draw. None makes a new figure.
    """
    label = "Similarity over the region's best" if normalize else "Similarity"
    tables = {
        title: (m.div(m.max(axis=1).replace(0, 1), axis=0) if normalize else m).rename_axis(
            index="Region", columns="Layer"
        )
        for title, m in matrices.items()
    }
    return plot_matrices(tables, label, cmap=cmap, vmin=vmin, vmax=vmax, ax=ax)


def plot_matrices(
    tables: Mapping[str, pd.DataFrame],
    label: str,
    *,
    cmap: ColorMap = None,
    vmin: float | None = None,
    vmax: float | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw tables of values from 0 to 1 on one colour scale, with their first row at the bottom.

    Parameters
    ----------
    tables : mapping of title to DataFrame
        The names of its two indices label the axes.
    label : str
        For the colour bar.
    cmap : str, Colormap or None, default=None
        In place of the plot's own colour map.
    vmin : float or None, default=None
        The value at the lower end of the colour bar.
    vmax : float or None, default=None
        The value at the upper end of the colour bar.
    ax : Axes or None, default=None
        Where to draw. None makes a new figure.
    """
    n_columns = min(2, len(tables))
    n_rows = -(-len(tables) // n_columns)
    size = (1.2 + 4.2 * n_columns, 0.6 + 2.9 * n_rows)
    figure, axes = panels(ax, n_rows, n_columns, size, sharey=True)
    colors = color_scale(cmap, vmin, vmax, "viridis", Normalize(0, 1))
    for panel, (title, table) in zip(axes.flat, tables.items(), strict=False):
        image = panel.imshow(table, origin="lower", aspect="auto", **colors)
        for row, column in np.argwhere(table.isna()):
            cell = Rectangle(
                (column - 0.5, row - 0.5), 1, 1, hatch="///", fill=False, color=GREY, lw=0
            )
            panel.add_patch(cell)
        name_ticks(panel.xaxis, table.columns, fontsize=min(10, 150 / table.shape[1]))
        name_ticks(panel.yaxis, table.index)
        panel.set(title=literal(title), xlabel=table.columns.name)
    for panel in axes[:, 0]:
        panel.set_ylabel(table.index.name)
    for panel in axes.flat[len(tables) :]:
        panel.set_visible(False)
    if any(table.isna().any(axis=None) for table in tables.values()):
        label += "\n(hatched: not measurable)"
    figure.colorbar(image, ax=axes, label=label)
    return figure


def plot_confusion(
    counts: Any,
    *,
    cmap: ColorMap = None,
    vmin: float | None = None,
    vmax: float | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw a confusion matrix, with each true class's frames as 100%.

    Parameters
    ----------
    counts : DataFrame or array of shape (n_classes, n_classes)
        True classes in rows, as from ``DilatedConvClassifier.confusion_matrix``.
    cmap : str, Colormap or None, default=None
        In place of the plot's own colour map.
    vmin : float or None, default=None
        The value at the lower end of the colour bar.
    vmax : float or None, default=None
        The value at the upper end of the colour bar.
    ax : Axes or None, default=None
        Where to draw. None makes a new figure.

    Examples
    --------
    >>> plot_confusion([[9, 1], [3, 7]], cmap="Greys").axes[0].get_title()
    'Frame accuracy 80.0%'
    """
    table = pd.DataFrame(counts)
    percent = 100 * table.div(table.sum(axis=1), axis=0).to_numpy(dtype=float)
    side = 3 + 0.35 * min(len(table), 25)
    figure, ((ax,),) = panels(ax, 1, 1, (side + 1, side))
    image = ax.imshow(percent, **color_scale(cmap, vmin, vmax, "Blues", Normalize(0, 100)))
    if len(table) <= _MAX_ANNOTATED:
        for row, column in np.argwhere(percent >= 0.5):
            value = percent[row, column]
            color = "white" if value > 55 else "black"
            ax.text(column, row, f"{value:.0f}", ha="center", va="center", color=color, size=8)
    name_ticks(ax.xaxis, table.columns, rotation=45, ha="right", rotation_mode="anchor")
    name_ticks(ax.yaxis, table.index)
    title = f"Frame accuracy {np.nanmean(percent.diagonal()):.1f}%"
    ax.set(xlabel="Predicted class", ylabel="True class", title=title)
    figure.colorbar(image, ax=ax, label="Share of the true class's frames (%)", shrink=0.8)
    return figure
