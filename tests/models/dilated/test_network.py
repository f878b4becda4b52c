"""The module, its two fast paths, the architectures and the optimiser."""

import copy

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from skneuro.models import DilatedConvNet, Eve, sample_architectures
from skneuro.models._dilated._architectures import PRESETS
from skneuro.models._dilated._stream import DilatedStream
from skneuro.models._electrodes import Block

architectures = st.lists(
    st.tuples(st.integers(1, 10), st.sampled_from([1, 2, 3, 4, 6, 8, 16, 37])),
    min_size=1,
    max_size=5,
)


def random_module(architecture, n_units=5):
    module = DilatedConvNet(architecture, n_units, 3, gain=1.7, random_state=0)
    for layer in module.layers:
        layer.bias.data = torch.linspace(-0.5, 0.5, n_units)
    return module


def assert_relatively_close(ours, plain, least_norm=0):
    assert torch.linalg.norm(ours - plain) <= 1e-4 * max(torch.linalg.norm(plain), least_norm)


def assert_same_frames_and_gradients(module, sounds, step):
    exact = copy.deepcopy(module).double()
    outputs = [module(sounds, frame_step=step), exact(sounds.double())[..., ::step]]
    assert_relatively_close(*outputs)
    gradients = [
        torch.autograd.grad(out.square().mean(), net.parameters())
        for out, net in zip(outputs, (module, exact), strict=True)
    ]
    # With one unit a bias's gradient can cancel to almost nothing, which its rounding does not.
    whole = torch.linalg.norm(torch.cat([part.ravel() for part in gradients[1]]))
    for ours, plain in zip(*gradients, strict=True):
        assert_relatively_close(ours, plain, least_norm=0.02 * whole)


def noise(*shape):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(0))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])  # compiled, and plain torch
@given(
    architectures,
    st.sampled_from([1, 2, 6, 16, 64]),
    st.integers(0, 150),
    st.integers(1, 5),
    st.integers(1, 20),
)
def test_sparse_frames_equal_plain_conv1d_with_the_same_gradients(
    dtype, architecture, step, extra, n_sounds, n_units
):
    module = random_module(architecture, n_units).to(dtype)
    sounds = noise(n_sounds, module.receptive_field + extra).to(dtype)
    assert_same_frames_and_gradients(module, sounds, step)
    outputs = [module(sounds)[..., ::step], module(sounds, frame_step=step)]
    torch.testing.assert_close(*outputs, atol=1e-4, rtol=1e-4)
    gradients = [torch.autograd.grad(out.square().mean(), module.parameters()) for out in outputs]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize(
    "architecture",
    [*(layers for layers, _ in PRESETS.values()), *sample_architectures(3, random_state=0)],
)
def test_training_is_accurate_at_full_depth(architecture):
    module = DilatedConvNet(architecture, 32, 4, random_state=0)
    assert_same_frames_and_gradients(module, 0.1 * noise(3, module.receptive_field + 1792), 256)


def test_sparse_frames_give_the_gradient_of_the_sound():
    module = random_module([(3, 2), (4, 3)])
    sound = noise(1, 60).requires_grad_()
    outputs = module(sound, frame_step=4), module(sound)[..., ::4]
    torch.testing.assert_close(*(torch.autograd.grad(out.sum(), sound) for out in outputs))


def test_sparse_frames_pass_nan_on_and_refuse_a_short_sound():
    module = random_module([(3, 2), (4, 3), (2, 1)])
    module.layers[0].bias.data[0] = torch.nan
    assert module(noise(2, 200), frame_step=1).isnan().all()
    with pytest.raises(ValueError, match="needs 15 samples"):
        module(noise(2, 14), frame_step=1)


@pytest.mark.parametrize("shape", [(5, 5, 2), (20, 5, 4)])
def test_a_weight_of_another_shape_is_refused(shape):
    module = random_module([(3, 2), (4, 3)])
    module.layers[1].weight.data, module.layers[1].bias.data = noise(*shape), noise(shape[0])
    with pytest.raises(ValueError, match="does not fit"):
        module(noise(2, 200), frame_step=1)


@pytest.mark.parametrize("in_torch", [False, True])
@given(architectures, st.integers(1, 300), st.integers(1, 4), st.booleans(), st.integers(1, 20))
def test_stream_equals_plain_conv1d(
    plain_layers, in_torch, architecture, chunk, n_pieces, silence, n_units
):
    module = random_module(architecture, n_units)
    lead = module.receptive_field if silence else 0
    sound = np.random.default_rng(0).standard_normal(module.receptive_field + 200).astype("float32")
    stream = DilatedStream(module, torch.device("cpu"), in_torch)
    stream.chunk_length = chunk
    recorded = np.full((len(architecture), len(sound), n_units), np.nan)

    def listen(block):
        recorded[block.layer - 1, block.start :][: len(block.values)] = block.numpy()

    stream.run(np.array_split(sound, n_pieces), listen, after_silence=silence)
    for ours, plain in zip(recorded, plain_layers(module, np.pad(sound, (lead, 0))), strict=True):
        expected = plain.T[-len(sound) :]
        assert_allclose(ours[-len(expected) :], expected, atol=1e-4 * np.abs(expected).max())
        assert np.isnan(ours[: -len(expected)]).all()


