"""Copy a model with some of its units held at rest."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from sklearn.pipeline import make_pipeline
from torch import Tensor

from skneuro._types import Mask
from skneuro.models import hold_units
from skneuro.probes._base import BaseProbe, Selection
from skneuro.probes._modulation._probe import ModulationProbe
from skneuro.probes._recorder import UnitRecorder
from skneuro.probes._recording._foreign_model import Model
from skneuro.probes._recording._foreign_preparation import ForeignPreparation
from skneuro.probes._recording._noise import seeded_noise
from skneuro.probes._recording._unwrapping import unwrap
from skneuro.probes._twins import independent_copy, module_of


def lesion(model: Model | BaseProbe, select: Selection = None, **probe_params: Any) -> Any:
    """Copy a model with some units held at their resting value, their response to silence.

    Any lesion does some harm. `lesion_test` compares this one with random ones of its size.

    Parameters
    ----------
    model : fitted probe, or a network as in `ModulationProbe`
        It is left as it is. A probe stands for the model that it measured.
    select : mapping, callable or None, default=None
        The units to hold, as for a probe's ``transform``. It may use the columns of a probe's
        ``units_``. For a model, those are the columns of `ModulationProbe`, which is run unless
        "layer" and "unit" are enough. None means a probe's own `select`.
    **probe_params
        For the probe that a model gets. A torch module needs `layers` and `sfreq`.

    Returns
    -------
    lesioned : a model of the same kind
        Ours predict and save as before. Training one again undoes its lesion.

    Examples
    --------
    >>> from skneuro.models import load_pretrained
    >>> from skneuro.probes import ModulationProbe
    >>> probe = ModulationProbe(load_pretrained("esc10-small")).fit()
    >>> without = lesion(probe, {"temporal_type": "band-pass", "layer": 10})
    >>> ModulationProbe(without, layers=[10]).fit().units_["tbmf"].count().item()
    0
    """
    site = LesionSite(model, select, probe_params)
    return site.without(site.selected)


class LesionSite:
    """A model, the units that a user selected in it, and the resting values of all units."""

    def __init__(
        self, model: Model | BaseProbe, select: Selection, probe_params: dict[str, Any]
    ) -> None:
        if isinstance(model, BaseProbe):
            if probe_params:
                raise TypeError(f"A fitted probe takes no {', '.join(probe_params)}.")
            probe, select = model, model.select if select is None else select
        else:
            probe = _measure(model, select, probe_params)
        if select is None:
            raise ValueError('Say which units to lesion, as in select={"layer": 3}.')
        self.selected = probe._matching(select)
        if not self.selected.any():
            raise ValueError(f"select={select!r} matches none of the {len(self.selected)} units.")
        self.model: Any = probe.model_
        self.preparation = probe.preparation_.require_sound_input()
        if not isinstance(module_of(unwrap(self.model)[1]), torch.nn.Module):
            raise TypeError("Only a network can be lesioned; this model has no torch module.")
        with seeded_noise([probe.seed_], self.preparation.own_generators()):
            self.resting = self.preparation.resting_values()

    def without(self, units: Mask) -> Any:
        """Copy the model, and hold the marked units."""
        front_end, net = unwrap(self.model)
        net, preparation = independent_copy(net), self.preparation
        for layer in np.unique(preparation.numbers[units]).tolist():
            held, values = units[preparation.numbers == layer], self.resting[layer]
            if isinstance(preparation, ForeignPreparation):
                shaped = (preparation.laid_out(layer, part) for part in (held, values))
                part = module_of(net).get_submodule(preparation.names[layer])
                part.register_forward_hook(_Hold(preparation.arrange, *shaped))
            else:
                hold_units(module_of(net), layer, np.flatnonzero(held), values[held])
        whole = make_pipeline(*copy.deepcopy(front_end), net) if front_end else net
        if front_end and len(getattr(self.model, "steps", ())) == len(whole):  # keep their names
            whole.steps = list(zip(self.model.named_steps, whole, strict=True))
        return whole


def _measure(model: Model, select: Selection, probe_params: dict[str, Any]) -> BaseProbe:
    """Fit the cheapest probe that has the columns which `select` reads."""
    if isinstance(select, Mapping) and not set(select) <= {"layer", "unit"}:
        return ModulationProbe(model, select=select, **probe_params).fit()
    recorder = UnitRecorder(model, select=select, **probe_params).fit()
    try:
        recorder.get_support()
    except (KeyError, AttributeError):  # a function that asks for another column
        return ModulationProbe(model, select=select, **probe_params).fit()
    return recorder


@dataclass(frozen=True)
class _Hold:
    """A forward hook that overwrites some units. It pickles and copies with its module."""

    arrange: Callable[[Tensor], Tensor]
    is_held: Tensor
    values: Tensor

    def __call__(self, module: Any, inputs: Any, output: Any) -> Any:
        # The first item of a tuple or a mapping is the activations, as when recording.
        if isinstance(output, tuple | list):
            items = [self(module, inputs, output[0]), *output[1:]]
            return getattr(output, "_make", type(output))(items)
        if isinstance(output, Mapping):
            changed: Any = copy.copy(output)
            first = next(iter(output))
            changed[first] = self(module, inputs, output[first])
            return changed
        output = output.clone()
        view = self.arrange(output)
        view.copy_(torch.where(self.is_held.to(view.device), self.values.to(view), view))
        return output
