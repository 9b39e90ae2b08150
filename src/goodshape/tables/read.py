"""Reading a table from a file."""

from collections.abc import Collection
from pathlib import Path

import pandas as pd

# Empty in a column of numbers, but possibly a category's name in a column of text.
_NO_NUMBER = ("NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "None")


def read_table(
    path: Path, missing: Collection[str] = (), text: Collection[str] = ()
) -> pd.DataFrame:
    """The table, indexed by the row numbers that a spreadsheet would show.

    Cells equal to one of `missing` are empty. The columns named in `text` stay text.
    """
    try:
        frame = pd.read_csv(
            path,
            skip_blank_lines=False,
            float_precision="round_trip",
            keep_default_na=False,
            na_values=["", *missing],
            dtype=dict.fromkeys(text, str),
            low_memory=False,
        )
    except pd.errors.EmptyDataError:
        raise ValueError(f"The table {path} is empty.") from None
    for name, cells in frame.items():
        if cells.dtype.kind == "O" and name not in text:
            known = cells.mask(cells.isin(_NO_NUMBER))
            numbers = pd.to_numeric(known, errors="coerce")
            if numbers.notna().any() or known.isna().all():
                frame[name] = numbers if numbers.count() == known.count() else known
    frame.index += 2
    return frame.dropna(how="all")
