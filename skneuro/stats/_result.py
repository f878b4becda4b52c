"""What `cluster_test` returns."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from skneuro import viz
from skneuro._results import Result
from skneuro._types import Axes, Figure, Floats, Mask


@dataclass(frozen=True, eq=False, repr=False)
class ClusterResult(Result):
    """Clusters and their corrected p-values.

    A significant cluster shows that there is an effect, not when it starts: its edges are only the
    cluster's extent.

    Attributes
    ----------
    clusters : list of boolean arrays, each of one subject's shape
        By rising p-value. With "tfce" and "max": the connected regions of significant points.
    p_values : array of shape (n_clusters,)
        With "tfce" and "max": the highest in each region.
    point_p_values : array or None
        With "tfce" and "max": the corrected p-value of every point.
    t_values, mean, standard_error : arrays of one subject's shape
        Over subjects. In a paired test they are of the difference, and between groups of the first
        group minus the second.
    chance : float
        The value under the null.
    chance_scores : array like `mean`, or None
        That value cell by cell, if the results estimated it so.
    times : array of shape (n_times,)
        In seconds; in samples for an array without ``times``.
    train_times : array or None
        The rows of a generalisation matrix.
    channels : list or None
        The rows of channel-by-time data.
    settings : mapping
        What made the result. "groups" holds the two groups' names and sizes, first group first.

    Examples
    --------
    >>> import numpy as np
    >>> from skneuro.stats import cluster_test
    >>> effects = np.random.default_rng(0).normal(1, 0.1, (8, 20))  # simulated
    >>> cluster_test(effects, chance=0).to_frame()[["size", "significant"]].values.tolist()
    [[20, True]]
    """

    clusters: list[Mask]
    p_values: Floats
    point_p_values: Floats | None
    t_values: Floats
    mean: Floats
    standard_error: Floats
    chance: float
    settings: Mapping[str, Any]
    times: Floats
    train_times: Floats | None = None
    channels: list[Any] | None = None
    chance_scores: Floats | None = None

    @property
    def axes(self) -> dict[str, Any]:
        """The name and the coordinates of each axis of the maps."""
        if self.train_times is not None:
            return {"train_time": self.train_times, "test_time": self.times}
        if self.channels is not None:
            return {"channel": self.channels, "time": self.times}
        rows = {"row": list(range(len(self.mean)))} if self.mean.shape != self.times.shape else {}
        return rows | {"time": self.times}

    @property
    def significant(self) -> Mask:
        """The union of the clusters whose p-value is at most alpha."""
        mask = np.zeros(self.mean.shape, dtype=bool)
        for cluster, p_value in zip(self.clusters, self.p_values, strict=True):
            if p_value <= self.settings["alpha"]:
                mask |= cluster
        return mask

    def to_frame(self) -> pd.DataFrame:
        """Tabulate the clusters: p-value, mass (the sum of t), size and extent."""
        columns: dict[str, Any] = {
            "p_value": self.p_values,
            "significant": self.p_values <= self.settings["alpha"],
            "mass": [self.t_values[cluster].sum() for cluster in self.clusters],
            "size": [cluster.sum() for cluster in self.clusters],
        }
        cells = [np.nonzero(cluster) for cluster in self.clusters]
        for prefix, times, axis in [("", self.times, -1), ("train_", self.train_times, 0)]:
            if times is not None:
                columns[f"{prefix}extent_min"] = [times[c[axis].min()] for c in cells]
                columns[f"{prefix}extent_max"] = [times[c[axis].max()] for c in cells]
        if self.channels is not None:
            columns["channels"] = [[self.channels[row] for row in np.unique(c[0])] for c in cells]
        return pd.DataFrame(columns)

    def plot(
        self, ax: Axes | None = None, *, time_unit: str | None = None, **options: Any
    ) -> Figure:
        """Draw the mean with its standard error and significance bars, or with cluster outlines.

        Parameters
        ----------
        ax : Axes or None, default=None
            Where to draw. None makes a new figure.
        time_unit : {"s", "ms"} or None, default=None
            The unit of the time axes. ``onsets`` stay in seconds.
        **options
            Passed to `viz.plot_time_course` or `viz.plot_time_matrix`.
        """
        scale = viz.time_scale(self.settings["time_unit"], time_unit)
        times = scale * self.times
        options["time_unit"] = time_unit or self.settings["time_unit"]
        options["onsets"] = [scale * onset for onset in options.get("onsets", ())]
        gains, measure = np.ones(1), self._measure()
        if kinds := self.settings["channel_types"]:
            factors, units = zip(*map(viz.display_unit, kinds), strict=True)
            gains, measure = np.c_[list(factors)], f"{measure} ({', '.join(dict.fromkeys(units))})"
        options = {"significant": self.significant, "measure": measure, **options}
        if self.mean.ndim == 1:
            curve: dict[str, Any] = {
                "chance": self.chance if self.chance_scores is None else self.chance_scores,
                "error": self.standard_error,
                "label": f"Mean ± SE, n = {self.settings['n_subjects']}",
            }
            return viz.plot_time_course(times, self.mean, ax=ax, **curve | options)
        rows: Any = self.channels or list(range(len(self.mean)))
        if self.train_times is not None:
            rows = scale * self.train_times
        elif self.channels is None:
            options.setdefault("row_label", "Row")
        options.setdefault("chance", self.chance * gains.flat[0])
        return viz.plot_time_matrix(rows, times, gains * self.mean, ax=ax, **options)

    def _measure(self) -> str:
        words = [viz.measure_name(self.settings["measure"])]
        if self.settings["paired"]:
            words.append("difference")
        if self.settings["groups"]:
            words.append(" minus ".join(map(str, self.settings["groups"])))
        return ", ".join(words)

    def __repr__(self) -> str:
        settings = self.settings
        found = [f"{p:.3g}" for p in self.p_values if p <= settings["alpha"]]
        groups = " minus ".join(map(str, settings["groups"] or ()))
        return (
            f"<ClusterResult | {settings['method']} test on {settings['n_subjects']} subjects"
            f"{f' ({groups})' if groups else ''}: "
            f"{len(found)} significant{' (p = ' + ', '.join(found[:5]) + ')' if found else ''} "
            f"of {len(self.clusters)} clusters>"
        )
