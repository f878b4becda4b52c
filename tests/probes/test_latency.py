import copy

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.decomposition import PCA
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from skneuro import metrics
from skneuro.probes import (
    LatencyProbe,
    LatencyTuning,
    ModulationProbe,
    UnitRecorder,
    class_stability,
    sweep_tones,
)
from skneuro.stimuli import Stimulus

TIMES = np.arange(-10, 101) / 100


def peaking_at(latencies, intervals=((0, 0.1), (0.55, 0.65))):
    """Hand-made activations, from one row of peak times per condition. NaN never changes."""
    bumps = np.nan_to_num(
        np.exp(-(((TIMES - np.array(latencies)[..., None]) / 0.02) ** 2)), nan=0.3
    )
    stimulus = Stimulus(np.zeros(1100), 1000, -0.1, intervals)
    conditions = dict.fromkeys("abcde"[: len(bumps)], stimulus)
    return LatencyTuning(bumps, TIMES, np.ones(bumps.shape[1], int), conditions)


@pytest.fixture(scope="module")
def probe(erp, oddball):
    return LatencyProbe(erp, oddball.conditions).fit()


@pytest.fixture(scope="module")
def waveforms(oddball):
    return [stimulus.waveform for stimulus in oddball.conditions.values()]


def test_known_peaks_get_the_classes_of_table_1():
    expected = {
        "zero": [np.nan],
        "alpha": [-0.1, -0.01],
        "onset": [0, 0.09, 0.55, 0.64],
        "offset": [0.1, 0.14, 0.65, 0.69],
        "safety": [0.15, 0.24, 0.7, 0.79],
        "danger": [0.25, 0.54],
        "other": [0.8, 1],
    }
    tuning = peaking_at([np.concatenate(list(expected.values()))])
    assert tuning.classes.tolist() == [name for name, times in expected.items() for _ in times]
    assert_allclose(tuning.to_frame().latency, np.concatenate(list(expected.values())))
    table = tuning.class_table()
    assert table.total.tolist() == [1, 2, 4, 4, 4, 2, 2, 19]
    assert table["peak latency"]["safety"] == "0.15 to 0.25 s, 0.7 to 0.8 s"


def test_limits_follow_the_stimulus():
    tuning = peaking_at([[0.1, 0.45, 0.52, 0.6, 0.9, 0.96]], intervals=[(0.2, 0.5)])
    assert tuning.classes.tolist() == ["alpha", "onset", "offset", "safety", "danger", "other"]


def test_the_commonest_class_wins_and_silence_does_not_vote():
    tuning = peaking_at([[0.05, np.nan, 0.12], [0.4, np.nan, 0.05], [0.42, 0.4, np.nan]])
    assert tuning.classes.tolist() == ["danger", "danger", "offset"]
    stability = class_stability([tuning, peaking_at([[0.4, 0.05, 0.05]])])
    assert stability.loc["danger", ["mean", "min", "max"]].tolist() == [1.5, 1, 2]


def test_activations_equal_torchs_own_layers(probe, erp, waveforms):
    hidden = torch.tensor(erp[0].transform(waveforms) * erp[-1].input_gain_).permute(2, 0, 1)
    expected = []
    for layer in erp[-1].module_.layers:
        hidden = layer(hidden.to(layer.weight_ih_l0))[0]
        expected.append(hidden.detach().cpu().permute(1, 2, 0).numpy())
    expected = np.concatenate(expected, axis=1)
    assert_allclose(probe.tuning_.activations, expected, atol=1e-4)
    assert_array_equal(probe.tuning_.times, TIMES)
    assert_allclose(UnitRecorder(erp, pooling=None).fit().transform(waveforms), expected, atol=1e-4)
    bare = UnitRecorder(erp[-1], [2]).fit().transform(erp[0].transform(waveforms))
    assert_allclose(bare, expected[:, 64:128].mean(axis=2), atol=1e-4)


def test_the_three_pcas_equal_scikit_learns(probe):
    activations = probe.tuning_.activations.reshape(5, 4, 64, 111)
    for ours, matrix in [
        (probe.tuning_.pca("conditions"), activations.reshape(5, 28_416)),
        (probe.tuning_.pca("layers"), activations.transpose(1, 0, 2, 3).reshape(4, 35_520)),
        (probe.tuning_.pca("units").loc[3], activations[:, 2].transpose(1, 0, 2).reshape(64, 555)),
    ]:
        pca = PCA(2, svd_solver="full")
        assert_allclose(ours[["pc1", "pc2"]].abs(), np.abs(pca.fit_transform(matrix)), atol=1e-6)
        assert_allclose(ours.explained, pca.explained_variance_ratio_.sum())


