"""A tour of both main jobs that needs no data."""

import os
from collections.abc import Iterator

from matplotlib.figure import Figure

from skneuro.datasets import make_oddball
from skneuro.datasets._oddball import CONTRASTS
from skneuro.models import load_pretrained
from skneuro.studies._oddball import oddball
from skneuro.studies._report import Results
from skneuro.studies._result_folders import check_folder
from skneuro.studies._sound_jobs import probe_results


def demo(out: str | os.PathLike[str] = "skneuro-demo", *, overwrite: bool = False) -> str:
    """Probe the pretrained network beside its baselines, and run a short oddball study.

    Parameters
    ----------
    out : path-like, default="skneuro-demo"
        The folder for the report, figures and tables.
    overwrite : bool, default=False

    Returns
    -------
    summary : str
    """
    check_folder(out, overwrite)
    network = probe_results(load_pretrained("esc10-small"))
    contrasts = {name: CONTRASTS[name] for name in ("fSD", "iSD2")}
    simulated = make_oddball(8, random_state=0)
    study = oddball(simulated, contrasts=contrasts, scale="demo", random_state=0).results()

    def figures() -> Iterator[tuple[str, Figure]]:
        yield from network.figures()
        for name, figure in study.figures():
            yield f"oddball_{name}", figure

    return Results(
        "skneuro demo",
        network.summary + study.summary,
        network.methods + study.methods,
        0,
        {**network.tables, **{f"oddball_{name}": table for name, table in study.tables.items()}},
        figures,
    ).save(out, overwrite=overwrite)
