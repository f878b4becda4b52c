"""Predict the responses of neurons in ferret auditory cortex to held-out sounds.

    python benchmarks/ferret_a1.py FOLDER conv quick rnn linear

FOLDER holds `sounds/` and `responses.npz`, whose `counts` has the shape (17 sounds, 20 repeats, 119
units, 999 bins of 5 ms). The data are NS1 of Harper, Schoppe, Willmore, Cui, Schnupp and King
(2016). Fold k tests the sounds k, k + 4, and so on. Settings were chosen on folds 0 and 1.
"""

import sys
import time
from pathlib import Path

import numpy as np
from scipy.ndimage import convolve1d
from sklearn.pipeline import Pipeline

from skneuro import brain, datasets, metrics, models, probes

RATE = 200


def describe_neurons(model: Pipeline) -> None:
    """Probe the fitted neurons, and the same read-out of an untrained network."""
    for name, system in [("Fitted", model), ("Untrained", probes.make_twin(model, random_state=0))]:
        tuning = probes.ModulationProbe(system, layers=["output"]).fit().tuning_
        units = tuning.to_frame()
        print(name, units["temporal_type"].value_counts().to_dict(), end="; ")
        print("medians in Hz:", units[["tbmf", "tucf", "rbmf", "rucf"]].median().round(1).to_dict())
        print("  similarity:", brain.compare(tuning).matrix.iloc[:, 0].round(2).to_dict())
    fields = probes.STRFProbe(model).fit().units_
    print("Receptive fields:", fields["linear_r"].count(), fields.median().round(3).to_dict())


def main(folder: Path, names: list[str]) -> None:
    """Print CCnorm, as a mean over units, for the held-out sounds laid end to end."""
    sounds, sfreq, counts, _ = datasets.load_responses(folder / "sounds", folder / "responses.npz")
    y = convolve1d(np.float32(counts), [0.25, 0.5, 0.25], mode="constant")
    for name in names:
        kind, quick = ("conv", True) if name == "quick" else (name, False)
        model = models.make_response_model(sfreq, RATE, kind, random_state=0, quick=quick)
        scores, nulls, seconds = [], [], []
        for fold in range(4):
            test = np.arange(fold, len(y), 4)
            train = np.setdiff1d(np.arange(len(y)), test)
            start = time.perf_counter()
            model.fit([sounds[i] for i in train], y[train])
            seconds.append(time.perf_counter() - start)
            repeats = np.concatenate(y[test], axis=-1)
            predicted = np.concatenate(model.predict([sounds[i] for i in test]), axis=-1)
            mean = np.tile(y[train].mean(axis=(0, 1)), len(test))
            scores.append(np.nanmean(metrics.normalized_correlation(repeats, predicted)))
            nulls.append(np.nanmean(metrics.normalized_correlation(repeats, mean)))
        print(
            f"{name}: {np.mean(scores):.3f}, by fold {np.round(scores, 3)}; training mean "
            f"{np.mean(nulls):.3f}; {np.median(seconds):.1f} s a fit",
            flush=True,
        )
        if name == "conv":
            describe_neurons(model)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
