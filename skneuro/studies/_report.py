"""A folder of results: CSV tables, PNG figures, and one self-contained HTML report."""

import html
import os
import platform
import tempfile
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

import mne
import pandas as pd
from matplotlib.figure import Figure

import skneuro
from skneuro.studies._output import save_figures, save_tables

_MANIFEST = ".skneuro-files"
_MAX_ROWS = 20  # of a table in the report; the CSV has them all
_LIBRARIES = ("numpy", "scipy", "scikit-learn", "mne", "torch", "skorch", "numba")


@dataclass
class Results:
    """What a command found. All text is plain, and is escaped on its way into the page.

    Attributes
    ----------
    title : str
    summary : list of str
        The numbers that matter, a line each.
    methods : list of str
        Paragraphs made from the settings that were used.
    seed : the random seed
    tables : mapping of file name to DataFrame
    figures : callable
        Takes no arguments, and yields (file name, Figure). Each `save` calls it afresh.
    models : mapping of file name to fitted model
    """

    title: str
    summary: list[str]
    methods: list[str]
    seed: Any
    tables: Mapping[str, pd.DataFrame]
    figures: Callable[[], Iterable[tuple[str, Figure]]]
    models: Mapping[str, Any] = field(default_factory=dict)

    def save(self, folder: str | os.PathLike[str]) -> str:
        """Write everything, and give the summary. No file appears until all are ready."""
        path = Path(folder)
        path.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".draft-", dir=path) as name:
            draft = Path(name)
            save_tables(self.tables, draft)
            for file, model in self.models.items():
                skneuro.models.save_model(model, draft / file)
            self._write_page(draft, save_figures(self.figures(), draft))
            written = sorted(file.name for file in draft.iterdir())
            manifest = path / _MANIFEST
            earlier = manifest.read_text(encoding="utf-8").split("\n") if manifest.exists() else []
            (draft / _MANIFEST).write_text("\n".join(written), encoding="utf-8")
            # An earlier run's files would pass for this one's. Anyone else's stay.
            for stale in [
                file for file in path.iterdir() if file.name in set(earlier) - set(written)
            ]:
                stale.unlink()
            for file in [*written, _MANIFEST]:
                (draft / file).replace(path / file)
        return "\n".join([*self.summary, f"Report: {path / 'report.html'}"])

    def _write_page(self, folder: Path, figures: list[Path]) -> None:
        def paragraphs(lines: list[str]) -> str:
            return "".join(f"<p>{html.escape(line)}</p>" for line in lines)

        versions = [f"skneuro {skneuro.__version__}", f"Python {platform.python_version()}"]
        versions += [f"{name} {version(name)}" for name in _LIBRARIES]
        with mne.use_log_level("error"):
            report = mne.Report(title=self.title, image_format="png")
            report.add_html(paragraphs(self.summary), "Summary", tags="summary")
            for file in figures:
                report.add_image(file, _heading(file.stem), tags="figures")
            for name, table in self.tables.items():
                shown = table.head(_MAX_ROWS).to_html(
                    index=False, border=0, na_rep="", justify="left", float_format="{:.4g}".format,
                    classes="table table-sm table-striped",
                )  # fmt: skip
                note = paragraphs(
                    [f"{min(len(table), _MAX_ROWS)} of {len(table)} rows of {name}.csv"]
                )
                report.add_html(
                    f'<div class="table-responsive">{shown}</div>{note}',
                    f"Table: {_heading(name)}",
                    tags="tables",
                )
            closing = [f"Seed: {self.seed}. Versions: {', '.join(versions)}."]
            report.add_html(paragraphs(self.methods + closing), "Methods", tags="methods")
            report.save(folder / "report.html", open_browser=False)


def check_folder(folder: str | os.PathLike[str], overwrite: bool) -> Path:
    """Make sure, before any work, that results can go to `folder` and replace nothing unasked."""
    path = Path(folder)
    nearest = next(parent for parent in [path, *path.absolute().parents] if parent.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise NotADirectoryError(f"{nearest} is not a folder that can be written to.")
    if not overwrite and path.exists() and any(not f.name.startswith(".") for f in path.iterdir()):
        raise FileExistsError(
            f"{path} already holds files. Choose another folder, or pass --overwrite."
        )
    return path


def _heading(name: str) -> str:
    return (
        name.replace("_", " ")
        .replace("figure0", "figure")
        .replace("figure", "figure ")
        .capitalize()
    )
