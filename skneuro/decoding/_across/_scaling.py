"""Put each person on one scale, and remove the drift that could carry over between people.

Drift that is a person's own says nothing about anybody else. It can pass for an effect only if
people drift alike, as when all of them tire, and their labels also take a like course in time. That
course is the labels' projection on all smooth trends. So once it is held fixed, no such trend is
left to go with the labels, and one regressor does the work of a dozen.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import orth
from scipy.stats import beta

from skneuro._types import Floats
from skneuro.decoding._across._people import People
from skneuro.decoding._folds._timing import ORDERED_ADVICE, find_runs, position_in_run

_HINT_P, _CERTAIN_P = 1e-2, 1e-7  # to remove a course, and to refuse
_MAX_TIME_SHARE = 0.6  # of the labels' variance. A parabola explains 0.75 of AB, and 0.62 of ABA.
_WARM_UPS = (0.25, 0.1, 0.04, 0.015)  # time constants, as shares of a recording or of a run
_BLOCK_VALUES = 2**20


def standardise(data: NDArray[Any], courses: Floats | None = None) -> None:
    """Z-score one person's trials in place, at each channel and time. Flat values become 0.

    `courses`, of shape (n_trials, n_courses), are regressed out first.
    """
    basis = None if courses is None else orth(courses - courses.mean(axis=0), rcond=1e-6)
    step = max(1, _BLOCK_VALUES // (len(data) * data.shape[2]))
    for start in range(0, data.shape[1], step):
        part = data[:, start : start + step]
        values = np.subtract(part, part[0], dtype=np.float64).reshape(len(part), -1)
        values -= values.mean(axis=0)
        rounding = 1e-12 * np.abs(values).max(axis=0)
        if basis is not None:
            values -= basis @ (basis.T @ values)
        spread = np.sqrt(np.einsum("nf,nf->f", values, values) / len(values))
        values /= np.where(spread > rounding, spread, np.inf)
        part[...] = values.reshape(part.shape)


def shared_courses(people: People, targets: NDArray[Any]) -> Floats | None:
    """Fit the slow course that everyone's labels share: shape (n_trials, n_courses).

    None means that there is none. Labels that time largely gives away are refused.
    """
    columns = targets[:, None] if targets.dtype.kind == "f" else np.eye(targets.max() + 1)[targets]
    labels, positions = _centre(columns, people), _positions(people, targets)
    parabolas = np.hstack([positions, positions**2])
    _, share, p_value = _fit(parabolas, labels, people)
    if share > _MAX_TIME_SHARE and p_value < _CERTAIN_P:
        raise ValueError(
            "The labels cannot be told from time: in everyone alike, a trial's position largely "
            "gives its label away. Drift that people share would pass for an effect. "
            f"{ORDERED_ADVICE}"
        )
    decays = [np.exp(-positions / decay) for decay in _WARM_UPS]
    fitted, _, p_of_all = _fit(np.hstack([parabolas, positions**3, *decays]), labels, people)
    return fitted if min(p_value, p_of_all) < _HINT_P else None


def _positions(people: People, targets: NDArray[Any]) -> Floats:
    """Place each trial from 0 to 1, in its recording and in its run: shape (n_trials, 2)."""
    positions = np.empty((len(targets), 2))
    for span, groups in zip(people.spans, people.runs, strict=True):
        runs = find_runs(targets[span], groups)
        positions[span, 0] = position_in_run(np.zeros_like(runs))[1]
        positions[span, 1] = position_in_run(runs)[1]
    return positions


def _centre(columns: Floats, people: People) -> Floats:
    return np.concatenate([columns[span] - columns[span].mean(axis=0) for span in people.spans])


def _fit(trends: Floats, labels: Floats, people: People) -> tuple[Floats, float, float]:
    """Regress the labels on trends: the fit, the most variance explained, and its p-value."""
    basis = orth(_centre(trends, people), rcond=1e-8)
    fitted = basis @ (basis.T @ labels)
    share = min(1.0, float(np.max(np.vecdot(fitted.T, fitted.T) / np.vecdot(labels.T, labels.T))))
    n_trends, n_free = basis.shape[1], len(labels) - len(people.names)
    if n_free <= n_trends:
        return fitted, share, 1.0
    n_tests = 1 if labels.shape[1] <= 2 else labels.shape[1]
    return fitted, share, float(beta.sf(share, n_trends / 2, (n_free - n_trends) / 2)) * n_tests
