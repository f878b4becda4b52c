"""The summary, methods and tables of the `decode` command."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from skneuro._results import Result
from skneuro.decoding import DecodingResult
from skneuro.stats import ClusterResult
from skneuro.studies._commands._decoding._figures import average_pairs, draw_figures
from skneuro.studies._commands._decoding._group import (
    SMALLEST_TESTABLE_GROUP,
    Question,
    against_chance,
    comparable_maps,
)
from skneuro.studies._commands._decoding._person import Decoded
from skneuro.studies._report import _methods
from skneuro.studies._report._page import Results

# analysis: (its maps in the methods, its name in the summary)
_WORDS = {
    "decoding": ("Curves", "Decoding"),
    "generalization": ("Matrices", "Generalisation"),
    "searchlight": ("Searchlight maps", "Searchlight"),
    "pairs": ("Means over pairs", "Mean over pairs"),
}


@dataclass
class _Draft:
    """The parts of a report, as they are gathered. `shown` holds the results that get a figure."""

    summary: list[str] = field(default_factory=list)
    methods: list[str] = field(default_factory=list)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    shown: dict[str, Any] = field(default_factory=dict)

    def add_test(self, name: str, test: ClusterResult, what: str) -> None:
        """Show a test of `what`, with its table and its methods."""
        table = test.to_frame()
        if "channels" in table:
            table["channels"] = table["channels"].map(", ".join)
        self.shown[name], self.tables[f"{name}_clusters"] = test, table
        self.methods.append(_methods.cluster_test(test, what))


def make_report(
    decoded: Mapping[str, Decoded], labels: pd.DataFrame, questions: Sequence[Question], seed: int
) -> Results:
    """Test the group, and put everything together. `labels` has a row for each person."""
    maps, draft = comparable_maps(decoded), _Draft()
    draft.tables["subjects"] = _subject_table(decoded, labels, questions)
    for kind, by_person in maps.items():
        _describe(draft, kind, by_person, decoded)
    for kind, by_person in maps.items():
        if len(decoded) > 1:
            draft.add_test(kind, against_chance(by_person, seed), _WORDS[kind][0])
        else:
            (draft.shown[kind],) = by_person.values()
        if kind != "generalization":
            draft.summary += _findings(kind, by_person, draft.shown[kind], decoded)
    for question in questions:
        _answer(draft, question, maps, seed)

    saved = _by_person(decoded)
    if len(decoded) > 1:
        saved |= {f"group_{name}": result for name, result in draft.shown.items()}
    figures = partial(draw_figures, decoded, draft.shown, questions)
    return Results(
        "Decoding over time", draft.summary, draft.methods, seed, draft.tables, figures, saved=saved
    )


def _describe(
    draft: _Draft, kind: str, maps: Mapping[str, DecodingResult], decoded: Mapping[str, Decoded]
) -> None:
    """Add one analysis's methods, and its table of scores."""
    first, *others = maps.values()
    if kind == "decoding":
        draft.methods += [
            _methods.decoding(first.settings, first.scoring, [one.settings for one in others]),
            "Each participant's decoder weights were turned into activation patterns (Haufe et "
            "al., 2014). Patterns and evoked responses were averaged with equal weight for each "
            "participant.",
        ]
        scores = pd.concat({name: one.to_frame() for name, one in maps.items()}, names=["subject"])
        draft.tables["scores"] = scores.reset_index("subject")
    elif kind == "pairs":
        pairs = [person.results["pairs"] for person in decoded.values()]
        draft.methods.append(_methods.pairs(pairs))
        draft.tables["pairs"] = average_pairs(pairs).to_frame()
    else:
        table = first.to_frame().assign(score=_mean(maps).ravel())
        draft.tables[kind] = table.drop(columns="p_value", errors="ignore") if others else table
        if kind == "searchlight":
            draft.methods.append(_methods.searchlight(first, is_group=bool(others)))


