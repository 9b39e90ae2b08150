"""Finding the tables in text: runs of rows that agree in shape and kind, and their names.

The longest run of rows with words in the same cells is a seed. It shows which columns hold values,
and grows up and down over the rows that agree with that. The header is sought above it. The next
seed is then taken from the rows that are left.
"""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby, takewhile

from goodshape.tables.cells import EMPTY, NUMBER, VALUES, WORD
from goodshape.tables.header import find_header, is_unit, merit, names_in
from goodshape.tables.rows import SAMPLE_ROWS, SPACES, Lines, Row

# With the trust in each: spaces split prose and time stamps too. A comma may be a decimal mark.
_SEPARATORS = {"\t": 1.0, ";": 1.0, ",": 0.9, "|": 0.9, SPACES: 0.35}
_HEAD_BYTES, _HEAD_LINES = 1 << 18, 20  # at least, from which the separator is chosen
_MAX_NOTES = 10  # lines in a row, among the data above a seed
_NOTE = re.compile(r"(?i)[^\w<>+-]|end\b|.*:|\S+ \S+ \S").match
_RULE = re.compile(r":?[-=_*]{3,}:?").fullmatch
_TOTAL = re.compile(
    r"(?i)((grand |sub)?totals?|tots/avgs|sums?|summe|gesamt|mean|average|avg|mittelwert)"
    r"\b\W*(\(.*\))?"
).fullmatch
_STATISTIC = re.compile(
    r"(?i)(min(imum)?|max(imum)?|median|count|n|sd|std?\.? ?(dev\w*)?)\W*"
).fullmatch


@dataclass(frozen=True)
class Layout:
    """Where one table lies."""

    header: Row | None
    names: list[str]
    rows: list[Row]
    n_cells: int
    size: float  # about the number of values

    @property
    def n_rows(self) -> int:
        return sum(row.count for row in self.rows)

    @property
    def sides(self) -> Sequence[range | None]:
        """The columns of each table, if empty columns part it into several; else only None."""

        def is_used(place: int) -> bool:
            cells = (row.kinds[place : place + 1].strip() for row in self.rows)
            return bool(self.names[place]) or any(cells)

        runs = (list(run) for used, run in groupby(range(len(self.names)), is_used) if used)
        sides = [range(run[0], run[-1] + 1) for run in runs if len(run) > 1]
        return sides if len(sides) > 1 else [None]


def _commonest(rows: Sequence[Row], lengths: Sequence[int]) -> int:
    counts: Counter[int] = Counter()
    for row, length in zip(rows, lengths, strict=True):
        counts[length] += row.count
    return counts.most_common(1)[0][0]


@dataclass(frozen=True)
class _Profile:
    """What the rows of a run have in common."""

    sample: Sequence[Row]

    @cached_property
    def n_cells(self) -> int:
        return len(self.sample[0].cells)

    @cached_property
    def _kinds(self) -> list[str]:
        padded = (row.kinds.ljust(self.n_cells) for row in self.sample)
        return ["".join(column) for column in zip(*padded, strict=False)]

    @cached_property
    def columns(self) -> list[int]:
        """Those that are not empty."""
        return [place for place, kinds in enumerate(self._kinds) if kinds.strip()]

    @cached_property
    def value_columns(self) -> list[int]:
        return [
            place
            for place, kinds in enumerate(self._kinds)
            if sum(map(kinds.count, VALUES)) > 2 * kinds.count(WORD)
        ]

    @cached_property
    def categories(self) -> set[tuple[int, str]]:
        words = Counter(pair for row in self.sample if row.has_values for pair in _words(row))
        return {pair for pair, count in words.items() if count > 1}

    def tally(self, row: Row) -> tuple[int, int]:
        """How many of the row's cells speak for its being data, and how many against."""
        if all(map(_RULE, row.filled)):
            return 0, 0
        kinds = "".join(row.kinds[place : place + 1] for place in self.value_columns)
        against = kinds.count(WORD)
        known = sum(pair in self.categories for pair in _words(row))
        return len(kinds) - against - kinds.count(EMPTY) + known, against

    def has_shape(self, row: Row) -> bool:
        return len(row.cells) == self.n_cells or len(row.kinds) == self.columns[-1] + 1

    def is_sure(self, row: Row) -> bool:
        """Whether the row is data even if it stands apart from the run."""
        if not self.value_columns:
            return self.has_shape(row) and 2 * len(row.filled) > len(self.columns)
        pro, contra = self.tally(row)
        return self.has_shape(row) and pro > contra and not self.is_summary(row)

    def is_typical(self, row: Row) -> bool:
        """Whether it also has words only where the run has them."""
        return self.is_sure(row) and all(
            (place in self.columns and place not in self.value_columns) or place > self.columns[-1]
            for place, _ in _words(row)
        )

    def agrees(self, row: Row) -> bool:
        """Whether the row is data if it adjoins the run."""
        pro, contra = self.tally(row)
        return self.is_sure(row) or (pro > 0 and not contra)

    def could_name(self, row: Row, min_merit: float = 0.6) -> bool:
        pro, contra = self.tally(row)
        return contra > pro and merit(row, self.columns, self.n_cells) > (0.6 if pro else min_merit)

    def is_summary(self, row: Row) -> bool:
        """Whether it has a label such as Total in place of a value."""
        place, label = row.cells.index(row.filled[0]), row.filled[0]
        return place in self.value_columns and bool(_TOTAL(label) or _STATISTIC(label))

    def is_flawed(self, row: Row) -> bool:
        """Whether a row that does not agree is still data, with words in place of values."""
        pro, contra = self.tally(row)
        if not self.has_shape(row) or self.is_summary(row) or row.filled[0].endswith(":"):
            return False
        if all(_RULE(cell) for cell in row.filled):
            return False
        if not contra:
            is_new = any(place == 0 for place, _ in self.categories)  # known ones agree
            return (
                pro > 0
                or len(row.filled) > 1
                or not row.kinds.startswith(WORD)
                or not (is_new or _NOTE(row.filled[0]))
            )
        is_full = len(row.filled) >= len(self.columns) or row.kinds[0] in VALUES
        return is_full and (contra == 1 or pro > 0 or len(set(row.filled)) == 1)


