"""What `decode` returns."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from skneuro import viz
from skneuro._results import Result
from skneuro._types import Axes, EventName, Figure, Floats, Mask
from skneuro.decoding._scores._patterns import name_contrast, patterns_to_evoked

_ALPHA = 0.05


@dataclass(frozen=True, eq=False, repr=False)
class DecodingResult(Result):
    """Decoding scores over time.

    Attributes
    ----------
    scores : array of shape (n_times,) or (n_train_times, n_test_times)
        The mean over folds.
    fold_scores : array of shape (n_folds, ...)
        Folds share training data, so they are not independent samples for a test.
    dims : tuple of str
        The name of each axis of `scores`: ("time",), or ("train_time", "test_time").
    times, test_times : arrays of shape (n_times,)
        Training and test times in seconds; in samples for an array without ``sfreq``.
    chance : float
        The score of guessing. NaN for a scorer whose chance level is not known.
    scoring : str
        The name of the score.
    classes : array of shape (n_classes,) or None
        The classes by name: for the events of Epochs their names, in the order of their codes, and
        else the sorted labels. None for regression. A positive decision value means the second of
        two.
    class_codes : array of shape (n_classes,) or None
        The same classes as they stand in ``y``, such as event codes.
    settings : mapping
        What made the result. "folds" gives their kind, and "detrended" whether drift was removed.
    chance_scores : array like `scores`, or None
        For plain accuracy among unequal classes, where chance depends on what the decoder tends to
        guess: the accuracy of the same predictions on shuffled labels. `chance` is then its mean.
    p_values : array like `scores`, or None
        From ``n_permutations``, corrected over all times. Off the diagonal of a matrix, and
        between two sets, a low value means that both sides share a code.
    untestable : str or None
        Why `stats.cluster_test` refuses these scores: slow drift could explain them.
    decision_values : array of shape ``(n_trials, *scores.shape[, n_classes])``, or None
        From ``return_decisions``.
    coef, patterns : arrays of shape ([n_classes,] n_channels, [n_window,] n_times), or None
        See `TimeDecoder`. `contrast` says what the patterns show.
    info : mne.Info or None
        The channels that were used.

    Examples
    --------
    >>> from skneuro.datasets import make_oddball
    >>> epochs = make_oddball(1, random_state=0).contrast("fSD")[0]  # simulated
    >>> from skneuro.decoding import decode
    >>> decode(epochs).to_frame().columns.tolist()
    ['time', 'score', 'chance']
    """

    scores: Floats
    fold_scores: Floats
    dims: tuple[str, ...]
    times: Floats
    test_times: Floats
    chance: float
    scoring: str
    classes: NDArray[Any] | None
    settings: Mapping[str, Any]
    class_codes: NDArray[Any] | None = None
    chance_scores: Floats | None = None
    p_values: Floats | None = None
    untestable: str | None = None
    decision_values: Floats | None = None
    coef: Floats | None = None
    patterns: Floats | None = None
    info: Any = None

    @property
    def axes(self) -> dict[str, Floats]:
        """The name and the coordinates of each axis of `scores`."""
        known = {"time": self.times, "train_time": self.times, "test_time": self.test_times}
        return {name: known[name] for name in self.dims}

    @property
    def significant(self) -> Mask | None:
        """Where `p_values` are at most 0.05; None without permutations."""
        return None if self.p_values is None else self.p_values <= _ALPHA

    @property
    def contrast(self) -> str:
        """What a positive pattern means, such as "deviant minus standard"."""
        if self.classes is not None and len(self.classes) > 2:
            return "each class minus the other classes"
        return name_contrast(self.classes)

    def diagonal(self) -> DecodingResult:
        """Reduce a generalisation to its matching times, without the matrix's p-values."""
        if "train_time" not in self.dims or not np.array_equal(self.times, self.test_times):
            raise ValueError("diagonal needs a generalisation with equal training and test times.")
        return replace(
            self,
            scores=self.scores.diagonal().copy(),
            dims=("time",),
            fold_scores=self.fold_scores.diagonal(axis1=1, axis2=2).copy(),
            chance_scores=None if self.chance_scores is None else self.chance_scores.diagonal(),
            p_values=None,
            decision_values=None,
        )

    def to_frame(self) -> pd.DataFrame:
        """Tabulate the scores, one row per time or per pair of times."""
        frame = pd.MultiIndex.from_product([*self.axes.values()], names=self.dims).to_frame(
            index=False
        )
        frame["score"] = self.scores.ravel()
        frame["chance"] = self.chance if self.chance_scores is None else self.chance_scores.ravel()
        if self.p_values is not None:
            frame["p_value"] = self.p_values.ravel()
        return frame

    def to_evoked(self, label: EventName | None = None) -> Any:
        """Return the patterns as an `mne.Evoked`; with several classes, those of class `label`.

        Parameters
        ----------
        label : class or None, default=None
            With three classes or more, the one to show, by its name or code.
        """
        if self.patterns is None:
            raise ValueError("There are no patterns. Pass return_patterns=True to decode.")
        return patterns_to_evoked(
            self.patterns, self.info, self.times, self.classes, self.class_codes, label
        )

    def plot(
        self, ax: Axes | None = None, *, time_unit: str | None = None, **options: Any
    ) -> Figure:
        """Draw the curve, with the SD over folds, or the matrix.

        Parameters
        ----------
        ax : Axes or None, default=None
            Where to draw. None makes a new figure.
        time_unit : {"s", "ms"} or None, default=None
            The unit of the time axes. ``onsets`` stay in seconds.
        **options
            Passed to `viz.plot_time_course` or `viz.plot_time_matrix`.
        """
        own_unit = "s" if self.settings["sfreq"] else "samples"
        scale = viz.time_scale(own_unit, time_unit)
        options = {
            "chance": self.chance,
            "significant": self.significant,
            "measure": self.scoring,
            **options,
            "time_unit": time_unit or own_unit,
            "onsets": [scale * onset for onset in options.get("onsets", ())],
        }
        if "train_time" in self.dims:
            times = scale * self.times, scale * self.test_times
            return viz.plot_time_matrix(*times, self.scores, ax=ax, **options)
        if self.chance_scores is not None and options["chance"] is self.chance:
            options["chance"] = self.chance_scores
        options = {
            "error": self.fold_scores.std(axis=0),
            "label": "Mean ± SD over folds",
            **options,
        }
        return viz.plot_time_course(scale * self.times, self.scores, ax=ax, **options)

    def __repr__(self) -> str:
        peak = np.unravel_index(np.nan_to_num(self.scores, nan=-np.inf).argmax(), self.scores.shape)
        where = " x ".join(f"{axis[i]:g}" for axis, i in zip(self.axes.values(), peak, strict=True))
        names = [] if self.classes is None else self.classes.tolist()
        what = " vs ".join(map(str, names)) if len(names) <= 3 else f"{len(names)} classes"
        return (
            f"<DecodingResult | {what or 'regression'}; "
            f"{' x '.join(map(str, self.scores.shape))} times, "
            f"{self.settings['n_folds']} folds; {self.scoring} peaks at {self.scores[peak]:.3f} "
            f"(time {where}), chance {self.chance:.3g}>"
        )
