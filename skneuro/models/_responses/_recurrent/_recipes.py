"""The named sets of training settings. They supply the parameters that are left at "auto"."""

from dataclasses import replace

import torch

from skneuro.models._responses._network import ResponseRecipe

_FAST = ResponseRecipe(
    optimizer=torch.optim.Adam,
    lr=1.5e-3,
    lr_schedule="one_cycle",
    max_grad_norm=1.0,
    max_steps=2000,
    max_epochs=None,
    batch_size=32,
    average_repeats=True,
    window_steps=None,
    loss="mse",
    standardize=False,
    input_noise=0.0,
    dropout=0.0,
)
RECURRENT_RECIPES = {
    "fast": _FAST,
    "paper": replace(
        _FAST,
        lr=1e-3,
        lr_schedule=None,
        max_grad_norm=None,
        max_steps=None,
        max_epochs=500,
        average_repeats=False,
    ),
    "regularized": replace(
        _FAST,
        optimizer=torch.optim.AdamW,
        lr=1e-2,
        max_steps=1000,
        window_steps=128,
        loss=None,
        standardize=True,
        input_noise=0.3,
        dropout=0.2,
    ),
}
