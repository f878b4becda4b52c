"""Choose the plot that suits the axes of a decoding result."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from skneuro import viz
from skneuro._types import Axes, Figure
from skneuro._validation import check_choice

if TYPE_CHECKING:
    from skneuro.decoding._result import DecodingResult


def plot_result(
    result: DecodingResult,
    ax: Axes | None,
    kind: str | None,
    time_unit: str | None,
    options: dict[str, Any],
) -> Figure:
    """Draw a result of one or two axes; see `DecodingResult.plot`."""
    check_choice("kind", kind, (None, "scalp", "matrix"))
    if kind == "scalp" and result.dims != ("channel", "time"):
        raise ValueError(
            f"Scalp maps need the axes channel and time, but these are {result.dims}. They come "
            "from a searchlight; of one that generalises, take the diagonal()."
        )
    own_unit = "s" if result.settings["sfreq"] else "samples"
    scale, times = viz.time_scale(own_unit, time_unit), result.times
    onsets = [scale * onset for onset in options.get("onsets", ())]
    options = {"chance": result.chance, "measure": result.scoring, **options}
    options |= {"time_unit": time_unit or own_unit, "ax": ax}
    title = _name_slice(result, own_unit)

    if kind == "scalp" or (kind is None and _has_scalp(result)):
        options.pop("onsets", None)  # maps have no time axis to mark
        if options.get("at") is not None:
            options["at"] = scale * np.asarray(options["at"])
        peak = np.nan_to_num(result.scores, nan=-np.inf).max(axis=0).argmax()
        options["include"] = scale * options.get("include", times[peak])
        options = {"mask": result.significant, "label": title, **options}
        return viz.plot_scalp_maps(result.scores, result.info, scale * times, **options)

    options = {"significant": result.significant, **options, "onsets": onsets}
    figure = (
        _plot_curve(result, scale, options)
        if len(result.dims) == 1
        else _plot_matrix(result, scale, options)
    )
    if title:
        (ax or figure.axes[0]).set_title(viz.literal(title))
    return figure


def _plot_curve(result: DecodingResult, scale: float, options: dict[str, Any]) -> Figure:
    if result.chance_scores is not None and options["chance"] is result.chance:
        options["chance"] = result.chance_scores
    options = {"error": result.fold_scores.std(axis=0), "label": "Mean ± SD over folds", **options}
    return viz.plot_time_course(scale * result.times, result.scores, **options)


def _plot_matrix(result: DecodingResult, scale: float, options: dict[str, Any]) -> Figure:
    rows, columns = result.axes.values()
    if result.dims[0] == "train_time":
        return viz.plot_time_matrix(scale * rows, scale * columns, result.scores, **options)
    if result.dims[0] == "channel":
        return viz.plot_time_matrix(rows.tolist(), scale * columns, result.scores, **options)
    frequency = f"frequency ({_frequency_unit(result)})"
    names = [f"{value:.3g}" for value in rows]  # one row each, however they are spaced
    if result.dims[0] == "frequency":
        options = {"row_label": "F" + frequency[1:], **options}
        return viz.plot_time_matrix(names, scale * columns, result.scores, **options)
    options = {"row_label": f"Training {frequency}", **options, "onsets": ()}
    return viz.plot_time_matrix(
        names, names, result.scores, column_label=f"Test {frequency}", **options
    )


def _has_scalp(result: DecodingResult) -> bool:
    is_searchlight = result.dims == ("channel", "time")
    return is_searchlight and result.info is not None and bool(viz.located_channels(result.info))


def _frequency_unit(result: DecodingResult) -> str:
    return "index" if result.freqs is not None and result.freqs.dtype.kind == "i" else "Hz"


def _name_slice(result: DecodingResult, time_unit: str) -> str:
    """Say where a slice was taken, as in "channel Cz, 10 Hz"."""
    words = []
    for name, value in result.settings.get("selected", {}).items():
        if isinstance(value, float):
            words.append(f"{value:.4g} {time_unit if name == 'time' else 'Hz'}")
        else:
            words.append(f"{name} {value}")
    return ", ".join(words)
