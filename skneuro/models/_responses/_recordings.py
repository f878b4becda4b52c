"""Sounds' features and the responses to them, in one form for every model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from skneuro._types import Floats, Indices, SoundsLike, TrialsLike
from skneuro._validation import Trials, check_trials, check_unmasked, is_epochs


@dataclass(frozen=True)
class Responses:
    """Validated responses. The arrays may be the user's own, so nothing may write to them.

    Attributes
    ----------
    repeats : list of arrays of shape (n_repeats, n_channels, n_times)
        One for each row of the input. A trace that was not recorded is NaN throughout.
    has_channel_axis : bool
        Whether the user's array had one.
    epochs : Trials or None
        What they were read from, if that was Epochs.
    """

    repeats: list[NDArray[Any]]
    has_channel_axis: bool
    epochs: Trials | None = None

    @cached_property
    def counts(self) -> Floats:
        """How often each channel was recorded for each row: (n_rows, n_channels)."""
        return np.array([np.sum(~np.isnan(one[..., 0]), axis=0) for one in self.repeats], float)

    @property
    def is_array(self) -> bool:
        """Whether they are single trials of one length, with every channel recorded."""
        shapes = {one.shape for one in self.repeats}
        return len(shapes) == 1 and shapes.pop()[0] == 1 and bool(self.counts.all())

    def take(self, rows: Sequence[int] | Indices) -> Self:
        """Keep some rows."""
        return replace(self, repeats=[self.repeats[row] for row in rows])

    def as_given(self) -> Any:
        """Return a plain array if they make one, so that any estimator can take them."""
        if not self.is_array:
            return self
        data = np.concatenate(self.repeats)
        return data if self.has_channel_axis else data[:, 0]

    def align(self, values: Any, name: str) -> NDArray[Any]:
        """Return one value per row, from an array or from the name of a metadata column."""
        rows = self.epochs or Trials(np.empty((len(self.repeats), 0, 0)), np.empty(0))
        return rows.align(values, name)

    def average(self, rows: Sequence[int] | Indices) -> Floats:
        """Average the recorded traces of equally long rows. A channel that has none is 0."""
        total = sum(np.nansum(self.repeats[row], axis=0, dtype=np.float64) for row in rows)
        return total / np.maximum(self.counts[rows].sum(axis=0), 1)[:, None]

    def mean_and_sd(self) -> tuple[Floats, Floats]:
        """Describe each channel over all its recorded values, with shape (n_channels, 1)."""
        n_values = np.array([one.shape[2] for one in self.repeats]) @ self.counts
        if not n_values.all():
            raise ValueError(
                f"Channel {n_values.argmin()} of y was not recorded: y has NaN there for every "
                "sound that the model is fitted on. Drop that channel."
            )
        total = sum(np.nansum(one, axis=(0, 2), dtype=np.float64) for one in self.repeats)
        mean = (total / n_values)[:, None]
        squares = sum(np.nansum(np.square(one - mean), axis=(0, 2)) for one in self.repeats)
        return mean, np.sqrt(squares / n_values)[:, None]

    def are_rates(self) -> bool:
        """Tell spike counts and rates from signed signals, and from those on a large offset."""
        if any((one < 0).any() for one in self.repeats):
            return False
        mean, sd = self.mean_and_sd()
        return bool(np.median(mean - 5 * sd) < 0)


def check_features(X: SoundsLike) -> list[NDArray[Any]]:
    """Validate a model's inputs, and list them with shape (n_features, n_times)."""
    if not _is_ragged(X):
        return list(check_trials(X).data)
    inputs = [check_trials(np.asarray(x)[None], name=f"X[{i}]").data[0] for i, x in enumerate(X)]
    if len(widths := sorted({len(x) for x in inputs})) > 1:
        raise ValueError(f"The inputs in X differ in their number of features: {widths}.")
    return inputs


