"""Decode several subjects, on this machine or on a cluster."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from joblib import Parallel, delayed

from skneuro._validation import RandomState
from skneuro.cluster import sharing_data
from skneuro.decoding._decode import decode
from skneuro.decoding._result import DecodingResult


def decode_subjects(
    subjects: Iterable[Any],
    *,
    random_state: RandomState = None,
    n_jobs: int | None = None,
    **options: Any,
) -> list[DecodingResult]:
    """Run `decode` on each subject, with a seed of its own.

    Parameters
    ----------
    subjects : iterable of Epochs, or of tuples (X, y) or (X, y, groups)
    random_state : int, Generator or None, default=None
    n_jobs : int or None, default=None
        Subjects to decode at once. One fast decoder already uses every core of a machine.
    **options
        Passed to `decode`.

    Returns
    -------
    results : list of DecodingResult
    """
    rng = np.random.default_rng(random_state)

    def call(subject: Any) -> Any:
        data = zip(
            ("X", "y", "groups"), subject if isinstance(subject, tuple) else [subject], strict=False
        )
        return delayed(decode)(**dict(data), random_state=int(rng.integers(2**63)), **options)

    with sharing_data():
        return Parallel(n_jobs)(map(call, subjects))
