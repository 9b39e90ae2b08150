"""Columns of dates and times, held as seconds: since 1970, since midnight, or of a duration.

A date with a time zone counts from 1970 in UTC. One without counts by its own clock.
"""

import re
from dataclasses import dataclass, replace
from datetime import timedelta, timezone
from typing import Any

import numpy as np

from goodshape.arrays import Array
from goodshape.data.date_order import REASONS, choose_order
from goodshape.data.date_text import DAY, ORDERS, parse_stamps, parse_times
from goodshape.data.rows import spread_positions

DATE, TIME = "date", "time"
_EMPTY = ("", "na", "n/a", "#n/a", "nan", "nat", "null", "none")
_SAMPLE_CELLS = 500
_MAX_RATIOS = 12  # so few cells like 1:10 or 70:30 are categories
_DOTTED = re.compile(r"\d\d?\. ?\d\d?\.")


@dataclass(frozen=True)
class DateColumn:
    """Which column of a table holds dates or times, and how it was read."""

    place: int
    kind: str  # DATE, or TIME for a time of day or a duration
    zone: str = ""
    order: str = ""  # a key of `ORDERS`, if its text needed one
    reason: str = ""  # for that order; a key of `REASONS`

    def __post_init__(self) -> None:
        if self.kind not in (DATE, TIME) or self.reason not in REASONS:
            raise ValueError("its parts do not fit together")
        if self.order not in ("", *ORDERS):
            raise ValueError(f"The order of a date must be dmy, mdy or ymd, not {self.order!r}.")

    def timestamps(self, seconds: Any) -> Any:
        """A `DatetimeIndex` in the column's zone, or a `TimedeltaIndex`, to the microsecond."""
        import pandas as pd

        ticks = np.round(np.asarray(seconds, np.float64) * 1e6).astype("m8[us]")
        if self.kind == TIME:
            return pd.TimedeltaIndex(ticks)
        stamps = pd.DatetimeIndex(np.datetime64(0, "us") + ticks)
        return stamps.tz_localize("UTC").tz_convert(self.zone) if self.zone else stamps

    def text(self, seconds: float) -> str:
        """
        >>> DateColumn(0, DATE).text(86400), DateColumn(0, TIME).text(5400)
        ('1970-01-02', '01:30:00')
        """
        text = str(self.timestamps([seconds])[0])
        return text.removesuffix(" 00:00:00") if self.kind == DATE else text.removeprefix("0 days ")

    @property
    def unit(self) -> str:
        """What its numbers count, for an export's help."""
        if self.kind == TIME:
            return "seconds since midnight, or of a duration"
        return f"seconds since 1970 {'in UTC' if self.zone else 'by the local clock'}"

    @property
    def reading(self) -> str:
        """In words, for a message."""
        order = f", {ORDERS[self.order]}{REASONS[self.reason]}" if self.order else ""
        return f"{self.kind}s{order}"


def _native(series: Any) -> Any:
    """With pandas' own type for dates or durations, if it holds those as anything but text."""
    import pandas as pd

    if isinstance(series.dtype, pd.ArrowDtype | pd.CategoricalDtype):
        series = series.astype(object).where(series.notna(), None)
    series = series.infer_objects()
    return series.dt.start_time if isinstance(series.dtype, pd.PeriodDtype) else series


def _texts(series: Any) -> tuple[Any, Array]:
    """The distinct texts, and each cell's place among them, which is −1 for an empty one."""
    import pandas as pd

    places, values = pd.factorize(series)
    texts = pd.Series(values).astype(str).str.strip()
    return texts, np.where(np.append(texts.str.lower().isin(_EMPTY), True)[places], -1, places)


def _of_cells(values: Array, places: Array) -> Array:
    return np.asarray(np.append(values, np.nan)[places])


def date_kind(series: Any) -> str | None:
    """DATE or TIME, if most of its cells are. A column declared as categories is neither."""
    if series.dtype.kind in "biufc" or series.dtype.name == "category":
        return None
    cells = series.dropna()
    cells = _native(cells.iloc[spread_positions(len(cells), _SAMPLE_CELLS)])
    if cells.dtype.kind in "mM":
        return DATE if cells.dtype.kind == "M" else TIME
    texts, places = _texts(cells.map(str))
    if not len(texts := texts.iloc[np.unique(places[places >= 0])]):
        return None
    n_dates = max(np.isfinite(each).sum() for each in parse_stamps(texts).readings.values())
    n_times = np.isfinite(parse_times(texts)).sum()
    if 2 * max(n_dates, n_times) <= len(texts):
        return None
    if n_dates >= n_times:  # 10.03.04 may be either, but a clock soon shows 00 or 13 in the middle
        return DATE
    are_ratios = texts.str.fullmatch(r"(\d|2[5-9]|[3-9]\d|\d{3,}):\d\d").any()
    return None if are_ratios and len(texts) <= _MAX_RATIOS else TIME


