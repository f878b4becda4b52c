"""From models, sounds and a brain's responses to one report: the `compare` command."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from skneuro import brain, datasets
from skneuro._types import PathLike
from skneuro._validation import name_key
from skneuro.studies._commands._named_models import load_named_model
from skneuro.studies._report._folders import check_folder
from skneuro.studies._report._page import Results

_N_NAMED = 12  # targets in the summary


def compare_from_files(
    models: Sequence[PathLike],
    sounds: PathLike,
    responses: PathLike,
    out: PathLike,
    *,
    out_sfreq: float | None = None,
    repeats: bool = False,
    targets: Sequence[str] | None = None,
    sfreq: float | None = None,
    seed: int = 0,
    overwrite: bool = False,
    **options: Any,
) -> str:
    """Run ``skneuro compare``, and return the summary.

    Parameters
    ----------
    models : sequence of path-like
        Each is a model file, a pretrained network's name, or what `probes.load_hub_model` takes.
    sounds, responses, sfreq
        As in `datasets.load_responses`.
    out : path-like
        The folder for the report.
    out_sfreq : float or None, default=None
        The rate of time courses in Hz. None means one value per sound.
    repeats : bool, default=False
        Whether the second axis of an array of responses holds repeats.
    targets : sequence of str or None, default=None
        The columns of a table of responses to predict. None means all that hold numbers.
    seed : int, default=0
        The random seed.
    overwrite : bool, default=False
        Replace the results that skneuro wrote there before.
    **options
        Passed to `brain.encode`.
    """
    check_folder(out, overwrite)
    names = [Path(model).as_posix() for model in models]
    if len(set(names)) < len(names):
        raise ValueError(f"A model is named twice in {names}.")
    X, sfreq, y, columns = datasets.load_responses(sounds, responses, sfreq=sfreq)
    if targets:
        y, columns = _choose_columns(y, columns, targets), list(targets)
    if out_sfreq is None:
        y = _single_values(y, bool(columns), repeats)
    result = brain.encode(
        {name: load_named_model(name) for name in names}, X, y, sfreq=sfreq, out_sfreq=out_sfreq,
        repeats=repeats or bool(columns), random_state=seed, **options,
    )  # fmt: skip
    summary = result.summary()
    if columns:
        result = replace(result, targets=np.array(columns))
        shown = ", ".join(columns[:_N_NAMED]) + (", ..." if len(columns) > _N_NAMED else "")
        summary.append(f"Targets: {shown}")

    def figures() -> Iterator[tuple[str, Figure]]:
        yield "scores", result.plot()

    tables = {
        "models": result.by_model.reset_index(),
        "baselines": result.baselines.reset_index(),
        "layers": result.by_layer,
        "targets": result.to_frame(),
    }
    return Results(
        "Models against brain responses",
        summary,
        _methods(result),
        seed,
        tables,
        figures,
        saved={"encoding": result},
    ).save(out, overwrite=overwrite)


def _choose_columns(y: list[Any], columns: list[str], targets: Sequence[str]) -> list[Any]:
    keys = list(map(name_key, columns))
    for target in targets:
        if name_key(target) not in keys:
            raise ValueError(f"The responses have no column {target!r}; theirs are {columns}.")
    return [one[:, [keys.index(name_key(target)) for target in targets]] for one in y]


def _single_values(y: list[NDArray[Any]], is_table: bool, repeats: bool) -> list[NDArray[Any]]:
    """Require one value per sound, since time courses need their rate."""
    if is_table and all(one.shape[2] == 1 for one in y):
        return [one[..., 0] for one in y]
    if is_table:
        raise ValueError(
            "The responses have several rows for a sound. If those are time steps, give --rate. If "
            "they are repeats, number them in a column named repeat."
        )
    if y[0].ndim > 1 + repeats:
        raise ValueError(
            f"The responses have the shape {(len(y), *y[0].shape)}. If the last axis is time, give "
            "--rate. If the second holds repeats, pass --repeats."
        )
    return y


def _methods(result: brain.EncodingResult) -> list[str]:
    settings = result.settings
    if settings["out_sfreq"] is None:
        regression = (
            "Each unit's mean activation was standardised and regressed on each target by banded "
            "ridge regression. Fits of single layers and of mixtures of layers were averaged by "
            "their marginal likelihood in the training sounds, which also chose the penalties."
        )
    else:
        windows = " and ".join(f"{tmin:g} to {tmax:g} s" for tmin, tmax in settings["lags"])
        regression = (
            f"Activations were averaged in steps of {1000 / settings['out_sfreq']:g} ms, "
            "standardised, and reduced to their principal components in the training sounds. Ridge "
            f"regressions over lags of {windows}, of each layer and of all together, were averaged "
            "by their error in inner folds of sounds, which also chose the penalties."
        )
    return [
        f"{regression} The score is the Pearson correlation in each of "
        f"{len(result.fold_scores)} folds of held-out sounds, averaged over targets and folds.",
        "Intervals and p-values are from a jackknife over sounds, whose variance was at least "
        "doubled because each sound also serves in training. The baselines were a gammatone "
        "cochleagram, its spectrotemporal modulations, and the networks with their weights "
        "permuted.",
    ]
