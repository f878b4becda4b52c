"""What `decode` returns."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from skneuro._results import Result
from skneuro._types import Axes, EventName, Figure, Floats, Mask
from skneuro.decoding._plots import plot_result
from skneuro.decoding._scores._patterns import name_contrast, patterns_to_evoked

_ALPHA = 0.05
_PLURALS = {"channel": "channels", "frequency": "frequencies", "time": "times"}


@dataclass(frozen=True, eq=False, repr=False)
class DecodingResult(Result):
    """Decoding scores over time, and over channels and frequencies if there are such axes.

    Attributes
    ----------
    scores : array of shape ([n_channels,] [n_freqs,] n_times)
        The mean over folds. An axis that was generalised along is there twice, with training first.
    fold_scores : array of shape (n_folds, ...)
        Folds share training data, so they are not independent samples for a test.
    dims : tuple of str
        The name of each axis of `scores`: "channel" for a searchlight, "frequency" and "time".
        Generalising makes "train_time" and "test_time", or "train_frequency" and "test_frequency".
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
        From ``n_permutations``, corrected over all cells. Off the diagonal of a matrix, and
        between two sets, a low value means that both sides share a code.
    untestable : str or None
        Why `stats.cluster_test` refuses these scores: slow drift could explain them.
    decision_values : array of shape ``(n_trials, *scores.shape[, n_classes])``, or None
        From ``return_decisions``.
    coef, patterns : arrays of shape ([n_classes,] n_channels, [n_window,] [n_freqs,] n_times)
        See `TimeDecoder`. `contrast` says what the patterns show. None without ``return_patterns``.
    info : mne.Info or None
        The channels that were used.
    freqs : array of shape (n_freqs,) or None
        Floats in Hz; the integers from 0 for a 4-D array without ``freqs``.
    adjacency : sparse boolean array of shape (n_channels, n_channels), or None
        Row i marks the channels of the searchlight that is centred on channel i.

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
    freqs: NDArray[Any] | None = None
    adjacency: sparse.csr_array | None = None

    @property
    def axes(self) -> dict[str, NDArray[Any]]:
        """The name and the coordinates of each axis of `scores`. Channels go by name, or index."""
        known: dict[str, Any] = {
            "time": self.times,
            "train_time": self.times,
            "test_time": self.test_times,
            **dict.fromkeys(["frequency", "train_frequency", "test_frequency"], self.freqs),
        }
        if "channel" in self.dims:
            names = range(len(self.scores)) if self.info is None else self.info.ch_names
            known["channel"] = np.array(names)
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
        """Reduce a generalisation to its matching times or frequencies, without its p-values."""
        name = "frequency" if "train_frequency" in self.dims else "time"
        if f"train_{name}" not in self.dims or not np.array_equal(self.times, self.test_times):
            raise ValueError("diagonal needs a generalisation with equal training and test times.")
        axis = self.dims.index(f"train_{name}")

        def matching(values: Floats, at: int = axis) -> Floats:
            return np.moveaxis(values.diagonal(axis1=at, axis2=at + 1), -1, at).copy()

        return replace(
            self,
            scores=matching(self.scores),
            dims=(*self.dims[:axis], name, *self.dims[axis + 2 :]),
            fold_scores=matching(self.fold_scores, axis + 1),
            chance_scores=None if self.chance_scores is None else matching(self.chance_scores),
            p_values=None,
            decision_values=None,
        )

    def select(
        self,
        *,
        channel: str | int | None = None,
        frequency: float | None = None,
        time: float | None = None,
    ) -> DecodingResult:
        """Take one slice, which drops that axis. Its p-values stay corrected over all cells.

        Parameters
        ----------
        channel : str, int or None, default=None
            The centre of a searchlight, by name or index.
        frequency : float or None, default=None
            In Hz. The nearest is taken.
        time : float or None, default=None
            In seconds, for a generalisation over frequency. The nearest is taken.
        """
        result = self
        for name, value in {"channel": channel, "frequency": frequency, "time": time}.items():
            if value is not None:
                result = result._slice(name, result._locate(name, value))
        return result

    def _locate(self, name: str, value: Any) -> int:
        if name not in self.dims:
            raise ValueError(f"There is no axis {name!r} to select from, only {self.dims}.")
        if name == "time" and "train_frequency" not in self.dims:
            raise ValueError("time is for a generalisation over frequency. Index scores instead.")
        points = self.axes[name]
        if name == "channel":
            known = points.tolist() if isinstance(value, str) else range(len(points))
            if value not in known:
                raise ValueError(f"channel={value!r} is not among the {len(points)} channels.")
            return known.index(value)
        margin = np.abs(np.diff(points)).max(initial=1e-6) / 2
        if not points.min() - margin <= value <= points.max() + margin:
            raise ValueError(f"{name}={value:g} is outside {points.min():g} to {points.max():g}.")
        return int(np.abs(points - value).argmin())

    def _slice(self, name: str, index: int) -> DecodingResult:
        axis = self.dims.index(name)
        axis_in = dict.fromkeys(["scores", "chance_scores", "p_values"], axis)
        axis_in |= dict.fromkeys(["fold_scores", "decision_values"], axis + 1)
        changes: dict[str, Any] = {}
        if name == "channel":  # the weights and patterns keep all channels
            changes["adjacency"] = None
        else:
            axis_in |= dict.fromkeys(["coef", "patterns"], -2 if name == "frequency" else -1)
        if name == "frequency":
            changes["freqs"] = None
        for field, at in axis_in.items():
            if (values := getattr(self, field)) is not None:
                changes[field] = values.take(index, at)
        selected = {**self.settings.get("selected", {}), name: self.axes[name][index]}
        return replace(
            self,
            dims=self.dims[:axis] + self.dims[axis + 1 :],
            settings={**self.settings, "selected": selected},
            **changes,
        )

    def to_frame(self) -> pd.DataFrame:
        """Tabulate the scores, one row per cell, with a column for each axis."""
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
        if self.freqs is not None:
            raise ValueError("An Evoked has no frequencies. Use select(frequency=...) first.")
        return patterns_to_evoked(
            self.patterns, self.info, self.times, self.classes, self.class_codes, label
        )

    def plot(
        self,
        ax: Axes | None = None,
        *,
        kind: str | None = None,
        time_unit: str | None = None,
        **options: Any,
    ) -> Figure:
        """Draw the curve with the SD over folds, the matrix, or a searchlight's scalp maps.

        With more than two axes, the slice through the highest score is drawn, and named in the
        title. `select` chooses another.

        Parameters
        ----------
        ax : Axes or None, default=None
            Where to draw. None makes a new figure.
        kind : {"scalp", "matrix"} or None, default=None
            For a searchlight. None means scalp maps if the sensors have positions.
        time_unit : {"s", "ms"} or None, default=None
            The unit of the time axes. ``onsets`` stay in seconds.
        **options
            Passed to `viz.plot_time_course`, `viz.plot_time_matrix` or `viz.plot_scalp_maps`.
        """
        shown = self
        for name in ("frequency", "channel", "time"):
            if len(shown.dims) > 2 and name in shown.dims:
                shown = shown._slice(name, self._peak[self.dims.index(name)])
        return plot_result(shown, ax, kind, time_unit, options)

    @property
    def _peak(self) -> tuple[Any, ...]:
        return np.unravel_index(np.nan_to_num(self.scores, nan=-np.inf).argmax(), self.scores.shape)

    def __repr__(self) -> str:
        sizes: dict[str, list[str]] = {}
        places: dict[str, list[str]] = {}
        for (dim, points), index in zip(self.axes.items(), self._peak, strict=True):
            name, point = dim.split("_")[-1], points[index]
            sizes.setdefault(_PLURALS[name], []).append(str(len(points)))
            places.setdefault(name, []).append(str(point) if name == "channel" else f"{point:g}")
        shape = ", ".join(f"{' x '.join(counts)} {name}" for name, counts in sizes.items())
        where = ", ".join(f"{name} {' x '.join(points)}" for name, points in places.items())
        names = [] if self.classes is None else self.classes.tolist()
        what = " vs ".join(map(str, names)) if len(names) <= 3 else f"{len(names)} classes"
        return (
            f"<DecodingResult | {what or 'regression'}; {shape}, {self.settings['n_folds']} folds; "
            f"{self.scoring} peaks at {self.scores[self._peak]:.3f} ({where}), "
            f"chance {self.chance:.3g}>"
        )

    def _to_state(self) -> dict[str, Any]:
        state = super()._to_state()
        if self.adjacency is not None:  # a file holds only dense arrays: the pairs of neighbours
            state["adjacency"] = np.array(self.adjacency.nonzero())
        return state

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        if (pairs := state.get("adjacency")) is not None:
            marks, shape = np.ones(pairs.shape[1], dtype=bool), (len(state["scores"]),) * 2
            state = {**state, "adjacency": sparse.csr_array((marks, tuple(pairs)), shape)}
        return cls(**state)
