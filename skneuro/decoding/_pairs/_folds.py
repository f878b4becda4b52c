"""Folds for many conditions with few trials each."""

from dataclasses import replace

import numpy as np
from scipy.stats import beta, poisson

from skneuro._types import Folding, Groups, Indices
from skneuro.decoding._folds._folded import Labelled
from skneuro.decoding._folds._recording_folds import as_splits, assign_folds
from skneuro.decoding._folds._sampling import Sampler
from skneuro.decoding._folds._splits import Scheme, make_scheme

# As for single classes, a hint only costs some detrending, and a refusal needs certainty.
_HINT_P, _CERTAIN_P = 2e-3, 1e-7
_N_WAVES = (1, 4, 16)


def make_pair_scheme(
    data: Labelled,
    sampler: Sampler,
    *,
    cv: Folding,
    n_repeats: int | None,
    groups: Groups,
    ordered: bool,
) -> Scheme:
    """Cut the folds of `decode`, once for all conditions, and look harder for slow structure.

    `decode` examines each class on its own. A class of ten trials shows little, even if half of
    the conditions came only late in the recording. So here the evidence is pooled over them.
    """
    scheme = make_scheme(*data, sampler, cv=cv, n_repeats=n_repeats, groups=groups, ordered=ordered)
    if scheme.timing is None or data.targets.max() < 2:
        return scheme
    p_waves, p_repeats = _p_slow_waves(data.targets), _p_repeats(data.targets)
    p_value = min(p_waves, p_repeats)
    timing = replace(
        scheme.timing,
        may_be_slow=scheme.timing.may_be_slow or p_value < _HINT_P,
        is_slow=scheme.timing.is_slow or p_value < _CERTAIN_P,
        is_sticky=scheme.timing.is_sticky or p_repeats < _HINT_P,
    )
    if scheme.kind == "shuffled" and p_value < _CERTAIN_P**0.5:
        n_folds = scheme.cv if isinstance(scheme.cv, int) else None
        assignments, kind = assign_folds(
            data.targets, None, timing, n_folds, scheme.n_repeats, sampler.rng, sampler.n_averaged
        )
        scheme = replace(scheme, splits=as_splits(assignments), kind=kind)
    return replace(scheme, timing=timing)


def _p_slow_waves(codes: Indices) -> float:
    """Test whether the conditions explain more of the slowest cosines than in a random order."""
    n, counts = len(codes), np.bincount(codes)
    phases = np.pi * (np.arange(n) + 0.5) / n
    sums = [np.bincount(codes, np.cos(order * phases)) for order in range(1, _N_WAVES[-1] + 1)]
    explained = (np.square(sums) / counts).sum(axis=1) / (n / 2)
    p_values = [
        beta.sf(explained[:k].mean(), k * (len(counts) - 1) / 2, k * (n - len(counts)) / 2)
        for k in _N_WAVES
        if k == 1 or k <= n // 8
    ]
    return float(min(p_values)) * len(p_values)


def _p_repeats(codes: Indices) -> float:
    """Test whether a condition follows itself more often than in a random order."""
    counts = np.bincount(codes)
    expected = counts @ (counts - 1) / len(codes)
    return float(poisson.sf(np.count_nonzero(codes[1:] == codes[:-1]) - 1, expected))
