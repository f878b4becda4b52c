"""From recordings to reports: the `decode`, `fit-erp` and `study oddball` commands."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from tqdm.auto import tqdm

from skneuro import datasets, stats, studies
from skneuro._validation import check_memory, check_same_times
from skneuro.datasets._recordings import count_events
from skneuro.decoding import DecodingResult, decode
from skneuro.studies import _methods
from skneuro.studies._report import Results, check_folder

PathLike = str | os.PathLike[str]
_SINGLE_SUBJECT_PERMUTATIONS = 199


def decode_from_files(
    files: Sequence[PathLike],
    out: PathLike,
    *,
    conditions: Sequence[str] | None = None,
    preprocessing: Mapping[str, Any] | None = None,
    generalize: bool = True,
    n_permutations: int | None = None,
    seed: int = 0,
    overwrite: bool = False,
    verbose: int = 0,
    **options: Any,
) -> str:
    """Run ``skneuro decode``, with one file per subject, and give the summary.

    `preprocessing` goes to `datasets.load_epochs`, and `options` to `decoding.decode`.
    """
    check_folder(out, overwrite)
    names = _subject_names(files)
    if n_permutations is None:
        n_permutations = _SINGLE_SUBJECT_PERMUTATIONS * (len(files) == 1)
    curves: dict[str, DecodingResult] = {}
    matrices, counts = {}, {}
    for name, file in tqdm(names.items(), "Subjects", disable=not verbose or len(files) == 1):
        epochs = datasets.load_epochs(file, conditions, **(preprocessing or {}))
        present = {
            key: code for key, code in epochs.event_id.items() if code in epochs.events[:, 2]
        }
        if len(present) < 2 or (conditions is None and len(present) > 2):
            raise ValueError(
                f"{file} has the events {count_events(epochs.events, present)}. Decoding needs "
                "two, or a choice of two or more with --condition."
            )
        y = (
            pd.Series(epochs.events[:, 2])
            .map({code: key for key, code in present.items()})
            .to_numpy(str)
        )
        counts[name] = pd.Series(y).value_counts()
        if set(present) != set(next(iter(counts.values())).index):
            raise ValueError(f"{file} has other events than {files[0]}: {list(present)}.")
        if generalize:
            size = 8 * len(epochs.times) ** 2 * (9 * len(files) + 30)
            check_memory(size, "Generalisation", "Lower --sfreq, or pass --no-generalize.")
        try:
            if curves:
                check_same_times(
                    next(iter(curves.values())).times, epochs.times, f"It and {files[0]}"
                )
            if generalize:
                matrices[name] = decode(epochs, y, generalize=True, random_state=seed, **options)
            curves[name] = decode(
                epochs, y, n_permutations=n_permutations, random_state=seed, **options
            )
        except ValueError as error:
            raise ValueError(f"{file}: {error}") from error
    steps = (
        f"Epochs ran from {epochs.tmin:g} to {epochs.tmax:g} s at {epochs.info['sfreq']:g} Hz, "
        f"with a pass band of {epochs.info['highpass']:g} to {epochs.info['lowpass']:g} Hz, on the "
        f"good data channels. The conditions were {', '.join(map(repr, present))}."
    )
    return _decoding_results(curves, matrices, pd.DataFrame(counts).T, steps, seed).save(out)


def _decoding_results(
    curves: dict[str, DecodingResult],
    matrices: dict[str, DecodingResult],
    counts: pd.DataFrame,
    steps: str,
    seed: int,
) -> Results:
    first = next(iter(curves.values()))
    tables = {
        "subjects": counts.add_prefix("trials of ")
        .rename_axis("subject")
        .reset_index()
        .assign(
            peak_score=[result.scores.max() for result in curves.values()],
            peak_time=[result.times[result.scores.argmax()] for result in curves.values()],
        ),
        "scores": pd.concat(
            {n: r.to_frame() for n, r in curves.items()}, names=["subject"]
        ).reset_index("subject"),
    }
    mean = np.mean([result.scores for result in curves.values()], axis=0)
    summary = [
        f"{len(curves)} subject(s), {counts.sum(axis=None)} trials: {first.scoring} peaks at "
        f"{mean.max():.3f} at {first.times[mean.argmax()]:.3f} s (chance {first.chance:.3g})"
    ]
    methods = [steps, _methods.decoding(first.settings, first.scoring)]
    shown: dict[str, Any] = {"decoding": first}
    if matrices:
        shown["generalization"] = matrix = next(iter(matrices.values()))
        average = np.mean([result.scores for result in matrices.values()], axis=0)
        tables["generalization"] = matrix.to_frame().assign(score=average.ravel())
    if len(curves) > 1:
        for name, results, tail in [("decoding", curves, 1), ("generalization", matrices, 0)][
            : len(shown)
        ]:
            shown[name] = test = stats.cluster_test(
                list(results.values()), tail=tail, random_state=seed
            )
            tables[f"{name}_clusters"] = test.to_frame()
            methods.append(_methods.cluster_test(test, "Curves" if tail else "Matrices"))
        summary += [
            f"Significant cluster: extent {row.extent_min:.3f} to {row.extent_max:.3f} s, p = "
            f"{row.p_value:.3g}"
            for row in tables["decoding_clusters"].query("significant").itertuples()
        ] or ["No significant cluster" + " (too few subjects for one)" * (len(curves) < 5)]
    elif first.p_values is not None:
        summary.append(
            f"{np.sum(first.p_values <= 0.05)} significant time points; lowest corrected p = "
            f"{first.p_values.min():.3g}"
        )

    def figures() -> Iterator[tuple[str, Figure]]:
        for name, result in shown.items():
            yield name, result.plot(onsets=[0] * int(first.times[0] < 0 < first.times[-1]))

    return Results("Decoding over time", summary, methods, seed, tables, figures)


def fit_erp_from_files(
    files: Sequence[PathLike],
    sounds: Mapping[str, PathLike],
    out: PathLike,
    *,
    preprocessing: Mapping[str, Any] | None = None,
    overwrite: bool = False,
    **options: Any,
) -> str:
    """Run ``skneuro fit-erp``, and give the summary. `options` go to `studies.fit_responses`."""
    check_folder(out, overwrite)
    return (
        studies.fit_responses(*_load(files, sounds, preprocessing), **options).results().save(out)
    )


def oddball_from_files(
    files: Sequence[PathLike],
    sounds: Mapping[str, PathLike],
    out: PathLike,
    *,
    preprocessing: Mapping[str, Any] | None = None,
    overwrite: bool = False,
    **options: Any,
) -> str:
    """Run ``skneuro study oddball``, on simulated data if there are no files; give the summary."""
    check_folder(out, overwrite)
    data = _load(files, sounds, preprocessing) if files or sounds else ()
    return studies.oddball(*data, **options).results().save(out)


def _load(
    files: Sequence[PathLike], sounds: Mapping[str, PathLike], preprocessing: Any
) -> tuple[Any, Any]:
    if not files or not sounds:
        raise ValueError("Give recordings, and --sound CONDITION=FILE for each condition.")
    subjects = [
        datasets.load_epochs(file, list(sounds), **(preprocessing or {}))
        for file in _subject_names(files).values()
    ]
    return subjects, datasets.load_stimuli(sounds, subjects[0].tmin, subjects[0].tmax)


def _subject_names(files: Sequence[PathLike]) -> dict[str, Path]:
    paths = [Path(file) for file in files]
    if len({path.resolve() for path in paths}) < len(paths):
        raise ValueError("A file is given twice, and would count as two subjects.")
    distinct = len({path.name for path in paths}) == len(paths)
    return {path.name if distinct else str(path): path for path in paths}
