"""Fit an RNN from sounds to evoked responses, and study its units."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import mne
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from numpy.typing import NDArray
from sklearn.pipeline import make_pipeline

from skneuro import models, probes, viz
from skneuro._results import Result
from skneuro._seeds import draw_seed
from skneuro._types import BaseEpochs, Estimator, Floats, RandomState
from skneuro._validation import (
    MAX_SEEDS,
    Trials,
    check_choice,
    check_count,
    check_same_times,
    check_trials,
    is_epochs,
)
from skneuro.encoders import STFTCochleagram
from skneuro.stimuli import Stimulus, amplitude_to_db
from skneuro.studies._report import _methods
from skneuro.studies._report._page import Results
from skneuro.viz import panels


@dataclass(frozen=True, eq=False, repr=False)
class ResponseStudy(Result):
    """A model of evoked responses, and the analyses of its units.

    Attributes
    ----------
    averages : mapping of condition to array of shape (n_channels, n_times)
        The grand averages. One or two channels are averaged into one.
    selection : SeedSelection
        ``selection.best`` is the model that is analysed.
    validation : mapping
        Held-out scores, for "trials" and for each "stimulus"; see `cross_validate_responses`.
    probe : fitted LatencyProbe
        It has measured the best model.
    stability : DataFrame
        The class counts over seeds.
    sweeps : mapping of parameter to ToneSweep
        Predicted responses to tones of other durations, frequencies and levels.
    settings : mapping
        What made the result, as plain values.
    """

    averages: Mapping[str, Floats]
    selection: models.SeedSelection
    validation: Mapping[str, pd.DataFrame]
    probe: probes.LatencyProbe
    stability: pd.DataFrame
    sweeps: Mapping[str, probes.ToneSweep]
    settings: Mapping[str, Any]

    def tables(self) -> dict[str, pd.DataFrame]:
        """Return every table by name. "table1" is the paper's."""
        tuning = self.probe.tuning_
        return {
            "seeds": self.selection.to_frame(),
            **{f"held_out_{name}": table for name, table in self.validation.items()},
            "table1": tuning.class_table().reset_index(),
            "class_stability": self.stability.reset_index(),
            "silencing": self.probe.silencing_effects().reset_index(allow_duplicates=True),
            "entropy": tuning.entropy_table().reset_index(),
            "units": tuning.to_frame(),
        }

    def figures(self) -> Iterator[tuple[str, Figure]]:
        """Draw the counterparts of the paper's Figures 3 to 8, one at a time."""
        tuning = self.probe.tuning_
        yield "figure3_training", self.selection.plot()
        yield "figure4_activations", self._plot_activations()
        yield "figure5_unit_classes", tuning.plot_traces()
        yield "figure6_principal_components", tuning.plot_pca()
        yield "figure7_entropy", tuning.plot_entropy()
        yield "figure8_sweeps", self._plot_sweeps()

    def results(self) -> Results:
        """Gather everything for a report; ``results().save(folder)`` writes it."""
        r2 = self.selection.scores.xs(self.selection.best_number)["r2"]
        summary = [f"RNN fit to each condition's average: r^2 = {r2.min():.3f} to {r2.max():.3f}"]
        for name, table in self.validation.items():
            first, *others = models.describe_scores(table)
            summary += [f"Held-out {name}: {first}", *others]
        if not self.validation:
            summary.append("Nothing was held out, so this fit says nothing about other sounds.")
        counts = self.probe.tuning_.class_counts().sum(axis=1)
        summary.append("Units: " + ", ".join(f"{n} {name}" for name, n in counts.items()))
        methods = [_methods.recurrent(self.selection)]
        return Results(
            "A model of evoked responses",
            summary,
            methods,
            self.settings["random_state"],
            self.tables(),
            self.figures,
            models={"model.safetensors": self.selection.best},
            saved={"study": self},
        )

    def display(self) -> tuple[int, float, str]:
        """Choose the channel with the strongest response, and MNE's usual unit for its type."""
        kind, data = self.settings["channel_type"], np.array([*self.averages.values()])
        gain, unit = viz.display_unit(kind)
        return int(data.var(axis=(0, 2)).argmax()), gain, f"Response ({unit})"

    def _plot_activations(self) -> Figure:
        channel, gain, measure = self.display()
        outputs = {
            name: {"Average": gain * average[channel], "Model": gain * prediction[channel]}
            for (name, average), prediction in zip(
                self.averages.items(), self.probe.silence(None), strict=True
            )
        }
        figure = self.probe.tuning_.plot_activations(outputs)
        next(ax for ax in figure.axes if ax.get_ylabel() == "Response").set_ylabel(measure)
        return figure

    def _plot_sweeps(self) -> Figure:
        channel = self.display()[0]
        figure, axes = panels(None, len(self.sweeps), 1, (8, 8))
        for (panel,), (name, sweep) in zip(axes, self.sweeps.items(), strict=True):
            sweep.plot(panel, channel=channel)
            panel.set_title(name.capitalize())
        return figure

    def _to_state(self) -> dict[str, Any]:
        return super()._to_state() | {"probe": self.probe.tuning_}

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        # The probe can silence units, so it needs the model again. It keeps what it measured.
        probe = probes.LatencyProbe(state["selection"].best, state["probe"].conditions).fit()
        probe.tuning_, probe.units_ = state["probe"], state["probe"].to_frame()
        return cls(**state | {"probe": probe})

    def __repr__(self) -> str:
        return f"<ResponseStudy | {len(self.averages)} conditions; {self.selection}>"


