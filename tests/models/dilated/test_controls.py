import h5py
import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, KFold
from skorch.callbacks import Callback

from skneuro import models
from skneuro.models import LevelOnly, ShuffledLabels, ShuffledWaveforms, WaveformFollowing
from skneuro.probes import UnitRecorder

CONTROLS = [LevelOnly, ShuffledLabels, ShuffledWaveforms, WaveformFollowing]


class Seen(Callback):
    def on_train_begin(self, net, X, y):
        self.data_ = X, y


def training_data(control, make_net, data):
    fitted = control(make_net(callbacks=[("seen", Seen())])).fit(data.data, data.target)
    return dict(fitted.model_.callbacks_)["seen"].data_


def test_shuffled_labels_permutes_only_the_classes(make_net, sounds, speech):
    X, y = training_data(ShuffledLabels, make_net, sounds)
    assert_array_equal(X[0], sounds.data[0])
    assert sorted(y) == sorted(sounds.target)
    assert np.mean(y == sounds.target) < 0.6
    y = training_data(ShuffledLabels, make_net, speech)[1]
    for new, old in zip(y, speech.target, strict=True):
        assert_array_equal(pd.isna(new), pd.isna(old))
        assert set(np.flatnonzero(np.diff(new.codes))) <= set(np.flatnonzero(np.diff(old.codes)))
    assert np.mean(np.concatenate(y) == np.concatenate(speech.target)) < 0.6


def test_shuffled_waveforms_permutes_only_the_samples(make_net, sounds):
    before = sounds.data[0].copy()
    X, y = training_data(ShuffledWaveforms, make_net, sounds)
    assert_array_equal(y, sounds.target)
    assert_array_equal(np.sort(X[0]), np.sort(before))
    assert abs(np.corrcoef(X[0], before)[0, 1]) < 0.1
    assert_array_equal(sounds.data[0], before)


def test_level_only_is_white_noise_at_each_sounds_level(make_net, sounds):
    X, y = training_data(LevelOnly, make_net, sounds)
    assert_array_equal(y, sounds.target)
    assert_allclose([x.std() for x in X], [x.std() for x in sounds.data], rtol=0.08)
    assert abs(np.corrcoef(X[0][1:], X[0][:-1])[0, 1]) < 0.1


def test_waveform_following_learns_the_mu_law_bin_of_the_last_sample(make_net, sounds):
    peak = max(np.abs(sound).max() for sound in sounds.data)
    edge = peak * (256 ** (1 / 3) - 1) / 255  # the inverse of the companding, at 1/3
    expected = np.digitize(sounds.data[0], [-edge, edge])
    assert_array_equal(training_data(WaveformFollowing, make_net, sounds)[1][0], expected)
    net = make_net(architecture=[(2, 1), (1, 1)], max_steps=200, lr=0.05)
    control = WaveformFollowing(net).fit(sounds.data, sounds.target)
    assert np.mean(control.predict_frames(sounds.data[:1])[0] == expected) > 0.9
    assert control.score(sounds.data, sounds.target) > 0.9


@pytest.mark.parametrize("control", CONTROLS)
def test_probes_measure_the_control_and_never_its_original(control, make_net, sounds):
    original = make_net().fit(sounds.data, sounds.target)
    with pytest.raises(NotFittedError):
        UnitRecorder(control(original)).fit()
    recorded = UnitRecorder(control(original)).fit_transform(sounds.data, sounds.target)
    inner = control(original).fit(sounds.data, sounds.target).model_
    assert_array_equal(recorded, UnitRecorder(inner).fit().transform(sounds.data))
    assert not np.allclose(recorded, UnitRecorder(original).fit().transform(sounds.data))


@pytest.mark.parametrize("control", CONTROLS)
@pytest.mark.parametrize("cv", [2, KFold(2)])
def test_controls_work_in_a_grid_with_frame_labels(control, make_net, speech, sounds, cv):
    data = sounds if cv == 2 else speech
    grid = GridSearchCV(control(make_net()), {"model__n_units": [2, 5]}, cv=cv, error_score="raise")
    assert np.ptp(grid.fit(data.data, data.target).cv_results_["mean_test_score"]) > 0


def test_a_control_takes_the_originals_steps_without_early_stopping(make_net, sounds):
    original = make_net(early_stopping=True, max_steps=8, steps_per_epoch=2, patience=2)
    with pytest.raises(ValueError, match="as many steps"):
        ShuffledLabels(original).fit(sounds.data, sounds.target)
    control = ShuffledLabels(original.fit(sounds.data, sounds.target)).fit(
        sounds.data, sounds.target
    )
    assert control.model_.n_steps_ == original.n_steps_
    assert "valid_loss" not in control.model_.history[-1]


@pytest.fixture
def release(tmp_path):
    """Twelve layers, so that the groups list as c0, c1, c10, c11, c2, ..."""
    rng, layers = np.random.default_rng(0), [(3, 5), (1, 1), *[(2, d) for d in range(1, 11)]]
    (tmp_path / "Architecture.txt").write_text(
        ",".join(f"4:{(k - 1) * d + 1}:{k}" for k, d in layers)
    )
    with h5py.File(tmp_path / "TrainedModel", "w") as file:
        for index, (kernel, _) in enumerate(layers):
            file[f"c{index}/W"] = 0.4 * rng.standard_normal((4, 4 if index else 1, kernel, 1))
            file[f"c{index}/b"] = 0.1 * rng.standard_normal(4)
        file["full/W"], file["full/b"] = rng.standard_normal((3, 4, 1, 1)), rng.standard_normal(3)
    return tmp_path, layers


def test_a_chainer_model_computes_what_its_file_says(release, sounds):
    folder, layers = release
    net = models.read_chainer_model(folder, sfreq=8000, rms=0.1)
    hidden = torch.tensor(sounds.data[0]).double()[None, None, :, None]
    with h5py.File(folder / "TrainedModel") as file:
        for name, dilation in [*((f"c{i}", d) for i, (_, d) in enumerate(layers)), ("full", 1)]:
            weight, bias = (torch.tensor(file[name][key][()]) for key in "Wb")
            logits = torch.nn.functional.conv2d(hidden, weight, bias, dilation=(dilation, 1))
            hidden = torch.nn.functional.elu(logits)
    ours = net.infer(sounds.data[0][None]).detach().cpu()
    assert_allclose(ours[0], logits[0, :, :: net._layout().frame_step, 0], atol=1e-5)
    models.save_model(net, folder / "ours")
    assert models.load_model(folder / "ours").classes_.tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "4:11:3",
            "4:11:2",
            r"c0/W has shape \(4, 1, 3, 1\).*Architecture.txt, line 1.*\(4, 1, 2, 1\)",
        ),
        ("4:11:3", "4:12:3", "Architecture.txt, line 1: '4:12:3'"),
        ("4:11:3,", "", "TrainedModel holds the layers.*lists 11"),
        ("4:11:3", "5:11:3", "one width"),
    ],
)
def test_weights_that_do_not_match_are_named(release, old, new, message):
    path = release[0] / "Architecture.txt"
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(ValueError, match=message):
        models.read_chainer_model(release[0], sfreq=8000, rms=0.1)
