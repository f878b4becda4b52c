"""A fast engine for dilated convolutions with ELU on the CPU. It computes what ``Conv1d`` does.

The rest of the package needs three names. `TopLayer` is a training step's forward and backward
pass, `StreamedLayer` runs one layer over a chunk of a long sound, and `padded_width` is the width
of the matrices that it reads and writes. Inside, `_toom_cook` saves multiplications, `_tiles`
emits its vector instructions, and `_layer` puts them together.
"""

from skneuro.models._dilated._cpu._layer import StreamedLayer, padded_width
from skneuro.models._dilated._cpu._training import TopLayer

__all__ = ["StreamedLayer", "TopLayer", "padded_width"]
