"""The table of cells: which values of a trial each decoder sees."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from skneuro._types import Floats, Indices
from skneuro._validation import Trials, check_memory, check_positive

_TILE_TIMES = 8  # one cache line of the input


@dataclass(frozen=True)
class Cells:
    """A cell is a set of features that gets a decoder and a score of its own.

    Each row of the table is a cell, and names each of its features by a channel and a sample. So a
    time point, a window, a frequency and a neighbourhood of sensors differ only in their rows. The
    later steps see nothing but this table: a new axis of decoding is a new way to fill it.

    Attributes
    ----------
    channels, samples : integer arrays of shape (n_cells, n_features)
        Indices into the last two axes of `Trials.data`.
    axes : mapping of name to 1-D array
        The grid that the cells form.
    feature_shape : tuple of int
        How a cell's features are laid out in weights and patterns.
    grid_rows : array of shape (n_cells,) or None
        The row of each point of the flattened grid. None means that they are in the same order.
    crossed : str
        The axis to generalise along. For that, each line along it must be consecutive rows.
    sizes : array of shape (n_cells,) or None
        How many features each cell of a searchlight has. The rest of its row is padding, which
        names valid values and gets no weight.
    centres : array of shape (n_cells,) or None
        In a searchlight, the column at which the features of the cell's own channel begin.
    overlap : bool
        Whether cells share features, which are then worth reading and cleaning only once.
    """

    channels: Indices
    samples: Indices
    axes: Mapping[str, NDArray[Any]]
    feature_shape: tuple[int, ...]
    grid_rows: Indices | None = None
    crossed: str = "time"
    sizes: Indices | None = None
    centres: Indices | None = None
    overlap: bool = False

    @classmethod
    def over_time(cls, trials: Trials, width: int) -> Self:
        """Make a cell of all channels in each window of `width` samples, timed at its centre."""
        return cls.make(trials, width, adjacency=None, crossed=None)

    @classmethod
    def make(
        cls, trials: Trials, width: int, adjacency: sparse.csr_array | None, crossed: str | None
    ) -> Self:
        """Make a cell for each window, each frequency if there are any, and each neighbourhood.

        Without `adjacency` there is one neighbourhood, of all channels. `crossed` is the axis to
        generalise along, if any.
        """
        n_times = len(trials.times) - width + 1
        axes: dict[str, NDArray[Any]] = {}
        members = np.arange(trials.n_channels)[None]
        if adjacency is not None:
            axes["channel"], members = trials.channel_names, _padded_rows(adjacency)
        if trials.freqs is not None:
            axes["frequency"] = trials.freqs
        axes["time"] = (trials.times[:n_times] + trials.times[width - 1 :]) / 2
        shape = len(members), trials.n_freqs, n_times
        check_memory(
            24 * np.prod(shape, dtype=float) * members.shape[1] * width,
            "The table of each decoder's features",
            "Use a shorter window or smaller neighbourhoods, or resample the trials.",
        )
        grid = np.indices(shape).reshape(3, -1)
        order = _order_rows(grid, crossed)
        place, frequency, start = grid[:, order]
        channels = np.repeat(members * trials.n_freqs, width, axis=1)[place]
        channels += frequency[:, None]
        window_shape = (width,) if width > 1 else ()
        cells = cls(
            channels=channels,
            samples=start[:, None] + np.arange(channels.shape[1]) % width,
            axes=axes,
            feature_shape=(trials.n_channels, *window_shape),
            grid_rows=None if (np.diff(order) == 1).all() else np.argsort(order),
            crossed=crossed or "time",
            overlap=width > 1,
        )
        if adjacency is None:
            return cells
        centres = (members == np.arange(len(members))[:, None]).argmax(axis=1)
        return replace(
            cells,
            feature_shape=window_shape,
            sizes=width * np.diff(adjacency.indptr).astype(np.intp)[place],
            centres=width * centres[place],
            overlap=True,
        )

    def __len__(self) -> int:
        return len(self.channels)

    @property
    def shape(self) -> tuple[int, ...]:
        """That of the grid."""
        return tuple(map(len, self.axes.values()))

    @property
    def line_length(self) -> int:
        """The number of cells along the axis to generalise along."""
        return len(self.axes[self.crossed])

    @property
    def crossed_axis(self) -> int:
        """The position of that axis in the grid."""
        return list(self.axes).index(self.crossed)

    def dims(self, generalize: bool) -> tuple[str, ...]:
        """Name the axes of the scores."""
        names = list(self.axes)
        if generalize:
            at = self.crossed_axis
            names[at : at + 1] = f"train_{self.crossed}", f"test_{self.crossed}"
        return tuple(names)

    def part(self, span: slice) -> Self:
        """View some rows, to fit and score them. Only the whole table can lay out results."""
        columns = {name: getattr(self, name) for name in ("channels", "samples", "sizes")}
        views = {name: rows[span] for name, rows in columns.items() if rows is not None}
        return replace(self, **views)

    def sizes_in(self, span: slice) -> Indices:
        """Count the features of each of these cells, without padding."""
        if self.sizes is None:
            return np.full(len(self.channels[span]), self.channels.shape[1], dtype=np.intp)
        return self.sizes[span]

    def as_grid(self, values: Floats, generalize: bool = False, axis: int = 0) -> Floats:
        """Replace the `axis` of rows by the grid's axes.

        With `generalize`, that axis holds the training cells of a line, and the next one the rows.
        """
        rows_axis = axis + 1 if generalize else axis
        if self.grid_rows is not None:
            values = values.take(self.grid_rows, rows_axis)
        before, after = values.shape[:rows_axis], values.shape[rows_axis + 1 :]
        grid = values.reshape(*before, *self.shape, *after)
        return np.moveaxis(grid, axis, axis + self.crossed_axis) if generalize else grid

    def as_maps(self, values: Floats) -> Floats:
        """Lay out (n_outputs, n_features, n_cells) as weights and patterns are.

        That is ([n_classes,] n_channels, [n_window,] [n_freqs,] n_times). In a searchlight, a
        channel's values come from the cell that is centred on it.
        """
        if self.centres is not None:
            lags = np.arange(np.prod(self.feature_shape, dtype=int))
            values = values[:, self.centres + lags[:, None], np.arange(len(self))]
        maps = self.as_grid(values, axis=2).reshape(len(values), *self.feature_shape, *self.shape)
        if self.centres is not None:
            maps = np.moveaxis(maps, 1 + len(self.feature_shape), 1)
        return maps if len(maps) > 1 else maps[0]


def equal_sizes(sizes: Indices) -> Iterator[tuple[int, Indices | slice]]:
    """Yield each size, and which cells have it. Batched solvers need cells of one size."""
    distinct = np.unique(sizes).tolist()
    for size in distinct:
        yield size, np.flatnonzero(sizes == size) if len(distinct) > 1 else slice(None)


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


def crossed_axis(generalize: bool | str, trials: Trials) -> str | None:
    """Name the axis that `generalize` asks for."""
    if not isinstance(generalize, str):
        if np.ndim(generalize):
            raise ValueError(f"generalize takes one axis, 'time' or 'frequency'; got {generalize}.")
        return "time" if generalize else None
    if generalize not in ("time", "frequency"):
        raise ValueError(
            f"generalize must be True, False, 'time' or 'frequency'; got {generalize!r}."
        )
    if generalize == "frequency" and trials.freqs is None:
        raise ValueError(
            "To generalise over frequency, X must be EpochsTFR or an array of shape "
            "(n_trials, n_channels, n_freqs, n_times)."
        )
    return generalize


def _padded_rows(adjacency: sparse.csr_array) -> Indices:
    """List each channel's neighbours, with the last repeated to fill the row."""
    sizes = np.diff(adjacency.indptr)
    columns = np.minimum(np.arange(sizes.max()), sizes[:, None] - 1)
    return adjacency.indices[adjacency.indptr[:-1, None] + columns].astype(np.intp)


def _order_rows(grid: Indices, crossed: str | None) -> Indices:
    """Sort the grid's points into rows. The last key of `lexsort` changes slowest."""
    place, frequency, time = grid
    if crossed == "frequency":
        return np.lexsort([frequency, time, place])
    if crossed == "time":
        return np.arange(len(time))
    # Neighbourhoods at the same few times share most of their values, so they are read together.
    return np.lexsort([time, place, time // _TILE_TIMES, frequency])
