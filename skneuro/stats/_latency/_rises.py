"""Fit a curve that is 0 until an onset, rises along one of a few shapes, and stays at its top.

Each plausible mean chooses its own shape, so the interval allows for the doubt about it.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from skneuro._types import Floats
from skneuro.stats._latency._curves import row_blocks

_N_ONSETS, _N_TOPS = 24, 12  # on each of the grids
_N_GRIDS = 4
_N_SCOUTS = 100  # the draws that narrow the grids down
_MAX_BINS = 100
_MAX_CARRY = 0.9  # more would make the fit hang on the finest detail of the shape

Shape = Callable[[Floats], Floats]  # of a rise, from (0, 0) to (1, 1)
_SHAPES: list[Shape] = [
    lambda u: 1 - np.square(np.square(1 - u)),  # steep at first, like a saturating exponential
    lambda u: u * (3 - u * u) / 2,  # nearly a quarter of a sine
    lambda u: u,
    lambda u: u * u * (3 - 2 * u),  # nearly a raised cosine
    lambda u: u * u * u * (4 - 3 * u),  # with a still longer foot
]


def fit_rises(curves: Floats, noise: Floats, blur: float, weights: Floats) -> Floats:
    """Find the onset, in samples, that best fits the mean of `curves` under each row of `weights`.

    `noise`, of shape (n_subjects, any number of times), shows how the noise is correlated in time.
    `blur` is the SD, in samples, of the delays that are left between people.
    """
    candidates = [
        _plausible_rises(
            partial(_fits, curves, noise, blur, shape), curves.shape[1] - 1, weights[:_N_SCOUTS]
        )
        for shape in _SHAPES
    ]
    onsets, tops, fits = (np.hstack(parts) for parts in zip(*candidates, strict=True))
    best = np.concatenate([(block @ fits).argmax(axis=1) for block in row_blocks(weights)])
    is_jump = (tops - onsets < 2) & (onsets > 0)  # which came at any time between two samples
    return np.where(is_jump, (onsets + np.maximum(tops, onsets)) / 2, onsets)[best]


def _plausible_rises(
    fit: Callable[[Floats, Floats], Floats], last: int, weights: Floats
) -> tuple[Floats, ...]:
    """Close in on the onsets and tops that some mean prefers. List them, and their `_fits`."""
    grids = [np.linspace(-1, last - 0.5, _N_ONSETS), np.linspace(0, 1.5 * last + 1, _N_TOPS)]
    for _ in range(_N_GRIDS):
        onsets, tops = (grid.ravel() for grid in np.meshgrid(*grids))
        fits = fit(onsets, tops)
        best = (weights @ fits).argmax(axis=1)
        grids = [_narrowed(grids[0], onsets[best]), _narrowed(grids[1], tops[best])]
    return onsets, tops, fits


def _narrowed(grid: Floats, chosen: Floats) -> Floats:
    low, high = np.sort(chosen)[[1, -2]]
    margin = grid[1] - grid[0] + 0.2 * (high - low)
    return np.linspace(max(low - margin, grid[0]), min(high + margin, grid[-1]), len(grid))


def _fits(
    curves: Floats, noise: Floats, blur: float, shape: Shape, onsets: Floats, tops: Floats
) -> Floats:
    """Project the curves on each rise: shape (n_subjects, n_rises).

    With a free, positive height, the largest projection is the least-squares fit. Both sides are
    whitened first, or slow noise just before the rise would pass for a long foot.
    """
    first = max(0, int(onsets.min() - blur))  # every rise is 0 before it
    size = -(-(curves.shape[1] - first) // _MAX_BINS)
    first = max(0, first - size)  # whitening looks back by one bin
    centres = _binned(np.arange(first, curves.shape[1], dtype=float), size)
    since, duration = centres - onsets[:, None], np.maximum(tops - onsets, 0.5)[:, None]
    rises = shape(np.clip((since + blur) / duration, 0, 1))
    if blur:  # as if half the people were that much early, and half late
        rises = rises + shape(np.clip((since - blur) / duration, 0, 1))
    slow = _binned(noise, size)
    carry = np.clip(np.vdot(slow[:, 1:], slow[:, :-1]) / (np.vdot(slow, slow) or 1), 0, _MAX_CARRY)
    rises = _whitened(rises, carry)
    lengths = np.sqrt(np.einsum("rt,rt->r", rises, rises) + 1e-30)
    return _whitened(_binned(curves[:, first:], size), carry) @ rises.T / lengths


def _binned(values: Floats, size: int) -> Floats:
    """Average runs of `size` samples along the last axis, and drop an incomplete last one."""
    n_bins = values.shape[-1] // size
    return values[..., : n_bins * size].reshape(*values.shape[:-1], n_bins, size).mean(axis=-1)


def _whitened(values: Floats, carry: float) -> Floats:
    """Undo noise that carries the share `carry` of each value over to the next."""
    return np.c_[np.sqrt(1 - carry**2) * values[:, 0], values[:, 1:] - carry * values[:, :-1]]
