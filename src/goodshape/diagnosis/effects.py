"""Each input's effect on the predictions: partial dependence, and the rows' own curves.

Row i's curve for input j is f(v, x_i,−j) as v runs over a grid (its individual conditional
expectation), and the partial dependence is the mean of those curves.
"""

from dataclasses import dataclass, replace

import numpy as np

from goodshape.arrays import Array
from goodshape.data.date_text import DAY
from goodshape.data.dates import DATE, DateColumn
from goodshape.data.rows import spread_positions
from goodshape.diagnosis.subject import Subject
from goodshape.network.trace import Trace
from goodshape.training.relevance import relevance

N_CURVES, N_POINTS = 40, 33
MAX_LEVELS = 12
_MAX_DATES = 1000


@dataclass(frozen=True)
class Effect:
    name: str
    grid: Array  # the input's values; for categories, their codes
    curves: Array  # (outputs, rows, grid)
    categories: tuple[str, ...] = ()  # of the grid
    n_left_out: int = 0  # of the rarer categories
    dates: DateColumn | None = None  # if the grid is in seconds


def _date_grid(seconds: Array) -> Array:
    """Fine enough to show the cycles, or else in whole weeks, so that they cannot alias."""
    if len(seconds) <= _MAX_DATES:
        return seconds
    if np.ptp(seconds) <= _MAX_DATES * DAY / 12:
        return np.linspace(seconds[0], seconds[-1], _MAX_DATES)
    step = 7 * DAY * np.ceil(np.ptp(seconds) / (7 * DAY * _MAX_DATES))
    return np.arange(seconds[0], seconds[-1], step)


def input_relevance(subject: Subject) -> Array:
    """Fractions that sum to 1."""
    if model := subject.model:
        stored = model.record.relevance
        return relevance(model, subject.data.inputs) if stored is None else stored
    inputs = subject.rows.sample(500).whole().inputs
    trace = Trace(subject.network, inputs.shape[1])
    trace.forward(subject.weights, inputs)
    outputs = np.eye(subject.network.sizes[-1])[:, :, None]
    squares = sum(trace.input_gradient(each) ** 2 for each in outputs)
    sizes = np.sqrt(np.mean(squares, axis=1)) * inputs.std(axis=1)
    return np.asarray(sizes / (sizes.sum() + 1e-300))


def effect_of(subject: Subject, column: int) -> Effect | None:
    """None for an input that does not vary in the rows given."""
    table = subject.data.inputs
    values, known = np.asarray(table.values[:, column], np.float64), table.categories[column]
    values = values[values >= 0 if known else ~np.isnan(values)]
    grid, counts = np.unique(values, return_counts=True)
    if (n_levels := len(grid)) < 2:
        return None
    dates = table.date_column(column)
    if dates and dates.kind == DATE:
        grid = _date_grid(grid)
    elif known:
        grid = np.sort(grid[np.argsort(-counts, kind="stable")[:MAX_LEVELS]])
    elif n_levels > MAX_LEVELS:  # even steps, and quantiles to follow a skewed input
        inner = np.quantile(values, np.linspace(0.005, 0.995, N_POINTS // 2))
        ends = inner[[0, -1]] if inner[0] < inner[-1] else grid[[0, -1]]
        grid = np.union1d(inner, np.linspace(ends[0], ends[1], N_POINTS))
    rows = np.array(table.values[spread_positions(len(table), N_CURVES)], np.float64)
    varied = rows.repeat(len(grid), axis=0)
    varied[:, column] = np.tile(grid, len(rows))
    predicted = subject.predict(replace(table, values=varied, row_numbers=None))
    effect = Effect(table.names[column], grid, predicted.T.reshape(-1, len(rows), len(grid)))
    if not known:
        return replace(effect, dates=dates)
    names = tuple(known[int(code)] for code in grid)
    return replace(effect, categories=names, n_left_out=n_levels - len(grid))
