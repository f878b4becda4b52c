"""Laboratory sounds and their levels, as plain functions on arrays."""

from skneuro.stimuli._chords import random_chords
from skneuro.stimuli._levels import (
    amplitude_to_db,
    db_to_amplitude,
    mean_rms,
    rms,
    set_rms,
    sounding_frames,
)
from skneuro.stimuli._sequences import (
    ToneSequence,
    cascade_sequence,
    local_global_sequence,
    many_standards_sequence,
    oddball_sequence,
    roving_sequence,
    tone_sequence,
)
from skneuro.stimuli._stimulus import Stimulus
from skneuro.stimuli._waveforms import (
    am_envelope,
    am_noise,
    am_tone,
    click_train,
    noise,
    ripple,
    tone,
)

__all__ = [
    "Stimulus",
    "ToneSequence",
    "am_envelope",
    "am_noise",
    "am_tone",
    "amplitude_to_db",
    "cascade_sequence",
    "click_train",
    "db_to_amplitude",
    "local_global_sequence",
    "many_standards_sequence",
    "mean_rms",
    "noise",
    "oddball_sequence",
    "random_chords",
    "ripple",
    "rms",
    "roving_sequence",
    "set_rms",
    "sounding_frames",
    "tone",
    "tone_sequence",
]
