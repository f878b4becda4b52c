import mne
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from benchmarks.latency import Group, run
from skneuro.decoding import decode
from skneuro.stats import latency

TIMES = Group().times


def simulate(onset=0.2, noise=0.1, seed=0, **group):
    return Group(**group).draw(onset, noise, np.random.default_rng(seed))


def estimate(curves, **options):
    return latency(curves, **{"chance": 0, "times": TIMES, "random_state": 0, **options})


@pytest.mark.parametrize(
    ("kind", "group", "noise"),
    [
        ("onset", Group("ramp"), 0.6),
        ("onset", Group("raised cosine", height=-1, noise="slow"), 0.5),
        ("onset", Group("half sine", jitter=0.025, n_subjects=24), 0.1),
        ("peak", Group("half sine", n_subjects=10), 0.4),
    ],
)
def test_the_bias_is_small_and_a_narrow_interval_covers(kind, group, noise):
    error, low, high = np.array([run(kind, group, noise, seed) for seed in range(30)]).T
    assert abs(error.mean()) < 0.015
    assert np.mean((low <= 0) & (high >= 0)) >= 0.85
    assert np.median(high - low) < 0.13


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("shape", ["ramp", "step", "half sine", "two bumps", "shoulder"])
@pytest.mark.parametrize("sfreq", [100, 1000])
def test_curves_without_noise_give_their_onset(shape, sfreq):
    curves = simulate(0.2034, 0, shape=shape, sfreq=sfreq, gain_sd=0)
    result = estimate(1e-13 * curves, times=Group(sfreq=sfreq).times)
    assert result.estimate == pytest.approx(0.2034, abs=0.005)


@pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::UserWarning")
@settings(max_examples=60)
@given(
    st.lists(st.integers(-2, 2), min_size=5, max_size=12),
    st.sampled_from([0, 0.05, 1]),
    st.sampled_from(["onset", "peak"]),
)
def test_any_curve_gets_an_ordered_interval_or_none(mean, noise, kind):
    curves = np.random.default_rng(0).normal(mean, noise, (8, len(mean)))
    result = estimate(curves, times=None, kind=kind, n_resamples=100)
    low, high = result.interval
    if result.signs[0]:
        assert low < result.estimate < high
        assert -1.5 < result.estimate < len(mean)
    else:
        assert np.isnan([low, result.estimate, high]).all()


def test_noise_gets_no_onset():
    with pytest.warns(UserWarning, match="no onset: no cluster is significant"):
        results = [estimate(simulate(seed=seed, height=0, noise=1)) for seed in range(60)]
    missing = [result for result in results if np.isnan(result.estimate)]
    assert len(missing) >= 54
    assert np.isnan(missing[0].interval).all()
    assert "no onset" in repr(missing[0])
    assert missing[0].plot().axes[0].get_legend().get_texts()[-1].get_text() == "no onset"


@pytest.mark.parametrize(
    ("curves", "options", "reason"),
    [
        (simulate() + 0.5, {}, "from the first time on"),
        (simulate(n_subjects=5), {}, "with 5 subjects, p is at least 0.0625"),
        (simulate(rise=2, noise=0.001), {"kind": "peak"}, "largest at the last time"),
        (simulate(height=-1), {"tail": 1}, "no cluster"),
        (np.zeros((8, 100)), {}, "no cluster"),
        (np.r_[simulate(), simulate(height=0)], {"between": np.repeat(["a", "b"], 16)}, "in 'b'"),
    ],
)
def test_a_missing_latency_is_explained(curves, options, reason):
    with pytest.warns(UserWarning, match=reason):
        assert np.isnan(estimate(curves, **options).estimate)


def test_a_short_early_effect_is_not_hidden_by_a_long_one():
    curves = simulate(0.3, noise=0.2) - 0.5 * simulate(0.05, 0, shape="half sine", rise=0.03)
    onset = estimate(curves)
    assert (onset.estimate, onset.signs[0]) == (pytest.approx(0.05, abs=0.015), -1)
    assert estimate(curves, tail=1).estimate == pytest.approx(0.3, abs=0.02)
    assert estimate(curves, kind="peak", tmax=0.2).estimate == pytest.approx(0.08, abs=0.01)


