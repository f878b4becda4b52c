"""What `studies.oddball` returns, with counterparts of the paper's figures and table."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import mne
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from skneuro import models, probes, stats, viz
from skneuro.studies._output import save_figures, save_tables
from skneuro.viz import literal, panels


@dataclass(frozen=True, eq=False, repr=False)
class OddballStudy:
    """The results of the oddball study.

    Attributes
    ----------
    timewise, generalized : mapping of contrast to ClusterResult
        Curves are tested above chance, and matrices on both sides of it.
    averages : mapping of condition to array of shape (n_channels, n_times)
        The grand averages. One or two channels are averaged into one.
    selection : SeedSelection
        ``selection.best`` is the model that is analysed.
    validation : mapping
        Held-out scores, for "trials" and for each "stimulus"; see `cross_validate_responses`.
    probe : fitted LatencyProbe
    stability : DataFrame
        The class counts over seeds.
    sweeps : mapping of parameter to ToneSweep
    settings : mapping
    """

    timewise: Mapping[str, stats.ClusterResult]
    generalized: Mapping[str, stats.ClusterResult]
    averages: Mapping[str, NDArray[np.float64]]
    selection: models.SeedSelection
    validation: Mapping[str, pd.DataFrame]
    probe: probes.LatencyProbe
    stability: pd.DataFrame
    sweeps: Mapping[str, probes.ToneSweep]
    settings: Mapping[str, Any]

    def to_frame(self) -> pd.DataFrame:
        """Tabulate the significant clusters of every contrast."""
        tables = {
            (analysis, name): result.to_frame().query("significant")
            for analysis, results in [
                ("timewise", self.timewise),
                ("generalized", self.generalized),
            ]
            for name, result in results.items()
        }
        frame = pd.concat(tables, names=["analysis", "contrast", None]).drop(columns="significant")
        return frame.reset_index(["analysis", "contrast"]).reset_index(drop=True)

    def tables(self) -> dict[str, pd.DataFrame]:
        """Give every table by name. "table1" is the paper's."""
        tuning = self.probe.tuning_
        return {
            "clusters": self.to_frame(),
            "seeds": self.selection.to_frame(),
            **{f"held_out_{name}": table for name, table in self.validation.items()},
            "table1": tuning.class_table().reset_index(),
            "class_stability": self.stability.reset_index(),
            "units": tuning.to_frame(),
            "entropy": tuning.entropy_table().reset_index(),
            "silencing": self.probe.silencing_effects().reset_index(),
        }

    def figures(self) -> Iterator[tuple[str, Figure]]:
        """Draw the counterparts of the paper's Figures 1 to 8, one at a time."""
        tuning = self.probe.tuning_
        drawings = {
            "1_decoding": self.plot,
            "2_generalization": self._plot_generalization,
            "3_training": self.selection.plot,
            "4_activations": self._plot_activations,
            "5_unit_classes": tuning.plot_traces,
            "6_principal_components": tuning.plot_pca,
            "7_entropy": tuning.plot_entropy,
            "8_sweeps": self._plot_sweeps,
        }
        for name, draw in drawings.items():
            figure = draw()
            if self.settings["simulated"]:
                figure.suptitle("Simulated data", x=0.005, ha="left", size="small", color="0.4")
            yield f"figure{name}", figure

    def plot(self, ax: Axes | None = None) -> Figure:
        """Draw the grand averages, and each contrast's decoding over time (Figure 1)."""
        height = 3.2 + 2.4 * -(-len(self.timewise) // 4)
        figure, ((top,), (bottom,)) = panels(ax, 2, 1, (13, height), height_ratios=[3, height - 3])
        channel, gain, measure = self._display()
        curves = {name: gain * average[channel] for name, average in self.averages.items()}
        viz.plot_time_courses(self.probe.tuning_.times, curves, measure=measure, ax=top)
        self._plot_contrasts(self.timewise, bottom)
        return figure

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the figures, the tables and the best model to a new or empty folder."""
        path = self.prepare_folder(folder)
        models.save_model(self.selection.best, path / "model.safetensors")
        save_tables(self.tables(), path)
        save_figures(self.figures(), path)

    @staticmethod
    def prepare_folder(folder: str | os.PathLike[str]) -> Path:
        """Make a folder for results, and refuse one that already holds files."""
        path = Path(folder)
        path.mkdir(parents=True, exist_ok=True)
        if any(not entry.name.startswith(".") for entry in path.iterdir()):
            raise FileExistsError(f"{path} already holds files. Choose a new or empty folder.")
        return path

    def _display(self) -> tuple[int, float, str]:
        """Choose the channel with the strongest response, and MNE's usual unit for its type."""
        kind, data = self.settings["channel_type"], np.array([*self.averages.values()])
        gain, unit = (mne.defaults.DEFAULTS[key][kind] for key in ("scalings", "units"))
        return int(data.var(axis=(0, 2)).argmax()), gain, f"Response ({unit})"

    def _plot_contrasts(self, results: Mapping[str, stats.ClusterResult], ax: Any) -> Figure:
        n_columns, n_rows = min(4, len(results)), -(-len(results) // 4)
        figure, axes = panels(ax, n_rows, n_columns, (4.2 * n_columns, 3.4 * n_rows), sharey=True)
        standard = next(iter(self.probe.tuning_.conditions.values()))
        for panel, (name, result) in zip(axes.flat, results.items(), strict=False):
            result.plot(panel, onsets=[onset for onset, _ in standard.intervals])
            panel.set_title(literal(name))
            if panel.get_legend() and panel is not axes.flat[0]:
                panel.get_legend().remove()
        for panel in axes.flat[len(results) :]:
            panel.set_visible(False)
        return figure

    def _plot_generalization(self) -> Figure:
        return self._plot_contrasts(self.generalized, None)

    def _plot_activations(self) -> Figure:
        channel, gain, measure = self._display()
        predicted = self.probe.silence(None)
        outputs = {
            name: {"Average": gain * average[channel], "Model": gain * prediction[channel]}
            for (name, average), prediction in zip(self.averages.items(), predicted, strict=True)
        }
        figure = self.probe.tuning_.plot_activations(outputs)
        next(ax for ax in figure.axes if ax.get_ylabel() == "Response").set_ylabel(measure)
        return figure

    def _plot_sweeps(self) -> Figure:
        channel, gain, measure = self._display()
        figure, axes = panels(None, len(self.sweeps), 1, (8, 8), sharex=True)
        for (panel,), (name, sweep) in zip(axes, self.sweeps.items(), strict=True):
            sweep.plot(panel, channel=channel, gain=gain, measure=measure)
            panel.set_title(name.capitalize())
        return figure

    def __repr__(self) -> str:
        found = sum(result.significant.any() for result in self.timewise.values())
        return (
            f"<OddballStudy | {self.settings['n_subjects']} "
            f"{'simulated ' * self.settings['simulated']}subjects; {found} of "
            f"{len(self.timewise)} contrasts decodable; {self.selection}>"
        )
