"""The user's data, checked, before anything is learnt from it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from goodshape.arrays import Array
from goodshape.data.dates import date_kind
from goodshape.data.frames import as_pandas, is_frame
from goodshape.data.table import MAX_CATEGORIES, Table, label, to_table

_CHUNK_CELLS = 1 << 19


def chunks(values: Array, width: int = 1) -> Iterator[slice]:
    """Stretches of rows that are small enough to copy, whatever the size of the table."""
    size = max(1, _CHUNK_CELLS // max(width, values.shape[1]))
    return (slice(start, start + size) for start in range(0, len(values), size))


def count_empty(table: Table) -> int:
    return sum(int(np.isnan(table.values[part]).sum()) for part in chunks(table.values))


@dataclass(frozen=True)
class Dataset:
    inputs: Table
    targets: Table  # NaN where a row lacks this one target
    weights: Array | None = None
    groups: Array | None = None  # whole numbers; rows that share one are not independent
    flat: bool = False
    labels: Array | None = None  # of the classes; the targets are then their indicators
    positions: Array | None = None  # of its rows among those that the user gave, if some have gone

    def __len__(self) -> int:
        return len(self.inputs)

    def positions_of(self, rows: Array) -> Array:
        return rows if self.positions is None else self.positions[rows]

    def take(self, rows: Array) -> "Dataset":
        return replace(
            self,
            positions=self.positions_of(rows),
            inputs=self.inputs.take(rows),
            targets=self.targets.take(rows),
            weights=None if self.weights is None else self.weights[rows],
            groups=None if self.groups is None else self.groups[rows],
        )


def _one_for_each_row(values: Any, name: str, n_rows: int) -> Array:
    array = np.asarray(as_pandas(values))
    if array.shape != (n_rows,):
        raise ValueError(
            f"{name} must have shape ({n_rows},), one for each row, not {array.shape}."
        )
    return array


def checked_weights(sample_weight: Any, n_rows: int) -> Array | None:
    if sample_weight is None or (np.isscalar(sample_weight) and sample_weight):
        return None
    weights = _one_for_each_row(sample_weight, "sample_weight", n_rows).astype(np.float64)
    if (bad := ~(np.isfinite(weights) & (weights >= 0))).any():
        row = int(bad.argmax())
        raise ValueError(
            f"sample_weight must be finite and not negative; row {row} is {weights[row]}."
        )
    if not weights.any():
        raise ValueError("sample_weight is zero for every row, so there is nothing to learn from.")
    return weights


def group_numbers(groups: Any, n_rows: int) -> Array | None:
    if groups is None:
        return None
    import pandas as pd

    numbers = np.asarray(pd.factorize(_one_for_each_row(groups, "groups", n_rows))[0])
    # A row with no group is one of its own.
    return np.where(numbers < 0, numbers.max() + 1 + np.arange(n_rows), numbers)


def _refuse_dates(targets: list[str]) -> None:
    if targets:
        raise ValueError(
            f"The target {targets[0]!r} holds dates or times; turn it into numbers, such as days."
        )


def numeric_targets(y: Any) -> Table:
    y = as_pandas(y)
    if hasattr(y, "to_frame") and not is_frame(y):
        y = y.to_frame("y" if y.name in (None, "") else y.name)
    elif not is_frame(y) and not hasattr(y, "toarray"):
        y = np.asarray(y)
        y = y[:, None] if y.ndim == 1 else y
    if is_frame(y):  # first, or the order of day and month might be asked for in vain
        _refuse_dates([str(name) for name, cells in y.items() if date_kind(cells)])
    targets = to_table(y, "y")
    _refuse_dates([targets.names[each.place] for each in targets.dates])
    for name, categories in zip(targets.names, targets.categories, strict=True):
        if categories:
            raise ValueError(f"The target {name!r} holds categories; classify it instead.")
    return targets


def class_targets(codes: Array, labels: Array) -> Table:
    """An indicator column for each class. A negative code is a row with no class."""
    if len(labels) > MAX_CATEGORIES:
        raise ValueError(f"There are {len(labels):,} classes, and the limit is {MAX_CATEGORIES:,}.")
    values = (codes[:, None] == np.arange(len(labels))).astype(np.float32)
    values[codes < 0] = np.nan
    return Table(values, tuple(map(label, labels)), ((),) * len(labels))


def make_dataset(
    X: Any,
    targets: Table,
    sample_weight: Any = None,
    groups: Any = None,
    *,
    flat: bool = False,
    labels: Array | None = None,
    allow_gaps: bool = False,
) -> Dataset:
    """Check the data, and drop the rows that cannot teach: no weight, or no target."""
    inputs = X if isinstance(X, Table) else to_table(X)
    n_rows, n_inputs = inputs.values.shape
    if not n_rows:
        raise ValueError("The table is empty: it has no rows to learn from.")
    if not n_inputs or not targets.names:
        shape = (targets if n_inputs else inputs).values.shape
        raise ValueError(
            f"There are 0 feature(s) (shape={shape}) while a minimum of 1 is required."
        )
    if len(targets) != n_rows:
        raise ValueError(f"X has {n_rows} rows, but y has {len(targets)}.")
    weights = checked_weights(sample_weight, n_rows)

    useful = np.ones(n_rows, bool) if weights is None else weights > 0
    for part in chunks(inputs.values):
        inputs.refuse(np.isinf(inputs.values[part]), "infinity", part.start)
    for part in chunks(targets.values):
        if not np.isfinite(values := targets.values[part]).all():
            targets.refuse(np.isinf(values), "infinity", part.start)
            if not allow_gaps:
                targets.refuse(np.isnan(values), "an empty target (NaN)", part.start)
            useful[part] &= ~np.isnan(values).all(axis=1)
    if allow_gaps and (empty := np.isnan(targets.values).all(axis=0)).any():
        raise ValueError(f"The target {targets.names[empty.argmax()]!r} is empty in every row.")
    dataset = Dataset(inputs, targets, weights, group_numbers(groups, n_rows), flat, labels)
    return dataset if useful.all() else dataset.take(np.flatnonzero(useful))
