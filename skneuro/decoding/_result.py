"""What `decode` returns."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from skneuro import viz
from skneuro.decoding._features import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_ALPHA = 0.05


@dataclass(frozen=True, eq=False, repr=False)
class DecodingResult:
    """Decoding scores over time.

    Attributes
    ----------
    scores : array of shape (n_times,) or (n_train_times, n_test_times)
        The mean over folds.
    fold_scores : array of shape (n_folds, ...)
        Folds share training data, so they are not independent samples for a test.
    times, test_times : arrays of shape (n_times,)
        Training and test times in seconds; in samples for an array without ``sfreq``.
    chance : float
        The score of guessing. NaN for a scorer whose chance level is not known.
    scoring : str
    classes : array or None
        None for regression. A positive decision value means the second of two.
    settings : mapping
    chance_scores : array like `scores`, or None
        For plain accuracy among unequal classes, where chance depends on what the decoder tends to
        guess: the accuracy of the same predictions on shuffled labels. `chance` is then its mean.
    p_values : array like `scores`, or None
        From ``n_permutations``, corrected over all times.
    decision_values : array of shape ``(n_trials, *scores.shape[, n_classes])``, or None
    coef, patterns : arrays of shape ([n_classes,] n_channels, [n_window,] n_times), or None
        See `TimeDecoder`.
    info : mne.Info or None
    """

    scores: Floats
    fold_scores: Floats
    times: Floats
    test_times: Floats
    chance: float
    scoring: str
    classes: NDArray[Any] | None
    settings: Mapping[str, Any]
    chance_scores: Floats | None = None
    p_values: Floats | None = None
    decision_values: Floats | None = None
    coef: Floats | None = None
    patterns: Floats | None = None
    info: Any = None

    @property
    def significant(self) -> NDArray[np.bool_] | None:
        """Where `p_values` are at most 0.05; None without permutations."""
        return None if self.p_values is None else self.p_values <= _ALPHA

    def diagonal(self) -> DecodingResult:
        """Reduce a generalisation to its matching times, without the matrix's p-values."""
        if self.scores.ndim != 2 or not np.array_equal(self.times, self.test_times):
            raise ValueError("diagonal needs a generalisation with equal training and test times.")
        return replace(
            self,
            scores=self.scores.diagonal().copy(),
            fold_scores=self.fold_scores.diagonal(axis1=1, axis2=2).copy(),
            chance_scores=None if self.chance_scores is None else self.chance_scores.diagonal(),
            p_values=None,
            decision_values=None,
        )

    def to_frame(self) -> pd.DataFrame:
        """Tabulate the scores, one row per time or per pair of times."""
        axes = {"time": self.times}
        if self.scores.ndim == 2:
            axes = {"train_time": self.times, "test_time": self.test_times}
        frame = pd.MultiIndex.from_product([*axes.values()], names=[*axes]).to_frame(index=False)
        frame["score"] = self.scores.ravel()
        frame["chance"] = self.chance if self.chance_scores is None else self.chance_scores.ravel()
        if self.p_values is not None:
            frame["p_value"] = self.p_values.ravel()
        return frame

    def to_evoked(self, label: Any = None) -> Any:
        """Give the patterns as an `mne.Evoked`; with several classes, those of class `label`."""
        if self.patterns is None:
            raise ValueError("There are no patterns. Pass return_patterns=True to decode.")
        return patterns_to_evoked(self.patterns, self.info, self.times, self.classes, label)

    def plot(self, ax: Axes | None = None, **options: Any) -> Figure:
        """Draw the curve, with the SD over folds, or the matrix.

        `options` go to `viz.plot_time_course` or `viz.plot_time_matrix`.
        """
        shared: dict[str, Any] = {
            "chance": self.chance,
            "significant": self.significant,
            "measure": self.scoring,
            "time_unit": "s" if self.settings["sfreq"] else "samples",
        }
        if self.scores.ndim == 2:
            return viz.plot_time_matrix(
                self.times, self.test_times, self.scores, ax=ax, **shared | options
            )
        spread: dict[str, Any] = {
            "error": self.fold_scores.std(axis=0),
            "label": "Mean ± SD over folds",
        }
        return viz.plot_time_course(self.times, self.scores, ax=ax, **shared | spread | options)

    def __repr__(self) -> str:
        peak = np.unravel_index(np.nan_to_num(self.scores, nan=-np.inf).argmax(), self.scores.shape)
        where = " x ".join(
            f"{axis[i]:g}" for axis, i in zip((self.times, self.test_times), peak, strict=False)
        )
        return (
            f"<DecodingResult | {' x '.join(map(str, self.scores.shape))} times, "
            f"{len(self.fold_scores)} folds; {self.scoring} peaks at {self.scores[peak]:.3f} "
            f"(time {where}), chance {self.chance:.3g}>"
        )


def patterns_to_evoked(patterns: Floats, info: Any, times: Floats, classes: Any, label: Any) -> Any:
    """Wrap patterns for MNE's plots. Those of a window are averaged over its samples."""
    import mne

    if info is None:
        raise ValueError("An Evoked needs channel information: decode Epochs, not an array.")
    if classes is not None and len(classes) > 2:
        if label not in classes.tolist():
            raise ValueError(f"label must be one of the classes {classes.tolist()}; got {label!r}.")
        patterns = patterns[classes.tolist().index(label)]
    data = patterns.mean(axis=1) if patterns.ndim == 3 else patterns.copy()
    evoked = mne.EvokedArray(data, info, comment="Patterns", verbose="error")
    return evoked.shift_time(times[0], relative=False)
