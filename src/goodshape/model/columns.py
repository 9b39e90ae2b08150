"""What a model remembers of a table's columns: their names, categories, ranges and scale."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from goodshape.arrays import Array
from goodshape.data.dates import DateColumn
from goodshape.data.table import Table
from goodshape.transforms.decoding import Decoding
from goodshape.transforms.encoding import Encoding
from goodshape.transforms.transform import require

_MIN_SINGLE_STEPS = 1000  # between a date's first and last value, in single precision
_UNBOUNDED = 1e30  # which every export's numbers can hold


@dataclass(frozen=True)
class Columns:
    names: tuple[str, ...]
    categories: tuple[tuple[str, ...], ...]  # empty for a column of numbers
    named: bool  # whether the names are the user's own
    ranges: Array  # (2, columns): the least and the greatest value that training saw
    encoding: Encoding  # standardises them; for targets, onto the scale of the error bars
    codes: Array  # (any number, columns): values that stand for no reading; 0 fills the gaps
    dates: tuple[DateColumn, ...] = ()  # those that hold dates or times, as seconds

    def __post_init__(self) -> None:
        count = len(self.names)
        require(len(self.categories) == self.encoding.n_inputs == count)
        require(self.ranges.shape == (2, count) and self.codes.shape[1:] == (count,))
        require(all(0 <= each.place < count for each in self.dates))

    @cached_property
    def layout(self) -> Table:
        """A table with these columns and no rows."""
        values = np.empty((0, len(self.names)))
        return Table(values, self.names, self.categories, self.named, dates=self.dates)

    @cached_property
    def decoding(self) -> Decoding:
        """The inverse of `encoding`, for columns of numbers."""
        return Decoding.inverting(self.encoding)

    @cached_property
    def is_text(self) -> Array:
        return np.array([bool(each) for each in self.categories])

    @cached_property
    def bounds(self) -> Array:
        """`ranges`, widened by what rounding may add. A category has none."""
        margin = np.where(self.is_text, _UNBOUNDED, 1e-9 * np.abs(self.ranges).max(axis=0))
        return np.asarray(self.ranges + np.outer([-1, 1], margin))

    @cached_property
    def undated_bounds(self) -> Array:
        """`bounds`, with none for a date or time: a forecast always lies beyond the last one."""
        bounds = self.bounds.copy()
        bounds[:, [each.place for each in self.dates]] = [[-_UNBOUNDED], [_UNBOUNDED]]
        return bounds

    def span(self, column: DateColumn) -> str:
        """The training range of a column of dates or times, in words."""
        return " to ".join(map(column.text, self.ranges[:, column.place]))

    def check_single_precision(self) -> None:
        """Raise if a float cannot tell a column's dates apart: near 2025 it moves by 128 s."""
        for column in self.dates:
            ends = self.ranges[:, column.place]
            step = float(np.spacing(np.float32(np.abs(ends).max())))
            if 0 < np.ptp(ends) < _MIN_SINGLE_STEPS * step:
                raise ValueError(
                    f"A float holds {self.names[column.place]!r} only to {step:g} seconds, which "
                    f"is too coarse for {self.span(column)}; export it as double."
                )

    def is_outside(self, values: Array) -> Array:
        """Which cells of (rows, columns) lie outside the training range."""
        return np.asarray((values < self.bounds[0]) | (values > self.bounds[1]))

    def overshoot(self, x: Array, reach: Array | None = None) -> Array:
        """How far each row of (columns, rows) lies outside the training range, in deviations."""
        numeric = self.encoding.is_numeric
        ends, values = (self.encoding.forward(each)[numeric] for each in (self.ranges.T, x))
        beyond = values - np.clip(values, ends[:, :1], ends[:, 1:])
        if reach is not None:
            beyond *= reach[self.encoding.sources[numeric], None]
        return np.asarray(np.linalg.norm(beyond, axis=0))
