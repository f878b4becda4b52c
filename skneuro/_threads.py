"""Threads for work that is made of many small matrix products."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import islice
from typing import Any

import scipy.linalg  # noqa: F401 - loads the BLAS that numba calls, so that it is limited too
from joblib import effective_n_jobs
from threadpoolctl import ThreadpoolController

_TASKS_PER_THREAD = 32  # queued at a time, so that memory does not grow with the tasks


class _SerialBlas:
    """Holds BLAS to one thread while any caller needs it. The setting is process-wide."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.libraries = ThreadpoolController().select(user_api="blas")
        self.n_users, self.n_threads = 0, 1

    @contextmanager
    def hold(self) -> Iterator[int]:
        """Yield this caller's share of the threads that BLAS was allowed."""
        with self.lock:
            if self.n_users == 0:
                allowed = [library["num_threads"] for library in self.libraries.info()]
                self.n_threads = min(allowed, default=effective_n_jobs(-1))
                self.limiter = self.libraries.limit(limits=1)
            self.n_users += 1
            n_threads = max(1, self.n_threads // self.n_users)
        try:
            yield n_threads
        finally:
            with self.lock:
                self.n_users -= 1
                if self.n_users == 0:
                    self.limiter.restore_original_limits()


_SERIAL_BLAS = _SerialBlas()


class Workers:
    """A pool of `n_threads` threads, from `workers`."""

    def __init__(self, n_threads: int) -> None:
        self.n_threads = n_threads
        self.pool = ThreadPoolExecutor(n_threads)  # joblib polls every 10 ms: longer than a task

    def map(self, function: Callable[[Any], Any], tasks: Iterable[Any]) -> Iterator[Any]:
        """Yield `function` of each task, in order."""
        remaining = iter(tasks)
        while batch := list(islice(remaining, _TASKS_PER_THREAD * self.n_threads)):
            alone = self.n_threads == 1 or len(batch) == 1
            yield from map(function, batch) if alone else self.pool.map(function, batch)


@contextmanager
def workers(n_jobs: int | None = None) -> Iterator[Workers]:
    """Trade BLAS's threads for our own: one thread per task beats many per small product.

    None means as many as BLAS was allowed, which respects ``OMP_NUM_THREADS`` and the limit that
    joblib sets in its worker processes.
    """
    with _SERIAL_BLAS.hold() as allowed:
        pool = Workers(allowed if n_jobs is None else effective_n_jobs(n_jobs))
        try:
            yield pool
        finally:
            pool.pool.shutdown(cancel_futures=True)
