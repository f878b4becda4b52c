import pickle
import tracemalloc

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from skneuro.models import load_pretrained
from skneuro.probes import ModulationProbe, UnitRecorder
from skneuro.probes._modulation._protocol import PROTOCOLS

RATES = np.array([3.0, 11.0, 30.0, 70.0])


def boxcar_synchrony(n_taps):
    # Rectified noise follows 1 - cos, whose vector strength is 1/2; the filter scales that.
    return 0.5 * np.abs(np.sinc(RATES * n_taps / 8000) / np.sinc(RATES / 8000))


def set_units(make_net, sounds, architecture, *weights, bias=0.0):
    net = make_net(architecture=architecture, n_units=1, max_steps=0, input_rms=None)
    for layer, weight in zip(
        net.fit(sounds.data, sounds.target).module_.layers, weights, strict=True
    ):
        layer.weight.data.fill_(weight)
        layer.bias.data.fill_(bias)
    return net


def test_a_rectifier_and_a_boxcar_give_their_analytic_curves(make_net, sounds):
    # With a huge gain, ELU is a half-wave rectifier.
    net = set_units(make_net, sounds, [(1, 1), (80, 1)], 1e5, 1 / 80)
    tuning = ModulationProbe(net, rates=RATES, duration=20).fit().tuning_
    assert_allclose(tuning.synchrony, [np.full(4, 0.5), boxcar_synchrony(80)], atol=0.01)
    # E max(x, 0) = sigma / sqrt(2 pi), and the envelope's RMS is sqrt(1.5) times its mean.
    baseline = 1e5 * net.rms_ / np.sqrt(2 * np.pi)
    assert_allclose(tuning.baseline, baseline, rtol=0.01)
    assert_allclose(tuning.activity, baseline / np.sqrt(1.5), rtol=0.015)
    assert tuning.types().tolist() == ["flat", "low-pass"]


@pytest.mark.parametrize("protocol", ["quick", "paper"])
def test_curves_equal_a_plain_forward_pass(net, plain_layers, protocol):
    probe = ModulationProbe(net, protocol, [2.7, 90], duration=9, n_carriers=2).fit()
    seed = int(np.random.default_rng(0).integers(2**63))
    expected = []
    for trial in probe.resolve_protocol().trials(probe.preparation_, 111, seed):
        times = np.arange(trial.n_times) / 8000
        sound = np.random.default_rng(trial.seed).standard_normal(trial.n_times)
        sound *= 1 - np.cos(2 * np.pi * trial.rate * times) if trial.rate else 1
        sound *= net.rms_ / np.sqrt(np.mean(sound[111 if protocol == "quick" else 0 :] ** 2))
        rates = 1 + np.vstack(
            [out[:, 111 - len(sound) :] for out in plain_layers(net.module_, sound)]
        )
        phasor = np.exp(2j * np.pi * (trial.rate or 0) * times[111:])
        expected.append([np.abs(rates @ phasor) / rates.sum(axis=1), rates.mean(axis=1)])
    synchrony, activity = np.reshape(expected, (3, 2, 2, -1)).mean(axis=1).transpose(1, 2, 0)
    assert_allclose(probe.tuning_.synchrony, synchrony[:, :2], atol=1e-5)
    assert_allclose(probe.tuning_.activity, activity[:, :2], rtol=1e-4)
    assert_allclose(probe.tuning_.baseline, activity[:, 2], rtol=1e-4)


def test_protocols_play_what_they_state(net):
    preparation = UnitRecorder(net).fit().preparation_
    paper, quick = (PROTOCOLS[name].trials(preparation, 111, 0) for name in ("paper", "quick"))
    assert len({trial.seed for trial in paper}) == len(paper) == 257 * 16
    assert {trial.n_times for trial in paper} == {8 * 8000}
    assert (len(quick), len({trial.seed for trial in quick})) == (33, 1)
    assert min(trial.n_times for trial in quick) == 8000 + 111


