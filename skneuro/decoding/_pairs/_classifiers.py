"""Fit and score a classifier for each pair: all at once for shrinkage LDA, and else in turn."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from skneuro._types import Estimator, Floats, Indices
from skneuro.decoding._pairs._covariances import describe_conditions
from skneuro.decoding._pairs._lanes import N_LANES
from skneuro.decoding._pairs._lda import ShrinkageLDA, score_pairs, solve_pairs
from skneuro.decoding._pairs._sides import Side, all_pairs
from skneuro.decoding._scores._measures import Scores, score_cells
from skneuro.decoding._solvers._decoder import Decoder
from skneuro.decoding._solvers._fitted import LinearModels, Models
from skneuro.decoding._trials._task import Task

_CACHED_WEIGHTS = 2**16  # are scored while they are still in the cache
_BLOCK_VALUES = 2**22


@dataclass(frozen=True)
class PairClassifier:
    """A two-class decoder and its score, for every pair of conditions.

    Attributes
    ----------
    decoder : Decoder
    task : Task
        Its classes are 0 and 1, for the first and the second condition of a pair.
    pairs : array of shape (n_pairs, 2)
    """

    decoder: Decoder
    task: Task
    pairs: Indices

    @classmethod
    def make(cls, estimator: str | Estimator, task: Task, rng: np.random.Generator) -> Self:
        """Prepare `estimator` for the pairs among the classes of `task`."""
        params = {} if isinstance(estimator, str) else estimator.get_params()
        if any(key.endswith("class_weight") and isinstance(v, dict) for key, v in params.items()):
            raise ValueError(
                "class_weight names classes, but each pair has other ones. Use 'balanced' or None."
            )
        two = replace(task, classes=np.arange(2), class_names=np.arange(2))
        pairs = all_pairs(len(np.asarray(task.classes)))
        return cls(Decoder.make(estimator, two, rng), two, pairs)

    @cached_property
    def lda(self) -> ShrinkageLDA | None:
        """The decoder's settings, if all pairs can be solved at once."""
        return ShrinkageLDA.of(self.decoder)

    @property
    def holds_gil(self) -> bool:
        """Whether scikit-learn does the fitting, so that threads would not help."""
        return self.decoder.solver is None

    def spans(self, train: Side) -> Iterator[slice]:
        """Divide the cells into the blocks that `score` takes."""
        if self.lda is None:
            return train.features.spans(_BLOCK_VALUES)
        return (slice(at, at + N_LANES) for at in range(0, len(train.features.cells), N_LANES))

    def score(self, train: Side, test: Side) -> Scores:
        """Fit and score one block of cells, giving shape (n_pairs, n_cells).

        For plain accuracy, also find what the same predictions would score on shuffled labels.
        """
        n_cells = len(train.features.cells)
        values, chance = np.empty((2, len(self.pairs), n_cells))
        sizes = test.counts[self.pairs]
        shares = sizes / sizes.sum(axis=1, keepdims=True)
        is_left = np.ones(len(self.pairs), dtype=bool)
        if self.lda is not None:
            block = _read_lanes(test)
            for chunk, weights in self._solve(train, self.lda):
                outcomes = score_pairs(weights, block, test.bounds, self.pairs[chunk])
                values[chunk], chance[chunk] = self._measure(outcomes[..., :n_cells], shares[chunk])
                is_left[chunk] = ~np.isfinite(weights[:, -1]).all(axis=1)
        needs_chance = self.task.scoring == "accuracy"
        if is_left.any():
            train, test = train.loaded(), test.loaded()
        for index in np.flatnonzero(is_left):
            models = self.decoder.fit(*train.of_pair(self.pairs[index]))
            own_shares = shares[index] if needs_chance else None
            scores = score_cells(
                self.task, models, *test.of_pair(self.pairs[index]), False, own_shares
            )
            values[index], chance[index] = scores.values, scores.chance
        return Scores(values, chance if needs_chance else None)

    def fit(self, train: Side) -> list[Models]:
        """Fit all cells, and keep each pair's models."""
        if self.lda is None:
            train = train.loaded()
            return [self.decoder.fit(*train.of_pair(pair)) for pair in self.pairs]
        n_cells, n_features = train.features.cells.channels.shape
        weights = np.empty((len(self.pairs), n_cells, 1, n_features + 1))
        for span in self.spans(train):
            for chunk, solved in self._solve(train.part(span), self.lda):
                weights[chunk, span, 0] = solved.mT[:, : n_cells - span.start]
        models: list[Models] = [LinearModels(own, self.task.classes, True) for own in weights]
        if len(singular := np.flatnonzero(~np.isfinite(weights[..., -1]).all(axis=(1, 2)))):
            train = train.loaded()
        for index in singular:
            models[index] = self.decoder.fit(*train.of_pair(self.pairs[index]))
        return models

    def _solve(self, train: Side, lda: ShrinkageLDA) -> Iterator[tuple[slice, Floats]]:
        conditions = describe_conditions(_read_lanes(train), train.bounds)
        step = max(64, _CACHED_WEIGHTS // (N_LANES * train.features.n_features))
        for start in range(0, len(self.pairs), step):
            chunk = slice(start, start + step)
            yield chunk, solve_pairs(conditions, self.pairs[chunk], lda)

    def _measure(self, outcomes: Floats, shares: Floats) -> tuple[Floats, Floats | float]:
        """Turn the output of `score_pairs` into the score and its chance level."""
        auc, false_alarms, hits = outcomes
        if self.task.scoring == "roc_auc":
            return auc, 0.5
        first, second = shares.T[..., None] if self.task.scoring == "accuracy" else (0.5, 0.5)
        says_second = first * false_alarms + second * hits
        accuracy = first * (1 - false_alarms) + second * hits
        return accuracy, first * (1 - says_second) + second * says_second


def _read_lanes(side: Side) -> Floats:
    """Read up to `N_LANES` cells. Zeros fill the other lanes, which count as flat features."""
    block = side.features.read(slice(None))
    if block.shape[2] == N_LANES:
        return block
    padded = np.zeros((*block.shape[:2], N_LANES))
    padded[..., : block.shape[2]] = block
    return padded
