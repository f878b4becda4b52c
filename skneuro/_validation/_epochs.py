"""Turn arrays, `mne.Epochs`, `EpochsTFR` and lists of them into one array of trials."""

import sys
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from skneuro._types import Floats, Indices, Mask, Picks
from skneuro._validation._arguments import check_number, check_positive
from skneuro._validation._channels import pick_channels

_MAX_LISTED = 30


@dataclass(frozen=True)
class Trials:
    """Validated trials. `data` may be the user's own array, so nothing may write to it.

    Attributes
    ----------
    data : array of shape (n_trials, n_channels * n_freqs, n_times)
        With frequencies, each channel has a row for each of them in turn.
    times : array of shape (n_times,)
        In seconds if `sfreq` is known, else in samples.
    sfreq : float or None
    info : mne.Info or None
    events, metadata : the event codes and the metadata table of Epochs, or None
    kept : boolean array or None
        Which of the given epochs survived loading, if they were lazy.
    event_names : dict of int to str
        The name of each event code.
    samples : array of shape (n_trials,) or None
        Where each epoch's event lies in its recording.
    parts : array of shape (n_trials,) or None
        Which entry of a list each trial came from, if the entries hold several trials.
    freqs : array of shape (n_freqs,) or None
        Floats in Hz, or the integers from 0 if an array's frequencies are not known.
    all_channels : dict of str to str
        The type of every channel of the Epochs, whether it was picked or not.
    confounds : array of shape (n_trials, n_confounds) or None
        What is to be regressed out of the data.
    """

    data: NDArray[Any]
    times: Floats
    sfreq: float | None = None
    info: Any = None
    events: Any = None
    metadata: Any = None
    kept: Mask | None = None
    event_names: dict[int, str] = field(default_factory=dict)
    samples: NDArray[np.integer] | None = None
    parts: NDArray[np.integer] | None = None
    freqs: NDArray[Any] | None = None
    all_channels: dict[str, str] = field(default_factory=dict)
    confounds: Floats | None = None

    @property
    def n_freqs(self) -> int:
        """The rows that each channel has in `data`."""
        return 1 if self.freqs is None else len(self.freqs)

    @property
    def n_channels(self) -> int:
        """The number of channels."""
        return self.data.shape[1] // self.n_freqs

    @property
    def channel_names(self) -> NDArray[Any]:
        """The channels' names, or their indices for an array."""
        return np.arange(self.n_channels) if self.info is None else np.array(self.info.ch_names)

    @cached_property
    def sums(self) -> Floats:
        """Each trial's sum over time, of shape (n_trials, n_channels * n_freqs)."""
        with np.errstate(invalid="ignore", over="ignore"):
            return np.einsum("nct->nc", self.data, dtype=np.float64)

    def take(self, rows: Indices) -> Self:
        """Keep the trials at the rising indices `rows`."""
        if len(rows) == len(self.data):
            return self
        per_trial = {key: getattr(self, key) for key in ("events", "samples", "parts", "confounds")}
        return replace(
            self,
            data=self.data[rows],
            metadata=None if self.metadata is None else self.metadata.iloc[rows],
            kept=None,
            **{key: values[rows] for key, values in per_trial.items() if values is not None},
        )

    def align(self, values: Any, name: str) -> NDArray[Any]:
        """Return one value per trial, from an array or from the name of a metadata column."""
        if isinstance(values, str):
            columns = [] if self.metadata is None else list(self.metadata.columns)
            if values not in columns:
                raise ValueError(f"{name}={values!r} is not among the metadata columns {columns}.")
            values = self.metadata[values]
        values = _as_column(values)
        if self.kept is not None and values.shape[:1] == self.kept.shape:
            values = values[self.kept]
        if values.shape[:1] != self.data.shape[:1]:
            raise ValueError(
                f"There are {len(self.data)} trials, but {name} has shape {values.shape}."
            )
        return values

    def with_channels(self, names: list[str] | None, n_channels: int, name: str = "X") -> Self:
        """Put the channels in the order that a fitted estimator saw, by name where possible."""
        if names is not None and self.info is not None and names != self.info.ch_names:
            missing = [channel for channel in names if channel not in self.info.ch_names]
            if missing:
                raise ValueError(f"{name} lacks the channels {missing}, or marks them as bad.")
            order = [self.info.ch_names.index(channel) for channel in names]
            info = sys.modules["mne"].pick_info(self.info, order, verbose="error")
            rows = np.arange(self.data.shape[1]).reshape(self.n_channels, -1)[order].ravel()
            return replace(self, data=self.data[:, rows], info=info)
        if self.n_channels != n_channels:
            raise ValueError(f"{name} has {self.n_channels} channels, but fit saw {n_channels}.")
        return self

    def require_freqs(self, freqs: NDArray[Any] | None, name: str = "X") -> None:
        """Require the frequencies that a fitted estimator saw."""
        if not _same_freqs(self.freqs, freqs):
            ours, theirs = (
                "no frequencies" if axis is None else f"the frequencies {axis.round(3).tolist()}"
                for axis in (self.freqs, freqs)
            )
            raise ValueError(f"{name} has {ours}, but the training data have {theirs}.")


