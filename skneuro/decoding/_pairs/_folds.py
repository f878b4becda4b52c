"""Folds for many conditions with few trials each.

They are those of `decode`, with two differences. `decode` looks for slow structure class by class,
but a class of ten trials shows little, even if half of the conditions came only late. So here the
evidence is pooled over them. And in a random order, few stretches of the recording hold all of a
hundred conditions. Where that would leave next to nothing to train on, the trials are dealt out.
"""

from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import beta, chi2_contingency, poisson
from scipy.stats.contingency import crosstab

from skneuro._types import Folding, Groups, Indices
from skneuro.decoding._folds._drift import DriftModel, data_drift
from skneuro.decoding._folds._folded import Folded, Labelled, fold_recording
from skneuro.decoding._folds._recording_folds import as_splits, assign_folds
from skneuro.decoding._folds._sampling import Sampler
from skneuro.decoding._folds._splits import Scheme, make_scheme, read_runs
from skneuro.decoding._folds._timing import Timing, examine_timing

# A hint only costs some detrending, but what may refuse a call needs certainty.
_HINT_P, _CERTAIN_P = 2e-3, 1e-5
_N_WAVES = (1, 4, 16)
_FEWEST_FOLDS = _FEWEST_TO_TRAIN = 3  # two trials of a condition cannot be shrunk


def make_pair_scheme(
    data: Labelled,
    sampler: Sampler,
    *,
    cv: Folding,
    n_repeats: int | None,
    groups: Groups,
    ordered: bool,
) -> Scheme:
    """Make the splits that the arguments of `decode_pairs` stand for."""
    split = partial(make_scheme, *data, sampler, cv=cv, n_repeats=n_repeats, groups=groups)
    if not (ordered and getattr(cv, "ordered", True)) or data.targets.max() < 2:
        return split(ordered=ordered)
    timing = _pooled_timing(data.targets, read_runs(data.trials, groups))
    is_random = not (timing.is_slow or timing.confound) and timing.cycles is None
    may_deal = is_random and isinstance(cv, Integral | None)
    try:
        scheme = split(ordered=True)
    except ValueError:  # too few stretches. Any other fault is raised again.
        if not may_deal:
            raise
        scheme = split(ordered=False)
    if may_deal and scheme.kind == "contiguous" and _is_starved(scheme, data.targets):
        scheme = split(ordered=False)
    elif scheme.kind == "shuffled" and not is_random:
        n_folds = scheme.cv if isinstance(scheme.cv, int) else None
        assignments, kind = assign_folds(
            data.targets, None, timing, n_folds, scheme.n_repeats, sampler.rng, sampler.n_averaged
        )
        scheme = replace(scheme, splits=as_splits(assignments), kind=kind)
    return replace(scheme, timing=timing)


def fold_pairs(
    data: Labelled, scheme: Scheme, sampler: Sampler, *, cautious: bool, permute: bool
) -> Folded:
    """Do as `fold_recording` does, and remove smooth trends from dealt folds too."""
    folded, timing = (
        fold_recording(data, scheme, sampler, cautious=cautious, permute=permute),
        scheme.timing,
    )
    if scheme.kind != "shuffled" or timing is None or data.targets.max() < 2:
        return folded
    if not (timing.may_be_slow or (cautious and data_drift(data.trials, timing))):
        return folded
    model = DriftModel.make(data.trials, timing)
    folds = [
        replace(fold, nuisance=model.regressors_without_test(train))
        for fold, (train, _) in zip(folded.folds, scheme.splits, strict=True)
    ]
    return replace(folded, folds=folds)


def _is_starved(scheme: Scheme, codes: Indices) -> bool:
    """Tell whether stretches would leave too little of some condition to train on."""
    fewest = min(np.bincount(codes[train]).min() for train, _ in scheme.splits)
    n_folds = len(scheme.splits) // scheme.n_repeats
    return bool(fewest < _FEWEST_TO_TRAIN or (scheme.cv is None and n_folds < _FEWEST_FOLDS))


def _pooled_timing(codes: Indices, runs: NDArray[Any] | None) -> Timing:
    """Add the evidence of all conditions together to that of each."""
    timing, p_repeats = examine_timing(codes, runs), _p_repeats(codes)
    p_value = min(_p_slow_waves(codes), p_repeats)
    if timing.runs.any():  # do some runs favour some conditions?
        p_value = min(p_value, chi2_contingency(crosstab(codes, timing.runs).count).pvalue)
    return replace(
        timing,
        may_be_slow=timing.may_be_slow or p_value < _HINT_P,
        is_slow=timing.is_slow or p_value < _CERTAIN_P,
        is_sticky=timing.is_sticky or p_repeats < _HINT_P,
    )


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
