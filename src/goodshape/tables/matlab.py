"""Reading a table from the vectors and matrices of a MATLAB file."""

import warnings
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pymatreader import read_mat
from scipy.io.matlab import MatReadError

from goodshape.arrays import Array
from goodshape.data.table import listed
from goodshape.tables.choice import choose, describe
from goodshape.tables.columns import Reading, to_frame


def _variables(struct: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in sorted(struct.items()):
        if isinstance(value, dict):
            yield from _variables(value, f"{prefix}{name}.")
        elif not name.startswith(("__", "#")):
            yield prefix + name, value


def _as_array(value: Any) -> Array | None:
    """A vector or matrix of real numbers or text; otherwise None."""
    if isinstance(value, list):  # a cell array, in which '' is an empty array
        if any(isinstance(each, str) for each in value):
            value = [each if isinstance(each, str) or np.size(each) else "" for each in value]
        if not all(map(np.isscalar, value)):
            return None
    array = np.asarray(value.toarray() if hasattr(value, "toarray") else value)
    return array if array.dtype.kind in "biufU" and array.ndim in (1, 2) and array.size else None


def _columns(arrays: dict[str, Array], n_rows: int) -> dict[str, Array]:
    """Of the variables with one sample for each row. A square matrix lies as the others do."""
    arrays = {name: array for name, array in arrays.items() if n_rows in array.shape}
    in_columns = any(len(array) != n_rows for array in arrays.values())
    columns = {}
    for name, array in arrays.items():
        if array.ndim == 1:
            columns[name] = array
        else:
            vectors = array if in_columns and array.shape[1] == n_rows else array.T
            columns |= {f"{name}_{number}": each for number, each in enumerate(vectors, 1)}
    return columns


def read_matlab(path: Path, reading: Reading, table: int | None) -> pd.DataFrame:
    """Each length that the variables have is a table. The default holds the most values."""
    try:
        with warnings.catch_warnings(action="ignore"):  # of objects, which are named below
            variables = dict(_variables(read_mat(path)))
    except (MatReadError, ValueError, TypeError, IndexError, OSError) as error:
        raise ValueError(
            f"{path} is damaged, or is no MATLAB file ({error}). In Octave, use save -v7."
        ) from error
    arrays = {name: a for name, value in variables.items() if (a := _as_array(value)) is not None}
    if not arrays:
        raise ValueError(
            f"{path} holds no vector or matrix of real numbers. Save a MATLAB table with "
            "writetable, or its columns with table2struct(T, 'ToScalar', true)."
        )
    sizes: Counter[int] = Counter()
    for array in arrays.values():
        sizes.update(dict.fromkeys(array.shape, array.size))
    lengths = sorted(sizes, key=lambda n: (sizes[n], n), reverse=True)
    place, notes = choose([describe(list(_columns(arrays, n)), n) for n in lengths], 0, table)
    n_rows = lengths[place]
    users = {n: {name for name, array in arrays.items() if n in array.shape} for n in lengths}
    if all(users[n] < users[n_rows] for n in lengths if n != n_rows):
        notes = []  # the others are only some of these same matrices, transposed
    frame = to_frame(pa.table(_columns(arrays, n_rows)), reading)
    if unused := [name for name in variables if n_rows not in np.shape(arrays.get(name, 0))]:
        notes.insert(0, f"{listed(unused)}: no vector or matrix of {n_rows:,} samples")
    frame.attrs["skipped"] += notes
    return frame
