"""Sizes that would take days or all the memory are refused before any work, with their limit."""

import json
import re

import numpy as np
import pytest
import safetensors.torch
import soundfile
from safetensors import safe_open

from skneuro import brain, datasets, encoders, models, probes, stimuli
from skneuro.cli import main
from skneuro.models._dilated import _module as _dilated_module
from skneuro.models._responses._recurrent import _module as _recurrent_module


@pytest.mark.parametrize(
    ("probe", "settings", "limit"),
    [
        (probes.ModulationProbe, {"duration": 1e6}, "3,600 s"),
        (probes.ModulationProbe, {"duration": 1e300}, "3,600 s"),
        (probes.ModulationProbe, {"warmup": 1e6}, "3,600 s"),
        (probes.ModulationProbe, {"rates": [1e-6, 4]}, "3,600 s"),
        (probes.ModulationProbe, {"n_carriers": 10**8}, "1,000,000"),
        (probes.ModulationProbe, {"protocol": "paper", "duration": 800}, "500,000 s"),
        (probes.FrequencyProbe, {"duration": 1e6}, "3,600 s"),
        (probes.FrequencyProbe, {"levels": np.arange(1, 10**5)}, "1,000,000"),
        (probes.RippleProbe, {"duration": 1e6}, "3,600 s"),
        (probes.RippleProbe, {"rates": [1e-7]}, "3,600 s"),
        (probes.DetectionProbe, {"duration": 1e6}, "3,600 s"),
        (probes.DetectionProbe, {"n_trials": 10**8}, "10,000"),
        (probes.DetectionProbe, {"n_intervals": 10**8}, "100"),
        (probes.IntegrationProbe, {"durations": [0.1, 1e6]}, "3,600 s"),
        (probes.IntegrationProbe, {"n_segments": 10**8}, "10,000"),
        (probes.OddballProbe, {"soa": 1e4}, "3,600 s"),
        (probes.OddballProbe, {"n_tones": 10**9}, "50,000"),
    ],
)
def test_a_probe_is_refused_before_its_model_trains(make_net, probe, settings, limit):
    with pytest.raises(ValueError, match=f"(limit is|at most) {limit}") as refusal:
        probe(make_net(), **settings).fit("not even sounds", "nor labels")
    assert list(settings)[-1] in str(refusal.value)


def test_the_papers_protocols_are_within_the_limits():
    for probe in (probes.ModulationProbe, probes.FrequencyProbe):
        with pytest.raises(TypeError, match="X must be"):  # so the size passed
            probe(models.DilatedConvClassifier(44_100), "paper").fit("not sounds", "nor labels")


@pytest.mark.parametrize(
    ("make", "limit"),
    [
        (lambda: stimuli.tone(440, 1e6, sfreq=8000), "500,000,000"),
        (lambda: stimuli.noise(1, sfreq=1e12), "500,000,000"),
        (lambda: stimuli.am_noise(4, 1e300, sfreq=1e300), "500,000,000"),
        (lambda: stimuli.ripple(4, 1, 1e6, sfreq=8000), "500,000,000"),
        (lambda: stimuli.click_train(4, 1e6, sfreq=8000), "500,000,000"),
        (lambda: stimuli.Stimulus.from_tones([], sfreq=8000, tmin=0, tmax=1e6), "500,000,000"),
        (lambda: stimuli.oddball_sequence(400, 800, sfreq=8000, soa=1e4), "500,000,000"),
        (lambda: stimuli.oddball_sequence(400, 800, 10**9, sfreq=8000), "100,000"),
        (lambda: stimuli.many_standards_sequence([4, 8], 10**9, sfreq=8000), "100,000"),
        (lambda: stimuli.cascade_sequence([4, 8], 10**9, sfreq=8000), "100,000"),
        (lambda: stimuli.roving_sequence([4, 8], 10**9, sfreq=8000), "12,500"),
        (lambda: stimuli.roving_sequence([4, 8], 2, (3, 10**9), sfreq=8000), "50,000"),
        (lambda: stimuli.local_global_sequence(4, 8, n_groups=10**9, sfreq=8000), "100,000"),
        (lambda: datasets.make_sounds(10**9), "1,000,000"),
        (lambda: datasets.make_sounds(duration=1e6), "500,000,000"),
        (lambda: encoders.STFTCochleagram(window=1e6).fit(), "1,000,000"),
        (lambda: encoders.GammatoneCochleagram(n_filters=10**9).fit(), "10,000"),
        (lambda: encoders.ModulationSpectrum(n_rates=10**9).fit(), "10,000"),
        (lambda: probes.ModulationProbe(np.abs, sfreq=1e10, rms=0.1).fit(), "2,000,000"),
        (lambda: models.sample_architectures(10**9), "100,000"),
    ],
)
def test_stimuli_and_encoders_state_their_limits(make, limit):
    with pytest.raises(ValueError, match=f"(limit is|at most) {limit}[ .;]"):
        make()


