"""Read each person's group or covariate from ``participants.tsv``."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from skneuro._types import PathLike
from skneuro._validation import is_missing, name_key, parse_number, read_table

_FILE, _ID = "participants.tsv", "participant"
_FOLDERS_UP = 3  # from sub-01/ses-1/eeg to the root of a study


def find_table(files: Sequence[PathLike]) -> Path:
    """Look for the table in the folder that holds all the files, and just above it."""
    common = Path(os.path.commonpath([Path(file).expanduser().absolute() for file in files]))
    start = common if common.is_dir() else common.parent
    for folder in [start, *start.parents][: 1 + _FOLDERS_UP]:
        if (folder / _FILE).is_file():
            return folder / _FILE
    raise FileNotFoundError(f"There is no {_FILE} in or above {start}. Pass --participants.")


def read_groups(table: Path, column: str, people: Sequence[str]) -> pd.Series:
    """Read the group of each person who has one. Spellings that differ in case are one group."""
    cells, spellings = _read_cells(table, column, people), dict[str, str]()
    groups = {name: spellings.setdefault(name_key(text), text) for name, (_, text) in cells.items()}
    return pd.Series(groups, name=column, dtype=object)


def read_covariate(table: Path, column: str, people: Sequence[str]) -> pd.Series:
    """Read the number of each person who has one."""
    cells = _read_cells(table, column, people)
    has_commas = any("," in text for _, text in cells.values())
    numbers = {
        name: parse_number(text, f"{table}, line {line}, {column}", beside_commas=has_commas)
        for name, (line, text) in cells.items()
    }
    return pd.Series(numbers, name=column, dtype=float)


def _read_cells(table: Path, column: str, people: Sequence[str]) -> dict[str, tuple[int, str]]:
    """Find each person's line and text in `column`, and leave out those whose value is missing."""
    key = name_key(column)
    rows = read_table(table, [_ID, key], holds_data=lambda row: False)
    cells = {}
    for person in people:
        # A spreadsheet turns 01 into 1, so zeros count only where they tell people apart.
        is_alone = sum(_without_zeros(other) == _without_zeros(person) for other in people) == 1
        found = [(line, row) for line, row in rows if _label(row[_ID]) == _label(person)]
        if not found and is_alone:
            found = [
                (line, row)
                for line, row in rows
                if _without_zeros(row[_ID]) == _without_zeros(person)
            ]
        if not found:
            raise ValueError(
                f"{table} has no row for {person}. Add one, with n/a if the {column} is not known."
            )
        (line, row), *others = found
        if other := next(
            (n for n, same in others if name_key(same[key]) != name_key(row[key])), None
        ):
            raise ValueError(
                f"{table} gives {person} another {column} on line {other} than on line {line}."
            )
        if not is_missing(row[key]):
            cells[person] = line, row[key]
    return cells


def _label(name: str) -> str:
    return name_key(name).removeprefix("sub-")


def _without_zeros(name: str) -> str:
    return re.sub(r"^0+(?=\d)|(?<=\d)\.0$", "", _label(name))
