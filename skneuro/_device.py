"""What the `device` argument means, and how our threads share a CPU with torch's."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import torch
from threadpoolctl import ThreadpoolController

from skneuro._threads import Workers, workers
from skneuro._types import Device

# Not Microsoft's vcomp: torch does not use it, and its limit would hold for the whole process.
_OPENMP = ThreadpoolController().select(prefix=["libgomp", "libiomp", "libomp"])


def resolve_device(device: Device) -> torch.device:
    """Turn "auto" into CUDA if there is one, else the CPU; refuse a device that is not there."""
    if device == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        resolved = torch.device(device)
    except (RuntimeError, TypeError) as error:
        raise ValueError(
            f"device must be 'auto', 'cpu', 'cuda' or another torch device; got {device!r}."
        ) from error
    if resolved.type == "cuda" and (resolved.index or 0) >= torch.cuda.device_count():
        raise ValueError(
            f"device={device!r}, but torch finds {torch.cuda.device_count()} CUDA devices here. "
            "Use device='auto' or 'cpu'."
        )
    return resolved


def cpu_workers() -> AbstractContextManager[Workers]:
    """Return threads for our kernels, no more than `torch.set_num_threads` allows."""
    return workers(at_most=torch.get_num_threads())


def map_on(
    device: torch.device, function: Callable[[Any], Any], tasks: Iterable[Any]
) -> Iterator[Any]:
    """Yield `function` of each task: side by side on a CPU, and in turn on any other device."""
    with cpu_workers() as threads:
        yield from (threads.map if device.type == "cpu" else map)(function, tasks)


def serial_torch() -> AbstractContextManager[Any]:
    """Hold torch to the calling thread. Other threads keep their own limit."""
    torch.get_num_threads()  # a thread's first call would undo the limit
    return _OPENMP.limit(limits=1)


@contextmanager
def without_torch_threads() -> Iterator[None]:
    """Leave the cores to our kernels: after each operation, torch's threads spin for a while."""
    with cpu_workers() as threads, threads.kept(), serial_torch():
        yield
