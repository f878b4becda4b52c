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
from skneuro.studies import _methods
from skneuro.studies._network_jobs import Network
from skneuro.studies._report import Results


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
            "confusion": self.original.confusion.reset_index(allow_duplicates=True),
        }

    def figures(self) -> Iterator[tuple[str, Figure]]:
        """Draw the counterparts of the paper's figures, one at a time."""
        original, unit = self.original, example_unit(self.original.tuning)
        matrices = {
            f"{n.capitalize()}: {s.cascade:.2f}": s.matrix for n, s in self.similarities.items()
        }
        yield "figure03_confusion", viz.plot_confusion(original.confusion)
        if len(self.depth.table):
            yield "figure04_depth", self.depth.plot_depth()
        probe = ModulationProbe(original.model, layers=[unit[0]]).fit()
        yield "figure05_unit", probe.plot_unit(*unit)
        yield from modulation_figures(original.tuning, original.frequency, self.reference)
        yield "figure09_development", original.development.plot()
        if len(self.search.table):
            yield "figure11_search", self.search.plot()
        yield "figure12_controls", self.plot()
        yield "figure12_matrices", viz.plot_similarity(matrices)
        yield "uncertainty", self.tests["original"].plot()

    def plot(self, ax: Axes | None = None) -> Figure:
        """Draw the layerwise similarity of the original and its controls (Figure 12b)."""
        table = pd.DataFrame({name: result.layerwise for name, result in self.similarities.items()})
        return viz.plot_lines(table, "Layerwise similarity", ax=ax)

    def summary(self) -> list[str]:
        """State the numbers that matter, a line each."""
        lines = [
            f"{row.condition}: accuracy {row.accuracy:.1%}, cascade similarity {row.cascade:.3f} "
            f"({row.low:.3f} to {row.high:.3f})"
            for row in self.to_frame().itertuples()
        ]
        rhos = self.original.development.correlation, self.search.correlation
        return [
            *lines,
            "Accuracy and similarity: rho = {:.2f} over training, {:.2f} over architectures".format(
                *rhos
            ),
        ]

    def results(self) -> Results:
        """Gather everything for a report; ``results().save(folder)`` writes it."""
        settings = self.settings
        others = (
            f"Networks trained on {settings['n_train']} sounds and were scored on "
            f"{settings['n_test']} others. Three controls trained for as many steps; waveform "
            f"following is scored at its own task. The searches drew {len(self.search.table)} and "
            f"{len(self.depth.table)} random architectures within {settings['receptive_field']} "
            f"samples, with the changes {settings['searched']}."
        )
        methods = [
            _methods.network(self.original.model),
            _methods.modulation(self.original.tuning, self.reference),
            others,
        ]
        return Results(
            "AM-tuning study",
            self.summary(),
            methods,
            settings["random_state"],
            self.tables(),
            self.figures,
        )

    def folder(self, out: str | os.PathLike[str]) -> Path:
        """Name the folder under `out` that belongs to these data and settings."""
        return Path(out) / f"results-{self.settings['key']}"

    def __repr__(self) -> str:
        values = ", ".join(
            f"{name} {result.cascade:.3f}" for name, result in self.similarities.items()
        )
        return f"<CascadeStudy | accuracy {self.original.accuracy:.1%}; cascade: {values}>"


def example_unit(tuning: ModulationTuning) -> tuple[Any, int]:
    """Choose the layer and index of the unit with the deepest band-pass rate tuning."""
    row = (np.ptp(tuning.activity, axis=1) * (tuning.types("activity") == "band-pass")).argmax()
    return tuning.layers[row], tuning.units[row]


def modulation_figures(
    tuning: ModulationTuning, tones: Any, reference: brain.Reference
) -> Iterator[tuple[str, Figure]]:
    """Draw the paper's figures that need only one network's tuning."""
    similarity = brain.compare(tuning, reference)
    yield "figure06_types", tuning.plot_types()
    yield "figure06_heatmaps", tuning.plot_heatmaps()
    yield "figure07_distributions", brain.plot_distributions(tuning, reference)
    yield "figure08_similarity_by_region", similarity.plot(normalize=True)
    yield "figure08_similarity_by_measure", similarity.plot_by_measure()
    yield "figure14_sharpness", tuning.plot_q()
    yield "figure15_frequency_tuning", tones.plot()
    yield "figure15_response_area", tones.plot_unit(*example_unit(tuning))
