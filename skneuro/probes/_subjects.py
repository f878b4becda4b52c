"""The recording engine: play a sound to a model, and hand its response over block by block."""

import copy
import difflib
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from torch import Tensor

from skneuro import stimuli
from skneuro._validation import Sound, check_positive, check_sounds
from skneuro.models._device import resolve_device
from skneuro.models._dilated_classifier import DilatedConvClassifier
from skneuro.models._dilated_stream import Block, DilatedStream

Listener = Callable[[Block], None]
_MODULE_WARMUP = 0.25  # s; a foreign module does not say how long it remembers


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


def make_subject(model: Any, layers: Any, sfreq: Any, rms: Any, device: Any) -> Subject:
    """Prepare a fitted model, a Pipeline that ends in one, or a torch module for recording."""
    resolve_device(device)
    front_end, net = unwrap(model)
    if isinstance(net, torch.nn.Module):
        return _ModuleSubject(net, layers, sfreq, rms, device)
    net.check_is_fitted()
    if sfreq not in (None, net.sfreq_):
        raise ValueError(
            f"sfreq={sfreq!r}, but the model was trained at {net.sfreq_:g} Hz. Leave sfreq unset, "
            "and resample sounds to the model's rate."
        )
    return _DilatedSubject(front_end, net, layers, rms, device)


def unwrap(model: Any) -> tuple[list[Any], Any]:
    """Split a model into the transformers in front of its network, and that network."""
    if isinstance(model, DilatedConvClassifier | torch.nn.Module):
        return [], model
    if isinstance(model, FrozenEstimator):
        return unwrap(model.estimator)
    if isinstance(model, Pipeline):
        front_end, net = unwrap(model[-1])
        steps = [step for _, step in model.steps[:-1] if step not in (None, "passthrough")]
        return steps + front_end, net
    if hasattr(model, "estimator") and hasattr(model, "refit"):  # a search
        return unwrap(getattr(model, "best_estimator_", model.estimator))
    raise TypeError(
        "model must be a DilatedConvClassifier, a Pipeline that ends in one, or a torch.nn.Module; "
        f"got {type(model).__name__}."
    )


class _DilatedSubject(Subject):
    has_elu_rates = True

    def __init__(
        self, front_end: list[Any], net: DilatedConvClassifier, layers: Any, rms: Any, device: Any
    ) -> None:
        self.front_end, self.device = copy.deepcopy(front_end), device
        self.module = copy.deepcopy(net.module_).cpu()
        available = range(1, len(self.module.architecture) + 1)
        chosen = available if layers is None else np.atleast_1d(layers).tolist()
        if not chosen or not all(layer in available for layer in chosen):
            raise ValueError(f"layers must be numbers from 1 to {len(available)}; got {layers!r}.")
        self.n_units = {layer: self.module.n_units for layer in available if layer in chosen}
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


class _ModuleSubject(Subject):
    """A module from (1, 1, n_times) to layers of shape (1, n_units, n_times), run in one pass."""

    has_elu_rates = False

    def __init__(self, module: Any, layers: Any, sfreq: Any, rms: Any, device: Any) -> None:
        if sfreq is None or layers is None:
            raise ValueError(
                "A torch module needs sfreq (in Hz) and layers (names from named_modules())."
            )
        self.sfreq, self.device = check_positive("sfreq", sfreq), device
        self.rms = float("nan") if rms is None else check_positive("rms", rms)
        # Hooks and eval() go on a copy, so the user's module stays as it was found.
        self.module = copy.deepcopy(module).eval().cpu()
        self.names: Sequence[str] = (
            [layers] if isinstance(layers, str) else [str(n) for n in layers]
        )
        known = [name for name, _ in self.module.named_modules()]
        for name in self.names or ["(none given)"]:
            if name not in known:
                near = difflib.get_close_matches(name, known, n=5, cutoff=0.3) or known[:10]
                raise ValueError(f"The module has no layer {name!r}. Near names: {near}.")
        self.n_units = {}
        self.lost: dict[int, int] = {}
        self._survey(round(self.sfreq))
        self._survey(round(self.sfreq) + 101)
        self.n_unheard = max(self.lost.values())
        self.warmup = max(self.n_unheard, round(_MODULE_WARMUP * self.sfreq))

    def _survey(self, n_times: int) -> None:
        """Note each layer's width, and how many samples it needs before its first output."""

        def note(layer: int, output: Tensor) -> None:
            lost = n_times - output.shape[-1]
            if self.lost.setdefault(layer, lost) != lost or lost < 0:
                raise ValueError(
                    f"Layer {self.names[layer - 1]!r} gives shape {tuple(output.shape)} for "
                    f"{n_times} samples. Only layers of shape (batch, units, times) that run at "
                    "the sound's own rate can be recorded."
                )
            self.n_units[layer] = output[0, ..., 0].numel()

        self._forward(np.zeros(n_times, dtype=np.float32), note)
        self.n_units = dict(sorted(self.n_units.items()))

    def play(
        self, pieces: Iterable[Sound], listen: Listener, *, after_silence: bool, as_rates: bool
    ) -> None:
        n_silent = self.n_unheard if after_silence else 0
        sound = np.concatenate([np.zeros(n_silent, dtype=np.float32), *pieces])

        def pass_on(layer: int, output: Tensor) -> None:
            if not output.isfinite().all():
                raise ValueError(f"Layer {self.names[layer - 1]!r} gives NaN or infinite values.")
            start = self.lost[layer] - n_silent
            values = output.reshape(-1, output.shape[-1]).T[max(0, -start) :]
            if as_rates:
                source = self.module.get_submodule(self.names[layer - 1])
                values = (
                    values + source.alpha if isinstance(source, torch.nn.ELU) else values.relu()
                )
            listen(Block(layer, max(0, start), values))

        self._forward(sound, pass_on)

    def _forward(self, sound: Sound, on_output: Callable[[int, Tensor], None]) -> None:
        calls = dict.fromkeys(self.names, 0)

        def hook(layer: int, module: Any, inputs: Any, output: Any) -> None:
            name = self.names[layer - 1]
            calls[name] += 1
            if not isinstance(output, Tensor) or output.ndim < 2:
                raise ValueError(f"Layer {name!r} must give one tensor, (batch, units, times).")
            # Reduced at once, before an in-place operation downstream can overwrite it.
            on_output(layer, output)

        device = resolve_device(self.device)
        module = copy.deepcopy(self.module).to(device)  # a copy per pass: threads share no hooks
        dtype = next(module.parameters(), torch.empty(0)).dtype
        for layer, name in enumerate(self.names, start=1):
            module.get_submodule(name).register_forward_hook(partial(hook, layer))
        with torch.no_grad():
            module(torch.tensor(sound, dtype=dtype, device=device)[None, None])
        for name, n_calls in calls.items():
            if n_calls != 1:
                raise ValueError(
                    f"Layer {name!r} runs {n_calls} times in a pass; it must run once."
                )
