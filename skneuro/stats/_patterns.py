"""Test a group's decoding patterns, for scalp maps."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from skneuro._types import EventName
from skneuro.stats._cluster_test import cluster_test
from skneuro.stats._result import ClusterResult


def group_patterns(
    results: Any, *, label: EventName | None = None, **options: Any
) -> ClusterResult:
    """Average people's decoding patterns, and test where they differ from 0.

    Parameters
    ----------
    results : list or mapping of DecodingResult
        One per subject, from decoding `Epochs` with ``return_patterns=True``. Channels are matched
        by name, and so are classes, whatever their codes.
    label : class or None, default=None
        With three classes or more, the one to show against the others.
    **options
        Passed to `cluster_test`, such as ``between``, ``covariate`` or ``method``.

    Returns
    -------
    result : ClusterResult
        Its `mean` is the group's pattern, of shape (n_channels, n_times) and in the data's unit.
        It plots as scalp maps, with the significant sensors marked.

    Examples
    --------
    >>> from skneuro import datasets, decoding
    >>> subjects = datasets.make_oddball(6, random_state=0).contrast("fSD")  # simulated
    >>> results = decoding.decode_subjects(subjects, return_patterns=True)
    >>> group_patterns(results).dims
    ('channel', 'time')
    """
    if hasattr(results, "scores"):
        raise ValueError("results is one subject's result. For its patterns, use to_evoked().")
    is_named = isinstance(results, Mapping)
    people = dict(results if is_named else enumerate(results))
    evokeds: dict[Any, Any] = {}
    for key, result in people.items():
        if not hasattr(result, "to_evoked"):
            raise TypeError(f"results[{key!r}] is a {type(result).__name__}, not a DecodingResult.")
        if result.settings.get("across_subjects"):
            raise ValueError("Held-out people share their decoders. Use decode_subjects.")
        if result.untestable is not None:
            raise ValueError(f"results[{key!r}] cannot be tested: {result.untestable}")
        evokeds[key] = result.to_evoked(label)
        evokeds[key].data *= _sign(result, next(iter(people.values())), key)
    test = cluster_test(evokeds if is_named else list(evokeds.values()), chance=0, **options)
    contrast = next(iter(evokeds.values())).comment
    return replace(test, settings={**test.settings, "measure": "Pattern", "contrast": contrast})


def _sign(result: Any, first: Any, key: Any) -> int:
    """Find the sign that makes a pattern show the same contrast as the first person's."""
    own = [] if result.classes is None else result.classes.tolist()
    wanted = [] if first.classes is None else first.classes.tolist()
    if set(own) != set(wanted):
        raise ValueError(f"results[{key!r}] has the classes {own}, but the first has {wanted}.")
    return -1 if len(own) == 2 and own != wanted else 1
