"""Several groups, covariates and repeated measures, against SciPy, MNE and brute force."""

import itertools

import mne
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage, stats

from skneuro.stats import cluster_test
from skneuro.stats._designs import independent_groups, regression, repeated_measures

METHODS = ["cluster", "tfce", "max"]


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


def skewed(rng, *shape):
    return rng.exponential(size=shape) - 1


def brown_forsythe(*samples):
    n, grand = sum(map(len, samples)), np.concatenate(samples).mean(axis=0)
    between = sum(len(x) * (x.mean(axis=0) - grand) ** 2 for x in samples)
    return between / sum((1 - len(x) / n) * x.var(axis=0, ddof=1) for x in samples)


def slope_t(x, y):
    r = stats.pearsonr(x[:, None], y, axis=0).statistic
    return r * np.sqrt((len(x) - 2) / (1 - r**2))


def repeated_f(*conditions):
    return mne.stats.f_mway_rm(np.stack(conditions, 1), [len(conditions)], "A", False, False)[0]


def first_draws(design, name, n=4):
    null = next(null for null in design.nulls if null.name == name)
    return null.draws[:n], null.statistic(null.draws[:n])


@pytest.mark.parametrize("threshold", [None, {"start": 0, "step": 0.5}])
def test_three_groups_equal_mnes_f_test(threshold):
    data = ndimage.gaussian_filter1d(noise(36, 4, 20), 1)
    data[:12, :2, 8:13] += 0.6
    options = {"threshold": threshold, "n_permutations": 600}
    f_values, clusters, p_values, _ = mne.stats.permutation_cluster_test(
        np.split(data, 3), out_type="mask", rng=0, verbose="error", **options
    )
    chain = np.eye(4, k=1)
    groups = np.repeat(list("abc"), 12)
    result = cluster_test(data, between=groups, adjacency=chain, random_state=0, **options)
    assert_allclose(result.t_values, stats.f_oneway(*np.split(data, 3)).statistic)
    assert_allclose(result.level_means[1], data[12:24].mean(axis=0))
    if threshold is None:
        assert_allclose(result.t_values, f_values)
        assert_array_equal(result.clusters[0], clusters[p_values.argmin()])
        assert_allclose(result.p_values, np.sort(p_values), atol=0.08)
    else:
        assert_allclose(result.point_p_values.ravel(), p_values.ravel(), atol=0.08)
    assert result.significant.any()
    assert "a vs b vs c" in repr(result)


def test_repeated_measures_equal_mnes_clusters():
    data = noise(3, 14, 30) + 5 * noise(14, 1, seed=1)  # people differ in their level
    data[2, :, 10:16] += 1.5
    threshold = mne.stats.f_threshold_mway_rm(14, [3], "A")
    f_values, clusters, _, _ = mne.stats.permutation_cluster_test(
        list(data), threshold, 2, 1, repeated_f, out_type="indices", verbose="error"
    )
    result = cluster_test(data[0], paired_with=[data[1], data[2]], random_state=0)
    assert result.settings["threshold"] == pytest.approx(threshold)
    assert_allclose(result.t_values, f_values)
    found = sorted(np.flatnonzero(cluster).tolist() for cluster in result.clusters)
    assert found == sorted(cluster[0].tolist() for cluster in clusters)
    assert result.significant[11:15].all()
    assert result.significant.sum() < 9


@pytest.mark.filterwarnings("ignore:.*out of reach")
def test_few_people_get_the_exact_p_values_of_both_nulls():
    data = noise(3, 4, 5)
    deviations = data - data.mean(axis=0)
    orders = itertools.product(itertools.permutations(range(3)), repeat=3)
    shuffled = [data[np.array([(0, 1, 2), *order]).T, range(4)] for order in orders]
    flipped = [deviations * np.c_[list(s)] for s in itertools.product([1, -1], repeat=4)]
    nulls = [np.c_[[repeated_f(*x).max() for x in null]] for null in (shuffled, flipped)]
    expected = np.max([np.mean(null >= repeated_f(*data) - 1e-9, axis=0) for null in nulls], axis=0)
    result = cluster_test(data[0], paired_with=data[1:], method="max")
    assert result.settings["exact"]
    assert_allclose(result.point_p_values, expected)


