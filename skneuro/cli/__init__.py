"""The `skneuro` command. Each subcommand parses arguments, calls one function and prints."""

import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import typer

from skneuro.cli._commands import app
from skneuro.cli._wildcards import expand_wildcards


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and give its exit status. A user's mistake takes one line."""
    os.environ["MPLBACKEND"] = "agg"  # figures only go to files, so no display is needed
    with warnings.catch_warnings(), _cleaning_up_when_killed():
        warnings.showwarning = lambda message, *_: _say("Warning", message)
        try:
            given = list(sys.argv[1:] if arguments is None else arguments)
            expanded = expand_wildcards(given, typer.main.get_command(app))
            return app(expanded or ["--help"], "skneuro", standalone_mode=False) or 0
        except (KeyboardInterrupt, typer.Abort):
            return 130
        except (ValueError, OSError, MemoryError, ModuleNotFoundError) as error:
            _say("Error", str(error).replace("ordered=False", "--no-ordered (ordered=False)"))
            return 1
        except Exception as error:
            if not hasattr(error, "format_message"):  # the parser's own errors have it
                raise
            _say("Error", error.format_message())
            return 2


@contextmanager
def _cleaning_up_when_killed() -> Iterator[None]:
    """Unwind on `kill` or a closed terminal as on Ctrl-C, so that drafts and workers go too."""
    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    # A signal that is ignored, as under nohup, stays so. Only the main thread may set handlers.
    is_main_thread = threading.current_thread() is threading.main_thread()
    numbers = [n for n in numbers if is_main_thread and signal.getsignal(n) == signal.SIG_DFL]
    for number in numbers:
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)


def _say(kind: str, message: object) -> None:
    from tqdm import tqdm  # not at the top, so that help is instant

    # Through tqdm, a message gets a line of its own beside a progress bar.
    tqdm.write(f"{kind}: {' '.join(str(message).splitlines())}", file=sys.stderr)
