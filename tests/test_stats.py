import itertools

import mne
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage, sparse
from scipy.stats import binomtest, t, ttest_1samp

from skneuro.decoding import decode
from skneuro.stats import cluster_test
from skneuro.stats._null import draw_flips, null_maxima


def planted(shape=(8, 30), size=2.0, seed=0):
    data = np.random.default_rng(seed).standard_normal(shape)
    data[..., 10:16] += size
    return data


def masses(data, tail):
    values = ttest_1samp(data, 0).statistic
    limit = t.isf(0.05 if tail else 0.025, len(data) - 1)
    found = []
    for sign in [tail] if tail else [1, -1]:
        labels, n = ndimage.label(sign * values > limit)
        found += [abs(values[labels == label].sum()) for label in range(1, n + 1)]
    return sorted(found, reverse=True)


@pytest.mark.parametrize("tail", [-1, 0, 1])
@pytest.mark.parametrize("shape", [(6, 30), (6, 4, 20)])
def test_few_subjects_get_the_exact_p_values(tail, shape):
    data = planted(shape) * (tail or 1)
    flips = itertools.product([1, -1], repeat=6)
    null = [max(masses((data.T * signs).T, tail), default=0) for signs in flips]
    expected = [np.mean(np.array(null) >= mass - 1e-9) for mass in masses(data, tail)]
    result = cluster_test(data + 0.5, chance=0.5, tail=tail)
    assert_allclose(result.p_values, expected)
    assert result.settings["exact"]
    assert result.significant[..., 11:15].mean() > 0.7


@given(
    st.sampled_from([0, 1]),
    st.sampled_from([0.0, 1.5, {"start": 0, "step": 0.7}, {"start": 1, "step": 1, "e_power": 1}]),
    st.integers(2, 40),
    st.floats(0, 0.3),
    st.integers(0, 99),
)
def test_each_flips_maximum_is_mnes(tail, threshold, n_cells, density, seed):
    rng = np.random.default_rng(seed)
    data, flips = rng.standard_normal((7, n_cells)), draw_flips(7, 5, tail == 0, rng)
    neighbours = sparse.coo_array(rng.random((n_cells, n_cells)) < density, dtype=float)
    expected = [
        mne.stats.permutation_cluster_1samp_test(
            data * signs[:, None], threshold, 2, tail, adjacency=neighbours, verbose="error"
        )[3][:1].sum()  # its null starts with the observed maximum, or is empty
        for signs in flips
    ]
    assert_allclose(null_maxima(data, flips, tail == 0, threshold, neighbours, 2), np.abs(expected))


@pytest.mark.parametrize("two_sided", [False, True])
@pytest.mark.parametrize("n_subjects", [11, 30, 63, 100])
def test_flips_are_distinct_and_even(n_subjects, two_sided):
    flips = draw_flips(n_subjects, 1000, two_sided, np.random.default_rng(0))
    assert (flips[0] == 1).all()
    relative = flips[:, :-1] * flips[:, -1:]
    assert len(np.unique(relative if two_sided else flips, axis=0)) == 1000
    assert np.abs((relative if two_sided else flips).mean(axis=0)).max() < 0.15


def test_max_statistic_equals_mnes_t_test():
    data = planted((9, 30))
    expected = mne.stats.permutation_t_test(data, "all", verbose=False)[1]
    result = cluster_test(data, chance=0, method="max")
    assert_allclose(result.point_p_values, expected, atol=1 / 256)
    assert_array_equal(result.significant, result.point_p_values <= 0.05)
    assert result.significant.any()


def test_tfce_equals_mnes_in_either_direction():
    data, settings = planted(), {"start": 0, "step": 0.5}
    expected = mne.stats.permutation_cluster_1samp_test(data, settings, verbose=False)[2]
    assert_allclose(
        cluster_test(data, chance=0, threshold=settings).point_p_values, expected, atol=1 / 128
    )
    upper, lower = (cluster_test(s * data, chance=0, method="tfce", tail=s) for s in (1, -1))
    assert_array_equal(upper.point_p_values, lower.point_p_values)
    assert upper.significant[11:15].all()


def test_a_paired_test_is_a_test_of_differences():
    first, second = planted(), planted(size=0, seed=1)
    assert_array_equal(
        cluster_test(first, second).p_values, cluster_test(first - second, chance=0).p_values
    )


