"""Accuracy against similarity, over the candidates of an architecture search."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import norm, spearmanr, t
from sklearn.base import clone

from skneuro import viz
from skneuro._results import Result
from skneuro._types import Axes, Estimator, Figure
from skneuro._validation import check_number
from skneuro.models import DilatedConvClassifier

_FEWEST_NETWORKS = 8  # with fewer, even a rho of 0.8 has an interval that includes 0
_FEWEST_ABOVE_CHANCE = 3


@dataclass(frozen=True, eq=False, repr=False)
class ArchitectureSearch(Result):
    """Networks of different shapes.

    Attributes
    ----------
    table : DataFrame
        One row per network: "architecture", "n_layers", "n_units", "accuracy" and "cascade".
        Where they are known, "accuracy_low", "accuracy_high", "cascade_low" and "cascade_high"
        give 95% intervals.
    chance : float
        The accuracy of guessing; NaN if it is not known.

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"accuracy": [0.3, 0.4, 0.5], "cascade": [0.20, 0.21, 0.23]})
    >>> ArchitectureSearch(table, chance=0.1).describe_correlation()
    'too few networks for a correlation (3 of 8)'
    """

    table: pd.DataFrame
    chance: float = np.nan

    @property
    def correlation(self) -> float:
        """Spearman's rho of accuracy and cascade similarity.

        NaN with fewer than 8 networks, or with fewer than 3 above chance: it would then be noise.
        """
        return np.nan if self._objection() else rank_correlation(self.table)[0]

    @property
    def p_value(self) -> float:
        """That correlation's two-sided p-value."""
        return np.nan if self._objection() else rank_correlation(self.table)[1]

    @property
    def interval(self) -> tuple[float, float]:
        """That correlation's 95% interval, by Fisher's z with Bonett and Wright's variance."""
        if self._objection():
            return np.nan, np.nan
        rho = np.clip(self.correlation, -1 + 1e-12, 1 - 1e-12)
        margin = norm.ppf(0.975) * np.sqrt((1 + rho**2 / 2) / (len(self._scored) - 3))
        low, high = np.tanh(np.arctanh(rho) + np.array([-margin, margin]))
        return float(low), float(high)

    @property
    def _scored(self) -> pd.DataFrame:
        return self.table.dropna(subset=["accuracy", "cascade"])

    def _objection(self) -> str:
        """Say why there is no correlation to report, if there is none."""
        table = self._scored
        if len(table) < _FEWEST_NETWORKS:
            return f"too few networks for a correlation ({len(table)} of {_FEWEST_NETWORKS})"
        lowest = table.get("accuracy_low", table["accuracy"]).fillna(table["accuracy"])
        if np.sum(~(lowest <= self.chance)) < _FEWEST_ABOVE_CHANCE:
            return "no correlation, since the networks are at chance"
        if table[["accuracy", "cascade"]].nunique().min() < 2:
            return "no correlation, since the scores do not vary"
        return ""

    def describe_correlation(self) -> str:
        """State the correlation with its interval, or why there is none."""
        return self._objection() or "rho = {:.2f} (95% interval {:.2f} to {:.2f})".format(
            self.correlation, *self.interval
        )

    def to_frame(self) -> pd.DataFrame:
        """Return a copy of `table`."""
        return self.table.copy()

    def plot(self, ax: Axes | None = None, **style: Any) -> Figure:
        """Draw similarity against accuracy, with their intervals and the chance level.

        Parameters
        ----------
        ax : Axes or None, default=None
            Where to draw. None makes a new figure.
        **style
            Colours for the plot: ``color`` for lines and bars; ``cmap``, ``vmin`` and ``vmax`` for
            images.
        """
        table, title = self.table, self.describe_correlation()
        accuracy, cascade = (
            table.reindex(columns=[f"{name}_low", f"{name}_high"]).to_numpy(dtype=float)
            for name in ("accuracy", "cascade")
        )
        return viz.plot_accuracy_and_similarity(
            table["accuracy"],
            table["cascade"],
            title[0].upper() + title[1:],
            accuracy_intervals=accuracy,
            cascade_intervals=cascade,
            chance=self.chance,
            ax=ax,
            **style,
        )

    def plot_depth(self, ax: Axes | None = None, **style: Any) -> Figure:
        """Draw the mean accuracy against depth, for each width.

        Parameters
        ----------
        ax : Axes or None, default=None
            Where to draw. None makes a new figure.
        **style
            Colours for the plot: ``color`` for lines and bars; ``cmap``, ``vmin`` and ``vmax`` for
            images.
        """
        means = self.table.pivot_table("accuracy", "n_layers", "n_units")
        return viz.plot_lines(
            means.rename_axis(index="layers", columns="Units"), "Frame accuracy", ax=ax, **style
        )

    def __repr__(self) -> str:
        low, high = self.table["accuracy"].agg(["min", "max"])
        chance = "" if np.isnan(self.chance) else f" (chance {self.chance:.2f})"
        return (
            f"<ArchitectureSearch | {len(self.table)} networks; accuracy {low:.2f} to {high:.2f}"
            f"{chance}; with cascade similarity, {self.describe_correlation()}>"
        )


