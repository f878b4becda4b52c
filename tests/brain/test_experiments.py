"""References from files, uncertainty, development and searches."""

import dataclasses
import itertools
from importlib.resources import files

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import ks_2samp, spearmanr, ttest_1samp
from sklearn.model_selection import KFold, RandomizedSearchCV

from skneuro import brain
from skneuro.models import sample_architectures
from skneuro.probes import ModulationProbe

NEURONS = "region,study,tbmf,tucf\nAC,a,4,10.5\nAC,a,8,\nAC,b,16.5,30\nAN,a,,900\n"


@pytest.fixture
def release(tmp_path):
    """Per-study files that each hold the built-in distribution of their row."""
    built_in = {
        (d.region, d.measure, d.curve, d.criterion): d
        for d in brain.default_reference().distributions
    }
    for *key, _, name in pd.read_csv(files("skneuro.brain") / "release_index.csv").to_numpy():
        path, source = tmp_path / "cumulative" / name, built_in[tuple(key)]
        path.parent.mkdir(parents=True, exist_ok=True)
        np.savetxt(path, np.c_[source.frequencies, source.shares], header="Hz share")
    return tmp_path


def test_per_study_weights_are_those_of_the_built_in_reference(release, example_tuning):
    reference = brain.read_reference(release)
    assert len(reference.distributions) == 46
    assert_allclose(
        brain.compare(example_tuning, reference).matrix, brain.compare(example_tuning).matrix
    )


def test_zero_hertz_and_steps_in_a_cumulative_file(release):
    (release / "cumulative/Joris1992/AN_st0_me0.txt").write_text(
        "# a\n0 0\n10 0.5\n10 0.75\n100 1\n"
    )
    distribution = brain.read_reference(release).distributions[0]
    assert_allclose([distribution.similarity([hz]) for hz in (1, 10)], [0.25, 0.5])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# a\n1 0\n2 0.6\n3 0.5\n4 1", "line 4: .*may fall"),
        ("1 0\n2 x", "line 2: 'x' is not a number"),
        ("1 0\n2 0.4", "ends at a share of 0.4"),
    ],
)
def test_a_bad_cumulative_file_is_named(release, text, message):
    (release / "cumulative/Joris1992/AN_st0_me0.txt").write_text(text)
    with pytest.raises(ValueError, match=f"AN_st0_me0.txt.*{message}"):
        brain.read_reference(release)


@pytest.mark.parametrize(
    "text",
    [
        NEURONS,
        "\ufeffMy neurons;;;\r\n\r\nRegion; Study; tBMF (Hz); TUCF\r\n"
        "ac;a;4;10,5\r\n;;;\r\nAC;a;8;NA\r\n"
        "AC;b;16,5;30\r\nan;a;;900\r\n",
        NEURONS.replace(",", "\t"),
        # A note over several lines, and one study's name in both of Unicode's spellings.
        'notes,region,study,tbmf,tucf\n"lost\n\n# AN,x\n",AC,\xe9,4,10.5\n,AC,e\u0301,8,\n'
        ",AC,b,16.5,30\n,AN,a,,900",
    ],
)
def test_own_neurons_are_compared_by_two_sample_ks(tmp_path, example_tuning, text):
    (tmp_path / "n.csv").write_bytes(text.encode())
    result = brain.compare(example_tuning, brain.read_reference(tmp_path / "n.csv"))
    assert (result.matrix.index.tolist(), list(result.by_measure)) == (
        ["AN", "AC"],
        ["tbmf", "tucf"],
    )
    units = example_tuning.to_frame().query("layer == 9")
    for measure, studies in [("tbmf", [[4, 8], [16.5]]), ("tucf", [[10.5], [30]])]:
        distances = [ks_2samp(units[measure].dropna(), study).statistic for study in studies]
        assert result.by_measure[measure].loc["AC", 9] == pytest.approx(1 - np.mean(distances))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("900", "fast", "line 5: 'fast'"),
        ("900", '"1,200"', "line 5: .*thousands"),
        ("900", '1.200\nAN,a,,"8,5"', "line 5: '1.200' could be thousands"),
        ("AN,", '"AN,', "line 5: a quote is never closed"),
        ("AN,", "Total,", "line 5: 'Total' is not a region"),
        ("900", "0", "line 5"),
        ("AN,", ",", "line 5: the region"),
        ("region", "area", "no header"),
        ("900", "9,5", "line 5: 5 cells"),
    ],
)
def test_a_bad_neuron_table_is_named(tmp_path, old, new, message):
    (tmp_path / "n.csv").write_text(NEURONS.replace(old, new))
    with pytest.raises(ValueError, match=f"n.csv.*{message}"):
        brain.read_reference(tmp_path / "n.csv")


def subset(tuning, rows):
    names = ("synchrony", "activity", "baseline", "layers", "activity_scale", "nyquist")
    return dataclasses.replace(tuning, **{name: getattr(tuning, name)[rows] for name in names})


