"""`goodshape diagnose`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from goodshape.cli.common import (
    Json,
    Missing,
    Page,
    RecordGroup,
    Sheet,
    TableNumber,
    print_json,
    read_for_model,
    refuse_if_given,
    say,
)
from goodshape.files import PAGE, check_output

if TYPE_CHECKING:
    import pandas as pd

    from goodshape.diagnosis.base_report import BaseReport
    from goodshape.dynamics.model import DynamicModel
    from goodshape.model.model import Model


def _diagnose_table(
    model: "Model | DynamicModel", frame: "pd.DataFrame", group: str | None
) -> "BaseReport":
    from goodshape.data.table import find_columns
    from goodshape.diagnosis import report
    from goodshape.diagnosis.dynamic_report import diagnose_dynamic
    from goodshape.dynamics.model import DynamicModel
    from goodshape.tables.records import read_signals

    if isinstance(model, DynamicModel):
        find_columns(model.outputs.names, frame.columns)
        signals, notes = read_signals(frame, model, group)
        for note in notes:
            say(note)
        return diagnose_dynamic(model, signals)
    refuse_if_given({"--group": group})
    if model.code_layer is not None:
        return report.diagnose(model, frame)
    names = model.outputs.names if model.labels is None else [model.label_name]
    return report.diagnose(model, frame, frame.iloc[:, find_columns(names, frame.columns)])


def diagnose(
    model: Annotated[Path, typer.Argument(help="A saved model.")],
    table: Annotated[Path, typer.Argument(help="Rows with the model's inputs and targets.")],
    report: Page = None,
    group: RecordGroup = None,
    missing: Missing = None,
    sheet: Sheet = None,
    table_number: TableNumber = None,
    as_json: Json = False,
) -> None:
    """Say whether a model is sound, what is wrong with it, and what mends that."""
    if report:
        check_output(report, [model, table], PAGE)

    from goodshape.dynamics.file import load_any_model

    fitted = load_any_model(model)
    frame = read_for_model(table, fitted, missing, sheet, table_number)
    result = _diagnose_table(fitted, frame, group)
    if as_json:
        print_json({
            "verdict": result.verdict,
            "healthy": result.is_healthy,
            "findings": [asdict(each) for each in result.findings],
            "scores": [
                {"rows": a.rows, "held_out": a.is_held_out, "scores": a.validation["scores"]}
                for a in result.assessments
            ],
            "facts": result.facts,
        })  # fmt: skip
    else:
        print(result)
    if report:
        result.to_html(report)
        say(f"Wrote {report}")
