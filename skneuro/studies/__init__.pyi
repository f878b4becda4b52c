from ._demo import demo
from ._oddball import oddball
from ._oddball_result import OddballStudy

__all__ = ["OddballStudy", "demo", "oddball"]
