"""Copies of a model that have its shape, but not what it learned."""

import copy
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from sklearn.pipeline import make_pipeline
from torch import Tensor, nn

from skneuro import stimuli
from skneuro._seeds import draw_seed
from skneuro._types import Layers, RandomState, Sound
from skneuro._validation import check_choice
from skneuro.models import BaseNet
from skneuro.probes._recording._foreign_model import ForeignModel, Model, private_copy
from skneuro.probes._recording._noise import seeded_noise
from skneuro.probes._recording._preparation import Preparation
from skneuro.probes._recording._unwrapping import prepare_model, unwrap

_KINDS = ("untrained", "gain-matched", "permuted")
_NORMALISATIONS = (nn.BatchNorm1d, nn.BatchNorm2d, nn.GroupNorm, nn.LayerNorm)
_DRIVING_RATES = (4, 32, 256)  # Hz; the modulations under which gains are matched

# Takes a weight, a bias, their output and its axis of units. Gives the output to go on with.
OnDrive = Callable[[Tensor, Tensor | None, Tensor, int], Tensor]


def make_twin(
    model: Model,
    kind: str = "untrained",
    *,
    layers: Layers = None,
    sfreq: float | None = None,
    rms: float | None = None,
    random_state: RandomState = None,
) -> Any:
    """Copy a model with its training removed, as a baseline for any probe.

    Parameters
    ----------
    model : fitted estimator, torch.nn.Module or ForeignModel
        As in `ModulationProbe`, but not a function. It is left as it is.
    kind : {"untrained", "gain-matched", "permuted"}, default="untrained"
        "untrained" has fresh weights; a torch module's come from its parts' ``reset_parameters``.
        "gain-matched" scales those, so that under modulated noise the output of each convolution,
        linear layer and normalisation varies over time as much as the model's. "permuted" shuffles
        the values within each of the model's own weight tensors.
    layers, sfreq, rms : optional
        As in `ModulationProbe`. Only "gain-matched" plays sounds, and needs them.
    random_state : int, Generator or None, default=None
        Draws the weights.

    Returns
    -------
    twin : a model that probes take with the same arguments as `model`

    Examples
    --------
    >>> from skneuro.models import load_pretrained
    >>> net = load_pretrained("esc10-small")
    >>> make_twin(net, "permuted", random_state=0).module_.architecture == net.module_.architecture
    True
    """
    check_choice("kind", kind, _KINDS)
    if not has_weights(model):
        raise TypeError("Only a network with weights has a twin; a plain function has none.")
    front_end, net = unwrap(model)
    rng = np.random.default_rng(random_state)
    twin = _permuted(net, rng) if kind == "permuted" else _untrained(net, rng)
    whole = make_pipeline(*front_end, twin) if front_end else twin
    if kind == "gain-matched":
        with seeded_noise([draw_seed(rng)]):
            preparation = prepare_model(model, layers, sfreq, rms, "cpu").require_sound_input()
            _match_gains(preparation, module_of(net), module_of(twin))
    return whole


def has_weights(model: Model) -> bool:
    """Tell whether a model has torch weights, and so can have twins.

    Parameters
    ----------
    model : fitted estimator, torch.nn.Module, function or ForeignModel
        As in `ModulationProbe`.

    Examples
    --------
    >>> has_weights(abs)
    False
    """
    module = module_of(unwrap(model)[1])
    return isinstance(module, nn.Module) and next(module.parameters(), None) is not None


def module_of(net: Any) -> Any:
    """Return the torch module of a network."""
    if isinstance(net, BaseNet):
        net.check_is_fitted()
        return net.module_
    return net.model if isinstance(net, ForeignModel) else net


def independent_copy(net: Any) -> Any:
    """Copy a network with its weights."""
    if isinstance(net, BaseNet):
        return copy.deepcopy(net)
    module = private_copy(module_of(net), share_weights=False).cpu()
    return replace(net, model=module) if isinstance(net, ForeignModel) else module


@torch.no_grad()
def _permuted(net: Any, rng: np.random.Generator) -> Any:
    twin = independent_copy(net)
    for weights in module_of(twin).parameters():
        weights.copy_(weights.ravel()[rng.permutation(weights.numel())].view_as(weights))
    return twin


