"""Turn the `searchlight` argument into each channel's neighbourhood."""

import warnings
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from skneuro._validation import (
    Trials,
    channel_neighbours,
    channels_within,
    check_positive,
    is_named_adjacency,
    pick_adjacency,
)

_FORMS = "searchlight must be True, a radius in metres such as 0.05, or a square adjacency matrix"
_ADVICE = "Use set_montage, or pass an adjacency matrix as searchlight."
_LARGER_THAN_A_HEAD = 1.0  # metres


def find_neighbourhoods(searchlight: Any, trials: Trials) -> sparse.csr_array | None:
    """Return a boolean matrix whose row i marks channel i and its neighbours, or None for none."""
    is_switch = isinstance(searchlight, bool | np.bool_)
    if searchlight is None or (is_switch and not searchlight):
        return None
    if is_switch or isinstance(searchlight, Real):
        if trials.info is None:
            raise ValueError(
                "An array has no sensor positions, so searchlight must be an adjacency matrix of "
                f"shape ({trials.n_channels}, {trials.n_channels}). Or pass Epochs with a montage."
            )
        if is_switch:
            matrix = channel_neighbours(trials.info, _ADVICE)
        else:
            matrix = channels_within(trials.info, _check_radius(searchlight), _ADVICE)
    elif isinstance(searchlight, pd.DataFrame) and set(searchlight.index) == set(searchlight):
        square = _read_matrix(searchlight[searchlight.index])
        is_labelled = isinstance(searchlight.index[0], str)
        matrix = (
            _by_name(square, list(searchlight.index), trials)
            if is_labelled
            else _fit_to_channels(square, trials)
        )
    elif is_named_adjacency(searchlight):
        matrix = _by_name(_read_matrix(searchlight[0]), list(searchlight[1]), trials)
    else:
        matrix = _fit_to_channels(_read_matrix(searchlight), trials)
    with_centres = sparse.csr_array((matrix + sparse.eye_array(trials.n_channels)) != 0)
    with_centres.sort_indices()
    return with_centres


def _check_radius(radius: Any) -> float:
    if isinstance(radius, Integral):  # may be meant as a count, or as centimetres
        raise ValueError(f"{_FORMS}; got the whole number {radius}.")
    if check_positive("searchlight", radius) >= _LARGER_THAN_A_HEAD:
        warnings.warn(
            f"searchlight={radius:g} is a radius in metres, so it takes in the whole head.",
            stacklevel=5,
        )
    return float(radius)


def _read_matrix(given: Any) -> sparse.csr_array:
    try:
        matrix = sparse.csr_array(given if sparse.issparse(given) else np.asarray(given, float))
    except (TypeError, ValueError) as error:
        raise ValueError(f"{_FORMS}; got {given!r:.60}.") from error
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"{_FORMS}; got shape {matrix.shape}.")
    matrix, n_channels = matrix.astype(np.float64), matrix.shape[0]
    if not (np.isfinite(matrix.data) & (matrix.data >= 0)).all():
        raise ValueError("The searchlight's matrix has NaN, infinite or negative entries.")
    if (matrix.data % 1).any() and matrix.count_nonzero() >= n_channels * (n_channels - 1):
        raise ValueError(
            "The searchlight's matrix looks like distances, which would make all channels "
            "neighbours. Pass distances <= radius."
        )
    return matrix


def _by_name(matrix: sparse.csr_array, names: list[str], trials: Trials) -> sparse.csr_array:
    if len(names) != matrix.shape[0]:
        raise ValueError(f"searchlight has {len(names)} names for {matrix.shape[0]} rows.")
    if trials.info is None:
        return _fit_to_channels(matrix, trials)
    return pick_adjacency(matrix, names, trials.info.ch_names, "searchlight")


def _fit_to_channels(matrix: sparse.csr_array, trials: Trials) -> sparse.csr_array:
    """Drop the channels that are not decoded. MNE's matrices include the bad ones."""
    if matrix.shape[0] == trials.n_channels:
        return matrix
    if trials.info is not None:
        kinds = set(trials.info.get_channel_types())
        same_kind = [name for name, kind in trials.all_channels.items() if kind in kinds]
        for names in (same_kind, list(trials.all_channels)):
            if len(names) == matrix.shape[0]:
                return _by_name(matrix, names, trials)
    raise ValueError(
        f"searchlight has shape {matrix.shape}, but {trials.n_channels} channels are decoded. It "
        "needs a row and a column for each."
    )
