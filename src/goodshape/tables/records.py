"""A user's table as records over time: its clock, its skipped rows, and its measured outputs."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from goodshape.data.dates import date_kind
from goodshape.data.table import find_columns, listed, plain_name, to_table
from goodshape.dynamics.model import DynamicModel
from goodshape.dynamics.sampling import counting_columns
from goodshape.dynamics.signals import Signals, order_by_record
from goodshape.tables.roles import Roles, named_columns


def with_clock(
    roles: Roles, frame: pd.DataFrame, ignore: Sequence[str], is_chosen: bool
) -> tuple[Roles, list[str]]:
    """With the table's one clock first among the inputs, and that clock's columns.

    That holds even if the inputs were chosen without it. Any other counter is left out.
    """
    taken = (*roles.targets, roles.group, *named_columns(frame, ignore))
    free = [name for name in frame.columns if name not in taken]
    numbers = [name for name in free if frame[name].dtype.kind in "iuf"]
    order = order_by_record(frame[roles.group] if roles.group else None, len(frame))
    counters = [numbers[k] for k in counting_columns(to_table(frame[numbers]), *order)]
    if counters == roles.inputs:  # a ramp that is the only input is meant as one
        counters = []
    clock = [name for name in free if date_kind(frame[name])] or counters[:1]
    spare = [] if is_chosen else [name for name in counters if name not in clock]
    left_out = dict.fromkeys(spare, "it counts the rows") | roles.left_out
    return replace(
        roles,
        inputs=clock + [name for name in roles.inputs if name not in (*clock, *spare)],
        left_out={name: why for name, why in left_out.items() if name not in clock},
    ), clock


def with_skipped_rows(frame: pd.DataFrame, group: str | None) -> tuple[pd.DataFrame, list[str]]:
    """Without a clock, rows tell the time, so those that the reader skipped come back empty.

    Those between two records do not, nor the blank lines of a double-spaced file.
    """
    numbers = frame.index.to_numpy()
    if len(frame) < 2 or (np.diff(numbers) == (step := np.gcd.reduce(np.diff(numbers)))).all():
        return frame, []
    skipped = np.setdiff1d(np.arange(numbers[0], numbers[-1], step), numbers)
    if group:
        labels, after = frame[group].factorize()[0], np.searchsorted(numbers, skipped)
        skipped = skipped[labels[after - 1] == labels[after]]
    whole = frame.reindex(np.union1d(numbers, skipped))
    if group:
        whole[group] = frame[group].reindex(whole.index, method="ffill")
    note = (
        f"Counted the skipped rows {listed(skipped.tolist(), 5)} as steps of time with nothing "
        "measured; if they are not, delete them, or add a column of times."
    )
    return whole, [note] * bool(len(skipped))


def _present(frame: pd.DataFrame, names: Sequence[str]) -> list[str]:
    plain = {plain_name(name) for name in frame.columns}
    return [name for name in names if plain_name(name) in plain]


def read_signals(
    frame: pd.DataFrame, model: DynamicModel, group: str | None = None
) -> tuple[Signals, list[str]]:
    """With notes on how they were read. An output that has no column is not measured."""
    if frame.empty:
        raise ValueError("The table is empty: it has no rows to simulate.")
    notes: list[str] = []
    if not group and model.group_name:
        group = next(iter(_present(frame, [model.group_name])), None)
        notes += [f"There is no column {model.group_name!r}, so no groups."] * (not group)
    group = group and named_columns(frame, [group])[0]
    clock = list(model.clock.names) if model.clock else []
    if not clock or _present(frame, clock) != clock:
        frame, skipped = with_skipped_rows(frame, group)
        notes += skipped
        if model.clock:
            notes.append(
                f"Without {listed(clock)}, took a row to come every "
                f"{model.clock.period:.6g}{model.clock.unit}, as in training."
            )
    names = _present(frame, model.outputs.names)
    measured = frame.iloc[:, find_columns(names, frame.columns)].set_axis(names, axis=1)
    measured = measured.reindex(columns=model.outputs.names)
    signals = model.signals(frame, measured, frame[group] if group else None)
    if (count := len(signals.records.stretches)) > 1:
        rows = listed(signals.inputs.labels_of(signals.order[signals.records.edges[:-1]]), 5)
        notes.append(f"There are {count:,} records, which start at rows {rows}.")
    return signals, notes
