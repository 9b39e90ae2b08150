"""A table's clock: which columns tell the time, how often rows come, and where records break."""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from goodshape.arrays import Array
from goodshape.data.date_text import DAY
from goodshape.data.dates import TIME, DateColumn
from goodshape.data.frames import as_pandas, is_frame
from goodshape.data.table import Table, plain_name, to_table_like
from goodshape.transforms.transform import require

_TIME_NAME = re.compile(
    r"(elapsed )?(t|time|timestamp|zeit|secs?|seconds?|minutes?|hours?|days?)(\W.*)?"
)
_JITTER, _MAX_UNEVEN, _GAP = 0.25, 0.1, 1.5  # in periods; the fraction of steps; in periods
_OTHER_RATE = 0.05


def take_columns(table: Table, places: list[int]) -> Table:
    return replace(
        table,
        values=table.values[:, places],
        names=tuple(table.names[k] for k in places),
        categories=tuple(table.categories[k] for k in places),
        dates=tuple(
            replace(d, place=places.index(d.place)) for d in table.dates if d.place in places
        ),
    )


def counting_columns(table: Table, order: Array, is_start: Array) -> list[int]:
    """Those that are named as a time and run one way, and then those that move by even steps."""
    named, even = [], []
    for place, name in enumerate(table.names):
        steps = np.diff(table.values[order, place].astype(np.float64))[~is_start[1:]]
        steps = steps[np.isfinite(steps)]
        if len(steps) and not table.categories[place] and (usual := np.median(steps)):
            if _TIME_NAME.fullmatch(plain_name(name)) and (steps * np.sign(usual) > 0).mean() > 0.9:
                named.append(place)
            elif (np.abs(steps - usual) < 0.01 * abs(usual)).mean() > 0.9:
                even.append(place)
    return named + even


def clock_columns(table: Table, order: Array, is_start: Array) -> list[int]:
    """Dates and times; or else a column that counts, unless it is the only one."""
    if table.dates:
        return [each.place for each in table.dates]
    return counting_columns(table, order, is_start)[:1] if len(table.names) > 1 else []


def _steps(table: Table, order: Array) -> Array:
    instants = table.instants()
    steps = np.diff(
        (table.values[:, 0] if instants is None else instants)[order].astype(np.float64)
    )
    is_time_of_day = instants is None and table.dates and table.dates[0].kind == TIME
    return np.where(steps < -DAY / 2, steps + DAY, steps) if is_time_of_day else steps


@dataclass(frozen=True)
class Clock:
    names: tuple[str, ...]
    dates: tuple[DateColumn, ...]
    period: float  # in seconds for dates, and otherwise in the column's unit

    def __post_init__(self) -> None:
        require(self.names and self.period > 0)
        require(all(0 <= each.place < len(self.names) for each in self.dates))

    @property
    def unit(self) -> str:
        return " s" if self.dates else ""

    @classmethod
    def of(cls, table: Table, order: Array, is_start: Array) -> "Clock":
        """`table` has just the clock's columns."""
        steps, name = _steps(table, order)[~is_start[1:]], table.names[0]
        period = float(np.nanmedian(steps)) if np.isfinite(steps).any() else 0.0
        if period < 0:
            raise ValueError(f"The rows run backwards in {name!r}; sort them from old to new.")
        if not period > 0 or (np.abs(steps / period - 1) > _JITTER).mean() > _MAX_UNEVEN:
            low, high = np.nanquantile(steps, [0.05, 0.95]) if np.isfinite(steps).any() else (0, 0)
            raise ValueError(
                f"The sampling is uneven: steps of {name!r} run from {low:.4g} to {high:.4g}; "
                "resample the table evenly, or leave that column out if only its stamps are rough."
            )
        return cls(table.names, table.dates, period)

    def read(self, data: Any) -> Table | None:
        """The clock's columns, if `data` is a data frame that has them."""
        frame = as_pandas(data)
        if not is_frame(frame) or not {*map(plain_name, self.names)} <= {
            plain_name(str(c)) for c in frame.columns
        }:
            return None
        like = Table(
            np.empty((0, len(self.names))),
            self.names,
            ((),) * len(self.names),
            True,
            dates=self.dates,
        )
        return to_table_like(frame, like)

    def gaps(self, table: Table, order: Array, is_start: Array) -> Array:
        """Which rows follow a gap, or a step back in time."""
        ratios, is_inside = _steps(table, order) / self.period, ~is_start[1:]
        known = ratios[is_inside & np.isfinite(ratios)]
        if len(known) and abs((usual := np.median(known)) - 1) > _OTHER_RATE:
            raise ValueError(
                f"The rows come every {usual * self.period:.4g}{self.unit} in {self.names[0]!r}, "
                f"but the model learnt from rows every {self.period:.4g}{self.unit}; resample them."
            )
        return np.append(False, is_inside & ((ratios > _GAP) | (ratios < 0)))
