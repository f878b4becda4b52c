"""Plots over time: curves with significance bars, and matrices with cluster outlines."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.collections import LineCollection
from matplotlib.colors import CenteredNorm, Normalize
from matplotlib.figure import Figure
from numpy.typing import ArrayLike, NDArray

from skneuro._types import Floats, Mask
from skneuro.viz._style import (
    GREY,
    PALETTE,
    ColorMap,
    Colors,
    color_cycle,
    color_scale,
    literal,
    measure_name,
    panels,
)

_MAX_NAMED_ROWS, _MAX_NAMED_COLUMNS = 40, 10
_CURVE = "skneuro-curve"


def plot_time_course(
    times: ArrayLike,
    values: ArrayLike,
    *,
    error: ArrayLike | None = None,
    chance: ArrayLike = np.nan,
    significant: ArrayLike | None = None,
    onsets: Sequence[float] = (),
    label: str | None = None,
    measure: str = "",
    time_unit: str = "s",
    color: Colors = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw a curve. Further calls on the same `ax` add curves, each with its own colour and bar.

    Parameters
    ----------
    times, values : arrays of shape (n_times,)
        The points of the curve.
    error : array of shape (n_times,) or None, default=None
        Half the width of a band.
    chance : float, or array of shape (n_times,), default=nan
        Drawn as a dotted line.
    significant : boolean array of shape (n_times,) or None, default=None
        Drawn as bars along the bottom.
    onsets : sequence of float, default=()
        Times to mark with dashed lines.
    label : str or None, default=None
        The curve's name in the legend.
    measure : str, default=""
        What the values are.
    time_unit : str, default="s"
        The unit that `times` and `onsets` are in, for the axis label.
    color : colour, sequence of colours, or None, default=None
        In place of the plot's own; several are used in turn.
    ax : Axes or None, default=None
        Where to draw. None makes a new figure.

    Examples
    --------
    >>> figure = plot_time_course([0, 0.1, 0.2], [0.5, 0.7, 0.6], chance=0.5, color="black")
    >>> figure.axes[0].get_xlabel()
    'Time (s)'
    """
    figure, ((ax,),) = panels(ax, 1, 1, (6, 3.4))
    times, values = np.asarray(times), np.asarray(values)
    n_before = sum(line.get_gid() == _CURVE for line in ax.lines)
    own = next(color_cycle(color, [PALETTE[n_before % len(PALETTE)]]))
    ax.plot(times, values, color=own, gid=_CURVE, label=label and literal(label))
    if error is not None:
        ax.fill_between(times, values - error, values + error, color=own, alpha=0.2, linewidth=0)
    dotted: dict[str, Any] = {"color": GREY, "linestyle": ":"}
    dotted["label"] = None if n_before else "Chance"
    level = np.asarray(chance, dtype=float)
    if level.ndim:
        ax.plot(times, level, **dotted)
    elif not np.isnan(level):
        ax.axhline(float(level), **dotted)
    if significant is not None:
        flips = np.flatnonzero(np.diff(np.asarray(significant, bool), prepend=False, append=False))
        ax.broken_barh(
            [(start, stop - start) for start, stop in _edges(times)[flips].reshape(-1, 2)],
            (0.015 + 0.035 * n_before, 0.025),
            color=own,
            transform=ax.get_xaxis_transform(),
        )
    for onset in onsets:
        ax.axvline(onset, color=GREY, linestyle="--", linewidth=0.8)
    ax.set(xlabel=f"Time ({time_unit})", ylabel=literal(measure_name(measure)))
    ax.margins(x=0, y=0.12)
    if ax.get_legend_handles_labels()[0]:
        ax.legend(frameon=False, fontsize="small")
    return figure


