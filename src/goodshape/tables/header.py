"""Which of the lines above a run of data names its columns."""

import re
from collections.abc import Sequence

from goodshape.tables.cells import ABSENT, EMPTY, WORD
from goodshape.tables.rows import Row

MAX_LINES_BETWEEN = 3
_UNIT = re.compile(
    r"[\[(].*[\])]|[-%#1]|°.*|(?i:deg ?\w*|volts?|amps?|ohms?|sec(ond)?s?|hours?|days?|units?)"
    r"|[numµμckMGh]?(?:[mgsVAWNJKl]|Pa|Hz|bar|mol)(?:\^?[23²³])?(?:/\w{1,3}\^?\d?)?|rpm|ppm|min|Avg|Smp|Tot|Min|Max"
).fullmatch
_COMMENT = re.compile(r"(?:#+(?! of )|//+|[!;%*]+(?=\s|$))\s*")


def is_unit(cell: str) -> bool:
    return bool(_UNIT(cell))


def _is_comment(row: Row) -> bool:
    return bool(_COMMENT.match(row.cells[0]))


def names_in(row: Row, n_cells: int, is_commented: bool = False) -> list[str]:
    """The row's cells as names, without the mark that makes the line a comment."""
    names = [" ".join(cell.split()) for cell in row.cells[: len(row.kinds)]]
    mark = _COMMENT.match(names[0])
    if mark and mark.end() == len(names[0]):  # alone, # may name a counter
        return names[1:] if row.is_aligned and len(names) == n_cells + 1 else names
    if mark and (is_commented or names[0][0] in "#/"):
        names[0] = names[0][mark.end() :]
    return names


def merit(row: Row, columns: Sequence[int], n_cells: int) -> float:
    """About 1 for a different word over each of the data's `columns`, and 0 for no header."""
    names = names_in(row, n_cells)
    kinds, width = row.kinds[len(row.kinds) - len(names) :], columns[-1] + 1
    if WORD not in kinds or len(names) < max(width - 1, min(width, 2)):
        return 0.0
    shift = max(width - len(names), 0)  # R gives the column of row names no name
    worth = {WORD: 1.0, ABSENT: 0.8, EMPTY: 0.0}
    over = {
        names[place - shift]: worth.get(kinds[place - shift], 0.5)
        for place in columns
        if place >= shift
    }
    if len(list(filter(None, names))) < min(len(columns), 2) - (kinds[0] == EMPTY):
        return 0.0
    units = sum(map(is_unit, over)) / len(columns)
    prose = any(name.endswith((":", "=")) or ": " in name for name in names[:2])
    spare = sum(map(bool, names[width:])) / len(names) + 2 * max(len(names) - n_cells, 0) / width
    has_row_names = columns[0] == 0 and (shift or kinds[0] == EMPTY)
    share = (sum(over.values()) + 0.6 * has_row_names) / len(columns)
    return max(share - 0.25 * units - 0.15 * prose - 0.15 * min(spare, 2), 0.01)


def find_header(above: Sequence[Row], columns: Sequence[int], n_cells: int) -> Row | None:
    """The best of the nearest lines. Among equals it is the upper, since units follow names."""
    best, most, penalty, n_seen = None, 0.2, 0.0, 0
    for row in reversed(above):
        if not row.kinds:
            penalty += 0.02 if best else 0
            continue
        score = merit(row, columns, n_cells)
        if (
            best
            and _is_comment(row)
            and _is_comment(best)
            and not any(map(is_unit, best.filled[1:]))
        ):
            penalty += 0.02  # comments end with the names
        if score - penalty >= most:
            best, most = row, score - penalty
        if best and (not score or row.has_values):
            penalty += 0.3
        if (n_seen := n_seen + 1) > MAX_LINES_BETWEEN:
            break
    return best
