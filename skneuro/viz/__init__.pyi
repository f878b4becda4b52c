from ._hidden_units import (
    plot_activations,
    plot_bars,
    plot_class_counts,
    plot_class_traces,
    plot_components,
    plot_seed_scores,
)
from ._matrices import plot_confusion, plot_similarity
from ._populations import (
    plot_frequencies_by_layer,
    plot_frequency_histograms,
    plot_tuning_heatmaps,
    plot_type_counts,
)
from ._style import MEASURE_NAMES, measure_name
from ._time import plot_time_course, plot_time_courses, plot_time_matrix
from ._units import plot_unit_curves, plot_unit_traces

__all__ = [
    "MEASURE_NAMES",
    "measure_name",
    "plot_activations",
    "plot_bars",
    "plot_class_counts",
    "plot_class_traces",
    "plot_components",
    "plot_confusion",
    "plot_frequencies_by_layer",
    "plot_frequency_histograms",
    "plot_seed_scores",
    "plot_similarity",
    "plot_time_course",
    "plot_time_courses",
    "plot_time_matrix",
    "plot_tuning_heatmaps",
    "plot_type_counts",
    "plot_unit_curves",
    "plot_unit_traces",
]
