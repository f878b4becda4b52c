"""Torch modules and functions: layouts, clocks, rates and tidiness."""

import pickle
import tracemalloc

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from torch import nn

from skneuro import brain, probes
from skneuro.encoders import STFTCochleagram
from skneuro.models import RecurrentRegressor
from skneuro.probes import ForeignModel, ModulationProbe, UnitRecorder

SFREQ = 8000
SOUND = np.random.default_rng(0).standard_normal(3000).astype("float32")


class Apply(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def boxcar(stride=1, gain=1.0):
    return nn.Sequential(
        nn.Identity(), nn.ReLU(inplace=True), nn.AvgPool1d(80, stride), Apply(lambda x: gain * x)
    )


@pytest.mark.parametrize("stride", [1, 30, 80])
def test_a_strided_boxcar_gives_its_curve_and_is_masked_above_nyquist(stride):
    rates = np.array([3.0, 11, 30, 43, 70, 100, 140])
    probe = ModulationProbe(
        boxcar(stride), rates=rates, duration=20, layers=["1", "2"], sfreq=SFREQ, rms=0.1
    )
    expected = np.where(rates < SFREQ / stride / 2, 0.5 * np.abs(np.sinc(rates / 100)), np.nan)
    assert_allclose(probe.fit().tuning_.synchrony, [np.full(7, 0.5), expected], atol=0.012)
    assert_allclose(
        probe.layers_.loc[2, ["frame_rate", "delay"]].astype(float),
        [SFREQ / stride, 79 / SFREQ],
        atol=1e-3,
    )
    if stride == 1:  # sinc(f / 100) falls to 0.8 at 36 Hz
        assert probe.tuning_.cutoff_frequency()[1] == pytest.approx(36, abs=1.5)
    assert np.isfinite(brain.compare(probe.tuning_).cascade)


@given(st.integers(1, 700), st.integers(1, 900), st.booleans())
def test_any_stride_and_delay_are_found(stride, kernel, padded):
    pool = nn.Sequential(nn.AvgPool1d(kernel, stride, padded * (kernel // 2)))
    clock = UnitRecorder(pool, ["0"], sfreq=SFREQ).fit().preparation_.clocks[1]
    assert clock.hop == stride
    assert 0 <= clock.first - max(0, kernel - 1 - 2 * padded * (kernel // 2)) <= SFREQ / 1000


def test_a_constant_in_a_coarse_layer_has_no_synchrony():
    module = nn.Sequential(nn.AvgPool1d(160), Apply(torch.ones_like))
    tuning = ModulationProbe(module, layers=["1"], sfreq=SFREQ, rms=1).fit().tuning_
    assert np.nanmax(tuning.synchrony) < 1e-5


@pytest.mark.parametrize(
    "rearrange",
    [
        lambda x: x,
        lambda x: x.mT,
        lambda x: x.permute(2, 0, 1),
        lambda x: (x.mT, None),
        lambda x: {"hidden": x},
        lambda x: x.reshape(1, 2, 3, -1),
        lambda x: x.reshape(1, 2, 3, -1).movedim(3, 2),
    ],
)
def test_any_layout_equals_a_manual_pass(rearrange):
    module = nn.Sequential(nn.Conv1d(1, 6, 9, stride=4), Apply(rearrange))
    expected = module[0](torch.tensor(SOUND)[None]).detach().numpy()
    for pooling, pooled in [(None, expected), ("mean", expected.mean(1)), ("max", expected.max(1))]:
        recorded = UnitRecorder(module, ["1"], pooling, sfreq=SFREQ).fit().transform([SOUND])
        assert_allclose(recorded[0], pooled, atol=1e-5)


def test_slower_layers_hold_their_values_and_in_place_relu_overwrites_nothing():
    sound = SOUND.copy()
    raw, pooled = UnitRecorder(boxcar(4), ["0", "2"], None, sfreq=SFREQ).fit().transform([sound])[0]
    assert_array_equal([raw, sound], [SOUND, SOUND])
    frames = np.convolve(np.maximum(SOUND, 0), np.full(80, 1 / 80), "valid")[::4]
    assert_allclose(pooled[82::4], frames[: len(pooled[82::4])], atol=1e-6)


def test_a_recurrent_module_is_run_whole():
    gru = nn.GRU(1, 3, batch_first=True)
    expected = gru(torch.tensor(SOUND[:200])[None, :, None])[0].detach().mT
    assert_allclose(
        UnitRecorder(gru, [""], None, sfreq=100).fit().transform([SOUND[:200]]), expected, atol=1e-6
    )


@pytest.mark.parametrize(
    "function",
    [
        lambda X: np.abs(X)[:, None, ::2],
        lambda x: np.abs(np.convolve(x, [1.0]))[::2],
        lambda X: {"input": X, "output": torch.tensor(X).abs()[..., ::2, None]},
    ],
)
def test_plain_functions(function):
    recorded = UnitRecorder(function, sfreq=SFREQ).fit().transform([SOUND])
    assert recorded[0, -1] == pytest.approx(np.abs(SOUND[::2]).mean(), rel=1e-5)


def test_a_front_end_of_fixed_length():
    def frames(sound):
        assert len(sound) == 3 * SFREQ
        return np.abs(sound).reshape(1, -1, 1, 80).mean(axis=3)

    module = nn.Sequential(nn.Identity())
    with pytest.raises(ValueError, match=r"no recognisable time axis.*input_duration=.*time_axis="):
        UnitRecorder(ForeignModel(module, frames, 3), ["0"], sfreq=SFREQ).fit()
    model = ForeignModel(module, frames, input_duration=3, time_axis=1)
    tuning = (
        clone(ModulationProbe(model, rates=[5, 20, 60], layers="0", sfreq=SFREQ, rms=1))
        .fit()
        .tuning_
    )
    assert_allclose(
        tuning.synchrony[0], [0.5 * np.sinc(0.05), 0.5 * np.sinc(0.2), np.nan], atol=0.02
    )
    with pytest.raises(ValueError, match="longer than input_duration"):
        ModulationProbe(model, duration=5, layers="0", sfreq=SFREQ, rms=1).fit()


@pytest.mark.parametrize("out_sfreq", [100, 128])
def test_a_pipeline_of_an_encoder_and_a_module(out_sfreq):
    encoder = STFTCochleagram(SFREQ, out_sfreq=out_sfreq)
    recorder = UnitRecorder(make_pipeline(encoder, nn.Sequential(nn.Identity())), ["0"], None).fit()
    assert_allclose(recorder.transform([SOUND]), encoder.transform([SOUND]))
    assert recorder.layers_.frame_rate[1] == out_sfreq


def test_types_do_not_depend_on_a_layers_units():
    small, large = (
        ModulationProbe(boxcar(4, gain), layers=["3"], sfreq=SFREQ, rms=0.01).fit().tuning_
        for gain in (1, 1000)
    )
    assert small.types()[0] == large.types()[0] == "low-pass"
    assert_allclose(*(t.activity / t.activity_scale for t in (small, large)), rtol=1e-4)


def test_signed_activations_follow_the_stated_rule():
    module, options = (
        nn.Sequential(nn.Identity(), nn.ELU()),
        {"rates": [8], "duration": 9, "sfreq": SFREQ, "rms": 1e-3},
    )
    default = ModulationProbe(module, layers=["*"], **options).fit().tuning_
    assert_allclose(default.baseline, [1e-3 / np.sqrt(2 * np.pi), 1], rtol=0.02)
    assert_allclose(default.synchrony[:, 0], [0.5, 0], atol=0.01)
    squared = (
        ModulationProbe(ForeignModel(module, to_rate=torch.square), layers="0", **options)
        .fit()
        .tuning_
    )
    assert squared.synchrony[0, 0] == pytest.approx(2 / 3, abs=0.01)


@pytest.mark.filterwarnings("ignore:.*weight_norm")
def test_the_model_is_left_as_it_was_found():
    module = nn.Sequential(
        nn.utils.weight_norm(nn.Conv1d(1, 2, 5)), nn.BatchNorm1d(2), nn.Dropout()
    ).double()
    module[2].eval()
    before, state = {k: v.clone() for k, v in module.state_dict().items()}, torch.get_rng_state()
    probe = ModulationProbe(module, rates=[4], layers=["2"], sfreq=SFREQ, rms=1).fit([SOUND], [0])
    assert [part.training for part in module] == [True, True, False]
    assert not any(part._forward_hooks for part in module)
    assert all(p.requires_grad and p.grad is None for p in module.parameters())
    torch.testing.assert_close(module.state_dict(), before, rtol=0, atol=0)
    assert torch.equal(torch.get_rng_state(), state)
    assert_array_equal(
        pickle.loads(pickle.dumps(probe)).transform([SOUND]), probe.transform([SOUND])
    )


def test_memory_does_not_grow_with_the_stimuli():
    def peak(n_carriers):
        tracemalloc.start()
        ModulationProbe(
            lambda X: np.repeat(X, 50, axis=0), rates=[4], n_carriers=n_carriers, sfreq=SFREQ, rms=1
        ).fit()
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    assert peak(30) < 1.1 * peak(3)


@pytest.mark.parametrize(
    "name", ["Modulation", "Frequency", "Oddball", "Ripple", "Integration", "Detection"]
)
def test_every_probe_takes_every_kind_of_model(name, net, sounds):
    options = {
        "Modulation": {"rates": [4, 80]},
        "Frequency": {"frequencies": [300, 900], "levels": [1]},
        "Oddball": {"n_tones": 40},
        "Ripple": {"rates": [4], "scales": [1]},
        "Integration": {"durations": [0.02, 0.1], "n_segments": 10},
        "Detection": {"rates": [8], "depths": [-9, 0], "n_trials": 8},
    }[name]
    erp = make_pipeline(
        STFTCochleagram(SFREQ), RecurrentRegressor(1, 3, "gru", max_steps=1, random_state=0)
    )
    erp.fit([SOUND], SOUND[None, :39])
    for model, extra, n_units in [
        (net, {}, 32),
        (erp, {}, 3),
        (boxcar(40), {"layers": ["2"]}, 1),
        (np.abs, {}, 1),
    ]:
        probe = getattr(probes, f"{name}Probe")(model, sfreq=SFREQ, rms=0.1, **options | extra)
        assert probe.fit().transform(sounds.data[:2]).shape == (2, n_units)
        assert type(probe.tuning_).__name__ in repr(probe.tuning_)
    probe.tuning_.plot().canvas.draw()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sfreq": None}, "needs sfreq"),
        ({"rms": None}, "needs rms"),
        ({"layers": None}, "needs layers"),
        ({"layers": ["00"]}, r"no layer '00'. Near names: \['0'\]"),
        ({"layers": ["1"]}, "'1' gives NaN"),
        ({"layers": ["2"]}, "'2' has no time axis"),
        ({"model": nn.Sequential(*[nn.ReLU()] * 2)}, "runs 2 times"),
        ({"model": nn.Sequential(nn.Conv1d(80, 1, 3))}, "fails on a sound.*front_end"),
        ({"model": nn.Sequential(nn.Upsample(scale_factor=0.4))}, "frame_rate="),
    ],
)
def test_what_cannot_be_recorded_is_explained(options, message):
    module = nn.Sequential(nn.Identity(), Apply(torch.sqrt), nn.AdaptiveAvgPool1d(1))
    with pytest.raises(ValueError, match=message):
        ModulationProbe(
            **{"model": module, "sfreq": SFREQ, "rms": 1, "layers": ["0"], **options}
        ).fit()


class Remembering(nn.Module):
    """Keeps a learned position code for each length, as some models do."""

    def __init__(self, strict):
        super().__init__()
        self.conv, self.code = nn.Conv1d(1, 3, 40, stride=20), nn.Linear(1, 1)
        self.out, self.codes, self.strict = nn.Identity(), {}, strict

    def forward(self, x):
        x = self.conv(x)
        if self.strict and not x.any():
            raise RuntimeError("no signal")
        n = x.shape[-1]
        code = self.codes.setdefault(n, self.code(torch.arange(n)[:, None] / n).detach())
        return self.out(x + code[:, 0])


@pytest.mark.parametrize("strict", [False, True])
def test_the_search_for_frame_rates_leaves_no_trace_in_recordings(strict):
    module = Remembering(strict)
    recorder = UnitRecorder(module, ["out"], pooling=None, sfreq=8000, rms=0.1).fit()
    assert recorder.layers_.frame_rate.tolist() == [400]
    sound = np.random.default_rng(0).standard_normal((1, 16_000), "float32")  # a length it tried
    expected = module(torch.from_numpy(sound)[None]).detach()
    np.testing.assert_allclose(recorder.transform(sound), expected, atol=1e-6)
