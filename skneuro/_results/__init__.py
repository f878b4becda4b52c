"""What all results share: plain settings, and files that hold no pickle."""

from skneuro._results._base import Result, load_result
from skneuro._results._encoding import Storable
from skneuro._results._settings import one_line

__all__ = ["Result", "Storable", "load_result", "one_line"]
