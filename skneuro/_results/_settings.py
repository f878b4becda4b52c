"""Turn the arguments that made a result into plain values."""

from collections.abc import Mapping
from typing import Any

import numpy as np


def plain(value: Any) -> Any:
    """Keep numbers, text, None, and lists, tuples and dicts of them. Describe anything else."""
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, Mapping):
        return {plain(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        items = [plain(item) for item in value]
        return items if isinstance(value, list) else tuple(items)
    if isinstance(value, np.random.Generator):
        return None  # its state has moved on, so nothing would repeat the draws
    return value if isinstance(value, str | int | float | None) else one_line(value)


def one_line(value: Any) -> str:
    """Name an object, or a Pipeline's steps, with the parameters that are not defaults."""
    steps = [step for _, step in value.steps] if hasattr(value, "named_steps") else [value]
    return ", then ".join(" ".join(repr(step).split()) for step in steps)
