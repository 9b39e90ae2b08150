"""Fitting column transforms, so that every feature has mean 0 and variance 1.

The 1998 paper's Eq. 5 is the reason: an input's mean or scale goes straight into the Hessian.
"""

from dataclasses import replace

import numpy as np

from goodshape.arrays import Array
from goodshape.data.dataset import chunks
from goodshape.data.table import Table
from goodshape.model.columns import CENTRE, Column, Columns


def _ranges(values: Array) -> Array:
    """Each column's least and greatest value, as (2, columns); 0 if it is all empty."""
    low = high = np.full(values.shape[1], np.nan)
    for part in chunks(values):
        block = np.array(values[part].T, np.float64, order="C")
        low, high = np.fmin(low, np.fmin.reduce(block, 1)), np.fmax(high, np.fmax.reduce(block, 1))
    return np.nan_to_num([low, high])


def _rough_columns(table: Table, softness: Array) -> Columns:
    """Transforms onto [-1, 1], where squares neither overflow nor underflow."""
    ranges = _ranges(table.values)
    ends = np.where(softness > 0, np.arcsinh(ranges / np.where(softness > 0, softness, 1)), ranges)
    spread = ends[1] / 2 - ends[0] / 2
    # What varies only in its last bits is constant; scaling it up would feed in pure rounding.
    is_single = table.values.dtype == np.float32
    rounding = np.finfo(np.float32).eps if is_single else 32 * np.finfo(np.float64).eps
    spread[spread <= np.maximum(rounding * np.abs(ends).max(0), 1e-300)] = 0.0
    numbers = np.column_stack([*ranges, softness, ends[0] / 2 + ends[1] / 2, spread]).tolist()
    columns = (
        Column(name, categories=categories, frequencies=(0.0,) * len(categories))
        if categories
        else Column(name, *row)
        for name, categories, row in zip(table.names, table.categories, numbers, strict=True)
    )
    return Columns(tuple(columns), table.named)


def fit_columns(table: Table, weights: Array | None, softness: Array | None = None) -> Columns:
    """Weighted means and deviations of the cells that are not empty."""
    rough = _rough_columns(table, np.zeros(len(table.names)) if softness is None else softness)
    sources = rough.sources
    count, first, second = np.zeros((3, rough.n_features))
    for part in chunks(table.values):
        values = table.values[part]
        weight = np.ones(len(values)) if weights is None else weights[part]
        features, empty = rough.encode(values), np.isnan(values)
        count += (weight @ ~empty)[sources] if empty.any() else weight.sum()
        first += features @ weight
        second += np.square(features, out=features) @ weight
    mean = first / np.maximum(count, 1e-300)
    deviation = np.sqrt(np.maximum(second / np.maximum(count, 1e-300) - mean**2, 1e-12))

    def refined(column: Column, feature: int) -> Column:
        if column.categories:
            return replace(
                column, frequencies=tuple(mean[feature:][: len(column.categories)].tolist())
            )
        centre = rough.recipe[feature, CENTRE] + column.scale * mean[feature]
        return replace(column, centre=float(centre), scale=float(column.scale * deviation[feature]))

    firsts = np.searchsorted(sources, range(len(table.names)))
    return Columns(tuple(map(refined, rough.columns, firsts)), table.named)


def count_empty(table: Table) -> int:
    return sum(int(np.isnan(table.values[part]).sum()) for part in chunks(table.values))
