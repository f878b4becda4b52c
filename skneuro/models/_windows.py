"""Class-balanced batches of windows, cut on demand."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from skneuro.models._labelled_sounds import LabelledSounds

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
        table = data.run_table()
        # Runs in order of class, end to end: each class owns one interval of that line.
        self.sounds, starts, lengths, codes = table[:, np.argsort(table[3], kind="stable")]
        self.ends = np.cumsum(lengths)
        self.shifts = starts - (self.ends - lengths)
        edges = self.ends[np.flatnonzero(np.diff(codes, append=-1))]
        n_each = windows_per_class or -(-_WINDOWS_PER_STEP // len(edges))
        self.lows, self.highs = np.repeat([np.r_[0, edges[:-1]], edges], n_each, axis=1)

    def epochs(self, n_steps: int, steps_per_epoch: int) -> Iterator[Iterator[tuple[Tensor, ...]]]:
        """Group `n_steps` batches into epochs."""
        for done in range(0, n_steps, steps_per_epoch):
            yield (self.draw() for _ in range(min(steps_per_epoch, n_steps - done)))

    def draw(self) -> tuple[Tensor, Tensor]:
        """Give windows (n_windows, n_times) and their frames' codes (n_windows, n_frames)."""
        layout, rng, n_windows = self.layout, self.rng, len(self.lows)
        points = rng.integers(self.lows, self.highs)
        runs = np.searchsorted(self.ends, points, "right")
        # The drawn frame takes a random place among the window's frames.
        places = np.arange(layout.n_frames) - rng.integers(layout.n_frames, size=(n_windows, 1))
        frames = (points + self.shifts[runs])[:, None] + places * layout.frame_step
        windows = np.zeros((n_windows, layout.length), dtype=np.float32)
        codes = np.empty_like(frames)
        for row, index in enumerate(self.sounds[runs]):
            start = frames[row, 0] + layout.delay + 1 - layout.receptive_field
            piece = self.data.X[index][max(start, 0) : start + layout.length]
            windows[row, max(-start, 0) :][: len(piece)] = piece
            codes[row] = self.data.codes_at(index, frames[row])
        gains = 10 ** (rng.uniform(-self.gain_db, self.gain_db, n_windows) / 20)
        if self.flip_polarity:
            gains *= rng.choice([-1, 1], n_windows)
        windows *= gains.astype(np.float32)[:, None]
        return torch.from_numpy(windows), torch.from_numpy(codes)
