"""Prepare any model for recording. Our own, alone or in a Pipeline, are streamed."""

import copy
import math
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from skneuro import stimuli
from skneuro._validation import Sound, check_positive, check_sounds
from skneuro.models._controls import Control
from skneuro.models._device import resolve_device
from skneuro.models._dilated_classifier import DilatedConvClassifier
from skneuro.models._dilated_inference import check_level
from skneuro.models._dilated_stream import Block, DilatedStream
from skneuro.models._recurrent_regressor import RecurrentRegressor
from skneuro.probes._foreign_model import ForeignModel
from skneuro.probes._foreign_subject import ForeignSubject
from skneuro.probes._subject import UNKNOWN_MEMORY, Clock, Floats, Listener, Subject

OURS = DilatedConvClassifier | RecurrentRegressor
_STACK = 3  # this many layers on one lattice leave an image that nothing filters out


def make_subject(model: Any, layers: Any, sfreq: Any, rms: Any, device: Any) -> Subject:
    """Prepare a fitted model, a torch module or a function, or a Pipeline that ends in one."""
    resolve_device(device)
    front_end, net = unwrap(model)
    front_end = copy.deepcopy(front_end)
    own = next((step.sfreq for step in front_end if hasattr(step, "sfreq")), None)
    if isinstance(net, OURS):
        net.check_is_fitted()
        own = own or getattr(net, "sfreq_", None)
    if None not in (sfreq, own) and sfreq != own:
        raise ValueError(
            f"sfreq={sfreq!r}, but the model was trained at {own:g} Hz. Leave sfreq unset, and "
            "resample sounds to the model's rate."
        )
    if isinstance(net, RecurrentRegressor):
        return RecurrentSubject(front_end, net, layers, rms, device)
    if isinstance(net, DilatedConvClassifier):
        return _DilatedSubject(front_end, net, layers, rms, device)
    if front_end:
        if isinstance(net, ForeignModel):
            raise ValueError("Give a ForeignModel its front_end, in place of a Pipeline.")
        rate = next((step.out_sfreq for step in front_end if hasattr(step, "out_sfreq")), None)
        net = ForeignModel(
            net, partial(_transformed, front_end), frame_rate=_if_fractional(own, rate)
        )
    spec = net if isinstance(net, ForeignModel) else ForeignModel(net)
    return ForeignSubject(spec, layers, own or sfreq, rms, device)


def unwrap(model: Any) -> tuple[list[Any], Any]:
    """Split a model into the transformers in front of its network, and that network."""
    if isinstance(model, OURS | ForeignModel):
        return [], model
    if isinstance(model, FrozenEstimator):
        return unwrap(model.estimator)
    if isinstance(model, Control):  # never the original, which may be fitted already
        return [], model.model_ if hasattr(model, "model_") else clone(model.model)
    if isinstance(model, Pipeline):
        front_end, net = unwrap(model[-1])
        steps = [step for _, step in model.steps[:-1] if step not in (None, "passthrough")]
        return steps + front_end, net
    if hasattr(model, "estimator") and hasattr(model, "refit"):  # a search
        return unwrap(getattr(model, "best_estimator_", model.estimator))
    if callable(model) and not isinstance(model, type):
        return [], model
    raise TypeError(
        "model must be one of ours, a torch.nn.Module, a function, or a Pipeline that ends in one; "
        f"got {type(model).__name__}."
    )


def _transformed(steps: list[Any], sound: Sound) -> Any:
    batch = sound[None]
    for step in steps:
        batch = step.transform(batch)
    return batch


def _if_fractional(sfreq: float | None, rate: float | None) -> float | None:
    """Give an encoder's rate only where the survey could not find it."""
    return rate if sfreq and rate and sfreq % rate else None