def _findings(
    kind: str, maps: Mapping[str, DecodingResult], shown: Any, decoded: Mapping[str, Decoded]
) -> list[str]:
    """Summarise one analysis: its peak, the group's clusters, and each person's own test."""
    first, chance = next(iter(maps.values())), np.mean([one.chance for one in maps.values()])
    heading = _WORDS[kind][1]
    if kind == "decoding":
        n_trials = sum(sum(person.counts.values()) for person in decoded.values())
        heading = f"{len(maps)} subject(s), {n_trials} trials"
    lines = [
        f"{heading}: {first.scoring} peaks at {_peak(_mean(maps), first)} (chance {chance:.3g})"
    ]
    if len(maps) >= SMALLEST_TESTABLE_GROUP:
        lines += [f"Significant cluster: {one}" for one in _clusters(shown)] or [
            "No significant cluster"
        ]
    elif len(maps) > 1:
        lines.append(
            f"No significant cluster (too few subjects: it takes {SMALLEST_TESTABLE_GROUP})"
        )
    cells = "time points" if len(first.dims) == 1 else "points"
    for name, result in maps.items():
        if result.p_values is not None:
            line = (
                f"{np.count_nonzero(np.asarray(result.significant))} significant {cells}; lowest "
                f"corrected p = {result.p_values.min():.3g}"
            )
            lines.append(
                f"{name}: peak {_peak(result.scores, result)}; {line}" if len(maps) > 1 else line
            )
        elif decoded[name].is_untested and kind == "decoding":
            lines.append(f"{name}: not tested alone, since labels in blocks cannot be permuted")
    return lines


def _answer(
    draft: _Draft, question: Question, maps: Mapping[str, Mapping[str, DecodingResult]], seed: int
) -> None:
    """Ask a question about people of every analysis."""
    column = question.values.name
    topic = (
        f"between the groups of {column}" if question.kind == "between" else f"slope on {column}"
    )
    if unknown := [name for name in maps["decoding"] if name not in question.values.index]:
        draft.summary.append(
            f"No {column} is known for {', '.join(unknown)}, so that test lacks them"
        )
    for kind, by_person in maps.items():
        try:
            test = question.test(by_person, random_state=seed)
        except ValueError as error:  # people were left out after the check; the work is kept
            draft.summary.append(
                f"No test {'' if question.kind == 'between' else 'of the '}{topic}: {error}"
            )
            return
        draft.add_test(f"{kind}_{question.kind}", test, _WORDS[kind][0])
        groups = test.settings["groups"] or ()
        contrast = " minus ".join(map(str, groups)) if len(groups) == 2 else topic
        found = [f"significant cluster, {one}" for one in _clusters(test, signed=len(groups) <= 2)]
        none = "no significant cluster"
        if test.settings["n_permutations"] < 1 / test.settings["alpha"]:
            none += " (too few subjects)"
        draft.summary += [f"{_WORDS[kind][1]}, {contrast}: {line}" for line in found or [none]]


def _mean(maps: Mapping[str, DecodingResult]) -> Any:
    return np.mean([result.scores for result in maps.values()], axis=0)


def _peak(scores: Any, like: DecodingResult) -> str:
    """Describe the highest score, as in "0.612 at 0.375 s" or "0.612 at 0.375 s around Cz"."""
    *row, column = np.unravel_index(scores.argmax(), scores.shape)
    place = f" around {like.axes['channel'][row[0]]}" if row else ""
    return f"{scores.max():.3f} at {like.times[column]:.3f} s{place}"


def _clusters(test: ClusterResult, signed: bool = False) -> list[str]:
    lines = []
    for row in test.to_frame().query("significant").itertuples():
        sign = ("positive, " if row.mass > 0 else "negative, ") if signed else ""
        channels = f" over {len(row.channels)} channel(s)" if "channel" in test.dims else ""
        extent = f"extent {row.extent_min:.3f} to {row.extent_max:.3f} s{channels}"
        lines.append(f"{sign}{extent}, p = {row.p_value:.3g}")
    return lines


def _by_person(decoded: Mapping[str, Decoded]) -> dict[str, Result]:
    """Name each person's results, as in "decoding_sub-01"."""
    # A person without a label is named after their file, whose path may not suit a file's name.
    names = [re.sub(r"[^\w.-]+", "-", name)[-100:] for name in decoded]
    if len({name.casefold() for name in names}) < len(names):
        names = [f"{number}-{name}" for number, name in enumerate(names, start=1)]
    return {
        f"{kind}_{name}": result
        for name, person in zip(names, decoded.values(), strict=True)
        for kind, result in person.results.items()
    }


def _subject_table(
    decoded: Mapping[str, Decoded], labels: pd.DataFrame, questions: Sequence[Question]
) -> pd.DataFrame:
    rows = []
    for name, person in decoded.items():
        curve = person.curve
        row = {"subject": name} | {f"trials of {key}": n for key, n in person.counts.items()}
        row |= {"peak_score": curve.scores.max(), "peak_time": curve.times[curve.scores.argmax()]}
        if curve.p_values is not None:
            row["lowest_p"] = curve.p_values.min()
        rows.append(row)
    table = pd.DataFrame(rows)
    asked = {question.values.name: table["subject"].map(question.values) for question in questions}
    table = table.join(pd.DataFrame(asked).drop(columns=table.columns, errors="ignore"))
    return table.join(labels.drop(columns=table.columns, errors="ignore"))