def is_epochs(X: Any) -> bool:
    """Tell whether `X` is `mne.Epochs`, `EpochsTFR` or a list of them, without importing MNE."""
    first = X[0] if isinstance(X, list | tuple) and X else X
    if not any(kind.__module__.startswith("mne.") for kind in type(first).__mro__):
        return False
    return isinstance(first, sys.modules["mne"].BaseEpochs) or _is_tfr(first)


def check_trials(
    X: Any,
    *,
    sfreq: float | None = None,
    tmin: float = 0.0,
    picks: Picks = None,
    name: str = "X",
    allow_freqs: bool = False,
    freqs: ArrayLike | None = None,
) -> Trials:
    """Validate trials without modifying them, and without copying an array of floats.

    Parameters
    ----------
    X : array of shape (n_trials, n_channels, n_times) or (n_trials, n_times), Epochs, or a list
    sfreq, tmin : float
        The time axis of an array. Epochs carry their own.
    picks : str, list, slice or None
        The channels to take from Epochs, as in MNE. None means the good data channels.
    name : str
        What errors call `X`.
    allow_freqs : bool
        Also take `EpochsTFR`, and arrays of shape (n_trials, n_channels, n_freqs, n_times).
    freqs : array of shape (n_freqs,) or None
        The frequencies of such an array, in Hz.
    """
    if is_epochs(X):
        parts = list(X) if isinstance(X, list | tuple) else [X]
        if _is_tfr(parts[0]) and not allow_freqs:
            raise TypeError(f"{name} is EpochsTFR, but this needs trials over time alone.")
        trials = _from_epochs(parts, picks)
        if freqs is not None and not _same_freqs(trials.freqs, np.asarray(freqs, np.float64)):
            raise ValueError(f"freqs differ from those of {name}, which carries its own. Drop it.")
        if sfreq is not None and not np.isclose(sfreq, trials.sfreq or sfreq):
            raise ValueError(f"sfreq={sfreq:g}, but the epochs are at {trials.sfreq:g} Hz.")
    elif picks is not None:
        raise ValueError("picks chooses channels of Epochs. Index an array yourself.")
    else:
        data = _as_array(X, name, allow_freqs)
        step = 1.0 if sfreq is None else check_positive("sfreq", sfreq)
        times = check_number("tmin", tmin) + np.arange(data.shape[-1]) / step
        trials = Trials(_stack_freqs(data), times, sfreq, freqs=_check_freqs(freqs, data, name))
    # A sum finds NaN and infinity without a mask as large as the data.
    finite = np.isfinite(trials.sums)
    if not finite.all():
        trial, row = np.argwhere(~finite)[0]
        label = repr(trials.channel_names[row // trials.n_freqs].item())
        raise ValueError(
            f"{name} has NaN or infinity in trial {trial}, channel {label}. Drop or repair it."
        )
    return trials


def check_same_times(first: NDArray[Any], second: NDArray[Any], what: str) -> None:
    """Require two time axes to agree."""
    if first.shape != second.shape or not np.allclose(first, second, rtol=0, atol=1e-6):
        axes = [f"{len(t)} times from {t[0]:g} to {t[-1]:g}" for t in (first, second)]
        raise ValueError(
            f"{what} have different time axes: {axes[0]}, and {axes[1]}. Crop and resample them "
            "to match."
        )


def check_unmasked(X: Any, name: str) -> None:
    """Refuse a masked array, or a list of them, that hides values. NumPy would drop the mask."""
    if not isinstance(X, list | tuple | np.ma.MaskedArray):
        return
    for index, row in enumerate(X):
        if np.ma.is_masked(row):
            raise ValueError(
                f"{name}[{index}] has masked values, which cannot be left out one by one. Drop "
                "that entry, or fill the values in."
            )


def _as_column(values: Any) -> NDArray[Any]:
    """Convert to an array in which masked entries are None, and NaN among text stays NaN."""
    if np.ma.is_masked(values):
        return np.where(values.mask, np.array(None), values.data.astype(object))
    column = np.asarray(values)
    if column.dtype.kind == "U" and isinstance(values, list | tuple):
        as_given = np.asarray(values, dtype=object)
        if any(value != value for value in as_given.flat):  # only NaN differs from itself
            return as_given
    return column


def _is_tfr(X: Any) -> bool:
    return hasattr(X, "freqs") and isinstance(X, sys.modules["mne"].time_frequency.EpochsTFR)


def _same_freqs(first: NDArray[Any] | None, second: NDArray[Any] | None) -> bool:
    if first is None or second is None:
        return first is second
    both_in_hz = first.dtype.kind == second.dtype.kind == "f"
    return first.shape == second.shape and (not both_in_hz or np.allclose(first, second))


def _check_freqs(freqs: ArrayLike | None, data: NDArray[Any], name: str) -> NDArray[Any] | None:
    if freqs is None:
        return np.arange(data.shape[2]) if data.ndim == 4 else None
    values = np.array(freqs, dtype=np.float64)
    if data.ndim != 4 or values.shape != data.shape[2:3]:
        raise ValueError(
            f"freqs has shape {values.shape} and {name} has {data.shape}, but they must be "
            "(n_freqs,) and (n_trials, n_channels, n_freqs, n_times)."
        )
    if not (np.isfinite(values).all() and (np.diff(values) > 0).all()):
        raise ValueError("freqs must be finite and rising.")
    return values


def _stack_freqs(data: NDArray[Any]) -> NDArray[Any]:
    """Merge the axes of channels and frequencies. For an array in C order that is a view."""
    return data.reshape(len(data), -1, data.shape[-1]) if data.ndim == 4 else data


def _as_array(X: Any, name: str, allow_freqs: bool) -> NDArray[Any]:
    check_unmasked(X, name)
    expected = f"{name} must be Epochs or an array of shape (n_trials, n_channels, n_times)"
    if allow_freqs:
        expected += ", or EpochsTFR or an array of shape (n_trials, n_channels, n_freqs, n_times)"
    if hasattr(X, "toarray"):
        raise TypeError(f"{expected}, not a sparse matrix.")
    try:
        data = np.asarray(X)
    except ValueError as error:
        raise ValueError(f"{expected}, but its trials differ in shape.") from error
    if data.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {name} must be real, as power is.")
    if data.ndim not in ((2, 3, 4) if allow_freqs else (2, 3)):
        raise ValueError(f"{expected}; got {data.shape or type(X).__name__}. Reshape your data.")
    if data.size == 0:
        empty = "sample" if len(data) == 0 else "feature"
        raise ValueError(
            f"{name} has 0 {empty}(s) (shape={data.shape}) while a minimum of 1 is required."
        )
    if data.dtype not in (np.float32, np.float64):
        data = data.astype(np.float64)
    return data[:, None] if data.ndim == 2 else data


def _from_epochs(parts: list[Any], picks: Picks) -> Trials:
    import mne
    import pandas as pd

    first, channels = parts[0], pick_channels(parts[0].info, picks)
    names = [first.ch_names[index] for index in channels]
    freqs, loaded, kept = _freqs_of(first), [], []
    codes: dict[str, int] = {}
    for part in parts:
        check_same_times(first.times, part.times, "The epochs in the list")
        if part.ch_names != first.ch_names or set(part.info["bads"]) != set(first.info["bads"]):
            raise ValueError("The epochs in the list differ in their channels or bad channels.")
        if any(codes.setdefault(key, code) != code for key, code in part.event_id.items()):
            raise ValueError("The epochs in the list give one event name different codes.")
        if not _same_freqs(_freqs_of(part), freqs):
            raise ValueError("The epochs in the list differ in their frequencies.")
        with mne.use_log_level("error"):  # loading drops bad epochs, so it works on a copy
            loaded.append(part if freqs is not None or part.preload else part.copy().load_data())
        kept.append(np.isin(part.selection, loaded[-1].selection))
    loaded = [part for part in loaded if len(part)]
    if not loaded:
        raise ValueError("No epoch is left: all were dropped. See epochs.drop_log.")
    every_channel = names == first.ch_names
    arrays = [_data_of(part, None if every_channel else channels) for part in loaded]
    tables = [part.metadata for part in loaded]
    events, sizes = np.concatenate([part.events for part in loaded]), list(map(len, loaded))
    # scikit-learn splits Epochs into a list of single trials, which is no pooling.
    is_pooled = len(sizes) > 1 and max(sizes) > 1
    event_names: dict[int, str] = {}
    for key, code in codes.items():
        event_names[code] = f"{event_names[code]}+{key}" if code in event_names else key
    data = _as_array(arrays[0] if len(arrays) == 1 else np.concatenate(arrays), "Epochs", True)
    return Trials(
        _stack_freqs(data),
        first.times.copy(),
        _sfreq_of(first),
        mne.pick_info(first.info, channels, verbose="error"),
        events=events[:, 2],
        metadata=None if any(table is None for table in tables) else pd.concat(tables),
        kept=np.concatenate(kept),
        event_names=event_names,
        samples=events[:, 0],
        parts=np.repeat(np.arange(len(sizes)), sizes) if is_pooled else None,
        freqs=freqs,
        all_channels=dict(zip(first.ch_names, first.info.get_channel_types(), strict=True)),
    )


def _freqs_of(epochs: Any) -> Floats | None:
    return np.array(epochs.freqs, dtype=np.float64) if _is_tfr(epochs) else None


def _sfreq_of(epochs: Any) -> float:
    """Read the rate. An `EpochsTFRArray` of decimated power may carry the recording's own."""
    sfreq, times = epochs.info["sfreq"], epochs.times
    actual = (len(times) - 1) / (times[-1] - times[0]) if len(times) > 1 else sfreq
    return float(sfreq if np.isclose(actual, sfreq) else actual)


def _data_of(epochs: Any, channels: list[int] | None) -> NDArray[Any]:
    """Read these channels. None means all, which takes no copy."""
    if not _is_tfr(epochs):
        return epochs.get_data(channels, copy=False)
    if epochs.data.ndim == 5:
        raise ValueError("The EpochsTFR has an axis of tapers. Compute it with output='power'.")
    return epochs.data if channels is None else epochs.data.take(channels, axis=1)


def count_events(names: Iterable[str]) -> str:
    """List events with their counts, for a message."""
    counts = pd.Series(list(names), dtype=object).value_counts()
    listed = [f"{name!r} ({count})" for name, count in sorted(counts[:_MAX_LISTED].items())]
    if len(counts) > _MAX_LISTED:
        listed.append(f"and {len(counts) - _MAX_LISTED} rarer ones")
    return ", ".join(listed)