@pytest.mark.parametrize("architecture", [PRESETS["natural"][0], [(8, 50)] * 13])  # the worst
def test_stream_is_accurate_through_thirteen_layers(plain_layers, architecture):
    module = DilatedConvNet(architecture, 32, 2, random_state=0)
    sound, top = 0.1 * np.random.default_rng(0).standard_normal(12_000).astype("float32"), []
    DilatedStream(module, torch.device("cpu")).run(
        [sound], lambda block: top.append(block.numpy().copy()), after_silence=False
    )
    expected = plain_layers(module, sound)[-1].T
    assert np.linalg.norm(top[-1] - expected) < 1e-4 * np.linalg.norm(expected)


@pytest.mark.parametrize("in_torch", [False, True])
def test_rates_keep_their_precision_near_silence(in_torch):
    module, rates = DilatedConvNet([(1, 1)], 1, 2), []
    module.layers[0].weight.data.fill_(1)
    drive = np.linspace(-69, 5, 5000, dtype="float32")
    DilatedStream(module, torch.device("cpu"), in_torch).run(
        [drive], lambda block: rates.append(block.numpy()[:, 0]), after_silence=True, as_rates=True
    )
    assert_allclose(
        rates[0], np.where(drive < 0, np.exp(drive.astype(float)), drive + 1), rtol=5e-7
    )


def test_activations_keep_their_precision_near_zero():
    module, values = DilatedConvNet([(1, 1)], 1, 2), []
    module.layers[0].weight.data.fill_(1)
    drive = -np.geomspace(1e-20, 200, 5000, dtype="float32")
    DilatedStream(module, torch.device("cpu")).run(
        [drive], lambda block: values.append(block.numpy()[:, 0]), after_silence=True
    )
    assert_allclose(values[0], np.expm1(drive.astype(float)), rtol=1e-6)


@given(st.integers(1, 70_000), st.integers(1, 3))
def test_weighted_sums_do_not_pile_up_rounding(n_times, n_rows):
    values = np.full((n_times, 8), 0.7133, "float32")[:, :5]
    weights = np.random.default_rng(0).random((n_rows, n_times), "float32").round()
    expected = weights.astype(float) @ values.astype(float)
    assert_allclose(Block(1, 0, values).weighted_sums(weights), expected, rtol=1e-5)


def test_weights_are_he_normal_and_biases_zero():
    layer = DilatedConvNet([(2, 1), (5, 3)], 128, 2, random_state=0).layers[1]
    assert layer.weight.std().item() == pytest.approx(np.sqrt(2 / (128 * 5)), rel=0.02)
    assert not layer.bias.any()


@pytest.mark.parametrize(
    ("name", "n_layers", "n_units", "limit"), [("natural", 13, 128, 8192), ("speech", 12, 64, 4096)]
)
def test_presets_fill_the_papers_windows(name, n_layers, n_units, limit):
    layers, width = PRESETS[name]
    assert (len(layers), width) == (n_layers, n_units)
    assert 0.99 * limit < DilatedConvNet(layers, 1, 2).receptive_field <= limit


@given(st.integers(1, 13), st.integers(1, 8000), st.integers(0, 99))
def test_random_architectures_keep_to_their_budget(n_layers, spare, seed):
    options = {"n_layers": n_layers, "receptive_field": n_layers + spare, "random_state": seed}
    (layers,) = sample_architectures(1, **options)
    kernels, dilations = np.transpose(layers)
    assert len(layers) == n_layers
    assert 2 <= kernels.min() <= kernels.max() <= 8
    assert dilations.min() >= 1
    assert 0 <= n_layers + spare - 1 - (kernels - 1) @ dilations < (kernels - 1).sum()
    assert sample_architectures(1, **options) == [layers]


def test_eve_follows_its_equations():
    losses = [2.0, 1.99, 1.0, 1.05, 40.0, 0.01, 0.5]
    gradients = np.random.default_rng(0).standard_normal(len(losses))
    weight = torch.zeros(1, dtype=torch.float64, requires_grad=True)
    eve = Eve([weight], lr=0.1, beta3=0.5)
    expected, m, v, d, tracked = 0.0, 0.0, 0.0, 1.0, losses[0]
    for t, (loss, gradient) in enumerate(zip(losses, gradients, strict=True), start=1):
        if t > 1:
            bounds = (1.1, 11) if loss > tracked else (1 / 11, 1 / 1.1)
            new = tracked * np.clip(loss / tracked, *bounds)
            d, tracked = 0.5 * d + 0.5 * abs(new - tracked) / min(new, tracked), new
        m, v = 0.9 * m + 0.1 * gradient, 0.999 * v + 0.001 * gradient**2
        expected -= 0.1 / d * m / (1 - 0.9**t) / (np.sqrt(v / (1 - 0.999**t)) + 1e-8)
        weight.grad = torch.tensor([gradient])
        eve.step(lambda loss=loss: torch.tensor(loss, dtype=torch.float64))
        assert weight.item() == pytest.approx(expected)
        state, eve = eve.state_dict(), Eve([weight])
        eve.load_state_dict(state)
    with pytest.raises(ValueError, match="closure"):
        eve.step()
