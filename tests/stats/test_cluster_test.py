import itertools

import mne
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage, sparse
from scipy.stats import binomtest, t, ttest_1samp, ttest_ind

from skneuro.decoding import decode
from skneuro.stats import cluster_test
from skneuro.stats._designs._draws import draw_flips


def planted(shape=(8, 30), size=2.0, seed=0):
    data = np.random.default_rng(seed).standard_normal(shape)
    data[..., 10:16] += size
    return data


def masses(data, tail):
    limit = t.isf(0.05 if tail else 0.025, len(data) - 1)
    return masses_of(ttest_1samp(data, 0).statistic, limit, tail)


def masses_of(values, limit, tail):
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
    rows = {"train_times": np.arange(4)} if len(shape) == 3 else {}
    result = cluster_test(data + 0.5, chance=0.5, tail=tail, **rows)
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
def test_p_values_rank_mnes_scores_among_mnes_maxima(tail, threshold, n_cells, density, seed):
    rng = np.random.default_rng(seed)
    data = rng.standard_normal((7, n_cells)) + 0.5
    neighbours = sparse.coo_array(rng.random((n_cells, n_cells)) < density, dtype=float)
    runs = [
        mne.stats.permutation_cluster_1samp_test(
            data * signs[:, None], threshold, 2, tail, adjacency=neighbours, verbose="error"
        )
        for signs in draw_flips(7, 5, tail == 0, np.random.default_rng(seed))
    ]
    null = np.abs([run[3][:1].sum() for run in runs])  # MNE's null starts with the observed maximum
    expected = np.ones(n_cells)
    for cluster in runs[0][1]:
        expected[cluster] = np.mean(null >= abs(runs[0][0][cluster].sum()) - 1e-9)
    options = {"threshold": threshold, "tail": tail, "adjacency": neighbours, "random_state": seed}
    result = cluster_test(data, chance=0, n_permutations=5, alpha=0.5, **options)
    found = np.ones(n_cells) if result.point_p_values is None else result.point_p_values
    if result.point_p_values is None:
        for cluster, p_value in zip(result.clusters, result.p_values, strict=True):
            found[cluster] = p_value
    assert_allclose(found, expected)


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
        cluster_test(first, paired_with=second).p_values,
        cluster_test(first - second, chance=0).p_values,
    )
    with pytest.raises(TypeError, match="positional"):
        cluster_test(first, second)
    with pytest.raises(ValueError, match="drops out of the difference"):
        cluster_test(first, paired_with=second, chance=0.5)


@pytest.mark.parametrize("tail", [-1, 0, 1])
def test_two_groups_get_the_exact_p_values_of_scipys_welch_test(tail):
    data = np.r_[planted((4, 30), 3) * (tail or 1), 2 * planted((6, 30), 0, seed=1)]

    def clusters(first):
        values = ttest_ind(data[list(first)], np.delete(data, first, 0), equal_var=False).statistic
        return masses_of(values, t.isf(0.05 if tail else 0.025, 8), tail)

    null = [max(clusters(first), default=0) for first in itertools.combinations(range(10), 4)]
    expected = [np.mean(np.array(null) >= mass - 1e-9) for mass in clusters(range(4))]
    result = cluster_test(data, between=["adult"] * 4 + ["child"] * 6, tail=tail)
    # The bootstrap can only raise a p-value, and leaves that of a strong effect as it is.
    assert (result.p_values >= np.array(expected) - 1e-12).all()
    assert result.p_values[0] == pytest.approx(expected[0])
    assert_allclose(result.mean, data[:4].mean(axis=0) - data[4:].mean(axis=0))
    assert "adult minus child" in repr(result)
    assert "adult minus child" in result.plot().axes[0].get_ylabel()


def test_two_groups_equal_mne_whatever_the_order_of_people():
    # One tail, since with two MNE's null takes the highest signed mass, and not the largest.
    first, second = planted((11, 30), 1.2), 1.5 * planted((14, 30), 0, seed=1)
    statistic, clusters, p_values, _ = mne.stats.permutation_cluster_test(
        [first, second], t.isf(0.05, 23), 4000, 1, out_type="mask", rng=0, verbose="error",
        stat_fun=lambda a, b: mne.stats.ttest_ind_no_p(a, b, equal_var=False),
    )  # fmt: skip
    data, groups = np.r_[first, second], np.repeat([0, 1], [11, 14])
    options = {"n_permutations": 4000, "tail": 1, "random_state": 0}
    result = cluster_test(data, between=groups, **options)
    assert_allclose(result.t_values, statistic)
    assert_allclose(result.p_values, np.sort(p_values), atol=0.03)
    assert_allclose(statistic[result.clusters[0]], statistic[clusters[p_values.argmin()]])
    order = np.random.default_rng(0).permutation(25)
    shuffled = cluster_test(data[order], between=groups[order], **options)
    assert_array_equal(shuffled.p_values, result.p_values)
    turned = cluster_test(data, between=pd.Categorical(groups, [1, 0]), **options)
    assert_allclose(turned.t_values, -statistic)