@pytest.mark.parametrize("bias", [0.0, -30.0, -200.0])
def test_constant_and_nearly_silent_units_have_no_synchrony(make_net, sounds, bias):
    tuning = ModulationProbe(set_units(make_net, sounds, [(9, 50)], 0, bias=bias)).fit().tuning_
    assert tuning.synchrony.max() < 1e-4
    assert_allclose(tuning.activity, np.exp(np.float32(bias)), rtol=1e-4)


def test_memory_does_not_grow_with_the_stimulus(net):
    def peak(duration):
        tracemalloc.start()
        with torch.profiler.profile(profile_memory=True) as profile:
            ModulationProbe(net, rates=[4], duration=duration, layers=[1], device="cpu").fit()
        tracemalloc.clear_traces()
        ModulationProbe(net, rates=[4], duration=duration, layers=[1]).fit()
        arrays = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return np.array([arrays, max(event.cpu_memory_usage for event in profile.events())])

    assert (peak(200) < 1.2 * peak(20)).all()


def test_recordings_equal_a_plain_forward_pass(net, sounds, plain_layers):
    X = np.stack([sound[:700] for sound in sounds.data[:3]])
    expected = np.array([
        np.vstack([out[:, -700:] for out in plain_layers(net.module_, np.pad(x, (200, 0)))[1::2]])
        for x in X
    ])  # fmt: skip
    for pooling, pooled in [(None, expected), ("mean", expected.mean(2)), ("max", expected.max(2))]:
        recorder = UnitRecorder(net, [2, 4], pooling).fit()
        assert_allclose(recorder.transform(X), pooled, atol=1e-4)
    assert recorder.get_feature_names_out()[[0, -1]].tolist() == ["layer2_unit0", "layer4_unit7"]


def test_fit_measures_the_model_as_it_stands_or_trains_a_clone(net, make_net, sounds):
    X, y = sounds.data, sounds.target
    expected = UnitRecorder(net).fit().transform(X)
    for model in (FrozenEstimator(net), FrozenEstimator(make_pipeline(net))):
        assert_array_equal(UnitRecorder(model).fit_transform(X, y[::-1]), expected)
    fresh = make_net()
    trained = UnitRecorder(fresh).fit_transform(X, y)
    with pytest.raises(NotFittedError, match="Call fit"):
        UnitRecorder(fresh).fit()
    recorder = UnitRecorder(fresh.fit(X, y)).fit()
    fresh.partial_fit(X, y)
    assert_array_equal(pickle.loads(pickle.dumps(recorder)).transform(X), trained)


def test_a_pipelines_front_end_is_applied_at_the_right_level(net):
    pipeline = make_pipeline(FunctionTransformer(lambda X: 4 * X), net)
    direct, piped = (ModulationProbe(m, rates=RATES).fit().tuning_ for m in (net, pipeline))
    assert piped.settings["rms"] == pytest.approx(net.rms_ / 4)
    assert_allclose(piped.activity, direct.activity, rtol=1e-4)


def test_select_keeps_the_units_that_the_table_names(net, sounds):
    probe = ModulationProbe(net).fit()
    frame, everything = probe.tuning_.to_frame(), UnitRecorder(net).fit().transform(sounds.data)
    for select, rows in [
        ({"temporal_type": "low-pass"}, frame.temporal_type == "low-pass"),
        ({"layer": [1, 4], "unit": lambda u: u < 2}, frame.layer.isin([1, 4]) & (frame.unit < 2)),
        (lambda table: table.tucf < 1000, frame.tucf < 1000),
    ]:
        assert 0 < rows.sum() < len(frame)
        assert_array_equal(
            probe.set_params(select=select).transform(sounds.data), everything[:, rows]
        )
    with pytest.raises(ValueError, match="keeps none"):
        probe.set_params(select={"rate_type": "bandpass"}).transform(sounds.data)
    assert (
        probe.set_params(select={"layer": 2})
        .set_output(transform="pandas")
        .transform(sounds.data)
        .columns[0]
        == "layer2_unit0"
    )


