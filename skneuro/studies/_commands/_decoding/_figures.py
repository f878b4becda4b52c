"""The figures of the `decode` command."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from skneuro import viz
from skneuro.decoding import DecodingResult, PairwiseResult
from skneuro.studies._commands._decoding._group import Question
from skneuro.studies._commands._decoding._person import Decoded
from skneuro.studies._report._output import fill_panels

_MAX_CONDITIONS = 8  # with more, their responses and patterns cannot be read in one figure


def draw_figures(
    decoded: Mapping[str, Decoded], shown: Mapping[str, Any], questions: Sequence[Question]
) -> Iterator[tuple[str, Figure]]:
    """Yield each figure with its name. `shown` holds the group's tests, or one person's results."""
    curves = {name: person.curve for name, person in decoded.items()}
    first = next(iter(decoded.values()))
    times = first.curve.times
    onsets = [0] if times[0] < 0 < times[-1] else []
    for question in questions:
        if question.kind == "between":
            yield "each_group", _plot_groups(curves, question.values, onsets)
    for name, result in shown.items():
        yield name, result.plot(onsets=onsets)
    if "pairs" in first.results:
        pairs = average_pairs([person.results["pairs"] for person in decoded.values()])
        yield "pair_matrix", pairs.plot_matrix()
        yield "confusion", pairs.plot_confusion()
    if len(curves) > 1:
        yield "each_subject", _plot_each(curves, onsets)
    if len(first.counts) > _MAX_CONDITIONS:
        return
    yield "evoked_responses", viz.plot_evoked(_average([p.responses for p in decoded.values()]))
    patterns = _average([person.patterns for person in decoded.values()])
    if viz.located_channels(next(iter(patterns.values())).info):
        peak_time = times[np.mean([curve.scores for curve in curves.values()], axis=0).argmax()]
        yield "patterns", viz.plot_scalp_maps(patterns, include=peak_time)
    else:
        yield "patterns", viz.plot_evoked(patterns)


def average_pairs(people: Sequence[PairwiseResult]) -> PairwiseResult:
    """Average the people's scores, and add up their confusions."""
    if len(people) == 1:
        return people[0]
    scores = np.mean([one.scores for one in people], axis=0)
    levels = [one.chance if one.chance_scores is None else one.chance_scores for one in people]
    chance = np.broadcast_to(sum(levels) / len(people), scores.shape)
    return replace(
        people[0],
        scores=scores,
        fold_scores=scores[None],
        chance=float(chance.mean()),
        chance_scores=chance,
        confusion=np.sum([np.asarray(one.confusion) for one in people], axis=0),
        p_values=None,
        mean_p_values=None,
    )


def _plot_groups(
    curves: Mapping[str, DecodingResult], groups: pd.Series, onsets: Sequence[float]
) -> Figure:
    figure, ((ax,),) = viz.panels(None, 1, 1, (6, 3.4))
    for group in sorted(set(groups)):
        members = [curve for name, curve in curves.items() if groups.get(name) == group]
        if scores := [curve.scores for curve in members]:
            viz.plot_time_course(
                members[0].times,
                np.mean(scores, axis=0),
                error=pd.DataFrame(scores).sem().to_numpy(),
                chance=members[0].chance,
                onsets=onsets,
                label=f"{group} (n = {len(members)}), mean ± SE",
                measure=members[0].scoring,
                ax=ax,
            )
    return figure


def _plot_each(curves: Mapping[str, DecodingResult], onsets: Sequence[float]) -> Figure:
    n_columns = min(len(curves), max(2, round(len(curves) ** 0.5)))
    n_rows = -(-len(curves) // n_columns)
    size = (1 + 3.4 * n_columns, 0.4 + 2.2 * n_rows)
    figure, axes = viz.panels(None, n_rows, n_columns, size, sharey=True)
    fill_panels(axes, curves, onsets)
    return figure


def _average(people: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Average each named `mne.Evoked` over people, and each channel over those who have it."""
    averages = {}
    for name in people[0]:
        evokeds = [person[name] for person in people]
        fullest = max(evokeds, key=lambda evoked: len(evoked.ch_names))
        rows = pd.concat(pd.DataFrame(evoked.data, evoked.ch_names) for evoked in evokeds)
        averages[name] = fullest.copy()
        averages[name].data = rows.groupby(level=0).mean().loc[fullest.ch_names].to_numpy()
    return averages