def test_subjects_in_mappings_are_matched_by_name():
    names = [f"sub-{index}" for index in range(8)]
    first, second = dict(zip(names, planted(), strict=True)), planted(size=0, seed=1)
    backwards = dict(zip(names[::-1], second[::-1], strict=True))
    expected = cluster_test(planted(), paired_with=second).t_values
    assert_array_equal(cluster_test(first, paired_with=backwards).t_values, expected)
    groups = pd.Series(list("aaaabbbb"), names)
    expected = cluster_test(planted(), between=groups).t_values
    for between in (groups[::-1], groups[::-1].to_dict()):
        assert_array_equal(cluster_test(first, between=between).t_values, expected)
    with pytest.raises(ValueError, match=r"lacks the subjects \['sub-0'\]"):
        cluster_test(first, between=groups[1:])


@pytest.mark.parametrize("method", ["cluster", "max"])
@pytest.mark.parametrize("sizes", [(10, 10), (6, 18), (4, 20)])
def test_a_noisy_group_gives_5_percent_false_positives(sizes, method):
    # Moving people between the groups alone gives 11 to 60% here.
    rng, groups = np.random.default_rng(0), np.repeat([0, 1], sizes)
    nulls = rng.standard_normal((300, len(groups), 50))
    nulls[:, groups == 0] *= 3
    options = {"between": groups, "method": method, "n_permutations": 100, "random_state": rng}
    assert np.mean([cluster_test(x, **options).significant.any() for x in nulls]) < 0.09


def test_a_tiny_group_beside_a_large_one_is_refused():
    with pytest.raises(ValueError, match="fewer than 4 people in the smaller"):
        cluster_test(planted((15, 30)), between=np.arange(15) < 3)


@pytest.mark.parametrize("shape", [(8, 5, 30), (8, 30, 30)])
def test_the_rows_of_an_array_are_never_guessed(shape):
    data = planted(shape)
    with pytest.raises(ValueError, match=r"adjacency.*train_times"):
        cluster_test(data, chance=0)
    assert cluster_test(data, chance=0, method="max").train_times is None
    apart = cluster_test(data, chance=0, adjacency=False)
    assert all(len(rows) == 1 for rows in apart.to_frame().channels)
    matrix = cluster_test(data, chance=0, train_times=np.arange(shape[1]) / 10)
    assert matrix.to_frame().train_extent_max[0] == (shape[1] - 1) / 10


def evoked_with_effect(info, rows):
    data = 0.1 * planted((8, len(info.ch_names), 30), size=0)
    data[:, rows, 10:16] += 1
    return [mne.EvokedArray(subject, info, verbose="error") for subject in data]


def joined(evokeds, **options):
    return cluster_test(evokeds, chance=0, threshold=9, **options).to_frame().channels.tolist()


def test_evoked_without_a_usable_montage():
    unplaced = evoked_with_effect(mne.create_info(4, 100, "eeg"), [0, 1])
    assert cluster_test(unplaced, chance=0, method="max").significant[:2, 10:16].all()
    assert sorted(joined(unplaced, adjacency=False)) == [["0"], ["1"]]
    with pytest.raises(ValueError, match=r"'0' has no position.*set_montage"):
        cluster_test(unplaced, chance=0)
    pair = mne.create_info(["left", "right"], 100, "ecog")
    assert joined(evoked_with_effect(pair, [0, 1])) == [["left", "right"]]
    in_a_line = mne.create_info(list("acbd"), 100, "seeg")
    for channel, depth in zip(in_a_line["chs"], [1, 3, 2, 4], strict=True):
        channel["loc"][:3] = [0, 0, depth / 100]
    assert joined(evoked_with_effect(in_a_line, [0, 2])) == [["a", "b"]]
    assert len(joined(evoked_with_effect(in_a_line, [0, 1]))) == 2


def test_ctf_names_find_their_template_and_reference_sensors_are_dropped():
    template, names = mne.channels.read_ch_adjacency("ctf275")
    info = mne.create_info(
        [f"{name}-2908" for name in names] + ["BG1-2908"], 100, ["mag"] * len(names) + ["ref_meg"]
    )
    for channel in info["chs"][:-1]:
        channel["coil_type"] = mne.io.constants.FIFF.FIFFV_COIL_CTF_GRAD
    near = template.toarray()[0].nonzero()[0][-1]
    found = joined(evoked_with_effect(info, [0, near, 200, len(names)]))
    rows = [[0, near], [200]]
    assert sorted(found) == [[info.ch_names[row] for row in cluster] for cluster in rows]


