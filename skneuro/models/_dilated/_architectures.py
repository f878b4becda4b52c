"""Stacks of (kernel size, dilation): presets, checks and random draws."""

from typing import Any, TypeAlias

import numpy as np

from skneuro._types import RandomState
from skneuro._validation import check_choice, check_count

Architecture: TypeAlias = tuple[tuple[int, int], ...]

DEFAULT_N_UNITS = 32
# name: (layers, units per layer)
PRESETS: dict[str, tuple[Architecture, int]] = {
    # Each dilation divides the next, so training skips most positions: see DilatedConvNet.forward.
    "pyramid": (
        ((16, 1), (4, 8), (4, 8), (4, 16), (4, 32), (4, 64), (4, 128), (4, 256), (4, 512),
         (4, 1024)),
        DEFAULT_N_UNITS,
    ),
    # The best architectures of Koumura et al. (2019), for 44.1 kHz and for 16 kHz.
    "natural": (
        ((3, 174), (6, 123), (3, 226), (4, 6), (8, 4), (8, 68), (5, 70), (6, 204), (3, 564),
         (6, 180), (8, 167), (3, 594), (6, 109)),
        128,
    ),
    "speech": (
        ((8, 107), (2, 445), (7, 103), (3, 24), (8, 4), (3, 184), (3, 175), (8, 1), (7, 16),
         (3, 95), (6, 122), (7, 94)),
        64,
    ),
}  # fmt: skip


def resolve_architecture(architecture: Any, n_units: int | None) -> tuple[Architecture, int]:
    """Validate an architecture or look a preset up, and fill in its width."""
    if isinstance(architecture, str):
        layers, usual_width = PRESETS[check_choice("architecture", architecture, PRESETS)]
    else:
        try:
            layers = tuple((check_count("kernel", k), check_count("dilation", d))
                           for k, d in architecture)  # fmt: skip
        except (TypeError, ValueError):
            layers = ()
        if not layers:
            raise ValueError(
                "architecture must be a preset's name, or a sequence of (kernel, dilation) pairs "
                f"of whole numbers from 1; got {architecture!r}."
            )
        usual_width = DEFAULT_N_UNITS
    return layers, usual_width if n_units is None else check_count("n_units", n_units)


def receptive_field_of(architecture: Architecture) -> int:
    """Count the samples behind one output frame."""
    return 1 + sum((kernel - 1) * dilation for kernel, dilation in architecture)


def sample_architectures(
    n: int,
    *,
    n_layers: int = 12,
    receptive_field: int = 4096,
    max_kernel: int = 8,
    random_state: RandomState = None,
) -> list[Architecture]:
    """Draw random architectures as Koumura et al. (2019) did.

    The receptive field is shared among the layers at random, each kernel size is drawn from 2 to
    `max_kernel`, and each layer's span is rounded down to fit a whole dilation. The defaults are
    the paper's for 16 kHz; at 44.1 kHz it used 13 layers and 8192 samples.

    Parameters
    ----------
    n : int
        Number of architectures.
    n_layers : int, default=12
        Layers in each architecture.
    receptive_field : int, default=4096
        Upper limit, in samples, of ``1 + sum((kernel - 1) * dilation)``.
    max_kernel : int, default=8
        The largest kernel size.
    random_state : int, Generator or None, default=None
        Seeds the draws.

    Returns
    -------
    architectures : list of n tuples of (kernel, dilation)

    References
    ----------
    - Koumura, Terashima and Furukawa (2019). J Neurosci 39:5517.

    Examples
    --------
    >>> first, second = sample_architectures(2, n_layers=4, random_state=0)
    >>> len(first)  # of (kernel, dilation)
    4
    """
    check_count("n_layers", n_layers)
    check_count("receptive_field", receptive_field, minimum=n_layers + 1)
    check_count("max_kernel", max_kernel, minimum=2)
    rng = np.random.default_rng(random_state)
    architectures = []
    for _ in range(check_count("n", n, maximum=100_000)):
        cuts = np.sort(rng.choice(receptive_field - 2, n_layers - 1, replace=False)) + 1
        spans = np.diff(cuts, prepend=0, append=receptive_field - 1)
        kernels = rng.integers(2, np.minimum(max_kernel, spans + 1), endpoint=True)
        dilations = spans // (kernels - 1)
        architectures.append(tuple(zip(kernels.tolist(), dilations.tolist(), strict=True)))
    return architectures
