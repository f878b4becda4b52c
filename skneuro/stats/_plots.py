"""Choose the plot that suits the axes and the design of a group test."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from skneuro import viz
from skneuro._types import Axes, Figure, Floats
from skneuro._validation import check_choice

if TYPE_CHECKING:
    from skneuro.stats._result import ClusterResult

_IN_SENSOR_UNITS = ("Amplitude", "Pattern")


def plot_clusters(
    result: ClusterResult,
    ax: Axes | None,
    kind: str | None,
    time_unit: str | None,
    options: dict[str, Any],
) -> Figure:
    """Draw a test; see `ClusterResult.plot`."""
    check_choice("kind", kind, (None, "scalp", "matrix"))
    scale = viz.time_scale(result.settings["time_unit"], time_unit)
    unit = time_unit or result.settings["time_unit"]
    axes = {dim: scale * at if dim.endswith("time") else at for dim, at in result.axes.items()}
    options = {**options, "time_unit": unit, "ax": ax}
    onsets = [scale * onset for onset in options.pop("onsets", ())]
    if len(axes) == 1 and kind != "scalp":
        return _plot_curves(result, scale * result.times, {"onsets": onsets, **options})

    values, chance, measure = _shown_map(result)
    index, title = _best_slice(result, axes, unit, keeps_channels=kind == "scalp")
    axes = {dim: axes[dim] for dim, at in zip(axes, index, strict=True) if isinstance(at, slice)}
    options = {"chance": chance, "measure": measure, **options}
    has_scalp = tuple(axes) == ("channel", "time") and result.info is not None
    if kind is None and has_scalp and result.settings["measure"] != "Amplitude":
        kind = "scalp" if viz.located_channels(result.info) else "matrix"
    if kind != "scalp":
        options = {"significant": result.significant[index], "onsets": onsets, **options}
        figure = _plot_matrix(axes, values[index], options)
        if title:
            (ax or figure.axes[0]).set_title(viz.literal(title))
        return figure
    if not has_scalp:
        raise ValueError(
            "Scalp maps need channels by times, with the sensors' info, as from Evoked objects or "
            f"a searchlight on Epochs. This test has the axes {result.dims}."
        )
    if options.get("at") is not None:
        options["at"] = scale * np.asarray(options["at"])
    options = {"mask": result.significant[index], "label": title, **options}
    return viz.plot_scalp_maps(values[index], result.info, axes["time"], **options)


def _plot_curves(result: ClusterResult, times: Floats, options: dict[str, Any]) -> Figure:
    settings = result.settings
    chance = result.chance if result.chance_scores is None else result.chance_scores
    options = {"significant": result.significant, "measure": _measure(result), **options}
    if result.level_means is None or result.level_errors is None:
        what = "Slope" if settings.get("covariate") else "Mean"
        label = f"{what} ± SE, n = {settings['n_subjects']}"
        options = {"chance": chance, "error": result.standard_error, "label": label, **options}
        return viz.plot_time_course(times, result.mean, **options)
    if settings["groups"]:
        names = [f"{name}, n = {size}" for name, size in settings["groups"].items()]
    else:
        names = [
            name if isinstance(name, str) else f"Condition {name}"
            for name in settings["conditions"]
        ]
    options = {"chance": np.nan if settings["measure"] == "Value" else chance, **options}
    return viz.plot_levels(times, result.level_means, result.level_errors, names, **options)


def _plot_matrix(axes: dict[str, Any], values: Floats, options: dict[str, Any]) -> Figure:
    (row_dim, rows), (column_dim, columns) = axes.items()
    if row_dim != "train_time":
        options = {"row_label": _axis_label(row_dim, rows), **options}
        rows = list(map(_name, rows))  # one row each, however they are spaced
    if not column_dim.endswith("time"):
        options = {"column_label": _axis_label(column_dim, columns), **options, "onsets": ()}
        columns = list(map(_name, columns))
    return viz.plot_time_matrix(rows, columns, values, **options)


def _shown_map(result: ClusterResult) -> tuple[Floats, float, str]:
    """Choose the values, their neutral level and their name. EEG is shown in µV."""
    if result.level_means is not None:
        return result.t_values, np.nan, "F"
    kinds = result.settings["channel_types"]
    if not (kinds and result.settings["measure"] in _IN_SENSOR_UNITS):
        return result.mean, result.chance, _measure(result)
    gains, units = zip(*map(viz.display_unit, kinds), strict=True)
    measure = f"{_measure(result)} ({', '.join(dict.fromkeys(units))})"
    return np.c_[list(gains)] * result.mean, gains[0] * result.chance, measure


def _best_slice(
    result: ClusterResult, axes: dict[str, Any], time_unit: str, keeps_channels: bool
) -> tuple[tuple[Any, ...], str]:
    """Index two axes through the peak of the best cluster, and say where the others were cut."""
    strength = np.abs(result.t_values) * (result.clusters[0] if result.clusters else 1)
    peak = dict(zip(axes, np.unravel_index(strength.argmax(), strength.shape), strict=True))
    order = ["frequency", "time"] if keeps_channels else ["channel", "row", "frequency", "time"]
    cut = [dim for dim in order if dim in axes][: max(len(axes) - 2, 0)]
    words = []
    for dim in cut:
        point = axes[dim][peak[dim]]
        unit = time_unit if dim == "time" else "Hz"
        words.append(f"{point:.4g} {unit}" if isinstance(point, float) else f"{dim} {_name(point)}")
    return tuple(peak[dim] if dim in cut else slice(None) for dim in axes), ", ".join(words)


def _measure(result: ClusterResult) -> str:
    settings = result.settings
    words = [viz.measure_name(settings["measure"])]
    if settings.get("contrast"):
        words.append(settings["contrast"])
    if settings["paired"] and not settings.get("conditions"):
        words.append("difference")
    if len(settings["groups"] or ()) == 2:
        words.append(" minus ".join(map(str, settings["groups"])))
    if settings.get("covariate"):
        words.append(f"per unit of {settings['covariate']}")
    return ", ".join(words)


def _axis_label(dim: str, points: Any) -> str:
    label = dim.replace("train_", "training ").replace("_", " ").capitalize()
    if not dim.endswith("frequency"):
        return label
    return f"{label} ({'Hz' if points.dtype.kind == 'f' else 'index'})"


def _name(point: Any) -> str:
    return f"{point:.3g}" if isinstance(point, float) else str(point)
