from . import (
    brain,
    cluster,
    datasets,
    decoding,
    encoders,
    metrics,
    models,
    probes,
    stats,
    stimuli,
    studies,
    viz,
)
from ._results import load_result

__version__: str
__all__ = [
    "brain",
    "cluster",
    "datasets",
    "decoding",
    "encoders",
    "load_result",
    "metrics",
    "models",
    "probes",
    "stats",
    "stimuli",
    "studies",
    "viz",
]