@torch.no_grad()
def _untrained(net: Any, rng: np.random.Generator) -> Any:
    if isinstance(net, BaseNet):
        return net.untrained(draw_seed(rng))
    twin = independent_copy(net)
    module = module_of(twin)
    with seeded_noise([draw_seed(rng)]):
        for part in reversed(list(module.modules())):  # a parent may override its children
            for method in ("reset_parameters", "_reset_parameters"):  # the second is attention's
                getattr(part, method, lambda: None)()
        for fresh, old in zip(module.parameters(), module_of(net).parameters(), strict=True):
            if fresh.numel() > 1 and torch.equal(fresh, old.cpu()):  # no part resets it
                fresh.normal_(float(old.mean()), float(old.std()))
    return twin


@torch.no_grad()
def _match_gains(preparation: Preparation, model: nn.Module, twin: nn.Module) -> None:
    """Scale the twin's weights in the order that sound passes them, in one pass."""
    seconds = preparation.warmup / preparation.sfreq + 0.25
    options: dict[str, Any] = {
        "sfreq": preparation.sfreq,
        "rms": preparation.stimulus_rms(),
        "random_state": 0,
    }
    rates = [rate for rate in _DRIVING_RATES if rate < preparation.sfreq / 2]
    sound = np.concatenate(
        [stimuli.am_noise(rate, seconds, **options) for rate in rates], dtype=np.float32
    )
    targets: list[float] = []
    scaled: set[int] = set()
    # A batch normalisation divides by a stored variance, which the matched input will have too.
    for (name, own), trained in zip(twin.named_buffers(), model.buffers(), strict=True):
        if name.endswith("running_var"):
            own.copy_(trained)

    def measure(weight: Tensor, bias: Tensor | None, drive: Tensor, unit_axis: int) -> Tensor:
        targets.append(_variation(drive, unit_axis))
        return drive

    def scale(weight: Tensor, bias: Tensor | None, drive: Tensor, unit_axis: int) -> Tensor:
        target, own = next(remaining, 0), _variation(drive, unit_axis)
        # A layer that is used twice is matched where it is first used.
        gain = target / own if target > 0 and own > 0 and id(weight) not in scaled else 1
        scaled.add(id(weight))
        for values in (weight, bias):
            if values is not None:
                values *= gain
        return drive * gain

    _visit_drives(preparation, private_copy(model).cpu(), sound, measure)
    remaining: Iterator[float] = iter(targets)
    _visit_drives(preparation, twin, sound, scale)


def _variation(drive: Tensor, unit_axis: int) -> float:
    """Return the RMS of each unit's deviations from its own mean."""
    by_unit = drive.movedim(unit_axis, 0).reshape(drive.shape[unit_axis], -1).float()
    deviations = by_unit - by_unit.mean(dim=1, keepdim=True)  # several times faster than var
    return float(deviations.square_().mean().sqrt())


def _visit_drives(
    preparation: Preparation, module: nn.Module, sound: Sound, visit: OnDrive
) -> None:
    """Run `module` as `preparation` would, and pass each weighted sum through `visit`."""

    def before_recurrence(part: Any, inputs: tuple[Any, ...]) -> None:
        if isinstance(inputs[0], Tensor):
            visit(part.weight_ih_l0, None, inputs[0] @ part.weight_ih_l0.T, -1)

    def hook(unit_axis: int, part: Any, inputs: Any, drive: Tensor) -> Tensor:
        # Under weight normalisation, the weight is computed from a magnitude and a direction.
        own = dict(part.named_parameters())
        names = ("weight", "weight_g", "parametrizations.weight.original0")
        weight = next((own[name] for name in names if name in own), None)
        return drive if weight is None else visit(weight, part.bias, drive, unit_axis)

    part: Any
    with ExitStack() as hooks:
        for part in module.modules():
            if isinstance(part, nn.Linear | nn.Conv1d | nn.Conv2d):
                unit_axis = -1 if isinstance(part, nn.Linear) else -1 - len(part.kernel_size)
                hooks.enter_context(part.register_forward_hook(partial(hook, unit_axis)))
            elif hasattr(part, "unit_axis"):  # a weighted sum of one of our own models
                hooks.enter_context(part.register_forward_hook(partial(hook, part.unit_axis)))
            elif isinstance(part, _NORMALISATIONS):
                unit_axis = -1 if isinstance(part, nn.LayerNorm) else 1
                hooks.enter_context(part.register_forward_hook(partial(hook, unit_axis)))
            elif isinstance(part, nn.RNNBase):
                hooks.enter_context(part.register_forward_pre_hook(before_recurrence))
        preparation.call_parts(module.cpu(), sound)
