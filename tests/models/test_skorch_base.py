"""What goes wrong in a naive skorch subclass, and what skorch users expect."""

import copy
import pickle
import random
import sys

import numpy as np
import pytest
import torch
from joblib import Parallel, delayed
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_validate
from skorch import NeuralNetClassifier
from skorch.callbacks import Callback, Checkpoint, EarlyStopping, EpochScoring, LRScheduler
from skorch.dataset import ValidSplit

from skneuro.models import DilatedConvClassifier, Eve


def weights(net):
    return torch.nn.utils.parameters_to_vector(net.module_.parameters()).detach().cpu().numpy()


class Spy(Callback):
    def initialize(self):
        self.splits_, self.rates_, self.batches_ = [], [], []
        return self

    def on_epoch_begin(self, net, dataset_train, dataset_valid):
        self.splits_.append((dataset_train, dataset_valid))

    def on_grad_computed(self, net, batch, **kwargs):
        self.rates_.append(net.optimizer_.param_groups[0]["lr"])
        self.batches_.append(batch)


class CtrlC(Callback):
    def on_batch_end(self, net, **kwargs):
        raise KeyboardInterrupt


def test_a_grid_varies_the_module(make_net, sounds):
    grid = GridSearchCV(
        make_net(max_steps=1), {"n_units": [2, 4]}, cv=2, scoring=lambda m, X, y: len(weights(m))
    ).fit(sounds.data, sounds.target)
    sizes = [9 * n + 3 * (3 * n + 1) * n + 3 * (n + 1) for n in (2, 4)]
    assert grid.cv_results_["mean_test_score"].tolist() == sizes


def test_clone_and_repr_are_scikit_learns():
    net = DilatedConvClassifier(n_units=4, optimizer__eps=1e-3)
    assert isinstance(net, NeuralNetClassifier)
    assert repr(clone(net)) == "DilatedConvClassifier(n_units=4, optimizer__eps=0.001)"
    with pytest.raises(ValueError, match="no parameter 'n_unit'"):
        clone(DilatedConvClassifier(n_unit=4)).fit([[1.0], [2.0]], [0, 1])
    with pytest.raises(ValueError, match="n_unit"):
        net.set_params(n_unit=4)


def test_refit_clone_and_set_params_have_scikit_learns_semantics(make_net, sounds):
    net = make_net().fit(sounds.data, sounds.target)
    first, probabilities = weights(net), net.predict_proba(sounds.data)
    assert_array_equal(weights(net.fit(sounds.data, sounds.target)), first)
    assert repr(net) == repr(make_net())
    with pytest.raises(NotFittedError, match="Call fit"):
        clone(net).predict(sounds.data)
    net.set_params(n_units=3, architecture=[(2, 1)], sfreq=100, label_frame="last")
    assert_array_equal(net.predict_proba(sounds.data), probabilities)
    assert net.fit(sounds.data, sounds.target).module_.n_units == 3


def test_partial_fit_and_warm_start_go_on_where_fit_stopped(make_net, sounds):
    data = sounds.data, sounds.target
    whole = make_net(max_steps=8, lr_schedule=None).fit(*data)
    halves = make_net(max_steps=4, lr_schedule=None).partial_fit(*data)
    resumed = pickle.loads(pickle.dumps(halves)).set_params(warm_start=True).fit(*data)
    assert_array_equal(weights(halves.partial_fit(*data)), weights(whole))
    assert_array_equal(weights(resumed), weights(whole))
    assert halves.history[:, "step"] == [4, 8]


def test_partial_fit_keeps_its_classes(make_net, sounds):
    net = make_net().partial_fit(sounds.data[:1], sounds.target[:1], classes=sounds.classes)
    assert_array_equal(net.partial_fit(sounds.data, sounds.target).classes_, sounds.classes)
    with pytest.raises(ValueError, match=r"not among the classes.*'new'"):
        net.partial_fit(sounds.data[:1], ["new"])


