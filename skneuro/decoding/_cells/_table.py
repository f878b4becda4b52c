"""The table of cells: which values of a trial each decoder sees."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from skneuro._types import Floats, Indices
from skneuro._validation import Trials, check_positive


@dataclass(frozen=True)
class Cells:
    """A cell is a set of features that gets a decoder and a score of its own.

    Each row of the table is a cell, and names each of its features by a channel and a sample. So a
    time point, a window and a neighbourhood of sensors differ only in their rows. The later steps
    see nothing but this table: a new axis of decoding is a new way to fill it.

    Attributes
    ----------
    channels, samples : integer arrays of shape (n_cells, n_features)
    axes : mapping of name to 1-D array
        The grid that the cells form, with the last axis changing fastest along the rows.
    feature_shape : tuple of int
        How a cell's features are laid out in weights and patterns.
    """

    channels: Indices
    samples: Indices
    axes: Mapping[str, Floats]
    feature_shape: tuple[int, ...]

    @classmethod
    def over_time(cls, trials: Trials, width: int) -> Self:
        """Make a cell of all channels in each window of `width` samples, timed at its centre."""
        n_channels, n_cells = trials.data.shape[1], len(trials.times) - width + 1
        channels, lags = np.divmod(np.arange(n_channels * width), width)
        return cls(
            channels=np.tile(channels, (n_cells, 1)),
            samples=np.arange(n_cells)[:, None] + lags,
            axes={"time": (trials.times[:n_cells] + trials.times[width - 1 :]) / 2},
            feature_shape=(n_channels, width) if width > 1 else (n_channels,),
        )

    def __len__(self) -> int:
        return len(self.channels)

    @property
    def shape(self) -> tuple[int, ...]:
        """That of the grid."""
        return tuple(map(len, self.axes.values()))

    def as_maps(self, values: Floats) -> Floats:
        """Lay (n_outputs, n_features, n_cells) out as ([n_classes,] *feature_shape, *shape)."""
        outputs = values.shape[:1] if len(values) > 1 else ()
        return values.reshape(*outputs, *self.feature_shape, *self.shape)


def window_width(window: float | None, trials: Trials) -> int:
    """Convert a window in seconds to samples."""
    if window is None:
        return 1
    width = round(check_positive("window", window) * (trials.sfreq or 1))
    if trials.sfreq is None and width != window:
        raise ValueError(f"window={window:g} is in seconds only with sfreq. Pass sfreq.")
    if not 1 <= width <= len(trials.times):
        raise ValueError(
            f"window={window:g} is {width} samples, but must be from 1 to {len(trials.times)}."
        )
    return width
