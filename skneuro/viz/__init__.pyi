from ._comparisons import plot_layers_over_time, plot_model_scores, plot_score_groups
from ._conditions import plot_condition_matrix
from ._evoked import display_unit, plot_evoked
from ._experiments import (
    plot_accuracy_and_similarity,
    plot_cascade_scores,
    plot_development,
    plot_distribution,
    plot_lines,
)
from ._frequency import plot_response_area, plot_threshold_heatmaps
from ._groups import plot_levels, plot_posterior
from ._hidden_units import (
    plot_activations,
    plot_bars,
    plot_class_counts,
    plot_class_traces,
    plot_components,
    plot_seed_scores,
)
from ._matrices import plot_confusion, plot_matrices, plot_similarity
from ._populations import (
    plot_frequencies_by_layer,
    plot_frequency_histograms,
    plot_tuning_heatmaps,
    plot_type_counts,
)
from ._receptive_fields import plot_receptive_fields
from ._scalp import located_channels, plot_scalp_maps
from ._style import MEASURE_NAMES, literal, measure_name, panels
from ._time import plot_time_course, plot_time_courses, plot_time_matrix, time_scale
from ._units import plot_unit_curves, plot_unit_traces

__all__ = [
    "MEASURE_NAMES",
    "display_unit",
    "literal",
    "located_channels",
    "measure_name",
    "panels",
    "plot_accuracy_and_similarity",
    "plot_activations",
    "plot_bars",
    "plot_cascade_scores",
    "plot_class_counts",
    "plot_class_traces",
    "plot_components",
    "plot_condition_matrix",
    "plot_confusion",
    "plot_development",
    "plot_distribution",
    "plot_evoked",
    "plot_frequencies_by_layer",
    "plot_frequency_histograms",
    "plot_layers_over_time",
    "plot_levels",
    "plot_lines",
    "plot_matrices",
    "plot_model_scores",
    "plot_posterior",
    "plot_receptive_fields",
    "plot_response_area",
    "plot_scalp_maps",
    "plot_score_groups",
    "plot_seed_scores",
    "plot_similarity",
    "plot_threshold_heatmaps",
    "plot_time_course",
    "plot_time_courses",
    "plot_time_matrix",
    "plot_tuning_heatmaps",
    "plot_type_counts",
    "plot_unit_curves",
    "plot_unit_traces",
    "time_scale",
]
