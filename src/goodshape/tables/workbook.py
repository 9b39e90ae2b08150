"""Reading a table from a sheet of an Excel or OpenDocument workbook."""

import csv
import datetime
import io
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import pandas as pd
from python_calamine import CalamineSheet, CalamineWorkbook

from goodshape.data.table import listed, nearest_first, plain_name
from goodshape.tables.columns import Reading
from goodshape.tables.text import parse_text

Range = tuple[tuple[int, int], tuple[int, int]]
_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


def _sheet(path: Path, wanted: str | None, is_ods: bool) -> CalamineSheet:
    with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
        names = book.sheet_names
        chosen = [name for name in names if not wanted or plain_name(name) == plain_name(wanted)]
        sheets = [book.get_sheet_by_name(name, load_merged_cells=not is_ods) for name in chosen]
    sheets = [sheet for sheet in sheets if sheet.height] or sheets[:1]
    if len(sheets) != 1:
        shown = listed(nearest_first(wanted or "", names))
        raise ValueError(f"Choose one of the sheets of {path} with --sheet: {shown}.")
    return sheets[0]


def _merged_in_ods(path: Path, name: str) -> Iterator[Range]:
    """Calamine does not report these."""
    with zipfile.ZipFile(path) as archive:
        tables = ElementTree.fromstring(archive.read("content.xml")).iter(f"{_ODS}table")
    top = 0
    for row in next(t for t in tables if t.get(f"{_ODS}name") == name).iter(f"{_ODS}table-row"):
        left = 0
        for cell in row:
            height, width, repeats = (
                int(cell.get(f"{_ODS}number-{key}", 1))
                for key in ("rows-spanned", "columns-spanned", "columns-repeated")
            )
            if height * width > 1:
                yield (top, left), (top + height - 1, left + width - 1)
            left += repeats
        top += int(row.get(f"{_ODS}number-rows-repeated", 1))


def _grid(path: Path, name: str | None) -> list[list[Any]]:
    is_ods = zipfile.is_zipfile(path) and zipfile.Path(path, "content.xml").exists()
    sheet = _sheet(path, name, is_ods)
    grid: list[list[Any]] = sheet.to_python(skip_empty_area=False)
    merged = _merged_in_ods(path, sheet.name) if is_ods else sheet.merged_cell_ranges
    for (top, left), (bottom, right) in merged or ():
        if top < len(grid) and left < len(grid[top]):
            value = grid[top][left]
            # Text merged across columns is a title or a note, and stays in one.
            width = 1 if isinstance(value, str) else len(grid[top][left : right + 1])
            for row in grid[top : bottom + 1]:
                row[left : left + width] = [value] * width
    return grid


def _spelt(cell: Any) -> Any:
    if isinstance(cell, datetime.timedelta):
        minutes, seconds = divmod(cell.total_seconds(), 60)
        return f"{minutes // 60:02.0f}:{minutes % 60:02.0f}:{seconds:09.6f}"
    return int(cell) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e15 else cell


def read_workbook(
    path: Path, reading: Reading, sheet: str | None, table: int | None
) -> pd.DataFrame:
    """The sheet is searched as text, and its dates and times then get their types back."""
    grid, text = _grid(path, sheet), io.StringIO()
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(
        map(_spelt, row) for row in grid
    )
    frame, _ = parse_text(text.getvalue(), reading, table, separator="\t")
    for kinds, parse in (
        (datetime.date, lambda cells: pd.to_datetime(cells, format="ISO8601")),
        (datetime.time | datetime.timedelta, pd.to_timedelta),
    ):
        spellings = {str(_spelt(cell)) for row in grid for cell in row if isinstance(cell, kinds)}
        for name, cells in frame.items():
            if cells.dtype.kind == "O" and cells.count() and cells.dropna().isin(spellings).all():
                frame[name] = parse(cells)
    return frame
