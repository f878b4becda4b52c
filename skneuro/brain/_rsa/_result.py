"""What `rsa` found."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from skneuro import viz
from skneuro._results import Result
from skneuro._types import Axes, Figure, Floats
from skneuro.brain._jackknife import describe_baselines


@dataclass(frozen=True, eq=False, repr=False)
class RSAResult(Result):
    """Each layer's agreement with a brain's dissimilarities, beside a null and the ceiling.

    Without a time axis, n_times is 1.

    Attributes
    ----------
    scores, p_values : arrays of shape (n_layers, n_times)
        The correlation, as a mean over people or repeats. Its p-value is from shuffling the sounds,
        and is corrected for all layers and times.
    threshold : float
        The score that shuffled sounds stay below in every layer and at every time, as often as the
        intervals' confidence.
    by_layer : DataFrame
        Each "model" and "layer", with its highest "score" over time, and an interval over sounds
        from "low" to "high" that is widened for the number of times.
    baselines : DataFrame
        Each baseline's highest score, and the "difference" by which the best layer leads it. That
        interval is widened for the number of layers and times that the best was chosen from.
    baseline_scores : mapping of name to array of shape (n_times,)
        Each baseline over time; for "permuted", its best layer.
    ceiling : array of shape (2, n_times)
        The lower and upper bound on the true model's score. NaN for one person without repeats.
    times : array of shape (n_times,) or None
        In seconds.
    settings : mapping
        What made the result, as plain values.
    """

    scores: Floats
    p_values: Floats
    threshold: float
    by_layer: pd.DataFrame
    baselines: pd.DataFrame
    baseline_scores: Mapping[str, Floats]
    ceiling: Floats
    times: Floats | None
    settings: Mapping[str, Any]

    @property
    def best(self) -> dict[str, Any]:
        """The row of `to_frame` with the highest score."""
        return self.to_frame().nlargest(1, "score").to_dict("records")[0]

    def to_frame(self) -> pd.DataFrame:
        """Tabulate each layer's "score" and "p_value", at each "time", and the ceiling there."""
        n_layers, n_times = self.scores.shape
        table = self.by_layer[["model", "layer"]].iloc[np.repeat(range(n_layers), n_times)]
        if self.times is not None:
            table = table.assign(time=np.tile(self.times, n_layers))
        low, high = np.tile(self.ceiling, n_layers)
        columns = {"score": self.scores.ravel(), "p_value": self.p_values.ravel()}
        return table.assign(**columns, ceiling_low=low, ceiling_high=high).reset_index(drop=True)

    def summary(self) -> list[str]:
        """State the best layer's score, the ceiling and the baselines, a line each."""
        best = self.best
        when = "" if self.times is None else f" at {best['time']:.3f} s"
        lines = [
            f"Best layer: {best['layer']} of {best['model']}{when}, with a correlation of "
            f"{best['score']:.3f} (p = {best['p_value']:.2g}; shuffled sounds reach "
            f"{self.threshold:.3f})."
        ]
        if not np.isnan(best["ceiling_low"]):
            lines.append(f"Noise ceiling: {best['ceiling_low']:.3f} to {best['ceiling_high']:.3f}.")
        return lines + ([describe_baselines(self.baselines)] if len(self.baselines) else [])

    def plot(self, ax: Axes | None = None, **style: Any) -> Figure:
        """Draw the layers beside the baselines, over time if there is a time axis.

        Parameters
        ----------
        ax : Axes or None, default=None
            Where to draw. None makes a new figure.
        **style
            ``color``.
        """
        label = "Correlation of dissimilarities"
        if self.times is None:
            peaks = self.by_layer.groupby("model", sort=False)["score"].idxmax()
            models = (
                self.by_layer.loc[peaks].set_index("model").rename(index="{}, best layer".format)
            )
            lines = {"Shuffled sounds": self.threshold, "Noise ceiling": self.ceiling[0, 0]}
            return viz.plot_model_scores(
                models, self.baselines, self.by_layer, label, lines, ax=ax, **style
            )
        prefixes = self.by_layer["model"] + ", " if self.by_layer["model"].nunique() > 1 else ""
        layers = dict(zip(prefixes + self.by_layer["layer"].astype(str), self.scores, strict=True))
        return viz.plot_layers_over_time(
            self.times,
            layers,
            self.baseline_scores,
            label,
            self.threshold,
            self.ceiling,
            ax=ax,
            **style,
        )

    def __repr__(self) -> str:
        return f"<RSAResult | {' '.join(self.summary())}>"
