"""Record a model's activations."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

import skneuro
from skneuro._types import Device, Floats, Layers, Mask, PathLike, RandomState, Singles, Sound
from skneuro._validation import check_choice, check_positive
from skneuro.encoders import count_steps
from skneuro.models import Block
from skneuro.probes._base import BaseProbe, Selection
from skneuro.probes._recording._cache import Cache, agree, describe
from skneuro.probes._recording._foreign_model import Model
from skneuro.probes._recording._listeners import Pooled, Steps
from skneuro.probes._recording._noise import seeded_noise
from skneuro.probes._recording._preparation import Preparation

_TEST_SECONDS = 0.5


class UnitRecorder(BaseProbe):
    """Turn sounds into the activations of a model's units.

    Parameters
    ----------
    model : estimator, torch.nn.Module, function or ForeignModel
        The model to measure; see `ModulationProbe`.
    layers : sequence or None, default=None
        Layer numbers from 1, or None for all. For a torch module, names of its submodules.
    pooling : {"mean", "max", None}, default="mean"
        Over time, while streaming. None keeps every frame. A layer with no time axis, such as an
        embedding, has one value for each sound.
    out_sfreq : float or None, default=None
        Record time courses at this rate in Hz, on the steps of our cochleagrams; see `times`. A
        frame counts at the last sample that it needs, so layers line up whatever their delays. A
        step is the mean of its frames, and one with no frame holds the step before it.
    cache : path-like or None, default=None
        A folder that keeps each sound's recording for later calls. A recording is used again if the
        sound, these settings, the model's weights and attributes, and its response to a test sound
        are the same.
    select : mapping, callable or None, default=None
        The units to keep, by the columns "layer" and "unit"; see `ModulationProbe`.
    sfreq, rms : float or None, default=None
        Sampling rate in Hz and usual level of a torch module's input. Our models know their own.
    random_state : int, Generator or None, default=0
        Seeds a model's own noise, which is fresh for each sound.
    n_jobs : int or None, default=None
        Processes to share the sounds among. One process already uses every core.
    device : str, default="auto"
        Where the network runs. "auto" means CUDA if there is one, and otherwise the CPU.

    Attributes
    ----------
    model_ : estimator, module or function
        The model that was measured, after any training.
    units_ : DataFrame
        The layer and index of each unit, before `select`.

    Examples
    --------
    >>> from skneuro.models import load_pretrained
    >>> net = load_pretrained("esc10-small")
    >>> from skneuro.datasets import make_sounds
    >>> sounds = make_sounds(20, random_state=0)  # simulated
    >>> UnitRecorder(net, layers=[9, 10]).fit().transform(sounds.data[:3]).shape
    (3, 64)
    """

    _columns = ("layer", "unit")
    _plays_sounds = False

    def __init__(
        self,
        model: Model,
        layers: Layers = None,
        pooling: str | None = "mean",
        *,
        out_sfreq: float | None = None,
        cache: PathLike | None = None,
        select: Selection = None,
        sfreq: float | None = None,
        rms: float | None = None,
        random_state: RandomState = 0,
        n_jobs: int | None = None,
        device: Device = "auto",
    ) -> None:
        super().__init__(model, layers, select, sfreq, rms, random_state, n_jobs, device)
        self.pooling = pooling
        self.out_sfreq = out_sfreq
        self.cache = cache

    def check_params(self, sfreq: float | None) -> None:
        check_choice("pooling", self.pooling, ("mean", "max", None))
        if self.out_sfreq is not None:
            check_positive("out_sfreq", self.out_sfreq)
            if self.pooling == "max":
                raise ValueError('With out_sfreq, each step is a mean. Leave out pooling="max".')

    def measure(self, preparation: Preparation) -> pd.DataFrame:
        if self.out_sfreq is not None:
            if self.out_sfreq > preparation.require_sound_input().sfreq:
                raise ValueError(
                    f"out_sfreq={self.out_sfreq:g} is above the model's {preparation.sfreq:g} Hz."
                )
            with seeded_noise([self.seed_], preparation.own_generators()):
                starts_late = any(clock.first for clock in preparation.clocks.values())
                self._resting = preparation.resting_values() if starts_late else {}
        return pd.DataFrame({"layer": preparation.layers, "unit": preparation.units})

    def times(self, sound: ArrayLike) -> Floats:
        """Return the time in seconds of each step or frame that `transform` gives for a sound.

        Parameters
        ----------
        sound : array of shape (n_times,)
            At the model's rate. Without `out_sfreq`, it is played to find the frames.
        """
        support, preparation = self.get_support(), self.preparation_
        (samples,) = preparation.require_sound_input().prepare([sound])
        if self.out_sfreq is not None:
            n_steps = count_steps(len(samples), preparation.sfreq, self.out_sfreq)
            return np.arange(n_steps) / self.out_sfreq
        if self.pooling is not None:
            raise ValueError("A pooled recording has no times. Set out_sfreq, or pooling=None.")
        with seeded_noise([self.seed_], preparation.own_generators()):
            return preparation.traces(samples, support, as_rates=False)[0] / preparation.sfreq

    def _count_steps(self, sounds: Sequence[Sound], support: Mask) -> list[float] | None:
        if self.out_sfreq is None:
            return super()._count_steps(sounds, support)
        return [len(sound) * self.out_sfreq / self.preparation_.sfreq for sound in sounds]

    def _listener(self, sound: Sound, support: Mask) -> Callable[[Preparation], Any] | None:
        if self.out_sfreq is None:
            return super()._listener(sound, support)
        return partial(
            Steps, keep=support, n_samples=len(sound), out_sfreq=self.out_sfreq,
            resting=self._resting,
        )  # fmt: skip

    def _record(self, sounds: Sequence[Sound], support: Mask) -> Iterator[tuple[int, Singles]]:
        if self.cache is None:
            yield from super()._record(sounds, support)
            return
        cache, missing = Cache(self.cache, self._identity(support), self._witness(support)), []
        is_current = None
        # Longest first, as that one is recorded again, to catch what the cache's name missed.
        for row in sorted(range(len(sounds)), key=lambda row: -len(sounds[row])):
            recording = cache.read(sounds[row])
            if recording is not None and is_current is None:
                ((_, again),) = super()._record([sounds[row]], support)
                if not (is_current := agree(recording, again)):
                    cache.clear()
            if recording is not None and is_current:
                yield row, recording
            else:
                missing.append(row)
        for index, recording in super()._record([sounds[row] for row in missing], support):
            cache.write(sounds[missing[index]], recording)
            yield missing[index], recording

    def _identity(self, support: Mask) -> Iterator[NDArray[Any]]:
        """Yield what decides a recording, apart from its sound."""
        preparation = self.preparation_.require_sound_input()
        settings = skneuro.__version__, self.pooling, self.out_sfreq, preparation.sfreq
        yield np.array([repr(settings), preparation.describe().to_csv()])
        yield support
        yield from describe(preparation.network)

    def _witness(self, support: Mask) -> NDArray[Any]:
        """Record the response to noise that grows louder, and refuse a model that is noisy."""
        preparation = self.preparation_
        n_times = preparation.n_unheard + round(_TEST_SECONDS * preparation.sfreq)
        noise = np.random.default_rng(0).standard_normal(n_times)
        sound = (preparation.usual_rms * np.geomspace(1e-3, 10, n_times) * noise).astype(np.float32)
        responses = []
        for seed in range(2):
            listeners = [Pooled(preparation, support, pooling) for pooling in ("mean", "max")]
            with seeded_noise([seed], preparation.own_generators()):
                preparation.play_each([sound], [partial(_tell_all, listeners)])
            responses.append(np.array([listener.result() for listener in listeners]))
        if not agree(*responses):
            raise ValueError(
                "The model answers one sound differently each time, and a cache would freeze that "
                "noise. Leave cache unset."
            )
        return responses[0]


def _tell_all(listeners: list[Pooled], block: Block) -> None:
    for listen in listeners:
        listen(block)
