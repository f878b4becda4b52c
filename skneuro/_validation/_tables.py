"""Read small text tables as people save them, keeping line numbers for errors."""

import csv
import re
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

from skneuro._validation._cells import clean_text, name_key

Row = dict[str, str]
_SEPARATORS = ",;\t|"


def read_lines(path: Path) -> list[tuple[int, str]]:
    """List the lines that hold something, numbered from 1, without ``#`` comments.

    This suits files whose lines start with a number. In a table, a name may start with ``#``.
    """
    return [
        (number, line)
        for number, line in enumerate(_all_lines(path), start=1)
        if _has_content(line) and not _starts_with_hash(line)
    ]


def split_cells(line: str, separator: str | None) -> list[str]:
    """Split at `separator`, or at blanks if it is None."""
    if separator is None:
        cells = line.split()
    else:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return [_clean(cell) for cell in cells]


def read_table(
    path: Path,
    required: Collection[str],
    optional: Collection[str] = (),
    *,
    holds_data: Callable[[Row], bool],
    keep_case: bool = False,
) -> list[tuple[int, Row]]:
    """Read the rows below the header that has the `required` columns.

    Parameters
    ----------
    path : Path
    required, optional : collections of str
        Column names in lower case. "group" also finds "Groups", "group_id" and "Group no.".
    holds_data : callable
        Tells a row from a comment, for a line that starts with ``#`` and could be either.
    keep_case : bool, default=False
        Name the other columns as the table spells them, and not in lower case.

    Returns
    -------
    rows : list of (line number, dict of column name to text)
    """
    lines = _all_lines(path)
    header_number, separator, header = _find_header(path, lines, required, optional)
    if repeated := {name for name in header if name and header.count(name) > 1}:
        raise ValueError(f"{path} has more than one column named {repeated.pop()!r}.")
    header_cells = [cell.lower() for cell in split_cells(lines[header_number - 1], separator)]
    spelt = split_cells(lines[header_number - 1], separator) if keep_case else header
    known = {*required, *optional}
    names = [name if name in known else own for name, own in zip(header, spelt, strict=True)]
    rows = []
    for number, cells in _records(path, lines, header_number, separator):
        row = dict(zip(names, cells + [""] * len(header), strict=False))
        if [cell.lower() for cell in cells] in (header_cells, header):
            continue  # tables that were joined repeat their header
        if _could_be_comment(cells) and not holds_data(row):
            continue
        if any(cells[len(header) :]):
            raise ValueError(
                f"{path}, line {number}: {len(cells)} cells under {len(header)} column names."
            )
        rows.append((number, row))
    if not rows:
        raise ValueError(f"{path} has no rows below its header.")
    return rows


def _find_header(
    path: Path, lines: list[str], required: Collection[str], optional: Collection[str]
) -> tuple[int, str, list[str]]:
    """Find the header's line number, its separator and its column names."""
    # A comment may list the columns too, so lines that start with "#" are tried last.
    numbered = sorted(enumerate(lines, start=1), key=lambda item: _starts_with_hash(item[1]))
    for number, line in numbered:
        for separator in _SEPARATORS:
            if separator in line or (len(required) == 1 and not set(line) & set(_SEPARATORS)):
                header = _column_names(split_cells(line, separator), [*required, *optional])
                if set(required) <= set(header):
                    return number, separator, header
    raise ValueError(f"{path} has no header row with the columns {', '.join(required)}.")


def _column_names(cells: list[str], known: list[str]) -> list[str]:
    """Rename other spellings of the `known` columns, unless the exact name is there too."""
    names = [name_key(cell.lstrip("#")) for cell in cells]
    for column in known:
        if column not in names:
            word = _letters(column)
            plural = f"{word[:-1]}ies" if word.endswith("y") else f"{word}s"
            spellings = {plural, *(word + end for end in ("", "id", "name", "no", "nr", "number"))}
            names = [column if _letters(name) in spellings else name for name in names]
    return names


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name)


def _records(
    path: Path, all_lines: list[str], n_skipped: int, separator: str
) -> Iterator[tuple[int, list[str]]]:
    """Yield each row's first line number and its cells. A quoted cell may span lines."""
    lines = [f"{line}\n" for line in all_lines[n_skipped:]]
    reader = csv.reader([*lines, "\n"], delimiter=separator, skipinitialspace=True)
    while reader.line_num < len(lines):
        number = n_skipped + reader.line_num + 1
        try:
            cells = [_clean(cell) for cell in next(reader)]
        except csv.Error as error:
            raise ValueError(f"{path}, line {number}: {error}. Check its quotes.") from error
        if reader.line_num > len(lines):  # it took the extra line too
            raise ValueError(f"{path}, line {number}: a quote is never closed.")
        if _has_content("".join(cells)):
            yield number, cells


def _all_lines(path: Path) -> list[str]:
    try:
        return path.read_text(encoding="utf-8-sig").split("\n")
    except UnicodeDecodeError as error:
        raise ValueError(
            f"{path} is not UTF-8 text. Save it as plain text or CSV UTF-8."
        ) from error


def _has_content(line: str) -> bool:
    return bool(clean_text(line).strip(f' "{_SEPARATORS}'))


def _starts_with_hash(line: str) -> bool:
    return line.lstrip().startswith("#")


def _could_be_comment(cells: list[str]) -> bool:
    """Tell "# a remark" and a lone "#remark" from a row such as "#1 bark.wav,dog"."""
    first_word = cells[0].partition(" ")[0]
    return first_word.startswith("#") and (not first_word.strip("#") or not any(cells[1:]))


def _clean(cell: str) -> str:
    return clean_text(cell).strip('"')
