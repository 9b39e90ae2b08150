"""Fitting an `Encoding`, so that every feature has mean 0 and variance 1.

The 1998 paper's Eq. 5 is the reason: an input's mean or scale goes straight into the Hessian.
"""

import numpy as np

from goodshape.arrays import Array
from goodshape.data.dataset import chunks
from goodshape.data.table import Table
from goodshape.model.columns import Columns
from goodshape.transforms.encoding import CATEGORY, CENTRE, NUMERIC, SCALE, SOFTNESS, Encoding


def _ranges(values: Array) -> Array:
    """Each column's least and greatest value, as (2, columns); 0 if it is all empty."""
    low = high = np.full(values.shape[1], np.nan)
    for part in chunks(values):
        block = np.array(values[part].T, np.float64, order="C")
        low, high = np.fmin(low, np.fmin.reduce(block, 1)), np.fmax(high, np.fmax.reduce(block, 1))
    return np.nan_to_num([low, high])


def _onto_unit_range(table: Table, ranges: Array, softness: Array) -> Encoding:
    """Onto [-1, 1], where squares neither overflow nor underflow."""
    ends = np.where(softness > 0, np.arcsinh(ranges / np.where(softness > 0, softness, 1)), ranges)
    spread = ends[1] / 2 - ends[0] / 2
    # What varies only in its last bits is constant; scaling it up would feed in pure rounding.
    is_single = table.values.dtype == np.float32
    rounding = np.finfo(np.float32).eps if is_single else 32 * np.finfo(np.float64).eps
    spread[spread <= np.maximum(rounding * np.abs(ends).max(0), 1e-300)] = 0.0
    counts, places = np.array([len(known) for known in table.categories]), np.arange(len(spread))
    recipe = np.column_stack([places, places * 0 + NUMERIC, softness, ends.T @ [0.5, 0.5], spread])
    recipe[counts > 0, SOFTNESS:] = 0.0, 0.0, 1.0
    recipe = recipe.repeat(np.maximum(counts, 1), axis=0)
    if counts.any():
        is_text = (counts > 0).repeat(np.maximum(counts, 1))
        recipe[is_text, CATEGORY] = np.concatenate([np.arange(count) for count in counts])
    return Encoding(len(places), recipe)


def fit_columns(table: Table, weights: Array | None, softness: Array | None = None) -> Columns:
    """By the weighted means and deviations of the cells that are not empty."""
    ranges, n_columns = _ranges(table.values), len(table.names)
    rough = _onto_unit_range(table, ranges, np.zeros(n_columns) if softness is None else softness)
    count, first, second = np.zeros((3, rough.n_outputs))
    for part in chunks(table.values, rough.n_outputs):
        values = table.values[part]
        weight = np.ones(len(values)) if weights is None else weights[part]
        features, empty = rough.forward(values.T), np.isnan(values)
        count += (weight @ ~empty)[rough.sources] if empty.any() else weight.sum()
        first += features @ weight
        second += np.square(features, out=features) @ weight
    mean = first / np.maximum(count, 1e-300)
    deviation = np.sqrt(np.maximum(second / np.maximum(count, 1e-300) - mean**2, 1e-12))
    encoding = rescaled(rough, mean, np.where(rough.is_numeric, deviation, 1.0))
    codes = np.empty((0, n_columns))
    return Columns(table.names, table.categories, table.named, ranges, encoding, codes, table.dates)


def rescaled(encoding: Encoding, centre: Array | float, scale: Array | float) -> Encoding:
    """The encoding that gives (u − centre) / scale where this one gave u."""
    recipe = encoding.recipe.copy()
    recipe[:, CENTRE] += recipe[:, SCALE] * centre
    recipe[:, SCALE] *= scale
    return Encoding(encoding.n_inputs, recipe)
