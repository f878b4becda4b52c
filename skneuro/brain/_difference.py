"""Is one model more like the pathway than another? Over seeds and units, at equal width."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from skneuro import stats, viz
from skneuro._results import Result
from skneuro._types import Axes, Figure, Floats, RandomState
from skneuro._validation import check_count, check_number
from skneuro.brain._compare import check_reference
from skneuro.brain._reference import Reference
from skneuro.brain._similarity import Population, cascade_similarity, match_similarity, similarities
from skneuro.probes import ModulationTuning

PARTS = ("cascade", "presence", "match")
N_RESAMPLES = 200


@dataclass(frozen=True, eq=False, repr=False)
class ModelComparison(Result):
    """The difference in cascade similarity between two models: the first minus the second.

    Attributes
    ----------
    scores : DataFrame
        One row per network: "model" ("first" or "second"), "seed", and its "cascade", "presence"
        and "match" at equal width.
    differences : DataFrame
        For "cascade", "presence" and "match": the "difference", from "low" to "high".
    settings : mapping
        What made the result, as plain values.
    """

    scores: pd.DataFrame
    differences: pd.DataFrame
    settings: Mapping[str, Any]

    @property
    def difference(self) -> float:
        """The difference in mean cascade similarity."""
        return float(self.differences.loc["cascade", "difference"])

    @property
    def interval(self) -> tuple[float, float]:
        """The confidence interval of `difference`."""
        low, high = self.differences.loc["cascade", ["low", "high"]]
        return float(low), float(high)

    def to_frame(self) -> pd.DataFrame:
        """Tabulate the differences and their intervals, one row per part of the score."""
        return self.differences.reset_index()

    def plot(self, ax: Axes | None = None, **style: Any) -> Figure:
        """Draw each network's cascade similarity, over bars of the mean presence and match.

        Parameters
        ----------
        ax : Axes or None, default=None
            Where to draw. None makes a new figure.
        **style
            Colours for the plot: ``color`` for lines and bars; ``cmap``, ``vmin`` and ``vmax`` for
            images.
        """
        title = "Difference {:+.3f} ({:+.3f} to {:+.3f})".format(self.difference, *self.interval)
        return viz.plot_cascade_scores(
            self.scores.rename(columns={"model": "system"}), title, ax=ax, **style
        )

    def __repr__(self) -> str:
        covers = "seeds and units" if len(self.scores) > 2 else "units only, with one seed each"
        return (
            f"<ModelComparison | first minus second {self.difference:+.3f}; "
            f"{100 * self.settings['confidence']:g}% interval {self.interval[0]:+.3f} to "
            f"{self.interval[1]:+.3f}, over {covers}>"
        )


def compare_models(
    first: ModulationTuning | Sequence[ModulationTuning],
    second: ModulationTuning | Sequence[ModulationTuning],
    reference: Reference | None = None,
    *,
    n_resamples: int = N_RESAMPLES,
    confidence: float = 0.95,
    random_state: RandomState = None,
) -> ModelComparison:
    """Estimate how much more like the pathway one model is than another.

    A wider layer scores higher merely because its sample of frequencies is smoother. So the wider
    model is scored on random subsets of its units, as many as the other has.

    The interval is the wider of Welch's over seeds, and a bootstrap's over units. A model with one
    seed is taken to vary between seeds as the other does. If both have one, the interval speaks of
    these two networks only, and not of how they were made.

    Parameters
    ----------
    first, second : ModulationTuning, or a sequence of them
        One for each seed that the model was trained or drawn with.
    reference : Reference or None, default=None
        As in `compare`.
    n_resamples : int, default=200
        Draws of each network's units.
    confidence : float, default=0.95
        The interval's coverage.
    random_state : int, Generator or None, default=None
        Draws the units.

    Returns
    -------
    comparison : ModelComparison

    See Also
    --------
    calibrate : Compare one model with the standard baselines.

    Examples
    --------
    >>> from skneuro import models, probes
    >>> net = models.load_pretrained("esc10-small")
    >>> trained, untrained = (
    ...     probes.ModulationProbe(model).fit().tuning_ for model in (net, net.untrained(0))
    ... )
    >>> compare_models(trained, untrained, random_state=0).interval[0] > 0
    True
    """
    reference, rng = check_reference(reference), np.random.default_rng(random_state)
    check_count("n_resamples", n_resamples, minimum=10, maximum=100_000)
    check_number("confidence", confidence, 0, 0.9999)
    tunings = {"first": _as_list(first), "second": _as_list(second)}
    models = {name: list(map(Population.of, seeds)) for name, seeds in tunings.items()}
    if len({(t.rates[0], t.rates[-1]) for seeds in tunings.values() for t in seeds}) > 1:
        raise ValueError(
            "The tunings span different modulation rates, which alone changes a similarity. Probe "
            "both models with the same rates."
        )
    every = [population.widths for seeds in models.values() for population in seeds]
    # Layers correspond only if the models have equally many.
    is_aligned = len({len(widths) for widths in every}) == 1
    width = np.min(every, axis=0) if is_aligned else min(widths.min() for widths in every)
    scores = {
        name: Scores.of(seeds, reference, n_resamples, rng, width) for name, seeds in models.items()
    }
    return ModelComparison(
        tabulate(scores, "model"),
        difference(scores["first"], scores["second"], confidence),
        {
            "reference": reference.name,
            "width": np.asarray(width).tolist(),
            "confidence": confidence,
            "random_state": random_state,
        },
    )


def _as_list(tunings: ModulationTuning | Sequence[ModulationTuning]) -> list[ModulationTuning]:
    seeds = list(tunings) if isinstance(tunings, Sequence) else [tunings]
    if not seeds:
        raise ValueError("Each model needs the tuning of at least one network.")
    return seeds


@dataclass(frozen=True)
class Scores:
    """One system's cascade similarity, presence and match.

    Attributes
    ----------
    values : array of shape (n_seeds, 3)
    unit_variances : array of shape (n_seeds, 3)
        How much each value varies when the units are redrawn.
    """

    values: Floats
    unit_variances: Floats

    @classmethod
    def of(
        cls,
        seeds: Sequence[Population],
        reference: Reference,
        n_resamples: int,
        rng: np.random.Generator,
        width: Any = None,
    ) -> Scores:
        """Score each population with `width` units a layer, or with all."""
        values, variances = [], []
        for population in seeds:
            if min(len(population.widths), len(reference.regions)) < 2:
                raise ValueError("A cascade needs at least 2 layers and 2 regions.")
            widths = population.widths if width is None else np.minimum(population.widths, width)
            n_subsets = 1 if np.array_equal(widths, population.widths) else n_resamples
            subsets = population.redraw(widths, n_subsets, rng, replace=False)
            redrawn = population.redraw(widths, n_resamples, rng, replace=True)
            scores = similarities(population, reference, np.vstack([subsets, redrawn]))
            cascade = cascade_similarity(scores.mean(axis=1))
            match = match_similarity(scores, reference.reported)
            parts = np.column_stack([cascade, cascade - match, match])
            values.append(parts[:n_subsets].mean(axis=0))
            variances.append(parts[n_subsets:].var(axis=0, ddof=1))
        return cls(np.array(values), np.array(variances))


def tabulate(scores: Mapping[str, Scores], name: str) -> pd.DataFrame:
    """List every seed of every system, whose names go in the column `name`."""
    tables = {system: pd.DataFrame(own.values, columns=PARTS) for system, own in scores.items()}
    return pd.concat(tables, names=[name, "seed"]).reset_index()


def difference(first: Scores, second: Scores, confidence: float) -> pd.DataFrame:
    """Subtract the mean scores, and return each of `PARTS` its interval."""
    unit_variance = sum(s.unit_variances.mean(axis=0) / len(s.values) for s in (first, second))
    over_units = ndtri((1 + confidence) / 2) * np.sqrt(unit_variance)
    estimate = first.values.mean(axis=0) - second.values.mean(axis=0)
    low, high = stats.difference_interval(first.values, second.values, confidence)
    columns = {
        "difference": estimate,
        "low": np.fmin(low, estimate - over_units),
        "high": np.fmax(high, estimate + over_units),
    }
    return pd.DataFrame(columns, pd.Index(PARTS, name="part"))
