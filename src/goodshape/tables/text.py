"""Reading a table from delimited text."""

import io
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from goodshape.arrays import Array
from goodshape.data.table import listed
from goodshape.tables.cells import NUMBER, decimal_mark, kind_of
from goodshape.tables.choice import choose, describe, join
from goodshape.tables.columns import Reading, to_frame
from goodshape.tables.layout import Layout, find_separator, find_tables
from goodshape.tables.rows import SPACES, Lines, Row

_DECIMAL_SAMPLE = 300  # rows


@dataclass(frozen=True)
class Dialect:
    separator: str
    decimal: str
    n_lines_above: int


def _described(layout: Layout, side: range | None) -> str:
    if side is None:
        return describe(layout.names, layout.n_rows)
    names = [name for place in side if (name := layout.names[place])]
    return f"columns {side.start + 1} to {side.stop}: {listed(names, 4)}"


def _chosen(
    tables: list[Layout], table: int | None
) -> tuple[Layout, range | None, list[str], list[str]]:
    """A table, its columns if it is one of several side by side, what is skipped, and doubts."""
    largest = max(tables, key=lambda each: each.size)
    if not largest.header and table is None:
        raise ValueError(
            "The table has no row of column names, or one that does not match its columns."
        )
    # Lines of prose, and a setting or two, are not offered as tables.
    offered = [
        (each, side)
        for each in tables
        if each.header
        and (
            each is largest
            or (min(len(each.names), each.n_rows) > 1 and any(row.has_values for row in each.rows))
        )
        for side in each.sides
    ]
    descriptions = [_described(*each) for each in offered]
    own = [place for place, (each, _) in enumerate(offered) if each is largest]
    names = list(filter(None, largest.names))
    # An empty column may only set the inputs off from the targets, unless names repeat.
    if table is None and len(own) > 1 and len(set(names)) == len(names):
        return largest, None, *join(descriptions, own)
    place, notes = choose(descriptions, own[0] if own else 0, table)
    return *offered[place], notes, []


def _skipped(rows: Sequence[Row], layout: Layout) -> list[str]:
    """Every line that is neither names nor data is counted, and those near the data are quoted."""
    assert layout.header
    kept = {row.number for row in layout.rows} | {layout.header.number}
    first, last = (layout.rows[0].number, max(kept)) if layout.rows else (max(kept),) * 2
    places: dict[str, list[Row]] = {}
    for row in rows:
        if row.kinds and row.number not in kept:
            if row.number < first:
                where = (
                    "above the header" if row.number < layout.header.number else "under the header"
                )
            else:
                where = "among the data" if row.number < last else "below the data"
            places.setdefault(where, []).append(row)
    notes = []
    for where, lines in places.items():
        quoted = [f"row {row.number}: {', '.join(row.filled)[:40]!r}" for row in lines]
        examples = "" if where.startswith("above") else f" ({listed(quoted, 3)})"
        notes.append(f"{sum(row.count for row in lines):,} line(s) {where}{examples}")
    return notes


def _cells(lines: Lines, rows: Sequence[Row], n_names: int) -> list[pa.ChunkedArray]:
    """The rows' columns, as text."""
    if not rows:
        return [pa.chunked_array([], pa.string())] * n_names
    view, lengths = memoryview(lines.data), {len(row.cells) for row in rows}
    whole = view[rows[0].start : rows[-1].stop]
    is_unbroken = sum(row.stop - row.start for row in rows) == len(whole)
    data = whole if is_unbroken else b"".join(view[row.start : row.stop] for row in rows)
    n_cells, separator = max(n_names, *lengths), lines.separator
    if lengths == {n_cells} and not lines.is_spaced:
        names = list(map(str, range(n_cells)))
        with suppress(pa.ArrowInvalid):  # Arrow is the faster, but its rows must be of one length
            return csv.read_csv(
                pa.BufferReader(pa.py_buffer(data)),
                csv.ReadOptions(column_names=names, block_size=1 << 22, use_threads=False),
                csv.ParseOptions(
                    delimiter=separator,
                    newlines_in_values=lines.has_quotes,
                    ignore_empty_lines=False,
                ),
                csv.ConvertOptions(
                    check_utf8=False, column_types=dict.fromkeys(names, pa.string())
                ),
            ).columns
    # The first line sets the width: room for cells too many, which are then named by their row.
    widest = separator.join('""' for _ in range(n_cells + 4)) + "\n"
    frame = pd.read_csv(
        io.BytesIO(widest.encode() + data),
        sep=r"\s+" if separator == SPACES else separator,
        header=None,
        skipinitialspace=True,
        skip_blank_lines=False,
        na_filter=False,
        dtype=str,
    )
    return [pa.chunked_array(pa.array(cells[1:], pa.string())) for _, cells in frame.items()]


