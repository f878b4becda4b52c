"""Loaders and simulators."""

from skneuro.datasets._any_sounds import load_any_sounds
from skneuro.datasets._esc50 import fetch_esc50, load_esc50
from skneuro.datasets._folders import load_sounds
from skneuro.datasets._oddball import ODDBALL_CONTRASTS, Oddball, make_oddball, two_classes
from skneuro.datasets._recordings import load_bids, load_epochs
from skneuro.datasets._recordings._reading import StudyReader
from skneuro.datasets._response_files import load_responses
from skneuro.datasets._simulated_sounds import make_sounds
from skneuro.datasets._sounds import Sounds
from skneuro.datasets._speech import load_aligned_speech, load_timit
from skneuro.datasets._spikes import bin_spikes
from skneuro.datasets._stimulus_files import load_stimuli

__all__ = [
    "ODDBALL_CONTRASTS",
    "Oddball",
    "Sounds",
    "StudyReader",
    "bin_spikes",
    "fetch_esc50",
    "load_aligned_speech",
    "load_any_sounds",
    "load_bids",
    "load_epochs",
    "load_esc50",
    "load_responses",
    "load_sounds",
    "load_stimuli",
    "load_timit",
    "make_oddball",
    "make_sounds",
    "two_classes",
]
