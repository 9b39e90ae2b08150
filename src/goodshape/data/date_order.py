"""Telling 10/03/2004 in March from the same text in October."""

import numpy as np

from goodshape.arrays import Array
from goodshape.data.date_text import DAY

# Why an order was chosen, and how to say so.
REASONS = {
    "": "",
    "rows": ", which alone puts the rows in an orderly sequence",
    "dots": ", as is usual with dots",
    "guess": "; nothing tells day from month there, and the fit is the same either way",
}
_MIN_STAMPS = 4
_MIN_REVERSALS = 2
_SPARSER = 4.0  # times; and the most that a series may have and still count as regular


def _sparsity(seconds: Array) -> float:
    """The span over what the usual step would fill: 1 for even sampling, and more with gaps."""
    steps = np.diff(np.unique(seconds))
    return float(steps.mean() / np.median(steps))


def _reversals(seconds: Array) -> int:
    steps = np.diff(seconds)
    return int(min((steps < 0).sum(), (steps > 0).sum()))


def _is_clearly_better(one: Array, other: Array) -> bool:
    is_known = ~np.isnan(one + other)
    one, other = one[is_known], other[is_known]
    if min(len(np.unique(each)) for each in (one, other)) < _MIN_STAMPS:
        return False
    if not _reversals(one) and _reversals(other) >= _MIN_REVERSALS:
        return True
    is_regular = _sparsity(one) < min(_SPARSER, _sparsity(other) / _SPARSER)
    return is_regular and _reversals(one) <= 1.5 * _reversals(other)


def choose_order(readings: dict[str, Array], is_dotted: bool) -> tuple[str, str] | None:
    """The order that the rows bear out, and a key of `REASONS`. None if they leave it open."""
    counts = {order: np.count_nonzero(~np.isnan(each)) for order, each in readings.items()}
    valid = [order for order, count in counts.items() if count == max(counts.values())]
    if len(valid) == 1:
        return valid[0], ""
    for order in valid:
        rivals = (other for other in valid if other != order)
        if all(_is_clearly_better(readings[order], readings[other]) for other in rivals):
            return order, "rows"
    # A two-digit year comes last, unless the rows have shown otherwise.
    if "ymd" in valid:
        return choose_order({order: readings[order] for order in valid[:-1]}, is_dotted)
    if is_dotted:
        return "dmy", "dots"
    shifts = readings["dmy"] - readings["mdy"]
    is_only_shifted = np.ptp(shifts[~np.isnan(shifts)]) < DAY / 2
    return ("dmy", "guess") if is_only_shifted else None
