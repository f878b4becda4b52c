"""Vector arithmetic for the networks' CPU kernels.

`_type` emits the instructions, `_products` multiplies small matrices with them, and `_activations`
holds the functions that need an exponential.
"""

from skneuro.models._tiles._activations import elu_and_rate, sigmoid, tanh
from skneuro.models._tiles._products import (
    PANEL,
    PRODUCT_ROWS,
    aligned,
    as_panels,
    multiply,
    padded_width,
)
from skneuro.models._tiles._type import LANES, combine, if_below, load, store

__all__ = [
    "LANES", "PANEL", "PRODUCT_ROWS", "aligned", "as_panels", "combine", "elu_and_rate", "if_below",
    "load", "multiply", "padded_width", "sigmoid", "store", "tanh",
]  # fmt: skip
