"""Run the AM-tuning study at the laptop scale, and the checks that the docs quote.

python benchmarks/am_cascade.py study ESC-10/audio OUT
python benchmarks/am_cascade.py speech ARCTIC
python benchmarks/am_cascade.py protocols
"""

import sys
import time

import numpy as np

from skneuro import brain, datasets, models, studies
from skneuro.probes import ModulationProbe


def study(audio: str, out: str) -> None:
    """Run or resume the study, and print its tables."""
    start = time.perf_counter()
    result = studies.am_cascade(datasets.load_sounds(audio, sfreq=16_000), out=out)
    print(f"{result} in {(time.perf_counter() - start) / 60:.1f} min")
    print(result.to_frame().round(4).to_string(), result.original.development, sep="\n")
    print(result.search, f"p = {result.search.p_value:.2f}", result.similarities["original"])
    print(result.depth.table.pivot_table("accuracy", "n_layers", "n_units").round(3))
    units = result.original.tuning.to_frame().assign(rate=lambda t: t.rate_type != "flat")
    print(units.groupby("layer").agg({"tucf": "median", "rate": "sum", "q": "median"}).round(2))


def speech(folder: str) -> None:
    """Train on four fifths of the sentences with the defaults, and score on the last fifth."""
    sounds = datasets.load_aligned_speech(folder)
    train, test = sounds[: len(sounds) * 4 // 5], sounds[len(sounds) * 4 // 5 :]
    net = models.DilatedConvClassifier(sounds.sfreq, random_state=0).fit(train.data, train.target)
    print(f"{sounds}: {net.score(test.data, test.target):.1%} of frames right")
    for name, model in [("trained", net), ("untrained", net.untrained(0))]:
        tuning = ModulationProbe(model).fit().tuning_
        print(name, brain.cascade_test(tuning, random_state=0), brain.compare(tuning))


def protocols() -> None:
    """Compare the quick protocol with the paper's, cut from 16 carriers to 2."""
    net = models.load_pretrained()
    quick, long = (
        brain.compare(probe.fit().tuning_)
        for probe in (ModulationProbe(net), ModulationProbe(net, "paper", n_carriers=2, n_jobs=-1))
    )
    r = np.corrcoef(quick.matrix.to_numpy().ravel(), long.matrix.to_numpy().ravel())[0, 1]
    print(f"matrices: r = {r:.4f}; cascade {quick.cascade:.3f} quick, {long.cascade:.3f} long")


if __name__ == "__main__":
    {run.__name__: run for run in (study, speech, protocols)}[sys.argv[1]](*sys.argv[2:])
