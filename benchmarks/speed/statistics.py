"""Group tests beside MNE, with the same statistic, threshold and number of permutations."""

from functools import partial
from typing import Any

import mne
import numpy as np
from scipy.ndimage import gaussian_filter1d

from benchmarks.speed.timing import Job, Table
from skneuro import stats

table = Table("Statistics")
add = partial(table.add, peer="MNE")


def parse(shape: str) -> Any:
    """Read subjects x rows x times."""
    return tuple(map(int, shape.split("x")))


def group_test(method: str, shape: str) -> Job:
    """Test smooth noise with an effect, over 1,024 sign flips."""
    effects = np.random.default_rng(0).standard_normal(parse(shape))
    for axis in range(1, effects.ndim):
        effects = gaussian_filter1d(effects, 1.5, axis)
    effects[..., -20:] += effects.std()
    threshold = {"start": 0, "step": 0.2} if method == "tfce" else None
    peer = partial(mne.stats.permutation_cluster_1samp_test, effects, threshold)
    rows = {"train_times": np.arange(effects.shape[1])} if effects.ndim == 3 else {}
    ours = partial(stats.cluster_test, effects, chance=0, method=method, **rows)
    return Job(ours, [peer, partial(peer, n_jobs=-1)])


for work, method, shapes in [
    ("Clusters in a curve", "cluster", ("14x111", "14x1110")),
    ("Clusters in a matrix", "cluster", ("14x35x35", "14x111x111")),
    ("TFCE in a curve", "tfce", ("14x111", "14x1110")),
    ("TFCE in a matrix", "tfce", ("14x12x12", "14x38x38")),
]:
    add(work, "`cluster_test`", "{}", shapes)(partial(group_test, method))


@add("Clusters between two groups", "`cluster_test`", "{}", ("30x111", "30x1110"))
def _(shape: str) -> Job:
    values = gaussian_filter1d(np.random.default_rng(0).standard_normal(parse(shape)), 1.5)
    values[:12, -20:] += 1.5 * values.std()
    welch = partial(mne.stats.ttest_ind_no_p, equal_var=False)
    groups = [values[:12], values[12:]]
    peer = partial(mne.stats.permutation_cluster_test, groups, 2.05, stat_fun=welch)
    ours = partial(stats.cluster_test, values, between=np.arange(30) >= 12, threshold=2.05)
    return Job(ours, [peer, partial(peer, n_jobs=-1)])
