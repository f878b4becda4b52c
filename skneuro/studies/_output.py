"""Write a study's figures and tables."""

import io
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.figure import Figure

from skneuro._writing import write_atomically


def save_figures(figures: Iterable[tuple[str, Figure]], folder: Path) -> None:
    """Write each figure as a PNG, and close it."""
    for name, figure in figures:
        content = io.BytesIO()
        figure.savefig(content, format="png", dpi=110)
        plt.close(figure)
        write_atomically(folder / f"{name}.png", content.getvalue())


def save_tables(tables: Mapping[str, pd.DataFrame], folder: Path) -> None:
    """Write each table as a CSV that spreadsheets open as it is."""
    for name, table in tables.items():
        text = table.rename(columns=_as_text).map(_as_text).to_csv(index=False)
        write_atomically(folder / f"{name}.csv", text.encode("utf-8-sig"))


def _as_text(value: Any) -> Any:
    """Keep a spreadsheet from running a user's name as a formula."""
    is_formula = isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{value}" if is_formula else value
