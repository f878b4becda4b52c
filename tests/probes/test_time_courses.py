"""What a comparison with the brain needs of the recorder: times, embeddings, names and a cache."""

from collections import OrderedDict

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from skneuro import brain, encoders, probes


class Mean(nn.Module):
    def forward(self, x):
        return x.mean(dim=-1)


def classifier(seed=0):
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        parts = {"conv": nn.Conv1d(1, 4, 16, 8), "relu": nn.ReLU(), "slow": nn.AvgPool1d(50, 5)}
        parts |= {"squeezed": nn.AdaptiveAvgPool1d(1), "embedding": Mean()}
        return nn.Sequential(OrderedDict(parts | {"logits": nn.Linear(4, 3)}))


def sounds_of(*lengths):
    return [np.random.default_rng(n).normal(0, 0.1, n).astype("float32") for n in lengths]


def test_layers_with_no_time_axis_are_recorded_but_not_probed():
    module, sounds, layers = classifier(), sounds_of(900, 2000), ["squeezed", "embedding", "logits"]
    recorder = probes.UnitRecorder(module, layers, sfreq=8000).fit()
    for sound, row in zip(sounds, recorder.transform(sounds), strict=True):
        expected = [module[:n](torch.tensor(sound)[None, None]).flatten() for n in (4, 5, 6)]
        np.testing.assert_allclose(row, torch.cat(expected).detach(), atol=1e-6)
    assert recorder.layers_["frame_rate"].isna().all()
    held = recorder.set_params(out_sfreq=80).fit().transform(sounds[1:])
    np.testing.assert_allclose(held[0], np.tile(row[:, None], 21))
    with pytest.raises(ValueError, match="'logits' has no time axis"):
        probes.ModulationProbe(module, layers=["relu", "logits"], sfreq=8000, rms=0.1).fit()


@given(st.integers(1, 3000), st.sampled_from([7, 100, 128, 1000, 8000]))
def test_steps_are_the_means_around_their_times(n_times, out_sfreq):
    (sound,) = sounds_of(n_times)
    recorder = probes.UnitRecorder(lambda X: X, sfreq=8000, out_sfreq=out_sfreq).fit()
    (course,), times = recorder.transform([sound])[0], recorder.times(sound)
    assert len(times) == encoders.ear_cochleagram(8000, out_sfreq).transform([sound]).shape[2]
    nearest = (2 * np.arange(n_times) * out_sfreq + 8000) // 16_000
    expected = [sound[nearest == min(j, nearest[-1])].mean() for j in range(len(times))]
    np.testing.assert_allclose(course, expected, atol=1e-6)


@pytest.mark.parametrize("onset", [0.02, 0.3])
def test_layers_with_different_delays_answer_a_click_at_its_time(onset):
    module = nn.Sequential(nn.MaxPool1d(16, 8), nn.MaxPool1d(50, 5), nn.MaxPool1d(20, 1))
    click = np.zeros(4000)
    click[round(onset * 8000)] = 1
    recorder = probes.UnitRecorder(module, ["0", "1", "2"], sfreq=8000, out_sfreq=200).fit()
    heard = recorder.times(click)[(recorder.transform([click])[0] > 0.01).argmax(axis=1)]
    # No layer answers before the click, nor before it has its first frame.
    np.testing.assert_allclose(heard, np.maximum(onset, recorder.layers_["delay"]), atol=0.006)


def test_users_layer_names_are_in_the_tables_and_plots():
    options = {"layers": ["relu", "slow"], "sfreq": 8000, "rms": 0.1}
    probe = probes.ModulationProbe(classifier(), **options).fit()
    assert probe.units_["layer"].unique().tolist() == ["relu", "slow"]
    assert brain.compare(probe.tuning_).matrix.columns.tolist() == ["relu", "slow"]
    labels = probe.tuning_.plot().axes[-1].get_xticklabels()
    assert [label.get_text() for label in labels] == ["relu", "slow"]
    for layer in ("slow", 2):
        names = probe.set_params(select={"layer": layer, "unit": 3}).get_feature_names_out()
        assert names.tolist() == ["slow_unit3"]
        assert probe.tuning_.row(layer, 3) == 7
    named = probes.UnitRecorder(lambda X: {"raw": X, "size": abs(X)}, sfreq=8000).fit()
    numbered = probes.UnitRecorder(lambda X: [X, abs(X)], sfreq=8000).fit()
    assert named.units_["layer"].tolist() == ["raw", "size"]
    assert numbered.units_["layer"].tolist() == [1, 2]


def test_the_cache_spares_known_sounds_and_never_gives_a_stale_recording(tmp_path):
    heard, sounds = [], sounds_of(*range(701, 707))

    def record(gain, sounds, **options):
        def model(X):
            heard.append(X.shape[1])
            return gain * abs(X)

        return probes.UnitRecorder(model, sfreq=8000, **options).fit().transform(sounds)

    record(1, sounds[:5], cache=tmp_path)
    next(tmp_path.glob("*/sound-*.npy")).write_bytes(b"cut short")
    heard.clear()
    cached = record(1, sounds, cache=tmp_path)
    assert (
        sum(700 < n < 707 for n in heard) == 3
    )  # the new sound, the damaged one, and one as a check
    np.testing.assert_array_equal(cached, record(1, sounds))
    np.testing.assert_allclose(record(2, sounds, cache=tmp_path), 2 * cached)
    for options in [{"pooling": "max"}, {"out_sfreq": 50}, {"pooling": None}]:
        results = [record(1, sounds[:1], cache=cache, **options) for cache in (None, tmp_path)]
        np.testing.assert_array_equal(*results)


class Late(nn.Module):
    """Pass a sound on, but from `start` on at another gain. No short sound tells."""

    start = 2.5 * 8000

    def forward(self, x):
        return x * torch.where(torch.arange(x.shape[-1]) < self.start, 1, self.gain)


def test_the_cache_notices_what_a_test_sound_does_not_drive(tmp_path, monkeypatch):
    module, sounds = nn.Sequential(Late()), sounds_of(30_000, 24_000)

    def check():
        results = [
            probes.UnitRecorder(module, ["0"], sfreq=8000, cache=cache).fit_transform(sounds)
            for cache in (None, tmp_path)
        ]
        np.testing.assert_array_equal(*results)

    for module[0].gain in (2, 3):
        check()
    monkeypatch.setattr(Late, "start", 22_000)  # as if its code were edited
    check()
    assert len(list(tmp_path.iterdir())) == 2


def test_the_cache_is_found_again_by_a_model_that_rounds_differently(tmp_path, net, hub_folder):
    for make in (lambda: net, lambda: probes.load_hub_model(hub_folder("Hubert"))):
        for _ in range(2):
            recorder = probes.UnitRecorder(make(), cache=tmp_path).fit()
            recorder.transform(sounds_of(900))
            recorder.transform(sounds_of(900))
            for file in tmp_path.glob("*/*.npy"):
                np.save(file, np.load(file) * np.float32(1 + 1e-6))
    assert len(list(tmp_path.iterdir())) == 2


def test_the_cache_tells_weights_apart_and_refuses_noise(tmp_path):
    options, sounds = {"sfreq": 8000, "cache": tmp_path}, sounds_of(900)
    first, second = (
        probes.UnitRecorder(classifier(seed), ["logits"], **options).fit_transform(sounds)
        for seed in (0, 1)
    )
    assert not np.allclose(first, second)
    with pytest.raises(ValueError, match="freeze that noise"):
        probes.UnitRecorder(lambda X: X + torch.rand(1).item(), **options).fit_transform(sounds)
