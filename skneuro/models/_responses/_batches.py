"""Batches for training: whole trials, or windows drawn at random from sounds of any lengths."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from skorch.dataset import Dataset
from torch import Tensor

from skneuro._types import Indices, Singles
from skneuro._validation import find_distinct, rows_by_place
from skneuro.models._responses._recordings import Responses

_WINDOW_STEPS_PER_EPOCH = 25


@dataclass(frozen=True)
class Inputs:
    """A batch before scaling: row ``i`` is ``distinct[rows[i]]``, (n_features, n_times).

    `weights`, of shape (n_rows, n_channels, n_times), say how much each target counts. None means
    that all count equally.
    """

    distinct: Tensor
    rows: Tensor
    weights: Tensor | None = None

    def __len__(self) -> int:
        return len(self.rows)


Batches = Iterator[tuple[Inputs, Tensor]]
Scaling = Callable[[NDArray[Any]], Singles]


class _Recordings(Dataset):
    """For skorch's callbacks, `X` and `y` are as the user gave them."""

    X: Any
    y: Any

    def __len__(self) -> int:
        return len(self.X)

    def __getitem__(self, index: int) -> tuple[Any, Any]:
        return self.X[index], self.y[index]


class WholeTrials(_Recordings):
    """Trials of one length. Each distinct input is stored once, and run once per batch."""

    def __init__(
        self, inputs: list[NDArray[Any]], responses: Responses, scale: Scaling, average: bool
    ) -> None:
        data = np.concatenate(responses.repeats)
        self.X, self.y = np.stack(inputs), responses.as_given()
        firsts, self.rows = find_distinct(inputs)
        # Time-major, as a recurrent network reads it.
        self.distinct = np.ascontiguousarray(self.X[firsts].transpose(2, 0, 1), dtype=np.float32)
        if average:
            data = np.stack([responses.average(rows) for rows in rows_by_place(self.rows)])
        self.targets = scale(data)[self.rows if average else slice(None)]

    def steps_per_epoch(self, batch_size: int) -> int:
        """Count the batches in one pass."""
        return -(-len(self) // batch_size)

    def in_order(self, batch_size: int) -> Batches:
        """Go through all trials once."""
        return self._batches(np.arange(len(self)), batch_size)

    def epochs(self, n_steps: int, batch_size: int, rng: np.random.Generator) -> Iterator[Batches]:
        """Shuffle the trials for each epoch, and stop after `n_steps` batches."""
        for done in range(0, n_steps, self.steps_per_epoch(batch_size)):
            order = rng.permutation(len(self))[: (n_steps - done) * batch_size]
            yield self._batches(order, batch_size)

    def _batches(self, order: Indices, batch_size: int) -> Batches:
        for start in range(0, len(order), batch_size):
            trials = order[start : start + batch_size]
            used, rows = np.unique(self.rows[trials], return_inverse=True)
            distinct = torch.from_numpy(self.distinct.take(used, axis=1)).permute(1, 2, 0)
            yield Inputs(distinct, torch.from_numpy(rows)), torch.from_numpy(self.targets[trials])


class Windows(_Recordings):
    """Windows of `width` steps, each after `context` steps of the input, or of silence.

    The repeats of an input are averaged. Memory for a batch does not depend on the sounds' lengths.
    """

    def __init__(
        self,
        inputs: list[NDArray[Any]],
        responses: Responses,
        scale: Scaling,
        width: int,
        context: int,
    ) -> None:
        self.X, self.y, self.context = inputs, responses.repeats, context
        firsts, places = find_distinct(inputs)
        groups = rows_by_place(places)
        self.inputs = [inputs[first] for first in firsts]
        self.targets = [np.ascontiguousarray(scale(responses.average(rows)).T) for rows in groups]
        self.lengths = np.array([len(target) for target in self.targets])
        self.width = min(width, self.lengths.max())
        # An average of more repeats counts for more, but each channel as much as any other.
        counts = np.array([responses.counts[rows].sum(axis=0) for rows in groups])
        shares = counts / np.maximum(self.lengths @ counts / self.lengths.sum(), 1e-9)
        self.weights = shares.astype(np.float32)

    def steps_per_epoch(self, batch_size: int) -> int:
        """Count the batches between two entries of the history."""
        return _WINDOW_STEPS_PER_EPOCH

    def in_order(self, batch_size: int) -> Batches:
        """Cover every step once."""
        tiles = [(i, s) for i, n in enumerate(self.lengths) for s in range(0, n, self.width)]
        for first in range(0, len(tiles), batch_size):
            yield self._batch(tiles[first : first + batch_size])

    def epochs(self, n_steps: int, batch_size: int, rng: np.random.Generator) -> Iterator[Batches]:
        """Draw `n_steps` batches."""
        for done in range(0, n_steps, _WINDOW_STEPS_PER_EPOCH):
            n_batches = min(_WINDOW_STEPS_PER_EPOCH, n_steps - done)
            yield (self._batch(self._draw(batch_size, rng)) for _ in range(n_batches))

    def _draw(self, n_windows: int, rng: np.random.Generator) -> list[tuple[int, int]]:
        spans = np.maximum(self.lengths, self.width)
        sounds = rng.choice(len(spans), n_windows, p=spans / spans.sum())
        # Windows that would stick out are moved inside, so that onsets are seen often enough.
        centres = rng.integers(spans[sounds])
        starts = np.clip(centres - self.width // 2, 0, spans[sounds] - self.width)
        return list(zip(sounds.tolist(), starts.tolist(), strict=True))

    def _batch(self, windows: list[tuple[int, int]]) -> tuple[Inputs, Tensor]:
        n_windows, n_channels = len(windows), self.weights.shape[1]
        inputs = np.zeros((n_windows, self.context + self.width, len(self.inputs[0])), np.float32)
        targets, weights = np.zeros((2, n_windows, self.width, n_channels), np.float32)
        for row, (sound, start) in enumerate(windows):
            stop = min(start + self.width, self.lengths[sound])
            x = self.inputs[sound][:, max(0, start - self.context) : stop].T
            end = self.context + stop - start
            inputs[row, end - len(x) : end] = x
            targets[row, : stop - start] = self.targets[sound][start:stop]
            weights[row, : stop - start] = self.weights[sound]
        x, y, w = (torch.from_numpy(part).mT for part in (inputs, targets, weights))
        return Inputs(x, torch.arange(n_windows), w), y
