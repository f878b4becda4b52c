"""Threads for work that is made of many small matrix products."""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager
from itertools import chain, islice
from typing import Any

import scipy.linalg  # noqa: F401 - loads the BLAS that numba calls, so that it is limited too
from joblib import cpu_count, effective_n_jobs
from threadpoolctl import OpenBLASController, ThreadpoolController

_TASKS_PER_THREAD = 32  # queued at a time, so that memory does not grow with the tasks


class _ThisThread(threading.local):
    pool: "Workers | None" = None  # what `workers` gives here
    is_worker = False


_this_thread = _ThisThread()


class _SerialBlas:
    """Holds BLAS to one thread while any caller needs it.

    MKL, and OpenBLAS on OpenMP, have a limit for each thread, which each caller sets for itself.
    The others have one for the process, which the first caller sets and the last one restores.
    """

    def __init__(self, libraries: list[Any]) -> None:
        self.lock, self.libraries = threading.Lock(), libraries
        self.by_thread = [library for library in libraries if _has_limit_by_thread(library)]
        self.by_process = [library for library in libraries if library not in self.by_thread]
        self.n_users, self.n_threads = 0, 1

    @contextmanager
    def hold(self) -> Iterator[int]:
        """Yield this caller's share of the threads that BLAS was allowed."""
        with self.lock:
            if self.n_users == 0:
                allowed = [library.num_threads for library in self.libraries]
                self.n_threads = min(allowed or _allowed_by_environment())
                self.shared_limits = _make_serial(self.by_process)
            self.n_users += 1
            n_threads = max(1, self.n_threads // self.n_users)
        own_limits = _make_serial(self.by_thread)
        try:
            yield n_threads
        finally:
            _set_limits(own_limits)
            with self.lock:
                self.n_users -= 1
                if self.n_users == 0:
                    _set_limits(self.shared_limits)


def _has_limit_by_thread(library: Any) -> bool:
    kind = library.internal_api
    return kind == "mkl" or (kind == "openblas" and library.threading_layer == "openmp")


def _make_serial(libraries: list[Any]) -> dict[Any, int]:
    """Limit libraries to one thread, and return the limits to restore."""
    # One that is serial already may be held by other code, which is the one to restore it.
    before = {library: library.num_threads for library in libraries if library.num_threads > 1}
    _set_limits(dict.fromkeys(before, 1))
    return before


def _set_limits(limits: dict[Any, int]) -> None:
    for library, n_threads in limits.items():
        # threadpoolctl lets only the first thread that limited OpenBLAS change it, and silently
        # ignores the others. Our last caller need not be our first, nor must we lock others out.
        OpenBLASController.clear_controlling_thread(force=True)
        library.set_num_threads(n_threads)
        OpenBLASController.clear_controlling_thread()


def _allowed_by_environment() -> list[int]:
    """List the limits on a BLAS that threadpoolctl cannot ask, such as Apple's Accelerate."""
    # joblib sets both in its worker processes. OpenMP allows a list, with the outer level first.
    names = ("OMP_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
    texts = [os.environ.get(name, "").partition(",")[0].strip() for name in names]
    return [cpu_count(), *(int(text) for text in texts if text.isdecimal() and int(text))]


_SERIAL_BLAS = _SerialBlas(ThreadpoolController().select(user_api="blas").lib_controllers)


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
        _make_serial(_SERIAL_BLAS.by_thread)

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
