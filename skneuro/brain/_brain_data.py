"""Sounds and a brain's responses to them, in one form: a mean response to each distinct sound."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from skneuro._types import Floats, Indices, Sound, SoundsLike
from skneuro._validation import (
    Trials,
    check_positive,
    check_sfreq,
    check_sounds,
    check_trials,
    check_unmasked,
    find_distinct,
    is_epochs,
    rows_by_place,
)
from skneuro.encoders import count_steps


@dataclass(frozen=True)
class BrainData:
    """Validated data. The arrays may be the user's own, so nothing may write to them.

    Attributes
    ----------
    sounds : list of arrays of shape (n_samples,)
        The distinct ones.
    trials : list of arrays of shape (n_repeats, n_targets, n_times)
        The responses to each. One value per sound is one time step. NaN was not recorded.
    sfreq, out_sfreq : float
        The rates of both in Hz. `out_sfreq` is None for one value per sound.
    firsts, places : arrays of shape (n_sounds,) and (n_rows,)
        Each sound's first row in the user's input, and each row's sound.
    targets : array of shape (n_targets,)
        Their names, or their numbers.
    """

    sounds: list[Sound]
    trials: list[NDArray[Any]]
    sfreq: float
    out_sfreq: float | None
    firsts: Indices
    places: Indices
    targets: NDArray[Any]

    def means(self, targets: slice) -> list[NDArray[Any]]:
        """Average the repeats of some targets: (n_targets, n_times) for each sound."""
        return [_mean(one[:, targets]) for one in self.trials]

    def ceiling(self, targets: slice, test_folds: Sequence[Indices]) -> Floats:
        """Estimate a perfect model's correlation with `means` in a fold; NaN without repeats."""
        means = self.means(targets)
        squares, freedom, n_steps_over_repeats = np.zeros((3, len(means[0])))
        for one in self.trials:
            counts, n_steps = np.sum(~np.isnan(one[:, targets, 0]), axis=0), one.shape[2]
            if len(one) > 1:
                squares += np.nansum((one[:, targets] - _mean(one[:, targets])) ** 2, axis=(0, 2))
            freedom += np.maximum(counts - 1, 0) * n_steps
            n_steps_over_repeats += n_steps / np.maximum(counts, 1)
        noise = squares / np.where(freedom, freedom, np.nan) * n_steps_over_repeats
        noise /= sum(mean.shape[1] for mean in means)
        in_folds = (np.hstack([means[sound] for sound in fold]) for fold in test_folds)
        total = np.mean([values.var(axis=1, ddof=1) for values in in_folds], axis=0)
        return np.sqrt(np.maximum(1 - noise / np.where(total > 0, total, np.nan), 0))


def check_data(
    sounds: SoundsLike,
    responses: Any,
    sfreq: Any,
    out_sfreq: float | None,
    repeats: Any,
    aligned: bool = True,
) -> BrainData:
    """Validate the arguments that `encode` describes, and gather the repeats of each sound.

    Unless time courses must be `aligned` with their sounds, they may have any length.
    """
    waveforms = check_sounds(sounds, check_sfreq(sfreq))
    names = getattr(responses, "columns", None)
    if is_epochs(responses):
        epochs = check_trials(responses, name="responses")
        if epochs.kept is not None and len(waveforms) == len(epochs.kept):
            waveforms = [waveforms[row] for row in np.flatnonzero(epochs.kept)]
        if out_sfreq is not None and not np.isclose(out_sfreq, epochs.sfreq or 0):
            raise ValueError(f"out_sfreq={out_sfreq:g}, but the Epochs have {epochs.sfreq:g} Hz.")
        responses, out_sfreq, names = epochs.data, epochs.sfreq, epochs.channel_names
        if aligned:
            waveforms, responses = _align_epochs(waveforms, sfreq, epochs)
    elif isinstance(responses, pd.DataFrame):
        if text := responses.select_dtypes(exclude=["number", "bool"]).columns.tolist():
            raise ValueError(f"The columns {text} of responses are not numbers. Drop them.")
        responses = responses.to_numpy(float, na_value=np.nan)
    check_unmasked(responses, "responses")
    entries = list(responses if isinstance(responses, list | tuple) else np.asarray(responses))
    if len(entries) != len(waveforms):
        raise ValueError(
            f"There are {len(waveforms)} sounds, but responses has {len(entries)} rows. Its first "
            "axis must run over the sounds."
        )
    has_times = out_sfreq is not None or np.ndim(entries[0]) - bool(repeats) >= 2
    entries = [check_entry(one, row, has_times, bool(repeats)) for row, one in enumerate(entries)]
    _check_targets(entries)
    if has_times:
        out_sfreq = _check_rate(waveforms, entries, sfreq, out_sfreq)
        for row, (sound, one) in enumerate(zip(waveforms, entries, strict=True)):
            if aligned:
                _check_length(count_steps(len(sound), sfreq, out_sfreq), one.shape[2], row)
    firsts, places = find_distinct(waveforms)
    trials = [_gather([entries[row] for row in rows]) for rows in rows_by_place(places)]
    _check_gaps(trials, firsts)
    targets = np.arange(entries[0].shape[1]) if names is None else np.asarray(names)
    distinct = [waveforms[row] for row in firsts]
    return BrainData(distinct, trials, float(sfreq), out_sfreq, firsts, places, targets)


