"""Plots of a single unit."""

from collections.abc import Callable, Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from skneuro.viz._style import (
    BLUE,
    GREY,
    ORANGE,
    RATE_LABEL,
    Colors,
    color_cycle,
    hertz_axis,
    literal,
    panels,
)


def plot_unit_curves(
    rates: ArrayLike,
    synchrony: ArrayLike,
    activity: ArrayLike,
    baseline: float,
    *,
    types: tuple[str, str] | None = None,
    title: str = "",
    color: Colors = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw a unit's temporal and rate modulation transfer functions.

    Parameters
    ----------
    rates, synchrony, activity : arrays of shape (n_rates,)
        Modulation rates in Hz, and the unit's vector strength and mean activity at each.
    baseline : float
        Activity under unmodulated noise.
    types : (str, str) or None, default=None
        The type of each curve, for the legends.
    title : str, default=""
        Shown above the plot.
    color : colour, sequence of colours, or None, default=None
        In place of the plot's own; several are used in turn.
    ax : Axes or None, default=None
        Where to draw. None makes a new figure.
    """
    figure, axes = panels(ax, 2, 1, (4.5, 5), sharex=True)
    top, bottom = axes[:, 0]
    temporal, rate = types or ("synchrony", "activity")
    colors = color_cycle(color, [BLUE, ORANGE])
    top.plot(rates, synchrony, ".-", color=next(colors), label=temporal)
    top.set(ylabel="Vector strength", ylim=(0, None), title=literal(title))
    bottom.plot(rates, activity, ".-", color=next(colors), label=rate)
    bottom.axhline(baseline, color=GREY, linestyle="--", label="unmodulated")
    bottom.set(ylabel="Mean activity", xlabel=RATE_LABEL)
    hertz_axis(bottom, "x")
    top.legend(frameon=False)
    bottom.legend(frameon=False)
    return figure


def plot_unit_traces(
    traces: Mapping[float, tuple[ArrayLike, ArrayLike]],
    sfreq: float,
    *,
    beside: Callable[[Axes], object] | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw stimuli and a unit's responses to them, one row per modulation rate.

    Parameters
    ----------
    traces : mapping of rate in Hz to (stimulus, activity), each of shape (n_times,)
        The waveforms to draw in each row.
    sfreq : float
        Sampling rate in Hz.
    beside : callable or None, default=None
        Draws a further plot into the axes that it is given, to the right.
    ax : Axes or None, default=None
        Where to draw. None makes a new figure.
    """
    n_columns = 2 if beside is None else 3
    figure, columns = panels(ax, 1, n_columns, (3.8 * n_columns, 1 + 1.1 * max(3, len(traces))))
    for index, (title, color) in enumerate([("Stimulus", GREY), ("Activity", BLUE)]):
        rows = panels(columns[0, index], len(traces), 1, (0, 0), sharey=True)[1][:, 0]
        for row, (rate, pair) in zip(rows, traces.items(), strict=True):
            values = np.asarray(pair[index])
            row.plot(1000 * np.arange(len(values)) / sfreq, values, color=color, linewidth=0.6)
            row.set(ylabel="" if index else f"{rate:g} Hz", xmargin=0)
        rows[0].set_title(title)
        rows[-1].set_xlabel("Time (ms)")
    if beside is not None:
        beside(columns[0, 2])
    return figure
