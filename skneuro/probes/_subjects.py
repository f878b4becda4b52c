"""Prepare our own models, alone or in a Pipeline, for recording."""

import copy
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from skneuro import stimuli
from skneuro._validation import Sound, check_positive, check_sounds
from skneuro.models._controls import Control
from skneuro.models._device import resolve_device
from skneuro.models._dilated_classifier import DilatedConvClassifier
from skneuro.models._dilated_stream import Block, DilatedStream
from skneuro.models._recurrent_regressor import RecurrentRegressor
from skneuro.probes._module_subject import ModuleSubject
from skneuro.probes._subject import Listener, Subject, choose_layers


def make_subject(model: Any, layers: Any, sfreq: Any, rms: Any, device: Any) -> Subject:
    """Prepare a fitted model, a Pipeline that ends in one, or a torch module for recording."""
    resolve_device(device)
    front_end, net = unwrap(model)
    if isinstance(net, torch.nn.Module):
        return ModuleSubject(net, layers, sfreq, rms, device)
    net.check_is_fitted()
    subject: Subject
    if isinstance(net, RecurrentRegressor):
        subject = RecurrentSubject(front_end, net, layers, device)
    else:
        subject = _DilatedSubject(front_end, net, layers, rms, device)
    if sfreq not in (None, subject.sfreq):
        raise ValueError(
            f"sfreq={sfreq!r}, but the model was trained at {subject.sfreq:g} Hz. Leave sfreq "
            "unset, and resample sounds to the model's rate."
        )
    return subject


def unwrap(model: Any) -> tuple[list[Any], Any]:
    """Split a model into the transformers in front of its network, and that network."""
    if isinstance(model, DilatedConvClassifier | RecurrentRegressor | torch.nn.Module):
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
    raise TypeError(
        "model must be one of ours, a Pipeline that ends in one, or a torch.nn.Module; "
        f"got {type(model).__name__}."
    )


class _DilatedSubject(Subject):
    has_elu_rates = True

    def __init__(
        self, front_end: list[Any], net: DilatedConvClassifier, layers: Any, rms: Any, device: Any
    ) -> None:
        self.front_end, self.device = copy.deepcopy(front_end), device
        self.module = copy.deepcopy(net.module_).cpu()
        self.n_units = choose_layers(layers, len(self.module.layers), self.module.n_units)
        self.sfreq = net.sfreq_
        self.n_unheard = self.warmup = self.module.receptive_field - 1
        self.rms = net.rms_ if rms is None else check_positive("rms", rms)
        if front_end and rms is None:  # the level that reaches the network must be its own
            noise = stimuli.noise(1.0, sfreq=self.sfreq, rms=self.rms, random_state=0)
            self.rms *= self.rms / stimuli.rms(self._through_front_end([noise.astype("float32")]))
        self._stream: DilatedStream | None = None

    def play(
        self, pieces: Iterable[Sound], listen: Listener, *, after_silence: bool, as_rates: bool
    ) -> None:
        if self._stream is None:
            self._stream = DilatedStream(self.module, resolve_device(self.device))
        if self.front_end:
            pieces = [self._through_front_end(pieces)]
        self._stream.run(
            pieces,
            lambda block: listen(block) if block.layer in self.n_units else None,
            after_silence=after_silence,
            n_layers=max(self.n_units),
            as_rates=as_rates,
        )

    def _through_front_end(self, pieces: Iterable[Sound]) -> Sound:
        sound = np.concatenate(list(pieces))
        batch = sound[None]
        for step in self.front_end:
            batch = step.transform(batch)
        (result,) = check_sounds(batch)
        if len(result) != len(sound):
            raise ValueError(
                f"The Pipeline turns {len(sound)} samples into {len(result)}, which changes the "
                "time axis. Probe its last step instead."
            )
        return result

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_stream": None}  # it may live on a GPU


class RecurrentSubject(Subject):
    """A `RecurrentRegressor`. It is played what `prepare` gives: the output of its encoder."""

    has_elu_rates = False
    n_unheard = warmup = 0
    rms = float("nan")

    def __init__(
        self, front_end: list[Any], net: RecurrentRegressor, layers: Any, device: Any
    ) -> None:
        self.front_end, self.net = copy.deepcopy(front_end), copy.deepcopy(net)
        self.net.set_params(device=device)
        self.n_units = choose_layers(layers, len(net.module_.layers), net.module_.n_units)
        self.encoder = next((step for step in self.front_end if hasattr(step, "out_sfreq")), None)
        self.sfreq = getattr(self.encoder, "sfreq", float("nan"))

    @property
    def frame_rate(self) -> float:
        """The encoder's output rate."""
        if self.encoder is None:
            raise ValueError(
                "To be played sounds, a RecurrentRegressor needs its encoder. Pass the fitted "
                "Pipeline of both."
            )
        return self.encoder.out_sfreq

    def stimulus_rms(self) -> float:
        """Refuse the probes that analyse a response sample by sample."""
        raise TypeError(
            "This probe needs a model that runs at the sound's own rate, and a RecurrentRegressor "
            "runs at its encoder's. Use LatencyProbe, UnitRecorder or sweep_tones."
        )

    def prepare(self, X: Any) -> Any:
        """Encode the sounds."""
        for step in self.front_end:
            X = step.transform(X)
        return [self.net._check_input([features])[0] for features in X]

    def play(
        self, pieces: Iterable[Any], listen: Listener, *, after_silence: bool, as_rates: bool
    ) -> None:
        """Run one encoded sound."""
        activations = self.net.activations(list(pieces))[0]
        for layer in self.n_units:
            listen(Block(layer, 0, activations[layer - 1].T))
