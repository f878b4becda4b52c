"""Sign-flip permutation tests across subjects, on `mne.stats`."""

import warnings
from typing import Any

import mne
import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.stats import t as t_distribution

from skneuro._validation import RandomState, check_choice, check_count, check_number
from skneuro.stats._null import draw_flips, null_maxima, t_statistic
from skneuro.stats._result import ClusterResult
from skneuro.stats._subjects import Floats, Subjects, check_comparable, gather

_TFCE_STEP = 0.2


def cluster_test(
    results_or_array: Any,
    paired_with: Any = None,
    *,
    chance: float | None = None,
    tail: int | None = None,
    method: str = "cluster",
    threshold: float | dict[str, float] | None = None,
    n_permutations: int = 1024,
    adjacency: Any = None,
    alpha: float = 0.05,
    times: ArrayLike | None = None,
    random_state: RandomState = None,
    n_jobs: int | None = None,
) -> ClusterResult:
    """Test a group against chance, or two conditions against each other, corrected over time.

    The statistic is a one-sample t, and the null comes from flipping whole subjects' signs.

    Parameters
    ----------
    results_or_array : list of DecodingResult, list of mne.Evoked, or array
        One entry per subject. An array has shape (n_subjects, n_times), (n_subjects, n_train_times,
        n_test_times) or, with `adjacency`, (n_subjects, n_channels, n_times).
    paired_with : same as `results_or_array`, or None, default=None
        The same subjects in another condition, which is subtracted.
    chance : float or None, default=None
        The value under the null. Decoding results carry their own, and a paired test has 0.
        Anything else must state it.
    tail : {-1, 0, 1} or None, default=None
        Below, either side of, or above chance. None means 0; but 1 for "r2" against chance, since
        cross-validated R^2 falls below 0 when there is no effect.
    method : {"cluster", "tfce", "max"}, default="cluster"
        Cluster mass, threshold-free cluster enhancement, or the maximum t. Only "max" says that an
        effect is present at a given time, so use it for claims about latency.
    threshold : float, dict or None, default=None
        The t that forms clusters; None means p = 0.05. A dict asks for TFCE with MNE's settings,
        by default ``dict(start=0, step=0.2)``.
    n_permutations : int, default=1024
        The observed signs count as one. If that covers every flip, the test is exact.
    adjacency : matrix of shape (n_channels, n_channels), or None, default=None
        Which rows are neighbours, as from `mne.channels.find_ch_adjacency`. None means the adjacent
        rows of a matrix, or the montage's neighbours for Evoked.
    alpha : float, default=0.05
    times : array of shape (n_times,) or None, default=None
        In seconds, for an array.
    random_state : int, Generator or None, default=None
    n_jobs : int or None, default=None
        Threads. None means every core that BLAS may use.

    Returns
    -------
    result : ClusterResult
    """
    subjects = gather(results_or_array, "results_or_array")
    values, level = _values_and_chance(subjects, paired_with, chance)
    effects, shape = values - level, values.shape[1:]
    if tail is None:
        tail = int(subjects.measure == "r2" and paired_with is None)
    if tail not in (-1, 0, 1):
        raise ValueError(f"tail must be -1, 0 or 1; got {tail!r}.")
    check_choice("method", method, ("cluster", "tfce", "max"))
    method = "tfce" if isinstance(threshold, dict) and method == "cluster" else method
    threshold = _resolve_threshold(threshold, method, tail, len(values))
    n_flips = 2 ** (len(values) - (tail == 0))
    n_used = min(check_count("n_permutations", n_permutations), n_flips)
    if 1 / n_used > check_number("alpha", alpha, 0, 1):
        warnings.warn(
            f"With {len(values)} subjects and {n_used} sign flips, p is at least {1 / n_used:.3g}: "
            f"significance at {alpha:g} is out of reach.",
            stacklevel=2,
        )
    axes = _axes(subjects, times, adjacency)
    neighbours = _neighbours(subjects, adjacency)

    # Rounding must not pass for an effect in a cell where every subject is at chance.
    effects[np.abs(effects) <= 1e-14 * np.abs(values)] = 0
    flat = effects.reshape(len(effects), -1)
    t_values = _t_values(flat)
    # A lower tail is the upper tail of the negated data, which MNE's TFCE also gets right.
    flips = draw_flips(len(flat), n_used, tail == 0, np.random.default_rng(random_state))
    members, p_values = _permute(
        -flat if tail < 0 else flat, flips, abs(tail), threshold,
        sparse.coo_array(neighbours.shape) if method == "max" else neighbours,  # lone points
        n_jobs,
    )  # fmt: skip
    point_p_values = None
    if method != "cluster":
        point_p_values = np.ones(len(t_values))
        point_p_values[[member[0] for member in members]] = p_values
        members = _connected(np.sign(t_values) * (point_p_values <= alpha), neighbours)
        p_values = np.array([point_p_values[member].max() for member in members])
    order = np.lexsort(np.array([[-abs(t_values[m].sum()) for m in members], p_values]))
    clusters = np.zeros((len(members), len(t_values)), dtype=bool)
    for mask, index in zip(clusters, order, strict=True):
        mask[members[index]] = True
    return ClusterResult(
        clusters=list(clusters.reshape(-1, *shape)),
        p_values=p_values[order],
        point_p_values=None if point_p_values is None else point_p_values.reshape(shape),
        t_values=t_values.reshape(shape),
        mean=values.mean(axis=0),
        standard_error=values.std(axis=0, ddof=1) / np.sqrt(len(values)),
        chance=float(np.mean(level)),
        settings={
            "measure": subjects.measure,
            "paired": paired_with is not None,
            "n_subjects": len(values),
            "method": method,
            "tail": tail,
            "threshold": threshold,
            "n_permutations": n_used,
            "exact": n_used == n_flips,
            "alpha": alpha,
            "time_unit": subjects.time_unit if times is None else "s",
            "random_state": random_state,
        },
        **axes,
    )


