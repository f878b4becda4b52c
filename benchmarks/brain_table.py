"""Score our networks and published ones by physiology, ferret cortex and human cortex.

    python benchmarks/brain_table.py DATA OUT [PATTERN]

DATA holds `esc10`, `ferret_a1` (see ferret_a1.py) and `human_fmri`: 165 sounds, and `responses.csv`
with six components of human auditory cortex (Norman-Haignere, Kanwisher and McDermott, 2015). Each
result is kept in OUT, so a second run only computes what is missing. PATTERN is a regular
expression that picks which of those to compute, by names such as "whisper-tiny.ferret". It needs
the extra `hub`.
"""

import re
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.ndimage import convolve1d
from scipy.stats import pearsonr, permutation_test, rankdata
from sklearn.model_selection import ShuffleSplit

import skneuro
from skneuro import brain, datasets, encoders, models, probes, stimuli

HUB = ["facebook/wav2vec2-base-960h", *(f"openai/whisper-{s}" for s in ("tiny", "base", "small"))]
OURS = ["esc10-small", "esc10-deep"]
# Tuckute, Feather, Boebinger and McDermott (2023): ten splits of 83 and 82 sounds.
HUMAN_FOLDS = ShuffleSplit(10, train_size=83, random_state=0)
FERRET_FOLDS = [(np.arange(17) % 4 != k, np.arange(17) % 4 == k) for k in range(4)]
COLUMNS = {"cascade": "Cascade similarity", "ferret": "Ferret A1 (CCnorm)", "human": "Human (r²)"}


class Benchmark:
    """The three measurements, with their results on disk."""

    def __init__(self, data: Path, out: Path, pattern: str) -> None:
        self.out, self.pattern = out, pattern
        out.mkdir(parents=True, exist_ok=True)
        table = data / "human_fmri" / "responses.csv"
        sounds, sfreq, values, _ = datasets.load_responses(table, table)
        self.data = {"human": (sounds, sfreq, np.squeeze(values), HUMAN_FOLDS)}
        folder = data / "ferret_a1"
        sounds, sfreq, counts, _ = datasets.load_responses(
            folder / "sounds", folder / "responses.npz"
        )
        smoothed = convolve1d(np.float32(counts), [0.25, 0.5, 0.25], mode="constant")
        self.data["ferret"] = sounds, sfreq, smoothed, FERRET_FOLDS

    def kept(self, name: str, compute: Callable[[], Any]) -> Any:
        """Load a result or compute it. None means that it is missing, and was not asked for."""
        path = self.out / f"{name.rpartition('/')[2]}.safetensors"
        if not path.exists() and re.search(self.pattern, path.stem):
            compute().save(path)
        return skneuro.load_result(path) if path.exists() else None

    def encode(self, model: Any, brain_name: str, rms: float | None = None, **options: Any) -> Any:
        """Score a model on one data set, whose sounds all get one gain if `rms` is given."""
        sounds, sfreq, responses, cv = self.data[brain_name]
        gain = rms / stimuli.mean_rms(sounds) if rms else 1
        options["cache"] = self.out / "activations" if brain_name == "human" else None
        sounds = [np.float32(gain * sound) for sound in sounds]
        return brain.encode(model, sounds, responses, sfreq=sfreq, cv=cv, **options)

    def measure(self, name: str) -> dict[str, dict[str, float]]:
        """Return the rows of a model and of its permuted twin."""
        own, twin = {}, {}
        if calibration := self.kept(
            f"{name}.cascade", lambda: brain.calibrate(load(name), n_seeds=3)
        ):
            print(name, *calibration.summary(), sep="\n")
            own["cascade"] = calibration.cascade
            own["bank"] = calibration.differences.loc["filter bank", "cascade"]
            twin["cascade"] = calibration.differences.loc["permuted", "cascade"]
        rows = {name.rpartition("/")[2]: own, f"{name.rpartition('/')[2]}, permuted": twin}
        for brain_name in self.data:
            result = self.kept(
                f"{name}.{brain_name}",
                lambda b=brain_name: self.encode(load(name), b, getattr(load(name), "rms_", None)),
            )
            if result:
                print(name, brain_name, *result.summary(), sep="\n")
                own[brain_name] = published_measure(result, result.fold_scores)
                scores = {b: result.all_scores["baseline", b] for b in result.baselines.index}
                twin[brain_name] = published_measure(result, scores.pop("permuted"))
                for baseline, values in scores.items() if name == HUB[0] else []:
                    rows.setdefault(baseline, {})[brain_name] = published_measure(result, values)
        return rows

    def combination(self) -> Any:
        """Combine the hub models and both acoustic baselines, for human cortex."""
        sounds, sfreq, *_ = self.data["human"]
        systems = {name: load(name) for name in HUB}
        systems["cochleagram"] = encoders.ear_cochleagram(sfreq, 100).transform(sounds).mean(axis=2)
        systems["modulation"] = (
            encoders.SpectrotemporalModulation(sfreq).transform(sounds).mean(axis=2)
        )
        return self.encode(systems, "human", baselines=False)


