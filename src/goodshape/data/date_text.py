"""Dates and times that are written as text.

`pandas.to_datetime` takes one format for a column or guesses cell by cell, and knows no dotted
times. Here cells are split into fields once, so that each order of day and month can be tried.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from goodshape.arrays import Array

DAY = 86_400.0
ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
_PIVOT = 69  # the first two-digit year that lies in the 1900s, as in POSIX
_MONTH_NAMES = (
    "january januar janvier enero", "february februar février febrero", "march märz mrz mars marzo",
    "april avril abril", "may mai mayo", "june juni juin junio", "july juli juillet julio",
    "august août agosto", "september sept septembre septiembre", "october oktober octobre octubre",
    "november novembre noviembre", "december dezember décembre diciembre",
)  # fmt: skip
_MONTHS = {
    form: number
    for number, names in enumerate(_MONTH_NAMES, 1)
    for name in names.split()
    for form in (name, name[: 4 if name.startswith("jui") else 3])
}
_NAME = "|".join(_MONTHS)
_HALF = r" ?(?P<half>[ap]\.?m\.?)?"
_ZONE = r" ?(?P<utc>z|utc|gmt)?(?:(?P<sign>[-+])(?P<ahead>[01]\d):?(?P<more>[0-5]\d)?)?"
_SECONDS = r"(?P<second>[0-5]\d|60)(?:[.,:](?P<fraction>\d+))?"
_STAMP = (
    rf"^(?P<a>\d{{4}}|\d\d?|{_NAME})[-/., ]+(?P<b>\d\d?|{_NAME})[-/., ]+(?P<c>\d{{4}}|\d\d?)\.?"
    rf"(?:(?:[t_:, -]+| at )(?P<hour>\d\d?)(?:[:.](?P<minute>[0-5]\d)(?:[:.]{_SECONDS})?)?"
    rf"{_HALF}{_ZONE})?$"
)
_TIME = (
    r"^(?:(?P<days>-?\d+) days?,? \+?)?(?P<minus>-)?(?P<hour>\d{1,5}):(?P<minute>[0-5]\d)"
    rf"(?::{_SECONDS})?{_HALF}{_ZONE}$"
)
# Rarer forms, rewritten as those above.
_STAMP_FORMS = (
    (r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ", ""),
    (r"(\d)(?:st|nd|rd|th)\b", r"\1"),
    (r"^([a-z]+ \d\d?) (\d\d:\d\d:\d\d)( utc| gmt)? (\d{4})$", r"\1 \4 \2\3"),  # C's ctime
    (r"^(\d{4})(\d\d)(\d\d)[t_ ](\d\d):?(\d\d):?(\d\d)", r"\1-\2-\3 \4:\5:\6"),
    (rf"^((?:1[89]|2[01])\d\d)[-/](\d\d|{_NAME})$", r"\1-\2-01"),
    (rf"^(?:(\d\d?)[-/]|({_NAME})[-/., ]+)((?:1[89]|2[01])\d\d)$", r"\3-\1\2-01"),
)
_TIME_FORMS = (
    (r"^([01]?\d|2[0-4])\.(\d\d)\.(\d\d)", r"\1:\2:\3"),
    (r"^(\d\d?)\.(\d\d) ?([ap]\.?m)", r"\1:\2\3"),
    (r"^(\d\d?) ?([ap]\.?m)", r"\1:00\2"),
    (r"^(\d\d?:\d\d[.,]\d+)$", r"0:\1"),  # a stopwatch's minutes and seconds
)


class _Fields:
    """The named groups of a pattern in each cell; "" where a group or the pattern is unmatched."""

    def __init__(self, cells: Any, pattern: str, forms: tuple[tuple[str, str], ...]) -> None:
        import pyarrow as pa
        import pyarrow.compute as pc

        text = pc.utf8_lower(pa.array(cells.tolist(), pa.large_string()))
        for form, usual in ((r"[\s\pZ]{2,}|[^\S ]|[\x{a0}\x{202f}]", " "), *forms):
            text = pc.replace_substring_regex(text, form, usual)
        self._groups, self._pc = pc.extract_regex(text, pattern), pc

    def _text(self, name: str) -> Any:
        return self._pc.struct_field(self._groups, name).fill_null("")

    def length(self, name: str) -> Array:
        return np.asarray(self._pc.utf8_length(self._text(name)))

    def starts(self, name: str, prefix: str) -> Array:
        return np.asarray(self._pc.starts_with(self._text(name), prefix))

    def number(self, name: str) -> Array:
        """0 for an unmatched group, and negative for a month's name."""
        coded = self._text(name).dictionary_encode()
        values = [-_MONTHS.get(w, 0) or float(w or 0) for w in coded.dictionary.to_pylist()]
        return np.asarray(np.array(values, np.float64)[np.asarray(coded.indices)])

    def clock(self, max_hour: float) -> Array:
        """Seconds since midnight."""
        hour, has_half = self.number("hour"), self.length("half") > 0
        hour[hour > np.where(has_half, 12, max_hour)] = np.nan
        hour = np.where(has_half, hour % 12 + 12 * self.starts("half", "p"), hour)
        fraction = self.number("fraction") / 10.0 ** self.length("fraction")
        return np.asarray(
            3600 * hour + 60 * self.number("minute") + self.number("second") + fraction
        )


