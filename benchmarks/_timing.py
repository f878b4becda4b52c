"""Side-by-side timing, shared by the benchmarks."""

import subprocess
import sys
import time
from collections.abc import Callable


def best_times(*calls: Callable[[], object], repeats: int = 3) -> list[float]:
    """Give each call's shortest time in seconds. They take turns, so drift hits all alike."""
    times = [float("inf")] * len(calls)
    for _ in range(repeats):
        for index, call in enumerate(calls):
            start = time.perf_counter()
            call()
            times[index] = min(times[index], time.perf_counter() - start)
    return times


def report(work: str, ours: float, peer: float, peer_name: str) -> None:
    """Print one row of a comparison."""
    print(f"{work:<58}{ours:9.4f} s  {peer_name} {peer:8.3f} s  {peer / ours:6.1f}x", flush=True)


def extra_peak_mb(setup: str, work: str) -> float:
    """Measure how far `work` raises a fresh process's peak memory above its use after `setup`."""
    script = f"""
def status(field):
    with open("/proc/self/status") as lines:
        return next(int(line.split()[1]) for line in lines if line.startswith(field))
{setup}
with open("/proc/self/clear_refs", "w") as file:
    file.write("5")
_before = status("VmRSS")
{work}
print(status("VmHWM") - _before)
"""
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout
    return int(output.split()[-1]) / 1024