def test_adjacency_decides_which_channels_join():
    data = 0.1 * planted((8, 3, 30), size=0)
    data[:, [0, 2], 10:16] += 1
    options = {"chance": 0, "threshold": 9}
    assert len(cluster_test(data, **options).clusters) == 2
    joined = cluster_test(
        data, adjacency=[[0, 0, 1], [0, 0, 0], [1, 0, 0]], times=np.arange(30) / 10, **options
    )
    row = joined.to_frame().iloc[0]
    assert (len(joined.clusters), row.channels, row.extent_min, row.extent_max) == (
        1,
        [0, 2],
        1,
        1.5,
    )


def test_stored_zeros_in_an_adjacency_join_nothing():
    data, chain = planted((8, 30)), sparse.diags_array(np.ones(29), offsets=1).tocoo()
    chain.data[12] = 0
    stored, dense = (cluster_test(data, chance=0, adjacency=a) for a in (chain, chain.toarray()))
    assert_array_equal(stored.p_values, dense.p_values)
    assert not any(cluster[12] and cluster[13] for cluster in stored.clusters)


def test_evoked_use_their_montage():
    info = mne.create_info(["Fp1", "Oz", "Fp2", "Cz", "O1", "C3", "C4"], 100, "eeg")
    data = 0.1 * planted((8, 7, 30), size=0)
    data[:, [0, 2], 10:16] += 1
    evokeds = [mne.EvokedArray(subject, info.set_montage("colin27_1020")) for subject in data]
    assert cluster_test(evokeds, chance=0, threshold=9).to_frame().channels[0] == ["Fp1", "Fp2"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("method", ["cluster", "tfce", "max"])
@pytest.mark.parametrize("constant", [0.5, 1.0])
def test_a_cell_without_variance_does_not_hide_the_effect(method, constant):
    data = 0.5 + 0.05 * planted(size=4)
    data[:, 25] = constant
    significant = cluster_test(data, chance=0.5, method=method).significant
    assert significant[11:15].all()
    assert significant[25] == (constant == 1)


def test_false_positive_rate_is_5_percent():
    rng = np.random.default_rng(0)
    nulls = ndimage.gaussian_filter1d(rng.standard_normal((150, 10, 30)), 2)
    hits = [
        cluster_test(x, chance=0, n_permutations=40, random_state=rng).significant.any()
        for x in nulls
    ]
    assert binomtest(int(sum(hits)), 150, 0.05).pvalue > 0.01


def test_results_carry_their_chance_level(make_trials):
    subjects = [make_trials((60, 20, 20), effect=2, seed=seed) for seed in range(7)]
    for scoring in ("balanced_accuracy", "accuracy"):
        result = cluster_test([decode(X, y, scoring=scoring, sfreq=10) for X, y in subjects])
        assert result.significant.tolist() == [False] * 3 + [True] * 3
        assert result.to_frame().extent_min[0] == 0.3
    noise = [decode(X, X[::-1, 0, 0], estimator="ridge") for X, _ in subjects]
    assert not cluster_test(noise).significant.any()


def test_p_is_never_zero_and_hopeless_tests_say_so():
    assert cluster_test(planted((25, 30)), chance=0, n_permutations=50).p_values[0] == 1 / 50
    with pytest.warns(UserWarning, match="at least 0.0625.*out of reach"):
        cluster_test(planted((5, 30)), chance=0)


def test_bad_input_is_named(make_trials):
    X, y = make_trials()
    for arguments, options, message in [
        ([planted()], {}, "chance must be stated"),
        ([[decode(X, y, scoring="f1")] * 6], {}, "chance must be stated"),
        ([decode(X, y)], {}, "Folds are not independent"),
        ([[decode(X, y), decode(X, y, tmin=1)]], {}, "different time axes"),
        ([[decode(X, y), decode(X, y, scoring="accuracy")]], {}, "mixes the scores"),
        ([[[1, 2], [1, np.nan]]], {"chance": 0}, r"\[1\] has NaN"),
        ([planted(), planted((7, 30))], {}, r"\(8, 30\) and \(7, 30\)"),
        ([planted((8, 3, 30))], {"chance": 0, "adjacency": np.eye(30)}, "n_channels, n_times"),
        ([planted()], {"chance": 0, "method": "max", "threshold": 2}, "does not suit"),
    ]:
        with pytest.raises(ValueError, match=message):
            cluster_test(*arguments, **options)


def test_novelty_cluster_at_cz(real_data):
    novel, standard = (
        mne.read_epochs_eeglab(real_data / "novelty_adults" / f"ad-{name}.set", verbose="error")
        for name in ("nov", "sta")
    )
    cz = [epochs.get_data("Cz")[:, 0] for epochs in (novel, standard)]
    table = cluster_test(*cz, times=novel.times, random_state=0).to_frame().query("significant")
    assert_allclose(table[["extent_min", "extent_max"]], [[0.174, 0.6]], atol=1e-6)