def _refuse_strays(series: Any, is_stray: Array, column: DateColumn) -> None:
    if is_stray.any():
        row, order = is_stray.argmax(), f" with the {ORDERS[column.order]}" if column.order else ""
        raise ValueError(
            f"Column {series.name!r} should hold {column.kind}s{order}, but row "
            f"{series.index[row]} has {str(series.iloc[row])!r}; mend it, or have it read as empty "
            "(--missing on the command line)."
        )


def _since_1970(stamps: Any) -> Array:
    ticks = np.asarray(stamps)
    return np.asarray((ticks - np.datetime64(0, "s")) / np.timedelta64(1, "s"))


def _localised(seconds: Array, zone: str) -> Array:
    """From a clock's seconds to UTC's. An hour that comes twice is taken as the second."""
    stamps = DateColumn(0, DATE).timestamps(seconds)
    local = stamps.tz_localize(zone, np.zeros(len(stamps), bool), "shift_forward")
    return _since_1970(local.tz_convert(None))


def _parsed(
    series: Any, column: DateColumn, is_new: bool, times: Array | float
) -> tuple[Array, Array, DateColumn]:
    """Seconds by the clock, their offsets from UTC, and the column with the order that was used."""
    texts, places = _texts(series)
    stamps = parse_stamps(texts)
    readings = {order: _of_cells(each, places) for order, each in stamps.readings.items()}
    if column.reason == "guess" and np.isnan(readings[column.order][places >= 0]).any():
        column = replace(column, order="", reason="")
    if not (column.order or stamps.is_plain):
        example = texts.iloc[places[places >= 0][0]]
        timed = {order: each + times for order, each in readings.items()}
        choice = choose_order(timed, bool(_DOTTED.match(example)))
        differ = np.flatnonzero(np.abs(readings["dmy"] - readings["mdy"]) > 0)
        if len(differ) and (choice is None or (choice[1] == "guess" and not is_new)):
            raise ValueError(
                f"In column {series.name!r}, day and month cannot be told apart, as in "
                f"{series.iloc[differ[0]]!r}. Write the dates as year-month-day, or convert them "
                "with pandas.to_datetime(column, dayfirst=True or False)"
                + "; on the command line, add --date-order dmy or mdy" * is_new
                + "."
            )
        order, reason = choice or ("dmy", "")
        column = replace(column, order=order, reason=reason)
    seconds = readings[column.order or "ymd"]
    _refuse_strays(series, np.isnan(seconds) & (places >= 0), column)
    return seconds, _of_cells(stamps.offsets, places), column


def read_times(series: Any, column: DateColumn) -> Array:
    series = _native(series)
    if series.dtype.kind == "m":
        return np.asarray(series.to_numpy() / np.timedelta64(1, "s"))
    texts, places = _texts(series)
    seconds = _of_cells(parse_times(texts), places)
    _refuse_strays(series, np.isnan(seconds) & (places >= 0), column)
    return seconds


def read_dates(
    series: Any, column: DateColumn, is_new: bool, times: Array | float = 0.0
) -> tuple[Array, DateColumn]:
    """Seconds since 1970, and how they were read. Unless it `is_new`, the column keeps its zone.

    `times` of day from another column help to tell the order of day and month.
    """
    series, zone = _native(series), None
    if series.dtype.kind != "M":
        seconds, offsets, column = _parsed(series, column, is_new, times)
    elif (zone := series.dt.tz) is None:
        seconds, offsets = _since_1970(series), np.full(len(series), np.nan)
    else:
        seconds = _since_1970(series.dt.tz_localize(None))
        offsets = np.round(seconds - _since_1970(series.dt.tz_convert(None)))
    has_offset = ~np.isnan(offsets)
    if is_new and has_offset.any():
        name = getattr(zone, "key", None) or getattr(zone, "zone", None)
        fixed = timezone(timedelta(minutes=round(offsets[has_offset][0] / 60)))
        column = replace(column, zone=name or str(fixed))
    if column.zone:
        seconds = np.where(has_offset, seconds - offsets, _localised(seconds, column.zone))
    return seconds, column


def is_time_of_day(seconds: Array) -> bool:
    return not ((seconds < 0) | (seconds > DAY)).any()
