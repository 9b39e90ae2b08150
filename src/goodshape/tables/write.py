"""Writing results as CSV that a spreadsheet cannot mistake for formulas."""

import re
from typing import IO, Any

import pandas as pd

_FORMULA = re.compile(r"(?![+-]?\d+\.?\d*$)(?:\s*[=+\-@]|[\t\r])")


def _as_text(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def write_csv(frame: pd.DataFrame, file: IO[Any]) -> None:
    frame = frame.apply(lambda cells: cells.map(_as_text) if cells.dtype.kind == "O" else cells)
    frame.rename(columns=_as_text).to_csv(file, index=False)