def test_a_covariate_gets_scipys_slope_and_t():
    ages = pd.Series(np.random.default_rng(1).uniform(20, 70, 24), name="age")
    data = noise(24, 30)
    data[:, 10:16] -= 0.08 * ages.to_numpy()[:, None]
    result = cluster_test(data, covariate=ages, random_state=0)
    fits = [stats.linregress(ages, column) for column in data.T]
    assert_allclose(result.mean, [fit.slope for fit in fits])
    assert_allclose(result.standard_error, [fit.stderr for fit in fits])
    assert_allclose(result.t_values, slope_t(ages.to_numpy(), data))
    assert np.flatnonzero(result.significant).tolist() == list(range(10, 16))
    assert not cluster_test(data, covariate=ages, tail=1, random_state=0).significant.any()
    assert "per unit of age" in result.plot().axes[0].get_ylabel()
    order = np.random.default_rng(0).permutation(24)
    again = cluster_test(1e-12 * data[order], covariate=1e6 + ages[order], random_state=0)
    assert_array_equal(again.p_values, result.p_values)
    paired = cluster_test(2 * data, paired_with=data, covariate=ages.astype(str), random_state=0)
    assert_allclose(paired.t_values, result.t_values)


@pytest.mark.parametrize("sizes", [(5, 9), (5, 9, 7)])
def test_each_null_of_groups_is_the_statistic_of_the_drawn_data(sizes):
    rng, groups = np.random.default_rng(0), np.repeat(range(len(sizes)), sizes)
    data = skewed(rng, len(groups), 60) * (1 + 3 * (groups == 0))[:, None]
    data = data[np.lexsort([data.sum(axis=1), groups])]
    design = independent_groups(data, groups, 10, True, rng)

    def statistic(values, labels=groups):
        samples = [values[labels == group] for group in range(len(sizes))]
        if len(sizes) == 2:
            return stats.ttest_ind(*samples, equal_var=False).statistic
        return brown_forsythe(*samples)

    assert_allclose(design.observed, statistic(data))
    orders, found = first_draws(design, "permutations")
    assert_allclose(found, [statistic(data, order) for order in orders])
    residuals = np.vstack(
        [
            (x - x.mean(0)) * (len(x) / (len(x) - 1)) ** 0.5
            for x in np.split(data, np.cumsum(sizes)[:-1])
        ]
    )
    flips, found = first_draws(design, "sign flips")
    assert_allclose(found, [statistic(signs[:, None] * residuals) for signs in flips])

    def corrected(own, counts):
        sample, n, squares = own.repeat(counts.astype(int), 0), len(own), counts @ counts
        spread = (sample - sample.mean(0)) * np.sqrt(n * (n - 1) / (n * n - squares))
        return spread + sample.mean(0) * np.sqrt(n / max(squares - n, 1))

    for counts, values in zip(*first_draws(design, "bootstrap"), strict=True):
        parts = [corrected(residuals[groups == g], counts[groups == g]) for g in range(len(sizes))]
        assert_allclose(values, statistic(np.vstack(parts)))


def test_the_nulls_of_a_covariate_and_of_conditions_are_the_statistic_of_the_drawn_data():
    rng, x = np.random.default_rng(0), np.arange(16.0)
    data = skewed(rng, 16, 60) * (1 + x[:, None])
    design = regression(data, x, 10, True, rng)
    orders, found = first_draws(design, "permutations")
    assert_allclose(found, [slope_t(x[order], data) for order in orders])
    residuals = data - np.vander(x, 2) @ np.polyfit(x, data, 1)
    for counts, values in zip(*first_draws(design, "bootstrap"), strict=True):
        rows = np.arange(16).repeat(counts.astype(int))
        assert_allclose(values, slope_t(x[rows], residuals[rows]))

    data = skewed(rng, 3, 12, 60) * np.reshape([4, 1, 1], (3, 1, 1))
    design = repeated_measures(data, 10, rng)
    orders, found = first_draws(design, "permutations")
    assert_allclose(
        found, [repeated_f(*np.take_along_axis(data, o.argsort(0)[..., None], 0)) for o in orders]
    )
    for counts, values in zip(*first_draws(design, "bootstrap"), strict=True):
        rows, squares = np.arange(12).repeat(counts.astype(int)), counts @ counts
        plain = repeated_f(*(data - data.mean(axis=1, keepdims=True))[:, rows])
        assert_allclose(values, plain * (144 - squares) / (squares - 12) / 11)


def null_case(name, draw):
    if name == "conditions":
        data = draw(3, 12, 40) * np.reshape([4, 1, 1], (3, 1, 1))
        return data[0], {"paired_with": data[1:]}
    if name == "covariate":
        x = stats.expon.ppf(np.linspace(0.03, 0.97, 20))
        return draw(20, 40) * (0.2 + x[:, None]), {"covariate": x}
    groups = np.repeat(range(3), (6, 18, 0) if name == "2 groups" else (6, 12, 12))
    return draw(len(groups), 40) * (1 + 2 * (groups == 0))[:, None], {"between": groups}


@pytest.mark.parametrize("shape", ["normal", "skewed"])
@pytest.mark.parametrize("name", ["2 groups", "3 groups", "covariate", "conditions"])
def test_unequal_noise_gives_at_most_5_percent_false_positives(name, shape):
    rng, found = np.random.default_rng(0), []
    draws = {"normal": lambda *s: rng.standard_normal(s), "skewed": lambda *s: skewed(rng, *s)}
    for _ in range(150):
        data, options = null_case(name, draws[shape])
        test = cluster_test(data, n_permutations=60, random_state=rng, **options)
        found.append(test.significant.any())
    assert np.mean(found) < 0.1


