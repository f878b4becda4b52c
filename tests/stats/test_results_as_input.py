"""Every kind of decoding result goes through the group tests, and the outcome plots and saves."""

import tracemalloc
from dataclasses import replace
from functools import cache

import mne
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import ttest_1samp

import skneuro
from skneuro.decoding import decode, decode_across_subjects, decode_pairs, decode_subjects
from skneuro.stats import cluster_test, group_patterns, latency, prevalence

NAMES = ["Fp1", "Fp2", "C3", "Cz", "C4", "O1", "O2"]
FREQS = [4.0, 8.0, 16.0]


@cache
def person(seed, codes=(("standard", 1), ("deviant", 2))):
    """Simulate deviants that are 3 µV higher at O1 and O2, from the sixth of ten samples on."""
    rng = np.random.default_rng(seed)
    y, codes = rng.permutation(np.arange(40) % 2), dict(codes)
    data = rng.standard_normal((40, len(NAMES), 10))
    data[y == 1, -2:, 5:] += 3
    events = np.c_[np.arange(40) * 50, 0 * y, np.where(y, codes["deviant"], codes["standard"])]
    info = mne.create_info(NAMES, 50, "eeg").set_montage("colin27_1020")
    return mne.EpochsArray(1e-6 * data, info, events, -0.04, codes, verbose="error")


def power(seed):
    epochs = person(seed)
    data = 1e-6 * np.random.default_rng([seed, 1]).standard_normal((40, len(NAMES), 3, 10))
    data[:, :, 1] = epochs.get_data()
    return mne.time_frequency.EpochsTFRArray(
        epochs.info,
        data,
        epochs.times,
        np.array(FREQS),
        events=epochs.events,
        event_id=epochs.event_id,
    )


def pairs(seed):
    epochs = person(seed)
    y = np.where(epochs.events[:, 2] == 2, 2, np.arange(40) % 2)
    return decode_pairs(epochs.get_data(), y, sfreq=50)


KINDS = {
    "searchlight": lambda seed: decode(person(seed), searchlight=True),
    "searchlight matrices": lambda seed: decode(person(seed), searchlight=True, generalize=True),
    "frequencies": lambda seed: decode(power(seed)),
    "across frequencies": lambda seed: decode(power(seed), generalize="frequency"),
    "all three": lambda seed: decode(power(seed), searchlight=True),
    "pairs": pairs,
    "models": lambda seed: pairs(seed).agreement(
        {"a": [0, 1, 1.1], "b": [1, 0, 0.2]}, n_permutations=0
    ),
}


@pytest.mark.filterwarnings("ignore:Precision loss")  # SciPy, where every score is 1
@pytest.mark.parametrize("kind", KINDS)
def test_a_kind_of_result_is_tested_plotted_and_saved(kind, tmp_path):
    results = [KINDS[kind](seed) for seed in range(9)]
    first, scores = results[0], np.array([result.scores for result in results])
    test = cluster_test(results, tail=1, random_state=0)
    assert test.dims == first.dims
    assert_allclose(
        test.t_values, ttest_1samp(scores, first.chance).statistic.clip(-100, 100), 1e-6, 1e-9
    )
    assert test.significant[..., 5:].any()
    assert test.to_frame()["size"][0] == test.clusters[0].sum()
    for one in (test, cluster_test(results, between=list("abc") * 3, n_permutations=30)):
        one.save(tmp_path / "test")
        loaded = skneuro.load_result(tmp_path / "test")
        assert loaded.to_frame().equals(one.to_frame())
        assert loaded.plot(time_unit="ms").axes
    if kind in ("pairs", "models"):  # which have no neighbours
        assert all(len(names) == 1 for names in test.to_frame()[f"{first.dims[0]}s"])


def test_a_searchlight_brings_its_neighbours_and_channels_match_by_name():
    linked = np.eye(len(NAMES), dtype=bool)
    linked[0, -1] = linked[-1, 0] = True  # Fp1 and O2
    results = [decode(person(seed), searchlight=linked) for seed in range(7)]
    backwards = person(6).copy().reorder_channels(NAMES[::-1])
    test = cluster_test(
        [*results[:6], decode(backwards, searchlight=linked[::-1, ::-1])], threshold=8
    )
    assert sorted(test.to_frame().query("significant").channels) == [["Fp1", "O2"], ["O1"]]
    assert_allclose(test.t_values, cluster_test(results).t_values)
    assert test.plot(at=[0.1], time_unit="ms").axes[0].get_title() == "100 ms"
    assert_allclose(test.plot(kind="matrix").axes[0].images[0].get_array(), test.mean)
    fewer = decode(person(0).copy().drop_channels("Cz"), searchlight=True)
    with pytest.raises(ValueError, match=r"other good channels.*Cz"):
        cluster_test([*results, fewer])
    with pytest.raises(ValueError, match="has the axes"):
        cluster_test([*results, decode(person(0))])


def test_average_power_equals_mnes_clusters_over_three_axes():
    averages = [power(seed)["deviant"].average() for seed in range(7)]
    data = np.array([one.data for one in averages])
    sensors = mne.channels.find_ch_adjacency(averages[0].info, "eeg")[0]
    _, clusters, p_values, _ = mne.stats.permutation_cluster_1samp_test(
        data,
        adjacency=mne.stats.combine_adjacency(sensors, 3, 10),
        out_type="mask",
        verbose="error",
    )
    test = cluster_test(averages, chance=0)
    assert {mask.tobytes() for mask in test.clusters} == {mask.tobytes() for mask in clusters}
    assert_allclose(test.p_values, np.sort(p_values), atol=1 / 64)
    assert_array_equal(cluster_test(data, chance=0, adjacency=sensors).p_values, test.p_values)
    assert test.plot().axes[0].get_title() in ("channel O1", "channel O2")
    assert test.plot(kind="scalp").axes[0].get_ylabel() == "8 Hz"


