"""``python -m skneuro``."""

import sys

from skneuro.cli import main

if __name__ == "__main__":
    sys.exit(main())
