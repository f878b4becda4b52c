"""Expand wildcards in file names, which the shells of Windows leave to each program."""

import glob
import os
from collections.abc import Iterator, Sequence
from typing import Any


def expand_wildcards(arguments: Sequence[str], command: Any) -> list[str]:
    """Replace each pattern such as "sub-*.fif" with the files that match it, sorted.

    The values of `command`'s options stay as typed, since a condition may be named "S*". So does a
    pattern that matches nothing, which the error about the missing file then shows.
    """
    takes_a_value = set(_options_with_values(command))
    expanded = []
    for previous, argument in zip(["", *arguments], arguments, strict=False):
        is_text = previous in takes_a_value or argument.startswith("-") or os.path.lexists(argument)
        expanded += [argument] if is_text else _matches(argument) or [argument]
    return expanded


def _matches(pattern: str) -> list[str]:
    # Brackets are common in the names of folders, so they are first taken as they stand.
    with_plain_brackets = pattern.replace("[", "[[]")
    return sorted(glob.glob(with_plain_brackets) or glob.glob(pattern))  # noqa: PTH207


def _options_with_values(command: Any) -> Iterator[str]:
    for parameter in command.params:
        if parameter.param_type_name == "option" and not parameter.is_flag:
            yield from parameter.opts
    for subcommand in getattr(command, "commands", {}).values():
        yield from _options_with_values(subcommand)
