"""What a model remembers of a table's columns: their names, categories, ranges and scale."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from goodshape.arrays import Array
from goodshape.data.table import Table
from goodshape.transforms.decoding import Decoding
from goodshape.transforms.encoding import Encoding
from goodshape.transforms.transform import require


@dataclass(frozen=True)
class Columns:
    names: tuple[str, ...]
    categories: tuple[tuple[str, ...], ...]  # empty for a column of numbers
    named: bool  # whether the names are the user's own
    ranges: Array  # (2, columns): the least and the greatest value that training saw
    encoding: Encoding  # standardises them; for targets, onto the scale of the error bars
    codes: Array  # (any number, columns): values that stand for no reading; 0 fills the gaps

    def __post_init__(self) -> None:
        count = len(self.names)
        require(len(self.categories) == self.encoding.n_inputs == count)
        require(self.ranges.shape == (2, count) and self.codes.shape[1:] == (count,))

    @cached_property
    def layout(self) -> Table:
        """A table with these columns and no rows."""
        return Table(np.empty((0, len(self.names))), self.names, self.categories, self.named)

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
        margin = np.where(self.is_text, 1e30, 1e-9 * np.abs(self.ranges).max(axis=0))
        return np.asarray(self.ranges + np.outer([-1, 1], margin))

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
