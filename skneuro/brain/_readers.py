"""Read a reference: the authors' per-study tables, or a user's own neurons."""

import re
from dataclasses import replace
from importlib.resources import files
from pathlib import Path

import numpy as np
import pandas as pd

from skneuro._types import PathLike
from skneuro._validation import (
    Row,
    check_choice,
    is_missing,
    name_key,
    parse_number,
    read_lines,
    read_table,
)
from skneuro.brain._reference import MEASURES, REGIONS, Distribution, Reference
from skneuro.brain._regions import ORDER_COLUMN, order_regions
from skneuro.probes import ModulationTuning

_UNDEFINED = {"na", "none", "-", "\N{EN DASH}", "\N{EM DASH}"}  # besides programs' marks
_MEASURE_COLUMN = re.compile(rf"({'|'.join(MEASURES)})s?[ _,/]*(in hz|[(\[]?hz[)\]]?)?")
_SUMMARIES = {"total", "sum", "mean", "average", "median"}
_ZERO_HZ = 0.1  # where the release's "0 Hz" lies on a log axis


def read_reference(path: PathLike, *, criterion: str = "peak_80") -> Reference:
    """Read neurons to compare a network with.

    Distributions are averaged within a study, and then across studies.

    Parameters
    ----------
    path : path-like
        Either the "cumulative" folder of Koumura et al.'s release
        (doi:10.6084/m9.figshare.7914611); or a CSV file with one row per neuron, a "region" column,
        one or more of "tbmf", "tucf", "rbmf" and "rucf" in Hz (empty where undefined), and
        optionally "study". Only the measures that the table has are compared. Regions are put in
        the pathway's order if they have the built-in reference's names, or common others such as
        "A1". A table in wholly other terms keeps its own order. Any other needs a "region_order"
        column, which numbers the regions from the periphery to the cortex.
    criterion : str, default="peak_80"
        How a table's cutoffs were defined; see `probes.ModulationTuning.cutoff_frequency`.

    Returns
    -------
    reference : Reference

    Examples
    --------
    >>> import pandas as pd
    >>> neurons = pd.DataFrame({"region": ["IC", "IC", "AC"], "tbmf": [32, 64, 8]})
    >>> neurons.to_csv("neurons.csv", index=False)
    >>> read_reference("neurons.csv").regions
    ('IC', 'AC')
    """
    source = Path(path).expanduser()
    if source.is_dir():
        nested = [source / "cumulative", source / "am-meta-analysis" / "cumulative"]
        return _read_release(next(filter(Path.is_dir, nested), source))
    return _read_neurons(
        source, check_choice("criterion", criterion, ModulationTuning.CUTOFF_CRITERIA)
    )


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
    rows = read_table(path, ["region"], ["study", ORDER_COLUMN], holds_data=_describes_a_neuron)
    columns = _measure_columns(rows[0][1])
    if not columns:
        raise ValueError(f"{path} has none of the columns {', '.join(MEASURES)}.")
    if len(set(columns.values())) < len(columns):
        raise ValueError(f"{path} has one measure in two of the columns {', '.join(columns)}.")
    spellings = {name_key(region): region for region in REGIONS}
    has_commas = any("," in row[name] for _, row in rows for name in columns)
    regions: list[str] = []
    places: dict[str, float] = {}
    samples: dict[tuple[str, str, str], list[float]] = {}
    for number, row in rows:
        where = f"{path}, line {number}"
        _check_region(row["region"], where)
        region = spellings.setdefault(name_key(row["region"]), row["region"])
        if region not in regions:
            regions.append(region)
        if not _is_undefined(row.get(ORDER_COLUMN, "")):
            place = parse_number(row[ORDER_COLUMN], where)
            if places.setdefault(region, place) != place:
                raise ValueError(f"{where}: {region!r} had the {ORDER_COLUMN} {places[region]:g}.")
        study = "" if _is_undefined(row.get("study", "")) else name_key(row["study"])
        for name, measure in columns.items():
            is_broken_formula = row[name].endswith(("!", "?"))  # #REF! hides a value that exists
            if is_broken_formula or not _is_undefined(row[name]):
                text = row[name].lower().removesuffix("hz").strip()
                hertz = parse_number(text, where, beside_commas=has_commas)
                if hertz <= 0:
                    raise ValueError(f"{where}: {name} is {hertz:g}. Leave undefined values empty.")
                samples.setdefault((region, measure, study), []).append(hertz)
    if not samples:
        raise ValueError(f"{path} has no values under {', '.join(columns)}.")
    distributions = []
    for (region, measure, study), values in samples.items():
        curve, rule = MEASURES[measure]
        steps = np.repeat(np.linspace(0, 1, len(values) + 1), 2)[1:-1]
        knots = tuple(np.repeat(sorted(values), 2).tolist()), tuple(steps.tolist())
        rule = rule if rule == "peak" else criterion
        distributions.append(Distribution(region, measure, curve, rule, 1, *knots, (study,)))
    order = order_regions(regions, places, path)
    measures = tuple(measure for measure in MEASURES if measure in columns.values())
    return Reference(path.name, _weighted(distributions), order, measures)


def _measure_columns(row: Row) -> dict[str, str]:
    """Map column names such as "tbmf (hz)" to their measures."""
    return {name: match[1] for name in row if (match := _MEASURE_COLUMN.fullmatch(name))}


def _describes_a_neuron(row: Row) -> bool:
    has_a_value = any(row[name][:1].isdigit() for name in _measure_columns(row))
    return has_a_value or row["region"].upper() in REGIONS


def _is_undefined(text: str) -> bool:
    return is_missing(text) or text.lower() in _UNDEFINED


def _check_region(name: str, where: str) -> None:
    if _is_undefined(name):
        raise ValueError(f"{where}: the region is {f'missing ({name!r})' if name else 'empty'}.")
    if name.lower() in _SUMMARIES:
        raise ValueError(f"{where}: {name!r} is not a region. Delete summary rows.")
    if name.startswith("#"):
        raise ValueError(f"{where}: {name!r} is not a region. Delete the row, or its #.")


def _weighted(distributions: list[Distribution]) -> tuple[Distribution, ...]:
    table = pd.DataFrame(
        [(d.region, d.measure, d.studies[0]) for d in distributions], columns=range(3)
    )
    n_studies = table.groupby([0, 1])[2].transform("nunique")
    n_in_study = table.groupby([0, 1, 2])[2].transform("size")
    weights = 1 / (n_studies * n_in_study)
    return tuple(replace(d, weight=w) for d, w in zip(distributions, weights, strict=True))