def check_responses(y: TrialsLike | Responses) -> Responses:
    """Validate Epochs, or an entry of shape ([[n_repeats,] n_channels,] n_times) for each sound."""
    if isinstance(y, Responses):
        return y
    if y is None:
        raise ValueError("This regressor requires y to be passed, but the target y is None.")
    if is_epochs(y):
        trials = check_trials(y, name="y")
        return Responses(list(trials.data[:, None]), True, trials)
    check_unmasked(y, "y")
    entries = [np.asarray(entry) for entry in (y if isinstance(y, list | tuple) else np.asarray(y))]
    n_dimensions = {entry.ndim for entry in entries}
    if n_dimensions not in ({1}, {2}, {3}):
        raise ValueError(
            f"y has shape {(len(entries), *min((e.shape for e in entries), default=()))}, but a "
            "response has a value per time step. Give y the shape (n_sounds, [[n_repeats,] "
            "n_channels,] n_times)."
        )
    repeats = [_check_traces(entry, row) for row, entry in enumerate(entries)]
    if len(widths := sorted({one.shape[1] for one in repeats})) > 1:
        raise ValueError(
            f"The entries of y differ in their number of channels: {widths}. Give a channel that "
            "was not recorded for a sound a trace of NaN."
        )
    return Responses(repeats, n_dimensions != {1})


def pair(X: SoundsLike | list[NDArray[Any]], responses: Responses) -> list[Any]:
    """List the input of each response. Lazy Epochs may have dropped some on loading."""
    kept = None if responses.epochs is None else responses.epochs.kept
    if kept is not None and len(X) == len(kept) != len(responses.repeats):
        return [X[row] for row in np.flatnonzero(kept).tolist()]
    if len(X) != len(responses.repeats):
        raise ValueError(f"X has {len(X)} trials, but y has {len(responses.repeats)}.")
    return list(X)


def cut_to_responses(inputs: list[NDArray[Any]], responses: Responses) -> list[NDArray[Any]]:
    """Drop the last step or two of inputs that outlast their responses. Refuse other lengths.

    An encoder has a step at each end of a sound, so it gives one more than the sound has bins.
    """
    lengths = [one.shape[2] for one in responses.repeats]
    for row, (x, n_times) in enumerate(zip(inputs, lengths, strict=True)):
        if not 0 <= x.shape[1] - n_times <= (2 if n_times >= 100 else 1):
            ratio = (n_times - 1) / max(1, x.shape[1] - 1)
            rate = f"{ratio:.4g} times its present rate ({100 * ratio:.4g} Hz in place of 100)"
            if responses.epochs is not None:
                rate = f"the rate of y, {responses.epochs.sfreq:g} Hz"
            raise ValueError(
                f"X has {x.shape[1]} time steps, but y has {n_times}, in row {row}. Make the "
                f"sounds span the responses exactly, and set the encoder's out_sfreq to {rate}."
            )
    return [x[:, :n_times] for x, n_times in zip(inputs, lengths, strict=True)]


def _is_ragged(X: SoundsLike) -> bool:
    return isinstance(X, list | tuple) and len({np.shape(row) for row in X}) > 1


def _check_traces(entry: NDArray[Any], row: int) -> NDArray[Any]:
    if entry.dtype.kind not in "fiubO" or entry.size == 0:
        raise ValueError(f"y[{row}] must hold real numbers; got {entry.shape} of {entry.dtype}.")
    traces = entry.astype(np.float64) if entry.dtype.kind in "bO" else entry
    traces = traces.reshape((1,) * (3 - entry.ndim) + entry.shape)
    is_usable = np.isfinite(traces).all(axis=2) | np.isnan(traces).all(axis=2)
    if not is_usable.all():
        raise ValueError(
            f"y has NaN or infinity in trial {row}, channel {np.argwhere(~is_usable)[0, 1]}. "
            "Repair it, or set that whole trace to NaN to mark it as not recorded."
        )
    return traces