def test_a_grid_searches_over_which_units_to_listen_to(net, sounds):
    pipeline = make_pipeline(
        ModulationProbe(FrozenEstimator(net), rates=RATES), StandardScaler(), LogisticRegression()
    )
    choices = [{"layer": 1, "unit": 0}, {"layer": 4}]
    grid = GridSearchCV(pipeline, {"modulationprobe__select": choices}, cv=2, error_score="raise")
    assert grid.fit(sounds.data, sounds.target).best_index_ == 1
    assert grid.best_score_ > 0.9


def test_groups_are_routed_to_the_model(make_net, sounds):
    pipeline = make_pipeline(
        UnitRecorder(make_net(train_split=GroupKFold(2))), LogisticRegression()
    )
    with config_context(enable_metadata_routing=True):
        pipeline.fit(sounds.data, sounds.target, groups=sounds.groups)
    assert "valid_acc" in pipeline[0].model_.history[-1]


def test_a_seed_gives_the_same_curves_at_any_n_jobs(net):
    one, two, other = (
        ModulationProbe(net, "paper", RATES, duration=0.3, n_jobs=n, random_state=seed)
        .fit()
        .tuning_
        for n, seed in [(1, 0), (2, 0), (1, 1)]
    )
    assert_allclose(one.synchrony, two.synchrony, atol=1e-6)
    assert np.abs(one.synchrony - other.synchrony).max() > 1e-3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rates": [10, 5000]}, "rates reaches 5000 Hz.*Nyquist limit of 4000"),
        ({"sfreq": 44_100}, "trained at 8000"),
        ({"layers": [0]}, "from 1 to 4"),
        ({"protocol": "slow"}, "'quick', 'paper'"),
        ({"protocol": "paper", "duration": 0.01}, "nothing to analyse"),
        ({"select": {"type": "flat"}}, "temporal_type"),
    ],
)
def test_bad_settings_are_explained(net, options, message):
    with pytest.raises(ValueError, match=message):
        ModulationProbe(net, **options).fit()


def test_bad_use_is_explained(net, sounds):
    with pytest.raises(NotFittedError):
        UnitRecorder(net).transform(sounds.data)
    with pytest.raises(ValueError, match="each step is a mean"):
        UnitRecorder(net, pooling="max", out_sfreq=100).fit()
    with pytest.raises(ValueError, match=r"X\[0\] has NaN"):
        UnitRecorder(net).fit().transform([[np.nan]])
    with pytest.raises(TypeError, match="got LogisticRegression"):
        UnitRecorder(LogisticRegression()).fit()


def test_the_pyramids_lattice_reaches_no_feature():
    net, rates = load_pretrained("esc10-small"), np.geomspace(1, 2000, 32)
    tuning = ModulationProbe(net).fit().tuning_
    upper = tuning.layers >= 8
    assert np.median(tuning.synchrony[upper, -1]) > 0.3  # the units do lock to sfreq / 8
    without = ModulationProbe(net, rates=rates[:-1]).fit().tuning_
    for curve in ("synchrony", "activity"):
        assert_array_equal(tuning.types(curve)[upper], without.types(curve)[upper])
        for criterion in ("peak_80", "last_significant"):
            assert_allclose(
                *(t.cutoff_frequency(curve, criterion)[upper] for t in (tuning, without))
            )
    # Layer 7 reads samples 32 apart, so 958 Hz is near an image too.
    assert rates[tuning.aliased[tuning.row(7, 0)]].round().tolist() == [459, 958, 2000]


@pytest.mark.parametrize(("architecture", "sfreq"), [("natural", 44_100), ("speech", 16_000)])
def test_the_published_architectures_lose_no_rate(make_net, sounds, architecture, sfreq):
    net = make_net(sfreq=sfreq, architecture=architecture, n_units=1, max_steps=0)
    preparation = UnitRecorder(net.fit(sounds.data, sounds.target)).fit().preparation_
    assert not preparation.aliased(PROTOCOLS["paper"].rates).any()
