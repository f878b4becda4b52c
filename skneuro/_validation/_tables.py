"""Read small text tables as people save them, keeping line numbers for errors."""

import csv
import math
import re
from collections.abc import Collection
from pathlib import Path

_AMBIGUOUS = re.compile(r"[1-9]\d{0,2},\d{3}")


def read_lines(path: Path) -> list[tuple[int, str]]:
    """Give the lines that hold something, numbered from 1, without ``#`` comments."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise ValueError(
            f"{path} is not UTF-8 text. Save it as plain text or CSV UTF-8."
        ) from error
    lines = enumerate(text.split("\n"), start=1)
    return [(n, line) for n, line in lines if line.strip(' \t,;|"') and line.strip()[0] != "#"]


def split_cells(line: str, separator: str | None) -> list[str]:
    """Split at `separator`, or at blanks if it is None."""
    row = line.split() if separator is None else next(csv.reader([line], delimiter=separator))
    return [cell.strip().strip('"') for cell in row]


def read_table(path: Path, required: Collection[str]) -> list[tuple[int, dict[str, str]]]:
    """Give the numbered rows below the header that has the `required` columns, in any case."""
    lines = read_lines(path)
    for index, (_, line) in enumerate(lines):
        for separator in ",;\t|":
            header = [cell.lower() for cell in split_cells(line, separator)]
            if len(header) > 1 and set(required) <= set(header):
                return _rows(path, header, lines[index + 1 :], separator)
    raise ValueError(f"{path} has no header row with the columns {', '.join(required)}.")


def parse_number(text: str, where: str) -> float:
    """Read a finite number with a decimal point or comma."""
    if _AMBIGUOUS.fullmatch(text):
        raise ValueError(
            f"{where}: {text!r} could be thousands or a decimal. Write {text.replace(',', '')} or "
            f"{text.replace(',', '.')}."
        )
    try:
        value = float(text.replace(",", "."))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise ValueError(f"{where}: {text!r} is not a number.")
    return value


def _rows(
    path: Path, header: list[str], lines: list[tuple[int, str]], separator: str
) -> list[tuple[int, dict[str, str]]]:
    if repeated := {name for name in header if name and header.count(name) > 1}:
        raise ValueError(f"{path} has more than one column named {repeated.pop()!r}.")
    rows = []
    for number, line in lines:
        cells = split_cells(line, separator)
        if any(cells[len(header) :]):
            raise ValueError(
                f"{path}, line {number}: {len(cells)} cells under {len(header)} column names."
            )
        if [cell.lower() for cell in cells] != header:
            rows.append((number, dict(zip(header, cells + [""] * len(header), strict=False))))
    if not rows:
        raise ValueError(f"{path} has no rows below its header.")
    return rows
