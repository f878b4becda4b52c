"""Run somebody else's model, and catch the outputs of its layers."""

import contextlib
import copy
import difflib
import re
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from skneuro._device import full_precision, resolve_device
from skneuro._types import Device, Estimator, LayerName, Layers, Sound
from skneuro.models import Recordable

OnOutput = Callable[[str, Tensor], None]
_PRODUCTS = (torch.conv1d, torch.conv2d, nn.functional.linear)


@dataclass(frozen=True, eq=False)
class ForeignModel:
    """A torch module or a function, with what a probe cannot find out by playing it sounds.

    Most models need no wrapper: pass them to a probe directly, with `sfreq`, `rms` and, for a
    module, `layers`. Stated here, those three go wherever the model goes.

    Parameters
    ----------
    model : torch.nn.Module or callable
        The module, or a function from a batch of sounds to activations.
    front_end : callable or None, default=None
        Turns one sound, a float32 array of shape (n_times,), into the model's batched input.
    input_duration : float or None, default=None
        Seconds that the model always takes, such as Whisper's 30. Sounds are padded with silence,
        and the frames after their end are dropped. It needs `time_axis`.
    time_axis : int, mapping of layer name to int, or None, default=None
        The time axis of the outputs, batch axis included. None means the one that grows with the
        sound. If none does, as in an embedding, the layer has one value for each sound.
    frame_rate : float, mapping of layer name to float, or None, default=None
        In Hz. Only needed if a frame is not a whole number of samples.
    to_rate : callable or None, default=None
        Turns a tensor of activations into non-negative rates, as ``torch.abs`` does. None means
        that a layer that is never negative stays as it is, and an ``nn.ELU`` gets its alpha added.
        In any other layer, a unit is half-wave rectified above its resting level: the lower of its
        mean responses to steady noise at `rms` and 20 dB below.
    layers : sequence of str or None, default=None
        The layers to record unless a probe is given others.
    sfreq, rms : float or None, default=None
        Sampling rate in Hz and usual level of its input.
    name : str or None, default=None
        What comparisons of several models call it.

    Examples
    --------
    >>> import torch
    >>> from skneuro.probes import UnitRecorder
    >>> model = ForeignModel(torch.nn.Sequential(torch.nn.AvgPool1d(80)), to_rate=torch.abs)
    >>> UnitRecorder(model, ["0"], sfreq=8000).fit().layers_["frame_rate"].tolist()
    [100.0]
    """

    model: Any
    front_end: Callable[[Sound], Any] | None = None
    input_duration: float | None = None
    time_axis: int | Mapping[str, int] | None = None
    frame_rate: float | Mapping[str, float] | None = None
    to_rate: Callable[[Tensor], Tensor] | None = None
    layers: Layers = None
    sfreq: float | None = None
    rms: float | None = None
    name: str | None = None

    def __sklearn_clone__(self) -> "ForeignModel":
        return self  # it is never trained or changed


# Whatever a probe takes as its model.
Model: TypeAlias = Estimator | Recordable | nn.Module | Callable[..., Any] | ForeignModel


class _Done(BaseException):
    """Ends a forward pass after the last recorded layer."""


class _WithoutProducts(TorchFunctionMode):
    """Answers convolutions and linear layers with zeros of the right shape, at little cost."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func not in _PRODUCTS or len(args) < 2 or args[0].ndim < max(2, args[1].ndim):
            return func(*args, **kwargs or {})
        empty = func(args[0][:0], *args[1:], **kwargs or {})  # a batch of none
        return empty.new_zeros(len(args[0]), *empty.shape[1:])


class ModuleRunner:
    """A module's twin that shares its weights. Modes, devices and hooks change only on the twin."""

    # Indices that turn a sound into a batch of one, in the order tried.
    layouts: tuple[Any, ...] = ((None, None), (None,), (None, slice(None), None))

    mode: Any

    def __init__(self, module: nn.Module, layers: Layers, device: Device) -> None:
        self.names = _find_layers(module, layers)
        self.module, self.device = private_copy(module), device
        self.lock, self.mode = threading.RLock(), contextlib.nullcontext

    def for_shapes(self) -> "ModuleRunner":
        """Return a quick runner whose outputs are right only in shape.

        It has a twin of its own, since a module may keep what it computes.
        """
        runner = self.twin()
        runner.mode = _WithoutProducts
        return runner

    def twin(self) -> "ModuleRunner":
        """Return a runner with the same weights, which can run at the same time as this one."""
        runner = copy.copy(self)  # with a lock of its own; see __setstate__
        runner.module = private_copy(self.module)
        return runner

    def label(self, name: str) -> LayerName:
        """Return what tables call a layer."""
        return name

    def offset(self, name: str) -> float:
        """Return what to add to a layer's activations so that their floor is 0."""
        part = self.module.get_submodule(name)
        return part.alpha if isinstance(part, nn.ELU) else 0.0

    def own_generators(self) -> list[Any]:
        """List the random generators that the twin's parts hold."""
        held = (value for part in self.module.modules() for value in vars(part).values())
        return [value for value in held if isinstance(value, torch.Generator | np.random.Generator)]

    def run(self, batch: Any, on_output: OnOutput, whole: bool) -> None:
        """Hand over each output at once, before an in-place operation can overwrite it."""
        calls = dict.fromkeys(self.names, 0)

        def hook(name: str, module: Any, inputs: Any, output: Any) -> None:
            calls[name] += 1
            if calls[name] == 1:
                on_output(name, _first_tensor(name, output))
            if not whole and all(calls.values()):
                raise _Done

        device = resolve_device(self.device)
        with (
            self.lock,
            contextlib.ExitStack() as hooks,
            torch.no_grad(),
            full_precision(device),
            contextlib.suppress(_Done),
        ):
            weight = next(self.module.parameters(), None)
            if weight is None or weight.device != device:
                self.module.to(device)
            for name in self.names:
                hooks.enter_context(
                    self.module.get_submodule(name).register_forward_hook(partial(hook, name))
                )
            dtype = torch.float32 if weight is None else weight.dtype
            with self.mode():
                self.module(torch.as_tensor(batch).to(device, dtype, copy=True))
        for name, n_calls in calls.items():
            if n_calls != 1:
                raise LayerError(
                    f"Layer {name!r} runs {n_calls} times in a pass. Choose one that runs once."
                )

    def __getstate__(self) -> dict[str, Any]:
        state = vars(self) | {"module": private_copy(self.module).cpu()}  # so it loads anywhere
        return {key: value for key, value in state.items() if key != "lock"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, lock=threading.RLock())