def _words(row: Row) -> list[tuple[int, str]]:
    return [(place, row.cells[place]) for place, kind in enumerate(row.kinds) if kind == WORD]


def _worth(row: Row) -> float:
    return row.count * (sum(map(row.kinds.count, VALUES)) + 0.1 * row.kinds.count(WORD))


def _top(rows: Sequence[Row], start: int, profile: _Profile) -> int:
    """The first row of the run that holds `start`. Notes may interrupt it, but names end it."""
    top, n_notes = start, 0
    for place in reversed(range(start)):
        row = rows[place]
        if not row.kinds:
            continue
        if place == top - 1:
            # Names do not repeat, so a word that does is a flaw in the data.
            repeats = place > 0 and not set(_words(row)).isdisjoint(_words(rows[place - 1]))
            is_no_header = (repeats and row.has_values) or not profile.tally(row)[1]
            is_data = profile.agrees(row) or (is_no_header and profile.is_flawed(row))
        else:
            # Among text alone, a title or a note is known only by its shape.
            is_data = profile.is_typical(row) and bool(profile.value_columns or not n_notes)
        if is_data:
            top, n_notes = place, 0
        elif n_notes == _MAX_NOTES or profile.could_name(row, 0.3):
            break
        else:
            n_notes += 1
    return top


def _data_from(rows: Sequence[Row], header: Row | None, profile: _Profile) -> list[Row]:
    """The rows of data up to the next table's names. Notes, and the same names, may interrupt."""
    data: list[Row] = []
    gap: list[Row] = []
    for row in rows:
        if not row.kinds or (header and row.filled == header.filled):
            gap.append(row)
        elif not gap and (profile.agrees(row) or profile.is_flawed(row)):
            data.append(row)
        elif gap and profile.is_typical(row):
            notes = [each for each in gap if each.kinds]
            is_repeat = header and any(each.filled == header.filled for each in notes)
            if not is_repeat:
                if any(map(profile.could_name, notes)):
                    break
                data += [each for each in notes if profile.agrees(each) and profile.has_shape(each)]
            data.append(row)
            gap = []
        elif len(gap) > SAMPLE_ROWS:
            break
        else:
            gap.append(row)
    return data


def _without_footer(data: list[Row], profile: _Profile) -> list[Row]:
    """Without closing totals, whose label may stand in a column of text, and labelled notes."""
    labels = Counter(row.filled[0] for row in data)

    def closes(row: Row) -> bool:
        label = row.filled[0]
        is_note = profile.tally(row)[1] > 0 and len(row.filled) < len(profile.columns)
        is_note &= row.kinds[0] == WORD and 0 in profile.value_columns
        return labels[label] == 1 and bool(_TOTAL(label) or _STATISTIC(label) or is_note)

    footer = list(takewhile(closes, data[:0:-1]))
    if len(footer) == 1 and _STATISTIC(footer[0].filled[0]):  # Max may be somebody's name
        return data
    return data[: len(data) - len(footer)]


def _heads_its_run(row: Row, profile: _Profile) -> bool:
    """Whether a row that agrees with the data is their names, as wavelengths may be."""
    if not profile.value_columns or profile.tally(row)[1]:
        return True
    values = [cell for cell, kind in zip(row.cells, row.kinds, strict=False) if kind in VALUES]
    ordered = sorted(set(values), key=lambda cell: (len(cell.split(".")[0]), cell))
    is_new = WORD in row.kinds and not profile.categories.intersection(_words(row))
    return is_new and len(values) > 1 and values in (ordered, ordered[::-1])