def _values_and_chance(subjects: Subjects, paired_with: Any, chance: Any) -> tuple[Floats, Any]:
    values, own = subjects.values, subjects.chance
    if paired_with is not None:
        other = gather(paired_with, "paired_with")
        check_comparable(subjects, other)
        values = values - other.values
        own = 0.0 if own is None or other.chance is None else own - other.chance
    if chance is None and own is None:
        raise ValueError(
            "chance must be stated: for example 0.5 for two-class AUC, or 0 for amplitudes and "
            "differences."
        )
    return values, own if chance is None else check_number("chance", chance)


def _resolve_threshold(threshold: Any, method: str, tail: int, n_subjects: int) -> Any:
    """Give the threshold for an upper or two-sided tail, whichever sign the user gave it."""
    if threshold is not None and (
        method == "max" or isinstance(threshold, dict) != (method == "tfce")
    ):
        raise ValueError(f"threshold={threshold!r} does not suit method={method!r}.")
    if method == "tfce":
        settings = {"start": 0.0, "step": _TFCE_STEP, **(threshold or {})}
        for key in settings:
            check_choice("A key of threshold", key, ("start", "step", "h_power", "e_power"))
        return {key: abs(value) for key, value in settings.items()}
    if threshold is None and method == "cluster":
        return float(t_distribution.isf(0.05 if tail else 0.025, n_subjects - 1))
    return abs(check_number("threshold", threshold or 0.0))


def _t_values(effects: Floats) -> Floats:
    return t_statistic(effects.sum(axis=0), np.square(effects).sum(axis=0), len(effects))


def _permute(
    effects: Floats, flips: Floats, tail: int, threshold: Any, neighbours: Any, n_jobs: int | None
) -> tuple[list[NDArray[np.intp]], Floats]:
    """Have MNE find the observed clusters, and rank them among the flips' largest."""
    statistic, clusters, _, _ = mne.stats.permutation_cluster_1samp_test(
        effects, threshold, 2, tail, _t_values, neighbours,
        rng=np.random.default_rng(0), buffer_size=None, verbose="error",
    )  # fmt: skip
    members = [np.ravel(cluster) for cluster in clusters]
    if not members:
        return [], np.empty(0)
    masses = np.array([abs(statistic[member].sum()) for member in members])
    null = null_maxima(effects, flips, tail == 0, threshold, neighbours, n_jobs)
    null[0] = masses.max()  # the observed signs, even if rounding moved a t across a threshold
    null.sort()
    return members, (len(null) - np.searchsorted(null, masses * (1 - 1e-10))) / len(null)


def _axes(subjects: Subjects, times: ArrayLike | None, adjacency: Any) -> dict[str, Any]:
    shape = subjects.values.shape[1:]
    if times is None:
        times = np.arange(shape[-1]) if subjects.times is None else subjects.times
    axis = np.asarray(times, dtype=np.float64)
    if axis.shape != shape[-1:]:
        raise ValueError(f"times has shape {axis.shape}, but the data have {shape[-1]} times.")
    axes: dict[str, Any] = {"times": axis}
    if subjects.info is not None:
        axes["channels"] = subjects.info.ch_names
    elif subjects.train_times is not None:
        axes["train_times"] = subjects.train_times
    elif len(shape) == 2 and adjacency is None and shape[0] == shape[1]:
        axes["train_times"] = axis
    elif len(shape) == 2:
        axes["channels"] = list(range(shape[0]))
    return axes


def _neighbours(subjects: Subjects, adjacency: Any) -> Any:
    """Give the adjacency of all cells, flattened in C order."""
    shape = subjects.values.shape[1:]
    if adjacency is None and subjects.info is not None and shape[0] > 1:
        with mne.use_log_level("error"):
            adjacency, names = mne.channels.find_ch_adjacency(subjects.info, None)
        rows = [list(names).index(name) for name in subjects.info.ch_names]
        adjacency = sparse.csr_array(adjacency)[rows][:, rows]
    if adjacency is None:
        return sparse.coo_array(mne.stats.combine_adjacency(*shape))
    matrix = sparse.coo_array(sparse.csr_array(adjacency) != 0, dtype=float)  # MNE joins stored 0s
    if matrix.shape == (np.prod(shape),) * 2:
        return matrix
    if len(shape) != 2 or matrix.shape != (shape[0],) * 2:
        raise ValueError(
            f"adjacency has shape {matrix.shape}, but the data have shape "
            f"{subjects.values.shape}. Their axes must be (n_subjects, n_channels, n_times)."
        )
    return sparse.coo_array(mne.stats.combine_adjacency(matrix.astype(bool), shape[1]))


def _connected(signs: Floats, neighbours: Any) -> list[NDArray[np.intp]]:
    """Group the cells that are not 0 into connected regions of one sign."""
    regions = []
    for cells in (np.flatnonzero(signs > 0), np.flatnonzero(signs < 0)):
        n_regions, labels = connected_components(neighbours.tocsr()[cells][:, cells], False)
        regions += [cells[labels == label] for label in range(n_regions)]
    return regions
