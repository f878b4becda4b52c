"""Threads for work that is made of many small matrix products."""

import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager
from itertools import chain, islice
from typing import Any

import scipy.linalg  # noqa: F401 - loads the BLAS that numba calls, so that it is limited too
from joblib import effective_n_jobs
from threadpoolctl import ThreadpoolController

_TASKS_PER_THREAD = 32  # queued at a time, so that memory does not grow with the tasks


class _ThisThread(threading.local):
    pool: "Workers | None" = None  # what `workers` gives here
    is_worker = False


_this_thread = _ThisThread()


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
    """A pool of `n_threads` threads, from `workers`. Its tasks may use it too."""

    def __init__(self, n_threads: int) -> None:
        self.n_threads, self.closed = n_threads, False
        self.unfinished: set[Future[Any]] = set()
        # Not joblib's: it polls every 10 ms, which is longer than a task.
        self.pool = ThreadPoolExecutor(n_threads, initializer=self._enlist)

    def map(self, function: Callable[[Any], Any], tasks: Iterable[Any]) -> Iterator[Any]:
        """Yield `function` of each task, in order."""
        remaining = iter(tasks)
        first = list(islice(remaining, 2))
        if self.n_threads == 1 or _this_thread.is_worker or len(first) < 2:
            for task in chain(first, remaining):
                with self.kept():
                    result = function(task)
                yield result
            return
        queued: deque[Future[Any]] = deque()
        for task in chain(first, remaining):
            queued.append(self._submit(function, task))
            if len(queued) > _TASKS_PER_THREAD * self.n_threads:
                yield queued.popleft().result()
        while queued:
            yield queued.popleft().result()

    def share(self, function: Callable[[Any], Any], tasks: list[Any]) -> None:
        """Run `function` on each task, helped by the threads that are idle.

        So many sounds take a thread each, and the last or only one takes them all.
        """
        if self.closed:  # after Ctrl-C or an error, do not finish a long sound
            raise CancelledError
        remaining = iter(tasks)

        def work() -> None:
            for task in remaining:
                function(task)

        n_busy = len(self.unfinished) + (not _this_thread.is_worker)
        helpers = [self._submit(work) for _ in range(min(self.n_threads - n_busy, len(tasks) - 1))]
        work()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
            self.unfinished.discard(helper)  # its callback may not have run yet

    @contextmanager
    def kept(self) -> Iterator[None]:
        """Make `workers` give this pool in this thread, in place of a share of its cores."""
        before, _this_thread.pool = _this_thread.pool, self
        try:
            yield
        finally:
            _this_thread.pool = before

    def _enlist(self) -> None:
        _this_thread.pool, _this_thread.is_worker = self, True

    def _submit(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        future = self.pool.submit(function, *arguments)
        self.unfinished.add(future)
        future.add_done_callback(self.unfinished.discard)
        return future


@contextmanager
def workers(n_jobs: int | None = None, at_most: int = sys.maxsize) -> Iterator[Workers]:
    """Trade BLAS's threads for our own: one thread per task beats many per small product.

    None means as many as BLAS was allowed, which respects ``OMP_NUM_THREADS`` and the limit that
    joblib sets in its worker processes. Inside a task, this gives the task's own pool.
    """
    if _this_thread.pool is not None:
        yield _this_thread.pool
        return
    with _SERIAL_BLAS.hold() as allowed:
        pool = Workers(min(at_most, allowed if n_jobs is None else effective_n_jobs(n_jobs)))
        try:
            yield pool
        finally:
            pool.closed = True
            pool.pool.shutdown(cancel_futures=True)
