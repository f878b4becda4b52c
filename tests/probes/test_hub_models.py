"""Hub models, on tiny random configurations, against transformers' own forward pass."""

import json
import pickle

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

from skneuro import probes

transformers = pytest.importorskip("transformers")
FAMILIES = ["Wav2Vec2", "Hubert", "WavLM", "Whisper", "AST"]


def noise(n_times, seed=0):
    return 0.05 * np.random.default_rng(seed).standard_normal(n_times, dtype=np.float32)


def forward(folder, sound):
    """Return the hidden states after each transformer layer, as (n_tokens, width)."""
    extractor = transformers.AutoFeatureExtractor.from_pretrained(folder)
    model = transformers.AutoModel.from_pretrained(folder).eval()
    model = model.encoder if model.config.model_type == "whisper" else model
    states = []
    for layer in getattr(model, "encoder", model).layers:
        layer.register_forward_hook(lambda m, i, o: states.append(o[0] if type(o) is tuple else o))
    with torch.no_grad():
        model(extractor(sound, sampling_rate=16_000, return_tensors="pt")[model.main_input_name])
    return [state[0].numpy() for state in states]


def frames_of_sound(family, state, n_times):
    """Return (n_units, n_frames), without the frames of padding."""
    if family == "Whisper":
        return state[: -(-n_times // 320)].T
    if family == "AST":  # 2 summary tokens, then 2 bands of patches that span 2800 samples
        patches = state[2:].reshape(2, -1, 16)[:, : (n_times - 2800) // 1600 + 1]
        return patches.transpose(0, 2, 1).reshape(32, -1)
    return state.T


def transformer_layers(family):
    return ["layers.*" if family in ("Whisper", "AST") else "encoder.layers.*"]


@pytest.mark.parametrize("family", FAMILIES)
def test_recordings_equal_the_forward_pass_on_the_frames_that_hold_sound(family, hub_folder):
    folder = hub_folder(family)
    sounds = [noise(8000), noise(11_111, 1), noise(8000, 2)]
    recorder = probes.UnitRecorder(probes.load_hub_model(folder), transformer_layers(family))
    means = recorder.fit().transform(sounds)
    courses = recorder.set_params(pooling=None).transform(sounds)
    for sound, mean, course in zip(sounds, means, courses, strict=True):
        states = forward(folder, sound)
        expected = np.vstack([frames_of_sound(family, state, len(sound)) for state in states])
        np.testing.assert_allclose(course, expected, atol=1e-5)
        np.testing.assert_allclose(mean, expected.mean(axis=1), atol=1e-5)


@pytest.mark.parametrize(
    ("family", "frame_rate", "delay"),
    [("Wav2Vec2", 50, 0.025), ("Whisper", 50, 0.0325), ("AST", 10, 0.175)],
)
def test_a_long_sound_is_played_in_windows_whose_frames_follow_on(
    family, frame_rate, delay, hub_folder, monkeypatch
):
    monkeypatch.setattr("skneuro.probes._recording._hub_preparation._WINDOW_SECONDS", 1)
    model, sound = probes.load_hub_model(hub_folder(family)), noise(16_000 * 7 + 50)
    recorder = probes.UnitRecorder(model, pooling=None, select={"layer": [-1]}).fit()
    last = recorder.layers_.iloc[-1]
    assert (last["frame_rate"], last["delay"]) == pytest.approx((frame_rate, delay), abs=1.1e-3)
    times = recorder.set_params(select={"layer": last["name"]}).times(sound)
    np.testing.assert_allclose(np.diff(times), 1 / frame_rate)
    assert -delay <= len(sound) / 16_000 - times[-1] <= 1 / frame_rate


@pytest.mark.parametrize("family", ["WavLM", "Whisper", "AST"])
def test_probes_and_twins_take_a_hub_model_as_it_is(family, hub_folder):
    model = pickle.loads(pickle.dumps(probes.load_hub_model(hub_folder(family))))
    for system in (model, probes.make_twin(model, "gain-matched", random_state=0)):
        probe = probes.ModulationProbe(system, rates=[2, 4]).fit()
        assert probe.tuning_.layer_order[-1].endswith("layers.1")


@pytest.mark.parametrize("onset", [8000, 8111, 8250])
def test_whispers_convolutions_never_answer_before_a_change(onset, hub_folder):
    recorder = probes.UnitRecorder(
        probes.load_hub_model(hub_folder("Whisper")), ["conv1", "conv2"], out_sfreq=1000
    )
    sound = noise(16_000)
    first, second = recorder.fit_transform([sound, np.where(np.arange(16_000) < onset, sound, 0)])
    for change in np.split(np.abs(first - second), 2):
        assert (
            0 <= recorder.times(sound)[np.argmax(change.max(axis=0) > 0)] - onset / 16_000 < 0.022
        )


@pytest.mark.parametrize("family", ["Wav2Vec2", "Whisper"])
def test_sounds_that_threads_share_out_equal_single_calls(family, hub_folder):
    recorder = probes.UnitRecorder(probes.load_hub_model(hub_folder(family))).fit()
    sounds, before = [noise(24_000, seed) for seed in range(7)], torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        together = recorder.transform(sounds)
    finally:
        torch.set_num_threads(before)
    np.testing.assert_allclose(together, [recorder.transform([s])[0] for s in sounds], atol=1e-5)


def test_another_rate_is_refused(hub_folder):
    with pytest.raises(ValueError, match=r"trained at 16000 Hz.*Resampler"):
        probes.UnitRecorder(probes.load_hub_model(hub_folder("Hubert")), sfreq=44_100).fit()


def test_a_folder_without_its_front_end_says_what_is_assumed(hub_folder, tmp_path):
    transformers.AutoModel.from_pretrained(hub_folder("Hubert")).save_pretrained(tmp_path)
    with pytest.warns(UserWarning, match="no preprocessor_config.json"):
        assert probes.load_hub_model(tmp_path).sfreq == 16_000


def test_bad_folders_are_explained(hub_folder, tmp_path):
    with pytest.raises(ValueError, match="neither a folder with a model"):
        probes.load_hub_model(tmp_path)
    transformers.AutoModel.from_pretrained(hub_folder("Hubert")).save_pretrained(tmp_path)
    file = tmp_path / "model.safetensors"
    save_file({k: v for k, v in load_file(file).items() if "layers.1.att" not in k}, file)
    with pytest.raises(ValueError, match="lacks 8 weights"):
        probes.load_hub_model(tmp_path)
    file.write_bytes(file.read_bytes()[:-99])
    with pytest.raises(ValueError, match="damaged"):
        probes.load_hub_model(tmp_path)
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "bert"}))
    with pytest.raises(ValueError, match=r"'bert' model.*ForeignModel"):
        probes.load_hub_model(tmp_path)
