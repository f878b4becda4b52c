"""From recordings to a report: the `decode` command."""

import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import mne
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from skneuro import stats, viz
from skneuro._progress import progress_bar
from skneuro._results import Result
from skneuro._types import BaseEpochs, Conditions, PathLike
from skneuro._validation import (
    MAX_PERMUTATIONS,
    check_count,
    check_memory,
    check_same_times,
    count_events,
)
from skneuro.datasets import StudyReader
from skneuro.decoding import DecodingResult, NotExchangeableError, decode
from skneuro.studies._report import _methods
from skneuro.studies._report._folders import check_folder
from skneuro.studies._report._output import fill_panels
from skneuro.studies._report._page import Results
from skneuro.viz import located_channels, plot_evoked, plot_scalp_maps

_SINGLE_SUBJECT_PERMUTATIONS = 199
_SMALLEST_TESTABLE_GROUP = 5  # with fewer people, no sign flip reaches p = 0.05
_FEWEST_TRIALS = 5  # of a condition: one for each fold


@dataclass(frozen=True)
class _Decoded:
    """One person's results. The responses and patterns are `mne.Evoked`, by name."""

    counts: dict[str, int]
    curve: DecodingResult
    matrix: DecodingResult | None
    responses: dict[str, Any]
    patterns: dict[str, Any]
    is_untested: bool  # although a test of this person was due


def decode_from_files(
    files: Sequence[PathLike],
    out: PathLike,
    *,
    conditions: Conditions = None,
    preprocessing: Mapping[str, Any] | None = None,
    generalize: bool = True,
    n_permutations: int | None = None,
    seed: int = 0,
    overwrite: bool = False,
    verbose: int = 0,
    **options: Any,
) -> str:
    """Run ``skneuro decode``, and return the summary.

    Parameters
    ----------
    files : list of path-like
        One BIDS folder, or files. Those that share a ``sub-`` label are one person's runs.
    out : path-like
        The folder for the report.
    conditions : list, mapping or None, default=None
        As in `datasets.load_epochs`. None is enough if there are only two kinds of event.
    preprocessing : mapping or None, default=None
        Options of `datasets.load_bids`.
    generalize : bool, default=True
        Also test each time's decoder at all times.
    n_permutations : int or None, default=None
        Of each person's labels. None means 199 for up to five people whose design allows it.
    seed : int, default=0
        The random seed.
    overwrite : bool, default=False
        Replace earlier results.
    verbose : int, default=0
        1 shows a progress bar.
    **options
        Passed to `decoding.decode`.
    """
    check_folder(out, overwrite)
    reading = StudyReader.of(files, preprocessing)
    n_people = len(reading.sources)
    if n_permutations is None and n_people > _SMALLEST_TESTABLE_GROUP:
        n_permutations = 0
    check_count("n_permutations", n_permutations or 0, 0, maximum=MAX_PERMUTATIONS)
    if n_people > 1:  # one person gets decode's own message
        cv = options.get("cv")
        reading.fewest_trials = cv if isinstance(cv, int) else _FEWEST_TRIALS
    options["random_state"] = seed
    decoded: dict[str, _Decoded] = {}
    people = reading.read(conditions)
    for name, epochs in progress_bar(
        people, "Subjects", n_people, verbose=verbose and n_people > 1
    ):
        if generalize:
            size = 8 * len(epochs.times) ** 2 * (9 * n_people + 30)
            check_memory(size, "Generalisation", "Lower --sfreq, or pass --no-generalize.")
        try:
            _check_events(epochs, is_chosen=conditions is not None)
            if decoded:
                _match_first(epochs, *next(iter(decoded.items())))
            decoded[name] = _decode_person(epochs, generalize, n_permutations, options)
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from error
    decoded = {person.name: decoded[person.name] for person in reading.kept}
    labels = pd.DataFrame([person.labels for person in reading.kept])
    return (
        _results(decoded, labels, seed)
        .with_preprocessing(reading, epochs)
        .save(out, overwrite=overwrite)
    )


def _check_events(epochs: BaseEpochs, is_chosen: bool) -> None:
    if len(epochs.event_id) < 2 or (len(epochs.event_id) > 2 and not is_chosen):
        names = {code: name for name, code in epochs.event_id.items()}
        raise ValueError(
            f"It has the events {count_events(names[code] for code in epochs.events[:, 2])}. "
            "Decoding needs two, or a choice of two or more with --condition."
        )


