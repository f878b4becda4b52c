"""A tour that needs no data."""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from skneuro import brain, viz
from skneuro.datasets import make_oddball
from skneuro.datasets._oddball import CONTRASTS
from skneuro.models import load_pretrained
from skneuro.probes import ModulationProbe
from skneuro.studies._oddball import oddball
from skneuro.studies._output import save_figures


def demo(out: str | os.PathLike[str] = "skneuro-demo") -> str:
    """Probe the pretrained network beside an untrained twin, and run a short oddball study.

    Parameters
    ----------
    out : path-like, default="skneuro-demo"
        The folder for the figures. It is made if needed.

    Returns
    -------
    summary : str
    """
    folder = Path(out)
    folder.mkdir(parents=True, exist_ok=True)
    return "\n".join([*_probe_network(folder), *_study_oddball(folder), f"Figures are in {folder}"])


def _study_oddball(folder: Path) -> list[str]:
    contrasts = {name: CONTRASTS[name] for name in ("fSD", "iSD2")}
    study = oddball(
        make_oddball(8, random_state=0), contrasts=contrasts, scale="demo", random_state=0
    )
    save_figures(((f"oddball_{name}", figure) for name, figure in study.figures()), folder)
    lines = ["Simulated oddball experiment, extent of the strongest decoding cluster:"]
    for name, result in study.timewise.items():
        row = result.to_frame().sort_values("mass").iloc[-1]
        lines.append(
            f"  {name:<10} {row.extent_min:.2f} to {row.extent_max:.2f} s, p = {row.p_value:.2f}"
        )
    r2 = study.selection.scores["r2"].groupby("model").mean()[study.selection.best_number]
    return [*lines, f"RNN fitted to its responses: r^2 = {r2:.2f} with the grand averages"]


def _probe_network(folder: Path) -> list[str]:
    net = load_pretrained("esc10-small")
    probe = ModulationProbe(net).fit()
    similarities = {
        "Trained": brain.compare(probe.tuning_),
        "Untrained": brain.compare(ModulationProbe(net.untrained(0)).fit().tuning_),
    }
    save_figures(_figures(probe, similarities), folder)
    best = similarities["Trained"].best_layers
    return [
        "Cascade similarity of the esc10-small network to the auditory pathway:",
        *(f"  {name.lower():<10} {result.cascade:.3f}" for name, result in similarities.items()),
        "Most similar layer: " + ", ".join(f"{region} {layer}" for region, layer in best.items()),
    ]


def _figures(
    probe: ModulationProbe, similarities: dict[str, brain.PathwaySimilarity]
) -> Iterator[tuple[str, Figure]]:
    tuning, trained = probe.tuning_, similarities["Trained"]
    matrices = {f"{name}: cascade {s.cascade:.2f}": s.matrix for name, s in similarities.items()}
    yield "similarity", viz.plot_similarity(matrices)
    yield "similarity_normalized", trained.plot(normalize=True)
    yield "similarity_by_measure", trained.plot_by_measure()
    yield "tuning", tuning.plot()
    yield "tuning_heatmaps", tuning.plot_heatmaps()
    yield "tuning_types", tuning.plot_types()
    yield "tuning_histograms", tuning.plot_histograms()
    row = (np.ptp(tuning.activity, axis=1) * (tuning.types("activity") == "band-pass")).argmax()
    yield "unit", probe.plot_unit(tuning.layers[row], tuning.units[row])
