"""Read small text tables as people save them, keeping line numbers for errors."""

import csv
import math
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

_GROUPED = re.compile(r"([1-9]\d{0,2})([.,])(\d{3})")


def read_lines(path: Path) -> list[tuple[int, str]]:
    """Give the lines that hold something, numbered from 1, without ``#`` comments."""
    return list(_with_content(_all_lines(path)))


def split_cells(line: str, separator: str | None) -> list[str]:
    """Split at `separator`, or at blanks if it is None."""
    row = line.split() if separator is None else next(csv.reader([line], delimiter=separator))
    return [_clean(cell) for cell in row]


def read_table(path: Path, required: Collection[str]) -> list[tuple[int, dict[str, str]]]:
    """Give the numbered rows below the header that has the `required` columns, in any case."""
    lines = _all_lines(path)
    for number, line in _with_content(lines):
        for separator in ",;\t|":
            header = [cell.lower() for cell in split_cells(line, separator)]
            if len(header) > 1 and set(required) <= set(header):
                return _rows(path, header, _records(path, lines, number, separator))
    raise ValueError(f"{path} has no header row with the columns {', '.join(required)}.")


def parse_number(text: str, where: str, *, beside_commas: bool = False) -> float:
    """Read a finite number with a decimal point or comma.

    With `beside_commas`, its table has decimal commas, so a point may mark thousands.
    """
    match = _GROUPED.fullmatch(text)
    if match and (match[2] == "," or beside_commas):
        whole, _, rest = match.groups()
        raise ValueError(
            f"{where}: {text!r} could be thousands or a decimal. Write {whole}{rest}, or give the "
            f"decimal one more digit: {text}0."
        )
    try:
        value = float(text.replace(",", "."))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise ValueError(f"{where}: {text!r} is not a number.")
    return value


def _all_lines(path: Path) -> list[str]:
    try:
        return path.read_text(encoding="utf-8-sig").split("\n")
    except UnicodeDecodeError as error:
        raise ValueError(
            f"{path} is not UTF-8 text. Save it as plain text or CSV UTF-8."
        ) from error


def _with_content(lines: list[str]) -> Iterator[tuple[int, str]]:
    return ((n, line) for n, line in enumerate(lines, start=1) if _has_content(line))


def _has_content(line: str) -> bool:
    return bool(line.strip(' \t,;|"')) and not line.lstrip().startswith("#")


def _clean(cell: str) -> str:
    return unicodedata.normalize("NFC", cell).strip().strip('"')


def _records(
    path: Path, all_lines: list[str], n_skipped: int, separator: str
) -> Iterator[tuple[int, list[str]]]:
    """Yield each row's first line number and its cells. A quoted cell may span lines."""
    lines = [f"{line}\n" for line in all_lines[n_skipped:]]
    reader, start = csv.reader([*lines, "\n"], delimiter=separator), 0
    while start < len(lines):
        number = n_skipped + start + 1
        try:
            cells = next(reader)
        except csv.Error as error:
            raise ValueError(f"{path}, line {number}: {error}. Check its quotes.") from error
        if reader.line_num > len(lines):  # it took the extra line too
            raise ValueError(f"{path}, line {number}: a quote is never closed.")
        if _has_content("".join(lines[start : reader.line_num]).strip()):
            yield number, [_clean(cell) for cell in cells]
        start = reader.line_num


def _rows(
    path: Path, header: list[str], records: Iterable[tuple[int, list[str]]]
) -> list[tuple[int, dict[str, str]]]:
    if repeated := {name for name in header if name and header.count(name) > 1}:
        raise ValueError(f"{path} has more than one column named {repeated.pop()!r}.")
    rows = []
    for number, cells in records:
        if any(cells[len(header) :]):
            raise ValueError(
                f"{path}, line {number}: {len(cells)} cells under {len(header)} column names."
            )
        if [cell.lower() for cell in cells] != header:
            rows.append((number, dict(zip(header, cells + [""] * len(header), strict=False))))
    if not rows:
        raise ValueError(f"{path} has no rows below its header.")
    return rows
