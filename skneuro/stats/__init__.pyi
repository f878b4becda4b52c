from ._cluster_test import cluster_test
from ._latency import LatencyResult, latency
from ._patterns import group_patterns
from ._prevalence import PrevalenceResult, prevalence
from ._result import ClusterResult
from ._seeds import difference_interval

__all__ = [
    "ClusterResult",
    "LatencyResult",
    "PrevalenceResult",
    "cluster_test",
    "difference_interval",
    "group_patterns",
    "latency",
    "prevalence",
]
