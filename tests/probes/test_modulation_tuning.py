import dataclasses

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from skneuro.probes import ModulationTuning


def one_unit(rates, synchrony):
    return ModulationTuning(rates, [synchrony], np.ones((1, len(rates))), [1], [1])


def test_the_worked_example(example_tuning, test_data):
    expected = pd.read_csv(test_data / "example" / "units.csv")
    frame = example_tuning.to_frame()
    assert list(frame) == ["layer", "unit", *expected.columns[1:], "q"]
    pd.testing.assert_frame_equal(frame[expected.columns], expected, rtol=1e-4, check_dtype=False)
    assert frame.unit.tolist() == list(range(32)) * 10


@pytest.mark.parametrize(
    ("criterion", "level"),
    [("peak_80", 0.64), ("peak_50", 0.4), ("peak_3db", 0.8 * 0.70795), ("range_10", 0.125),
     ("absolute_0.1", 0.1), ("last_significant", 0.05)],
)  # fmt: skip
def test_cutoffs_of_a_line_in_log_rate(criterion, level):
    rates = np.geomspace(1, 1000, 7)
    tuning = one_unit(rates, 0.8 - 0.25 * np.log10(rates))
    assert tuning.types()[0] == "low-pass"
    expected = 10 ** ((0.8 - level) / 0.25)
    assert tuning.cutoff_frequency(criterion=criterion)[0] == pytest.approx(expected, rel=1e-4)


def test_q_of_a_gaussian():
    rates = np.linspace(1, 200, 800)
    tuning = one_unit(rates, np.exp(-0.5 * ((rates - 100) / 20) ** 2))
    assert tuning.q[0] == pytest.approx(100 / (2 * 20), rel=0.02)  # the masked tails narrow it


def features_by_loop(rates, curve):
    points = [(i, value) for i, value in enumerate(curve) if value >= 0.01]
    values = [value for _, value in points]
    if not values or max(values) - min(values) < 0.1:
        return "flat", np.nan, np.nan
    top, level = max(values), 0.8 * max(values)
    peaks = [i for i, value in points if value == top]
    below = any(value < level for i, value in points if i < peaks[0])
    above = any(value < level for i, value in points if i > peaks[0])
    kind = [["flat", "low-pass"], ["high-pass", "band-pass"]][below][above]
    crossings = [
        np.interp(level, [curve[i + 1], curve[i]], np.log([rates[i + 1], rates[i]]))
        for i in range(peaks[0], len(curve) - 1)
        if above and curve[i] > level >= curve[i + 1] >= 0.01
    ]
    best = np.exp(np.log(rates[peaks]).mean()) if below and above else np.nan
    return kind, best, np.exp(np.mean(crossings)) if crossings else np.nan


@pytest.mark.filterwarnings("error")
@given(st.integers(0, 10_000), st.integers(1, 9))
def test_vectorised_features_equal_a_loop_with_ties_and_gaps(seed, n_rates):
    curves = np.random.default_rng(seed).choice([0, 0.05, 0.4, 0.45, 0.5, 0.8, 1], (40, n_rates))
    rates = np.geomspace(2, 500, n_rates)
    frame = ModulationTuning(rates, curves, curves, np.zeros(40), np.ones(40, int)).to_frame()
    kinds, best, cutoff = zip(*(features_by_loop(rates, curve) for curve in curves), strict=True)
    assert frame.temporal_type.tolist() == frame.rate_type.tolist() == list(kinds)
    assert_allclose(frame[["tbmf", "tucf", "rbmf", "rucf"]].T, [best, cutoff] * 2)


def test_product_is_masked_where_either_curve_is():
    tuning = ModulationTuning([1, 2, 3], [[0.005, 0.5, 0.5]], [[3, 3, 2.005]], [2], [1])
    assert_allclose(tuning.significant_curves("product"), [[np.nan, 1.5, np.nan]])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"rates": [2, 1]}, "rising"),
        ({"synchrony": [[0.1], [0.2]]}, r"\(2, 1\).*\(1, 2\)"),
        ({"synchrony": [[0.1, 1.2]]}, "synchrony.*row 0 holds 1.2"),
        ({"activity": [[np.nan, 1]]}, "activity.*NaN"),
    ],
)
def test_bad_curves_are_explained(change, message):
    with pytest.raises(ValueError, match=message):
        dataclasses.replace(one_unit([1, 2], [0.1, 0.2]), **change)
