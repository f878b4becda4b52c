"""What `cluster_test` returns."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from skneuro._results import Result
from skneuro._types import Axes, Figure, Floats, Indices, Mask
from skneuro.stats._plots import plot_clusters


class ClusterMasks(Sequence[Mask]):
    """A list of masks that makes each on request, since a large map has thousands of clusters.

    `labels` is 1 in the first cluster, 2 in the second and so on, and 0 elsewhere.
    """

    def __init__(self, labels: Indices) -> None:
        self.labels, self._numbers = labels, range(1, labels.max() + 1)

    def __len__(self) -> int:
        return len(self._numbers)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self.labels == number for number in self._numbers[index]]
        return self.labels == self._numbers[index]

    def __repr__(self) -> str:
        return f"<{len(self)} masks of shape {self.labels.shape}>"


@dataclass(frozen=True, eq=False, repr=False)
class ClusterResult(Result):
    """Clusters and their corrected p-values.

    A significant cluster shows that there is an effect, not when it starts: its edges are only the
    cluster's extent.

    Attributes
    ----------
    clusters : sequence of boolean arrays, each of one subject's shape
        By rising p-value. With "tfce" and "max": the connected regions of significant points.
    p_values : array of shape (n_clusters,)
        With "tfce" and "max": the highest in each region.
    point_p_values : array or None
        With "tfce" and "max": the corrected p-value of every point.
    t_values : array of one subject's shape
        The statistic, which is an F for more than two groups or conditions.
    mean, standard_error : arrays of one subject's shape
        Over subjects. For two conditions they are of the difference, for two groups of the first
        minus the second, and for a covariate of the slope.
    level_means, level_errors : arrays of shape (n_levels, ...), or None
        With an F: the mean of each group or condition, and its standard error.
    chance : float
        The value of `mean` without an effect.
    chance_scores : array like `mean`, or None
        That value cell by cell, if the results estimated it so.
    times : array of shape (n_times,)
        In seconds; in samples for an array without ``times``.
    train_times : array or None
        The training times of a generalisation.
    channels : list or None
        The names along the axis of channels.
    coordinates : mapping or None
        The stored form of `axes`.
    info : mne.Info or None
        The sensors, for scalp maps.
    settings : mapping
        What made the result. "groups" holds the groups' names and sizes and "conditions" the
        conditions' names, in order. "statistic" is "t" or "F", and "nulls" lists the nulls used.

    Examples
    --------
    >>> import numpy as np
    >>> from skneuro.stats import cluster_test
    >>> effects = np.random.default_rng(0).normal(1, 0.1, (8, 20))  # simulated
    >>> cluster_test(effects, chance=0).to_frame()[["size", "significant"]].values.tolist()
    [[20, True]]
    """

    clusters: ClusterMasks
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
    level_means: Floats | None = None
    level_errors: Floats | None = None
    coordinates: Mapping[str, Any] | None = None
    info: Any = None

    @property
    def axes(self) -> dict[str, Any]:
        """The name and the coordinates of each axis of the maps."""
        if self.coordinates is not None:
            return dict(self.coordinates)
        if self.train_times is not None:  # a file from before there were more axes
            return {"train_time": self.train_times, "test_time": self.times}
        if self.channels is not None:
            return {"channel": self.channels, "time": self.times}
        rows = {"row": list(range(len(self.mean)))} if self.mean.shape != self.times.shape else {}
        return rows | {"time": self.times}

    @property
    def dims(self) -> tuple[str, ...]:
        """The name of each axis of the maps."""
        return tuple(self.axes)

    @property
    def significant(self) -> Mask:
        """The union of the clusters whose p-value is at most alpha."""
        return np.r_[False, self.p_values <= self.settings["alpha"]][self.clusters.labels]

    def to_frame(self) -> pd.DataFrame:
        """Tabulate the clusters: p-value, mass (the sum of the statistic), size and extent."""
        cells = np.nonzero(self.clusters.labels)
        cluster, n_clusters = self.clusters.labels[cells] - 1, len(self.clusters)
        columns: dict[str, Any] = {
            "p_value": self.p_values,
            "significant": self.p_values <= self.settings["alpha"],
            "mass": np.bincount(cluster, self.t_values[cells], n_clusters),
            "size": np.bincount(cluster, minlength=n_clusters),
        }
        for (dim, points), places in reversed(list(zip(self.axes.items(), cells, strict=True))):
            if isinstance(points, list):
                members = pd.Series(places).groupby(cluster).unique()
                columns[f"{dim}s"] = [[points[row] for row in sorted(rows)] for rows in members]
            else:
                name = {"time": "", "test_time": "", "train_time": "train_"}.get(dim, f"{dim}_")
                spans = pd.Series(points[places]).groupby(cluster)
                columns[f"{name}extent_min"] = spans.min().to_numpy()
                columns[f"{name}extent_max"] = spans.max().to_numpy()
        return pd.DataFrame(columns)

    def plot(
        self,
        ax: Axes | None = None,
        *,
        kind: str | None = None,
        time_unit: str | None = None,
        **options: Any,
    ) -> Figure:
        """Draw the mean, as a curve, a matrix or scalp maps, and mark what is significant.

        For more than two groups or conditions, there is a curve for each, or a map of F. With more
        than two axes, the slice through the peak of the best cluster is drawn, and named.

        Parameters
        ----------
        ax : Axes or None, default=None
            Where to draw. None makes a new figure.
        kind : {"scalp", "matrix"} or None, default=None
            For channels by times. None means scalp maps for a searchlight or patterns whose
            sensors have positions, and else a matrix.
        time_unit : {"s", "ms"} or None, default=None
            The unit of the time axes. ``onsets`` and ``at`` stay in seconds.
        **options
            Passed to `viz.plot_time_course`, `viz.plot_time_matrix` or `viz.plot_scalp_maps`.
        """
        return plot_clusters(self, ax, kind, time_unit, options)

    def __repr__(self) -> str:
        settings = self.settings
        found = [f"{p:.3g}" for p in self.p_values if p <= settings["alpha"]]
        levels = settings["groups"] or settings.get("conditions") or ()
        question = (" minus " if len(levels) == 2 else " vs ").join(map(str, levels))
        if settings.get("covariate"):
            question = f"slope on {settings['covariate']}"
        return (
            f"<ClusterResult | {settings['method']} test on {settings['n_subjects']} subjects"
            f"{f' ({question})' if question else ''}: "
            f"{len(found)} significant{' (p = ' + ', '.join(found[:5]) + ')' if found else ''} "
            f"of {len(self.clusters)} clusters>"
        )

    def _to_state(self) -> dict[str, Any]:
        return super()._to_state() | {"clusters": self.clusters.labels}

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        labels = state["clusters"]
        if isinstance(labels, list):  # a file may also hold a mask for each cluster
            labels = np.zeros(state["mean"].shape, np.intp)
            for number, mask in enumerate(state["clusters"], start=1):
                labels[mask] = number
        state = {**state, "clusters": ClusterMasks(labels)}
        return cls(**state)
