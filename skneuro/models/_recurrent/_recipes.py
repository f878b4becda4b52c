"""The named sets of training settings. They supply the parameters that are left at "auto"."""

from dataclasses import dataclass

import torch

from skneuro._validation import check_count
from skneuro.models._skorch._training import Optimization


@dataclass(frozen=True)
class RecurrentRecipe(Optimization):
    """How `RecurrentRegressor` trains."""

    max_steps: int | None
    max_epochs: int | None
    average_repeats: bool

    def n_steps(self, steps_per_epoch: int) -> int:
        """Return the nearer of the two limits."""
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
