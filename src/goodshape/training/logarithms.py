"""Which columns could gain from a log-like transform, and with what softness."""

from typing import Any

import numpy as np

from goodshape.arrays import Array
from goodshape.data.dates import DATE
from goodshape.data.rows import spread_positions
from goodshape.data.table import Table, find_columns

MIN_SPAN = 30  # the largest size over the smallest
_SIGNED_SPAN = 100  # with both signs, the largest size over the median
_ADDED_SKEW = 0.6
MAX_ROWS = 5000


def _skewness(values: Array) -> float:
    centred = values / np.abs(values).max()
    centred -= centred.mean()
    return float(np.abs(np.mean(centred**3)) / (np.mean(centred**2) ** 1.5 + 1e-300))


def _softness(values: Array) -> float:
    """Far below a positive column, so that it is a true logarithm; else among the small sizes."""
    sizes = np.abs(values[values != 0])
    if not len(sizes):
        return 0.0
    if values.min() > 0 or values.max() < 0:
        return float(max(sizes.min() / 1000, sizes.max() * 1e-200))
    return float(np.quantile(sizes, 0.05))


def _spans_decades(values: Array) -> bool:
    sizes = np.abs(values[values != 0])
    if len(sizes) < 8 or 2 * len(sizes) < len(values):
        return False
    if values.min() < 0 < values.max():
        return bool(sizes.max() / _SIGNED_SPAN > np.median(sizes))
    if sizes.max() / MIN_SPAN < sizes.min() or (before := _skewness(values)) < 0.8:
        return False
    return _skewness(np.arcsinh(values / _softness(values))) < before


def _may_be_a_factor(values: Array) -> bool:
    """Positive, and not so near zero that a logarithm would give it a long tail."""
    if len(values) < 8 or values.min() <= 0 or len(np.unique(values)) < 3:
        return False
    return _skewness(np.log(values) + 1e-9) < _skewness(values) + _ADDED_SKEW


def log_softness(table: Table, choice: Any, power_laws: bool = False) -> Array:
    """Each column's softness, or 0 to stay linear.

    `choice` is "auto" for the columns that look as if they span decades, True for all columns of
    numbers, False for none, or a list of names or positions. With `power_laws`, "auto" also
    takes columns that may be factors in one.
    """
    n_columns, is_automatic = len(table.names), isinstance(choice, str)
    if is_automatic or not np.iterable(choice):
        places = list(range(n_columns if choice else 0))
    else:
        names = [
            n if isinstance(n, str) else dict(enumerate(table.names)).get(n, str(n)) for n in choice
        ]
        places = find_columns(names, table.names)
    sample = np.array(table.values[spread_positions(len(table), MAX_ROWS)].T, np.float64, order="C")
    softness = np.zeros(n_columns)
    # A date's zero is arbitrary, and so may a time's be.
    linear = {each.place for each in table.dates if is_automatic or each.kind == DATE}
    for place in set(places) - linear:
        values = sample[place][~np.isnan(sample[place])]
        if not table.categories[place] and (
            not is_automatic or _spans_decades(values) or (power_laws and _may_be_a_factor(values))
        ):
            softness[place] = _softness(values)
    return softness
