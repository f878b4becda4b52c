"""Scalp maps over time, of responses or of any value per sensor."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import mne
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm, Normalize
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from skneuro._types import Floats, Indices, Info, Mask
from skneuro._validation import channel_positions
from skneuro.viz._evoked import display_unit
from skneuro.viz._style import ColorMap, color_scale, literal, measure_name, panels

_N_MAPS = 6
_MIN_POSITIONS = 4  # fewer leave nothing to interpolate between
_MAPPED_TYPES = ("eeg", "mag", "grad", "csd")


class _Row(NamedTuple):
    """The maps of one type of sensor. `centre` is the neutral value, or NaN if there is none."""

    label: str
    unit: str
    info: Info
    values: Floats
    centre: float
    mask: Mask | None = None


def plot_scalp_maps(
    values: ArrayLike | Mapping[str, Any],
    info: Info | None = None,
    times: ArrayLike | None = None,
    *,
    mask: ArrayLike | None = None,
    at: ArrayLike | None = None,
    include: float | None = None,
    chance: float = 0.0,
    measure: str = "",
    label: str = "",
    time_unit: str = "s",
    cmap: ColorMap = None,
    vmin: float | None = None,
    vmax: float | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw a row of scalp maps over time, for each type of channel with positions.

    Parameters
    ----------
    values : array of shape (n_channels, n_times), or mapping of str to mne.Evoked
        Scores or statistics, drawn as they are; a pair of gradiometers shows its mean. Or named
        responses with the same channels and times, each drawn in MNE's usual units.
    info : mne.Info or None, default=None
        The channels of an array.
    times : array of shape (n_times,) or None, default=None
        The times of an array, in `time_unit`.
    mask : boolean array like `values`, or None, default=None
        The sensors of an array to mark, such as the significant ones.
    at : array of shape (n_maps,) or None, default=None
        The times to draw. None spaces six evenly, from time 0 on.
    include : float or None, default=None
        A time that replaces the nearest of those six. For an array, None means that of the value
        furthest from `chance`, among the marked ones if there are any.
    chance : float, default=0.0
        The value of an array at the middle of the colour bar. NaN means that there is none.
    measure : str, default=""
        What an array's values are, for the colour bar.
    label : str, default=""
        The name of an array's row.
    time_unit : str, default="s"
        The unit that the times are in, for the titles.
    cmap : str, Colormap or None, default=None
        In place of the plot's own colour map.
    vmin : float or None, default=None
        The value at the lower end of the colour bar.
    vmax : float or None, default=None
        The value at the upper end of the colour bar.
    ax : Axes or None, default=None
        The place to divide into maps.

    Examples
    --------
    >>> import mne
    >>> import numpy as np
    >>> info = mne.create_info(["Fz", "Cz", "Pz", "C3", "C4"], 100, "eeg")
    >>> info = info.set_montage("spherical_1020")
    >>> figure = plot_scalp_maps(np.eye(5), info, np.arange(5) / 100, at=[0.01, 0.03])
    >>> figure.axes[0].get_title()
    '0.010 s'
    """
    if isinstance(values, Mapping):
        times, rows = next(iter(values.values())).times, list(_response_rows(values))
    else:
        if info is None or times is None:
            raise ValueError("Scalp maps need the channels' info and the times. Decode Epochs.")
        scores, times = np.asarray(values, dtype=np.float64), np.asarray(times)
        marked = np.zeros(scores.shape, dtype=bool) if mask is None else np.asarray(mask, bool)
        if not scores.shape == marked.shape == (len(info.ch_names), len(times)):
            raise ValueError(
                f"values and mask must have shape {(len(info.ch_names), len(times))}, for the "
                f"channels and times; got {scores.shape} and {marked.shape}."
            )
        if include is None:
            strength = scores if np.isnan(chance) else np.abs(scores - chance)
            shown = np.where(marked, strength, -np.inf) if marked.any() else strength
            include = times[np.nan_to_num(shown, nan=-np.inf).max(axis=0).argmax()]
        whole = _Row(label, measure_name(measure), info, scores, chance, marked)
        rows = list(_value_rows(whole))
    if not rows:
        raise ValueError("The channels have no positions. Set a montage first.")
    times = np.asarray(times)
    samples = _choose_samples(times, at, include)
    size = (max(2 * len(samples), 3.2), 2.2 * len(rows))
    figure, axes = panels(ax, len(rows), len(samples), size)
    for places, row in zip(axes, rows, strict=True):
        colors = _colors(row, samples, cmap, vmin, vmax)
        for panel, sample in zip(places, samples, strict=True):
            marks = None if row.mask is None else row.mask[:, sample]
            image, _ = mne.viz.plot_topomap(
                row.values[:, sample], row.info, mask=marks, axes=panel, show=False, **colors
            )
            time = f"{times[sample]:.3f}" if time_unit == "s" else f"{times[sample]:.4g}"
            panel.set_title(f"{time} {time_unit}", fontsize="medium")
        places[0].set_ylabel(literal(row.label))
        figure.colorbar(image, ax=places, label=literal(row.unit), shrink=0.8)
    return figure


