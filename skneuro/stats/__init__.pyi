from ._cluster_test import cluster_test
from ._result import ClusterResult
from ._seeds import difference_interval

__all__ = ["ClusterResult", "cluster_test", "difference_interval"]
