"""Options and printing that several commands share."""

import json
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from goodshape.extras import require

if TYPE_CHECKING:
    import pandas as pd

    from goodshape.dynamics.model import DynamicModel
    from goodshape.model.model import Model

Json = Annotated[bool, typer.Option("--json", help="Print the results as JSON.")]
Jobs = Annotated[int | None, typer.Option(help="Cores to use.", show_default="all")]
Page = Annotated[Path | None, typer.Option("--report", help="Write a report page, as HTML.")]
Sheet = Annotated[str | None, typer.Option(help="The sheet to read, in a workbook.")]
TableNumber = Annotated[
    int | None, typer.Option("--table", min=1, help="Which table to read, if the file has several.")
]
RecordGroup = Annotated[
    str | None,
    typer.Option(
        help="For a dynamic model, the column that names each row's record.",
        show_default="as in its fit",
    ),
]
Scheduler = Annotated[str | None, typer.Option(help="A Dask scheduler's address, to work there.")]
Missing = Annotated[
    list[str] | None, typer.Option(help="Read cells with this text as empty; repeatable.")
]


def read_for_model(
    path: Path,
    model: "Model | DynamicModel",
    missing: list[str] | None,
    sheet: str | None,
    table: int | None = None,
) -> "pd.DataFrame":
    """Read a table, keeping as text the columns that the model knows as categories."""
    from goodshape.tables.read import read_table, remarks_on

    frame = read_table(path, missing or (), model.inputs.layout.text_names, sheet, table)
    for each in remarks_on(frame):
        say(each)
    return frame


def refuse_if_given(options: dict[str, object]) -> None:
    """Options that only a dynamic model takes."""
    for flag, value in options.items():
        if value is not None:
            raise ValueError(f"{flag} applies only to a fit with --dynamic, and to its model.")


@contextmanager
def on_cluster(scheduler: str | None) -> Iterator[None]:
    """Send joblib's work to a Dask cluster, if one is named."""
    if scheduler is None:
        yield
        return
    from joblib import parallel_config

    with (
        require("distributed", "dask").Client(scheduler, timeout=10),
        parallel_config(backend="dask"),
    ):
        yield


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
