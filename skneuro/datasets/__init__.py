"""Loaders and simulators."""

from skneuro.datasets._esc50 import fetch_esc50, load_esc50
from skneuro.datasets._folders import load_sounds
from skneuro.datasets._oddball import Oddball, make_oddball
from skneuro.datasets._recordings import load_bids, load_epochs
from skneuro.datasets._simulated_sounds import make_sounds
from skneuro.datasets._sounds import Sounds
from skneuro.datasets._speech import load_aligned_speech, load_timit
from skneuro.datasets._stimulus_files import load_stimuli

__all__ = [
    "Oddball",
    "Sounds",
    "fetch_esc50",
    "load_aligned_speech",
    "load_bids",
    "load_epochs",
    "load_esc50",
    "load_sounds",
    "load_stimuli",
    "load_timit",
    "make_oddball",
    "make_sounds",
]