def _match_first(epochs: BaseEpochs, name: str, first: _Decoded) -> None:
    """Require the first person's times and events, and take their order so that signs agree."""
    check_same_times(first.curve.times, epochs.times, f"It and {name}")
    if set(epochs.event_id) != set(first.counts):
        raise ValueError(f"It has other events than {name}: {list(epochs.event_id)}.")
    event_id = {event: code for code, event in enumerate(first.counts, start=1)}
    new_codes = {epochs.event_id[event]: code for event, code in event_id.items()}
    epochs.events[:, 2] = [new_codes[code] for code in epochs.events[:, 2]]
    epochs.event_id = event_id


def _decode_person(
    epochs: BaseEpochs, generalize: bool, n_permutations: int | None, options: Mapping[str, Any]
) -> _Decoded:
    count = _SINGLE_SUBJECT_PERMUTATIONS if n_permutations is None else n_permutations
    try:
        curve = decode(epochs, n_permutations=count, return_patterns=True, **options)
    except NotExchangeableError:
        if n_permutations is not None:
            raise
        curve = decode(epochs, return_patterns=True, **options)
    matrix = decode(epochs, generalize=True, **options) if generalize else None
    names = sorted(epochs.event_id, key=epochs.event_id.get)
    labels = [None] if len(names) == 2 else np.asarray(curve.classes).tolist()
    patterns = {evoked.comment: evoked for evoked in map(curve.to_evoked, labels)}
    picks = [epochs.ch_names.index(channel) for channel in curve.info.ch_names]
    counts, responses = {}, {}
    for name in names:
        rows = epochs.events[:, 2] == epochs.event_id[name]
        average = epochs.get_data(copy=False)[rows].mean(axis=0)[picks]
        counts[name] = int(rows.sum())
        responses[name] = mne.EvokedArray(average, curve.info, epochs.tmin, verbose="error")
    is_untested = count > 0 and curve.p_values is None
    return _Decoded(counts, curve, matrix, responses, patterns, is_untested)


def _results(decoded: Mapping[str, _Decoded], labels: pd.DataFrame, seed: int) -> Results:
    curves = {name: person.curve for name, person in decoded.items()}
    matrices = [person.matrix for person in decoded.values() if person.matrix is not None]
    first = next(iter(curves.values()))
    mean = np.mean([curve.scores for curve in curves.values()], axis=0)
    chance = np.mean([curve.chance for curve in curves.values()])
    peak_time = first.times[mean.argmax()]
    n_trials = sum(sum(person.counts.values()) for person in decoded.values())
    summary = [
        f"{len(curves)} subject(s), {n_trials} trials: {first.scoring} peaks at {mean.max():.3f} "
        f"at {peak_time:.3f} s (chance {chance:.3g})"
    ]
    others = [curve.settings for curve in curves.values()][1:]
    methods = [_methods.decoding(first.settings, first.scoring, others)]
    methods.append(
        "Each participant's decoder weights were turned into activation patterns (Haufe et al., "
        "2014). Patterns and evoked responses were averaged with equal weight for each participant."
    )
    scores = pd.concat({name: one.to_frame() for name, one in curves.items()}, names=["subject"])
    tables = {"subjects": _subject_table(decoded, labels), "scores": scores.reset_index("subject")}
    shown: dict[str, Any] = {"decoding": first}
    if matrices:
        shown["generalization"] = matrices[0]
        average = np.mean([matrix.scores for matrix in matrices], axis=0)
        tables["generalization"] = matrices[0].to_frame().assign(score=average.ravel())
    if len(curves) > 1:
        tests = {"decoding": ("Curves", list(curves.values()), 1)}
        if matrices:
            tests["generalization"] = ("Matrices", matrices, 0)
        for name, (what, results, tail) in tests.items():
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", ".*out of reach")  # the summary says so
                shown[name] = stats.cluster_test(results, tail=tail, random_state=seed)
            tables[f"{name}_clusters"] = shown[name].to_frame()
            methods.append(_methods.cluster_test(shown[name], what))
        summary += _cluster_lines(tables["decoding_clusters"], len(curves))
    summary += _permutation_lines(curves)
    summary += [
        f"{name}: not tested alone, since labels in blocks cannot be permuted"
        for name, person in decoded.items()
        if person.is_untested
    ]

    def figures() -> Iterator[tuple[str, Figure]]:
        onsets = [0] if first.times[0] < 0 < first.times[-1] else []
        for name, result in shown.items():
            yield name, result.plot(onsets=onsets)
        if len(curves) > 1:
            yield "each_subject", _plot_each(curves, onsets)
        yield "evoked_responses", plot_evoked(_average([p.responses for p in decoded.values()]))
        patterns = _average([person.patterns for person in decoded.values()])
        if located_channels(next(iter(patterns.values())).info):
            yield "patterns", plot_scalp_maps(patterns, include=peak_time)
        else:
            yield "patterns", plot_evoked(patterns)

    saved = _by_person(decoded)
    if len(curves) > 1:
        saved |= {f"group_{name}": result for name, result in shown.items()}
    return Results("Decoding over time", summary, methods, seed, tables, figures, saved=saved)


