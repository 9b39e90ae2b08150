"""Column transforms: from users' units to a network's, and back.

A number x becomes (u − centre) / scale, where u is x itself or, in a log-like column,
asinh(x / softness). That is a logarithm wherever |x| ≫ softness, yet is finite at zero and below.
A category becomes one indicator for each of its values, less that value's frequency. An empty
cell or an unseen category becomes 0, the mean of the training rows.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from goodshape.arrays import Array
from goodshape.data.table import Table
from goodshape.runtime.compiler import kernel

# The columns of `Columns.recipe`.
COLUMN, CATEGORY, SOFTNESS, CENTRE, SCALE = range(5)
NUMERIC = -1.0
_LARGEST = float(np.finfo(np.float64).max)


@dataclass(frozen=True)
class Column:
    name: str
    low: float = 0.0  # the range seen in training, in the user's units
    high: float = 0.0
    softness: float = 0.0  # 0 for a linear column
    centre: float = 0.0
    scale: float = 1.0  # 0 for a constant column
    categories: tuple[str, ...] = ()
    frequencies: tuple[float, ...] = ()


@kernel
def _encode(values: Array, recipe: Array, features: Array) -> bool:
    infinite = False
    for feature in range(len(recipe)):
        column, category = int(recipe[feature, COLUMN]), recipe[feature, CATEGORY]
        softness, centre = recipe[feature, SOFTNESS], recipe[feature, CENTRE]
        gain = 1.0 / recipe[feature, SCALE] if recipe[feature, SCALE] else 0.0
        row = features[feature]
        for i in range(len(row)):
            row[i] = values[i, column]
            infinite |= abs(row[i]) == math.inf
        if category != NUMERIC:
            for i in range(len(row)):
                row[i] = (1.0 if row[i] == category else 0.0) if row[i] >= 0 else math.nan
        elif softness:
            for i in range(len(row)):
                row[i] = math.asinh(min(max(row[i] / softness, -1e300), 1e300))
                row[i] += 0.0 * values[i, column]  # restores an empty cell's NaN
        for i in range(len(row)):
            # The bound keeps an absurd input from overflowing to NaN inside the network.
            u = (row[i] - centre) * gain
            row[i] = min(max(u, -1e100), 1e100) if u == u else 0.0
    return infinite


@kernel
def _decode(features: Array, recipe: Array) -> Array:
    values = np.empty((features.shape[1], len(recipe)))
    for column in range(len(recipe)):
        softness, centre = recipe[column, SOFTNESS], recipe[column, CENTRE]
        for i in range(len(values)):
            u = centre + recipe[column, SCALE] * features[column, i]
            u = softness * math.sinh(u) if softness else u
            values[i, column] = min(max(u, -_LARGEST), _LARGEST)
    return values


@dataclass(frozen=True)
class Columns:
    columns: tuple[Column, ...]
    named: bool = False

    @cached_property
    def layout(self) -> Table:
        """A table with these columns and no rows."""
        names = tuple(column.name for column in self.columns)
        categories = tuple(column.categories for column in self.columns)
        return Table(np.empty((0, len(names))), names, categories, self.named)

    @property
    def names(self) -> tuple[str, ...]:
        return self.layout.names

    @cached_property
    def recipe(self) -> Array:
        """A row for each of the network's features, saying how to make it."""
        rows: list[tuple[float, ...]] = []
        for place, column in enumerate(self.columns):
            if column.categories:
                rows += [(place, k, 0, share, 1) for k, share in enumerate(column.frequencies)]
            else:
                rows.append((place, NUMERIC, column.softness, column.centre, column.scale))
        return np.array(rows, np.float64)

    @property
    def n_features(self) -> int:
        return len(self.recipe)

    @cached_property
    def sources(self) -> Array:
        """The column that each feature comes from."""
        return self.recipe[:, COLUMN].astype(np.intp)

    @cached_property
    def ranges(self) -> Array:
        """The least and the greatest value that training saw in each column, as two rows."""
        return np.array([[each.low for each in self.columns], [each.high for each in self.columns]])

    def overshoot(self, features: Array) -> Array:
        """How far each row lies outside the training range, in deviations."""
        numeric = self.recipe[:, CATEGORY] == NUMERIC
        ends, values = self.encode(self.ranges)[numeric], features[numeric]
        return np.asarray(
            np.linalg.norm(values - np.clip(values, ends[:, :1], ends[:, 1:]), axis=0)
        )

    def encode(self, values: Array) -> Array:
        """(rows, columns) in users' units to (features, rows). Infinity raises `OverflowError`."""
        if not (values.flags.carray and values.dtype == np.float64):
            values = np.array(values, np.float64, order="C")
        features = np.empty((len(self.recipe), len(values)))
        if _encode(values, self.recipe, features):
            raise OverflowError
        return features

    def decode(self, features: Array) -> Array:
        """(features, rows) to (rows, columns) in users' units, for columns of numbers."""
        return _decode(features, self.recipe)

    def stretch(self, values: Array) -> Array:
        """How much each value changes for a unit change of its feature: dx/du."""
        softness = np.array([column.softness for column in self.columns])
        scale = np.array([column.scale for column in self.columns])
        return np.asarray(scale * np.where(softness > 0, np.hypot(softness, values), 1.0))
