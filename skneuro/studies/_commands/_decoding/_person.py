"""Run the analyses that were asked for on one person."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import mne
import numpy as np

from skneuro._types import BaseEpochs
from skneuro._validation import check_same_times, count_events
from skneuro.decoding import DecodingResult, NotExchangeableError, decode, decode_pairs

_SINGLE_SUBJECT_PERMUTATIONS = 199


@dataclass(frozen=True)
class Decoded:
    """One person's results.

    Attributes
    ----------
    counts : dict of condition to int
        The trials.
    results : dict of str to result
        "decoding", and those of "generalization", "searchlight" and "pairs" that were asked for.
    responses, patterns : dict of str to mne.Evoked
    is_untested : bool
        Whether a test of this person was due, but their design allows none.
    """

    counts: dict[str, int]
    results: dict[str, Any]
    responses: dict[str, Any]
    patterns: dict[str, Any]
    is_untested: bool

    @property
    def curve(self) -> DecodingResult:
        """The scores over time."""
        return self.results["decoding"]


@dataclass(frozen=True)
class Analyses:
    """What to do with each person. The fields are the arguments of `decode_from_files`."""

    generalize: bool
    searchlight: bool | float
    pairs: str | None
    n_permutations: int | None
    options: Mapping[str, Any]

    def run(self, epochs: BaseEpochs) -> Decoded:
        """Decode one person, who is also tested alone if that is due and their design allows it."""
        count = _SINGLE_SUBJECT_PERMUTATIONS if self.n_permutations is None else self.n_permutations
        try:
            results = self._decode(epochs, count)
        except NotExchangeableError:
            if self.n_permutations is not None:
                raise
            results = self._decode(epochs, 0)
        curve = results["decoding"]
        names = sorted(epochs.event_id, key=epochs.event_id.get)
        labels = [None] if len(names) == 2 else np.asarray(curve.classes).tolist()
        patterns = {evoked.comment: evoked for evoked in map(curve.to_evoked, labels)}
        picks = [epochs.ch_names.index(channel) for channel in curve.info.ch_names]
        counts, responses = {}, {}
        for name in names:
            rows = epochs.events[:, 2] == epochs.event_id[name]
            average = epochs.get_data(copy=False)[rows].mean(axis=0)[picks]
            counts[name] = int(rows.sum())
            responses[name] = mne.EvokedArray(average, curve.info, epochs.tmin, verbose="error")
        return Decoded(counts, results, responses, patterns, count > 0 and curve.p_values is None)

    def _decode(self, epochs: BaseEpochs, n_permutations: int) -> dict[str, Any]:
        run: Callable[..., DecodingResult] = partial(decode, epochs, **self.options)
        extras: dict[str, Any] = {}
        if self.searchlight:  # first, since it may lack the sensors' positions
            extras["searchlight"] = run(searchlight=self.searchlight, n_permutations=n_permutations)
        if self.pairs is not None:
            extras["pairs"] = decode_pairs(
                epochs,
                measure=self.pairs,
                n_permutations=n_permutations,
                return_confusion=True,
                **self.options,
            )
        if self.generalize and not n_permutations:
            matrix = run(generalize=True, return_patterns=True)
            bare = replace(matrix, coef=None, patterns=None)
            return {"decoding": matrix.diagonal(), "generalization": bare, **extras}
        # Permuting the whole matrix, to test its diagonal, would cost far more than this one fit.
        results = {"decoding": run(n_permutations=n_permutations, return_patterns=True)}
        if self.generalize:
            results["generalization"] = run(generalize=True)
        return results | extras


def check_events(epochs: BaseEpochs, is_chosen: bool) -> None:
    """Require two kinds of event, or more if the user chose them."""
    if len(epochs.event_id) < 2 or (len(epochs.event_id) > 2 and not is_chosen):
        names = {code: name for name, code in epochs.event_id.items()}
        raise ValueError(
            f"It has the events {count_events(names[code] for code in epochs.events[:, 2])}. "
            "Decoding needs two, or a choice of two or more with --condition."
        )


def match_first(epochs: BaseEpochs, name: str, first: Decoded) -> None:
    """Require the first person's times and events, and take their order so that signs agree."""
    check_same_times(first.curve.times, epochs.times, f"It and {name}")
    if set(epochs.event_id) != set(first.counts):
        raise ValueError(f"It has other events than {name}: {list(epochs.event_id)}.")
    event_id = {event: code for code, event in enumerate(first.counts, start=1)}
    new_codes = {epochs.event_id[event]: code for event, code in event_id.items()}
    epochs.events[:, 2] = [new_codes[code] for code in epochs.events[:, 2]]
    epochs.event_id = event_id
