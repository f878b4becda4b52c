"""A tour that needs no data."""

import os
from collections.abc import Iterator
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure

from skneuro import brain, viz
from skneuro.models import load_pretrained
from skneuro.probes import ModulationProbe


def demo(out: str | os.PathLike[str] = "skneuro-demo") -> str:
    """Probe the pretrained network beside an untrained twin, and write the figures.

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
    net = load_pretrained("esc10-small")
    probe = ModulationProbe(net).fit()
    similarities = {
        "Trained": brain.compare(probe.tuning_),
        "Untrained": brain.compare(ModulationProbe(net.untrained(0)).fit().tuning_),
    }
    for name, figure in _figures(probe, similarities):
        figure.savefig(folder / f"{name}.png", dpi=120)
        plt.close(figure)
    best = similarities["Trained"].best_layers
    return "\n".join([
        "Cascade similarity of the esc10-small network to the auditory pathway:",
        *(f"  {name.lower():<10} {result.cascade:.3f}" for name, result in similarities.items()),
        "Most similar layer: " + ", ".join(f"{region} {layer}" for region, layer in best.items()),
        f"Figures are in {folder}",
    ])  # fmt: skip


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
