"""What one cell of text holds: a number, a date, a word, or nothing."""

import re
from collections.abc import Iterable
from functools import lru_cache

# The kinds of cell. A reading is a value but no plain number, such as a date, 12% or <0.05.
EMPTY, ABSENT, NUMBER, READING, WORD = " ?nrw"
VALUES = NUMBER + READING

SHEET_ERRORS = ("#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!", "#SPILL!")
# Empty in a column of numbers, but possibly a category's name in a column of text.
NO_NUMBER = (
    *("NA", "N/A", "n/a", "NaN", "nan", "NAN", "-nan", "NULL", "null", "None", "<NA>", "NaT"),
    *("---", "***", "#NV", "#WERT!", "#ZAHL!"),
)


def number_pattern(decimal: str) -> str:
    """A number with this decimal mark, whose thousands may be grouped by the other one."""
    mark, other = re.escape(decimal), "," if decimal == "." else r"\."
    digits = rf"(?:[1-9]\d{{0,2}}(?:[{other} '{chr(0xA0)}{chr(0x202F)}]\d{{3}})+|\d+)"
    return rf"[-+−]?(?:{digits}(?:{mark}\d*)?|{mark}\d+)(?:[eE][-+−]?\d+)?"


_WITH_POINT, _WITH_COMMA = (re.compile(number_pattern(mark)).fullmatch for mark in ".,")
_READING = re.compile(
    r"[<>≤≥$€£]? ?[-+]?\d(?: ?[-+\d.,:/T])* ?(?:[%*#€Z]|[AP]M|UTC|GMT)?"
    r"|\d\d?[- ][a-z]{3}[- ]\d\d[\d:. ]*|[-+]?inf|n\.[ad]\.|\?",
    re.IGNORECASE,
).fullmatch


@lru_cache(maxsize=4096)
def kind_of(cell: str) -> str:
    """
    >>> [kind_of(cell) for cell in ("1,5", "01.02.2024", "NAN", "load")]
    ['n', 'r', '?', 'w']
    """
    if not cell:
        return EMPTY
    if _WITH_POINT(cell) or _WITH_COMMA(cell):
        return NUMBER
    if cell in NO_NUMBER or cell in SHEET_ERRORS:
        return ABSENT
    return READING if _READING(cell) else WORD


def decimal_mark(columns: Iterable[Iterable[str]], separator: str) -> str:
    """The mark of most columns. Empty if only cells such as 1,234 could tell.

    A tie goes to the comma, since 10.30 beside 6,1 is a time.
    """
    votes, is_unclear = [], False
    for column in columns:
        marked = {cell.strip() for cell in column if "," in cell or "." in cell}
        points, commas = set(filter(_WITH_POINT, marked)), set(filter(_WITH_COMMA, marked))
        is_unclear |= any("," in cell for cell in commas)
        if points != commas:
            votes.append("," if len(commas) > len(points) else ".")
    if votes:
        return max(",." if separator != "," else ".,", key=votes.count)
    return "." if not is_unclear else "," if separator == ";" else ""
