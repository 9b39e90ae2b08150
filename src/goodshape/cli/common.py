"""Options and printing that several commands share."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    import pandas as pd

    from goodshape.model.model import Model

Json = Annotated[bool, typer.Option("--json", help="Print the results as JSON.")]
Jobs = Annotated[int | None, typer.Option(help="Cores to use.", show_default="all")]
Page = Annotated[Path | None, typer.Option("--report", help="Write a report page, as HTML.")]
Missing = Annotated[
    list[str] | None, typer.Option(help="Read cells with this text as empty; repeatable.")
]


def read_for_model(path: Path, model: "Model", missing: list[str] | None) -> "pd.DataFrame":
    """Read a table, keeping as text the columns that the model knows as categories."""
    from goodshape.tables.read import read_table

    return read_table(path, missing or (), model.inputs.layout.text_names)


def say(message: str) -> None:
    """Progress and remarks go to standard error, so that results can be piped."""
    print(message, file=sys.stderr, flush=True)


def sentence(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}{f': {error.filename}' if error.filename else ''}."
    return " ".join(str(error).split())


def print_json(results: Any) -> None:
    # JSON has no NaN or infinity, so they become null.
    print(json.dumps(json.loads(json.dumps(results), parse_constant=lambda _: None), indent=2))


def print_columns(rows: Sequence[Sequence[str]]) -> None:
    """An aligned table: the first column to the left, and the others to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for first, *others in rows:
        cells = (cell.rjust(width) for cell, width in zip(others, widths[1:], strict=True))
        print("  ".join([first.ljust(widths[0]), *cells]).rstrip())
