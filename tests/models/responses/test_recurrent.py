import copy
import pickle
import tracemalloc

import mne
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter
from sklearn.exceptions import NotFittedError
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from skorch import NeuralNetRegressor
from skorch.callbacks import EarlyStopping, EpochScoring

from skneuro import models, stimuli
from skneuro.encoders import STFTCochleagram
from skneuro.models import RecurrentNet, RecurrentRegressor
from skneuro.models._responses._recurrent._scan import Scan
from skneuro.models._responses._recurrent._stream import RecurrentStream


def small(**params):
    return RecurrentRegressor(
        **{"n_layers": 2, "n_units": 8, "max_steps": 10, "random_state": 0, **params}
    )


@pytest.fixture(scope="module")
def data():
    """Four inputs in 40 trials, and two channels that filter them."""
    rng = np.random.default_rng(0)
    labels = np.arange(40) % 4
    X = rng.exponential(size=(4, 3, 20))[labels]
    y = lfilter([1], [1, -0.6], np.stack([X[:, 0] - X[:, 1], 100 * X[:, 2]], axis=1))
    return X, y * (1 + 0.05 * rng.standard_normal(y.shape)), labels


def as_epochs(y):
    info = mne.create_info(["Fz", "Cz"], 100, "eeg").set_montage("colin27_1020")
    return mne.EpochsArray(y, info, tmin=-0.05, verbose=False)


def plain_forward(module, X):
    hidden = X.permute(2, 0, 1)
    for layer in module.layers:
        hidden = layer(hidden)[0]
    state, outputs = torch.zeros(len(X), module.n_channels).to(X), []
    for step in hidden:
        state = (
            step @ module.output_weight.T + module.output_bias + state @ module.output_feedback.T
        )
        outputs.append(state)
    return torch.stack(outputs, dim=2)


@pytest.mark.parametrize("rectify", [False, True])
def test_scan_passes_gradcheck(rectify):
    generator = torch.Generator().manual_seed(0)
    drive, weight = (
        torch.randn(*shape, dtype=torch.float64, generator=generator, requires_grad=True)
        for shape in [(6, 2, 5), (5, 5)]
    )
    assert torch.autograd.gradcheck(Scan.apply, (drive, weight, rectify))


@pytest.mark.parametrize("cell", ["rnn", "gru"])
@given(st.sampled_from([1, 3, 16, 130]), st.integers(1, 3), st.integers(1, 12), st.integers(1, 24))
def test_network_equals_torchs_with_the_same_gradients(cell, n_units, n_layers, n_times, n):
    module = RecurrentNet(3, 2, n_layers, n_units, cell, random_state=0).double()
    X = torch.randn(n, 3, n_times, dtype=torch.float64, generator=torch.Generator())
    outputs = module(X)[0], plain_forward(module, X)
    torch.testing.assert_close(*outputs)
    weights = [p for p in module.parameters() if p.requires_grad]
    torch.testing.assert_close(*(torch.autograd.grad(o.square().sum(), weights) for o in outputs))


