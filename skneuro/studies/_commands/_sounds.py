"""From sound files and model files to reports: the `train`, `probe` and `study` commands."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure
from skorch.callbacks import Callback

from skneuro import brain, datasets, metrics, models, viz
from skneuro._types import PathLike
from skneuro._writing import reserved
from skneuro.brain import Reference
from skneuro.models import DilatedConvClassifier
from skneuro.probes import FrequencyProbe, HubModel, ModulationProbe
from skneuro.studies._am_cascade._result import example_unit, modulation_figures
from skneuro.studies._am_cascade._study import am_cascade, hold_out
from skneuro.studies._commands._named_models import load_named_model
from skneuro.studies._report import _methods
from skneuro.studies._report._folders import check_folder, check_writable
from skneuro.studies._report._page import Results

_CHECKPOINT_STEPS = 256
_MODEL_SUFFIX = ".safetensors"


class _Checkpoint(Callback):
    def __init__(self, path: Path) -> None:
        self.path = path

    def on_epoch_end(self, net: DilatedConvClassifier, **kwargs: Any) -> None:
        if net.n_steps_ % _CHECKPOINT_STEPS == 0:
            with warnings.catch_warnings(action="ignore"):  # that this callback is not saved
                models.save_model(net, self.path)


def train_from_files(
    folder: PathLike,
    out: PathLike,
    *,
    labels: PathLike | None = None,
    sfreq: float | None = None,
    holdout: bool = False,
    seed: int = 0,
    overwrite: bool = False,
    **params: Any,
) -> str:
    """Train a classifier, save it at `out`, and write a report beside it. Give the summary.

    A checkpoint, which `load_model` reads, is kept beside `out` until training ends. Meanwhile
    another run with the same `out` is refused. `params` go to `DilatedConvClassifier`; the other
    arguments are the options of ``skneuro train``.

    Parameters
    ----------
    folder : path-like
        The sounds, in any layout that `datasets.load_any_sounds` reads.
    out : path-like
        The model file to write.
    labels : path-like or None, default=None
        A table of their labels.
    sfreq : float or None, default=None
        The rate in Hz to resample to. None keeps the files' own.
    holdout : bool, default=False
        Score on the last fold, or a fifth of the groups, and do not train on it.
    seed : int, default=0
        The random seed.
    overwrite : bool, default=False
        Replace the results that skneuro wrote there before.
    **params
        Passed to `models.DilatedConvClassifier`.
    """
    path = Path(out)
    name = path.name.removesuffix(_MODEL_SUFFIX)  # not the stem: "lr0.1" is not "lr0.2"
    checkpoint = path.parent / f"{name}-checkpoint{_MODEL_SUFFIX}"
    report = path.parent / f"{name}-report"

    def check_outputs() -> None:
        _check_model_file(path, overwrite)
        _check_model_file(checkpoint, overwrite)
        check_folder(report, overwrite)

    check_outputs()
    sounds = datasets.load_any_sounds(folder, labels, sfreq)
    is_test = hold_out(sounds, seed) if holdout else None
    train, test = (sounds, sounds) if is_test is None else (sounds[~is_test], sounds[is_test])
    path.parent.mkdir(parents=True, exist_ok=True)
    with reserved(path.parent / name):
        check_outputs()  # another run may have ended while the sounds were loading
        net = models.DilatedConvClassifier(
            sounds.sfreq, random_state=seed, callbacks=[_Checkpoint(checkpoint)], **params
        )
        net.fit(train.data, train.target).set_params(callbacks=None)
        models.save_model(net, path)
        checkpoint.unlink(missing_ok=True)
        results = _training_results(net, path, len(train), test, holdout)
        return results.save(report, overwrite=overwrite)


def _check_model_file(path: Path, overwrite: bool) -> None:
    if not path.exists():
        return
    if not overwrite and path.is_file():
        raise FileExistsError(f"{path} exists. Choose another model file, or pass --overwrite.")
    if not (path.is_file() and (path.stat().st_size == 0 or models.is_model_file(path))):
        raise FileExistsError(
            f"{path} exists and is not a skneuro model, so --overwrite does not replace it. Choose "
            "another model file."
        )


def _training_results(
    net: models.DilatedConvClassifier,
    path: Path,
    n_train: int,
    test: datasets.Sounds,
    holdout: bool,
) -> Results:
    confusion = net.confusion_matrix(test.data, test.target)
    history = pd.DataFrame(
        net.history[:, ["step", "train_loss"]] if net.history else [], columns=["step", "loss"]
    )

    def figures() -> Iterator[tuple[str, Figure]]:
        yield "confusion", viz.plot_confusion(confusion)
        steps, losses = history["step"], history["loss"]
        curve = viz.plot_time_course(steps, losses, measure="Training loss", time_unit="steps")
        yield "training", curve

    scored = (
        f"{len(test)} held-out sounds"
        if holdout
        else "the training sounds (pass --holdout for a test)"
    )
    accuracy = metrics.mean_recall(confusion.to_numpy().diagonal(), confusion.sum(axis=1))
    return Results(
        "Sound classifier",
        [
            f"Trained on {n_train} sounds; saved as {path}",
            f"Frame accuracy {accuracy:.1%} on {scored}",
        ],
        [_methods.network(net)],
        net.random_state,
        {"confusion": confusion.reset_index(allow_duplicates=True), "history": history},
        figures,
    )


def probe_from_file(
    model: PathLike,
    out: PathLike,
    *,
    reference: PathLike | None = None,
    overwrite: bool = False,
    **options: Any,
) -> str:
    """Run ``skneuro probe`` on a model file or name, and return the summary.

    Parameters
    ----------
    model : path-like
        A file from `train_from_files`, the name of a pretrained network, or what
        `probes.load_hub_model` takes.
    out : path-like
        The folder for the report.
    reference : path-like or None, default=None
        A table of your own neurons, for `brain.read_reference`.
    overwrite : bool, default=False
        Replace the results that skneuro wrote there before.
    **options
        ``protocol``, ``seed`` and ``verbose``, as for the command.
    """
    check_folder(out, overwrite)
    pathway = None if reference is None else brain.read_reference(reference)
    net = load_named_model(model)
    if not isinstance(net, models.DilatedConvClassifier | HubModel):
        raise ValueError(
            f"{model} is not a sound classifier. The report of fit-erp covers its units."
        )
    return probe_results(net, pathway, **options).save(out, overwrite=overwrite)


def probe_results(
    net: DilatedConvClassifier | HubModel,
    reference: Reference | None = None,
    protocol: str = "quick",
    seed: int = 0,
    verbose: int = 0,
) -> Results:
    """Measure a network, and put it beside the baselines."""
    reference = reference or brain.default_reference()
    probe = ModulationProbe(net, protocol, random_state=seed, verbose=verbose).fit()
    tuning = probe.tuning_
    similarity = brain.compare(tuning, reference)
    methods = [_methods.modulation(tuning, reference)]
    if isinstance(net, HubModel):
        # Its front end may undo a tone's level, and each stimulus costs it a hundred times more.
        tones, n_seeds = None, 3
        methods.insert(
            0, f"The network was {net.name}, behind its own front end, at {net.sfreq:g} Hz."
        )
    else:
        tone_probe = FrequencyProbe(net, protocol, verbose=verbose).below_nyquist(net.sfreq_)
        tones, n_seeds = tone_probe.fit().tuning_, 5
        methods.insert(0, _methods.network(net))
    summary, tables = ["A cascade similarity needs at least 2 layers and 2 regions."], {}
    calibration, shown = None, {"trained": similarity}
    if min(similarity.matrix.shape) > 1:
        options: dict[str, Any] = {"random_state": seed, "carrier_seed": seed, "verbose": verbose}
        calibration = brain.calibrate(
            net, n_seeds=n_seeds, reference=reference, protocol=protocol, **options
        )
        low, high = brain.cascade_test(tuning, reference, random_state=seed).interval
        summary = calibration.summary()
        summary.append(f"With its units redrawn, the model scores {low:.3f} to {high:.3f} (95%).")
        methods.append(_methods.calibration(calibration))
        tables["calibration"] = calibration.differences.reset_index()
        tables["calibration_by_seed"] = calibration.to_frame()
        shown |= {
            name: brain.compare(twin, reference)
            for name, twin in calibration.tunings.items()
            if name != "model"
        }
    summary.append(f"Most similar layer: {similarity.describe_best_layers()}")

    def figures() -> Iterator[tuple[str, Figure]]:
        if calibration is not None:
            yield "calibration", calibration.plot()
        matrices = {
            f"{n.capitalize()}: cascade {s.cascade:.2f}": s.matrix for n, s in shown.items()
        }
        yield "similarity", viz.plot_similarity(matrices)
        yield "tuning_by_layer", tuning.plot()
        yield "example_unit", probe.plot_unit(*example_unit(tuning))
        for name, figure in modulation_figures(tuning, tones, reference):
            yield name.partition("_")[2], figure

    tables |= {
        "similarity": similarity.to_frame(),
        "units": tuning.to_frame(),
    }
    if tones is not None:
        tables["frequency_tuning"] = tones.to_frame()
    saved = {"modulation_tuning": tuning, "frequency_tuning": tones, "calibration": calibration}
    return Results(
        "Modulation tuning",
        summary,
        methods,
        seed,
        tables,
        figures,
        saved={name: result for name, result in saved.items() if result is not None},
    )


def am_cascade_from_files(
    folder: PathLike,
    out: PathLike,
    *,
    labels: PathLike | None = None,
    sfreq: float | None = None,
    **options: Any,
) -> str:
    """Run ``skneuro study am-cascade``, which resumes in `out`, and return the summary.

    Parameters
    ----------
    folder : path-like
        The sounds, in any layout that `datasets.load_any_sounds` reads.
    out : path-like
        The folder for the report.
    labels : path-like or None, default=None
        A table of their labels.
    sfreq : float or None, default=None
        The rate in Hz to resample to. None keeps the files' own.
    **options
        Passed to `am_cascade`.
    """
    check_writable(out)  # results are named after their settings, so none is replaced
    study = am_cascade(datasets.load_any_sounds(folder, labels, sfreq), out=out, **options)
    return "\n".join([*study.summary(), f"Report: {study.folder(out) / 'report.html'}"])