@pytest.mark.parametrize("name", ["n_resamples", "n_permutations"])
def test_the_cascade_test_states_its_limits(example_tuning, name):
    with pytest.raises(ValueError, match=f"{name} must be at most"):
        brain.cascade_test(example_tuning, **{name: 10**9})


def test_sounds_are_not_resampled_to_a_megahertz(tmp_path, capsys):
    (tmp_path / "bat").mkdir()
    soundfile.write(tmp_path / "bat" / "a.wav", np.full(1000, 0.1), 1_000_000)
    assert datasets.load_sounds(tmp_path).sfreq == 1e6
    with pytest.raises(ValueError, match="at most 768,000 Hz"):
        datasets.load_sounds(tmp_path, sfreq=1e6)
    for command in (["train"], ["study", "am-cascade"]):
        assert main([*command, str(tmp_path), "--sfreq", "1e6", "--out", str(tmp_path / "o/o")])
        assert re.search("768,?000", capsys.readouterr().err)
    assert not (tmp_path / "o").exists()


def n_values(module):
    return sum(tensor.numel() for tensor in module.state_dict().values())


def test_weights_are_counted_as_torch_counts_them():
    shape = [(5, 1), (3, 2), (2, 7)], 4, 3
    assert _dilated_module.count_values(*shape) == n_values(_dilated_module.DilatedConvNet(*shape))
    for cell in _recurrent_module.CELLS:
        module = _recurrent_module.RecurrentNet(7, 2, 3, 5, cell)
        assert _recurrent_module.count_values(7, 2, 3, 5, cell) == n_values(module)


@pytest.mark.parametrize(
    ("name", "field", "claim", "message"),
    [
        ("classifier", "n_units", 20_000, "describes [0-9,]+ weights, but it holds"),
        ("classifier", "architecture", [[10**9, 1]], "describes"),
        ("classifier", "dilations", 10**9, "receptive field.*at most 10,000,000"),
        ("classifier", "classes_dtype", "<U400000000", "at most 40,000"),
        ("classifier", "delay", 10**10, "delay must be at most"),
        ("classifier", "sfreq", 1e12, "at most 2,000,000"),
        ("recurrent", "n_units", 20_000, "describes"),
        ("recurrent", "n_layers", 10**8, "describes"),
        ("recurrent", "n_channels", 10**5, "describes"),
        ("recurrent", "warmup_steps", 10**9, "at most 100,000"),
    ],
)
def test_a_header_that_claims_too_much_builds_no_network(
    test_data, tmp_path, name, field, claim, message
):
    source = test_data / "format-1" / f"{name}.safetensors"
    with safe_open(source, "pt") as file:
        header = file.metadata()
    state = json.loads(header["fitted"])
    if field == "dilations":
        layers = state["architecture"]["__tuple__"]
        field, claim = "architecture", [[layer["__tuple__"][0], claim] for layer in layers]
    state.get("module", state)[field] = claim
    header["fitted"] = json.dumps(state)
    safetensors.torch.save_file(safetensors.torch.load_file(source), tmp_path / "net", header)
    with pytest.raises(ValueError, match=f"net is truncated, damaged.*{message}"):
        models.load_model(tmp_path / "net")
