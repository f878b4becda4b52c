"""Compare a network's modulation tuning with that of the auditory pathway."""

from skneuro.brain._compare import PathwaySimilarity, compare
from skneuro.brain._reference import Distribution, Reference, default_reference
from skneuro.brain._scorer import cascade_scorer

__all__ = [
    "Distribution",
    "PathwaySimilarity",
    "Reference",
    "cascade_scorer",
    "compare",
    "default_reference",
]
