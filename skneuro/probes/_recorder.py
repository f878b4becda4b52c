"""Record a model's activations."""

import pandas as pd

from skneuro._types import Device, Layers, RandomState
from skneuro._validation import check_choice
from skneuro.probes._base import BaseProbe, Selection
from skneuro.probes._recording._foreign_model import Model
from skneuro.probes._recording._preparation import Preparation


class UnitRecorder(BaseProbe):
    """Turn sounds into the activations of a model's units.

    Parameters
    ----------
    model : estimator, torch.nn.Module, function or ForeignModel
        The model to measure; see `ModulationProbe`.
    layers : sequence or None, default=None
        Layer numbers from 1, or None for all. For a torch module, names of its submodules.
    pooling : {"mean", "max", None}, default="mean"
        Over time, while streaming. None keeps the time axis, and needs sounds of one length.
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
        select: Selection = None,
        sfreq: float | None = None,
        rms: float | None = None,
        random_state: RandomState = 0,
        n_jobs: int | None = None,
        device: Device = "auto",
    ) -> None:
        super().__init__(model, layers, select, sfreq, rms, random_state, n_jobs, device)
        self.pooling = pooling

    def check_params(self, sfreq: float | None) -> None:
        check_choice("pooling", self.pooling, ("mean", "max", None))

    def measure(self, preparation: Preparation) -> pd.DataFrame:
        return pd.DataFrame({"layer": preparation.layers, "unit": preparation.units})
