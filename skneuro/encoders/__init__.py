"""Transformers from sound to time-frequency and modulation features."""

from skneuro.encoders._base import count_steps
from skneuro.encoders._gammatone import GammatoneCochleagram, ear_bandwidth, ear_cochleagram
from skneuro.encoders._modulation_spectrum import ModulationSpectrum
from skneuro.encoders._resampler import Resampler
from skneuro.encoders._spectrotemporal import SpectrotemporalModulation
from skneuro.encoders._stft import STFTCochleagram

__all__ = [
    "GammatoneCochleagram",
    "ModulationSpectrum",
    "Resampler",
    "STFTCochleagram",
    "SpectrotemporalModulation",
    "count_steps",
    "ear_bandwidth",
    "ear_cochleagram",
]
