"""Reading a table from a file, as people and instruments save them."""

import csv
from collections.abc import Collection
from pathlib import Path
from zipfile import BadZipFile

import pandas as pd
import pyarrow as pa
from bs4 import UnicodeDammit
from pyarrow import parquet
from python_calamine import CalamineError

from goodshape.tables.choice import choose, describe
from goodshape.tables.columns import Reading, to_frame
from goodshape.tables.large import MIN_BYTES, read_large
from goodshape.tables.text import parse_text
from goodshape.tables.totals import without_totals
from goodshape.tables.workbook import read_workbook

_ENCODINGS = ["utf-8", "windows-1252", "latin-1"]  # the first that is valid, if there is no mark


def _read_parquet(path: Path, reading: Reading, table: int | None) -> pd.DataFrame:
    cells = parquet.read_table(path)
    # pandas stores an index as a column, unless it is a range.
    for index in (cells.schema.pandas_metadata or {}).get("index_columns", ()):
        if isinstance(index, dict) and index["name"] is not None:
            steps = range(index["start"], index["stop"], index["step"])
            if len(steps) == len(cells) and index["name"] not in cells.column_names:
                cells = cells.append_column(str(index["name"]), pa.array(steps))
    names = [
        f"Unnamed: {place}" if name.startswith("__index_level_") else name
        for place, name in enumerate(cells.column_names)
    ]
    choose([describe(names, len(cells))], 0, table)
    return to_frame(cells.rename_columns(names), reading)


def remarks_on(frame: pd.DataFrame) -> list[str]:
    """Sentences on how `read_table` read it."""
    skipped = [f"Skipped {each}." for each in frame.attrs.get("skipped", ())]
    return [*skipped, *frame.attrs.get("doubts", ())]


def read_table(
    path: Path,
    missing: Collection[str] = (),
    text: Collection[str] = (),
    sheet: str | None = None,
    table: int | None = None,
) -> pd.DataFrame:
    """The table, indexed by the row numbers that a spreadsheet would show.

    Cells equal to one of `missing` are empty. The columns named in `text` stay text. `table`
    chooses among several, from 1. `attrs["skipped"]` says what else the file holds, and
    `attrs["doubts"]` what was read but may not be meant.
    """
    suffix, reading = path.suffix.lower(), Reading(missing, text)
    is_large = path.stat().st_size >= MIN_BYTES
    try:
        if suffix in (".parquet", ".pq"):
            return _read_parquet(path, reading, table)
        if suffix == ".mat":
            from goodshape.tables.matlab import read_matlab  # slow to import

            return read_matlab(path, reading, table)
        if suffix in (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"):
            return without_totals(read_workbook(path, reading, sheet, table))
        if is_large and table is None and (frame := read_large(path, reading)) is not None:
            return without_totals(frame)
        data = path.read_bytes() or b"\n"
        content = UnicodeDammit(data, user_encodings=_ENCODINGS).unicode_markup or ""
        if "\0" in content:
            raise ValueError(
                f"{path} is not text in UTF-8, UTF-16 or Windows-1252, nor named as a workbook, "
                "a Parquet file or a MATLAB file."
            )
        return without_totals(parse_text(content, reading, table)[0])
    except (BadZipFile, CalamineError, csv.Error, pd.errors.ParserError, pa.ArrowInvalid) as error:
        raise ValueError(f"{path} is damaged: {error}") from error
