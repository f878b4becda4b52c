"""Progress bars and colours, for people who watch. Pipes and log files get neither."""

import sys
from collections.abc import Iterable
from typing import Any, TextIO

from tqdm.auto import tqdm


def is_watched(stream: TextIO | None) -> bool:
    """Tell whether a stream goes to a terminal or a notebook, which can redraw a line."""
    if stream is None:  # a program without a console
        return False
    return type(stream).__module__.startswith("ipykernel") or stream.isatty()


def progress_bar(
    items: Iterable[Any] | None, label: str, total: int, *, verbose: int, **options: Any
) -> tqdm:
    """Count `total` items as they pass, or calls of ``update``. `options` go to tqdm."""
    return tqdm(items, label, total, disable=not (verbose and is_watched(sys.stderr)), **options)
