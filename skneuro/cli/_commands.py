"""The subcommands. `studies` loads lazily, so that help is instant."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option, Typer, echo

from skneuro import studies

_PLAIN: dict[str, Any] = {
    "add_completion": False,
    "rich_markup_mode": None,
    "pretty_exceptions_enable": False,
}
app = Typer(help="Auditory neuroscience on networks and evoked responses.", **_PLAIN)
study = Typer(help="Run either paper's whole study.", **_PLAIN)
app.add_typer(study, name="study")

Out = Annotated[Path, Option(help="Folder for the report, figures and tables.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace earlier results.")]
Seed = Annotated[int, Option(min=0, help="Random seed.")]
Jobs = Annotated[int, Option(help="Networks to train at once; -1 uses every core.")]
Recordings = Annotated[
    list[Path],
    Argument(help="A BIDS folder, or files. Files with one sub- label are one person's runs."),
]
Conditions = Annotated[
    list[str] | None,
    Option("--condition", "-c", help="An event name or code, or NAME=CODE,CODE to merge. Repeat."),
]
Ordered = Annotated[bool, Option(help="Whether the trials are in the order of the recording.")]
Task = Annotated[str | None, Option(help="The task in a BIDS folder that has several.")]
Datatype = Annotated[str | None, Option(help="eeg, meg or ieeg, if a BIDS task has several.")]
EventColumn = Annotated[
    str | None, Option(help="The column of events.tsv with the conditions. [default: trial_type]")
]
MinTrials = Annotated[
    int | None, Option(min=1, help="Leave out people with fewer trials in a condition.")
]
Reject = Annotated[
    str, Option(help="auto, off, or the largest peak-to-peak EEG amplitude of a trial in µV.")
]
Exclude = Annotated[
    list[str] | None, Option(help="Names or types of channels to drop, with commas between.")
]
Reference = Annotated[
    str | None, Option(help="Re-reference EEG to 'average', or to channels with commas between.")
]
Tmin = Annotated[float | None, Option(help="Epoch start in s. [recordings: -0.2]")]
Tmax = Annotated[float | None, Option(help="Epoch end in s. [recordings: 0.8]")]
HighPass = Annotated[
    float | None, Option(min=0, help="High-pass in Hz; 0 is off. [recordings: 0.1]")
]
LowPass = Annotated[float | None, Option(min=0, help="Low-pass in Hz; 0 is off. [recordings: 30]")]
EpochRate = Annotated[
    float | None, Option(max=100_000, help="Resample to this many Hz. [recordings: 128]")
]
SoundFolder = Annotated[Path, Argument(help="Class folders, aligned speech, or ESC-50.")]
Labels = Annotated[
    Path | None, Option(help="CSV of filename and label, in place of class folders.")
]
SoundRate = Annotated[
    float | None, Option(max=768_000, help="Resample the sounds to this many Hz.")
]
SoundFiles = Annotated[
    list[str] | None,
    Option(
        metavar="CONDITION=FILE", help="A condition's sound, from time 0. Repeat; standard first."
    ),
]
Steps = Annotated[int | None, Option(min=1, help="Training steps. [default: the recipe's]")]


@app.command()
def demo(out: Out = Path("skneuro-demo"), overwrite: Overwrite = False) -> None:
    """Try both main jobs, with no data."""
    echo(studies.demo(out, overwrite=overwrite))


@app.command()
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
    permutations: Annotated[
        int | None,
        Option(min=0, help="Of each person's labels. [default: 199 for up to five people]"),
    ] = None,
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Decode each subject over time, and test the group."""
    preprocessing = _preprocessing(
        task=task, tmin=tmin, tmax=tmax, l_freq=l_freq, h_freq=h_freq, sfreq=sfreq, reject=reject,
        exclude=exclude, reference=reference, min_trials=min_trials, datatype=datatype,
        event_column=event_column,
    )  # fmt: skip
    echo(
        studies.decode_from_files(
            files, out, conditions=condition or None, preprocessing=preprocessing,
            generalize=generalize, n_permutations=permutations, seed=seed, overwrite=overwrite,
            verbose=1, estimator=estimator, cv=cv, groups=groups, ordered=ordered,
        )
    )  # fmt: skip


