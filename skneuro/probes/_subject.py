"""What a probe needs of a model: play a sound, and hand the response over block by block."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from skneuro._validation import Sound, check_sounds
from skneuro.models._dilated_inference import check_level
from skneuro.models._dilated_stream import Block

Listener = Callable[[Block], None]


class Subject:
    """A private copy of a model, with electrodes in some of its layers.

    Attributes
    ----------
    sfreq, rms : float
        The rate and level at which it expects sound.
    n_units : dict
        The width of each recorded layer, by layer number, rising.
    n_unheard : int
        Samples that the last layer needs before its first output.
    warmup : int
        Samples after which its response no longer depends on what preceded the sound.
    has_elu_rates : bool
        Whether its rates are ELU + 1, the scale that the paper's thresholds assume.
    """

    sfreq: float
    rms: float
    n_units: dict[int, int]
    n_unheard: int
    warmup: int
    has_elu_rates: bool

    def play(
        self, pieces: Iterable[Sound], listen: Listener, *, after_silence: bool, as_rates: bool
    ) -> None:
        """Play consecutive pieces of one sound. See `DilatedStream.run` for the options."""
        raise NotImplementedError

    @property
    def layers(self) -> Any:
        """Each unit's layer, shape (n_units,)."""
        return np.repeat(list(self.n_units), list(self.n_units.values()))

    @property
    def units(self) -> Any:
        """Each unit's index within its layer, shape (n_units,)."""
        return np.concatenate([np.arange(n_units) for n_units in self.n_units.values()])

    @property
    def frame_rate(self) -> float:
        """Rows of response per second."""
        return self.sfreq

    def stimulus_rms(self) -> float:
        """Give the level at which to play stimuli."""
        if np.isnan(self.rms):
            raise ValueError("A torch module needs rms: the level of the sounds it was trained on.")
        return self.rms

    def weighted_sums(
        self, pieces: Iterable[Sound], warmup: int, weights: Callable[[NDArray[Any]], NDArray[Any]]
    ) -> NDArray[np.float64]:
        """Play a sound, and sum each unit's rate times each row of ``weights(times)``.

        The first `warmup` samples are left out. The result has shape (n_rows, n_units).
        """
        sums: dict[int, Any] = dict.fromkeys(self.n_units, np.float64(0))
        span, basis = (0, 0), np.empty(0, np.float32)

        def listen(block: Block) -> None:
            nonlocal span, basis
            start, stop = max(block.start, warmup), block.start + len(block.values)
            if start >= stop:
                return
            if span != (start, stop):  # the layers of one chunk share it
                span = start, stop
                basis = weights(np.arange(start, stop) / self.sfreq).astype(np.float32)
            steady = block._replace(values=block.values[start - stop :])
            sums[block.layer] = sums[block.layer] + steady.weighted_sums(basis)

        self.play(pieces, listen, after_silence=False, as_rates=True)
        return np.hstack(list(sums.values()))

    def activity_scale(self, activity: NDArray[np.float64]) -> NDArray[np.float64]:
        """Give the activity that counts as 1: for a foreign layer, its mean over all stimuli."""
        if self.has_elu_rates:
            return np.ones(len(activity))
        means = pd.Series(activity.mean(axis=1)).groupby(self.layers).transform("mean")
        return means.replace(0, 1).to_numpy()

    def prepare(self, X: Any) -> Any:
        """Validate users' input. Each item of the result can be played; its last axis is time."""
        return check_level(check_sounds(X), self.rms)


def choose_layers(layers: Any, n_layers: int, n_units: int) -> dict[int, int]:
    """Validate layer numbers, and give `Subject.n_units` for a network of even width."""
    available = range(1, n_layers + 1)
    chosen = available if layers is None else np.atleast_1d(layers).tolist()
    if not chosen or not all(layer in available for layer in chosen):
        raise ValueError(f"layers must be numbers from 1 to {n_layers}; got {layers!r}.")
    return {layer: n_units for layer in available if layer in chosen}
