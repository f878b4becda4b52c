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

__version__: str
__all__ = [
    "brain",
    "cluster",
    "datasets",
    "decoding",
    "encoders",
    "metrics",
    "models",
    "probes",
    "stats",
    "stimuli",
    "studies",
    "viz",
]
