"""Name the axes of the maps from what the data or the caller say, and never from their shape."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skneuro.stats._maps import Maps


def name_axes(
    subjects: Maps,
    times: ArrayLike | None = None,
    train_times: ArrayLike | None = None,
    freqs: ArrayLike | None = None,
    has_adjacency: bool = False,
) -> dict[str, Any]:
    """Map each axis's name to its coordinates: numbers as an array, and names as a list."""
    shape = subjects.values.shape[1:]
    if subjects.axes is not None:
        axes = dict(subjects.axes)
    else:
        dims = _array_dims(len(shape), train_times is not None, freqs is not None, has_adjacency)
        axes = {dim: np.arange(size) for dim, size in zip(dims, shape, strict=False)}
    for argument, dim, points in [
        ("times", "test_time" if "test_time" in axes else "time", times),
        ("train_times", "train_time", train_times),
        ("freqs", "frequency", freqs),
    ]:
        if points is None:
            continue
        if dim not in axes or np.shape(points) != (len(axes[dim]),):
            raise ValueError(
                f"{argument} has shape {np.shape(points)}, but each subject's data have shape "
                f"{shape}, with the axes {tuple(axes)}."
            )
        axes[dim] = np.asarray(points, dtype=np.float64)
    return {dim: _coordinates(dim, points) for dim, points in axes.items()}


def _array_dims(n_axes: int, generalizes: bool, has_freqs: bool, has_adjacency: bool) -> list[str]:
    """Follow MNE's order: channels, frequencies, times."""
    dims = ["train_time", "test_time"] if generalizes and n_axes > 1 else ["time"]
    n_left = n_axes - len(dims)
    if n_left > 2:
        raise ValueError("An array with five axes must be a generalisation. Pass train_times.")
    if n_left == 2 or (n_left == 1 and has_freqs):
        dims.insert(0, "frequency")
    if len(dims) < n_axes:
        dims.insert(0, "channel" if has_adjacency else "row")
    return dims


def _coordinates(dim: str, points: Any) -> Any:
    if dim.endswith("time"):
        return np.asarray(points, dtype=np.float64)
    if dim.endswith("frequency"):  # integers are indices, and floats are Hz
        return np.asarray(points)
    return np.asarray(points).tolist()