def fit_responses(
    epochs: Sequence[Any],
    conditions: Mapping[str, Stimulus],
    *,
    model: Estimator | None = None,
    encoder: str = "gammatone",
    network: Mapping[str, Any] | None = None,
    n_seeds: int = 5,
    validation: Sequence[Any] = (10, "stimulus"),
    random_state: RandomState = None,
    n_jobs: int | None = None,
) -> ResponseStudy:
    """Fit an RNN to the subjects' averaged trials, validate it, and analyse its units.

    Parameters
    ----------
    epochs : list of mne.Epochs
        One per subject. Each condition's n-th trials are averaged over them.
    conditions : mapping of str to Stimulus
        Each event name's sound over the epoch, with the standard first.
    model : unfitted Pipeline of an encoder and a RecurrentRegressor, or None, default=None
        None means `encoder` at the epochs' rate, and a `RecurrentRegressor`.
    encoder : {"gammatone", "paper"}, default="gammatone"
        That of `models.make_response_model`, or the paper's `STFTCochleagram`, whose bins of 500 Hz
        are too wide for most sounds that people are played.
    network : mapping or None, default=None
        Parameters for that default regressor.
    n_seeds : int, default=5
        Networks to choose the best from.
    validation : sequence, default=(10, "stimulus")
        Values of ``cv`` for `models.cross_validate_responses`.
    random_state : int, Generator or None, default=None
        Seeds the random draws.
    n_jobs : int or None, default=None
        How many to run at once. -1 means one for each core.

    Returns
    -------
    study : ResponseStudy
    """
    check_count("n_seeds", n_seeds, maximum=MAX_SEEDS)  # before the validation, which is slow
    responses, labels, first = average_subjects(epochs, conditions)
    rng = np.random.default_rng(random_state)
    network_seed, fold_seed = draw_seed(rng, 31), draw_seed(rng, 31)
    standard = next(iter(conditions.values()))
    if model is None:
        if check_choice("encoder", encoder, ("gammatone", "paper")) == "paper":
            front = STFTCochleagram(standard.sfreq, out_sfreq=first.sfreq)
        else:
            front = models.make_response_model(standard.sfreq, first.sfreq)[0]
        model = make_pipeline(
            front,
            models.RecurrentRegressor(**(network or {}), random_state=network_seed),
        )
    sounds = [conditions[label].waveform for label in labels]
    data = sounds, _as_epochs(responses, first), labels
    shared: dict[str, Any] = {"random_state": fold_seed, "n_jobs": n_jobs}
    held_out = {
        "stimulus" if cv == "stimulus" else "trials": models.cross_validate_responses(
            model, *data, cv=cv, **shared
        )
        for cv in validation
        if cv != "stimulus" or len(conditions) > 1
    }
    selection = models.best_of_seeds(model, *data, n_seeds=n_seeds, **shared)
    fitted = [probes.LatencyProbe(one, conditions).fit() for one in selection.models]
    return ResponseStudy(
        averages={name: responses[labels == name].mean(axis=0) for name in conditions},
        selection=selection,
        validation=held_out,
        probe=fitted[selection.best_number - 1],
        stability=probes.class_stability([probe.tuning_ for probe in fitted]),
        sweeps=_sweeps(selection.best, standard),
        settings={"channel_type": first.info.get_channel_types()[0], "random_state": random_state},
    )


