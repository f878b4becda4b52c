"""The validated options that `decode`, `cross_decode` and the estimators share."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from skneuro._types import Estimator, Scoring, Searchlight
from skneuro._validation import Trials
from skneuro.decoding._cells._searchlight import find_neighbourhoods
from skneuro.decoding._cells._table import Cells, crossed_axis, window_width
from skneuro.decoding._folds._sampling import Sampler
from skneuro.decoding._solvers._decoder import Decoder
from skneuro.decoding._solvers._named import Named
from skneuro.decoding._trials._labels import Labels, find_classes
from skneuro.decoding._trials._task import Task


@dataclass(frozen=True)
class Plan:
    """The tools of each step, chosen and checked before any work. It holds no trials.

    Attributes
    ----------
    task : Task
    sampler : Sampler
    width : int
        Samples in a cell's window.
    decoder : Decoder
    settings : dict
        The part of a result's settings that describes these.
    adjacency : sparse array of shape (n_channels, n_channels) or None
        The searchlight's neighbourhoods.
    """

    task: Task
    sampler: Sampler
    width: int
    decoder: Decoder
    settings: dict[str, Any]
    adjacency: sparse.csr_array | None = None

    @classmethod
    def make(
        cls,
        trials: Trials,
        labels: Labels,
        *,
        estimator: str | Estimator,
        scoring: Scoring,
        balance: str | None,
        pseudo_trials: int | None,
        window: float | None,
        rng: np.random.Generator,
        searchlight: Searchlight = False,
    ) -> Self:
        """Check the options against the data."""
        named = Named.of(estimator)
        # Only classes can be balanced or averaged, which settles what "ridge" is to do.
        hint = "accuracy" if scoring is None and (balance or pseudo_trials) else scoring
        classes = find_classes(labels, estimator if named is None else named.name, hint)
        task = Task.make(labels, classes, scoring)
        sampler = Sampler.make(task, balance, pseudo_trials, rng)
        decoder = Decoder.make(estimator, task, rng)
        adjacency = find_neighbourhoods(searchlight, trials)
        settings = {
            "estimator": decoder.estimator,
            "estimator_name": decoder.name,
            "path": "general" if decoder.solver is None else "fast",
            "balance": balance,
            "pseudo_trials": sampler.n_averaged if sampler.n_averaged > 1 else None,
            "window": window,
        }
        if adjacency is not None:
            settings["searchlight"] = searchlight if np.isscalar(searchlight) else "adjacency"
        return cls(task, sampler, window_width(window, trials), decoder, settings, adjacency)

    def cells(self, trials: Trials, generalize: bool | str = False) -> Cells:
        """Lay out the cells of these trials."""
        return Cells.make(trials, self.width, self.adjacency, crossed_axis(generalize, trials))

    @property
    def is_named_classifier(self) -> bool:
        """Whether the decoder is one of our classifiers, which take the most care over drift."""
        return self.decoder.name is not None and self.task.classes is not None
