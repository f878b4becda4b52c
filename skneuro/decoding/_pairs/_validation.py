"""Score every pair in every fold, on the trials as they are or in another order."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from joblib import delayed

from skneuro._progress import progress_bar
from skneuro._threads import workers
from skneuro._types import Floats, Indices
from skneuro.cluster import parallel
from skneuro.decoding._cells._deconfounder import on_residuals, with_confounds_in_place
from skneuro.decoding._cells._table import Cells
from skneuro.decoding._folds._folded import Folded
from skneuro.decoding._pairs._classifiers import PairClassifier
from skneuro.decoding._pairs._crossnobis import Crossnobis, studentise
from skneuro.decoding._pairs._sides import Side
from skneuro.decoding._scores._maxima import rank_among_maxima
from skneuro.decoding._scores._measures import Scores
from skneuro.decoding._solvers._decoder import Decoder

Job = tuple[int, slice, Side, Side]  # a fold's number, some cells, and their two sides


@dataclass(frozen=True)
class PairValidation:
    """Folds, cells and a measure, ready to run. A task is a block of cells in one fold."""

    folded: Folded
    cells: Cells
    measure: PairClassifier | Crossnobis
    n_jobs: int | None
    verbose: int = 0

    def run(self, order: Indices | None = None) -> tuple[Floats, Scores]:
        """Compute each fold's scores, and their mean. `order` says which trial takes each place."""
        n_folds, shape = len(self.folded.folds), (len(self.measure.pairs), len(self.cells))
        values, chance = np.empty((n_folds, *shape)), None
        verbose = self.verbose if order is None else 0
        with progress_bar(None, "Pairs", n_folds * len(self.cells), verbose=verbose) as bar:
            for number, span, scores in self._map(self._jobs(order)):
                values[number, :, span] = scores.values
                if scores.chance is not None:
                    chance = np.zeros(shape) if chance is None else chance
                    chance[:, span] += scores.chance / n_folds
                bar.update(scores.values.shape[1])
        return values, Scores(values.mean(axis=0), chance)

    def p_values(
        self, real: Scores, n_permutations: int, rng: np.random.Generator
    ) -> tuple[Floats, Floats]:
        """Rank each score, and the mean over pairs, among the permutations' highest."""
        sizes, targets = self._trial_sizes(), self.folded.train.targets
        permuted = replace(self, folded=on_residuals(self.folded))

        def evidence(scores: Scores, order: Indices | slice) -> tuple[Floats, Floats]:
            excess = scores.values if scores.chance is None else scores.values - scores.chance
            if sizes is not None:
                return studentise(excess, sizes[order], targets)
            return excess, excess.mean(axis=0)

        maxima = np.empty((2, n_permutations))
        for index in progress_bar(
            range(n_permutations), "Permutations", n_permutations, verbose=self.verbose
        ):
            order = self.folded.shufflers[0].draw(rng)
            maxima[:, index] = [part.max() for part in evidence(permuted.run(order)[1], order)]
        of_pairs, of_mean = map(rank_among_maxima, evidence(real, slice(None)), maxima)
        return of_pairs, of_mean

    def confusion(self, decoder: Decoder) -> Indices:
        """Count a decoder's choices among all conditions: (n_true, n_predicted, n_cells)."""
        n_classes, n_cells = len(np.asarray(decoder.classes)), len(self.cells)
        counts = np.zeros((n_classes, n_classes, n_cells), dtype=np.intp)
        for train, test in self._sides(None):
            codes, true = (np.repeat(np.arange(n_classes), side.counts) for side in (train, test))
            models = decoder.fit(train.features, codes, self.n_jobs)
            for _, span, predicted in models.respond(test.features, "predict", generalize=False):
                choices = predicted[0, 0].astype(np.intp)
                np.add.at(counts, (true[:, None], choices, np.arange(n_cells)[span]), 1)
        return counts

    def _trial_sizes(self) -> Floats | None:
        """Measure how noisy each trial is. A classifier's score does not grow with that."""
        if not isinstance(self.measure, Crossnobis):
            return None
        trials, targets = self.folded.train
        rows = np.arange(len(targets))[:, None]
        with workers(1):
            return self.measure.trial_sizes(
                Side.for_training(trials, rows, 0 * targets, self.cells)
            )

    def _sides(self, order: Indices | None) -> Iterator[tuple[Side, Side]]:
        trials, targets = self.folded.train
        if order is None:
            order = np.arange(len(targets))
        else:
            trials = with_confounds_in_place(trials, order)
        for fold in self.folded.folds:
            train = Side.for_training(
                trials, order[fold.train], targets[fold.train[:, 0]], self.cells, fold.nuisance
            )
            yield (
                train,
                Side.for_testing(
                    trials, order[fold.test], targets[fold.test[:, 0]], self.cells, train
                ),
            )

    def _jobs(self, order: Indices | None) -> Iterator[Job]:
        for number, (train, test) in enumerate(self._sides(order)):
            for span in self.measure.spans(train):
                yield number, span, train.part(span), test.part(span)

    def _map(self, jobs: Iterable[Job]) -> Iterator[tuple[int, slice, Scores]]:
        if self.measure.holds_gil:
            yield from parallel(self.n_jobs, return_as="generator")(map(delayed(self._score), jobs))
        else:
            with workers(self.n_jobs) as threads:
                yield from threads.map(self._score, jobs)

    def _score(self, job: Job) -> tuple[int, slice, Scores]:
        number, span, train, test = job
        return number, span, self.measure.score(train, test)