def test_the_bootstrap_is_left_out_unless_the_noise_is_both_skewed_and_unequal():
    rng, groups = np.random.default_rng(0), np.repeat([0, 1], 12)
    spreads = (1 + 2 * groups)[:, None]

    def share(make):
        tests = [cluster_test(make(), between=groups, n_permutations=20) for _ in range(30)]
        return np.mean(["bootstrap" in test.settings["nulls"] for test in tests])

    assert share(lambda: spreads * rng.standard_normal((24, 50))) < 0.25
    assert share(lambda: skewed(rng, 24, 50)) < 0.35
    assert share(lambda: spreads * skewed(rng, 24, 50)) == 1
    assert share(lambda: spreads * skewed(rng, 24, 50) * np.repeat([1, -1], 25)) == 1


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("name", ["3 groups", "covariate", "conditions"])
def test_every_design_finds_its_effect_over_channels_frequencies_and_times(name, method):
    data, x = noise(3, 18, 4, 3, 12), np.arange(18) // 6
    data[0, :, 1:3, 1:, 4:8] += 4 * x[:, None, None, None] + 3
    data[..., 0] = 0.1  # no variance
    design = {"3 groups": {"between": x}, "covariate": {"covariate": x}}
    result = cluster_test(
        data[0], **design.get(name, {"paired_with": list(data[1:])}), method=method,
        adjacency=np.eye(4, k=1), freqs=[4, 8, 16], n_permutations=100, random_state=0,
    )  # fmt: skip
    assert result.dims == ("channel", "frequency", "time")
    assert result.significant[1:3, 1:, 4:8].all()
    assert result.significant.sum() <= 22
    assert not result.t_values[..., 0].any()
    assert result.to_frame().frequency_extent_max[0] == 16


def test_conditions_may_be_named_and_their_subjects_too():
    data, names = noise(3, 8, 10), [f"sub-{index}" for index in range(8)]
    first, *others = (dict(zip(names, condition, strict=True)) for condition in data)
    named = {"loud": others[0], "late": dict(reversed(others[1].items()))}
    result = cluster_test(first, paired_with=named)
    assert_allclose(result.t_values, repeated_f(*data))
    labels = [text.get_text() for text in result.plot().axes[0].get_legend().get_texts()]
    assert labels == ["first", "loud", "late"]
    alone = cluster_test(data[0], paired_with=[data[1]])
    assert_allclose(alone.t_values, stats.ttest_rel(data[0], data[1]).statistic)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"covariate": range(5)}, "each of the 12 subjects"),
        ({"covariate": [3] * 12}, "constant"),
        ({"covariate": [*range(11), np.nan]}, "subject 11 it is nan"),
        ({"covariate": ["n/a", *range(11)]}, "subject 0 it is 'n/a'"),
        ({"covariate": list("ab") * 6}, "use between"),
        ({"between": np.linspace(20, 70, 12)}, "use covariate"),
        ({"between": [0, 1] * 6, "covariate": range(12)}, "not both"),
        ({"between": [0, 1, 2] * 4, "tail": -1}, "no direction"),
        ({"between": [0, 1] * 6, "paired_with": noise(2, 12, 9)}, "several conditions"),
        ({"paired_with": [noise(12, 9), noise(11, 9)]}, r"same subjects.*condition 3"),
        ({"paired_with": [noise(12, 9), noise(12, 8)]}, "must agree"),
        ({"chance": 0, "threshold": {"step": 0}}, "step.*positive"),
        ({"chance": 0, "freqs": [4, 8]}, "freqs has shape"),
    ],
)
def test_bad_designs_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        cluster_test(noise(12, 9), **options)


def test_skewed_noise_is_no_effect_in_one_group():
    rng = np.random.default_rng(0)
    noise = rng.exponential(size=(60, 12, 50)) - 1
    options = {"chance": 0, "n_permutations": 200, "random_state": 0}
    assert sum(cluster_test(one, **options).significant.any() for one in noise) <= 6
    assert cluster_test(noise[0] + 1.0 * (np.arange(50) > 40), **options).significant[41:].any()
    assert cluster_test(rng.standard_normal((12, 50)), **options).settings["nulls"] == [
        "sign flips"
    ]


def test_scores_at_their_ceiling_stay_significant():
    rng = np.random.default_rng(0)
    scores = np.c_[rng.normal(0.5, 0.05, (9, 10)), 1 - 0.02 * rng.exponential(size=(9, 90))]
    result = cluster_test(scores, chance=0.5, method="max", random_state=0)
    assert result.significant.tolist() == [False] * 10 + [True] * 90
