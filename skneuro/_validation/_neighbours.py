"""Which sensors are neighbours."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from skneuro._types import Floats, Info


def channel_neighbours(info: Info, advice: str) -> sparse.csr_array:
    """Find neighbouring sensors. `advice` ends the error about a sensor without a position."""
    return _by_type(info, lambda part: _adjacent(part, advice))


def channels_within(info: Info, radius: float, advice: str) -> sparse.csr_array:
    """Find the sensors that are at most `radius` metres apart."""
    return _by_type(info, lambda part: sparse.csr_array(_distances(part, advice) <= radius))


def is_named_adjacency(given: Any) -> bool:
    """Recognise the pair (matrix, names) that `mne.channels.find_ch_adjacency` returns."""
    return isinstance(given, tuple) and len(given) == 2 and np.ndim(given[0]) == 2


def pick_adjacency(
    matrix: Any, names: Sequence[str], wanted: Sequence[str], argument: str
) -> sparse.csr_array:
    """Take the `wanted` channels, in their order, from a matrix whose rows have these `names`."""
    row_of = {name: row for row, name in enumerate(names)}
    if missing := [name for name in wanted if name not in row_of]:
        raise ValueError(f"{argument} lacks the channels {missing}.")
    rows = [row_of[name] for name in wanted]
    return sparse.csr_array(matrix)[rows][:, rows]


def _by_type(info: Info, find: Callable[[Info], sparse.csr_array]) -> sparse.csr_array:
    """Treat each type of sensor on its own, so that different types are never neighbours."""
    import mne

    types = np.array(info.get_channel_types())
    members = [np.flatnonzero(types == kind) for kind in np.unique(types)]
    blocks = [find(mne.pick_info(info, rows, verbose="error")) for rows in members]
    order = np.argsort(np.concatenate(members))
    return sparse.csr_array(sparse.block_diag(blocks))[order][:, order]


def _adjacent(info: Info, advice: str) -> sparse.csr_array:
    """Ask MNE for its template or triangulation, and else join the nearest sensors."""
    import mne
    from scipy.sparse.csgraph import minimum_spanning_tree
    from scipy.spatial import QhullError

    n_channels = len(info.ch_names)
    if n_channels <= 2:
        return sparse.csr_array(np.ones((n_channels, n_channels)))
    kind = info.get_channel_types()[0]
    if kind in ("mag", "grad") or (kind == "eeg" and not np.isnan(channel_positions(info)).any()):
        try:
            with mne.use_log_level("error"):
                adjacency, names = mne.channels.find_ch_adjacency(info, kind)
            known = [_template_name(name, kind) for name in names]
            rows = [known.index(_template_name(name, kind)) for name in info.ch_names]
            return sparse.csr_array(adjacency)[rows][:, rows]
        except (QhullError, RuntimeError, ValueError):
            pass  # sensors in a line, a gradiometer without its pair, or names of the lab's own
    # Sensors as close as the tree's longest step are joined, which leaves none of them alone.
    distances = _distances(info, advice)
    return sparse.csr_array(distances <= 1.001 * minimum_spanning_tree(distances).max())


def channel_positions(info: Info) -> Floats:
    """Read each sensor's position. MNE marks an unknown one by NaN or by zeros; here it is NaN."""
    positions = np.array([channel["loc"][:3] for channel in info["chs"]])
    is_placed = np.isfinite(positions).all(axis=1) & positions.any(axis=1)
    return np.where(is_placed[:, None], positions, np.nan)


def _distances(info: Info, advice: str) -> Floats:
    from scipy.spatial.distance import pdist, squareform

    positions = channel_positions(info)
    if (unplaced := np.isnan(positions[:, 0])).any():
        raise ValueError(
            f"The channel {info.ch_names[unplaced.argmax()]!r} has no position, so its neighbours "
            f"are unknown. {advice}"
        )
    return squareform(pdist(positions))


def _template_name(name: str, kind: str) -> str:
    """Drop what MEG templates leave out: spaces, and CTF's serial number, as in "MLC11-2908"."""
    return name if kind == "eeg" else name.split("-")[0].replace(" ", "")
