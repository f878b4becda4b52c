"""Intervals over sounds, from a score's values without each sound in turn."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from skneuro._types import Floats

Limits = tuple[float, float]
LIMITS = {"pearson": (-1, 1), "r2": (-np.inf, 1)}  # of each kind of score


@dataclass(frozen=True)
class Estimate:
    """A `value`, and that value `without` each sound or group: (n_groups,).

    In a cross-validated score, a pair of groups counts twice: each is tested with the other in
    training. Without an effect, that gives the scores of G groups a correlation of 1 / (G - 1). So
    their mean varies twice as much as that of independent ones, while they differ less among
    themselves, by the factor (G - 2) / (G - 1). Two groups then give no interval.
    """

    value: float
    without: Floats
    is_cross_validated: bool = False

    def __sub__(self, other: Self) -> "Estimate":
        return Estimate(
            self.value - other.value, self.without - other.without, self.is_cross_validated
        )

    @property
    def freedom(self) -> float:
        """The degrees of freedom; NaN if there are none."""
        freedom = len(self.without) - 1 - self.is_cross_validated
        return freedom if freedom > 0 else np.nan

    @property
    def error(self) -> float:
        """The standard error."""
        n = len(self.without)
        widening = 2 * (n - 1) / self.freedom if self.is_cross_validated else 1
        return float(np.sqrt(widening * (n - 1) * self.without.var()))

    def interval(self, confidence: float, limits: Limits = (-np.inf, np.inf)) -> dict[str, float]:
        """Return the value as "score", with its "low" and "high" ends by Student's t."""
        margin = stdtrit(self.freedom, (1 + confidence) / 2) * self.error
        low, high = np.clip([self.value - margin, self.value + margin], *limits).tolist()
        return {"score": self.value, "low": low, "high": high}

    def p_value(self) -> float:
        """Test whether the value is above 0."""
        return float(stdtr(self.freedom, -self.value / (self.error + 1e-12)))


def baseline_table(
    model: Estimate,
    baselines: Mapping[str, Estimate],
    confidence: float,
    limits: Limits,
    n_tried: int = 1,
) -> pd.DataFrame:
    """Tabulate each baseline, and the lead of a model that was the best of `n_tried`."""
    rows = {
        name: [
            *baseline.interval(confidence, limits).values(),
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
