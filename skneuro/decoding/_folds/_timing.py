"""Find out how the labels are laid out in time, from the labels alone.

Slow drift can only pass for an effect if the labels change slowly too. So a design is put into
one of three kinds: labels in random order; labels with slow structure, such as blocks or a rising
share of one class; and labels that cannot be told from time at all.
"""

from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import betaincc, ndtr
from scipy.stats import rankdata

from skneuro._types import Floats, Indices

# A hint of slow structure only costs some detrending. Anything that refuses a call needs
# certainty, or else random designs would be refused now and then.
_HINT_P, _CERTAIN_P = 2e-3, 1e-7
_N_WAVES = np.array([1, 4, 16])
_MIN_CYCLES = 3
_MAX_TIME_SHARE = 0.4  # of the labels' variance. A parabola explains 0.75 of AB, and 0.62 of ABA.
MIN_RUN_TRIALS = 8
ORDERED_ADVICE = "If the trials were interleaved and only sorted afterwards, pass ordered=False."


@dataclass(frozen=True)
class Timing:
    """The layout of one recording's labels.

    Attributes
    ----------
    runs : array of shape (n_trials,)
        Numbers the stretches of the recording that are runs; all 0 if there are none.
    may_be_slow : bool
        There is a hint of slow structure, within runs or across them.
    is_slow : bool
        Within runs, the order is certainly not random.
    in_blocks : bool
        Labels stay the same for many trials in a row.
    is_sticky : bool
        Labels repeat more often than by chance, if only slightly.
    block_length : float
        In trials, for the slowest class. It is about 2 in a random order.
    cycles : array of shape (n_cycles + 1,) or None
        The edges of stretches of whole blocks that hold every class. None unless the order over
        the whole recording is certainly not random, as also when runs differ in their classes.
    confound : str or None
        Why the labels cannot be told from time.
    """

    runs: Indices
    may_be_slow: bool
    is_slow: bool
    in_blocks: bool
    is_sticky: bool
    block_length: float
    cycles: Indices | None
    confound: str | None

    def require_separable(self, name: str = "The labels") -> None:
        """Refuse labels that cannot be told from time."""
        if self.confound is not None:
            raise ValueError(
                f"{name} cannot be told from time: {self.confound}. Slow drift would pass for an "
                f"effect under any choice of folds. {ORDERED_ADVICE}"
            )


@dataclass(frozen=True)
class _Slowness:
    """Evidence against a random order, for the slowest of the label columns."""

    p_value: float
    in_blocks: bool
    is_sticky: bool
    block_length: float

    @property
    def is_certain(self) -> bool:
        return self.in_blocks or self.p_value < _CERTAIN_P


def examine_timing(targets: NDArray[Any], groups: NDArray[Any] | None) -> Timing:
    """Examine class codes from 0, or float targets, that stand in recording order."""
    columns = _label_columns(targets)
    one_run, runs = np.zeros(len(targets), dtype=np.intp), find_runs(targets, groups)
    overall = _measure_slowness(columns, one_run)
    within = _measure_slowness(columns, runs) if runs.any() else overall
    cycles = confound = None
    if overall.is_certain:
        boundaries = edges(targets)
        cycles = pack_stretches(boundaries, complete_ends(targets))
        if len(cycles) - 1 < _MIN_CYCLES:
            confound = (
                f"they come in blocks that go through the classes only {len(cycles) - 1} "
                f"time(s), and {_MIN_CYCLES} such cycles are needed"
            )
    if confound is None and within.is_certain and _time_share(columns, runs) > _MAX_TIME_SHARE:
        where = "within each run" if runs.any() else "in the recording"
        confound = f"a trial's position {where} largely gives its label away"
    return Timing(
        runs=runs,
        may_be_slow=any(part.in_blocks or part.p_value < _HINT_P for part in (overall, within)),
        is_slow=within.is_certain,
        in_blocks=within.in_blocks,
        is_sticky=within.is_sticky,
        block_length=overall.block_length,
        cycles=cycles,
        confound=confound,
    )


def edges(values: NDArray[Any]) -> Indices:
    """List where stretches of equal values begin, and where the last one ends."""
    return np.flatnonzero(np.concatenate([[True], values[1:] != values[:-1], [True]]))


def complete_ends(targets: NDArray[Any], n_each: int = 1) -> Indices:
    """Find, for each start, where the shortest stretch that can be scored ends.

    It holds `n_each` trials of every class, or two different values of a continuous target. An end
    beyond the last trial means that there is no such stretch.
    """
    starts = np.arange(len(targets))
    if targets.dtype.kind == "f":
        changes = edges(targets)
        return changes[np.searchsorted(changes, starts, side="right")] + 1
    ends = np.zeros(len(targets), dtype=np.intp)
    for code in np.unique(targets):
        members = np.append(np.flatnonzero(targets == code), [len(targets)] * n_each)
        ends = np.maximum(ends, members[np.searchsorted(members, starts) + n_each - 1] + 1)
    return ends


def pack_stretches(boundaries: Indices, ends: Indices) -> Indices:
    """Cut at `boundaries` into as many complete stretches as possible; the last takes the rest."""
    cuts = [0]
    while cuts[-1] < len(ends) and ends[cuts[-1]] <= len(ends):
        cuts.append(boundaries[np.searchsorted(boundaries, ends[cuts[-1]])])
    return np.array([*cuts[: max(1, len(cuts) - 1)], len(ends)])


