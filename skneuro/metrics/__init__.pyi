from ._correlation import correlate
from ._entropy import sample_entropy
from ._frames import frame_accuracy, mean_recall
from ._noise_ceiling import noise_ceiling, normalized_correlation
from ._synchrony import phase_basis, synchrony_from_sums, vector_strength

__all__ = [
    "correlate",
    "frame_accuracy",
    "mean_recall",
    "noise_ceiling",
    "normalized_correlation",
    "phase_basis",
    "sample_entropy",
    "synchrony_from_sums",
    "vector_strength",
]
