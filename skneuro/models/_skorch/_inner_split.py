"""The validation split inside `fit`, and early stopping on it."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from skorch.callbacks import Callback
from skorch.dataset import ValidSplit
from skorch.history import History

from skneuro._types import Indices, Mask, RandomState, Splitter
from skneuro._validation import check_number
from skneuro.models._skorch._training import StopTraining


def split_for_validation(
    train_split: float | Splitter | None,
    members: Mask,
    groups: ArrayLike | None,
    random_state: RandomState,
) -> tuple[Any, Any]:
    """Split samples into training and validation, never dividing a group.

    Parameters
    ----------
    train_split : float, int, ValidSplit, splitter or None
        A share to hold out, a number of folds, or a splitter whose first split is used.
    members : boolean array of shape (n_samples, n_classes)
        The classes that each sample holds.
    groups : array of shape (n_samples,) or None
    random_state : the model's
    """
    if train_split is None:
        return slice(None), None
    # partial_fit must hold out the same samples every time, even without a seed.
    rng = np.random.default_rng(random_state if isinstance(random_state, int | np.integer) else 0)
    if isinstance(train_split, ValidSplit):
        train_split = train_split.cv
    codes = np.arange(len(members)) if groups is None else np.unique(groups, return_inverse=True)[1]
    if hasattr(train_split, "split"):
        train, valid = next(iter(train_split.split(members, members.argmax(axis=1), groups)))
        if np.intersect1d(codes[train], codes[valid]).size:
            raise ValueError(
                f"train_split={train_split!r} puts one group on both sides. Use a fraction, or a "
                "group splitter such as GroupKFold."
            )
        return train, valid
    share = check_number("train_split", train_split, 0)
    if share in (0, 1):
        raise ValueError(f"train_split must be a fraction between 0 and 1; got {train_split!r}.")
    held_out = _hold_out(min(share, 1 / share), members, codes, rng)[codes]
    if not held_out.any():
        raise ValueError(
            "No group can be held out for validation without taking a whole class with it. "
            "Add recordings, or train without early_stopping and train_split."
        )
    return np.flatnonzero(~held_out), np.flatnonzero(held_out)


def _hold_out(share: float, members: Mask, codes: Indices, rng: np.random.Generator) -> Mask:
    """Pick random groups until each class has its share, but leave every class in training."""
    counts = np.zeros((codes.max() + 1, members.shape[1]))
    np.add.at(counts, codes, members)
    totals, taken = counts.sum(axis=0), np.zeros(members.shape[1])
    held_out = np.zeros(len(counts), dtype=bool)
    for group in rng.permutation(len(counts)):
        present = counts[group] > 0
        wanted = (taken < share * totals)[present].mean() > 0.5 if present.any() else False
        if wanted and (taken + counts[group] < totals)[present].all():
            held_out[group] = True
            taken += counts[group]
    return held_out


class StepPatience(Callback):
    """End training once ``valid_acc`` has gone `patience` steps without a new best."""

    def __init__(self, patience: int) -> None:
        self.patience = patience

    def on_epoch_end(self, net: Any, **kwargs: Any) -> None:
        """Compare the latest step with the best."""
        if net.n_steps_ - best_step(net.history) >= self.patience:
            raise StopTraining


def best_step(history: History) -> int:
    """Find the step with the highest ``valid_acc``; a lower loss breaks ties."""
    best = max(history, key=lambda epoch: (epoch["valid_acc"], -epoch.get("valid_loss", 0)))
    return int(best["step"])
