"""What `studies.am_cascade` returns, with counterparts of the paper's figures."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from skneuro import brain, viz
from skneuro.probes import ModulationProbe, ModulationTuning
from skneuro.studies._network_jobs import Network
from skneuro.studies._output import save_figures, save_tables


@dataclass(frozen=True, eq=False, repr=False)
class CascadeStudy:
    """The results of the AM-tuning study.

    Attributes
    ----------
    original : Network
        Its ``model``, test ``accuracy``, modulation ``tuning``, that of its ``untrained`` start,
        its ``development``, ``frequency`` tuning and ``confusion`` matrix.
    controls : mapping of name to Network
        Waveform following is scored at its own task.
    search, depth : ArchitectureSearch
        Random architectures of one size, and of several depths and widths.
    reference : Reference
    settings : mapping
    """

    original: Network
    controls: Mapping[str, Network]
    search: brain.ArchitectureSearch
    depth: brain.ArchitectureSearch
    reference: brain.Reference
    settings: Mapping[str, Any]

    @property
    def tunings(self) -> dict[str, ModulationTuning]:
        """The modulation tuning of the original, its untrained start and the controls."""
        controls = {name: network.tuning for name, network in self.controls.items()}
        return {"original": self.original.tuning, "untrained": self.original.untrained, **controls}

    @cached_property
    def similarities(self) -> dict[str, brain.PathwaySimilarity]:
        """Each of `tunings`, compared with the reference."""
        return {
            name: brain.compare(tuning, self.reference) for name, tuning in self.tunings.items()
        }

    @cached_property
    def tests(self) -> dict[str, brain.CascadeTest]:
        """The interval and the layer-order test of each of `tunings`."""
        seed = self.settings["random_state"]
        return {
            name: brain.cascade_test(t, self.reference, random_state=seed)
            for name, t in self.tunings.items()
        }

    def to_frame(self) -> pd.DataFrame:
        """Tabulate each condition's accuracy, similarity, interval and numbers of tuned units."""
        accuracies = {
            "original": self.original.accuracy,
            "untrained": self.original.development.curves["accuracy"].iloc[0],
        }
        accuracies |= {name: network.accuracy for name, network in self.controls.items()}
        rows = [
            {"condition": name, "accuracy": accuracies[name]}
            | self.tests[name].to_frame().iloc[0].to_dict()
            | {
                "n_temporal": np.sum(tuning.types() != "flat"),
                "n_rate": np.sum(tuning.types("activity") != "flat"),
            }
            for name, tuning in self.tunings.items()
        ]
        return pd.DataFrame(rows)

    def tables(self) -> dict[str, pd.DataFrame]:
        """Give every table by name."""
        units = {name: tuning.to_frame() for name, tuning in self.tunings.items()}
        similarity = {name: result.to_frame() for name, result in self.similarities.items()}
        return {
            "summary": self.to_frame(),
            "units": pd.concat(units, names=["condition"]).reset_index("condition"),
            "similarity": pd.concat(similarity, names=["condition"]).reset_index("condition"),
            "development": self.original.development.to_frame(),
            "search": self.search.to_frame(),
            "depth": self.depth.to_frame(),
            "frequency_tuning": self.original.frequency.to_frame(),
            "confusion": self.original.confusion.reset_index(),
        }

    def figures(self) -> Iterator[tuple[str, Figure]]:
        """Draw the counterparts of the paper's figures, one at a time."""
        original, tuning, similarity = (
            self.original,
            self.original.tuning,
            self.similarities["original"],
        )
        row = (np.ptp(tuning.activity, axis=1) * (tuning.types("activity") == "band-pass")).argmax()
        unit = tuning.layers[row], tuning.units[row]
        matrices = {
            f"{n.capitalize()}: {s.cascade:.2f}": s.matrix for n, s in self.similarities.items()
        }
        yield "figure03_confusion", viz.plot_confusion(original.confusion)
        if len(self.depth.table):
            yield "figure04_depth", self.depth.plot_depth()
        yield (
            "figure05_unit",
            ModulationProbe(original.model, layers=[unit[0]]).fit().plot_unit(*unit),
        )
        yield "figure06_types", tuning.plot_types()
        yield "figure06_heatmaps", tuning.plot_heatmaps()
        yield "figure07_distributions", brain.plot_distributions(tuning, self.reference)
        yield "figure08_similarity", similarity.plot(normalize=True)
        yield "figure08_by_measure", similarity.plot_by_measure()
        yield "figure09_development", original.development.plot()
        if len(self.search.table):
            yield "figure11_search", self.search.plot()
        yield "figure12_controls", self.plot()
        yield "figure12_matrices", viz.plot_similarity(matrices)
        yield "figure14_q", tuning.plot_q()
        yield "figure15_tuning_curves", original.frequency.plot()
        yield "figure15_response_area", original.frequency.plot_unit(*unit)
        yield "uncertainty", self.tests["original"].plot()

    def plot(self, ax: Axes | None = None) -> Figure:
        """Draw the layerwise similarity of the original and its controls (Figure 12b)."""
        table = pd.DataFrame({name: result.layerwise for name, result in self.similarities.items()})
        return viz.plot_lines(table, "Layerwise similarity", ax=ax)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the figures and the tables."""
        path = Path(folder)
        path.mkdir(parents=True, exist_ok=True)
        save_tables(self.tables(), path)
        save_figures(self.figures(), path)

    def __repr__(self) -> str:
        values = ", ".join(
            f"{name} {result.cascade:.3f}" for name, result in self.similarities.items()
        )
        return f"<CascadeStudy | accuracy {self.original.accuracy:.1%}; cascade: {values}>"
