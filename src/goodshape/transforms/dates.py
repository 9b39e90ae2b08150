"""From dates, in seconds, to elapsed time and the phases of day, week and year.

It comes before the encoding. Every column is passed on in its place, and waves follow:
sin(2π (x − shift) / period). A date that is passed on is held between `low` and `high`, since a
network's trend means nothing beyond its data, while the waves go on. An empty cell stays empty.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from goodshape.arrays import Array
from goodshape.transforms.transform import require, run_graph


@dataclass(frozen=True)
class Dates:
    low: Array  # this and the next have one entry for each input; it is held if low < high
    high: Array
    columns: Array  # whole numbers; this and the rest have one entry for each wave
    period: Array
    shift: Array
    n_weights = 0

    def __post_init__(self) -> None:
        columns = self.columns
        require(self.low.ndim == columns.ndim == 1 and self.low.shape == self.high.shape)
        require(columns.dtype.kind == "i" and ((columns >= 0) & (columns < self.n_inputs)).all())
        require(columns.shape == self.period.shape == self.shift.shape and (self.period >= 1).all())

    @property
    def n_inputs(self) -> int:
        return len(self.low)

    @property
    def n_outputs(self) -> int:
        return self.n_inputs + len(self.columns)

    @cached_property
    def sources(self) -> Array:
        """The column that each output comes from."""
        return np.append(np.arange(self.n_inputs), self.columns)

    def forward(self, x: Array) -> Array:
        """Infinity raises `OverflowError`, as in `Encoding`."""
        if np.isinf(x).any():
            raise OverflowError
        return run_graph(self, np.asarray(x, np.float64))

    def pullback(self, x: Array, cotangent: Array) -> Array:
        low, high, count = self.low[:, None], self.high[:, None], self.n_inputs
        result = cotangent[:, :count] * ((low >= high) | ((x >= low) & (x < high)))
        rate = 2 * np.pi / self.period[:, None]
        slopes = np.nan_to_num(rate * np.cos((x[self.columns] - self.shift[:, None]) * rate))
        for wave, column in enumerate(self.columns):
            result[:, column] += cotangent[:, count + wave] * slopes[wave]
        return np.asarray(result)

    def graph(self, ops: Any, x: Any) -> Any:
        low, high = (np.pad(end, (0, len(self.columns))) for end in (self.low, self.high))
        shift, rate = (np.pad(a, (self.n_inputs, 0)) for a in (self.shift, 2 * np.pi / self.period))
        given = ops.columns(x, self.sources)
        empty = ops.isnan(given)
        x = ops.where(empty, 0.0, given)
        held = ops.clip(x, ops.constant(low), ops.constant(high))
        waves = ops.sin((x - ops.constant(shift)) * ops.constant(rate))
        x = ops.where(ops.constant(1.0 * (low < high)) > 0.0, held, x)
        return ops.where(empty, given, ops.where(ops.constant(rate) > 0.0, waves, x))
