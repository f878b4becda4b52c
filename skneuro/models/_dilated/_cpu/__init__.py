"""A fast engine for dilated convolutions with ELU on the CPU. It computes what ``Conv1d`` does.

The rest of the package needs two names. `TopLayer` is a training step's forward and backward pass,
and `StreamedLayer` runs one layer over a chunk of a long sound. Inside, `_toom_cook` saves
multiplications, and `_layer` applies it to the positions that are needed.
"""

from skneuro.models._dilated._cpu._layer import StreamedLayer
from skneuro.models._dilated._cpu._training import TopLayer

__all__ = ["StreamedLayer", "TopLayer"]
