"""`goodshape predict`."""

import io
from pathlib import Path
from typing import Annotated

import typer

from goodshape.cli.common import (
    Jobs,
    Json,
    Missing,
    RecordGroup,
    Sheet,
    TableNumber,
    print_json,
    read_for_model,
    refuse_if_given,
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
    horizon: Annotated[
        int | None,
        typer.Option(min=1, help="For a dynamic model, predict so many rows ahead of the targets."),
    ] = None,
    group: RecordGroup = None,
    missing: Missing = None,
    sheet: Sheet = None,
    table_number: TableNumber = None,
    jobs: Jobs = None,
    as_json: Json = False,
) -> None:
    """Predict each row of a table, in order, and flag the doubtful ones.

    A dynamic model simulates, starting from the leading filled cells of its targets.
    """
    if output:
        check_output(output, [model, table], TABLE)

    import pandas as pd

    from goodshape.dynamics.file import load_any_model
    from goodshape.dynamics.model import DynamicModel
    from goodshape.tables.write import write_csv, write_table

    fitted = load_any_model(model)
    given, names = read_for_model(table, fitted, missing, sheet, table_number), fitted.outputs.names
    if isinstance(fitted, DynamicModel):
        from goodshape.cli.simulate import simulate

        run = simulate(fitted, given, group, horizon, jobs)
        columns, flags = list(zip(names, run.outputs.T, strict=True)), run.flags()
        bounds = None if interval is None else run.interval(interval)
    else:
        refuse_if_given({"--horizon": horizon, "--group": group})
        rows = fitted.table(given)
        predicted, flags = fitted.predict(rows, jobs), fitted.flags(rows)
        if fitted.labels is None:
            columns = list(zip(names, predicted.T, strict=True))
        else:
            columns = [(fitted.label_name, fitted.labels[predicted.argmax(axis=1)])]
            columns += zip((f"p_{name}" for name in names), predicted.T, strict=True)
        bounds = None if interval is None else fitted.interval(rows, interval, jobs)
    if bounds:
        low, high = bounds
        for place, name in enumerate(names):
            columns += [(f"{name}_low", low[:, place]), (f"{name}_high", high[:, place])]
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
