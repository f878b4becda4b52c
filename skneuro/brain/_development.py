"""Follow a network's similarity to the pathway while it trains."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from skorch.callbacks import Callback

from skneuro import viz
from skneuro._results import Result
from skneuro._types import Axes, Figure, LabelsLike, SoundsLike
from skneuro._validation import check_count
from skneuro.brain._compare import PathwaySimilarity, compare
from skneuro.brain._reference import Reference
from skneuro.brain._search import rank_correlation
from skneuro.models import DilatedConvClassifier
from skneuro.probes import ModulationProbe


@dataclass(frozen=True, eq=False, repr=False)
class Development(Result):
    """Accuracy and similarity over training.

    Attributes
    ----------
    curves : DataFrame
        "accuracy" and "cascade", by step.
    layerwise, diagonal : DataFrames of shape (n_steps, n_layers)
        Each layer's similarity to all regions, and to that at its own depth.
    """

    curves: pd.DataFrame
    layerwise: pd.DataFrame
    diagonal: pd.DataFrame

    @property
    def correlation(self) -> float:
        """Spearman's rho of accuracy and similarity. Steps are not independent, so it has no p."""
        return rank_correlation(self.curves)[0]

    def to_frame(self) -> pd.DataFrame:
        """Tabulate everything, one row per step."""
        by_layer = [self.layerwise.add_prefix("layer "), self.diagonal.add_prefix("diagonal ")]
        return self.curves.join(by_layer).reset_index()

    def plot(self, ax: Axes | None = None, **style: Any) -> Figure:
        """Draw both curves, and the layerwise similarity at four steps.

        Parameters
        ----------
        ax : Axes or None, default=None
            Where to draw. None makes a new figure.
        **style
            Colours for the plot: ``color`` for lines and bars; ``cmap``, ``vmin`` and ``vmax`` for
            images.
        """
        rows = np.unique(np.round(np.array([0, 0.1, 0.4, 1]) * (len(self.curves) - 1)).astype(int))
        title = f"Spearman's rho = {self.correlation:.2f}"
        return viz.plot_development(self.curves, self.layerwise.iloc[rows].T, title, ax=ax, **style)

    def __repr__(self) -> str:
        first, last = self.curves["cascade"].iloc[[0, -1]]
        return (
            f"<Development | {len(self.curves)} snapshots; cascade {first:.3f} to {last:.3f}, "
            f"rho = {self.correlation:.2f} with accuracy>"
        )


class SimilarityTracker(Callback):
    """A skorch callback that probes a `DilatedConvClassifier` before, during and after training.

    It leaves training as it would be without it, and adds "cascade" and "accuracy" to the history.

    Parameters
    ----------
    X, y : sounds and labels, or None, default=None
        Held-out sounds for the accuracy. None means the net's ``train_split``; without one, the
        accuracy is on the training sounds.
    every : int, default=256
        Steps between snapshots, rounded up to whole epochs.
    reference : Reference or None, default=None
        The neurons to compare with. None means `brain.default_reference`.
    probe_params : dict or None, default=None
        Passed to `probes.ModulationProbe`.

    Attributes
    ----------
    development_ : Development
        The snapshots so far.

    Examples
    --------
    >>> from skneuro.datasets import make_sounds
    >>> sounds = make_sounds(20, random_state=0)  # simulated
    >>> from skneuro.models import DilatedConvClassifier
    >>> tracker = SimilarityTracker(every=32)
    >>> net = DilatedConvClassifier(sounds.sfreq, [(8, 1), (4, 8)], 4, 64, callbacks=[tracker])
    >>> net = net.fit(sounds.data, sounds.target)
    >>> tracker.development_.curves.index.tolist()
    [0, 32, 64]
    """

    def __init__(
        self,
        X: SoundsLike | None = None,
        y: LabelsLike | None = None,
        *,
        every: int = 256,
        reference: Reference | None = None,
        probe_params: dict[str, Any] | None = None,
    ) -> None:
        self.X = X
        self.y = y
        self.every = every
        self.reference = reference
        self.probe_params = probe_params

    def initialize(self) -> Self:
        """Forget earlier runs."""
        check_count("every", self.every)
        self.snapshots_: dict[int, tuple[float, PathwaySimilarity]] = {}
        self.scored_: Any = None
        return self

    @property
    def development_(self) -> Development:
        """The snapshots so far."""
        if not getattr(self, "snapshots_", None):
            raise AttributeError("This tracker has seen no training. A search trains copies of it.")
        steps = pd.Index(self.snapshots_, name="step")
        accuracy, results = zip(*self.snapshots_.values(), strict=True)
        return Development(
            pd.DataFrame({"accuracy": accuracy, "cascade": [r.cascade for r in results]}, steps),
            pd.DataFrame([result.layerwise for result in results], steps),
            pd.DataFrame([result.diagonal for result in results], steps),
        )

    def on_epoch_begin(
        self, net: DilatedConvClassifier, dataset_train: Any, dataset_valid: Any, **kwargs: Any
    ) -> None:
        """Take the first snapshot."""
        held_out = dataset_train if dataset_valid is None else dataset_valid
        self.scored_ = (held_out.X, held_out.y) if self.X is None else (self.X, self.y)
        if not self.snapshots_:
            self._snapshot(net)

    def on_epoch_end(self, net: DilatedConvClassifier, **kwargs: Any) -> None:
        """Take a snapshot if one is due."""
        if net.n_steps_ - max(self.snapshots_) >= self.every:
            self._record(net)

    def on_train_end(self, net: DilatedConvClassifier, **kwargs: Any) -> None:
        """Take the last snapshot."""
        if self.scored_ is not None and net.n_steps_ not in self.snapshots_:
            self._record(net)
        self.scored_ = None  # or a pickle of the net would hold the sounds

    def _snapshot(self, net: DilatedConvClassifier) -> None:
        params = {"device": net.device, "n_jobs": 1, **(self.probe_params or {})}
        result = compare(ModulationProbe(net, **params).fit().tuning_, self.reference)
        self.snapshots_[net.n_steps_] = net.score(*self.scored_), result

    def _record(self, net: DilatedConvClassifier) -> None:
        self._snapshot(net)
        net.history.record("accuracy", self.snapshots_[net.n_steps_][0])
        net.history.record("cascade", self.snapshots_[net.n_steps_][1].cascade)
