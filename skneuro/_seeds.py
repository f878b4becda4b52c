"""Seeds for the parts of a computation, derived from the user's one."""

import numpy as np

from skneuro._types import RandomState


def draw_seed(random_state: RandomState, n_bits: int = 63) -> int:
    """Draw a seed below ``2**n_bits``. scikit-learn takes 32 bits, and liblinear 31."""
    return int(np.random.default_rng(random_state).integers(2**n_bits))
