"""Our threads, BLAS's and torch's share the cores, and kernels run wherever they are installed."""

import os
import pickle
import subprocess
import sys
import threading
from concurrent.futures import CancelledError, ThreadPoolExecutor

import numpy as np
import pytest
import torch
from joblib import Parallel, delayed, parallel_config
from numpy.testing import assert_allclose
from skorch.callbacks import Callback
from threadpoolctl import threadpool_info, threadpool_limits

from skneuro import _threads
from skneuro._device import cpu_workers
from skneuro._threads import workers
from skneuro.decoding import decode
from skneuro.encoders import GammatoneCochleagram, STFTCochleagram
from skneuro.metrics import sample_entropy
from skneuro.models import RecurrentRegressor
from skneuro.probes import UnitRecorder


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_workers_take_the_place_of_blas_threads_and_give_them_back():
    with threadpool_limits(3, "blas"):
        with workers() as threads:
            assert (threads.n_threads, blas_threads()) == (3, {1})
        assert blas_threads() == {3}


@pytest.fixture
def two_threads():
    """Two threads that stay alive, as those of a server or of joblib do."""
    with ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second:
        yield [lambda *call, pool=pool: pool.submit(*call).result() for pool in (first, second)]


def test_the_last_of_overlapping_callers_restores_blas(two_threads):
    (in_first, in_second), first, second = two_threads, workers(), workers()
    with threadpool_limits(4, "blas"):  # which makes this the thread that controls OpenBLAS
        assert in_first(first.__enter__).n_threads == 4
        assert in_second(second.__enter__).n_threads == 2
        in_first(first.__exit__, None, None, None)
        assert in_second(blas_threads) == {1}
        in_second(second.__exit__, None, None, None)
        assert blas_threads() == {4}
        with threadpool_limits(3, "blas"):  # and no other thread has kept that control
            assert blas_threads() == {3}


def test_a_limit_that_other_code_lifts_meanwhile_stays_lifted():
    with threadpool_limits(3, "blas"):
        theirs = threadpool_limits(1, "blas")
        with workers():
            theirs.restore_original_limits()
        assert blas_threads() == {3}


def test_a_blas_with_a_limit_for_each_thread_is_held_in_each(two_threads, monkeypatch):
    class Mkl(threading.local):
        internal_api, num_threads = "mkl", 4

        def set_num_threads(self, num_threads):
            self.num_threads = num_threads

    def limit(_=None):
        return mkl.num_threads

    mkl = Mkl()
    monkeypatch.setattr(_threads, "_SERIAL_BLAS", _threads._SerialBlas([mkl]))
    (in_first, in_second), first, second = two_threads, workers(), workers()
    assert set(in_first(first.__enter__).map(limit, range(20))) == {1}
    in_second(second.__enter__)
    in_first(first.__exit__, None, None, None)
    assert (in_first(limit), in_second(limit)) == (4, 1)
    in_second(second.__exit__, None, None, None)
    assert (in_first(limit), in_second(limit)) == (4, 4)


@pytest.mark.parametrize(
    ("openmp", "veclib", "expected"),
    [("", "", 8), ("1", "", 1), ("", "3", 3), ("4,2", "6", 4), ("64", "", 8), ("0", "many", 8)],
)
def test_the_environment_limits_threads_under_accelerate(monkeypatch, openmp, veclib, expected):
    # threadpoolctl finds no library there.
    monkeypatch.setattr(_threads, "_SERIAL_BLAS", _threads._SerialBlas([]))
    monkeypatch.setattr(_threads, "cpu_count", lambda: 8)
    monkeypatch.setenv("OMP_NUM_THREADS", openmp)
    monkeypatch.setenv("VECLIB_MAXIMUM_THREADS", veclib)
    with workers() as threads:
        assert threads.n_threads == expected


def test_work_inside_a_task_stays_in_the_tasks_pool():
    seen = set()

    def task(_):
        with workers(4) as inner:
            inner.share(lambda _: seen.add(threading.get_ident()), list(range(20)))
            seen.update(inner.map(lambda _: threading.get_ident(), range(20)))
            return inner

    with workers(3) as threads:
        assert set(threads.map(task, range(200))) == {threads}
    assert len(seen) <= 3


def test_idle_threads_help_the_only_task():
    everyone = threading.Barrier(3, timeout=30)  # breaks unless three threads arrive together

    def task(_):
        with workers() as inner:
            inner.share(lambda _: everyone.wait(), [0, 1, 2])

    with threadpool_limits(3, "blas"), workers() as threads:
        list(threads.map(task, [0]))  # in this thread
        threads._submit(task, 0).result()  # in the pool, as the last of many is
    assert not everyone.broken


