"""Input sequences and their responses, with each distinct input stored and run once."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from skorch.dataset import Dataset
from torch import Tensor

from skneuro._types import Indices, Singles, SoundsLike, TrialsLike
from skneuro._validation import Trials, check_trials, is_epochs


@dataclass(frozen=True)
class Inputs:
    """A batch: row ``i`` is ``distinct[rows[i]]``, of shape (n_features, n_times)."""

    distinct: Tensor
    rows: Tensor

    def __len__(self) -> int:
        return len(self.rows)


class Sequences(Dataset):
    """A skorch dataset of `X` and `y` as given, with scaled copies for training."""

    def __init__(self, X: NDArray[Any], y: TrialsLike, gain: float, targets: NDArray[Any]) -> None:
        self.X, self.y = X, y
        firsts, self.rows = find_distinct(X)
        # Time-major, as the network reads it.
        self.distinct = np.ascontiguousarray(scale_inputs(X[firsts], gain).transpose(2, 0, 1))
        self.targets = targets.astype(np.float32)

    def __len__(self) -> int:
        return len(self.X)

    def __getitem__(self, index: int) -> tuple[Any, Any]:
        return self.X[index], self.y[index]

    def average_repeats(self) -> None:
        """Give each trial the mean target of all trials with its input."""
        sums = np.zeros((self.distinct.shape[1], *self.targets.shape[1:]))
        np.add.at(sums, self.rows, self.targets)
        self.targets = (sums / np.bincount(self.rows)[:, None, None]).astype(np.float32)[self.rows]

    def batches(self, order: Indices, batch_size: int) -> Iterator[tuple[Inputs, Tensor]]:
        """Cut the trials, taken in `order`, into batches."""
        for start in range(0, len(order), batch_size):
            trials = order[start : start + batch_size]
            used, rows = np.unique(self.rows[trials], return_inverse=True)
            distinct = torch.from_numpy(self.distinct.take(used, axis=1)).permute(1, 2, 0)
            yield Inputs(distinct, torch.from_numpy(rows)), torch.from_numpy(self.targets[trials])

    def epochs(self, n_steps: int, batch_size: int, rng: np.random.Generator) -> Iterator[Any]:
        """Shuffle the trials for each epoch, and stop after `n_steps` batches."""
        for done in range(0, n_steps, -(-len(self) // batch_size)):
            yield self.batches(
                rng.permutation(len(self))[: (n_steps - done) * batch_size], batch_size
            )


def find_distinct(X: NDArray[Any]) -> tuple[Indices, Indices]:
    """Return the first row with each distinct content, and each row's place among those."""
    firsts: list[int] = []
    by_hash: dict[int, list[int]] = {}
    places = np.empty(len(X), dtype=np.intp)
    for index, row in enumerate(X):
        candidates = by_hash.setdefault(hash(row.tobytes()), [])
        place = next((p for p in candidates if np.array_equal(X[firsts[p]], row)), len(firsts))
        if place == len(firsts):
            firsts.append(index)
            candidates.append(place)
        places[index] = place
    return np.array(firsts), places


def scale_inputs(X: NDArray[Any], gain: float) -> Singles:
    """Apply the fitted gain, in the network's precision."""
    return (X * gain).astype(np.float32, copy=False)


def check_features(X: SoundsLike) -> NDArray[Any]:
    """Validate inputs of shape (n, n_features, n_times), or (n, n_times) for one feature."""
    if isinstance(X, list | tuple) and len(shapes := {np.shape(row) for row in X}) > 1:
        raise ValueError(
            f"The inputs in X differ in shape, from {min(shapes)} to {max(shapes)}, but the "
            "responses share one time axis. Pad the sounds to the epoch."
        )
    return check_trials(X).data


def check_responses(y: TrialsLike, X: NDArray[Any]) -> tuple[Trials, NDArray[Any], int]:
    """Validate responses to `X`. Give them, the inputs that they kept, and their dimensions."""
    if y is None:
        raise ValueError("This regressor requires y to be passed, but the target y is None.")
    n_dimensions = 3 if is_epochs(y) else np.ndim(y := np.asarray(y))
    if n_dimensions < 2:
        raise ValueError(
            f"y has shape {np.shape(y)}, but X has shape {X.shape}. A response has a value per "
            f"time step: give y the shape {X.shape[::2]}, or add a channel axis in the middle."
        )
    responses = check_trials(y, name="y")
    if responses.kept is not None and len(X) == len(responses.kept) != len(responses.data):
        X = X[responses.kept]
    n_trials, _, n_times = responses.data.shape
    if n_trials != len(X):
        raise ValueError(f"X has {len(X)} trials, but y has {n_trials}.")
    if n_times != X.shape[2]:
        ratio = (n_times - 1) / max(1, X.shape[2] - 1)
        rate = f"{ratio:.4g} times its present rate ({100 * ratio:.4g} Hz in place of 100)"
        raise ValueError(
            f"X has {X.shape[2]} time steps, but y has {n_times}. Make the sounds span the epoch "
            "exactly, and set the encoder's out_sfreq to "
            f"{rate if responses.sfreq is None else f'the rate of y, {responses.sfreq:g} Hz'}."
        )
    return responses, X, n_dimensions
