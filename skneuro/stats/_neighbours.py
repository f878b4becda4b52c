"""Which cells of a map are neighbours, and so may join into a cluster."""

import functools
import math
from typing import Any

import mne
import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial import QhullError
from scipy.spatial.distance import pdist, squareform

from skneuro._types import Info
from skneuro.stats._maps import Maps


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
        return channel_neighbours(subjects.info)
    if dim == "channel":
        raise ValueError("Channels need adjacency, or adjacency=False if none are neighbours.")
    raise ValueError(
        f"The array has shape {subjects.values.shape}, which does not say what its rows are. For "
        "channels, pass adjacency, or adjacency=False if none are neighbours. For a generalisation "
        "matrix, pass train_times. For frequencies, pass freqs."
    )


def channel_neighbours(info: Info) -> sparse.csr_array:
    """Find neighbouring sensors. Sensors of different types are never neighbours."""
    types = np.array(info.get_channel_types())
    members = [np.flatnonzero(types == kind) for kind in np.unique(types)]
    blocks = [_within_type(mne.pick_info(info, rows, verbose="error")) for rows in members]
    order = np.argsort(np.concatenate(members))
    return sparse.csr_array(sparse.block_diag(blocks))[order][:, order]


def _within_type(info: Info) -> sparse.csr_array:
    """Ask MNE for its template or triangulation, and else join the nearest sensors."""
    n_channels = len(info.ch_names)
    if n_channels <= 2:
        return sparse.csr_array(np.ones((n_channels, n_channels)))
    positions = np.array([channel["loc"][:3] for channel in info["chs"]])
    unplaced = ~np.isfinite(positions).all(axis=1) | ~positions.any(axis=1)
    kind = info.get_channel_types()[0]
    if kind in ("mag", "grad") or (kind == "eeg" and not unplaced.any()):
        try:
            with mne.use_log_level("error"):
                adjacency, names = mne.channels.find_ch_adjacency(info, kind)
            known = [_template_name(name, kind) for name in names]
            rows = [known.index(_template_name(name, kind)) for name in info.ch_names]
            return sparse.csr_array(adjacency)[rows][:, rows]
        except (QhullError, RuntimeError, ValueError):
            pass  # sensors in a line, a gradiometer without its pair, or names of the lab's own
    if unplaced.any():
        raise ValueError(
            f"The channel {info.ch_names[unplaced.argmax()]!r} has no position, so its neighbours "
            "are unknown. Use set_montage or pass adjacency. adjacency=False clusters each "
            "channel over time alone, and method='max' needs no neighbours."
        )
    # Sensors as close as the tree's longest step are joined, which leaves none of them alone.
    distances = squareform(pdist(positions))
    return sparse.csr_array(distances <= 1.001 * minimum_spanning_tree(distances).max())


def _template_name(name: str, kind: str) -> str:
    """Drop what MEG templates leave out: spaces, and CTF's serial number, as in "MLC11-2908"."""
    return name if kind == "eeg" else name.split("-")[0].replace(" ", "")