def parse_times(cells: Any) -> Array:
    """Seconds, for times of day and durations. NaN for other text."""
    fields = _Fields(cells, _TIME, _TIME_FORMS)
    seconds = fields.clock(np.inf) * np.where(fields.length("minus"), -1, 1)
    return np.where(fields.length("hour"), seconds + DAY * fields.number("days"), np.nan)


def _midnights(year: Array, month: Array, day: Array) -> Array:
    """NaN for a day that the calendar lacks."""
    months = (12 * (year - 1970) + month - 1).astype(np.int64).astype("M8[M]")
    first, after = ((months + k).astype("M8[D]").astype(np.float64) for k in (0, 1))
    is_real = (year > 0) & (month >= 1) & (month <= 12) & (day >= 1) & (day <= after - first)
    return np.where(is_real, (first + day - 1) * DAY, np.nan)


@dataclass(frozen=True)
class Stamps:
    readings: dict[str, Array]  # for each of `ORDERS`, seconds since 1970 by the clock, or NaN
    offsets: Array  # seconds ahead of UTC; NaN for a cell that does not say
    is_plain: bool  # whether every cell shows its own order


def parse_stamps(cells: Any) -> Stamps:
    fields = _Fields(cells, _STAMP, _STAMP_FORMS)
    (a, b, c), clock = map(fields.number, "abc"), fields.clock(24)
    digits = {name: fields.length(name) for name in "ac"}
    starts_with_year = (digits["a"] == 4) & (a > 0)

    def year(value: Array, name: str) -> Array:
        century = np.where(value < _PIVOT, 2000, 1900) * (digits[name] == 2)
        return np.where((digits[name] > 1) & (value >= 0), value + century, 0)

    dmy = _midnights(year(c, "c"), np.abs(b), a)
    mdy = _midnights(year(c, "c"), np.abs(a), b)
    ymd = _midnights(year(a, "a"), np.abs(b), c)
    shown = [starts_with_year, a < 0, (b < 0) & (digits["c"] == 4)]
    orders = {"dmy": dmy, "mdy": np.where(b < 0, dmy, mdy), "ymd": ymd}
    ahead = 3600 * fields.number("ahead") + 60 * fields.number("more")
    has_zone = fields.length("utc") + fields.length("sign") > 0
    return Stamps(
        {order: np.select(shown, [ymd, mdy, dmy], days) + clock for order, days in orders.items()},
        np.where(has_zone, np.where(fields.starts("sign", "-"), -ahead, ahead), np.nan),
        bool((np.any(shown, axis=0) | (digits["a"] == 0)).all()),
    )
