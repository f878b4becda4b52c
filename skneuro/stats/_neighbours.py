"""Which cells of a map are neighbours, and so may join into a cluster."""

from typing import Any

import mne
import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial import QhullError
from scipy.spatial.distance import pdist, squareform

from skneuro._types import Info


def cell_neighbours(shape: tuple[int, ...], adjacency: Any) -> sparse.coo_array:
    """Build the adjacency of all cells of `shape`, flattened in C order.

    `adjacency` is for the rows or for all cells. None joins consecutive rows, and False none.
    """
    if adjacency is None or (adjacency is False and len(shape) == 1):
        return sparse.coo_array(mne.stats.combine_adjacency(*shape))
    given = sparse.eye_array(shape[0]) if adjacency is False else adjacency
    matrix = sparse.coo_array(sparse.csr_array(given) != 0, dtype=float)  # without stored zeros
    if len(shape) == 2 and matrix.shape == (shape[0],) * 2:
        return sparse.coo_array(mne.stats.combine_adjacency(matrix.astype(bool), shape[1]))
    if matrix.shape != (np.prod(shape),) * 2:
        raise ValueError(
            f"adjacency has shape {matrix.shape}, but each subject's data have shape {shape}. "
            "The data's axes must be (n_subjects, n_channels, n_times)."
        )
    return matrix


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
