"""From users' tables to records, and back."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from goodshape.arrays import Array
from goodshape.data.dataset import group_numbers
from goodshape.data.table import Table, without_codes
from goodshape.dynamics.runs import Records
from goodshape.model.columns import Columns

START_ROWS = 50  # that start a run of a record whose outputs are all measured


def order_by_record(groups: Any, n_rows: int) -> tuple[Array, Array]:
    """An order of the rows that keeps each record together, and which rows then start one."""
    numbers = group_numbers(groups, n_rows)
    numbers = np.zeros(n_rows) if numbers is None else numbers
    order = np.argsort(numbers, kind="stable")
    return order, np.diff(numbers[order], prepend=-1) != 0


def _held(values: Array, is_start: Array) -> Array:
    """Each empty cell takes the last value before it in its record, if there is one."""
    rows = np.arange(len(values))[:, None]
    last = np.maximum.accumulate(np.where(np.isnan(values) & ~is_start[:, None], 0, rows))
    return np.take_along_axis(values, last, axis=0)


@dataclass(frozen=True)
class Signals:
    inputs: Table  # with empty cells as they came, in the user's order
    outputs: Array  # likewise
    records: Records
    order: Array  # for each row of the records, the user's
    times: Table | None = None  # the clock's columns, in the user's order

    @classmethod
    def of(
        cls, columns: tuple[Columns, Columns], u: Table, y: Array, order: Array, is_start: Array
    ) -> "Signals":
        u.refuse(np.isinf(u.values), "infinity")
        replace(columns[1].layout, values=y).refuse(np.isinf(y), "infinity")
        u = replace(u, values=without_codes(u.values, columns[0].codes))
        y = without_codes(y, columns[1].codes)
        inputs = columns[0].encoding.forward(_held(u.values[order], is_start).T).T
        outputs = np.where(np.isnan(y[order]), np.nan, columns[1].encoding.forward(y[order].T).T)
        edges = np.append(np.flatnonzero(is_start), len(order))
        return cls(u, y, Records(inputs, outputs, edges), order)

    def in_given_order(self, values: Array) -> Array:
        result = np.empty_like(values)
        result[self.order] = values
        return result

    @property
    def start_counts(self) -> Array:
        """For each record, the rows that start a run which the rest are to judge."""
        return np.asarray(np.minimum(START_ROWS, np.diff(self.records.edges) // 2))

    @property
    def start_in_words(self) -> str:
        counts = self.start_counts
        each = " of each record" * (len(counts) > 1) + " at most" * bool(np.ptp(counts))
        return f"after the first {counts.max()} rows{each}"

    @property
    def leading_counts(self) -> Array:
        """For each record, the rows before the first in which no output is measured."""
        edges = self.records.edges
        empty = np.append(np.flatnonzero(np.isnan(self.records.outputs).all(axis=1)), edges[-1])
        firsts = empty[np.searchsorted(empty, edges[:-1])]
        return np.asarray(np.minimum(firsts, edges[1:]) - edges[:-1])

    def first_rows_only(self, count: Array | int) -> "Signals":
        """Without the outputs after so many rows of each record."""
        edges = self.records.edges
        ends = np.repeat(edges[:-1] + count, np.diff(edges))
        blank = np.where(np.arange(len(ends)) < ends, 0.0, np.nan)[:, None]
        records = Records(self.records.inputs, self.records.outputs + blank, edges)
        return replace(self, outputs=self.outputs + self.in_given_order(blank), records=records)
