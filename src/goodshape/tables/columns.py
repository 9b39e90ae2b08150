"""Arrow columns from any source as columns of numbers, truth values, dates, times or text."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from goodshape.data.table import plain_name
from goodshape.tables.cells import NO_NUMBER, SHEET_ERRORS, number_pattern

_TRUTHS = ("True", "TRUE", "true", "False", "FALSE", "false")
_FOOTNOTE = r"[*#]?"  # as on the estimated values of weather services


@dataclass(frozen=True)
class Reading:
    """How the user wants cells read."""

    missing: Collection[str] = ()  # these are empty
    text: Collection[str] = ()  # the columns that stay text


def _without(cells: pa.ChunkedArray, texts: Collection[str]) -> pa.ChunkedArray:
    return pc.if_else(pc.is_in(cells, pa.array(list(texts), cells.type)), None, cells)


def _plain_numbers(cells: pa.ChunkedArray, decimal: str) -> pd.Series | None:
    """The quick way, if every cell is a number with no marks but the decimal one."""
    if decimal == ",":
        if pc.any(pc.match_substring(cells, ".")).as_py():
            return None
        cells = pc.replace_substring(cells, ",", ".")
    for dtype in (pa.int64(), pa.float64()):
        with suppress(pa.ArrowInvalid):
            cells[:100].cast(dtype)  # a cast is slow to fail
            return cells.cast(dtype).to_pandas()
    return None


def _from_text(cells: pa.ChunkedArray, name: str, decimal: str, notes: list[str]) -> pd.Series:
    known = _without(cells, NO_NUMBER)
    if (numbers := _plain_numbers(known, decimal)) is not None:
        return numbers
    distinct = pc.unique(known).drop_null()
    if pc.all(pc.is_in(distinct, pa.array(_TRUTHS, distinct.type))).as_py():
        return _truths(known.cast(pa.bool_()))
    pattern = f"^{number_pattern(decimal or '.')}{_FOOTNOTE}$"
    if not pc.any(pc.match_substring_regex(distinct, pattern)).as_py():
        return cells.to_pandas()

    spelt = pc.if_else(pc.match_substring_regex(known, pattern), known, None)
    if not decimal and len(unclear := spelt.filter(pc.match_substring(spelt, ","))):
        raise ValueError(
            f"In column {name!r}, the comma of {unclear[0].as_py()!r} could mark decimals or "
            "thousands."
        )
    if count := pc.sum(pc.match_substring_regex(spelt, "[*#]$")).as_py():
        notes.append(f"the mark * or # after {count:,} number(s) of {name}")
    digits = pc.replace_substring(spelt, "−", "-")
    digits = pc.replace_substring_regex(digits, rf"[^-+\deE{decimal or '.'}]", "")
    numbers = pc.replace_substring(digits, ",", ".").cast(pa.float64()).to_pandas()
    if spelt.null_count == known.null_count:
        return numbers
    return known.to_pandas().astype(object).mask(numbers.notna(), numbers)


def _truths(cells: pa.ChunkedArray) -> pd.Series:
    return cells.to_pandas().astype("boolean" if cells.null_count else bool)


def _without_codes(numbers: pd.Series, missing: Collection[str], decimal: str) -> pd.Series:
    """-999 is also -999.0."""
    texts = pd.Series([each.replace(decimal or ".", ".") for each in missing], dtype=object)
    codes = pd.to_numeric(texts, errors="coerce").dropna().to_numpy(np.float64)
    if numbers.dtype.kind == "f":
        codes = codes.astype(numbers.dtype)
    return numbers.mask(numbers.isin(codes)) if len(codes) else numbers


def _column(
    cells: pa.ChunkedArray,
    name: str,
    is_text: bool,
    missing: Collection[str],
    decimal: str,
    notes: list[str],
) -> pd.Series | None:
    dtype = cells.type
    if types.is_dictionary(dtype):
        column = _column(cells.cast(dtype.value_type), name, True, missing, decimal, notes)
        return None if column is None else column.astype("category")
    if types.is_string(dtype) or types.is_large_string(dtype):
        if not (is_text or missing) and (numbers := _plain_numbers(cells, decimal)) is not None:
            return numbers
        cells = _without(pc.utf8_trim_whitespace(cells), ["", *SHEET_ERRORS, *missing])
        return cells.to_pandas() if is_text else _from_text(cells, name, decimal, notes)
    if types.is_boolean(dtype):
        return _truths(cells)
    if types.is_integer(dtype) or types.is_floating(dtype):
        return cells.to_pandas()
    if types.is_decimal(dtype) or types.is_null(dtype):
        return cells.cast(pa.string()).cast(pa.float64()).to_pandas()
    if types.is_time(dtype):
        microseconds = cells.cast(pa.time64("us"), safe=False).cast(pa.int64())
        return microseconds.cast(pa.duration("us")).to_pandas()
    if types.is_date(dtype) or types.is_timestamp(dtype) or types.is_duration(dtype):
        return cells.to_pandas(date_as_object=False)
    return None


def to_frame(table: pa.Table, reading: Reading, decimal: str = ".") -> pd.DataFrame:
    """With rows numbered from 1, and what could not be used in `attrs["skipped"]`."""
    texts = set(map(plain_name, reading.text))
    columns: dict[str, pd.Series] = {}
    notes: list[str] = []
    for name, cells in zip(table.column_names, table.columns, strict=True):
        if name in columns:
            raise ValueError(f"There is more than one column named {name!r}.")
        column = _column(cells, name, plain_name(name) in texts, reading.missing, decimal, notes)
        if column is None:
            notes.append(f"the column {name}, which holds {cells.type}")
        elif reading.missing and column.dtype.kind in "iuf":
            columns[name] = _without_codes(column, reading.missing, decimal)
        else:
            columns[name] = column
    frame = pd.DataFrame(columns, copy=False)
    frame.index = pd.RangeIndex(1, len(frame) + 1)
    frame.attrs.update(skipped=notes, doubts=[])
    return frame