def _by_person(decoded: Mapping[str, _Decoded]) -> dict[str, Result]:
    """Name each person's results, as in "decoding_sub-01"."""
    # A person without a label is named after their file, whose path may not suit a file's name.
    names = [re.sub(r"[^\w.-]+", "-", name)[-100:] for name in decoded]
    if len({name.casefold() for name in names}) < len(names):
        names = [f"{number}-{name}" for number, name in enumerate(names, start=1)]
    return {
        f"{kind}_{name}": result
        for name, person in zip(names, decoded.values(), strict=True)
        for kind, result in [("decoding", person.curve), ("generalization", person.matrix)]
        if result is not None
    }


def _subject_table(decoded: Mapping[str, _Decoded], labels: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for name, person in decoded.items():
        curve = person.curve
        row = {"subject": name} | {f"trials of {key}": n for key, n in person.counts.items()}
        row |= {"peak_score": curve.scores.max(), "peak_time": curve.times[curve.scores.argmax()]}
        if curve.p_values is not None:
            row["lowest_p"] = curve.p_values.min()
        rows.append(row)
    table = pd.DataFrame(rows)
    return table.join(labels.drop(columns=table.columns, errors="ignore"))


def _cluster_lines(clusters: pd.DataFrame, n_people: int) -> list[str]:
    lines = [
        f"Significant cluster: extent {row.extent_min:.3f} to {row.extent_max:.3f} s, p = "
        f"{row.p_value:.3g}"
        for row in clusters.query("significant").itertuples()
    ]
    if n_people < _SMALLEST_TESTABLE_GROUP:
        return [f"No significant cluster (too few subjects: it takes {_SMALLEST_TESTABLE_GROUP})"]
    return lines or ["No significant cluster"]


def _permutation_lines(curves: Mapping[str, DecodingResult]) -> list[str]:
    lines = []
    for name, curve in curves.items():
        if curve.p_values is not None:
            n_significant = np.count_nonzero(np.asarray(curve.significant))
            line = (
                f"{n_significant} significant time points; lowest corrected p = "
                f"{curve.p_values.min():.3g}"
            )
            peak = f"peak {curve.scores.max():.3f} at {curve.times[curve.scores.argmax()]:.3f} s"
            lines.append(f"{name}: {peak}; {line}" if len(curves) > 1 else line)
    return lines


def _plot_each(curves: Mapping[str, DecodingResult], onsets: Sequence[float]) -> Figure:
    n_columns = min(len(curves), max(2, round(len(curves) ** 0.5)))
    n_rows = -(-len(curves) // n_columns)
    size = (1 + 3.4 * n_columns, 0.4 + 2.2 * n_rows)
    figure, axes = viz.panels(None, n_rows, n_columns, size, sharey=True)
    fill_panels(axes, curves, onsets)
    return figure


def _average(people: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Average each named `mne.Evoked` over people, and each channel over those who have it."""
    averages = {}
    for name in people[0]:
        evokeds = [person[name] for person in people]
        fullest = max(evokeds, key=lambda evoked: len(evoked.ch_names))
        rows = pd.concat(pd.DataFrame(evoked.data, evoked.ch_names) for evoked in evokeds)
        averages[name] = fullest.copy()
        averages[name].data = rows.groupby(level=0).mean().loc[fullest.ch_names].to_numpy()
    return averages
