"""Linear receptive fields."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from skneuro._types import Floats
from skneuro.viz._style import ColorMap, color_scale, literal, panels


def plot_receptive_fields(
    fields: Mapping[str, Floats],
    lags: Floats,
    frequencies: ArrayLike | None = None,
    *,
    n_columns: int = 4,
    cmap: ColorMap = None,
    vmin: float | None = None,
    vmax: float | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw receptive fields, each over its own largest weight.

    Parameters
    ----------
    fields : mapping of title to array of shape (n_features, n_lags)
        The weights.
    lags : array of shape (n_lags,)
        In seconds.
    frequencies : array of shape (n_features,) or None, default=None
        In Hz. None numbers the features.
    n_columns : int, default=4
        Panels from left to right.
    cmap : str, Colormap or None, default=None
        In place of the plot's own colour map.
    vmin, vmax : float or None, default=None
        The values at the ends of the colour bar.
    ax : Axes or None, default=None
        Where to draw. None makes a new figure.
    """
    n_columns = min(n_columns, len(fields))
    n_rows = -(-len(fields) // n_columns)
    size = (1.6 + 2.6 * n_columns, 0.6 + 1.9 * n_rows)
    figure, axes = panels(ax, n_rows, n_columns, size, sharex=True, sharey=True)
    colors = color_scale(cmap, vmin, vmax, "RdBu_r", CenteredNorm(halfrange=1))
    for panel, (title, field) in zip(axes.flat, fields.items(), strict=False):
        rows = np.arange(len(field))
        image = panel.pcolormesh(1000 * lags, rows, field / (np.abs(field).max() or 1), **colors)
        panel.set_title(literal(title), size="medium")
    if frequencies is not None:
        ticks = np.unique(np.linspace(0, len(rows) - 1, 5).astype(int))
        axes[0, 0].set_yticks(ticks, [f"{hz / 1000:.3g}" for hz in np.asarray(frequencies)[ticks]])
    for panel in axes[:, 0]:
        panel.set_ylabel("Feature" if frequencies is None else "Frequency (kHz)")
    for panel in axes[-1]:
        panel.set_xlabel("Delay (ms)")
    for panel in axes.flat[len(fields) :]:
        panel.set_visible(False)
    figure.colorbar(image, ax=axes, label="Weight, over the largest")
    return figure
