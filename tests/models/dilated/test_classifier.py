import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import chisquare
from sklearn.metrics import balanced_accuracy_score

from skneuro import metrics, stimuli
from skneuro.datasets import make_sounds
from skneuro.models import DilatedConvClassifier, Eve
from skneuro.models._dilated._labelled_sounds import IGNORED, LabelledSounds
from skneuro.models._dilated._windows import WindowLayout, WindowSampler


@pytest.mark.parametrize("level", [1e-4, 1e3])
def test_defaults_learn_at_any_level(level):
    sounds = make_sounds(random_state=0)
    train, test = sounds[sounds.folds > 2], sounds[sounds.folds <= 2]
    net = DilatedConvClassifier(max_steps=100, random_state=0)
    net.fit([level * sound for sound in train.data], train.target)
    assert net.score([level * sound for sound in test.data], test.target) > 0.9
    assert net.rms_ == pytest.approx(level * np.mean([s.std() for s in train.data]), rel=1e-3)


@pytest.mark.parametrize("label_frame", ["center", "last"])
def test_predictions_equal_the_plain_module(make_net, sounds, label_frame):
    net = make_net(label_frame=label_frame).fit(sounds.data, sounds.target)
    sound = np.pad(sounds.data[0], (0, 2000))
    padding = (55, 56) if label_frame == "center" else (111, 0)
    with torch.no_grad():
        frames = net.module_.cpu()(torch.tensor(np.pad(sound, padding))[None])[0].softmax(0).numpy()
    sounding = stimuli.sounding_frames(sound, sfreq=8000)
    assert_allclose(net.predict_proba([sound])[0], frames[:, sounding].mean(axis=1), atol=1e-5)
    assert_array_equal(net.predict_frames([sound])[0], net.classes_[frames.argmax(axis=0)])


def test_score_is_balanced_over_sounding_frames(make_net, sounds):
    net = make_net().fit(sounds.data, sounds.target)
    X, y = [np.pad(sound, 1500) for sound in sounds.data[:7]], sounds.target[:7]
    mask = [stimuli.sounding_frames(sound, sfreq=8000) for sound in X]
    predicted, counted = net.predict_frames(X), np.concatenate(mask)
    expected = balanced_accuracy_score(
        np.repeat(y, [len(sound) for sound in X])[counted], np.concatenate(predicted)[counted]
    )
    assert net.score(X, y) == pytest.approx(expected)
    assert metrics.frame_accuracy(y, predicted, mask=mask) == pytest.approx(expected)
    assert net.score(X[:1], ["never seen"]) == 0


def test_a_prediction_does_not_depend_on_its_batch_or_container(net, sounds):
    ragged = [sounds.data[0], sounds.data[1][:3], sounds.data[2]]
    singly = np.vstack([net.predict_proba([sound]) for sound in ragged])
    for batch in (ragged, tuple(ragged), pd.Series(ragged), [s.tolist() for s in ragged]):
        assert_array_equal(net.predict_proba(batch), singly)
    block = np.stack([sound[:500] for sound in sounds.data[:4]])
    expected = net.predict_proba(list(block))
    for batch in (
        block[:, None],
        block.astype(float),
        block[:, ::-1].copy()[:, ::-1],
        torch.tensor(block),
    ):
        assert_array_equal(net.predict_proba(batch), expected)
    for dtype, scale in [(np.int16, 2**15), (np.int32, 2**31)]:
        assert_allclose(net.predict_proba((block * scale).astype(dtype)), expected, atol=1e-3)
    with pytest.raises(ValueError, match=r"X\[0\] has an RMS.*32768"):
        net.predict(block * 32768)


@pytest.mark.parametrize(
    "names", [[1, 2, 7], np.array([-100, 0, 5], dtype=np.int32), [1.0, 2.0, 3.0], ["a", "b", "é"]]
)
def test_labels_come_back_as_given(make_net, sounds, names):
    codes, names = np.arange(30) % 3, np.asarray(names)
    predicted = make_net().fit(sounds.data, names[codes]).predict(sounds.data)
    assert predicted.dtype == names.dtype
    assert_array_equal(predicted, names[make_net().fit(sounds.data, codes).predict(sounds.data)])


def test_frame_labels_are_learned_in_place(make_net):
    rng, times = np.random.default_rng(0), np.arange(2400) / 8000
    pitches = np.repeat(rng.choice([0, 400, 2000], (12, 6)), 400, axis=1)
    X = np.sin(2 * np.pi * pitches * times)
    y = np.select([pitches == 0, pitches == 400], ["pause", "low"], "high")
    net = make_net(max_steps=150, lr=0.01).fit(X[:8], y[:8])
    assert net.classes_.tolist() == ["high", "low", "pause"]
    assert np.mean(net.predict_frames(X[8:]) == y[8:]) > 0.95
    hidden = [np.ma.masked_where(row == "low", np.where(row == "low", "q", row)) for row in y]
    assert make_net().fit(X, hidden).classes_.tolist() == ["high", "pause"]
    assert net.confusion_matrix(X, hidden).sum(axis=1)["low"] == 0


