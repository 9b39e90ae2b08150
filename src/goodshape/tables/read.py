"""Reading a table from a file, as people save them."""

import csv
import io
from collections.abc import Collection
from pathlib import Path
from zipfile import BadZipFile

import pandas as pd
from charset_normalizer import from_bytes

from goodshape.data.table import plain_name
from goodshape.tables.layout import SPACES, Layout, find_layout, number_pattern

# Empty in a column of numbers, but possibly a category's name in a column of text.
_NO_NUMBER = ("NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "None")


def _sheet_as_text(path: Path, sheet: str | None) -> str:
    sheets = pd.read_excel(path, sheet_name=None, header=None, dtype=object, keep_default_na=False)
    names = [
        n
        for n, cells in sheets.items()
        if (plain_name(n) == plain_name(sheet) if sheet else cells.size)
    ]
    if len(names) != 1:
        raise ValueError(f"Choose one of the sheets of {path} with --sheet: {', '.join(sheets)}.")
    return str(sheets[names[0]].to_csv(sep="\t", header=False, index=False))


def _tidied(cells: pd.Series, decimal: str, missing: Collection[str], is_text: bool) -> pd.Series:
    """A column that the parser left as text, as numbers if that is what it holds."""
    cells = cells.astype("string").str.strip()
    cells = (
        cells.mask(cells.isin(["", *missing])).astype(object).where(lambda each: each.notna(), None)
    )
    known = cells.mask(cells.isin(_NO_NUMBER))
    is_number = (
        known.astype("string")
        .astype(object)
        .str.fullmatch(number_pattern(decimal or "."), na=False)
    )
    if is_text or not (is_number.any() or known.isna().all()):
        return cells
    if not decimal and (unclear := known[is_number].str.contains(",")).any():
        example = known[is_number][unclear].iloc[0]
        raise ValueError(
            f"In column {cells.name!r}, the comma of {example!r} could mark decimals or thousands."
        )
    digits = known[is_number].str.replace(
        "[^-+\\deE\u2212" + (decimal or ".") + "]", "", regex=True
    )
    numbers = (
        digits.str.replace(",", ".").str.replace("\u2212", "-").astype(float).reindex(cells.index)
    )
    return numbers if numbers.count() == known.count() else known.mask(is_number, numbers)


def _parse(
    text: str, layout: Layout, missing: Collection[str], as_text: Collection[str]
) -> pd.DataFrame:
    names = [name or f"Unnamed: {place}" for place, name in enumerate(layout.names)]
    wanted, n_names = set(map(plain_name, as_text)), len(names)
    texts = [place for place, name in enumerate(names) if plain_name(name) in wanted]
    frame = pd.read_csv(
        io.BytesIO(text.encode()),
        sep=r"\s+" if layout.separator == SPACES else layout.separator,
        decimal=layout.decimal if layout.decimal not in ("", layout.separator) else ".",
        header=None,
        names=range(layout.n_fields + 1),
        index_col=False,
        skiprows=layout.first_row,
        skipinitialspace=True,
        skip_blank_lines=False,
        keep_default_na=False,
        na_values=["", *missing],
        dtype=dict.fromkeys(texts, str),
        low_memory=False,
    )
    frame.index += layout.first_row + 1
    frame = frame.dropna(how="all")  # before NA is read as empty: a row of those is still a row
    for place, cells in frame.items():
        if cells.dtype.kind == "O":
            name = names[place] if place < n_names else place
            frame[place] = _tidied(cells.rename(name), layout.decimal, missing, place in texts)
    if (long := frame.iloc[:, n_names:].notna().any(axis=1)).any():
        raise ValueError(f"Row {long.idxmax()} has more cells than the header has names.")
    if layout.separator == SPACES and not missing and (short := frame[n_names - 1].isna()).any():
        raise ValueError(f"Row {short.idxmax()} lacks a cell, and spaces cannot show which.")
    if twice := [name for name in names if names.count(name) > 1]:
        raise ValueError(f"There is more than one column named {twice[0]!r}.")
    frame = frame.iloc[:, :n_names].set_axis(names, axis=1)
    gaps = frame.index[-1] - frame.index[0] + 1 - len(frame) if len(frame) else 0
    frame.attrs["skipped"] = layout.skipped + [f"{gaps:,} empty row(s)"] * bool(gaps)
    return frame


def read_table(
    path: Path, missing: Collection[str] = (), text: Collection[str] = (), sheet: str | None = None
) -> pd.DataFrame:
    """The table, indexed by the row numbers that a spreadsheet would show.

    Cells equal to one of `missing` are empty. The columns named in `text` stay text.
    """
    suffix = path.suffix.lower()
    try:
        if suffix in (".parquet", ".pq"):
            frame = pd.read_parquet(path).rename(columns=str)
            return frame.mask(frame.isin(missing)).set_axis(range(1, len(frame) + 1))
        if suffix in (".xlsx", ".xlsm"):
            content = _sheet_as_text(path, sheet)
        else:
            decoded = from_bytes(
                path.read_bytes(), cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0
            ).best()
            content = "\0" if decoded is None else str(decoded)
        if "\0" in content:
            raise ValueError(
                f"{path} is not text in UTF-8, UTF-16 or Windows-1252, nor .xlsx or Parquet."
            )
        if not content.strip(" \t\r\n,;"):
            raise ValueError(f"The table {path} is empty.")
        content = content.replace("\r\n", "\n").replace("\r", "\n")
        return _parse(content, find_layout(content), missing, text)
    except (BadZipFile, KeyError, csv.Error, pd.errors.ParserError) as error:
        raise ValueError(f"{path} is damaged: {error}") from error
