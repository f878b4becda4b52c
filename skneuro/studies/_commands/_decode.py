"""From recordings to a report: the `decode` command."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from skneuro._progress import progress_bar
from skneuro._types import Conditions, PathLike
from skneuro._validation import MAX_PERMUTATIONS, check_choice, check_count, check_memory
from skneuro.datasets import StudyReader
from skneuro.studies._commands._decoding._group import SMALLEST_TESTABLE_GROUP, Question
from skneuro.studies._commands._decoding._participants import (
    find_table,
    read_covariate,
    read_groups,
)
from skneuro.studies._commands._decoding._person import Analyses, Decoded, check_events, match_first
from skneuro.studies._commands._decoding._report import make_report
from skneuro.studies._report._folders import check_folder

_FEWEST_TRIALS = 5  # of a condition: one for each fold


def decode_from_files(
    files: Sequence[PathLike],
    out: PathLike,
    *,
    conditions: Conditions = None,
    preprocessing: Mapping[str, Any] | None = None,
    generalize: bool = True,
    searchlight: bool | float = False,
    pairs: str | None = None,
    between: str | None = None,
    covariate: str | None = None,
    participants: PathLike | None = None,
    n_permutations: int | None = None,
    seed: int = 0,
    overwrite: bool = False,
    verbose: int = 0,
    **options: Any,
) -> str:
    """Run ``skneuro decode``, and return the summary.

    Parameters
    ----------
    files : list of path-like
        One BIDS folder, or files. Those that share a ``sub-`` label are one person's runs.
    out : path-like
        The folder for the report.
    conditions : list, mapping or None, default=None
        As in `datasets.load_epochs`. None is enough if there are only two kinds of event.
    preprocessing : mapping or None, default=None
        Options of `datasets.load_bids`.
    generalize : bool, default=True
        Also test each time's decoder at all times.
    searchlight : bool or float, default=False
        Also decode from each sensor and its neighbours. A number is their radius in metres.
    pairs : {"roc_auc", "accuracy", "balanced_accuracy", "crossnobis"} or None, default=None
        Also compare all pairs of conditions by this measure. Without `conditions`, every kind of
        event is one.
    between : str or None, default=None
        The column of the table of participants whose groups are compared.
    covariate : str or None, default=None
        A column of numbers in that table, on which the scores are regressed.
    participants : path-like or None, default=None
        That table. None looks for ``participants.tsv`` beside the files, and just above them.
    n_permutations : int or None, default=None
        Of each person's labels. None means 199 for up to five people whose design allows it.
    seed : int, default=0
        The random seed.
    overwrite : bool, default=False
        Replace earlier results.
    verbose : int, default=0
        1 shows a progress bar.
    **options
        Passed to `decoding.decode`.
    """
    check_folder(out, overwrite)
    reading = StudyReader.of(files, preprocessing)
    n_people = len(reading.sources)
    check_choice("pairs", pairs, (None, "roc_auc", "accuracy", "balanced_accuracy", "crossnobis"))
    questions = _read_questions(files, list(reading.sources), participants, between, covariate)
    if n_permutations is None and n_people > SMALLEST_TESTABLE_GROUP:
        n_permutations = 0
    check_count("n_permutations", n_permutations or 0, 0, maximum=MAX_PERMUTATIONS)
    if n_people > 1:  # one person gets decode's own message
        cv = options.get("cv")
        reading.fewest_trials = cv if isinstance(cv, int) else _FEWEST_TRIALS
    analyses = Analyses(
        generalize, searchlight, pairs, n_permutations, options | {"random_state": seed}
    )
    decoded: dict[str, Decoded] = {}
    people = reading.read(conditions)
    for name, epochs in progress_bar(
        people, "Subjects", n_people, verbose=verbose and n_people > 1
    ):
        if generalize:
            size = 8 * len(epochs.times) ** 2 * (9 * n_people + 30)
            check_memory(size, "Generalisation", "Lower --sfreq, or pass --no-generalize.")
        try:
            check_events(epochs, is_chosen=conditions is not None or pairs is not None)
            if decoded:
                match_first(epochs, *next(iter(decoded.items())))
            decoded[name] = analyses.run(epochs)
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from error
    decoded = {person.name: decoded[person.name] for person in reading.kept}
    labels = pd.DataFrame([person.labels for person in reading.kept])
    return (
        make_report(decoded, labels, questions, seed)
        .with_preprocessing(reading, epochs)
        .save(out, overwrite=overwrite)
    )


def _read_questions(
    files: Sequence[PathLike],
    people: list[str],
    participants: PathLike | None,
    between: str | None,
    covariate: str | None,
) -> list[Question]:
    """Read the columns that were asked for, and check them before any work is done."""
    if between is None and covariate is None:
        if participants is not None:
            raise ValueError("--participants needs a column to test: --between or --covariate.")
        return []
    table = find_table(files) if participants is None else Path(participants).expanduser()
    questions = []
    if between is not None:
        questions.append(Question("between", read_groups(table, between, people)))
    if covariate is not None:
        questions.append(Question("covariate", read_covariate(table, covariate, people)))
    for question in questions:
        question.check()
    return questions