def _is_data_under_names(row: Row, profile: _Profile) -> bool:
    """Whether a line between the names and the run is a flawed row, and not units or a marker."""
    if not row.kinds or not profile.is_flawed(row):
        return False
    pro, contra = profile.tally(row)
    units = any(is_unit(cell) for cell in row.filled if cell != "1")
    return not units if contra <= 1 else pro > (row.cells.count("1") if units else 0)


def _grow(rows: Sequence[Row], start: int) -> Layout:
    """The table that holds row `start`, among rows that no other table has claimed."""
    ahead = rows[start : start + SAMPLE_ROWS]
    alike = list(takewhile(lambda row: len(row.cells) == len(ahead[0].cells) and row.kinds, ahead))
    profile = _Profile(alike)
    top = _top(rows, start, profile)
    header = None
    if profile.value_columns:
        above = [
            row
            for row in rows[max(top - SAMPLE_ROWS, 0) : top]
            if not row.has_values or (_heads_its_run(row, profile) and not profile.is_summary(row))
        ]
        header = find_header(above, profile.columns, profile.n_cells)
    if header:
        first = rows.index(header) + 1
        flawed = [row for row in rows[first:top] if _is_data_under_names(row, profile)]
    else:
        flawed = []
        while not profile.value_columns and top < start and not profile.is_sure(rows[top]):
            top += 1  # a padded title
        if _heads_its_run(rows[top], profile):
            header, top = rows[top], top + 1
    data = _without_footer(flawed + _data_from(rows[top:], header, profile), profile)
    if not data:
        names = names_in(header, profile.n_cells) if header else []
        return Layout(header, names, [], profile.n_cells, 0.01 * len(names))

    n_cells = _commonest(data, [len(row.cells) for row in data])
    width = _commonest(data, [len(row.kinds) for row in data])
    size = sum(map(_worth, data))
    keys = [row.cells[0] for row in data if row.count == 1]
    is_keyed = len(set(keys)) == len(keys)
    if n_cells == 1:
        size *= 0.4 if profile.value_columns else 0.05
    elif len(profile.value_columns) <= 1 and 0 not in profile.value_columns:
        size *= 0.2 if is_keyed or profile.value_columns else 1  # as in a list of settings
    if not header:
        return Layout(None, [], data, n_cells, size / 5)

    if n_cells > 1:
        size *= max(merit(header, profile.columns, n_cells), 0.6) ** 2
    place = rows.index(header)
    is_commented = place > 0 and "".join(rows[place - 1].cells)[:1] == header.cells[0][:1]
    names = names_in(header, n_cells, is_commented)
    is_counted = all(row.kinds[0] != NUMBER or row.cells[0].isdigit() for row in data)
    has_row_names = len(names) == width - 1 and is_keyed and is_counted
    return Layout(header, [""] * has_row_names + names, data, n_cells, size)


def _joined(tables: list[Layout]) -> list[Layout]:
    """A table goes on under the same names, as after a logger's restart."""
    joined: list[Layout] = []
    last = None  # the place of the last table with names and data
    for table in tables:
        if last is not None and joined[last].names == table.names:
            first = joined[last]
            joined[last] = replace(
                first, rows=first.rows + table.rows, size=first.size + table.size
            )
            continue
        if table.header and table.rows:
            last = len(joined)
        joined.append(table)
    return joined


def find_tables(rows: Sequence[Row]) -> list[Layout]:
    """In the order of the file."""

    def shape(place: int) -> tuple[int, list[int]]:
        return len(rows[place].cells), [column for column, _ in _words(rows[place])]

    used = (place for place, row in enumerate(rows) if row.kinds)
    seeds = [list(run) for _, run in groupby(used, shape)]
    seeds.sort(key=lambda run: (not rows[run[0]].has_values, -sum(_worth(rows[i]) for i in run)))
    places = {row.number: place for place, row in enumerate(rows)}
    tables, claimed = {}, bytearray(len(rows))
    for start, *_ in seeds:
        if claimed[start]:
            continue
        low, high = claimed.rfind(1, 0, start) + 1, (claimed + b"\1").find(1, start)
        table = _grow(rows[low:high], start - low)
        own = [places[row.number] for row in (table.header, *table.rows) if row] or [start]
        claimed[own[0] : own[-1] + 1] = b"\1" * (own[-1] + 1 - own[0])
        tables[own[0]] = table
    return _joined([tables[place] for place in sorted(tables)])


def find_separator(data: bytes, missing: Collection[str]) -> str:
    """The one that gives the largest table at the start of the text."""
    stop = 0
    for _ in range(_HEAD_LINES):
        stop = data.find(b"\n", stop) + 1 or len(data)
    head = data[: max(stop, data.rfind(b"\n", 0, _HEAD_BYTES) + 1)]

    def size(separator: str) -> float:
        tables = find_tables(list(Lines(head, separator).rows(missing)))
        return _SEPARATORS[separator] * max((table.size for table in tables), default=0)

    # Tabs are always tried, for a table of one column.
    return max((each for each in _SEPARATORS if each == "\t" or each.encode() in head), key=size)
