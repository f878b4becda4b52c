"""Loaders and simulators."""

from skneuro.datasets._folders import load_sounds
from skneuro.datasets._oddball import Oddball, make_oddball
from skneuro.datasets._simulated_sounds import make_sounds
from skneuro.datasets._sounds import Sounds

__all__ = ["Oddball", "Sounds", "load_sounds", "make_oddball", "make_sounds"]
