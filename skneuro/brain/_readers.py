"""Read a reference: the authors' per-study tables, or a user's own neurons."""

import os
from dataclasses import replace
from importlib.resources import files
from pathlib import Path

import numpy as np
import pandas as pd

from skneuro._validation import check_choice
from skneuro._validation._tables import parse_number, read_lines, read_table
from skneuro.brain._reference import MEASURES, REGIONS, Distribution, Reference
from skneuro.probes._curve_features import CUTOFF_CRITERIA

_UNDEFINED = {"", "na", "n/a", "nan", "#n/a", "null", "none", "-"}
_SUMMARIES = {"total", "sum", "mean", "average", "median"}
_ZERO_HZ = 0.1  # where the release's "0 Hz" lies on a log axis


def read_reference(path: str | os.PathLike[str], *, criterion: str = "peak_80") -> Reference:
    """Read neurons to compare a network with.

    Distributions are averaged within a study, and then across studies.

    Parameters
    ----------
    path : path-like
        Either the "cumulative" folder of Koumura et al.'s release
        (doi:10.6084/m9.figshare.7914611); or a CSV file with one row per neuron, a "region" column,
        one or more of "tbmf", "tucf", "rbmf" and "rucf" in Hz (empty where undefined), and
        optionally "study". Only the measures that the table has are compared. Regions named as in
        the built-in reference are put in its order, and others are kept in the table's.
    criterion : str, default="peak_80"
        How a table's cutoffs were defined; see `probes.ModulationTuning.cutoff_frequency`.

    Returns
    -------
    reference : Reference
    """
    source = Path(path).expanduser()
    if source.is_dir():
        nested = [source / "cumulative", source / "am-meta-analysis" / "cumulative"]
        return _read_release(next(filter(Path.is_dir, nested), source))
    return _read_neurons(source, check_choice("criterion", criterion, CUTOFF_CRITERIA))


def _read_release(folder: Path) -> Reference:
    with files("skneuro.brain").joinpath("release_index.csv").open(encoding="utf-8") as file:
        index = pd.read_csv(file)
    distributions = [
        Distribution(
            region, measure, curve, criterion, 1, *_read_cumulative(folder / name), (study,)
        )
        for region, measure, curve, criterion, study, name in index.to_numpy()
    ]
    return Reference("per-study tables", _weighted(distributions))


def _read_cumulative(path: Path) -> tuple[tuple[float, ...], tuple[float, ...]]:
    if not path.is_file():
        raise FileNotFoundError(f"{path} is missing. Pass the release's whole cumulative folder.")
    knots = [(0.0, 0.0)]
    for number, line in read_lines(path):
        where, cells = f"{path}, line {number}", line.partition("#")[0].split()
        if len(cells) != 2:
            raise ValueError(f"{where}: expected Hz and a cumulative share, but found {line!r}.")
        hertz, share = (parse_number(cell, where) for cell in cells)
        if hertz < knots[-1][0] or share < knots[-1][1] - 1e-9 or share > 1 + 1e-6:
            raise ValueError(
                f"{where}: {hertz:g} Hz and {share:g} follow {knots[-1][0]:g} Hz and "
                f"{knots[-1][1]:g}, but neither column may fall, and shares run from 0 to 1."
            )
        knots.append((hertz, share))
    if knots[-1][1] < 0.99:
        raise ValueError(f"{path} ends at a share of {knots[-1][1]:g}, not 1. It may be cut short.")
    return tuple(max(hertz, _ZERO_HZ) for hertz, _ in knots[1:]), tuple(s for _, s in knots[1:])


def _read_neurons(path: Path, criterion: str) -> Reference:
    rows = read_table(path, ["region"])
    columns = {name: name.removesuffix("(hz)").removesuffix("_hz").strip() for name in rows[0][1]}
    columns = {name: measure for name, measure in columns.items() if measure in MEASURES}
    if not columns:
        raise ValueError(f"{path} has none of the columns {', '.join(MEASURES)}.")
    spellings = {region.lower(): region for region in REGIONS}
    has_commas = any("," in row[name] for _, row in rows for name in columns)
    regions: dict[str, None] = {}
    samples: dict[tuple[str, str, str], list[float]] = {}
    for number, row in rows:
        where = f"{path}, line {number}"
        if not row["region"]:
            raise ValueError(f"{where}: the region is empty.")
        if row["region"].lower() in _SUMMARIES:
            raise ValueError(f"{where}: {row['region']!r} is not a region. Delete summary rows.")
        region = spellings.setdefault(row["region"].lower(), row["region"])
        for name, measure in columns.items():
            if row[name].lower() not in _UNDEFINED:
                text = row[name].lower().removesuffix("hz").strip()
                hertz = parse_number(text, where, beside_commas=has_commas)
                if hertz <= 0:
                    raise ValueError(f"{where}: {name} is {hertz:g}. Leave undefined values empty.")
                samples.setdefault((region, measure, row.get("study", "").lower()), []).append(
                    hertz
                )
        regions[region] = None
    distributions = []
    for (region, measure, study), values in samples.items():
        curve, rule = MEASURES[measure]
        steps = np.repeat(np.linspace(0, 1, len(values) + 1), 2)[1:-1]
        knots = tuple(np.repeat(sorted(values), 2).tolist()), tuple(steps.tolist())
        rule = rule if rule == "peak" else criterion
        distributions.append(Distribution(region, measure, curve, rule, 1, *knots, (study,)))
    order = sorted(regions, key=REGIONS.index) if set(regions) <= set(REGIONS) else regions
    measures = tuple(measure for measure in MEASURES if measure in columns.values())
    return Reference(path.name, _weighted(distributions), tuple(order), measures)


def _weighted(distributions: list[Distribution]) -> tuple[Distribution, ...]:
    table = pd.DataFrame(
        [(d.region, d.measure, d.studies[0]) for d in distributions], columns=range(3)
    )
    n_studies = table.groupby([0, 1])[2].transform("nunique")
    n_in_study = table.groupby([0, 1, 2])[2].transform("size")
    weights = 1 / (n_studies * n_in_study)
    return tuple(replace(d, weight=w) for d, w in zip(distributions, weights, strict=True))
