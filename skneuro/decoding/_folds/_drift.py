"""Keep slow drift from carrying over from a fold's training trials to its test trials.

A score is biased only if drift lets the training trials say something about the test trials. So
whatever they could say is regressed out of them. The fit sees training trials alone, and holds:

- a cubic over the recording, for trends; and over each run, a cubic and exponentials;
- a level for each stretch between test trials. The steps of a random walk are independent, so with
  the jump across the test trials gone, the training data hold nothing of the steps in there;
- a decaying exponential beside the test trials, which is all that an AR(1) process remembers.

With no effect, a decoder is then as likely to point one way as the other, whatever drift the test
trials hold. So its expected score is the nominal chance level, and nothing has to be estimated.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.stats import zscore

from skneuro._types import Floats, Indices
from skneuro._validation import Trials
from skneuro.decoding._folds._timing import (
    Timing,
    centre_runs,
    edges,
    position_in_run,
    slow_p_value,
)

_DEGREES = (1, 2, 3)
_MEMORY_IN_BLOCKS = 0.7  # AR(1) drift does the most harm when it lasts about one block
_WARM_UPS_IN_RUNS = (0.25, 0.1, 0.04, 0.015)  # time constants; they span those in between too
_TRIALS_PER_REGRESSOR = 3
_DRIFT_P = 1e-4
_RELATED_Z = 3  # a correlation, in standard errors


def data_drift(trials: Trials, timing: Timing) -> bool:
    """Tell, blind to the labels, whether some channel's mean changes slowly within runs."""
    return slow_p_value(centre_runs(trials.sums, timing.runs), timing.runs) < _DRIFT_P


def confounds_drift(trials: Trials, timing: Timing | None) -> bool:
    """Tell whether a confound changes slowly. What it leaves of the labels then does too."""
    if trials.confounds is None or timing is None:
        return False
    return slow_p_value(centre_runs(trials.confounds, timing.runs), timing.runs) < _DRIFT_P


def labels_follow_slow_confound(
    trials: Trials, targets: NDArray[Any], timing: Timing | None
) -> bool:
    """Tell whether the confounds are slow, and clearly correlated with the labels."""
    if trials.confounds is None or not confounds_drift(trials, timing):
        return False
    labels = (
        targets[:, None] if targets.dtype.kind == "f" else targets[:, None] == np.unique(targets)
    )
    first, second = (
        zscore(part[:, np.ptp(part, axis=0) > 0]) for part in (1.0 * labels, trials.confounds)
    )
    return bool((np.abs(first.T @ second) / np.sqrt(len(targets)) > _RELATED_Z).any())


@dataclass(frozen=True)
class DriftModel:
    """The shapes that drift may take in one recording.

    Attributes
    ----------
    trends : array of shape (n_trials, n_trends)
        Smooth courses in time, the most important first.
    memory : float
        The exponentials' time constant, in trials.
    """

    trends: Floats
    memory: float

    @classmethod
    def make(cls, trials: Trials, timing: Timing) -> Self:
        """Use the events' own times where they rise, since pauses and dropped trials take time."""
        clock = np.arange(len(trials.data), dtype=np.float64)
        if trials.samples is not None and (np.diff(trials.samples) > 0).all():
            clock = (trials.samples - trials.samples[0]).astype(np.float64)
        positions = position_in_run(timing.runs) if timing.runs.any() else ()
        axes = [clock / clock[-1], *positions]
        trends = [(2 * axis - 1) ** degree for degree in _DEGREES for axis in axes]
        if positions and timing.is_slow:  # runs that share an order repeat any misfit exactly
            trends += [np.exp(-positions[0] / decay) for decay in _WARM_UPS_IN_RUNS]
            trends += [positions[0] == positions[0][0]]  # each run's first trial
        return cls(np.column_stack(trends), _MEMORY_IN_BLOCKS * timing.block_length)

    def regressors_without_test(self, train: Indices) -> Floats:
        """Build the regressors for a fit that holds none of this recording's trials out."""
        return self.regressors(train, test=np.empty(0, dtype=np.intp))

    def regressors(self, train: Indices, test: Indices) -> Floats:
        """Build a fold's regressors, of shape (n_trials, n_regressors), from rising indices."""
        trials = np.arange(len(self.trends))
        # Stretches of training trials are numbered by how many test trials came before them.
        stretches = np.searchsorted(test, train)
        levels, decays = [], []
        for rows in np.split(train, edges(stretches)[1:-1]):
            inside = (trials >= rows[0]) & (trials <= rows[-1])
            levels.append(inside.astype(np.float64))
            for end, is_beside_test in [
                (rows[0], (test < rows[0]).any()),
                (rows[-1], (test > rows[-1]).any()),
            ]:
                if is_beside_test:
                    decays.append(inside * np.exp(-np.abs(trials - end) / self.memory))
        # With very few trials, the later regressors would leave nothing to learn from.
        columns = np.column_stack([*levels[1:], self.trends, *decays])
        return columns[:, : max(1, len(train) // _TRIALS_PER_REGRESSOR)]
