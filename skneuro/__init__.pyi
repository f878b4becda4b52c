from . import brain, datasets, metrics, models, probes, stimuli, studies, viz

__version__: str
__all__ = ["brain", "datasets", "metrics", "models", "probes", "stimuli", "studies", "viz"]