def test_a_baseline_stands_in_for_chance():
    curves = simulate() + np.random.default_rng(1).normal(5, 2, (16, 1))
    result = estimate(curves, chance=None, baseline=(None, 0))
    assert result.estimate == pytest.approx(0.2, abs=0.01)
    assert result.chance == pytest.approx(curves[:, :21].mean())


def test_doubtful_latencies_come_with_a_warning():
    with pytest.warns(UserWarning, match="may have begun before the first time"):
        estimate(simulate(-0.195, noise=0.6))
    with pytest.warns(UserWarning, match="like with like"):
        estimate(simulate(), paired_with=simulate(height=-1))


@pytest.mark.parametrize("kind", ["onset", "peak"])
def test_two_groups_differ_by_their_planted_delay(kind):
    late, early = (simulate(t, shape="half sine", n_subjects=n) for t, n in [(0.26, 9), (0.2, 20)])
    result = estimate(np.r_[late, early], between=["patient"] * 9 + ["control"] * 20, kind=kind)
    assert result.interval[0] < -0.06 < result.interval[1] < 0
    assert result.p_value < 0.05
    frame = result.to_frame()
    assert frame.name.tolist() == ["control", "patient", "control minus patient"]
    assert frame.low[1] < (0.26 if kind == "onset" else 0.36) < frame.high[1]
    marks = [line.get_xdata() for line in result.plot(time_unit="ms").axes[0].lines]
    assert any(np.array_equal(mark, 1000 * result.latencies[1, 1:]) for mark in marks)


def test_pairing_cancels_each_persons_own_delay():
    rng = np.random.default_rng(0)
    peaks = rng.normal(0.3, 0.04, (12, 1))
    first, second = (
        np.exp(-(((TIMES - peaks - delay) / 0.1) ** 2)) + rng.normal(0, 0.01, (12, 100))
        for delay in (0.02, 0)
    )
    paired = estimate(first, paired_with=second, kind="peak")
    apart = estimate(np.r_[first, second], between=np.repeat([0, 1], 12), kind="peak")
    assert paired.estimate == pytest.approx(0.02, abs=0.004)
    assert paired.p_value < 0.01 < 0.05 < apart.p_value


def test_results_and_evoked_bring_their_own_times(make_trials):
    options = {"sfreq": 10, "tmin": -0.2}
    results = [decode(*make_trials(effect=3, seed=seed), **options) for seed in range(8)]
    assert 0 < latency(results, random_state=0).estimate < 0.1  # the effect fills the last half
    info, curves = mne.create_info(["Cz"], 100, "eeg"), simulate()
    evokeds = [mne.EvokedArray(1e-6 * one[None], info, -0.2, verbose="error") for one in curves]
    result = latency(evokeds, chance=0, random_state=0)
    assert_allclose(result.interval, estimate(curves).interval)
    assert result.plot().axes[0].get_ylabel() == "Amplitude (µV)"
    assert estimate(curves, times=None).estimate == pytest.approx(100 * result.estimate + 20)


@pytest.mark.parametrize(
    ("curves", "options", "message"),
    [
        (simulate(), {"chance": None}, "chance must be stated"),
        (simulate(), {"kind": "offset"}, "kind must be one of"),
        (simulate(), {"times": TIMES[1:]}, "times has shape"),
        (simulate(), {"times": TIMES**3}, "even steps"),
        (simulate(), {"tmin": 200}, "at least 5 times"),
        (simulate(), {"baseline": (-200, -100)}, "baseline must hold"),
        (simulate(), {"tail": 2}, "tail must be"),
        (simulate(), {"between": [0, 1, 2, 3] * 4}, "two at a time"),
        (simulate().reshape(8, 2, 100), {}, "one curve per subject"),
    ],
)
def test_bad_input_is_named(curves, options, message):
    with pytest.raises(ValueError, match=message):
        estimate(curves, **options)
