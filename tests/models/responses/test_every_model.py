"""What the three models of responses share, on simulated neurons."""

import mne
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV

from skneuro import metrics, models, probes, stimuli

SFREQ, RATE = 4000, 100


def make(kind, **params):
    small = {
        "conv": {"n_units": 12, "n_members": 2, "max_steps": 80, "window_steps": 60, "lr": 0.02},
        "rnn": {"n_units": 12, "max_steps": 80, "window_steps": 30, "batch_size": 16},
        "linear": {"tmax": 0.05},
    }
    return models.make_response_model(SFREQ, RATE, kind, 0, **small[kind] | params)


def simulate(n_sounds=8, n_repeats=4, seed=0):
    """Noise bursts, and two neurons that follow their level: one 20 ms late, one inhibited."""
    rng, sounds, rates = np.random.default_rng(seed), [], []
    for n_steps in rng.integers(100, 140, n_sounds):
        level = np.repeat(rng.random(n_steps), 4)[:n_steps]
        sounds.append(0.1 * np.repeat(level, 40) * rng.standard_normal(40 * n_steps))
        rates.append(np.array([4 * np.r_[0, 0, level[:-2]], 3 - 2.5 * level]))
    return sounds, [rng.poisson(r, (n_repeats, *r.shape)).astype(float) for r in rates], rates


every_kind = pytest.mark.parametrize("kind", ["conv", "rnn", "linear"])


@every_kind
def test_new_sounds_are_predicted_from_ragged_repeats_with_gaps(kind, tmp_path):
    sounds, counts, _ = simulate()
    for one in counts[:4]:
        one[:, 1] = np.nan
    model = make(kind).fit(sounds, counts)
    new, _, rates = simulate(3, seed=1)
    predicted = model.predict(new)
    for guess, truth in zip(np.hstack(predicted), np.hstack(rates), strict=True):
        assert np.corrcoef(guess, truth)[0, 1] > 0.7
        assert guess.mean() == pytest.approx(truth.mean(), rel=0.15)  # a gap is not a rate of 0
    models.save_model(model, tmp_path / "model")
    loaded = models.load_model(tmp_path / "model")
    assert_array_equal(np.hstack(loaded.predict(new)), np.hstack(predicted))
    assert loaded[0].rms_ == model[0].rms_
    tuning = probes.ModulationProbe(loaded, rates=[2, 8, 400], layers=["output"]).fit().tuning_
    assert tuning.synchrony[0, 0] > 0.1
    recorder = probes.UnitRecorder(loaded, layers=["output"], pooling=None).fit()
    assert_allclose(recorder.transform(new[:1])[0, :, :-1], predicted[0], atol=1e-4)


@every_kind
def test_no_output_depends_on_a_later_input(kind):
    rng = np.random.default_rng(0)
    X = rng.random((3, 4, 80))
    model = make(kind)[-1]
    model.set_params(**{} if kind == "linear" else {"max_steps": 2}).fit(X, X[:, :2] - 0.5)
    changed = np.concatenate([X[..., :40], rng.random((3, 4, 40))], axis=2)
    difference = np.abs(model.predict(X) - model.predict(changed)).max(axis=(0, 1))
    assert difference[:40].max() < 1e-6 < difference[40]


def test_the_convolutions_equal_torchs_own_on_a_long_input():
    X = np.random.default_rng(0).random((1, 3, 9000)).astype(np.float32)
    net = models.DilatedConvRegressor([(4, 1), (3, 5)], 6, 2, max_steps=2, random_state=0)
    net.fit(X, X[:, :2] - 0.5)
    x = torch.tensor((np.pad(X, [(0, 0), (0, 0), (13, 0)]) - net.input_mean_) * net.input_gain_)
    outputs = []
    for member in range(2):

        def convolve(layer, x, kernel, dilation, member=member):
            weight = layer.weight[member].unflatten(0, (kernel, -1)).permute(2, 1, 0)
            return torch.conv1d(x.float(), weight, layer.bias[member, 0], dilation=dilation)

        first = torch.nn.functional.gelu(convolve(net.module_.layers[0], x, 4, 1))
        last = first[..., 10:] + torch.nn.functional.gelu(
            convolve(net.module_.layers[1], first, 3, 5)
        )
        outputs.append(convolve(net.module_.read_out, torch.cat([first[..., 10:], last], 1), 1, 1))
    expected = torch.stack(outputs).mean(0).detach().numpy() * net.target_sd_ + net.target_mean_
    assert_allclose(net.predict(X), expected, atol=1e-5)


