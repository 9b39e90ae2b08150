"""Arrays and data frames as one kind of table: numbers, with categories held as codes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from goodshape.arrays import Array

UNSEEN = -1.0  # the code of a category that training never met
MAX_CATEGORIES = 1000
# Such as 12%, $5 or 3,5 kg. A few different ones may be sizes, and so true categories.
_WITH_UNIT, MAX_SIZES = r"[<>$€£]? ?[-+]?[0-9][0-9.,]* ?[^0-9]{0,6}", 12


@dataclass(frozen=True)
class Table:
    values: Array  # (rows, columns) of any numeric type; NaN is an empty cell
    names: tuple[str, ...]
    categories: tuple[tuple[str, ...], ...]  # empty for a column of numbers
    named: bool = False  # whether the names are the user's own
    row_numbers: Array | None = None  # what to call rows in messages, if not their positions

    def __len__(self) -> int:
        return len(self.values)

    @property
    def text_names(self) -> list[str]:
        return [name for name, known in zip(self.names, self.categories, strict=True) if known]

    def take(self, rows: Array) -> "Table":
        numbers = rows if self.row_numbers is None else self.row_numbers[rows]
        return replace(self, values=self.values[rows], row_numbers=numbers)

    def labels_of(self, rows: Array) -> list[int | str]:
        """What to call these rows."""
        labels = (rows if self.row_numbers is None else self.row_numbers[rows]).tolist()
        return [each if isinstance(each, int) else str(each) for each in labels]

    def cell(self, row: int, column: int) -> str:
        number = row if self.row_numbers is None else self.row_numbers[row]
        return f"column {self.names[column]!r}, row {number}"

    def refuse(self, bad: Array, what: str, first_row: int = 0) -> None:
        """Raise if `bad` marks any cell of the rows from `first_row` on."""
        if bad.any():
            row, column = np.argwhere(bad)[0]
            raise ValueError(f"There is {what} in {self.cell(first_row + row, column)}.")


def without_codes(values: Array, codes: Array) -> Array:
    """A copy in which each of the (any number, columns) `codes`, but never 0, is an empty cell."""
    cleaned = np.array(values, np.result_type(values, np.float32))
    for row in np.where(codes == 0, np.nan, codes):
        cleaned[cleaned == row.astype(cleaned.dtype)] = np.nan
    return cleaned


def is_frame(data: Any) -> bool:
    return hasattr(data, "iloc") and data.ndim == 2


def label(value: Any) -> str:
    """A category's name. 3 and 3.0 are one, since an empty cell turns integers into floats."""
    whole = isinstance(value, float | np.floating) and float(value).is_integer()
    return str(int(value)) if whole else str(value).strip()


def listed(names: Sequence[Any], most: int = 12) -> str:
    """For a message.

    >>> listed(range(5), 3)
    '0, 1, 2 and 2 more'
    """
    shown = ", ".join(map(str, names[:most]))
    return f"{shown} and {len(names) - most:,} more" if len(names) > most else shown


def plain_name(name: str) -> str:
    return " ".join(name.replace("_", " ").split()).casefold()


def find_columns(wanted: Sequence[str], available: Sequence[Any]) -> list[int]:
    """Where each wanted name is. Spaces, underscores and case matter only between near twins."""
    names = [str(name) for name in available]
    places = {name: place for place, name in enumerate(names)}
    if len(places) == len(names) and all(name in places for name in wanted):
        return [places[name] for name in wanted]
    found = []
    for name in wanted:
        matches = [place for place, other in enumerate(names) if other == name] or [
            place
            for place, other in enumerate(names)
            if plain_name(other) == plain_name(name) and other not in wanted
        ]
        if len(matches) != 1:
            count = "more than one column" if matches else "no column"
            raise ValueError(
                f"There is {count} named {name!r}; the columns are {', '.join(names)}."
            )
        found += matches
    return found


def _numbers(series: Any) -> Array:
    import pandas as pd

    if series.dtype.kind in "mMc":
        raise ValueError(f"Column {series.name!r} holds {series.dtype}; turn it into real numbers.")
    if series.dtype.kind not in "biuf":
        cells = series.astype(object)
        series = pd.to_numeric(cells, errors="coerce")
        if (stray := series.isna() & cells.notna() & (cells != "")).any():
            raise ValueError(
                f"Column {series.name!r} should hold numbers, but row {cells.index[stray][0]} has "
                f"{cells[stray].iloc[0]!r}; mend it, or have it read as empty "
                "(--missing on the command line)."
            )
    return np.asarray(series.to_numpy(np.float64, na_value=np.nan))


