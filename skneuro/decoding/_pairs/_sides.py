"""One side of a fold, with its trials sorted by condition so that each condition is a slice."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from skneuro._types import Floats, Indices
from skneuro.decoding._cells._features import Detrender, Features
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
    def make(
        cls,
        data: NDArray[Any],
        rows: Indices,
        codes: Indices,
        cells: Cells,
        nuisance: Floats | None = None,
    ) -> Self:
        """Sort `rows`, whose conditions are `codes`. Drift is estimated from all conditions."""
        order = np.argsort(codes, kind="stable")
        detrender = Detrender.make(nuisance, rows[order], codes[order])
        return cls(
            Features(data, rows[order], cells, detrender), np.r_[0, np.bincount(codes).cumsum()]
        )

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
