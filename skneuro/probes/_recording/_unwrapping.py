"""Find the network inside whatever a user passes as a model, and prepare it for recording."""

import copy
from functools import partial
from typing import Any

from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from skneuro._device import resolve_device
from skneuro._types import Device, Estimator, Layers
from skneuro.models import Control, Recordable
from skneuro.probes._recording._foreign_model import ForeignModel, Model
from skneuro.probes._recording._foreign_preparation import ForeignPreparation
from skneuro.probes._recording._hub_model import HubModel
from skneuro.probes._recording._hub_preparation import HubPreparation
from skneuro.probes._recording._networks import NetworkPreparation, find_encoder, through
from skneuro.probes._recording._preparation import Preparation


def prepare_model(
    model: Model, layers: Layers, sfreq: float | None, rms: float | None, device: Device
) -> Preparation:
    """Prepare a fitted model, a torch module or a function, or a Pipeline that ends in one."""
    resolve_device(device)
    front_end, net = unwrap(model)
    front_end = copy.deepcopy(front_end)
    electrodes = net.electrodes(device) if isinstance(net, Recordable) else None
    own = _own_rate(front_end, net, electrodes)
    if None not in (sfreq, own) and sfreq != own:
        raise ValueError(
            f"sfreq={sfreq!r}, but the model was trained at {own:g} Hz. Leave sfreq unset, and "
            "resample sounds to the model's rate, as encoders.Resampler does."
        )
    if electrodes is not None:
        return NetworkPreparation(front_end, electrodes, layers, rms)
    if front_end:
        if isinstance(net, ForeignModel):
            raise ValueError("Give a ForeignModel its front_end, in place of a Pipeline.")
        rate = getattr(find_encoder(front_end), "out_sfreq", None)
        is_fractional = own and rate and own % rate  # playing sounds finds any other frame rate
        net = ForeignModel(
            net, partial(through, front_end), frame_rate=rate if is_fractional else None
        )
    spec = net if isinstance(net, ForeignModel) else ForeignModel(net)
    kind = HubPreparation if isinstance(spec, HubModel) else ForeignPreparation
    layers, rms = spec.layers if layers is None else layers, spec.rms if rms is None else rms
    return kind(spec, layers, own or sfreq, rms, device)


def expected_sfreq(model: Model) -> float | None:
    """Return the rate in Hz of the sounds that a model takes, or None if it does not say.

    Parameters
    ----------
    model : fitted estimator, torch.nn.Module, function or ForeignModel
        As in `ModulationProbe`.

    Examples
    --------
    >>> from skneuro.models import load_pretrained
    >>> expected_sfreq(load_pretrained("esc10-small")) == 16_000
    True
    """
    front_end, net = unwrap(model)
    return _own_rate(front_end, net, net.electrodes("cpu") if isinstance(net, Recordable) else None)


def _own_rate(front_end: list[Estimator], net: Any, electrodes: Any) -> float | None:
    listener = net if isinstance(net, ForeignModel) else electrodes
    rates = (getattr(part, "sfreq", None) for part in [*front_end, listener])
    return next(filter(None, rates), None)


def unwrap(model: Model) -> tuple[list[Estimator], Any]:
    """Split a model into the transformers in front of its network, and that network."""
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
    is_network = isinstance(model, Recordable | ForeignModel) or callable(model)
    if is_network and not isinstance(model, type):
        return [], model
    raise TypeError(
        "model must be one of ours, a torch.nn.Module, a function, or a Pipeline that ends in one; "
        f"got {type(model).__name__}."
    )
