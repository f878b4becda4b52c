"""The analysis of O'Reilly, Angsuwatanakul and Wehrman (2022), in one call."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.pipeline import make_pipeline
from tqdm.auto import tqdm

from skneuro import models, probes, stats
from skneuro._validation import (
    RandomState,
    check_choice,
    check_same_times,
    check_trials,
    is_epochs,
)
from skneuro.cluster import sharing_data
from skneuro.datasets import Oddball, make_oddball
from skneuro.datasets._oddball import CONTRASTS, two_classes
from skneuro.decoding import decode_subjects
from skneuro.encoders import STFTCochleagram
from skneuro.probes._latency_tuning import check_conditions
from skneuro.stimuli import Stimulus, amplitude_to_db
from skneuro.studies._oddball_result import OddballStudy

Contrasts = Mapping[str, tuple[Sequence[str], Sequence[str]]]


@dataclass(frozen=True)
class _Scale:
    decoder: dict[str, Any]
    n_permutations: int
    network: dict[str, Any]
    n_seeds: int
    validation: tuple[Any, ...]


_PAPER_DECODER = {"estimator": "svm", "scoring": "accuracy", "cv": "paper"}
_SCALES = {
    "demo": _Scale({}, 100, {"max_steps": 600}, 2, ()),
    "laptop": _Scale(_PAPER_DECODER, 1024, {}, 5, (10, "stimulus")),
    "paper": _Scale(_PAPER_DECODER, 1024, {"recipe": "paper"}, 5, (10, "stimulus")),
}


def oddball(
    epochs: Oddball | Sequence[Any] | None = None,
    conditions: Mapping[str, Stimulus] | None = None,
    *,
    contrasts: Contrasts | None = None,
    scale: str = "laptop",
    model: Any = None,
    out: Any = None,
    random_state: RandomState = None,
    n_jobs: int | None = None,
    verbose: int = 0,
) -> OddballStudy:
    """Decode each contrast, test the group, fit an RNN to the responses, and study its units.

    Parameters
    ----------
    epochs : list of mne.Epochs, Oddball or None, default=None
        One per subject. None means a fresh `datasets.make_oddball`, which is simulated.
    conditions : mapping of str to Stimulus, or None, default=None
        Each event name's sound over the epoch, with the standard first. An `Oddball` has its own.
    contrasts : mapping of name to (event names, event names), or None, default=None
        None means the paper's eight if the events are named as in `make_oddball`, and otherwise the
        standard against each other condition.
    scale : {"laptop", "paper", "demo"}, default="laptop"
        "paper" is the published procedure. "laptop" only trains the networks with the "fast"
        recipe. "demo" decodes with the defaults, trains briefly and skips cross-validation.
    model : unfitted Pipeline of an encoder and a RecurrentRegressor, or None, default=None
        In place of the paper's.
    out : path-like or None, default=None
        A new or empty folder for the figures, the tables and the best model.
    random_state : int, Generator or None, default=None
    n_jobs : int or None, default=None
        Processes for the networks and the cluster tests.
    verbose : int, default=0
        1 shows a progress bar.

    Returns
    -------
    study : OddballStudy
    """
    settings = _SCALES[check_choice("scale", scale, _SCALES)]
    if out is not None:
        OddballStudy.prepare_folder(out)
    seeds = np.random.default_rng(random_state).integers(2**31, size=4).tolist()
    source = make_oddball(random_state=seeds[0]) if epochs is None else epochs
    if isinstance(source, Oddball):
        subjects, conditions = source.epochs, conditions or source.conditions
    else:
        subjects = (
            [source] if is_epochs(source) and not isinstance(source, list | tuple) else list(source)
        )
    conditions = dict(conditions or {})
    check_conditions(conditions)
    responses, labels, first = _average_subjects(subjects, conditions)
    contrasts = _check_contrasts(contrasts, subjects, list(conditions))
    standard = next(iter(conditions.values()))
    if model is None:
        model = make_pipeline(
            STFTCochleagram(standard.sfreq, out_sfreq=first.sfreq),
            models.RecurrentRegressor(**settings.network, random_state=seeds[1]),
        )
    data = [conditions[label].waveform for label in labels], responses, labels

    steps = tqdm(total=len(contrasts) + 1 + len(settings.validation), disable=not verbose)
    with steps, sharing_data():
        timewise, generalized, rng = {}, {}, np.random.default_rng(seeds[2])
        for name, sides in contrasts.items():
            pairs = (two_classes(subject, *sides) for subject in subjects)
            results = decode_subjects(pairs, generalize=True, random_state=rng, **settings.decoder)
            options: dict[str, Any] = {
                "n_permutations": settings.n_permutations,
                "random_state": rng,
                "n_jobs": n_jobs,
            }
            timewise[name] = stats.cluster_test([r.diagonal() for r in results], tail=1, **options)
            generalized[name] = stats.cluster_test(results, tail=0, **options)
            steps.update()
        shared = {"random_state": seeds[3], "n_jobs": n_jobs}
        selection = models.best_of_seeds(model, *data, n_seeds=settings.n_seeds, **shared)
        steps.update()
        validation = {}
        for cv in settings.validation:
            scores = models.cross_validate_responses(model, *data, cv=cv, **shared)
            validation["stimulus" if cv == "stimulus" else "trials"] = scores
            steps.update()

    fitted = [probes.LatencyProbe(one, conditions).fit() for one in selection.models]
    study = OddballStudy(
        timewise=timewise,
        generalized=generalized,
        averages={name: responses[labels == name].mean(axis=0) for name in conditions},
        selection=selection,
        validation=validation,
        probe=fitted[selection.best_number - 1],
        stability=probes.class_stability([probe.tuning_ for probe in fitted]),
        sweeps=_sweeps(selection.best, standard),
        settings={
            "scale": scale,
            "simulated": isinstance(source, Oddball),
            "n_subjects": len(subjects),
            "channel_type": first.info.get_channel_types()[0],
            "random_state": random_state,
        },
    )
    if out is not None:
        study.save(out)
    return study


def _average_subjects(
    subjects: list[Any], conditions: Mapping[str, Stimulus]
) -> tuple[NDArray[Any], NDArray[Any], Any]:
    """Make the paper's idealised experiment: n-th trials, averaged over subjects."""
    if len(subjects) < 2 or not all(map(is_epochs, subjects)):
        raise ValueError(
            "epochs must be a list with one mne.Epochs for each of at least 2 subjects. For one "
            "subject, use decode(n_permutations=...) and RecurrentRegressor."
        )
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
            trials = check_trials(_select(subject, [name], index), name=f"epochs[{index}]")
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


def _select(subject: Any, names: Sequence[str], index: int) -> Any:
    try:
        return subject[list(names)]
    except KeyError as error:
        raise ValueError(
            f"epochs[{index}] has no event {list(names)}; its events are {list(subject.event_id)}."
        ) from error


def _check_contrasts(
    contrasts: Contrasts | None, subjects: list[Any], names: list[str]
) -> Contrasts:
    if contrasts is None:
        papers = {name for sides in CONTRASTS.values() for side in sides for name in side}
        contrasts = {f"{names[0]} vs {other}": (names[:1], [other]) for other in names[1:]}
        contrasts = CONTRASTS if papers <= set(subjects[0].event_id) else contrasts
    if len(names) < 2 or not contrasts:
        raise ValueError("The study needs at least 2 conditions and 1 contrast.")
    sides = {
        name: tuple([side] if isinstance(side, str) else side for side in pair)
        for name, pair in contrasts.items()
    }
    for index, subject in enumerate(subjects):
        for name in pd.unique(np.concatenate([side for pair in sides.values() for side in pair])):
            _select(subject, [str(name)], index)
    return sides  # type: ignore[return-value]


def _sweeps(model: Any, standard: Stimulus) -> dict[str, probes.ToneSweep]:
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
