"""Simulated experiments: play a fitted model tones that it was not trained on."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from skneuro import viz
from skneuro._results import Result
from skneuro._types import Axes, Estimator, Figure, Floats
from skneuro._validation import check_choice
from skneuro.models import RecurrentRegressor
from skneuro.probes._recording._unwrapping import prepare_model, unwrap
from skneuro.stimuli import Stimulus

_UNITS = {"duration": "s", "frequency": "Hz", "level": "dB SPL"}


@dataclass(frozen=True, eq=False, repr=False)
class ToneSweep(Result):
    """Predicted responses to tones that differ in one parameter.

    Attributes
    ----------
    parameter : {"duration", "frequency", "level"}
        What was varied.
    values : array of shape (n_values,)
        In seconds, Hz or dB SPL.
    responses : array of shape (n_values, n_channels, n_times)
        In the unit of the model's targets.
    times : array of shape (n_times,)
        In seconds from the tone's onset.
    settings : mapping
        The tone that was varied.
    channel_types : list of str or None
        MNE's type of each channel, if the model was fitted on Epochs.
    """

    parameter: str
    values: Floats
    responses: Floats
    times: Floats
    settings: Mapping[str, float]
    channel_types: list[str] | None = None

    def to_frame(self) -> pd.DataFrame:
        """Tabulate the responses, one row per value, channel and time."""
        axes = [self.values, np.arange(self.responses.shape[1]), self.times]
        index = pd.MultiIndex.from_product(axes, names=[self.parameter, "channel", "time"])
        return pd.DataFrame({"response": self.responses.ravel()}, index).reset_index()

    def plot(
        self,
        ax: Axes | None = None,
        *,
        channel: int = 0,
        gain: float | None = None,
        measure: str = "Response",
        **style: Any,
    ) -> Figure:
        """Draw one channel's responses.

        Parameters
        ----------
        ax : Axes or None, default=None
            Where to draw. None makes a new figure.
        channel : int, default=0
            The index of the channel.
        gain : float or None, default=None
            A factor on the responses. None means MNE's usual unit, such as microvolts, if the
            channel's type is known.
        measure : str, default="Response"
            The label of the y axis.
        **style
            Colours for the plot: ``color`` for lines and bars; ``cmap``, ``vmin`` and ``vmax`` for
            images.
        """
        if gain is None and self.channel_types:
            gain, unit = viz.display_unit(self.channel_types[channel])
            measure = f"{measure} ({unit})"
        gain = 1.0 if gain is None else gain
        curves = {
            f"{value:g} {_UNITS[self.parameter]}": gain * response[channel]
            for value, response in zip(self.values, self.responses, strict=True)
        }
        return viz.plot_time_courses(self.times, curves, measure=measure, ax=ax, **style)

    def __repr__(self) -> str:
        values = ", ".join(f"{value:g}" for value in self.values)
        return f"<ToneSweep | {self.parameter}: {values} {_UNITS[self.parameter]}>"


def sweep_tones(
    model: Estimator,
    parameter: str,
    values: Sequence[float] | None = None,
    *,
    duration: float = 0.1,
    frequency: float = 10_000,
    level: float = 80,
    tmin: float = -0.1,
    tmax: float = 1.0,
) -> ToneSweep:
    """Predict the responses to a single tone at time 0, as one of its parameters varies.

    Parameters
    ----------
    model : fitted Pipeline of an encoder and a RecurrentRegressor
        It predicts the responses.
    parameter : {"duration", "frequency", "level"}
        What to vary.
    values : sequence of float or None, default=None
        None means the paper's steps about the tone below: 1 to 5 times its duration, 0.5 to 1.5
        times its frequency, or 20 dB either way.
    duration, frequency, level : float, default=0.1, 10000 and 80
        The tone, in seconds, Hz and dB SPL. 80 dB is a peak amplitude of 1.
    tmin, tmax : float, default=-0.1 and 1.0
        The epoch in seconds. Keep the `tmin` that the model was trained with.

    Returns
    -------
    sweep : ToneSweep

    Examples
    --------
    >>> from skneuro import datasets, encoders, models
    >>> from sklearn.pipeline import make_pipeline
    >>> oddball = datasets.make_oddball(1, n_deviants=10, random_state=0)  # simulated
    >>> net = models.RecurrentRegressor(n_layers=1, n_units=8, max_steps=5, random_state=0)
    >>> model = make_pipeline(encoders.STFTCochleagram(oddball.sfreq), net)
    >>> model = model.fit(oddball.sounds, oddball.responses)
    >>> sweep_tones(model, "level", [60, 70, 80]).responses.shape
    (3, 1, 111)
    """
    check_choice("parameter", parameter, _UNITS)
    preparation = prepare_model(model, None, None, None, "auto").require_sound_input()
    if not isinstance(unwrap(model)[1], RecurrentRegressor):
        raise TypeError("model must be a Pipeline of an encoder and a RecurrentRegressor.")
    tone = {"duration": duration, "frequency": frequency, "level": level}
    steps = np.arange(1, 6)
    usual = {"duration": duration * steps, "frequency": frequency * (steps + 1) / 4}
    swept = np.array(
        usual.get(parameter, level + 10 * (steps - 3)) if values is None else values, float
    )
    sounds = []
    for value in swept:
        varied = tone | {parameter: value}
        tones = [(0.0, varied["duration"], varied["frequency"], varied["level"])]
        sounds.append(
            Stimulus.from_tones(tones, sfreq=preparation.sfreq, tmin=tmin, tmax=tmax).waveform
        )
    responses = model.predict(sounds)
    times = np.round(
        tmin + np.arange(responses.shape[-1]) * preparation.hops[0] / preparation.sfreq, 12
    )
    info = unwrap(model)[1].info_
    return ToneSweep(
        parameter,
        swept,
        responses.reshape(len(swept), -1, len(times)),
        times,
        tone,
        info and info.get_channel_types(),
    )
