"""``python -m skneuro``, and the `skneuro` script."""

import sys

from skneuro._collector import collect_rarely
from skneuro.cli import main


def run() -> int:
    """Run the command as a process of its own."""
    collect_rarely()
    return main()


if __name__ == "__main__":
    sys.exit(run())
