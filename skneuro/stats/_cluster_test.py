"""Permutation tests across subjects, corrected over time and channels."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from skneuro._types import Floats, RandomState
from skneuro._validation import check_choice, check_count, check_number
from skneuro.stats._comparisons import against_chance, between_groups
from skneuro.stats._corrections import (
    ClusterMass,
    beyond,
    connected_regions,
    corrected_p_values,
    make_correction,
)
from skneuro.stats._maps import Maps, check_comparable, gather, in_order_of
from skneuro.stats._neighbours import cell_neighbours, channel_neighbours
from skneuro.stats._result import ClusterResult

_MAX_PERMUTATIONS = 1_000_000


def cluster_test(
    results_or_array: Any,
    *,
    paired_with: Any = None,
    between: ArrayLike | None = None,
    chance: float | None = None,
    tail: int | None = None,
    method: str = "cluster",
    threshold: float | dict[str, float] | None = None,
    n_permutations: int = 1024,
    adjacency: Any = None,
    alpha: float = 0.05,
    times: ArrayLike | None = None,
    train_times: ArrayLike | None = None,
    random_state: RandomState = None,
    n_jobs: int | None = None,
) -> ClusterResult:
    """Test a group against chance, two conditions or two groups, corrected over time.

    Against chance or between conditions, the statistic is a one-sample t, and the null comes from
    flipping whole subjects' signs. Between groups it is Welch's t, and the p-value is the larger
    of two: from moving people between the groups, which is exact if the groups are alike; and from
    a wild bootstrap, which also holds if one group is noisier.

    Parameters
    ----------
    results_or_array : list of DecodingResult, list of mne.Evoked, or array
        One entry per subject. An array has shape (n_subjects, n_times); (n_subjects, n_channels,
        n_times) with `adjacency`; or (n_subjects, n_train_times, n_test_times) with `train_times`.
        If it is a mapping, a mapping or Series in the next two arguments is matched by its keys.
    paired_with : same as `results_or_array`, or None, default=None
        The same subjects, in the same order, in another condition. It is subtracted.
    between : array of shape (n_subjects,) or None, default=None
        Each subject's group, of two. The test is of the first group minus the second, in sorted
        order or in that of a Categorical. With `paired_with`, it compares their differences.
        Groups of unequal size need at least 4 people each.
    chance : float or None, default=None
        The value under the null. Decoding results carry their own, and it drops out of a
        difference. Anything else must state it.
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
        The observed data count as one. If that covers every permutation, the test is exact. At
        most 1,000,000.
    adjacency : matrix of shape (n_channels, n_channels), False or None, default=None
        Which channels are neighbours, as from `mne.channels.find_ch_adjacency`. False means none,
        so that clusters only extend over time. For Evoked, None takes them from the sensors.
    alpha : float, default=0.05
        The corrected p-value up to which a cluster is significant.
    times : array of shape (n_times,) or None, default=None
        In seconds, for an array.
    train_times : array of shape (n_train_times,) or None, default=None
        Says that an array's rows are training times, in the unit of `times`.
    random_state : int, Generator or None, default=None
        Seeds the permutations.
    n_jobs : int or None, default=None
        Threads. None means every core that BLAS may use.

    Returns
    -------
    result : ClusterResult
        The clusters and their p-values.

    References
    ----------
    - Maris and Oostenveld (2007), for cluster mass.
    - Smith and Nichols (2009), for TFCE.
    - Sassenhagen and Draschkow (2019), on why a cluster's edge is no onset.

    Examples
    --------
    >>> import numpy as np
    >>> scores = np.random.default_rng(0).normal(0.5, 0.02, (12, 50))  # simulated
    >>> scores[:, 20:30] += 0.1
    >>> result = cluster_test(scores, chance=0.5, random_state=0)
    >>> bool(result.significant[20:30].all())
    True
    """
    check_choice("method", method, ("cluster", "tfce", "max"))
    method = "tfce" if isinstance(threshold, dict) and method == "cluster" else method
    check_count("n_permutations", n_permutations, maximum=_MAX_PERMUTATIONS)
    check_number("alpha", alpha, 0, 1)
    subjects = gather(results_or_array, "results_or_array")
    paired_with = in_order_of(results_or_array, paired_with, "paired_with")
    between = in_order_of(results_or_array, between, "between")
    shape, is_paired = subjects.values.shape[1:], paired_with is not None
    if tail is None:
        tail = int(subjects.measure == "r2" and not is_paired and between is None)
    if tail not in (-1, 0, 1):
        raise ValueError(f"tail must be -1, 0 or 1; got {tail!r}.")
    axes = _axes(subjects, times, train_times, adjacency)
    neighbours = _neighbours(subjects, axes, adjacency, method)

    values, level = _values_and_chance(subjects, paired_with, chance, between is not None)
    rng = np.random.default_rng(random_state)
    if between is None:
        comparison = against_chance(values, level, n_permutations, tail, rng)
    else:
        comparison = between_groups(values - level, between, n_permutations, rng)
    design = comparison.design
    _warn_if_out_of_reach(design.n_distinct(tail), len(values), alpha)
    correction = make_correction(method, threshold, tail, design.degrees_of_freedom)

    t_values = design.t_values(design.permutations[:1])[:, 0]
    under_each_null = [
        corrected_p_values(null.t_values, null.permutations, correction, tail, neighbours, n_jobs)
        for null in (design, *comparison.safeguards)
    ]
    cell_p_values = np.max(under_each_null, axis=0)
    if isinstance(correction, ClusterMass):
        members = connected_regions(beyond(t_values, tail, correction.threshold), neighbours)
    else:
        members = connected_regions(np.sign(t_values) * (cell_p_values <= alpha), neighbours)
    p_values = np.array([cell_p_values[member].max() for member in members])
    order = np.lexsort(np.array([[-abs(t_values[m].sum()) for m in members], p_values]))
    clusters = np.zeros((len(members), len(t_values)), dtype=bool)
    for mask, index in zip(clusters, order, strict=True):
        mask[members[index]] = True
    return ClusterResult(
        clusters=list(clusters.reshape(-1, *shape)),
        p_values=p_values[order],
        point_p_values=None if method == "cluster" else cell_p_values.reshape(shape),
        t_values=t_values.reshape(shape),
        mean=comparison.mean,
        standard_error=comparison.standard_error,
        chance=float(np.mean(comparison.chance)),
        chance_scores=comparison.chance if np.ptp(comparison.chance) > 1e-12 else None,
        settings={
            "measure": subjects.measure,
            "channel_types": subjects.info and subjects.info.get_channel_types(),
            "paired": is_paired,
            "groups": comparison.group_sizes,
            "n_subjects": len(values),
            "method": method,
            "tail": tail,
            "threshold": getattr(correction, "threshold", vars(correction) or 0.0),
            "n_permutations": len(design.permutations),
            "exact": design.is_exact,
            "alpha": alpha,
            "time_unit": subjects.time_unit if times is None else "s",
            "random_state": random_state,
        },
        **axes,
    )


def _values_and_chance(
    subjects: Maps, paired_with: Any, chance: float | None, has_groups: bool
) -> tuple[Floats, Floats]:
    """Find what is tested, and its value under the null; both (n_subjects, ...)."""
    values, level = subjects.values, subjects.chance
    if paired_with is not None:
        if chance is not None and chance != 0:
            raise ValueError(
                f"chance={chance!r} does not suit a paired test: it drops out of the difference, "
                "which is tested against 0. Leave chance out."
            )
        other = gather(paired_with, "paired_with")
        check_comparable(subjects, other)
        values = values - other.values
        level = 0.0 if level is None or other.chance is None else level - other.chance
    elif chance is not None:
        level = check_number("chance", chance)
    if level is None and not has_groups:
        raise ValueError(
            "chance must be stated: for example 0.5 for two-class AUC, or 0 for amplitudes and "
            "differences."
        )
    return values, np.broadcast_to(0.0 if level is None else level, values.shape)


def _warn_if_out_of_reach(n_distinct: int, n_subjects: int, alpha: float) -> None:
    if 1 / n_distinct > alpha:
        warnings.warn(
            f"With {n_subjects} subjects and {n_distinct} distinct permutations, p is at least "
            f"{1 / n_distinct:.3g}: significance at {alpha:g} is out of reach.",
            stacklevel=3,
        )


def _axes(
    subjects: Maps, times: ArrayLike | None, train_times: ArrayLike | None, adjacency: Any
) -> dict[str, Any]:
    """Name the axes from what the data or the caller say, and never from their shape."""
    shape = subjects.values.shape[1:]
    if times is None:
        times = np.arange(shape[-1]) if subjects.times is None else subjects.times
    axes: dict[str, Any] = {"times": np.asarray(times, dtype=np.float64)}
    if axes["times"].shape != shape[-1:]:
        raise ValueError(f"times has shape {np.shape(times)}, but the data have {shape[-1]} times.")
    train_times = subjects.train_times if train_times is None else train_times
    if train_times is not None:
        if subjects.info is not None or np.shape(train_times) != shape[:-1] or len(shape) == 1:
            raise ValueError(
                f"train_times has shape {np.shape(train_times)}, but it must match the rows of a "
                f"generalisation matrix, and each subject's data have shape {shape}."
            )
        axes["train_times"] = np.asarray(train_times, dtype=np.float64)
    elif subjects.info is not None:
        axes["channels"] = subjects.info.ch_names
    elif len(shape) == 2 and adjacency is not None:
        axes["channels"] = list(range(shape[0]))
    return axes


def _neighbours(
    subjects: Maps, axes: dict[str, Any], adjacency: Any, method: str
) -> sparse.coo_array:
    shape = subjects.values.shape[1:]
    if adjacency is None and len(shape) == 2 and "train_times" not in axes:
        if method == "max" or shape[0] == 1:  # the test does not depend on the neighbours
            adjacency = False
        elif subjects.info is not None:
            adjacency = channel_neighbours(subjects.info)
        else:
            raise ValueError(
                f"The array has shape {subjects.values.shape}, which does not say what its rows "
                "are. For channels, pass adjacency, or adjacency=False if none are neighbours. "
                "For a generalisation matrix, pass train_times."
            )
    return cell_neighbours(shape, adjacency)
