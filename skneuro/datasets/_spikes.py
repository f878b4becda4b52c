"""Turn spike times into counts."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from skneuro._validation import check_memory, check_positive


def bin_spikes(spike_times: Any, duration: float, sfreq: float) -> NDArray[np.float32]:
    """Count spikes in bins. Bin ``j`` runs from ``j / sfreq`` up to the next one's start.

    Parameters
    ----------
    spike_times : array of shape (n_spikes,), or nested lists of them
        In seconds from the sound's start, such as ``spike_times[repeat][unit]``. None marks a unit
        that was not recorded. Spikes outside the bins are left out.
    duration : float
        The sound's length in seconds. A last, incomplete bin is left out.
    sfreq : float
        Bins per second.

    Returns
    -------
    counts : array of shape (..., n_bins)
        With an axis for each level of the lists. What was not recorded is NaN.

    Examples
    --------
    >>> bin_spikes([[0.0, 0.012, 0.018], None], duration=0.03, sfreq=100).tolist()
    [[1.0, 2.0, 0.0], [nan, nan, nan]]
    """
    n_bins = int(check_positive("duration", duration) * check_positive("sfreq", sfreq) + 1e-6)
    check_memory(8 * n_bins, "One spike train", "duration is in seconds, and sfreq in Hz.")

    def count(times: Any) -> NDArray[Any]:
        if times is None:
            return np.full(n_bins, np.nan)
        if len(times) and (times[0] is None or not np.isscalar(times[0])):
            return _stack([count(inner) for inner in times])
        seconds = np.asarray(times, dtype=np.float64)
        if not np.isfinite(seconds).all():
            raise ValueError("A spike time is NaN or infinite. For no spikes, pass an empty list.")
        bins = np.floor(seconds * sfreq + 1e-6)  # so that 0.29 s is in bin 29 at 100 Hz
        return np.bincount(bins[(bins >= 0) & (bins < n_bins)].astype(int), minlength=n_bins)

    if not isinstance(spike_times, list | tuple):
        spike_times = np.asarray(spike_times)
    return count(spike_times).astype(np.float32)


def _stack(parts: list[NDArray[Any]]) -> NDArray[Any]:
    shapes = {part.shape for part in parts if not (part.ndim == 1 and np.isnan(part).all())}
    if len(shapes) > 1:
        raise ValueError(
            f"The lists of spike_times differ in length, and give shapes {sorted(shapes)}. Put "
            "None for a unit that was not recorded."
        )
    return np.array(np.broadcast_arrays(*parts), dtype=np.float32)
