"""Reading a large file at the speed of pandas, if its two ends show one unbroken table."""

import re
import warnings
from pathlib import Path

import pandas as pd
import pyarrow as pa

from goodshape.tables.cells import NO_NUMBER, SHEET_ERRORS
from goodshape.tables.columns import Reading, to_frame
from goodshape.tables.text import parse_text

MIN_BYTES = 1 << 21
_HEAD_BYTES, _TAIL_BYTES = 1 << 15, 1 << 12
# Before version 3.1, pandas reads 17 digits, and counts leading zeros among them.
_TINY = re.compile(r"[.,]0{6}\d{10}")


def read_large(path: Path, reading: Reading) -> pd.DataFrame | None:
    """What `parse_text` would give, or None if some row needs a closer look."""
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        head = b"".join(file.readlines(_HEAD_BYTES))
        file.seek(-_TAIL_BYTES, 2)
        tail = file.read().partition(b"\n")[2]
        try:
            text = (head + tail).decode("utf-8-sig")
            if not tail.strip() or "\0" in text or _TINY.search(text):
                return None
            ends, dialect = parse_text(text, reading)
            numeric = [place for place, dtype in enumerate(ends.dtypes) if dtype.kind in "iuf"]
            if not dialect or not numeric or dialect.n_lines_above >= head.count(b"\n"):
                return None
            texts = sorted(set(range(ends.shape[1])) - set(numeric))
            file.seek(sum(len(line) + 1 for line in head.split(b"\n")[: dialect.n_lines_above]))
            frame = pd.read_csv(
                file,
                sep=dialect.separator,
                decimal=dialect.decimal,
                header=None,
                skip_blank_lines=False,
                keep_default_na=False,
                na_values=dict.fromkeys(numeric, ("", *NO_NUMBER, *SHEET_ERRORS, *reading.missing)),
                dtype=dict.fromkeys(texts, str),
            )
        except ValueError:  # the whole text is searched, and that names any fault
            return None
    if frame.shape[1] != ends.shape[1] or any(frame[i].dtype.kind not in "iuf" for i in numeric):
        return None
    gaps = frame[frame[numeric[0]].isna()]
    if gaps[numeric].isna().all(axis=1).any():  # perhaps an empty row, or a note
        return None
    cells = pa.table({ends.columns[place]: pa.array(frame[place]) for place in texts})
    words = to_frame(cells, reading, dialect.decimal)
    frame.columns = ends.columns
    for name, column in words.items():
        frame[name] = column.array
    frame.index += ends.index[0]
    frame.attrs["doubts"] = ends.attrs["doubts"]
    frame.attrs["skipped"] = ends.attrs["skipped"] + words.attrs["skipped"]
    return frame