def located_channels(info: Info) -> dict[str, Sequence[int]]:
    """Index, by type, the channels that have a place of their own on the head.

    Parameters
    ----------
    info : mne.Info
        Describes the channels.
    """
    positions = channel_positions(info)
    has_position = ~np.isnan(positions[:, 0])
    kinds = np.array(info.get_channel_types())
    located: dict[str, Sequence[int]] = {}
    for kind in _MAPPED_TYPES:
        channels = np.flatnonzero(has_position & (kinds == kind))
        if kind != "grad":  # which come in pairs
            _, distinct = np.unique(positions[channels], axis=0, return_index=True)
            channels = channels[np.sort(distinct)]
        if len(channels) >= _MIN_POSITIONS:
            located[kind] = channels.tolist()
    return located


def _response_rows(evokeds: Mapping[str, Any]) -> Iterator[_Row]:
    for name, evoked in evokeds.items():
        for kind, channels in located_channels(evoked.info).items():
            gain, unit = display_unit(kind)
            info = mne.pick_info(evoked.info, channels, verbose="error")
            yield _Row(name, unit, info, gain * evoked.data[channels], centre=0.0)


def _value_rows(whole: _Row) -> Iterator[_Row]:
    located = located_channels(whole.info)
    for kind, channels in located.items():
        positions = np.array([whole.info["chs"][channel]["loc"][:3] for channel in channels])
        _, first, place = np.unique(positions, axis=0, return_index=True, return_inverse=True)
        members = place.ravel() == np.arange(len(first))[:, None]
        info = mne.pick_info(whole.info, np.take(channels, first), verbose="error")
        if kind == "grad":  # MNE would merge pairs by their root mean square, and lose the sign
            info.set_channel_types(dict.fromkeys(info.ch_names, "mag"), on_unit_change="ignore")
        yield whole._replace(
            label=f"{whole.label} {kind}".strip() if len(located) > 1 else whole.label,
            info=info,
            values=members @ whole.values[list(channels)] / members.sum(axis=1, keepdims=True),
            mask=None if whole.mask is None else members @ whole.mask[list(channels)],
        )


def _choose_samples(times: Floats, at: ArrayLike | None, include: float | None) -> Indices:
    if at is None:
        start = max(times[0], 0) if times[-1] > 0 else times[0]
        if (times >= start).sum() <= _N_MAPS:
            return np.arange(len(times))[-_N_MAPS:]
        wanted = np.linspace(start, times[-1], _N_MAPS + 1)[:-1]
        if include is not None:
            wanted[np.abs(wanted - include).argmin()] = include
    else:
        wanted, margin = np.ravel(at), np.diff(times).max(initial=1e-6)
        if not (
            len(wanted) and times[0] - margin <= min(wanted) <= max(wanted) <= times[-1] + margin
        ):
            raise ValueError(f"at must be times from {times[0]:g} to {times[-1]:g}; got {at}.")
    return np.abs(times - wanted[:, None]).argmin(axis=1)


def _colors(
    row: _Row, samples: Indices, cmap: ColorMap, vmin: float | None, vmax: float | None
) -> dict[str, Any]:
    """Make one colour scale for all the maps of a row."""
    values = row.values[:, samples]
    reach = np.abs(values - row.centre).max()
    if np.isnan(row.centre):
        default = "viridis", Normalize(values.min(), values.max())
    elif "grad" in row.info.get_channel_types():  # drawn as each pair's root mean square
        default = "Reds", Normalize(0, reach)
    else:
        default = "RdBu_r", CenteredNorm(row.centre, reach or 1)
    scale = color_scale(cmap, vmin, vmax, *default)
    return {"cmap": scale["cmap"], "vlim": (scale["norm"].vmin, scale["norm"].vmax)}
