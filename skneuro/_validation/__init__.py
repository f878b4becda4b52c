"""The one gate for users' arrays and arguments."""

from skneuro._validation._arguments import (
    RandomState,
    check_below_nyquist,
    check_choice,
    check_count,
    check_number,
    check_positive,
)
from skneuro._validation._channels import data_channels, pick_channels
from skneuro._validation._epochs import (
    Trials,
    check_same_times,
    check_trials,
    check_unmasked,
    is_epochs,
)
from skneuro._validation._memory import check_memory
from skneuro._validation._sounds import Sound, check_sound, check_sounds

__all__ = [
    "RandomState",
    "Sound",
    "Trials",
    "check_below_nyquist",
    "check_choice",
    "check_count",
    "check_memory",
    "check_number",
    "check_positive",
    "check_same_times",
    "check_sound",
    "check_sounds",
    "check_trials",
    "check_unmasked",
    "data_channels",
    "is_epochs",
    "pick_channels",
]
