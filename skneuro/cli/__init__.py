"""The `skneuro` command. Each subcommand parses arguments, calls one function and prints."""

import os
import sys
import warnings
from collections.abc import Sequence

import typer

from skneuro.cli._commands import app


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and give its exit status. A user's mistake takes one line."""
    os.environ["MPLBACKEND"] = "agg"  # figures only go to files, so no display is needed
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_: _say("Warning", message)
        try:
            given = list(sys.argv[1:] if arguments is None else arguments)
            return app(given or ["--help"], "skneuro", standalone_mode=False) or 0
        except (KeyboardInterrupt, typer.Abort):
            return 130
        except (ValueError, OSError, MemoryError) as error:
            _say("Error", error)
            return 1
        except Exception as error:
            if not hasattr(error, "format_message"):  # the parser's own errors have it
                raise
            _say("Error", error.format_message())
            return 2


def _say(kind: str, message: object) -> None:
    typer.echo(f"{kind}: {' '.join(str(message).splitlines())}", err=True)
