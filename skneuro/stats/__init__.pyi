from ._cluster_test import cluster_test
from ._result import ClusterResult

__all__ = ["ClusterResult", "cluster_test"]
