"""Class-balanced batches of windows, cut on demand."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from skneuro.models._dilated._labelled_sounds import LabelledSounds

_WINDOWS_PER_STEP = 20


@dataclass(frozen=True)
class WindowLayout:
    """Where the labelled frames sit in a window. All in samples."""

    receptive_field: int
    delay: int  # how far a frame hears past the sample that labels it
    n_frames: int
    frame_step: int

    @property
    def length(self) -> int:
        """The samples in a window."""
        return self.receptive_field + (self.n_frames - 1) * self.frame_step


class WindowSampler:
    """Draw windows around positions that are uniform over each class's counted frames.

    Parameters
    ----------
    data : LabelledSounds
    layout : WindowLayout
    windows_per_class : int or None
        None means the fewest that give a batch of 20.
    gain_db : float
        Each window gets a random gain of up to this many dB either way.
    flip_polarity : bool
        Invert half of the windows.
    rng : Generator
    """

    def __init__(
        self,
        data: LabelledSounds,
        layout: WindowLayout,
        rng: np.random.Generator,
        *,
        windows_per_class: int | None,
        gain_db: float = 0.0,
        flip_polarity: bool = False,
    ) -> None:
        self.data, self.layout, self.rng = data, layout, rng
        self.gain_db, self.flip_polarity = gain_db, flip_polarity
        # Each class's frames lie on one line, sound after sound.
        self.totals = np.ascontiguousarray(data.counts.cumsum(axis=0).T)
        present = np.flatnonzero(self.totals[:, -1])
        n_each = windows_per_class or -(-_WINDOWS_PER_STEP // len(present))
        self.codes = np.repeat(present, n_each)

    def epochs(self, n_steps: int, steps_per_epoch: int) -> Iterator[Iterator[tuple[Tensor, ...]]]:
        """Group `n_steps` batches into epochs."""
        for done in range(0, n_steps, steps_per_epoch):
            yield (self.draw() for _ in range(min(steps_per_epoch, n_steps - done)))

    def draw(self) -> tuple[Tensor, Tensor]:
        """Return windows (n_windows, n_times) and their frames' codes (n_windows, n_frames)."""
        layout, rng, n_windows = self.layout, self.rng, len(self.codes)
        points = rng.integers(0, self.totals[self.codes, -1])
        # The drawn frame takes a random place among the window's frames.
        places = np.arange(layout.n_frames) - rng.integers(layout.n_frames, size=(n_windows, 1))
        frames = places * layout.frame_step
        windows = np.zeros((n_windows, layout.length), dtype=np.float32)
        codes = np.empty_like(frames)
        for row, (code, point) in enumerate(zip(self.codes, points, strict=True)):
            index = int(np.searchsorted(self.totals[code], point, "right"))
            rank = point - self.totals[code, index] + self.data.counts[index, code]
            frames[row] += self.data.find_frame(index, int(code), rank)
            start = frames[row, 0] + layout.delay + 1 - layout.receptive_field
            piece = self.data.X[index][max(start, 0) : start + layout.length]
            windows[row, max(-start, 0) :][: len(piece)] = piece
            codes[row] = self.data.codes_at(index, frames[row])
        gains = 10 ** (rng.uniform(-self.gain_db, self.gain_db, n_windows) / 20)
        if self.flip_polarity:
            gains *= rng.choice([-1, 1], n_windows)
        windows *= gains.astype(np.float32)[:, None]
        return torch.from_numpy(windows), torch.from_numpy(codes)
