"""Accuracy against similarity, over the candidates of an architecture search."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd
from scipy.stats import spearmanr
from sklearn.base import clone

from skneuro import viz
from skneuro.models._architectures import resolve_architecture

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class ArchitectureSearch:
    """Networks of different shapes.

    Attributes
    ----------
    table : DataFrame
        One row per network: "architecture", "n_layers", "n_units", "accuracy" and "cascade".
    """

    table: pd.DataFrame

    @property
    def correlation(self) -> float:
        """Spearman's rho of accuracy and cascade similarity."""
        return rank_correlation(self.table)[0]

    @property
    def p_value(self) -> float:
        """That correlation's two-sided p-value."""
        return rank_correlation(self.table)[1]

    def to_frame(self) -> pd.DataFrame:
        """Give a copy of `table`."""
        return self.table.copy()

    def plot(self, ax: Axes | None = None) -> Figure:
        """Draw similarity against accuracy."""
        title = f"Spearman's rho = {self.correlation:.2f}, p = {self.p_value:.2g}"
        table = self.table
        return viz.plot_accuracy_and_similarity(table["accuracy"], table["cascade"], title, ax=ax)

    def plot_depth(self, ax: Axes | None = None) -> Figure:
        """Draw the mean accuracy against depth, for each width."""
        means = self.table.pivot_table("accuracy", "n_layers", "n_units")
        return viz.plot_lines(
            means.rename_axis(index="layers", columns="Units"), "Frame accuracy", ax=ax
        )

    def __repr__(self) -> str:
        low, high = self.table["accuracy"].agg(["min", "max"])
        return (
            f"<ArchitectureSearch | {len(self.table)} networks; accuracy {low:.2f} to {high:.2f}, "
            f"rho = {self.correlation:.2f} with cascade similarity>"
        )


def summarize_search(
    search: Any, accuracy: str = "accuracy", brain: str = "brain"
) -> ArchitectureSearch:
    """Collect the mean test scores of a fitted `GridSearchCV` or `RandomizedSearchCV`.

    Parameters
    ----------
    search : fitted search over a DilatedConvClassifier
    accuracy, brain : str, default="accuracy" and "brain"
        The keys of its two scorers. A search with one unnamed scorer gives accuracies only.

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
        shapes.append(shape_row(own["architecture"], own["n_units"]))
    return ArchitectureSearch(
        pd.DataFrame(shapes).assign(
            accuracy=results.get(f"mean_test_{accuracy}", results.get("mean_test_score")),
            cascade=results.get(f"mean_test_{brain}", float("nan")),
        )
    )


def shape_row(architecture: Any, n_units: int | None) -> dict[str, Any]:
    """Describe a network's shape, for a row of `ArchitectureSearch.table`."""
    layers, width = resolve_architecture(architecture, n_units)
    return {"architecture": layers, "n_layers": len(layers), "n_units": width}


def rank_correlation(table: pd.DataFrame) -> tuple[float, float]:
    """Give Spearman's rho and p for "accuracy" and "cascade"; NaN if either does not vary."""
    pairs = table[["accuracy", "cascade"]].dropna()
    if pairs.nunique().min() < 2:
        return float("nan"), float("nan")
    result = spearmanr(pairs["accuracy"], pairs["cascade"])
    return float(result.statistic), float(result.pvalue)