@cache
def load(name: str) -> Any:
    """Load one of our networks, or a hub model."""
    return models.load_pretrained(name) if name in OURS else probes.load_hub_model(name)


def lesion(name: str, data: Path) -> probes.LesionTest:
    """Take out the units that are band-pass in synchrony, and score the fold that was held out."""
    sounds = datasets.load_sounds(data / "esc10" / "audio", sfreq=load(name).sfreq_)
    test = sounds[sounds.folds == 5]
    return probes.lesion_test(load(name), {"temporal_type": "band-pass"}, test.data, test.target)


def published_measure(result: brain.EncodingResult, fold_scores: np.ndarray) -> float:
    """Turn correlations into each field's usual score, as a mean over targets."""
    if result.settings["out_sfreq"]:
        return float(np.nanmean(np.nanmean(fold_scores, axis=0) / result.ceiling))
    return float(np.median(np.sign(fold_scores) * fold_scores**2, axis=0).mean())


def correlate_columns(table: pd.DataFrame) -> None:
    """Print whether one measure ranks the networks as another does."""
    table = table.drop(index=["cochleagram", "modulation"], errors="ignore")
    is_twin = table.index.str.endswith("permuted")
    for label, rows in [("trained networks", table[~is_twin]), ("with their twins", table)]:
        for pair in [("cascade", "ferret"), ("cascade", "human"), ("ferret", "human")]:
            ranks = rankdata(rows[list(pair)].dropna(), axis=0).T
            if ranks.shape[1] > 2:
                test = permutation_test(
                    ranks, lambda a, b, axis: pearsonr(a, b, axis=axis).statistic,
                    permutation_type="pairings", rng=0,
                )  # fmt: skip
                print(
                    f"{pair}, {label}: rho {test.statistic:.2f}, p {test.pvalue:.2g}, n "
                    f"{ranks.shape[1]}"
                )


def draw(table: pd.DataFrame, path: Path) -> None:
    """Draw each measure in a panel, with a row for each network and its twin."""
    names = [name for name in table.index if f"{name}, permuted" in table.index]
    figure, axes = plt.subplots(1, 3, figsize=(10, 3.3), sharey=True, layout="constrained")
    for ax, (column, label) in zip(axes, COLUMNS.items(), strict=True):
        own, twins = table.loc[names, column], table.loc[[f"{n}, permuted" for n in names], column]
        places = range(len(names))
        ax.hlines(places, twins, own, color="lightgrey", zorder=0)
        ax.plot(own, places, "o", color="#0072B2", label="Trained")
        ax.plot(twins, places, "o", color="grey", markerfacecolor="white", label="Weights permuted")
        banks = table.loc[names, "bank"] if column == "cascade" else [np.nan] * len(names)
        ax.plot(banks, places, "|", color="black", markersize=11, label="Filter bank")
        for baseline, dashes in [("cochleagram", ":"), ("modulation", "--")]:
            level = table.loc[baseline, column]
            ax.axvline(
                level, color="black", linestyle=dashes, linewidth=1, label=baseline.capitalize()
            )
        ax.set(xlabel=label, xlim=(-0.01, 0.3 if column == "cascade" else 1))
    axes[0].set_yticks(places, names)
    axes[0].invert_yaxis()
    figure.legend(
        *axes[-1].get_legend_handles_labels(), loc="outside upper center", ncols=5, frameon=False
    )
    figure.savefig(path, dpi=110)


def main(data: str, out: str, pattern: str = "") -> None:
    """Print the table and the correlations between its columns, and draw it."""
    benchmark, rows = Benchmark(Path(data), Path(out), pattern), {}
    for name in OURS + HUB:
        rows |= benchmark.measure(name)
    best_layer = benchmark.kept(
        "best-layer.human",
        lambda: benchmark.encode(load(HUB[0]), "human", combine="best", baselines=False),
    )
    for name, result in [
        ("wav2vec2-base-960h, best layer", best_layer),
        ("combination", benchmark.kept("combination.human", benchmark.combination)),
    ]:
        if result:
            print(name, *result.summary(), sep="\n")
            rows[name] = {"human": published_measure(result, result.fold_scores)}
    for name in OURS:
        print(name, benchmark.kept(f"{name}.lesion", lambda n=name: lesion(n, Path(data))))
    table = pd.DataFrame.from_dict(rows, orient="index", columns=[*COLUMNS, "bank"])
    print(table.round(3).to_string())
    correlate_columns(table)
    if "modulation" in table.index:
        draw(table, Path(out) / "brain_table.png")


if __name__ == "__main__":
    main(*sys.argv[1:])
