"""The analysis of O'Reilly, Angsuwatanakul and Wehrman (2022), in one call."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from skneuro import stats, viz
from skneuro._progress import progress_bar
from skneuro._types import Estimator, PathLike, RandomState
from skneuro._validation import check_choice
from skneuro.cluster import sharing_data
from skneuro.datasets import ODDBALL_CONTRASTS, Oddball, make_oddball, two_classes
from skneuro.decoding import DecodingResult, decode_subjects
from skneuro.stimuli import Stimulus
from skneuro.studies._oddball._responses import (
    ResponseStudy,
    average_subjects,
    fit_responses,
    select_events,
)
from skneuro.studies._report import _methods
from skneuro.studies._report._folders import check_folder
from skneuro.studies._report._output import fill_panels
from skneuro.studies._report._page import Results
from skneuro.viz import panels

Contrasts = Mapping[str, tuple[Sequence[str], Sequence[str]]]
_PAPER_DECODER = {"estimator": "svm", "scoring": "accuracy", "cv": "paper"}
# name: (options of decode, sign flips, options of fit_responses)
_SCALES: dict[str, tuple[dict[str, Any], int, dict[str, Any]]] = {
    "demo": ({}, 100, {"network": {"max_steps": 1200}, "n_seeds": 1, "validation": ()}),
    "laptop": (_PAPER_DECODER, 1024, {}),
    "paper": (_PAPER_DECODER, 1024, {"network": {"recipe": "paper"}}),
}


@dataclass(frozen=True, eq=False, repr=False)
class OddballStudy(ResponseStudy):
    """The results of the oddball study: those of `ResponseStudy`, and the decoding.

    Attributes
    ----------
    averages, selection, validation, probe, stability, sweeps, settings
        The model of the responses, and the analyses of its units; as in `ResponseStudy`.
    timewise, generalized : mapping of contrast to ClusterResult
        Curves are tested above chance, and matrices on both sides of it.
    decodings : mapping of contrast to list of DecodingResult
        Each subject's generalisation, for further group tests. To save space, its ``fold_scores``
        hold only the mean over folds.
    """

    timewise: Mapping[str, stats.ClusterResult]
    generalized: Mapping[str, stats.ClusterResult]
    decodings: Mapping[str, list[DecodingResult]]

    def to_frame(self) -> pd.DataFrame:
        """Tabulate the significant clusters of every contrast."""
        tables = {
            (analysis, name): result.to_frame().query("significant")
            for analysis, results in [
                ("timewise", self.timewise),
                ("generalized", self.generalized),
            ]
            for name, result in results.items()
        }
        frame = pd.concat(tables, names=["analysis", "contrast", None]).drop(columns="significant")
        return frame.reset_index(["analysis", "contrast"]).reset_index(drop=True)

    def tables(self) -> dict[str, pd.DataFrame]:
        """Return every table by name. "table1" is the paper's."""
        return {"clusters": self.to_frame(), **super().tables()}

    def figures(self) -> Iterator[tuple[str, Figure]]:
        """Draw the counterparts of the paper's Figures 1 to 8, one at a time."""
        first = [
            ("figure1_decoding", self.plot()),
            ("figure2_generalization", self._plot_contrasts(self.generalized, None)),
        ]
        for name, figure in chain(first, super().figures()):
            if self.settings["simulated"]:
                figure.suptitle("Simulated data", x=0.005, ha="left", size="small", color="0.4")
            yield name, figure

    def results(self) -> Results:
        """Gather everything for a report; ``results().save(folder)`` writes it."""
        settings, model = self.settings, super().results()
        kind = "Simulated oddball" if settings["simulated"] else "Oddball"
        summary = [
            f"{kind} experiment, {settings['n_subjects']} subjects. Extent of significant decoding:"
        ]
        for name, result in self.timewise.items():
            rows = result.to_frame().query("significant").sort_values("extent_min")
            spans = ", ".join(
                f"{row.extent_min:.2f} to {row.extent_max:.2f} s" for row in rows.itertuples()
            )
            summary.append(f"  {name:<10} {spans or 'none'}")
        methods = [
            _methods.decoding(settings["decoding"], result.settings["measure"]),
            _methods.cluster_test(result, "Curves"),
            _methods.cluster_test(self.generalized[name], "Generalisation matrices"),
        ]
        return replace(
            model,
            title=f"{kind} study",
            summary=summary + model.summary,
            methods=methods + model.methods,
        )

    def plot(self, ax: Axes | None = None, **style: Any) -> Figure:
        """Draw the grand averages, and each contrast's decoding over time (Figure 1).

        Parameters
        ----------
        ax : Axes or None, default=None
            Where to draw. None makes a new figure.
        **style
            ``color``, as one colour or a list.
        """
        height = 3.2 + 2.4 * -(-len(self.timewise) // 4)
        figure, ((top,), (bottom,)) = panels(ax, 2, 1, (13, height), height_ratios=[3, height - 3])
        channel, gain, measure = self.display()
        curves = {name: gain * average[channel] for name, average in self.averages.items()}
        viz.plot_time_courses(self.probe.tuning_.times, curves, measure=measure, ax=top, **style)
        self._plot_contrasts(self.timewise, bottom)
        return figure

    def _plot_contrasts(
        self, results: Mapping[str, stats.ClusterResult], ax: Axes | None
    ) -> Figure:
        n_columns, n_rows = min(4, len(results)), -(-len(results) // 4)
        figure, axes = panels(ax, n_rows, n_columns, (4.2 * n_columns, 3.4 * n_rows), sharey=True)
        standard = next(iter(self.probe.tuning_.conditions.values()))
        fill_panels(axes, results, [onset for onset, _ in standard.intervals])
        return figure

    def __repr__(self) -> str:
        found = sum(result.significant.any() for result in self.timewise.values())
        return (
            f"<OddballStudy | {self.settings['n_subjects']} "
            f"{'simulated ' * self.settings['simulated']}subjects; {found} of "
            f"{len(self.timewise)} contrasts decodable; {self.selection}>"
        )


def oddball(
    epochs: Oddball | Sequence[Any] | None = None,
    conditions: Mapping[str, Stimulus] | None = None,
    *,
    contrasts: Contrasts | None = None,
    ordered: bool = True,
    scale: str = "laptop",
    model: Estimator | None = None,
    out: PathLike | None = None,
    random_state: RandomState = None,
    n_jobs: int | None = None,
    verbose: int = 0,
) -> OddballStudy:
    """Decode each contrast, test the group, fit an RNN to the responses, and study its units.

    Parameters
    ----------
    epochs : list of mne.Epochs, Oddball or None, default=None
        One per subject. None means a fresh `datasets.make_oddball`, which is simulated.
    conditions : mapping of str to Stimulus, or None, default=None
        Each event name's sound over the epoch, with the standard first. An `Oddball` has its own.
    contrasts : mapping of name to (event names, event names), or None, default=None
        None means the paper's eight if the events are named as in `make_oddball`, and otherwise the
        standard against each other condition.
    ordered : bool, default=True
        Whether the epochs are in recording order; see `decoding.decode`.
    scale : {"laptop", "paper", "demo"}, default="laptop"
        "paper" is the published procedure. "laptop" only trains the networks with the "fast"
        recipe. "demo" decodes with the defaults, trains briefly and skips cross-validation.
    model : unfitted Pipeline of an encoder and a RecurrentRegressor, or None, default=None
        In place of the paper's.
    out : path-like or None, default=None
        A new or empty folder for the report, figures, tables and the best model.
    random_state : int, Generator or None, default=None
        Seeds the random draws.
    n_jobs : int or None, default=None
        Networks to train at once.
    verbose : int, default=0
        1 shows a progress bar.

    Returns
    -------
    study : OddballStudy

    References
    ----------
    - O'Reilly, Angsuwatanakul and Wehrman (2022). Eur J Neurosci.
    """
    decoder, n_flips, fitting = _SCALES[check_choice("scale", scale, _SCALES)]
    if out is not None:
        check_folder(out, overwrite=False)
    rng = np.random.default_rng(random_state)
    source = make_oddball(random_state=rng) if epochs is None else epochs
    subjects: Any = source
    if isinstance(source, Oddball):
        subjects, conditions = source.epochs, conditions or source.conditions
    if not isinstance(subjects, list | tuple) or len(subjects) < 2:
        raise ValueError(
            "The study needs epochs for each of at least 2 subjects. For one, use "
            "decode(n_permutations=...) and fit_responses."
        )
    conditions = dict(conditions or {})
    average_subjects(subjects, conditions)  # so that a mismatch shows before the decoding
    contrasts = _check_contrasts(contrasts, list(subjects), list(conditions))
    timewise, generalized, decodings = {}, {}, {}
    options: dict[str, Any] = {"random_state": rng, "n_jobs": n_jobs}
    progress = progress_bar(None, "Analyses", len(contrasts) + 1, verbose=verbose)
    with sharing_data(), progress:
        for name, sides in contrasts.items():
            pairs = (two_classes(subject, *sides) for subject in subjects)
            results = decode_subjects(
                pairs, generalize=True, ordered=ordered, random_state=rng, **decoder
            )
            curves = [result.diagonal() for result in results]
            timewise[name] = stats.cluster_test(
                curves, tail=1, n_permutations=n_flips, random_state=rng
            )
            generalized[name] = stats.cluster_test(
                results, tail=0, n_permutations=n_flips, random_state=rng
            )
            decodings[name] = [replace(one, fold_scores=one.scores[None]) for one in results]
            progress.update()
        fitted = fit_responses(
            subjects, conditions, model=model, encoder="paper", **fitting, **options
        )
        progress.update()
    settings = {
        **fitted.settings,
        "scale": scale,
        "simulated": isinstance(source, Oddball),
        "n_subjects": len(subjects),
        "decoding": results[0].settings,
        "random_state": random_state,
    }
    parts: dict[str, Any] = vars(fitted) | {"settings": settings}
    study = OddballStudy(**parts, timewise=timewise, generalized=generalized, decodings=decodings)
    if out is not None:
        study.results().save(out, overwrite=False)
    return study


def _check_contrasts(
    contrasts: Contrasts | None, subjects: list[Any], names: list[str]
) -> Contrasts:
    if contrasts is None:
        papers = {name for sides in ODDBALL_CONTRASTS.values() for side in sides for name in side}
        contrasts = {f"{names[0]} vs {other}": (names[:1], [other]) for other in names[1:]}
        contrasts = ODDBALL_CONTRASTS if papers <= set(subjects[0].event_id) else contrasts
    if len(names) < 2 or not contrasts:
        raise ValueError("The study needs at least 2 conditions and 1 contrast.")
    sides = {
        name: tuple([side] if isinstance(side, str) else side for side in pair)
        for name, pair in contrasts.items()
    }
    for index, subject in enumerate(subjects):
        for name in pd.unique(np.concatenate([side for pair in sides.values() for side in pair])):
            select_events(subject, [str(name)], index)
    return sides  # type: ignore[return-value]
