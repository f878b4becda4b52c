"""A folder of results: CSV tables, PNG figures, and one self-contained HTML report."""

import html
import platform
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

import mne
import pandas as pd
from matplotlib.figure import Figure

import skneuro
from skneuro._results import Result
from skneuro._types import BaseEpochs, Estimator, PathLike
from skneuro._writing import draft_folder, naming_failures
from skneuro.datasets import StudyReader
from skneuro.studies._report._folders import REPORT, publish
from skneuro.studies._report._output import save_figures, save_tables

_MAX_ROWS = 20  # of a table in the report; the CSV has them all
_LIBRARIES = ("numpy", "scipy", "scikit-learn", "mne", "torch", "skorch", "numba")


@dataclass
class Results:
    """What a command found. All text is plain, and is escaped on its way into the page.

    Attributes
    ----------
    title : str
        The heading of the report.
    summary : list of str
        The numbers that matter, a line each.
    methods : list of str
        Paragraphs made from the settings that were used.
    seed : int or None
        The random seed, for the methods section.
    tables : mapping of file name to DataFrame
        Each is written as a CSV file.
    figures : callable
        Takes no arguments, and yields (file name, Figure or the bytes of a PNG). Each `save` calls
        it afresh.
    models : mapping of file name to fitted model
        They are written by `models.save_model`.
    saved : mapping of name to result
        Each is written to "<name>.safetensors", for `skneuro.load_result`.
    """

    title: str
    summary: list[str]
    methods: list[str]
    seed: Any
    tables: Mapping[str, pd.DataFrame]
    figures: Callable[[], Iterable[tuple[str, Figure | bytes]]]
    models: Mapping[str, Estimator] = field(default_factory=dict)
    saved: Mapping[str, Result] = field(default_factory=dict)

    def save(self, folder: PathLike, *, overwrite: bool = True) -> str:
        """Write the tables, figures, models and report. No file appears until all are ready.

        A file that skneuro did not write is never replaced. If one is in the way, the results go to
        a new subfolder, with a warning.

        Parameters
        ----------
        folder : path-like
            It is created if need be.
        overwrite : bool, default=True
            Replace the results that skneuro wrote there before. If False, they too are in the way.

        Returns
        -------
        summary : str
            The summary's lines, and the path of the report.
        """
        path = Path(folder)
        path.mkdir(parents=True, exist_ok=True)
        with draft_folder(path) as draft:
            try:
                self._write_files(draft)
            except OSError as error:
                if error.filename and Path(error.filename).parent == draft:
                    error.filename = str(path / Path(error.filename).name)  # as the user knows it
                raise
            destination = publish(draft, path, overwrite)
        return "\n".join([*self.summary, f"Report: {destination / REPORT}"])

    def with_preprocessing(self, reader: StudyReader, epochs: BaseEpochs) -> Self:
        """Add what was read and what was dropped.

        Parameters
        ----------
        reader : StudyReader
            After it has read everyone.
        epochs : mne.Epochs
            Those of any one person.
        """
        return replace(
            self,
            summary=[*self.summary, *reader.summary()],
            methods=[*reader.methods(epochs), *self.methods],
            tables={**self.tables, **reader.tables()},
        )

    def _write_files(self, folder: Path) -> None:
        save_tables(self.tables, folder)
        for file, model in self.models.items():
            skneuro.models.save_model(model, folder / file)
        for name, result in self.saved.items():
            result.save(folder / f"{name}.safetensors")
        figures = save_figures(self.figures(), folder)
        with naming_failures(folder / REPORT):
            self._write_page(folder, figures)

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
            report.save(folder / REPORT, open_browser=False)


def _heading(name: str) -> str:
    return (
        name.replace("_", " ")
        .replace("figure0", "figure")
        .replace("figure", "figure ")
        .capitalize()
    )
