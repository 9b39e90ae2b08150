"""A closing row of sums or means that has no label, and is known only by its arithmetic."""

import numpy as np
import pandas as pd

_MIN_ROWS = 5  # above it; among fewer, a row is the sum of the others by chance
_SUM_TOLERANCE = 1e-3  # of the sum, for rounding
_MEAN_TOLERANCE = 0.01  # of the column's deviation


def _is_sum(cells: pd.Series) -> bool:
    """The centre of a balanced design is 0, and so is its sum."""
    last, above = cells.iloc[-1], cells.iloc[:-1]
    return bool(abs(above.sum() - last) < _SUM_TOLERANCE * abs(last))


def _is_mean(cells: pd.Series) -> bool:
    last, above = cells.iloc[-1], cells.iloc[:-1]
    return bool(abs(above.mean() - last) < _MEAN_TOLERANCE * above.std())


def without_totals(frame: pd.DataFrame) -> pd.DataFrame:
    """A last row of nothing but sums is skipped. One that may yet be data is kept, and doubted."""
    if len(frame) <= _MIN_ROWS:
        return frame
    filled = frame.columns[frame.iloc[-1].notna()]
    numeric = [frame[name] for name in filled if frame[name].dtype.kind in "iuf"]
    with np.errstate(all="ignore"):
        n_sums = sum(map(_is_sum, numeric))
        are_means = len(numeric) > 1 and all(map(_is_mean, numeric))
    row = frame.index[-1]
    if n_sums == len(filled) > 1:
        frame = frame.drop(index=row)
        frame.attrs["skipped"].append(f"row {row}, which holds the sums of the rows above it")
    elif are_means or (n_sums and 2 * n_sums >= len(numeric)):
        frame.attrs["doubts"].append(
            f"Row {row} holds {'means' if are_means else 'sums'} of the rows above it, but was "
            "read as data. If it is not data, delete it or write Total in its first cell."
        )
    return frame
