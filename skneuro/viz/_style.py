"""Colours, panels and axes that the plots share."""

from collections.abc import Iterable
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import StrMethodFormatter

# Okabe and Ito's palette, which stays distinct under colour blindness.
BLUE, ORANGE, GREEN, RED, PURPLE, SKY = (
    "#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9",
)  # fmt: skip
PALETTE = (BLUE, RED, GREEN, ORANGE, PURPLE, SKY)
GREY = "#7F7F7F"
RATE_LABEL = "Modulation rate (Hz)"
_SCORE_NAMES = {
    "roc_auc": "AUC",
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "r2": "R²",
}
MEASURE_NAMES = {
    "tbmf": "Temporal best",
    "tucf": "Temporal cutoff",
    "rbmf": "Rate best",
    "rucf": "Rate cutoff",
}


def panels(
    ax: Axes | None, n_rows: int, n_columns: int, size: tuple[float, float], **shared: Any
) -> tuple[Figure, Any]:
    """Give a figure and a 2-D array of axes: new, `size` inches in all, or in `ax`'s place."""
    if ax is None:
        return plt.subplots(
            n_rows, n_columns, figsize=size, layout="constrained", squeeze=False, **shared
        )
    figure: Any = ax.get_figure(root=True)
    if n_rows == n_columns == 1:
        return figure, np.array([[ax]])
    place = ax.get_subplotspec()
    if place is None:
        raise ValueError("This plot has several panels, so ax must come from plt.subplots.")
    ratios = {key: shared.pop(key) for key in ("width_ratios", "height_ratios") if key in shared}
    axes = place.subgridspec(n_rows, n_columns, **ratios).subplots(squeeze=False, **shared)
    ax.remove()
    return figure, axes


def literal(text: Any) -> str:
    """Keep a user's text from being read as mathematics."""
    return str(text).replace("$", r"\$")


def measure_name(scoring: str) -> str:
    """Spell a scorer's name for an axis label."""
    return _SCORE_NAMES.get(scoring, scoring)


def name_ticks(axis: Axis, names: Iterable[Any], **text: Any) -> None:
    """Label the positions 0, 1, ... with users' names."""
    labels = [literal(name) for name in names]
    axis.set_ticks(range(len(labels)), labels, **text)


def log_edges(centres: Any) -> Any:
    """Give the borders of cells around positive, rising values on a logarithmic axis."""
    steps = np.sqrt(centres[1:] / centres[:-1])
    first, last = steps[[0, -1]] if len(steps) else (1.1, 1.1)
    return np.r_[centres[0] / first, centres[:-1] * steps, centres[-1] * last]


def hertz_axis(ax: Axes, which: str) -> None:
    """Make the "x" or "y" axis logarithmic, with plain numbers for labels."""
    ax.set(**{f"{which}scale": "log"})
    getattr(ax, f"{which}axis").set_major_formatter(StrMethodFormatter("{x:g}"))