def _is_filled(cells: pa.ChunkedArray) -> Array:
    return np.asarray(pc.not_equal(pc.utf8_trim_whitespace(cells), ""))


def _check_surplus(surplus: list[pa.ChunkedArray], numbers: Array, separator: str) -> list[str]:
    """Words after the last column of aligned text are remarks. Other cells there are an error."""
    remarks: set[str] = set()
    for cells in surplus:
        filled = _is_filled(cells)
        texts = cells.filter(filled).to_pylist()
        for number, cell in zip(numbers[filled], texts, strict=True):
            if separator != SPACES or kind_of(cell) == NUMBER or filled.mean() > 0.5:
                raise ValueError(f"Row {number} has more cells than the header has names.")
        remarks.update(texts)
    return [f"remarks after the last column ({listed(sorted(remarks), 3)})"] * bool(remarks)


def parse_text(
    text: str, reading: Reading, table: int | None = None, separator: str = ""
) -> tuple[pd.DataFrame, Dialect | None]:
    """One of the tables in `text`, and its dialect if it is plain CSV down to the last line."""
    data = text.encode()
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    data = data if data.endswith(b"\n") else data + b"\n"
    lines = Lines(data, separator or find_separator(data, reading.missing))
    rows = list(lines.rows(reading.missing))
    if not any(row.kinds for row in rows):
        raise ValueError("The table is empty.")
    layout, side, others, doubts = _chosen(find_tables(rows), table)
    notes, n_names = _skipped(rows, layout) + others, len(layout.names)

    columns = _cells(lines, layout.rows, n_names)
    if side:  # the other columns become empty and unnamed, which keeps these in their places
        blank = pa.chunked_array([pa.repeat("", len(columns[0]))])
        columns = [cells if place in side else blank for place, cells in enumerate(columns)]
        names = [name if place in side else "" for place, name in enumerate(layout.names)]
        layout = replace(layout, names=names)
    spans = [np.arange(row.number, row.number + row.count) for row in layout.rows]
    numbers = np.concatenate([np.empty(0, int), *spans])
    is_empty = np.ones(len(numbers), bool)
    for cells in columns:
        if is_empty.any():
            is_empty &= ~_is_filled(cells)
    if is_empty.any():
        columns, numbers = [cells.filter(~is_empty) for cells in columns], numbers[~is_empty]
    if len(numbers):
        among = sum(
            row.count for row in rows if row.kinds and numbers[0] <= row.number <= numbers[-1]
        )
        if count := numbers[-1] - numbers[0] + 1 - among + is_empty.sum():
            notes.append(f"{count:,} empty row(s)")

    notes += _check_surplus(columns[n_names:], numbers, lines.separator)
    if lines.separator == SPACES and len(numbers):
        filled = _is_filled(columns[min(n_names, layout.n_cells) - 1])
        if not filled.all():
            raise ValueError(
                f"Row {numbers[~filled][0]} lacks a cell, and spaces cannot show which."
            )
    named = [
        (name or f"Unnamed: {place}", cells)
        for place, (name, cells) in enumerate(zip(layout.names, columns, strict=False))
        if name or _is_filled(cells).any()
    ]
    step = len(numbers) // _DECIMAL_SAMPLE + 1
    sample = (cells[::step].to_pylist() for _, cells in named)
    cells = pa.Table.from_arrays([each for _, each in named], [name for name, _ in named])
    decimal = decimal_mark(sample, lines.separator)
    frame = to_frame(cells, reading, decimal)
    frame.index = pd.Index(numbers)
    frame.attrs["skipped"] = notes + frame.attrs["skipped"]
    frame.attrs["doubts"] = doubts
    runs_to_end = len(numbers) and numbers[0] + len(numbers) == rows[-1].number + 1
    if side or not runs_to_end or decimal in ("", lines.separator) or lines.is_spaced:
        return frame, None
    n_lines_above = lines.data.count(b"\n", 0, layout.rows[0].start)
    return frame, Dialect(lines.separator, decimal, n_lines_above)
