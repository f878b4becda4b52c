from ._am_cascade import Scale, am_cascade
from ._am_cascade_result import CascadeStudy
from ._demo import demo
from ._oddball import oddball
from ._oddball_result import OddballStudy

__all__ = ["CascadeStudy", "OddballStudy", "Scale", "am_cascade", "demo", "oddball"]
