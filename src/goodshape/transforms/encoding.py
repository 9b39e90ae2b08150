"""From users' columns to features: scaling, asinh and one-hot, fused into one pass.

A number x becomes (u − centre) / scale, where u is x itself or, on a log-like scale,
asinh(x / softness). That is a logarithm wherever |x| ≫ softness, yet is finite at zero and below.
A category becomes one indicator for each of its values, less that value's frequency. An empty
cell or an unseen category becomes 0, the centre. A feature may also indicate an empty cell.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from goodshape.arrays import Array
from goodshape.runtime.compiler import kernel
from goodshape.transforms.transform import require

# The columns of `Encoding.recipe`.
COLUMN, CATEGORY, SOFTNESS, CENTRE, SCALE = range(5)
# In place of a category's number.
NUMERIC, EMPTY = -1.0, -2.0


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
        if category == EMPTY:
            for i in range(len(row)):
                row[i] = 0.0 if row[i] == row[i] else 1.0
        elif category != NUMERIC:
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


@dataclass(frozen=True)
class Encoding:
    n_inputs: int
    recipe: Array  # a row for each feature, saying how to make it; a scale of 0 marks a constant
    n_weights = 0

    def __post_init__(self) -> None:
        require(self.recipe.ndim == 2 and self.recipe.shape[1] == 5 and len(self.recipe))
        columns, scale = self.recipe[:, COLUMN], self.recipe[:, SCALE]
        require(columns.min() >= 0 and columns.max() < self.n_inputs)
        require(self.recipe[:, SOFTNESS].min() >= 0 and ((scale == 0) | (scale > 1e-307)).all())

    @property
    def n_outputs(self) -> int:
        return len(self.recipe)

    @cached_property
    def sources(self) -> Array:
        """The column that each feature comes from."""
        return self.recipe[:, COLUMN].astype(np.intp)

    @cached_property
    def is_numeric(self) -> Array:
        return np.asarray(self.recipe[:, CATEGORY] == NUMERIC)

    @cached_property
    def gain(self) -> Array:
        return np.asarray(1 / np.where(self.recipe[:, SCALE] > 0, self.recipe[:, SCALE], np.inf))

    @property
    def log_columns(self) -> Array:
        return np.asarray(self.sources[self.recipe[:, SOFTNESS] > 0])

    def forward(self, x: Array) -> Array:
        """`x` is the transpose of a table's rows. Infinity raises `OverflowError`."""
        values = x.T
        if not (values.flags.carray and values.dtype == np.float64):
            values = np.array(values, np.float64, order="C")
        features = np.empty((len(self.recipe), len(values)))
        if _encode(values, self.recipe, features):
            raise OverflowError
        return features

    def pullback(self, x: Array, cotangent: Array) -> Array:
        """0 for a category or an empty cell. A column has at most one numeric feature."""
        numeric = self.is_numeric
        values, softness = x[self.sources[numeric]], self.recipe[numeric, SOFTNESS, None]
        slopes = self.gain[numeric, None] / np.where(softness > 0, np.hypot(softness, values), 1.0)
        slopes[np.isnan(values)] = 0.0
        result = np.zeros((len(cotangent), *x.shape))
        result[:, self.sources[numeric]] = cotangent[:, numeric] * slopes
        return result

    def graph(self, ops: Any, x: Any) -> Any:
        category, softness = self.recipe[:, CATEGORY], self.recipe[:, SOFTNESS]
        x, centre = ops.columns(x, self.sources), ops.constant(self.recipe[:, CENTRE])
        empty = ops.isnan(x)
        x = ops.where(empty, 0.0, x)
        if softness.any():
            logarithm = ops.asinh(x / ops.constant(np.where(softness > 0, softness, 1.0)))
            x = ops.where(ops.constant(softness) > 0.0, logarithm, x)
        if category.max() >= 0:
            kinds = ops.constant(category)
            indicator = ops.where(ops.abs(x - kinds) > 0.5, 0.0, x * 0.0 + 1.0)
            x = ops.where(kinds > -0.5, ops.where(x > -0.5, indicator, centre), x)
        filling = centre
        if (category == EMPTY).any():
            x = ops.where(ops.constant(category) > -1.5, x, 0.0)
            filling = ops.constant(np.where(category == EMPTY, 1.0, self.recipe[:, CENTRE]))
        return (ops.where(empty, filling, x) - centre) * ops.constant(self.gain)
