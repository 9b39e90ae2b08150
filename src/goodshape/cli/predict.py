"""`goodshape predict`."""

import io
from pathlib import Path
from typing import Annotated

import typer

from goodshape.cli.common import (
    Jobs,
    Json,
    Missing,
    Sheet,
    TableNumber,
    print_json,
    read_for_model,
    say,
)
from goodshape.cli.streams import print_data
from goodshape.files import TABLE, check_output


def predict(
    model: Annotated[Path, typer.Argument(help="A model saved by fit.")],
    table: Annotated[Path, typer.Argument(help="Rows to predict; columns are matched by name.")],
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", help="Write .csv, .tsv, .xlsx or .parquet, and do not print."
        ),
    ] = None,
    interval: Annotated[
        float | None, typer.Option(help="Add bounds that hold this share of new rows, such as 0.9.")
    ] = None,
    missing: Missing = None,
    sheet: Sheet = None,
    table_number: TableNumber = None,
    jobs: Jobs = None,
    as_json: Json = False,
) -> None:
    """Predict each row of a table, in order, and flag the doubtful ones."""
    if output:
        check_output(output, [model, table], TABLE)

    import pandas as pd

    from goodshape.model.file import load_model
    from goodshape.tables.write import write_csv, write_table

    fitted = load_model(model)
    rows = fitted.table(read_for_model(table, fitted, missing, sheet, table_number))
    predicted, names = fitted.predict(rows, jobs), fitted.outputs.names
    if fitted.labels is None:
        columns = list(zip(names, predicted.T, strict=True))
    else:
        columns = [(fitted.label_name, fitted.labels[predicted.argmax(axis=1)])]
        columns += zip((f"p_{name}" for name in names), predicted.T, strict=True)
    if interval is not None:
        low, high = fitted.interval(rows, interval, jobs)
        for place, name in enumerate(names):
            columns += [(f"{name}_low", low[:, place]), (f"{name}_high", high[:, place])]
    flags = fitted.flags(rows)
    columns.append(("flags", flags))

    results: dict[str, object] = {}
    for name, values in columns:
        while name in results:
            name += "_"
        results[name] = values
    frame = pd.DataFrame(results)
    if output:
        write_table(frame, output)
    if as_json:
        print_json(frame.to_dict("records"))
    elif not output:
        write_csv(frame, content := io.BytesIO())
        print_data(content.getvalue())
    if count := (flags != "").sum():
        say(f"{count:,} of {len(flags):,} rows are flagged; the last column says why.")
