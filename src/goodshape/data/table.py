"""Arrays and data frames as one kind of table: numbers, categories as codes, dates as seconds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from typing import Any

import numpy as np

from goodshape.arrays import Array
from goodshape.data.date_text import DAY
from goodshape.data.dates import (
    DATE,
    TIME,
    DateColumn,
    date_kind,
    is_time_of_day,
    read_dates,
    read_times,
)
from goodshape.data.frames import as_pandas, is_frame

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
    dates: tuple[DateColumn, ...] = ()  # the columns that hold dates or times, as seconds

    def __len__(self) -> int:
        return len(self.values)

    @property
    def text_names(self) -> list[str]:
        return [name for name, known in zip(self.names, self.categories, strict=True) if known]

    def date_column(self, place: int) -> DateColumn | None:
        return next((each for each in self.dates if each.place == place), None)

    def instants(self) -> Array | None:
        """When each row happened, in seconds since 1970, or None if there are no dates.

        Of several columns of dates the finest counts. Whole days get another column's time of day.
        """
        dates = [self.values[:, each.place] for each in self.dates if each.kind == DATE]
        if not dates:
            return None
        seconds = max(dates, key=lambda each: len(np.unique(each)))
        has_clock = (np.diff(np.unique(seconds)) < DAY / 2).any()
        return np.asarray(seconds + (0.0 if has_clock else _time_of_day(self.values, self.dates)))

    def take(self, rows: Array) -> "Table":
        numbers = rows if self.row_numbers is None else self.row_numbers[rows]
        return replace(self, values=self.values[rows], row_numbers=numbers)

    def labels_of(self, rows: Array) -> list[int | str]:
        """What to call these rows."""
        numbers = rows if self.row_numbers is None else self.row_numbers[rows]
        if numbers.dtype.kind in "mM":  # `tolist` would give nanoseconds
            numbers = numbers.astype(f"{numbers.dtype.kind}8[us]")
        labels = numbers.tolist()
        return [each if isinstance(each, int) else str(each) for each in labels]

    def cell(self, row: int, column: int) -> str:
        (number,) = self.labels_of(np.array([row]))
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


def _time_of_day(values: Array, dates: Sequence[DateColumn]) -> Array | float:
    """From the first column that holds it, and 0 where that is empty."""
    times = (values[:, each.place] for each in dates if each.kind == TIME)
    return next((np.nan_to_num(each) for each in times if is_time_of_day(each)), 0.0)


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


def nearest_first(wanted: str, names: Sequence[str]) -> list[str]:
    """
    >>> nearest_first("presure", ["flow", "Pressure", "time"])
    ['Pressure', 'time', 'flow']
    """
    plain = plain_name(wanted)
    return sorted(names, key=lambda name: -SequenceMatcher(None, plain_name(name), plain).ratio())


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
            shown = listed(nearest_first(name, names))
            raise ValueError(f"There is {count} named {name!r}; the columns are {shown}.")
        found += matches
    return found


def why_unusable(series: Any) -> str | None:
    """What a column holds, if that is no number, text, date or time."""
    if series.dtype.kind == "c":
        return "complex numbers"
    if series.dtype.kind in "biufmM" or series.dtype.name in ("category", "str", "string"):
        return None
    for kind in set(map(type, series)):
        if issubclass(kind, list | dict | set | np.ndarray | bytearray):
            return "lists or other nested values"
        if issubclass(kind, complex):
            return "complex numbers"
    return None


def _check_usable(series: Any) -> None:
    if what := why_unusable(series):
        raise ValueError(
            f"Column {series.name!r} holds {what}, which cannot be used; leave it out."
        )


def _numbers(series: Any) -> Array:
    import pandas as pd

    if series.dtype.kind in "mM":
        raise ValueError(f"Column {series.name!r} should hold numbers, but holds dates or times.")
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


def _from_frame(frame: Any, like: Table, is_new: bool, takes_seconds: bool = False) -> Table:
    """The cells, read as the columns of `like`. A new table's dates set their order and zone."""
    like = replace(like, row_numbers=frame.index.to_numpy())
    is_plain = not (any(like.categories) or like.dates)
    if is_plain and all(getattr(t, "char", "") == "d" for t in frame.dtypes):
        return replace(like, values=frame.to_numpy())
    values, dates = np.empty(frame.shape), {each.place: each for each in like.dates}
    waiting = {}  # dates, which are read once the times of day are known
    for place, ((_, series), known) in enumerate(zip(frame.items(), like.categories, strict=True)):
        if not is_new:
            _check_usable(series)
        column = dates.get(place)
        if column is None or (takes_seconds and not date_kind(series)):
            values[:, place] = _codes(series, known) if known else _numbers(series)
        elif column.kind == TIME:
            values[:, place] = read_times(series, column)
        else:
            waiting[place] = series
    for place, series in waiting.items():
        times = _time_of_day(values, like.dates)
        values[:, place], dates[place] = read_dates(series, dates[place], is_new, times)
    return replace(like, values=values, dates=tuple(dates.values()) if is_new else like.dates)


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


def _array_table(values: Array, prefix: str) -> Table:
    names = tuple(f"{prefix}{i}" for i in range(values.shape[1]))
    if values.dtype.kind not in "biuf":
        import pandas as pd

        frame = pd.DataFrame(values, columns=names)
        if any(date_kind(series) for _, series in frame.items()):
            return replace(to_table(frame), named=False)
        values = values.astype(np.float64)
    return Table(values, names, ((),) * len(names))


def to_table(data: Any, prefix: str = "x", date_order: str = "") -> Table:
    """A table to learn from. Text columns of a data frame become dates, times or categories."""
    if not is_frame(data := as_pandas(data)):
        return _array_table(_as_array(data), prefix)
    names = tuple(str(name) for name in data.columns)
    find_columns(names, names)
    categories, dates = [], []
    for place, (_, series) in enumerate(data.items()):
        _check_usable(series)
        if kind := date_kind(series):
            dates.append(DateColumn(place, kind, order=date_order if kind == DATE else ""))
        categories.append(() if kind else _categories(series))
    named = all(isinstance(name, str) for name in data.columns)
    like = Table(np.empty((0, len(names))), names, tuple(categories), named, dates=tuple(dates))
    return _from_frame(data, like, is_new=True)


def to_table_like(data: Any, like: Table, owner: str = "the model") -> Table:
    """A table with the columns of `like`: matched by name if both have names, else in order.

    An array may give dates as seconds. In a data frame, 20240301 is more likely a mistake.
    """
    if isinstance(data, Table):
        return data
    if is_array := not is_frame(data := as_pandas(data)):
        data = _as_array(data)
    elif like.named and any(isinstance(name, str) for name in data.columns):
        data = data.iloc[:, find_columns(like.names, data.columns)]
    if data.shape[1] != len(like.names):
        raise ValueError(
            f"X has {data.shape[1]} features, but {owner} is expecting {len(like.names)} "
            "features as input."
        )
    if is_array:
        if data.dtype.kind in "biuf" and not any(like.categories):
            return replace(like, values=data, row_numbers=None)
        import pandas as pd

        data = pd.DataFrame(data, columns=like.names)
    return _from_frame(data, like, is_new=False, takes_seconds=is_array)
