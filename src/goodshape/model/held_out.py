"""A fit's out-of-fold predictions. They stay in memory for the report, and never go into a file."""

from dataclasses import dataclass

from goodshape.arrays import Array

LEVEL = 0.9  # of `low` and `high`


@dataclass(frozen=True)
class HeldOut:
    """Rows are known by `data.duplicates.row_keys`, so that no row's own values are kept."""

    training_keys: Array  # of every row that the fit was given, sorted
    keys: Array  # of the rows below, each predicted by members that had not seen it
    predicted: Array  # (rows, outputs), like the rest
    low: Array | None = None  # None for classes
    high: Array | None = None
