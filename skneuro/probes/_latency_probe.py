"""Classify units by when they peak, and silence them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from skneuro._validation import RandomState, Sound, check_choice
from skneuro.probes._base import BaseProbe
from skneuro.probes._latency_classes import CLASSES
from skneuro.probes._latency_tuning import COLUMNS, LatencyTuning, check_conditions
from skneuro.probes._noise import noise_limit
from skneuro.probes._subject import ROUNDING, Subject
from skneuro.probes._subjects import RecurrentSubject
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
    conditions : mapping of str to Stimulus
        With one rate and one epoch.
    m, r, relative : int, float and bool, default=2, 0.15 and True
        As in `metrics.sample_entropy`.
    layers, select, sfreq, random_state, n_jobs, device
        As in `ModulationProbe`; for example ``select={"class": "danger"}``.

    Attributes
    ----------
    tuning_ : LatencyTuning
    model_ : the model that was measured
    units_ : DataFrame
        ``tuning_.to_frame()``.
    """

    _columns = COLUMNS

    def __init__(
        self,
        model: Any,
        conditions: Mapping[str, Stimulus],
        *,
        m: int = 2,
        r: float = 0.15,
        relative: bool = True,
        layers: Any = None,
        select: Any = None,
        sfreq: float | None = None,
        random_state: RandomState = 0,
        n_jobs: int | None = None,
        device: Any = "auto",
    ) -> None:
        super().__init__(model, layers, select, sfreq, None, n_jobs, device)
        self.conditions = conditions
        self.m = m
        self.r = r
        self.relative = relative
        self.random_state = random_state

    def silence(self, select: Any) -> NDArray[np.float64]:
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

    def _predict(self, silenced: NDArray[np.bool_]) -> NDArray[np.float64]:
        subject = self.subject_
        if not isinstance(subject, RecurrentSubject):
            raise TypeError("Silencing needs a RecurrentRegressor, whose output is a response.")
        module = subject.net.module_
        mask = np.zeros((len(module.layers), module.n_units), dtype=bool)
        mask[subject.layers - 1, subject.units] = silenced
        return subject.net.predict(self.inputs_, silence=mask)

    def _check_params(self, sfreq: float | None) -> None:
        check_conditions(self.conditions)

    def _measure(self, subject: Subject) -> pd.DataFrame:
        first = next(iter(self.conditions.values()))
        if first.sfreq != subject.sfreq:
            raise ValueError(
                f"The conditions are at {first.sfreq:g} Hz, but the model takes sound at "
                f"{subject.sfreq:g} Hz."
            )
        sounds = subject.prepare([stimulus.waveform for stimulus in self.conditions.values()])
        recordings = list(self._run_trials(subject, [(_traces, (sound,)) for sound in sounds], 0))
        activations = np.array([values for _, values in recordings])
        self.inputs_ = subject.encode(sounds) if isinstance(subject, RecurrentSubject) else None
        self.tuning_ = LatencyTuning(
            activations,
            np.round(first.tmin + recordings[0][0] / subject.sfreq, 12),
            subject.layers,
            dict(self.conditions),
            {"m": self.m, "r": self.r, "relative": self.relative},
            self._differ_from_silence(subject, activations, 0 * sounds[0]),
        )
        return self.tuning_.to_frame()

    def _differ_from_silence(
        self, subject: Subject, activations: NDArray[Any], silence: Sound
    ) -> NDArray[np.bool_] | None:
        """Mark the responses that a model's own rhythm and noise do not explain."""
        if subject.only_follows_sound:
            return None
        if subject.is_noisy:
            repeats = self._repeat(subject, _activations, silence)
            resting, n = repeats.mean(axis=0), len(repeats)
            # A repeat is part of that mean, and so lies nearer to it than a new trial does.
            strays = np.abs(repeats - resting).max(axis=2) * np.sqrt((n + 1) / (n - 1))
            limit = noise_limit(strays, activations[..., 0].size)
        else:
            (resting,) = self._run_trials(subject, [(_activations, (silence,))], 0, stage=1)
            limit = ROUNDING * np.abs(resting).max(axis=1)
        return np.abs(activations - resting).max(axis=2) > limit


def _traces(subject: Subject, sound: Sound) -> tuple[NDArray[np.float64], NDArray[Any]]:
    """Give the samples of the frames, and every unit's response at them."""
    return subject.traces(sound, np.ones(len(subject.layers), dtype=bool), subject.has_elu_rates)


def _activations(subject: Subject, sound: Sound) -> NDArray[Any]:
    return _traces(subject, sound)[1]