class FunctionRunner:
    """A function that gives one array, or a mapping or list of them."""

    layouts: tuple[Any, ...] = ((None,), ())

    def __init__(self, function: Callable[[Any], Any], layers: Layers) -> None:
        self.function = function
        self.names = [] if layers is None else [str(name) for name in np.atleast_1d(layers)]

    def for_shapes(self) -> "FunctionRunner":
        """Return itself: a function has no twin to spoil."""
        return self

    def label(self, name: str) -> LayerName:
        """Return a layer's name, or its number if the function only numbers its outputs."""
        return int(name) if all(one.isdecimal() for one in self.known) else name

    def offset(self, name: str) -> float:
        """As in `ModuleRunner`."""
        return 0.0

    def own_generators(self) -> list[Any]:
        """List none: what a function holds is the user's, and must not be changed."""
        return []

    def run(self, batch: Any, on_output: OnOutput, whole: bool) -> None:
        """As in `ModuleRunner`."""
        result = self.function(copy.copy(batch))
        if not isinstance(result, Mapping):
            result = dict(
                enumerate(result if isinstance(result, list | tuple) else [result], start=1)
            )
        outputs = {str(name): output for name, output in result.items()}
        self.known = list(outputs)
        for name in self.names or outputs:
            if name not in outputs:
                raise _unknown_layer(name, list(outputs))
            on_output(name, _first_tensor(name, outputs[name]))


class LayerError(ValueError):
    """The model ran, but a layer cannot be recorded."""


def private_copy(module: nn.Module, share_weights: bool = True) -> nn.Module:
    """Copy a module into eval mode. Shared weights cost no memory, but must not be changed."""
    shared: dict[int, Any] = {
        id(p): nn.Parameter(p.detach() if share_weights else p.detach().clone(), False)
        for p in module.parameters()
    }
    for part in module.modules():  # weight_norm leaves tensors that deepcopy refuses
        shared |= {
            id(t): t.detach()
            for t in vars(part).values()
            if isinstance(t, Tensor) and not t.is_leaf
        }
    return copy.deepcopy(module, shared).eval()


def _find_layers(module: nn.Module, layers: Layers) -> list[str]:
    known = [name for name, _ in module.named_modules()]
    if layers is None or len(np.atleast_1d(layers)) == 0:
        raise ValueError(
            f"A torch module needs layers: names from named_modules(), such as {known[1:8]}."
        )
    names = []
    for wanted in map(str, np.atleast_1d(layers)):
        pattern = re.escape(wanted).replace(r"\*", "[^.]+")
        found = [name for name in known if re.fullmatch(pattern, name)]
        if not found:
            raise _unknown_layer(wanted, known)
        names += found
    return list(dict.fromkeys(names))


def _unknown_layer(name: str, known: list[str]) -> LayerError:
    near = difflib.get_close_matches(name, known, n=5, cutoff=0.3) or known[:10]
    return LayerError(f"The model has no layer {name!r}. Near names: {near}.")


def _first_tensor(name: str, output: Any) -> Tensor:
    """Unpack a tuple or a mapping, whose first item is the activations by convention."""
    while isinstance(output, list | tuple | Mapping) and len(output):
        output = next(iter(output.values() if isinstance(output, Mapping) else output))
    if isinstance(output, np.ndarray):
        output = torch.from_numpy(np.array(output))
    if not isinstance(output, Tensor) or output.is_complex():
        raise LayerError(f"Layer {name!r} must give real numbers in a tensor or an array.")
    return output.detach()