def holds_text(series: Any) -> bool:
    """False also for numbers with stray text, however common, as below a detection limit."""
    import pandas as pd

    if series.dtype.kind in "biufcmM" or isinstance(series.dtype, pd.CategoricalDtype):
        return isinstance(series.dtype, pd.CategoricalDtype)
    cells = series.dropna().astype(object)
    numeric = pd.to_numeric(cells, errors="coerce").notna()
    with_units = pd.Series(cells.unique()).astype(str).str.fullmatch(_WITH_UNIT)
    if len(with_units) > MAX_SIZES and with_units.mean() > 0.9:
        return False
    return not (2 * numeric.sum() >= len(cells) or 2 * cells[numeric].nunique() > cells.nunique())


def _categories(series: Any) -> tuple[str, ...]:
    if not holds_text(series):
        return ()
    names = sorted({label(value) for value in series.dropna().unique()} - {""})
    if len(names) > MAX_CATEGORIES:
        raise ValueError(
            f"Column {series.name!r} has {len(names):,} different texts, and the limit is "
            f"{MAX_CATEGORIES:,} categories; leave it out."
        )
    return tuple(names)


def _codes(series: Any, categories: tuple[str, ...]) -> Array:
    known = {name: float(code) for code, name in enumerate(categories)} | {"": np.nan}
    positions, values = series.factorize()
    return np.array([*(known.get(label(value), UNSEEN) for value in values), np.nan])[positions]


def _from_frame(frame: Any, names: tuple[str, ...], categories: Any, named: bool) -> Table:
    if not any(categories) and all(getattr(t, "char", "") == "d" for t in frame.dtypes):
        values = frame.to_numpy()
    else:
        values = np.empty(frame.shape)
        for place, ((_, series), known) in enumerate(zip(frame.items(), categories, strict=True)):
            values[:, place] = _codes(series, known) if known else _numbers(series)
    return Table(values, names, categories, named, frame.index.to_numpy())


def _as_array(data: Any) -> Array:
    if hasattr(data, "toarray"):
        raise TypeError("Sparse data is not supported; pass a dense array, from .toarray().")
    values = np.asarray(data)
    if values.dtype.kind == "c":
        raise ValueError("Complex data not supported.")
    if values.ndim != 2:
        raise ValueError(
            f"Expected a 2D array of rows and columns, but the shape is {values.shape}. Reshape "
            "your data with .reshape(-1, 1) for one column, or .reshape(1, -1) for one row."
        )
    return values


def to_table(data: Any, prefix: str = "x") -> Table:
    """A table to learn from. Text columns of a data frame become categories."""
    if not is_frame(data):
        values = _as_array(data)
        values = values if values.dtype.kind in "biuf" else values.astype(np.float64)
        n_columns = values.shape[1]
        return Table(values, tuple(f"{prefix}{i}" for i in range(n_columns)), ((),) * n_columns)
    names = tuple(str(name) for name in data.columns)
    find_columns(names, names)
    named = all(isinstance(name, str) for name in data.columns)
    return _from_frame(data, names, tuple(_categories(s) for _, s in data.items()), named)


def to_table_like(data: Any, like: Table, owner: str = "the model") -> Table:
    """A table with the columns of `like`: matched by name if both have names, else in order."""
    if isinstance(data, Table):
        return data
    if not is_frame(data):
        data = _as_array(data)
    elif like.named and any(isinstance(name, str) for name in data.columns):
        data = data.iloc[:, find_columns(like.names, data.columns)]
    if data.shape[1] != len(like.names):
        raise ValueError(
            f"X has {data.shape[1]} features, but {owner} is expecting {len(like.names)} "
            "features as input."
        )
    if not is_frame(data):
        if data.dtype.kind in "biuf" and not any(like.categories):
            return Table(data, like.names, like.categories, like.named)
        import pandas as pd

        data = pd.DataFrame(data, columns=like.names)
    return _from_frame(data, like.names, like.categories, like.named)
