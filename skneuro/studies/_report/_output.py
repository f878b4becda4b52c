"""Lay out and write a study's figures and tables."""

import io
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.figure import Figure

from skneuro._writing import naming_failures
from skneuro.viz import literal

_DPI = 110


def fill_panels(axes: Any, results: Mapping[str, Any], onsets: Sequence[float]) -> None:
    """Plot each named result in a panel of `axes`, with one legend, and hide the spare panels."""
    for panel, (name, result) in zip(axes.flat, results.items(), strict=False):
        result.plot(panel, onsets=onsets)
        panel.set_title(literal(name))
        if panel.get_legend() and panel is not axes.flat[0]:
            panel.get_legend().remove()
    for panel in axes.flat[len(results) :]:
        panel.set_visible(False)


def save_figures(figures: Iterable[tuple[str, Figure | bytes]], folder: Path) -> list[Path]:
    """Write each figure as a PNG, and close it. Bytes are a PNG already."""
    paths = []
    for name, figure in figures:
        paths.append(folder / f"{name}.png")
        with naming_failures(paths[-1]):
            paths[-1].write_bytes(figure if isinstance(figure, bytes) else _as_png(figure))
    return paths


def render_figures(figures: Iterable[tuple[str, Any]]) -> dict[str, bytes]:
    """Turn each figure into the bytes of a PNG, and close it."""
    return {name: _as_png(figure) for name, figure in figures}


def _as_png(figure: Figure) -> bytes:
    image = io.BytesIO()
    try:
        _lay_out(figure)
        figure.savefig(image, format="png", dpi=_DPI)
    finally:
        plt.close(figure)
    return image.getvalue()


def _lay_out(figure: Figure) -> None:
    """Place the panels now. To do so itself, ``savefig`` would draw everything twice."""
    figure.set_dpi(_DPI)
    engine = figure.get_layout_engine()
    if engine is not None:
        for ax in figure.axes:
            ax.spines[:].set_in_layout(False)  # measuring one finds all its ticks once more
        engine.execute(figure)
        figure.set_layout_engine(None)


def save_tables(tables: Mapping[str, pd.DataFrame], folder: Path) -> None:
    """Write each table as a CSV that spreadsheets open as it is."""
    for name, table in tables.items():
        safe = table.rename(columns=_as_text).map(_as_text)
        path = folder / f"{name}.csv"
        with naming_failures(path):
            safe.to_csv(path, index=False, encoding="utf-8-sig")


def _as_text(value: Any) -> Any:
    """Keep a spreadsheet from running a user's name as a formula."""
    is_formula = isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{value}" if is_formula else value