def test_sensor_types_are_not_neighbours_and_channels_match_by_name():
    info = mne.create_info(["A", "B", "C", "D"], 100, ["eeg", "ecog", "eeg", "ecog"])
    evokeds = evoked_with_effect(info, [0, 1, 2])
    evokeds[3].reorder_channels(list("DCBA"))
    assert sorted(joined(evokeds)) == [["A", "C"], ["B"]]


def test_adjacency_decides_which_channels_join():
    data = 0.1 * planted((8, 3, 30), size=0)
    data[:, [0, 2], 10:16] += 1
    options = {"chance": 0, "threshold": 9}
    assert len(cluster_test(data, adjacency=False, **options).clusters) == 2
    linked = cluster_test(
        data, adjacency=[[0, 0, 1], [0, 0, 0], [1, 0, 0]], times=np.arange(30) / 10, **options
    )
    row = linked.to_frame().iloc[0]
    assert (len(linked.clusters), row.channels, row.extent_min, row.extent_max) == (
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
        ([planted()], {"between": [0, 1]}, "each of the 8 subjects"),
        ([planted()], {"between": list("aaaaaaaa")}, "two groups"),
        ([planted()], {"between": [*"aaaabbb", None]}, "no group for subject 7"),
        ([np.ma.masked_greater(planted(), 3)], {"chance": 0}, "masked"),
        ([planted()], {"chance": 0, "n_permutations": 10**9}, "at most 1,000,000"),
        ([planted()], {"paired_with": planted((7, 30))}, r"\(8, 30\) and.*\(7, 30\)"),
        ([planted((8, 3, 30))], {"chance": 0, "adjacency": np.eye(30)}, "n_channels, n_times"),
        ([planted()], {"chance": 0, "method": "max", "threshold": 2}, "does not suit"),
    ]:
        with pytest.raises(ValueError, match=message):
            cluster_test(*arguments, **options)


def test_plots_rescale_time_and_show_an_estimated_chance_level(make_trials):
    options = {"scoring": "accuracy", "sfreq": 100, "tmin": -0.02}
    results = [decode(*make_trials((60, 20), seed=seed), **options) for seed in range(6)]
    for result in (results[0], cluster_test(results)):
        ax = result.plot(time_unit="ms", onsets=[0.01]).axes[0]
        curve, chance, onset = ax.lines
        assert_allclose(curve.get_xdata(), [-20, -10, 0, 10, 20, 30], atol=1e-9)
        assert_allclose(chance.get_ydata(), result.chance_scores)
        assert (onset.get_xdata()[0], ax.get_xlabel()) == (10, "Time (ms)")
    matrix = decode(*make_trials(), generalize=True, sfreq=100).plot(time_unit="ms")
    assert_allclose(matrix.axes[0].images[0].get_extent(), [-5, 55, -5, 55])
    with pytest.raises(ValueError, match="these are in samples"):
        decode(*make_trials()).plot(time_unit="ms")


def test_the_two_groups_differ_at_pz(real_data):
    folder = real_data / "two_groups"
    people = pd.read_csv(folder / "participants.tsv", sep="\t")
    epochs = [
        mne.read_epochs(next(folder.glob(f"{name}*.fif")), verbose="error")
        for name in people.participant_id
    ]
    curves = [one.get_data("Pz").mean(axis=(0, 1)) for one in epochs]
    result = cluster_test(curves, between=people.group, times=epochs[0].times, random_state=0)
    strongest = result.to_frame().iloc[0]
    assert_allclose([strongest.extent_min, strongest.extent_max], [0.195, 0.273], atol=1e-3)
    assert strongest.p_value == pytest.approx(0.1, abs=0.025)  # twice the one-sided 0.05


def test_novelty_cluster_at_cz(real_data):
    novel, standard = (
        mne.read_epochs_eeglab(real_data / "novelty_adults" / f"ad-{name}.set", verbose="error")
        for name in ("nov", "sta")
    )
    cz = [epochs.get_data("Cz")[:, 0] for epochs in (novel, standard)]
    table = cluster_test(cz[0], paired_with=cz[1], times=novel.times, random_state=0).to_frame()
    table = table.query("significant")
    assert_allclose(table[["extent_min", "extent_max"]], [[0.174, 0.6]], atol=1e-6)
