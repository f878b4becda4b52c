"""The named sets of training settings. They supply the parameters that are left at "auto"."""

from dataclasses import dataclass

import torch

from skneuro._validation import check_count, check_number, check_positive
from skneuro.models._skorch._eve import Eve
from skneuro.models._skorch._training import Optimization


@dataclass(frozen=True)
class DilatedRecipe(Optimization):
    """How `DilatedConvClassifier` trains."""

    max_steps: int
    windows_per_class: int | None
    frames_per_window: int
    gain_db: float
    flip_polarity: bool
    input_rms: float | None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("max_steps", self.max_steps, minimum=0)
        check_count("frames_per_window", self.frames_per_window)
        check_number("gain_db", self.gain_db, 0)
        if self.windows_per_class is not None:
            check_count("windows_per_class", self.windows_per_class)
        if self.input_rms is not None:
            check_positive("input_rms", self.input_rms)


DILATED_RECIPES = {
    "fast": DilatedRecipe(
        optimizer=torch.optim.Adam,
        lr=3e-3,
        lr_schedule="one_cycle",
        max_grad_norm=1.0,
        max_steps=2000,
        windows_per_class=None,
        frames_per_window=8,
        gain_db=6.0,
        flip_polarity=True,
        # The level of the paper's sounds. The tuning thresholds are absolute, and at an RMS of 1
        # they make even an untrained network look tuned.
        input_rms=0.1,
    ),
    "paper": DilatedRecipe(
        optimizer=Eve,
        lr=1e-4,
        lr_schedule=None,
        max_grad_norm=None,
        max_steps=6750,
        windows_per_class=4,
        frames_per_window=1,
        gain_db=0.0,
        flip_polarity=False,
        input_rms=None,
    ),
}
