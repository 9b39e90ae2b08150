"""`goodshape suggest`."""

from pathlib import Path
from typing import Annotated

import typer

from goodshape.cli.common import Json, Missing, Sheet, TableNumber, print_json, read_for_model, say
from goodshape.cli.explore_options import Bound, ModelFile, load_static, parse_bounds
from goodshape.cli.streams import print_data
from goodshape.files import TABLE, check_output


def suggest(
    model: ModelFile,
    table: Annotated[
        Path, typer.Argument(help="The runs so far. Those with an empty target are pending.")
    ],
    count: Annotated[int, typer.Option("--runs", "-n", min=1, help="How many runs.")] = 4,
    minimize: Annotated[
        str | None, typer.Option(metavar="COL", help="Seek this target's minimum.")
    ] = None,
    maximize: Annotated[
        str | None, typer.Option(metavar="COL", help="Seek this target's maximum.")
    ] = None,
    bound: Bound = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", help="Write .csv, .tsv, .xlsx or .parquet, and do not print."
        ),
    ] = None,
    missing: Missing = None,
    sheet: Sheet = None,
    table_number: TableNumber = None,
    as_json: Json = False,
) -> None:
    """Choose the next runs, to make the model more accurate or to find an optimum.

    They have the table's columns, with the targets left empty: fill them in and append the rows.
    """
    if minimize is not None and maximize is not None:
        raise ValueError("Give --minimize or --maximize, not both.")
    if output:
        check_output(output, [model, table], TABLE)

    import io
    import json

    from goodshape.data.table import find_columns
    from goodshape.explore.suggest import require_numbers
    from goodshape.explore.suggest import suggest as suggest_runs
    from goodshape.tables.write import write_csv, write_table

    fitted = load_static(model, "suggest")
    require_numbers(fitted)
    bounds = parse_bounds(fitted, bound)
    frame = read_for_model(table, fitted, missing, sheet, table_number)
    targets = frame.iloc[:, find_columns(fitted.outputs.names, frame.columns)]
    goal, target = ("maximize", maximize) if minimize is None else ("minimize", minimize)
    goal = "accuracy" if target is None else goal
    runs = suggest_runs(fitted, frame, targets, count, goal, bounds, target)
    if output:
        write_table(runs, output)
    if as_json:
        print_json(
            json.loads(runs.to_json(orient="records", date_format="iso", double_precision=15))
        )
    elif not output:
        write_csv(runs, content := io.BytesIO())
        print_data(content.getvalue())
    if pending := int(targets.isna().all(axis=1).sum()):
        say(f"Counted {pending:,} row{'s' * (pending > 1)} with no target as pending.")
    if output:
        say(f"Wrote {output}. Fill in its targets, append its rows to {table}, and fit again.")
