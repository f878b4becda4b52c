"""How sure a cascade similarity is: over units, and against shuffled layers."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from skneuro import viz
from skneuro._results import Result
from skneuro._types import Axes, Figure, Floats, RandomState
from skneuro._validation import check_count, check_number
from skneuro.brain._compare import check_reference, compare
from skneuro.brain._reference import Reference
from skneuro.brain._similarity import Population, cascade_similarity, similarities
from skneuro.probes import ModulationTuning


@dataclass(frozen=True, eq=False, repr=False)
class CascadeTest(Result):
    """A cascade similarity, with a bootstrap interval and a permutation test.

    Attributes
    ----------
    cascade : float
        The observed similarity.
    interval : (float, float)
        Percentiles of `resampled`. It covers the choice of units in this one network, not the
        spread between networks.
    p_value : float
        The share of layer orders, the real one included, that score at least `cascade`.
    resampled, shuffled : 1-D arrays
        The similarity with each layer's units redrawn, shifted to centre on `cascade`; and with the
        layers in other orders.
    settings : mapping
        What made the result, as plain values.
    """

    cascade: float
    interval: tuple[float, float]
    p_value: float
    resampled: Floats
    shuffled: Floats
    settings: Mapping[str, Any]

    def to_frame(self) -> pd.DataFrame:
        """Tabulate the result in one row."""
        row = [self.cascade, *self.interval, self.p_value, self.shuffled.mean()]
        return pd.DataFrame([row], columns=["cascade", "low", "high", "p_value", "null_mean"])

    def plot(self, ax: Axes | None = None, **style: Any) -> Figure:
        """Draw both distributions, and mark the observed value.

        Parameters
        ----------
        ax : Axes or None, default=None
            Where to draw. None makes a new figure.
        **style
            Colours for the plot: ``color`` for lines and bars; ``cmap``, ``vmin`` and ``vmax`` for
            images.
        """
        samples = {"Layers\nshuffled": self.shuffled, "Units\nredrawn": self.resampled}
        return viz.plot_distribution(
            samples, "Cascade similarity", mark=self.cascade, ax=ax, **style
        )

    def __repr__(self) -> str:
        return (
            f"<CascadeTest | {self.cascade:.3f}, {self.settings['confidence']:.0%} interval "
            f"{self.interval[0]:.3f} to {self.interval[1]:.3f}; p = {self.p_value:.2g} against "
            "shuffled layers>"
        )


def cascade_test(
    tuning: ModulationTuning,
    reference: Reference | None = None,
    *,
    n_resamples: int = 1000,
    n_permutations: int = 10_000,
    confidence: float = 0.95,
    random_state: RandomState = None,
) -> CascadeTest:
    """Put an interval on the cascade similarity, and test whether the order of layers matters.

    One tuned unit can move a cell of the matrix by 0.25, so a bare similarity overstates its own
    precision. Untrained networks and filter banks pass the test too, so use `calibrate` to ask
    whether a score is high.

    Parameters
    ----------
    tuning, reference
        As in `compare`.
    n_resamples : int, default=1000
        Draws of each layer's units, with replacement.
    n_permutations : int, default=10000
        Layer orders, the real one included. If that covers them all, the test is exact.
    confidence : float, default=0.95
        The interval's coverage.
    random_state : int, Generator or None, default=None
        Seeds the random draws.

    Returns
    -------
    result : CascadeTest

    Examples
    --------
    >>> from skneuro import models, probes
    >>> tuning = probes.ModulationProbe(models.load_pretrained("esc10-small")).fit().tuning_
    >>> result = cascade_test(tuning, n_resamples=100, random_state=0)
    >>> result.interval[0] < result.cascade < result.interval[1]
    True
    """
    observed, rng = compare(tuning, reference), np.random.default_rng(random_state)
    matrix = observed.scored_matrix.to_numpy()
    if min(matrix.shape) < 2:
        raise ValueError("A cascade needs at least 2 layers and 2 regions.")
    tail = (1 - check_number("confidence", confidence, 0, 1)) / 2
    check_count("n_resamples", n_resamples, maximum=100_000)
    check_count("n_permutations", n_permutations, maximum=1_000_000)
    population = Population.of(tuning)
    counts = population.redraw(population.widths, n_resamples, rng, replace=True)
    redrawn = similarities(population, check_reference(reference), counts)
    resampled = cascade_similarity(redrawn.mean(axis=1))
    layers = np.arange(matrix.shape[1])
    if math.factorial(len(layers)) <= n_permutations:
        orders = np.array(list(itertools.permutations(layers)))
    else:
        orders = np.vstack([layers, rng.permuted(np.tile(layers, (n_permutations - 1, 1)), axis=1)])
    shuffled = cascade_similarity(matrix[:, orders].transpose(1, 0, 2))
    # Redrawing makes any sample rougher, and so further from the reference. That bias is removed.
    resampled += observed.cascade - np.median(resampled)
    low, high = np.quantile(resampled, [tail, 1 - tail]).tolist()
    return CascadeTest(
        observed.cascade,
        (low, high),
        float(np.mean(shuffled >= observed.cascade - 1e-12)),
        resampled,
        shuffled,
        {**observed.settings, "confidence": confidence, "random_state": random_state},
    )
