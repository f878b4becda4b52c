"""Read a table that gives sound files their labels, groups and folds."""

from pathlib import Path
from typing import NamedTuple

from skneuro._validation import Row, is_missing, name_key, parse_whole_number, read_table
from skneuro.datasets._audio_files import AUDIO_SUFFIXES


class ListedSound(NamedTuple):
    """One row. The group and the fold are None if the table has no such column."""

    file: Path
    label: str
    group: str | None
    fold: int | None


def read_label_table(table: Path, root: Path, files: list[Path]) -> list[ListedSound]:
    """Match each row of `table` to one of the `files` under `root`."""
    finder = SoundFinder(root, files)
    rows = read_table(
        table, ["filename", "label"], ["group", "fold"], holds_data=finder.names_a_sound
    )
    listed: dict[Path, ListedSound] = {}
    spellings: dict[str, str] = {}
    for number, row in rows:
        where = f"{table}, line {number}"
        file = finder.find(row["filename"], where)
        if file in listed:
            raise ValueError(f"{where}: {row['filename']!r} is listed twice.")
        require_values(row, ["label", "group", "fold"], where)
        label = " ".join(row["label"].split())
        first_spelling = spellings.setdefault(name_key(label), label)
        if label != first_spelling:
            raise ValueError(
                f"{where}: {label!r} and {first_spelling!r} differ only in case. Spell one class "
                "one way, or give two classes different names."
            )
        fold = parse_whole_number(row["fold"], where) if "fold" in row else None
        listed[file] = ListedSound(file, label, row.get("group"), fold)
    return list(listed.values())


def require_values(row: Row, columns: list[str], where: str) -> None:
    """Refuse a row that has no value in one of `columns`, as far as the table has them."""
    for column in columns:
        if row.get(column) == "":
            raise ValueError(f"{where}: the {column} is empty.")
        if column in row and is_missing(row[column]):
            raise ValueError(
                f"{where}: the {column} is {row[column]!r}, which marks a missing value. Fill it "
                "in or delete the row. If it is a real name, spell it another way."
            )


class SoundFinder:
    """Finds files by any name that a table may use: with or without folders and suffix."""

    def __init__(self, root: Path, files: list[Path]) -> None:
        self.root = root
        self.files_by_name: dict[str, set[Path]] = {}
        for file in files:
            relative = file.relative_to(root)
            names = [relative.as_posix(), relative.with_suffix("").as_posix(), file.name, file.stem]
            names.append(f"{root.resolve().name}/{names[0]}")  # from a table beside the folder
            for name in names:
                self.files_by_name.setdefault(_file_key(name), set()).add(file)

    def names_a_sound(self, row: Row) -> bool:
        """Tell a row from a comment."""
        name = _file_key(row["filename"])
        return name in self.files_by_name or Path(name).suffix in AUDIO_SUFFIXES

    def find(self, name: str, where: str) -> Path:
        """Return the one file that has a name."""
        found = self.files_by_name.get(_file_key(name), set())
        if self.root / name in found:
            return self.root / name
        if len(found) != 1:
            advice = " If the line is meant as a comment, delete it." if name[:1] == "#" else ""
            raise ValueError(
                f"{where}: {name!r} matches {len(found)} sounds in {self.root}.{advice}"
            )
        return next(iter(found))


def _file_key(name: str) -> str:
    return name_key(name).replace("\\", "/").removeprefix("./")
