"""Declare cases, and measure one beside its peer."""

import ctypes
import re
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

_ROUNDS, _SECONDS = 9, 5  # the turns end at whichever comes first

Call = Callable[[], object]


@dataclass(frozen=True)
class Job:
    """The calls to time, on inputs that are ready."""

    ours: Call
    peers: Sequence[Call] = ()  # ways to do the same work; the fastest counts
    peer_share: float = 1  # of our work that a slow peer is given; its time is scaled up
    peak_mb: Callable[[], float] | None = None  # for work in another process


@dataclass(frozen=True)
class Case:
    """One row of the table. `build` makes the job for each of `sizes`."""

    work: str
    interface: str
    inputs: str  # with {} for the sizes
    sizes: Sequence[Any]
    build: Callable[[Any], Job]
    peer: str = ""


@dataclass
class Table:
    """A titled list of cases."""

    title: str
    cases: list[Case] = field(default_factory=list)

    def add(self, work: str, interface: str, inputs: str, sizes: Any, **details: Any) -> Any:
        """Decorate the function that builds a case's jobs."""
        return lambda build: self.cases.append(
            Case(work, interface, inputs, sizes, build, **details)
        )


@dataclass(frozen=True)
class Measurement:
    """Times in seconds."""

    cold: float
    warm: float
    peak_mb: float
    peer: float | None


def measure(job: Job) -> Measurement:
    """Time a first call, then the best of several. Both sides take turns, so drift hits both."""
    ctypes.CDLL(None).malloc_trim(0)  # or memory that the set-up freed would hide the job's own
    Path("/proc/self/clear_refs").write_text("5")
    before = memory_mb("VmRSS")
    cold = _seconds(job.ours)
    peak = memory_mb("VmHWM") - before
    rounds: list[list[float]] = []
    while len(rounds) < _ROUNDS and sum(map(sum, rounds)) < _SECONDS:
        rounds.append([_seconds(call) for call in (job.ours, *job.peers)])
    warm, *peers = map(min, zip(*rounds, strict=True))
    peer = min(peers) / job.peer_share if peers else None
    return Measurement(cold, warm, job.peak_mb() if job.peak_mb else peak, peer)


def memory_mb(name: str, status: str = "/proc/self/status") -> float:
    """Read a figure from Linux's report on a process."""
    return int(re.findall(rf"{name}:\s*(\d+)", Path(status).read_text())[0]) / 1024


def _seconds(call: Call) -> float:
    time.sleep(0.15)  # BLAS's and torch's threads spin after their work, at the next call's cost
    start = time.perf_counter()
    call()
    return time.perf_counter() - start
