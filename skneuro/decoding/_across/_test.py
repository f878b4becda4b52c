"""Test the group's scores, by refitting everything with the labels permuted within people.

Held-out people share their training sets, so their scores rise and fall together, and a test that
takes them as independent finds effects in noise. Refitting keeps that dependence in the null.

There are two ways to permute. Shuffling trials destroys every effect, also one that points a
different way in each person. Such effects transfer to nobody on average, but they spread the scores
wider than that null. Exchanging whole classes within a person keeps them, and destroys only what
people have in common. So that is the test of transfer, but it takes a few people.
"""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from skneuro._progress import progress_bar
from skneuro._types import Floats, Indices
from skneuro.decoding._across._people import People
from skneuro.decoding._folds._shuffling import NotExchangeableError, Shuffler
from skneuro.decoding._folds._timing import examine_timing
from skneuro.decoding._scores._maxima import rank_among_maxima
from skneuro.decoding._scores._measures import Scores
from skneuro.decoding._trials._task import Task

_FEWEST_EXCHANGES = 20  # with fewer, p cannot reach 0.05

# Scores each person, given the trials' targets and which trial takes each place.
Rescore = Callable[[NDArray[Any], Indices | None], list[Scores]]


@dataclass(frozen=True)
class GroupTest:
    """The permutations of one group.

    Attributes
    ----------
    people : People
    targets : array of shape (n_trials,)
    chance : float
    n_permutations : int
    shufflers : list of Shuffler
        One for each person if trials are shuffled, and none if classes are exchanged.
    """

    people: People
    targets: NDArray[Any]
    chance: float
    n_permutations: int
    shufflers: list[Shuffler]

    @classmethod
    def make(
        cls,
        people: People,
        targets: NDArray[Any],
        task: Task,
        n_permutations: int,
        permute: str | None,
        ordered: bool,
    ) -> Self:
        """Choose how to permute, and refuse a test that cannot work."""
        if np.isnan(task.chance):
            raise ValueError(
                f"The test needs the chance level of {task.scoring}, which is not known. Use "
                "roc_auc or balanced_accuracy."
            )
        n_exchanges = _count_exchanges(targets, len(people.names))
        if permute == "classes" and n_exchanges < _FEWEST_EXCHANGES:
            raise ValueError(
                f"{len(people.names)} people's classes can be exchanged in only {n_exchanges} "
                "ways, so significance at 0.05 is out of reach. Pass permute='trials'."
            )
        if permute != "trials" and n_exchanges >= _FEWEST_EXCHANGES:
            return cls(people, targets, task.chance, min(n_permutations, n_exchanges - 1), [])
        shufflers = []
        for name, span, runs in zip(people.names, people.spans, people.runs, strict=True):
            timing = examine_timing(targets[span], runs) if ordered else None
            try:
                shufflers.append(Shuffler.make(targets[span], timing, [runs]))
            except NotExchangeableError as error:
                raise NotExchangeableError(
                    f"The labels of subjects[{name!r}] come in blocks, so single trials are not "
                    "exchangeable. permute='classes' needs no such thing, but takes 6 people for "
                    "two classes."
                ) from error
        return cls(people, targets, task.chance, n_permutations, shufflers)

    @property
    def settings(self) -> dict[str, Any]:
        """The part of a result's settings that describes the test."""
        permute = "trials" if self.shufflers else "classes"
        return {"n_permutations": self.n_permutations, "permute": permute}

    def p_values(self, rescore: Rescore, rng: np.random.Generator, verbose: int) -> Floats:
        """Rank the evidence in each cell among the permutations' highest."""
        draws = progress_bar(self._draw(rng), "Permutations", self.n_permutations, verbose=verbose)
        maxima = [self._evidence(rescore(*draw)).max() for draw in draws]
        return rank_among_maxima(self._evidence(rescore(self.targets, None)), np.array(maxima))

    def _evidence(self, scores: list[Scores]) -> Floats:
        excess = np.array(
            [own.values - (self.chance if own.chance is None else own.chance) for own in scores]
        )
        if self.shufflers:
            return excess.mean(axis=0)
        # Exchanged classes leave a strong effect in the null as a wide spread, which would hide
        # weak ones. Dividing by it undoes that. The median steadies the variance of a few people.
        variance = excess.var(axis=0)
        return excess.mean(axis=0) / np.sqrt(variance + np.median(variance) + 1e-12)

    def _draw(self, rng: np.random.Generator) -> Iterator[tuple[NDArray[Any], Indices | None]]:
        targets, person = self.targets, self.people.person
        if self.shufflers:
            for _ in range(self.n_permutations):
                orders = [shuffler.draw(rng) for shuffler in self.shufflers]
                yield targets, np.concatenate(orders) + self.people.bounds[person]
        elif targets.dtype.kind == "f":  # a quantity is mirrored about the person's mean
            means = (np.bincount(person, targets) / np.bincount(person))[person]
            for table in self._exchanges(2, rng):
                yield np.where(table[person, 0] == 0, targets, 2 * means - targets), None
        else:
            for table in self._exchanges(targets.max() + 1, rng):
                yield table[person, targets], None

    def _exchanges(self, n_classes: int, rng: np.random.Generator) -> Iterator[Indices]:
        """Yield each person's new name for each class: all such tables, if they are few."""
        n_people, same = len(self.people.names), np.arange(n_classes)
        if self.n_permutations == _count_exchanges(self.targets, n_people) - 1:
            tables = itertools.product(itertools.permutations(same), repeat=n_people - 1)
            next(tables)  # the labels as they are
            yield from (np.array([same, *table]) for table in tables)
            return
        for _ in range(self.n_permutations):
            yield rng.permuted(np.tile(same, (n_people, 1)), axis=1)


def _count_exchanges(targets: NDArray[Any], n_people: int) -> int:
    """Count the different tables. Renaming everyone's classes alike changes nothing."""
    n_classes = 2 if targets.dtype.kind == "f" else int(targets.max()) + 1
    return int(math.factorial(n_classes) ** (n_people - 1))
