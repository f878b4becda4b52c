"""Compare a lesion with random ones of the same size."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import get_scorer

from skneuro import viz
from skneuro._results import Result
from skneuro._types import Axes, Figure, Floats, Mask, RandomState, Scoring, SoundsLike
from skneuro._validation import MAX_SEEDS, check_count
from skneuro.probes._base import BaseProbe, Selection
from skneuro.probes._lesions._lesion import LesionSite
from skneuro.probes._recording._foreign_model import Model


@dataclass(frozen=True, eq=False, repr=False)
class LesionTest(Result):
    """A model's score without some units, beside its scores without as many others.

    Attributes
    ----------
    intact, lesioned : float
        The score with all units, and without the selected ones.
    random : array of shape (n_random,)
        The scores after random lesions, each with as many units in each layer.
    floor : float
        The score without any unit of those layers.
    sizes : DataFrame
        For each "layer" of the lesion, "n_lesioned" of its "n_units".
    settings : mapping
        What made the result, as plain values.
    """

    intact: float
    lesioned: float
    random: Floats
    floor: float
    sizes: pd.DataFrame
    settings: Mapping[str, Any]

    @property
    def p_value(self) -> float:
        """The chance that a random lesion scores as low as this one, or lower."""
        return float((1 + np.sum(self.random <= self.lesioned)) / (1 + len(self.random)))

    def to_frame(self) -> pd.DataFrame:
        """Tabulate each "lesion" and its "score"."""
        names = ["none", "selected", *["random"] * len(self.random), "whole layers"]
        scores = [self.intact, self.lesioned, *self.random, self.floor]
        return pd.DataFrame({"lesion": names, "score": scores})

    def plot(self, ax: Axes | None = None, **style: Any) -> Figure:
        """Draw each lesion's score.

        Parameters
        ----------
        ax : Axes or None, default=None
            Where to draw. None makes a new figure.
        **style
            ``color``.
        """
        scores = dict(list(self.to_frame().groupby("lesion", sort=False)["score"]))
        title = f"Lesion of {self.sizes['n_lesioned'].sum()} units: p = {self.p_value:.2g}"
        return viz.plot_score_groups(scores, title, highlight="selected", ax=ax, **style)

    def __repr__(self) -> str:
        return (
            f"<LesionTest | {self.sizes['n_lesioned'].sum()} units: {self.lesioned:.3f}, against "
            f"{self.intact:.3f} intact, {self.random.mean():.3f} for random lesions "
            f"(p = {self.p_value:.2g}) and {self.floor:.3f} without their layers>"
        )


def lesion_test(
    model: Model | BaseProbe,
    select: Selection,
    X: SoundsLike,
    y: Any,
    *,
    scoring: Scoring = None,
    n_random: int = 39,
    random_state: RandomState = 0,
    **probe_params: Any,
) -> LesionTest:
    """Test whether some units matter more to a model's score than others in their layers.

    Parameters
    ----------
    model, select, **probe_params
        As in `lesion`.
    X, y : sounds and their targets
        The model should not have been trained on them.
    scoring : str, callable or None, default=None
        One of scikit-learn's scorers, or a function ``(model, X, y)`` for which higher is better.
        None means the model's ``score``.
    n_random : int, default=39
        Random lesions. The lowest p-value is ``1 / (n_random + 1)``.
    random_state : int, Generator or None, default=0
        Draws them.

    Returns
    -------
    result : LesionTest

    Examples
    --------
    >>> from skneuro import datasets, models
    >>> sounds = datasets.make_sounds(20, random_state=0)  # simulated
    >>> net = models.DilatedConvClassifier(sounds.sfreq, max_steps=2, random_state=0)
    >>> net = net.fit(sounds.data[:16], sounds.target[:16])
    >>> select = {"layer": 1, "unit": range(8)}
    >>> lesion_test(net, select, sounds.data[16:], sounds.target[16:], n_random=3).random.shape
    (3,)
    """
    check_count("n_random", n_random, maximum=MAX_SEEDS)
    scorer, site = get_scorer(scoring), LesionSite(model, select, probe_params)
    if scorer is None and not hasattr(site.model, "score"):
        raise ValueError("This model has no score method. Pass scoring=function(model, X, y).")
    rng, numbers = np.random.default_rng(random_state), site.preparation.numbers

    def score(units: Mask) -> float:
        lesioned = site.without(units)
        value = float(lesioned.score(X, y) if scorer is None else scorer(lesioned, X, y))
        if np.isnan(value):  # it would count as no harm in a random lesion, and so lower p
            raise ValueError("The score of a lesioned model is NaN. Choose another scoring.")
        return value

    def at_random() -> Mask:
        by_layer = [site.selected[numbers == layer] for layer in np.unique(numbers)]
        return np.concatenate([rng.permutation(units) for units in by_layer])

    units = pd.DataFrame({"layer": site.preparation.layers, "is_selected": site.selected})
    sizes = units.groupby("layer", sort=False)["is_selected"].agg(n_lesioned="sum", n_units="size")
    return LesionTest(
        intact=score(np.zeros_like(site.selected)),
        lesioned=score(site.selected),
        random=np.array([score(at_random()) for _ in range(n_random)]),
        floor=score(np.isin(numbers, numbers[site.selected])),
        sizes=sizes.query("n_lesioned > 0").reset_index(),
        settings={"select": select, "scoring": scoring, "random_state": random_state},
    )
