"""Plots of a simulated run over the measured one, and of its errors."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import ConciseDateFormatter

from goodshape.arrays import Array
from goodshape.diagnosis.picture import BLUE, GREY, ORANGE, WIDE, Picture
from goodshape.dynamics.model import DynamicModel
from goodshape.dynamics.sampling import Clock
from goodshape.dynamics.scoring import Comparison
from goodshape.dynamics.signals import Signals

_MAX_LINE_ROWS, _BINS, _ZOOM_ROWS = 3000, 400, 300
_MAX_MARKED_RECORDS = 50
_MAX_SPAN = 3.0  # of a time axis, over the time that its rows cover
_UNITS = (("days", 86400.0), ("h", 3600.0), ("min", 60.0))


def elapsed(clock: Clock | None, n_rows: int) -> tuple[float, str]:
    """The length of a row, and the label of an axis that spans so many."""
    if clock is None:
        return 1.0, "rows"
    if not clock.dates:
        return clock.period, clock.names[0]
    unit, size = next((u for u in _UNITS if n_rows * clock.period > 3 * u[1]), ("s", 1.0))
    return clock.period / size, f"time ({unit})"


def _time_axis(clock: Clock | None, signals: Signals) -> tuple[Array, str]:
    """The clock's own times, if the records follow each other closely on it."""
    n_rows = len(signals.order)
    if clock and signals.times:
        instants = signals.times.instants()
        times = (signals.times.values[:, 0] if instants is None else instants)[signals.order]
        if (np.diff(times) > 0).all() and np.ptp(times) < _MAX_SPAN * n_rows * clock.period:
            if instants is not None:
                zone = " (UTC)" * any(each.zone for each in clock.dates)
                return (1e6 * times).astype("datetime64[us]"), clock.names[0] + zone
            if not clock.dates:
                return times, clock.names[0]
    step, label = elapsed(clock, n_rows)
    return step * np.arange(n_rows), label + ", records end to end" * (
        len(signals.records.edges) > 2
    )


@dataclass(frozen=True)
class _Axis:
    times: Array
    label: str
    starts: Array  # of the records after the first

    def _line(self, values: Array, rows: slice, axes: Axes, style: dict[str, Any]) -> None:
        """Many rows are drawn as the band between their extremes, so that no peak is lost."""
        x, y = self.times[rows], values[rows]
        if len(x) > _MAX_LINE_ROWS:
            starts = self.starts if len(self.starts) <= _MAX_MARKED_RECORDS else self.starts[:0]
            firsts = np.union1d(np.arange(_BINS) * len(x) // _BINS, starts)
            breaks = np.searchsorted(firsts, starts)
            low, high = (
                np.insert(f.reduceat(y, firsts), breaks, np.nan) for f in (np.fmin, np.fmax)
            )
            axes.fill_between(
                np.insert(x[firsts], breaks, x[starts]), low, high, alpha=0.45, **style
            )
            return
        known = np.flatnonzero(np.isfinite(y))
        records = np.searchsorted(self.starts, known + rows.start, "right")
        breaks = np.flatnonzero(np.diff(records)) + 1
        x, y = x[known], y[known]
        axes.plot(np.insert(x, breaks, x[breaks]), np.insert(y, breaks, np.nan), **style)

    def draw(self, lines: dict[str, Array], rows: slice, ylabel: str, axes: Axes) -> None:
        styles = {
            "measured": ("#9aa3b0", 2.4, 2),
            "linear": (ORANGE, 0.8, 1),
            "model": (BLUE, 0.9, 3),
        }
        for name, values in lines.items():
            if np.isfinite(values[rows]).any():
                style = dict(zip(("color", "linewidth", "zorder"), styles[name], strict=True))
                self._line(values, rows, axes, style | {"label": name})
        starts = self.starts[(rows.start < self.starts) & (self.starts < rows.stop)]
        for start in starts if len(starts) <= _MAX_MARKED_RECORDS else ():
            axes.axvline(self.times[start], color=GREY, linewidth=0.6, linestyle=":")
        # A linear model that runs away must not flatten the rest.
        own = np.concatenate([values[rows] for name, values in lines.items() if name != "linear"])
        if (span := np.nanmax(own) - np.nanmin(own)) > 0:
            reach = (1 if "measured" in lines else 10) * span
            axes.set_ylim(*np.clip(axes.get_ylim(), np.nanmin(own) - reach, np.nanmax(own) + reach))
        if self.times.dtype.kind == "M":
            axes.xaxis.set_major_formatter(ConciseDateFormatter(axes.xaxis.get_major_locator()))
        axes.set(xlabel=self.label, ylabel=ylabel)
        axes.margins(x=0.005)
        axes.figure.legend(loc="outside upper right", ncols=3)


def run_pictures(model: DynamicModel, runs: Comparison, output: int) -> Iterator[Picture]:
    signals, name = runs.signals, model.outputs.names[output]
    axis = _Axis(*_time_axis(model.clock, signals), signals.records.edges[1:-1])
    measured, linear, own = (
        each[signals.order, output] for each in (signals.outputs, runs.linear, runs.simulated)
    )
    lines = {"measured": measured, "linear": linear, "model": own}
    errors = {"linear": measured - linear, "model": measured - own}
    everything = slice(0, len(own))
    caption = "Bands span the least and greatest values." * (len(own) > _MAX_LINE_ROWS)
    caption += " Dotted lines part the records." * (0 < len(axis.starts) <= _MAX_MARKED_RECORDS)
    yield Picture(name, caption, partial(axis.draw, lines, everything, ""), WIDE)
    if len(own) > 4 * _ZOOM_ROWS:
        first = int(np.nanargmax(np.abs(errors["model"]))) - _ZOOM_ROWS // 2
        first = min(max(first, 0), len(own) - _ZOOM_ROWS)
        caption = f"The {_ZOOM_ROWS} rows around the largest error."
        zoom = partial(axis.draw, lines, slice(first, first + _ZOOM_ROWS), "")
        yield Picture(f"{name}, close up", caption, zoom, WIDE)
    draw = partial(axis.draw, errors, everything, "measured − simulated")
    yield Picture(f"Errors of {name}", "", draw, WIDE)
