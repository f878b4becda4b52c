"""A tour of both main jobs that needs no data."""

from dataclasses import replace

from joblib import delayed

from skneuro._threads import workers
from skneuro._types import PathLike
from skneuro.cluster import parallel
from skneuro.datasets import ODDBALL_CONTRASTS, make_oddball
from skneuro.models import load_pretrained
from skneuro.studies._commands._sounds import probe_results
from skneuro.studies._oddball._study import oddball
from skneuro.studies._report._folders import check_folder
from skneuro.studies._report._output import render_figures
from skneuro.studies._report._page import Results


def demo(out: PathLike = "skneuro-demo", *, overwrite: bool = False) -> str:
    """Probe the pretrained network beside its baselines, and run a short oddball study.

    Parameters
    ----------
    out : path-like, default="skneuro-demo"
        The folder for the report, figures and tables.
    overwrite : bool, default=False
        Replace the results that skneuro wrote there before.

    Returns
    -------
    summary : str
    """
    check_folder(out, overwrite)
    # The study's training and drawing keep one core busy, so they go beside the probing.
    with workers() as threads:
        n_jobs = min(2, threads.n_threads)
    studies = parallel(n_jobs, return_as="generator")([delayed(_short_study)()])
    try:
        network = probe_results(load_pretrained("esc10-deep"))
        images = render_figures(network.figures())
    except BaseException as error:
        studies.throw(error)  # stops the worker, and raises the error again
    ((study, study_images),) = studies
    images |= {f"oddball_{name}": image for name, image in study_images.items()}
    return Results(
        "skneuro demo",
        network.summary + study.summary,
        network.methods + study.methods,
        0,
        {**network.tables, **{f"oddball_{name}": table for name, table in study.tables.items()}},
        images.items,
        saved=network.saved,
    ).save(out, overwrite=overwrite)


def _short_study() -> tuple[Results, dict[str, bytes]]:
    """Run the oddball study on simulated people, and return its text, tables and figures."""
    contrasts = {name: ODDBALL_CONTRASTS[name] for name in ("fSD", "iSD2")}
    simulated = make_oddball(8, random_state=0)
    study = oddball(simulated, contrasts=contrasts, scale="demo", random_state=0).results()
    return replace(study, figures=list, models={}, saved={}), render_figures(study.figures())
