"""Reading a table from a file."""

from pathlib import Path

import pandas as pd


def read_table(path: Path) -> pd.DataFrame:
    """The table, indexed by the row numbers that a spreadsheet would show."""
    try:
        frame = pd.read_csv(path, skip_blank_lines=False, float_precision="round_trip")
    except pd.errors.EmptyDataError:
        raise ValueError(f"The table {path} is empty.") from None
    frame.index += 2
    return frame.dropna(how="all")