def test_prefixed_parameters_reach_their_parts(make_net, sounds):
    net = make_net(optimizer=torch.optim.SGD, optimizer__momentum=0.5, callbacks=[("spy", Spy())])
    net.set_params(criterion__label_smoothing=0.1, callbacks__train_loss__name="train_loss")
    net = clone(net).fit(sounds.data, sounds.target)
    assert net.optimizer_.param_groups[0]["momentum"] == 0.5
    assert net.criterion_.label_smoothing == 0.1
    net.set_params(lr=0.25, lr_schedule=None, optimizer__momentum=0.1)
    net.partial_fit(sounds.data, sounds.target)
    assert net.optimizer_.param_groups[0]["momentum"] == 0.1
    assert dict(net.callbacks_)["spy"].rates_[-6:] == [0.25] * 6


def test_one_cycle_rises_then_falls_and_a_scheduler_replaces_it(make_net, sounds):
    spy = Spy()
    make_net(max_steps=40, lr=0.01, callbacks=[spy]).fit(sounds.data, sounds.target)
    assert np.argmax(spy.rates_) in (5, 6)
    assert_allclose([max(spy.rates_), spy.rates_[0], spy.rates_[-1]], [0.01, 0, 0], atol=7e-4)
    halving = LRScheduler("ExponentialLR", gamma=0.5)
    net = make_net(max_steps=3, steps_per_epoch=1, lr=0.04, callbacks=[halving, spy])
    net.fit(sounds.data, sounds.target)
    assert spy.rates_ == [0.04, 0.02, 0.01]


def test_skorch_callbacks_work(make_net, sounds, tmp_path):
    callbacks = [
        EpochScoring("accuracy", name="clips", lower_is_better=False),
        Checkpoint(dirname=tmp_path, load_best=True),
        EarlyStopping(patience=2, threshold=0.99),
    ]
    net = make_net(max_steps=100, steps_per_epoch=2, train_split=ValidSplit(3), callbacks=callbacks)
    net.fit(sounds.data, sounds.target)
    assert net.n_steps_ == 6
    assert all(0 <= accuracy <= 1 for accuracy in net.history[:, "clips"])
    assert (tmp_path / "params.pt").exists()


def test_ctrl_c_propagates_through_a_search(make_net, sounds):
    net = make_net(callbacks=[EarlyStopping("train_loss"), CtrlC()])
    with pytest.raises(KeyboardInterrupt):
        GridSearchCV(net, {"n_units": [2]}, cv=2).fit(sounds.data, sounds.target)


def test_divergence_names_the_step_and_leaves_no_nan_model(make_net, sounds):
    wild = {"optimizer": torch.optim.SGD, "lr": 1e20, "max_grad_norm": None}
    fresh, fitted = make_net(**wild), make_net().fit(sounds.data, sounds.target)
    before = weights(fitted)
    for net in (fresh, fitted.set_params(**wild)):
        with pytest.raises(ValueError, match=r"diverged at step 2.*Lower lr"):
            net.fit(sounds.data, sounds.target)
    with pytest.raises(NotFittedError):
        fresh.predict(sounds.data)
    assert_array_equal(weights(fitted), before)
    fitted = make_net(optimizer=torch.optim.SGD).fit(sounds.data, sounds.target)
    before = weights(fitted)
    with pytest.raises(ValueError, match="diverged"):
        fitted.set_params(**wild).partial_fit(sounds.data, sounds.target)
    assert_array_equal(weights(fitted), before)


@pytest.mark.parametrize("seed", [0, None])
def test_global_generators_are_left_alone(make_net, sounds, seed):
    def states():
        legacy = np.random.get_state()  # noqa: NPY002
        return torch.get_rng_state().tolist(), legacy[1].tolist(), legacy[2], random.getstate()

    before = states()
    net = make_net(random_state=seed, early_stopping=True).fit(sounds.data, sounds.target)
    net.untrained(seed).predict(sounds.data)
    assert states() == before


