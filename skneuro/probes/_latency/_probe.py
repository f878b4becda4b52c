"""Classify units by when they peak, and silence them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from skneuro._types import Device, Floats, Layers, Mask, RandomState, Sound
from skneuro._validation import check_choice
from skneuro.models import RecurrentRegressor
from skneuro.probes._base import BaseProbe, Selection
from skneuro.probes._latency._classes import CLASSES
from skneuro.probes._latency._tuning import COLUMNS, LatencyTuning, check_conditions
from skneuro.probes._recording._foreign_model import Model
from skneuro.probes._recording._networks import NetworkPreparation
from skneuro.probes._recording._noise import noise_limit
from skneuro.probes._recording._preparation import ROUNDING, Preparation
from skneuro.stimuli import Stimulus


class LatencyProbe(BaseProbe):
    """Play a few sounds to a model, and classify its units by peak latency.

    A unit is "alpha" if it peaks before the first tone, "onset" during a tone, "offset" within
    50 ms after one, "safety" from 50 to 150 ms after one, "danger" from 150 to 450 ms after the
    first, "zero" if no sound changes it, and otherwise "other". `transform` gives the selected
    units' mean activations, as `UnitRecorder` does.

    Parameters
    ----------
    model : Pipeline of an encoder and a RecurrentRegressor, or any model that `UnitRecorder` takes
        The model to measure; see `ModulationProbe`.
    conditions : mapping of str to Stimulus
        With one rate and one epoch.
    m, r, relative : int, float and bool, default=2, 0.15 and True
        As in `metrics.sample_entropy`.
    layers, select, sfreq, random_state, n_jobs, device
        As in `ModulationProbe`; for example ``select={"class": "danger"}``.

    Attributes
    ----------
    tuning_ : LatencyTuning
        What was measured, with its tables and plots.
    model_ : estimator, module or function
        The model that was measured, after any training.
    units_ : DataFrame
        ``tuning_.to_frame()``.

    References
    ----------
    - O'Reilly, Angsuwatanakul and Wehrman (2022). Eur J Neurosci.

    Examples
    --------
    >>> import numpy as np
    >>> from skneuro.stimuli import Stimulus
    >>> beep = Stimulus.from_tones([(0, 0.1, 1000, 70)], sfreq=8000, tmin=-0.1, tmax=0.5)
    >>> LatencyProbe(np.abs, {"beep": beep}, sfreq=8000).fit().units_["class"].tolist()
    ['onset']
    """

    _columns = COLUMNS

    def __init__(
        self,
        model: Model,
        conditions: Mapping[str, Stimulus],
        *,
        m: int = 2,
        r: float = 0.15,
        relative: bool = True,
        layers: Layers = None,
        select: Selection = None,
        sfreq: float | None = None,
        random_state: RandomState = 0,
        n_jobs: int | None = None,
        device: Device = "auto",
    ) -> None:
        super().__init__(model, layers, select, sfreq, None, random_state, n_jobs, device)
        self.conditions = conditions
        self.m = m
        self.r = r
        self.relative = relative

    def silence(self, select: Selection) -> Floats:
        """Predict each condition's response with some units cut off from the network.

        Parameters
        ----------
        select : mapping, callable or None
            The units to silence, as in the probe's own `select`. None silences no unit.

        Returns
        -------
        responses : array of shape (n_conditions, [n_channels,] n_times)
        """
        return self._predict(self._matching(select) & (select is not None))

    def silencing_effects(self, by: str = "class") -> pd.DataFrame:
        """Measure how much the output changes when each class, or each unit, is silenced.

        Parameters
        ----------
        by : {"class", "unit"}, default="class"
            Silence whole classes, or one unit at a time.

        Returns
        -------
        changes : DataFrame
            The RMS change in the targets' unit, with one column per condition.
        """
        check_is_fitted(self)
        units = self.units_
        if check_choice("by", by, ("class", "unit")) == "class":
            index = pd.Index(CLASSES, name="class")
            masks = [(units["class"] == name).to_numpy() for name in CLASSES]
        else:
            index = pd.MultiIndex.from_frame(units[["layer", "unit", "class"]])
            masks = list(np.eye(len(units), dtype=bool))
        intact = self._predict(np.zeros(len(units), dtype=bool))
        changes = [(self._predict(mask) - intact).reshape(len(intact), -1) for mask in masks]
        columns = pd.Index(self.tuning_.conditions, name="condition")
        return pd.DataFrame(np.sqrt(np.mean(np.square(changes), axis=2)), index, columns)

    def _predict(self, silenced: Mask) -> Floats:
        if self._response_model is None:
            raise TypeError("Silencing needs a RecurrentRegressor, and only its hidden layers.")
        net, inputs = self._response_model
        mask = np.zeros((len(net.module_.layers), net.module_.n_units), dtype=bool)
        mask[self.preparation_.layers - 1, self.preparation_.units] = silenced
        return net.predict(inputs, silence=mask)

    def check_params(self, sfreq: float | None) -> None:
        check_conditions(self.conditions)

    def measure(self, preparation: Preparation) -> pd.DataFrame:
        first = next(iter(self.conditions.values()))
        if first.sfreq != preparation.sfreq:
            raise ValueError(
                f"The conditions are at {first.sfreq:g} Hz, but the model takes sound at "
                f"{preparation.sfreq:g} Hz."
            )
        sounds = preparation.prepare([stimulus.waveform for stimulus in self.conditions.values()])
        recordings = list(
            self.run_trials(preparation, [(_traces, (sound,)) for sound in sounds], 0)
        )
        activations = np.array([values for _, values in recordings])
        self._response_model = None
        if isinstance(preparation, NetworkPreparation):
            net = getattr(preparation.electrodes, "model", None)
            is_hidden = "output" not in preparation.names.values()
            if isinstance(net, RecurrentRegressor) and is_hidden:
                self._response_model = net, np.array(list(map(preparation.encode, sounds)))
        self.tuning_ = LatencyTuning(
            activations,
            np.round(first.tmin + recordings[0][0] / preparation.sfreq, 12),
            preparation.layers,
            dict(self.conditions),
            {"m": self.m, "r": self.r, "relative": self.relative},
            self._differ_from_silence(preparation, activations, 0 * sounds[0]),
        )
        return self.tuning_.to_frame()

    def _differ_from_silence(
        self, preparation: Preparation, activations: NDArray[Any], silence: Sound
    ) -> Mask | None:
        """Mark the responses that a model's own rhythm and noise do not explain."""
        if preparation.only_follows_sound:
            return None
        if preparation.is_noisy:
            repeats = self._repeat(preparation, _activations, silence)
            resting, n = repeats.mean(axis=0), len(repeats)
            # A repeat is part of that mean, and so lies nearer to it than a new trial does.
            strays = np.abs(repeats - resting).max(axis=2) * np.sqrt((n + 1) / (n - 1))
            limit = noise_limit(strays, activations[..., 0].size)
        else:
            (resting,) = self.run_trials(preparation, [(_activations, (silence,))], 0, stage=1)
            limit = ROUNDING * np.abs(resting).max(axis=1)
        return np.abs(activations - resting).max(axis=2) > limit


def _traces(preparation: Preparation, sound: Sound) -> tuple[Floats, NDArray[Any]]:
    """Return the samples of the frames, and every unit's response at them."""
    return preparation.traces(
        sound, np.ones(len(preparation.layers), dtype=bool), preparation.has_elu_rates
    )


def _activations(preparation: Preparation, sound: Sound) -> NDArray[Any]:
    return _traces(preparation, sound)[1]
