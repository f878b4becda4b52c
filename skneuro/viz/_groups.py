"""Plots of group statistics: several levels over time, latencies and prevalence."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from skneuro.viz._style import BLUE, Colors, color_cycle, literal, panels
from skneuro.viz._time import plot_time_course


def plot_levels(
    times: ArrayLike,
    means: ArrayLike,
    errors: ArrayLike,
    names: Sequence[str],
    *,
    marks: ArrayLike | None = None,
    chance: ArrayLike = np.nan,
    significant: ArrayLike | None = None,
    color: Colors = None,
    ax: Axes | None = None,
    **options: Any,
) -> Figure:
    """Draw a curve with a band for each group or condition.

    Parameters
    ----------
    times : array of shape (n_times,)
        The time of each value.
    means, errors : arrays of shape (n_levels, n_times)
        The curves, and half the width of their bands.
    names : sequence of str
        One for each level.
    marks : array of shape (n_levels, 3) or None, default=None
        A time for each level, and the ends of its interval. They are drawn along the top.
    chance : float, or array of shape (n_times,), default=nan
        Drawn as a dotted line.
    significant : boolean array of shape (n_times,) or None, default=None
        Where the levels differ. It is drawn as black bars along the bottom.
    color : colour, sequence of colours, or None, default=None
        In place of the plot's own; several are used in turn.
    ax : Axes or None, default=None
        Where to draw. None makes a new figure.
    **options
        Passed to `plot_time_course`.

    Examples
    --------
    >>> figure = plot_levels([0, 1], [[1, 2], [2, 3]], [[0.1, 0.1]] * 2, ["young", "old"])
    >>> [text.get_text() for text in figure.axes[0].get_legend().get_texts()]
    ['young', 'old']
    """
    figure, ((ax,),) = panels(ax, 1, 1, (6, 3.4))
    means, errors = np.asarray(means), np.asarray(errors)
    blank = np.full(means.shape[1], np.nan)  # carries what the levels share
    plot_time_course(times, blank, chance=chance, significant=significant, color="black", ax=ax)
    for level, (name, own) in enumerate(zip(names, color_cycle(color), strict=False)):
        curve = {"error": errors[level], "label": name, "color": own, **options}
        plot_time_course(times, means[level], ax=ax, **curve)
        if marks is not None:
            time, low, high = np.asarray(marks)[level]
            height, on_top = 0.97 - 0.035 * level, ax.get_xaxis_transform()
            ax.plot([low, high], [height, height], color=own, linewidth=2, transform=on_top)
            ax.plot(time, height, "o", color=own, markersize=5, transform=on_top)
            ax.axvline(time, color=own, linestyle="--", linewidth=0.8)
    return figure


def plot_posterior(
    shares: ArrayLike,
    density: ArrayLike,
    interval: tuple[float, float],
    *,
    label: str = "",
    color: Colors = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw the posterior density of a share of the population, and shade its interval.

    Parameters
    ----------
    shares, density : arrays of shape (n_points,)
        Shares from 0 to 1, and the density at each.
    interval : (float, float)
        The shares between which to shade.
    label : str, default=""
        The curve's name in the legend.
    color : colour, sequence of colours, or None, default=None
        In place of the plot's own.
    ax : Axes or None, default=None
        Where to draw. None makes a new figure.

    Examples
    --------
    >>> plot_posterior([0, 0.5, 1], [0, 2, 0], (0.2, 0.8)).axes[0].get_ylabel()
    'Posterior density'
    """
    figure, ((ax,),) = panels(ax, 1, 1, (5, 3.2))
    shares, own = np.asarray(shares), next(color_cycle(color, [BLUE]))
    ax.plot(shares, density, color=own, label=literal(label))
    inside = (interval[0] <= shares) & (shares <= interval[1])
    ax.fill_between(shares, density, where=inside, color=own, alpha=0.2, linewidth=0)
    ax.set(xlabel="Share of the population with the effect", ylabel="Posterior density")
    ax.set(xlim=(0, 1), ylim=(0, None))
    if label:
        ax.legend(frameon=False, fontsize="small")
    return figure
