"""One side of a fold, with its trials sorted by condition so that each condition is a slice."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from skneuro._types import Floats, Indices
from skneuro._validation import Trials
from skneuro.decoding._cells._features import Features
from skneuro.decoding._cells._table import Cells


def all_pairs(n_conditions: int) -> Indices:
    """List the pairs in the order of SciPy's `pdist`: shape (n_pairs, 2)."""
    return np.column_stack(np.triu_indices(n_conditions, 1))


@dataclass(frozen=True)
class Side:
    """Training or test trials.

    Attributes
    ----------
    features : Features
    bounds : array of shape (n_conditions + 1,)
        The row at which each condition begins, and where the last ends.
    """

    features: Features
    bounds: Indices

    @classmethod
    def for_training(
        cls,
        trials: Trials,
        rows: Indices,
        codes: Indices,
        cells: Cells,
        drift: Floats | None = None,
    ) -> Self:
        """Sort `rows`, whose conditions are `codes`. Drift and confounds are fitted on them all."""
        order = np.argsort(codes, kind="stable")
        features = Features.for_training(trials, rows[order], codes[order], cells, drift)
        return cls(features, np.r_[0, np.bincount(codes).cumsum()])

    @classmethod
    def for_testing(
        cls,
        trials: Trials,
        rows: Indices,
        codes: Indices,
        cells: Cells,
        train: "Side | None" = None,
    ) -> Self:
        """Sort other rows, and subtract the confounds as `train` has fitted them."""
        order = np.argsort(codes, kind="stable")
        deconfounder = None if train is None else train.features.deconfounder
        features = Features.for_testing(trials, rows[order], cells, deconfounder)
        return cls(features, np.r_[0, np.bincount(codes).cumsum()])

    @property
    def counts(self) -> Indices:
        """The number of trials of each condition."""
        return np.diff(self.bounds)

    def part(self, span: slice) -> Self:
        """Keep some of the cells."""
        cells = self.features.cells.part(span)
        return replace(self, features=replace(self.features, cells=cells))

    def loaded(self) -> Self:
        """Read, clean and average the trials once, for the many pairs that will use them."""
        block, cells = self.features.read(slice(None)), self.features.cells
        channels, samples = np.meshgrid(np.arange(block.shape[1]), np.arange(block.shape[2]))
        cells = Cells(
            channels, samples, {"time": np.arange(len(cells), dtype=float)}, cells.feature_shape
        )
        return replace(self, features=Features(block, np.arange(len(block))[:, None], cells))

    def of_pair(self, pair: Indices) -> tuple[Features, Indices]:
        """View two conditions of a `loaded` side, and code them as 0 and 1."""
        rows = np.concatenate([np.arange(*self.bounds[code : code + 2]) for code in pair])
        return replace(self.features, rows=rows[:, None]), np.repeat([0, 1], self.counts[pair])
