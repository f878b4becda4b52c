"""Every model and probe gives on a GPU what it gives on the CPU.

Each test runs on CUDA and on MPS, and skips where they are missing. It also runs on a simulated
GPU, which needs no hardware. Estimators with a `device` parameter are found by themselves.
"""

import copy
import inspect
import pickle
import threading
from unittest import mock

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.pipeline import make_pipeline
from torch import nn

from skneuro import models, probes, stimuli
from skneuro._device import full_precision, resolve_device
from skneuro.encoders import STFTCochleagram
from tests.simulated_gpu import simulated_gpu

SFREQ = 8000
# Too short for a steady response, whose peaks would tie.
BEEP = stimuli.Stimulus.from_tones([(0, 0.004, 730, 70)], sfreq=SFREQ, tmin=-0.05, tmax=0.2)
# Small settings, a test for each. An estimator with none here gets its defaults.
SETTINGS = {
    models.DilatedConvClassifier: [
        {"sfreq": SFREQ, "architecture": [(8, 1), (3, 4), (3, 16)], "n_units": 8, **recipe}
        for recipe in [{"train_split": 0.3}, {"recipe": "paper"}]
    ],
    models.DilatedConvRegressor: [{"n_units": 8}],
    models.RecurrentRegressor: [
        {"n_layers": 2, "n_units": 8, **options}
        for options in [
            {"activity_l1": 0.1, "warmup_steps": 3, "train_split": 0.3},
            {"cell": "gru", "recipe": "regularized"},
            {"cell": "lstm"},
        ]
    ],
    probes.ModulationProbe: [{"rates": [8, 32, 128], "duration": 0.25}],
    probes.FrequencyProbe: [{"frequencies": [500, 1500], "levels": [0.1, 1]}],
    probes.RippleProbe: [{"rates": [8], "scales": [1]}],
    probes.IntegrationProbe: [{"durations": [0.05], "n_segments": 10}],
    probes.DetectionProbe: [{"rates": [16], "depths": [-30, 0], "n_trials": 8}],
    probes.OddballProbe: [{"n_tones": 40, "duration": 0.02}],
    probes.STRFProbe: [{"duration": 4, "tmax": 0.02, "n_filters": 4}],
    probes.LatencyProbe: [{"conditions": {"beep": BEEP}}],
}


def every(package):
    classes = [getattr(package, name) for name in package.__all__]
    return [
        pytest.param(cls, settings, id=f"{cls.__name__}-{index}")
        for cls in classes
        if isinstance(cls, type) and issubclass(cls, BaseEstimator)
        if "device" in inspect.signature(cls).parameters
        if cls not in (models.BaseNet, probes.BaseProbe)
        for index, settings in enumerate(SETTINGS.get(cls, [{}]))
    ]


@pytest.fixture(params=["cuda", "mps", "simulated"])
def device(request):
    if request.param == "simulated":
        with simulated_gpu() as gpu:
            yield "mps"
        assert gpu.n_operations, "nothing ran on the device"
    elif getattr(torch, request.param).is_available():
        yield request.param
    else:
        pytest.skip(f"needs {request.param}")


def assert_close(found, expected, tolerance):
    """Compare arrays, or lists of them, relative to their largest value."""
    found, expected = (np.hstack([np.ravel(part) for part in x]) for x in (found, expected))
    size = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    assert_allclose(found, expected, rtol=0, atol=tolerance * size)


def share_equal(found, expected):
    numbers = expected.select_dtypes(float).columns
    close = np.isclose(found[numbers], expected[numbers], rtol=1e-2, atol=1e-3, equal_nan=True)
    others = [table.drop(columns=numbers).map(str) for table in (found, expected)]
    return np.hstack([close, others[0] == others[1]]).mean()


def data_for(model, sounds):
    if is_classifier(model):
        return sounds.data, sounds.target
    X = np.random.default_rng(0).random((10, 5, 60))
    return X, X[:, :2] + np.roll(X[:, 2:4], 1, axis=2)


def outputs(model, X):
    return model.predict_proba(X) if is_classifier(model) else model.predict(X)


def place_of(model):
    return next(model.module_.parameters()).device.type


# Models


