"""Noticing that a table is a record of a system with memory, which a static fit cannot follow.

Its residuals are then alike from row to row. So are those of a sorted table or a grid, but sorting
leaves their variogram flat, and a grid's inputs give it away.
"""

import numpy as np

from goodshape.arrays import Array
from goodshape.data.dataset import Dataset
from goodshape.data.series import is_laid_out, row_times
from goodshape.data.table import listed

_MAX_ROWS, _MAX_COLUMNS, _MIN_PAIRS = 20_000, 200, 20
_MIN_CORRELATION = 0.5
_LAGS, _MIN_GROWTH = (2, 4, 8), 1.5  # of the residuals' variogram, over its value at lag 1
_MIN_RESIDUAL = 0.05  # of the target's deviation; less is not worth another model


def _pairs(series: Array, lag: int = 1, is_wanted: Array | bool = True) -> Array:
    pairs = np.array([series[:-lag], series[lag:]])
    return np.asarray(pairs[:, np.isfinite(pairs).all(axis=0) & is_wanted])


def _correlation(pairs: Array) -> float:
    if pairs.shape[1] < _MIN_PAIRS or not np.ptp(pairs, axis=1).all():
        return 0.0
    return float(np.corrcoef(pairs / np.abs(pairs).max())[0, 1])


def _has_memory(target: Array, residuals: Array, inputs_change: Array) -> bool:
    if _correlation(_pairs(residuals)) < _MIN_CORRELATION:
        return False
    steps = np.diff(target[np.isfinite(target)])
    is_sorted = (steps >= 0).all() or (steps <= 0).all()
    near, *far = (np.abs(np.diff(_pairs(residuals, k), axis=0)) for k in (1, *_LAGS))
    return bool(
        not is_sorted
        and np.nanstd(residuals) > _MIN_RESIDUAL * np.nanstd(target)
        and any(each.size and each.mean() > _MIN_GROWTH * near.mean() for each in far)
        # Replicates share their residual too, but the target then jumps with the inputs.
        and _correlation(_pairs(target, 1, inputs_change)) > _MIN_CORRELATION
    )


def describe_memory(dataset: Dataset, rows: Array, predicted: Array) -> list[str]:
    """A note, if the out-of-fold (rows, outputs) predictions of these `rows` call for one."""
    if dataset.labels is not None or len(rows) < 3 * _MIN_PAIRS:
        return []
    times = row_times(dataset) if dataset.inputs.dates else None
    order = np.arange(len(dataset)) if times is None else np.argsort(times, kind="stable")
    places = np.full(len(dataset), -1)
    places[rows] = np.arange(len(rows))
    order = order[(places[order] >= 0).argmax() :][:_MAX_ROWS]
    columns = np.setdiff1d(
        np.arange(len(dataset.inputs.names)), [each.place for each in dataset.inputs.dates]
    )[:_MAX_COLUMNS]
    inputs = np.nan_to_num(dataset.inputs.values[np.ix_(order, columns)].T.astype(np.float64))
    targets = dataset.targets.values[order].astype(np.float64)
    residuals = np.where(places[order, None] < 0, np.nan, targets - predicted[places[order]])
    inputs_change = (inputs[:, 1:] != inputs[:, :-1]).any(axis=0)
    with np.errstate(all="ignore"):
        names = [
            name
            for name, *own in zip(dataset.targets.names, targets.T, residuals.T, strict=True)
            if _has_memory(own[0], own[1], inputs_change)
        ]
        if not names or (times is None and is_laid_out(inputs)):
            return []
    return [
        f"The errors of {listed(names)} are strongly correlated in time. If the rows record a "
        "system with memory, fit it with --dynamic, or DynamicRegressor in Python."
    ]
