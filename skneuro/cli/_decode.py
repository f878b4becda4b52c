"""The `decode` subcommand."""

from pathlib import Path
from typing import Annotated

from typer import Option, echo

from skneuro import studies
from skneuro.cli._options import (
    Conditions,
    Datatype,
    EpochRate,
    EventColumn,
    Exclude,
    HighPass,
    LowPass,
    MinTrials,
    Ordered,
    Out,
    Overwrite,
    Recordings,
    Reference,
    Reject,
    Seed,
    Task,
    Tmax,
    Tmin,
    reading_options,
)


def decode(
    files: Recordings,
    out: Out,
    condition: Conditions = None,
    task: Task = None,
    tmin: Tmin = None,
    tmax: Tmax = None,
    l_freq: HighPass = None,
    h_freq: LowPass = None,
    sfreq: EpochRate = None,
    reject: Reject = "auto",
    exclude: Exclude = None,
    reference: Reference = None,
    min_trials: MinTrials = None,
    datatype: Datatype = None,
    event_column: EventColumn = None,
    estimator: Annotated[str, Option(help="lda, svm, logistic or ridge.")] = "lda",
    cv: Annotated[int | None, Option(min=2, help="Folds. [default: 5]")] = None,
    groups: Annotated[
        str | None, Option(help="Metadata column whose groups stay whole. [default: run]")
    ] = None,
    ordered: Ordered = True,
    generalize: Annotated[bool, Option(help="Also test each time's decoder at all times.")] = True,
    searchlight: Annotated[
        bool, Option("--searchlight", help="Also decode from each sensor and its neighbours.")
    ] = False,
    radius: Annotated[
        float | None, Option(min=0.1, help="Of the searchlight, in cm. [default: adjacent sensors]")
    ] = None,
    pairs: Annotated[bool, Option("--pairs", help="Also compare all pairs of conditions.")] = False,
    measure: Annotated[
        str | None, Option(help="Of the pairs: roc_auc, accuracy or crossnobis. [default: roc_auc]")
    ] = None,
    between: Annotated[
        str | None,
        Option(
            metavar="COLUMN",
            help="Compare the groups of people in this column of participants.tsv.",
        ),
    ] = None,
    covariate: Annotated[
        str | None,
        Option(metavar="COLUMN", help="Regress the scores on this column of participants.tsv."),
    ] = None,
    participants: Annotated[
        Path | None, Option(help="That table. [default: participants.tsv beside the files]")
    ] = None,
    permutations: Annotated[
        int | None,
        Option(min=0, help="Of each person's labels. [default: 199 for up to five people]"),
    ] = None,
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Decode each subject over time, and test the group."""
    preprocessing = reading_options(
        task=task, tmin=tmin, tmax=tmax, l_freq=l_freq, h_freq=h_freq, sfreq=sfreq, reject=reject,
        exclude=exclude, reference=reference, min_trials=min_trials, datatype=datatype,
        event_column=event_column,
    )  # fmt: skip
    echo(
        studies.decode_from_files(
            files, out, conditions=condition or None, preprocessing=preprocessing,
            generalize=generalize, n_permutations=permutations, seed=seed, overwrite=overwrite,
            verbose=1, estimator=estimator, cv=cv, groups=groups, ordered=ordered,
            searchlight=searchlight if radius is None else radius / 100,
            pairs=measure or ("roc_auc" if pairs else None),
            between=between, covariate=covariate, participants=participants,
        )
    )  # fmt: skip
