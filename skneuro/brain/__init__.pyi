from ._calibration import Calibration, calibrate
from ._compare import PathwaySimilarity, compare, plot_distributions
from ._development import Development, SimilarityTracker
from ._difference import ModelComparison, compare_models
from ._readers import read_reference
from ._reference import Distribution, Reference, default_reference
from ._scorer import cascade_scorer
from ._search import ArchitectureSearch, summarize_search
from ._uncertainty import CascadeTest, cascade_test

__all__ = [
    "ArchitectureSearch",
    "Calibration",
    "CascadeTest",
    "Development",
    "Distribution",
    "ModelComparison",
    "PathwaySimilarity",
    "Reference",
    "SimilarityTracker",
    "calibrate",
    "cascade_scorer",
    "cascade_test",
    "compare",
    "compare_models",
    "default_reference",
    "plot_distributions",
    "read_reference",
    "summarize_search",
]
