"""What `studies.am_cascade` returns, with counterparts of the paper's figures."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from skneuro import brain, viz
from skneuro._results import Result
from skneuro._types import PathLike
from skneuro.probes import FrequencyTuning, ModulationProbe, ModulationTuning
from skneuro.studies._am_cascade import _controls
from skneuro.studies._am_cascade._jobs import Network
from skneuro.studies._report import _methods
from skneuro.studies._report._page import Results


@dataclass(frozen=True, eq=False, repr=False)
class CascadeStudy(Result):
    """The results of the AM-tuning study.

    Attributes
    ----------
    networks : mapping of condition to list of Network
        One for each seed of "original" and of each control, with its ``model``, test ``accuracy``
        and modulation ``tuning``. An original also has the tuning of its ``untrained`` start, its
        ``development``, ``frequency`` tuning and ``confusion`` matrix. Waveform following is scored
        at its own task.
    search, depth : ArchitectureSearch
        Random architectures of one size, and of several depths and widths.
    reference : Reference
        The neurons that the networks were compared with.
    settings : mapping
        What made the result, as plain values.
    """

    networks: Mapping[str, Sequence[Network]]
    search: brain.ArchitectureSearch
    depth: brain.ArchitectureSearch
    reference: brain.Reference
    settings: Mapping[str, Any]

    @property
    def original(self) -> Network:
        """The first seed of the main network."""
        return self.networks["original"][0]

    @property
    def controls(self) -> dict[str, Network]:
        """The first seed of each control."""
        return {name: seeds[0] for name, seeds in self.networks.items() if name != "original"}

    @cached_property
    def calibration(self) -> brain.Calibration:
        """The main network's seeds, beside the baselines of `brain.calibrate`."""
        return brain.calibrate(
            [network.model for network in self.networks["original"]],
            reference=self.reference,
            random_state=self.settings["random_state"],
            protocol=self.settings["protocol"],
            device=self.settings["device"],
        )

    @cached_property
    def stages(self) -> pd.DataFrame:
        """The paper's measures in the lower, middle and upper layers of each network."""
        tunings = {name: [n.tuning for n in seeds] for name, seeds in self.networks.items()}
        return _controls.measure_stages(tunings, self.reference)

    @cached_property
    def control_effects(self) -> pd.DataFrame:
        """Each control minus the original in `stages`, with 95% intervals over seeds."""
        return _controls.subtract_original(self.stages)

    def by_seed(self) -> pd.DataFrame:
        """Tabulate the accuracy and cascade similarity of each condition and seed."""
        rows = [
            (name, seed, network.accuracy, brain.compare(network.tuning, self.reference).cascade)
            for name, seeds in self.networks.items()
            for seed, network in enumerate(seeds)
        ]
        return pd.DataFrame(rows, columns=["condition", "seed", "accuracy", "cascade"])

    @property
    def tunings(self) -> dict[str, ModulationTuning]:
        """The first seed's tuning: of the original, its untrained start and the controls."""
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
        """Tabulate the first seed's accuracy, similarity, interval and numbers of tuned units."""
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
        """Return every table by name."""
        units = {name: tuning.to_frame() for name, tuning in self.tunings.items()}
        similarity = {name: result.to_frame() for name, result in self.similarities.items()}
        return {
            "calibration": self.calibration.differences.reset_index(),
            "calibration_by_seed": self.calibration.to_frame(),
            "summary": self.to_frame(),
            "by_seed": self.by_seed(),
            "control_effects": self.control_effects,
            "stages": self.stages,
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
        yield "calibration", self.calibration.plot()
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

    def plot(self, ax: Axes | None = None, **style: Any) -> Figure:
        """Draw each condition's layerwise similarity, as a mean over seeds (Figure 12b).

        Parameters
        ----------
        ax : Axes or None, default=None
            Where to draw. None makes a new figure.
        **style
            Colours for the plot: ``color`` for lines and bars; ``cmap``, ``vmin`` and ``vmax`` for
            images.
        """
        tunings = {name: [n.tuning for n in seeds] for name, seeds in self.networks.items()}
        tunings["untrained"] = [network.untrained for network in self.networks["original"]]
        means = {
            name: sum(brain.compare(t, self.reference).layerwise for t in seeds) / len(seeds)
            for name, seeds in tunings.items()
        }
        return viz.plot_lines(pd.DataFrame(means), "Layerwise similarity", ax=ax, **style)

    def summary(self) -> list[str]:
        """State the numbers that matter, a line each."""
        means = self.by_seed().groupby("condition", sort=False).mean()
        over_training = [n.development.correlation for n in self.networks["original"]]
        return [
            *self.calibration.summary(),
            f"Means over {len(over_training)} seed(s); chance accuracy is "
            f"{self.search.chance:.1%}:",
            *(
                f"  {row.Index}: accuracy {row.accuracy:.1%}, cascade similarity {row.cascade:.3f}"
                for row in means.itertuples()
            ),
            *_controls.describe_claims(self.control_effects),
            f"Accuracy and similarity over training: rho = {np.mean(over_training):.2f}",
            f"Accuracy and similarity over architectures: {self.search.describe_correlation()}",
        ]

    def results(self) -> Results:
        """Gather everything for a report; ``results().save(folder)`` writes it."""
        settings = self.settings
        levels = "equal RMS" if settings["equal_level"] else "their own levels"
        others = (
            f"Networks trained on {settings['n_train']} sounds and were scored on "
            f"{settings['n_test']} others, at {levels}. The main network and four controls trained "
            f"for equally many steps, from {settings['n_seeds']} seed(s) each. Waveform following "
            "is scored at its own task, and the level-only control heard noise at each sound's own "
            "level. Controls were compared with the original in thirds of the layers, with Welch's "
            f"intervals over seeds. The searches drew {len(self.search.table)} and "
            f"{len(self.depth.table)} random architectures within {settings['receptive_field']} "
            f"samples, with the changes {settings['searched']}."
        )
        methods = [
            _methods.network(self.original.model),
            _methods.modulation(self.original.tuning, self.reference),
            _methods.calibration(self.calibration),
            others,
        ]
        return Results(
            "AM-tuning study",
            self.summary(),
            methods,
            settings["random_state"],
            self.tables(),
            self.figures,
            saved={"study": self},
        )

    def folder(self, out: PathLike) -> Path:
        """Name the folder under `out` that belongs to these data and settings.

        Parameters
        ----------
        out : path-like
            The study's folder.
        """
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
    tuning: ModulationTuning, tones: FrequencyTuning | None, reference: brain.Reference
) -> Iterator[tuple[str, Figure]]:
    """Draw the paper's figures that need only one network's tuning."""
    similarity = brain.compare(tuning, reference)
    yield "figure06_types", tuning.plot_types()
    yield "figure06_heatmaps", tuning.plot_heatmaps()
    yield "figure07_distributions", brain.plot_distributions(tuning, reference)
    yield "figure08_similarity_by_region", similarity.plot(normalize=True)
    yield "figure08_similarity_by_measure", similarity.plot_by_measure()
    yield "figure14_sharpness", tuning.plot_q()
    if tones is not None:
        yield "figure15_frequency_tuning", tones.plot()
        yield "figure15_response_area", tones.plot_unit(*example_unit(tuning))
