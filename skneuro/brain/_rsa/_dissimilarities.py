"""Dissimilarities between sounds: a layer's, and a brain's in whatever form users have them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.spatial.distance import squareform

from skneuro._extras import import_extra
from skneuro._types import Floats
from skneuro._validation import check_memory, check_sounds
from skneuro.brain._brain_data import BrainData, check_data
from skneuro.brain._encoding._kernel_ridge import unit_gains

_MIN_UNITS = 3  # for a correlation between two patterns


@dataclass(frozen=True)
class BrainDissimilarities:
    """A brain's, with the sounds that they are between.

    Attributes
    ----------
    data : BrainData
        The distinct sounds, set to be recorded as means over time.
    values : array of shape (n_repeats, n_times, n_pairs)
        Pairs are in the order of SciPy's ``pdist``. A repeat may be a person.
    times : array of shape (n_times,) or None
        In seconds. None means that there is no time axis.
    """

    data: BrainData
    values: Floats
    times: Floats | None


def dissimilarities(patterns: NDArray[Any], distance: str) -> Floats:
    """Standardise the units of (n_sounds, n_units), and compare every pair of sounds."""
    rsatoolbox = import_extra("rsatoolbox")
    mean = patterns.mean(axis=0, dtype=float)
    gains = unit_gains(mean, patterns.std(axis=0, dtype=float))
    if not gains.any():
        return np.zeros(len(patterns) * (len(patterns) - 1) // 2)
    units = ((patterns - mean) * gains)[:, gains > 0]
    # A pattern whose units are all equal has no correlation with another.
    is_flat = units.shape[1] < _MIN_UNITS or np.ptp(units, axis=1).min() < 1e-6 * units.std()
    method = "euclidean" if is_flat else distance
    return rsatoolbox.rdm.calc_rdm(rsatoolbox.data.Dataset(units), method).get_vectors()[0]


def read_brain(
    sounds: Any, given: Any, sfreq: float, out_sfreq: float | None, repeats: bool, distance: str
) -> BrainDissimilarities:
    """Read the argument `responses_or_rdms` of `rsa`."""
    names = list(sounds) if isinstance(sounds, Mapping) else None
    sounds = sounds if names is None else list(sounds.values())
    n_sounds = len(check_sounds(sounds, sfreq))
    given = _in_order(list(given.values()) if isinstance(given, Mapping) else given, names)
    items = given if isinstance(given, list | tuple) else [given]
    if all(hasattr(item, "to_rdms") or hasattr(item, "get_vectors") for item in items):
        rdms = [item.to_rdms() if hasattr(item, "to_rdms") else item for item in items]
        # Without named sounds, everyone is put in the first person's order.
        names = names or next(iter(_condition_names(rdms[0])), None)
        people: list[Any] = [_from_rdms(one, names, n_sounds) for one in rdms]
        times = people[0][1]
        if not all(np.array_equal(own, times) for _, own in people):
            raise ValueError("The dissimilarities differ in their times. Crop and resample alike.")
        values = np.concatenate([values for values, _ in people])
    elif (matrices := _from_arrays(given, n_sounds)) is not None:
        values, times = matrices[:, None], None
    else:
        data = check_data(sounds, given, sfreq, out_sfreq, repeats, aligned=False)
        return _from_responses(data, distance, getattr(given, "times", None))
    if not np.isfinite(values).all():
        raise ValueError("The dissimilarities have NaN or infinite values.")
    data = check_data(sounds, np.zeros(n_sounds), sfreq, None, False)
    if len(data.sounds) < n_sounds:
        raise ValueError("Each row of a dissimilarity matrix needs its own sound, but some repeat.")
    return BrainDissimilarities(data, values, times)


def _in_order(given: Any, names: list[Any] | None) -> Any:
    """Sort labelled tables like the named sounds, and a matrix's columns like its rows."""
    if isinstance(given, list | tuple):
        return [_in_order(one, names) for one in given]
    if not isinstance(given, pd.DataFrame):
        return given
    if names is not None and set(names) == set(given.index):
        given = given.loc[names]
    elif names is not None and not isinstance(given.index, pd.RangeIndex):
        raise ValueError(f"The sounds are named {names}, but the rows {given.index.tolist()}.")
    return given[given.index] if set(given.columns) == set(given.index) else given


def _condition_names(rdms: Any) -> list[list[str]]:
    """List the descriptors that tell all conditions apart, but for rsatoolbox's own numbering."""
    lists = [list(map(str, v)) for key, v in rdms.pattern_descriptors.items() if key != "index"]
    return [names for names in lists if len(set(names)) == len(names)]


