"""Plots, as plain functions on arrays.

Each returns its figure. It draws into `ax` if that is given, and divides it if it needs panels.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