@pytest.mark.parametrize(("cls", "settings"), every(models))
def test_a_model_trains_as_on_the_cpu(device, sounds, cls, settings):
    model = cls(max_steps=5, random_state=0, device="cpu", **settings)
    X, y = data_for(model, sounds)
    on_cpu, on_gpu = model.fit(X, y), clone(model).set_params(device=device).fit(X, y)
    assert place_of(on_gpu) == device
    # Loosely: training may use TF32, and Adam turns a gradient's rounding into a whole step.
    losses = [[row["train_loss"] for row in net.history] for net in (on_gpu, on_cpu)]
    assert_allclose(*losses, rtol=1e-2)
    assert_close(outputs(on_gpu, X), outputs(on_cpu, X), 2e-2)


@pytest.mark.parametrize(("cls", "settings"), every(models))
def test_a_model_moves_between_devices(device, sounds, tmp_path, cls, settings):
    model = cls(max_steps=2, random_state=0, device="cpu", **settings)
    X, y = data_for(model, sounds)
    expected = outputs(model.fit(X, y), X)
    assert_close(outputs(copy.deepcopy(model).set_params(device=device), X), expected, 1e-4)
    models.save_model(model, tmp_path / "cpu.safetensors")
    moved = models.load_model(tmp_path / "cpu.safetensors", device=device)
    assert place_of(moved) == device
    assert_close(outputs(moved, X), expected, 1e-4)

    expected = outputs(moved.partial_fit(X, y), X)
    models.save_model(moved, tmp_path / "gpu.safetensors")
    loaded = models.load_model(tmp_path / "gpu.safetensors", device="cpu")
    assert_close(outputs(loaded, X), expected, 1e-4)
    unpickled = pickle.loads(pickle.dumps(moved))
    assert (place_of(unpickled), place_of(moved)) == ("cpu", device)
    assert place_of(unpickled.partial_fit(X, y)) == device  # with its optimiser's state


# Probes


@pytest.fixture(scope="module", params=["dilated", "recurrent", "convolutional", "foreign"])
def subject(request, net):
    """The arguments that give a probe each kind of model, on the CPU."""
    if request.param == "dilated":
        return {"model": copy.deepcopy(net).set_params(device="cpu")}
    if request.param == "foreign":
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            parts = nn.Conv1d(1, 4, 32, 8), nn.ReLU(), nn.Conv1d(4, 4, 5, 2), nn.GELU()
        return {"model": nn.Sequential(*parts), "layers": ["1", "3"], "sfreq": SFREQ, "rms": 0.1}
    small = {"n_units": 4, "max_steps": 2, "random_state": 0, "device": "cpu"}
    regressor = (
        models.RecurrentRegressor(n_layers=1, **small)
        if request.param == "recurrent"
        else models.DilatedConvRegressor(**small)
    )
    rng, encoder = np.random.default_rng(0), STFTCochleagram(sfreq=SFREQ)
    X = 0.1 * rng.standard_normal((4, 4000))
    model = make_pipeline(encoder, regressor).fit(X, encoder.fit_transform(X)[:, :2])
    return {"model": model, "layers": [1, "output"]}


@pytest.mark.parametrize(("cls", "settings"), every(probes))
def test_a_probe_measures_what_it_does_on_the_cpu(device, subject, sounds, cls, settings):
    takes = inspect.signature(cls).parameters
    arguments = {name: value for name, value in subject.items() if name in takes} | settings
    on_cpu, on_gpu = (cls(**arguments, random_state=0, device=d).fit() for d in ("cpu", device))
    # Rounding decides between tied peaks, so a few features may differ. The curves may not.
    assert share_equal(on_gpu.units_, on_cpu.units_) > 0.9
    if hasattr(on_cpu, "tuning_"):
        for name, expected in vars(on_cpu.tuning_).items():
            if (
                isinstance(expected, np.ndarray)
                and expected.dtype.kind == "f"
                and expected.ndim > 1
            ):
                assert_close([getattr(on_gpu.tuning_, name)], [expected], 1e-3)
    expected = on_cpu.transform(sounds.data[:2])
    assert_close(on_gpu.transform(sounds.data[:2]), expected, 1e-4)
    assert_close(pickle.loads(pickle.dumps(on_gpu)).transform(sounds.data[:2]), expected, 1e-4)


def altered(kind, model, options):
    if kind == "lesion":
        return probes.lesion(model, {"layer": 1, "unit": [0, 2]}, **options)
    return probes.make_twin(model, kind, random_state=0, **options)