def test_group_patterns_are_the_planted_difference_whatever_the_codes():
    results = [decode(person(seed), return_patterns=True) for seed in range(6)]
    results.append(decode(person(6, (("standard", 9), ("deviant", 2))), return_patterns=True))
    patterns = group_patterns(results, method="max")
    assert_allclose(1e6 * patterns.mean[-2:, 5:], 3, atol=0.4)
    assert patterns.significant[-2:, 5:].all()
    assert patterns.significant.sum() <= 11
    assert "deviant minus standard (µV)" in patterns.plot().axes[-1].get_ylabel().replace("\n", " ")
    renamed = replace(results[0], classes=np.array(["a", "b"]))
    with pytest.raises(ValueError, match="has the classes"):
        group_patterns([*results, renamed])
    with pytest.raises(ValueError, match="return_patterns=True"):
        group_patterns([decode(person(0))] * 6)


def test_held_out_people_are_not_taken_as_independent():
    across = decode_across_subjects([person(seed) for seed in range(6)], n_permutations=31)
    own = [decode(person(seed)) for seed in range(6)]
    for call in (
        lambda: cluster_test(across),
        lambda: cluster_test(list(across), covariate=range(6)),
        lambda: cluster_test(own, paired_with=across),
    ):
        with pytest.raises(ValueError, match=r"decode_across_subjects\(..., n_permutations"):
            call()
    with pytest.raises(ValueError, match="not independent"):
        prevalence(across)
    for people in (across, list(across)):
        assert 0.03 < latency(people, random_state=0).estimate < 0.06
    nothing = replace(across, mean=replace(across.mean, p_values=np.ones(10)))
    with pytest.warns(UserWarning, match="own test finds nothing"):
        assert np.isnan(latency(nothing).estimate)


def test_thousands_of_clusters_take_no_more_memory_than_the_data():
    data = np.random.default_rng(0).standard_normal((20, 20, 20, 150))
    options = {"chance": 0, "adjacency": False, "n_permutations": 20, "n_jobs": 1}
    cluster_test(data[:, :2], **options)
    tracemalloc.start()
    test = cluster_test(data, **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(test.clusters) * data[0].size > 15 * data.nbytes  # what a mask for each would take
    assert peak < 7 * data.nbytes


@pytest.mark.parametrize("names", [list("abcdefgh"), [8, 1, 2, 3, 4, 5, 6, 7]])
def test_people_are_matched_by_the_names_that_they_were_decoded_under(names):
    results = decode_subjects({name: person(seed) for seed, name in enumerate(names)})
    ages = pd.Series(np.arange(8.0), names)
    expected = cluster_test(results, covariate=ages.to_numpy()).t_values
    by_number = pd.Series(ages.sort_index().to_numpy(), pd.RangeIndex(1, 9))
    for named in (ages[::-1], ages[::-1].to_dict(), by_number if 1 in names else ages):
        assert_allclose(cluster_test(results, covariate=named).t_values, expected)
    assert not cluster_test(results, paired_with=results[::-1]).t_values.any()
    with pytest.raises(ValueError, match="lacks the subjects"):
        cluster_test(results, covariate=ages.rename("sub-{}".format))


def test_conditions_are_matched_by_name_whatever_their_codes():
    def coded(seed, codes):
        rng = np.random.default_rng(seed)
        y = rng.permutation(np.arange(60) % 3)
        data = rng.standard_normal((60, 2, 4)) + np.array([0, 1, 4])[y, None, None]
        events = np.c_[np.arange(60) * 50, 0 * y, np.array(codes)[y]]
        event_id = dict(zip("abc", codes, strict=True))
        info = mne.create_info(2, 50, "eeg")
        return decode_pairs(mne.EpochsArray(data, info, events, 0, event_id, verbose="error"))

    alike = [coded(seed, (1, 2, 3)) for seed in range(6)]
    mixed = [*alike[:3], *(coded(seed, (3, 1, 2)) for seed in range(3, 6))]
    assert_allclose(cluster_test(mixed).mean, cluster_test(alike).mean)
    model = pd.DataFrame([[0, 1, 4], [1, 0, 3], [4, 3, 0]], list("abc"), list("abc"))
    assert cluster_test([one.agreement(model, n_permutations=0) for one in mixed]).mean.min() > 0.5
    with pytest.raises(ValueError, match="label a model's matrix"):
        cluster_test([one.agreement(model.to_numpy(), n_permutations=0) for one in mixed])


def test_labelled_neighbours_and_paired_patterns():
    matrix, names = mne.channels.find_ch_adjacency(person(0).info, "eeg")
    table = pd.DataFrame(matrix.toarray(), names, names).sort_index().sort_index(axis=1)
    results = [decode(person(s), searchlight=table, return_patterns=False) for s in range(6)]
    assert_array_equal(results[0].scores, decode(person(0), searchlight=True).scores)
    tests = [cluster_test(results, adjacency=given) for given in (matrix, (matrix, names))]
    assert_array_equal(tests[0].p_values, tests[1].p_values)
    patterns = decode_subjects(map(person, range(6)), return_patterns=True)
    assert not group_patterns(patterns, paired_with=patterns).mean.any()


def test_a_persons_own_level_does_not_count_against_a_shared_code():
    z, noise = np.random.default_rng(0).standard_normal((2, 5, 40))
    people = [((z[i] + 0.3 * noise[i])[:, None, None], 10 * i + z[i]) for i in range(5)]
    assert decode_across_subjects(people, estimator="ridge").mean.scores[0] > 0.85
