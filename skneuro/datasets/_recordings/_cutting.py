"""Filter one run with MNE, and sample its trials on a time axis that includes 0."""

from dataclasses import dataclass
from typing import Any

import mne
import numpy as np
from numpy.typing import NDArray

from skneuro._types import BaseEpochs, BaseRaw, Floats, Indices, Info, Mask
from skneuro._validation import check_below_nyquist, check_memory, data_channels
from skneuro.datasets._recordings._events import Timeline
from skneuro.datasets._recordings._person import ACROSS_GAP, ANNOTATED, OUTSIDE
from skneuro.datasets._recordings._settings import Settings

# For continuous recordings. A stronger high-pass filter would smear effects back in time.
DEFAULT_RATE = 128.0
_DEFAULT_WINDOW, _DEFAULT_BAND = (-0.2, 0.8), (0.1, 30.0)
_MAX_UPSAMPLING = 10
# MNE's low-pass filters stop at 1.25 times their edge, which is then the new Nyquist frequency.
_EDGE_PER_RATE = 0.4
_SPLINE_DEGREE = 5


@dataclass(frozen=True)
class Cut:
    """The trials of one run.

    Attributes
    ----------
    data : array of shape (n_whole_trials, n_channels, n_times)
    times : array of shape (n_times,)
        In seconds.
    info : mne.Info
    reasons : array of shape (n_events,)
        Why an event has no trial, or "" if it has one.
    """

    data: Floats
    times: Floats
    info: Any
    reasons: NDArray[np.object_]


def check_rate(sfreq: float, recorded: float) -> None:
    """Refuse a sampling rate far above that of the recording, both in Hz."""
    if sfreq > _MAX_UPSAMPLING * recorded:
        raise ValueError(
            f"sfreq={sfreq:g} Hz is above the limit of {_MAX_UPSAMPLING * recorded:g} Hz, which is "
            f"{_MAX_UPSAMPLING} times the rate of the recording. Lower sfreq."
        )


def window(settings: Settings) -> tuple[float, float]:
    """Choose the start and end of a continuous recording's trials, in seconds."""
    tmin = _DEFAULT_WINDOW[0] if settings.tmin is None else settings.tmin
    tmax = _DEFAULT_WINDOW[1] if settings.tmax is None else settings.tmax
    if not tmin < tmax:
        raise ValueError(f"The window of {tmin:g} to {tmax:g} s must rise.")
    return tmin, tmax


def cut_recording(
    raw: BaseRaw, samples: NDArray[np.int64], timeline: Timeline, settings: Settings, sfreq: float
) -> Cut:
    """Filter a continuous recording in place, and cut a trial at each of the `samples`."""
    tmin, tmax = window(settings)
    recorded, n_channels = raw.info["sfreq"], len(raw.ch_names)
    check_memory(16 * raw.n_times * n_channels, "The recording", "Crop it, or cut epochs first.")
    check_memory(
        24 * len(samples) * n_channels * (tmax - tmin) * sfreq,
        "Cutting the epochs",
        "Lower sfreq, shorten tmin to tmax, or choose fewer conditions.",
    )
    times = np.arange(round(tmin * sfreq), round(tmax * sfreq) + 1) / sfreq
    positions = np.round(times * recorded, 6)
    offsets = np.arange(np.floor(positions[0]), np.ceil(positions[-1]) + 1).astype(np.int64)

    raw.load_data()
    gaps = np.r_[timeline.gaps, _missing_stretches(raw, timeline)]
    reasons = np.full(len(samples), "", dtype=object)
    first, last = samples + offsets[0], samples + offsets[-1]
    for reason, spans in [(ACROSS_GAP, gaps), (ANNOTATED, timeline.bad_spans)]:
        for start, stop in spans:
            reasons[(first < stop) & (last >= start)] = reason
    reasons[(first < 0) | (last >= raw.n_times)] = OUTSIDE

    usual_high = _DEFAULT_BAND[1] if _DEFAULT_BAND[1] < recorded / 2 else 0
    l_freq = _DEFAULT_BAND[0] if settings.l_freq is None else settings.l_freq
    h_freq = usual_high if settings.h_freq is None else settings.h_freq
    raw.set_annotations(_as_edges(gaps, raw.n_times, recorded))
    _filter(raw, l_freq, h_freq, sfreq)
    if raw.info["projs"]:
        raw.apply_proj()

    windows = samples[reasons == "", None] + offsets
    data = np.empty((len(windows), n_channels, len(times)))
    for index, kind in enumerate(raw.get_channel_types()):  # one by one, to save memory
        trials = raw.get_data([index])[0][windows]
        data[:, index] = _sample(trials, positions - offsets[0], is_signal=kind != "stim")
    return Cut(data, times, _at_rate(raw.info, sfreq), reasons)


