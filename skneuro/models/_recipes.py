"""The named sets of training settings. They supply the parameters that are left at "auto"."""

from dataclasses import dataclass, fields, replace
from typing import Any

import torch

from skneuro._validation import check_choice, check_count, check_number, check_positive
from skneuro.models._eve import Eve
from skneuro.models._training import Optimization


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


@dataclass(frozen=True)
class RecurrentRecipe(Optimization):
    """How `RecurrentRegressor` trains."""

    max_steps: int | None
    max_epochs: int | None
    average_repeats: bool

    def n_steps(self, steps_per_epoch: int) -> int:
        """Give the nearer of the two limits."""
        limits = [
            check_count(name, limit, minimum=0) * steps
            for name, steps in [("max_steps", 1), ("max_epochs", steps_per_epoch)]
            if (limit := getattr(self, name)) is not None
        ]
        if not limits:
            raise ValueError("max_steps and max_epochs are both None. Set one of them.")
        return min(limits)


RECURRENT_RECIPES = {
    "fast": RecurrentRecipe(
        optimizer=torch.optim.Adam,
        lr=1.5e-3,
        lr_schedule="one_cycle",
        max_grad_norm=1.0,
        max_steps=2000,
        max_epochs=None,
        average_repeats=True,
    ),
    "paper": RecurrentRecipe(
        optimizer=torch.optim.Adam,
        lr=1e-3,
        lr_schedule=None,
        max_grad_norm=None,
        max_steps=None,
        max_epochs=500,
        average_repeats=False,
    ),
}


def resolve_recipe(recipes: dict[str, Any], params: dict[str, Any]) -> Any:
    """Take ``params["recipe"]``, and override it with the parameters that are not "auto"."""
    recipe = recipes[check_choice("recipe", params["recipe"], recipes)]
    given = {field.name: params[field.name] for field in fields(recipe)}
    return replace(recipe, **{name: value for name, value in given.items() if value != "auto"})
