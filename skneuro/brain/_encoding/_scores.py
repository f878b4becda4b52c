"""Score one fold's predictions, with all its sounds and without each in turn."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from skneuro._kernels import kernel
from skneuro._types import Floats, Indices

MEASURES = ("pearson", "r2", "excess")  # the last is r less what other sounds' responses give


class HeldOut:
    """The responses of a test fold, of shape (n_steps, n_targets), with its sounds end to end.

    `others` is the mean response to all other sounds at each step's time. All sounds share an
    onset, so a model can predict that without telling them apart. `groups` numbers each step's
    group.
    """

    def __init__(self, y: Floats, others: Floats | None, groups: Indices) -> None:
        self.mean = y.mean(axis=0)
        self.varies = np.ptp(y, axis=0) > 1e-12 * np.abs(self.mean)
        self.y = np.ascontiguousarray(y - self.mean)
        self.own = self.y if others is None else np.ascontiguousarray(y - others)
        self.groups = groups

    def score(self, predictions: NDArray[Any]) -> tuple[Floats, Floats]:
        """Return each target's `MEASURES`, and their sums over targets without each group.

        The shapes are (3, n_targets) and (3, n_groups). A target that is constant here gets NaN,
        and a constant prediction r = 0.
        """
        counts = np.bincount(self.groups)
        sums = np.zeros((len(counts), 7, len(self.mean)))
        _add_by_group(predictions - self.mean, self.y, self.own, self.groups, sums)
        whole = sums.sum(axis=0)
        # The last row is of all groups, and each other one lacks a group.
        sums = np.concatenate([whole - sums, whole[None]])
        scores = np.zeros((len(sums), len(MEASURES), len(self.mean)))
        _from_sums(sums, counts.sum() - np.append(counts, 0), scores)
        return np.where(self.varies, scores[-1], np.nan), (scores[:-1] @ self.varies).T


@kernel()
def _add_by_group(p: Floats, y: Floats, own: Floats, groups: Indices, sums: Floats) -> None:
    """Sum seven products over each group's steps, into (n_groups, 7, n_targets)."""
    for step in range(len(y)):
        total = sums[groups[step]]
        for i in range(y.shape[1]):
            total[0, i] += p[step, i]
            total[1, i] += y[step, i]
            total[2, i] += own[step, i]
            total[3, i] += p[step, i] * p[step, i]
            total[4, i] += y[step, i] * y[step, i]
            total[5, i] += p[step, i] * y[step, i]
            total[6, i] += p[step, i] * own[step, i]


@kernel()
def _from_sums(sums: Floats, n_steps: Indices, scores: Floats) -> None:
    """Turn each row of those sums into `MEASURES`, and leave 0 where they are undefined."""
    for row in range(len(sums)):
        total, share = sums[row], 1 / max(n_steps[row], 1)
        for i in range(sums.shape[2]):
            p, y, own, pp, yy = total[0, i], total[1, i], total[2, i], total[3, i], total[4, i]
            p_squares, y_squares = pp - p * p * share, yy - y * y * share
            if y_squares > 1e-12 * yy:
                scores[row, 1, i] = 1 - (yy - 2 * total[5, i] + pp) / y_squares
                if p_squares > 1e-12 * pp:
                    scale = 1 / np.sqrt(p_squares * y_squares)
                    scores[row, 0, i] = (total[5, i] - p * y * share) * scale
                    scores[row, 2, i] = (total[6, i] - p * own * share) * scale
