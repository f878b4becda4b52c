"""Run searches, studies and subjects on a Dask cluster. Needs the "dask" extra."""

import os
import pickle
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import Any

import cloudpickle
from joblib import Parallel, parallel_config
from joblib.parallel import get_active_backend

from skneuro._collector import collect_rarely
from skneuro._writing import is_running

__all__ = ["parallel", "sharing_data", "use_dask"]

_LARGE = 50_000  # bytes
_WATCH_INTERVAL = 0.5  # s


@contextmanager
def use_dask(client: Any = None) -> Iterator[None]:
    """Send joblib's work to a Dask cluster, with each large argument sent once.

    joblib's own "dask" back end sends a list of sounds again with every task. It also puts arrays
    on a single worker, so that the tasks which need them are lost if that worker dies. Here the
    scheduler keeps each large argument, and hands it to any worker that lacks it.

    Parameters
    ----------
    client : distributed.Client or None, default=None
        None means the current client.
    """
    with parallel_config(backend="dask", client=client):  # the public way to get at its class
        dask_backend: Any = type(get_active_backend()[0])
    with parallel_config(backend=_backend_class(dask_backend)(client=client), n_jobs=-1):
        yield


def sharing_data() -> AbstractContextManager[None]:
    """Switch to `use_dask` if joblib's own Dask back end is active, and otherwise do nothing."""
    backend = get_active_backend()[0]
    is_plain_dask = type(backend).__name__ == "DaskDistributedBackend"
    return use_dask(backend.client) if is_plain_dask else nullcontext()


def parallel(n_jobs: int | None, **options: Any) -> Parallel:
    """Make a `joblib.Parallel` whose worker processes end if this process is killed.

    On their own, they finish their task, however long, and then wait for another.

    Parameters
    ----------
    n_jobs : int or None
        How many to run at once. -1 means one for each core.
    **options
        Passed to `joblib.Parallel`.

    Examples
    --------
    >>> from joblib import delayed
    >>> parallel(1)(delayed(abs)(number) for number in [-1, -2])
    [1, 2]
    """
    if "initializer" in getattr(get_active_backend()[0], "backend_kwargs", {}):
        return Parallel(n_jobs, **options)  # there can be only one, and the user has set it
    return Parallel(n_jobs, initializer=_start_worker, initargs=(os.getpid(),), **options)


def _start_worker(parent_pid: int) -> None:
    if os.getpid() != parent_pid:
        collect_rarely()

    def watch() -> None:
        while is_running(parent_pid):
            time.sleep(_WATCH_INTERVAL)
        os._exit(1)  # workers write no files, so there is nothing to finish

    threading.Thread(target=watch, daemon=True).start()


class _Call:
    """A call that lacks its large arguments. With slots, joblib cannot take it for data."""

    __slots__ = ("arguments", "function", "missing")

    def __init__(self, function: Any, arguments: dict[Any, Any], missing: list[Any]) -> None:
        self.function, self.arguments, self.missing = function, arguments, missing

    def __call__(self, *large: Any) -> Any:
        arguments = self.arguments | dict(zip(self.missing, large, strict=True))
        named = {key: value for key, value in arguments.items() if isinstance(key, str)}
        with parallel_config(backend="sequential"):  # one task is one worker's share
            return self.function(
                *(arguments[i] for i in range(len(arguments) - len(named))), **named
            )


@cache
def _backend_class(dask_backend: Any) -> type:
    from dask.sizeof import sizeof

    class SharingBackend(dask_backend):
        def start_call(self) -> None:
            super().start_call()
            self.shared: dict[int, tuple[Any, Any]] = {}

        def stop_call(self) -> None:
            super().stop_call()
            self.shared.clear()

        def submit(self, func: Any, callback: Any = None) -> Any:
            func.items = [self._split(*item) for item in func.items]
            return super().submit(func, callback)

        def _split(self, function: Any, args: Any, kwargs: Any) -> Any:
            arguments = dict(enumerate(args)) | kwargs
            large = [
                key
                for key, value in arguments.items()
                if sizeof(value) + sizeof(getattr(value, "__dict__", None)) > _LARGE
            ]
            futures = [self._share(arguments.pop(key)) for key in large]
            return _Call(function, arguments, large), futures, {}

        def _share(self, value: Any) -> Any:
            if id(value) not in self.shared:
                # The result of a task can be computed again; scattered data cannot.
                future = self.client.submit(pickle.loads, cloudpickle.dumps(value), pure=False)
                self.shared[id(value)] = value, future  # holding the value keeps its id unique
            return self.shared[id(value)][1]

    return SharingBackend