def cut_epochs(epochs: BaseEpochs, rows: Indices, settings: Settings, sfreq: float) -> Cut:
    """Take the `rows` of stored epochs, and filter, crop and resample them as far as asked."""
    recorded, stored = epochs.info["sfreq"], epochs.times
    start, stop = stored[[0, -1]]
    if sfreq != recorded:
        start, stop = _intended(start, recorded), _intended(stop, recorded)
    first, last = int(np.ceil(round(start * sfreq, 6))), int(np.floor(round(stop * sfreq, 6)))
    if settings.tmin is not None:
        first = max(first, round(settings.tmin * sfreq))
    if settings.tmax is not None:
        last = min(last, round(settings.tmax * sfreq))
    if first > last:
        raise ValueError(
            f"tmin and tmax leave nothing of its epochs, from {stored[0]:g} to {stored[-1]:g} s."
        )
    n_values = len(rows) * len(epochs.ch_names) * (last - first + 1)
    check_memory(24 * n_values, "Resampling", "Lower sfreq.")
    times = np.arange(first, last + 1) / sfreq
    positions = np.round((times - stored[0]) * recorded, 6)

    epochs = epochs[rows]
    picks = [epochs.ch_names.index(name) for name in data_channels(epochs.info)]
    if (missing := ~np.isfinite(epochs.get_data(copy=False))[:, picks]).any():
        trial, channel, time = np.unravel_index(missing.argmax(), missing.shape)
        raise ValueError(
            f"Channel {epochs.ch_names[picks[channel]]!r} has NaN or infinity in epoch "
            f"{rows[trial]}, at {stored[time]:g} s. Drop that epoch, or exclude the channel."
        )
    _filter(epochs, settings.l_freq, settings.h_freq, sfreq)
    source = epochs.get_data(copy=False)
    data = np.empty((len(rows), len(epochs.ch_names), len(times)))
    for index, kind in enumerate(epochs.get_channel_types()):
        data[:, index] = _sample(source[:, index], positions, is_signal=kind != "stim")
    return Cut(data, times, _at_rate(epochs.info, sfreq), np.full(len(rows), "", dtype=object))


def _intended(time: float, sfreq: float) -> float:
    """Undo the rounding of a window's end to a sample: -0.1 s is stored as -0.0996 s at 512 Hz.

    Otherwise files with the same window and different rates could get different time axes.
    """
    nearest = round(time, 2)
    return nearest if abs(nearest - time) * sfreq < 1.001 else time


def _missing_stretches(raw: BaseRaw, timeline: Timeline) -> NDArray[np.int64]:
    """Refuse NaN, unless it is annotated as bad. Then it is a gap, which filters must not cross."""
    spans = np.r_[timeline.bad_spans, timeline.gaps].clip(0)
    is_annotated = np.zeros(raw.n_times, dtype=bool)
    for start, stop in spans:
        is_annotated[start:stop] = True
    is_missing = np.zeros(raw.n_times, dtype=bool)
    for name in data_channels(raw.info):
        is_missing |= ~np.isfinite(raw.get_data([raw.ch_names.index(name)])[0])
        if (unexplained := is_missing & ~is_annotated).any():
            raise ValueError(
                f"Channel {name!r} has NaN or infinity at "
                f"{unexplained.argmax() / raw.info['sfreq']:g} s. Exclude the channel, or annotate "
                "that stretch as bad, as mne.preprocessing.annotate_nan does."
            )
    return _stretches(is_missing)


def _stretches(mask: Mask) -> NDArray[np.int64]:
    """Find the start and end of each run of True, as an array of shape (n_runs, 2)."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def _as_edges(gaps: NDArray[np.int64], n_times: int, sfreq: float) -> Any:
    """Make the annotations at which MNE's filters stop. They may not touch one another."""
    is_skipped = np.zeros(n_times, dtype=bool)
    for start, stop in gaps.clip(0):
        is_skipped[start:stop] = True
    joins = [
        (start, start)
        for start in np.unique(gaps[:, 0])
        if 0 < start < n_times and not is_skipped[start - 1 : start + 1].any()
    ]
    starts, stops = np.array([*_stretches(is_skipped), *joins]).reshape(-1, 2).T
    return mne.Annotations(starts / sfreq, (stops - starts) / sfreq, "edge")


def _filter(data: Any, l_freq: float | None, h_freq: float | None, sfreq: float) -> None:
    """Apply the pass band in place, narrowed if it would alias at the new rate `sfreq`."""
    recorded = data.info["sfreq"]
    if h_freq:
        check_below_nyquist("h_freq", h_freq, recorded)
    if sfreq < recorded:
        h_freq = min(h_freq or np.inf, _EDGE_PER_RATE * sfreq)
    if l_freq and h_freq and l_freq >= h_freq:  # MNE would take this for a band-stop filter
        raise ValueError(
            f"l_freq={l_freq:g} Hz must be below h_freq={h_freq:g} Hz, which is at most "
            f"{_EDGE_PER_RATE:g} times a lowered sfreq."
        )
    if l_freq or h_freq:
        kinds = data.get_channel_types()
        picks = [index for index, kind in enumerate(kinds) if kind not in ("stim", "misc")]
        data.filter(l_freq or None, h_freq or None, picks=picks)


def _sample(trials: Floats, positions: Floats, *, is_signal: bool) -> Floats:
    """Read `trials`, of shape (n_trials, n_samples), at `positions` that may lie between samples.

    MNE's resampling keeps an epoch's first time and stretches the rest to a whole number of
    samples, which shifts peaks and loses time 0. A spline through low-passed data does neither.
    """
    from scipy.interpolate import make_interp_spline

    n_samples, nearest = trials.shape[1], np.round(positions)
    if not (is_signal and len(trials)) or np.array_equal(nearest, positions):
        return trials[:, nearest.astype(int).clip(0, n_samples - 1)]
    degree = min(_SPLINE_DEGREE, n_samples - 1)
    spline = make_interp_spline(np.arange(n_samples), trials, degree, axis=1, check_finite=False)
    return spline(positions.clip(0, n_samples - 1))


def _at_rate(info: Info, sfreq: float) -> Any:
    """Copy `info` with another rate. MNE allows that only by resampling something."""
    if sfreq == info["sfreq"]:
        return info
    empty = mne.EvokedArray(np.zeros((len(info.ch_names), 2)), info)
    return empty.resample(sfreq, npad=0, verbose="error").info