@pytest.mark.parametrize("cell", ["rnn", "gru", "lstm"])
@given(
    st.sampled_from([1, 5, 16, 50]),
    st.lists(st.integers(1, 60), min_size=1, max_size=15),
    st.sampled_from([0, 3, 20]),
    st.sampled_from([0, 2, 21]),
    st.booleans(),
)
def test_stretches_equal_one_pass_in_torch(cell, n_units, lengths, n_warm, n_silent, feedback):
    rng = np.random.default_rng(0)
    module = RecurrentNet(3, 2, 2, n_units, cell, n_warm, rng, feedback)
    for bias in [module.output_bias, *(layer.bias_ih_l0 for layer in module.layers)]:
        bias.data = torch.linspace(-0.3, 0.4, len(bias))
    inputs, (mean, gain) = [rng.random((3, n)) for n in lengths], rng.random((2, 3, 1))
    stream = RecurrentStream(module, torch.device("cpu"), mean, gain, n_silent)
    stream.stretch_values = 1
    found = zip(inputs, stream.run(inputs, False), stream.run(inputs, True), strict=True)
    exact = copy.deepcopy(module).double().requires_grad_(False)
    for x, outputs, hidden in found:
        heard = (np.pad(x, [(0, 0), (n_silent, 0)]) - mean) * gain
        expected, layers = exact(torch.tensor(heard)[None])
        assert_allclose(outputs, expected[0, :, n_silent:], atol=1e-4, rtol=1e-4)
        assert_allclose(hidden, torch.cat(layers)[..., n_silent:], atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize("cell", ["gru", "lstm"])
def test_gates_are_precise_for_faint_and_huge_drives(cell):
    module = RecurrentNet(1, 1, 1, 4, cell, random_state=0)
    X = np.geomspace(1e-12, 1e12, 49).reshape(-1, 1, 1)
    found = RecurrentStream(module, torch.device("cpu"), 0, 1, 0).run(list(X), True)
    expected = module.double().layers[0](torch.tensor(X).permute(2, 0, 1))[0][0].detach()
    found = np.array(found)[:, 0, :, 0]
    assert_allclose(found[:24], expected[:24], rtol=1e-5)
    assert_allclose(found[24:], expected[24:], atol=1e-6)


def test_short_inputs_do_not_run_for_the_length_of_a_long_one():
    stream = RecurrentStream(RecurrentNet(1, 1, 1, 4), torch.device("cpu"), 0, 1, 0)
    inputs = [np.zeros((1, n)) for n in [10, 1000, 9, 900, 10]]
    assert [rows.tolist() for rows in stream._batches(inputs)] == [[1, 3], [0, 4, 2]]


def test_memory_does_not_grow_with_the_inputs_length(data):
    net, peaks = small(n_layers=4, n_units=64, max_steps=0, device="cpu").fit(*data[:2]), []
    net.predict(data[0])
    for n_times in (10_000, 100_000):
        X = np.ones((1, 3, n_times), np.float32)
        tracemalloc.start()
        net.predict(X)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] - peaks[0] < 0.2 * (4 * 64 * 90_000)  # a fifth of one layer's activations


def test_shared_passes_train_exactly_as_plain_torch_does(data):
    X, y, _ = data
    net = small(recipe="paper", max_steps=0, batch_size=16).fit(X, y)
    module, order = copy.deepcopy(net.module_).cpu(), copy.deepcopy(net.rng_).permutation(40)
    optimizer = torch.optim.Adam(module.parameters(), 1e-3, betas=(0.9, 0.99))
    targets = (y - y.mean(axis=(0, 2), keepdims=True)) / y.std(axis=(0, 2), keepdims=True)
    losses = []
    for rows in np.split(order, [16, 32]):
        optimizer.zero_grad()
        predicted = plain_forward(module, torch.tensor(X[rows] * net.input_gain_).float())
        loss = (predicted - torch.tensor(targets[rows])).square().mean()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    sizes = []
    net.module_.register_forward_hook(lambda _, inputs, __: sizes.append(len(inputs[0])))
    net.set_params(max_steps="auto", max_epochs=1).partial_fit(X, y)
    assert max(sizes) == 4
    assert_allclose(net.history[0, "batches", :, "train_loss"], losses, rtol=1e-5)
    torch.testing.assert_close(net.module_.cpu().state_dict(), module.state_dict())


def test_the_default_network_is_the_papers(data):
    net = RecurrentRegressor(max_steps=0, random_state=0).fit(data[0], data[1][:, 0])
    assert isinstance(net, NeuralNetRegressor)
    trained = sum(p.numel() for p in net.module_.parameters() if p.requires_grad)
    assert trained == 64 * (3 + 65) + 3 * 64 * (64 + 65) + (64 + 2)
    layer = net.module_.cpu().layers[1]
    torch.testing.assert_close(layer.weight_hh_l0 @ layer.weight_hh_l0.T, torch.eye(64))
    assert layer.weight_ih_l0.abs().max().item() == pytest.approx(np.sqrt(6 / 128), rel=0.01)


