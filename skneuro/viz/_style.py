"""Colours, panels and axes that the plots share."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import cycle
from typing import Any, TypeAlias
from weakref import WeakKeyDictionary

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import CenteredNorm, Colormap, LogNorm, Normalize, is_color_like
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, StrMethodFormatter
from matplotlib.typing import ColorType

from skneuro._types import Floats

Colors: TypeAlias = ColorType | Sequence[ColorType] | None
ColorMap: TypeAlias = str | Colormap | None

# Okabe and Ito's palette, which stays distinct under colour blindness.
BLUE, ORANGE, GREEN, RED, PURPLE, SKY = (
    "#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9",
)  # fmt: skip
PALETTE = (BLUE, RED, GREEN, ORANGE, PURPLE, SKY)
GREY = "#7F7F7F"
RATE_LABEL = "Modulation rate (Hz)"
_LETTERS_ON_AN_AXIS, _LETTER_INCHES = 40, 0.06
# The figures that we made may grow to fit long names. Users' figures keep their size.
_OWN_HEIGHTS: WeakKeyDictionary[Figure, float] = WeakKeyDictionary()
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
    """Return a figure and a 2-D array of axes: new, `size` inches in all, or in `ax`'s place.

    Parameters
    ----------
    ax : Axes or None
        Where to draw. None makes a new figure.
    n_rows : int
        Panels from top to bottom.
    n_columns : int
        Panels from left to right.
    size : (float, float)
        The width and height of a new figure, in inches.
    **shared
        Passed to ``subplots``, such as ``sharex``.
    """
    if ax is None:
        new, axes = plt.subplots(
            n_rows, n_columns, figsize=size, layout="constrained", squeeze=False, **shared
        )
        _OWN_HEIGHTS[new] = size[1]
        return new, axes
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


def color_cycle(color: Colors, default: Iterable[ColorType] = PALETTE) -> Iterator[ColorType]:
    """Go round the user's one colour or several, or else round the plot's own."""
    chosen: Any = [color] if is_color_like(color) or isinstance(color, str) else color
    if color is not None and not (len(chosen) and all(map(is_color_like, chosen))):
        raise ValueError(f"color must be a colour or a list of colours; got {color!r}.")
    return cycle(default if color is None else chosen)


def color_scale(
    cmap: ColorMap, vmin: float | None, vmax: float | None, default: str, norm: Normalize
) -> dict[str, Any]:
    """Make an image's ``cmap`` and ``norm``, with the user's choices before the plot's own."""
    if isinstance(norm, CenteredNorm) and (vmin, vmax) != (None, None):
        # One limit alone keeps the scale symmetric, if it lies on its own side of the centre.
        if vmin is None and vmax is not None and vmax > norm.vcenter:
            vmin = 2 * norm.vcenter - vmax
        if vmax is None and vmin is not None and vmin < norm.vcenter:
            vmax = 2 * norm.vcenter - vmin
        norm = Normalize()
    if isinstance(norm, LogNorm) and any(v is not None and v <= 0 for v in (vmin, vmax)):
        raise ValueError("This colour scale is logarithmic, so vmin and vmax must be positive.")
    if (vmin, vmax) != (None, None):
        norm.vmin, norm.vmax = (
            norm.vmin if vmin is None else vmin,
            norm.vmax if vmax is None else vmax,
        )
    return {"cmap": mpl.colormaps.get_cmap(default if cmap is None else cmap), "norm": norm}


def legend_beside(ax: Axes, **options: Any) -> None:
    """Put the legend to the right of a panel, where it hides nothing."""
    ax.legend(frameon=False, fontsize="small", loc="upper left", bbox_to_anchor=(1, 1), **options)


def literal(text: object) -> str:
    """Keep a user's text from being read as mathematics.

    Parameters
    ----------
    text : object
        A user's name for something.
    """
    return str(text).replace("$", r"\$")


def measure_name(scoring: str) -> str:
    """Spell a scorer's name for an axis label.

    Parameters
    ----------
    scoring : str
        scikit-learn's name of the score.

    Examples
    --------
    >>> measure_name("roc_auc")
    'AUC'
    """
    return _SCORE_NAMES.get(scoring, scoring)


def name_ticks(axis: Axis, names: Iterable[Any], **text: Any) -> None:
    """Label the positions 0, 1, ... with users' names."""
    labels = [literal(name) for name in names]
    longest = max(map(len, labels), default=0)
    is_crowded = longest > 3 and longest * len(labels) > _LETTERS_ON_AN_AXIS
    if axis is axis.axes.xaxis and is_crowded and "rotation" not in text:
        text = {"fontsize": 8, **text, "rotation": 90}
        figure: Any = axis.get_figure(root=True)
        if height := _OWN_HEIGHTS.get(figure):
            figure.set_figheight(max(figure.get_figheight(), height + _LETTER_INCHES * longest))
    axis.set_ticks(range(len(labels)), labels, **text)


def layer_label(layer: object) -> str:
    """Name a layer beside a low panel. A long name is broken after a dot."""
    if not isinstance(layer, str):
        return f"Layer {layer}"
    return literal(layer.replace(".", ".\n", 1) if len(layer) > 16 else layer)


def log_edges(centres: Floats) -> Any:
    """Return the borders of cells around positive, rising values on a logarithmic axis."""
    steps = np.sqrt(centres[1:] / centres[:-1])
    first, last = steps[[0, -1]] if len(steps) else (1.1, 1.1)
    return np.r_[centres[0] / first, centres[:-1] * steps, centres[-1] * last]


def hertz_axis(ax: Axes, which: str) -> None:
    """Make the "x" or "y" axis logarithmic, with plain numbers for labels."""
    ax.set(**{f"{which}scale": "log"})
    axis = getattr(ax, f"{which}axis")
    axis.set_major_formatter(StrMethodFormatter("{x:g}"))
    # A tick at every digit would take most of the time of a figure with many panels.
    axis.set_minor_locator(LogLocator(subs=(2, 5)))
