"""Find trials that are there twice, and so would be tested on after being trained on."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from skneuro._types import FROM_A_MODEL, Indices
from skneuro._validation import Trials

_N_PROBES = 16  # values per trial that single out candidates
_TOLERANCE = 1e-6  # a copy may have been through single precision, as in a FIF file
_MIN_BITS = 64
# A noise-free system, such as a network, answers each of a few sounds in the same way every time.
_NOISE_FREE_COPIES, _NOISE_FREE_RESPONSES = 4, 32


def refuse_duplicates(trials: Trials, targets: NDArray[Any], groups: NDArray[Any] | None) -> None:
    """Refuse copies of a trial, unless they lie in one group and so never part."""
    if trials.info is not None and trials.info["description"] == FROM_A_MODEL:
        return  # the same sounds give it the same response, and that is no copy
    originals = _find_originals([trials.data])
    is_copy = originals != np.arange(len(originals))
    if groups is not None:
        is_copy &= groups != groups[originals]
    if is_copy.any() and not _is_noise_free(originals, targets):
        first = is_copy.argmax()
        raise ValueError(
            f"{is_copy.sum()} trial(s) are duplicates: trial {first} equals trial "
            f"{originals[first]}. A decoder would be tested on what it was trained on. Was a run "
            "given twice, or a class over-sampled? Remove the copies."
        )


def refuse_shared(trials: Trials, tested: Trials) -> None:
    """Refuse a test set that shares trials with the training set. Their channels must match."""
    n_shared = _count_shared_events(trials, tested)
    _, *common = np.intersect1d(trials.times.round(6), tested.times.round(6), return_indices=True)
    if not n_shared and len(common[0]):
        sides = [
            part.data[..., times[0] : times[-1] + 1]
            for part, times in zip((trials, tested), common, strict=True)
        ]
        # Differences from the first sample also find trials with another baseline.
        steps = [side[..., 1:_N_PROBES] - side[..., :1] for side in sides]
        n_shared = _count_shared_data(sides) or (steps[0].size and _count_shared_data(steps))
    if n_shared:
        raise ValueError(
            f"X and test share {n_shared} trial(s), so the score would be above chance on noise. "
            "Use cross_decode, which cross-validates over sets that overlap."
        )


def _count_shared_data(sides: list[NDArray[Any]]) -> int:
    """Count the trials of the second array that are also in the first."""
    originals, n_first = _find_originals(sides), len(sides[0])
    if _is_noise_free(originals, np.arange(len(originals)) >= n_first):
        return 0
    return int((originals[n_first:] < n_first).sum())


def _count_shared_events(trials: Trials, tested: Trials) -> int:
    """Count events of one recording on both sides; their data may be cut or filtered apart."""
    if trials.samples is None or tested.samples is None or tested.info is None:
        return 0
    if trials.info["meas_date"] is None or trials.info["meas_date"] != tested.info["meas_date"]:
        return 0
    # Anonymised files have one date, and some of their events coincide by chance. But shared
    # trials make up a whole class, or else their irregular timing coincides for most of one.
    known = set(zip(trials.samples, map(trials.event_names.get, trials.events), strict=True))
    events = zip(tested.samples, map(tested.event_names.get, tested.events), strict=True)
    is_whole = pd.Series([event in known for event in events]).groupby(tested.events).all().any()
    shared = np.isin(tested.samples, trials.samples)
    is_irregular = len(np.unique(np.diff(np.union1d(trials.samples, tested.samples)))) > 4
    is_most = pd.Series(shared).groupby(tested.events).mean().max() > 0.5
    return int(shared.sum()) if is_whole or (is_irregular and is_most) else 0


def _find_originals(parts: list[NDArray[Any]]) -> Indices:
    """Find each trial's first occurrence, among the trials of all `parts` laid end to end."""
    trials = [trial for part in parts for trial in part]
    places = np.linspace(0, trials[0].size - 1, _N_PROBES).astype(np.intp)
    channels, times = np.unravel_index(places, trials[0].shape)
    probes = np.concatenate([part[:, channels, times] for part in parts], dtype=np.float64)
    probes /= np.abs(probes).mean(axis=0) + np.finfo(np.float64).tiny
    # Copies have the same key, so sorting puts them side by side.
    keys, sizes = probes @ np.sqrt(np.arange(2, 2 + _N_PROBES)), np.abs(probes).sum(axis=1)
    order = np.argsort(keys)
    apart = np.diff(keys[order]) > _TOLERANCE * sizes[order[1:]]
    originals = np.arange(len(trials))
    if apart.all():
        return originals
    for candidates in np.split(order, np.flatnonzero(apart) + 1):
        if len(candidates) > 1:
            _link_copies(np.sort(candidates), trials, originals)
    return originals


def _link_copies(candidates: Indices, trials: list[NDArray[Any]], originals: Indices) -> None:
    """Compare whole trials, and point each copy at its original."""
    weights = np.random.default_rng(0).random(trials[0].shape)
    keys = np.array([np.vdot(np.abs(trials[index]), weights) for index in candidates])
    for position, index in enumerate(candidates):
        near = np.abs(keys[:position] - keys[position]) <= _TOLERANCE * keys[position]
        for earlier in candidates[:position][near]:
            if np.allclose(trials[index], trials[earlier], rtol=_TOLERANCE, atol=0):
                if _is_distinctive(trials[index]):
                    originals[index] = earlier
                break


def _is_distinctive(trial: NDArray[Any]) -> bool:
    """Tell whether a trial is too rich to recur by chance, as a flat one or a few spikes may."""
    values, counts = np.unique(trial, return_counts=True)
    n_bits = -counts @ np.log2(counts / trial.size)
    return bool(n_bits >= _MIN_BITS or (len(values) == trial.size > 3 and (values % 1).any()))


def _is_noise_free(originals: Indices, targets: NDArray[Any]) -> bool:
    """Tell whether every class consists of a few responses, each repeated many times."""
    table = pd.Series(originals).groupby(targets).agg(["size", "nunique"])
    is_repeated = table["size"] >= _NOISE_FREE_COPIES * table["nunique"]
    return bool((is_repeated & (table["nunique"] <= _NOISE_FREE_RESPONSES)).all())
