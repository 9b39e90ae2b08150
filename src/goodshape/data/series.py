"""Telling a series in time from a table that is only sorted, or laid out as a grid.

In a series, a row resembles its neighbour more than it does a row a few steps on: the variogram
γ(k) = E|x_{t+k} − x_t| grows with k. Sorting by a class or by any other key makes the rows of a
stretch alike too, but leaves them in random order within it, so that the variogram is flat.
"""

from typing import Any

import numpy as np

from goodshape.arrays import Array
from goodshape.data.dataset import Dataset
from goodshape.data.date_text import DAY
from goodshape.data.dates import is_time_of_day
from goodshape.data.table import Table

_MIN_ROWS = 40
_MAX_ROWS, _MAX_COLUMNS = 5000, 200  # that are examined
_LAG = 8
_GROWTH = 2.0  # γ(_LAG) / γ(1); below it a neighbour is too far off to give a row away
_MAX_STEP = 0.5  # deviations; between independent rows the median step is 0.95
_MAX_TURNS = 2
_MIN_INSTANTS = 10  # fewer dates are batches, and cannot fill the folds
_ONE_WAY = 0.85  # the fraction of steps with one sign from which a column counts as sorted


def _is_sorted(columns: Array) -> Array:
    """Of (columns, rows). It also holds within groups, and for a curve over a sorted column."""
    steps = np.diff(columns)
    up, down = (steps > 0).sum(axis=1), (steps < 0).sum(axis=1)
    n_turns = (steps[:, 1:] * steps[:, :-1] < 0).sum(axis=1)
    return np.asarray((np.maximum(up, down) >= _ONE_WAY * (up + down)) | (n_turns <= _MAX_TURNS))


def _creeps(column: Array) -> bool:
    """Whether its steps are small. A setting that is held and then changed jumps instead."""
    steps = np.abs(np.diff(column))
    return bool(np.median(steps[steps > 0]) < _MAX_STEP * np.nanstd(column))


def _is_swept(column: Array) -> bool:
    """Whether it runs through the same few values again and again, as a grid's factor does."""
    column = column[np.concatenate([[True], np.diff(column) != 0])]
    n_values = len(np.unique(column))
    n_steps = len(np.unique(column[:-1] + 1j * column[1:]))
    return n_steps <= 2 * n_values <= len(column) + 1


def is_laid_out(columns: Array) -> bool:
    """Whether (columns, rows) are all sorted or a grid's factors, or one factor always moves."""

    def is_factor(column: Array) -> bool:
        # Any signal that switches between two values is swept, but a grid's holds are even.
        holds = np.diff(np.flatnonzero(np.diff(column)))
        is_even = len(np.unique(holds)) <= 2
        return _is_swept(column) and (is_even or len(np.unique(column)) > 2)

    factors = np.array([is_factor(each) for each in columns], bool)
    is_fast = (np.diff(columns[factors]) != 0).mean(axis=1) > _ONE_WAY
    return bool(is_fast.any() or (factors | _is_sorted(columns)).all())


def _running_clock(inputs: Table) -> Array | None:
    """A column of times that moves on from row to row, counted on past each midnight."""
    for column in inputs.dates:
        seconds = np.array(inputs.values[:, column.place], np.float64)
        known = seconds[is_known := ~np.isnan(seconds)]
        if is_time_of_day(known):
            known += DAY * np.cumsum(np.diff(known, prepend=known[:1]) < -DAY * 0.75)
        steps, seconds[is_known] = np.diff(known), known
        if len(steps) and steps.min() >= 0 and np.median(steps) > 0:
            return seconds
    return None


def row_times(dataset: Dataset) -> Array | None:
    """Numbers that put the rows in order of time, or None if they are no series.

    Dates tell the order, however the rows lie. A row without one follows the row above it.
    """
    for find in (Table.instants, _running_clock):
        seconds = find(dataset.inputs)
        if seconds is not None and len(np.unique(seconds)) >= _MIN_INSTANTS:
            above = np.maximum.accumulate(np.arange(len(seconds)) * ~np.isnan(seconds))
            return np.nan_to_num(seconds[above], nan=np.nanmin(seconds))
    return np.arange(len(dataset)) if is_series(dataset) else None


def is_series(dataset: Dataset) -> bool:
    """Whether rows follow each other in time, judged by a quarter of the inputs drifting."""
    numeric = np.flatnonzero([not known for known in dataset.inputs.categories])
    numeric = numeric[:: 1 + len(numeric) // _MAX_COLUMNS]
    columns = np.array(dataset.inputs.values[:_MAX_ROWS, numeric].T, np.float64, order="C")
    is_new = np.concatenate([[True], (columns[:, 1:] != columns[:, :-1]).any(axis=0)])
    columns, targets = (
        columns[:, is_new],
        np.asarray(dataset.targets.values[:_MAX_ROWS][is_new], np.float64),
    )
    if columns.shape[1] < _MIN_ROWS:
        return False
    columns /= np.fmax.reduce(np.abs(columns), axis=1, initial=1e-300)[:, None]
    # In a table sorted by class, only rows of one class are compared.
    starts: Any = [] if dataset.labels is None else np.flatnonzero(np.diff(targets.argmax(axis=1)))
    runs = np.searchsorted(
        starts if len(starts) < targets.shape[1] else [], np.arange(len(targets))
    )

    def variogram(lag: int) -> Array:
        """By square roots, so that a few jumps between sorted groups cannot rule it."""
        steps = np.abs(columns[:, lag:] - columns[:, :-lag])[:, runs[lag:] == runs[:-lag]]
        return np.asarray((np.nansum(np.sqrt(steps), axis=1) / max(1, steps.shape[1])) ** 2)

    near, far = variogram(1), variogram(_LAG)
    growing = columns[far > _GROWTH * near]
    drifting = sum(_creeps(each) and not _is_swept(each) for each in growing[~_is_sorted(growing)])
    if not drifting or 4 * drifting < np.count_nonzero(far):
        return False
    # Sorting by a target orders the inputs that set it, but takes no time.
    steps = np.diff(targets, axis=0)
    is_key = ((steps >= 0).all(axis=0) | (steps <= 0).all(axis=0)) & steps.any(axis=0)
    return dataset.labels is not None or not is_key.any()
