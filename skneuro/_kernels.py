"""How every numba kernel is compiled."""

from collections.abc import Callable
from typing import Any

from numba import njit


def kernel(**options: Any) -> Callable[[Any], Any]:
    """Compile on first use, release the GIL, and keep the result on disk where that is possible.

    Kernels start no threads of their own: numba's default pool aborts the process when two threads
    enter it. `_threads.workers` runs them side by side instead.
    """

    def compile_lazily(function: Any) -> Any:
        try:
            return njit(function, cache=True, nogil=True, **options)
        except RuntimeError:  # neither the package nor the home folder can be written to
            return njit(function, nogil=True, **options)

    return compile_lazily
