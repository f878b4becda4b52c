import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.stats import ks_1samp
from sklearn import config_context
from sklearn.model_selection import GridSearchCV, GroupKFold

from skneuro import brain
from skneuro.models import sample_architectures
from skneuro.probes import ModulationProbe, ModulationTuning


def test_the_worked_example(example_tuning, test_data):
    expected = pd.read_csv(test_data / "example" / "similarity.csv", index_col=0)
    result = brain.compare(example_tuning)
    assert result.matrix.index.tolist() == expected.index.tolist()
    assert result.matrix.columns.tolist() == list(range(1, 11))
    assert_allclose(result.matrix, expected, atol=1e-4)
    assert_allclose(result.layerwise, expected.mean(), atol=1e-4)
    assert result.cascade == pytest.approx(0.2219, abs=1e-4)
    table = result.to_frame()
    assert_allclose(table[list(result.by_measure)].mean(axis=1), expected.stack(), atol=1e-4)
    assert "cascade 0.222" in repr(result)


def distribution(frequencies, shares):
    return brain.Distribution("IC", "tbmf", "synchrony", "peak", 1.0, frequencies, shares)


@given(st.lists(st.floats(0.5, 3000), min_size=1, max_size=30))
def test_similarity_equals_scipys_ks(sample):
    knots, shares = (2.0, 10.0, 30.0, 900.0), (0.0, 0.3, 0.8, 1.0)
    distance = ks_1samp(np.log(sample), lambda x: np.interp(x, np.log(knots), shares)).statistic
    assert distribution(knots, shares).similarity(sample) == pytest.approx(1 - distance)


def test_a_step_matches_units_that_sit_on_it():
    step = distribution((64.0, 64.0), (0.0, 1.0))
    assert [step.similarity(hz) for hz in ([64, 64], [64, 65], [63], [np.nan])] == [1, 0.5, 0, 0]


def test_untuned_units_resemble_only_what_was_never_reported():
    tuning = ModulationTuning([1, 2], np.zeros((1, 2)), np.ones((1, 2)), [1], ["IC"])
    result = brain.compare(tuning)
    assert result.matrix["IC"].tolist() == [0.75, 0.5, 0.25, 0, 0, 0, 0]
    assert np.isnan(result.cascade)


def test_wrong_arguments_are_explained(net, example_tuning):
    with pytest.raises(TypeError, match=r"\.tuning_"):
        brain.compare(net)
    with pytest.raises(TypeError, match="reference"):
        brain.compare(example_tuning, "file.csv")
    with pytest.raises(ValueError, match="protocol"):
        brain.cascade_scorer(protocol="fast")


def test_scorer_is_the_probes_cascade(net):
    scorer = pickle.loads(pickle.dumps(brain.cascade_scorer(duration=0.2)))
    expected = brain.compare(ModulationProbe(net, duration=0.2).fit().tuning_).cascade
    assert scorer(net, None, None) == expected


def test_grid_is_the_same_in_parallel_and_with_routing(make_net, sounds):
    def search(n_jobs):
        grid = GridSearchCV(
            make_net(max_steps=20),
            {
                "architecture": sample_architectures(
                    2, n_layers=4, receptive_field=200, random_state=0
                )
            },
            cv=GroupKFold(2),
            scoring={"accuracy": lambda m, X, y: m.score(X, y), "brain": brain.cascade_scorer()},
            refit="accuracy",
            n_jobs=n_jobs,
            error_score="raise",
        ).fit(sounds.data, sounds.target, groups=sounds.groups)
        assert brain.cascade_scorer()(grid) == brain.cascade_scorer()(grid.best_estimator_)
        return [grid.cv_results_[f"mean_test_{name}"] for name in ("accuracy", "brain")]

    serial = search(1)
    assert serial[0][0] != serial[0][1]
    assert_allclose(search(2), serial, atol=1e-3)
    with config_context(enable_metadata_routing=True):
        assert_allclose(search(1), serial)
