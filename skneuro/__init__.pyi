from . import (
    brain,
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
