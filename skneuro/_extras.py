"""Heavy libraries that only some functions need."""

import importlib
from types import ModuleType

EXTRAS = {"rsatoolbox": "rsa", "transformers": "hub"}


def import_extra(name: str) -> ModuleType:
    """Import an optional library, or say which extra of skneuro brings it."""
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if error.name != name:  # it is there, but something that it needs is not
            raise
        raise ModuleNotFoundError(
            f"This needs {name}. In skneuro's folder, run: "
            f'python -m pip install ".[{EXTRAS[name]}]"',
            name=name,
        ) from None