@pytest.mark.parametrize("delay", [0, 5])
def test_windows_are_balanced_uniform_aligned_and_never_silent(delay):
    # Each sample's value says where it is; the second sound is silent past its 100th.
    X = [1000.0 + np.arange(300), np.pad(2000.0 + np.arange(100), (0, 900)), 3000.0 + np.arange(4)]
    data = LabelledSounds.build([x.astype("float32") for x in X], list("aab"), 20, "auto")
    layout = WindowLayout(receptive_field=11, delay=delay, n_frames=1, frame_step=4)
    rng = np.random.default_rng(0)
    windows, codes = WindowSampler(data, layout, rng, windows_per_class=4000).draw()
    assert codes[:, 0].bincount().tolist() == [4000, 4000]
    values, counts = np.unique(windows[:4000, 10 - delay], return_counts=True)
    assert_array_equal(values, np.r_[X[0], X[1][:100]])
    assert chisquare(counts).pvalue > 0.001

    layout = WindowLayout(receptive_field=11, delay=delay, n_frames=5, frame_step=4)
    windows, codes = WindowSampler(data, layout, rng, windows_per_class=200).draw()
    labelled = windows[:, 10 - delay :: 4][:, :5].numpy()
    assert_array_equal(codes, np.select([labelled == 0, labelled < 3000], [IGNORED, 0], 1))


def test_the_papers_recipe_is_one_setting(make_net, sounds):
    net = make_net(recipe="paper").fit(sounds.data, sounds.target)
    assert isinstance(net.optimizer_, Eve)
    assert net.optimizer_.param_groups[0]["lr"] == 1e-4
    assert net.history[0, "batches", 0, "train_batch_size"] == 4 * 3
    assert net.module_.gain == 1
    preset = make_net(architecture="speech", n_units=None, max_steps=0)
    assert preset.fit(sounds.data, sounds.target).module_.layers[11].weight.shape == (64, 64, 7)


def test_untrained_twin_has_the_starting_weights(net, make_net, sounds):
    twin, start = net.untrained(0), make_net(max_steps=0).fit(sounds.data, sounds.target)
    assert_array_equal(twin.predict_proba(sounds.data), start.predict_proba(sounds.data))
    assert (twin.rms_, twin.n_steps_) == (net.rms_, 0)
    assert twin.score(sounds.data, sounds.target) < 0.6 < net.score(sounds.data, sounds.target)


@pytest.mark.parametrize(
    ("sound", "message"),
    [
        ([0.1, np.nan], "has NaN or infinity at sample 1"),
        ([1e300], "has NaN or infinity"),
        ([], "is empty"),
        (np.zeros(500), "is all silence"),
        (np.ones((500, 2)), r"has shape \(500, 2\).*Average its channels"),
    ],
)
def test_a_bad_sound_is_named(net, make_net, sounds, sound, message):
    X, y = [*sounds.data[:2], np.array(sound)], sounds.target[:3]
    for call in (lambda: make_net().fit(X, y), lambda: net.predict(X), lambda: net.score(X, y)):
        with pytest.raises(ValueError, match=rf"X\[2\] {message}"):
            call()


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (["a", "a"], "only one class"),
        (["a"], "2 sounds, but y has 1"),
        (["a", None], r"y\[1\] is NaN or None"),
        ([0.5, 0.7], "continuous"),
        ([[0, 1, 0, 1], [0, 1]], r"y\[1\] has shape \(2,\), but X\[1\] has shape \(4,\)"),
    ],
)
def test_bad_labels_are_explained(make_net, y, message):
    with pytest.raises(ValueError, match=message):
        make_net().fit(np.ones((2, 4)), y)


@pytest.mark.parametrize(
    "params",
    [
        {"architecture": "resnet"}, {"architecture": [(3, 0)]}, {"architecture": [3, 1]},
        {"n_units": 0}, {"max_steps": -1}, {"sfreq": 0}, {"lr": 0}, {"recipe": "best"},
        {"label_frame": "first"}, {"device": "gpu"}, {"device": "cuda:99"}, {"train_split": 1},
    ],
)  # fmt: skip
def test_bad_parameters_are_named_in_fit(make_net, sounds, params):
    net = make_net(**params)
    with pytest.raises(ValueError, match=next(iter(params))):
        net.fit(sounds.data, sounds.target)
    assert not net.__sklearn_is_fitted__()