def slow_p_value(residuals: Floats, runs: Indices) -> float:
    """Test whether any column has more variance in its slowest cosines than white noise has.

    `residuals` are from `centre_runs`. Each run has its own cosines, and the slowest 1, 4 and 16
    are tried. For white noise, their share of the variance follows a beta distribution. The
    p-value is the lowest of the three, Bonferroni-corrected over the columns.
    """
    power, n_waves = np.zeros((_N_WAVES[-1], residuals.shape[1])), np.zeros(_N_WAVES[-1])
    for start, stop in pairwise(edges(runs)):
        waves = _slow_cosines(stop - start)
        power[: len(waves)] += np.square(waves @ residuals[start:stop])
        n_waves[: len(waves)] += 1
    total = np.square(residuals).sum(axis=0)
    if n_waves[0] == 0 or not total.any():
        return 1.0
    shares = (power.cumsum(axis=0)[_N_WAVES - 1] / np.where(total > 0, total, 1)).max(axis=1)
    n_slow = n_waves.cumsum()[_N_WAVES - 1]
    n_fast = len(residuals) - (runs[-1] + 1) - n_slow
    return float(betaincc(n_slow / 2, n_fast / 2, np.minimum(shares, 1)).min()) * len(total)


def centre_runs(columns: Floats, runs: Indices) -> Floats:
    """Subtract each run's mean. A column that is constant in a run becomes exactly 0 there."""
    bounds = edges(runs)
    shifted = columns - columns[bounds[runs]]
    return shifted - (np.add.reduceat(shifted, bounds[:-1]) / np.diff(bounds)[:, None])[runs]


def position_in_run(runs: Indices) -> tuple[Floats, Floats]:
    """Count the trials since each run began: in lengths of the longest run, and of the own run."""
    bounds = edges(runs)
    lengths = np.diff(bounds)
    count = np.arange(len(runs)) - bounds[runs] + 0.5
    return count / lengths.max(), count / lengths[runs]


def _label_columns(targets: NDArray[Any]) -> Floats:
    """Make one indicator per class, or ranks with the variance of an even indicator."""
    if targets.dtype.kind == "f":
        ranks = rankdata(targets)
        return (ranks / (2 * ranks.std() or 1))[:, None]
    codes = np.unique(targets)
    return (targets[:, None] == (codes[1:] if len(codes) == 2 else codes)).astype(np.float64)


def find_runs(targets: NDArray[Any], groups: NDArray[Any] | None) -> Indices:
    """Index the groups' stretches, if they are runs: long, and mostly with several labels."""
    if groups is not None:
        bounds = edges(pd.factorize(groups)[0])
        lengths = np.diff(bounds)
        varied = np.maximum.reduceat(targets, bounds[:-1]) > np.minimum.reduceat(
            targets, bounds[:-1]
        )
        if lengths.mean() >= MIN_RUN_TRIALS and lengths[varied].sum() > len(targets) / 2:
            return np.repeat(np.arange(len(lengths)), lengths)
    return np.zeros(len(targets), dtype=np.intp)


@lru_cache(maxsize=32)
def _slow_cosines(n_trials: int) -> Floats:
    """Make the first orthonormal rows of a discrete cosine transform, without the constant."""
    orders = np.arange(1, min(_N_WAVES[-1], n_trials // MIN_RUN_TRIALS) + 1)
    phases = np.pi * np.outer(orders, np.arange(n_trials) + 0.5) / n_trials
    return np.sqrt(2 / n_trials) * np.cos(phases)


def _measure_slowness(columns: Floats, runs: Indices) -> _Slowness:
    """Count the changes of label, as a runs test does, and look for slow waves."""
    changes = np.square(np.diff(columns, axis=0)[runs[1:] == runs[:-1]]).sum(axis=0)
    residuals = centre_runs(columns, runs)
    expected = 2 * np.square(residuals).sum(axis=0)  # in a random order
    if not expected.any():
        return _Slowness(p_value=1.0, in_blocks=False, is_sticky=False, block_length=1.0)
    changes, expected = changes[expected > 0], expected[expected > 0]
    ratio, z = changes / expected, (expected - changes) / np.sqrt(expected / 2)
    in_blocks = (
        (changes + 1 <= expected / 3)  # long blocks
        | ((ratio <= 0.55) & (z > 4.5))  # short ones, in a recording long enough to be sure
        | ((changes <= 1) & (z > 2.5))  # a few sorted trials
    )
    p_repeats = float(ndtr(-z.max())) * len(z)
    return _Slowness(
        p_value=min(p_repeats, slow_p_value(residuals, runs)),
        in_blocks=bool(in_blocks.any()),
        is_sticky=p_repeats < 0.05,
        block_length=2 / max(ratio.min(), 2 / len(columns)),
    )


def _time_share(columns: Floats, runs: Indices) -> float:
    """Find the largest share of a column's variance that a parabola over each run explains."""
    position = position_in_run(runs)[1]
    parabola, labels = centre_runs(np.c_[position, position**2], runs), centre_runs(columns, runs)
    fitted = parabola @ np.linalg.lstsq(parabola, labels)[0]
    total = np.square(labels).sum(axis=0)
    return float(np.max(np.square(fitted).sum(axis=0)[total > 0] / total[total > 0]))
