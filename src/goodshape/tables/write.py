"""Writing a table in the format that its suffix names. No text becomes a spreadsheet's formula."""

import csv
import math
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import pandas as pd

from goodshape.files import TABLE, StrPath, atomic_write

_FORMULA = re.compile(r"(?![+-]?\d+\.?\d*$)(?:\s*[=+\-@]|[\t\r])")
_MAX_ROWS, _MAX_COLUMNS, _MAX_CHARACTERS = 2**20 - 1, 2**14, 2**15 - 1  # of a worksheet and a cell


def _as_text(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def write_csv(frame: pd.DataFrame, file: BinaryIO, separator: str = ",") -> None:
    """UTF-8, with an apostrophe before text that a spreadsheet would take for a formula."""
    frame = frame.apply(lambda cells: cells.map(_as_text) if cells.dtype.kind == "O" else cells)
    texts = [frame.columns, *(cells for _, cells in frame.items() if cells.dtype.kind == "O")]
    # Before Python 3.11.8, minimal quoting leaves a carriage return bare, where it ends the row.
    has_return = any("\r" in str(cell) for cells in texts for cell in cells.unique())
    quoting = csv.QUOTE_NONNUMERIC if has_return else csv.QUOTE_MINIMAL
    frame.rename(columns=_as_text).to_csv(file, sep=separator, index=False, quoting=quoting)


def _write_cell(sheet: Any, row: int, column: int, cell: Any) -> None:
    if isinstance(cell, float) and math.isinf(cell):
        cell = str(cell)
    if not isinstance(cell, str):
        sheet.write(row, column, None if pd.isna(cell) else cell)
    elif len(cell) > _MAX_CHARACTERS:
        raise ValueError(
            f"A workbook's cell holds {_MAX_CHARACTERS:,} characters, and one here has "
            f"{len(cell):,}; use .csv or .parquet."
        )
    elif cell.startswith("<r>"):  # whole, XlsxWriter would take it for its own markup
        sheet.write_rich_string(row, column, cell[0], cell[1], cell[2:])
    elif cell:
        sheet.write_string(row, column, cell)


def _write_workbook(frame: pd.DataFrame, file: BinaryIO) -> None:
    from xlsxwriter import Workbook

    if len(frame) > _MAX_ROWS or frame.shape[1] > _MAX_COLUMNS:
        raise ValueError(
            f"A workbook holds {_MAX_ROWS:,} rows of {_MAX_COLUMNS:,} columns, and this table has "
            f"{len(frame):,} of {frame.shape[1]:,}; use .csv or .parquet."
        )
    dates = {"default_date_format": "yyyy-mm-dd hh:mm:ss", "remove_timezone": True}
    with Workbook(file, {"in_memory": True, **dates}) as book:
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 0)
        for column, (name, cells) in enumerate(frame.items()):
            for row, cell in enumerate([str(name), *cells.tolist()]):
                _write_cell(sheet, row, column, cell)


def _write_parquet(frame: pd.DataFrame, file: BinaryIO) -> None:
    frame.rename(columns=str).to_parquet(file, index=False)


_WRITERS: dict[str, Callable[[pd.DataFrame, BinaryIO], None]] = {
    ".tsv": partial(write_csv, separator="\t"),
    ".xlsx": _write_workbook,
    ".parquet": _write_parquet,
}


def write_table(frame: pd.DataFrame, path: StrPath) -> None:
    """Write TSV, a workbook or Parquet if the suffix says so, and otherwise CSV.

    To refuse a wrong name before any work, a command calls `check_output(path, inputs, TABLE)`.
    """
    TABLE.check(path)
    with atomic_write(path) as file:
        _WRITERS.get(Path(path).suffix.lower(), write_csv)(frame, file)
