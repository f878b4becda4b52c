"""Laboratory sounds and their levels, as plain functions on arrays."""

from skneuro.stimuli._levels import (
    amplitude_to_db,
    db_to_amplitude,
    mean_rms,
    rms,
    set_rms,
    sounding_frames,
)
from skneuro.stimuli._stimulus import Stimulus
from skneuro.stimuli._waveforms import am_envelope, am_noise, am_tone, click_train, noise, tone

__all__ = [
    "Stimulus",
    "am_envelope",
    "am_noise",
    "am_tone",
    "amplitude_to_db",
    "click_train",
    "db_to_amplitude",
    "mean_rms",
    "noise",
    "rms",
    "set_rms",
    "sounding_frames",
    "tone",
]
