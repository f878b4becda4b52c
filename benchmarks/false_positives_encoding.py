"""Count how often `brain.encode` and `brain.rsa` find a model in shuffled responses.

    python benchmarks/false_positives_encoding.py DATA

DATA is as for brain_table.py. Each run gives the real responses to other sounds. A run counts if
the model, or any of its layers, has p <= 0.05. Simulated cases then check the intervals' coverage.
"""

import sys
from pathlib import Path

import numpy as np
from sklearn.model_selection import ShuffleSplit

from skneuro import brain, datasets, encoders, models, probes

N_RUNS = 200


def shuffled(name: str, layers: dict, sounds: list, y: np.ndarray, **options: object) -> None:
    """Print the share of runs in which the layers together, or any alone, beat chance."""
    rng, hits = np.random.default_rng(0), []
    for _ in range(N_RUNS):
        result = brain.encode(layers, sounds, rng.permutation(y), baselines=False, **options)
        hits.append([result.overall["p_value"] <= 0.05, result.by_layer["p_value"].min() <= 0.05])
    print(
        f"{name}: the model {np.mean(hits, axis=0)[0]:.1%}, any layer "
        f"{np.mean(hits, axis=0)[1]:.1%}",
        flush=True,
    )


def in_groups(n_groups: int, are_alike: bool) -> None:
    """Print the share of runs in which noise is above chance, with 40 sounds in a few groups."""
    rng, groups, hits = np.random.default_rng(0), np.arange(40) % n_groups, []
    for _ in range(3 * N_RUNS):
        values = rng.standard_normal((40, 23))
        X, y = np.split(values + 3 * are_alike * values[groups], [20], axis=1)
        row = brain.encode(X, X, y, sfreq=100, groups=groups, baselines=False).overall
        hits.append([row["p_value"] <= 0.05, row["low"] > 0 or row["high"] < 0])
    print(
        f"Simulated {n_groups} groups, alike: {are_alike}:",
        "{:.1%}, {:.1%} miss 0".format(*np.mean(hits, axis=0)),
    )


def coverage(n_sounds: int, n_units: int, noise: float) -> float:
    """Return the share of intervals that hold the mean score of all runs."""
    rng, rows = np.random.default_rng(0), []
    for _ in range(N_RUNS):
        X = rng.standard_normal((n_sounds, n_units))
        y = X[:, :3] + noise * rng.standard_normal((n_sounds, 3))
        rows.append(brain.encode(X, X, y, sfreq=100, baselines=False).overall)
    truth = np.mean([row["score"] for row in rows])
    return float(np.mean([row["low"] <= truth <= row["high"] for row in rows]))


def main(folder: Path) -> None:
    """Print each rate."""
    table = folder / "human_fmri" / "responses.csv"
    sounds, sfreq, values, _ = datasets.load_responses(table, table, sfreq=16_000)
    net, y = models.load_pretrained("esc10-small"), np.squeeze(values)
    activations = probes.UnitRecorder(net, [2, 6, 10]).fit_transform(sounds)
    layers = dict(enumerate(np.split(activations, 3, axis=1)))
    layers["modulation"] = encoders.SpectrotemporalModulation(sfreq).transform(sounds).mean(axis=2)
    sounds = [sound[8000:8100] for sound in sounds]  # they only tell the rows apart
    options = {"sfreq": sfreq, "combine": "best"}
    shuffled("Human, 5 folds", layers, sounds, y, **options)
    shuffled(
        "Human, 3 random halves",
        layers,
        sounds,
        y,
        cv=ShuffleSplit(3, test_size=0.5, random_state=0),
        **options,
    )
    few = {name: layer[::7] for name, layer in layers.items()}
    shuffled("Human, 24 sounds, one target", few, sounds[::7], y[::7, -1], sfreq=sfreq)
    rng = np.random.default_rng(0)
    options = {"sfreq": sfreq, "baselines": False, "n_permutations": 99}
    p_values = [
        brain.rsa(layers, sounds, rng.permutation(y), **options).p_values for _ in range(N_RUNS)
    ]
    print(f"Human, RSA: any layer {np.mean(np.min(p_values, axis=(1, 2)) <= 0.05):.1%}", flush=True)

    ferret = folder / "ferret_a1"
    sounds, sfreq, counts, _ = datasets.load_responses(ferret / "sounds", ferret / "responses.npz")
    sounds = [sound[: round(sfreq)] for sound in sounds]  # the first second, with its onset
    y = np.mean(counts, axis=1)[:, ::6, :200].reshape(17, -1, 50, 4).sum(axis=3)
    cochleagram = {"cochleagram": encoders.ear_cochleagram(sfreq, 50).transform(sounds)}
    shuffled("Ferret", cochleagram, sounds, y, sfreq=sfreq, out_sfreq=50, lags=(0, 0.06))

    for n_groups, are_alike in [(3, False), (5, False), (5, True), (10, True)]:
        in_groups(n_groups, are_alike)
    for case in [(30, 10, 0.3), (30, 10, 3), (165, 300, 1), (165, 10, 1)]:
        print(
            "Simulated {} sounds, {} units, noise {}:".format(*case),
            f"{coverage(*case):.1%} covered",
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
