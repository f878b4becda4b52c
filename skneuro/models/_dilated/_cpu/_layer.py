"""One dilated convolution with its ELU on the CPU, forward and backward, at chosen positions."""

import math
import threading
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from skneuro._threads import Workers
from skneuro._types import Singles
from skneuro.models._dilated._cpu._toom_cook import OUTPUTS_PER_TILE, Table, scheme
from skneuro.models._tiles import PANEL, PRODUCT_ROWS, aligned, as_panels, padded_width

_GROUP_VALUES = 2**16  # in one product's operand, so that a group of tiles stays in the cache
_BATCH = 12 * PRODUCT_ROWS  # tiles that go from inputs to outputs together, within the cache
_NO_RATES = np.empty((0, 0), np.float32)
_scratch = threading.local()


class Tiling(NamedTuple):
    """The rows that each tile reads and writes. A row past a matrix's end means its last row."""

    sources: Table  # (n_tiles, m + kernel - 1)
    targets: Table  # (n_tiles, m)

    def part(self, start: int, stop: int) -> "Tiling":
        """Keep some of the tiles."""
        return Tiling(self.sources[start:stop], self.targets[start:stop])


def tile(outputs: NDArray[Any], kernel: int, dilation: int, m: int) -> Tiling:
    """Cover some positions with tiles of `m` outputs, in rising order of their first position.

    Positions `dilation` apart form an ordinary convolution, so a tile takes its rows at that step.
    """
    is_start = np.zeros(outputs.max() + 1, dtype=bool)
    is_start[outputs - outputs // dilation % m * dilation] = True
    rows = np.flatnonzero(is_start)[:, None] + dilation * np.arange(m + kernel - 1)
    return Tiling(rows.astype(np.int32), rows[:, :m].astype(np.int32))


def tile_first(n_outputs: int, kernel: int, dilation: int, m: int) -> Tiling:
    """Cover the first positions. Sounds of many lengths share one table."""
    n_blocks, n_left = divmod(n_outputs, m * dilation)
    table = _tile_all(2 ** (n_outputs - 1).bit_length(), kernel, dilation, m)
    return table.part(0, n_blocks * dilation + min(n_left, dilation))


@lru_cache(64)
def _tile_all(n_outputs: int, kernel: int, dilation: int, m: int) -> Tiling:
    return tile(np.arange(n_outputs), kernel, dilation, m)


def outputs_per_tile(kernel: int, is_first: bool) -> int:
    """Return the best `m` where every position is needed. 1 stands for the direct sum."""
    return 1 if is_first else OUTPUTS_PER_TILE.get(kernel, 1)


class CpuLayer:
    """A layer's weights, transformed for tiles of `m` outputs.

    A matrix of outputs has one spare row at its end, which takes those that nobody needs.

    Parameters
    ----------
    weight : array of shape (n_out, n_in, kernel)
    bias : array of shape (n_out,)
    width : int
        Of the matrix of inputs: `padded_width`, or 1 for the sound.
    m : int
        From `outputs_per_tile`, or 1.
    """

    def __init__(self, weight: Singles, bias: Singles, width: int, m: int) -> None:
        n_out, n_in, kernel = self.shape = weight.shape
        self.width, self.n_columns = width, padded_width(n_out)
        taps = np.zeros((kernel, width, self.n_columns), np.float32)
        taps[:, :n_in, :n_out] = weight.T
        self.bias = np.zeros((1, self.n_columns), np.float32)
        self.bias[0, :n_out] = bias
        # The direct sum is one tap on the rows of all taps, laid end to end.
        self.scheme = scheme(kernel if m > 1 else 1)
        self.n_products, n_taps = self.scheme.filters.shape
        transformed = self.scheme.filters @ taps.reshape(n_taps, -1) if m > 1 else taps
        self.weights = np.float32(transformed).reshape(self.n_products, -1, self.n_columns)
        self.panels = as_panels(self.weights)

    def groups(self, tiling: Tiling, n_threads: int = 1) -> list[Tiling]:
        """Split the tiles into even groups that fit the cache, as many for each thread."""
        n_tiles = len(tiling.targets)
        n_groups = -(-n_tiles // max(64, _GROUP_VALUES // max(self.weights.shape[1:])))
        n_groups += -n_groups % n_threads if n_groups > 1 else 0
        size = -(-n_tiles // n_groups) | 1  # odd, or the rows of a tile would share a cache set
        return [tiling.part(start, start + size) for start in range(0, n_tiles, size)]

    def forward(
        self, inputs: Singles, elu: Singles, group: Tiling, rates: Singles = _NO_RATES
    ) -> None:
        """Fill a group's rows of `elu`, and of `rates` with ELU + 1 unless that is empty."""
        n_taps = group.sources.shape[1] - group.targets.shape[1] + 1
        if (elu.shape[1], inputs.shape[1], n_taps) != (self.n_columns, self.width, self.shape[2]):
            # The kernels check no bounds.
            raise ValueError(f"A weight of shape {self.shape} does not fit the architecture.")
        n, n_panels, depth, _ = self.panels.shape
        factors = scratch("factors", _BATCH, n, depth)
        products = scratch("products", _BATCH, n, n_panels * PANEL)
        sources = group.sources.reshape(len(group.targets), -1, n)
        self.scheme.forward(
            inputs, sources, group.targets, self.panels, self.bias, elu, rates, factors, products
        )

    @np.errstate(all="ignore")  # as in torch; training reports its own divergence
    def backward(
        self, inputs: Singles, elu: Singles, tiling: Tiling, of_elu: Singles, of_inputs: Singles
    ) -> tuple[Singles, Singles]:
        """Find the gradients of `weights` and `bias`, and add that of the inputs to `of_inputs`."""
        of_weights, of_bias = np.zeros_like(self.weights), np.zeros(self.n_columns, np.float32)
        for group in self.groups(tiling):
            size, sources = len(group.targets), group.sources.reshape(-1, self.n_products)
            products, slots = _operands("products", self.n_products, size, self.n_columns)
            self.scheme.unfinish(of_elu, elu, group.targets, slots, products)
            of_products = self._stacked(products, group)
            of_bias += self.scheme.constant @ (np.ones(size, np.float32) @ of_products)
            of_weights += self._spread(inputs, group).mT @ of_products
            if self.width > 1:
                spread, slots = _operands("spread", self.n_products, len(sources), self.width)
                np.matmul(of_products, self.weights.mT, out=self._stacked(spread, group))
                self.scheme.unspread(spread, slots, sources, of_inputs)
        return of_weights, of_bias

    def untransform(self, of_weights: Singles, of_bias: Singles) -> tuple[Singles, Singles]:
        """Return the gradients of the weight and the bias that this layer was built from."""
        n_out, n_in, kernel = self.shape
        of_taps = np.float32(self.scheme.filters.T) @ of_weights.reshape(self.n_products, -1)
        return of_taps.reshape(kernel, self.width, -1)[:, :n_in, :n_out].T.copy(), of_bias[:n_out]

    def _spread(self, inputs: Singles, group: Tiling) -> Singles:
        sources = group.sources.reshape(-1, self.n_products)
        spread, slots = _operands("spread", self.n_products, len(sources), self.width)
        if self.width == 1:
            inputs.ravel().take(sources, out=spread, mode="clip")
        else:
            self.scheme.spread(inputs, sources, slots, spread)
        return self._stacked(spread, group)

    def _stacked(self, rows: Singles, group: Tiling) -> Singles:
        return rows.reshape(self.n_products, len(group.targets), -1)


class StreamedLayer:
    """A layer that computes every position of a chunk."""

    def __init__(self, weight: Singles, bias: Singles, dilation: int, is_first: bool) -> None:
        _, n_in, kernel = weight.shape
        m = outputs_per_tile(kernel, is_first)
        self.layer = CpuLayer(weight, bias, 1 if is_first else padded_width(n_in), m)
        self.shape = kernel, dilation, m

    def __call__(self, inputs: Any, elu: Any, rates: Any, threads: Workers) -> None:
        """Fill all but the last row of `elu`, and of `rates` with ELU + 1 unless it is empty."""
        tiling = tile_first(len(elu) - 1, *self.shape)
        groups = self.layer.groups(tiling, threads.n_threads)
        threads.share(partial(self.layer.forward, inputs, elu, rates=rates), groups)


def scratch(name: str, *shape: int) -> Singles:
    """Lend this thread's array of that name. Fresh memory would cost a page fault per 4 kB."""
    size = math.prod(shape)
    if len(getattr(_scratch, name, ())) <= size:
        setattr(_scratch, name, aligned(size + 1))
    return getattr(_scratch, name)[:size].reshape(shape)


def _operands(name: str, n_products: int, n_tiles: int, width: int) -> tuple[Singles, Table]:
    """Return room for the operands of all products, and each tile's rows in it."""
    return scratch(name, n_products * n_tiles, width), _slots(n_tiles, n_products)


@lru_cache(128)
def _slots(n_tiles: int, n_products: int) -> Table:
    return np.arange(n_products * n_tiles, dtype=np.int32).reshape(n_products, n_tiles).T.copy()
