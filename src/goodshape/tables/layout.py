"""Finding a table's layout in text: its separator, header, units row and decimal mark."""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice

SPACES = " "
_SEPARATORS = ("\t", ";", ",", "|", SPACES)  # a comma may be a decimal mark, so it comes late
_SAMPLE_ROWS = 300


def number_pattern(decimal: str) -> str:
    """A number with this decimal mark, whose thousands may be grouped by the other one."""
    mark, other = re.escape(decimal), "," if decimal == "." else r"\."
    digits = rf"(?:[1-9]\d{{0,2}}(?:[{other} '\u00a0\u202f]\d{{3}})+|\d+)"
    return rf"[-+\u2212]?(?:{digits}(?:{mark}\d*)?|{mark}\d+)(?:[eE][-+]?\d+)?"


_WITH_POINT, _WITH_COMMA = (re.compile(number_pattern(mark)).fullmatch for mark in ".,")


@dataclass(frozen=True)
class Layout:
    separator: str
    names: list[str]
    first_row: int  # of data, from 0
    n_fields: int
    decimal: str  # empty if cells such as 1,234 could be either
    skipped: list[str]  # what lay before the data, in words


def _is_number(cell: str) -> bool:
    return bool(_WITH_POINT(cell) or _WITH_COMMA(cell))


def _rows(text: str, separator: str) -> list[list[str]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    return [[cell.strip() for cell in row] for row in islice(reader, _SAMPLE_ROWS)]


def _used(row: list[str]) -> int:
    """The row's length without trailing separators."""
    return max((place + 1 for place, cell in enumerate(row) if cell), default=0)


def _header(rows: list[list[str]], separator: str) -> int | None:
    """The first row that names nearly all the columns of the rows below. Titles have fewer."""
    lengths = [_used(row) if separator == SPACES else len(row) for row in rows if any(row)]
    if not lengths:
        return None
    length, count = Counter(lengths[::-1]).most_common(1)[0]
    if length < 2 or 2 * count < len(lengths):
        return None
    width = Counter(_used(row) for row in rows[::-1] if any(row)).most_common(1)[0][0]
    for place, row in enumerate(rows):
        named = sum(map(bool, row))
        is_wide = _used(row) == length if separator == SPACES else width <= _used(row) <= length + 1
        if is_wide and named >= max(1, min(_used(row) - 1, 0.75 * _used(row))):
            return place
    return None


def _is_units(row: list[str], below: list[list[str]]) -> bool:
    """Whether `row` has words just where the rows below have numbers."""
    columns = zip(
        *(other for other in below if len(other) >= _used(row) and any(other)), strict=False
    )
    over = [
        cell
        for cell, column in zip(row, columns, strict=False)
        if 2 * sum(map(_is_number, column)) > len(column)
    ]
    words = [cell for cell in over if cell and cell != "1"]
    # One word alone could be a stray cell of the first row of data.
    is_clear = len(words) > 1 or any(word[0] in "[(" for word in words)
    return (
        is_clear
        and not any(map(_is_number, words))
        and not {"na", "nan", "n/a"} & {w.lower() for w in words}
    )


def _decimal(rows: list[list[str]], separator: str) -> str:
    cells = {cell for row in rows for cell in row if "," in cell or "." in cell}
    points = sum(bool(_WITH_POINT(cell)) and not _WITH_COMMA(cell) for cell in cells)
    commas = sum(bool(_WITH_COMMA(cell)) and not _WITH_POINT(cell) for cell in cells)
    if points or commas:
        return "," if commas > points else "."
    if not any("," in cell and _is_number(cell) for cell in cells):
        return "."
    return "," if separator == ";" else ""


def find_layout(text: str) -> Layout:
    start = text[: 1 << 20]
    for separator in _SEPARATORS:
        rows = _rows(start, separator)
        header = _header(rows, separator)
        # Numbers in a header mean that the true one was taken for a title, or is absent.
        doubts = any if header else all
        if header is not None and not doubts(_is_number(cell) for cell in rows[header] if cell):
            break
    else:
        separator, rows = "\t", _rows(start, "\t")
        header = next(place for place, row in enumerate(rows) if any(row))
        if len(rows[header]) > 1 or re.fullmatch(r"[-+\d.,;eE\s]+", rows[header][0]):
            raise ValueError(
                "The table has no row of column names, or one that does not match its columns."
            )

    skipped = [f"{header} line(s) above the header"] if any(map(any, rows[:header])) else []
    first = next((place for place in range(header + 1, len(rows)) if any(rows[place])), len(rows))
    if first < len(rows) and _is_units(rows[first], rows[first + 1 : first + 30]):
        skipped.append(f"a row of units ({', '.join(filter(None, rows[first][:3]))}, ...)")
        first += 1
    names = [" ".join(name.split()) for name in rows[header][: _used(rows[header])]]
    n_fields = max(len(names), *map(len, rows[header:]))
    return Layout(separator, names, first, n_fields, _decimal(rows[first:], separator), skipped)
