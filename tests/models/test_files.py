import os

import numpy as np
import pytest
import safetensors.torch
import torch
from numpy.testing import assert_array_equal
from safetensors import safe_open
from scipy.stats import spearmanr
from sklearn.exceptions import NotFittedError
from skorch.callbacks import EarlyStopping

from skneuro import brain, models
from skneuro.datasets import load_sounds
from skneuro.probes import ModulationProbe


@pytest.fixture
def saved(net, tmp_path):
    models.save_model(net, tmp_path / "net.safetensors")
    return tmp_path / "net.safetensors"


@pytest.mark.parametrize("names", [np.array([3, 5, 9], dtype=np.int32), np.array(["é", "$", "07"])])
def test_round_trip(make_net, sounds, tmp_path, names):
    net = make_net(optimizer=models.Eve, optimizer__betas=(0.8, 0.9), label_frame="last")
    net.fit(sounds.data, names[np.arange(30) % 3]).set_params(n_units=np.int64(99))
    models.save_model(net, tmp_path / "net", credit="Somebody")
    loaded = models.load_model(tmp_path / "net")
    assert loaded.get_params() == net.get_params()
    assert_array_equal(loaded.predict_proba(sounds.data), net.predict_proba(sounds.data))
    assert_array_equal(loaded.classes_, net.classes_, strict=True)
    assert (loaded.rms_, loaded.credit_) == (net.rms_, "Somebody")
    assert loaded.history[:, "train_loss"] == net.history[:, "train_loss"]
    assert loaded.partial_fit(sounds.data[:3], names).n_steps_ == 12


def test_objects_are_left_out_with_a_warning(make_net, sounds, tmp_path):
    net = make_net(callbacks=[("stop", EarlyStopping("train_loss"))], callbacks__stop__patience=9)
    with pytest.warns(UserWarning, match="leaves out callbacks"):
        models.save_model(net.fit(sounds.data, sounds.target), tmp_path / "net")
    assert models.load_model(tmp_path / "net").get_params() == make_net().get_params()


def test_a_failed_save_leaves_the_old_file_whole(net, saved, monkeypatch):
    def full_disk(descriptor):
        raise OSError("No space left on device")

    before = saved.read_bytes()
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        models.save_model(net.untrained(1), saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


@pytest.mark.parametrize("n_kept", [0, 5, 100, -1])
def test_a_truncated_file_is_named(saved, n_kept):
    saved.write_bytes(saved.read_bytes()[:n_kept])
    with pytest.raises(ValueError, match=r"net.safetensors is truncated"):
        models.load_model(saved)


@pytest.mark.parametrize(
    ("header", "tensors", "message"),
    [
        ({"format_version": "99"}, {}, "comes from a newer skneuro.*Upgrade"),
        ({"format": "pt"}, {}, "is not a skneuro model"),
        ({"fitted": "{}"}, {}, "is truncated, damaged"),
        ({"params": '{"optimizer": {"__optimizer__": "os.system"}}'}, {}, "is truncated, damaged"),
        ({}, {"readout.bias": torch.zeros(7)}, "is truncated, damaged"),
        ({}, {"gain": torch.tensor(np.nan)}, ".*not finite"),
    ],
)
def test_a_foreign_newer_or_damaged_file_is_named(saved, header, tensors, message):
    with safe_open(saved, "pt") as file:
        header = file.metadata() | header
    content = safetensors.torch.save(safetensors.torch.load(saved.read_bytes()) | tensors, header)
    saved.write_bytes(content)
    with pytest.raises(ValueError, match=f"net.safetensors {message}"):
        models.load_model(saved)


def test_wrong_arguments_are_explained(make_net, net, tmp_path):
    with pytest.raises(NotFittedError):
        models.save_model(make_net(), tmp_path / "net")
    with pytest.raises(TypeError, match="got dict"):
        models.save_model({}, tmp_path / "net")
    with pytest.raises(FileNotFoundError, match="create its folder"):
        models.save_model(net, tmp_path / "missing" / "net")
    with pytest.raises(FileNotFoundError, match="no model file"):
        models.load_model(tmp_path / "net")
    with pytest.raises(ValueError, match="esc10-small"):
        models.load_pretrained("esc50")


@pytest.mark.parametrize("name", models.list_pretrained())
def test_pretrained_network_resembles_the_pathway(name):
    net = models.load_pretrained(name)
    assert "Piczak" in net.credit_
    assert sum(p.nbytes for p in net.module_.parameters()) < 950_000
    result = brain.compare(ModulationProbe(net).fit().tuning_)
    assert result.cascade >= 0.2
    assert spearmanr(range(7), result.best_layers).statistic >= 0.8


@pytest.mark.parametrize("name", models.list_pretrained())
def test_pretrained_network_recognises_fold_5(real_data, name):
    sounds = load_sounds(real_data / "esc10" / "audio", sfreq=16_000)
    test = sounds[sounds.folds == 5]
    assert models.load_pretrained(name).score(test.data, test.target) >= 0.65


@pytest.mark.parametrize("name", ["classifier", "recurrent"])
def test_files_of_format_1_open_and_predict_as_they_did(test_data, name):
    model = models.load_model(test_data / "format-1" / f"{name}.safetensors")
    saved = np.load(test_data / "format-1" / "outputs.npz")
    predict = model.predict_proba if name == "classifier" else model.predict
    np.testing.assert_allclose(predict(saved["sounds"]), saved[name], rtol=1e-4, atol=1e-5)
