"""The command line: parsing and printing only.

Each command imports what it needs when it runs, so that none waits for another's libraries.
"""

import sys
from typing import Annotated

import typer

from goodshape import __version__
from goodshape.cli.common import say, sentence
from goodshape.cli.compress import compress, decompress, train_codec, verify
from goodshape.cli.diagnose import diagnose
from goodshape.cli.export import export
from goodshape.cli.fit import fit
from goodshape.cli.optimize import optimize
from goodshape.cli.predict import predict
from goodshape.cli.reproduce import reproduce
from goodshape.cli.sensitivity import sensitivity
from goodshape.cli.streams import safe_streams
from goodshape.cli.suggest import suggest
from goodshape.extras import MissingExtra

app = typer.Typer(
    help="Train small feed-forward networks fast and precisely.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    *(fit, predict, diagnose, export),
    *(optimize, sensitivity, suggest),
    *(compress, decompress, verify, train_codec),
):
    app.command()(command)
app.add_typer(reproduce, name="reproduce")


def _print_version(is_asked: bool) -> None:
    if is_asked:
        print(f"goodshape {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option(
            "--version", help="Print the version.", callback=_print_version, is_eager=True
        ),
    ] = False,
) -> None:
    pass


def main(arguments: list[str] | None = None) -> None:
    """Run a command. Bad input ends in one sentence, and no traceback."""
    with safe_streams():
        try:
            app(arguments, prog_name="goodshape")
        except (ValueError, OSError, MissingExtra) as error:
            say(f"Error: {sentence(error)}")
            sys.exit(1)
