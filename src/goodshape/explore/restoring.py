"""A table's rows of floats, back in the form of the user's own array or data frame."""

import warnings
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from goodshape.arrays import Array
from goodshape.data.dates import DATE, DateColumn
from goodshape.data.frames import as_pandas, is_frame
from goodshape.data.table import Table, find_columns, label
from goodshape.explore.space import Space


def _input_places(frame: Any, table: Table) -> list[int]:
    """Where the frame has each of the table's columns."""
    if table.named and any(isinstance(name, str) for name in frame.columns):
        return find_columns(table.names, frame.columns)
    return list(range(len(table.names)))


def have_integer_types(X: Any, table: Table) -> Array:
    """For each of the table's columns."""
    frame = pd.DataFrame(as_pandas(X)).infer_objects()
    return np.array([frame.dtypes.iloc[at].kind in "biu" for at in _input_places(frame, table)])


def _dates(column: DateColumn, seconds: Array, given: Any) -> Any:
    """Of the kind of the `given` cells; text gets their format, if pandas can name it."""
    new, example = pd.Series(column.timestamps(seconds)), given.iloc[0]
    if column.kind == DATE and given.dtype.kind == "M":
        zone = getattr(example, "tz", None)
        new = new.dt.tz_localize(None) if zone is None else new
        return (new.dt.tz_localize(zone) if new.dt.tz is None else new).astype(given.dtype)
    if not isinstance(example, str):
        return new.astype(given.dtype) if given.dtype.kind == "m" else new
    if column.kind == DATE:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # that `dayfirst` does not apply to this example
            form = guess_datetime_format(example, dayfirst=column.order == "dmy")
        if form and (column.order in ("", "ymd")) == form.startswith("%Y"):
            texts = new.dt.strftime(form)
            if pd.to_datetime(texts, format=form, errors="coerce", utc=True).equals(
                pd.to_datetime(new, utc=True)
            ):
                return texts
    return pd.Series(map(column.text, seconds))


def _cells(table: Table, place: int, values: Array, given: Any) -> Any:
    """One column. `given` has its cells that are not empty."""
    if known := table.categories[place]:
        own = {label(cell): cell for cell in given.unique()}
        new = pd.Series([own.get(known[int(code)], known[int(code)]) for code in values])
        if isinstance(given.dtype, pd.CategoricalDtype):
            others = new[~new.isin(given.cat.categories)].unique()
            return new.astype(given.cat.add_categories(others).dtype)
        return new.astype(given.dtype) if new.isin(given).all() else new
    if column := table.date_column(place):
        return _dates(column, values, given if len(given) else pd.Series([None]))
    return pd.Series(values).astype(given.dtype if _holds(given.dtype, values) else np.float64)


def _holds(dtype: Any, values: Array) -> bool:
    """Whether a type of numbers can take `values` with no more than a float's rounding."""
    dtype = getattr(dtype, "numpy_dtype", dtype)
    if dtype.kind not in "biu":
        return bool(dtype.kind == "f" and dtype.itemsize >= 4)
    with np.errstate(invalid="ignore"):
        return bool((values.astype(dtype) == values).all())


def rows_like(X: Any, space: Space, rows: Array) -> Any:
    """A frame has all the columns of `X`, and those that are no input are empty."""
    frame, table = as_pandas(X), space.inputs.layout
    if not is_frame(frame):
        given = np.asarray(X)
        if given.dtype.kind in "biuf" and not any(table.categories):
            return rows.astype(given.dtype if _holds(given.dtype, rows) else np.float64)
        return rows_like(pd.DataFrame(given).infer_objects(), space, rows).to_numpy(object)
    columns = {
        at: _cells(table, place, rows[:, place], frame.iloc[:, at].dropna())
        for place, at in enumerate(_input_places(frame, table))
    }
    new = pd.DataFrame(columns).reindex(columns=range(frame.shape[1]))
    new.columns = frame.columns
    if frame is X:
        return new
    backend = nw.get_native_namespace(nw.from_native(X))
    return nw.from_arrow(new, backend=backend).to_native()