def test_bootstrap_equals_comparing_redrawn_units(example_tuning):
    result, rng = (
        brain.cascade_test(example_tuning, n_resamples=3, random_state=0),
        np.random.default_rng(0),
    )
    counts = np.hstack([rng.multinomial(32, np.full(32, 1 / 32), 3) for _ in range(10)])
    expected = [
        brain.compare(subset(example_tuning, np.repeat(np.arange(320), c))).cascade for c in counts
    ]
    assert_allclose(result.resampled, np.array(expected) - np.median(expected) + result.cascade)
    low, high = brain.cascade_test(example_tuning, random_state=0).interval
    assert 0.18 < low < result.cascade < high < 0.26
    assert result.p_value < 0.001


def test_few_layers_get_the_exact_order_test(example_tuning):
    tuning = subset(example_tuning, np.isin(example_tuning.layers, [2, 6, 9]))
    shuffled = [
        brain.compare(dataclasses.replace(tuning, layers=np.repeat(order, 32))).cascade
        for order in itertools.permutations([1, 2, 3])
    ]
    result = brain.cascade_test(tuning, n_resamples=2)
    assert_allclose(np.sort(result.shuffled), np.sort(shuffled))
    assert result.p_value == 1 / 6


def test_tracker_measures_without_changing_training(make_net, speech):
    options, train, test = (
        {"max_steps": 30, "steps_per_epoch": 4, "lr_schedule": None},
        speech[:8],
        speech[8:],
    )
    tracker = brain.SimilarityTracker(test.data, test.target, every=10)
    tracked = make_net(callbacks=[tracker], **options).fit(train.data, train.target)
    curves = tracker.development_.curves
    assert curves.index.tolist() == [0, 12, 24, 30]
    for step in (0, 12, 30):
        plain = make_net(**options | {"max_steps": step}).fit(train.data, train.target)
        result = brain.compare(ModulationProbe(plain).fit().tuning_)
        assert_allclose(curves.loc[step], [plain.score(test.data, test.target), result.cascade])
        assert_allclose(tracker.development_.layerwise.loc[step], result.layerwise)
    assert_array_equal(tracked.predict_proba(test.data), plain.predict_proba(test.data))
    assert tracked.history[:, "cascade"] == curves.cascade.tolist()[1:]
    assert tracker.development_.correlation == pytest.approx(spearmanr(curves).statistic)


def test_a_randomised_search_with_frame_labels_is_summarised(make_net, speech):
    shapes = [
        sample_architectures(1, n_layers=n, receptive_field=99, random_state=0)[0] for n in (2, 4)
    ]
    search = RandomizedSearchCV(
        make_net(),
        {"architecture": shapes, "n_units": [3, 6]},
        n_iter=4,
        cv=KFold(2),
        refit=False,
        scoring={
            "accuracy": lambda m, X, y: m.score(X, y),
            "brain": brain.cascade_scorer(duration=0.2),
        },
    ).fit(speech.data, speech.target)
    summary, results = brain.summarize_search(search), search.cv_results_
    assert summary.table.n_layers.tolist() == [len(a) for a in results["param_architecture"]]
    assert np.isnan([summary.correlation, summary.p_value, *summary.interval]).all()
    assert "too few networks" in repr(summary)
    splits = [results["split0_test_accuracy"], results["split1_test_accuracy"]]
    expected = ttest_1samp(splits, 0).confidence_interval()
    assert_allclose(summary.table[["accuracy_low", "accuracy_high"]].T, expected)
    assert_allclose(
        summary.plot_depth().axes[0].lines[0].get_ydata(),
        summary.table.query("n_units == 3").accuracy,
    )


def simulated_search(rng, n, link, accuracy=0.5):
    scores = rng.multivariate_normal([accuracy, 0.2], 1e-4 * np.array([[1, link], [link, 1]]), n)
    table = pd.DataFrame(scores, columns=["accuracy", "cascade"])
    return brain.ArchitectureSearch(table.assign(accuracy_low=table.accuracy - 0.02), chance=0.1)


@pytest.mark.parametrize("link", [0.0, 0.7])
def test_the_correlations_interval_covers_the_truth(link):
    rng, truth = np.random.default_rng(0), 6 / np.pi * np.arcsin(link / 2)
    searches = [simulated_search(rng, 12, link) for _ in range(150)]
    assert np.mean([low < truth < high for low, high in (s.interval for s in searches)]) > 0.92
    expected = spearmanr(searches[0].table.accuracy, searches[0].table.cascade)
    assert_allclose([searches[0].correlation, searches[0].p_value], expected)


def test_networks_at_chance_give_no_correlation():
    search = simulated_search(np.random.default_rng(0), 20, 0.9, accuracy=0.1)
    assert np.isnan(search.correlation)
    assert "at chance" in repr(search)
    assert search.plot().axes[0].lines[0].get_xdata() == [0.1, 0.1]