def summarize_search(
    search: Estimator,
    accuracy: str = "accuracy",
    brain: str = "brain",
    *,
    chance: float | None = None,
) -> ArchitectureSearch:
    """Collect the test scores of a fitted `GridSearchCV` or `RandomizedSearchCV`.

    Intervals are Student's over the splits. Splits share training sounds, so they are rough.

    Parameters
    ----------
    search : fitted search over a DilatedConvClassifier
        It needs no ``refit``, except to know the chance level.
    accuracy, brain : str, default="accuracy" and "brain"
        The keys of its two scorers. A search with one unnamed scorer gives accuracies only.
    chance : float or None, default=None
        The accuracy of guessing. None means one over the number of classes, which a search knows
        only if it was refitted.

    Returns
    -------
    summary : ArchitectureSearch
    """
    results = search.cv_results_
    names = [key.removeprefix("mean_test_") for key in results if key.startswith("mean_test_")]
    if names != ["score"] and not {accuracy, brain} <= set(names):
        raise ValueError(f"The search has the scores {names}. Name two with accuracy= and brain=.")
    shapes = []
    for params in results["params"]:
        every = clone(search.estimator).set_params(**params).get_params()
        own = {name.split("__")[-1]: value for name, value in every.items()}
        net = DilatedConvClassifier(architecture=own["architecture"], n_units=own["n_units"])
        layers, n_units = net.resolve_architecture()
        shapes.append({"architecture": layers, "n_layers": len(layers), "n_units": n_units})
    table = pd.DataFrame(shapes)
    scorers = (
        {"accuracy": "score"} if names == ["score"] else {"accuracy": accuracy, "cascade": brain}
    )
    n_splits = search.n_splits_
    for column, scorer in scorers.items():
        # scikit-learn divides the variance by n, so this is the standard error.
        margin = np.nan
        if n_splits > 1:
            margin = (
                t.ppf(0.975, n_splits - 1) * results[f"std_test_{scorer}"] / (n_splits - 1) ** 0.5
            )
        table[column] = results[f"mean_test_{scorer}"]
        table[f"{column}_low"], table[f"{column}_high"] = (
            table[column] - margin,
            table[column] + margin,
        )
    if "cascade" not in table:
        table["cascade"] = np.nan
    if chance is None:
        chance = 1 / len(search.classes_) if hasattr(search, "classes_") else np.nan
    else:
        check_number("chance", chance, 0, 1)
    return ArchitectureSearch(table, chance)


def rank_correlation(table: pd.DataFrame) -> tuple[float, float]:
    """Return Spearman's rho and p for "accuracy" and "cascade"; NaN if either does not vary."""
    pairs = table[["accuracy", "cascade"]].dropna()
    if pairs.nunique().min() < 2:
        return float("nan"), float("nan")
    result = spearmanr(pairs["accuracy"], pairs["cascade"])
    return float(result.statistic), float(result.pvalue)
