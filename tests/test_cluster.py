"""Two worker processes on loopback."""

import os

import numpy as np
import pytest
from joblib import parallel_config
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV, KFold

from skneuro import cluster, studies
from skneuro.decoding import decode_subjects

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with (
        distributed.LocalCluster(n_workers=2, **options) as workers,
        distributed.Client(workers) as client,
    ):
        yield client


def test_a_search_equals_the_serial_one_and_sends_its_sounds_once(client, make_net, sounds):
    sent = []

    class Counted(list):
        def __reduce__(self):
            sent.append(len(self))
            return list, (list(self),)

    search = GridSearchCV(make_net(), {"n_units": [2, 3, 4]}, cv=KFold(3), refit=False)
    expected = search.fit(sounds.data, sounds.target).cv_results_["mean_test_score"]
    with cluster.use_dask(client):
        search.fit(Counted(sounds.data), sounds.target)
    assert_allclose(search.cv_results_["mean_test_score"], expected, atol=1e-3)
    assert sent == [30]


def test_a_study_and_subjects_run_on_joblibs_own_back_end(
    client, sounds, tiny_study, make_trials, monkeypatch
):
    subjects = [make_trials(n_times=60, seed=seed) for seed in range(3)]
    options = {"balance": "undersample", "random_state": 0}
    serial = studies.am_cascade(sounds, **tiny_study), decode_subjects(subjects, **options)
    sent, reduce = [], type(sounds).__reduce_ex__
    monkeypatch.setattr(
        type(sounds), "__reduce_ex__", lambda *args: sent.append(1) or reduce(*args)
    )
    with parallel_config(backend="dask"):
        study = studies.am_cascade(sounds, **tiny_study | {"n_jobs": -1})
        results = decode_subjects(subjects, **options)
    assert len(sent) == 1
    for name, tuning in study.tunings.items():
        assert_allclose(tuning.synchrony, serial[0].tunings[name].synchrony, atol=1e-4)
    assert_allclose(study.search.table.accuracy, serial[0].search.table.accuracy, atol=1e-3)
    assert_array_equal([r.scores for r in results], [r.scores for r in serial[1]])


def test_a_killed_worker_costs_no_result(client, make_net, sounds, tmp_path):
    here = os.getpid()

    def score(model, X, y):
        if os.getpid() != here and model.n_units == 3 and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os._exit(1)
        return model.score(X, y)

    X, y = sounds.data * 10, np.tile(sounds.target, 10)  # joblib would scatter these indices
    search = GridSearchCV(
        make_net(), {"n_units": [2, 3, 4]}, cv=KFold(2), scoring=score, refit=False
    )
    expected = search.fit(X, y).cv_results_["mean_test_score"]
    with cluster.use_dask(client):
        search.fit(X, y)
    assert (tmp_path / "killed").exists()
    assert_allclose(search.cv_results_["mean_test_score"], expected, atol=1e-3)
