"""The `skneuro` command. Each subcommand parses arguments, calls one function and prints."""

from pathlib import Path
from typing import Annotated

import typer

from skneuro import studies

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)


@app.callback()
def main() -> None:
    """Auditory neuroscience on networks and evoked responses."""


@app.command()
def demo(
    out: Annotated[Path, typer.Option(help="Folder for the figures.")] = Path("skneuro-demo"),
) -> None:
    """Probe a pretrained network, and analyse a simulated oddball experiment. Needs no data."""
    try:
        typer.echo(studies.demo(out))
    except OSError as error:
        typer.echo(f"Error: {error}. Choose another --out.", err=True)
        raise typer.Exit(1) from error
