"""Fitting `Dates`: which harmonics of the day, the week and the year a table can teach."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from goodshape.arrays import Array
from goodshape.data.date_text import DAY
from goodshape.data.dates import DATE, TIME, is_time_of_day
from goodshape.data.rows import spread_positions
from goodshape.data.table import Table, listed
from goodshape.model.model import Model
from goodshape.transforms.dates import Dates
from goodshape.transforms.encoding import NUMERIC, Encoding

# Each cycle's period, and its number of harmonics.
CYCLES = {"day": (DAY, 3), "week": (7 * DAY, 3), "year": (365.2425 * DAY, 2)}
_MIN_PERIODS = 1.5  # in the span; in less, a cycle cannot be told from a trend
_ROWS_PER_WAVE = 6
_MIN_VARIANCE = 0.05  # that earlier waves leave unexplained, of a wave's 0.5
_IRREGULAR = 0.2  # the steps' interquartile range over their median
_SAMPLE_ROWS = 4000

Wave = tuple[float, float]  # its period, and its phase as a fraction of that


def _possible(stamps: Array, span: float, kind: str) -> Iterator[Wave]:
    """Lowest harmonics first. Even sampling must meet Nyquist's limit, and uneven has none."""
    low, step, high = np.quantile(np.diff(stamps), [0.25, 0.5, 0.75])
    shortest = 0.0 if high - low > _IRREGULAR * step else 2 * step
    is_clock = kind == TIME and is_time_of_day(stamps) and span >= DAY / 2
    cycles = list(CYCLES.values())[: None if kind == DATE else 1]
    for harmonic in range(1, 1 + max(count for _, count in cycles)):
        for period, count in cycles:
            is_spanned = is_clock or span >= _MIN_PERIODS * period
            if is_spanned and harmonic <= count and period / harmonic >= shortest:
                yield from ((period / harmonic, phase) for phase in (0.0, 0.25))


def _waves(seconds: Array, span: float, kind: str) -> list[Wave]:
    """Those that add to the ones before. Dates at midnight, say, have no phase of the day."""
    stamps, kept = np.unique(seconds), list[Wave]()
    if len(stamps) < 3:
        return kept
    sample = seconds[spread_positions(len(seconds), _SAMPLE_ROWS)]
    basis = np.ones((1, len(sample)))
    for period, phase in _possible(stamps, span, kind):
        wave = np.sin(2 * np.pi * (sample / period - phase))
        rest = wave - (basis @ wave / len(sample)) @ basis
        if rest.var() > _MIN_VARIANCE and len(kept) < len(seconds) // _ROWS_PER_WAVE:
            kept.append((period, phase))
            basis = np.vstack([basis, rest / rest.std()])
    return kept


def _waves_of(dates: Dates | None, place: int) -> list[Wave]:
    if dates is None:
        return []
    period, shift = (each[dates.columns == place] for each in (dates.period, dates.shift))
    return list(zip(period, np.round(4 * shift / period) % 4 / 4, strict=True))


def fit_dates(table: Table, previous: Model | None = None) -> Dates | None:
    """None for a table without dates. It keeps the span and the waves of a `previous` model."""
    if not table.dates:
        return None
    ends, found = np.zeros((2, len(table.names))), []
    for column in table.dates:
        place, seconds = column.place, np.asarray(table.values[:, column.place], np.float64)
        seconds = seconds[~np.isnan(seconds)]
        seen = np.append(seconds, previous.inputs.ranges[:, place] if previous else [])
        first, last = (seen.min(), seen.max()) if len(seen) else (0.0, 0.0)
        if column.kind == DATE:
            ends[:, place] = first, last + 1e-3  # so that the last row has a derivative
        earlier = _waves_of(previous.leading.dates, place) if previous else []
        for period, phase in dict.fromkeys([*earlier, *_waves(seconds, last - first, column.kind)]):
            # A shift near the data keeps the angles small enough for single precision.
            found.append((place, period, (round(last / period) + phase) * period))
    columns, periods, shifts = np.array(found).reshape(-1, 3).T.copy()
    return Dates(ends[0], ends[1], columns.astype(np.intp), periods, shifts)


def unheld(dates: Dates) -> Dates:
    """For a linear model, whose trend may go on."""
    return replace(dates, high=dates.low)


def with_waves(encoding: Encoding, dates: Dates, x: Array) -> Encoding:
    """The columns' `encoding`, and then the waves', centred on a sample of (columns, rows)."""
    waves = np.ma.masked_invalid(dates.forward(x)[dates.n_inputs :])
    rows = [
        (dates.n_inputs + place, NUMERIC, 0.0, centre, np.sqrt(0.5))
        for place, centre in enumerate(waves.mean(axis=1).filled(0.0))
    ]
    return Encoding(dates.n_outputs, np.vstack([encoding.recipe, np.reshape(rows, (-1, 5))]))


def describe_dates(table: Table, dates: Dates | None) -> list[str]:
    """A sentence for each column of dates or times."""
    sentences = []
    for column in table.dates:
        seconds = table.values[:, column.place]
        if np.isnan(seconds).all():
            continue
        periods = {period for period, _ in _waves_of(dates, column.place)}
        cycles = [
            name
            for name, (period, count) in CYCLES.items()
            if periods & {period / harmonic for harmonic in range(1, count + 1)}
        ]
        first, last = column.text(np.nanmin(seconds)), column.text(np.nanmax(seconds))
        sentences.append(
            f"Read {table.names[column.place]} as {column.reading}. They run from {first} to "
            f"{last}, and give elapsed time{f' and the phase of {listed(cycles)}' * bool(cycles)}."
        )
    return sentences
