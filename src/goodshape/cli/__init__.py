"""The command line: parsing and printing only.

Each command imports what it needs when it runs, so that none waits for another's libraries.
"""

import sys

import typer

from goodshape.cli.common import sentence
from goodshape.cli.compress import compress, decompress, train_codec, verify
from goodshape.cli.diagnose import diagnose
from goodshape.cli.export import export
from goodshape.cli.fit import fit
from goodshape.cli.predict import predict
from goodshape.cli.reproduce import reproduce
from goodshape.extras import MissingExtra

app = typer.Typer(
    help="Train small feed-forward networks fast and precisely.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (fit, predict, diagnose, export, compress, decompress, verify, train_codec):
    app.command()(command)
app.add_typer(reproduce, name="reproduce")


def main(arguments: list[str] | None = None) -> None:
    """Run a command. Bad input ends in one sentence, and no traceback."""
    try:
        app(arguments, prog_name="goodshape")
    except (ValueError, OSError, MissingExtra) as error:
        sys.exit(f"Error: {sentence(error)}")
