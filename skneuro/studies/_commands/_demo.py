"""A tour of both main jobs that needs no data."""

from collections.abc import Iterator

from matplotlib.figure import Figure

from skneuro._types import PathLike
from skneuro.datasets import ODDBALL_CONTRASTS, make_oddball
from skneuro.models import load_pretrained
from skneuro.studies._commands._sounds import probe_results
from skneuro.studies._oddball._study import oddball
from skneuro.studies._report._folders import check_folder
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
    network = probe_results(load_pretrained("esc10-deep"))
    contrasts = {name: ODDBALL_CONTRASTS[name] for name in ("fSD", "iSD2")}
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
        saved=network.saved,
    ).save(out, overwrite=overwrite)
