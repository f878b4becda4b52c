"""Run the AM-tuning study at the laptop scale, and the checks that the docs quote.

python benchmarks/am_cascade.py study ESC-10/audio OUT
python benchmarks/am_cascade.py speech ARCTIC
python benchmarks/am_cascade.py protocols esc10-small
"""

import sys
import time

import numpy as np
import pandas as pd

from skneuro import brain, datasets, models, studies
from skneuro.probes import ModulationProbe
from skneuro.studies._am_cascade._controls import stage_of_layers


def study(audio: str, out: str) -> None:
    """Run or resume the study, and print its tables."""
    start = time.perf_counter()
    result = studies.am_cascade(datasets.load_sounds(audio, sfreq=16_000), out=out, n_seeds=5)
    print(f"{result} in {(time.perf_counter() - start) / 60:.1f} min", *result.summary(), sep="\n")
    print(result.by_seed().groupby("condition").agg(["mean", "std"]).round(3))
    print(result.control_effects.query("stage != 'lower'").round(3).to_string())
    print(result.search, f"p = {result.search.p_value:.2g}", result.similarities["original"])
    print(result.depth.table.pivot_table("accuracy", "n_layers", "n_units").round(3))
    originals = result.networks["original"]
    units = pd.concat(network.tuning.to_frame() for network in originals)
    units["rate_tuned"] = units.rate_type != "flat"
    by_layer = units.groupby("layer").agg({"tucf": "median", "rate_tuned": "mean", "q": "median"})
    print(by_layer.round(2))
    stages = np.array(stage_of_layers(len(by_layer)))
    for name in ("layerwise", "diagonal"):
        curves = [
            getattr(network.development, name).T.groupby(stages).mean().T for network in originals
        ]
        print(name, pd.concat(curves).groupby("step").agg(["mean", "std"]).round(3), sep="\n")


def speech(folder: str) -> None:
    """Train on four fifths of the sentences with the defaults, and score on the last fifth."""
    sounds = datasets.load_aligned_speech(folder)
    train, test = sounds[: len(sounds) * 4 // 5], sounds[len(sounds) * 4 // 5 :]
    net = models.DilatedConvClassifier(sounds.sfreq, random_state=0).fit(train.data, train.target)
    print(f"{sounds}: {net.score(test.data, test.target):.1%} of frames right")
    print(*brain.calibrate(net).summary(), sep="\n")


def protocols(name: str) -> None:
    """Compare the quick protocol with the paper's, cut from 16 carriers to 2."""
    net = models.load_pretrained(name)
    quick, long = (
        brain.compare(probe.fit().tuning_)
        for probe in (ModulationProbe(net), ModulationProbe(net, "paper", n_carriers=2, n_jobs=-1))
    )
    r = np.corrcoef(quick.matrix.to_numpy().ravel(), long.matrix.to_numpy().ravel())[0, 1]
    print(f"matrices: r = {r:.4f}; cascade {quick.cascade:.3f} quick, {long.cascade:.3f} long")


if __name__ == "__main__":
    {run.__name__: run for run in (study, speech, protocols)}[sys.argv[1]](*sys.argv[2:])