@app.command()
def train(
    sounds: SoundFolder,
    out: Annotated[Path, Option(help="Model file. The report goes in a folder beside it.")],
    labels: Labels = None,
    sfreq: SoundRate = None,
    architecture: Annotated[str, Option(help="pyramid, natural or speech.")] = "pyramid",
    units: Annotated[int | None, Option(min=1, help="Units per layer.")] = None,
    recipe: Annotated[str, Option(help="fast or paper.")] = "fast",
    steps: Steps = None,
    holdout: Annotated[
        bool, Option("--holdout", help="Test on the last fold, or a fifth of the recordings.")
    ] = False,
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Train a classifier on raw sound."""
    echo(
        studies.train_from_files(
            sounds, out, labels=labels, sfreq=sfreq, holdout=holdout, seed=seed,
            overwrite=overwrite, architecture=architecture, n_units=units, recipe=recipe,
            max_steps=steps or "auto", verbose=1,
        )
    )  # fmt: skip


@app.command()
def probe(
    model: Annotated[Path, Argument(help="A file from train, esc10-deep or esc10-small.")],
    out: Out,
    protocol: Annotated[str, Option(help="quick or paper.")] = "quick",
    reference: Annotated[Path | None, Option(help="Your own table of neurons.")] = None,
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Compare a network's units with the auditory pathway."""
    options = {"protocol": protocol, "seed": seed, "verbose": 1}
    echo(studies.probe_from_file(model, out, reference=reference, overwrite=overwrite, **options))


@app.command("fit-erp")
def fit_erp(
    files: Recordings,
    sound: SoundFiles,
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
    steps: Steps = None,
    seeds: Annotated[int, Option(min=1, help="Networks to choose the best from.")] = 3,
    cv: Annotated[int, Option(min=2, help="Folds of held-out trials.")] = 3,
    encoder: Annotated[
        str, Option(help="gammatone, or paper for its bins of 500 Hz.")
    ] = "gammatone",
    seed: Seed = 0,
    jobs: Jobs = -1,
    overwrite: Overwrite = False,
) -> None:
    """Fit an RNN from sounds to responses, and study its units."""
    preprocessing = _preprocessing(
        task=task, tmin=tmin, tmax=tmax, l_freq=l_freq, h_freq=h_freq, sfreq=sfreq, reject=reject,
        exclude=exclude, reference=reference, min_trials=min_trials, datatype=datatype,
        event_column=event_column,
    )  # fmt: skip
    echo(
        studies.fit_erp_from_files(
            files, _pairs(sound), out, conditions=condition, preprocessing=preprocessing,
            overwrite=overwrite, network={"max_steps": steps or "auto"}, n_seeds=seeds,
            validation=(cv, "stimulus"), encoder=encoder, random_state=seed, n_jobs=jobs,
        )
    )  # fmt: skip


@app.command("fit-responses")
def fit_responses(
    sounds: Annotated[Path, Argument(help="A table with the column filename, or a folder.")],
    responses: Annotated[Path, Argument(help="A .npy or .npz array, or a table of time steps.")],
    out: Out,
    rate: Annotated[float, Option("--rate", "--out-sfreq", help="The responses' rate in Hz.")],
    kind: Annotated[str, Option(help="conv, rnn or linear.")] = "conv",
    quick: Annotated[bool, Option("--quick", help="Train briefly, for a first look.")] = False,
    steps: Steps = None,
    sfreq: SoundRate = None,
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Predict neural responses to new sounds, beside baselines."""
    options: dict[str, Any] = {"max_steps": steps} if steps and kind != "linear" else {}
    echo(
        studies.fit_responses_from_files(
            sounds, responses, out, out_sfreq=rate, sfreq=sfreq, seed=seed, overwrite=overwrite,
            kind=kind, quick=quick, **options,
        )
    )  # fmt: skip


@study.command("am-cascade")
def am_cascade(
    sounds: SoundFolder,
    out: Out,
    labels: Labels = None,
    sfreq: SoundRate = None,
    scale: Annotated[str, Option(help="laptop or paper.")] = "laptop",
    seed: Seed = 0,
    jobs: Jobs = -1,
) -> None:
    """Koumura et al. (2019). Run it again to resume."""
    options = {"scale": scale, "random_state": seed, "n_jobs": jobs, "verbose": 1}
    echo(studies.am_cascade_from_files(sounds, out, labels=labels, sfreq=sfreq, **options))


@study.command()
def oddball(
    out: Out,
    files: Annotated[list[Path] | None, Argument(help="As for decode. None simulates.")] = None,
    sound: SoundFiles = None,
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
    ordered: Ordered = True,
    scale: Annotated[str, Option(help="laptop, paper or demo.")] = "laptop",
    seed: Seed = 0,
    jobs: Jobs = -1,
    overwrite: Overwrite = False,
) -> None:
    """O'Reilly et al. (2022), on your epochs or on simulated ones."""
    preprocessing = _preprocessing(
        task=task, tmin=tmin, tmax=tmax, l_freq=l_freq, h_freq=h_freq, sfreq=sfreq, reject=reject,
        exclude=exclude, reference=reference, min_trials=min_trials, datatype=datatype,
        event_column=event_column,
    )  # fmt: skip
    echo(
        studies.oddball_from_files(
            files or [], _pairs(sound), out, conditions=condition, preprocessing=preprocessing,
            overwrite=overwrite, ordered=ordered, scale=scale, random_state=seed, n_jobs=jobs,
            verbose=1,
        )
    )  # fmt: skip


def _preprocessing(
    *, reject: str, exclude: list[str] | None, reference: str | None, **others: Any
) -> dict[str, Any]:
    """Turn the options that read recordings into the arguments of `datasets.load_bids`."""
    return others | {
        "reject": _limits(reject),
        "exclude": _names(",".join(exclude or [])),
        "reference": _names(reference or ""),
    }


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def _limits(reject: str) -> str | dict[str, float] | None:
    if reject.lower() in ("auto", "off"):
        return "auto" if reject.lower() == "auto" else None
    try:
        microvolts = float(reject)
    except ValueError:
        microvolts = 0
    if not microvolts >= 1:  # less is a limit in volts
        raise BadParameter(f"--reject takes auto, off, or microvolts such as 100; got {reject!r}.")
    return {"eeg": microvolts / 1e6}


def _pairs(entries: list[str] | None) -> dict[str, Path]:
    """Split each CONDITION=FILE. Either may hold "=", so the file is the longest that exists."""
    pairs = {}
    for entry in entries or []:
        cuts = [index for index, letter in enumerate(entry) if letter == "=" and index]
        cut = next((i for i in cuts if Path(entry[i + 1 :]).is_file()), cuts[-1] if cuts else None)
        if cut is None or entry[:cut] in pairs:
            raise BadParameter(f"--sound takes CONDITION=FILE, once per condition; got {entry!r}.")
        pairs[entry[:cut]] = Path(entry[cut + 1 :])
    return pairs
