"""When a group's effect starts or peaks."""

from skneuro.stats._latency._estimate import latency
from skneuro.stats._latency._result import LatencyResult

__all__ = ["LatencyResult", "latency"]
