"""Read the interval tiers of Praat's TextGrid files.

By Praat's manual ("TextGrid file formats"), a file is a sequence of numbers and quoted texts, and
everything else in it is comment. So the long and the short layout read alike. The file states how
many tiers and intervals follow, which shows whether it is whole.
"""

import codecs
import re
from pathlib import Path
from typing import NamedTuple

_TOKEN = re.compile(
    r"""
    "(?P<text>[^"]*(?:""[^"]*)*)"                # a quote inside a text is doubled
    | (?<![\w.])(?P<number>[-+]?\.?\d[\w.,+-]*)
    | !.* | \[\s*\d*\s*\]                        # comments that may hold digits
    """,
    re.VERBOSE,
)


class Tier(NamedTuple):
    """A named list of (start, stop, label), with times in seconds."""

    name: str
    intervals: list[tuple[float, float, str]]


def read_interval_tiers(path: Path) -> list[Tier]:
    """Read every interval tier, in the file's order. Names may repeat."""
    content = path.read_bytes()
    is_utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))  # Praat writes both
    try:
        return _parse(_Values(content.decode("utf-16" if is_utf16 else "utf-8")))
    except UnicodeDecodeError as error:
        raise ValueError(
            f"{path} is not a valid TextGrid: it is not whole UTF-8 or UTF-16 text. Save it from "
            "Praat as a text file."
        ) from error
    except ValueError as error:
        raise ValueError(f"{path} is not a valid TextGrid: {error}.") from error


class _Values:
    """The numbers and texts of a file, to be taken in order."""

    def __init__(self, source: str) -> None:
        self.source = source
        self.remaining = (match for match in _TOKEN.finditer(source) if match.lastgroup)

    def text(self) -> str:
        return self._take("text").replace('""', '"')

    def number(self) -> float:
        return float(self._take("number"))

    def count(self) -> int:
        return int(self._take("number"))

    def require_end(self) -> None:
        if extra := next(self.remaining, None):
            raise ValueError(f"line {self._line(extra)} lies past the last announced interval")

    def _take(self, kind: str) -> str:
        match = next(self.remaining, None)
        if match is None:
            raise ValueError("it ends before all that it announces, so it may be cut short")
        if match.lastgroup != kind:
            raise ValueError(f"line {self._line(match)} has {match[0]} in place of a {kind}")
        return match[kind]

    def _line(self, match: re.Match[str]) -> int:
        return 1 + self.source.count("\n", 0, match.start())


def _parse(values: _Values) -> list[Tier]:
    if not values.text().startswith("ooTextFile") or values.text() != "TextGrid":
        raise ValueError("it does not start as Praat's text files do")
    _start, _stop, n_tiers = values.number(), values.number(), values.count()
    tiers = []
    for _ in range(n_tiers):
        kind, name = values.text(), values.text()
        _start, _stop, n_entries = values.number(), values.number(), values.count()
        if kind == "IntervalTier":
            entries = [(values.number(), values.number(), values.text()) for _ in range(n_entries)]
            tiers.append(Tier(name, entries))
        else:
            for _ in range(n_entries):
                _time, _mark = values.number(), values.text()
    values.require_end()
    return tiers