class _DilatedSubject(Subject):
    has_elu_rates = True

    def __init__(
        self, front_end: list[Any], net: DilatedConvClassifier, layers: Any, rms: Any, device: Any
    ) -> None:
        self.front_end, self.device, self.sfreq = front_end, device, net.sfreq_
        self.module = copy.deepcopy(net.module_).cpu()
        self._use_layers(layers, len(self.module.layers), self.module.n_units, Clock())
        self.n_unheard = self.warmup = self.module.receptive_field - 1
        self.rms = net.rms_ if rms is None else check_positive("rms", rms)
        if front_end and rms is None:  # the level that reaches the network must be its own
            noise = stimuli.noise(1.0, sfreq=self.sfreq, rms=self.rms, random_state=0)
            self.rms *= self.rms / stimuli.rms(self._through_front_end([noise.astype("float32")]))
        self.only_follows_sound = not front_end or self._front_end_adds_nothing()

    def _front_end_adds_nothing(self) -> bool:
        noise = stimuli.noise(1.0, sfreq=self.sfreq, rms=self.rms, random_state=0).astype("float32")
        first, again, silent = (self._through_front_end([x]) for x in (noise, noise, 0 * noise))
        return np.array_equal(first, again) and np.ptp(silent) == 0

    @cached_property
    def stream(self) -> DilatedStream:
        return DilatedStream(self.module, resolve_device(self.device))

    def map(self, function: Callable[[Any], Any], trials: Iterable[Any]) -> Iterator[Any]:
        # A user's transformers need not be safe in threads.
        return (map if self.front_end else self.stream.map)(function, trials)

    def aliased(self, rates: Floats) -> NDArray[np.bool_]:
        """Mark the rates near a multiple of the rate at which a stack of layers samples its input.

        If the dilations up to a layer share a factor g, its units read samples g apart, and a
        modulation at ``sfreq / g`` looks constant to them. Unrelated dilations have no such rate.
        """
        dilations = [dilation for _, dilation in self.module.architecture]
        by_layer = []
        for layer in self.n_units:
            stack = dilations[1:layer][
                -_STACK:
            ]  # the first layer reads a waveform, not an envelope
            cycles = rates * math.gcd(*stack) / self.sfreq * (len(stack) > 1)
            # A pyramid's units pass up to an eighth of that rate, so the images are that wide.
            by_layer.append((cycles > 0.5) & (np.abs(cycles - cycles.round()) <= 1 / 8))
        return self.per_unit(by_layer)

    def prepare(self, X: Any) -> Any:
        return check_level(check_sounds(X, self.sfreq), self.rms)

    def play(
        self, pieces: Iterable[Sound], listen: Listener, *, after_silence: bool, as_rates: bool
    ) -> None:
        self.stream.run(
            [self._through_front_end(pieces)] if self.front_end else pieces,
            lambda block: listen(block) if block.layer in self.n_units else None,
            after_silence=after_silence,
            n_layers=max(self.n_units),
            as_rates=as_rates,
        )

    def batch(self, sound: Sound) -> Any:
        return self._through_front_end([sound])[None]

    def _through_front_end(self, pieces: Iterable[Sound]) -> Sound:
        sound = np.concatenate(list(pieces))
        (result,) = check_sounds(_transformed(self.front_end, sound))
        if len(result) != len(sound):
            raise ValueError(
                f"The Pipeline turns {len(sound)} samples into {len(result)}, which changes the "
                "time axis. Probe its last step instead."
            )
        return result

    def __getstate__(self) -> dict[str, Any]:
        # The stream may live on a GPU.
        return {name: value for name, value in vars(self).items() if name != "stream"}


class RecurrentSubject(Subject):
    """A `RecurrentRegressor`. Without an encoder in front, it can only be played features."""

    def __init__(
        self, front_end: list[Any], net: RecurrentRegressor, layers: Any, rms: Any, device: Any
    ) -> None:
        self.front_end, self.net = front_end, copy.deepcopy(net).set_params(device=device)
        encoder = next((step for step in front_end if hasattr(step, "out_sfreq")), None)
        self.sfreq = math.nan if encoder is None else encoder.sfreq
        clock = Clock(0, 1 if encoder is None else encoder.sfreq / encoder.out_sfreq)
        self._use_layers(layers, len(net.module_.layers), net.module_.n_units, clock)
        self.rms = math.nan if rms is None else check_positive("rms", rms)
        self.n_unheard, self.warmup = 0, round(UNKNOWN_MEMORY * getattr(encoder, "sfreq", 0))

    def prepare(self, X: Any) -> Any:
        """Validate sounds, or features if there is no encoder."""
        return self.net._check_input(X) if math.isnan(self.sfreq) else check_sounds(X, self.sfreq)

    def batch(self, sound: Sound) -> Any:
        """Give the module's input, shape (1, n_features, n_times)."""
        return self.encode([sound]) * self.net.input_gain_

    def encode(self, sounds: Iterable[Any]) -> Any:
        """Give the network's input."""
        return np.concatenate([_transformed(self.front_end, sound) for sound in sounds])

    def play(
        self, pieces: Iterable[Sound], listen: Listener, *, after_silence: bool, as_rates: bool
    ) -> None:
        """Run one sound. The rates of signed cells count from `zeros`."""
        (activations,) = self.net.activations(self.encode([np.concatenate(list(pieces))]))
        for layer in self.n_units:
            values = activations[layer - 1].T
            if as_rates:
                values = np.maximum(values - self.zeros.get(layer, 0), 0)
            listen(Block(layer, 0, values))


def require_sound_input(subject: Subject) -> Subject:
    """Refuse a subject that cannot be played sounds."""
    if math.isnan(subject.sfreq):
        raise ValueError(
            "To be played sounds, a RecurrentRegressor needs its encoder. Pass the fitted Pipeline "
            "of both."
        )
    return subject
