"""Which cells of a map are neighbours, and so may join into a cluster."""

import functools
import math
from typing import Any

from scipy import sparse

from skneuro._validation import channel_neighbours, is_named_adjacency, pick_adjacency
from skneuro.stats._maps import Maps

_ADVICE = (
    "Use set_montage or pass adjacency. adjacency=False clusters each channel over time alone, and "
    "method='max' needs no neighbours."
)


def find_neighbours(
    subjects: Maps, dims: list[str], adjacency: Any, is_needed: bool
) -> sparse.csr_array:
    """Build the symmetric adjacency of all cells, flattened in C order.

    Consecutive times and frequencies are neighbours. `adjacency` is for the first axis or for all
    cells, and False joins no rows. Without it, channels take their neighbours from the data.
    """
    shape = subjects.values.shape[1:]
    is_ordered = dims[0].endswith(("time", "frequency"))
    if adjacency is None and not is_ordered:
        adjacency = _row_neighbours(subjects, dims[0], is_needed)
    if is_named_adjacency(adjacency):  # MNE's has the bad channels too
        matrix, names = adjacency
        wanted = names if subjects.info is None else subjects.info.ch_names
        adjacency = pick_adjacency(matrix, names, wanted, "adjacency")
    along = [sparse.eye_array(size, k=1) for size in shape]
    if adjacency is False:
        if len(shape) > 1 or not is_ordered:
            along[0] = sparse.csr_array((shape[0], shape[0]))
    elif adjacency is not None:
        given = sparse.csr_array(sparse.csr_array(adjacency) != 0, dtype=float)  # no stored zeros
        if given.shape not in [(shape[0],) * 2, (math.prod(shape),) * 2]:
            raise ValueError(
                f"adjacency has shape {given.shape}, but each subject's data have shape {shape}. "
                "The data's axes must be (n_subjects, n_channels, n_times), or (n_subjects, "
                "n_channels, n_freqs, n_times)."
            )
        along = [given, *along[1:]] if given.shape[0] == shape[0] else [given]
    along = [sparse.triu(axis + axis.T, 1) for axis in along]
    forward = functools.reduce(lambda outer, inner: sparse.kronsum(inner, outer), along)
    return sparse.csr_array(forward + forward.T != 0)


def _row_neighbours(subjects: Maps, dim: str, is_needed: bool) -> Any:
    if dim == "channel" and subjects.adjacency is not None:
        return subjects.adjacency
    if not is_needed or subjects.values.shape[1] == 1 or dim not in ("channel", "row"):
        return False
    if subjects.info is not None:
        return channel_neighbours(subjects.info, _ADVICE)
    if dim == "channel":
        raise ValueError("Channels need adjacency, or adjacency=False if none are neighbours.")
    raise ValueError(
        f"The array has shape {subjects.values.shape}, which does not say what its rows are. For "
        "channels, pass adjacency, or adjacency=False if none are neighbours. For a generalisation "
        "matrix, pass train_times. For frequencies, pass freqs."
    )