def _from_arrays(given: Any, n_sounds: int) -> Floats | None:
    """Return (n_matrices, n_pairs), or None if these are responses and not dissimilarities."""
    if isinstance(given, list | tuple) and len({np.shape(one) for one in given}) > 1:
        return None
    n_pairs = n_sounds * (n_sounds - 1) // 2
    shape: Any = () if hasattr(given, "ch_names") else np.shape(given)
    if len(shape) in (1, 2) and shape[-1] == n_pairs and not isinstance(given, pd.DataFrame):
        if shape == (n_sounds, n_pairs):
            raise ValueError(
                f"An array of shape {shape} could hold each sound's responses, or each person's "
                "dissimilarities. Pass responses as a DataFrame, or dissimilarities as squares."
            )
        return np.atleast_2d(np.asarray(given, dtype=float))
    if len(shape) not in (2, 3) or shape[-2:] != (n_sounds, n_sounds):
        return None
    matrices = np.asarray(given, dtype=float).reshape(-1, n_sounds, n_sounds)
    for half in (np.tri(n_sounds, k=-1, dtype=bool), np.tri(n_sounds, k=-1, dtype=bool).T):
        if not np.nan_to_num(matrices[:, ~half]).any():  # only one triangle is filled in
            return np.array([squareform(np.where(half, m, m.T), checks=False) for m in matrices])
    tolerance = 1e-5 * np.nanmax(np.abs(matrices))
    if not np.allclose(matrices, matrices.mT, rtol=0, atol=tolerance, equal_nan=True):
        if shape[0] == n_sounds:
            return None
        raise ValueError("A dissimilarity matrix must be symmetric.")
    if np.any(np.abs(matrices.diagonal(axis1=1, axis2=2)) > tolerance):
        raise ValueError(
            "The matrix is symmetric, but its diagonal is not 0. If it holds similarities, such as "
            "correlations, pass 1 minus them. Otherwise set its diagonal to 0."
        )
    return np.array([squareform(matrix, checks=False) for matrix in matrices])


def _from_rdms(rdms: Any, names: list[Any] | None, n_sounds: int) -> tuple[Floats, Floats | None]:
    """Read rsatoolbox's object, and put it in the sounds' order."""
    if rdms.n_cond != n_sounds:
        raise ValueError(f"There are {n_sounds} sounds, but {rdms.n_cond} conditions.")
    if names is not None:
        wanted = [str(name) for name in names]
        known = [*_condition_names(rdms), list(map(str, range(n_sounds)))]
        order = next((one for one in known if sorted(one) == sorted(wanted)), None)
        if order is None:
            raise ValueError(f"The conditions must be {wanted}, but some are named {known[0]}.")
        rdms = rdms.copy()
        rdms.reorder([order.index(name) for name in wanted])
    vectors = rdms.get_vectors()
    if "time" not in rdms.rdm_descriptors:
        return vectors[:, None], None
    times, codes, counts = np.unique(
        rdms.rdm_descriptors["time"], return_inverse=True, return_counts=True
    )
    if np.ptp(counts):
        raise ValueError("Each time needs the same number of dissimilarity matrices.")
    return np.stack([vectors[codes == code] for code in range(len(times))], axis=1), times


def _from_responses(data: BrainData, distance: str, times: Any) -> BrainDissimilarities:
    """Compare the sounds in each repeat, if all have the same ones, and else in their means."""
    n_times = min(one.shape[2] for one in data.trials)
    is_recorded = ~np.isnan(data.trials[0][..., 0]).all(axis=0)
    trials = [one[:, is_recorded, :n_times] for one in data.trials]
    is_even = len({len(one) for one in trials}) == 1 and not any(
        np.isnan(one).any() for one in trials
    )
    if not is_even:
        trials = [mean[None, :, :n_times] for mean in data.means(slice(None))]
    n_values = len(trials[0]) * n_times * len(trials) ** 2 / 2
    check_memory(32 * n_values, "These dissimilarities", "Average the repeats, or use fewer times.")
    patterns = np.transpose(trials, (1, 3, 0, 2))  # repeats, times, sounds, targets
    values = np.array([[dissimilarities(now, distance) for now in repeat] for repeat in patterns])
    if data.out_sfreq is not None and times is None:
        times = np.arange(n_times) / data.out_sfreq
    return BrainDissimilarities(replace(data, out_sfreq=None), values, times)
