"""The time course of agreement between pairs' scores and models' dissimilarities."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.spatial.distance import squareform
from scipy.stats import rankdata

from skneuro import viz
from skneuro._results import Result
from skneuro._types import Axes, Figure, Floats, Mask, RandomState
from skneuro._validation import check_choice
from skneuro.decoding._folds._folded import require_testable
from skneuro.decoding._pairs._model_matrices import has_labels, read_models
from skneuro.decoding._pairs._sides import all_pairs
from skneuro.decoding._scores._maxima import rank_among_maxima
from skneuro.decoding._scores._permutations import check_permutations

if TYPE_CHECKING:
    from skneuro.decoding._pairs._result import PairwiseResult

_ALPHA = 0.05
_BLOCK_VALUES = 2**20
_MAX_NOISE_SAMPLES = 250
_PRIOR_SAMPLES = 4  # of noise that is alike in all pairs, which steady a variance from few samples


@dataclass(frozen=True, eq=False, repr=False)
class Agreement(Result):
    """How well models' dissimilarities agree with one person's, over time.

    Attributes
    ----------
    scores : array of shape (n_times,), or (n_models, n_times) for named models
        Correlations over pairs. They are 0 at a time when all pairs score the same.
    times : array of shape (n_times,)
        In seconds; in samples for an array without ``sfreq``.
    models : array of shape (n_models,) or None
        The models' names; None for a single matrix.
    scoring : {"spearman", "pearson"}
        The kind of correlation.
    settings : mapping
        What made the pairs' scores, with their "measure" and this test's "n_permutations".
    p_values : array like `scores`, or None
        For a positive correlation, from shuffling the conditions; corrected over times and models.
    threshold : float or None
        The correlation that the highest of a shuffle exceeds in 5% of shuffles.
    untestable : str or None
        Why tests refuse these scores: slow drift could explain them.

    Examples
    --------
    >>> import numpy as np
    >>> from scipy.spatial.distance import pdist
    >>> from skneuro.decoding import decode_pairs
    >>> rng = np.random.default_rng(0)
    >>> y, points = np.arange(160) % 8, rng.standard_normal((8, 4))
    >>> X = points[y, :, None] * [0, 1] + 0.3 * rng.standard_normal((160, 4, 2))  # simulated
    >>> pairs = decode_pairs(X, y, measure="crossnobis")
    >>> pairs.agreement(pdist(points), random_state=0).significant.tolist()
    [False, True]
    """

    scores: Floats
    times: Floats
    models: NDArray[Any] | None
    scoring: str
    settings: Mapping[str, Any]
    p_values: Floats | None = None
    threshold: float | None = None
    untestable: str | None = None

    @property
    def chance(self) -> float:
        """The expected correlation with an unrelated model."""
        return 0.0

    @property
    def axes(self) -> dict[str, NDArray[Any]]:
        """The name and the coordinates of each axis of `scores`."""
        return (
            {"time": self.times}
            if self.models is None
            else {"model": self.models, "time": self.times}
        )

    @property
    def dims(self) -> tuple[str, ...]:
        """The name of each axis of `scores`."""
        return tuple(self.axes)

    @property
    def significant(self) -> Mask | None:
        """Where `p_values` are at most 0.05; None without permutations."""
        return None if self.p_values is None else self.p_values <= _ALPHA

    def select(self, model: Any) -> Agreement:
        """Take one model's curve. Its p-values stay corrected over all models.

        Parameters
        ----------
        model : str
            One of `models`.
        """
        known = [] if self.models is None else self.models.tolist()
        if model not in known:
            raise ValueError(f"model must be one of {known}; got {model!r}.")
        row = known.index(model)
        return replace(
            self,
            scores=self.scores[row],
            models=None,
            p_values=None if self.p_values is None else self.p_values[row],
            settings={**self.settings, "model": model},
        )

    def to_frame(self) -> pd.DataFrame:
        """Tabulate the correlations, one row per model and time."""
        index = pd.MultiIndex.from_product([*self.axes.values()], names=self.dims)
        frame = index.to_frame(index=False).assign(score=self.scores.ravel(), chance=self.chance)
        return frame if self.p_values is None else frame.assign(p_value=self.p_values.ravel())

    def plot(self, ax: Axes | None = None, **options: Any) -> Figure:
        """Draw each model's curve, with a bar where it is significant.

        Parameters
        ----------
        ax : Axes or None, default=None
            Where to draw. None makes a new figure.
        **options
            Passed to `viz.plot_time_course`.
        """
        figure, ((ax,),) = viz.panels(ax, 1, 1, (6, 3.4))
        if self.threshold is not None:
            ax.axhline(self.threshold, color="grey", linewidth=0.8, label="Corrected p = 0.05")
        for one in [self] if self.models is None else map(self.select, self.models.tolist()):
            own: dict[str, Any] = {
                "chance": self.chance,
                "significant": one.significant,
                "label": str(one.settings.get("model", "")) or None,
                "measure": f"Agreement ({self.scoring.capitalize()})",
                "time_unit": "s" if self.settings["sfreq"] else "samples",
            }
            viz.plot_time_course(self.times, one.scores, ax=ax, **(own | options))
        return figure

    def __repr__(self) -> str:
        *model, time = np.unravel_index(self.scores.argmax(), self.scores.shape)
        best = "" if self.models is None else f"model {self.models[model[0]]}, "
        test = "" if self.p_values is None else f", p = {self.p_values.min():.3g}"
        return (
            f"<Agreement | {len(self.times)} times; {self.scoring} peaks at "
            f"{self.scores.max():.3f} ({best}time {self.times[time]:g}), chance 0{test}>"
        )


def measure_agreement(
    result: PairwiseResult,
    models: Any,
    method: str,
    n_permutations: int | None,
    random_state: RandomState,
) -> Agreement:
    """Compute `PairwiseResult.agreement`."""
    check_choice("method", method, ("spearman", "pearson"))
    n_permutations = check_permutations(n_permutations)
    names, vectors = read_models(models, result.classes)
    excess = result.scores if result.chance_scores is None else result.scores - result.chance_scores
    of_data, of_models = _unit_rows(excess.T, method), _unit_rows(vectors, method)
    scores = of_models @ of_data.T
    scores = scores[0] if names is None else scores
    p_values = threshold = None
    if n_permutations:
        require_testable(result.untestable)
        noise = _sample_noise(result.fold_scores)
        rng = np.random.default_rng(random_state)
        maxima = _shuffled_maxima(of_models, of_data, noise, n_permutations, rng)
        p_values = rank_among_maxima(scores, maxima)
        threshold = float(np.quantile(maxima, 1 - _ALPHA, method="higher"))
    classes = result.classes.tolist()
    # A matrix without labels means something else where the classes come in another order.
    is_labelled = has_labels(models)
    own = {
        "conditions": sorted(classes) if is_labelled else classes,
        "measure": result.scoring,
        "n_permutations": n_permutations,
        "random_state": random_state,
    }
    return Agreement(
        scores=scores,
        times=result.times,
        models=names,
        scoring=method,
        settings={**result.settings, **own},
        p_values=p_values,
        threshold=threshold,
        untestable=result.untestable,
    )


def _unit_rows(rows: Floats, method: str) -> Floats:
    """Centre and scale each row, so that products are correlations. A constant row becomes 0."""
    largest = np.abs(rows).max(axis=1, keepdims=True)
    values = rows / np.where(largest > 0, largest, 1)
    if method == "spearman":  # means over folds that are equal may differ in their last digit
        values = rankdata(values.round(12), axis=1)
    centred = values - values.mean(axis=1, keepdims=True)
    lengths = np.linalg.norm(centred, axis=1, keepdims=True)
    return centred / np.where(lengths > 1e-10, lengths, np.inf)


def _sample_noise(fold_scores: Floats) -> Floats:
    """Take how folds differ from their mean, at a spread of times: shape (n_pairs, n_samples)."""
    n_folds, n_pairs, n_times = fold_scores.shape
    some = fold_scores[..., :: 1 + n_folds * n_times // _MAX_NOISE_SAMPLES]
    return np.moveaxis(some - some.mean(axis=0), 1, 0).reshape(n_pairs, -1)


def _shuffled_maxima(
    of_models: Floats, of_data: Floats, noise: Floats, n_permutations: int, rng: np.random.Generator
) -> Floats:
    """Find each shuffle's highest correlation. Pairs share conditions, so those are shuffled.

    A model that singles out the noisy or rare conditions correlates with `noise` more widely than
    its shuffles do. So their correlations are widened to match, and never narrowed.
    """
    places = squareform(np.arange(of_models.shape[1]))  # each pair's place in a row
    first, second = all_pairs(len(places)).T
    prior = _PRIOR_SAMPLES * np.square(noise).mean() or 1.0

    def spread(rows: Floats) -> Floats:
        return np.sqrt(np.square(rows @ noise).sum(axis=-1) + prior)

    orders = rng.permuted(np.tile(np.arange(len(places)), (n_permutations, 1)), axis=1)
    step, own, maxima = max(1, _BLOCK_VALUES // of_models.size), spread(of_models), []
    for block in np.split(orders, range(step, n_permutations, step)):
        shuffled = of_models.take(places[block[:, first], block[:, second]], axis=1)
        widening = np.maximum(own[:, None] / spread(shuffled), 1)
        maxima.append((widening * (shuffled @ of_data.T).max(axis=2)).max(axis=0))
    return np.concatenate(maxima)