def check_entry(entry: ArrayLike, row: int, has_times: bool, repeats: bool) -> NDArray[Any]:
    """Bring one sound's responses to the shape (n_repeats, n_targets, n_times)."""
    values = np.asarray(entry)
    if values.dtype.kind not in "fiub" or values.size == 0 or values.ndim > 3:
        raise ValueError(
            "responses must hold numbers in the shape (n_sounds, [n_repeats,] n_targets"
            f"[, n_times]); row {row} has the shape {values.shape} and the type {values.dtype}."
        )
    values = values if has_times else values[..., None]
    if values.ndim < 1 + repeats:
        raise ValueError(f"Row {row} of responses has too few axes for its times or repeats.")
    values = values[:, None] if repeats and values.ndim == 2 else values
    values = values.reshape((1,) * (3 - values.ndim) + values.shape)
    is_usable = np.isfinite(values).all(axis=2) | np.isnan(values).all(axis=2)
    if not is_usable.all():
        raise ValueError(
            f"responses has NaN or infinity in row {row}, target {np.argwhere(~is_usable)[0, 1]}. "
            "Repair it, or set that whole trial to NaN to mark it as not recorded."
        )
    return values


def mean_responses(y: Any) -> list[NDArray[Any]]:
    """Validate time courses, and average their repeats: (n_targets, n_times) for each sound."""
    entries = [check_entry(one, row, has_times=True, repeats=False) for row, one in enumerate(y)]
    _check_targets(entries)
    _check_gaps(entries, np.arange(len(entries)))
    return list(map(_mean, entries))


def cut_to(features: Sequence[NDArray[Any]], y: Sequence[NDArray[Any]]) -> list[NDArray[Any]]:
    """Give each sound's (n_units, n_steps) the length of its responses."""
    if len(features) != len(y):
        raise ValueError(f"There are {len(features)} sounds, but {len(y)} responses.")
    for row, (x, one) in enumerate(zip(features, y, strict=True)):
        _check_length(x.shape[-1], one.shape[-1], row)
    return [x[:, : one.shape[-1]] for x, one in zip(features, y, strict=True)]


def _check_length(n_steps: int, n_responses: int, row: int) -> None:
    if not 0 <= n_steps - n_responses <= 2:
        raise ValueError(
            f"Sound {row} spans {n_steps} time steps, but its responses have {n_responses}. Check "
            "their rates, and pad the sounds with silence, before or after, so that they span the "
            "responses."
        )


def _mean(trials: NDArray[Any]) -> NDArray[Any]:
    """Average over the first axis. A target that was never recorded is 0, and so constant."""
    counts = np.sum(~np.isnan(trials[..., :1]), axis=0)
    return np.nansum(trials, axis=0, dtype=float) / np.maximum(counts, 1)


def _gather(entries: list[NDArray[Any]]) -> NDArray[Any]:
    n_times = min(one.shape[2] for one in entries)
    return entries[0] if len(entries) == 1 else np.concatenate([e[..., :n_times] for e in entries])


def _check_targets(entries: list[NDArray[Any]]) -> None:
    if len(widths := sorted({one.shape[1] for one in entries})) > 1:
        raise ValueError(f"The rows of responses differ in their number of targets: {widths}.")


def _check_gaps(trials: list[NDArray[Any]], rows: Indices) -> None:
    is_missing = np.array([np.isnan(one[..., 0]).all(axis=0) for one in trials])
    if len(gaps := np.argwhere(is_missing & ~is_missing.all(axis=0))):
        raise ValueError(
            f"Target {gaps[0, 1]} has only NaN for the sound in row {rows[gaps[0, 0]]}, but values "
            "for others. Leave out that sound or that target."
        )


def _check_rate(
    sounds: list[Sound], entries: list[NDArray[Any]], sfreq: float, out_sfreq: float | None
) -> float:
    if out_sfreq is None:
        longest = int(np.argmax(list(map(len, sounds))))
        out_sfreq = _spanning_rate(len(sounds[longest]) / sfreq, entries[longest].shape[2])
    return check_positive("out_sfreq", out_sfreq)


def _align_epochs(sounds: list[Sound], sfreq: float, epochs: Trials) -> tuple[list[Sound], Any]:
    """Make sounds and epochs span the same time. A sound starts at time 0."""
    times, step = epochs.times, 1 / (epochs.sfreq or 1)
    if times[0] > step / 2 or times[-1] <= 0:
        raise ValueError(
            f"Sounds start at 0 s, but the Epochs run from {times[0]:g} to {times[-1]:g} s."
        )
    n_before, n_lead = np.sum(times < -step / 2), round(-times[0] * sfreq)
    if n_before and all(abs(len(sound) / sfreq - np.ptp(times)) < 2.5 * step for sound in sounds):
        # They may hold the baseline too, as those of `stimuli.Stimulus` do.
        if any(sound[: n_lead - 1].any() for sound in sounds):
            raise ValueError(
                f"The sounds last as long as the Epochs, so they could start at {times[0]:g} s or "
                "at 0. For the first, pass epochs.shift_time(0, relative=False); for the second, "
                "epochs.crop(tmin=0)."
            )
        sounds = [sound[n_lead:] for sound in sounds]
    n_samples = round((len(times) - n_before - 0.5) * step * sfreq)
    fitted = {id(s): np.pad(s[:n_samples], (0, max(0, n_samples - len(s)))) for s in sounds}
    return [fitted[id(sound)] for sound in sounds], epochs.data[..., n_before:]


def _spanning_rate(seconds: float, n_steps: int) -> float:
    """Find the rate at which steps span a sound. They may have one more or less at its end."""
    rates = (n_steps + np.array([0, -1, 1])) / seconds
    for rate in rates:
        for unit in (5, 16):  # recorders' rates are multiples of these
            if rate > 1 and abs(rate - (nearest := unit * round(rate / unit))) * seconds < 0.1:
                return nearest
    return float(rates[0])
