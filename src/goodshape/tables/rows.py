"""Splitting text into rows of cells, and passing quickly over long stretches of like rows."""

import csv
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from goodshape.tables.cells import ABSENT, NO_NUMBER, NUMBER, READING, WORD, kind_of

SPACES = " "
SAMPLE_ROWS = 40  # of a stretch, that are split one by one
_LAST_ROWS = 8  # likewise, since totals may be among them
_CHECKED_CELLS = 6  # of each row between those
_MAX_LINES_IN_A_ROW = 200


@dataclass(frozen=True)
class Row:
    """One row, or a stretch of `count` rows that are like its `cells`."""

    cells: list[str]
    kinds: str  # of the cells, up to the last that is not empty
    number: int  # from 1, as a spreadsheet would show
    start: int  # in bytes
    stop: int
    is_aligned: bool  # by spaces or tabs
    count: int = 1

    @cached_property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]

    @property
    def has_values(self) -> bool:
        return NUMBER in self.kinds or READING in self.kinds


class Lines:
    """UTF-8 text in which every line ends with a line feed."""

    def __init__(self, data: bytes, separator: str) -> None:
        if separator != ",":  # a spreadsheet that took the lines for CSV pads them with commas
            data = re.sub(rb",+\n", b"\n", data) if b",\n" in data else data
        if separator == SPACES:
            data = data.replace(b"\t", b" ")
        self.data, self.separator = data, separator
        ends = np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n"))
        self._offsets = np.append(0, ends + 1).astype(np.int64)
        buffers = [None, pa.py_buffer(self._offsets), pa.py_buffer(data)]
        self._lines = pa.Array.from_buffers(pa.large_string(), len(ends), buffers)

    def _line(self, place: int) -> str:
        return self.data[self._offsets[place] : self._offsets[place + 1]].decode()

    def _split(self, place: int) -> tuple[list[str], int]:
        """The cells of the row that starts at this line, and how many lines it takes."""
        line = self._line(place).rstrip(" \n")
        dialect: dict = {"delimiter": self.separator, "skipinitialspace": True}
        cells = next(csv.reader([line + "\n"], **dialect))
        if not (cells and cells[-1].endswith("\n")):
            return cells, 1
        stop = min(place + _MAX_LINES_IN_A_ROW, len(self._lines))
        reader = csv.reader(map(self._line, range(place, stop)), strict=True, **dialect)
        try:
            return next(reader), reader.line_num
        except csv.Error:  # the quotation mark is never closed, so it is a plain character
            return line.split(self.separator), 1

    def _pattern(self, sample: list[Row]) -> str:
        """Matches the start of a line that has no word where the sample has none."""
        mark = re.escape(self.separator)
        absent = "|".join(map(re.escape, NO_NUMBER))
        value = rf' *(?:[-+.]*\d[^"\n{mark}]*|"[-+.]*\d[^"\n]*"|{absent}|"(?:{absent})?")?'
        anything = rf' *(?:"[^"\n]*"|[^"\n{mark}]*)'
        n_cells = len(sample[0].cells)
        cells = [
            anything if any(row.kinds[place : place + 1] == WORD for row in sample) else value
            for place in range(min(n_cells, _CHECKED_CELLS))
        ]
        # Where quotation marks occur, they must close, or the row goes on in the next line.
        rest = mark + (r'[^"]*(?:"[^"]*"[^"]*)*$' if self.has_quotes else "")
        return "^" + mark.join(cells) + (rest if n_cells > _CHECKED_CELLS else r" *\n")

    @cached_property
    def has_quotes(self) -> bool:
        return b'"' in self.data

    @cached_property
    def is_spaced(self) -> bool:
        """Whether spaces part the cells, or precede their quotation marks."""
        spaced_quote = f'{self.separator} "'.encode()
        return self.separator == SPACES or (self.has_quotes and spaced_quote in self.data)

    def _n_like(self, sample: list[Row], place: int) -> int:
        """How many lines from `place` on are like the sample."""
        pattern, stop, size = self._pattern(sample), place, 256
        while len(window := self._lines.slice(stop, size)):
            unlike = pc.index(pc.match_substring_regex(window, pattern), False).as_py()
            if unlike >= 0:
                return stop + unlike - place
            stop, size = stop + len(window), 4 * size
        return stop - place

    def rows(self, missing: Collection[str] = ()) -> Iterator[Row]:
        place, number = 0, 1
        sample: list[Row] = []
        while place < len(self._lines):
            cells, n_lines = self._split(place)
            cells = [cell.strip() for cell in cells]
            kinds = [ABSENT if cell and cell in missing else kind_of(cell) for cell in cells]
            start, stop = self._offsets[[place, place + n_lines]].tolist()
            row = Row(cells, "".join(kinds).rstrip(), number, start, stop, self.separator.isspace())
            yield row
            place, number = place + n_lines, number + 1
            if not row.kinds:
                continue
            # A row of words among rows of values may head a new table.
            if sample and (len(cells), row.has_values) != (
                len(sample[0].cells),
                sample[0].has_values,
            ):
                sample = []
            sample.append(row)
            if len(sample) == SAMPLE_ROWS:
                count = self._n_like(sample[SAMPLE_ROWS // 4 :], place) - _LAST_ROWS
                if count > 0:
                    end = int(self._offsets[place + count])
                    yield replace(row, number=number, start=stop, stop=end, count=count)
                    place, number = place + count, number + count
                sample = []