def test_an_error_in_one_task_stops_the_others():
    started, endings = threading.Event(), []

    def task(index):
        if index == 0:
            started.wait(30)
            raise ValueError("bad sound")
        started.set()
        try:
            for _ in range(3000):
                threads.share(threading.Event().wait, [0.01])
        except CancelledError:
            endings.append("cancelled")

    with pytest.raises(ValueError, match="bad sound"), workers(2) as threads:
        list(threads.map(task, [0, 1]))
    assert endings == ["cancelled"]


def test_joblibs_processes_get_their_share_of_threads():
    def count():
        with cpu_workers() as threads:
            return threads.n_threads, torch.get_num_threads()

    with parallel_config("loky", inner_max_num_threads=1):
        assert Parallel(2)(delayed(count)() for _ in range(2)) == [(1, 1)] * 2


def test_networks_follow_torchs_limit_and_leave_it_as_found(make_net, sounds):
    before, counts = torch.get_num_threads(), {}

    class Count(Callback):
        def on_batch_end(self, net, **kwargs):
            counts["step"] = torch.get_num_threads()

        def on_epoch_end(self, net, **kwargs):
            with cpu_workers() as threads:
                counts["epoch"] = torch.get_num_threads(), threads.n_threads

    try:
        torch.set_num_threads(2)
        with threadpool_limits(4, "blas"):
            make_net(callbacks=[Count()], device="cpu").fit(sounds.data, sounds.target)
        assert counts == {"step": 1, "epoch": (2, 2)}
        assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(before)


def test_every_kernel_is_safe_in_joblibs_threads(make_net, net, sounds):
    rng = np.random.default_rng(0)
    epochs, labels = rng.standard_normal((60, 4, 30)), np.arange(60) % 2
    audio = rng.standard_normal((4, 4000))
    jobs = [
        lambda: make_net().fit(sounds.data, sounds.target).predict_proba(sounds.data),
        lambda: UnitRecorder(net).fit().transform(sounds.data),
        lambda: RecurrentRegressor(max_steps=5, random_state=0).fit(epochs, epochs).predict(epochs),
        lambda: decode(epochs, labels, estimator="svm", generalize=True, random_state=0).scores,
        lambda: decode(epochs, labels, random_state=0).scores,
        lambda: STFTCochleagram(sfreq=8000).fit_transform(audio),
        lambda: GammatoneCochleagram(sfreq=8000).fit_transform(audio),
        lambda: sample_entropy(audio),
    ]
    before, alone = blas_threads(), [job() for job in jobs]
    together = Parallel(4, backend="threading")(delayed(job)() for job in jobs for _ in range(3))
    for index, result in enumerate(together):
        assert_allclose(result, alone[index // 3], rtol=1e-3, atol=1e-4)
    assert blas_threads() == before


def test_importing_and_loading_leave_the_collector_and_torchs_compiler_alone():
    code = """
import gc, sys
before = gc.get_threshold()
from skneuro import cluster, models
models.load_pretrained(device="cpu")
cluster.parallel(2, backend="threading")([(abs, [1], {})] * 2)
assert gc.get_threshold() == before
assert "torch._dynamo" not in sys.modules
assert cluster.parallel(2)([(gc.get_threshold, [], {})])[0][0] > before[0]
"""
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, check=False)
    assert result.returncode == 0, result.stderr.decode()


def test_kernels_run_when_no_folder_can_hold_their_cache(net, sounds, tmp_path):
    # numba tests a folder by making a temporary file in it. File modes would not stop root.
    code = """
import pickle, sys, tempfile
import numpy as np

def refuse(*args, **kwargs):
    raise PermissionError("read-only file system")

tempfile.TemporaryFile = refuse
from skneuro import decoding, encoders, metrics
from skneuro.models._dilated._cpu._toom_cook import scheme
from skneuro.models._tiles import LANES

decoding.decode, encoders.STFTCochleagram, metrics.sample_entropy
assert LANES == 8
assert scheme(1).forward.stats.cache_path is None
net, sound = pickle.load(sys.stdin.buffer)
print(*net.predict_proba([sound])[0])
"""
    result = subprocess.run(
        [sys.executable, "-c", code],
        input=pickle.dumps((net, sounds.data[0])),
        # For any processor of this family, so that a machine with wide vectors tests narrow ones.
        env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path), "NUMBA_CPU_NAME": "generic"},
        capture_output=True,
        check=False,
    )
    assert result.returncode == 0, result.stderr.decode()
    assert_allclose(np.float64(result.stdout.split()), net.predict_proba(sounds.data[:1])[0], 1e-5)