def plot_time_courses(
    times: ArrayLike,
    curves: Mapping[str, ArrayLike],
    *,
    measure: str = "",
    color: Colors = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw several named curves, each of shape (n_times,); see `plot_time_course`.

    Parameters
    ----------
    times : array of shape (n_times,)
        The time of each value, in seconds unless `time_unit` says otherwise.
    curves : mapping of name to 1-D array
        One line for each.
    measure : str, default=""
        What the values are, for the axis label.
    color : colour, sequence of colours, or None, default=None
        In place of the plot's own; several are used in turn.
    ax : Axes or None, default=None
        Where to draw. None makes a new figure.
    """
    figure, ((ax,),) = panels(ax, 1, 1, (6, 3.4))
    for (label, values), own in zip(curves.items(), color_cycle(color), strict=False):
        plot_time_course(times, values, label=label, measure=measure, color=own, ax=ax)
    return figure


def plot_time_matrix(
    rows: Any,
    times: ArrayLike,
    values: ArrayLike,
    *,
    chance: float = np.nan,
    significant: ArrayLike | None = None,
    onsets: Sequence[float] = (),
    measure: str = "",
    time_unit: str = "s",
    row_label: str = "Channel",
    column_label: str | None = None,
    cmap: ColorMap = None,
    vmin: float | None = None,
    vmax: float | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw a generalisation matrix or a channel-by-time map, with colours centred on chance.

    Parameters
    ----------
    rows : array of shape (n_rows,), or list
        Training times as an array, or a list of names, as of channels or frequencies.
    times : array of shape (n_times,)
        The time of each value, in seconds unless `time_unit` says otherwise. With `column_label`,
        the columns' names.
    values : array of shape (n_rows, n_times)
        What to draw.
    significant : boolean array like `values`, or None, default=None
        Drawn as outlines.
    row_label : str, default="Channel"
        What named rows are.
    column_label : str or None, default=None
        What the columns are, if they are not times.
    chance, onsets, measure, time_unit, ax
        As in `plot_time_course`.
    cmap : str, Colormap or None, default=None
        In place of the plot's own colour map.
    vmin : float or None, default=None
        The value at the lower end of the colour bar.
    vmax : float or None, default=None
        The value at the upper end of the colour bar.
    """
    figure, ((ax,),) = panels(ax, 1, 1, (5.6, 4.5))
    named = isinstance(rows, list)
    columns = np.asarray(times)
    x = _edges(columns if column_label is None else np.arange(len(columns)))
    y = _edges(np.arange(len(rows)) if named else np.asarray(rows))
    default = ("viridis", Normalize()) if np.isnan(chance) else ("RdBu_r", CenteredNorm(chance))
    colors = color_scale(cmap, vmin, vmax, *default)
    extent = (x[0], x[-1], y[0], y[-1])
    image = ax.imshow(
        values, origin="lower", extent=extent, aspect="auto", interpolation="nearest", **colors
    )
    if significant is not None:
        outline = _outline(np.asarray(significant, bool), x, y)
        ax.add_collection(LineCollection(outline, colors="black", linewidths=0.9), autolim=False)
    for onset in onsets:
        for draw in [ax.axvline] if named else [ax.axvline, ax.axhline]:
            draw(onset, color=GREY, linestyle="--", linewidth=0.8)
    if named:
        ax.set(xlabel=f"Time ({time_unit})", ylabel=literal(row_label))
        _name_some_ticks(ax.yaxis, rows, _MAX_NAMED_ROWS)
    else:
        ax.set(xlabel=f"Test time ({time_unit})", ylabel=f"Training time ({time_unit})")
    if column_label is not None:
        ax.set_xlabel(literal(column_label))
        _name_some_ticks(ax.xaxis, columns.tolist(), _MAX_NAMED_COLUMNS)
    figure.colorbar(image, ax=ax, label=literal(measure_name(measure)))
    return figure


def time_scale(unit: str, wanted: str | None) -> float:
    """Find the factor that converts times from `unit`, "s" or "samples", to the `wanted` one.

    Parameters
    ----------
    unit : {"s", "samples"}
        The unit that the times are in.
    wanted : {"s", "ms", "samples"} or None
        The unit to show them in. None keeps theirs.

    Examples
    --------
    >>> time_scale("s", "ms")
    1000.0
    """
    if wanted in (None, unit):
        return 1.0
    if unit != "s":
        raise ValueError(f"time_unit={wanted!r} needs times in seconds, but these are in {unit}.")
    if wanted != "ms":
        raise ValueError(f"time_unit must be 's' or 'ms'; got {wanted!r}.")
    return 1000.0


def _name_some_ticks(axis: Axis, names: list[Any], at_most: int) -> None:
    """Label the positions 0, 1, ..., or evenly spaced ones if the names would overlap."""
    shown = range(0, len(names), -(-len(names) // at_most))
    axis.set_ticks(shown, [literal(names[index]) for index in shown], fontsize="x-small")


def _edges(centres: NDArray[Any]) -> Floats:
    half = (centres[-1] - centres[0]) / (len(centres) - 1) / 2 if len(centres) > 1 else 0.5
    return np.r_[centres - half, centres[-1] + half]


def _outline(mask: Mask, x: NDArray[Any], y: NDArray[Any]) -> list[Any]:
    """List the cell borders between marked and unmarked cells. A contour would cut corners."""
    across = np.argwhere(np.diff(mask, axis=0, prepend=False, append=False))
    upright = np.argwhere(np.diff(mask, axis=1, prepend=False, append=False))
    return [[(x[j], y[i]), (x[j + 1], y[i])] for i, j in across] + [
        [(x[j], y[i]), (x[j], y[i + 1])] for i, j in upright
    ]