def test_threaded_fits_agree(make_net, sounds):
    nets = Parallel(n_jobs=2, prefer="threads")(
        delayed(make_net(random_state=seed).fit)(sounds.data, sounds.target) for seed in (0, 0, 1)
    )
    assert_allclose(weights(nets[0]), weights(nets[1]), atol=1e-5)
    assert np.abs(weights(nets[0]) - weights(nets[2])).max() > 0.1


def test_nothing_is_held_out_unasked_and_batches_are_whole(make_net, sounds):
    spy = Spy()
    make_net(callbacks=[spy]).fit(sounds.data, sounds.target, groups=sounds.groups)
    assert [(len(train), valid) for train, valid in spy.splits_] == [(30, None)]
    assert [len(windows) for windows, _ in spy.batches_] == [21] * 6


@pytest.mark.parametrize("train_split", [0.3, GroupKFold(3)])
def test_routed_groups_are_never_split(make_net, sounds, train_split):
    groups = np.arange(30) // 6 * 3 + np.arange(30) % 3
    group_of = {sound.tobytes(): group for sound, group in zip(sounds.data, groups, strict=True)}
    with config_context(enable_metadata_routing=True):
        nets = cross_validate(
            make_net(train_split=train_split, callbacks=[("spy", Spy())]),
            sounds.data, sounds.target, cv=GroupKFold(3), params={"groups": groups},
            return_estimator=True, error_score="raise",
        )["estimator"]  # fmt: skip
    for net in nets:
        sides = dict(net.callbacks_)["spy"].splits_[0]
        train, valid = ({group_of[sound.tobytes()] for sound in side.X} for side in sides)
        assert valid
        assert not train & valid


def test_a_splitter_that_divides_groups_is_refused(make_net, sounds):
    with (
        pytest.raises(ValueError, match="one group on both sides"),
        pytest.warns(UserWarning, match="groups"),
    ):
        make_net(train_split=KFold(3)).fit(sounds.data, sounds.target, np.arange(30) % 2)


def test_early_stopping_retrains_on_everything_for_the_best_steps(make_net, sounds):
    shuffled = np.random.default_rng(0).permutation(sounds.target)
    options = {"steps_per_epoch": 4, "optimizer": Eve, "lr_schedule": None}
    net = make_net(max_steps=500, early_stopping=True, patience=12, **options)
    search = net.fit(sounds.data, shuffled, sounds.groups).search_history_
    assert search[int(np.argmax(search[:, "valid_acc"])), "step"] == net.n_steps_
    assert search[-1, "step"] == net.n_steps_ + 12
    plain = make_net(max_steps=net.n_steps_, **options).fit(sounds.data, shuffled)
    assert_array_equal(weights(net), weights(plain))


def test_pickles_are_small_and_load_without_their_gpu(net, sounds, monkeypatch):
    twin = pickle.loads(pickle.dumps(net))
    assert twin.history[:, "train_loss"] == net.history[:, "train_loss"]
    assert not any(twin.history[:, "batches"])
    assert len(net.history[0, "batches"]) == 32
    assert len(pickle.dumps(net)) < 40_000
    content = pickle.dumps(copy.deepcopy(net).set_params(device="cuda:99"))
    with pytest.warns(UserWarning, match="no cuda:99"):
        twin = pickle.loads(content)
    assert_array_equal(twin.predict(sounds.data), net.predict(sounds.data))


@pytest.mark.parametrize(("verbose", "bar", "table"), [(0, 0, 0), (1, 1, 0), (2, 0, 1)])
@pytest.mark.parametrize("is_terminal", [False, True])
def test_verbosity(make_net, sounds, capsys, monkeypatch, is_terminal, verbose, bar, table):
    for stream in (sys.stdout, sys.stderr):
        monkeypatch.setattr(stream, "isatty", lambda: is_terminal)
    make_net(verbose=verbose).fit(sounds.data, sounds.target)
    output = capsys.readouterr()
    assert ("6/6" in output.err, "train_loss" in output.out) == (bar and is_terminal, table)
    assert ("\x1b" in output.out) == (table and is_terminal)
