"""Which trials may change places under their labels, in a test of one subject."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from skneuro._types import Indices
from skneuro.decoding._folds._timing import MIN_RUN_TRIALS, ORDERED_ADVICE, Timing

_WINDOWS_PER_RUN = 5


class NotExchangeableError(ValueError):
    """The scores are sound, but permuting one subject's labels would be no test of them."""


@dataclass(frozen=True)
class Shuffler:
    """Moves trials within windows of the recording.

    Permuted labels then have the same slow course as the real ones, so drift helps both alike.

    Attributes
    ----------
    windows : array of shape (n_trials,)
        Each trial's window, numbered from 0.
    rotate : bool
        Turn each window round by a random amount in place of shuffling it. This keeps labels that
        tend to repeat as sticky as they were.
    """

    windows: Indices
    rotate: bool = False

    @classmethod
    def make(
        cls,
        targets: NDArray[Any],
        timing: Timing | None,
        strata: list[NDArray[Any] | None],
        has_slow_confound: bool = False,
    ) -> Self:
        """Choose the windows. No trial changes its value in any of `strata`, such as the groups."""
        if timing is not None and (timing.in_blocks or timing.confound):
            raise NotExchangeableError(
                "The labels come in blocks, so single trials are not exchangeable and the test "
                "would mistake slow drift for an effect. Test across subjects with "
                f"stats.cluster_test. {ORDERED_ADVICE}"
            )
        parts = [part for part in strata if part is not None] or [np.zeros(len(targets))]
        whole = _combine(parts if timing is None else [*parts, timing.runs])
        is_varied = pd.Series(targets).groupby(whole).transform("nunique").to_numpy() > 1
        if is_varied.mean() < 0.5:
            raise NotExchangeableError(
                f"Group {parts[0].tolist()[is_varied.argmin()]!r} holds one class, so labels "
                "cannot be permuted within it. Group by runs that hold every class."
            )
        if timing is None:
            return cls(whole)
        if has_slow_confound and timing.is_sticky:
            raise NotExchangeableError(
                "The labels tend to repeat and follow a slow confound. No permutation keeps "
                "both, so the test would mistake slow drift for an effect. Test across subjects "
                "with stats.cluster_test."
            )
        # Finer windows follow a slow change more closely. Rotation needs room to work.
        rotate = timing.is_sticky
        n_windows = _WINDOWS_PER_RUN * (2 if timing.may_be_slow and not rotate else 1)
        if has_slow_confound:  # what it leaves of the labels follows its course, however fine
            n_windows = len(targets)
        shortest = MIN_RUN_TRIALS * (2 if rotate else 1)
        sizes = np.bincount(whole)[whole]
        places = pd.Series(whole).groupby(whole).cumcount().to_numpy()
        pieces = places * np.clip(sizes // shortest, 1, n_windows) // sizes
        return cls(_combine([whole, pieces]), rotate=rotate)

    def draw(self, rng: np.random.Generator) -> Indices:
        """Draw which trial takes each place."""
        by_window = np.argsort(self.windows, kind="stable")
        keys = rng.random(len(by_window))
        if self.rotate:
            sizes = np.bincount(self.windows)
            starts, directions = rng.integers(sizes), rng.choice([-1, 1], len(sizes))
            windows = self.windows[by_window]
            turned = directions[windows] * np.arange(len(windows)) + starts[windows]
            keys[by_window] = turned % sizes[windows]
        order = np.empty_like(by_window)
        order[by_window] = np.lexsort([keys, self.windows])
        return order


def _combine(columns: list[NDArray[Any]]) -> Indices:
    """Index the distinct combinations of values."""
    codes = np.zeros(len(columns[0]), dtype=np.intp)
    for column in columns:
        codes = pd.factorize(codes * len(codes) + pd.factorize(column)[0])[0]
    return codes
