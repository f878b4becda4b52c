"""What the text in one cell of a table means: a name, a number, or nothing."""

import math
import re
import unicodedata

# Spaces that look like any other, and marks that cannot be seen at all.
_UNUSUAL_SPACE = re.compile("[\u00a0\u2000-\u200a\u202f\u3000]")
_INVISIBLE = re.compile("[\x00\u00ad\u200b\u200e\u200f\u2060\ufeff]")
# What R, pandas, databases and spreadsheets write for no value. "na" and "none" can be names.
_MISSING = re.compile(r"|NA|(?i:n/a|n\.a\.|<na>|nan|null|#n/?a|#nv|#[a-z/0]+[!?])")
_THOUSANDS_OR_DECIMAL = re.compile(r"([1-9]\d{0,2})([.,])(\d{3})")
_WITH_THOUSANDS = re.compile(
    r"(?P<whole>[1-9]\d{0,2}(?P<mark>[ '\u2019.,])\d{3}((?P=mark)\d{3})*)"
    r"(?P<fraction>(?!(?P=mark))[.,]\d+)?"
)


def clean_text(text: str) -> str:
    """Remove the differences between texts that a reader cannot see."""
    visible = _INVISIBLE.sub("", unicodedata.normalize("NFC", text))
    return _UNUSUAL_SPACE.sub(" ", visible).strip()


def name_key(name: str) -> str:
    """Reduce a name to what its spellings share, whatever their letter case and spacing."""
    return " ".join(clean_text(name).casefold().split())


def is_missing(text: str) -> bool:
    """Tell whether a cell is empty, or holds a program's mark for a missing value."""
    return _MISSING.fullmatch(text) is not None


def parse_number(text: str, where: str, *, beside_commas: bool = False) -> float:
    """Read a finite number with a decimal point or comma, and perhaps marks between thousands.

    With `beside_commas`, its table has decimal commas, so a point may mark thousands.
    """
    plain = text
    if ambiguous := _THOUSANDS_OR_DECIMAL.fullmatch(text):
        whole, mark, rest = ambiguous.groups()
        if mark == "," or beside_commas:
            raise ValueError(
                f"{where}: {text!r} could be thousands or a decimal. Write {whole}{rest}, or give "
                f"the decimal one more digit: {text}0."
            )
    elif grouped := _WITH_THOUSANDS.fullmatch(text):
        plain = grouped["whole"].replace(grouped["mark"], "") + (grouped["fraction"] or "")
    try:
        value = float(plain.replace(",", ".").replace("\u2212", "-"))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise ValueError(f"{where}: {text!r} is not a number.")
    return value


def parse_whole_number(text: str, where: str) -> int:
    """Read a number that has no fraction, though a spreadsheet may have written it as 3.0."""
    value = parse_number(text, where)
    if not value.is_integer():
        raise ValueError(f"{where}: {text!r} is not a whole number.")
    return int(value)
