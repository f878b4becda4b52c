"""Permutation tests across subjects, corrected over channels, frequencies and times."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from skneuro._threads import workers
from skneuro._types import Floats, Indices, Info, RandomState
from skneuro._validation import check_choice, check_count, check_number
from skneuro.stats._axes import name_axes
from skneuro.stats._comparisons import Comparison, Questions, standard_error, values_and_chance
from skneuro.stats._corrections import Correction, Ranking, label_regions, make_correction
from skneuro.stats._designs import Design
from skneuro.stats._maps import Maps, gather, gather_conditions, in_order_of
from skneuro.stats._neighbours import find_neighbours
from skneuro.stats._result import ClusterMasks, ClusterResult

_MAX_PERMUTATIONS = 1_000_000


def cluster_test(
    results_or_array: Any,
    *,
    paired_with: Any = None,
    between: ArrayLike | None = None,
    covariate: ArrayLike | None = None,
    chance: float | None = None,
    tail: int | None = None,
    method: str = "cluster",
    threshold: float | dict[str, float] | None = None,
    n_permutations: int = 1024,
    adjacency: Any = None,
    alpha: float = 0.05,
    times: ArrayLike | None = None,
    train_times: ArrayLike | None = None,
    freqs: ArrayLike | None = None,
    random_state: RandomState = None,
    n_jobs: int | None = None,
) -> ClusterResult:
    """Test against chance, between conditions or groups, or for a covariate, corrected over cells.

    Against chance or between two conditions, the statistic is a one-sample t, and the null comes
    from flipping whole subjects' signs. Two groups get Welch's t, more groups Brown and Forsythe's
    F, more conditions the repeated-measures F, and a covariate the t of its slope. Those four
    report the largest p-value from a permutation, which is exact if all people are alike; from
    sign flips, which also hold if some are noisier; and, where the noise is both unequal and
    skewed, from a bootstrap. The one-sample t gets that bootstrap where the noise is plainly
    skewed.

    Parameters
    ----------
    results_or_array : list of results, list of mne.Evoked or AverageTFR, or array
        One entry per subject. An array has shape (n_subjects, [n_channels,] [n_freqs,]
        [n_train_times,] n_times), and `adjacency`, `freqs` and `train_times` say which of those
        axes it has. If it names its subjects, as a mapping and the results of `decode_subjects` for
        a mapping do, a mapping or Series in the next three arguments is matched by those names.
    paired_with : same as `results_or_array`, a list or mapping of such, or None, default=None
        The same subjects, in the same order, in another condition, which is subtracted. With
        several other conditions, as in ``paired_with=[second, third]``, the test is whether any
        differ.
    between : array of shape (n_subjects,) or None, default=None
        Each subject's group. With two, the test is of the first minus the second, in sorted order
        or in that of a Categorical. With more, it is whether any differ. With `paired_with`, it
        compares their differences. Groups of unequal size need at least 4 people each.
    covariate : array of shape (n_subjects,) or None, default=None
        A number for each subject, such as age. The test is of the slope on it; with `paired_with`,
        the slope of the difference. It does not combine with `between`.
    chance : float or None, default=None
        The value under the null. Decoding results carry their own, and it drops out of a
        difference or a slope. Anything else must state it.
    tail : {-1, 0, 1} or None, default=None
        Below, either side of, or above chance. None means 0; but 1 for "r2" and "crossnobis"
        against chance, since only noise takes those below 0. An F has only its upper tail.
    method : {"cluster", "tfce", "max"}, default="cluster"
        Cluster mass, threshold-free cluster enhancement, or the maximum statistic. Only "max" says
        that an effect is present at a given time. For when it starts, use `latency`.
    threshold : float, dict or None, default=None
        The t or F that forms clusters; None means p = 0.05. A dict asks for TFCE with MNE's
        settings, by default ``dict(start=0, step=0.2)``.
    n_permutations : int, default=1024
        The observed data count as one. If that covers every permutation, the test is exact. At
        most 1,000,000.
    adjacency : matrix of shape (n_channels, n_channels), False or None, default=None
        Which channels are neighbours, as from `mne.channels.find_ch_adjacency`; or a matrix over
        all cells. False means none, so that each channel has its own clusters. None takes them
        from the searchlight or the sensors.
    alpha : float, default=0.05
        The corrected p-value up to which a cluster is significant.
    times : array of shape (n_times,) or None, default=None
        In seconds, for an array.
    train_times : array of shape (n_train_times,) or None, default=None
        Says that an array has an axis of training times, in the unit of `times`.
    freqs : array of shape (n_freqs,) or None, default=None
        Says that an array has an axis of frequencies, in Hz.
    random_state : int, Generator or None, default=None
        Seeds the permutations.
    n_jobs : int or None, default=None
        Threads. None means every core that BLAS may use.

    Returns
    -------
    result : ClusterResult
        The clusters and their p-values.

    See Also
    --------
    latency : When an effect starts or peaks.
    prevalence : What share of people have it.

    References
    ----------
    - Maris and Oostenveld (2007), for cluster mass.
    - Smith and Nichols (2009), for TFCE.
    - Sassenhagen and Draschkow (2019), on why a cluster's edge is no onset.

    Examples
    --------
    >>> import numpy as np
    >>> scores = np.random.default_rng(0).normal(0.5, 0.02, (12, 50))  # simulated
    >>> ages = np.arange(20, 80, 5)
    >>> scores[:, 20:30] += 0.002 * ages[:, None]
    >>> result = cluster_test(scores, chance=0.5, random_state=0)
    >>> bool(result.significant[20:30].all())
    True
    >>> result = cluster_test(scores, covariate=ages, random_state=0)
    >>> print(f"{result.mean[result.significant].mean():.3f} per year")
    0.002 per year
    """
    check_choice("method", method, ("cluster", "tfce", "max"))
    method = "tfce" if isinstance(threshold, dict) and method == "cluster" else method
    check_count("n_permutations", n_permutations, maximum=_MAX_PERMUTATIONS)
    check_number("alpha", alpha, 0, 1)
    if tail not in (-1, 0, 1, None):
        raise ValueError(f"tail must be -1, 0 or 1; got {tail!r}.")
    subjects = gather(results_or_array, "results_or_array")
    conditions = gather_conditions(results_or_array, subjects, paired_with)
    between = in_order_of(results_or_array, between, "between")
    covariate = in_order_of(results_or_array, covariate, "covariate")
    axes = name_axes(subjects, times, train_times, freqs, adjacency is not None)
    neighbours = find_neighbours(subjects, list(axes), adjacency, is_needed=method != "max")

    if tail is None:
        is_against_chance = paired_with is None and between is None and covariate is None
        tail = int(subjects.measure in ("r2", "crossnobis") and is_against_chance)
    questions = Questions(n_permutations, tail, np.random.default_rng(random_state))
    comparison = _compare(questions, conditions, between, covariate, chance)
    design, levels = comparison.design, comparison.levels
    if levels is not None:
        if tail == -1:
            raise ValueError("An F says that levels differ, in no direction. Leave tail out.")
        tail = 1
    _warn_if_out_of_reach(design.n_distinct, len(subjects.values), alpha)
    correction = make_correction(method, threshold, tail, design.degrees_of_freedom)

    scores, cell_p_values = _rank_cells(design, correction, tail, neighbours, n_jobs)
    in_regions = scores if method == "cluster" else scores * (cell_p_values <= alpha)
    labels, p_values = _sort_regions(label_regions(in_regions, neighbours), cell_p_values, design)
    shape = subjects.values.shape[1:]
    return ClusterResult(
        clusters=ClusterMasks(labels.reshape(shape)),
        p_values=p_values,
        point_p_values=None if method == "cluster" else cell_p_values.reshape(shape),
        t_values=design.observed.reshape(shape),
        mean=comparison.mean,
        standard_error=comparison.standard_error,
        level_means=None if levels is None else np.array([one.mean(axis=0) for one in levels]),
        level_errors=None if levels is None else np.array([standard_error(one) for one in levels]),
        chance=float(np.mean(comparison.chance)),
        chance_scores=comparison.chance if np.ptp(comparison.chance) > 1e-12 else None,
        times=axes.get("time", axes.get("test_time", np.empty(0))),
        train_times=axes.get("train_time"),
        channels=axes.get("channel"),
        coordinates=axes,
        info=_sensors(subjects.info),
        settings={
            "measure": subjects.measure,
            "channel_types": subjects.info and subjects.info.get_channel_types(),
            "paired": paired_with is not None,
            **{"groups": None, "conditions": None, "covariate": None} | comparison.settings,
            "n_subjects": len(subjects.values),
            "statistic": "t" if levels is None else "F",
            "degrees_of_freedom": design.degrees_of_freedom,
            "nulls": [null.name for null in design.nulls],
            "method": method,
            "tail": tail,
            "threshold": getattr(correction, "threshold", vars(correction) or 0.0),
            "n_permutations": len(design.nulls[0].draws) + 1,
            "exact": design.is_exact,
            "alpha": alpha,
            "time_unit": subjects.time_unit if times is None else "s",
            "random_state": random_state,
        },
    )


def _compare(
    questions: Questions,
    conditions: dict[Any, Maps],
    between: ArrayLike | None,
    covariate: ArrayLike | None,
    chance: float | None,
) -> Comparison:
    """Choose the question that the arguments ask."""
    if any(maps.share_training for maps in conditions.values()):
        raise ValueError(
            "These people were held out from each other's training sets, so their scores are not "
            "independent. Test them with decode_across_subjects(..., n_permutations=...)."
        )
    if len(conditions) > 1 and chance is not None and chance != 0:
        raise ValueError(
            f"chance={chance!r} does not suit a paired test: it drops out of the difference, "
            "which is tested against 0. Leave chance out."
        )
    if between is not None and covariate is not None:
        raise ValueError("Pass between or covariate, not both: a test answers one question.")
    is_about_people = between is not None or covariate is not None
    if len(conditions) > 2:
        if is_about_people:
            raise ValueError(
                "between and covariate test one map per person, but paired_with holds several "
                "conditions. Pass one of them, and the test is of that difference."
            )
        return questions.between_conditions(conditions)
    values, level = values_and_chance(list(conditions.values()), chance, not is_about_people)
    if between is not None:
        return questions.between_groups(values, level, between)
    if covariate is not None:
        return questions.with_covariate(values, level, covariate)
    return questions.against_chance(values, level)


def _rank_cells(
    design: Design,
    correction: Correction,
    tail: int,
    neighbours: sparse.csr_array,
    n_jobs: int | None,
) -> tuple[Floats, Floats]:
    """Score each cell, and find its largest p-value under any of the design's nulls."""
    graph = neighbours.indptr.astype(np.uint32), neighbours.indices.astype(np.uint32)
    with workers(n_jobs) as threads:
        ranking = Ranking(correction, tail, graph, threads)
        scores = ranking.score(design.observed[None])[0]
        p_values = [
            ranking.p_values(scores, null.statistic, null.draws, null.is_lopsided)
            for null in design.nulls
        ]
    return scores, np.max(p_values, axis=0)


def _sort_regions(labels: Indices, cell_p_values: Floats, design: Design) -> tuple[Indices, Floats]:
    """Renumber the regions by rising p-value and then falling mass, and list their p-values."""
    p_values = np.zeros(labels.max() + 1)
    np.maximum.at(p_values, labels, cell_p_values)
    masses = np.abs(np.bincount(labels, design.observed))
    order = np.lexsort([-masses[1:], p_values[1:]])
    return np.r_[0, 1 + np.argsort(order)][labels], p_values[1:][order]


def _sensors(info: Info | None) -> Info | None:
    """Keep the first subject's sensors, without what identifies that person."""
    if info is None:
        return None
    info = info.copy()
    info["subject_info"] = info["description"] = info["experimenter"] = None
    return info.set_meas_date(None)


def _warn_if_out_of_reach(n_distinct: int, n_subjects: int, alpha: float) -> None:
    if 1 / n_distinct > alpha:
        warnings.warn(
            f"With {n_subjects} subjects and {n_distinct} distinct permutations, p is at least "
            f"{1 / n_distinct:.3g}: significance at {alpha:g} is out of reach.",
            stacklevel=3,
        )
