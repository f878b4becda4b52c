"""Lesions hold the selected units at rest, in every kind of network, and leave the rest alone."""

import pickle

import numpy as np
import pytest
import torch
from torch import nn

from skneuro import models, probes

SELECT = {"layer": 1, "unit": [0, 2]}


def check_held(model, lesioned, sound, select=SELECT, **options):
    def record(one, sound):
        return probes.UnitRecorder(one, pooling=None, **options).fit().transform([sound])[0]

    units = probes.UnitRecorder(model, select=select, **options).fit()
    held, first = units.get_support(), units.preparation_.numbers == 1
    intact, after, silent = record(model, sound), record(lesioned, sound), record(model, 0 * sound)
    assert np.ptp(intact[held], axis=1).max() > 1e-3
    np.testing.assert_allclose(after[held], silent[held, -1:] + 0 * after[held], atol=5e-3)
    assert np.ptp(after[held], axis=1).max() < 1e-5
    assert not np.allclose(after[~first], intact[~first], atol=1e-5)
    return intact[first & ~held], after[first & ~held]


def test_a_lesioned_classifier_is_held_at_rest_and_saves(net, sounds, tmp_path):
    lesioned = probes.lesion(net, SELECT)
    np.testing.assert_allclose(*check_held(net, lesioned, sounds.data[0]), atol=1e-5)
    models.save_model(lesioned, tmp_path / "net")
    check_held(net, models.load_model(tmp_path / "net"), sounds.data[0])


@pytest.mark.parametrize(
    "regressor",
    [
        models.DilatedConvRegressor([(2, 1), (2, 1)], 3, 2),
        *(models.RecurrentRegressor(2, 4, cell) for cell in ("rnn", "gru", "lstm")),
    ],
)
def test_models_of_responses_are_held_at_rest_and_save(regressor, tmp_path):
    rng = np.random.default_rng(0)
    X, y = rng.normal(0, 0.1, (3, 1000)), rng.standard_normal((3, 2, 50))
    model = models.make_response_model(2000, 100).set_params(regressor=regressor)
    model.set_params(regressor__max_steps=2, regressor__random_state=0).fit(X, y)
    lesioned = probes.lesion(model, SELECT, layers=[1, 2])
    models.save_model(lesioned, tmp_path / "model")
    check_held(model, models.load_model(tmp_path / "model"), X[0], layers=[1, 2])
    assert list(lesioned.named_steps) == ["encoder", "regressor"]
    with pytest.raises(ValueError, match="Only the hidden layers"):
        probes.lesion(model, {"unit": 0}, layers=["output"])


def test_a_module_is_held_by_hooks_that_pickle():
    with torch.random.fork_rng():
        torch.manual_seed(0)
        module = nn.Sequential(nn.Conv1d(1, 4, 8), nn.Tanh(), nn.Conv1d(4, 2, 1))
    options, sound = {"layers": ["1", "2"], "sfreq": 8000}, np.sin(np.arange(800.0))
    lesioned = pickle.loads(pickle.dumps(probes.lesion(module, SELECT, **options)))
    np.testing.assert_array_equal(*check_held(module, lesioned, sound, **options))
    assert not module[1]._forward_hooks


@pytest.mark.parametrize(("family", "layer"), [("WavLM", "encoder.layers"), ("AST", "layers")])
def test_a_hub_models_units_stop_varying(family, layer, hub_folder):
    model, select = (
        probes.load_hub_model(hub_folder(family)),
        {"layer": f"{layer}.0", "unit": [1, 9]},
    )
    recorder = probes.UnitRecorder(probes.lesion(model, select), [f"{layer}.0"], None)
    (traces,) = recorder.fit_transform(np.random.default_rng(0).normal(0, 0.1, (1, 9000)))
    assert np.flatnonzero(np.ptp(traces, axis=1) == 0).tolist() == [1, 9]


def test_select_may_name_a_probes_columns(net):
    probe = probes.ModulationProbe(net, select=lambda units: units["temporal_type"] != "flat").fit()
    weights = [
        one.module_.layers[0].weight
        for one in (probes.lesion(probe), probes.lesion(net, probe.select))
    ]
    torch.testing.assert_close(*weights)
    in_first = probe.get_support()[probe.units_["layer"] == 1]
    np.testing.assert_array_equal((weights[0] == 0).all(dim=2)[:, 0], in_first)
    with pytest.raises(ValueError, match="matches none"):
        probes.lesion(probe, {"layer": 99})


@pytest.mark.parametrize(("units", "matters"), [([0, 1], True), ([5, 6], False)])
def test_a_lesion_is_significant_only_where_the_units_matter(units, matters):
    module = nn.Sequential(nn.Conv1d(1, 20, 1, bias=False), nn.Conv1d(20, 1, 1, bias=False))
    module[0].weight.data[:] = 1
    module[1].weight.data[0, :, 0] = torch.tensor([0.5, 0.5] + [0] * 18)
    X = torch.ones(1, 1, 10)

    def score(model, X, y):
        return model(X).mean().item()

    options = {"scoring": score, "layers": ["0"], "sfreq": 8000}
    result = probes.lesion_test(module, {"unit": units}, X, None, **options)
    assert (result.intact, result.lesioned, result.floor) == (1, 0 if matters else 1, 0)
    assert (result.p_value <= 0.05) == matters
    assert set(result.random) <= {0, 0.5, 1}
