"""A subset of `benchmarks.false_positives_axes`: no effect, no finding."""

import numpy as np
import pytest

from benchmarks.false_positives_axes import ANALYSES, run


@pytest.mark.parametrize("analysis", ANALYSES)
def test_one_subject_is_significant_with_an_effect_and_rarely_without(analysis):
    found = [run(analysis, "random", "random walk", "null", seed) for seed in range(20)]
    assert sum(found) <= 4  # at 5%, more has a probability of 0.003
    assert sum(run(analysis, "random", "none", "power", seed) for seed in range(5)) >= 2


@pytest.mark.parametrize("design", ["random", "sticky", "12 blocks"])
def test_a_slow_confound_under_drift_leaves_scores_at_chance(design):
    """Slopes from the training trials alone raise the AUC by up to 0.06 here."""
    excess = [run("slow confound", design, "AR(1)", "bias", seed) for seed in range(60)]
    assert np.nanmean(excess) == pytest.approx(0, abs=0.012)


def test_one_subject_is_refused_if_labels_repeat_and_a_confound_is_slow():
    assert np.isnan(run("slow confound", "sticky", "AR(1)", "null", seed=1))
    assert not np.isnan(run("confound", "sticky", "AR(1)", "null", seed=1))
