from ._calibration import Calibration, calibrate
from ._compare import PathwaySimilarity, compare, plot_distributions
from ._development import Development, SimilarityTracker
from ._difference import ModelComparison, compare_models
from ._encoding._encode import encode
from ._encoding._estimator import BandedRidge
from ._encoding._result import EncodingResult
from ._readers import read_reference
from ._reference import Distribution, Reference, default_reference
from ._rsa._result import RSAResult
from ._rsa._rsa import rsa
from ._scorer import cascade_scorer, encoding_scorer
from ._search import ArchitectureSearch, summarize_search
from ._uncertainty import CascadeTest, cascade_test

__all__ = [
    "ArchitectureSearch",
    "BandedRidge",
    "Calibration",
    "CascadeTest",
    "Development",
    "Distribution",
    "EncodingResult",
    "ModelComparison",
    "PathwaySimilarity",
    "RSAResult",
    "Reference",
    "SimilarityTracker",
    "calibrate",
    "cascade_scorer",
    "cascade_test",
    "compare",
    "compare_models",
    "default_reference",
    "encode",
    "encoding_scorer",
    "plot_distributions",
    "read_reference",
    "rsa",
    "summarize_search",
]
