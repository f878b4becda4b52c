"""Load the model that a user names on the command line."""

import re
from pathlib import Path
from typing import Any

from skneuro import models, probes
from skneuro._types import PathLike

_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")


def load_named_model(name: PathLike) -> Any:
    """Load a model file, one of our pretrained networks, or a hub model by its name or folder."""
    path, text = Path(name), Path(name).as_posix()
    if text in models.list_pretrained() and not path.is_file():
        return models.load_pretrained(text)
    # A mistyped file must not be looked up on the network.
    is_file = path.is_file() or path.suffix == ".safetensors"
    if path.is_dir() or (not is_file and _HUB_NAME.fullmatch(text)):
        return probes.load_hub_model(text)
    return models.load_model(path)
