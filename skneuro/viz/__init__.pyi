from ._matrices import plot_confusion, plot_similarity
from ._populations import (
    plot_frequencies_by_layer,
    plot_frequency_histograms,
    plot_tuning_heatmaps,
    plot_type_counts,
)
from ._style import MEASURE_NAMES
from ._units import plot_unit_curves, plot_unit_traces

__all__ = [
    "MEASURE_NAMES",
    "plot_confusion",
    "plot_frequencies_by_layer",
    "plot_frequency_histograms",
    "plot_similarity",
    "plot_tuning_heatmaps",
    "plot_type_counts",
    "plot_unit_curves",
    "plot_unit_traces",
]
