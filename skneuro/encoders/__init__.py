"""Transformers from sound to time-frequency and modulation features."""

from skneuro.encoders._gammatone import GammatoneCochleagram
from skneuro.encoders._modulation_spectrum import ModulationSpectrum
from skneuro.encoders._stft import STFTCochleagram

__all__ = ["GammatoneCochleagram", "ModulationSpectrum", "STFTCochleagram"]