@pytest.mark.parametrize("kind", ["untrained", "gain-matched", "permuted", "lesion"])
def test_a_model_on_a_gpu_has_the_same_twins_and_lesions(device, subject, sounds, tmp_path, kind):
    model, options = subject["model"], {k: v for k, v in subject.items() if k != "model"}
    if isinstance(model, nn.Module):
        moved = copy.deepcopy(model).to(device)
    else:
        models.save_model(model, tmp_path / "model.safetensors")
        moved = models.load_model(tmp_path / "model.safetensors", device=device)
    recordings = [
        probes.UnitRecorder(altered(kind, one, options), **options, device=place)
        .fit()
        .transform(sounds.data[:2])
        for one, place in [(moved, device), (model, "cpu")]
    ]
    assert_close(*recordings, 1e-3)


# The simulated GPU


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda x: x + torch.ones(2), "same device"),
        (lambda x: torch.cat([x[:1].cpu(), x]), "same device"),
        (lambda x: torch.ones(2)[x.long()], "same device"),
        (lambda x: np.asarray(x[:1] * 2), "to numpy"),
        (lambda x: x.double(), "float64"),
        (lambda x: torch.from_numpy(np.ones(2)).to(x.device), "float64"),
        (lambda x: pickle.dumps(nn.Linear(1, 1).to(x.device)), "without a GPU"),
        (lambda x: nn.utils.get_total_norm([x], foreach=True), "foreach"),
    ],
)
def test_the_simulated_gpu_refuses_what_a_real_one_would(mistake, message):
    with simulated_gpu():
        ones = torch.ones(2, device="mps")
        assert (ones + torch.tensor(1.0)).cpu().numpy().tolist() == [2, 2]
        with pytest.raises((RuntimeError, TypeError), match=message):
            mistake(ones)


# Devices that are missing


@pytest.mark.parametrize("missing", ["mps:9", "cuda:99", "xpu:99", "xla", "meta"])
def test_a_missing_device_is_named(net, make_net, sounds, missing):
    message = f"device='{missing}', but torch finds"
    for call in [
        lambda: models.load_pretrained(device=missing),
        lambda: make_net(device=missing).fit(sounds.data, sounds.target),
        lambda: probes.ModulationProbe(net, device=missing).fit(),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    content = pickle.dumps(copy.copy(net).set_params(device=missing))
    with pytest.warns(UserWarning, match=f"no {missing} here"):
        assert pickle.loads(content).device == "auto"


def test_a_full_device_is_not_taken_for_a_damaged_file():
    def to(module, device):
        if device.type != "cpu":
            raise torch.OutOfMemoryError
        return module

    full = mock.patch.object(nn.Module, "to", to)
    with simulated_gpu(), full, pytest.raises(torch.OutOfMemoryError):
        models.load_pretrained(device="mps")


def test_a_resolved_device_equals_its_tensors():
    assert resolve_device("cpu:0") == torch.ones(1).device
    with simulated_gpu():
        assert resolve_device("mps") == torch.ones(1).to("mps").device


# TF32


def test_tf32_is_off_until_the_last_of_overlapping_callers_leaves():
    entered, may_leave = threading.Event(), threading.Event()

    def other():
        with full_precision(torch.device("cuda")):
            entered.set()
            may_leave.wait(30)

    thread = threading.Thread(target=other)
    with full_precision(torch.device("cpu")):
        assert torch.backends.cudnn.allow_tf32  # torch's default
    with full_precision(torch.device("cuda")):
        thread.start()
        entered.wait(30)
    allowed_meanwhile = torch.backends.cudnn.allow_tf32
    may_leave.set()
    thread.join()
    assert (allowed_meanwhile, torch.backends.cudnn.allow_tf32) == (False, True)


def test_a_precision_that_the_user_chose_stands(monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    with full_precision(torch.device("cuda")):
        pass
    assert not torch.backends.cudnn.allow_tf32
    if hasattr(torch.backends.cudnn, "conv"):  # which makes the older setting unreadable
        torch.backends.cudnn.conv.fp32_precision = "tf32"
        with full_precision(torch.device("cuda")):
            assert torch.backends.cudnn.conv.fp32_precision == "tf32"


@pytest.mark.parametrize("subject", ["recurrent", "foreign"], indirect=True)
def test_recording_never_reaches_cudnn_with_tf32(subject, sounds):
    allowed = []

    def note_tf32(module, inputs):
        if isinstance(module, nn.Conv1d | nn.RNNBase):  # the parts that run on cuDNN
            allowed.append(torch.backends.cudnn.allow_tf32)

    with simulated_gpu(), nn.modules.module.register_module_forward_pre_hook(note_tf32):
        probes.UnitRecorder(**subject, device="mps").fit().transform(sounds.data[:1])
    assert set(allowed) == {False}
    assert torch.backends.cudnn.allow_tf32
