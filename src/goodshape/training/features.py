"""Fitting the transforms that a candidate's `Features` ask for, on a sample of the rows."""

import numpy as np

from goodshape.arrays import Array
from goodshape.inference.ridge import principal_axes
from goodshape.model.columns import Columns
from goodshape.selection.candidates import Features
from goodshape.training.scaling import rescaled
from goodshape.transforms.bins import UNBOUNDED, Bins
from goodshape.transforms.encoding import EMPTY, Encoding
from goodshape.transforms.projection import Projection
from goodshape.transforms.smooth_clip import SmoothClip
from goodshape.transforms.transform import Transform, forward

_CLIP = 3.0  # interquartile ranges
_MAX_BINS = 640  # for all columns together
_MIN_BIN_ROWS = 12
_MAX_EXTRAPOLATION = 2.0


def _quantiles(features: Array, is_empty: Array, levels: Array) -> Array:
    """(features, levels), of the cells that are not empty."""
    ordered = np.sort(np.where(is_empty, np.inf, features), axis=1)
    places = (np.maximum((~is_empty).sum(axis=1) - 1, 0)[:, None] * levels).round().astype(np.intp)
    return np.nan_to_num(np.take_along_axis(ordered, places, axis=1), posinf=0.0)


def _marking_empty(encoding: Encoding, x: Array) -> Encoding:
    fractions = np.isnan(x).mean(axis=1)
    rows = [(column, EMPTY, 0, fractions[column], 1) for column in np.flatnonzero(fractions)]
    return Encoding(encoding.n_inputs, np.vstack([encoding.recipe, np.array(rows).reshape(-1, 5)]))


def _robust(encoding: Encoding, x: Array) -> tuple[Encoding, SmoothClip]:
    levels, is_numeric = np.linspace(0, 1, 5), encoding.is_numeric
    least, low, median, high, most = _quantiles(
        encoding.forward(x), np.isnan(x)[encoding.sources], levels
    ).T
    # Where most rows have one value, the range stands in for the interquartile range.
    spread = np.where(high - low > 1e-9, high - low, np.maximum((most - least) / 2, 1.0))
    encoding = rescaled(encoding, median * is_numeric, np.where(is_numeric, spread, 1.0))
    return encoding, SmoothClip(is_numeric / _CLIP)


def _bins(features: Array, is_empty: Array, is_numeric: Array, most: int) -> Bins:
    """The features themselves, and ramps between the quantiles of those that are numbers."""
    count = min(most, _MAX_BINS // max(1, is_numeric.sum()), features.shape[1] // _MIN_BIN_ROWS)
    knots = _quantiles(features, is_empty, np.linspace(0, 1, max(1, count) + 1))
    is_ramp = (np.diff(knots) > 1e-6) & is_numeric[:, None]
    sources, places = np.nonzero(is_ramp & (is_ramp.sum(axis=1, keepdims=True) > 1))
    low, high = knots[sources, places], knots[sources, places + 1]
    centre = np.clip(features[sources], low[:, None], high[:, None]).mean(axis=1)
    ones = np.ones(len(features))
    passed = np.arange(len(ones)), -UNBOUNDED * ones, UNBOUNDED * ones, 0 * ones, ones
    ramps = sources, low, high, centre, 1 / (high - low)
    return Bins(len(ones), *map(np.concatenate, zip(passed, ramps, strict=True)))


def output_bounds(targets: Columns) -> Bins:
    """Keeps each log-like output within a factor of the range that training saw."""
    encoding, ones = targets.encoding, np.ones(len(targets.names))
    is_log = np.isin(encoding.sources, encoding.log_columns)
    margin = np.where(is_log, np.log(_MAX_EXTRAPOLATION) * encoding.gain, UNBOUNDED)
    low, high = encoding.forward(targets.ranges.T).T
    return Bins(len(ones), encoding.sources, low - margin, high + margin, 0 * ones, ones)


def leading_axes(values: Array, count: int) -> tuple[Array, Array]:
    """The variances and the directions of the leading principal components of (features, rows)."""
    variances, axes = principal_axes(values.T - values.mean(axis=1))
    return variances[:count] / values.shape[1], axes[:count]


def _projection(features: Array, wanted: Features) -> Projection:
    variances, axes = leading_axes(features, wanted.components)
    gains = (variances / variances[0] + 1e-8) ** (-wanted.whitening / 2)
    return Projection(axes * gains[:, None] / np.sqrt(np.mean(variances * gains**2) + 1e-30))


def fit_inputs(
    encoding: Encoding, x: Array, wanted: Features, n_waves: int = 0
) -> tuple[Transform, ...]:
    """From the standardising `encoding`, and a sample `x` as (columns, rows).

    The last `n_waves` columns are empty only where their date is, and get no mark of their own.
    """
    if wanted.marks_empty:
        encoding = _marking_empty(encoding, x[: len(x) - n_waves])
    transforms: tuple[Transform, ...] = _robust(encoding, x) if wanted.robust else (encoding,)
    if encoding.n_outputs > (wanted.max_features or np.inf):
        return *transforms, _projection(forward(transforms, x), wanted)
    if wanted.bins:
        is_empty = np.isnan(x)[encoding.sources]
        return *transforms, _bins(
            forward(transforms, x), is_empty, encoding.is_numeric, wanted.bins
        )
    return transforms