def test_defaults_fit_every_grand_average(erp, oddball):
    predicted = erp.predict(oddball.sounds)
    scores = models.score_conditions(erp, oddball.sounds, oddball.responses, oddball.labels)
    for name in oddball.conditions:
        average, prediction = (
            a[oddball.labels == name].mean(axis=0) for a in (oddball.responses, predicted)
        )
        r2 = np.corrcoef(average, prediction)[0, 1] ** 2
        assert r2 > 0.95
        assert_allclose(scores.loc[name, ["r2", "mse"]], [r2, np.mean((average - prediction) ** 2)])
    expected = r2_score(oddball.responses.ravel(), predicted.ravel())
    assert erp.score(oddball.sounds, oddball.responses) == pytest.approx(expected)


@pytest.mark.parametrize("cell", ["rnn", "gru", "lstm"])
def test_each_cell_fits_channels_in_any_unit(data, cell):
    X, y, _ = data
    net = small(cell=cell, n_layers=1, n_units=16, max_steps=200, lr=0.03).fit(X, y)
    each = [r2_score(y[:, c].ravel(), net.predict(X)[:, c].ravel()) for c in range(2)]
    assert net.score(X, y) == pytest.approx(np.mean(each))
    assert min(each) > 0.9
    tiny = small(cell=cell).fit(X * 1e3, y * 1e-6)
    assert_allclose(tiny.predict(X * 1e3) * 1e6, small(cell=cell).fit(X, y).predict(X), atol=0.05)


def test_the_penalty_quiets_the_units(data):
    X, y, _ = data
    free, penalised = (small(max_steps=60, lr=0.02, activity_l1=l1).fit(X, y) for l1 in (0, 5))
    assert penalised.activations(X).mean() < free.activations(X).mean() / 3


def test_warm_up_is_silence_before_the_input(data):
    X, y, _ = data
    net = small(warmup_steps=7).fit(X, y)
    warm = net.predict(X)
    net.module_.warmup_steps = 0
    assert_allclose(net.predict(np.pad(X, [(0, 0), (0, 0), (7, 0)]))[..., 7:], warm, rtol=1e-5)


def test_epochs_in_evoked_out_and_through_a_file(data, tmp_path):
    X, y, _ = data
    epochs = as_epochs(y)
    models.save_model(small().fit(X, epochs), tmp_path / "net")
    net = models.load_model(tmp_path / "net")
    assert_array_equal(net.predict(X), small().fit(X, y).predict(X))
    evoked = net.to_evoked(net.predict(X[:2]))[1]
    assert_allclose(evoked.times, epochs.times, atol=1e-9)
    assert_allclose(evoked.info["chs"][1]["loc"], epochs.info["chs"][1]["loc"])
    assert_allclose(evoked.data, net.predict(X)[1], rtol=1e-5)
    assert net.score(X, epochs.copy().reorder_channels(["Cz", "Fz"])) == pytest.approx(
        net.score(X, y)
    )
    with pytest.raises(ValueError, match="different time axes"):
        net.score(X, epochs.copy().shift_time(0.02))


def test_a_pipeline_is_saved_whole(erp, oddball, tmp_path):
    models.save_model(erp, tmp_path / "erp")
    loaded = models.load_model(tmp_path / "erp")
    assert repr(loaded) == repr(erp)
    assert_array_equal(loaded.predict(oddball.sounds), erp.predict(oddball.sounds))


