"""Matrices of conditions against conditions."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm, Normalize
from matplotlib.figure import Figure

from skneuro.viz._style import ColorMap, color_scale, literal, measure_name, panels

_MAX_NAMES = 40


def plot_condition_matrix(
    matrix: Any,
    *,
    chance: float = np.nan,
    measure: str = "",
    cmap: ColorMap = None,
    vmin: float | None = None,
    vmax: float | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw dissimilarities or confusions. Of more than 40 conditions, only some are named.

    Parameters
    ----------
    matrix : DataFrame or array of shape (n_conditions, n_conditions)
        NaN cells are grey.
    chance : float, default=nan
        The centre of the colour scale. With NaN the scale starts at 0.
    measure : str, default=""
        What the values are.
    cmap : str, Colormap or None, default=None
        In place of the plot's own colour map.
    vmin, vmax : float or None, default=None
        The values at the ends of the colour bar.
    ax : Axes or None, default=None
        Where to draw. None makes a new figure.

    Examples
    --------
    >>> figure = plot_condition_matrix([[0.5, 0.9], [0.9, 0.5]], chance=0.5, measure="roc_auc")
    >>> figure.axes[1].get_ylabel()
    'AUC'
    """
    table = pd.DataFrame(matrix)
    figure, ((ax,),) = panels(ax, 1, 1, (5.6, 4.6))
    default = ("Blues", Normalize(0)) if np.isnan(chance) else ("RdBu_r", CenteredNorm(chance))
    colors = color_scale(cmap, vmin, vmax, *default)
    colors["cmap"] = colors["cmap"].with_extremes(bad="0.85")
    image = ax.imshow(table.to_numpy(dtype=float), interpolation="nearest", **colors)
    named = np.arange(0, len(table), -(-len(table) // _MAX_NAMES))
    size = min(10, 240 / len(named))
    ax.set_xticks(named, map(literal, table.columns[named]), fontsize=size, rotation=90)
    ax.set_yticks(named, map(literal, table.index[named]), fontsize=size)
    figure.colorbar(image, ax=ax, label=literal(measure_name(measure)))
    return figure