def average_subjects(
    subjects: Sequence[Any], conditions: Mapping[str, Stimulus]
) -> tuple[NDArray[Any], NDArray[Any], Any]:
    """Make the paper's idealised experiment: n-th trials, averaged over subjects."""
    probes.LatencyProbe(None, conditions).check_params(None)
    if not (isinstance(subjects, list | tuple) and subjects and all(map(is_epochs, subjects))):
        raise ValueError("epochs must be a list with one mne.Epochs per subject.")
    first: Any = check_trials(subjects[0])
    averages = []
    if len(set(first.info.get_channel_types())) > 1:
        raise ValueError("The epochs mix channel types, whose units differ. Pick one type.")
    for name, stimulus in conditions.items():
        if (
            max(abs(stimulus.tmin - first.times[0]), abs(stimulus.tmax - first.times[-1]))
            > 0.499 / first.sfreq
        ):
            raise ValueError(
                f"conditions[{name!r}] spans {stimulus.tmin:g} to {stimulus.tmax:g} s, but the "
                f"epochs span {first.times[0]:g} to {first.times[-1]:g} s. Make them equal."
            )
        total: Any = 0
        for index, subject in enumerate(subjects):
            trials = check_trials(select_events(subject, [name], index), name=f"epochs[{index}]")
            check_same_times(first.times, trials.times, f"epochs[0] and epochs[{index}]")
            data = trials.with_channels(
                first.info.ch_names, len(first.info.ch_names), f"epochs[{index}]"
            ).data
            total = data.copy() if index == 0 else total[: len(data)] + data[: len(total)]
        averages.append(total / len(subjects))
    responses = np.concatenate(averages)
    if responses.shape[1] <= 2:  # the paper's two hemispheres; the mean of a whole cap may be 0
        responses = responses.mean(axis=1, keepdims=True)
    return responses, np.repeat(list(conditions), [len(a) for a in averages]), first


def _as_epochs(responses: NDArray[Any], first: Trials) -> Any:
    """Attach the channels and times, which the fitted model keeps for `to_evoked`."""
    if responses.shape[1] == len(first.info.ch_names):
        info = first.info.copy()
        info["subject_info"] = None  # the model is of the group, and its file gets shared
    else:
        name = f"mean of {' and '.join(first.info.ch_names)}"
        info = mne.create_info([name], first.sfreq, first.info.get_channel_types()[0])
    epochs = mne.EpochsArray(responses, info, proj=False, verbose="error")
    return epochs.shift_time(first.times[0], relative=False)


def select_events(subject: BaseEpochs, names: Sequence[str], index: int) -> Any:
    try:
        return subject[list(names)]
    except KeyError as error:
        raise ValueError(
            f"epochs[{index}] has no event {list(names)}; its events are {list(subject.event_id)}."
        ) from error


def _sweeps(model: Estimator | None, standard: Stimulus) -> dict[str, probes.ToneSweep]:
    """Vary a pure tone that has the duration, pitch and level of the standard's first sound."""
    (onset, offset), sfreq = standard.intervals[0], standard.sfreq
    burst = standard.waveform[
        round((onset - standard.tmin) * sfreq) : round((offset - standard.tmin) * sfreq)
    ]
    tone = {
        "duration": offset - onset,
        "frequency": (1 + np.abs(np.fft.rfft(burst))[1:].argmax()) * sfreq / len(burst),
        "level": round(amplitude_to_db(np.sqrt(2) * burst.std()), 1),
        "tmin": standard.tmin - onset,
        "tmax": standard.tmax - onset,
    }
    durations, frequencies = (
        tone["duration"] * np.arange(1, 6),
        tone["frequency"] * np.arange(2, 7) / 4,
    )
    values = {
        "duration": durations[durations <= tone["tmax"] + 1e-9],
        "frequency": frequencies[frequencies < sfreq / 2],
        "level": None,
    }
    return {name: probes.sweep_tones(model, name, swept, **tone) for name, swept in values.items()}