def test_a_grid_over_encoder_and_model_with_epochs_as_targets(data):
    sounds = [stimuli.tone(200 * (1 + label), 0.19, sfreq=4000) for label in data[2]]
    grid = {"stftcochleagram__scale": ["linear", "log"], "recurrentregressor__n_units": [2, 8]}
    search = GridSearchCV(make_pipeline(STFTCochleagram(4000), small()), grid, cv=KFold(2))
    scores = search.fit(sounds, as_epochs(data[1])).cv_results_["mean_test_score"]
    assert np.isfinite(scores).all()
    assert len(set(scores)) == 4


def test_it_shares_the_hardened_base(data):
    X, y, labels = data
    state = torch.get_rng_state()
    whole = small(max_steps=8, lr_schedule=None, cell="gru").fit(X, y)
    half = pickle.loads(pickle.dumps(small(max_steps=4, lr_schedule=None, cell="gru").fit(X, y)))
    assert_array_equal(half.partial_fit(X, y).predict(X), whole.predict(X))
    assert torch.equal(torch.get_rng_state(), state)
    callbacks = [EpochScoring(None, False, name="r2"), EarlyStopping(patience=2, threshold=0.99)]
    net = small(max_steps=99, train_split=0.25, callbacks=callbacks).fit(X, y, groups=labels)
    assert len(net.history[:, "r2"]) == 3
    assert net.history[0, "batches", :, "valid_batch_size"] == [10]


def test_held_out_trials_and_stimuli_answer_different_questions(data):
    net = small(n_layers=1, n_units=16, max_steps=150, lr=0.03)
    trials = models.cross_validate_responses(net, *data, cv=2, random_state=0)
    assert trials.groupby("fold").n_trials.apply(list).tolist() == [[5] * 4] * 2
    assert trials.query("model == 'model'").cc_norm.min() > 0.9
    noise = np.random.default_rng(0).standard_normal((4, 20))[data[2]]
    seen, new = (
        models.cross_validate_responses(net, data[0], noise, data[2], cv=cv, random_state=0)
        for cv in (2, "stimulus")
    )
    seen, new = (table.query("model == 'model'") for table in (seen, new))
    assert new[["condition", "n_trials"]].to_numpy().tolist() == [[c, 10] for c in range(4)]
    assert abs(new.r.mean()) < 0.3 < 0.7 < seen.r.mean()


def test_best_of_seeds_has_the_lowest_error(data):
    X, y, _ = data
    selection = models.best_of_seeds(small(), *data, n_seeds=3, random_state=0)
    errors = [np.mean((net.predict(X) - y) ** 2) for net in selection.models]
    assert len(set(errors)) == 3
    assert selection.best is selection.models[np.argmin(errors)]
    assert len(selection.to_frame()) == 3 * 4


def test_bad_input_is_named(data):
    X, y, _ = data
    for inputs, targets, message in [
        (X, np.ones((40, 39)), "20 time steps, but y has 39.*2 times.*200 Hz"),
        (X, as_epochs(y).resample(50), "20 time steps, but y has 10.*50 Hz"),
        (X, y[:, 0, 0], r"\(40,\).*per time step"),
        (X, y[:30], "40 trials, but y has 30"),
        (X, y * np.nan, "y has NaN"),
        (X * np.nan, y, "X has NaN"),
        (X * 0, y, "all zeros"),
        ([X[0], X[1, :, :5]], y[:2], "5 time steps, but y has 20"),
    ]:
        with pytest.raises(ValueError, match=message):
            small().fit(inputs, targets)
    wild = small(optimizer=torch.optim.SGD, lr=1e6, max_grad_norm=None)
    with pytest.raises(ValueError, match="diverged at step"):
        wild.fit(X, y)
    with pytest.raises(NotFittedError):
        wild.predict(X)
    net = small().fit(X, y)
    with pytest.raises(ValueError, match="has 2 features"):
        net.predict(X[:, :2])
    with pytest.raises(ValueError, match="y has 1 channels, but fit saw 2"):
        net.score(X, y[:, 0])
