"""Test a group's decoding patterns, for scalp maps."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from skneuro._types import EventName, Evoked
from skneuro.stats._cluster_test import cluster_test
from skneuro.stats._maps import in_order_of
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
    evokeds = _as_evokeds(results, label)
    if (other := options.get("paired_with")) is not None:
        options["paired_with"] = list(
            _as_evokeds(in_order_of(results, other, "paired_with"), label).values()
        )
    for name in ("between", "covariate"):
        options[name] = in_order_of(results, options.get(name), name)
    test = cluster_test(list(evokeds.values()), chance=0, **options)
    contrast = next(iter(evokeds.values())).comment
    return replace(test, settings={**test.settings, "measure": "Pattern", "contrast": contrast})


def _as_evokeds(results: Any, label: EventName | None) -> dict[Any, Evoked]:
    """Wrap each person's patterns, so that they all show the first person's contrast."""
    if hasattr(results, "scores"):
        raise ValueError("results is one subject's result. For its patterns, use to_evoked().")
    people = dict(results if isinstance(results, Mapping) else enumerate(results))
    first: Any = next(iter(people.values()), None)
    evokeds: dict[Any, Any] = {}
    for key, result in people.items():
        if not hasattr(result, "to_evoked"):
            raise TypeError(f"results[{key!r}] is a {type(result).__name__}, not a DecodingResult.")
        if result.settings.get("across_subjects"):
            raise ValueError("Held-out people share their decoders. Use decode_subjects.")
        if result.untestable is not None:
            raise ValueError(f"results[{key!r}] cannot be tested: {result.untestable}")
        if result is first and first.class_codes is not None:  # a code is the first person's
            label = dict(zip(first.class_codes.tolist(), first.classes.tolist(), strict=True)).get(
                label, label
            )
        evokeds[key] = result.to_evoked(label)
        evokeds[key].data *= _sign(result, first, key)
    return evokeds


def _sign(result: Any, first: Any, key: Any) -> int:
    """Find the sign that makes a pattern show the same contrast as the first person's."""
    own = [] if result.classes is None else result.classes.tolist()
    wanted = [] if first.classes is None else first.classes.tolist()
    if set(own) != set(wanted):
        raise ValueError(f"results[{key!r}] has the classes {own}, but the first has {wanted}.")
    return -1 if len(own) == 2 and own != wanted else 1
