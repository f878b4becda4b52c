"""Experiments on a model's units."""

import lazy_loader

# Lazy, so that analysing curves from real neurons does not import torch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
