"""Judge the controls as Koumura et al. (2019) do: by stage, and never by the whole cascade."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from skneuro import brain, stats
from skneuro.probes import ModulationTuning

STAGES = ("lower", "middle", "upper")
MEASURES = {
    "layerwise": "similarity to all regions",
    "diagonal": "similarity to the regions at their depth",
    "tuned": "share of temporally tuned units",
    "rate_tuned": "share of rate-tuned units",
    "log2_cutoff": "median temporal cutoff in octaves",
}
# What the paper's Figure 12 says each control does: the stage, the measure, and which way it moves.
_CLAIMS = (
    ("shuffled labels", "middle", "layerwise", -1),
    ("shuffled labels", "middle", "tuned", -1),
    ("shuffled waveforms", "middle", "layerwise", -1),
    ("shuffled waveforms", "middle", "log2_cutoff", 1),
    ("waveform following", "upper", "diagonal", -1),
    ("waveform following", "upper", "rate_tuned", -1),
)


def stage_of_layers(n_layers: int) -> list[str]:
    """Name each layer's third of the network. Spare layers go to the upper thirds."""
    starts = [n_layers // 3, 2 * n_layers // 3]
    return [STAGES[i] for i in np.searchsorted(starts, np.arange(n_layers), "right")]


def measure_stages(
    tunings: Mapping[str, Sequence[ModulationTuning]], reference: brain.Reference
) -> pd.DataFrame:
    """Tabulate `MEASURES`, one row per condition, seed and stage, as means over its layers."""
    tables = {}
    for condition, seeds in tunings.items():
        for seed, tuning in enumerate(seeds):
            similarity, units = brain.compare(tuning, reference), tuning.to_frame()
            by_layer = pd.DataFrame(
                {
                    "layerwise": similarity.layerwise,
                    "diagonal": similarity.diagonal,
                    "tuned": units["temporal_type"].ne("flat").groupby(units["layer"]).mean(),
                    "rate_tuned": units["rate_type"].ne("flat").groupby(units["layer"]).mean(),
                    "log2_cutoff": np.log2(units["tucf"].groupby(units["layer"]).median()),
                }
            )
            stages = np.array(stage_of_layers(len(by_layer)))
            tables[condition, seed] = by_layer.groupby(stages).mean()
    return pd.concat(tables, names=["condition", "seed", "stage"]).reset_index()


def subtract_original(stages: pd.DataFrame) -> pd.DataFrame:
    """Return each control's difference from the original, with Welch's 95% interval over seeds."""
    values = stages.melt(["condition", "seed", "stage"], var_name="measure").dropna()
    seeds = values.groupby(["condition", "stage", "measure"], sort=False)["value"].agg(list)
    rows = []
    for (condition, stage, measure), control in seeds.items():
        original = seeds.get(("original", stage, measure))
        if condition != "original" and original is not None:
            difference = np.mean(control) - np.mean(original)
            estimates = difference, *stats.difference_interval(control, original)
            rows.append(
                (condition, stage, measure, np.mean(original), np.mean(control), *estimates)
            )
    names = ["condition", "stage", "measure", "original", "control", "difference", "low", "high"]
    return pd.DataFrame(rows, columns=names)


def describe_claims(effects: pd.DataFrame) -> list[str]:
    """Say, a line each, whether the controls move the layers as they do in the paper."""
    table, lines = effects.set_index(["condition", "stage", "measure"]), []
    for condition, stage, measure, sign in _CLAIMS:
        subject = f"  {condition}, {stage} layers, {MEASURES[measure]}"
        if (condition, stage, measure) not in table.index:
            lines.append(f"{subject}: not defined")
            continue
        row = table.loc[condition, stage, measure]
        found = int(row["low"] > 0) - int(row["high"] < 0)
        verdict = {sign: "as in the paper", -sign: "against the paper", 0: "unclear"}[found]
        lines.append(
            f"{subject}: {row['difference']:+.2f} ({row['low']:+.2f} to {row['high']:+.2f}), "
            f"{verdict}"
        )
    return ["Controls minus the original, with 95% intervals over seeds:", *lines]
