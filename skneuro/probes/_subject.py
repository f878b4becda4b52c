"""What a probe needs of a model: play a sound, and hand the response over block by block."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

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
