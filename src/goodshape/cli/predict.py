"""`goodshape predict`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from goodshape.cli.common import Jobs, Json, print_json
from goodshape.files import atomic_write, check_output


def predict(
    model: Annotated[Path, typer.Argument(help="A model saved by fit.")],
    table: Annotated[Path, typer.Argument(help="Rows to predict; columns are matched by name.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write this CSV file, and do not print.")
    ] = None,
    jobs: Jobs = None,
    as_json: Json = False,
) -> None:
    """Predict each row of a table, in order."""
    if output:
        check_output(output, [model, table])

    import pandas as pd

    from goodshape.model.file import load_model
    from goodshape.tables.read import read_table

    fitted = load_model(model)
    results = pd.DataFrame(fitted.predict(read_table(table), jobs), columns=fitted.outputs.names)
    if output:
        with atomic_write(output) as file:
            results.to_csv(file, index=False)
    if as_json:
        print_json(results.to_dict("records"))
    elif not output:
        results.to_csv(sys.stdout, index=False)
