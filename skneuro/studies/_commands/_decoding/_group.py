"""Test the group: against chance, between groups of people, and for a covariate."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import mne
import numpy as np
import pandas as pd

from skneuro import stats
from skneuro.decoding import DecodingResult
from skneuro.studies._commands._decoding._person import Decoded

SMALLEST_TESTABLE_GROUP = 5  # with fewer people, no sign flip reaches p = 0.05


@dataclass(frozen=True)
class Question:
    """A question about people.

    Attributes
    ----------
    kind : {"between", "covariate"}
        The argument of `stats.cluster_test`.
    values : Series
        Of the people who have one, by their names. It is named after its column.
    """

    kind: str
    values: pd.Series

    def test(self, maps: Mapping[str, Any], **options: Any) -> stats.ClusterResult:
        """Test those people's maps who have a value."""
        known = {name: result for name, result in maps.items() if name in self.values.index}
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*out of reach")  # the summary says so
            return stats.cluster_test(known, **{self.kind: self.values}, **options)

    def check(self) -> None:
        """Refuse, before any decoding, values that no test could use."""
        curves = np.random.default_rng(0).standard_normal((len(self.values), 2))
        try:
            self.test(dict(zip(self.values.index, curves, strict=True)), n_permutations=2)
        except ValueError as error:
            raise ValueError(f"--{self.kind} {self.values.name}: {error}") from error


def comparable_maps(decoded: Mapping[str, Decoded]) -> dict[str, dict[str, DecodingResult]]:
    """List each analysis's maps by person, with the same axes for everyone."""
    analyses = next(iter(decoded.values())).results
    maps = {kind: {name: one.results[kind] for name, one in decoded.items()} for kind in analyses}
    if "pairs" in maps:
        maps["pairs"] = {name: result.mean() for name, result in maps["pairs"].items()}
    if "searchlight" in maps:
        maps["searchlight"] = _on_shared_channels(maps["searchlight"])
    return {kind: by_person for kind, by_person in maps.items() if by_person}


def against_chance(maps: Mapping[str, DecodingResult], seed: int) -> stats.ClusterResult:
    """Test for scores above chance. A generalisation may also fall below it, if a code reverses."""
    tail = 0 if "train_time" in next(iter(maps.values())).dims else 1
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*out of reach")  # the summary says so
        return stats.cluster_test(maps, tail=tail, random_state=seed)


def _on_shared_channels(maps: dict[str, DecodingResult]) -> dict[str, DecodingResult]:
    """Keep the searchlights whose centre is good in everyone. Each keeps its own neighbours."""
    names = [result.info.ch_names for result in maps.values()]
    shared = [channel for channel in names[0] if all(channel in own for own in names)]
    if not shared:
        warnings.warn(
            "No channel is good in everyone, so the searchlight has no group map.", stacklevel=2
        )
        return {}
    trimmed = {}
    for (person, result), own in zip(maps.items(), names, strict=True):
        rows = [own.index(channel) for channel in shared]
        by_channel: dict[str, Any] = {
            field: values[rows]
            for field in ("scores", "chance_scores", "p_values")
            if (values := getattr(result, field)) is not None
        }
        trimmed[person] = replace(
            result,
            fold_scores=result.fold_scores[:, rows],
            info=mne.pick_info(result.info, rows, verbose="error"),
            adjacency=None if result.adjacency is None else result.adjacency[rows][:, rows],
            **by_channel,
        )
    return trimmed
