"""What the `device` argument means, and how our threads share a CPU with torch's."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import torch
from threadpoolctl import ThreadpoolController

from skneuro._threads import Workers, workers
from skneuro._types import Device

# Not Microsoft's vcomp: torch does not use it, and its limit would hold for the whole process.
_OPENMP = ThreadpoolController().select(prefix=["libgomp", "libiomp", "libomp"])


class MissingDeviceError(ValueError):
    """torch knows the kind of device, but this machine does not have it."""


def resolve_device(device: Device) -> torch.device:
    """Turn "auto" into CUDA if there is one, else the CPU; refuse a device that is not there.

    The result has its index, as a tensor's device does, so that the two can be compared.
    """
    if device == "auto":
        device = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        asked = torch.device(device)
    except (RuntimeError, TypeError) as error:
        raise ValueError(
            f"device must be 'auto', 'cpu', 'cuda' or another torch device; got {device!r}."
        ) from error
    if asked.type == "cpu":
        return torch.device("cpu")
    backend: Any = getattr(torch, asked.type, None)  # such as torch.cuda, torch.mps or torch.xpu
    n_found = backend.device_count() if hasattr(backend, "device_count") else 0
    if (asked.index or 0) >= n_found:
        raise MissingDeviceError(
            f"device={device!r}, but torch finds {n_found} {asked.type.upper()} devices here. "
            "Use device='auto' or 'cpu'."
        )
    return torch.empty(0, device=asked).device


class _FullPrecision:
    """Keeps cuDNN from rounding to TF32 while any thread needs it. The setting is process-wide."""

    def __init__(self) -> None:
        self.lock, self.n_users, self.was_allowed = threading.Lock(), 0, False

    def __enter__(self) -> None:
        with self.lock:
            if self.n_users == 0:
                try:
                    self.was_allowed = torch.backends.cudnn.allow_tf32
                except RuntimeError:  # the user has chosen with fp32_precision, and that stands
                    self.was_allowed = False
                if self.was_allowed:
                    torch.backends.cudnn.allow_tf32 = False
            self.n_users += 1

    def __exit__(self, *error: object) -> None:
        with self.lock:
            self.n_users -= 1
            if self.n_users == 0 and self.was_allowed:
                torch.backends.cudnn.allow_tf32 = True


_FULL_PRECISION = _FullPrecision()


def full_precision(device: torch.device) -> AbstractContextManager[None]:
    """Compute in float32 on CUDA, as the CPU does.

    Unasked, cuDNN's convolutions and recurrent layers keep 10 bits of each factor's 23. That moves
    some units' tuning, and is far above what probes take for rounding.
    """
    return _FULL_PRECISION if device.type != "cpu" else nullcontext()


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