@pytest.mark.parametrize("kind", ["conv", "rnn"])
def test_a_seed_repeats_and_leaves_the_global_generator_alone(kind):
    sounds, counts, _ = simulate(2)
    state = torch.get_rng_state()
    first, second = (make(kind, max_steps=3).fit(sounds, counts).predict(sounds[:1]) for _ in "12")
    assert_array_equal(first, second)
    assert torch.equal(state, torch.get_rng_state())


def test_the_loss_follows_the_data_and_epochs_come_back_as_evoked():
    rng = np.random.default_rng(0)
    X, noise = rng.random((6, 3, 40)), rng.standard_normal((6, 2, 40))
    net = models.DilatedConvRegressor(n_units=4, max_steps=2, train_split=0.3)
    assert [net.fit(X, y).loss_ for y in (noise**2, noise, noise + 100)] == [
        "poisson",
        "mse",
        "mse",
    ]
    assert "valid_loss" in net.history[-1]
    epochs = mne.EpochsArray(1e-6 * noise, mne.create_info(["a", "b"], 100, "eeg"), verbose="error")
    assert net.fit(X, epochs).to_evoked(net.predict(X)[0]).ch_names == ["a", "b"]
    with pytest.raises(ValueError, match="negative values"):
        net.set_params(loss="poisson").fit(X, noise)


@every_kind
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda y: y[..., :30], "time steps"),
        (lambda y: y[:2], "3 trials"),
        (lambda y: np.where(np.arange(40) == 5, np.nan, y), "NaN or infinity in trial 0"),
        (lambda y: y * [[1], [np.nan]], "Channel 1 of y was not recorded"),
        (lambda y: [y[0], y[1], y[2, :1]], "number of channels"),
    ],
)
def test_bad_responses_are_named(kind, change, message):
    X = np.random.default_rng(0).random((3, 2, 40))
    with pytest.raises(ValueError, match=message):
        make(kind)[-1].fit(X, change(X))


def test_a_grid_search_takes_ragged_sounds_and_repeats():
    sounds, counts, _ = simulate(6)
    search = GridSearchCV(make("linear"), {"regressor__tmax": [0.0, 0.05]}, cv=2)
    assert search.fit(sounds, counts).best_params_ == {"regressor__tmax": 0.05}


def test_whole_sounds_are_held_out_beside_both_baselines():
    sounds, counts, _ = simulate(12)
    scores = models.cross_validate_responses(make("linear"), sounds, counts)
    assert scores.groupby("fold").condition.agg(list)[1] == [0, 4, 8]
    mean, linear = (row for _, row in scores.tail(2).iterrows())
    assert (mean.model, linear.model) == ("training mean", "linear")
    assert abs(mean.r) < 0.2 < mean.low < mean.difference < mean.high
    assert mean.difference == pytest.approx(scores.query("model == 'model'").r.mean() - mean.r)
    assert abs(linear.difference) < 0.05
    assert len(scores.groupby("condition")) == 12  # the baselines stay out of such means


def test_a_model_of_noise_is_not_said_to_beat_the_training_mean():
    lows = []
    for seed in range(30):
        rng = np.random.default_rng(seed)
        X, y = rng.random((8, 2, 60)), rng.poisson(1.0, (8, 3, 2, 60))
        scores = models.cross_validate_responses(models.TRFRegressor(tmax=0.02), X, y, by="channel")
        lows.append(scores.low.iloc[-2])
    assert np.sum(np.array(lows) > 0) <= 2
    assert "not shown to beat the training mean" in models.describe_scores(scores)[-1]


def test_scores_by_channel_equal_the_metrics():
    rng = np.random.default_rng(0)
    X = rng.random((2, 2, 400))
    y = rng.poisson(4 * X[:, None], (2, 6, 2, 400))
    model = models.TRFRegressor(tmax=0.01, alphas=1.0)
    scores = models.cross_validate_responses(model, X, y, cv="stimulus", by="channel")
    guess = model.fit(X[1:], y[1:]).predict(X[:1])[0]
    assert_allclose(scores.cc_norm[:2], metrics.normalized_correlation(y[0], guess))
    assert_allclose(scores.ceiling[:2], metrics.noise_ceiling(y[0]))


def test_a_gain_matched_twin_varies_as_much_as_the_model():
    sounds, counts, _ = simulate(4)
    model = make("conv").fit(sounds, counts)
    noise = [stimuli.am_noise(4, 1.0, sfreq=SFREQ, rms=model[0].rms_, random_state=0)]
    twins = [
        probes.make_twin(model, kind, random_state=0) for kind in ("gain-matched", "untrained")
    ]
    own, matched, untrained = (
        one.predict(noise)[0, :, 30:].std(axis=1).mean() for one in (model, *twins)
    )
    assert abs(np.log(matched / own)) < 0.7 < abs(np.log(untrained / own))
