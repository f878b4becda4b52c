"""Finding units by layer, for the results of all probes."""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from skneuro._results import Result
from skneuro._types import LayerName, Layers


class UnitIndex(Result):
    """A result with one row per unit."""

    layers: NDArray[Any]

    @property
    def layer_order(self) -> NDArray[Any]:
        """The distinct layers from first to last: numbers rising, names as they appear."""
        distinct = pd.unique(self.layers)
        return np.sort(distinct) if self.layers.dtype.kind in "iuf" else np.asarray(distinct)

    @property
    def units(self) -> NDArray[Any]:
        """Each unit's index within its layer, from 0."""
        return pd.Series(self.layers).groupby(self.layers).cumcount().to_numpy()

    def row(self, layer: LayerName, unit: int) -> int:
        """Find the row of a unit, given its layer and its index within it.

        Parameters
        ----------
        layer : int or str
            The unit's layer, as in `layers`. Named layers also go by their place, from 1.
        unit : int
            The unit's index within its layer, from 0.
        """
        rows = np.flatnonzero(
            (self.layers == find_layer(self.layers, layer)) & (self.units == unit)
        )
        if len(rows) == 0:
            raise ValueError(
                f"There is no unit {unit} in layer {layer!r}. Units count from 0, and the layers "
                f"are {self.layer_order.tolist()}."
            )
        return int(rows[0])

    def _by_layer(self, values: ArrayLike, layers: Layers = None) -> dict[Any, NDArray[Any]]:
        chosen = self.layer_order.tolist() if layers is None else layers
        return {layer: np.asarray(values)[self.layers == layer] for layer in chosen}

    def _some(self, layers: Layers) -> list[Any]:
        """Check the layers that a user chose, or choose four that are evenly spaced."""
        order = self.layer_order
        if layers is None:
            return order[np.unique(np.linspace(0, len(order) - 1, 4).round().astype(int))].tolist()
        return self.layers[[self.row(layer, 0) for layer in layers]].tolist()


def find_layer(layers: ArrayLike, wanted: Any) -> Any:
    """Turn a number into the name of that layer, if the units' `layers` have names."""
    known = pd.unique(np.asarray(layers))
    if (
        isinstance(known[0], str)
        and isinstance(wanted, Integral)
        and 1 <= int(wanted) <= len(known)
    ):
        return known[int(wanted) - 1]
    return wanted
