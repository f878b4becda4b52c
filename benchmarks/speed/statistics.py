"""Group tests beside MNE, with the same statistic, threshold and number of permutations."""

from functools import partial
from typing import Any

import mne
import numpy as np
from scipy import sparse
from scipy.ndimage import gaussian_filter1d
from scipy.stats import f as f_distribution

from benchmarks.latency import Group
from benchmarks.speed.timing import Job, Table
from skneuro import stats

table = Table("Statistics")
add = partial(table.add, peer="MNE")

N_PERMUTATIONS = 1024
N_FOR_SLOW_PEER = 256  # MNE's time grows with the permutations, so it is scaled up


def simulate(shape: str, n_with_effect: int | None = None) -> np.ndarray:
    """Make smooth noise of subjects x rows x times, with a late effect in the first subjects."""
    values = np.random.default_rng(0).standard_normal(tuple(map(int, shape.split("x"))))
    for axis in range(1, values.ndim):
        values = gaussian_filter1d(values, 1.5, axis)
    values[:n_with_effect, ..., -20:] += values.std()
    return values


def rows_of(values: np.ndarray) -> dict[str, Any]:
    """Say that the rows of a matrix are training times."""
    return {"train_times": np.arange(values.shape[1])} if values.ndim == 3 else {}


def beside_mne(ours: Any, peer: Any, is_slow: bool) -> Job:
    """Run MNE's test on one core and on all."""
    n_permutations = N_FOR_SLOW_PEER if is_slow else N_PERMUTATIONS
    peers = [partial(peer, n_permutations=n_permutations, n_jobs=n_jobs) for n_jobs in (1, -1)]
    return Job(ours, peers, n_permutations / N_PERMUTATIONS)


def against_chance(method: str, shape: str) -> Job:
    """Flip signs."""
    effects = simulate(shape)
    threshold = {"start": 0, "step": 0.2} if method == "tfce" else None
    peer = partial(mne.stats.permutation_cluster_1samp_test, effects, threshold)
    ours = partial(stats.cluster_test, effects, chance=0, method=method, **rows_of(effects))
    return beside_mne(ours, peer, is_slow=method == "tfce")


for work, method, shapes in [
    ("Clusters in a curve", "cluster", ("14x111", "14x1110")),
    ("Clusters in a matrix", "cluster", ("14x35x35", "14x111x111")),
    ("TFCE in a curve", "tfce", ("14x111", "14x1110")),
    ("TFCE in a matrix", "tfce", ("14x12x12", "14x38x38")),
]:
    add(work, "`cluster_test`", "{}", shapes)(partial(against_chance, method))


@add("Clusters over sensors", "`cluster_test`", "{}", ("20x64x150", "20x64x10x150"))
def _(shape: str) -> Job:
    effects, sensors = simulate(shape), mne.channels.read_ch_adjacency("biosemi64")[0]
    ours = partial(stats.cluster_test, effects, chance=0, adjacency=sensors)
    # MNE is fastest with time first, and an adjacency for the other axes alone.
    others = sparse.coo_array(mne.stats.combine_adjacency(sensors, *effects.shape[2:-1]))
    by_time = np.moveaxis(effects, -1, 1).reshape(len(effects), effects.shape[-1], -1)
    peer = partial(mne.stats.spatio_temporal_cluster_1samp_test, by_time, adjacency=others)
    return beside_mne(ours, peer, is_slow=effects.ndim == 4)


def between_groups(sizes: tuple[int, ...], shape: str) -> Job:
    """Compare groups. We draw two nulls, and MNE one."""
    values, groups = simulate(shape, sizes[0]), np.repeat(range(len(sizes)), sizes)
    threshold, statistic = 2.05, partial(mne.stats.ttest_ind_no_p, equal_var=False)
    if len(sizes) > 2:
        threshold, statistic = (
            f_distribution.isf(0.05, len(sizes) - 1, sum(sizes) - len(sizes)),
            None,
        )
    samples = np.split(values, np.cumsum(sizes)[:-1])
    peer = partial(mne.stats.permutation_cluster_test, samples, threshold, stat_fun=statistic)
    ours = partial(
        stats.cluster_test, values, between=groups, threshold=threshold, **rows_of(values)
    )
    return beside_mne(ours, peer, is_slow=values.ndim == 3)


for work, sizes in [("two groups", (12, 18)), ("three groups", (10, 10, 10))]:
    add(f"Clusters between {work}", "`cluster_test`", "{}", ("30x111", "30x111x111"))(
        partial(between_groups, sizes)
    )


@add("Clusters between three conditions", "`cluster_test`", "{}", ("14x111", "14x60x60"))
def _(shape: str) -> Job:
    first = simulate(shape)
    others = [np.flip(first, -1), np.roll(first, 1, 0)]

    def statistic(*conditions: np.ndarray) -> np.ndarray:
        return mne.stats.f_mway_rm(np.stack(conditions, 1), [3], "A", return_pvals=False)[0]

    threshold = mne.stats.f_threshold_mway_rm(len(first), [3], "A")
    peer = partial(
        mne.stats.permutation_cluster_test, [first, *others], threshold, stat_fun=statistic
    )
    ours = partial(stats.cluster_test, first, paired_with=others, **rows_of(first))
    return beside_mne(ours, peer, is_slow=first.ndim == 3)


@table.add("Clusters for a covariate", "`cluster_test`", "{}", ("30x111", "30x111x111"))
def _(shape: str) -> Job:
    values = simulate(shape, 15)
    return Job(partial(stats.cluster_test, values, covariate=np.arange(30), **rows_of(values)))


@table.add("Onset with its interval", "`latency`", "16 people, {} times", (100, 1000))
def _(n_times: int) -> Job:
    curves = Group(sfreq=n_times).draw(0.2, 0.5, np.random.default_rng(0))
    return Job(partial(stats.latency, curves, chance=0))
