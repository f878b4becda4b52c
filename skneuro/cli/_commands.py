"""The subcommands. `studies` loads lazily, so that help is instant."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option, Typer, echo

from skneuro import studies
from skneuro.cli._decode import decode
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

_PLAIN: dict[str, Any] = {
    "add_completion": False,
    "rich_markup_mode": None,
    "pretty_exceptions_enable": False,
}
_MODEL_NAMES = "esc10-deep, esc10-small, or a hub model such as openai/whisper-tiny."
app = Typer(help="Auditory neuroscience on networks and evoked responses.", **_PLAIN)
study = Typer(help="Run either paper's whole study.", **_PLAIN)
app.add_typer(study, name="study")

Jobs = Annotated[int, Option(help="Networks to train at once; -1 uses every core.")]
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


app.command()(decode)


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
    model: Annotated[Path, Argument(help=f"A file from train, {_MODEL_NAMES}")],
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
    preprocessing = reading_options(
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


@app.command()
def compare(
    models: Annotated[list[Path], Argument(help=f"Each is a model file, {_MODEL_NAMES}")],
    sounds: Annotated[Path, Option(help="A table with the column filename, or a folder.")],
    responses: Annotated[
        Path, Option(help="A table with that column too, or a .npy or .npz array.")
    ],
    out: Out,
    rate: Annotated[
        float | None,
        Option(
            "--rate", "--out-sfreq", help="Of time courses, in Hz. [default: one value per sound]"
        ),
    ] = None,
    repeats: Annotated[
        bool, Option("--repeats", help="An array's second axis holds repeats.")
    ] = False,
    target: Annotated[
        list[str] | None, Option(help="A column to predict. Repeat. [default: all with numbers]")
    ] = None,
    cv: Annotated[int | None, Option(min=2, help="Folds of sounds. [default: 5]")] = None,
    cache: Annotated[Path | None, Option(help="A folder that keeps the activations.")] = None,
    sfreq: SoundRate = None,
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Score models against a brain's responses, beside baselines."""
    echo(
        studies.compare_from_files(
            models, sounds, responses, out, out_sfreq=rate, repeats=repeats, targets=target,
            sfreq=sfreq, seed=seed, overwrite=overwrite, cv=cv, cache=cache, verbose=1,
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
    preprocessing = reading_options(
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
