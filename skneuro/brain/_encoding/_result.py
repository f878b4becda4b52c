"""What `encode` found."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from skneuro import viz
from skneuro._results import Result
from skneuro._types import Axes, Figure, Floats
from skneuro.brain._jackknife import describe_baselines

_MEASURE_NAMES = {"pearson": "r", "r2": "R²"}
_FAR_LEVEL = 15  # dB


@dataclass(frozen=True, eq=False, repr=False)
class EncodingResult(Result):
    """How well models predict held-out responses, beside chance, baselines and the ceiling.

    A "score" is a mean over targets and folds, with an interval over sounds from "low" to "high".
    "chance" is the correlation of the same predictions with the responses to other sounds: 0 for
    one value per sound, and more for time courses, which share their onset. "p_value" tests the
    correlation against it, corrected for the rows of its table.

    Attributes
    ----------
    fold_scores : array of shape (n_folds, n_targets)
        The model's, or that of all models together. NaN for a target that is constant in a fold.
    overall : mapping of str to float
        Its "score", "low", "high", "chance" and "p_value".
    by_model : DataFrame
        The same for each model alone, with its "permuted" twin's score, the variance "r2" that it
        explains, and whether its time courses depend on later sound ("looks_ahead"). "level_db" is
        the sounds' level over the one that it knows. With several models, "unique_r2" is what the
        combination loses without it.
    by_layer : DataFrame
        The same for each "model" and "layer" alone. Its highest score is the best of many, and so
        too high; `score` is not.
    baselines : DataFrame
        Each baseline's score, and the "difference" by which `score` leads it, with an interval.
    ceiling : array of shape (n_targets,)
        What a perfect model would score on such noisy means. NaN without repeats.
    targets : array of shape (n_targets,)
        The targets' names, or their numbers.
    all_scores : mapping to arrays of shape (n_folds, n_targets)
        Under ``("model", name)``, ``("layer", model, layer)`` and ``("baseline", name)``.
    settings : mapping
        What made the result, as plain values.
    """

    fold_scores: Floats
    overall: Mapping[str, float]
    by_model: pd.DataFrame
    by_layer: pd.DataFrame
    baselines: pd.DataFrame
    ceiling: Floats
    targets: NDArray[Any]
    all_scores: Mapping[tuple[Any, ...], NDArray[np.floating]]
    settings: Mapping[str, Any]

    @property
    def score(self) -> float:
        """The mean score of the model, or of all models together."""
        return self.overall["score"]

    @property
    def scores(self) -> Floats:
        """Each target's mean over folds, shape (n_targets,)."""
        return _mean(self.fold_scores)

    @property
    def mean_ceiling(self) -> float:
        """The mean of `ceiling` over targets."""
        return float(pd.Series(self.ceiling).mean())

    def to_frame(self) -> pd.DataFrame:
        """Tabulate each "target": its "score", that of each baseline, and its "ceiling"."""
        baselines = {
            name: _mean(self.all_scores["baseline", name]) for name in self.baselines.index
        }
        columns = {"target": self.targets, "score": self.scores}
        return pd.DataFrame(columns | baselines | {"ceiling": self.ceiling})

    def summary(self) -> list[str]:
        """State the score, each model and baseline, and the verdict, a line each."""
        settings, several = self.settings, len(self.by_model) > 1
        data = f"{len(self.targets)} target(s), {settings['n_sounds']} sounds"
        if settings["out_sfreq"]:
            data += f", time courses at {settings['out_sfreq']:g} Hz"
        subject = "All models together" if several else self.by_model.index[0]
        lines = [f"{subject}: held-out {self._measure} = {self._describe(self.overall)}; {data}"]
        for name, row in self.by_model.iterrows() if several else []:
            lines.append(
                f"  {name}: {self._describe(row)}; it alone explains {row.unique_r2:.1%} of the "
                f"variance ({row.unique_low:.1%} to {row.unique_high:.1%})"
            )
        lines += [
            f"  Baseline {row.Index}: {row.score:.3f}; the lead over it is {row.difference:+.3f} "
            f"({row.difference_low:+.3f} to {row.difference_high:+.3f})"
            for row in self.baselines.itertuples()
        ]
        if np.isnan(self.mean_ceiling):
            lines.append("  Noise ceiling: unknown, as there are no repeats")
        else:
            lines.append(f"  Noise ceiling: {self.mean_ceiling:.3f}")
        lines += [
            f"The sounds are {level:+.0f} dB from the level that {name} knows, which may cost it. "
            f"To match that, multiply them all by {10 ** (-level / 20):.2g}."
            for name, level in self.by_model["level_db"].items()
            if abs(level) > _FAR_LEVEL
        ]
        return lines + self._verdicts()

    @property
    def _measure(self) -> str:
        return _MEASURE_NAMES[self.settings["scoring"]]

    def _describe(self, row: Any) -> str:
        chance = "" if np.isnan(row["chance"]) else f"chance {row['chance']:.3f}, "
        return (
            f"{row['score']:.3f} ({100 * self.settings['confidence']:g}% interval "
            f"{row['low']:.3f} to {row['high']:.3f}; {chance}p = {row['p_value']:.2g})"
        )

    def _ahead(self) -> list[str]:
        return self.by_model.query("looks_ahead == 'yes'").index.tolist()

    def _verdicts(self) -> list[str]:
        lines = []
        if np.isnan(self.overall["p_value"]):
            lines.append("Intervals and p-values need at least three test sounds or groups.")
        elif not self.overall["p_value"] <= 1 - self.settings["confidence"]:
            lines.append("The score is not shown to be above chance.")
        if len(self.baselines):
            lines.append(describe_baselines(self.baselines))
        causal = self.by_model.query("looks_ahead == 'no'").index.tolist()
        causal += self.baselines.index.drop("permuted", errors="ignore").tolist()
        if self._ahead():
            others = (
                f", unlike {', '.join(causal)}, so they are not on equal terms" if causal else ""
            )
            lines.append(f"{', '.join(self._ahead())} looks ahead to later sound{others}.")
        return lines

    def plot(self, ax: Axes | None = None, **style: Any) -> Figure:
        """Draw the models beside the baselines, and each model layer by layer.

        Parameters
        ----------
        ax : Axes or None, default=None
            Where to draw. None makes a new figure.
        **style
            ``color``.
        """
        models = self.by_model.rename(index={n: f"{n} (looks ahead)" for n in self._ahead()})
        if len(models) > 1:
            models = pd.concat([models, pd.DataFrame([self.overall], index=["all together"])])
        lines = {"Chance": self.overall["chance"], "Noise ceiling": self.mean_ceiling}
        label = f"Held-out {self._measure}"
        return viz.plot_model_scores(
            models, self.baselines, self.by_layer, label, lines, ax=ax, **style
        )

    def __repr__(self) -> str:
        score = f"{self._measure} = {self._describe(self.overall)}."
        return f"<EncodingResult | {' '.join([score, *self._verdicts()])}>"


def _mean(fold_scores: NDArray[Any]) -> Floats:
    return pd.DataFrame(fold_scores, dtype=float).mean().to_numpy()
