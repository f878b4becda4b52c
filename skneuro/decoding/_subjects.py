"""Decode several subjects, on this machine or on a cluster."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import repeat, zip_longest
from typing import Any

import numpy as np
from joblib import delayed

from skneuro._seeds import draw_seed
from skneuro._types import RandomState
from skneuro._validation import is_epochs
from skneuro.cluster import parallel, sharing_data
from skneuro.decoding._decode import decode
from skneuro.decoding._result import DecodingResult


def decode_subjects(
    subjects: Iterable[Any],
    *,
    test: Any = None,
    random_state: RandomState = None,
    n_jobs: int | None = None,
    **options: Any,
) -> list[DecodingResult]:
    """Run `decode` on each subject, with a seed of its own.

    Parameters
    ----------
    subjects : iterable of Epochs, or of tuples (X, y[, groups[, confounds]])
        One entry per person. Of a mapping, such as `datasets.load_bids` returns, the values.
    test : iterable like `subjects`, Epochs, (X, y) or None, default=None
        A test set for each subject, in the same order; or a single one for all of them.
    random_state : int, Generator or None, default=None
        Seeds the subjects' seeds.
    n_jobs : int or None, default=None
        Subjects to decode at once. One fast decoder already uses every core of a machine.
    **options
        Passed to `decode`.

    Returns
    -------
    results : list of DecodingResult
        In the order of `subjects`. A mapping's keys are kept as ``settings["subject"]``, by which
        the group tests match their other arguments.

    Examples
    --------
    >>> from skneuro.datasets import make_oddball
    >>> subjects = make_oddball(2, random_state=0).contrast("fSD")  # simulated
    >>> [result.chance for result in decode_subjects(subjects)]
    [0.5, 0.5]
    """
    rng = np.random.default_rng(random_state)

    def calls() -> Iterator[Any]:
        for name, subject, own_test in _pair(subjects, test):
            given = subject if isinstance(subject, tuple) else [subject]
            data = dict(zip(("X", "y", "groups", "confounds")[: len(given)], given, strict=True))
            seed = draw_seed(rng)
            yield delayed(_decode_one)(
                name,
                isinstance(subjects, Mapping),
                **data,
                test=own_test,
                random_state=seed,
                **options,
            )

    with sharing_data():
        return parallel(n_jobs)(calls())


def _decode_one(name: Any, is_named: bool, **arguments: Any) -> DecodingResult:
    try:
        result = decode(**arguments)
    except ValueError as error:
        raise ValueError(f"subjects[{name!r}]: {error}") from error
    return replace(result, settings={**result.settings, "subject": name}) if is_named else result


def _pair(subjects: Iterable[Any], test: Any) -> Iterator[tuple[Any, Any, Any]]:
    """Yield each subject's key or index, trials and test set."""
    if is_epochs(subjects) and not isinstance(subjects, list | tuple):
        raise TypeError("subjects is one Epochs object. Pass a list, or use decode.")
    named = subjects.items() if isinstance(subjects, Mapping) else enumerate(subjects)
    if _is_one_set(test):
        yield from ((*entry, same) for entry, same in zip(named, repeat(test)))
        return
    if isinstance(test, Mapping):
        if not isinstance(subjects, Mapping) or test.keys() != subjects.keys():
            raise ValueError("If test is a mapping, subjects must be one with the same keys.")
        test = [test[key] for key in subjects]
    for entry, own_test in zip_longest(named, test):
        if entry is None or own_test is None:
            shorter = "subjects" if entry is None else "test"
            raise ValueError(f"subjects and test are paired, but {shorter} has fewer entries.")
        yield (*entry, own_test)


def _is_one_set(test: Any) -> bool:
    """Tell None, Epochs and (X, y) from a collection with an entry per subject."""
    if isinstance(test, tuple):
        return len(test) == 2 and not isinstance(test[0], tuple) and not is_epochs(test[1])
    return test is None or (is_epochs(test) and not isinstance(test, list))