def test_entropy_by_layer_and_condition(probe):
    entropy = metrics.sample_entropy(probe.tuning_.activations[1, 192:])
    entropy[np.isnan(probe.tuning_.latencies[1, 192:])] = 0  # units that the sound does not change
    row = probe.tuning_.entropy_table().loc[4, "fD1"]
    assert_allclose(
        row[["n_zero", "mean_nonzero"]], [(entropy == 0).sum(), entropy[entropy > 0].mean()]
    )


def test_silencing_equals_clamping_units_to_zero(probe, erp, waveforms):
    net, marked = erp[-1], (probe.units_["class"] == "danger").to_numpy().reshape(4, 64)
    hidden = erp[0].transform(waveforms).transpose(2, 0, 1) * net.input_gain_
    weights = {name: w.cpu().numpy() for name, w in net.module_.state_dict().items()}
    for index, silent in enumerate(marked):
        into, back, bias = (
            weights[f"layers.{index}.{n}_l0"] for n in ("weight_ih", "weight_hh", "bias_ih")
        )
        states = [np.zeros((5, 64))]
        for step in hidden:
            states.append(np.maximum(step @ into.T + states[-1] @ back.T + bias, 0) * ~silent)
        hidden = np.array(states[1:])
    outputs = [np.zeros(5)]
    for step in hidden:
        outputs.append(
            step @ weights["output_weight"][0]
            + weights["output_bias"]
            + outputs[-1] * weights["output_feedback"][0]
        )
    expected = np.transpose(outputs[1:]) * net.target_sd_ + net.target_mean_
    assert_allclose(probe.silence({"class": "danger"}), expected, atol=1e-9)
    change = np.sqrt(np.mean((expected - erp.predict(waveforms)) ** 2, axis=1))
    assert_allclose(probe.silencing_effects().loc["danger"], change, rtol=1e-3)
    assert change.min() > 0
    dead = (probe.units_.peak == 0).to_numpy()
    by_unit = probe.silencing_effects("unit").sum(axis=1).to_numpy()
    assert by_unit[dead].max(initial=0) < 1e-10 < np.median(by_unit)


def test_the_probe_feeds_a_classifier(erp, oddball, probe):
    selecting = LatencyProbe(FrozenEstimator(erp), oddball.conditions, select={"class": "danger"})
    pipeline = make_pipeline(selecting, LogisticRegression(C=1e4, max_iter=500))
    sounds, labels = oddball.sounds[::20], oddball.labels[::20]
    assert pipeline.fit(sounds, labels).score(sounds, labels) > 0.8
    assert pipeline[-1].n_features_in_ == (probe.units_["class"] == "danger").sum()


def test_a_dilated_network_can_be_probed_too(net):
    tone = Stimulus.from_tones([(0, 0.05, 632, 60)], sfreq=8000, tmin=-0.02, tmax=0.1)
    latencies = LatencyProbe(net, {"tone": tone}, layers=[1]).fit().tuning_.latencies
    assert ((latencies >= 0) & (latencies <= 0.05 + 7 / 8000)).all()  # a kernel of 8


@pytest.mark.parametrize(
    ("parameter", "values", "tone"),
    [
        ("duration", [0.1, 0.2, 0.3, 0.4, 0.5], (0, 0.4, 10_000, 80)),
        ("frequency", [5000, 7500, 10_000, 12_500, 15_000], (0, 0.1, 12_500, 80)),
        ("level", [60, 70, 80, 90, 100], (0, 0.1, 10_000, 90)),
    ],
)
def test_sweeps_play_the_papers_tones(erp, parameter, values, tone):
    sweep = sweep_tones(erp, parameter)
    assert_allclose(sweep.values, values)
    sound = Stimulus.from_tones([tone], sfreq=100_000, tmin=-0.1, tmax=1).waveform
    assert_allclose(sweep.responses[3], erp.predict([sound]), atol=1e-9)
    assert len(sweep.to_frame()) == 5 * 111


def test_bad_input_is_named(erp, oddball):
    slow = Stimulus(np.zeros(1100), 1000, -0.1, [(0, 0.1)])
    for model, conditions, message in [
        (erp, {"slow": slow}, "at 1000 Hz, but the model takes sound at 100000"),
        (erp, {**oddball.conditions, "slow": slow}, "share one rate"),
        (erp, {"bare": Stimulus(np.zeros(9), 100_000)}, "no tone intervals"),
        (erp[-1], oddball.conditions, "needs its encoder"),
    ]:
        with pytest.raises(ValueError, match=message):
            LatencyProbe(model, conditions).fit()
    with pytest.raises(TypeError, match="Stimulus"):
        LatencyProbe(erp, {"S": np.zeros(9)}).fit()
    del (erp := copy.deepcopy(erp))[0].rms_  # as in a file that does not hold the level
    with pytest.raises(ValueError, match="needs rms"):
        ModulationProbe(erp).fit()
    with pytest.raises(ValueError, match="Nyquist"):
        sweep_tones(erp, "frequency", [60_000])
