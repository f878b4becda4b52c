"""Intervals over sounds, from a score's values without each sound in turn."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from skneuro._types import Floats


@dataclass(frozen=True)
class Estimate:
    """A `value`, and that value `without` each sound or group: (n_groups,).

    The jackknife's variance is multiplied by `widening`.
    """

    value: float
    without: Floats
    widening: float = 1

    def __sub__(self, other: Self) -> "Estimate":
        return Estimate(self.value - other.value, self.without - other.without, self.widening)

    @property
    def error(self) -> float:
        """The standard error."""
        n = len(self.without)
        return float(np.sqrt(self.widening * (n - 1) * self.without.var())) if n > 1 else np.nan

    def interval(self, confidence: float) -> dict[str, float]:
        """Return the value as "score", with its "low" and "high" ends by Student's t."""
        margin = stdtrit(len(self.without) - 1, (1 + confidence) / 2) * self.error
        return {"score": self.value, "low": self.value - margin, "high": self.value + margin}

    def p_value(self) -> float:
        """Test whether the value is above 0."""
        return float(stdtr(len(self.without) - 1, -self.value / (self.error + 1e-12)))


def baseline_table(
    model: Estimate, baselines: Mapping[str, Estimate], confidence: float, n_tried: int = 1
) -> pd.DataFrame:
    """Tabulate each baseline, and the lead of a model that was the best of `n_tried`."""
    rows = {
        name: [
            *baseline.interval(confidence).values(),
            *(model - baseline).interval(1 - (1 - confidence) / n_tried).values(),
        ]
        for name, baseline in baselines.items()
    }
    columns = ["score", "low", "high", "difference", "difference_low", "difference_high"]
    return pd.DataFrame.from_dict(rows, "index", float, columns).rename_axis("baseline")


def describe_baselines(baselines: pd.DataFrame) -> str:
    """Name the baselines that are beaten, with an interval that excludes 0, and the others."""
    is_beaten = baselines["difference_low"] > 1e-9
    beaten, others = (
        ", ".join(baselines.index[rows]) or "none" for rows in (is_beaten, ~is_beaten)
    )
    return f"Baselines beaten: {beaten}. Not beaten: {others}."
