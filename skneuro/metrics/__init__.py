"""Measures of responses and predictions, as plain functions on arrays."""

from skneuro.metrics._frames import frame_accuracy, mean_recall
from skneuro.metrics._synchrony import phase_basis, synchrony_from_sums, vector_strength

__all__ = [
    "frame_accuracy",
    "mean_recall",
    "phase_basis",
    "synchrony_from_sums",
    "vector_strength",
]
