"""What `decode_pairs` returns."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from skneuro import viz
from skneuro._extras import import_extra
from skneuro._results import Result
from skneuro._types import Axes, EventName, Figure, Floats, Indices, Mask, RandomState
from skneuro.decoding._pairs._agreement import Agreement, measure_agreement
from skneuro.decoding._pairs._sides import all_pairs
from skneuro.decoding._result import DecodingResult

_ALPHA = 0.05


@dataclass(frozen=True, eq=False, repr=False)
class PairwiseResult(Result):
    """How well each pair of conditions is told apart, over time.

    Attributes
    ----------
    scores : array of shape (n_pairs, n_times)
        The mean over folds. The pairs of `classes` are in the order of SciPy's `pdist`.
    fold_scores : array of shape (n_folds, n_pairs, n_times)
        Folds share training data, so they are not independent samples for a test.
    times : array of shape (n_times,)
        In seconds; in samples for an array without ``sfreq``.
    chance : float
        The expected score without an effect: 0.5, or 0 for distances.
    scoring : str
        The measure.
    classes : array of shape (n_classes,)
        The conditions: the sorted labels, or the names of the events in the order of their codes.
    settings : mapping
        What made the result. "folds" gives their kind, and "detrended" whether drift was removed.
    chance_scores : array like `scores`, or None
        For plain accuracy, if the folds hold unequal numbers of trials: what the same predictions
        would score on shuffled labels. `chance` is then its mean.
    p_values : array like `scores`, or None
        From ``n_permutations``, corrected over pairs and times.
    mean_p_values : array of shape (n_times,) or None
        Those of the mean over pairs, corrected over times.
    confusion : array of shape (n_classes, n_classes, n_times) or None
        From ``return_confusion``: how many test trials of each true condition, along the first
        axis, were taken for each condition.
    untestable : str or None
        Why tests refuse these scores: slow drift could explain them.

    Examples
    --------
    >>> from skneuro.datasets import make_oddball
    >>> from skneuro.decoding import decode_pairs
    >>> epochs = make_oddball(1, random_state=0).epochs[0]["frequency"]  # simulated
    >>> decode_pairs(epochs).to_frame().columns.tolist()
    ['first', 'second', 'time', 'score', 'chance']
    """

    scores: Floats
    fold_scores: Floats
    times: Floats
    chance: float
    scoring: str
    classes: NDArray[Any]
    settings: Mapping[str, Any]
    chance_scores: Floats | None = None
    p_values: Floats | None = None
    mean_p_values: Floats | None = None
    confusion: Indices | None = None
    untestable: str | None = None

    @property
    def dims(self) -> tuple[str, str]:
        """The name of each axis of `scores`."""
        return "pair", "time"

    @property
    def pairs(self) -> NDArray[Any]:
        """The two conditions of each row of `scores`: shape (n_pairs, 2)."""
        return self.classes[all_pairs(len(self.classes))]

    @property
    def axes(self) -> dict[str, NDArray[Any]]:
        """The name and the coordinates of each axis of `scores`. A pair reads "a vs b"."""
        names = [f"{first} vs {second}" for first, second in self.pairs.tolist()]
        return {"pair": np.array(names), "time": self.times}

    @property
    def significant(self) -> Mask | None:
        """Where `p_values` are at most 0.05; None without permutations."""
        return None if self.p_values is None else self.p_values <= _ALPHA

    @property
    def matrices(self) -> Floats:
        """The scores as shape (n_times, n_classes, n_classes), with chance on the diagonals."""
        return self._as_square(self.scores.T)

    def mean(self) -> DecodingResult:
        """Average over pairs, giving one curve for group tests and latencies."""
        return self._as_curve(slice(None), self.classes, self.mean_p_values)

    def select(self, first: EventName, second: EventName) -> DecodingResult:
        """Take one pair's curve. Its p-values stay corrected over all pairs.

        Parameters
        ----------
        first, second : condition
            Two of `classes`, in any order.
        """
        known = self.classes.tolist()
        if first == second or first not in known or second not in known:
            raise ValueError(f"{first!r} and {second!r} are not two of the conditions {known}.")
        codes = sorted([known.index(first), known.index(second)])
        row = int((all_pairs(len(known)) == codes).all(axis=1).argmax())
        p_values = None if self.p_values is None else self.p_values[row]
        return self._as_curve(slice(row, row + 1), self.classes[codes], p_values)

    def agreement(
        self,
        models: Any,
        *,
        method: str = "spearman",
        n_permutations: int | None = 1000,
        random_state: RandomState = None,
    ) -> Agreement:
        """Correlate the scores at each time with models' dissimilarities.

        Parameters
        ----------
        models : matrix, mapping of name to matrix, or rsatoolbox RDMs
            A matrix has shape (n_classes, n_classes) or (n_pairs,), in the order of `classes`. A
            DataFrame is matched by its labels. So are RDMs, if a pattern descriptor names the
            conditions.
        method : {"spearman", "pearson"}, default="spearman"
            The correlation over pairs.
        n_permutations : int, default=1000
            Shuffles of the models' conditions, which give the null. 0 makes no test.
        random_state : int, Generator or None, default=None
            Seeds the shuffles.

        Returns
        -------
        agreement : Agreement
            A curve for each model, with p-values that are corrected over times and models.
        """
        return measure_agreement(self, models, method, n_permutations, random_state)

    def to_rdms(self) -> Any:
        """Return rsatoolbox's `RDMs`, one for each time. It needs the extra "rsa".

        The RDM descriptor "time" holds `times`, and the pattern descriptor "condition" `classes`.
        """
        return import_extra("rsatoolbox").rdm.RDMs(
            self.scores.T.copy(),
            dissimilarity_measure=self.scoring,
            rdm_descriptors={"time": self.times.copy()},
            pattern_descriptors={"condition": self.classes.tolist()},
        )

    def to_frame(self) -> pd.DataFrame:
        """Tabulate the scores, one row per pair and time."""
        first, second = np.repeat(self.pairs.T, len(self.times), axis=1)
        frame = pd.DataFrame({"first": first, "second": second})
        frame["time"] = np.tile(self.times, len(self.scores))
        frame["score"] = self.scores.ravel()
        frame["chance"] = self.chance if self.chance_scores is None else self.chance_scores.ravel()
        if self.p_values is not None:
            frame["p_value"] = self.p_values.ravel()
        return frame

    def plot(self, ax: Axes | None = None, *, time: float | None = None, **options: Any) -> Figure:
        """Draw the mean over pairs, beside the matrix at one time.

        Parameters
        ----------
        ax : Axes or None, default=None
            Where to draw. None makes a new figure.
        time : float or None, default=None
            In seconds; the nearest is taken. None means the peak of the mean.
        **options
            Passed to `DecodingResult.plot`, for the curve.
        """
        figure, ((left, right),) = viz.panels(ax, 1, 2, (10.5, 4.2))
        self.mean().plot(left, **{"label": "Mean over pairs ± SD over folds", **options})
        self.plot_matrix(right, time=time)
        return figure

    def plot_matrix(
        self, ax: Axes | None = None, *, time: float | None = None, **options: Any
    ) -> Figure:
        """Draw the pairs' scores at one time, with colours centred on chance.

        Parameters
        ----------
        ax : Axes or None, default=None
            Where to draw. None makes a new figure.
        time : float or None, default=None
            In seconds; the nearest is taken. None means the peak of the mean over pairs.
        **options
            Passed to `viz.plot_condition_matrix`.
        """
        index = self._locate(time)
        matrix = self._as_square(self.scores[None, :, index])[0]
        np.fill_diagonal(matrix, np.nan)
        figure, ((ax,),) = viz.panels(ax, 1, 1, (5.6, 4.6))
        options = {"chance": self.chance, "measure": self.scoring, **options}
        viz.plot_condition_matrix(
            pd.DataFrame(matrix, self.classes, self.classes), ax=ax, **options
        )
        ax.set_title(self._name_time(index))
        return figure

    def plot_confusion(self, ax: Axes | None = None, *, time: float | None = None) -> Figure:
        """Draw which conditions are taken for which, with each true one's trials as 100%.

        Parameters
        ----------
        ax : Axes or None, default=None
            Where to draw. None makes a new figure.
        time : float or None, default=None
            In seconds; the nearest is taken. None means the peak of the mean over pairs.
        """
        if self.confusion is None:
            raise ValueError("There is no confusion. Pass return_confusion=True to decode_pairs.")
        index = self._locate(time)
        percent = 100 * self.confusion[..., index] / self.confusion[..., index].sum(axis=1)[:, None]
        figure, ((ax,),) = viz.panels(ax, 1, 1, (5.6, 4.6))
        table = pd.DataFrame(percent, self.classes, self.classes)
        viz.plot_condition_matrix(table, measure="Share of the true condition's trials (%)", ax=ax)
        right, chance = percent.diagonal().mean(), 100 / len(table)
        title = f"{self._name_time(index)}: {right:.1f}% right, chance {chance:.1f}%"
        ax.set(xlabel="Predicted condition", ylabel="True condition", title=title)
        return figure

    def _as_square(self, rows: Floats) -> Floats:
        first, second = all_pairs(len(self.classes)).T
        square = np.full((len(rows), len(self.classes), len(self.classes)), self.chance)
        square[:, first, second] = square[:, second, first] = rows
        return square

    def _as_curve(
        self, rows: slice, classes: NDArray[Any], p_values: Floats | None
    ) -> DecodingResult:
        chance = None if self.chance_scores is None else self.chance_scores[rows].mean(axis=0)
        return DecodingResult(
            scores=self.scores[rows].mean(axis=0),
            fold_scores=self.fold_scores[:, rows].mean(axis=1),
            dims=("time",),
            times=self.times,
            test_times=self.times,
            chance=self.chance if chance is None else float(chance.mean()),
            scoring=self.scoring,
            classes=classes,
            settings={
                **self.settings,
                "n_pairs": len(self.scores[rows]),
                "conditions": sorted(classes.tolist()),
            },
            chance_scores=chance,
            p_values=p_values,
            untestable=self.untestable,
        )

    def _locate(self, time: float | None) -> int:
        if time is None:
            return int(self.scores.mean(axis=0).argmax())
        margin = np.diff(self.times).max(initial=1e-6) / 2
        if not self.times[0] - margin <= time <= self.times[-1] + margin:
            raise ValueError(f"time={time:g} is outside {self.times[0]:g} to {self.times[-1]:g}.")
        return int(np.abs(self.times - time).argmin())

    def _name_time(self, index: int) -> str:
        time = self.times[index]
        return f"At {time:.3f} s" if self.settings["sfreq"] else f"At sample {time:g}"

    def __repr__(self) -> str:
        mean = self.scores.mean(axis=0)
        return (
            f"<PairwiseResult | {len(self.scores)} pairs of {len(self.classes)} conditions; "
            f"{len(self.times)} times, {self.settings['n_folds']} folds; mean {self.scoring} peaks "
            f"at {mean.max():.3g} (time {self.times[mean.argmax()]:g}), chance {self.chance:.3g}>"
        )
